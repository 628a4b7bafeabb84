"""Branch and bound on the discounted value itself, as a ratio of two polynomials.

By Cramer's rule a policy's value is N / D, where D > 0 is the determinant of its chain and both are
affine in the choice at each decision node. Write each row as a run of coins: the first to land
heads gives the option. Tying the nodes of a row together makes N and D polynomials in the coins'
biases. Their Bernstein coefficients are means over the pure policies with so many heads of each
coin, and the value is a weighted mean of the coefficients' ratios, so the greatest bounds it.
Halving an interval takes means again (de Casteljau), so nothing cancels, at any discount.

It is far tighter than the other bounds, but has 2ⁿ policies to visit for n tosses of all the nodes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from finimem.jit import kernel, subroutine
from finimem.model.arrays import Floats, Ints, spans
from finimem.proofs.arena import DISCOUNTED, STEP, Arena
from finimem.proofs.boxes import GRID, HIGH, LOW, copy_box
from finimem.proofs.factors import MOST_DENSE, Factors
from finimem.proofs.policies import Scope, at_start, eliminate, follow, restrict, totals
from finimem.proofs.stack import PROPOSED, Stack, goal_of
from finimem.proofs.tolerance import Tolerance

_MOST_TOSSES = 18
_WORK_IN_BATCH = 30_000_000
_WIDEST_LOG_RANGE = 600
_HALVING_ERROR, _ERROR_PER_NODE, _ERROR_PER_POLICY = 5e-13, 5e-14, 2.0**-53
"""Rounding in all the halvings, in elimination and in the means, relative to the rewards' value
if all were positive."""


class Coins(NamedTuple):
    """The coins of a class, and the layout of a polynomial in their biases.

    Attributes:
        choice: For each coin, the option that it takes on heads.
        degree: For each coin, the number of nodes that toss it.
        stride: For each coin, how far apart coefficients are that differ by one of its heads.
        nodes: The decision nodes that toss coins.
        tossed: The coin of each of their tosses in turn.
        corners: The coefficients that are the values of rules.
        policy_cost: Roughly, the work of evaluating one policy.
    """

    choice: Ints
    degree: Ints
    stride: Ints
    nodes: Ints
    tossed: Ints
    corners: Ints
    policy_cost: int

    @property
    def n_policies(self) -> int:
        return 1 << len(self.tossed)

    def choices(self, arena: Arena, box: Floats, biases: Floats) -> Floats:
        """The rule of the box with these biases. Rows without coins take their last option."""
        choices: Floats = box[LOW].copy()
        last = arena.row_starts[1:] - 1
        choices[last] = box[HIGH, last]
        for choice, bias in zip(self.choice, biases, strict=True):
            rest = last[np.searchsorted(last, choice)]
            choices[choice], choices[rest] = choices[rest] * bias, choices[rest] * (1 - bias)
        return choices


def coins_of(arena: Arena, box: Floats) -> Coins | None:
    """The coins of a whole class, if the method applies and is affordable."""
    scope = Scope.room_for(arena)
    if arena.terms.kind != DISCOUNTED or not restrict(arena, box, scope):
        return None
    live = scope.live[: scope.tally["live"][0]].astype(np.int64)
    nodes = live[(arena.row[live] != STEP) & scope.is_open[arena.row[live]]]
    rows = arena.row[nodes]
    tosses = spans(arena.row_starts[rows], np.diff(arena.row_starts)[rows] - 1)
    if len(tosses) > _MOST_TOSSES or len(live) > MOST_DENSE:
        return None
    choice, tossed, degree = np.unique(tosses, return_inverse=True, return_counts=True)
    stride = np.cumprod(degree + 1) // (degree + 1)
    cost = 8 * int(scope.tally["edges"][0]) + len(live) ** 2
    return Coins(choice, degree, stride, nodes, tossed, _subset_sums(degree * stride), cost)


def _subset_sums(terms: Ints) -> Ints:
    """At each index, the sum of the terms that its bits select."""
    sums = np.zeros(1, np.int64)
    for term in terms:
        sums = np.append(sums, sums + term)
    return sums


@kernel
def _visit_policies(
    arena: Arena,
    box: Floats,
    scope: Scope,
    lu: Factors,
    nodes: Ints,
    n_policies: int,
    first: int,
    found: Floats,
    room: Floats,
) -> None:
    """For the tosses given by the bits of `first`, `first` + 1, ...: log D, and the value or more.

    `room` has two rows over the nodes.
    """
    value, sizes, leak = room[0], room[1], arena.terms.leak
    for node in range(len(sizes)):
        sizes[node] = abs(arena.reward[node])
    restrict(arena, box, scope)
    follow(arena, scope, box[LOW])
    rounding = _HALVING_ERROR + _ERROR_PER_NODE * scope.tally[0].live
    rounding += _ERROR_PER_POLICY * n_policies
    for policy in range(len(found)):
        bits = first + policy
        for node in nodes:
            edge, option = arena.starts[node], 0
            n_coins = arena.row_starts[arena.row[node] + 1] - arena.row_starts[arena.row[node]] - 1
            while option < n_coins and not bits >> option & 1:
                option += 1
            bits >>= n_coins
            scope.to[edge], scope.chance[edge] = arena.targets[edge + option], 1.0
            scope.stop[node] = edge + 1
        eliminate(arena, scope, leak, lu)
        found[policy, 0] = 0.0
        for i in range(scope.tally[0].unknowns):
            found[policy, 0] += np.log(lu.sparse.pivot[i])
        totals(arena, scope, leak, lu, sizes, value)
        error = rounding * at_start(arena, value)
        totals(arena, scope, leak, lu, arena.reward, value)
        found[policy, 1] = at_start(arena, value) + error


def coefficients(
    arena: Arena, box: Floats, coins: Coins, keep_going: Callable[[], bool]
) -> Floats | None:
    """Those of N and then of D. None if stopped, or if determinants are beyond floating point."""
    found, room = np.empty((coins.n_policies, 2)), np.zeros((2, len(arena.row)))
    fixed = arena, box, Scope.room_for(arena), Factors.room_for(len(arena.row)), coins.nodes
    batch = 1 + _WORK_IN_BATCH // coins.policy_cost
    for first in range(0, len(found), batch):
        if not keep_going():
            return None
        _visit_policies(*fixed, len(found), first, found[first : first + batch], room)
    log_weight, value = found.T
    if np.ptp(log_weight) > _WIDEST_LOG_RANGE:
        return None
    weight, index = np.exp(log_weight - log_weight.max()), _subset_sums(coins.stride[coins.tossed])
    means = np.array([np.bincount(index, weight * value), np.bincount(index, weight)])
    return np.ravel(means / np.bincount(index))


@subroutine
def _halve(near: Floats, far: Floats, degree: int, stride: int, upper: bool) -> None:
    """From the coefficients in `far`, put one half's in `near` and leave the other's."""
    step = -stride if upper else stride
    for block in range(0, len(far), (degree + 1) * stride):
        end = block + (degree * stride if upper else 0)
        for level in range(degree + 1):
            target = np.uint64(end + level * step)
            for i in range(np.uint64(stride)):
                near[target + i] = far[np.uint64(end) + i]
            for k in range(degree - level):
                this, other = np.uint64(end + k * step), np.uint64(end + (k + 1) * step)
                for i in range(np.uint64(stride)):
                    far[this + i] = 0.5 * (far[this + i] + far[other + i])


@kernel
def subdivide(coins: Coins, tolerance: Tolerance, stack: Stack, work: int) -> int:
    """Search boxes of biases until the stack is empty or `work` is spent. Returns the work done."""
    ledger, size, done = stack.ledger[0], stack.values.shape[1] // 2, 0
    while ledger.depth > 0 and done < work:
        ledger.depth -= 1
        at = ledger.depth
        box, above, below = stack.boxes[at], stack.values[at, :size], stack.values[at, size:]
        done += 4 * size + 100
        for corner in range(len(coins.corners)):
            if above[coins.corners[corner]] > ledger.best * below[coins.corners[corner]]:
                ledger.best = above[coins.corners[corner]] / below[coins.corners[corner]]
                ledger.news = PROPOSED
                for coin in range(len(coins.degree)):
                    stack.proposal[coin] = box[HIGH if corner >> coin & 1 else LOW, coin]
        bound, top = above[0] / below[0], 0
        for i in range(size):
            if above[i] > bound * below[i]:
                bound, top = above[i] / below[i], i

        # Halve the coin along which the top coefficient stands out most from its neighbours.
        chosen, highest, upper = -1, -np.inf, False
        for coin in range(len(coins.degree)):
            stride, degree = coins.stride[coin], coins.degree[coin]
            heads = top // stride % (degree + 1)
            if 0 < heads < degree and box[HIGH, coin] - box[LOW, coin] > GRID:
                peak = bound * (below[top - stride] + below[top + stride])
                peak -= above[top - stride] + above[top + stride]
                if peak > highest:
                    chosen, highest = coin, peak
                    upper = above[top + stride] * below[top - stride] > (
                        above[top - stride] * below[top + stride]
                    )
        if bound <= goal_of(stack, tolerance) or chosen < 0 or at + 2 > len(stack.bounds):
            ledger.discarded = max(ledger.discarded, bound)
            continue
        part, middle = stack.boxes[at + 1], (box[LOW, chosen] + box[HIGH, chosen]) / 2
        copy_box(part, box)
        part[LOW if upper else HIGH, chosen] = box[HIGH if upper else LOW, chosen] = middle
        degree, stride = coins.degree[chosen], coins.stride[chosen]
        _halve(stack.values[at + 1], stack.values[at], degree, stride, upper)
        stack.bounds[at] = stack.bounds[at + 1] = bound
        ledger.depth += 2
        done += 4 * size * degree
    return done
