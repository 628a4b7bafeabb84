"""Assignments to the cells of a table, with wildcards, of which the last to cover a cell wins."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from finimem.formats.pomdp.header import ALL
from finimem.model.arrays import Bools, Floats, Ints, spans


@dataclass(frozen=True)
class Writes:
    """Write k puts `value[k]` in the cells `index[:, k]`, where `ALL` covers a whole axis.

    `token[k]` is the place in the file that it comes from, and does not fall as k grows.
    """

    shape: tuple[int, ...]
    index: Ints
    value: Floats
    token: Ints

    def only(self, kept: Bools | Ints) -> "Writes":
        which = np.flatnonzero(kept) if kept.dtype == bool else kept
        return Writes(self.shape, self.index.take(which, 1), self.value[which], self.token[which])

    def latest(self, cells: Ints) -> Ints:
        """For each column of `cells`, the last write that covers all of it, or -1."""
        winner = np.full(cells.shape[1], -1)
        for found in self.latest_by_pattern(cells):
            np.maximum(winner, found, out=winner)
        return winner

    def latest_by_pattern(self, cells: Ints) -> Iterator[Ints]:
        """The same among the writes with each pattern of wildcards. `cells` may lack last axes."""
        for given, members in self._by_pattern(len(cells)):
            keys = self._keys(self.index, given)[members]
            order = keys.argsort(kind="stable")
            keys, wanted = keys[order], self._keys(cells, given)
            last = keys.searchsorted(wanted, "right") - 1
            yield np.where(keys[last] == wanted, members[order[last]], -1)

    def _by_pattern(self, n_axes: int) -> Iterator[tuple[list[int], Ints]]:
        """For each pattern of wildcards on the first axes: the axes without, and its writes."""
        axes = range(n_axes)
        pattern = sum((self.index[axis] != ALL) << axis for axis in axes)
        for bits in np.flatnonzero(np.bincount(pattern)).tolist():
            yield [axis for axis in axes if bits >> axis & 1], np.flatnonzero(pattern == bits)

    def _keys(self, index: Ints, axes: Sequence[int]) -> Ints:
        keys = np.zeros(index.shape[1], np.int64)
        for axis in axes:
            keys *= self.shape[axis] + 1  # One more, so that ALL differs from every position.
            keys += index[axis]
        return keys

    def values_of(self, winner: Ints) -> Floats:
        """The values of the writes that `latest` found. An unset cell is 0."""
        return np.append(self.value, 0.0)[winner]

    def cells_covered(self) -> int:
        """Counting a cell once for each write to it."""
        sizes = zip(self.index, map(float, self.shape), strict=True)
        return int(np.sum(math.prod(np.where(row == ALL, size, 1) for row, size in sizes)))

    def cells(self) -> Ints:
        """The cells covered, in order, as positions in the flattened table."""
        parts = [np.empty(0, np.int64)]
        for given, members in self._by_pattern(len(self.shape)):
            cells = np.zeros((len(members), 1), np.int64)
            for axis, size in enumerate(self.shape):
                along = self.index[axis, members, None, None] if axis in given else np.arange(size)
                cells = (cells[:, :, None] * size + along).reshape(len(members), -1)
            parts.append(cells.ravel())
        covered = np.concatenate(parts)
        covered.sort()
        return covered[np.diff(covered, prepend=-1) > 0]

    def spelled_out(self, axis: int) -> "Writes":
        """The same writes without a wildcard on this axis."""
        wild = self.index[axis] == ALL
        if not wild.any():
            return self
        copies = np.where(wild, self.shape[axis], 1)
        spelled = self.only(np.repeat(np.arange(len(copies)), copies))
        spelled.index[axis] = spans(np.maximum(self.index[axis], 0), copies)
        return spelled


def merged(parts: Sequence[Writes]) -> Writes:
    """Writes to one table, in the order of the file."""
    index = np.concatenate([part.index for part in parts], axis=1)
    value = np.concatenate([part.value for part in parts])
    token = np.concatenate([part.token for part in parts])
    return Writes(parts[0].shape, index, value, token).only(token.argsort(kind="stable"))
