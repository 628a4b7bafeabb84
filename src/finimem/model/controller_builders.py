"""Building a controller from arrays or by name."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from finimem.errors import InputError
from finimem.model.arrays import Ints, Sparse, numbers
from finimem.model.controller import Controller, update_table
from finimem.model.names import (
    Lottery,
    Positions,
    check_keys,
    checked_names,
    counted,
    given_or_counted,
)


def controller_from_arrays(
    act: ArrayLike,
    update: ArrayLike,
    *,
    start: ArrayLike | None = None,
    states: Iterable[str] | None = None,
    actions: Iterable[str] | None = None,
    observations: Iterable[str] | None = None,
) -> Controller:
    """A controller from the probabilities act[state, action] and update[state, action,
    observation, next state]. It starts in state 0 unless `start` gives a distribution."""
    choice, moves = numbers(act, "act"), numbers(update, "update")
    if choice.ndim != 2 or choice.size == 0:
        raise InputError(f"act has shape {choice.shape}; expected (states, actions)")
    n_states, n_actions = choice.shape
    if moves.ndim != 4 or moves.shape[:2] != choice.shape or moves.shape[3] != n_states:
        raise InputError(
            f"update has shape {moves.shape}; "
            f"expected ({n_states}, {n_actions}, observations, {n_states})"
        )
    for cell in np.argwhere(~np.isfinite(moves) | (moves < 0))[:1]:
        chance = moves[tuple(cell)]
        raise InputError(f"update{cell.tolist()} is {chance}; expected a number from 0 to 1")
    table = Sparse.from_dense(choice)
    return Controller(
        states=given_or_counted(states, n_states, "state"),
        actions=given_or_counted(actions, n_actions, "action"),
        observations=given_or_counted(observations, moves.shape[2], "observation"),
        start=np.eye(1, n_states)[0] if start is None else numbers(start, "start"),
        act=table,
        update=update_table(table, np.argwhere(moves), moves[moves != 0], moves.shape[2]),
    )


def controller_from_graph(
    action: ArrayLike,
    successor: ArrayLike,
    actions: Iterable[str],
    observations: Iterable[str],
    *,
    start: int = 0,
    memory: str | None = None,
) -> Controller:
    """A deterministic controller: state n takes `action[n]` and moves to `successor[n, o]`.

    Both hold positions. A successor of -1 is undefined.
    """
    action_names = checked_names(actions, "action")
    observation_names = checked_names(observations, "observation")
    taken = _positions(action, "an action", len(action_names))
    if taken.ndim != 1:
        raise InputError(f"action has shape {taken.shape}; expected (states,)")
    size = len(taken)
    following, shape = (
        _positions(successor, "a successor", size, -1),
        (size, len(observation_names)),
    )
    if following.shape != shape:
        raise InputError(f"successor has shape {following.shape}; expected {shape}")
    rows = np.flatnonzero(following >= 0)
    return Controller(
        states=counted(size),
        actions=action_names,
        observations=observation_names,
        start=np.eye(1, size, int(_positions(start, "start", size)))[0],
        act=Sparse.of(np.arange(size + 1), taken, np.ones(size), len(action_names)),
        update=Sparse.from_entries(
            rows, following.ravel()[rows], np.ones(len(rows)), (following.size, size)
        ),
        memory=memory,
    )


def _positions(values: ArrayLike, what: str, count: int, least: int = 0) -> Ints:
    given = numbers(values, what)
    if not ((least <= given) & (given < count) & (given == np.floor(given))).all():
        raise InputError(f"{what} is not in 0..{count - 1}")
    return given.astype(np.int64)


def controller_from_names(
    actions: Iterable[str],
    observations: Iterable[str],
    *,
    act: Mapping[str, Lottery],
    update: Callable[[str, str, str], Lottery | None] | Mapping[tuple[str, str], Lottery],
    start: Lottery | None = None,
    verdicts: Mapping[str, str] | None = None,
    memory: str | None = None,
) -> Controller:
    """A controller by name. Each choice is one name, or a dictionary of names and probabilities.

    Args:
        act: The action of each memory state. Its keys are the states.
        update: The next state, as a function of (state, action, observation) or a dictionary
            keyed by (state, observation). None or a missing key leaves the move undefined.
        start: The first state; by default the first key of `act`.
        verdicts: Each state's answer, where that differs from what it does.
    """
    state = Positions(act, "state")
    action, observation = Positions(actions, "action"), Positions(observations, "observation")
    check_keys(update, state, observation, "update")
    choices = [action.weights(act[name], f"act[state={name!r}]") for name in state.names]
    table = Sparse.from_rows(choices, len(action))

    def following(n: str, a: str, o: str) -> dict[int, float]:
        lottery = update.get((n, o)) if isinstance(update, Mapping) else update(n, a, o)
        if lottery is None:
            return {}
        return state.weights(lottery, f"update[state={n!r}, action={a!r}, observation={o!r}]")

    rows = [
        following(state.names[n], action.names[a], o)
        for n, a in zip(table.rows, table.columns, strict=True)
        for o in observation.names
    ]
    first = state.weights(state.names[0] if start is None else start, "start")
    if verdicts is not None and set(verdicts) != set(act):
        raise InputError("verdicts must have the same states as act")
    return Controller(
        states=state.names,
        actions=action.names,
        observations=observation.names,
        start=np.array([first.get(n, 0.0) for n in range(len(state))]),
        act=table,
        update=Sparse.from_rows(rows, len(state)),
        verdicts=None if verdicts is None else tuple(verdicts[name] for name in state.names),
        memory=memory,
    )
