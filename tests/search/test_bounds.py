"""The bound for any memory, and `optimal`, against plain dynamic programming."""

import numpy as np
import pytest
from oracles import deterministic_moore_rules, random_problem, random_rows

import finimem as fm


def optimum_between(problem, depth):
    """An interval for the best score with full memory, from every history of `depth` steps."""
    a, s = problem.n_actions, problem.n_states
    transition = problem.transition.to_dense().reshape(a, s, s)
    emission = problem.emission.to_dense().reshape(a, s, -1)
    reward, discount = problem.sign * problem.reward, problem.criterion.discount
    layers = [problem.start[None]]
    for _ in range(depth):
        layers.append(
            np.einsum("bs,ast,atz->bazt", layers[-1], transition, emission).reshape(-1, s)
        )
    blind = [
        np.linalg.solve(np.eye(s) - discount * t, r)
        for t, r in zip(transition, reward, strict=True)
    ]
    seen = np.zeros(s)
    for _ in range(200):
        policy = (reward + discount * transition @ seen).argmax(axis=0), np.arange(s)
        seen = np.linalg.solve(np.eye(s) - discount * transition[policy], reward[policy])
    ends = []
    for values in ((layers[-1] @ np.transpose(blind)).max(axis=1), layers[-1] @ seen):
        for beliefs in layers[-2::-1]:
            later = values.reshape(len(beliefs), a, -1).sum(axis=2)
            values = (beliefs @ reward.T + discount * later).max(axis=1)
        ends.append(values[0])
    return ends


def awkward_problem(seed, discount):
    """Costs, rewards all of one sign, sure observations and terminal states, by turns."""
    rng = np.random.default_rng(seed)
    states = 2 + seed % 4
    transition = random_rows(rng, (2, states, states), rng.choice([0.1, 0.6]))
    reward = rng.normal(size=(2, states)) + rng.choice([-5, 0, 5])
    terminal = ["0"] if seed % 3 == 0 else []
    if terminal:
        transition[:, 0], reward[:, 0] = np.eye(states)[0], 0
    return fm.problem_from_arrays(
        transition,
        random_rows(rng, (2, states, 2), rng.choice([0.0, 0.5, 1.0])),
        reward,
        start=random_rows(rng, (states,)),
        discount=discount,
        costs=bool(seed % 2),
        terminal=terminal,
    )


@pytest.mark.parametrize("seed", range(30))
def test_the_bound_and_the_rule_enclose_the_optimum(seed):
    problem = awkward_problem(seed, (0.2, 0.45)[seed % 5 == 0])
    low, high = optimum_between(problem, 9)
    result = fm.solve(problem, fm.AnyMemory(0), effort=0.02)
    assert low - 1e-12 <= problem.sign * result.bound <= high + 1e-4
    assert low - 1e-4 <= problem.sign * result.value <= high + 1e-12
    if result.status == "optimal":
        assert problem.sign * result.value >= low - 1e-6 * abs(low)


def best_over_horizon(problem, horizon):
    """The best score with full memory, by backward induction over every history."""
    a, s = problem.n_actions, problem.n_states
    transition = problem.transition.to_dense().reshape(a, s, s)
    emission = problem.emission.to_dense().reshape(a, s, -1)
    layers = [problem.start[None]]
    for _ in range(horizon.steps):
        later = np.einsum("bs,ast,atz->bazt", layers[-1], transition, emission)
        layers.append(later.reshape(-1, s))
    values = np.zeros(len(layers.pop()))
    for beliefs in reversed(layers):
        later = horizon.discount * values.reshape(len(beliefs), a, -1).sum(axis=2)
        values = (problem.sign * beliefs @ problem.reward.T + later).max(axis=1)
    return values[0]


@pytest.mark.parametrize("seed", range(24))
def test_a_short_horizon_is_solved_and_bounded(seed):
    problem, horizon = (
        awkward_problem(seed, 0.5),
        fm.Horizon(1 + seed % 7, (1, 0.95, 0.3)[seed // 8]),
    )
    best = best_over_horizon(problem, horizon)
    result = fm.solve(problem, fm.AnyMemory(0), horizon, effort=0.05)
    assert result.status == "optimal"
    assert problem.sign * result.value == pytest.approx(best, rel=1e-6, abs=1e-9)
    for effort in (1e-4, 0.05):
        bound = fm.solve(problem, "moore:1", horizon, effort=effort, jobs=1).bound
        assert problem.sign * bound >= best - 1e-12 * abs(best)


@pytest.mark.parametrize("discount", [0.9, 0.999, 0.99999])
def test_no_rule_passes_a_bound_however_early_it_stopped(discount):
    for seed in range(12):
        problem = awkward_problem(seed, discount)
        rivals = [
            fm.evaluate(problem, rule).value for rule in deterministic_moore_rules(problem, 2)
        ]
        rivals.append(fm.solve(problem, "moore:4", bound=False, effort=0.03, jobs=1).value)
        best = max(problem.sign * value for value in rivals)
        for memory, effort in (("window:0", 1e-4), ("window:0", 1), ("any", 0.01)):
            result = fm.solve(problem, memory, effort=effort, jobs=1)
            assert problem.sign * result.bound >= best - 1e-11 * abs(best)
            if result.status == "optimal":
                assert problem.sign * result.value >= best - 1e-6 * abs(best) - 1e-9


@pytest.mark.parametrize(("prior", "q", "discount"), [(0.5, 0.7, 0.9), (0.3, 0.6, 0.99)])
def test_the_bound_meets_the_bellman_value(prior, q, discount):
    steps = np.arange(-400, 401)
    belief = 1 / (1 + (1 - prior) / prior * ((1 - q) / q) ** steps)
    plus, value = belief * q + (1 - belief) * (1 - q), np.zeros(len(steps))
    for _ in range(4000):
        padded = np.pad(value, 1, mode="edge")
        value = np.maximum(
            2 * plus - 1 + discount * (plus * padded[2:] + (1 - plus) * padded[:-2]), 0
        )
    result = fm.solve(fm.safe_risky(prior, q, discount), "any")
    assert value[400] - 1e-12 <= result.bound <= value[400] + 1e-6
    assert result.value >= value[400] * (1 - 1.01e-4)


def test_a_looser_tolerance_gives_a_smaller_rule():
    tight, loose = (fm.solve(fm.safe_risky(), fm.AnyMemory(share)) for share in (1e-4, 0.05))
    assert loose.memory_states < tight.memory_states
    assert loose.value >= 0.95 * 1.0578454


def test_a_proof_bounds_the_class_and_not_the_problem():
    result = fm.solve(fm.safe_risky(), "window:1", prove=True)
    assert result.status == "optimal"
    assert 0.41742430 <= result.class_bound <= 0.41742431 + 1e-4
    assert result.bound >= 1.0578454


def test_a_proof_out_of_time_is_not_optimal():
    problem = random_problem(
        np.random.default_rng(0), states=30, actions=4, observations=4, density=0.1
    )
    result = fm.solve(problem, "moore:6", prove=True, time_limit=0.4)
    assert result.status == "time-limit"
    assert result.value < result.class_bound <= result.bound
