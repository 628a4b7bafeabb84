"""What must not change a value, and what must change it in a known way."""

from dataclasses import replace

import numpy as np
import pytest
from oracles import random_controller, random_problem

import finimem as fm

WEIGHTS = {
    fm.Discounted(0.9): 10,
    fm.Discounted(0.99999): 1e5,
    fm.Average(): 1,
    fm.Horizon(7): 7,
    fm.Horizon(10**9): 1e9,
    fm.Horizon(3, 0.5): 1.75,
}
"""The value of a payoff of 1 at every step."""

pytestmark = pytest.mark.parametrize("seed", range(12))


def drawn(seed):
    """Sparse enough that many are reducible or periodic."""
    rng = np.random.default_rng(seed)
    density = (0.0, 0.2, 0.7)[seed % 3]
    problem = random_problem(rng, *rng.integers(2, (9, 4, 4)), density)
    return problem, random_controller(rng, problem, rng.integers(1, 6), density), rng


def relabelled(problem, rng):
    """The same problem, with its states, actions and observations each in another order."""
    sizes = problem.n_actions, problem.n_states, problem.n_observations
    a, s, o = map(rng.permutation, sizes)
    return fm.problem_from_arrays(
        problem.transition.to_dense().reshape(*sizes[:2], -1)[np.ix_(a, s, s)],
        problem.emission.to_dense().reshape(sizes)[np.ix_(a, s, o)],
        problem.reward[np.ix_(a, s)],
        start=problem.start[s],
        criterion=problem.criterion,
        actions=map(str, a),
        observations=map(str, o),
    )


def per_step(problem, rule):
    return np.array([fm.evaluate(problem, rule, c).value / total for c, total in WEIGHTS.items()])


def test_relabelling_changes_nothing(seed):
    problem, rule, rng = drawn(seed)
    shuffled = rule.restricted_to(rng.permutation(rule.n_states))
    found = per_step(relabelled(problem, rng), shuffled)
    assert found == pytest.approx(per_step(problem, rule), abs=1e-9)


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (-3, 5), (1e12, -1e12), (0, 2)])
def test_values_scale_and_shift_with_the_rewards(seed, scale, shift):
    problem, rule, _ = drawn(seed)
    found = per_step(replace(problem, payoffs=scale * problem.reward + shift), rule)
    expected = scale * per_step(problem, rule) + shift
    assert found == pytest.approx(expected, rel=0, abs=1e-9 * (abs(scale) + abs(shift)))


def test_costs_are_negated_rewards_with_the_same_shortfalls(seed):
    problem, rule, _ = drawn(seed)
    paid = fm.evaluate_hypotheses(problem, rule)
    spent = fm.evaluate_hypotheses(replace(problem, payoffs=-problem.reward, costs=True), rule)
    assert spent.values == pytest.approx(-paid.values)
    assert spent.shortfalls == pytest.approx(paid.shortfalls)


def test_the_best_value_follows_relabelling_scaling_and_shifting(seed):
    rng = np.random.default_rng(seed)
    problem = random_problem(rng)
    other = relabelled(problem, rng)
    other = replace(other, payoffs=40 - 1000 * other.reward, costs=True)
    settings = {"deterministic": True, "bound": False, "effort": 0.1, "jobs": 1}
    best, least = (fm.solve(each, "moore:2", **settings).value for each in (problem, other))
    assert least == pytest.approx(400 - 1000 * best, abs=1e-5)
