"""Exported code is compiled or imported, and must behave as the controller does."""

import ctypes
import runpy
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import count

import numpy as np
import pytest
from oracles import random_controller, random_problem

import finimem as fm
from finimem import load_controller
from finimem.formats.exports import export

NAMES = (
    *('"quoted"', "it's", "<b>", "*/ x /*", "[bold]", "=1+1", "左", "a\nb", "back\\", "??/"),
    *('"""', "{{ x }}", "%s", "a-b", "a b", "7", "é1"),
)
WARNINGS = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
DRIVER = """
#include "my rule.h"
#include "my rule.h"
static my_rule_run rule;
static uint64_t seed;
static uint32_t splitmix(void *context) {
    uint64_t z = (*(uint64_t *)context += 0x9e3779b97f4a7c15u);
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    return (uint32_t)((z ^ z >> 27) * 0x94d049bb133111ebu >> 32);
}
void start(my_rule_random bits) { my_rule_start(&rule, bits ? bits : splitmix, &seed); }
const char *state(void) { return my_rule_state_name(rule.state); }
const char *act(void) { return my_rule_action_name(my_rule_act(&rule)); }
const char *seen(uint32_t o) { return my_rule_observation_name(o); }
int observe(uint32_t o) { return my_rule_observe(&rule, o); }
#ifdef VERDICTS
const char *verdict(void) { return my_rule_action_name(my_rule_verdict(&rule)); }
#endif
"""


class InC:
    def __init__(self, rule, folder):
        if not shutil.which("cc"):
            pytest.skip("there is no C compiler")
        export(rule, folder / "my rule.h")
        (folder / "driver.c").write_text("#define VERDICTS\n" * bool(rule.verdicts) + DRIVER)
        command = ["cc", *WARNINGS, "-shared", "-fPIC", "driver.c", "-o", "rule.so"]
        subprocess.run(command, cwd=folder, check=True)
        self.library = ctypes.CDLL(str(folder / "rule.so"))
        self.numbers = {self._text("seen", o): o for o in range(rule.n_observations)}

    def _text(self, function, *arguments):
        getattr(self.library, function).restype = ctypes.c_char_p
        return getattr(self.library, function)(*arguments).decode()

    def start(self, uniform=None):
        """With `uniform`, the random bits are the binary digits of that number."""
        places = count(1)
        self.bits = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p)(
            lambda _: int(uniform * 2 ** (32 * next(places))) % 2**32
        )
        self.library.start(None if uniform is None else self.bits)
        return self

    state = property(lambda self: self._text("state"))
    verdict = property(lambda self: self._text("verdict"))

    def act(self):
        return self._text("act")

    def observe(self, name):
        if self.library.observe(self.numbers.get(name, len(self.numbers))):
            raise ValueError(name)


class InPython:
    def __init__(self, rule, folder):
        export(rule, folder / "rule.py")
        self.rule = runpy.run_path(str(folder / "rule.py"))["Rule"]
        self.seeds = count()

    def start(self, uniform=None):
        run = self.rule(next(self.seeds))
        if uniform is not None:
            scales = count()
            run._random = lambda: int(uniform * 2 ** (16 * next(scales) + 53)) / 2**53
        return run


@pytest.fixture(params=[InC, InPython])
def exported(request, tmp_path):
    return lambda rule: request.param(rule, tmp_path)


def random_graph(size, actions, observations, seed=0):
    rng = np.random.default_rng(seed)
    action = rng.integers(len(actions), size=size)
    successor = rng.integers(size, size=(size, len(observations)))
    rule = fm.controller_from_graph(action, successor, actions, observations, start=size - 1)
    return rule, action, successor


@pytest.mark.parametrize("size", [1, len(NAMES), 255, 256, 300])
def test_a_deterministic_rule_step_for_step(exported, size):
    rule, action, successor = random_graph(size, NAMES, NAMES[::-1])
    states = (*NAMES, *map("s{}".format, range(size)))[:size]
    verdicts = [NAMES[n % len(NAMES)] for n in range(size)]
    run, node = exported(replace(rule, states=states, verdicts=verdicts)).start(), size - 1
    for seen in np.random.default_rng(1).integers(len(NAMES), size=2000):
        assert (run.state, run.verdict) == (states[node], verdicts[node])
        assert run.act() == NAMES[action[node]]
        run.observe(rule.observations[seen])
        node = successor[node, seen]


