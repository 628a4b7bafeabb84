"""Choosing where a rule starts, for policy graphs, which do not say."""

from dataclasses import replace

import numpy as np

from finimem.errors import InputError
from finimem.model.arguments import require_kind
from finimem.model.arrays import Floats, Sparse
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.names import counted
from finimem.model.problem import Problem


def best_started(
    problem: Problem, controller: Controller, criterion: Criterion | None = None
) -> Controller:
    """The rule, started in the state from which it does best."""
    require_kind(problem, Problem, "problem")
    require_kind(controller, Controller, "controller")
    scores = problem.sign * node_values(problem, controller, criterion)
    if np.isnan(scores).all():
        raise InputError(
            f"the rule does not fit {problem.name}: from every node an undefined move can occur"
        )
    return controller.starting_at(int(np.nanargmax(scores)))


def node_values(
    problem: Problem, controller: Controller, criterion: Criterion | None = None
) -> Floats:
    """The value of starting in each memory state; NaN if an undefined move can follow."""
    from finimem.chains.criteria import values
    from finimem.chains.joint import joint_chain

    criterion = problem.criterion_or_own(criterion)
    rule = controller.fitted_to(problem)
    size = rule.n_states
    trapped = _with_trap(rule)
    chain = joint_chain(problem, replace(trapped, start=np.append(np.full(size, 1 / size), 0)))
    value = values(chain, chain.expected(problem.reward)[None], criterion)[0]
    totals = np.bincount(chain.memory, value * problem.start[chain.state], size)[:size]
    doomed = chain.leading_to(chain.memory == size) & (chain.start > 0)
    return np.where(np.bincount(chain.memory, doomed, size)[:size] > 0, np.nan, totals)


def _with_trap(rule: Controller) -> Controller:
    """The rule with one more state, which its undefined moves enter and nothing leaves."""
    size, act, update = rule.n_states, rule.act, rule.update
    height = update.height + rule.n_observations
    into_trap = np.append(np.flatnonzero(update.lengths == 0), np.arange(update.height, height))
    return Controller(
        states=counted(size + 1),
        actions=rule.actions,
        observations=rule.observations,
        start=np.append(rule.start, 0),
        act=Sparse.from_entries(
            np.append(act.rows, size),
            np.append(act.columns, 0),
            np.append(act.weights, 1),
            (size + 1, act.width),
        ),
        update=Sparse.from_entries(
            np.append(update.rows, into_trap),
            np.append(update.columns, np.full(len(into_trap), size)),
            np.append(update.weights, np.ones(len(into_trap))),
            (height, size + 1),
        ),
    )
