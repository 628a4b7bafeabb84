"""The joint chains of a rule's tables, on one numbering of the joint states."""

from dataclasses import dataclass, replace

import numpy as np

from finimem.chains.joint import JointChain, joint_chain
from finimem.errors import InputError
from finimem.model.arrays import Floats, Ints
from finimem.model.clocked import ClockedRule, Rule, as_clocked
from finimem.model.problem import Problem


@dataclass(frozen=True, eq=False)
class Phases:
    """A chain for each table of `rule`, and the probability of each joint state at the start."""

    rule: Rule
    chains: dict[str, JointChain]
    start: Floats

    @property
    def first(self) -> JointChain:
        return next(iter(self.chains.values()))


def joint_phases(problem: Problem, rule: Rule) -> Phases:
    rule = rule.fitted_to(problem)
    if not isinstance(rule, ClockedRule):
        chain = joint_chain(problem, rule)
        return Phases(rule, dict.fromkeys(as_clocked(rule)[0], chain), chain.start)
    # Started everywhere, each chain numbers all the joint states, and in the same order.
    anywhere = problem.starting_from(np.full(problem.n_states, 1 / problem.n_states))
    any_state = np.full(rule.n_states, 1 / rule.n_states)
    chains = {
        name: joint_chain(anywhere, replace(table, start=any_state))
        for name, table in rule.tables.items()
    }
    return Phases(rule, chains, np.outer(rule.first.start, problem.start).ravel())


def scored(chain: JointChain, payoff: Floats, verdicts: bool) -> Floats:
    """For each joint state, payoff[action, state] of the rule's action or else of its verdict."""
    if not verdicts:
        return chain.expected(payoff)
    return payoff[answers(chain), chain.state]


def answers(chain: JointChain) -> Ints:
    """The verdict in each joint state, as the number of an action."""
    rule = chain.controller
    if rule.verdicts is None:
        raise InputError("the rule has no verdicts to score")
    position = {action: index for index, action in enumerate(rule.actions)}
    return np.array([position[verdict] for verdict in rule.verdicts])[chain.memory]
