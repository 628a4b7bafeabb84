"""What a sweep can ask at a point. Each question holds its settings, and answers with a row."""

import math
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, cast

from finimem.analysis.beliefs import Weighting
from finimem.analysis.evaluation import evaluate
from finimem.limits import require_count, require_in
from finimem.loading import load_problem, load_rule
from finimem.model.clocked import Rule
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.memory import Memory, MemoryClass
from finimem.model.problem import Problem
from finimem.search.result import Result
from finimem.search.solving import solve
from finimem.studies.consistency import check_test, consistency
from finimem.studies.consistency_report import Test
from finimem.studies.sweeps.grid import Point, Row

_MOST_CHOICES = 64


@dataclass(frozen=True)
class Evaluate:
    """The exact value of each rule."""

    takes = ("rules",)
    columns = ("criterion", "value")

    def __call__(self, point: Point) -> Row:
        problem, criterion = _setting(point)
        value = evaluate(problem, _rule(point, problem, criterion), criterion).value
        return {"criterion": str(criterion), "value": value}


@dataclass(frozen=True)
class _Search:
    """Settings of `solve`. Every point has the same seed, and one core."""

    deterministic: bool = False
    time_limit: float | None = None
    seed: int = 0
    effort: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", require_count(self.seed, "seed", least=0))
        require_in("effort", self.effort, 0, math.inf, "()")
        if self.time_limit is not None:
            require_in("the time limit", self.time_limit, 0, math.inf, "()")

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self) | {"jobs": 1}


@dataclass(frozen=True)
class Solve(_Search):
    """The best rule in each class."""

    bound: bool = False
    prove: bool = False

    takes = ("memories",)

    @property
    def columns(self) -> tuple[str, ...]:
        rule = ("memory_states", "moore_states", "deterministic", "status", "ridge")
        bounds = ("bound", "gap") * self.bound + ("class_bound",) * self.prove
        return ("criterion", "value", *rule, *bounds)

    def __call__(self, point: Point) -> Row:
        problem, criterion = _setting(point)
        result = solve(problem, cast(Memory, point.memory), criterion, **self.settings)
        row = {name: getattr(result, name) for name in (*self.columns, "mixing_time")}
        return row | {"criterion": str(result.criterion)} | _probabilities(result, point.memory)


@dataclass(frozen=True)
class Consistent(_Search):
    """Whether the owner would stick to each rule, or to the best rule in each class."""

    test: Test = "restart"
    beliefs: Weighting = "limit"

    takes = ("rules", "memories")
    _verdict = ("test", "beliefs", "consistent", "largest_gain", "local_search")
    columns = ("criterion", "value", *_verdict)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_test(self.test, self.beliefs)

    def __call__(self, point: Point) -> Row:
        problem, criterion = _setting(point)
        if point.memory is None:
            rule, row = _rule(point, problem, criterion), {}
        else:
            settings = {k: v for k, v in self.settings.items() if k not in ("test", "beliefs")}
            best = solve(problem, point.memory, criterion, bound=False, **settings)
            rule, row = best.controller, _probabilities(best, point.memory)
        # It says why a clocked rule will not do.
        found = consistency(problem, cast(Controller, rule), criterion, **self.settings)
        if len(found.states) <= _MOST_CHOICES:
            row |= {f"gain({state.state})": state.gain for state in found.states}
        row |= {"criterion": str(criterion), "value": evaluate(problem, rule, criterion).value}
        return row | {name: getattr(found, name) for name in self._verdict}


QUESTIONS = {"solve": Solve, "evaluate": Evaluate, "consistency": Consistent}


def _probabilities(result: Result, memory: Memory | None) -> Row:
    """A small class's choices, as "P(option | place)". A place that cannot occur has none."""
    rule, choices = result.controller, result.choices
    if not isinstance(memory, MemoryClass) or result.memory_states * rule.n_actions > _MOST_CHOICES:
        return {}
    if choices is None:
        act = rule.act.to_dense()
        return {
            f"P({action} | {state})": act[n, a]
            for (n, state), (a, action) in product(enumerate(rule.states), enumerate(rule.actions))
        }
    wiring = memory.wiring(result.problem)
    if len(wiring.option_target) > _MOST_CHOICES:
        return {}
    return {
        f"P({option} | {name})": choices[name].get(option, 0.0)
        for place in range(wiring.n_places)
        if (name := wiring.place_name(place)) in choices
        for option in wiring.option_names(place)
    }


def _setting(point: Point) -> tuple[Problem, Criterion]:
    problem = load_problem(point.problem) if isinstance(point.problem, str) else point.problem
    return problem, problem.criterion_or_own(point.criterion)


def _rule(point: Point, problem: Problem, criterion: Criterion) -> Rule:
    if isinstance(point.rule, Rule):
        return point.rule
    return load_rule(str(point.rule), problem, criterion)
