"""Subtraction-free Gaussian elimination (Grassmann, Taksar and Heyman) on a sparse block.

The pivot 1 − P[i, i] is computed as the sum of everything that leaves i, so nothing cancels, and
every entry of the factors is accurate in relative terms however close to singular I − P is.
"""

from typing import NamedTuple

import numpy as np

from finimem.jit import subroutine
from finimem.model.arrays import Floats, Ints, Sparse


class Factors(NamedTuple):
    """Row i has multipliers in `cuts[2i] : cuts[2i + 1]`, then weights up to `cuts[2i + 2]`."""

    cuts: Ints
    columns: Ints
    weights: Floats
    pivot: Floats
    leak: Floats
    row: Floats
    marked: Ints
    heap: Ints

    @staticmethod
    def room_for(nodes: int, entries: int) -> "Factors":
        return Factors(
            np.empty(2 * nodes + 1, np.int64),
            np.empty(entries, np.int64),
            np.empty(entries),
            np.empty(nodes),
            np.empty(nodes),
            np.empty(nodes),
            np.empty(nodes, np.int64),
            np.empty(nodes + 1, np.int64),
        )


@subroutine
def _push(heap: Ints, count: int, item: int) -> None:
    at = count + 1
    while at > 1 and heap[at // 2] > item:
        heap[at] = heap[at // 2]
        at //= 2
    heap[at] = item


@subroutine
def _pop(heap: Ints, count: int) -> int:
    least, item, at = heap[1], heap[count], 1
    while 2 * at < count:
        child = 2 * at + (2 * at + 1 < count and heap[2 * at + 1] < heap[2 * at])
        if heap[child] >= item:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = item
    return int(least)


@subroutine
def factorise(matrix: Sparse, leak: Floats, low: int, high: int, budget: int, lu: Factors) -> bool:
    """Factorise I − P on the nodes `low : high`. False if that needs more than `budget` work."""
    size, row, marked = high - low, lu.row, lu.marked
    for i in range(size):
        marked[i] = -1
    entries = lu.cuts[0] = 0
    for i in range(size):
        lost, pending = leak[low + i], 0
        # The row's own entries come first; then each earlier node is replaced by its row.
        for entry in range(matrix.starts[low + i], matrix.starts[low + i + 1]):
            j, weight = matrix.columns[entry] - low, matrix.weights[entry]
            if j < 0 or j >= size:
                lost += weight
            elif marked[j] == i:
                row[j] += weight
            else:
                marked[j], row[j] = i, weight
                _push(lu.heap, pending, j)
                pending += 1
        while pending > 0 and lu.heap[1] < i:
            k = _pop(lu.heap, pending)
            pending -= 1
            budget -= 8 + lu.cuts[2 * k + 2] - lu.cuts[2 * k + 1]
            if budget < 0 or entries == len(lu.columns):
                return False
            factor = row[k] / lu.pivot[k]
            lu.columns[entries], lu.weights[entries] = k, factor
            entries += 1
            lost += factor * lu.leak[k]
            for entry in range(lu.cuts[2 * k + 1], lu.cuts[2 * k + 2]):
                onward = np.uint64(lu.columns[np.uint64(entry)])
                if marked[onward] != i:
                    marked[onward], row[onward] = i, 0.0
                    _push(lu.heap, pending, lu.columns[entry])
                    pending += 1
                row[onward] += factor * lu.weights[np.uint64(entry)]
        if entries + pending > len(lu.columns):
            return False
        lu.cuts[2 * i + 1], lu.leak[i] = entries, lost
        for j in lu.heap[1 : pending + 1]:
            if j != i:
                lu.columns[entries], lu.weights[entries] = j, row[j]
                entries += 1
                lost += row[j]
        lu.cuts[2 * i + 2], lu.pivot[i] = entries, lost
    return True


@subroutine
def substitute(lu: Factors, x: Floats, transposed: bool) -> None:
    """Overwrite b with the solution of x = b + P x, or of x = b + x P."""
    size = len(x)
    for i in range(size):
        if transposed:
            x[i] /= lu.pivot[i]
            for entry in range(lu.cuts[2 * i + 1], lu.cuts[2 * i + 2]):
                x[lu.columns[entry]] += x[i] * lu.weights[entry]
        else:
            for entry in range(lu.cuts[2 * i], lu.cuts[2 * i + 1]):
                x[i] += lu.weights[entry] * x[lu.columns[entry]]
    for i in range(size - 1, -1, -1):
        if transposed:
            for entry in range(lu.cuts[2 * i], lu.cuts[2 * i + 1]):
                x[lu.columns[entry]] += x[i] * lu.weights[entry]
        else:
            for entry in range(lu.cuts[2 * i + 1], lu.cuts[2 * i + 2]):
                x[i] += lu.weights[entry] * x[lu.columns[entry]]
            x[i] /= lu.pivot[i]
