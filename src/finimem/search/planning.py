"""Which searches run for a request, and how they share its budget."""

from finimem.analysis.evaluation import evaluate
from finimem.chains.joint import joint_chain
from finimem.chains.mixing import mixing_time
from finimem.errors import InputError
from finimem.model.criterion import Average
from finimem.model.memory import AnyMemory, Memory, Moore
from finimem.search.finishing import described, renumbered, trimmed
from finimem.search.request import Request
from finimem.search.result import Result
from finimem.search.within_class import ClassSearch


def searched(request: Request, memory: Memory, bound: bool, prove: bool) -> Result:
    problem, budget = request.problem, request.budget
    if isinstance(memory, AnyMemory):
        raise InputError("the class any is not available")
    wiring = memory.wiring(problem)
    search = ClassSearch(request, wiring)
    budget.allowance = search.default_work
    search.run(1.0, [] if request.initial is None else [wiring.choices_of(request.initial)])
    best = search.best()
    is_moore = isinstance(memory, Moore)
    rule = (renumbered if is_moore else trimmed)(problem, wiring.controller(best.choices))
    is_average = isinstance(request.criterion, Average)
    return Result(
        problem=problem,
        controller=rule,
        value=evaluate(problem, rule, request.criterion).value,
        criterion=request.criterion,
        memory=str(memory),
        memory_states=wiring.size,
        status="time-limit" if budget.time_limit or budget.interrupted else "local",
        seconds=budget.seconds,
        starts=best.starts,
        ridge=best.ridge,
        mixing_time=mixing_time(joint_chain(problem, rule)) if is_average else None,
        choices=None if is_moore else described(wiring, best.choices, rule),
    )
