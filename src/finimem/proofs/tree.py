"""The kernel that bounds boxes by relaxation and splits them, depth first."""

import numpy as np

from finimem.jit import kernel, subroutine
from finimem.model.arrays import Floats, Ints
from finimem.proofs.arena import AVERAGE, LONG_HORIZON, Arena
from finimem.proofs.boxes import GRID, HIGH, LOW, cap_orbit, copy, tighten
from finimem.proofs.branching import blame_by_loss, contested_option, most_blamed, weigh_options
from finimem.proofs.expansion import Expansion, assign_blame, expand, find_centre, shave
from finimem.proofs.policies import (
    Factors,
    Scope,
    at_start,
    count_visits,
    eliminate,
    follow,
    restrict,
    totals,
)
from finimem.proofs.relaxation import Scratch, improve, long_run_bound, relax
from finimem.proofs.stack import NOTHING, PROPOSED, UNSETTLED, Stack, goal_of
from finimem.proofs.tolerance import Tolerance, allowed_gap


@subroutine
def _try_rule(
    arena: Arena, scope: Scope, lu: Factors, stack: Stack, choices: Floats, value: Floats
) -> float:
    """Propose a rule of the box if it may be the best yet. Returns a bound on its value."""
    terms, ledger = arena.terms, stack.ledger[0]
    follow(arena, scope, choices)
    bound = np.inf
    if terms.kind != LONG_HORIZON and eliminate(arena, scope, terms.exact_leak, lu):
        totals(arena, scope, terms.exact_leak, lu, arena.reward, value)
        worth = at_start(arena, value) * (terms.exact_leak if terms.kind == AVERAGE else 1.0)
        bound = worth + terms.doubt
        if worth <= ledger.best:
            return bound
        ledger.best = worth
    elif ledger.news != NOTHING:
        return bound
    ledger.news = PROPOSED
    copy(stack.proposal, choices)
    return bound


@subroutine
def _split(
    arena: Arena, stack: Stack, symmetries: Ints, choice: int, low: float, high: float, up: bool
) -> None:
    """Replace the box just taken by its parts with a choice at least `low` or at most `high`.

    The first of these is searched first if `up`.
    """
    ledger, boxes = stack.ledger[0], stack.boxes
    at = ledger.depth
    whole = boxes[len(boxes) - 1]
    for side in range(2):
        copy(whole[side], boxes[at, side])
    for raised in (not up, up):
        part = boxes[ledger.depth]
        for side in range(2):
            copy(part[side], whole[side])
        if raised:
            part[LOW, choice] = low
        else:
            cap_orbit(whole, symmetries, choice, high, part)
        if tighten(part, arena.row_starts, whole):
            stack.bounds[ledger.depth] = stack.bounds[at]
            copy(stack.values[ledger.depth], stack.values[at])
            ledger.depth += 1


@kernel
def explore(
    arena: Arena,
    symmetries: Ints,
    tolerance: Tolerance,
    deterministic: bool,
    stack: Stack,
    scope: Scope,
    lu: Factors,
    scratch: Scratch,
    taylor: Expansion,
    work: int,
) -> None:
    """Search until the stack is empty, `work` operations are spent or a proposal is unsettled."""
    terms, ledger, tally = arena.terms, stack.ledger[0], scope.tally[0]
    long_run = terms.kind >= AVERAGE
    loss, traffic, rule = scratch.gain, scratch.chosen, taylor.centre
    while ledger.depth > 0 and tally.work < work and ledger.news != UNSETTLED:
        ledger.depth -= 1
        at, goal = ledger.depth, goal_of(stack, tolerance)
        box, bound, value = stack.boxes[at], stack.bounds[at], stack.values[at]
        accuracy = 0.05 * allowed_gap(tolerance, ledger.best)
        is_open = bound > goal and restrict(arena, box, scope)
        if bound > goal and not is_open:
            find_centre(arena, box, scope, taylor)
            bound = min(bound, _try_rule(arena, scope, lu, stack, rule, taylor.value))
            goal = goal_of(stack, tolerance)
        if bound > goal:
            aim = -np.inf if long_run else goal
            excess, cut_short = relax(
                arena, box, scope, lu, scratch, arena.reward, value, aim, accuracy
            )
            relaxed = at_start(arena, value) + excess
            if long_run:
                relaxed = long_run_bound(arena, box, scope, scratch, value, goal)
            progress, bound = bound - relaxed, min(bound, relaxed)
            stack.bounds[at] = bound
            if cut_short and progress > 0.01 * (bound - goal):
                ledger.depth += 1
                continue
        if bound > goal and not is_open:
            # An earlier proposal must not be lost, so this box waits for the caller to take it.
            if ledger.news == PROPOSED:
                for choice in range(len(rule)):
                    if stack.proposal[choice] != rule[choice]:
                        ledger.depth += 1
                        return
            ledger.news = UNSETTLED
            copy(stack.proposal, rule)
            return
        if bound <= goal or at + 3 > len(stack.bounds):
            ledger.discarded = max(ledger.discarded, bound)
            continue

        if long_run:
            improve(arena, box, scope, scratch, 1 - terms.leak, arena.reward, value)
        if long_run or tally.unknowns < 0:
            eliminate(arena, scope, terms.leak, lu)
        count_visits(arena, scope, lu, scratch.visits, scratch.first)
        weigh_options(arena, scope, value, scratch.visits, loss, traffic)
        if deterministic:
            copy(rule, box[LOW])
            choice, lost = contested_option(arena, scope, loss, traffic, rule)
            if lost * (terms.leak if terms.kind == AVERAGE else 1.0) <= accuracy:
                _try_rule(arena, scope, lu, stack, rule, taylor.value)
            _split(arena, stack, symmetries, choice, 1.0, 0.0, True)
            continue

        count = find_centre(arena, box, scope, taylor)
        blame_by_loss(arena, box, loss, traffic, taylor.blame)
        _try_rule(arena, scope, lu, stack, rule, taylor.value)
        shaved = stack.boxes[at + 1]
        for side in range(2):
            copy(shaved[side], box[side])
        if count > 0 and not long_run:
            linear, remainder = expand(arena, box, scope, lu, scratch, taylor, count, accuracy)
            assign_blame(arena, scope, lu, scratch, taylor, count)
            if linear > ledger.best + accuracy:
                _try_rule(arena, scope, lu, stack, taylor.corner, taylor.value)
            bound, goal = min(bound, linear + remainder), goal_of(stack, tolerance)
            if bound <= goal:
                ledger.discarded = max(ledger.discarded, bound)
                continue
            shave(arena, box, taylor, linear + remainder - goal, shaved)
            ledger.discarded = max(ledger.discarded, goal)
            tighten(shaved, arena.row_starts, box)
        choice = most_blamed(arena, box, shaved, scope, taylor.blame)
        if choice < 0:
            ledger.discarded = max(ledger.discarded, bound)
            continue
        for side in range(2):
            copy(box[side], shaved[side])
        stack.bounds[at] = bound
        middle = GRID * np.floor((box[LOW, choice] + box[HIGH, choice]) / 2 / GRID)
        _split(arena, stack, symmetries, choice, middle, middle, taylor.corner[choice] > middle)
