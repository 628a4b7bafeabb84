"""The best rule for a memory budget."""

import math
import os
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace

from finimem.errors import InputError
from finimem.limits import require_count
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.memory import Memory, parse_memory
from finimem.model.problem import Problem
from finimem.search.result import Progress, Result, SearchInterrupted


def solve(
    problem: Problem,
    memory: Memory | str,
    criterion: Criterion | None = None,
    *,
    deterministic: bool = False,
    time_limit: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    bound: bool = True,
    prove: bool = False,
    initial: Controller | None = None,
    effort: float = 1.0,
    executor: Executor | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """The best rule of a memory class that the search can find, with its exact value.

    Args:
        memory: A class such as `Moore(3)`, or its name, such as "window:1".
        criterion: By default the problem's own.
        deterministic: Allow no random choices.
        time_limit: Search for this many seconds. Without it the search does a fixed amount of
            work, and one seed gives one answer whatever `jobs` is.
        jobs: Cores to use, or batches to keep on `executor`. By default, all cores.
        bound: Whether to bound what any amount of memory could achieve, if discounted.
        prove: Run branch and bound over the class, until it closes or time is up.
        initial: A rule to start from. If it belongs to the class, the result is no worse.
        effort: Multiplies the fixed amount of work.
        executor: Runs the starts somewhere else, such as on a Dask cluster.
        progress: Called now and then, from another thread.

    Raises:
        SearchInterrupted: On Ctrl-C. Its `result` is the best rule so far.
    """
    from finimem.search.budget import Budget
    from finimem.search.planning import searched
    from finimem.search.request import Request
    from finimem.search.rows.multistart import Workers

    memory, criterion = parse_memory(memory), problem.criterion_or_own(criterion)
    for name, amount in (("the time limit", time_limit), ("effort", effort)):
        if amount is not None and not 0 < amount < math.inf:
            raise InputError(f"{name} must be a positive number, not {amount}")
    budget = Budget(time_limit, problem.sign, progress)
    request = Request(
        problem=problem,
        criterion=criterion,
        deterministic=deterministic,
        seed=require_count(seed, "seed", least=0),
        effort=effort,
        workers=Workers(_cores() if jobs is None else require_count(jobs, "jobs"), executor),
        initial=None if initial is None else initial.fitted_to(problem),
        budget=budget,
    )
    result = budget.run(lambda: searched(request, memory, bound, prove))
    result = replace(result, seconds=budget.seconds)
    if budget.interrupted:
        raise SearchInterrupted(result)
    return result


def _cores() -> int:
    # Only Linux can say which cores this process may use.
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
