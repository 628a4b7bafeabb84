"""What a sweep can ask at a point. Each question holds its settings, and answers with a row."""

from dataclasses import dataclass

from finimem.analysis.evaluation import evaluate
from finimem.loading import load_problem, load_rule
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem
from finimem.studies.sweeps.grid import Point, Row


@dataclass(frozen=True)
class Evaluate:
    """The exact value of each rule."""

    takes = ("rules",)
    columns = ("criterion", "value")

    def __call__(self, point: Point) -> Row:
        problem, criterion = _setting(point)
        value = evaluate(problem, _rule(point, problem, criterion), criterion).value
        return {"criterion": str(criterion), "value": value}


QUESTIONS = {"evaluate": Evaluate}


def _setting(point: Point) -> tuple[Problem, Criterion]:
    problem = load_problem(point.problem) if isinstance(point.problem, str) else point.problem
    return problem, problem.criterion_or_own(point.criterion)


def _rule(point: Point, problem: Problem, criterion: Criterion) -> Controller:
    if isinstance(point.rule, Controller):
        return point.rule
    return load_rule(str(point.rule), problem, criterion)
