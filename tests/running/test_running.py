import io
import json
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from oracles import random_controller, random_problem

import finimem as fm
from finimem.formats.state_file import StateFile
from finimem.model.running import _Draw, resume, start


def drive(running, observations):
    actions = []
    for observation in observations:
        actions.append(running.act())
        running.observe(observation)
    return actions


@pytest.fixture
def run(cli, monkeypatch):
    def with_input(text, *arguments):
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(text)))
        return cli("run", *arguments)

    return with_input


def test_steps_follow_the_tables():
    rng = np.random.default_rng(0)
    rule = random_controller(rng, random_problem(rng), density=0.8)
    running, seen, visits = start(rule, seed=1), Counter(), Counter()
    for observation in rng.choice(rule.observations, 60_000).tolist():
        before, action = running.state, running.act()
        assert running.act() == action
        running.observe(observation)
        visits[int(before), int(observation)] += 1
        seen[int(before), int(action), int(observation), int(running.state)] += 1
    for (n, a, o, following), chance in zip(*rule.moves(), strict=True):
        expected = visits[n, o] * rule.act.to_dense()[n, a] * chance
        assert seen.pop((n, a, o, following), 0) == pytest.approx(expected, abs=5 * expected**0.5)
    assert not seen


def test_a_rare_move_is_neither_lost_nor_inflated():
    def drawn(*uniforms):
        return _Draw({"usual": 1.0, "rare": 2.0**-101})(
            SimpleNamespace(random=iter(uniforms).__next__)
        )

    assert drawn(0.0, 0.5) == drawn(*[0.0] * 10, 0.51) == "usual"
    assert drawn(*[0.0] * 10, 0.49) == "rare"


@pytest.mark.parametrize("name", ["krylov", "cover-hellman", "cover-1969", "tanaka-inada"])
@pytest.mark.parametrize("acted", [False, True])
def test_a_resumed_rule_goes_on_as_if_unbroken(name, acted, tmp_path):
    rule = fm.load_rule(name)
    observations = np.random.default_rng(0).choice(rule.observations, 9000).tolist()
    whole = drive(start(rule, seed=5), observations)
    running, file = start(rule, seed=5), StateFile(tmp_path / "state.json", rule)
    drive(running, observations[:4321])
    if acted:
        running.act()
    file.save(running)
    assert drive(file.load(), observations[4321:]) == whole[4321:]


def test_a_refused_observation_changes_nothing():
    running = start(fm.load_rule("reward-inaction"), seed=0)
    for _ in range(2):
        before = running.snapshot()
        with pytest.raises(fm.InputError, match="expected one of 'tail', 'head'"):
            running.observe("edge")
        assert running.snapshot() == before
        running.act()
    partial = start(fm.controller_from_graph([0], [[0, -1]], ["x"], ["on", "off"]))
    with pytest.raises(fm.InputError, match="no move for 'off'; it has moves for 'on'"):
        partial.observe("off")
    assert resume(partial.rule, partial.snapshot()).step == 0


@pytest.mark.parametrize("acted", [False, True])
def test_a_number_or_a_tuple_stands_for_its_name(acted):
    seen = [0, 1, (2, "b")]
    rule = fm.controller_from_names(
        ["x"],
        [*seen, 3],
        act=dict.fromkeys(seen, "x"),
        update={(n, o): o for n in seen for o in seen},
    )
    running = start(rule)
    for observation in [1, np.int64(0), (2, "b"), "1"]:
        if acted:
            running.act()
        running.observe(observation)
        assert running.state == str(observation)
    for observation, message in [(7, "unknown observation 7"), ([1], "unknown"), (3, "no move")]:
        if acted:
            running.act()
        with pytest.raises(fm.InputError, match=message):
            running.observe(observation)
    assert (running.state, running.step) == ("1", 4)


def test_a_line_a_step(run):
    result = run(b"\xef\xbb\xbftail\r\n\n head \ntail", "win-stay-lose-shift")
    assert (result.code, result.out.split()) == (0, ["arm1", "arm2", "arm2", "arm1"])
    last = run(b"HT\n", "tanaka-inada:count=2", "--json").out.splitlines()[-1]
    assert json.loads(last) == {
        "step": 1,
        "action": "coin1",
        "state": "coin1 broken coin2",
        "verdict": "coin2",
    }


def test_an_unknown_observation_is_reported_and_skipped(run, tmp_path):
    state = tmp_path / "state.json"
    state.touch()
    assert run(b"tail\n", "krylov", "--state", state).code == 0
    before = state.read_bytes()
    result = run(b"edge\n\xff\n", "krylov", "--state", state)
    assert (result.code, state.read_bytes()) == (2, before)
    assert "line 1: unknown observation 'edge'; expected one of 'tail', 'head'" in result.err
    assert run(b"edge\ntail\n", "win-stay-lose-shift").out.split() == ["arm1", "arm2"]


def test_a_state_file_that_does_not_fit_is_left_alone(run, tmp_path):
    state = tmp_path / "state.json"
    run(b"tail\n", "krylov", "--state", state)
    good = state.read_text()
    for text, rule, message in [
        (good, "tsetlin", "another rule"),
        (good[:50], "krylov", "state.json, line"),
        (json.dumps(json.loads(good) | {"state": "gone"}), "krylov", "unknown state 'gone'"),
        (json.dumps(json.loads(good) | {"action": "arm3"}), "krylov", "unknown action 'arm3'"),
    ]:
        state.write_text(text)
        result = run(b"head\n", rule, "--state", state)
        assert (result.code, result.out, state.read_text()) == (2, "", text)
        assert message in result.err


def test_a_rule_without_names_needs_a_problem(run, tmp_path):
    (tmp_path / "rule.pg").write_text("0 1 0 0\n")
    for rule in (tmp_path / "rule.pg", "uniform"):
        assert "--problem" in run(b"", rule).err
    assert run(b"head\n", tmp_path / "rule.pg", "--problem", "two-armed").out == "arm2\narm2\n"


def test_a_killed_process_resumes_and_never_imports_numba(tmp_path):
    observations = np.random.default_rng(1).choice(["head", "tail"], 40).tolist()
    whole = drive(start(fm.load_rule("reward-inaction:n=100"), seed=7), observations)
    command = [sys.executable, "-X", "importtime", "-m", "finimem", "run", "reward-inaction:n=100"]
    command += ["--seed", "7", "--state", str(tmp_path / "state.json")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        for action, observation in zip(whole, observations[:20], strict=False):
            assert process.stdout.readline().strip() == action
            process.stdin.write(observation + "\n")
        process.stdout.readline()
        process.kill()
    rest = "\n".join(observations[20:-1])
    resumed = subprocess.run(command, input=rest, text=True, capture_output=True, check=True)
    assert resumed.stdout.split() == whole[20:]
    assert "numpy" in resumed.stderr
    assert "numba" not in resumed.stderr
