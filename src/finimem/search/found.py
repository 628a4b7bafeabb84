"""A rule with its exact score, and the result that it becomes."""

from dataclasses import dataclass, replace

from finimem.analysis.evaluation import evaluate
from finimem.chains.joint import joint_chain
from finimem.chains.mixing import mixing_time
from finimem.model.arrays import Floats
from finimem.model.controller import Controller
from finimem.model.criterion import Average
from finimem.model.memory import AnyMemory, Mealy, Memory, MemoryClass, Moore
from finimem.model.wiring import Wiring
from finimem.proofs.tolerance import allowed_gap, tolerance_for
from finimem.search.finishing import described, trimmed, without_twins
from finimem.search.request import Request
from finimem.search.result import Result, Status

_TIE = 1e-10
_NEARLY_ALL = 0.85


@dataclass(frozen=True, eq=False)
class Found:
    """`score` is the exact value, as something to maximise. `choices` belong to `wiring`.

    That may be a simpler class's than the one searched, whose own count of states is `class_size`.
    """

    rule: Controller
    score: float
    wiring: Wiring | None = None
    choices: Floats | None = None
    starts: int = 0
    ridge: bool = False
    class_size: int = 0

    def beats(self, other: "Found") -> bool:
        """Whether it is better by more than rounding error."""
        return self.score > other.score + _TIE * abs(other.score)


def scored(request: Request, rule: Controller) -> Found:
    value = evaluate(request.problem, rule, request.criterion).value
    return Found(rule, request.problem.sign * value)


def scored_in(request: Request, memory: MemoryClass, wiring: Wiring, choices: Floats) -> Found:
    """The rule that these choices make, without the states that it does not need."""
    tidy = without_twins if isinstance(memory, Moore) else trimmed
    found = scored(request, tidy(request.problem, wiring.controller(choices)))
    return replace(found, wiring=wiring, choices=choices)


def slack(request: Request, score: float) -> float:
    """How near a bound for any memory must come to prove this score optimal."""
    return allowed_gap(tolerance_for(request.problem, request.criterion, deterministic=True), score)


def result_of(request: Request, found: Found, memory: Memory, bound: float | None) -> Result:
    """`bound` is a score that no rule can pass."""
    problem, budget = request.problem, request.budget
    status: Status = "local"
    if bound is not None and bound - found.score <= slack(request, found.score):
        status = "optimal"
    elif budget.interrupted or (budget.time_limit is not None and budget.share > _NEARLY_ALL):
        status = "time-limit"

    spec, size, choices = str(memory), found.rule.n_states, None
    if found.wiring and found.choices is not None and not isinstance(memory, Moore | AnyMemory):
        spec, size = found.wiring.spec, found.class_size or found.wiring.size
        choices = described(found.wiring, found.choices, found.rule)
    settling = None
    if isinstance(request.criterion, Average):
        settling = mixing_time(joint_chain(problem, found.rule))
    return Result(
        problem=problem,
        controller=replace(found.rule, memory=spec),
        value=problem.sign * found.score,
        criterion=request.criterion,
        memory=str(memory),
        memory_states=memory.states if isinstance(memory, Moore | Mealy) else size,
        status=status,
        bound=None if bound is None else problem.sign * _no_less(bound, found.score),
        starts=found.starts,
        ridge=found.ridge,
        mixing_time=settling,
        choices=choices,
        seconds=budget.seconds,
    )


def _no_less(bound: float, score: float) -> float:
    """The bound, raised if the rule's evaluation erred upwards by rounding."""
    return max(bound, score) if score - bound <= 1e-9 * abs(score) else bound
