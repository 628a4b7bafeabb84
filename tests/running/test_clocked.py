import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import dense_chain, random_controller, random_problem

import finimem as fm
from finimem.analysis.evaluation import evaluate_after, evaluate_hypotheses
from finimem.analysis.simulation import simulate
from finimem.catalogue.coins import coin_test
from finimem.chains import stretches, timelines, work
from finimem.formats.rule_file import dumps, loads, save_rule
from finimem.loading import load_controller
from finimem.model.clocked import ClockedRule
from finimem.model.schedules import Clock, Repeat, length

SCHEDULE = Repeat(["a", Repeat(["b", Repeat("a", 2)], 3), "b"])

schedules = st.recursive(
    st.sampled_from("abc"),
    lambda inner: st.builds(Repeat, st.lists(inner, max_size=3), st.integers(0, 4)),
    max_leaves=8,
)


def written(schedule):
    if isinstance(schedule, str):
        return schedule
    return "".join(map(written, schedule.parts)) * schedule.times


def random_clocked(seed, problem=None):
    rng = np.random.default_rng(seed)
    problem = problem or random_problem(rng)
    tables = {name: random_controller(rng, problem).starting_at(1) for name in "ab"}
    return problem, ClockedRule(tables, SCHEDULE)


def payoffs(problem, rule, steps):
    chains = {name: dense_chain(problem, table) for name, table in rule.tables.items()}
    law, paid = chains["a"][0], []
    for name in itertools.islice(itertools.cycle(written(rule.schedule)), steps):
        paid.append(law @ chains[name][2])
        law = law @ chains[name][1]
    return np.array(paid)


@given(schedules, st.lists(st.integers(0, 30), max_size=6))
def test_a_clock_hands_out_every_step_once(schedule, amounts):
    period = Repeat([schedule, "d"])
    clock = Clock(itertools.repeat(Repeat(period, 3)))
    taken = "".join(written(piece) for amount in amounts for piece in clock.take(amount))
    assert taken == (written(period) * 180)[: sum(amounts)]
    assert length(schedule) == len(written(schedule))


@pytest.mark.parametrize("advantage", [1e-4, 15], ids=["stepping", "squaring"])
@pytest.mark.parametrize(("seed", "problem"), [(0, None), (1, None), (2, coin_test(prior=0.3))])
def test_values_agree_with_the_dense_chains(monkeypatch, advantage, seed, problem):
    monkeypatch.setattr(work, "_DENSE_ADVANTAGE", advantage)
    problem, rule = random_clocked(seed, problem)
    paid = payoffs(problem, rule, 11 * 200)
    for criterion, value in [
        (fm.Horizon(1), paid[0]),
        (fm.Horizon(1003), paid[:1003].sum()),
        (fm.Horizon(17, 0.5), paid[:17] @ 0.5 ** np.arange(17)),
        (fm.Discounted(0), paid[0]),
        (fm.Discounted(0.7), paid @ 0.7 ** np.arange(len(paid))),
        (fm.Average(), paid[-11:].mean()),
    ]:
        assert fm.evaluate(problem, rule, criterion).value == pytest.approx(value, rel=1e-10)
    for steps in (0, 1, 5, 11, 777):
        assert evaluate_after(problem, rule, steps).value == pytest.approx(paid[steps], rel=1e-10)


def test_a_decision_follows_only_the_stages_that_it_remembers(monkeypatch):
    problem = coin_test((0.72, 0.68))
    monkeypatch.setattr(stretches, "_TINY", 0)
    rule, products = fm.cover_1969(problem=problem), []
    then = timelines.Stretch.then
    monkeypatch.setattr(timelines.Stretch, "then", lambda *pair: products.append(1) or then(*pair))
    short = evaluate_after(problem, rule, 10**40).shortfalls
    n_short = len(products)
    monkeypatch.setattr(timelines.np, "allclose", lambda *_, **__: False)
    assert short == pytest.approx(
        evaluate_after(problem, rule, 10**40).shortfalls, rel=1e-12, abs=0
    )
    assert short.min() > 0
    assert 10 * n_short < len(products)


@pytest.mark.parametrize("log_discount", [0.0, -1e-29])
def test_tiny_stretches_are_repeated_like_the_others(log_discount, monkeypatch):
    rng = np.random.default_rng(0)
    moves = np.roll(np.eye(3), 1, axis=1) * rng.random((2, 3, 1))
    moves = np.pad(moves, ((0, 0), (0, 1), (0, 1))) + 1e-30 * rng.random((2, 4, 4))
    moves[:, 3, 3] = 1
    moves /= moves.sum(axis=2, keepdims=True)
    stretch = stretches.Stretch(moves, rng.random((2, 4, 2)), log_discount)
    compiled = stretch.repeated(3**62 + 1)
    monkeypatch.setattr(stretches, "_TINY", 0)
    plain = stretch.repeated(3**62 + 1)
    for part in ("transition", "totals", "log_discount"):
        assert getattr(compiled, part) == pytest.approx(getattr(plain, part), rel=1e-12, abs=0)


