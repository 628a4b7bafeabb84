"""Bounds and proofs against brute force. FINIMEM_PROOF_CASES multiplies the number of cases."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from oracles import random_rows

import finimem as fm
from finimem.proofs import arena, bernstein, boxes, expansion, factors, passes, proving, searchers
from finimem.proofs.symmetry import symmetries
from finimem.proofs.tolerance import allowed_gap, tolerance_for, total_weight

CASES = int(os.environ.get("FINIMEM_PROOF_CASES", "1"))


def check(case, proof, gains, *, deterministic):
    """The bound holds for all of `gains`, and a closed proof's rule is as good as the best."""
    problem, wiring = case.problem, case.wiring
    own, bound = case.gains(proof.choices[None])[0], proof.bound * problem.sign
    noise = 1e-13 * np.abs(problem.reward).max() * total_weight(case.criterion)
    assert bound >= max(gains.max(), own) - noise
    if proof.closed:
        gap = allowed_gap(tolerance_for(problem, case.criterion, deterministic=deterministic), own)
        assert bound - own <= gap + noise
    frozen = ~np.isnan(wiring.fixed)
    assert np.array_equal(proof.choices[frozen], wiring.fixed[frozen])
    assert proof.choices.min() >= 0
    assert np.add.reduceat(proof.choices, wiring.row_starts[:-1]) == pytest.approx(1, abs=1e-14)
    assert not deterministic or np.isin(proof.choices[~frozen], (0, 1)).all()


@pytest.mark.parametrize("seed", range(120 * CASES))
def test_deterministic_proofs_close_on_the_best_rule(seed, random_case, monkeypatch):
    rng = np.random.default_rng(seed)
    case = random_case(rng, 1000)
    rules = case.deterministic_rules()
    gains = case.gains(rules)
    runner_up = np.where(gains < gains.max(), gains, -np.inf).argmax()
    for incumbent in (None, rules[runner_up]):
        proof = case.prove(incumbent, deterministic=True)
        assert proof.closed
        check(case, proof, gains, deterministic=True)

    # One box a lane and round, so that both passes run and either may be stopped anywhere.
    monkeypatch.setattr(passes, "ROUND", 1)
    for turns in (1, 3, 7, 30, np.inf):
        proof = case.prove(rules[gains.argmin()], deterministic=True, turns=turns)
        check(case, proof, gains, deterministic=True)


def sampled(case, rng):
    """Rules and their gains: the corners, a scatter, and more and more near the best."""
    rules = np.vstack((case.deterministic_rules(), case.random_rules(rng, 200)))
    gains = case.gains(rules)
    for share in (0.3, 0.1, 0.03, 0.01):
        near = rules[gains.argmax()] * (1 - share) + share * case.random_rules(rng, 50)
        rules, gains = np.vstack((rules, near)), np.append(gains, case.gains(near))
    return rules, gains


@pytest.mark.parametrize("seed", range(80 * CASES))
def test_random_rules_never_beat_the_bound(seed, random_case, monkeypatch):
    rng = np.random.default_rng([1, seed])
    case = random_case(rng, 40)
    rules, gains = sampled(case, rng)
    for turn, turns in ((1, 2), (1, 12), (1_000_000, 6)):
        monkeypatch.setattr(passes, "ROUND", turn)
        proof = case.prove(rules[gains.argmin()], deterministic=False, turns=turns)
        check(case, proof, gains, deterministic=False)


@pytest.mark.parametrize("seed", range(60 * CASES))
def test_the_polynomials_bound_random_rules(seed, random_case, monkeypatch):
    monkeypatch.setattr(bernstein, "_MOST_TOSSES", 12)
    rng, coins = np.random.default_rng([5, seed]), None
    while coins is None:
        case = random_case(rng, 64)
        case.criterion = fm.Discounted(rng.choice([0.5, 0.95, 0.9999, 1 - 1e-9]))
        best = searchers.Incumbent(case.problem, case.wiring, case.criterion, False)
        general = searchers.RelaxingSearcher(best, case.wiring, False)
        coins = bernstein.coins_of(general.arena, general.box)
    polynomials = bernstein.coefficients(general.arena, general.box, coins, lambda: True)
    searcher = searchers.BernsteinSearcher(general, coins, polynomials)
    gains, lane = sampled(case, rng)[1], searcher.lane()
    stack = lane.stack
    for work in (1, 1, 1, 1000, 10**4, 10**8):
        lane.advance(best.value, work)
        searcher.collect(stack)
        proof = proving.Proof(best.choices(), stack.bound / best.scale, stack.depth == 0)
        check(case, proof, gains, deterministic=False)
    assert proof.closed


