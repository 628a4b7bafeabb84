"""A finite horizon as part of the hidden state, for a decision maker who cannot tell the time."""

from dataclasses import replace

import numpy as np

from finimem import limits
from finimem.model.arrays import Floats, Ints, Sparse
from finimem.model.criterion import Horizon
from finimem.model.names import counted
from finimem.model.problem import Problem


def with_hidden_clock(problem: Problem, steps: int) -> Problem:
    """The problem on states (time, state), numbered time by time, and then one terminal state."""
    n, n_actions = problem.n_states, problem.n_actions
    end, moves, signals = steps * n, problem.transition, problem.emission
    limits.require_within(end + 1, limits.STATES, "states times steps of the horizon")
    entries = steps * max(len(moves.columns), len(signals.columns))
    limits.require_within(entries, limits.TABLE_ENTRIES, "transitions times steps of the horizon")
    now = n * np.arange(steps)[:, None]

    def repeated(table: Sparse, columns: Ints, last: int, width: int) -> Sparse:
        action, state = np.divmod(table.rows, n)
        return Sparse.from_entries(
            np.append(action * (end + 1) + state + now, np.arange(n_actions) * (end + 1) + end),
            np.append(columns, np.full(n_actions, last)),
            np.append(np.tile(table.weights, steps), np.ones(n_actions)),
            (n_actions * (end + 1), width),
        )

    later = np.where(problem.is_terminal[moves.columns], end, moves.columns + now + n).clip(max=end)
    start = np.zeros(end + 1)
    start[:n], start[end] = (
        problem.start * ~problem.is_terminal,
        problem.start @ problem.is_terminal,
    )
    return Problem(
        states=counted(end + 1),
        actions=problem.actions,
        observations=problem.observations,
        start=start,
        transition=repeated(moves, later, end, end + 1),
        emission=repeated(signals, np.tile(signals.columns, steps), 0, signals.width),
        payoffs=np.pad(np.tile(problem.reward, steps), ((0, 0), (0, 1))),
        costs=problem.costs,
        terminal=(str(end),),
        name=problem.name,
    )


def discounted_equivalent(problem: Problem, horizon: Horizon) -> tuple[Problem, float]:
    """A problem and a discount below 1 under which every rule has its value over the horizon."""
    timed, steps = with_hidden_clock(problem, horizon.steps), horizon.steps
    discount = steps / (steps + 1)
    if horizon.discount <= discount:
        return timed, horizon.discount
    time = np.arange(timed.n_states) // problem.n_states
    return replace(timed, payoffs=timed.reward * (horizon.discount / discount) ** time), discount


def without_clock(weights: Floats, problem: Problem) -> Floats:
    """Weights on the states of `problem`, from those on them or on their timed copies."""
    if len(weights) == problem.n_states:
        return weights
    totals: Floats = weights[:-1].reshape(-1, problem.n_states).sum(axis=0)
    return totals
