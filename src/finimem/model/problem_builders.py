"""Building a problem from arrays or by name."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from finimem import limits
from finimem.errors import InputError
from finimem.model.arrays import Floats, Sparse, numbers
from finimem.model.criterion import Criterion, Discounted
from finimem.model.lookups import Lookup
from finimem.model.names import ItemLottery, Positions, given_or_counted, listed, number
from finimem.model.payoffs import Payoffs
from finimem.model.problem import Problem, check_problem_size

Entry = TypeVar("Entry")
ByStateAndAction = Callable[[Any, Any], Entry] | Mapping[tuple[Any, Any], Entry]


def problem_from_arrays(
    transition: ArrayLike | Sequence[Any],
    emission: ArrayLike | Sequence[Any],
    reward: ArrayLike,
    *,
    start: ArrayLike | None = None,
    discount: float | None = None,
    criterion: Criterion | None = None,
    costs: bool = False,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
    observations: Iterable[Hashable] | None = None,
    terminal: Iterable[Hashable] = (),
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
    n_emitting, signals = _stacked(emission, "emission")
    if (n_emitting, signals.height) != (n_actions, moves.height):
        shape = (n_emitting, signals.height // n_emitting, signals.width)
        raise InputError(
            f"emission has shape {shape}; expected ({n_actions}, {n_states}, observations)"
        )
    state = given_or_counted(states, n_states, "state")
    return Problem(
        states=state.names,
        actions=given_or_counted(actions, n_actions, "action").names,
        observations=given_or_counted(observations, signals.width, "observation").names,
        start=np.full(n_states, 1 / n_states) if start is None else numbers(start, "start"),
        transition=moves,
        emission=signals,
        payoffs=_payoffs(numbers(reward, "reward"), moves, n_actions, signals.width),
        criterion=_own_criterion(discount, criterion),
        costs=costs,
        terminal=tuple(state.names[end] for end in _ends(terminal, state)),
        name=name,
    )


def problem_from_names(
    states: Iterable[Hashable],
    actions: Iterable[Hashable],
    observations: Iterable[Hashable],
    *,
    emission: ByStateAndAction[ItemLottery],
    transition: ByStateAndAction[ItemLottery] | None = None,
    reward: ByStateAndAction[float] | None = None,
    outcome_reward: Callable[[Any, Any, Any, Any], float] | None = None,
    start: ItemLottery | None = None,
    discount: float | None = None,
    criterion: Criterion | None = None,
    costs: bool = False,
    terminal: Iterable[Hashable] = (),
    name: str = "problem",
) -> Problem:
    """A problem from functions of (state, action), or dictionaries keyed by that pair.

    States, actions and observations are text, or other objects such as numbers and tuples. The
    functions get and give those objects, and the problem's names are their `str`. Each choice is
    one of them, or a dictionary of them and their probabilities.

    Args:
        emission: What is seen on arriving in the state after the action. A dictionary may leave
            out terminal states, unless there is an `outcome_reward` to depend on what they show.
        transition: The next state. If omitted, the state never changes, as in a bandit or a test.
        reward: The payoff; 0 where a dictionary has no entry.
        outcome_reward: Instead of `reward`, a function of (state, action, next state, observation).
        start: The prior, which may also be a list of probabilities in the order of `states`. If
            omitted, it is uniform over the states that are not terminal.
        terminal: States in which nothing is decided. `transition` and the rewards skip them.
    """
    state, action = Positions(states, "state"), Positions(actions, "action")
    observation = Positions(observations, "observation")
    check_problem_size(len(state), len(action), len(observation))
    ends = {state.items[end] for end in _ends(terminal, state)}
    if len(ends) == len(state):
        raise InputError("every state is terminal, so there is nothing to decide")
    pairs = [(s, a) for a, s in product(action.items, state.items)]

    def by_pair(source: ByStateAndAction[Any], label: str) -> Lookup:
        return Lookup(source, label, ("state", "action"), (state, action))

    move = None if transition is None else by_pair(transition, "transition")
    rows = [
        {state.of(s): 1.0} if move is None or s in ends else move.weights(state, s, a)
        for s, a in pairs
    ]
    moves = Sparse.from_rows(rows, len(state))

    show = by_pair(emission, "emission")
    unheeded = dict.fromkeys(ends if outcome_reward is None else (), observation.items[0])
    rows = [show.weights(observation, s, a, absent=unheeded.get(s)) for s, a in pairs]
    signals = Sparse.from_rows(rows, len(observation))

    payoffs: Floats | Payoffs
    if reward is not None and outcome_reward is None:
        pay = by_pair(reward, "reward")
        paid = [0.0 if s in ends else pay.number(s, a) for s, a in pairs]
        payoffs = np.reshape(paid, (len(action), len(state)))
    elif outcome_reward is not None and reward is None:
        roles = ("state", "action", "next state", "observation")
        pay = Lookup(outcome_reward, "outcome_reward", roles, None)
        shape = (len(moves.columns), len(observation))
        limits.require_within(shape[0] * shape[1], limits.TABLE_ENTRIES, "outcomes to reward")
        paid = [
            0.0 if pairs[row][0] in ends else pay.number(*pairs[row], state.items[to], o)
            for row, to in zip(moves.rows.tolist(), moves.columns.tolist(), strict=True)
            for o in observation.items
        ]
        payoffs = Payoffs(np.arange(shape[0]), np.reshape(paid, shape))
    else:
        raise InputError("give reward or outcome_reward, but not both")

    if start is None:
        start = {s: 1 / (len(state) - len(ends)) for s in state.items if s not in ends}
    return Problem(
        states=state.names,
        actions=action.names,
        observations=observation.names,
        start=state.chances(start, "start"),
        transition=moves,
        emission=signals,
        payoffs=payoffs,
        criterion=_own_criterion(discount, criterion),
        costs=costs,
        terminal=tuple(map(str, ends)),
        name=name,
    )


def _ends(terminal: Iterable[Hashable], state: Positions) -> list[int]:
    return [state.of(end, "terminal") for end in listed(terminal, "terminal state")]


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
