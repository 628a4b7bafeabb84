import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from oracles import dense_chain, discounted_value, random_controller, random_problem

import finimem as fm
from finimem.analysis import simulation_tables
from finimem.analysis.simulation import simulate
from finimem.analysis.simulation_kernels import Cells, Walkers, walk, walk_in_lanes
from finimem.catalogue.coins import coin_test, two_armed
from finimem.chains.phases import joint_phases


@pytest.fixture(params=["several steps a draw", "one draw a step", "two draws a step"])
def any_layout(request, monkeypatch):
    if request.param == "one draw a step":
        monkeypatch.setattr(simulation_tables, "_LONGEST_LEAP", 1)
    if request.param == "two draws a step":
        monkeypatch.setattr(simulation_tables, "_is_worth_assembling", lambda _: False)


def random_pair(seed):
    rng = np.random.default_rng(seed)
    problem = random_problem(rng, states=4, actions=3)
    return problem, random_controller(rng, problem)


def leaky(chance):
    """Guesses right until, with this chance a step, it goes wrong for good."""
    return coin_test(prior=1), fm.controller_from_names(
        ["coin1", "coin2"],
        ["tail", "head"],
        act={"right": "coin1", "wrong": "coin2"},
        update=lambda n, *_: {"right": 1 - chance, "wrong": chance} if n == "right" else "wrong",
    )


def ring(size):
    """Guesses right once in every `size` steps."""
    following = np.roll(np.arange(size), -1)[:, None].repeat(2, axis=1)
    guesses = np.minimum(np.arange(size), 1)
    rule = fm.controller_from_graph(guesses, following, ["coin1", "coin2"], ["tail", "head"])
    return coin_test(prior=1), rule


@pytest.mark.parametrize("seed", range(3))
def test_mean_and_curve_agree_with_the_dense_chain(any_layout, seed):
    problem, rule = random_pair(seed)
    result = simulate(problem, rule, steps=200, runs=5000, seed=seed)
    assert result.mean == pytest.approx(discounted_value(problem, rule, 0.9), abs=4 * result.stderr)
    assert result.truncation < 1e-7
    law, matrix, reward = dense_chain(problem, rule)
    paid = [law @ np.linalg.matrix_power(matrix, t) @ reward for t in range(200)]
    exact = [np.mean(window) for window in np.split(paid, result.curve.steps[:-1])]
    assert (np.abs(result.curve.mean - exact) <= 4.5 * result.curve.stderr + 1e-12).all()


@pytest.mark.parametrize("criterion", [fm.Average(), fm.Horizon(30), fm.Horizon(30, 0.5)])
def test_every_criterion(criterion):
    problem, rule = random_pair(5)
    result = simulate(problem, rule, steps=20_000, runs=100, criterion=criterion)
    exact = fm.evaluate(problem, rule, criterion).value
    assert result.mean == pytest.approx(exact, abs=4 * result.stderr)


def test_terminal_states_end_a_run(any_layout):
    problem = fm.problem_from_names(
        ["on", "off"],
        ["go"],
        ["tick"],
        transition=lambda *_: {"on": 0.75, "off": 0.25},
        emission=lambda *_: "tick",
        reward=lambda *_: 1.0,
        terminal=["off"],
    )
    ended = problem.starting_from([0, 1])
    assert simulate(ended, fm.uniform(problem), steps=99, criterion=fm.Average()).mean == 0
    result = simulate(problem, fm.uniform(problem), steps=99, runs=9999, criterion=fm.Horizon(99))
    assert result.mean == pytest.approx(4, abs=4 * result.stderr)
    assert result.stderr == pytest.approx((12 / 9999) ** 0.5, rel=0.1)


def test_the_actions_are_drawn_and_not_averaged(any_layout):
    problem = coin_test()
    result = simulate(problem, fm.uniform(problem), steps=400, runs=2500)
    assert result.stderr == pytest.approx(0.5 / (400 * 2500) ** 0.5, rel=0.1)


