"""Exported code is compiled or imported, and must behave as the rule does."""

import ctypes
import runpy
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, count, cycle
from types import SimpleNamespace

import numpy as np
import pytest
from oracles import random_controller, random_problem

import finimem as fm
from finimem import load_controller
from finimem.formats.exports import export
from finimem.formats.timetables import Loop, timetable_of
from finimem.model import running
from finimem.model.clocked import first_table
from finimem.model.schedules import Clock, length, sliced, spelled_out

NAMES = (
    *('"quoted"', "it's", "<b>", "*/ x /*", "[bold]", "=1+1", "左", "a\nb", "back\\", "??/"),
    *('"""', "{{ x }}", "%s", "a-b", "a b", "7", "é1"),
)
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
BITS = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p)
DRIVER = """
#include "my rule.h"
#include "my rule.h"
#ifdef __cplusplus
extern "C" {
#endif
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
#ifdef CLOCK
void wind(uint64_t turns) { rule.counters[0] = (__typeof__(rule.counters[0]))turns; }
#endif
#ifdef __cplusplus
}
#endif
"""


class InC:
    compiler = ("cc", "-std=c99")

    def __init__(self, rule, folder):
        if not shutil.which(self.compiler[0]):
            pytest.skip(f"there is no {self.compiler[0]}")
        export(rule, folder / "my rule.h")
        (folder / "driver.c").write_text(DRIVER)
        flags = ["-DVERDICTS"] * bool(first_table(rule).verdicts)
        flags += ["-DCLOCK"] * isinstance(rule, fm.ClockedRule)
        command = [
            *self.compiler,
            *WARNINGS,
            *flags,
            "-shared",
            "-fPIC",
            "driver.c",
            "-o",
            "rule.so",
        ]
        subprocess.run(command, cwd=folder, check=True)
        self.library = ctypes.CDLL(str(folder / "rule.so"))
        self.numbers = {self._text("seen", o): o for o in range(len(rule.observations))}

    def _text(self, function, *arguments):
        getattr(self.library, function).restype = ctypes.c_char_p
        return getattr(self.library, function)(*arguments).decode()

    def start(self, uniform=None):
        """With `uniform`, the random bits are the binary digits of that number."""
        places = count(1)
        self.bits = BITS(lambda _: int(uniform * 2 ** (32 * next(places))) % 2**32)
        self.library.start(None if uniform is None else self.bits)
        return self

    def start_drawing(self, uniforms):
        words = (word for uniform in uniforms for word in (int(uniform * 2**32), 0))
        self.bits = BITS(lambda _: next(words))
        self.library.start(self.bits)
        return self

    def start_in_turn(self, turn):
        """As if the loop that the schedule begins with had been gone through this often."""
        self.start().library.wind(ctypes.c_uint64(turn))
        return self

    state = property(lambda self: self._text("state"))
    verdict = property(lambda self: self._text("verdict"))

    def act(self):
        return self._text("act")

    def observe(self, name):
        if self.library.observe(self.numbers.get(name, len(self.numbers))):
            raise ValueError(name)


class InCpp(InC):
    compiler = ("c++", "-std=c++11", "-x", "c++")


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

    def start_drawing(self, uniforms):
        source = SimpleNamespace(random=uniforms.__next__)
        self.rule.__init__.__globals__["random"] = SimpleNamespace(Random=lambda _: source)
        return self.rule()

    def start_in_turn(self, turn):
        run = self.start()
        run._counters[0] = turn
        return run


@pytest.fixture(params=[InC, InCpp, InPython])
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


def uniforms():
    """None is so small that it would be drawn again, so all runners use them up alike."""
    return cycle((np.random.default_rng(0).integers(2**23, 2**32, 10_007) / 2**32).tolist())


def assert_in_step(run, reference, steps):
    for seen in np.random.default_rng(1).choice(reference.rule.observations, steps).tolist():
        assert (run.state, run.act()) == (reference.state, reference.act()), reference.step
        assert getattr(run, "verdict", None) == reference.verdict, reference.step
        run.observe(seen)
        reference.observe(seen)


@pytest.fixture
def check_beside_the_library(exported, monkeypatch):
    def check(rule, steps):
        source = SimpleNamespace(random=uniforms().__next__)
        monkeypatch.setattr(running, "_generator", lambda _: source)
        assert_in_step(exported(rule).start_drawing(uniforms()), fm.start(rule), steps)

    return check


def graph_tables(names):
    tables = (random_graph(20, NAMES, NAMES, seed)[0] for seed in count())
    return {
        name: replace(table, verdicts=[NAMES[(n + k) % len(NAMES)] for n in range(20)])
        for k, (name, table) in enumerate(zip(names, tables, strict=False))
    }


A, B, C = NAMES[3], NAMES[7], NAMES[10]
NESTED = fm.Repeat([fm.Repeat([fm.Repeat([A, fm.Repeat(B, 3)], 2), C], 4), A, fm.Repeat(C, 2)], 3)


@pytest.mark.parametrize(
    "schedule",
    [
        fm.Repeat(B),
        fm.Repeat([A, B, fm.Repeat(A, 0), C], 10**30),
        NESTED,
        fm.Repeat([C, fm.Repeat(fm.Repeat(fm.Repeat([A, B], 2), 3), 2)]),
        fm.Repeat([fm.Repeat(A, 256), fm.Repeat(B, 2)]),
        fm.Repeat([A, B, C] * 85 + [fm.Repeat([B, A], 257)]),
        fm.Repeat([NESTED, fm.Repeat([B, C], 7**6000), A]),
    ],
    ids=["one", "no loop", "nested", "ending together", "full byte", "many lines", "vast"],
)
def test_a_deterministic_clocked_rule_step_for_step(check_beside_the_library, schedule):
    check_beside_the_library(fm.ClockedRule(graph_tables([A, B, C]), schedule), 1700)