def test_a_random_rule_in_distribution(exported):
    rng = np.random.default_rng(3)
    rule = random_controller(rng, random_problem(rng, actions=3), size=4, density=0.7)
    rule = replace(rule, start=[0.1, 0.2, 0.3, 0.4])
    code, runs, counts = exported(rule), 20_000, Counter()
    for seen in rng.integers(2, size=runs):
        run = code.start()
        state, action = run.state, run.act()
        assert run.act() == action
        run.observe(str(seen))
        counts[int(state), int(action), seen, int(run.state)] += 1
    act = rule.act.to_dense()
    for (n, a, o, to), chance in zip(*rule.moves(), strict=True):
        mean = runs * rule.start[n] * act[n, a] * chance / 2
        assert abs(counts.pop((n, a, o, to), 0) - mean) <= 4.5 * mean**0.5 + 1
    assert not counts


@pytest.mark.parametrize("rare", [0.125, 1e-5, 2.0**-32, 1e-12, 1e-40, 1e-300])
def test_rare_choices_keep_their_probability(exported, rare):
    chances = {"common": 1 - 3 * rare, "twice": 2 * rare, "rare": rare}
    code = exported(
        fm.controller_from_names(chances, ["o"], act={"s": chances}, update={("s", "o"): "s"})
    )
    for multiple, action in [
        (0, "rare"),
        (1 - 1e-9, "rare"),
        (1 + 1e-9, "twice"),
        (3 - 3e-9, "twice"),
        (3 + 3e-9, "common"),
    ]:
        assert code.start(Fraction(rare) * Fraction(multiple)).act() == action
    assert code.start(1 - Fraction(1, 2**80)).act() == "common"


@pytest.mark.parametrize("observation", ["undefined", "unknown"])
def test_a_refused_observation_changes_nothing(exported, observation):
    rule = fm.controller_from_graph([0, 1], [[1, -1], [0, 0]], ["a", "b"], ["on", "undefined"])
    run = exported(rule).start()
    with pytest.raises(ValueError, match=observation):
        run.observe(observation)
    assert (run.state, run.act()) == ("0", "a")


def test_python_needs_only_the_standard_library(tmp_path):
    export(random_graph(3, NAMES, NAMES)[0], tmp_path / "rule.py")
    subprocess.run([sys.executable, "-I", "-S", tmp_path / "rule.py"], check=True)


def test_constants_name_the_numbers(tmp_path):
    export(fm.uniform(fm.safe_risky()), tmp_path / "2 arms.H")
    assert "#define RULE_2_ARMS_ACTION_RISKY 1u" in (tmp_path / "2 arms.H").read_text()


def test_npz_holds_the_tables(tmp_path):
    act = np.array([[0.25, 0.75], [1, 0]])
    update = np.zeros((2, 2, 1, 2))
    update[0, :, 0], update[1, 0, 0] = [[1e-12, 1 - 1e-12], [1, 0]], [0, 1]
    rule = fm.controller_from_arrays(act, update, start=[0, 1], actions=NAMES[5:7])
    export(rule, tmp_path / "rule.bin", to="npz")
    with np.load(tmp_path / "rule.bin") as arrays:
        assert (arrays["start"].tolist(), arrays["act"].tolist()) == ([0, 1], act.tolist())
        assert arrays["next_index"].tolist() == np.argwhere(update).tolist()
        assert arrays["next_prob"].tolist() == update[update > 0].tolist()
        assert tuple(arrays["actions"]) == NAMES[5:7]


def test_choosing_the_format(tmp_path):
    rule = random_graph(3, NAMES, NAMES)[0]
    export(rule, tmp_path / "rule.JSON")
    assert load_controller(tmp_path / "rule.JSON") == rule
    for name, to, message in [
        ("rule.txt", None, "the suffix names no format"),
        ("rule.h", "rust", "unknown format 'rust'"),
        ("rule.svg", None, "save_diagram"),
    ]:
        with pytest.raises(fm.InputError, match=message):
            export(rule, tmp_path / name, to)
