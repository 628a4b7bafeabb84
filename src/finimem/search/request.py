"""Everything that the parts of one search share."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property

from finimem.errors import InputError
from finimem.limits import require_count, usable_cores
from finimem.model.arguments import require_kind
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem
from finimem.search.budget import Budget
from finimem.search.dynamics import Dynamics, dynamics_of, live_states
from finimem.search.result import Progress
from finimem.search.rows.multistart import Workers


@dataclass(frozen=True, eq=False)
class Request:
    problem: Problem
    criterion: Criterion
    seed: int
    effort: float
    workers: Workers
    budget: Budget

    @cached_property
    def dynamics(self) -> Dynamics:
        return dynamics_of(self.problem, live_states(self.problem))


def checked_request(
    problem: Problem,
    criterion: Criterion | None,
    time_limit: float | None,
    seed: int,
    jobs: int | None,
    effort: float,
    executor: Executor | None,
    progress: Callable[[Progress], None] | None,
) -> Request:
    require_kind(executor, Executor | None, "executor")
    for name, amount in (("the time limit", time_limit), ("effort", effort)):
        if amount is not None and not 0 < amount < math.inf:
            raise InputError(f"{name} must be a positive number, not {amount}")
    return Request(
        problem=problem,
        criterion=problem.criterion_or_own(criterion),
        seed=require_count(seed, "seed", least=0),
        effort=effort,
        workers=Workers(usable_cores(jobs), executor),
        budget=Budget(time_limit, problem.sign, progress),
    )
