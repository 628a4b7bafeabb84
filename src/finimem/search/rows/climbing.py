"""Kernels that improve one filled-in class until no small change helps."""

from typing import NamedTuple

import numpy as np

from finimem.chains.vectors import add_scaled, copy, dot, fill
from finimem.jit import inlined, kernel, subroutine
from finimem.model.arrays import Floats
from finimem.search.dynamics import Dynamics
from finimem.search.rows.assessment import assess, is_over
from finimem.search.rows.records import Layout, Objective, Workspace

PRECISE = 1e-6
"""A reduction of the residuals that leaves the value right to about twelve digits."""
PAIRS = 8
"""Steps that the quasi-Newton method remembers."""
CHOICE_VECTORS = 2 * PAIRS + 4
"""Rows of `Workspace.by_choice`."""


class Plan(NamedTuple):
    """How to climb.

    Attributes:
        rounds: The most rounds of soft policy iteration.
        stride: Its largest step in the logarithm of a probability.
        reduction: How far each round solves the chain; see `assess`.
        dust: Options that are losing and less likely than this are dropped.
        deterministic: Whether to end on one option in each row.
        refinements: The most quasi-Newton steps, or trial switches if deterministic.
        tolerance: Gains below this share of the value, or of `span` if that is less, are ignored.
        span: The range of the values that rules can have.
    """

    rounds: int
    stride: float
    reduction: float
    dust: float
    deterministic: bool
    refinements: int
    tolerance: float
    span: float


@kernel
def climb(
    dynamics: Dynamics,
    layout: Layout,
    objective: Objective,
    plan: Plan,
    starts: Floats,
    values: Floats,
    work: Workspace,
) -> None:
    """Improve each row of `starts` in place and store its value."""
    for index in range(len(starts)):
        choices = starts[index]
        _soft_iteration(dynamics, layout, objective, plan, choices, work)
        if plan.deterministic:
            values[index] = _switch(dynamics, layout, objective, plan, choices, work)
        else:
            values[index] = _refine(dynamics, layout, objective, plan, choices, work)
        if is_over(work):
            break


@subroutine
def _negligible(plan: Plan, value: float) -> float:
    return plan.tolerance * min(abs(value) + 1e-6 * plan.span, plan.span)


@subroutine
def _final_reduction(plan: Plan, work: Workspace) -> float:
    """Out of time, a rough value is enough to rank a rule."""
    return 0.01 if is_over(work) else max(plan.tolerance, PRECISE)


@subroutine
def _normalise(row: Floats) -> None:
    total = 0.0
    for k in range(len(row)):
        total += row[k]
    for k in range(len(row)):
        row[k] /= total


@inlined
def _soft_iteration(
    dynamics: Dynamics,
    layout: Layout,
    objective: Objective,
    plan: Plan,
    choices: Floats,
    work: Workspace,
) -> None:
    """Multiply each probability by a factor that grows with its option's normalised advantage.

    A row whose direction reverses halves its stride, so that random optima attract. For a
    deterministic rule, each row is then pushed ever harder towards its likeliest option.
    """
    stride, previous = work.by_choice[0], work.by_choice[1]
    fill(stride, plan.stride)
    fill(previous, 0.0)
    pressure, soft_rounds = 0.0, plan.rounds
    for turn in range(plan.rounds * (1 + plan.deterministic)):
        if is_over(work):
            return
        value = assess(dynamics, layout, objective, choices, plan.reduction, work)
        if turn >= soft_rounds:
            pressure = 1.15 * pressure + 0.01
        gain = movement = doubt = 0.0
        for row in range(len(layout.free_rows)):
            first, end = layout.free_rows[row, 0], layout.free_rows[row, 1]
            typical = agreement = 0.0
            for k in range(first, end):
                typical += choices[k] * work.spread[k]
                agreement += previous[k] * work.advantage[k]
            stride[row] = min(stride[row] * (1.2 if agreement >= 0 else 0.5), plan.stride)
            total = 0.0
            for k in range(first, end):
                chance = previous[k] = choices[k]
                if chance == 0 and (work.advantage[k] <= 0 or pressure > 0):
                    continue
                push = min(max(stride[row] * work.advantage[k] / (typical + 1e-300), -2.0), 2.0)
                if chance == 0:
                    chance = plan.dust
                elif pressure > 0:
                    push += pressure * np.log(chance)
                # A cheap stand-in for exp(push).
                chance *= 1 + push * (1 + push / 2) if push > 0 else 1 / (1 - push * (1 - push / 2))
                choices[k] = chance
                total += chance
            kept = largest = 0.0
            for k in range(first, end):
                if choices[k] < total * min(plan.dust, previous[k]):
                    choices[k] = 0.0
                kept += choices[k]
            for k in range(first, end):
                choices[k] /= kept
                previous[k] = choices[k] - previous[k]
                gain += previous[k] * work.advantage[k]
                largest = max(largest, choices[k])
                if typical > 0:
                    movement = max(movement, abs(previous[k]))
            doubt = max(doubt, 1 - largest)
        if turn >= soft_rounds:
            if doubt < 0.05 or pressure > 4:
                return
        elif abs(gain) < 10 * _negligible(plan, value) and movement < 0.02 and turn > 3:
            if not plan.deterministic:
                return
            soft_rounds = turn


