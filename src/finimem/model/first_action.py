"""A problem whose first action is already decided."""

import numpy as np

from finimem.model.arrays import Ints, Sparse
from finimem.model.names import counted
from finimem.model.problem import Problem


def with_first_action(problem: Problem, action: int) -> Problem:
    """The problem in which, at the first step, every action acts as this one.

    Its states are the problem's own, then a copy for the start, and then a copy for the second
    step, whose observation is that of `action`.
    """
    n, moves, signals = problem.n_states, problem.transition, problem.emission
    chosen, copy, state = np.indices((problem.n_actions, 3, n)).reshape(3, -1)

    def rows_forced_in(forced_copy: int) -> Ints:
        rows: Ints = np.where(copy == forced_copy, action, chosen) * n + state
        return rows

    row, entry = moves.entries_of(rows_forced_in(1))
    target = moves.columns[entry]
    target = target + 2 * n * ((copy[row] == 1) & ~problem.is_terminal[target])
    signal_row, signal = signals.entries_of(rows_forced_in(2))
    return Problem(
        states=counted(3 * n),
        actions=problem.actions,
        observations=problem.observations,
        start=np.pad(problem.start, n),
        transition=Sparse.from_entries(row, target, moves.weights[entry], (len(state), 3 * n)),
        emission=Sparse.from_entries(
            signal_row,
            signals.columns[signal],
            signals.weights[signal],
            (len(state), signals.width),
        ),
        payoffs=problem.reward.ravel()[rows_forced_in(1)].reshape(problem.n_actions, -1),
        criterion=problem.criterion,
        costs=problem.costs,
        terminal=tuple(map(str, np.flatnonzero(problem.is_terminal))),
        name=problem.name,
    )
