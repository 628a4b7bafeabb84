"""Where to split a box. These are heuristics: no bound depends on them."""

import numpy as np

from finimem.jit import subroutine
from finimem.model.arrays import Floats, Ints
from finimem.proofs.arena import STEP, Arena
from finimem.proofs.boxes import GRID, HIGH, LOW, cap_orbit
from finimem.proofs.policies import Scope

_TIE_BREAK = 1e-9


@subroutine
def weigh_options(
    arena: Arena, scope: Scope, value: Floats, visits: Floats, loss: Floats, traffic: Floats
) -> None:
    """For each allowed choice: what taking it always would lose, to first order, and its visits."""
    for choice in range(len(loss)):
        loss[choice] = traffic[choice] = 0.0
    for node in scope.live[: scope.tally[0].live]:
        row = arena.row[node]
        if row != STEP and visits[node] > 0 and scope.is_open[row]:
            first = arena.row_starts[row]
            for offset in scope.allowed[first : first + scope.n_allowed[row]]:
                target = arena.targets[arena.starts[node] + offset]
                loss[first + offset] += visits[node] * (value[node] - value[target])
                traffic[first + offset] += visits[node]


@subroutine
def contested_option(
    arena: Arena, box: Floats, scope: Scope, loss: Floats, traffic: Floats, rounded: Floats
) -> tuple[int, float]:
    """The best option of the row in which it and the average option lose most, and the top loss.

    An update row waits for the action before it, which may make it unreachable.
    `rounded` takes the best option of each undecided row.
    """
    contested, highest, top_loss = -1, -np.inf, 0.0
    for row in range(len(scope.spare)):
        if scope.spare[row] == 0:
            continue
        first = arena.row_starts[row]
        best, mean = first + scope.allowed[first], 0.0
        for offset in scope.allowed[first : first + scope.n_allowed[row]]:
            mean += loss[first + offset] / scope.n_allowed[row]
            if loss[first + offset] < loss[best]:
                best = first + offset
        rounded[best], top_loss = 1.0, max(top_loss, loss[best])
        least = _TIE_BREAK * traffic[best]
        score = max(loss[best], least) * max(mean, least)
        if scope.is_open[row] and score > highest:
            parent, highest = arena.parent[row], score
            contested = parent if parent >= 0 and box[LOW, parent] < box[HIGH, parent] else best
    return contested, top_loss


@subroutine
def blame_by_loss(arena: Arena, box: Floats, loss: Floats, traffic: Floats, blame: Floats) -> None:
    """Without an expansion, blame the wide choices of rows whose nodes disagree."""
    for row in range(len(arena.row_starts) - 1):
        first, last, least = arena.row_starts[row], arena.row_starts[row + 1], np.inf
        for choice in range(first, last):
            least = min(least, abs(loss[choice]) if box[HIGH, choice] > 0 else np.inf)
        for choice in range(first, last):
            width = box[HIGH, choice] - box[LOW, choice]
            blame[choice] = width * (least + 1e-6 * traffic[choice])


@subroutine
def most_blamed(arena: Arena, box: Floats, shaved: Floats, scope: Scope, blame: Floats) -> int:
    """The choice to halve, or −1 if none is wide enough."""
    most, highest = -1, -np.inf
    for row in range(len(scope.spare)):
        for choice in range(arena.row_starts[row], arena.row_starts[row + 1]):
            width = shaved[HIGH, choice] - shaved[LOW, choice]
            if scope.is_open[row] and width >= 2 * GRID:
                score = width * (blame[choice] / (box[HIGH, choice] - box[LOW, choice]) + 1e-300)
                if score > highest:
                    most, highest = choice, score
    return most


@subroutine
def divide_options(
    arena: Arena, box: Floats, symmetries: Ints, choice: int, taking: Floats, leaving: Floats
) -> None:
    """Narrow two copies of a deterministic box: one to take a choice and one to leave it.

    While the row has several actions, they take or leave the choice's action. Leaving only one of
    its next memory states would seldom lower the bound, because another could stand in for it.
    """
    row = 0
    while arena.row_starts[row + 1] <= choice:
        row += 1
    first, last, by_action = arena.row_starts[row], arena.row_starts[row + 1], False
    for other in range(first, last):
        by_action |= box[HIGH, other] > 0 and arena.action[other] != arena.action[choice]
    for other in range(first, last):
        if other != choice and not (by_action and arena.action[other] == arena.action[choice]):
            taking[HIGH, other] = 0.0
        elif box[HIGH, other] > 0:
            cap_orbit(box, symmetries, other, 0.0, leaving)
