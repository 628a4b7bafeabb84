"""The value of a filled-in class, with its occupancy and the advantage of every option."""

from finimem.chains.acceleration import accelerate
from finimem.chains.vectors import add_scaled, copy, dot, fill
from finimem.jit import inlined, subroutine
from finimem.model.arrays import Floats
from finimem.search.dynamics import Dynamics, add_product
from finimem.search.rows.records import Layout, Objective, Workspace
from finimem.search.rows.sweeps import (
    add_advantages,
    mark_active,
    observe,
    sweep_back,
    sweep_forward,
)

_MOST_SWEEPS = 400
_ROUNDING = 1e-28


@subroutine
def is_over(work: Workspace) -> bool:
    return bool(work.stop[0] or work.left[0] < 0)


@subroutine
def assess(
    dynamics: Dynamics,
    layout: Layout,
    objective: Objective,
    choices: Floats,
    reduction: float,
    work: Workspace,
) -> float:
    """The value of `choices`. The workspace receives their occupancy and advantages.

    Where the chain is iterated, that starts from the previous call's vectors and stops once the
    residual has shrunk by `reduction`. The value's error is the product of two such residuals.
    """
    fill(work.advantage, 0.0)
    fill(work.spread, 0.0)
    mark_active(layout, choices, work)
    if objective.steps:
        return _over_horizon(dynamics, layout, objective, choices, work)
    value = 0.0
    if len(work.matrix):
        value = _eliminate(dynamics, layout, objective, choices, work)
    else:
        for forwards in (False, True):
            _iterate(dynamics, layout, objective, choices, reduction, forwards, work)
    now, discount = work.by_joint[0], objective.discount
    sweep_back(dynamics, layout, choices, discount, work.values, now, True, work)
    add_advantages(dynamics, layout, choices, discount, work.visits, now, work.values, work)
    work.left[0] -= 3 * layout.sweep_cost
    if len(work.matrix):
        return value
    add_scaled(now, -1.0, work.values)
    return dot(layout.start, work.values) + dot(work.visits, now)


@inlined
def _iterate(
    dynamics: Dynamics,
    layout: Layout,
    objective: Objective,
    choices: Floats,
    reduction: float,
    forwards: bool,
    work: Workspace,
) -> None:
    current, before = work.visits if forwards else work.values, work.by_joint[0]
    discount, enough = objective.discount, 0.0
    for count in range(_MOST_SWEEPS):
        copy(before, current)
        if forwards:
            copy(current, layout.start)
            sweep_forward(dynamics, layout, choices, discount, before, current, work)
        else:
            sweep_back(dynamics, layout, choices, discount, before, current, False, work)
        work.left[0] -= layout.sweep_cost
        residual = 0.0
        for i in range(len(current)):
            residual += (current[i] - before[i]) ** 2
        if count == 0:
            enough = max(residual * reduction**2, _ROUNDING * dot(current, current))
        if residual <= enough:
            break
        accelerate(work.history, count, before, current)
    if forwards:
        for i in range(len(current)):
            current[i] = max(current[i], 0.0)


@inlined
def _over_horizon(
    dynamics: Dynamics, layout: Layout, objective: Objective, choices: Floats, work: Workspace
) -> float:
    """Pair the law at each step with the values for the steps that then remain."""
    remaining, discount = work.timeline, objective.discount
    fill(remaining[0], 0.0)
    for left in range(objective.steps):
        later, now = remaining[left], remaining[left + 1]
        sweep_back(dynamics, layout, choices, discount, later, now, False, work)
    law, following = work.by_joint[0], work.by_joint[1]
    copy(law, layout.start)
    copy(work.values, remaining[objective.steps])
    fill(work.visits, 0.0)
    for left in range(objective.steps - 1, -1, -1):
        later, now = remaining[left], remaining[left + 1]
        sweep_back(dynamics, layout, choices, discount, later, now, True, work)
        add_advantages(dynamics, layout, choices, discount, law, now, later, work)
        add_scaled(work.visits, 1.0, law)
        fill(following, 0.0)
        sweep_forward(dynamics, layout, choices, discount, law, following, work)
        copy(law, following)
    work.left[0] -= 5 * objective.steps * layout.sweep_cost
    return dot(layout.start, work.values)


@inlined
def _assemble(
    dynamics: Dynamics, layout: Layout, objective: Objective, choices: Floats, work: Workspace
) -> None:
    """The dense discounted chain, followed in each row by its leak; the rewards go in `values`."""
    size, ones, landing = len(work.values), work.by_state[0], work.timeline
    fill(ones, 1.0)
    for step in range(len(work.active)):
        if work.active[step]:
            fill(landing[step], 0.0)
            observe(dynamics, layout, choices, step, ones, landing[step], True)
    for memory in range(len(layout.low)):
        shift = layout.first_choice[memory] - layout.option_starts[memory]
        for state in range(layout.low[memory], layout.high[memory]):
            joint = layout.base[memory] + state
            row, reward, ending = work.matrix[joint], 0.0, 0.0
            fill(row, 0.0)
            for option in range(layout.option_starts[memory], layout.option_starts[memory + 1]):
                chance, step = choices[shift + option], layout.option_target[option]
                if chance > 0:
                    action = layout.step_action[step]
                    reach, share = layout.reach[action, state], chance * objective.discount
                    add_product(row, 0, share, reach, 0, landing[step], 0, size)
                    reward += chance * dynamics.reward[action, state]
                    ending += share * dynamics.ending[action, state]
            row[size], work.values[joint] = objective.leak + ending, reward


@inlined
def _eliminate(
    dynamics: Dynamics, layout: Layout, objective: Objective, choices: Floats, work: Workspace
) -> float:
    """Solve for visits and values by dense, subtraction-free elimination."""
    _assemble(dynamics, layout, objective, choices, work)
    matrix, values, visits, size = work.matrix, work.values, work.visits, len(work.values)
    copy(visits, layout.start)
    for k in range(size):
        onward, pivot = matrix[k, k + 1 :], 0.0
        for j in range(len(onward)):
            pivot += onward[j]
        matrix[k, k] = 1 / pivot
        for i in range(k + 1, size):
            if matrix[i, k] > 0:
                matrix[i, k] *= matrix[k, k]
                add_scaled(matrix[i, k + 1 :], matrix[i, k], onward)
        visits[k] *= matrix[k, k]
        add_scaled(visits[k + 1 :], visits[k], onward)
    for i in range(size - 1, 0, -1):
        add_scaled(visits[:i], visits[i], matrix[i])
    value = dot(visits, values)
    _remove_levels(layout, work)
    for i in range(size):
        values[i] += dot(values[:i], matrix[i])
    for i in range(size - 1, -1, -1):
        values[i] = (values[i] + dot(values[i + 1 :], matrix[i, i + 1 :])) * matrix[i, i]
    work.left[0] -= layout.elimination_cost
    return value


@subroutine
def _remove_levels(layout: Layout, work: Workspace) -> None:
    """Take each island's mean reward off the rewards in `values`.

    That changes no advantage, but near discount 1 it keeps them from drowning in rounding error.
    """
    earned, time = work.levels[0], work.levels[1]
    fill(earned, 0.0)
    fill(time, 1e-300)
    for turn in range(2):
        for memory in range(len(layout.low)):
            for state in range(layout.low[memory], layout.high[memory]):
                joint, island = layout.base[memory] + state, layout.island[state]
                if turn == 1:
                    work.values[joint] -= earned[island] / time[island]
                elif island > 0:
                    earned[island] += work.visits[joint] * work.values[joint]
                    time[island] += work.visits[joint]
