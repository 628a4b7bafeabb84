"""The optimiser against closed forms, exhaustive search and the papers' reference values."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from oracles import (
    deterministic_moore_rules,
    discounted_value,
    random_problem,
    random_rows,
    rational_average,
)

import finimem as fm
from benchmarks.generated import corridor, maze
from finimem.search.marginals import marginals
from finimem.search.seeds import window_choices


def quick(problem, memory, criterion=None, **settings):
    return fm.solve(problem, memory, criterion, bound=False, jobs=1, **settings)


def proposition_1(prior, q, discount):
    """(region, value, K), from equations (1) and (2) of Li and Majumdar."""
    root = np.sqrt((1 - prior) / prior * q / (1 - q))
    k = (root - 1) / (discount * (q - root * (1 - q))) if q > root * (1 - q) else np.inf
    best = np.clip(k, 0, 1 / (1 - discount))
    shares = prior / (1 + discount * (1 - q) * best) - (1 - prior) / (1 + discount * q * best)
    value = (2 * q - 1) / (1 - discount) * shares
    return (1, 0.0, k) if value <= 0 else (4 if k <= 0 else 3 if k == best else 2, value, k)


@pytest.mark.parametrize(
    ("memory", "deterministic", "value"),
    [("window:1", False, 0.41742431), ("window:1", True, 0.34780928)],
)
def test_one_period_of_memory(memory, deterministic, value):
    result = fm.solve(fm.safe_risky(0.5, 0.7, 0.9), memory, deterministic=deterministic)
    assert result.value == pytest.approx(value, abs=1e-8)
    assert (result.deterministic, result.memory_states) == (deterministic, 4)
    assert result.status == "local"


def test_proposition_1_holds_in_all_four_regions():
    rng, regions = np.random.default_rng(5), []
    for _ in range(200):
        prior, q, discount = rng.uniform((0.02, 0.52, 0.3), (0.98, 0.98, 0.99))
        region, value, k = proposition_1(prior, q, discount)
        result = quick(fm.safe_risky(prior, q, discount), "window:1")
        assert result.value == pytest.approx(value, abs=1e-9)
        assert result.deterministic == (region != 3)
        if region == 3:
            assert result.choices["safe:none"] == {"safe": 1}
            assert result.choices["risky:minus"]["safe"] == pytest.approx(
                (1 - discount) * k, abs=1e-5
            )
        regions.append(region)
    assert min(map(regions.count, (1, 2, 3, 4))) >= 5


def test_a_long_flat_ridge_gives_the_same_member():
    result = quick(fm.safe_risky(0.4644231525159251, 0.536500649129899, 0.999), "window:1")
    assert result.choices["safe:none"] == {"safe": 1}


def test_a_ridge_is_reported_only_where_there_is_one():
    assert quick(fm.safe_risky(0.5), "window:1").ridge
    assert not quick(fm.safe_risky(0.35), "window:1").ridge
    assert not quick(fm.absent_minded_driver(), "moore:1").ridge


@pytest.mark.parametrize(
    ("memory", "floor"),
    [
        ("window:1,forget=null", 0.450388),
        ("window:2", 0.799526),
        ("window:3", 0.981962),
        ("moore:2", 0.484899),
        ("moore:3", 0.816692),
        ("moore:4", 0.958638),
        ("moore:5", 1.029969),
    ],
)
def test_more_memory_reaches_the_known_values(memory, floor):
    problem = fm.safe_risky()
    result = quick(problem, memory, effort=0.3)
    assert result.value >= floor - 5e-7
    assert result.value == pytest.approx(discounted_value(problem, result.controller, 0.9))


@pytest.mark.parametrize(
    "criterion", [fm.Discounted(0.9), fm.Discounted(0.99999), fm.Average(), fm.Horizon(6)], ids=str
)
def test_deterministic_rules_match_exhaustive_search(criterion):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        problem = random_problem(rng, criterion=criterion, costs=bool(seed % 2))
        values = [
            fm.evaluate(problem, rule).value for rule in deterministic_moore_rules(problem, 2)
        ]
        result = quick(problem, "moore:2", deterministic=True)
        assert result.value == pytest.approx((min if problem.costs else max)(values), rel=1e-9)
        assert result.deterministic
        assert result.moore_states <= 2


@pytest.mark.parametrize("memory", ["moore:2", "mealy:2", "window:1,forget=any"])
@pytest.mark.parametrize(
    "criterion", [fm.Discounted(0.9), fm.Average(), fm.Horizon(5, 0.8)], ids=str
)
@pytest.mark.parametrize("states", [3, 40])
def test_the_gradient_is_the_slope_of_the_exact_value(memory, criterion, states):
    rng = np.random.default_rng(states)
    problem = random_problem(rng, states=states, criterion=criterion, costs=True)
    wiring = fm.load_memory(memory).wiring(problem)
    here, there = (
        np.concatenate([rng.dirichlet(np.ones(n)) for n in wiring.row_lengths]) for _ in range(2)
    )

    def value(step):
        return fm.evaluate(problem, wiring.controller(here + step * (there - here))).value

    found = marginals(problem, wiring, here, criterion)
    assert found.value == pytest.approx(value(0), rel=1e-5)
    slope = (value(1e-4) - value(-1e-4)) / 2e-4
    assert found.gradient @ (there - here) == pytest.approx(slope, rel=1e-3, abs=1e-7)


@pytest.mark.parametrize(
    ("problem", "size", "supremum"),
    [
        (fm.coin_test((0.9, 0.5)), 2, 3 / 4),
        (fm.coin_test((2 / 3, 1 / 3), 0.8), 3, 64 / 75),
        (fm.coin_test((0.9999, 0.99)), 4, 1 - 0.0009842157),
        (fm.two_armed((0.4, 0.2)), 2, 0.2 + 0.2 * 2 / 3),
        (fm.two_armed((0.8, 0.6)), 3, 0.6 + 0.2 * 4 / 5),
    ],
)
def test_the_average_nears_its_supremum_and_says_how_slowly(problem, size, supremum):
    result = quick(problem, fm.Moore(size), effort=0.4)
    assert supremum - 2e-4 <= result.value <= supremum + 1e-9
    assert result.value == pytest.approx(float(rational_average(problem, result.controller)))
    assert 1 <= result.mixing_time < 1e7
    assert result.bound is None


def test_a_horizon_changes_the_best_rule():
    problem = fm.coin_test((0.9, 0.5))
    short, long = (quick(problem, "moore:3", fm.Horizon(t), effort=0.2) for t in (10, 10**6))
    assert short.value > fm.evaluate(problem, long.controller, fm.Horizon(10)).value
    assert 0.898e6 < long.value < 0.9e6


@pytest.mark.parametrize("memory", ["moore:5", "mealy:3", "any"])
def test_a_distant_clue_is_worth_the_walk(memory):
    result = fm.solve(corridor(25), memory)
    assert result.value == pytest.approx(10 * 0.99**50)
    assert result.status == "optimal"


def test_a_large_rule_is_shrunk_and_a_fitting_one_never_worsened():
    problem = random_problem(np.random.default_rng(3), states=6, observations=3)
    large = quick(problem, "moore:6", effort=0.1)
    assert (
        quick(problem, "moore:6", initial=large.controller, effort=1e-4).value >= large.value - 1e-9
    )
    small = quick(problem, "moore:2", initial=large.controller, effort=0.1)
    assert small.moore_states <= 2
    assert small.value == pytest.approx(quick(problem, "moore:2").value)


def test_the_rule_has_no_dust_and_no_idle_states():
    rule = quick(fm.safe_risky(0.8), "moore:3", effort=0.2).controller
    assert min(rule.act.weights.min(), rule.update.weights.min()) > 1e-4
    assert quick(fm.safe_risky(0.05), "moore:4", effort=0.2).moore_states == 1


@pytest.mark.parametrize("memory", ["moore:2", "mealy:2", "window:0", "window:2", "any"])
@pytest.mark.parametrize("discount", [0.0, 0.9])
def test_degenerate_problems(memory, discount):
    def one_state(reward, **settings):
        ones = np.ones((len(reward), 1, 1))
        return fm.problem_from_arrays(
            ones, ones, np.array(reward)[:, None], discount=discount, **settings
        )

    for problem, best in [
        (one_state([3]), 3),
        (one_state([0, 0]), 0),
        (one_state([0, 0], terminal=["0"]), 0),
        (one_state([2, -1], costs=True), -1),
    ]:
        result = fm.solve(problem, memory)
        assert result.value == pytest.approx(best / (1 - discount))
        assert result.status == "optimal"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory": "moor:2"}, "unknown memory class"),
        ({"memory": "moore:0"}, "at least 1"),
        ({"memory": "moore:1000000"}, "past the limit"),
        ({"memory": "window:30"}, "limit"),
        ({"memory": "any", "criterion": fm.Average()}, "needs a time limit"),
        ({"time_limit": float("nan")}, "time limit must be a positive number"),
        ({"jobs": 0}, "jobs must be"),
        ({"seed": -1}, "seed must be"),
        ({"initial": fm.robbins(2)}, "does not fit"),
    ],
)
def test_bad_requests_name_the_cause(settings, message):
    with pytest.raises(fm.InputError, match=message):
        fm.solve(fm.safe_risky(), **{"memory": "window:1"} | settings)


def test_a_rule_that_pays_only_with_many_states_is_found():
    problem = fm.safe_risky(0.05, 0.7, 0.99)
    assert all(quick(problem, "moore:13", seed=seed).value > 0.24 for seed in range(3))


def best_counter(biases, prior, size):
    """The best long-run value of a counter that goes up on a head and down on a tail."""
    best, rungs = 0, np.arange(size)
    for up, down in product(range(1, size), (1, 2, 3)):
        laws = []
        for bias in biases:
            chain = np.zeros((size, size))
            chain[rungs, np.minimum(rungs + up, size - 1)] += bias
            chain[rungs, np.maximum(rungs - down, 0)] += 1 - bias
            laws.append(np.linalg.matrix_power(chain, 2**20)[0])
        best = max(best, np.maximum(prior * laws[0], (1 - prior) * laws[1]).sum())
    return best


@pytest.mark.parametrize(
    ("biases", "prior", "size"),
    [((0.9, 0.5), 0.5, 16), ((0.6, 0.4), 0.5, 32), ((0.02, 0.1), 0.9, 16), ((0.3, 0.55), 0.7, 12)],
)
def test_deterministic_tests_are_as_good_as_any_plain_counter(biases, prior, size):
    result = quick(fm.coin_test(biases, prior), fm.Moore(size), deterministic=True, effort=0.2)
    assert result.deterministic
    assert result.value >= best_counter(biases, prior, size) - 1e-9


@pytest.mark.parametrize("memory", ["window:2", "window:2,forget=null", "window:1,forget=any"])
@pytest.mark.parametrize("deterministic", [False, True])
def test_a_window_too_large_to_search_is_as_good_as_one_period(memory, deterministic):
    problem = maze(4)
    short = quick(problem, "window:1", deterministic=deterministic, effort=0.05)
    result = quick(problem, memory, deterministic=deterministic, effort=0.05)
    assert result.value >= 0.95 * short.value
    assert result.deterministic or not deterministic


@pytest.mark.parametrize("forget", [None, "null", "any"])
def test_a_shorter_window_keeps_its_value_in_a_longer_one(forget):
    rng = np.random.default_rng(3)
    for density in (0.1, 0.6):
        problem = random_problem(rng, states=4, density=density)
        short, long = fm.Window(1).wiring(problem), fm.Window(3, forget).wiring(problem)
        choices = rng.dirichlet((1, 1), short.n_places).ravel()
        lifted = long.controller(window_choices(long, short, choices))
        expected = discounted_value(problem, short.controller(choices), 0.9)
        assert fm.evaluate(problem, lifted).value == pytest.approx(expected, rel=1e-9)


def test_a_fully_observed_problem_is_solved_at_once():
    rng, size = np.random.default_rng(0), 300
    transition, reward = random_rows(rng, (3, size, size), 0.01), rng.random((3, size))
    problem = fm.problem_from_arrays(transition, [np.eye(size)] * 3, reward, discount=0.9)
    values = np.zeros(size)
    for _ in range(400):
        values = (reward + 0.9 * transition @ values).max(axis=0)
    best = (reward + 0.9 * transition @ values).mean(axis=1).max()
    result = fm.solve(problem, fm.AnyMemory(0), effort=0.05)
    assert result.value == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize("discount", [0.9999999, 1 - 1e-12])
def test_graphs_survive_discounts_that_iteration_cannot_reach(discount):
    for seed in range(10):
        problem = random_problem(np.random.default_rng(seed), 4, density=0.2, discount=discount)
        blind = max(fm.evaluate(problem, r).value for r in deterministic_moore_rules(problem, 1))
        result = fm.solve(problem, "moore:3", effort=0.03, jobs=1)
        assert blind - 1e-9 * abs(blind) <= result.value <= result.bound


def cluttered_field(side, seed):
    """Cross from corner to corner at a cost of 1 a step, slipping, and feeling only the walls."""
    rng, goal = np.random.default_rng(seed), (side - 1, side - 1)
    cells = [c for c in product(range(side), repeat=2) if rng.random() > 0.15 or c[0] == c[1]]
    free, moves = set(cells), [(-1, 0), (1, 0), (0, 1), (0, -1)]

    def moved(cell, move):
        target = (cell[0] + move[0], cell[1] + move[1])
        return target if target in free else cell

    def transition(cell, action):
        law = Counter()
        for move in moves:
            law[moved(cell, move)] += 0.91 if move == action else 0.03
        return law

    return fm.problem_from_names(
        cells,
        moves,
        range(16),
        transition=transition,
        emission=lambda cell, _: sum(2**k * (moved(cell, m) == cell) for k, m in enumerate(moves)),
        reward=lambda *_: 1.0,
        start={(0, 0): 1.0},
        terminal=[goal],
        costs=True,
        discount=0.999,
    )


def test_any_memory_reaches_a_goal_too_far_for_graphs():
    never_arriving = 1000
    result = fm.solve(cluttered_field(100, seed=1), "any", bound=False)
    assert result.value < never_arriving / 2
