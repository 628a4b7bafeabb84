"""Occupancy times action values: the gradient, the beliefs and the gains from deviating."""

from dataclasses import dataclass

import numpy as np

from finimem.model.arrays import Floats, spans
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem
from finimem.model.wiring import Wiring
from finimem.search.dynamics import dynamics_of, live_states
from finimem.search.rows.landscape import landscape_of
from finimem.search.rows.stages import leak_of, stages_for


@dataclass(frozen=True, eq=False)
class Marginals:
    """What the optimiser sees at one point of a class, in the problem's own terms.

    Under the average criterion, and over very long horizons, these are the figures for the
    optimiser's most patient discount, rescaled. States that are settled are left out.

    Attributes:
        occupancy: The criterion's weight on each [memory state, problem state].
        values: The value from each pair that can occur; near discount 1, less a constant for
            each group of problem states that no transition connects to the others.
        gradient: For each choice, the slope of the value as its row moves towards that option.
            Moving probability from one option to another changes the value by their difference.
    """

    value: float
    occupancy: Floats
    values: Floats
    gradient: Floats


def marginals(problem: Problem, wiring: Wiring, choices: Floats, criterion: Criterion) -> Marginals:
    dynamics = dynamics_of(problem, live_states(problem))
    landscape = landscape_of(dynamics, wiring, 1 / leak_of(criterion))
    stages, layout = stages_for(criterion, landscape), landscape.layout
    objective, work = stages.ladder[-1], landscape.workspace(stages.steps)
    value = landscape.assess(objective, np.array(choices, np.float64), work)
    factor = stages.factor * objective.leak / stages.judge.leak
    lengths = layout.high - layout.low
    cells = (
        np.repeat(np.arange(wiring.n_memories), lengths),
        dynamics.original[spans(layout.low, lengths)],
    )
    occupancy, values = np.zeros((2, wiring.n_memories, problem.n_states))
    occupancy[cells], values[cells] = factor * work.visits, problem.sign * work.values
    factor *= problem.sign
    return Marginals(factor * value, occupancy, values, factor * work.advantage)
