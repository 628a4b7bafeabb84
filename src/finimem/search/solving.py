"""The best rule for a memory budget."""

from collections.abc import Callable
from concurrent.futures import Executor

from finimem.model.arguments import require_kind
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.memory import AnyMemory, Memory, parse_memory
from finimem.model.problem import Problem
from finimem.search.result import Progress, Result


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
        bound: Whether to bound what any amount of memory could achieve. That needs a discount or
            a short horizon.
        prove: Run branch and bound over the class, until it closes or time is up.
        initial: A rule to start from. If it belongs to the class, the result is no worse.
        effort: Multiplies the fixed amount of work.
        executor: Runs the starts somewhere else, such as on a Dask cluster.
        progress: Called now and then, from another thread.

    Raises:
        SearchInterrupted: On Ctrl-C. Its `result` is the best rule so far.
    """
    require_kind(problem, Problem, "problem")
    require_kind(initial, Controller | None, "initial")
    searched = parse_memory(memory)
    seeds = [] if initial is None else [initial.fitted_to(problem)]

    from finimem.search.planning import Planner
    from finimem.search.request import checked_request

    request = checked_request(
        problem, criterion, time_limit, seed, jobs, effort, executor, progress
    )
    planner = Planner(request, bound)

    def search() -> Result:
        if isinstance(searched, AnyMemory):
            from finimem.search.unlimited import solve_any

            return solve_any(planner, searched, deterministic, prove, seeds)
        if prove:
            from finimem.search.certifying import solve_with_proof

            return solve_with_proof(planner, searched, deterministic, seeds)
        request.budget.allowance = planner.default_work(searched, deterministic)
        return planner.result(planner.best_in(searched, deterministic, 0.98, seeds), searched)

    return request.budget.run(search)