def test_each_hypothesis_is_the_problem_started_there():
    rng = np.random.default_rng(3)
    problem = random_problem(rng, density=1, discount=0.8, costs=True)
    rule = random_controller(rng, problem)
    result, later = evaluate_hypotheses(problem, rule), evaluate_after(problem, rule, 10**9)
    for state, belief in enumerate(np.eye(3)):
        law, matrix, cost = dense_chain(problem.starting_from(belief), rule)
        excess = cost - np.tile(problem.reward.min(axis=0), 3)
        visits = law @ np.linalg.inv(np.eye(9) - 0.8 * matrix)
        assert result.values[state] == pytest.approx(visits @ cost)
        assert result.shortfalls[state] == pytest.approx(visits @ excess)
        limit = law @ np.linalg.matrix_power(matrix, 10**5)
        assert later.shortfalls[state] == pytest.approx(limit @ excess)


def test_terminal_states_end_a_clocked_rule():
    problem = fm.problem_from_names(
        ["on", "off"],
        ["x", "y"],
        ["tick"],
        transition=lambda *_: {"on": 0.999, "off": 0.001},
        emission=lambda *_: "tick",
        reward=lambda *_: 1.0,
        terminal=["off"],
    )
    _, rule = random_clocked(0, problem)
    assert fm.evaluate(problem, rule, fm.Horizon(10**50)).value == pytest.approx(1000)
    assert fm.evaluate(problem, rule, fm.Average()).value == 0


def test_a_limit_that_underflow_would_falsify_is_refused():
    """The state flips after 2000 heads in a row: rarely, but surely."""

    def table(moves):
        act = {"first": "coin1", "run": "coin1", "second": "coin2"}
        return fm.controller_from_names(
            ["coin1", "coin2"], ["tail", "head"], act=act, update=lambda n, _, o: moves(n, o)
        )

    tables = {
        "open": table(lambda n, _: {"first": "run", "run": "second"}.get(n, n)),
        "toss": table(lambda n, toss: "first" if (n, toss) == ("run", "tail") else n),
    }
    problem = coin_test(prior=0)
    assert fm.evaluate(
        problem, ClockedRule(tables, Repeat(["open", Repeat("toss", 500)]))
    ).value == (pytest.approx(1))
    with pytest.raises(fm.NotConvergedError, match="beyond floating point"):
        fm.evaluate(problem, ClockedRule(tables, Repeat(["open", Repeat("toss", 2000)])))


def test_simulation_follows_the_clock():
    problem, rule = random_clocked(4)
    result = simulate(problem, rule, steps=60, runs=20_000, criterion=fm.Horizon(60))
    paid = payoffs(problem, rule, 60)
    assert result.mean == pytest.approx(paid.sum(), abs=4 * result.stderr)
    assert (np.abs(result.curve.mean[:15] - paid[:15]) < 4.5 * result.curve.stderr[:15]).all()


def test_counts_of_any_size_survive_the_file(tmp_path):
    tables = random_clocked(0)[1].tables
    rule = ClockedRule(tables, Repeat(["a", Repeat("b", 7**9000), Repeat("a", 2**53 + 1)], 5))
    save_rule(rule, tmp_path / "rule.json")
    assert fm.load_rule(tmp_path / "rule.json") == rule
    assert fm.load_rule(f"{tmp_path}/rule.json#b") == tables["b"]
    with pytest.raises(fm.InputError, match="is a clocked rule"):
        load_controller(tmp_path / "rule.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"schedule": {"parts": ["z"]}}, "unknown table 'z'"),
        ({"schedule": {"parts": []}}, "no steps"),
        ({"schedule": {"parts": ["a"], "times": -1}}, "times must be"),
        ({"schedule": {"parts": ["a"], "times": "1e3"}}, r"\$.schedule.times"),
        ({"schedule": json.loads('{"parts": [' * 60 + '"a"' + "]}" * 60)}, "past the limit"),
        ({"schedule": None}, "either 'schedule' or 'endless'"),
        ({"schedule": None, "endless": {"family": "cover-1968"}}, "unknown table"),
        ({"schedule": None, "endless": {"family": "mine"}}, "mine"),
        ({"schedule": None, "endless": {"family": "tanaka-inada", "first": 0}}, "first must be"),
        ({"tables": []}, "at least one table"),
        ({"version": 2}, "newer finimem"),
    ],
)
def test_bad_files(change, message):
    with pytest.raises(fm.InputError, match=f"^mine.json: .*{message}"):
        loads(json.dumps(json.loads(dumps(random_clocked(0)[1])) | change), "mine.json")


def test_tables_must_agree_and_be_complete():
    table = fm.controller_from_graph([0, 0], [[1], [0]], ["x"], ["o"])
    with pytest.raises(fm.InputError, match="differs from the first table in its start"):
        ClockedRule({"a": table, "b": table.starting_at(1)}, SCHEDULE)
    partial = fm.controller_from_graph([0, 0], [[1], [-1]], ["x"], ["o"])
    with pytest.raises(fm.InputError, match=r"table 'b': update.*is undefined"):
        ClockedRule({"a": table, "b": partial}, SCHEDULE)


def test_a_schedule_that_doubles_its_parts_is_refused_at_once():
    one, other = "x", "y"
    for _ in range(45):
        one, other = Repeat([one, other]), Repeat([other, one])
    table = fm.uniform(coin_test())
    with pytest.raises(fm.InputError, match="parts of the schedule"):
        ClockedRule({"x": table, "y": table}, one)
