"""The kernel that solves x = b + P x, or x = b + x P, one strong component after another."""

from typing import NamedTuple

import numpy as np

from finimem.chains.acceleration import accelerate
from finimem.chains.elimination import Factors, factorise, substitute
from finimem.chains.vectors import add_scaled, copy, dot, fill
from finimem.jit import kernel, subroutine
from finimem.model.arrays import Floats, Ints, Sparse

_ONE = np.uint64(1)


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
        entry, end = np.uint64(pull.starts[low + i]), np.uint64(pull.starts[low + i + 1])
        # Two sums, so that additions overlap. Vector gathers would be slower on such short rows.
        even, odd = given[i], 0.0
        while entry + _ONE < end:
            even += pull.weights[entry] * x[np.uint64(pull.columns[entry])]
            odd += pull.weights[entry + _ONE] * x[np.uint64(pull.columns[entry + _ONE])]
            entry += _ONE + _ONE
        if entry < end:
            even += pull.weights[entry] * x[np.uint64(pull.columns[entry])]
        x[low + i] = even + odd


@subroutine
def _iterate(
    matrix: Sparse,
    pull: Sparse,
    leak: Floats,
    low: int,
    high: int,
    x: Floats,
    transposed: bool,
    effort: Effort,
    work: Floats,
) -> bool:
    """Accelerated Gauss-Seidel. False if it does not converge.

    Near discount 1 the slow part is the level of the values, or the total of the visits. Each
    sweep sets that exactly, by balancing what the component gains against what it loses.
    """
    size = high - low
    given, lost, current = work[0, :size], work[1, :size], x[low:high]
    copy(given, current)
    fill(current, 0.0)
    gains = losses = 0.0
    for i in range(size):
        lost[i] = leak[low + i]
        for entry in range(
            np.uint64(matrix.starts[low + i]), np.uint64(matrix.starts[low + i + 1])
        ):
            j = matrix.columns[entry] - low
            if j < 0:
                lost[i] += matrix.weights[entry]
            elif j < i and not transposed:  # What a sweep takes off a constant.
                lost[i] += matrix.weights[entry] * lost[np.uint64(j)]
        losses += lost[i]
        gains += given[i]
        if transposed:
            for entry in range(pull.starts[low + i], pull.starts[low + i + 1]):
                gains += pull.weights[entry] * x[pull.columns[entry]]
    # Losses at only a few nodes would make the balance of the visits too noisy to help.
    balanced = losses**2 > 0.01 * size * dot(lost, lost)
    for count in range(effort.sweeps):
        before = work[2 + count % 2, :size]
        copy(before, current)
        _sweep(pull, low, given, x, transposed)
        # A residual bounds the error in the maximum norm for values, and in the sum for visits.
        level = change = magnitude = 0.0
        if transposed:
            for i in range(size):
                change += abs(current[i] - before[i])
                magnitude += abs(current[i])
        else:
            for i in range(size):
                level += current[i] - before[i]
            level /= losses
            add_scaled(current, -level, lost)
            for i in range(size):
                change = max(change, abs(current[i] - before[i]))
                magnitude = max(magnitude, abs(current[i] + level))
        if change <= effort.tolerance * magnitude and np.isfinite(current[0] + level):
            for i in range(size):
                current[i] += level
            return True
        # Give up early if the residual is far behind the pace that would get there.
        if count % 32 == 31 and change > 10 * magnitude * effort.tolerance ** (
            count / effort.sweeps
        ):
            break
        if transposed and balanced:
            add_scaled(current, gains / dot(current, lost) - 1, current)
        if count % 2:  # Mixing after every other sweep converges as fast, for half the cost.
            accelerate(work[4:], count // 2, work[2, :size], current)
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
        if effort.sweeps == 0:
            return turn
        for index in range(len(unknowns)):
            x = unknowns[index]
            if not _iterate(matrix, pull, leak, low, high, x, transposed, effort, work):
                return turn
    return n_components
