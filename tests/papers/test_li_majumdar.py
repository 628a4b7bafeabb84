"""The closed forms, against explicit chains, dynamic programming and 60-digit arithmetic."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest
from scipy.optimize import minimize

import finimem as fm
from finimem.papers import li_majumdar as lm

PRIORS = [0.30, 0.35, 0.50, 0.65, 0.72, 0.80]
EXTREMES = list(product([0.5 + 1e-9, 0.501, 0.7, 1 - 1e-9], [1e-9, 0.01, 0.9, 0.9999, 1 - 1e-9]))
pytestmark = pytest.mark.filterwarnings("error")


def chain(beta, gamma, up):
    """The transition matrix on the memory states (∅, +, −, c)."""
    matrix = np.array([[0, b * up, b * (1 - up), 1 - b] for b in beta])
    matrix[0, 1:] *= gamma
    matrix[0, 0] = 1 - matrix[0].sum()
    return matrix


def visits(beta, gamma, up, discount):
    return np.linalg.solve(np.eye(4) - discount * chain(beta, gamma, up).T, np.eye(4)[0])


def chain_value(beta, prior, q, discount, gamma=(1, 1, 1)):
    good, bad = (visits(beta, gamma, up, discount) @ beta for up in (q, 1 - q))
    return (2 * q - 1) * (prior * good - (1 - prior) * bad)


def random_points(count, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        # Probabilities of exactly 0 and 1 are where the formulas divide by zero.
        chances = rng.uniform(-0.6, 1.6, 7).clip(0, 1)
        yield chances[:4], chances[4:], *rng.uniform([0, 0.51, 0.05], [1, 0.99, 0.99])


def test_reference_table():
    at = (PRIORS, 0.7, 0.9)
    columns = {
        "pure": (lm.best_pure_value(*at), [0, 0.02221399, 0.34780928, 1.2, 1.76, 2.4]),
        "best": (lm.optimum(*at).value, [0, 0.02221399, 0.41742431, 1.22850140, 1.76, 2.4]),
        "forgetting": (
            lm.best_manipulation(*at).value,
            [0, 0.02221399, 0.45038844, 1.28843705, 1.78183285, 2.40027216],
        ),
        "full": (
            lm.full_memory(*at).value,
            [0.23986556, 0.40988237, 1.05784540, 1.82342208, 2.22589397, 2.69052995],
        ),
    }
    for name, (found, expected) in columns.items():
        assert found == pytest.approx(expected, abs=1e-8), name
    best = lm.optimum(*at)
    assert best.k == pytest.approx([np.nan, 10, 2.4246432, 0.3693117, 0, 0], abs=1e-7, nan_ok=True)
    assert best.region.tolist() == [1, 2, 3, 3, 4, 4]
    assert lm.thresholds(0.7, 0.9) == pytest.approx(
        (0.3363636364, 0.3747751271, 0.5861741343, 0.7), abs=1e-10
    )
    assert lm.full_memory(0.5, 0.7, 0.9).cutoff == pytest.approx(0.2294583, abs=1e-7)
    safe = lm.consistent_beliefs(lm.Strategy(1, 1, 0.5, 0.2), 0.5, 0.7).safe
    assert safe == pytest.approx(0.402439, abs=1e-6)


def test_paths_values_and_gradients_match_the_chain():
    periods = np.array([1, 2, 3, 8, 40])
    for beta, gamma, prior, q, discount in random_points(300):
        for found, up in zip(lm.experimentation(beta, q, periods, gamma), (q, 1 - q), strict=True):
            powers = (np.linalg.matrix_power(chain(beta, gamma, up), t - 1) for t in periods)
            assert found == pytest.approx([power[0] @ beta for power in powers], abs=1e-12)
        at = (prior, q, discount)
        assert lm.value(beta, *at, gamma) == pytest.approx(chain_value(beta, *at, gamma), abs=1e-11)
        slopes = [chain_value(beta + 1e-30j * step, *at).imag * 1e30 for step in np.eye(4)]
        assert lm.gradient(beta, *at) == pytest.approx(slopes, rel=1e-9, abs=1e-10)
        pure = np.array([1, 1, 0, 0])
        assert lm.pure_experimentation_gain(gamma, *at) == pytest.approx(
            chain_value(pure, *at, gamma) - chain_value(pure, *at), abs=1e-11
        )


@pytest.mark.parametrize(("termination", "near", "error"), [(0.2, 0.2, 1e-12), (0, 1e-9, 1e-5)])
def test_beliefs_match_the_chain(termination, near, error):
    for beta, _, prior, q, _ in random_points(300):
        good, bad = (visits(beta, 1, up, 1 - near) for up in (q, 1 - q))
        total = prior * good + (1 - prior) * bad
        expected = prior * good / np.where(total > 1e-12, total, np.nan)
        found = lm.consistent_beliefs(beta, prior, q, termination)
        assert found == pytest.approx(expected, abs=error, nan_ok=True)


@pytest.mark.parametrize(("q", "discount"), EXTREMES)
def test_full_memory_solves_the_bellman_equation(q, discount):
    cutoff = lm.full_memory(0.5, q, discount).cutoff
    p = np.append(np.linspace(0, 1, 41), cutoff * (1 + (2 * q - 1) * np.linspace(-0.5, 0.9, 9)))
    up, down = p * q + (1 - p) * (1 - q), p * (1 - q) + (1 - p) * q
    here, above, below = (
        lm.full_memory(belief, q, discount) for belief in (p, p * q / up, p * (1 - q) / down)
    )
    risky = (2 * p - 1) * (2 * q - 1) + discount * (up * above.value + down * below.value)
    error = 2e-15 * (2 * q - 1) / (1 - discount)
    assert here.value == pytest.approx(np.maximum(risky, 0), rel=0, abs=error)
    clear = abs(risky) > error
    assert (here.experiments == (risky > 0))[clear].all()
    assert not lm.full_memory(cutoff, q, discount).experiments


@mp.workdps(60)
def precise_optimum(prior, q, discount):
    """K and the value, from equation (2) as it is printed."""
    prior, q, discount = map(mp.mpf, (prior, q, discount))
    ratio = mp.sqrt((1 - prior) / prior * q / (1 - q))
    k = (ratio - 1) / (discount * (q - ratio * (1 - q)))
    shares = prior / (1 + discount * (1 - q) * k) - (1 - prior) / (1 + discount * q * k)
    return float(k), float((2 * q - 1) / (1 - discount) * shares)


@pytest.mark.parametrize(("q", "discount"), EXTREMES)
def test_thresholds_and_extremes(q, discount):
    limits = lm.thresholds(q, discount)
    assert limits.zero <= limits.star <= limits.double_star <= limits.one
    priors = np.array([0, *limits, 1])
    best = lm.optimum(priors, q, discount)
    assert best.value[:2].tolist() == [0, 0]
    assert best.value[-1] == pytest.approx((2 * q - 1) / (1 - discount))
    assert lm.is_time_consistent(priors[[0, 1, 4, 5]], q, discount).all()
    assert best.contains(best.random_only).all()
    for found in (
        lm.best_recording(priors, q, discount),
        lm.best_manipulation(priors, q, discount),
    ):
        assert (found.value >= best.value).all()
        assert (found.value <= lm.full_memory(priors, q, discount).value * (1 + 1e-12)).all()
    middle = (limits.star + limits.one) / 2
    if limits.star < middle < limits.one:
        # η_** − η_* is of order δ², which a float cannot hold at δ = 1e-9.
        assert best.region.tolist() == [1, 1, 2, 2 + (limits.double_star > limits.star), 3, 4]
        found = lm.optimum(middle, q, discount)
        expected = precise_optimum(middle, q, discount)
        assert (found.k, found.value) == pytest.approx(expected, rel=1e-12, abs=0)


def test_the_ridge_is_the_whole_set_of_optima():
    prior = np.linspace(0, 1, 101)
    best = lm.optimum(prior, 0.7, 0.9)
    for position in (0, 0.3, 1):
        beta = best.member(position)
        assert lm.value(beta, prior, 0.7, 0.9) == pytest.approx(best.value, abs=1e-13)
        assert best.contains(beta).all()
    periodic, exists = best.periodic_only, prior < 0.5861741343
    assert (np.isnan(periodic.safe) == ~exists).all()
    beta = lm.Strategy(*(part[exists] for part in periodic))
    assert lm.value(beta, prior[exists], 0.7, 0.9) == pytest.approx(best.value[exists], abs=1e-13)
    assert not beta.minus.any()
    assert not best.random_only.safe.any()
    grid = np.array(list(product([0, 0.4, 1], repeat=4))).T[:, :, None]
    prior = np.array([*PRIORS, *lm.thresholds(0.7, 0.9)])
    best = lm.optimum(prior, 0.7, 0.9)
    assert (best.contains(grid) == (lm.value(grid, prior, 0.7, 0.9) > best.value - 1e-12)).all()


def climbed(objective, size, rng):
    runs = (
        minimize(lambda x: -objective(x), rng.random(size), bounds=[(0, 1)] * size, tol=1e-13)
        for _ in range(6)
    )
    return -min(run.fun for run in runs)


@pytest.mark.parametrize("seed", range(8))
def test_optima_match_numerical_maximisation(seed):
    rng = np.random.default_rng(seed)
    q, discount = rng.uniform([0.55, 0.5], [0.95, 0.97])
    limits = lm.thresholds(q, discount)
    edges = [limits.zero, limits.star, limits.one, lm.forgetting_range(q, discount)[1], 1]
    at = (rng.uniform(*edges[seed % 4 :][:2]), q, discount)
    plain, alone, joint = lm.optimum(*at), lm.best_recording(*at), lm.hopeful_manipulation(*at)
    assert plain.value == pytest.approx(climbed(lambda x: chain_value(x, *at), 4, rng), abs=1e-7)
    beta = np.array(plain.random_only)
    expected = climbed(lambda x: chain_value(beta, *at, x), 3, rng)
    assert alone.value == pytest.approx(expected, abs=1e-7)
    assert joint.value > climbed(lambda x: chain_value([1, 1, *x[:2]], *at, x[2:]), 5, rng) - 1e-9
    anything = climbed(lambda x: chain_value(x[:4], *at, x[4:]), 7, rng)
    assert lm.best_manipulation(*at).value > anything - 1e-9
    assert joint.value == pytest.approx(chain_value(joint.beta, *at, joint.gamma), abs=1e-11)
    assert (alone.gain > 0, joint.gain > 0) == (seed % 4 == 1, seed % 4 in (1, 2))
    assert joint.gamma.minus >= joint.gamma.plus == (joint.gain == 0)
    assert (joint.k > plain.k) == (joint.gain > 0)
    rule = joint.beta.rule(joint.gamma)
    assert fm.evaluate(fm.safe_risky(*at), rule).value == pytest.approx(joint.value)


def test_a_wary_start_beats_the_papers_structure():
    at = (0.4, 0.7, 0.99)
    best = lm.best_manipulation(*at)
    assert best.value == pytest.approx(chain_value(best.beta, *at, best.gamma))
    assert best.value > 1.3 * lm.hopeful_manipulation(*at).value
    assert best.gamma.minus < best.gamma.plus
    low, high = lm.forgetting_range(0.7, 0.9)
    priors = [low - 1e-4, low + 1e-4, high - 1e-4, high + 1e-4]
    assert (lm.best_manipulation(priors, 0.7, 0.9).gain > 0).tolist() == [False, True, True, False]


def test_inconsistent_range_grows():
    found, step = lm.inconsistent_range(0.7, 0.9), 1e-7
    assert found.width == pytest.approx(found.high - found.low)
    wider = lm.inconsistent_range([0.7 + step, 0.7], [0.9, 0.9 + step])
    slopes = (wider.high - wider.low - found.width) / step
    assert slopes == pytest.approx([found.growth_with_q, found.growth_with_discount], rel=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lm.optimum([0.5, 1.5], 0.7, 0.9), r"prior must be in \[0, 1\], not 1.5"),
        (lambda: lm.full_memory(0.5, [0.7, np.nan], 0.9), r"q must be in \(0.5, 1\), not nan"),
        (lambda: lm.thresholds(0.7, 1), r"discount must be in \(0, 1\)"),
        (lambda: lm.value((1, 1, 2, 0), 0.5, 0.7, 0.9), r"beta.minus must be in \[0, 1\]"),
        (lambda: lm.value((1, 1), 0.5, 0.7, 0.9), "4 parts"),
        (lambda: lm.experimentation((1, 1, 0, 0), 0.7, 1.5), "whole number"),
        (lambda: lm.consistent_beliefs((1, 1, 0, 0), 0.5, 0.7, 1), "termination must be"),
    ],
)
def test_ranges(call, message):
    with pytest.raises(fm.InputError, match=message):
        call()