def test_a_random_clocked_rule_step_for_step(check_beside_the_library):
    rng = np.random.default_rng(3)
    problem = random_problem(rng, actions=3)
    tables = {
        name: replace(random_controller(rng, problem, 4, density), start=[0.1, 0.2, 0.3, 0.4])
        for name, density in zip((A, B, C), (1.0, 0.6, 0.1), strict=True)
    }
    check_beside_the_library(fm.ClockedRule(tables, NESTED), 2000)


@pytest.mark.parametrize(
    "name", ["tanaka-inada:pairs=3,subblocks=50", "tanaka-inada", "cover-1968", "cover-1969"]
)
def test_the_papers_clocked_rules_step_for_step(check_beside_the_library, name):
    check_beside_the_library(fm.load_rule(name), 2000)


@pytest.mark.parametrize("times", [2**16 + 1, 2**32, 2**32 + 1, 2**64, 10**30])
def test_a_long_repeat_ends_on_time(exported, times):
    rule = fm.ClockedRule(graph_tables([A, B]), fm.Repeat([fm.Repeat(A, times), B]))
    code = exported(rule)
    is_cut = isinstance(code, InC) and times > 2**64
    step = (2**64 if is_cut else times) - 10
    reference = fm.resume(rule, replace(fm.start(rule).snapshot(), step=step))
    assert_in_step(code.start_in_turn(step), reference, 10 if is_cut else 30)


@pytest.mark.parametrize(
    "name", ["tanaka-inada", "tanaka-inada:pairs=40,base=4", "cover-1968", "cover-1969:p=0.9/0.5"]
)
def test_an_endless_schedule_is_exact_for_all_reachable_steps(name):
    rule, parts = fm.load_rule(name), {}
    for index, line in enumerate(timetable_of(rule).lines):
        if isinstance(line, Loop):
            body = [parts.pop(k) for k in sorted(parts) if k >= line.back]
            parts[line.back] = fm.Repeat(body, line.repeats + 1)
        else:
            parts[index] = line
    whole, numbers = fm.Repeat(parts.values()), dict(zip(rule.tables, count()))
    assert length(whole) == 2**64
    for stop in accumulate(map(length, whole.parts)):
        start, clock = max(stop - 200, 0), Clock(rule.schedule.stages())
        list(clock.take(start))
        expected = spelled_out(fm.Repeat(clock.take(stop - start)), numbers)
        assert spelled_out(sliced(whole, start, stop), numbers).tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["rule.h", "rule.py"])
def test_code_is_as_long_as_the_schedule_is_written_and_states_its_limit(tmp_path, name):
    def code(**schedule):
        export(fm.tanaka_inada(**schedule), tmp_path / name)
        return (tmp_path / name).read_text()

    short, long = code(pairs=4, subblocks=3), code(pairs=5000, subblocks=4**200)
    assert len(short.splitlines()) + (name == "rule.h") == len(long.splitlines())
    assert "2^64" not in short
    assert ("first 2^64 steps" in long) == (name == "rule.h")
    assert "first 2^64 steps" in code()


def test_an_observation_that_the_model_rules_out_leaves_a_solved_rule_where_it_is(exported):
    problem = fm.safe_risky()
    rule = fm.solve(problem, fm.Moore(2), deterministic=True, effort=0.1).controller
    emission = problem.emission.to_dense().reshape(problem.n_actions, problem.n_states, -1)
    code, tried = exported(rule), 0
    for history in ([], ["minus"]):
        for run in (code.start(), fm.start(rule)):
            for seen in history:
                run.observe(seen)
            state, chances = run.state, emission[problem.actions.index(run.act())].sum(axis=0)
            for impossible in np.flatnonzero(chances == 0):
                run.observe(problem.observations[impossible])
                assert run.state == state
                tried += 1
    assert tried >= 4


def test_python_takes_a_number_for_its_name(tmp_path):
    run = InPython(fm.controller_from_graph([0, 0], [[0, 1], [0, 1]], ["a"], ["0", "1"]), tmp_path)
    run = run.start()
    run.observe(1)
    assert run.state == "1"


def test_python_needs_only_the_standard_library(tmp_path):
    export(random_graph(3, NAMES, NAMES)[0], tmp_path / "rule.py")
    subprocess.run([sys.executable, "-I", "-S", tmp_path / "rule.py"], check=True)


def test_constants_name_the_numbers(tmp_path):
    export(fm.uniform(fm.safe_risky()), tmp_path / "2 arms.H")
    assert "#define RULE_2_ARMS_ACTION_RISKY 1u" in (tmp_path / "2 arms.H").read_text()


def test_constants_go_by_name_and_never_pass_a_position_for_one(tmp_path):
    endings = {1: "1", 0: "0", -1: "MINUS_1", (0, -1): "0_MINUS_1", "écouter": "ECOUTER"}
    endings |= {"η2": "position_5", "a b": "position_6", "a-b": "position_7", "x-1": "X_1"}
    endings |= {"position 5": "POSITION_5"}
    rule = fm.controller_from_names(list(endings), [0], act={"s": 1}, update=lambda s, a, o: s)
    export(rule, tmp_path / "r.h")
    header = (tmp_path / "r.h").read_text()
    for position, ending in enumerate(endings.values()):
        assert f"#define R_ACTION_{ending} {position}u" in header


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
