"""Bounds from letting every decision node choose for itself, within a box.

That is a Markov decision process, solved here by policy iteration. No bound relies on convergence.
For any values h, if one Bellman step raises them by at most ρ, then no policy is worth more than
h + ρ / (1 − discount); and ρ includes an allowance for rounding.
"""

from typing import NamedTuple

import numpy as np

from finimem.jit import inlined, subroutine
from finimem.model.arrays import Floats
from finimem.proofs.arena import AVERAGE, LAYERED, STEP, Arena
from finimem.proofs.boxes import HIGH, pour
from finimem.proofs.factors import NONE, Factors
from finimem.proofs.policies import Scope, at_start, count_visits, eliminate, totals

_MOST_POLICIES = 30
_MOST_WORK = 40_000_000
_REFINEMENTS = 30


class Scratch(NamedTuple):
    """Arrays over the nodes, and then over the choices. `change` is that of the last step."""

    change: Floats
    zero: Floats
    first: Floats
    second: Floats
    visits: Floats
    gain: Floats
    chosen: Floats

    @staticmethod
    def room_for(arena: Arena) -> "Scratch":
        return Scratch(*np.zeros((5, len(arena.row))), *np.zeros((2, arena.row_starts[-1])))


@subroutine
def improve(
    arena: Arena,
    box: Floats,
    scope: Scope,
    scratch: Scratch,
    discount: float,
    reward: Floats,
    value: Floats,
) -> tuple[float, float, float]:
    """One Bellman step in place, which also sets the policy.

    Returns the greatest rise and fall at a step node, and the allowance for rounding.
    """
    tally = scope.tally[0]
    rise = fall = largest = 0.0
    for node in scope.live[: tally.live]:
        row, edge, total = arena.row[node], np.int64(arena.starts[node]), 0.0
        if row == STEP:
            for outcome in range(arena.starts[node], arena.starts[node + 1]):
                total += arena.weights[outcome] * value[arena.targets[outcome]]
            total = reward[node] + discount * total
            change = scratch.change[node] = total - value[node]
            rise, fall = max(rise, change), max(fall, -change)
        else:
            first, targets = arena.row_starts[row], arena.targets[edge:]
            best = scope.allowed[first]
            total = value[targets[best]]
            for i in range(first + 1, first + scope.n_allowed[row]):
                offset = scope.allowed[np.uint64(i)]
                if value[targets[offset]] > total:
                    best, total = offset, value[targets[offset]]
            if box[HIGH, first + best] == 1:
                scope.to[edge], scope.chance[edge] = targets[best], 1.0
                edge += 1
            else:
                last, total = arena.row_starts[row + 1], 0.0
                for choice in range(first, last):
                    scratch.gain[choice] = value[targets[choice - first]]
                pour(box, first, last, scope.spare[row], scratch.gain, scratch.chosen)
                for choice in range(first, last):
                    if scratch.chosen[choice] > 0:
                        scope.to[edge] = targets[choice - first]
                        scope.chance[edge] = scratch.chosen[choice]
                        total += scratch.chosen[choice] * scratch.gain[choice]
                        edge += 1
            scope.stop[node] = edge
            total += reward[node]
        value[node] = total
        largest = max(largest, abs(total) + abs(reward[node]))
    tally.work += 2 * tally.edges
    if arena.terms.kind == LAYERED:
        rise = fall = 0.0
    return rise, fall, arena.terms.rounding * (largest + rise + fall)


@subroutine
def relax(
    arena: Arena,
    box: Floats,
    scope: Scope,
    lu: Factors,
    scratch: Scratch,
    reward: Floats,
    value: Floats,
    goal: float,
    accuracy: float,
) -> tuple[float, bool]:
    """Iterate from `value` until the bound is below `goal` or within `accuracy` of its limit.

    Returns how much to add to `value` for a bound at every node, and whether it ran out of work.
    """
    terms, tally = arena.terms, scope.tally[0]
    last_work, n_policies, small = tally.work + _MOST_WORK, 0, True
    tally.form, last_solved = NONE, tally.work
    while True:
        rise, fall, rounding = improve(arena, box, scope, scratch, 1 - terms.leak, reward, value)
        excess = (rise + rounding) * terms.lifetime
        settled = max(rise, fall) <= max(rounding, accuracy / terms.lifetime)
        if settled or at_start(arena, value) + excess <= goal or n_policies == _MOST_POLICIES:
            return excess, False
        if tally.work > last_work:
            return excess, True
        if tally.work - last_solved < tally.last_cost // 3:
            continue  # While they are cheap by comparison, sweeps give a better policy to solve.
        small = small and eliminate(arena, scope, terms.leak, lu)
        if small:
            totals(arena, scope, terms.leak, lu, reward, value)
            n_policies, last_solved = n_policies + 1, tally.work


