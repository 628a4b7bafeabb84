"""A search that ends in branch and bound over the whole class."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from finimem.model.controller import Controller
from finimem.model.memory import MemoryClass
from finimem.proofs.proving import prove
from finimem.search.found import Found, scored_in
from finimem.search.planning import LEAST_SIDE_WORK, Planner
from finimem.search.result import Result
from finimem.search.seeds import rounded

_QUICK_POLLS = 12


def solve_with_proof(
    planner: Planner, memory: MemoryClass, deterministic: bool, seeds: Sequence[Controller]
) -> Result:
    """Small classes are proved sooner than searched, so a short proof is tried first."""
    request, problem, budget = planner.request, planner.request.problem, planner.request.budget
    search = planner.row_search(memory, deterministic)
    wiring = search.wiring if search else memory.wiring(problem)
    bound, closed = np.inf, False

    def attempt(found: Found, keep_going: Callable[[], bool]) -> Found:
        nonlocal bound, closed
        choices = wiring.choices_of(found.rule) if found.choices is None else found.choices
        proof = prove(
            problem,
            wiring,
            request.criterion,
            rounded(wiring, choices) if deterministic else choices,
            deterministic=deterministic,
            keep_going=keep_going,
        )
        bound, closed = min(bound, problem.sign * proof.bound), proof.closed
        better = scored_in(request, memory, wiring, np.array(proof.choices))
        return replace(better, starts=found.starts) if better.beats(found) else found

    if search and deterministic and not seeds:
        search.run(np.inf, goal=-np.inf)
        first = scored_in(request, memory, wiring, search.best().choices)
        polls = count()
        found = attempt(
            replace(first, starts=search.multistart.starts),
            lambda: next(polls) < _QUICK_POLLS and budget.before(0.2),
        )
        seeds = [found.rule]
    if closed:
        planner.ensure_bound(budget.share + LEAST_SIDE_WORK / budget.total_work)
    else:
        end = budget.share + planner.default_work(memory, deterministic) / budget.total_work
        end = min(end, budget.part(0.25) if budget.time_limit else 0.98)
        found = planner.best_in(memory, deterministic, end, seeds)
        found = attempt(found, lambda: not budget.stop[0])

    result = planner.result(found, memory)
    if result.bound is not None:
        bound = min(bound, problem.sign * result.bound)
    status = "optimal" if closed else result.status
    return replace(result, class_bound=problem.sign * bound, status=status)
