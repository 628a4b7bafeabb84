"""One step of a class's chain, backwards and forwards, without assembling it."""

import numpy as np

from finimem.chains.vectors import add_scaled, fill
from finimem.jit import subroutine
from finimem.model.arrays import Floats
from finimem.search.dynamics import (
    BASE,
    HIGH,
    LOW,
    OBSERVATION,
    Dynamics,
    add_product,
    pull_back,
    push_forward,
)
from finimem.search.rows.records import Layout, Workspace

_PHANTOM = 1e-40
"""The weight of an action not taken, so that the choices after it still have a belief."""


@subroutine
def mark_active(layout: Layout, choices: Floats, work: Workspace) -> None:
    """Note the steps that some memory state may take."""
    for step in range(len(work.active)):
        work.active[step] = False
    for memory in range(len(layout.low)):
        shift = layout.first_choice[memory] - layout.option_starts[memory]
        for option in range(layout.option_starts[memory], layout.option_starts[memory + 1]):
            if choices[shift + option] > 0:
                work.active[layout.option_target[option]] = True


@subroutine
def observe(
    dynamics: Dynamics,
    layout: Layout,
    choices: Floats,
    step: int,
    by_state: Floats,
    by_joint: Floats,
    forwards: bool,
) -> None:
    """Add mass on arrival to the joint states that follow a step, or their values to arrival's."""
    action = layout.step_action[step]
    for signal in range(dynamics.signal_starts[action], dynamics.signal_starts[action + 1]):
        place = layout.step_next[step, dynamics.signals[signal, OBSERVATION]]
        if place < 0:
            continue
        low = dynamics.signals[signal, LOW]
        count, seen = dynamics.signals[signal, HIGH] - low, dynamics.signals[signal, BASE] + low
        direct, first = place < len(layout.low), layout.option_starts[place]
        for option in range(1 if direct else layout.option_starts[place + 1] - first):
            chance = 1.0 if direct else choices[layout.first_choice[place] + option]
            if chance > 0:
                at = layout.base[place if direct else layout.option_target[first + option]] + low
                if forwards:
                    add_product(by_joint, at, chance, dynamics.emission, seen, by_state, low, count)
                else:
                    add_product(by_state, low, chance, dynamics.emission, seen, by_joint, at, count)


@subroutine
def _choose(
    layout: Layout, choices: Floats, by_step: Floats, by_joint: Floats, least: float, forwards: bool
) -> None:
    """Add the mass of memory states to their steps, or the values of steps to memory states."""
    for memory in range(len(layout.low)):
        low, high, base = layout.low[memory], layout.high[memory], layout.base[memory]
        own = by_joint[base + low : base + high]
        shift = layout.first_choice[memory] - layout.option_starts[memory]
        for option in range(layout.option_starts[memory], layout.option_starts[memory + 1]):
            chance = choices[shift + option] + least
            if chance > 0:
                step = by_step[layout.option_target[option], low:high]
                if forwards:
                    add_scaled(step, chance, own)
                else:
                    add_scaled(own, chance, step)


@subroutine
def sweep_back(
    dynamics: Dynamics,
    layout: Layout,
    choices: Floats,
    discount: float,
    later: Floats,
    out: Floats,
    all_steps: bool,
    work: Workspace,
) -> None:
    """out = r + discount · P · later, leaving the steps' own values in the workspace."""
    arrival = work.by_state[0]
    for step in range(len(work.active)):
        if all_steps or work.active[step]:
            fill(arrival, 0.0)
            observe(dynamics, layout, choices, step, arrival, later, False)
            action = layout.step_action[step]
            pull_back(dynamics, action, 0, discount, arrival, work.step_values[step])
    fill(out, 0.0)
    _choose(layout, choices, work.step_values, out, 0.0, False)


@subroutine
def sweep_forward(
    dynamics: Dynamics,
    layout: Layout,
    choices: Floats,
    discount: float,
    mass: Floats,
    out: Floats,
    work: Workspace,
) -> None:
    """out += discount · mass · P."""
    arrival = work.by_state[0]
    for step in range(len(work.active)):
        if work.active[step]:
            fill(work.step_visits[step], 0.0)
    _choose(layout, choices, work.step_visits, mass, 0.0, True)
    for step in range(len(work.active)):
        if work.active[step]:
            fill(arrival, 0.0)
            action = layout.step_action[step]
            push_forward(dynamics, action, 0, discount, work.step_visits[step], arrival)
            observe(dynamics, layout, choices, step, arrival, out, True)


@subroutine
def _compare(mass: Floats, option: Floats, row: Floats, choice: int, work: Workspace) -> None:
    advantage = spread = 0.0
    for i in range(len(mass)):
        difference = mass[i] * (option[i] - row[i])
        advantage += difference
        spread += abs(difference)
    work.advantage[choice] += advantage
    work.spread[choice] += spread


@subroutine
def add_advantages(
    dynamics: Dynamics,
    layout: Layout,
    choices: Floats,
    discount: float,
    visits: Floats,
    now: Floats,
    later: Floats,
    work: Workspace,
) -> None:
    """Occupancy times option values, at every place. `sweep_back` made `now` from `later`."""
    for memory in range(len(layout.low)):
        low, high, base = layout.low[memory], layout.high[memory], layout.base[memory]
        mass, row = visits[base + low : base + high], now[base + low : base + high]
        shift = layout.first_choice[memory] - layout.option_starts[memory]
        for option in range(layout.option_starts[memory], layout.option_starts[memory + 1]):
            taken = work.step_values[layout.option_target[option], low:high]
            _compare(mass, taken, row, shift + option, work)
    if len(layout.first_choice) == len(layout.low):
        return
    for step in range(len(work.active)):
        fill(work.step_visits[step], 0.0)
    _choose(layout, choices, work.step_visits, visits, _PHANTOM, True)
    arrival = work.by_state[0]
    for step in range(len(work.active)):
        action = layout.step_action[step]
        fill(arrival, 0.0)
        push_forward(dynamics, action, 0, discount, work.step_visits[step], arrival)
        for signal in range(dynamics.signal_starts[action], dynamics.signal_starts[action + 1]):
            place = layout.step_next[step, dynamics.signals[signal, OBSERVATION]]
            if place < len(layout.low):
                continue
            low, high = dynamics.signals[signal, LOW], dynamics.signals[signal, HIGH]
            mass, row = work.by_state[1, low:high], work.by_state[2, low:high]
            seen = dynamics.emission[dynamics.signals[signal, BASE] + low :]
            for i in range(high - low):
                mass[i], row[i] = arrival[np.uint64(low + i)] * seen[i], 0.0
            shift = layout.first_choice[place] - layout.option_starts[place]
            for option in range(layout.option_starts[place], layout.option_starts[place + 1]):
                if choices[shift + option] > 0:
                    following = later[layout.base[layout.option_target[option]] + low :]
                    add_scaled(row, choices[shift + option], following)
            for option in range(layout.option_starts[place], layout.option_starts[place + 1]):
                following = later[layout.base[layout.option_target[option]] + low :]
                _compare(mass, following, row, shift + option, work)
