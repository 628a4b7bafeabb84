"""Subtraction-free elimination of chains that are solved by the million.

Sparse chains go to `chains.elimination`. Crowded ones, such as those of random rules, are about
three times as quick in the dense form of the same method.
"""

from typing import NamedTuple

import numpy as np

from finimem.chains import elimination
from finimem.chains.elimination import factorise, substitute
from finimem.jit import inlined, subroutine
from finimem.model.arrays import Floats, Sparse
from finimem.proofs.arena import Indices

MOST_DENSE = 400
_MOST_ENTRIES = 1_000_000
_SPARSE_BUDGET = 3_000_000
_SPARSE_SHARE = 0.04
NONE, DENSE, SPARSE = range(3)


class Factors(NamedTuple):
    """A chain x = b + P x whose row i sums to 1 − `lost[i]`, and its factors.

    Unknown i is the node `nodes[i]`, and `slot` is the inverse. `line` is all zeros between uses.
    """

    nodes: Indices
    slot: Indices
    chain: Sparse
    lost: Floats
    line: Floats
    x: Floats
    dense: Floats
    sparse: elimination.Factors

    @staticmethod
    def room_for(size: int) -> "Factors":
        entries = min(size * size, _MOST_ENTRIES) + size
        starts, columns = np.zeros(size + 1, np.int64), np.empty(entries, np.int64)
        return Factors(
            np.zeros(size, np.uint32),
            np.zeros(size, np.uint32),
            Sparse(starts, columns, np.empty(entries), size),
            np.zeros(size),
            np.zeros(size),
            np.zeros(size),
            np.empty(min(size, MOST_DENSE) ** 2),
            elimination.Factors.room_for(size, entries),
        )


@inlined
def decompose(lu: Factors, size: int) -> tuple[int, int]:
    """Factorise the chain. Returns the form of the factors, or NONE if too costly, and the work."""
    chain, matrix, work = lu.chain, lu.dense, 0
    fits = size * size <= len(matrix)
    if not fits or chain.starts[size] < _SPARSE_SHARE * size * size:
        budget = min(_SPARSE_BUDGET, size**3 // 20 + 50 * size)
        if factorise(chain, lu.lost, 0, size, budget, lu.sparse):
            return SPARSE, 20 * (size + lu.sparse.cuts[2 * size])
        work = budget
    if not fits:
        return NONE, work
    for i in range(size * size):
        matrix[i] = 0.0
    for i in range(size):
        for entry in range(chain.starts[i], chain.starts[i + 1]):
            matrix[np.uint64(i * size + chain.columns[entry])] = chain.weights[entry]
    for k in range(size):
        pivot, rest = lu.lost[k], np.uint64(size - k - 1)
        above = np.uint64(k * size + k + 1)
        for j in range(rest):
            pivot += matrix[above + j]
        lu.sparse.pivot[k] = pivot
        for i in range(k + 1, size):
            cell = np.uint64(i * size + k)
            if matrix[cell] != 0:
                factor = matrix[cell] = matrix[cell] / pivot
                lu.lost[i] += factor * lu.lost[k]
                cell += np.uint64(1)
                for j in range(rest):
                    matrix[cell + j] += factor * matrix[above + j]
                work += 4 + (size - k) // 4
    return DENSE, work + 2 * size * size


@subroutine
def solve(lu: Factors, size: int, form: int, values: Floats, transposed: bool) -> None:
    """At the unknowns' nodes, overwrite b with the solution of x = b + P x, or of x = b + x P."""
    x, pivot = lu.x[:size], lu.sparse.pivot
    for i in range(size):
        x[i] = values[lu.nodes[i]]
    if form == SPARSE:
        substitute(lu.sparse, x, transposed)
    elif transposed:
        for i in range(size):
            share, line = x[i] / pivot[i], lu.dense[i * size :]
            x[i] = share
            for j in range(np.uint64(i + 1), np.uint64(size)):
                x[j] += share * line[j]
        for i in range(size - 1, -1, -1):
            share, line = x[i], lu.dense[i * size :]
            for k in range(i):
                x[k] += share * line[k]
    else:
        for i in range(size):
            total, line = x[i], lu.dense[i * size :]
            for k in range(i):
                total += line[k] * x[k]
            x[i] = total
        for i in range(size - 1, -1, -1):
            total, line = x[i], lu.dense[i * size :]
            for j in range(np.uint64(i + 1), np.uint64(size)):
                total += line[j] * x[j]
            x[i] = total / pivot[i]
    for i in range(size):
        values[lu.nodes[i]] = x[i]
