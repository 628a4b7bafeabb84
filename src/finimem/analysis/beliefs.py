"""Consistent beliefs: where the problem is, given only that the rule is in some memory state."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from finimem.model.arrays import Floats
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion, Discounted, Horizon
from finimem.model.problem import Problem

Weighting = Literal["limit", "discounted"]


@dataclass(frozen=True, eq=False)
class Visits:
    """The weight of one place with each problem state, as the chance τ of termination goes to 0.

    It is `lasting` / τ + `passing`: a long-run share of the steps, and a finite count of visits.
    """

    lasting: Floats
    passing: Floats

    @property
    def is_lasting(self) -> bool:
        return bool(self.lasting.any())

    @property
    def leading(self) -> Floats:
        """The part that outweighs the other."""
        return self.lasting if self.is_lasting else self.passing

    @property
    def occurs(self) -> bool:
        return bool(self.leading.any())

    @property
    def belief(self) -> Floats:
        return self.leading / float(self.leading.sum())


def memory_visits(
    problem: Problem, rule: Controller, criterion: Criterion, weighting: Weighting
) -> dict[int, Visits]:
    """The visits to each memory state that occurs, leaving out terminal states.

    "limit" weighs all steps equally, up to the horizon if there is one. "discounted" weighs them
    by the criterion's discount, so that the two agree where there is none.
    """
    from finimem.chains.criteria import limit_occupancy, occupancy
    from finimem.chains.joint import joint_chain

    chain = joint_chain(problem, rule)
    weights = np.zeros((rule.n_states, 2, problem.n_states))
    if isinstance(criterion, Horizon) and weighting == "limit":
        weights[chain.memory, 1, chain.state] = occupancy(chain, Horizon(criterion.steps))
    elif isinstance(criterion, Discounted | Horizon) and weighting == "discounted":
        weights[chain.memory, 1, chain.state] = occupancy(chain, criterion)
    else:
        weights[chain.memory, :, chain.state] = np.column_stack(limit_occupancy(chain))
    weights[:, :, problem.is_terminal] = 0
    return {int(n): Visits(*weights[n]) for n in np.flatnonzero(weights.any(axis=(1, 2)))}
