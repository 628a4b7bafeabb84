"""The exact value of a rule, overall and under each hidden hypothesis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from finimem.display import Displayed
from finimem.errors import InputError
from finimem.limits import require_count
from finimem.model.arguments import require_kind
from finimem.model.arrays import Floats, frozen
from finimem.model.clocked import ClockedRule, Rule, first_table
from finimem.model.criterion import LONGEST_HORIZON, Criterion
from finimem.model.names import Names
from finimem.model.problem import Problem

if TYPE_CHECKING:
    from finimem.chains.phases import Phases
    from finimem.chains.timelines import Rewards


@dataclass(frozen=True)
class Evaluation(Displayed):
    """A rule's value, in the problem's own terms: the value of a cost problem is a cost."""

    value: float
    criterion: Criterion


@dataclass(frozen=True, eq=False)
class Breakdown(Displayed):
    """A result under each hypothesis, that is, each hidden state that the problem can start in.

    Attributes:
        shortfalls: The payoff lost against the best action for the hidden state. In a test that is
            the probability of error. It is summed from the losses, so 1e-40 keeps its digits.
    """

    hypotheses: Names
    prior: Floats
    values: Floats
    shortfalls: Floats

    @property
    def value(self) -> float:
        return float(self.prior @ self.values)

    @property
    def shortfall(self) -> float:
        return float(self.prior @ self.shortfalls)


def evaluate(problem: Problem, rule: Rule, criterion: Criterion | None = None) -> Evaluation:
    """The exact value of a controller or a clocked rule, under `criterion` or the problem's own.

    It holds for reducible, periodic and nearly decomposable chains. The error is at most 1e-9 of
    the largest value of a joint state; if that cannot be shown, it raises `NotConvergedError`.
    """
    from finimem.chains.criteria import values
    from finimem.chains.joint import joint_chain

    require_kind(problem, Problem, "problem")
    require_kind(rule, Rule, "rule")
    criterion = problem.criterion_or_own(criterion)
    if isinstance(rule, ClockedRule):
        return Evaluation(evaluate_hypotheses(problem, rule, criterion).value, criterion)
    chain = joint_chain(problem, rule)
    value = values(chain, chain.expected(problem.reward)[None], criterion)[0] @ chain.start
    return Evaluation(float(value), criterion)


def evaluate_hypotheses(
    problem: Problem, rule: Rule, criterion: Criterion | None = None, *, verdicts: bool = False
) -> Breakdown:
    """The value and the shortfall under each hypothesis: of the actions, or of the `verdicts`."""
    from finimem.chains.criteria import values
    from finimem.chains.timelines import clocked_values

    require_kind(problem, Problem, "problem")
    require_kind(rule, Rule, "rule")
    criterion = problem.criterion_or_own(criterion)
    phases, rewards = _scored_phases(problem, rule, verdicts)
    if isinstance(rule, ClockedRule):
        return _breakdown(problem, phases, clocked_values(phases, rewards, criterion))
    (reward,) = rewards.values()
    return _breakdown(problem, phases, values(phases.first, reward.T, criterion).T)


def evaluate_after(
    problem: Problem, rule: Rule, steps: int, *, verdicts: bool = False
) -> Breakdown:
    """The expected payoff and shortfall of the one decision that follows `steps` observations."""
    from finimem.chains.timelines import rewards_after

    require_kind(problem, Problem, "problem")
    require_kind(rule, Rule, "rule")
    steps = require_count(steps, "steps", least=0)
    if steps > LONGEST_HORIZON:
        raise InputError("the steps before the decision must be at most 1e300")
    phases, rewards = _scored_phases(problem, rule, verdicts)
    return _breakdown(problem, phases, rewards_after(phases, rewards, steps))


def _scored_phases(problem: Problem, rule: Rule, verdicts: bool) -> tuple[Phases, Rewards]:
    from finimem.chains.phases import joint_phases, scored

    phases, gain = joint_phases(problem, rule), problem.sign * problem.reward
    payoffs = (problem.reward, gain.max(axis=0) - gain)
    return phases, {
        name: np.column_stack([scored(chain, payoff, verdicts) for payoff in payoffs])
        for name, chain in phases.chains.items()
    }


def _breakdown(problem: Problem, phases: Phases, results: Floats) -> Breakdown:
    chain, possible = phases.first, problem.start.nonzero()[0]
    start = first_table(phases.rule).start
    value, shortfall = (
        frozen(np.bincount(chain.state, start[chain.memory] * column)[possible])
        for column in results.T
    )
    names = tuple(problem.states[state] for state in possible)
    return Breakdown(names, frozen(problem.start[possible]), value, shortfall)
