"""The part of an arena that a box can reach, and the chain of one policy there.

A policy may choose differently at each decision node. Its chain is eliminated on the step nodes
that it uses, without subtraction as in `chains.elimination`, but dense: these chains are small,
and are solved by the million.
"""

from typing import NamedTuple

import numpy as np

from finimem.jit import kernel, subroutine
from finimem.model.arrays import Bools, Floats
from finimem.proofs.arena import LAYERED, STEP, Arena, Indices
from finimem.proofs.boxes import HIGH, LOW

_MOST_UNKNOWNS = 400
_PASSES = 40
"""For chains that are too large to eliminate."""

TALLY = np.dtype(
    [("live", np.int64), ("edges", np.int64), ("unknowns", np.int64), ("work", np.int64)]
)


class Scope(NamedTuple):
    """What a box allows, and the current policy.

    Attributes:
        tally: One record: the numbers of reachable nodes, of their edges, of eliminated nodes
            (−1 if the chain is not eliminated), and of operations so far.
        live: The reachable nodes, in order.
        allowed: For each row, from its start, the positions of its `n_allowed` possible options.
        spare: For each row, the probability that the box leaves undecided.
        is_open: The rows with some spare that can be reached.
        to: The policy's edges, with their `chance`. A node's end at its `stop`.
    """

    tally: np.ndarray
    live: Indices
    seen: Bools
    allowed: Indices
    n_allowed: Indices
    spare: Floats
    is_open: Bools
    to: Indices
    chance: Floats
    stop: Indices

    @staticmethod
    def room_for(arena: Arena) -> "Scope":
        n_nodes, n_rows = len(arena.row), len(arena.row_starts) - 1
        return Scope(
            np.zeros(1, TALLY),
            np.zeros(n_nodes + 1, np.uint32),
            np.zeros(n_nodes, np.bool_),
            np.zeros(arena.row_starts[-1] + 1, np.uint32),
            np.zeros(n_rows, np.uint32),
            np.zeros(n_rows),
            np.zeros(n_rows, np.bool_),
            arena.targets.copy(),
            arena.weights.copy(),
            arena.starts[1:].copy(),
        )


class Factors(NamedTuple):
    """The eliminated chain. Unknown i is the node `nodes[i]`, and `slot` is the inverse."""

    nodes: Indices
    slot: Indices
    matrix: Floats
    lost: Floats
    pivot: Floats
    vector: Floats

    @staticmethod
    def room_for(arena: Arena) -> "Factors":
        size = min(len(arena.row), _MOST_UNKNOWNS)
        nodes, slot = np.zeros(size, np.uint32), np.zeros(len(arena.row), np.uint32)
        return Factors(nodes, slot, np.empty(size * size), *np.zeros((3, size)))


@kernel
def restrict(arena: Arena, box: Floats, scope: Scope) -> bool:
    """Find what the box allows and reaches. False if its rules all behave alike."""
    for row in range(len(scope.spare)):
        first, count, spare, wide = arena.row_starts[row], 0, 1.0, False
        for choice in range(first, arena.row_starts[row + 1]):
            scope.allowed[first + count] = choice - first
            count += box[HIGH, choice] > 0
            spare -= box[LOW, choice]
            wide |= box[HIGH, choice] > box[LOW, choice]
        scope.n_allowed[row], scope.is_open[row] = count, False
        scope.spare[row] = spare if wide else 0.0
    live, seen = scope.live, scope.seen
    found, done, edges, any_open = len(arena.roots), 0, 0, False
    for i in range(found):
        live[i], seen[arena.roots[i]] = arena.roots[i], True
    while done < found:
        node = live[done]
        done += 1
        row, first = arena.row[node], arena.starts[node]
        count = np.int64(arena.starts[node + 1]) - first
        if row != STEP:
            count = scope.n_allowed[row]
            scope.is_open[row] = scope.spare[row] > 0
            any_open |= scope.is_open[row]
        edges += count
        for i in range(count):
            offset = i if row == STEP else scope.allowed[arena.row_starts[row] + i]
            target = arena.targets[first + offset]
            live[found] = target
            found += not seen[target]
            seen[target] = True
    found = 0
    for node in range(len(seen)):
        live[found] = node
        found += seen[node]
        seen[node] = False
    tally = scope.tally[0]
    tally.live, tally.edges = found, edges + 4 * found
    tally.work += 2 * edges + len(seen) + 8 * box.shape[1] + 500
    return any_open


@subroutine
def follow(arena: Arena, scope: Scope, choices: Floats) -> None:
    """Make the policy that of a rule in the box."""
    for node in scope.live[: scope.tally[0].live]:
        row = arena.row[node]
        if row != STEP:
            first, edge = arena.row_starts[row], np.int64(arena.starts[node])
            for i in range(first, first + scope.n_allowed[row]):
                offset = scope.allowed[i]
                if choices[first + offset] > 0:
                    scope.to[edge] = arena.targets[arena.starts[node] + offset]
                    scope.chance[edge] = choices[first + offset]
                    edge += 1
            scope.stop[node] = edge


