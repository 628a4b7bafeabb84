"""Everything that the parts of one search share."""

from dataclasses import dataclass
from functools import cached_property

from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem
from finimem.search.budget import Budget
from finimem.search.dynamics import Dynamics, dynamics_of, live_states
from finimem.search.rows.multistart import Workers


@dataclass(frozen=True, eq=False)
class Request:
    problem: Problem
    criterion: Criterion
    deterministic: bool
    seed: int
    effort: float
    workers: Workers
    initial: Controller | None
    budget: Budget

    @cached_property
    def dynamics(self) -> Dynamics:
        return dynamics_of(self.problem, live_states(self.problem))
