import itertools

import numpy as np
import pytest
from oracles import random_problem

import finimem as fm
from finimem.catalogue.coins import coin_test
from finimem.catalogue.driver import absent_minded_driver
from finimem.model.memory import Shaped
from finimem.papers.li_majumdar.forgetting import best_manipulation
from finimem.papers.li_majumdar.optima import optimum
from finimem.proofs import passes, searchers
from finimem.proofs.symmetry import symmetries
from finimem.proofs.tolerance import allowed_gap, tolerance_for


def proved(case, *, deterministic):
    """The value and the bound of a closed proof from no knowledge."""
    proof = case.prove(None, deterministic=deterministic, turns=2000)
    assert proof.closed
    rule = case.wiring.controller(proof.choices)
    return fm.evaluate(case.problem, rule, case.criterion).value, proof.bound


@pytest.mark.parametrize(
    ("biases", "errors"),
    [
        ((2 / 3, 1 / 3), (1 / 3, 2 / 7, 1 / 5)),
        ((0.9, 0.5), (3 / 10, 11 / 50, 1329 / 8290)),
        ((0.9999, 0.99), (0.49505, 0.490150, 0.480688)),
    ],
)
def test_best_deterministic_tests_of_a_coin(biases, errors, named_case):
    for states, error in enumerate(errors, 2):
        value, bound = proved(named_case(coin_test(biases), f"moore:{states}"), deterministic=True)
        assert 1 - value == pytest.approx(error, abs=5e-7)
        assert value <= bound <= value + 1e-6


@pytest.mark.parametrize("seed", range(40))
def test_proposition_1(seed, named_case):
    rng = np.random.default_rng(seed)
    q, discount = 0.5 + 0.5 * rng.uniform(0.02, 0.99), 1 - 10 ** rng.uniform(-4, -0.1)
    prior = rng.uniform(max(0.9 - q, 0), min(q + 0.1, 1))
    case = named_case(fm.safe_risky(prior, q, discount), "window:1")
    value, bound = proved(case, deterministic=False)
    best = optimum(prior, q, discount).value
    assert value - 1e-11 * best <= best <= bound
    assert bound - value <= max(1e-4 * min(best, 1), 1e-6)


def test_forgetting_and_two_free_states(named_case):
    value, bound = proved(named_case(fm.safe_risky(), "window:1,forget=null"), deterministic=False)
    assert bound - 1e-4 <= value - 1e-12 <= best_manipulation(0.5, 0.7, 0.9).value <= bound
    value, bound = proved(named_case(fm.safe_risky(), "moore:2"), deterministic=False)
    assert bound - 1e-4 <= value <= 0.4849 <= bound + 1e-6


@pytest.mark.parametrize("steps", [3, 10**12])
@pytest.mark.parametrize(("payoffs", "best"), [((0, 4, 1), 4 / 3), ((7, 0, 22, 2), 7)])
def test_the_absent_minded_driver(payoffs, best, steps, named_case):
    case = named_case(absent_minded_driver(payoffs), "moore:1", fm.Horizon(steps))
    value, bound = proved(case, deterministic=False)
    assert value - 1e-12 <= best <= bound <= value * (1 + 1e-4)


def test_rules_that_tie_on_average_are_not_searched_one_by_one(named_case):
    """Going round a ring pays at one place, and all the ways to use spare states tie."""
    onward, stay = np.roll(np.eye(30), 1, axis=1), np.eye(30)
    reward = np.zeros((2, 30))
    reward[1, 0] = 1
    problem = fm.problem_from_arrays(
        [stay, (onward + stay) / 2], np.full((2, 30, 3), 1 / 3), reward
    )
    case = named_case(problem, "mealy:4", fm.Average())
    proof = case.prove(case.wiring.uniform_choices(), deterministic=True, turns=3)
    assert proof.closed
    assert proof.bound == pytest.approx(1 / 30, rel=1e-6)


