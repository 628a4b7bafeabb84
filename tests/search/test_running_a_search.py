"""Seeds, cores, executors, time limits, Ctrl-C, the frontier and the commands."""

import multiprocessing
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from oracles import random_problem

import finimem as fm
from finimem.search import precompiling

TANGLED = random_problem(
    np.random.default_rng(1), states=12, actions=3, observations=3, density=0.15
)


@pytest.mark.parametrize("memory", ["moore:4", "mealy:2", "window:2", "any"])
def test_one_seed_gives_one_answer_on_any_number_of_cores(memory):
    first, *others = (
        fm.solve(TANGLED, memory, seed=7, jobs=jobs, effort=0.1) for jobs in (1, 2, 5)
    )
    for other in others:
        assert (other.controller, other.value, other.bound) == (
            first.controller,
            first.value,
            first.bound,
        )


def test_starts_on_other_processes_give_the_same_rule():
    alone = fm.solve(TANGLED, "mealy:2", jobs=1, effort=0.1)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert (
            fm.solve(TANGLED, "mealy:2", executor=pool, effort=0.1).controller == alone.controller
        )


def test_starts_on_a_dask_cluster_give_the_same_rule(cli):
    distributed = pytest.importorskip("distributed")
    command = ("solve", "safe-risky", "--memory", "moore:3", "--effort", 0.05, "--json")
    with distributed.LocalCluster(host="127.0.0.1", n_workers=1, dashboard_address=None) as cluster:
        remote = cli(*command, "--scheduler", cluster.scheduler_address).json()
    assert remote | {"seconds": 0} == cli(*command).json() | {"seconds": 0}


@pytest.mark.parametrize("memory", ["moore:3", "moore:300", "mealy:3", "window:2", "any"])
@pytest.mark.parametrize("seconds", [1e-6, 0.1])
def test_any_time_limit_gives_a_rule_of_the_class_with_its_exact_value(memory, seconds):
    result = fm.solve(TANGLED, memory, deterministic=True, time_limit=seconds)
    assert result.deterministic
    assert result.value == fm.evaluate(TANGLED, result.controller).value <= result.bound
    assert memory != "moore:3" or result.moore_states <= 3


def test_ctrl_c_gives_the_best_rule_so_far():
    reports = []

    def interrupt_once(progress):
        reports.append(progress.value)
        if len(reports) == 3:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(fm.SearchInterrupted) as stopped:
        fm.solve(TANGLED, "mealy:2", time_limit=600, progress=interrupt_once)
    result = stopped.value.result
    assert result.status == "time-limit"
    assert result.value == fm.evaluate(TANGLED, result.controller).value
    assert result.value >= reports[2] - 1e-4 * abs(reports[2])


@pytest.mark.parametrize("family", ["moore", "mealy", "window"])
@pytest.mark.parametrize("costs", [False, True])
def test_the_frontier_never_falls(family, costs):
    problem = random_problem(
        np.random.default_rng(2), states=6, density=0.3, discount=0.9, costs=costs
    )
    found = fm.frontier(problem, up_to=4, family=family, effort=0.05)
    random, plain = (
        problem.sign * np.array([point.value for point in points])
        for points in (found.points, found.deterministic_points)
    )
    assert (np.diff(random) >= 0).all()
    assert (np.diff(plain) >= 0).all()
    assert (plain <= random).all()
    assert random[-1] <= problem.sign * found.bound
    assert all(point.deterministic for point in found.deterministic_points)
    assert all(p.value == fm.evaluate(problem, p.controller).value for p in found.points)


def test_the_frontier_names_the_smallest_good_rule(cli, tmp_path):
    out = tmp_path / "rule.json"
    shown = cli(
        "frontier", "safe-risky", "--up-to", 5, "--within", 0.1, "--out", out, "--json"
    ).json()
    values = [point["value"] for point in shown["points"]]
    assert values[1:] == pytest.approx([0.484899, 0.816692, 0.958638, 1.029969], abs=2e-6)
    assert shown["bound"] == pytest.approx(1.0578454, abs=1e-6)
    assert shown["smallest"]["memory"] == "moore:4"
    assert cli("evaluate", "safe-risky", out, "--json").json()["value"] == values[3]
    assert "moore:2" in cli("frontier", "safe-risky", "--up-to", 2).out


