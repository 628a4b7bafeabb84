"""Turning controllers and automata into each other, and into starts for a class."""

import numpy as np

from finimem.model.arrays import Floats, Ints, Sparse
from finimem.model.controller import Controller
from finimem.model.controller_builders import controller_from_graph
from finimem.model.problem import Problem
from finimem.model.wiring import NOWHERE, Wiring
from finimem.search.beliefs.automata import Automaton
from finimem.search.beliefs.folding import UNUSED


def as_controller(problem: Problem, automaton: Automaton) -> Controller:
    """Moves that never occur stay put."""
    successor = _total(automaton)
    return controller_from_graph(automaton.action, successor, problem.actions, problem.observations)


def as_automaton(rule: Controller) -> Automaton:
    """The rule with each of its choices made the likeliest way, and its start moved to node 0."""
    branch = _likeliest(rule.act)
    move = _likeliest(rule.update).reshape(-1, rule.n_observations)[branch]
    order = np.argsort(-rule.start, kind="stable")
    position = np.append(np.argsort(order), UNUSED)
    successor = position[np.append(rule.update.columns, -1)[move]]
    return Automaton(rule.act.columns[branch][order], successor[order], -np.inf)


def moore_choices(wiring: Wiring, automaton: Automaton) -> Floats:
    """The automaton in a Moore class. Rows that it never uses are uniform."""
    nodes = np.arange(automaton.size)
    places = wiring.step_next[nodes * len(wiring.actions) + automaton.action]
    used = (places != NOWHERE) & (automaton.successor != UNUSED)
    places = np.append(nodes, places[used])
    return certain_choices(wiring, places, np.append(automaton.action, automaton.successor[used]))


def mealy_choices(wiring: Wiring, automaton: Automaton) -> Floats:
    """The automaton in a Mealy class, whose state stands for the node just left.

    If it has more nodes than the class has states, those with similar successors share one.
    """
    state, successor = _grouped(automaton.successor, wiring.size)
    option = state * len(wiring.actions) + automaton.action
    places = wiring.step_next.reshape(wiring.size, len(wiring.actions), -1).max(axis=1)
    places = places[: len(successor)]
    used = (places != NOWHERE) & (successor != UNUSED)
    return certain_choices(
        wiring, np.append(0, places[used]), option[np.append(0, successor[used])]
    )


def window_choices(wiring: Wiring, simpler: Wiring, choices: Floats) -> Floats:
    """A rule of a window class that cannot forget, in one whose windows are no shorter."""
    n, n_actions = wiring.n_memories, len(wiring.actions)
    # The first option of a forgetting rule's update is to record.
    recorded = np.append(np.arange(n), wiring.option_target[wiring.option_starts[n:-1]])
    same, fresh = np.zeros(n, np.int64), np.zeros(1, np.int64)
    seen = np.arange(n) == 0
    while len(fresh):
        own, other = (
            layout.step_next[
                layout.option_target[: layout.n_memories * n_actions].reshape(-1, n_actions)[at]
            ]
            for layout, at in ((wiring, fresh), (simpler, same[fresh]))
        )
        defined = (own != NOWHERE) & (other != NOWHERE)
        own, other = recorded[own[defined]], other[defined]
        same[own], fresh = other, np.unique(own[~seen[own]])
        seen[fresh] = True
    return np.append(choices.reshape(-1, n_actions)[same], np.tile((1.0, 0.0), wiring.n_places - n))


def _grouped(successor: Ints, count: int) -> tuple[Ints, Ints]:
    """A group for each node and the successors of each group. Earlier nodes count for more."""
    group, rows = np.arange(len(successor)), successor.copy()
    while len(rows) > count:
        known = rows != UNUSED
        clashes = ((rows[:, None] != rows) & known[:, None] & known).sum(axis=2)
        cost = np.where(
            np.tri(len(rows), k=-1) > 0, clashes / np.arange(3, len(rows) + 3)[:, None], np.inf
        )
        later, earlier = np.unravel_index(cost.argmin(), cost.shape)
        rows[earlier] = np.where(known[earlier], rows[earlier], rows[later])
        rows = np.delete(rows, later, axis=0)
        group = np.where(group == later, earlier, group - (group > later))
    return group, rows


def certain_choices(wiring: Wiring, places: Ints, options: Ints) -> Floats:
    """These options for certain at these places, and uniform rows elsewhere."""
    choices, rows = wiring.uniform_choices(), wiring.place_row[places]
    choices[np.isin(wiring.choice_row, rows)] = 0
    choices[wiring.row_starts[rows] + options] = 1
    return choices


def _total(automaton: Automaton) -> Ints:
    own = np.arange(automaton.size)[:, None]
    return np.where(automaton.successor == UNUSED, own, automaton.successor)


def _likeliest(table: Sparse) -> Ints:
    """Each row's heaviest entry, or -1 if it is empty."""
    entry = np.full(table.height, -1)
    order = np.argsort(table.weights, kind="stable")
    entry[table.rows[order]] = order
    return entry
