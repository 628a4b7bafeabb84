"""Quick upper bounds on the value of each action in each state."""

import numpy as np

from finimem.chains.linear import EndingChain
from finimem.chains.vectors import add_scaled
from finimem.jit import kernel
from finimem.model.arrays import Floats, Ints, Sparse, offsets
from finimem.model.problem import Problem
from finimem.search.dynamics import Dynamics, pull_back, reward_range

_MOST_POLICIES, _SWEEPS_BETWEEN = 60, 10
_CLOSE = 1e-9


def informed_bound(
    problem: Problem, dynamics: Dynamics, discount: float, allowance: float
) -> tuple[Floats, float]:
    """A bound by [action, state], such that max over actions of belief · bound is valid; and the
    work done.

    It starts from the values of one who sees the state, and tightens them towards those of one who
    sees it a step late (Hauskrecht's fast informed bound). Every iterate is a valid bound.
    """
    bound, work = _observed_values(dynamics, discount, allowance)
    transition, emission = dynamics.transition, problem.emission
    arrivals = transition.rows // transition.width * problem.n_states
    arrivals += dynamics.original[transition.columns]
    cost = 10 * bound.size + emission.lengths[arrivals].sum() * (4 + len(bound) / 2)
    sums = np.zeros((problem.n_observations, len(bound)))
    marks = np.full((2, problem.n_observations), -1)
    while work + cost < allowance:
        swept = np.empty_like(bound)
        _informed_sweep(dynamics, emission, arrivals, discount, bound.T.copy(), swept, sums, marks)
        swept = np.minimum(bound, _lifted(dynamics, discount, bound, swept))
        change, bound, work = (bound - swept).max(), swept, work + cost + 3e4
        if change < 1e-5 * reward_range(dynamics):
            break
    return bound, work


def _lifted(dynamics: Dynamics, discount: float, before: Floats, after: Floats) -> Floats:
    """A bound on the fixed point, from one sweep of a monotone contraction (MacQueen's)."""
    rise = (after - before).max()
    if dynamics.ending.any():
        rise = max(rise, 0.0)
    return after + discount / (1 - discount) * float(rise)


def _observed_values(dynamics: Dynamics, discount: float, allowance: float) -> tuple[Floats, float]:
    """Action values when the state is seen, by policy iteration, rounded up to a proven bound."""
    transition, states = dynamics.transition, np.arange(len(dynamics.start))
    action_values, values, work = dynamics.reward.copy(), np.zeros(len(states)), 0.0
    for _ in range(_MOST_POLICIES):
        _greedy_sweeps(dynamics, discount, _SWEEPS_BETWEEN, values, action_values)
        policy = action_values.argmax(axis=0)
        owner, entry = transition.entries_of(policy * len(states) + states)
        chain = Sparse.adopting(
            offsets(np.bincount(owner, minlength=len(states))),
            transition.columns[entry],
            discount * transition.weights[entry],
            len(states),
        )
        leak = 1 - discount + discount * dynamics.ending[policy, states]
        rewards = dynamics.reward[policy, states][None]
        before = EndingChain(chain, leak, 1 / (1 - discount)).totals(rewards)[0]
        values = before.copy()
        _greedy_sweeps(dynamics, discount, 1, values, action_values)
        work += 2e5 + (1 + _SWEEPS_BETWEEN) * 2 * len(transition.weights) + 100 * len(entry)
        if (values - before).max() < _CLOSE * reward_range(dynamics) or work > allowance:
            break
    return action_values + (_lifted(dynamics, discount, before, values) - values)[0], work


@kernel
def _greedy_sweeps(
    dynamics: Dynamics, discount: float, count: int, values: Floats, action_values: Floats
) -> None:
    for _ in range(count):
        for action in range(len(action_values)):
            pull_back(dynamics, action, 0, discount, values, action_values[action])
        for action in range(len(action_values)):
            for state in range(len(values)):
                value = action_values[action, state]
                values[state] = max(values[state], value) if action else value


@kernel
def _informed_sweep(
    dynamics: Dynamics,
    emission: Sparse,
    arrivals: Ints,
    discount: float,
    by_state: Floats,
    out: Floats,
    sums: Floats,
    marks: Ints,
) -> None:
    """out[a, s] = r + discount · Σ_o max_b Σ_s' T(s'|s, a) O(o|a, s') by_state[s', b]."""
    starts, columns, weights, size = dynamics.transition
    n_actions, listed, shown = len(out), marks[0], marks[1]
    for row in range(n_actions * size):
        count = 0
        for entry in range(starts[row], starts[row + 1]):
            later = by_state[columns[entry]]
            for sign in range(
                emission.starts[arrivals[entry]], emission.starts[arrivals[entry] + 1]
            ):
                seen = emission.columns[sign]
                if listed[seen] < 0:
                    listed[seen], shown[count] = 1, seen
                    count += 1
                add_scaled(sums[seen], weights[entry] * emission.weights[sign], later)
        total = 0.0
        for seen in shown[:count]:
            best = -np.inf
            for action in range(n_actions):
                best = max(best, sums[seen, action])
                sums[seen, action] = 0.0
            total += best
            listed[seen] = -1
        out[row // size, row % size] = dynamics.reward[row // size, row % size] + discount * total
