"""The kernel that solves x = b + P x, or x = b + x P, one strong component after another."""

from typing import NamedTuple

import numpy as np

from finimem.chains.acceleration import accelerate, copy
from finimem.chains.elimination import Factors, factorise, substitute
from finimem.jit import kernel, subroutine
from finimem.model.arrays import Floats, Ints, Sparse


class Effort(NamedTuple):
    """How hard to try on one component.

    Attributes:
        budget: Operations to spend on elimination, before iterating.
        largest: Components with more nodes go straight to iteration.
        sweeps: The most sweeps to make.
        tolerance: Iteration ends when a sweep changes x by less than this share of its size.
    """

    budget: int
    largest: int
    sweeps: int
    tolerance: float


@subroutine
def _sweep(pull: Sparse, low: int, given: Floats, x: Floats, transposed: bool) -> None:
    size = len(given)
    for visit in range(size):
        i = size - 1 - visit if transposed else visit
        total = given[i]
        for entry in range(np.uint64(pull.starts[low + i]), np.uint64(pull.starts[low + i + 1])):
            total += pull.weights[entry] * x[np.uint64(pull.columns[entry])]
        x[low + i] = total


@subroutine
def _iterate(
    pull: Sparse, low: int, high: int, x: Floats, transposed: bool, effort: Effort, work: Floats
) -> bool:
    """Accelerated Gauss-Seidel. False if it does not converge."""
    size = high - low
    given, before, current = work[0, :size], work[1, :size], x[low:high]
    copy(given, current)
    for count in range(effort.sweeps):
        copy(before, current)
        _sweep(pull, low, given, x, transposed)
        change = magnitude = 0.0
        # A residual bounds the error in the maximum norm for values, and in the sum for visits.
        if transposed:
            for i in range(size):
                change += abs(current[i] - before[i])
                magnitude += abs(current[i])
        else:
            for i in range(size):
                change = max(change, abs(current[i] - before[i]))
                magnitude = max(magnitude, abs(current[i]))
        if change <= effort.tolerance * magnitude and np.isfinite(current[0]):
            return True
        accelerate(work[2:], count, before, current)
    return False


@kernel
def solve_components(
    matrix: Sparse,
    pull: Sparse,
    leak: Floats,
    bounds: Ints,
    done: int,
    transposed: bool,
    unknowns: Floats,
    effort: Effort,
    lu: Factors,
    work: Floats,
) -> int:
    """Overwrite each row b of `unknowns` with its solution, after the first `done` components.

    `pull` is the matrix or, for x = b + x P, its transpose. Returns the number of components now
    done. If some remain, the next one is beyond `effort` and its entries are spoilt.
    """
    n_components = len(bounds) - 1
    for turn in range(done, n_components):
        component = n_components - 1 - turn if transposed else turn
        low, high = bounds[component], bounds[component + 1]
        if high - low <= effort.largest and factorise(matrix, leak, low, high, effort.budget, lu):
            for index in range(len(unknowns)):
                x = unknowns[index]
                for i in range(low, high):
                    for entry in range(pull.starts[i], pull.starts[i + 1]):
                        if not low <= pull.columns[entry] < high:
                            x[i] += pull.weights[entry] * x[pull.columns[entry]]
                substitute(lu, x[low:high], transposed)
            continue
        for index in range(len(unknowns)):
            if not _iterate(pull, low, high, unknowns[index], transposed, effort, work):
                return turn
    return n_components