@pytest.mark.parametrize("seed", range(100 * CASES))
def test_the_bound_on_any_box_holds_inside_it(seed, random_case, monkeypatch):
    """Away from the optimum, where finding a good rule cannot hide a wrong bound."""
    rng = np.random.default_rng([2, seed])
    case = random_case(rng, 300)
    corners = case.random_rules(rng, 30)
    rules = corners[0] + rng.choice([0.5, 0.1, 0.01]) * (corners - corners[0])
    box = boxes.whole_class(case.wiring)
    free = box[0] < box[1]
    box[0, free] = np.floor(rules.min(axis=0)[free] * 2**20) / 2**20
    box[1, free] = np.ceil(rules.max(axis=0)[free] * 2**20) / 2**20
    monkeypatch.setattr(searchers, "whole_class", lambda _: box)
    monkeypatch.setattr(proving, "coins_of", lambda *_: None)
    monkeypatch.setattr(passes, "ROUND", 1)
    gains = case.gains(rules)
    for turns in (1, 4, 40):
        proof = case.prove(rules[gains.argmin()], deterministic=False, turns=turns)
        check(case, proof, gains, deterministic=False)


@pytest.mark.parametrize("seed", range(40 * CASES))
@pytest.mark.parametrize("lacking", ["elimination", "layers", "arena"])
def test_the_methods_for_large_problems_are_valid(lacking, seed, random_case, monkeypatch):
    rng = np.random.default_rng([3, seed])
    case = random_case(rng, 100)
    if lacking == "elimination":
        monkeypatch.setattr(factors, "MOST_DENSE", 1)
        monkeypatch.setattr(factors, "_MOST_ENTRIES", rng.choice([0, 20, 1000]))
    elif lacking == "layers":
        monkeypatch.setattr(arena, "_MOST_LAYERED_EDGES", 0)
    else:
        monkeypatch.setattr(proving, "fits", lambda _, wiring: wiring is not case.wiring)
    monkeypatch.setattr(passes, "ROUND", 1)
    monkeypatch.setattr(proving, "coins_of", lambda *_: None)
    deterministic = bool(seed % 2)
    rules = case.deterministic_rules() if deterministic else case.random_rules(rng, 100)
    gains = case.gains(rules)
    proof = case.prove(rules[gains.argmin()], deterministic=deterministic, turns=3)
    check(case, proof, gains, deterministic=deterministic)


@pytest.mark.parametrize("seed", range(100 * CASES))
def test_symmetries_keep_every_value(seed, random_case):
    rng = np.random.default_rng([4, seed])
    case = random_case(rng, np.inf)
    rules = case.random_rules(rng, 3)
    for image in symmetries(case.wiring):
        scale = np.abs(case.problem.reward).max() * total_weight(case.criterion)
        assert case.gains(rules[:, image]) == pytest.approx(case.gains(rules), abs=1e-12 * scale)


@pytest.mark.parametrize("seed", range(10 * CASES))
def test_an_average_that_takes_ages_to_show(seed, named_case):
    """The start pays less than the rest, and is left more slowly than any discount would notice."""
    rng = np.random.default_rng([6, seed])
    moves = np.eye(3) + 1e-10 * rng.random((2, 3, 3))
    reward = rng.random((2, 3)) + np.array([0, 1, 1])
    signals = random_rows(rng, (2, 3, 2))
    moves /= moves.sum(axis=2, keepdims=True)
    problem = fm.problem_from_arrays(moves, signals, reward, start=[1, 0, 0])
    case = named_case(problem, "mealy:1", fm.Average())
    rules, gains = sampled(case, rng)
    proof = case.prove(rules[gains.argmin()], deterministic=False, turns=2)
    check(case, proof, gains, deterministic=False)


@pytest.mark.parametrize("seed", range(20 * CASES))
def test_shaving_keeps_all_that_is_within_the_gap(seed):
    rng = np.random.default_rng([7, seed])
    size = 2 + seed % 3
    rules = rng.dirichlet(np.ones(size), 5000)
    box = np.array([np.zeros(size), rng.choice([0.625, 0.75, 1.0], size)])
    slope, corner, shaved = rng.normal(size=size), np.zeros(size), box.copy()
    boxes.pour.py_func(box, 0, size, 1.0, slope, corner)
    rules = rules[(rules <= box[1]).all(axis=1)]
    shortfall = (corner - rules) @ slope
    gap = np.quantile(shortfall, 0.02)
    row = SimpleNamespace(row_starts=[0, size], base=[0], slope=slope, corner=corner)
    expansion.shave.py_func(row, box, row, gap, shaved)
    kept = rules[shortfall <= gap]
    assert shortfall.min() >= 0
    assert ((shaved[0] <= kept) & (kept <= shaved[1])).all()
    assert not np.array_equal(shaved, box)
