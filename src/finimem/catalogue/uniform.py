"""The baseline that fits every problem."""

import numpy as np

from finimem.catalogue.registry import entry
from finimem.model.arguments import require_kind
from finimem.model.controller import Controller
from finimem.model.controller_builders import controller_from_arrays
from finimem.model.problem import Problem


@entry("rule", "uniform")
def uniform(problem: Problem) -> Controller:
    """Choose every action with the same probability, and remember nothing."""
    require_kind(problem, Problem, "problem")
    return controller_from_arrays(
        np.full((1, problem.n_actions), 1 / problem.n_actions),
        np.ones((1, problem.n_actions, problem.n_observations, 1)),
        actions=problem.actions,
        observations=problem.observations,
    )
