"""A problem as the search kernels see it: rewards to maximise, on the states that matter."""

from typing import NamedTuple

import numpy as np

from finimem import limits
from finimem.jit import kernel, subroutine
from finimem.model.arrays import Bools, Floats, Ints, Sparse, offsets
from finimem.model.problem import Problem

OBSERVATION, LOW, HIGH, BASE = range(4)
"""The columns of `Dynamics.signals`."""

# Unsigned indices spare Numba its test for negative ones.
_ONE = np.uint64(1)


class Dynamics(NamedTuple):
    """The reachable states that are not settled, ordered so that similar ones are adjacent.

    A *signal* is an action with an observation that can follow it. Its probability on arriving
    in state s is `emission[BASE + s]` for s in LOW : HIGH and 0 elsewhere, so that kernels run
    over plain ranges.

    Attributes:
        ending: The probability of entering a settled state, by [action, state].
        signal_starts: Action a has the signals `signal_starts[a] : signal_starts[a + 1]`.
        original: The problem's number for each state.
    """

    transition: Sparse
    reward: Floats
    ending: Floats
    start: Floats
    signal_starts: Ints
    signals: Ints
    emission: Floats
    original: Ints


def live_states(problem: Problem) -> Ints:
    """The states that matter, sorted by the observations that they show."""
    live = (problem.start > 0) & ~problem.is_settled
    _spread(problem.transition, problem.is_settled, live, np.empty(problem.n_states, np.int64))
    if not live.any():  # Every rule is worth 0, which one idle state is enough to show.
        live[problem.start.argmax()] = True
    emission, states = problem.emission, np.flatnonzero(live)
    first = emission.columns[emission.starts[:-1]].reshape(problem.reward.shape).sum(axis=0)
    last = emission.columns[emission.starts[1:] - 1].reshape(problem.reward.shape).sum(axis=0)
    return states[np.lexsort((last[states], first[states]))]


def dynamics_of(problem: Problem, states: Ints) -> Dynamics:
    """The problem on `states`, in that order. They must be `live_states` in some order."""
    size, n_actions = len(states), problem.n_actions
    position = np.full(problem.n_states, -1)
    position[states] = np.arange(size)
    rows = (np.arange(n_actions)[:, None] * problem.n_states + states).ravel()

    row, entry = problem.transition.entries_of(rows)
    target, weight = position[problem.transition.columns[entry]], problem.transition.weights[entry]
    kept = target >= 0
    row_starts = offsets(np.bincount(row[kept], minlength=len(rows)))
    transition = Sparse.adopting(row_starts, target[kept], weight[kept], size)
    ending = np.bincount(row, weight * ~kept, len(rows)).reshape(n_actions, size)

    row, entry = problem.emission.entries_of(rows)
    action, state = np.divmod(row, size)
    codes = action * problem.n_observations + problem.emission.columns[entry]
    codes, first, signal = np.unique(codes, return_index=True, return_inverse=True)
    low, high = state[first], np.zeros(len(codes), np.int64)
    np.maximum.at(high, signal, state + 1)
    starts = offsets(high - low)
    limits.require_within(int(starts[-1]), limits.SEARCH_VALUES, "observation probabilities")
    base, emission = starts[:-1] - low, np.zeros(starts[-1])
    emission[base[signal] + state] = problem.emission.weights[entry]
    return Dynamics(
        transition,
        np.ascontiguousarray(problem.sign * problem.reward[:, states]),
        np.asarray(ending, np.float64),
        problem.start[states],
        np.searchsorted(codes, np.arange(n_actions + 1) * problem.n_observations),
        np.column_stack((codes % problem.n_observations, low, high, base)),
        emission,
        states,
    )


def reward_range(dynamics: Dynamics) -> float:
    """The spread of what a step can pay, as a scale for tolerances. It is never 0."""
    rewards = np.append(dynamics.reward, 0.0) if dynamics.ending.any() else dynamics.reward
    return float(np.ptp(rewards)) or 1.0


@kernel
def _spread(transition: Sparse, excluded: Bools, reached: Bools, queue: Ints) -> None:
    size, count, done = len(reached), 0, 0
    for state in range(size):
        if reached[state]:
            queue[count] = state
            count += 1
    while done < count:
        for row in range(queue[done], len(transition.starts) - 1, size):
            for entry in range(transition.starts[row], transition.starts[row + 1]):
                state = transition.columns[entry]
                if not (reached[state] or excluded[state]):
                    reached[state], queue[count] = True, state
                    count += 1
        done += 1


@subroutine
def pull_back(
    dynamics: Dynamics, action: int, low: int, discount: float, later: Floats, out: Floats
) -> None:
    """The value of the action in the states from `low` on, given the values on arrival."""
    starts, columns, weights, size = dynamics.transition
    first, reward = np.uint64(action * size + low), dynamics.reward[action, low:]
    for state in range(np.uint64(len(out))):
        total = 0.0
        entry, end = np.uint64(starts[first + state]), np.uint64(starts[first + state + _ONE])
        # Rows are short, so this is written as a loop that the compiler leaves unvectorised.
        while entry < end:
            total += weights[entry] * later[np.uint64(columns[entry])]
            entry += _ONE
        out[state] = reward[state] + discount * total


@subroutine
def push_forward(
    dynamics: Dynamics, action: int, low: int, discount: float, mass: Floats, arrivals: Floats
) -> None:
    """Add to `arrivals` where the action takes `mass`, which lies on the states from `low` on."""
    starts, columns, weights, size = dynamics.transition
    first = np.uint64(action * size + low)
    for state in range(np.uint64(len(mass))):
        if mass[state] != 0:
            share = discount * mass[state]
            for entry in range(
                np.uint64(starts[first + state]), np.uint64(starts[first + state + _ONE])
            ):
                arrivals[np.uint64(columns[entry])] += share * weights[entry]


@subroutine
def add_product(
    target: Floats,
    at: int,
    factor: float,
    first: Floats,
    i: int,
    second: Floats,
    j: int,
    count: int,
) -> None:
    """target[at:] += factor · first[i:] · second[j:], for `count` elements."""
    to, left, right = np.uint64(at), np.uint64(i), np.uint64(j)
    for k in range(np.uint64(count)):
        target[to + k] += factor * first[left + k] * second[right + k]
