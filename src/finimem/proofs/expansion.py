"""A bound on a box of random rules, whose error is quadratic in the box's width.

Write a rule as the box's centre plus Σ Δⱼ eⱼ, where the direction eⱼ moves probability to option j
from its row's widest option. Let v be the centre's values, vⱼ their derivatives, and Bⱼ f the
change that eⱼ makes in the expectation of f. Then v + Σ Δⱼ vⱼ misses the rule's Bellman equation by
exactly Σ Δᵢ Δⱼ Bᵢ vⱼ. A bound on that, taken as a reward and relaxed, bounds the remainder.
"""

from typing import NamedTuple

import numpy as np

from finimem.jit import inlined, subroutine
from finimem.model.arrays import Floats, Ints
from finimem.proofs.arena import AVERAGE, STEP, Arena
from finimem.proofs.boxes import GRID, HIGH, LOW, pour
from finimem.proofs.factors import Factors
from finimem.proofs.policies import Scope, at_start, count_visits, totals
from finimem.proofs.relaxation import Scratch, relax, spread_maximum

_MOST_DIRECTIONS = 48
_MOST_WORK = 4_000_000
_ACCURACY = 0.05
"""The share of the remainder to which it is computed."""


class Expansion(NamedTuple):
    """The expansion about one centre.

    Attributes:
        base: For each row, its widest option.
        direction: For each choice, its direction, or −1.
        choice: For each direction, its choice.
        radius: For each direction, the greatest |Δ|.
        derivative: [direction, node].
        slope: For each choice, the derivative of the rule's value.
        corner: The rule at which the linear part is greatest.
        blame: For each choice, its part in the remainder.
    """

    base: Ints
    direction: Ints
    choice: Ints
    radius: Floats
    derivative: Floats
    value: Floats
    reward: Floats
    remainder: Floats
    centre: Floats
    slope: Floats
    corner: Floats
    blame: Floats

    @staticmethod
    def room_for(arena: Arena) -> "Expansion":
        n_nodes, n_choices = len(arena.row), arena.row_starts[-1]
        most = min(_MOST_DIRECTIONS, _MOST_WORK // (len(arena.targets) + n_nodes))
        return Expansion(
            np.zeros(len(arena.row_starts) - 1, np.int64),
            np.zeros(n_choices, np.int64),
            np.zeros(most, np.int64),
            np.zeros(most),
            np.zeros((most, n_nodes)),
            *np.zeros((3, n_nodes)),
            *np.zeros((4, n_choices)),
        )


@subroutine
def find_centre(arena: Arena, box: Floats, scope: Scope, taylor: Expansion) -> int:
    """Set the centre and the directions. Returns their number, or 0 if there are too many."""
    count = 0
    for row in range(len(scope.spare)):
        first, last = arena.row_starts[row], arena.row_starts[row + 1]
        base, width = first, 0.0
        for choice in range(first, last):
            width += box[HIGH, choice] - box[LOW, choice]
            if box[HIGH, choice] - box[LOW, choice] > box[HIGH, base] - box[LOW, base]:
                base = choice
        taylor.base[row] = base
        share = scope.spare[row] / width if width > 0 else 0.0
        for choice in range(first, last):
            width = box[HIGH, choice] - box[LOW, choice]
            taylor.centre[choice] = box[LOW, choice] + share * width
            taylor.direction[choice], taylor.slope[choice] = -1, 0.0
            if scope.is_open[row] and choice != base and width > 0:
                if count < len(taylor.choice):
                    taylor.direction[choice], taylor.choice[count] = count, choice
                    taylor.radius[count] = max(share, 1 - share) * width + 2.0**-50
                count += 1
    return count if count <= len(taylor.choice) else 0


@subroutine
def _shift(arena: Arena, taylor: Expansion, node: int, choice: int, value: Floats) -> float:
    """Bⱼ `value` at a node of j's row."""
    row = arena.row[node]
    edge = np.int64(arena.starts[node]) - arena.row_starts[row]
    return float(
        value[arena.targets[edge + choice]] - value[arena.targets[edge + taylor.base[row]]]
    )


@subroutine
def _miss(arena: Arena, taylor: Expansion, count: int, node: int, visits: float) -> float:
    """A bound on Σ Δᵢ Δⱼ Bᵢ vⱼ at a decision node. Each term, times `visits`, adds to the blame."""
    row, total = arena.row[node], 0.0
    for choice in range(arena.row_starts[row], arena.row_starts[row + 1]):
        i = taylor.direction[choice]
        for j in range(count if i >= 0 else 0):
            shift = _shift(arena, taylor, node, choice, taylor.derivative[j])
            term = taylor.radius[i] * taylor.radius[j] * (max(shift, 0) if i == j else abs(shift))
            total += term
            taylor.blame[choice] += visits * term
            taylor.blame[taylor.choice[j]] += visits * term
    return total


@subroutine
def _climb(arena: Arena, scope: Scope, value: Floats, sign: float, level: Floats) -> float:
    """How far `sign · value` can rise above its first value, on average over the start."""
    for node in scope.live[: scope.tally[0].live]:
        level[node] = sign * value[node]
    spread_maximum(arena, scope, level)
    total = 0.0
    for i in range(len(arena.roots)):
        total += arena.prior[i] * max(level[arena.roots[i]] - sign * value[arena.roots[i]], 0.0)
    return total


@inlined
def expand(
    arena: Arena,
    box: Floats,
    scope: Scope,
    lu: Factors,
    scratch: Scratch,
    taylor: Expansion,
    count: int,
    accuracy: float,
) -> tuple[float, float]:
    """The greatest value of the linear part, and a bound on the remainder.

    The centre's chain must have been eliminated. The average is at most the leak times the
    highest value within reach, so for that the remainder also covers how far each term can climb.
    """
    terms, tally = arena.terms, scope.tally[0]
    live = scope.live[: tally.live]
    error = totals(arena, scope, terms.leak, lu, arena.reward, taylor.value)
    for j in range(count):
        choice = taylor.choice[j]
        for node in live:
            row = arena.row[node]
            inside = row != STEP and arena.row_starts[row] <= choice < arena.row_starts[row + 1]
            taylor.reward[node] = _shift(arena, taylor, node, choice, taylor.value) if inside else 0
        derivative = taylor.derivative[j]
        error += taylor.radius[j] * totals(arena, scope, terms.leak, lu, taylor.reward, derivative)
        taylor.slope[choice] = at_start(arena, derivative)

    linear = at_start(arena, taylor.value)
    for row in range(len(scope.spare)):
        first, last = arena.row_starts[row], arena.row_starts[row + 1]
        pour(box, first, last, scope.spare[row], taylor.slope, taylor.corner)
        for choice in range(first, last):
            linear += taylor.slope[choice] * (taylor.corner[choice] - taylor.centre[choice])

    for node in live:
        taylor.remainder[node] = 0.0
        taylor.reward[node] = (
            0 if arena.row[node] == STEP else _miss(arena, taylor, count, node, 0.0)
        )
    totals(arena, scope, terms.leak, lu, taylor.reward, taylor.remainder)
    accuracy = max(accuracy, _ACCURACY * at_start(arena, taylor.remainder))
    excess, _ = relax(
        arena, box, scope, lu, scratch, taylor.reward, taylor.remainder, -np.inf, accuracy
    )
    tally.work += 2 * count * tally.edges
    remainder = at_start(arena, taylor.remainder) + excess + 2 * error * terms.lifetime
    if terms.kind != AVERAGE:
        return linear, remainder
    for node in live:
        taylor.remainder[node] += taylor.value[node]
    remainder += _climb(arena, scope, taylor.remainder, 1.0, scratch.first)
    for j in range(count):
        taylor.slope[taylor.choice[j]] *= terms.leak
        for sign in (-1.0, 1.0):
            climb = _climb(arena, scope, taylor.derivative[j], sign, scratch.first)
            remainder += taylor.radius[j] * climb
    return terms.leak * linear, terms.leak * remainder


@inlined
def assign_blame(
    arena: Arena, scope: Scope, lu: Factors, scratch: Scratch, taylor: Expansion, count: int
) -> None:
    """After `expand`, share the remainder out among the choices."""
    count_visits(arena, scope, lu, scratch.visits, scratch.first)
    for choice in range(len(taylor.blame)):
        taylor.blame[choice] = 0.0
    for node in scope.live[: scope.tally[0].live]:
        if arena.row[node] != STEP:
            _miss(arena, taylor, count, node, scratch.visits[node])


@subroutine
def shave(arena: Arena, box: Floats, taylor: Expansion, gap: float, shaved: Floats) -> None:
    """In `shaved`, drop the parts of the box where the linear part is `gap` below its top."""
    slope, corner = taylor.slope, taylor.corner
    for row in range(len(taylor.base)):
        first, last = arena.row_starts[row], arena.row_starts[row + 1]
        for choice in range(first, last):
            best_taker, cheapest_giver = -np.inf, np.inf
            for other in range(first, last):
                if other != choice and corner[other] < box[HIGH, other]:
                    best_taker = max(best_taker, slope[other])
                if other != choice and corner[other] > box[LOW, other]:
                    cheapest_giver = min(cheapest_giver, slope[other])
            if slope[choice] - best_taker > gap:
                reach = GRID * (np.ceil(gap / (slope[choice] - best_taker) / GRID) + 1)
                shaved[LOW, choice] = max(box[LOW, choice], corner[choice] - reach)
            if cheapest_giver - slope[choice] > gap:
                reach = GRID * (np.ceil(gap / (cheapest_giver - slope[choice]) / GRID) + 1)
                shaved[HIGH, choice] = min(box[HIGH, choice], corner[choice] + reach)
