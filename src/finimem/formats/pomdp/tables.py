"""From writes to sparse tables. A wildcard is spelled out only where it makes a cell non-zero."""

import math

import numpy as np

from finimem import limits
from finimem.formats.pomdp.header import ALL
from finimem.formats.pomdp.writes import Writes, merged
from finimem.model.arrays import Floats, Ints, Sparse
from finimem.model.payoffs import Payoffs

_CELLS_AT_A_TIME = 2**20


def effective(writes: Writes, what: str) -> Writes:
    """The writes that may leave a cell non-zero, if the cells that they cover are not too many."""
    live = writes.only(writes.value != 0)
    if live.index.min(initial=0) == ALL:
        # A default for the whole table is often replaced action by action.
        live = _not_replaced(live, writes)
        if (default := (live.index == ALL).all(axis=0)).any():
            by_action = _not_replaced(live.only(default).spelled_out(0), writes)
            live = merged([by_action, live.only(~default)])
    limits.require_within(live.cells_covered(), limits.TABLE_ENTRIES, what)
    return live


def probability_table(writes: Writes, live: Writes) -> Sparse:
    """Writes to [action, state, column] as a table with a row for each (action, state).

    `live` is `effective(writes)`. If there are too few numbers to fill every row, the table is
    cut short after an empty one.
    """
    n_actions, n_states, width = writes.shape
    cells = live.cells()
    height = min(n_actions * n_states, len(cells) + 1)
    cells = cells[: cells.searchsorted(height * width)]
    values = np.empty(len(cells))
    step = max(len(writes.value), _CELLS_AT_A_TIME)  # Each look-up sorts the writes anew.
    for first in range(0, len(cells), step):
        index = np.array(np.unravel_index(cells[first : first + step], writes.shape))
        values[first : first + step] = writes.values_of(writes.latest(index))
    cells, values = cells[values != 0], values[values != 0]
    starts = cells.searchsorted(np.arange(height + 1) * width)
    return Sparse.adopting(starts, cells % width, values, width)


def _not_replaced(some: Writes, writes: Writes) -> Writes:
    return some.only(writes.token[writes.latest(some.index)] == some.token)


def payoff_table(writes: Writes, transition: Sparse, what: str) -> Floats | Payoffs:
    """Writes to [action, state, next state, observation], on the transitions that can occur.

    An MDP has no last axis.
    """
    shape = writes.shape[:2]
    if (writes.index[2:] == ALL).all():
        pairs = np.array(np.divmod(np.arange(transition.height), shape[1]))
        return writes.values_of(writes.latest(pairs)).reshape(shape)
    moves = np.array([*np.divmod(transition.rows, shape[1]), transition.columns])
    specific = (writes.index[3:] != ALL).any(axis=0)
    if not specific.any():
        values, kind = np.unique(writes.values_of(writes.latest(moves)), return_inverse=True)
        return Payoffs(kind, values[:, None])

    # Transitions that the same writes cover share a row of payoffs over the observations.
    general = writes.only(~specific).latest(moves)
    example, kind = _classes([general, *writes.only(specific).latest_by_pattern(moves)])
    width = writes.shape[3]
    limits.require_within(len(example) * width, limits.TABLE_ENTRIES, what)
    limits.require_within(math.prod(size + 1 for size in writes.shape), 2**63 - 1, what)
    cells = np.vstack([moves[:, example].repeat(width, 1), np.tile(np.arange(width), len(example))])
    return Payoffs(kind, writes.values_of(writes.latest(cells)).reshape(-1, width))


def _classes(labels: list[Ints]) -> tuple[Ints, Ints]:
    """Group items that agree in every label: an example of each class, and each item's class."""
    kind = np.zeros_like(labels[0])
    for label in labels:
        joint = kind * (label.max() + 2) + label
        _, example, kind = np.unique(joint, return_index=True, return_inverse=True)
    return example, kind