@subroutine
def eliminate(arena: Arena, scope: Scope, leak: float, lu: Factors) -> bool:
    """Factorise the policy's chain if that is needed and affordable. True if `totals` is exact."""
    tally = scope.tally[0]
    tally.unknowns = -1
    if arena.terms.kind == LAYERED:
        return True
    starts, to, chance, stop = arena.starts, scope.to, scope.chance, scope.stop
    size = 0
    for node in scope.live[: tally.live]:
        if arena.row[node] == STEP:
            break
        for edge in range(starts[node], stop[node]):
            step = to[edge]
            known = lu.slot[step] < size and lu.nodes[lu.slot[step]] == step
            if arena.row[step] == STEP and not known:
                if size == len(lu.nodes):
                    return False
                lu.nodes[size], lu.slot[step] = step, size
                size += 1
    matrix = lu.matrix
    for i in range(size * size):
        matrix[i] = 0.0
    for i in range(size):
        step, line = lu.nodes[i], matrix[i * size :]
        lu.lost[i] = leak + (1 - leak) * arena.ending[step]
        for outcome in range(starts[step], stop[step]):
            node = to[outcome]
            for edge in range(starts[node], stop[node]):
                onward, weight = to[edge], (1 - leak) * chance[outcome] * chance[edge]
                if arena.row[onward] == STEP:
                    line[lu.slot[onward]] += weight
                else:
                    for last in range(starts[onward], stop[onward]):
                        line[lu.slot[to[last]]] += weight * chance[last]
    work = tally.edges + 2 * size * size
    for k in range(size):
        pivot, rest = lu.lost[k], np.uint64(size - k - 1)
        above = np.uint64(k * size + k + 1)
        for j in range(rest):
            pivot += matrix[above + j]
        lu.pivot[k] = pivot
        for i in range(k + 1, size):
            cell = np.uint64(i * size + k)
            if matrix[cell] != 0:
                factor = matrix[cell] = matrix[cell] / pivot
                lu.lost[i] += factor * lu.lost[k]
                cell += np.uint64(1)
                for j in range(rest):
                    matrix[cell + j] += factor * matrix[above + j]
                work += 4 + (size - k) // 4
    tally.unknowns = size
    tally.work += work
    return True


@subroutine
def totals(
    arena: Arena, scope: Scope, leak: float, lu: Factors, reward: Floats, value: Floats
) -> float:
    """The policy's value for a reward at each node. Returns a bound on any one step's error."""
    tally = scope.tally[0]
    size, live = tally.unknowns, scope.live[: tally.live]
    passes = 1 if arena.terms.kind == LAYERED else 2 if size >= 0 else _PASSES
    for node in live:
        value[node] = 0.0
    change = largest = 0.0
    for turn in range(passes):
        if turn == 1 and size >= 0:
            x = lu.vector
            for i in range(size):
                total, line = value[lu.nodes[i]], lu.matrix[i * size :]
                for k in range(i):
                    total += line[k] * x[k]
                x[i] = total
            for i in range(size - 1, -1, -1):
                total, line = x[i], lu.matrix[i * size :]
                for j in range(np.uint64(i + 1), np.uint64(size)):
                    total += line[j] * x[j]
                x[i] = value[lu.nodes[i]] = total / lu.pivot[i]
        change = largest = 0.0
        for node in live:
            total = 0.0
            for edge in range(arena.starts[node], scope.stop[node]):
                total += scope.chance[edge] * value[scope.to[edge]]
            if arena.row[node] == STEP:
                total = reward[node] + (1 - leak) * total
                if size < 0 or (lu.slot[node] < size and lu.nodes[lu.slot[node]] == node):
                    change = max(change, abs(total - value[node]))
            else:
                total += reward[node]
            value[node] = total
            largest = max(largest, abs(total) + abs(reward[node]))
    tally.work += passes * tally.edges + size * size
    return arena.terms.rounding * largest + (0.0 if arena.terms.kind == LAYERED else change)


@subroutine
def at_start(arena: Arena, value: Floats) -> float:
    total = 0.0
    for i in range(len(arena.roots)):
        total += arena.prior[i] * value[arena.roots[i]]
    return total


@subroutine
def count_visits(arena: Arena, scope: Scope, lu: Factors, visits: Floats, inflow: Floats) -> None:
    """The policy's discounted visits to each node, roughly if its chain is not eliminated."""
    tally = scope.tally[0]
    size, live = tally.unknowns, scope.live[: tally.live]
    passes = 1 if arena.terms.kind == LAYERED else 2 if size >= 0 else _PASSES
    for node in live:
        visits[node] = inflow[node] = 0.0
    for turn in range(passes):
        if turn == 1 and size >= 0:
            x = lu.vector
            for i in range(size):
                x[i] = inflow[lu.nodes[i]]
            for i in range(size):
                share, line = x[i] / lu.pivot[i], lu.matrix[i * size :]
                x[i] = share
                for j in range(np.uint64(i + 1), np.uint64(size)):
                    x[j] += share * line[j]
            for i in range(size - 1, -1, -1):
                share, line = x[i], lu.matrix[i * size :]
                inflow[lu.nodes[i]] = share
                for k in range(i):
                    x[k] += share * line[k]
        for i in range(len(arena.roots) if turn == 0 else 0):
            inflow[arena.roots[i]] = arena.prior[i]
        for position in range(len(live) - 1, -1, -1):
            node = live[position]
            mass, inflow[node] = inflow[node], 0.0
            if mass > 0:
                visits[node] += mass
                mass *= 1 - arena.terms.leak if arena.row[node] == STEP else 1.0
                for edge in range(arena.starts[node], scope.stop[node]):
                    inflow[scope.to[edge]] += mass * scope.chance[edge]
    tally.work += passes * tally.edges + size * size
