"""Frozen arrays and the one sparse table format."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from finimem.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

SUM_TOLERANCE = 1e-9
"""How far from 1 a distribution may sum: far above rounding error, far below a typing error."""


def frozen(values: ArrayLike, dtype: type = np.float64) -> NDArray[Any]:
    """A read-only, contiguous copy."""
    copy: NDArray[Any] = np.array(values, dtype=dtype, order="C")
    copy.flags.writeable = False
    return copy


def numbers(values: object, name: str) -> Floats:
    """A user's array as floats."""
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a rectangular array of numbers: {error}") from error


def offsets(lengths: ArrayLike) -> Ints:
    """Where each of consecutive runs of these lengths starts, and then their total."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The ranges `starts[i] : starts[i] + lengths[i]`, joined."""
    first = offsets(lengths)
    return np.arange(first[-1]) + np.repeat(starts - first[:-1], lengths)


class Sparse(NamedTuple):
    """A read-only matrix by rows, which kernels take as it is.

    Row i has `weights[k]` in `columns[k]` for k in `starts[i] : starts[i + 1]`. In problems and
    controllers the columns of a row are sorted and distinct, and no weight is 0.
    """

    starts: Ints
    columns: Ints
    weights: Floats
    width: int

    @staticmethod
    def of(starts: ArrayLike, columns: ArrayLike, weights: ArrayLike, width: int) -> Sparse:
        """From arrays that are already in order."""
        return Sparse(
            frozen(starts, np.int64), frozen(columns, np.int64), frozen(weights), int(width)
        )

    @staticmethod
    def adopting(starts: Ints, columns: Ints, weights: Floats, width: int) -> Sparse:
        """From fresh arrays that nothing else writes to, without copying them."""
        for part in (starts, columns, weights):
            part.flags.writeable = False
        return Sparse(starts, columns, weights, int(width))

    @staticmethod
    def from_entries(
        rows: ArrayLike, columns: ArrayLike, weights: ArrayLike, shape: tuple[int, int]
    ) -> Sparse:
        """From entries in any order. Repeated cells add up."""
        cells = np.asarray(rows, np.int64) * shape[1] + np.asarray(columns, np.int64)
        totals = np.asarray(weights, np.float64)
        if (cells[1:] <= cells[:-1]).any():
            cells, inverse = np.unique(cells, return_inverse=True)
            totals = np.asarray(np.bincount(inverse, totals), np.float64)
        kept = totals != 0
        row, column = np.divmod(cells[kept], shape[1])
        return Sparse.of(
            offsets(np.bincount(row, minlength=shape[0])), column, totals[kept], shape[1]
        )

    @staticmethod
    def from_rows(rows: Sequence[Mapping[int, float]], width: int) -> Sparse:
        """From one mapping of column to weight for each row."""
        return Sparse.from_entries(
            [index for index, row in enumerate(rows) for _ in row],
            [column for row in rows for column in row],
            [weight for row in rows for weight in row.values()],
            (len(rows), width),
        )

    @staticmethod
    def from_dense(matrix: Floats) -> Sparse:
        """From an array whose last axis is the columns. The other axes are flattened."""
        flat = matrix.reshape(-1, matrix.shape[-1])
        rows, columns = np.nonzero(flat)
        return Sparse.from_entries(rows, columns, flat[rows, columns], (len(flat), flat.shape[1]))

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        """The number of entries in each row."""
        return self.starts[1:] - self.starts[:-1]

    @property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(self.height), self.lengths)

    def row(self, index: int) -> dict[int, float]:
        """One row, as column to weight."""
        span = slice(self.starts[index], self.starts[index + 1])
        return dict(zip(self.columns[span].tolist(), self.weights[span].tolist(), strict=True))

    def entries_of(self, rows: Ints) -> tuple[Ints, Ints]:
        """For every entry of the given rows: its row's position in `rows`, and its own index."""
        lengths = self.starts[rows + 1] - self.starts[rows]
        return np.repeat(np.arange(len(rows)), lengths), spans(self.starts[rows], lengths)

    def row_sums(self, values: Floats | None = None) -> Floats:
        """The sum over each row of the weights, or of one given value for each entry."""
        sums = np.bincount(self.rows, self.weights if values is None else values, self.height)
        return np.asarray(sums, np.float64)

    def to_dense(self) -> Floats:
        dense = np.zeros((self.height, self.width))
        dense[self.rows, self.columns] = self.weights
        return dense

    def to_scipy(self) -> csr_array[np.float64]:
        from scipy.sparse import csr_array

        parts = (self.weights, self.columns, self.starts)
        return csr_array(parts, shape=(self.height, self.width), copy=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sparse.of, tuple(self)


def stochastic(
    table: Sparse,
    place: Callable[[int], str],
    *,
    tolerance: float = SUM_TOLERANCE,
    allow_empty: bool = False,
) -> Sparse:
    """Check that each row is a distribution and rescale it. `place` names a row in an error."""
    invalid = ~(np.isfinite(table.weights) & (table.weights >= 0))
    if invalid.any():
        entry = int(invalid.argmax())
        raise InputError(
            f"{place(int(table.rows[entry]))} has the probability {table.weights[entry]}; "
            "expected a number from 0 to 1"
        )
    sums, lengths = table.row_sums(), table.lengths
    excess = np.abs(sums - 1)
    wrong = excess > tolerance
    if allow_empty:
        wrong &= lengths > 0
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(f"{place(row)} sums to {sums[row]:.12g}; expected 1")
    # Rows that are right up to rounding stay as they are, so that saving and loading is exact.
    scale = np.where(excess > np.finfo(float).eps * (lengths + 1), sums, 1.0)
    return table._replace(weights=frozen(table.weights / np.repeat(scale, lengths)))


def distribution(values: object, size: int, name: str) -> Floats:
    """A checked, frozen probability vector."""
    vector = numbers(values, name)
    if vector.shape != (size,):
        raise InputError(f"{name} has shape {vector.shape}; expected ({size},)")
    return frozen(stochastic(Sparse.from_dense(vector), lambda _: name).to_dense()[0])


class ArrayRecord:
    """Equality by content for a frozen dataclass of arrays; a copy is checked and frozen anew."""

    def _contents(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self) if field.compare]  # type: ignore[arg-type]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return all(map(_equal, self._contents(), other._contents()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, Sparse):
        return all(map(_equal, first, second))
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return bool(first == second)