@pytest.mark.parametrize("discount", [1, 0.999, 0])
@pytest.mark.parametrize("pair", [random_pair(0), random_pair(1), leaky(1e-4), ring(11)])
def test_lanes_give_the_path_of_a_plain_walk(any_layout, pair, discount):
    tables = simulation_tables.walk_tables(joint_phases(*pair), False, discount)
    cells = Cells(tables.cells, tables.cells.view(np.uint32), tables.rewards)
    random = np.random.SFC64(0).random_raw((40, 6, 5))
    bases = np.full(random.size, tables.leap_base)
    plain, laned = (Walkers(tables.handles[:1].copy(), np.zeros(1), np.zeros(1)) for _ in "12")
    scouts = Walkers(np.zeros((41, 5), np.uint64), np.zeros((41, 5)), np.zeros((41, 5)))
    weight = walk(
        cells, random.transpose(2, 0, 1).reshape(-1, 1), bases, 0.5, discount * 1.0, plain
    )
    found = walk_in_lanes(cells, random, bases, 0.5, discount * 1.0, laned, scouts)
    assert laned.at == plain.at
    assert [found, *laned.sums, *laned.totals] == pytest.approx(
        [weight, *plain.sums, *plain.totals], rel=1e-10
    )


@pytest.mark.parametrize("criterion", [fm.Average(), fm.Horizon(123_457, 0.99999)])
def test_one_long_run_of_a_cycle_is_exact(any_layout, criterion):
    steps = 123_457
    paid = np.arange(steps) % 11 == 0
    exact = paid.mean() if criterion == fm.Average() else paid @ 0.99999 ** np.arange(steps)
    result = simulate(*ring(11), steps=steps, runs=1, criterion=criterion)
    assert result.mean == pytest.approx(exact, rel=1e-9)


def test_one_seed_gives_one_answer_whatever_the_jobs():
    problem, rule = random_pair(0)
    one, many = (simulate(problem, rule, steps=50, runs=9000, jobs=jobs) for jobs in (1, 3))
    assert (one.mean, one.stderr) == (many.mean, many.stderr)
    assert np.array_equal(one.curve.mean, many.curve.mean)
    assert simulate(problem, rule, steps=50, runs=9000, seed=1).mean != one.mean


@pytest.mark.parametrize("chance", [1e-9, 1e-12, 1e-15])
def test_tables_hold_rare_transitions(chance):
    """Counts the 64-bit words that lead to each state."""
    phases = joint_phases(*leaky(chance))
    tables = simulation_tables.walk_tables(phases, verdicts=False, discount=1)
    right, wrong = map(int, tables.handles)
    size = (right & 0xFFFFFFFF) // 4 + 1
    for base, steps in ((0, 1), (tables.leap_base, tables.leap)):
        cells = tables.cells[base + (right >> 32) :].reshape(-1, 4)[:size].tolist()
        words = sum(
            threshold * (below == wrong) + (2**64 - threshold) * (above == wrong)
            for threshold, below, above, _ in cells
        )
        expected = 1 - (1 - Fraction(chance)) ** steps
        assert abs(Fraction(words, size * 2**64) - expected) < 2**-63 + 1e-12 * expected


def test_rare_transitions_happen_as_often_as_they_should():
    steps, runs = 20_000, 4000
    result = simulate(*leaky(1e-6), steps=steps, runs=runs)
    assert 1 - result.mean == pytest.approx(1e-6 * steps / 2, abs=4 * result.stderr)
    assert 0 < result.stderr < 0.002
    assert simulate(*leaky(1e-12), steps=steps, runs=runs).mean == 1


def test_memory_does_not_grow_with_steps():
    def peak(steps):
        tracemalloc.start()
        simulate(two_armed(), fm.uniform(two_armed()), steps=steps, runs=4)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(10**8) < 1.5 * peak(10**7)


def test_one_run_has_no_standard_error():
    assert np.isnan(simulate(*random_pair(0), steps=1, runs=1).stderr)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"steps": 0}, "steps must be"),
        ({"steps": 5, "runs": 1.5}, "runs must be"),
        ({"steps": 10**20}, "past the limit"),
        ({"steps": 5, "criterion": fm.Horizon(6)}, "too short"),
        ({"steps": 5, "verdicts": True}, "no verdicts"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(fm.InputError, match=message):
        simulate(*random_pair(0), **settings)
