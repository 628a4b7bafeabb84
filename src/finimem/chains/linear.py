"""Expected totals and expected visits of a chain that loses probability and so ends."""

import math
from functools import cached_property

import numpy as np

from finimem.chains.acceleration import history_rows
from finimem.chains.components import Effort, solve_components
from finimem.chains.elimination import Factors
from finimem.chains.graphs import order_components, permute
from finimem.errors import NotConvergedError
from finimem.model.arrays import Floats, Ints, Sparse

TARGET_ERROR = 1e-10
"""The error that an iteration aims for, as a share of the largest value."""
LARGEST_ERROR = 1e-9
"""The error that it must prove, where rounding keeps it from the target."""
_ROUNDING = 2e-15

_SMALL_BUDGET, _SMALL_COMPONENT = 40_000, 96
_MODEST_BUDGET, _LAST_BUDGET = 300_000_000, 30_000_000_000
_MODEST_PER_NODE = 20_000
_LEAST_SWEEPS, _MOST_SWEEPS = 600, 5000
_FACTOR_ENTRIES = 60_000_000


def strong_components(matrix: Sparse) -> tuple[Ints, Ints]:
    """The nodes by component, each after those that it leads to, and where each one starts."""
    order, bounds = np.empty(matrix.height, np.int64), np.empty(matrix.height + 1, np.int64)
    work = np.zeros((5, matrix.height), np.int64)
    count = order_components(matrix.starts, matrix.columns, order, bounds, work)
    return order, bounds[: count + 1]


class EndingChain:
    """A matrix P whose row i sums to 1 − `leak[i]`, with the leak given so that nothing cancels.

    Small components are eliminated. Large ones are iterated until the residual proves the answer,
    and eliminated if it cannot. `longest` bounds the expected number of transitions before the
    end. Without it elimination comes first, which keeps tiny results accurate in relative terms.
    """

    def __init__(self, matrix: Sparse, leak: Floats, longest: float = np.inf) -> None:
        self._order, self._bounds = strong_components(matrix)
        self._matrix, self._leak = _renumbered(matrix, self._order), leak[self._order]
        self._longest = longest

    def totals(self, rewards: Floats) -> Floats:
        """(I − P)⁻¹ r for each row r."""
        return self._solve(rewards, transposed=False)

    def visits(self, starts: Floats) -> Floats:
        """s (I − P)⁻¹ for each row s."""
        return self._solve(starts, transposed=True)

    @cached_property
    def _transpose(self) -> Sparse:
        return _transposed(self._matrix)

    def _solve(self, given: Floats, transposed: bool) -> Floats:
        matrix, bounds = self._matrix, self._bounds
        pull = self._transpose if transposed else matrix
        unknowns = given.take(self._order, axis=1)
        tolerance, largest = _tolerance(self._longest), int((bounds[1:] - bounds[:-1]).max())
        # Even on a mesh, elimination costs as much as a few times √size sweeps.
        sweeps = max(_LEAST_SWEEPS, 5 * math.isqrt(largest)) if tolerance else 0
        effort = Effort(_SMALL_BUDGET, _SMALL_COMPONENT, sweeps, tolerance)
        lu = Factors.room_for(_SMALL_COMPONENT, _SMALL_COMPONENT**2)
        work = _iteration_room(largest)
        done = 0
        while True:
            done = solve_components(
                matrix, pull, self._leak, bounds, done, transposed, unknowns, effort, lu, work
            )
            if done == len(bounds) - 1:
                break
            component = len(bounds) - 2 - done if transposed else done
            nodes = slice(bounds[component], bounds[component + 1])
            unknowns[:, nodes] = 0
            inflow = _rows(pull, nodes).to_scipy() @ unknowns.T
            block = _Block(matrix, self._leak, nodes, transposed)
            unknowns[:, nodes] = block.solve(given[:, self._order[nodes]] + inflow.T, self._longest)
            done += 1
        solution = np.empty_like(unknowns)
        solution[:, self._order] = unknowns
        return solution


