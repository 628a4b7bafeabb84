"""A rule as people read it: the states that occur, and their moves, merged.

The tables, the diagram and the HTML pages are all drawn from this.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from finimem.model.arguments import require_kind
from finimem.model.arrays import Floats, Ints, Sparse
from finimem.model.controller import Controller
from finimem.model.criterion import Average, Criterion
from finimem.model.problem import Problem
from finimem.views.text import share_text

STATES_SHOWN = 30
ANY, OTHER = "(any)", "(other)"
_NAMES_BEFORE_OTHER = 4
_FAINT = 1e-12
"""The weight of a visit that the criterion ignores, so that such visits still rank."""

Targets = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Move:
    """All the cases in which a state draws its successor from the same lottery.

    Attributes:
        cases: Observations; "action:observation" where the action matters too; `ANY` or `OTHER`.
        traffic: How often the move is made, for ranking only.
    """

    cases: tuple[str, ...]
    targets: Mapping[str, float]
    traffic: float


@dataclass(frozen=True)
class Node:
    """A memory state. `share` is its part of the steps, or None without a problem."""

    name: str
    start: float
    share: float | None
    actions: Mapping[str, float]
    verdict: str | None
    moves: tuple[Move, ...]


@dataclass(frozen=True)
class RuleGraph:
    """The states shown, in the rule's own order, and notes on those that are not."""

    nodes: tuple[Node, ...]
    notes: tuple[str, ...]


class Visits:
    """Where a rule spends its steps on a problem, weighed as the criterion weighs them.

    Attributes:
        shares: For each memory state that can occur, its part of the steps before the end.
        note: Names the criterion, for whatever shows the shares.
    """

    def __init__(self, problem: Problem, rule: Controller, criterion: Criterion | None) -> None:
        from finimem.chains.criteria import limit_occupancy, occupancy
        from finimem.chains.joint import joint_chain

        self._chain = chain = joint_chain(problem, rule)
        criterion = criterion or problem.criterion or Average()
        self.note = f"Shares of the steps are for the criterion: {criterion}."
        live = ~problem.is_terminal[chain.state]
        if isinstance(criterion, Average):
            lasting, passing = (part * live for part in limit_occupancy(chain))
            weight = lasting if lasting.any() else passing
        else:
            weight, passing = occupancy(chain, criterion) * live, np.zeros(chain.size)
        weight = weight / (weight.sum() or 1)
        self._weight = weight + _FAINT * (1 + passing) / (1 + passing.max())
        totals = np.bincount(chain.memory, weight)
        occurring = np.unique(chain.memory)
        self.ranked: Ints = occurring[np.argsort(-totals[occurring], kind="stable")]
        self.shares = {rule.states[state]: float(totals[state]) for state in occurring}

    def outcomes(self, state: int, action: int) -> dict[int, float]:
        """The observations that can follow, with a decision still to come, and their weights."""
        problem, here = self._chain.problem, self._chain.memory == state
        first_row = action * problem.n_states
        reached, weight = _spread(
            problem.transition, first_row + self._chain.state[here], self._weight[here]
        )
        live = ~problem.is_terminal[reached]
        seen, weight = _spread(problem.emission, first_row + reached[live], weight[live])
        return dict(zip(seen.tolist(), weight.tolist(), strict=True))


def rule_graph(
    controller: Controller, problem: Problem | None = None, criterion: Criterion | None = None
) -> RuleGraph:
    """The most visited states, or without a problem those nearest the start."""
    return moore_graph(*fitted_with_visits(controller, problem, criterion))


def fitted_with_visits(
    controller: Controller, problem: Problem | None, criterion: Criterion | None
) -> tuple[Controller, Visits | None]:
    require_kind(controller, Controller, "controller")
    require_kind(problem, Problem | None, "problem")
    if problem is None:
        return controller, None
    rule = controller.fitted_to(problem)
    return rule, Visits(problem, rule, criterion)