@inlined
def induction_bound(arena: Arena, box: Floats, scope: Scope, scratch: Scratch) -> float:
    """Backward induction over a horizon, without layers. It spoils the policy."""
    terms, value, error = arena.terms, scratch.first, 0.0
    for node in scope.live[: scope.tally[0].live]:
        value[node] = 0.0
    # Decision nodes lag a pass behind the steps.
    for _ in range(terms.steps + 1):
        error += improve(arena, box, scope, scratch, terms.discount, arena.reward, value)[2]
    return at_start(arena, value) + error


@subroutine
def spread_maximum(arena: Arena, scope: Scope, level: Floats) -> None:
    """Replace each node's level by the highest at a step that it can reach. An end counts as 0."""
    tally = scope.tally[0]
    for node in scope.live[: tally.live]:
        if arena.row[node] != STEP:
            level[node] = -np.inf
        elif arena.ending[node] > 0:
            level[node] = max(level[node], 0.0)
    last_work, changed = tally.work + _MOST_WORK, True
    while changed and tally.work < last_work:
        changed = False
        for node in scope.live[: tally.live]:
            row, first, highest = arena.row[node], arena.starts[node], level[node]
            if row == STEP:
                for edge in range(first, arena.starts[node + 1]):
                    highest = max(highest, level[arena.targets[edge]])
            else:
                for i in range(arena.row_starts[row], arena.row_starts[row] + scope.n_allowed[row]):
                    highest = max(highest, level[arena.targets[first + scope.allowed[i]]])
            changed |= highest > level[node]
            level[node] = highest
        tally.work += tally.edges
    if changed:  # Out of work: the highest level of all will do.
        highest = -np.inf
        for node in scope.live[: tally.live]:
            highest = max(highest, level[node])
        for node in scope.live[: tally.live]:
            level[node] = highest


@inlined
def _extrapolate(arena: Arena, scope: Scope, lu: Factors, scratch: Scratch, value: Floats) -> None:
    """Put in `scratch.second` the relaxation's values, less their first-order error in its leak.

    Without the leak, a step would change them by d. They are corrected by the policy's total of d
    less its long-run mean. Otherwise rules that tie with the best could not be told from better.
    """
    terms, live = arena.terms, scope.live[: scope.tally[0].live]
    change, mean, corrected = scratch.change, scratch.first, scratch.second
    share = terms.discount / (1 - terms.leak) - 1
    for node in live:
        change[node] = share * (value[node] - arena.reward[node]) * (arena.row[node] == STEP)
    totals(arena, scope, terms.leak, lu, change, mean)
    for node in live:
        change[node] -= terms.leak * mean[node] * (arena.row[node] == STEP)
    totals(arena, scope, terms.leak, lu, change, corrected)
    for node in live:
        corrected[node] = value[node] + corrected[node] * (scope.tally[0].form != NONE)


@inlined
def long_run_bound(
    arena: Arena,
    box: Floats,
    scope: Scope,
    lu: Factors,
    scratch: Scratch,
    value: Floats,
    goal: float,
) -> float:
    """A bound on the average, or on the total over a long horizon, from any values h.

    Let d be the change that a Bellman step makes in h. The rewards of T steps sum to at most
    h₀ − h_T + Σ d. The highest d within reach, g, bounds the mean of d over any number of steps,
    and so does max(d, max P g) in turn. This spoils the policy, so it counts its visits first.
    """
    terms, live = arena.terms, scope.live[: scope.tally[0].live]
    level, least = scratch.first, scratch.second
    if scope.tally[0].form == NONE:
        eliminate(arena, scope, terms.leak, lu)
    count_visits(arena, scope, lu, scratch.visits, level)
    _extrapolate(arena, scope, lu, scratch, value)
    for node in live:
        level[node] = -least[node]
    rounding = improve(arena, box, scope, scratch, terms.discount, arena.reward, least)[2]
    ends = 0.0
    if terms.kind != AVERAGE:
        spread_maximum(arena, scope, level)
        ends = at_start(arena, least) + terms.tail * at_start(arena, level) + 2 * rounding
    for node in live:
        least[node] = level[node] = scratch.change[node]
    spread_maximum(arena, scope, level)
    bound = ends + terms.weight * (at_start(arena, level) + rounding)
    for _ in range(_REFINEMENTS):
        if bound <= goal:
            break
        _, _, error = improve(arena, box, scope, scratch, 1.0, scratch.zero, level)
        rounding, fall = rounding + error, 0.0
        for node in live:
            if arena.row[node] == STEP:
                before = level[node] - scratch.change[node]
                level[node] = max(level[node], least[node])
                fall = max(fall, before - level[node])
        bound = min(bound, ends + terms.weight * (at_start(arena, level) + rounding))
        if fall * terms.weight * _REFINEMENTS < bound - goal and fall < 1e-4:
            break
    return bound
