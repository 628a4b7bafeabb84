"""Building a controller from arrays or by name."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from finimem.errors import InputError
from finimem.model.arrays import Ints, Sparse, numbers
from finimem.model.controller import Controller, update_table
from finimem.model.lookups import Lookup
from finimem.model.names import ItemLottery, Positions, counted, given_or_counted


def controller_from_arrays(
    act: ArrayLike,
    update: ArrayLike,
    *,
    start: ArrayLike | None = None,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
    observations: Iterable[Hashable] | None = None,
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
        states=given_or_counted(states, n_states, "state").names,
        actions=given_or_counted(actions, n_actions, "action").names,
        observations=given_or_counted(observations, moves.shape[2], "observation").names,
        start=np.eye(1, n_states)[0] if start is None else numbers(start, "start"),
        act=table,
        update=update_table(table, np.argwhere(moves), moves[moves != 0], moves.shape[2]),
    )


def controller_from_graph(
    action: ArrayLike,
    successor: ArrayLike,
    actions: Iterable[Hashable],
    observations: Iterable[Hashable],
    *,
    start: int = 0,
    memory: str | None = None,
) -> Controller:
    """A deterministic controller: state n takes `action[n]` and moves to `successor[n, o]`.

    Both hold positions. A successor of -1 is undefined.
    """
    action_names = Positions(actions, "action").names
    observation_names = Positions(observations, "observation").names
    taken = _positions(action, "an action", len(action_names))
    if taken.ndim != 1:
        raise InputError(f"action has shape {taken.shape}; expected (states,)")
    size = len(taken)
    following = _positions(successor, "a successor", size, least=-1)
    shape = (size, len(observation_names))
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
    actions: Iterable[Hashable],
    observations: Iterable[Hashable],
    *,
    act: Mapping[Any, ItemLottery],
    update: Callable[[Any, Any, Any], ItemLottery] | Mapping[tuple[Any, Any], ItemLottery],
    start: ItemLottery | None = None,
    verdicts: Mapping[Any, Hashable] | None = None,
    memory: str | None = None,
) -> Controller:
    """A controller by name. Each choice is one name, or a dictionary of names and probabilities.

    As in `problem_from_names`, numbers, tuples and other objects serve as names too.

    Args:
        act: The action of each memory state. Its keys are the states.
        update: The next state, as a function of (state, action, observation) or a dictionary
            keyed by (state, observation). `{}` or a missing key leaves the move undefined, and a
            problem in which such a move can occur refuses the rule.
        start: The first state, which may also be a list of probabilities in the order of `act`.
            By default it is the first key of `act`.
        verdicts: Each state's answer, where that differs from what it does.
    """
    if not isinstance(act, Mapping):
        raise InputError("act must be a dictionary from each memory state to its action")
    state = Positions(act, "state")
    action, observation = Positions(actions, "action"), Positions(observations, "observation")
    choices = [action.weights(act[n], f"act[state={n!r}]") for n in state.items]
    table = Sparse.from_rows(choices, len(action))
    move = Lookup(update, "update", ("state", "action", "observation"), (state, observation))
    rows = [
        move.weights(state, state.items[n], action.items[a], o, absent={})
        for n, a in zip(table.rows, table.columns, strict=True)
        for o in observation.items
    ]
    answers = None
    if verdicts is not None:
        if not isinstance(verdicts, Mapping) or set(verdicts) != set(act):
            raise InputError("verdicts must be a dictionary with the same states as act")
        answers = tuple(action.names[action.of(verdicts[n], "verdicts")] for n in state.items)
    return Controller(
        states=state.names,
        actions=action.names,
        observations=observation.names,
        start=state.chances(state.items[0] if start is None else start, "start"),
        act=table,
        update=Sparse.from_rows(rows, len(state)),
        verdicts=answers,
        memory=memory,
    )
