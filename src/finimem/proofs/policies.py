"""The part of an arena that a box can reach, and the chain of one policy there.

A policy may choose differently at each decision node. Its chain is eliminated on the step nodes
that it uses. `chains.linear` cannot serve here: it allocates and orders each chain from Python,
which takes far longer than a whole box, and it raises where a rough answer would do.
"""

from typing import NamedTuple

import numpy as np

from finimem.jit import kernel, subroutine
from finimem.model.arrays import Bools, Floats
from finimem.proofs.arena import LAYERED, STEP, Arena, Indices
from finimem.proofs.boxes import HIGH, LOW
from finimem.proofs.factors import NONE, Factors, decompose, solve

_PASSES = 40
"""For chains that are too large to eliminate."""

TALLY = np.dtype(
    [(name, np.int64) for name in ("live", "edges", "unknowns", "form", "last_cost", "work")]
)


class Scope(NamedTuple):
    """What a box allows, and the current policy.

    Attributes:
        tally: One record: the numbers of `live` nodes and of their `edges`; the `unknowns` of the
            policy's chain, the `form` of its factors and their `last_cost`; and the `work` done.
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
def _is_unknown(lu: Factors, size: int, node: int) -> bool:
    return bool(lu.slot[node] < size and lu.nodes[lu.slot[node]] == node)


@subroutine
def eliminate(arena: Arena, scope: Scope, leak: float, lu: Factors) -> bool:
    """Factorise the policy's chain if that is needed and affordable. True if `totals` is exact."""
    tally = scope.tally[0]
    tally.form = NONE
    if arena.terms.kind == LAYERED:
        return True
    starts, to, chance, stop = arena.starts, scope.to, scope.chance, scope.stop
    size = 0
    for node in scope.live[: tally.live]:
        if arena.row[node] == STEP:
            break
        for edge in range(starts[node], stop[node]):
            if arena.row[to[edge]] == STEP and not _is_unknown(lu, size, to[edge]):
                lu.nodes[size], lu.slot[to[edge]] = to[edge], size
                size += 1
    tally.work += tally.edges
    columns, line, entries = lu.chain.columns, lu.line, 0
    for i in range(size):
        if entries + size >= len(columns):
            return False
        step = lu.nodes[i]
        lu.lost[i] = leak + (1 - leak) * arena.ending[step]
        for outcome in range(starts[step], stop[step]):
            node = to[outcome]
            for edge in range(starts[node], stop[node]):
                # Only an update place has a second choice to make before the next step.
                direct = arena.row[to[edge]] == STEP
                first, last = (edge, edge + 1) if direct else (starts[to[edge]], stop[to[edge]])
                weight = (1 - leak) * chance[outcome] * (1.0 if direct else chance[edge])
                for onward in range(np.uint64(first), np.uint64(last)):
                    column, added = lu.slot[to[onward]], weight * chance[onward]
                    columns[np.uint64(entries)] = column
                    entries += (line[column] == 0) & (added > 0)
                    line[column] += added
        for entry in range(np.uint64(lu.chain.starts[i]), np.uint64(entries)):
            column = np.uint64(columns[entry])
            lu.chain.weights[entry], line[column] = line[column], 0.0
        lu.chain.starts[i + 1] = entries
    tally.form, cost = decompose(lu, size)
    tally.unknowns, tally.last_cost = size, cost + 3 * tally.edges
    tally.work += 2 * cost
    return bool(tally.form != NONE)


@subroutine
def totals(
    arena: Arena, scope: Scope, leak: float, lu: Factors, reward: Floats, value: Floats
) -> float:
    """The policy's value for a reward at each node. Returns a bound on any one step's error."""
    tally = scope.tally[0]
    eliminated, live = tally.form != NONE, scope.live[: tally.live]
    passes = 1 if arena.terms.kind == LAYERED else 2 if eliminated else _PASSES
    for node in live:
        value[node] = 0.0
    change = largest = 0.0
    for turn in range(passes):
        if turn == 1 and eliminated:
            solve(lu, tally.unknowns, tally.form, value, False)
        change = largest = 0.0
        for node in live:
            total = 0.0
            for edge in range(arena.starts[node], scope.stop[node]):
                total += scope.chance[edge] * value[scope.to[edge]]
            if arena.row[node] == STEP:
                total = reward[node] + (1 - leak) * total
                if not eliminated or _is_unknown(lu, tally.unknowns, node):
                    change = max(change, abs(total - value[node]))
            else:
                total += reward[node]
            value[node] = total
            largest = max(largest, abs(total) + abs(reward[node]))
    tally.work += (passes + 1) * tally.edges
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
    eliminated, live = tally.form != NONE, scope.live[: tally.live]
    passes = 1 if arena.terms.kind == LAYERED else 2 if eliminated else _PASSES
    for node in live:
        visits[node] = inflow[node] = 0.0
    for turn in range(passes):
        if turn == 1 and eliminated:
            solve(lu, tally.unknowns, tally.form, inflow, True)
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
    tally.work += (passes + 1) * tally.edges
