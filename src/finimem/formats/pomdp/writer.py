"""Writing a problem as a `.pomdp` file, one cell a line."""

import io
import re
from collections.abc import Iterator
from decimal import Decimal, localcontext
from itertools import pairwise

import numpy as np

from finimem import limits
from finimem.formats.files import PathLike, reported, write_atomically
from finimem.formats.pomdp.notes import Notes
from finimem.formats.pomdp.tokens import KEYWORDS
from finimem.model.arguments import require_kind
from finimem.model.arrays import Floats, Ints, Sparse
from finimem.model.criterion import Average, Horizon
from finimem.model.names import Names, counted, is_counted
from finimem.model.payoffs import Payoffs
from finimem.model.problem import Problem

_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_DECIMAL_DIGITS = 400
"""Enough to add any floats between 0 and 1 without rounding."""
_Cells = tuple[Ints, Ints, Ints, Floats]
"""The row, next state, observation and value of each non-zero payoff. -1 stands for all."""


def write_pomdp(problem: Problem, path: PathLike, *, portable: bool = False) -> None:
    """Write a file that reads back as an equal problem.

    What the grammar cannot hold (unusual names, terminal states, the average or a horizon) goes
    into comments, which other programs skip.

    Args:
        portable: For the strictest readers. Costs become negative rewards, and the largest
            probability of each row absorbs the rounding, so that its decimals sum to exactly 1.
    """
    require_kind(problem, Problem, "problem")
    with reported(path, "write"):
        paid = _payoff_cells(problem)
        n_entries = len(problem.transition.columns) + len(problem.emission.columns) + len(paid[0])
        # A longer file could not be read back.
        limits.require_within(n_entries, limits.FILE_ENTRIES, f"cannot write {path}: entries")
        text = io.BytesIO()
        text.writelines(f"{line}\n".encode() for line in _lines(problem, paid, portable))
        limits.require_within(text.tell(), limits.FILE_BYTES, f"cannot write {path}: bytes")
    write_atomically(path, text.getvalue(), "pomdp")


def _lines(problem: Problem, paid: _Cells, portable: bool) -> Iterator[str]:
    criterion = problem.criterion
    notes = Notes(
        terminal=problem.terminal,
        average=isinstance(criterion, Average),
        horizon=criterion.steps if isinstance(criterion, Horizon) else None,
    )
    header, words = [], []
    for field in ("states", "actions", "observations"):
        names: Names = getattr(problem, field)
        plain = all(_PLAIN_NAME.fullmatch(name) and name not in KEYWORDS for name in names)
        if not plain and not is_counted(names):
            setattr(notes, field, names)
        header.append(f"{field}: {' '.join(names) if plain else len(names)}")
        words.append(names if plain else counted(len(names)))
    states, actions, observations = words
    pairs = [f"{action} : {state}" for action in actions for state in states]
    spell = _summing_to_one if portable else _shortest

    yield from notes.comments()
    yield f"discount: {_number(getattr(criterion, 'discount', 1.0))}"
    yield f"values: {'cost' if problem.costs and not portable else 'reward'}"
    yield from header
    start = Sparse.from_dense(problem.start)
    chances = dict(zip(start.columns.tolist(), spell(start), strict=True))
    yield "start: " + " ".join(chances.get(state, "0.0") for state in range(problem.n_states))
    for keyword, table, outcomes in (
        ("T", problem.transition, states),
        ("O", problem.emission, observations),
    ):
        yield ""
        cells = zip(table.rows.tolist(), table.columns.tolist(), spell(table), strict=True)
        yield from (f"{keyword}: {pairs[row]} : {outcomes[to]} {p}" for row, to, p in cells)
    yield ""
    sign = problem.sign if portable else 1.0
    rows, arrivals, seen, values = paid
    states, observations = (*states, "*"), (*observations, "*")
    payoffs = zip(
        rows.tolist(), arrivals.tolist(), seen.tolist(), _numbers(sign * values), strict=True
    )
    yield from (f"R: {pairs[r]} : {states[to]} : {observations[o]} {v}" for r, to, o, v in payoffs)
    if not len(rows):
        yield "R: * : * : * : * 0.0"


def _payoff_cells(problem: Problem) -> _Cells:
    payoffs, transition = problem.payoffs, problem.transition
    if not isinstance(payoffs, Payoffs):
        rows = np.flatnonzero(payoffs)
        return rows, np.full(len(rows), -1), np.full(len(rows), -1), payoffs.ravel()[rows]
    table = Sparse.from_dense(payoffs.table)
    move, entry = table.entries_of(payoffs.kind)
    seen = table.columns[entry] if table.width > 1 else np.full(len(entry), -1)
    return transition.rows[move], transition.columns[move], seen, table.weights[entry]


def _number(value: float) -> str:
    """The shortest decimal that reads back exactly. Some readers know no exponents."""
    text = repr(value)
    return np.format_float_positional(value, trim="0") if "e" in text else text


def _numbers(values: Floats) -> list[str]:
    distinct, which = np.unique(values, return_inverse=True)
    texts = [_number(value) for value in distinct.tolist()]
    return [texts[position] for position in which.tolist()]


def _shortest(table: Sparse) -> list[str]:
    return _numbers(np.minimum(table.weights, 1.0))


def _summing_to_one(table: Sparse) -> list[str]:
    texts = _shortest(table)
    with localcontext(prec=_DECIMAL_DIGITS):
        for first, last in pairwise(table.starts.tolist()):
            row = [Decimal(text) for text in texts[first:last]]
            if excess := sum(row) - 1:
                largest = max(row)
                texts[first + row.index(largest)] = f"{largest - excess:f}"
    return texts
