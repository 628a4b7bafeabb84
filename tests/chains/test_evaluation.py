from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from oracles import (
    dense_chain,
    discounted_value,
    random_controller,
    random_problem,
    rational_average,
    rational_value,
)

import finimem as fm
from finimem.analysis.starts import best_started, node_values
from finimem.chains.criteria import limit_occupancy, occupancy
from finimem.chains.joint import joint_chain


def markov_reward_process(matrix, reward, start, **settings):
    """A chain as a problem with one action, and the only rule for it."""
    matrix = scipy.sparse.csr_array(matrix)
    problem = fm.problem_from_arrays(
        [matrix], np.ones((1, len(reward), 1)), [reward], start=start, **settings
    )
    return problem, fm.controller_from_arrays([[1]], [[[[1]]]])


def random_pair(seed):
    rng = np.random.default_rng(seed)
    density = rng.choice([0.0, 0.2, 0.7])
    problem = random_problem(rng, states=3, density=density)
    return problem, random_controller(rng, problem, size=2, density=density)


@pytest.mark.parametrize("discount", [0.0, 0.5, 0.99999, 1 - 1e-13])
def test_discounted_value_agrees_with_rational_arithmetic(discount):
    for seed in range(15):
        problem, rule = random_pair(seed)
        expected = rational_value(problem, rule, Fraction(discount))
        value = fm.evaluate(problem, rule, fm.Discounted(discount)).value
        assert value == pytest.approx(float(expected), rel=1e-11, abs=1e-13)


def test_average_agrees_with_rational_arithmetic_on_reducible_and_periodic_chains():
    for seed in range(40):
        problem, rule = random_pair(seed)
        value = fm.evaluate(problem, rule, fm.Average()).value
        assert value == pytest.approx(float(rational_average(problem, rule)), abs=1e-13)


@pytest.mark.parametrize(("steps", "discount"), [(1, 1.0), (7, 1.0), (3000, 1.0), (500, 0.99)])
def test_horizon_agrees_with_stepping(steps, discount):
    for seed in range(5):
        problem, rule = random_pair(seed)
        law, matrix, reward = dense_chain(problem, rule)
        expected = 0.0
        for step in range(steps):
            expected += discount**step * (law @ reward)
            law = law @ matrix
        value = fm.evaluate(problem, rule, fm.Horizon(steps, discount)).value
        assert value == pytest.approx(expected, rel=1e-10, abs=1e-12)


def test_an_astronomical_horizon_gives_the_average():
    problem, rule = random_pair(2)
    value = fm.evaluate(problem, rule, fm.Horizon(10**60)).value
    assert value / 1e60 == pytest.approx(float(rational_average(problem, rule)), rel=1e-12)


@pytest.mark.parametrize(
    "criterion", [fm.Discounted(0.9), fm.Average(), fm.Horizon(5), fm.Horizon(10**6)], ids=str
)
@pytest.mark.parametrize("states", [4, 60])
def test_occupancy_times_reward_is_the_value(criterion, states):
    rng = np.random.default_rng(states)
    for _ in range(4):
        problem = random_problem(rng, states=states, density=1.5 / states)
        rule = random_controller(rng, problem, size=4)
        chain = joint_chain(problem, rule)
        value = occupancy(chain, criterion) @ chain.expected(problem.reward)
        assert value == pytest.approx(fm.evaluate(problem, rule, criterion).value, rel=1e-9)


@pytest.mark.parametrize("discount", [0.95, 0.99999, 1 - 1e-8])
def test_large_components_agree_with_a_dense_solve(discount):
    rng = np.random.default_rng(1)
    problem = random_problem(rng, states=80, observations=3, density=0.03)
    rule = random_controller(rng, problem, size=8, density=0.1)
    value = fm.evaluate(problem, rule, fm.Discounted(discount)).value
    accuracy = max(1e-9, 1e-14 / (1 - discount))  # The dense solve's own error grows.
    assert value == pytest.approx(discounted_value(problem, rule, discount), rel=accuracy)