@pytest.mark.parametrize(
    ("memory", "swaps"),
    [
        ("moore:4", 3),
        ("mealy:4", 6),
        ("window:2", 0),
        (Shaped("moore:4", fix={"1": "0"}), 1),
        (Shaped("moore:4", fix={"1": "0", "2": "0", "3": "1"}), 1),
        (Shaped("moore:4", tie=[["1", "2"]]), 1),
        (Shaped("moore:4", tie=[["1", "2", "3"]]), 3),
        (Shaped("mealy:3", forbid={"start": "0>2"}), 1),
    ],
)
def test_interchangeable_states_are_found(memory, swaps, named_case):
    problem = random_problem(np.random.default_rng(0), density=1)
    assert len(symmetries(named_case(problem, memory).wiring)) == swaps


def test_the_bound_falls_with_time_and_is_reproducible(named_case, monkeypatch):
    monkeypatch.setattr(passes, "ROUND", 300_000)
    problem = random_problem(np.random.default_rng(3), states=8, actions=3, observations=4)
    case = named_case(problem, "mealy:4")
    start = case.wiring.uniform_choices()
    proofs = [case.prove(start, deterministic=True, turns=turns) for turns in (1, 30, 1000, 1000)]
    assert proofs[0].bound > proofs[1].bound > proofs[2].bound == proofs[3].bound
    assert np.array_equal(proofs[2].choices, proofs[3].choices)
    assert not proofs[3].closed


@pytest.mark.parametrize(("memory", "deterministic"), [("mealy:3", True), ("moore:2", False)])
def test_threads_do_not_change_a_proof(memory, deterministic, named_case, monkeypatch):
    monkeypatch.setattr(passes, "ROUND", 300_000)
    problem = random_problem(np.random.default_rng(3), states=8, actions=3, observations=4)
    case = named_case(problem, memory)
    start = case.wiring.uniform_choices()
    alone, shared = (
        case.prove(start, deterministic=deterministic, turns=100, jobs=jobs) for jobs in (1, 3)
    )
    assert not alone.closed
    assert alone.bound == shared.bound
    assert np.array_equal(alone.choices, shared.choices)


def test_a_rule_that_cannot_be_evaluated_keeps_the_gap_open(named_case, monkeypatch):
    calls = itertools.count()

    def only_once(*arguments):
        if next(calls):
            raise fm.NotConvergedError("too slow to mix")
        return fm.evaluate(*arguments)

    monkeypatch.setattr(searchers, "evaluate", only_once)
    case = named_case(coin_test(), "moore:2", fm.Horizon(10**6))
    proof = case.prove(case.wiring.uniform_choices(), deterministic=True)
    assert not proof.closed
    assert proof.bound >= case.gains(case.deterministic_rules()).max()


@pytest.mark.parametrize("deterministic", [True, False])
def test_the_tolerance_follows_the_scale_but_not_a_shift_or_a_penalty(deterministic):
    def gap(reward, value):
        problem = fm.problem_from_arrays(np.ones((3, 1, 1)), np.ones((3, 1, 1)), np.c_[reward])
        tolerance = tolerance_for(problem, fm.Discounted(0.9), deterministic=deterministic)
        return allowed_gap(tolerance, value)

    reward = np.array([-1.0, 0.0, 1.0])
    assert gap(reward, 0.5) == pytest.approx(0.5e-6 if deterministic else 0.5e-4)
    for value in (0, 0.5, 10):
        assert gap(reward * 1e-9, value * 1e-9) == pytest.approx(gap(reward, value) * 1e-9, abs=0)
    assert gap(reward + 100, 1010) == pytest.approx(gap(reward, 10))
    assert 0 < gap([-1e9, 0.0, 1.0], 0) == gap(reward, 0) <= 1e-6


def test_a_class_far_too_large_gets_the_bound_for_seeing_the_state(models, named_case):
    case = named_case(fm.load_problem(models / "RockSample_7_8.pomdp.gz"), "moore:10")
    proof = case.prove(case.wiring.uniform_choices(), deterministic=True)
    problem, value = case.problem, np.zeros(case.problem.n_states)
    moves = problem.transition.to_scipy()
    for _ in range(100):
        value = (problem.reward + 0.95 * (moves @ value).reshape(problem.reward.shape)).max(axis=0)
    assert not proof.closed
    assert value @ problem.start <= proof.bound <= value @ problem.start + 1e-4