def test_solve_prints_saves_and_keeps_the_json_contract(cli, tmp_path):
    out = tmp_path / "rule.json"
    assert "risky (0.7575), safe (0.2425)" in cli("solve", "safe-risky", "--memory", "window:1").out
    shown = cli("solve", "safe-risky", "--memory", "mealy:2", "--out", out, "--json").json()
    keys = "value memory_states moore_states seconds deterministic status bound class_bound"
    assert set(keys.split()) <= set(shown)
    assert (shown["memory_states"], shown["class_bound"]) == (2, None)
    assert cli("evaluate", "safe-risky", out, "--json").json()["value"] == shown["value"]
    again = cli(
        "solve", "safe-risky", "--memory", "mealy:2", "--from", out, "--effort", 1e-4, "--json"
    )
    assert again.json()["value"] >= shown["value"] - 1e-9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("safe-risky:q=0.4 --memory moore:2", "q must be in"),
        ("safe-riksy --memory moore:2", "unknown problem"),
        ("safe-risky --memory moore:2 --discount 1", "discount must be in"),
        ("safe-risky --memory moore:2 --average --horizon 3", "cannot be combined"),
        ("safe-risky --memory moore:2 --tolerance 0.1", "only to --memory any"),
    ],
)
def test_a_failed_solve_says_why_and_leaves_the_old_file(cli, tmp_path, arguments, message):
    out = tmp_path / "rule.json"
    out.write_text("old")
    ran = cli("solve", *arguments.split(), "--out", out)
    assert (ran.code, out.read_text()) == (2, "old")
    assert message in ran.err


@pytest.mark.parametrize(
    ("name", "memory", "floor"),
    [
        ("4x3.95", "mealy:4", 1.853),
        ("tiger.95", "moore:5", 19.371),
        ("RockSample_4_4", "moore:20", 17.924),
        ("hallway", "mealy:1", 0.58),
    ],
)
def test_public_models_reach_known_values(models, name, memory, floor):
    problem = fm.load_problem(models / f"{name}.pomdp")
    assert fm.solve(problem, memory, deterministic=True).value >= floor


def test_a_long_noisy_maze_keeps_its_goal_when_shrunk(models):
    problem = fm.load_problem(models / "fourth.pomdp")
    assert fm.solve(problem, "moore:30", bound=False).value > 0.3


@pytest.mark.parametrize(
    ("executable", "statuses"), [(sys.executable, [0]), ("", []), ("/no/such/python", [])]
)
def test_only_a_real_python_helps_to_compile(monkeypatch, executable, statuses):
    monkeypatch.setattr(precompiling, "will_be_compiled_and_cached", lambda _: True)
    monkeypatch.setattr(precompiling, "_helpers", [])
    monkeypatch.setattr(sys, "executable", executable)
    result = fm.solve(fm.safe_risky(), "window:1", jobs=2)
    assert result.value == pytest.approx(0.41742431)
    assert [helper.wait() for helper in precompiling._helpers] == statuses


@pytest.mark.parametrize("memory", ["window:2", "window:1,forget=any", "mealy:3", "moore:6", "any"])
def test_no_budget_is_too_small_to_keep_the_initial_rule(memory):
    good = fm.solve(TANGLED, fm.AnyMemory(0) if memory == "any" else memory, effort=0.1)
    for settings in ({"effort": 1e-6}, {"time_limit": 1e-6}):
        again = fm.solve(TANGLED, memory, initial=good.controller, **settings)
        assert again.value >= good.value - 1e-9 * abs(good.value)
        assert memory == "any" or again.memory_states == good.memory_states


def test_a_horizon_too_large_to_bound_is_still_solved():
    ring = np.roll(np.eye(400), 1, axis=1)
    problem = fm.problem_from_arrays([ring] * 2, [np.eye(400)] * 2, [[1] * 400, [0] * 400])
    result = fm.solve(problem, "moore:1", fm.Horizon(150), effort=0.01)
    assert (result.value, result.bound) == (pytest.approx(150), None)


def test_a_start_that_is_almost_surely_settled():
    rows = [[[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]]
    problem = fm.problem_from_arrays(
        rows, rows, [[1, 1, 0]], start=[1e-170, 1e-170, 1], discount=0.5
    )
    assert fm.solve(problem, "any", effort=0.01).value == pytest.approx(4e-170, abs=0)


@pytest.mark.parametrize("memory", ["window:3", "window:1,forget=null"])
def test_a_shorter_window_can_be_the_initial_rule(memory):
    short = fm.solve(TANGLED, "window:1", effort=0.1)
    result = fm.solve(TANGLED, memory, initial=short.controller, time_limit=1e-6)
    assert result.value >= short.value - 1e-9 * abs(short.value)
    assert result.memory_states == fm.solve(TANGLED, memory, time_limit=1e-6).memory_states


def test_a_tie_with_a_simpler_window_is_given_in_the_class_asked_for():
    problem = fm.safe_risky(prior=0.95)
    short = fm.solve(problem, "window:1").controller
    for memory in ("window:2", "window:1,forget=null"):
        assert fm.solve(problem, memory, initial=short, effort=0.1).controller.memory == memory