def test_the_average_of_a_class_too_large_to_eliminate():
    size, rng = 30_000, np.random.default_rng(0)
    # A mix of permutations is doubly stochastic, so its stationary law is uniform.
    columns = [np.roll(np.arange(size), 1), rng.permutation(size), rng.permutation(size)]
    cells = (np.tile(np.arange(size), 3), np.concatenate(columns))
    matrix = scipy.sparse.coo_array((np.full(3 * size, 1 / 3), cells))
    reward = rng.random(size)
    problem, rule = markov_reward_process(matrix, reward, np.eye(1, size)[0])
    assert fm.evaluate(problem, rule, fm.Average()).value == pytest.approx(reward.mean(), rel=1e-9)


def test_rare_transitions_decide_the_average():
    matrix = [[1 - 1e-12, 1e-12], [3e-40, 1.0]]
    problem, rule = markov_reward_process(matrix, [1, 0], [1, 0])
    assert fm.evaluate(problem, rule, fm.Average()).value == pytest.approx(3e-28, rel=1e-12, abs=0)


@pytest.mark.parametrize("rewarded", [-1, -60])
def test_a_ladder_whose_weights_span_more_than_floating_point(rewarded):
    size = 1000
    matrix = np.diag(np.full(size - 1, 0.9), 1) + np.diag(np.full(size - 1, 0.1), -1)
    matrix[0, 0], matrix[-1, -1] = 0.1, 0.9
    problem, rule = markov_reward_process(matrix, np.eye(size)[rewarded], np.eye(size)[0])
    expected = 8 / 9 * 9.0 ** (rewarded + 1)
    value = fm.evaluate(problem, rule, fm.Average()).value
    assert value == pytest.approx(expected, rel=1e-11, abs=0)


def test_terminal_states_end_the_chain():
    matrix = [[0.5, 0.25, 0.25], [0, 1, 0], [0, 0, 1]]
    problem, rule = markov_reward_process(matrix, [1, 0, 4], [0.8, 0.2, 0], terminal=["1"])
    assert fm.evaluate(problem, rule, fm.Average()).value == pytest.approx(0.8 * 0.5 * 4)
    assert fm.evaluate(problem, rule, fm.Horizon(2)).value == pytest.approx(0.8 * 2.5)
    assert fm.evaluate(problem, rule, fm.Horizon(10**9)).value == pytest.approx(1.6 * (1e9 - 1))
    chain = joint_chain(problem, rule)
    assert limit_occupancy(chain)[1][chain.state == 0] == pytest.approx([1.6])


def test_an_undefined_move_matters_only_where_it_can_occur():
    problem = fm.problem_from_arrays(
        [np.eye(2)] * 2, [np.eye(2)] * 2, [[1, 1], [5, 5]], start=[1, 0]
    )
    rule = fm.controller_from_graph([0, 1, 1], [[0, -1], [-1, 1], [0, 0]], ["0", "1"], ["0", "1"])
    criterion = fm.Discounted(0.5)
    assert fm.evaluate(problem, rule, criterion).value == pytest.approx(2)
    assert node_values(problem, rule, criterion) == pytest.approx([2, np.nan, 6], nan_ok=True)
    assert best_started(problem, rule, criterion).start.argmax() == 2
    with pytest.raises(fm.InputError, match="state='1', action='1', observation='0'"):
        fm.evaluate(problem, rule.starting_at(1), criterion)


def test_a_criterion_is_never_guessed():
    problem, rule = markov_reward_process([[1.0]], [1], [1], discount=1)
    with pytest.raises(fm.InputError, match="criterion is needed"):
        fm.evaluate(problem, rule)


@pytest.mark.parametrize("memory", [fm.Mealy(3), fm.Window(1, "null")])
def test_branches_with_one_future_share_their_nodes(memory):
    rng = np.random.default_rng(4)
    problem = random_problem(rng, states=90, actions=4, observations=6, density=0.1)
    wiring = memory.wiring(problem)
    choices = np.concatenate([rng.dirichlet(np.ones(length)) for length in wiring.row_lengths])
    if isinstance(memory, fm.Mealy):  # Rows that differ in their next states would be no twins.
        choices *= np.arange(len(choices)) % 12 // 4 == wiring.choice_row % 3
        choices /= np.bincount(wiring.choice_row, choices)[wiring.choice_row]
    rule = wiring.controller(choices)
    shared, apart = (joint_chain(problem, own) for own in (rule, replace(rule, memory=None)))
    assert shared.graph.height < apart.graph.height / 2
    expected = discounted_value(problem, rule, 0.9)
    assert fm.evaluate(problem, rule).value == pytest.approx(expected, rel=1e-9)