@subroutine
def _select(choices: Floats, first: int, end: int, score: Floats) -> int:
    """Put all of a row's probability on its option of highest score."""
    best = first
    for k in range(first, end):
        if score[k] > score[best]:
            best = k
    for k in range(first, end):
        choices[k] = k == best
    return best


@inlined
def _switch(
    dynamics: Dynamics,
    layout: Layout,
    objective: Objective,
    plan: Plan,
    choices: Floats,
    work: Workspace,
) -> float:
    """Round the choices, then try single switches in order of their first-order gain."""
    rows, promise, kept = layout.free_rows, work.by_choice[0], work.by_choice[1]
    for row in range(len(rows)):
        _select(choices, rows[row, 0], rows[row, 1], choices)
    best, trials = -np.inf, 0
    while True:
        value = assess(dynamics, layout, objective, choices, _final_reduction(plan, work), work)
        if value > best + 1e-3 * _negligible(plan, value):
            best = value
            copy(promise, work.advantage)
            for row in range(len(rows)):
                first, end = rows[row, 0], rows[row, 1]
                weight = 0.0
                for k in range(first, end):
                    weight += work.spread[k]
                if 0 < weight < 1e-25 * plan.span:  # After an action not taken: free to change.
                    _select(choices, first, end, promise)
            copy(kept, choices)
        copy(choices, kept)
        candidate, gain = -1, 1e-3 * _negligible(plan, best)
        for row in range(len(rows)):
            for k in range(rows[row, 0], rows[row, 1]):
                if promise[k] > gain:
                    candidate, gain = row, promise[k]
        if candidate < 0 or trials >= plan.refinements or is_over(work):
            return best
        trials += 1
        promise[_select(choices, rows[candidate, 0], rows[candidate, 1], promise)] = 0.0


@inlined
def _refine(
    dynamics: Dynamics,
    layout: Layout,
    objective: Objective,
    plan: Plan,
    choices: Floats,
    work: Workspace,
) -> float:
    """L-BFGS on the logarithms of the probabilities in use, scaled by their spreads."""
    vectors, rows = work.by_choice, layout.free_rows
    gradient, direction, scale, kept = vectors[0], vectors[1], vectors[2], vectors[3]
    reduction = _final_reduction(plan, work)
    value = assess(dynamics, layout, objective, choices, reduction, work)
    fill(gradient, 0.0)
    fill(scale, 0.0)
    stored = idle = 0
    for turn in range(plan.refinements):
        slot = stored % PAIRS
        step, change = vectors[4 + slot], vectors[4 + PAIRS + slot]
        copy(change, gradient)
        for row in range(len(rows)):
            for k in range(rows[row, 0], rows[row, 1]):
                weight = choices[k] * work.spread[k]
                gradient[k] = choices[k] * work.advantage[k]
                scale[k] = 1 / weight if weight > 1e-25 * plan.span else 0.0
        add_scaled(change, -1.0, gradient)
        copy(step, direction)
        bend = dot(step, change)
        if turn > 0 and bend > 0:
            work.pairs[1, slot] = 1 / bend
            stored += 1
        else:
            stored = 0
        _two_loops(vectors, work.pairs, stored)
        for k in range(len(direction)):
            direction[k] = min(max(direction[k], -3.0), 3.0) if scale[k] > 0 else 0.0
        copy(kept, choices)
        trial = -np.inf
        for _ in range(8 if dot(direction, gradient) > 0 else 0):
            for row in range(len(rows)):
                for k in range(rows[row, 0], rows[row, 1]):
                    choices[k] = kept[k] * np.exp(direction[k]) if kept[k] > 0 else 0.0
                _normalise(choices[rows[row, 0] : rows[row, 1]])
            trial = assess(dynamics, layout, objective, choices, reduction, work)
            if (
                trial > value
                or is_over(work)
                or dot(direction, gradient) < _negligible(plan, value) / 100
            ):
                break
            add_scaled(direction, -0.7, direction)
        idle = idle + 1 if trial - value <= _negligible(plan, value) / 10 else 0
        if trial > value:
            value = trial
        else:
            copy(choices, kept)
            if stored == 0 or is_over(work):
                break
            fill(direction, 0.0)
            assess(dynamics, layout, objective, choices, reduction, work)
        if idle >= 3 or is_over(work):
            break
    return value


@subroutine
def _two_loops(vectors: Floats, notes: Floats, stored: int) -> None:
    """The quasi-Newton direction, from the latest steps and changes of the gradient."""
    gradient, direction, scale = vectors[0], vectors[1], vectors[2]
    overlap, curvature = notes[0], notes[1]
    copy(direction, gradient)
    oldest, size = max(stored - PAIRS, 0), 0.5
    for age in range(stored - 1, oldest - 1, -1):
        slot = age % PAIRS
        change = vectors[4 + PAIRS + slot]
        overlap[slot] = curvature[slot] * dot(vectors[4 + slot], direction)
        add_scaled(direction, -overlap[slot], change)
        if age == stored - 1:
            length = 1e-300
            for k in range(len(change)):
                length += scale[k] * change[k] ** 2
            size = 1 / (curvature[slot] * length)
    for k in range(len(direction)):
        direction[k] *= size * scale[k]
    for age in range(oldest, stored):
        slot = age % PAIRS
        excess = overlap[slot] - curvature[slot] * dot(vectors[4 + PAIRS + slot], direction)
        add_scaled(direction, excess, vectors[4 + slot])