def moore_graph(rule: Controller, visits: Visits | None) -> RuleGraph:
    ranked = _by_distance(rule) if visits is None else visits.ranked
    shown, first = ranked[:STATES_SHOWN].tolist(), int(rule.start.argmax())
    if first not in shown:
        shown[-1] = first
    nodes = tuple(_node(rule, state, visits) for state in sorted(shown))
    notes = [visits.note] if visits else []
    if len(shown) < len(ranked):
        notes.append(selection_note(len(shown), len(ranked), [node.share for node in nodes]))
    if len(ranked) < rule.n_states:
        notes.append(
            f"Left out, as they never occur: {rule.n_states - len(ranked):,} "
            f"of {rule.n_states:,} states."
        )
    return RuleGraph(nodes, tuple(notes))


def selection_note(shown: int, total: int, shares: list[float | None]) -> str:
    if None in shares:
        return f"The first {shown} of {total:,} states, counting from the start."
    covered = share_text(sum(share or 0 for share in shares))
    return f"The {shown} most visited of {total:,} states. They take {covered} of the steps."


def _spread(table: Sparse, rows: Ints, weight: Floats) -> tuple[Ints, Floats]:
    """The columns that these rows reach, and the weight that arrives at each."""
    owner, entry = table.entries_of(rows)
    reached, position = np.unique(table.columns[entry], return_inverse=True)
    arriving = np.bincount(position, weight[owner] * table.weights[entry], len(reached))
    return reached, np.asarray(arriving, np.float64)


def _by_distance(rule: Controller) -> Ints:
    """Every state, nearest the start first. Other tables of a clocked rule may lead to the last."""
    index, weights = rule.moves()
    following = Sparse.from_entries(index[:, 0], index[:, 3], weights, (rule.n_states,) * 2)
    order = np.flatnonzero(rule.start).tolist()
    found = set(order)
    for state in order:
        new = [target for target in following.row(state) if target not in found]
        found.update(new)
        order.extend(new)
    return np.append(order, np.setdiff1d(np.arange(rule.n_states), order))


def _node(rule: Controller, state: int, visits: Visits | None) -> Node:
    name = rule.states[state]
    return Node(
        name=name,
        start=float(rule.start[state]),
        share=None if visits is None else visits.shares[name],
        actions={rule.actions[action]: chance for action, chance in rule.act.row(state).items()},
        verdict=rule.verdicts[state] if rule.verdicts else None,
        moves=_moves(rule, state, visits),
    )


def _moves(rule: Controller, state: int, visits: Visits | None) -> tuple[Move, ...]:
    after: dict[int, dict[str, Targets]] = defaultdict(dict)
    traffic: dict[Targets, float] = defaultdict(float)
    anything = dict.fromkeys(range(rule.n_observations), 1 / rule.n_observations)
    for branch, (action, chance) in enumerate(rule.act.row(state).items(), rule.act.starts[state]):
        for seen, weight in (visits.outcomes(state, action) if visits else anything).items():
            row = rule.update.row(branch * rule.n_observations + seen)
            targets = tuple((rule.states[target], p) for target, p in row.items())
            after[seen][rule.actions[action]] = targets
            traffic[targets] += chance * weight

    cases: dict[Targets, list[str]] = defaultdict(list)
    for seen, by_action in sorted(after.items()):
        observation = rule.observations[seen]
        if len(lotteries := set(by_action.values())) == 1:
            cases[lotteries.pop()].append(observation)
        else:
            for name, targets in by_action.items():
                cases[targets].append(f"{name}:{observation}")

    # A catch-all would also cover the moves that the rule leaves undefined.
    if cases.pop((), None) is None and cases:
        widest = max(cases, key=lambda targets: len(cases[targets]))
        if len(cases) == 1 and len(after) > 1:
            cases[widest] = [ANY]
        elif len(cases[widest]) > _NAMES_BEFORE_OTHER:
            del cases[widest]  # So that it comes last.
            cases[widest] = [OTHER]
    return tuple(Move(tuple(names), dict(to), traffic[to]) for to, names in cases.items())
