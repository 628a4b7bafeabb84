"""A search that ends in branch and bound over the whole class."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from finimem.model.arrays import Floats
from finimem.model.controller import Controller
from finimem.model.memory import MemoryClass
from finimem.proofs.proving import prove
from finimem.search.found import Found, scored_in
from finimem.search.planning import Planner
from finimem.search.result import Result

_QUICK_POLLS, _SMALL_CLASS = 12, 2000
_BOUND_WORK = 1.2e8
"""After a quick proof: about what the bound for any memory gets beside a small search."""


def solve_with_proof(
    planner: Planner, memory: MemoryClass, deterministic: bool, seeds: Sequence[Controller]
) -> Result:
    """Small classes are proved sooner than searched, so a short proof is tried first."""
    request, problem, budget = planner.request, planner.request.problem, planner.request.budget
    wiring, bound, closed = memory.wiring(problem), np.inf, False

    def attempt(choices: Floats | None, keep_going: Callable[[], bool]) -> Found:
        nonlocal bound, closed
        proof = prove(
            problem,
            wiring,
            request.criterion,
            choices,
            deterministic=deterministic,
            keep_going=keep_going,
            jobs=request.workers.jobs,
        )
        bound, closed = min(bound, problem.sign * proof.bound), proof.closed
        return scored_in(request, memory, wiring, np.array(proof.choices))

    if deterministic and not seeds and len(wiring.fixed) <= _SMALL_CLASS:
        polls = count()
        found = attempt(None, lambda: next(polls) < _QUICK_POLLS and budget.before(0.2))
        seeds = [found.rule]
    if closed:
        budget.allowance = request.effort * _BOUND_WORK
        planner.graphs.ensure_bound(budget.share + budget.allowance / budget.total_work)
    else:
        budget.allowance = planner.default_work(memory, deterministic)
        end = budget.share + budget.allowance / budget.total_work
        end = min(end, budget.part(0.25) if budget.time_limit else 0.98)
        found = planner.best_in(memory, deterministic, end, seeds)
        choices = wiring.choices_of(found.rule) if found.choices is None else found.choices
        proved = attempt(choices, lambda: not budget.stop[0])
        found = replace(proved, starts=found.starts) if proved.beats(found) else found

    result = planner.result(found, memory)
    if result.bound is not None:
        bound = min(bound, problem.sign * result.bound)
    status = "optimal" if closed else result.status
    return replace(result, class_bound=problem.sign * bound, status=status)
