"""Building a problem from arrays or by name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from finimem.errors import InputError
from finimem.model.arrays import Floats, Sparse, numbers
from finimem.model.criterion import Criterion, Discounted
from finimem.model.names import (
    Lottery,
    Positions,
    check_keys,
    given_or_counted,
    listed_names,
    number,
)
from finimem.model.payoffs import Payoffs
from finimem.model.problem import Problem, check_problem_size

Entry = TypeVar("Entry")
ByStateAndAction = Callable[[str, str], Entry] | Mapping[tuple[str, str], Entry]


def problem_from_arrays(
    transition: ArrayLike | Sequence[Any],
    emission: ArrayLike | Sequence[Any],
    reward: ArrayLike,
    *,
    start: ArrayLike | None = None,
    discount: float | None = None,
    criterion: Criterion | None = None,
    costs: bool = False,
    states: Iterable[str] | None = None,
    actions: Iterable[str] | None = None,
    observations: Iterable[str] | None = None,
    terminal: Iterable[str] = (),
    name: str = "problem",
) -> Problem:
    """A problem from arrays whose first axis is the action.

    Args:
        transition: [action, state, next state], or a SciPy sparse matrix for each action.
        emission: [action, next state, observation], or a sparse matrix for each action.
        reward: [action, state], optionally followed by [next state] and then [observation].
            An axis of length 1 stands for all.
        start: The prior over states; uniform if omitted.
        discount: Short for `criterion=Discounted(discount)`.
    """
    n_actions, moves = _stacked(transition, "transition")
    n_states = moves.width
    if not n_states or moves.height != n_actions * n_states:
        shape = (n_actions, moves.height // n_actions, n_states)
        raise InputError(f"transition has shape {shape}; expected (actions, states, states)")
    signals = _stacked(emission, "emission")[1]
    return Problem(
        states=given_or_counted(states, n_states, "state"),
        actions=given_or_counted(actions, n_actions, "action"),
        observations=given_or_counted(observations, signals.width, "observation"),
        start=np.full(n_states, 1 / n_states) if start is None else numbers(start, "start"),
        transition=moves,
        emission=signals,
        payoffs=_payoffs(numbers(reward, "reward"), moves, n_actions, signals.width),
        criterion=_own_criterion(discount, criterion),
        costs=costs,
        terminal=listed_names(terminal, "terminal state"),
        name=name,
    )


def problem_from_names(
    states: Iterable[str],
    actions: Iterable[str],
    observations: Iterable[str],
    *,
    emission: ByStateAndAction[Lottery],
    transition: ByStateAndAction[Lottery] | None = None,
    reward: ByStateAndAction[float] | None = None,
    outcome_reward: Callable[[str, str, str, str], float] | None = None,
    start: Lottery | None = None,
    discount: float | None = None,
    criterion: Criterion | None = None,
    costs: bool = False,
    terminal: Iterable[str] = (),
    name: str = "problem",
) -> Problem:
    """A problem from functions of (state, action), or dictionaries keyed by that pair.

    Each gives one name, or a dictionary of names and probabilities.

    Args:
        emission: What is seen on arriving in the state after the action. A dictionary may leave
            out terminal states, which then show the first observation.
        transition: The next state. If omitted, the state never changes, as in a bandit or a test.
        reward: The payoff; 0 where a dictionary has no entry.
        outcome_reward: Instead of `reward`, a function of (state, action, next state, observation).
        start: The prior; if omitted, uniform over the states that are not terminal.
        terminal: States in which nothing is decided. `transition` and the rewards skip them.
    """
    state, action = Positions(states, "state"), Positions(actions, "action")
    observation = Positions(observations, "observation")
    check_problem_size(len(state), len(action), len(observation))
    ends = {
        state.names[state.of(end, "terminal")] for end in listed_names(terminal, "terminal state")
    }
    if len(ends) == len(state):
        raise InputError("every state is terminal, so there is nothing to decide")
    pairs = [(s, a) for a, s in product(action.names, state.names)]
    for label, given in (("transition", transition), ("emission", emission), ("reward", reward)):
        if given is not None:
            check_keys(given, state, action, label)

    missing: Lottery = {}
    next_states: list[Lottery] = []
    seen: list[Lottery] = []
    for s, a in pairs:
        moved = s if transition is None or s in ends else _entry(transition, s, a) or missing
        next_states.append(moved)
        seen.append(_entry(emission, s, a) or (observation.names[0] if s in ends else missing))
    moves = _table(next_states, state, pairs, "transition")

    payoffs: Floats | Payoffs
    if outcome_reward is None:
        paid = [0.0 if s in ends else _entry(reward or {}, s, a) or 0.0 for s, a in pairs]
        payoffs = numbers(paid, "reward").reshape(len(action), len(state))
    elif reward is None:
        sources = [pairs[row] for row in moves.rows]
        table = [
            [
                0.0 if s in ends else outcome_reward(s, a, state.names[to], o)
                for o in observation.names
            ]
            for (s, a), to in zip(sources, moves.columns, strict=True)
        ]
        shape = (len(table), len(observation))
        payoffs = Payoffs(np.arange(len(table)), numbers(table, "outcome_reward").reshape(shape))
    else:
        raise InputError("give reward or outcome_reward, not both")

    if start is None:
        start = {s: 1 / (len(state) - len(ends)) for s in state.names if s not in ends}
    prior = state.weights(start, "start")
    return Problem(
        states=state.names,
        actions=action.names,
        observations=observation.names,
        start=np.array([prior.get(s, 0.0) for s in range(len(state))]),
        transition=moves,
        emission=_table(seen, observation, pairs, "emission"),
        payoffs=payoffs,
        criterion=_own_criterion(discount, criterion),
        costs=costs,
        terminal=tuple(ends),
        name=name,
    )


def _entry(source: ByStateAndAction[Entry], state: str, action: str) -> Entry | None:
    if isinstance(source, Mapping):
        return source.get((state, action))
    return source(state, action)


def _table(
    lotteries: list[Lottery], outcome: Positions, pairs: list[tuple[str, str]], label: str
) -> Sparse:
    rows = [
        outcome.weights(lottery, f"{label}[state={s!r}, action={a!r}]")
        for lottery, (s, a) in zip(lotteries, pairs, strict=True)
    ]
    return Sparse.from_rows(rows, len(outcome))


def _own_criterion(discount: float | None, criterion: Criterion | None) -> Criterion | None:
    if discount is None:
        return criterion
    if criterion is not None:
        raise InputError("give discount or criterion, not both")
    return None if number(discount, "discount") == 1 else Discounted(discount)


def _stacked(tables: Any, label: str) -> tuple[int, Sparse]:
    """The number of actions, and their matrices one above another."""
    if isinstance(tables, Sequence) and tables and all(hasattr(t, "tocoo") for t in tables):
        from scipy.sparse import vstack

        if len({table.shape for table in tables}) > 1:
            raise InputError(f"the matrices of {label} differ in shape")
        stack = vstack(tables).tocoo()
        return len(tables), Sparse.from_entries(stack.row, stack.col, stack.data, stack.shape)
    dense = numbers(tables, label)
    if dense.ndim != 3 or dense.size == 0:
        raise InputError(f"{label} has shape {dense.shape}; expected three axes, the action first")
    return len(dense), Sparse.from_dense(dense)


def _payoffs(reward: Floats, moves: Sparse, n_actions: int, width: int) -> Floats | Payoffs:
    full = (n_actions, moves.width, moves.width, width)
    if not 2 <= reward.ndim <= 4 or any(
        length not in (1, expected) for length, expected in zip(reward.shape, full, strict=False)
    ):
        raise InputError(
            f"reward has shape {reward.shape}; expected {full[:2]}, {full[:3]} or {full}"
        )
    if reward.ndim == 2:
        return np.broadcast_to(reward, full[:2])
    cells = (*np.divmod(moves.rows, moves.width), moves.columns)
    kind = np.ravel_multi_index(cells, reward.shape[:3], mode="clip")
    return Payoffs(kind, reward.reshape(-1, reward.shape[3] if reward.ndim == 4 else 1))
