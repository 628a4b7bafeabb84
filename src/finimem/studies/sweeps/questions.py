"""What a sweep can ask at a point. Each question holds its settings, and answers with a row."""

import math
from dataclasses import dataclass
from itertools import product
from typing import cast, get_args

from finimem.analysis.beliefs import Weighting
from finimem.analysis.evaluation import evaluate
from finimem.errors import unknown_name
from finimem.limits import require_count, require_in
from finimem.loading import load_problem, load_rule
from finimem.model.clocked import Rule
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.memory import Memory, MemoryClass
from finimem.model.problem import Problem
from finimem.search.result import Result
from finimem.search.solving import solve
from finimem.studies.consistency import consistency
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
        require_count(self.seed, "seed", least=0)
        require_in("effort", self.effort, 0, math.inf, "()")
        if self.time_limit is not None:
            require_in("the time limit", self.time_limit, 0, math.inf, "()")

    def best(self, point: Point, bound: bool = False, prove: bool = False) -> Result:
        problem, criterion = _setting(point)
        return solve(
            problem,
            cast(Memory, point.memory),
            criterion,
            deterministic=self.deterministic,
            time_limit=self.time_limit,
            seed=self.seed,
            effort=self.effort,
            jobs=1,
            bound=bound,
            prove=prove,
        )


@dataclass(frozen=True)
class Solve(_Search):
    """The best rule in each class."""

    bound: bool = False
    prove: bool = False

    takes = ("memories",)

    @property
    def columns(self) -> tuple[str, ...]:
        always = [
            "criterion",
            "value",
            "memory_states",
            "moore_states",
            "deterministic",
            "status",
            "ridge",
        ]
        return (*always, *("bound", "gap") * self.bound, *("class_bound",) * self.prove)

    def __call__(self, point: Point) -> Row:
        result = self.best(point, self.bound, self.prove)
        row = {name: getattr(result, name) for name in (*self.columns, "mixing_time")}
        return row | {"criterion": str(result.criterion)} | _probabilities(result, point.memory)


@dataclass(frozen=True)
class Consistent(_Search):
    """Whether the owner would stick to each rule, or to the best rule in each class."""

    test: Test = "restart"
    beliefs: Weighting = "limit"

    takes = ("rules", "memories")
    columns = (
        "criterion",
        "value",
        "test",
        "beliefs",
        "consistent",
        "largest_gain",
        "local_search",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, known in (("test", get_args(Test)), ("beliefs", get_args(Weighting))):
            if getattr(self, name) not in known:
                raise unknown_name(name, getattr(self, name), known)

    def __call__(self, point: Point) -> Row:
        problem, criterion = _setting(point)
        if point.memory is None:
            rule, row = _rule(point, problem, criterion), {}
        else:
            best = self.best(point)
            rule, row = best.controller, _probabilities(best, point.memory)
        found = consistency(
            problem,
            cast(Controller, rule),  # It says why a clocked rule will not do.
            criterion,
            time_limit=self.time_limit,
            test=self.test,
            beliefs=self.beliefs,
            deterministic=self.deterministic,
            seed=self.seed,
            effort=self.effort,
            jobs=1,
        )
        if len(found.states) <= _MOST_CHOICES:
            row |= {f"gain({state.state})": state.gain for state in found.states}
        row |= {"criterion": str(criterion), "value": evaluate(problem, rule, criterion).value}
        return row | {name: getattr(found, name) for name in self.columns[2:]}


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