class _Block:
    """One component that the quick methods could not solve."""

    def __init__(self, matrix: Sparse, leak: Floats, nodes: slice, transposed: bool) -> None:
        rows = _rows(matrix, nodes)
        inside = (nodes.start <= rows.columns) & (rows.columns < nodes.stop)
        self._size, self._transposed = rows.height, transposed
        self._leak = leak[nodes] + rows.row_sums(rows.weights * ~inside)
        self._matrix = Sparse.from_entries(
            rows.rows[inside],
            rows.columns[inside] - nodes.start,
            rows.weights[inside],
            (self._size, self._size),
        )

    def solve(self, given: Floats, longest: float) -> Floats:
        solution = self._eliminate(given, max(_MODEST_BUDGET, _MODEST_PER_NODE * self._size))
        if solution is None:
            tolerance = _tolerance(longest) or _tolerance(self._stay())
            solution = self._iterate(given, self._transposed, tolerance)
        if solution is None:
            solution = self._eliminate(given, _LAST_BUDGET)
        if solution is not None:
            return solution
        raise NotConvergedError(
            f"a block of {self._size:,} joint states mixes too slowly for iteration to reach "
            f"{LARGEST_ERROR:g}, and is too large to eliminate"
        )

    def _stay(self) -> float:
        """A bound on the expected number of transitions inside the block."""
        tolerance = 1e-9
        stay = self._iterate(np.ones((1, self._size)), False, tolerance)
        return np.inf if stay is None or stay.max() > 0.1 / tolerance else 1.2 * float(stay.max())

    def _iterate(self, given: Floats, transposed: bool, tolerance: float) -> Floats | None:
        if not tolerance:
            return None
        effort = Effort(0, 0, _MOST_SWEEPS, tolerance)
        return _solve_block(self._matrix, self._leak, given, transposed, effort)

    def _eliminate(self, given: Floats, budget: int) -> Floats | None:
        order = self._sparse_order
        effort = Effort(budget, self._size, 0, 0.0)
        matrix = _renumbered(self._matrix, order)
        solution = _solve_block(
            matrix, self._leak[order], given[:, order], self._transposed, effort
        )
        return None if solution is None else solution[:, np.argsort(order)]

    @cached_property
    def _sparse_order(self) -> Ints:
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import spilu

        # SciPy offers its fill-reducing order only with a factorisation, so ask for a crude one.
        dominant = (2 * eye_array(self._size) - self._matrix.to_scipy()).tocsc()
        return np.argsort(spilu(dominant, drop_tol=1.0, fill_factor=1.0).perm_c)


def _solve_block(
    matrix: Sparse, leak: Floats, given: Floats, transposed: bool, effort: Effort
) -> Floats | None:
    size, unknowns = matrix.height, np.array(given, order="C")
    lu = Factors.room_for(effort.largest, min(effort.largest**2, effort.budget, _FACTOR_ENTRIES))
    pull = _transposed(matrix) if transposed else matrix
    work = _iteration_room(size if effort.sweeps else 0)
    bounds = np.array([0, size])
    solved = solve_components(matrix, pull, leak, bounds, 0, transposed, unknowns, effort, lu, work)
    return unknowns if solved else None


def _tolerance(longest: float) -> float:
    """The residual that proves the answer, or 0 if rounding is too coarse for any to do so."""
    return max(TARGET_ERROR / longest, _ROUNDING) if _ROUNDING * longest < LARGEST_ERROR else 0.0


def _iteration_room(size: int) -> Floats:
    # A shorter history costs sweeps, but on large chains its own arithmetic costs more.
    return np.empty((4 + history_rows(10 if size < 50_000 else 5), size))


def _renumbered(matrix: Sparse, order: Ints) -> Sparse:
    starts, columns = np.empty_like(matrix.starts), np.empty_like(matrix.columns)
    weights = np.empty_like(matrix.weights)
    permute(matrix, order, np.empty_like(order), starts, columns, weights)
    return Sparse.adopting(starts, columns, weights, matrix.width)


def _transposed(matrix: Sparse) -> Sparse:
    flipped = matrix.to_scipy().tocsc()
    return Sparse.of(flipped.indptr, flipped.indices, flipped.data, matrix.height)


def _rows(matrix: Sparse, nodes: slice) -> Sparse:
    starts = matrix.starts[nodes.start : nodes.stop + 1]
    span = slice(starts[0], starts[-1])
    return Sparse(starts - starts[0], matrix.columns[span], matrix.weights[span], matrix.width)
