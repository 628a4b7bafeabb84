"""Policy graphs as plain automata and back, and the graph that a search starts from."""

from typing import NamedTuple

import numpy as np

from finimem.model.arrays import Ints, spans
from finimem.search.beliefs.folding import UNUSED, folded
from finimem.search.beliefs.graph import CALL_WORK, PolicyGraph, Setting
from finimem.search.beliefs.space import TARGET, Space
from finimem.search.dynamics import OBSERVATION


class Automaton(NamedTuple):
    """A deterministic Moore controller that starts in node 0, and its score."""

    action: Ints
    successor: Ints
    score: float

    @property
    def size(self) -> int:
        return len(self.action)


def automaton_of(graph: PolicyGraph, n_observations: int) -> Automaton:
    """The visited nodes, with those that never disagree merged."""
    graph.reweigh(afresh=True)
    nodes, space = graph.nodes, graph.setting.space
    ranked = np.argsort(-graph.weights[graph.visited], kind="stable")
    visited, flows = graph.visited[ranked], graph.flows()[ranked]
    position = np.full(graph.count, UNUSED)
    position[visited] = np.arange(len(visited))
    action = nodes.action[visited]
    node, column, link = _links_of(space, nodes.block[visited], action)
    successor = np.full((len(visited), n_observations), UNUSED)
    following = position[nodes.edges[visited[node], column]]
    successor[node, space.links[link, OBSERVATION]] = np.where(
        flows[node, column] > 0, following, UNUSED
    )
    graph.setting.effort[0] += 3 * CALL_WORK + 10 * len(visited) ** 2
    # Scores of different precision compete, so each counts only for what is sure.
    sure = graph.score - graph.doubt
    return Automaton(*folded(action, successor, int(position[graph.root])), sure)


def graph_of(setting: Setting, automaton: Automaton) -> PolicyGraph:
    """An automaton as a graph. The space must be undivided."""
    block = np.zeros(automaton.size, np.int64)
    edges = np.repeat(np.arange(automaton.size)[:, None], setting.space.widest, axis=1)
    node, column, link = _links_of(setting.space, block, automaton.action)
    following = automaton.successor[node, setting.space.links[link, OBSERVATION]]
    edges[node, column] = np.where(following == UNUSED, node, following)
    graph = PolicyGraph(setting, block, automaton.action, edges)
    graph.restart()
    return graph


def first_graph(setting: Setting) -> PolicyGraph:
    """Two nodes for each block and action, started in the best of the first kind.

    One repeats the action. The other goes on as the ceiling advises one who knows only the latest
    observation.
    """
    space, n_actions = setting.space, len(setting.ceiling)
    blind, reactive = np.arange(2 * len(space.low) * n_actions).reshape(2, -1)
    block, action = np.divmod(np.tile(blind, 2), n_actions)
    edges = np.repeat(np.arange(len(block))[:, None], space.widest, axis=1)
    node, column, link = _links_of(space, block, action)
    edges[node, column] = space.links[link, TARGET] * n_actions + action[node]
    sizes = (space.high - space.low)[block]
    cells = spans(action * len(space.dynamics.start) + space.low[block], sizes)
    graph = PolicyGraph(setting, block, action, edges, setting.ceiling.ravel()[cells])
    wanted = np.ones(len(block), np.bool_)
    advised = graph.survey(graph.shelves(reactive), wanted, reactive).substitutes
    graph.nodes.edges[reactive] = np.where(advised < 0, edges[reactive], advised)
    # From below, an iteration that is cut short does not flatter a rule.
    least = space.dynamics.reward.min(axis=1) / (1 - space.discount)
    graph.nodes.values[:] = np.repeat(least[action], sizes)
    graph.restart(among=blind)
    return graph


def _links_of(space: Space, block: Ints, action: Ints) -> tuple[Ints, Ints, Ints]:
    """For every link of these nodes: the node, its column among the node's edges, and the link."""
    choice = block * len(space.dynamics.reward) + action
    first, counts = space.link_starts[choice], np.diff(space.link_starts)[choice]
    node, link = np.repeat(np.arange(len(block)), counts), spans(first, counts)
    return node, link - first[node], link
