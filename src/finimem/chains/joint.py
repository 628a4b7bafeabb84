"""The Markov chain on (memory state, problem state)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from finimem import limits
from finimem.chains.graphs import FINISHED, NEEDS_ROOM, explore
from finimem.errors import InputError
from finimem.model.arguments import require_kind
from finimem.model.arrays import Bools, Floats, Ints, Sparse
from finimem.model.controller import Controller
from finimem.model.memory import possible_observations
from finimem.model.problem import Problem

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FEWEST_TWINNED = 5000
"""Branches times states, below which looking for twins costs more than it saves."""


@dataclass(frozen=True, eq=False)
class JointChain:
    """The joint states that can occur, and the transitions between them.

    Probability that enters a terminal state leaves the chain.

    Attributes:
        controller: The rule, fitted to the problem.
        memory: The memory state of each joint state.
        state: Its problem state.
        start: Its probability at the start.
        graph: The transitions in two halves, the action and then the update, with a node of its
            own in between. That is far smaller than `matrix`.
        nodes: The node of `graph` that is each joint state.
    """

    problem: Problem
    controller: Controller
    memory: Ints
    state: Ints
    start: Floats
    graph: Sparse
    nodes: Ints

    @property
    def size(self) -> int:
        return len(self.nodes)

    @cached_property
    def matrix(self) -> csr_array[np.float64]:
        """The one-step transition matrix."""
        halves = self.graph.to_scipy()
        return halves[self.nodes] @ halves[:, self.nodes]

    @cached_property
    def ending(self) -> Floats:
        """The probability that each joint state's next step is its last."""
        dead_end = self.graph.lengths == 0
        into = self.graph.row_sums(self.graph.weights * dead_end[self.graph.columns])
        return np.where(dead_end, 1.0, into)[self.nodes]

    def closed_matrix(self) -> Floats:
        """`matrix` as a dense array, with one more state that takes the probability that ends."""
        closed = np.pad(self.matrix.toarray(), (0, 1))
        closed[:, -1] = np.append(self.ending, 1.0)
        return closed

    def expected(self, payoff: Floats) -> Floats:
        """For each joint state, the mean of payoff[action, state] over the rule's actions."""
        act = self.controller.act
        if len(act.columns) == act.height:
            return payoff[act.columns[self.memory], self.state]
        owner, entry = act.entries_of(self.memory)
        paid = act.weights[entry] * payoff[act.columns[entry], self.state[owner]]
        return np.asarray(np.bincount(owner, paid, self.size), np.float64)

    def leading_to(self, targets: Bools) -> Bools:
        """The joint states from which one of `targets` can be reached."""
        if not targets.any():
            return targets
        from scipy.sparse.csgraph import dijkstra

        backwards = self.graph.to_scipy().T
        steps = dijkstra(backwards, indices=self.nodes[targets], unweighted=True, min_only=True)
        return np.isfinite(steps[self.nodes])

    def on_nodes(self, values: Floats) -> Floats:
        """Rows of values for the joint states, spread over the nodes of `graph`."""
        spread = np.zeros((len(values), self.graph.height))
        spread[:, self.nodes] = values
        return spread


def joint_chain(problem: Problem, controller: Controller, ends: Bools | None = None) -> JointChain:
    """The chain that a rule makes on a problem, from their starts.

    `ends` marks the states to treat as terminal, in place of the problem's own.
    """
    require_kind(problem, Problem, "problem")
    require_kind(controller, Controller, "controller")
    rule, n_states = controller.fitted_to(problem), problem.n_states
    n_codes = (rule.n_states + len(rule.act.columns)) * n_states
    limits.require_within(rule.n_states * n_states, limits.JOINT_STATES, "joint states")
    limits.require_within(n_codes, 4 * limits.JOINT_STATES, "joint states times actions")
    roots = (rule.start.nonzero()[0][:, None] * n_states + problem.start.nonzero()[0]).ravel()
    number = np.zeros(n_codes, np.int32)
    number[roots] = np.arange(1, len(roots) + 1)

    # Untouched room costs no memory, so the first guess can be generous.
    n_nodes = min(n_codes + rule.n_states, max(len(roots), 2**22))
    n_entries = min(
        len(rule.act.columns) * problem.n_entries // problem.n_actions * 2 + 1024, 2**24
    )
    codes, starts = np.empty(n_nodes, np.int64), np.empty(n_nodes + 1, np.int64)
    columns, weights = np.empty(n_entries, np.int64), np.empty(n_entries)
    codes[: len(roots)], starts[0] = roots, 0
    progress = np.array([len(roots), 0])
    ends = problem.is_terminal if ends is None else ends
    tables = (
        problem.transition,
        problem.emission,
        ends,
        rule.act,
        rule.update,
        _twins(problem, rule),
    )
    while True:
        latest = np.full(rule.n_states, -1)
        outcome = explore(*tables, number, latest, codes, starts, columns, weights, progress)
        if outcome == FINISHED:
            break
        if outcome != NEEDS_ROOM:
            raise InputError(
                f"the rule does not fit {problem.name}: "
                f"{rule.update_place(outcome)} can occur but is undefined"
            )
        if progress[0] + rule.n_states > len(codes):
            codes, starts = np.pad(codes, (0, len(codes))), np.pad(starts, (0, len(codes)))
        else:
            limits.require_within(len(columns), limits.CHAIN_ENTRIES, "transitions in the chain")
            columns, weights = (
                np.pad(columns, (0, len(columns))),
                np.pad(weights, (0, len(weights))),
            )

    found = int(progress[0])
    nodes = np.flatnonzero(codes[:found] < rule.n_states * n_states)
    memory, state = np.divmod(codes[nodes], n_states)
    graph = Sparse.adopting(
        starts[: found + 1], columns[: starts[found]], weights[: starts[found]], found
    )
    start = rule.start[memory] * problem.start[state]
    return JointChain(problem, rule, memory, state, start, graph, nodes)


def _twins(problem: Problem, rule: Controller) -> Ints:
    """For each branch, the first with the same action and the same moves that can follow it.

    In Mealy and window rules, most branches have many twins.
    """
    actions, update, width = rule.act.columns, rule.update, rule.n_observations
    likely = (rule.memory or "").startswith(("mealy", "window"))
    if not likely or len(actions) * problem.n_states < _FEWEST_TWINNED:
        return np.arange(len(actions))
    rows = update.rows
    entries = np.flatnonzero(possible_observations(problem)[actions].ravel()[rows])
    moves = (rows[entries] % width, update.columns[entries], update.weights[entries])
    bounds = np.searchsorted(rows[entries], width * np.arange(len(actions) + 1))
    first: dict[tuple[object, ...], int] = {}
    keys = (
        (action, *(column[low:high].tobytes() for column in moves))
        for action, (low, high) in zip(actions.tolist(), pairwise(bounds.tolist()), strict=True)
    )
    return np.array([first.setdefault(key, branch) for branch, key in enumerate(keys)])
