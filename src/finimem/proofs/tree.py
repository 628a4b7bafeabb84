"""The kernel that bounds boxes by relaxation and splits them, depth first."""

from typing import NamedTuple

import numpy as np

from finimem.chains.vectors import copy
from finimem.jit import kernel, subroutine
from finimem.model.arrays import Floats, Ints
from finimem.proofs.arena import AVERAGE, LONG_HORIZON, Arena
from finimem.proofs.boxes import GRID, HIGH, LOW, cap_orbit, copy_box, tighten
from finimem.proofs.branching import (
    blame_by_loss,
    contested_option,
    divide_options,
    most_blamed,
    weigh_options,
)
from finimem.proofs.expansion import Expansion, assign_blame, expand, find_centre, shave
from finimem.proofs.factors import NONE, Factors
from finimem.proofs.policies import (
    Scope,
    at_start,
    count_visits,
    eliminate,
    follow,
    restrict,
    totals,
)
from finimem.proofs.relaxation import Scratch, induction_bound, long_run_bound, relax
from finimem.proofs.stack import NOTHING, PROPOSED, UNSETTLED, Stack, goal_of
from finimem.proofs.tolerance import Tolerance, allowed_gap

_ACCURACY = 0.05
"""The share of the tolerance to which relaxations are solved."""
_MOST_INDUCTION = 100_000_000
_PROGRESS, _MOST_STALLS = 0.01, 20
"""An unfinished relaxation goes on until so many stints have failed to take this off the gap."""


class Parts(NamedTuple):
    """The two boxes that replace one. `first` is searched first."""

    first: Floats
    second: Floats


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
def _hand_over(stack: Stack, rule: Floats) -> None:
    """Leave the box just taken to the caller or, if another proposal is waiting, put it back."""
    ledger = stack.ledger[0]
    for choice in range(len(rule) if ledger.news == PROPOSED else 0):
        if stack.proposal[choice] != rule[choice]:
            ledger.depth += 1
            return
    ledger.news = UNSETTLED
    copy(stack.proposal, rule)


@subroutine
def _replace(arena: Arena, stack: Stack, parts: Parts) -> None:
    """Put those parts of the box just taken that hold any rule in its place."""
    ledger = stack.ledger[0]
    at = ledger.depth
    kept = (
        tighten(parts.second, arena.row_starts, stack.boxes[at]),
        tighten(parts.first, arena.row_starts, stack.boxes[at]),
    )
    for part in range(2):
        if kept[part]:
            copy_box(stack.boxes[ledger.depth], parts.first if part else parts.second)
            copy(stack.values[ledger.depth], stack.values[at])
            stack.bounds[ledger.depth] = stack.bounds[at]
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
    parts: Parts,
    work: int,
) -> int:
    """Search until the stack is empty, `work` is spent or a proposal is unsettled.

    Returns the work done.
    """
    terms, ledger, tally = arena.terms, stack.ledger[0], scope.tally[0]
    long_run, tally.work = terms.kind >= AVERAGE, 0
    # Branching borrows arrays that the bounds have finished with.
    loss, traffic, rule = scratch.gain, scratch.chosen, taylor.centre
    while ledger.depth > 0 and tally.work < work:
        ledger.depth -= 1
        at, goal = ledger.depth, goal_of(stack, tolerance)
        box, bound, value = stack.boxes[at], stack.bounds[at], stack.values[at]
        accuracy = _ACCURACY * allowed_gap(tolerance, ledger.best)
        is_open = bound > goal and restrict(arena, box, scope)
        if bound > goal and not is_open:  # All the rules of the box behave alike.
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
                relaxed = long_run_bound(arena, box, scope, lu, scratch, value, goal)
            if relaxed > goal and 0 < terms.steps * tally.edges <= _MOST_INDUCTION:
                relaxed = min(relaxed, induction_bound(arena, box, scope, scratch))
            progress, bound = bound - relaxed, min(bound, relaxed)
            stack.bounds[at] = bound
            ledger.stalls += progress <= _PROGRESS * (bound - goal)
            if cut_short and bound > goal and ledger.stalls < _MOST_STALLS:
                ledger.depth += 1
                continue
        ledger.stalls = 0
        if bound > goal and not is_open:
            _hand_over(stack, rule)
            break
        if bound <= goal or at + 2 > len(stack.bounds):
            ledger.discarded = max(ledger.discarded, bound)
            continue

        # The box must be split. That is guided by where the relaxation's policy goes.
        if not long_run:
            if tally.form == NONE:
                eliminate(arena, scope, terms.leak, lu)
            count_visits(arena, scope, lu, scratch.visits, scratch.first)
        weigh_options(arena, scope, value, scratch.visits, loss, traffic)
        copy_box(parts.first, box)
        copy_box(parts.second, box)
        if deterministic:
            copy(rule, box[LOW])
            choice, lost = contested_option(arena, box, scope, loss, traffic, rule)
            # Where the nodes of each row all but agree, rounding their policy gives a good rule.
            if lost * (terms.leak if terms.kind == AVERAGE else 1.0) <= accuracy:
                _try_rule(arena, scope, lu, stack, rule, taylor.value)
            divide_options(arena, box, symmetries, choice, parts.first, parts.second)
            _replace(arena, stack, parts)
            continue

        # A box of random rules first gets the sharper bound about its centre, which may shave it.
        count, shaved = find_centre(arena, box, scope, taylor), parts.first
        blame_by_loss(arena, box, loss, traffic, taylor.blame)
        _try_rule(arena, scope, lu, stack, rule, taylor.value)
        if count > 0 and terms.kind != LONG_HORIZON:
            if long_run:
                eliminate(arena, scope, terms.leak, lu)
            linear, remainder = expand(arena, box, scope, lu, scratch, taylor, count, accuracy)
            assign_blame(arena, scope, lu, scratch, taylor, count)
            if linear > ledger.best + accuracy:
                _try_rule(arena, scope, lu, stack, taylor.corner, taylor.value)
            bound, goal = min(bound, linear + remainder), goal_of(stack, tolerance)
            if bound > goal:
                shave(arena, box, taylor, linear + remainder - goal, shaved)
                tighten(shaved, arena.row_starts, box)
                ledger.discarded = max(ledger.discarded, goal)
        choice = most_blamed(arena, box, shaved, scope, taylor.blame)
        if bound <= goal or choice < 0:
            ledger.discarded = max(ledger.discarded, bound)
            continue
        stack.bounds[at] = bound
        copy_box(box, shaved)
        copy_box(parts.second, shaved)
        middle = GRID * np.floor((box[LOW, choice] + box[HIGH, choice]) / 2 / GRID)
        upwards = taylor.corner[choice] > middle
        (parts.first if upwards else parts.second)[LOW, choice] = middle
        cap_orbit(box, symmetries, choice, middle, parts.second if upwards else parts.first)
        _replace(arena, stack, parts)
    return int(tally.work)
