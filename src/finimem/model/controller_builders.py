"""Building a controller from arrays or by name."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from finimem.errors import InputError
from finimem.model.arrays import Sparse, numbers
from finimem.model.controller import Controller, update_table
from finimem.model.names import Lottery, Positions, checked_names, counted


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
    table = Sparse.from_dense(choice)
    return Controller(
        states=checked_names(states or counted(n_states), "state"),
        actions=checked_names(actions or counted(n_actions), "action"),
        observations=checked_names(observations or counted(moves.shape[2]), "observation"),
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
    taken, following = np.asarray(action, np.int64), np.asarray(successor, np.int64)
    action_names = checked_names(actions, "action")
    size = len(taken)
    if ((taken < 0) | (taken >= len(action_names))).any():
        raise InputError(f"an action is not in 0..{len(action_names) - 1}")
    if ((following < -1) | (following >= size)).any():
        raise InputError(f"a successor is not in 0..{size - 1}")
    rows = np.flatnonzero(following >= 0)
    return Controller(
        states=counted(size),
        actions=action_names,
        observations=checked_names(observations, "observation"),
        start=np.eye(1, size, start)[0],
        act=Sparse.of(np.arange(size + 1), taken, np.ones(size), len(action_names)),
        update=Sparse.from_entries(
            rows, following.ravel()[rows], np.ones(len(rows)), (following.size, size)
        ),
        memory=memory,
    )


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
    for key in update if isinstance(update, Mapping) else ():
        if not (isinstance(key, tuple) and len(key) == 2):
            raise InputError(f"update has the key {key!r}; expected (state, observation)")
        state.of(key[0], "update")
        observation.of(key[1], "update")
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
