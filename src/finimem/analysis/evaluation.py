"""The exact value of a rule."""

from dataclasses import dataclass

from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem


@dataclass(frozen=True)
class Evaluation:
    """A rule's value, in the problem's own terms: the value of a cost problem is a cost."""

    value: float
    criterion: Criterion


def evaluate(
    problem: Problem, controller: Controller, criterion: Criterion | None = None
) -> Evaluation:
    """The exact value of a rule, under `criterion` or else the problem's own.

    It holds for reducible, periodic and nearly decomposable chains. The error is at most 1e-9 of
    the largest value of a joint state; if that cannot be shown, it raises `NotConvergedError`.
    """
    from finimem.chains.criteria import values
    from finimem.chains.joint import joint_chain

    criterion = problem.criterion_or_own(criterion)
    chain = joint_chain(problem, controller)
    value = values(chain, chain.expected(problem.reward)[None], criterion)[0] @ chain.start
    return Evaluation(float(value), criterion)
