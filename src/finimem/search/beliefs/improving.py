"""Policy iteration on a graph of fixed size."""

from typing import NamedTuple

import numpy as np

from finimem.model.arrays import Floats, Ints
from finimem.search.beliefs.backups import propose
from finimem.search.beliefs.graph import PolicyGraph

_ATTEMPTS, _SINGLE_ATTEMPTS = 6, 3
_ALWAYS_IMPROVED = 100


class _Changes(NamedTuple):
    """New actions and edges for some nodes, the most promising first."""

    nodes: Ints
    actions: Ints
    edges: Ints

    def only(self, chosen: Ints) -> "_Changes":
        return _Changes(*(column[chosen] for column in self))


def converge(graph: PolicyGraph, rounds: int, spares: bool = False, enough: float = 0.0) -> None:
    """Back up the visited nodes at their own beliefs, until a round gains only `enough`.

    With `spares`, edges may lead to nodes not yet visited.
    """
    for _ in range(rounds):
        before = graph.score
        _apply_what_helps(graph, _proposed(graph, spares))
        if graph.score - before <= max(enough, 1e-9 * graph.scale) or graph.setting.is_late:
            break


def _proposed(graph: PolicyGraph, spares: bool) -> _Changes:
    setting, nodes, visited = graph.setting, graph.nodes, graph.visited
    shelves = graph.shelves(np.arange(graph.count) if spares else visited)
    if len(visited) > _ALWAYS_IMPROVED:  # Rarely visited nodes take turns.
        chance = graph.weights[visited] / graph.weights[visited].mean()
        visited = visited[setting.rng.random(len(visited)) < 2 * chance + 0.05]
    gains, actions, edges = np.zeros(len(visited)), nodes.action[visited], nodes.edges[visited]
    propose(setting.space, nodes, shelves, visited, gains, actions, edges, setting.budget.pause)
    differs = (actions != nodes.action[visited]) | (edges != nodes.edges[visited]).any(axis=1)
    ranked = np.argsort(-gains)
    ranked = ranked[differs[ranked] & (gains[ranked] > 1e-10 * graph.scale)]
    return _Changes(visited, actions, edges).only(ranked)


def _apply_what_helps(graph: PolicyGraph, changes: _Changes) -> None:
    """Gains are right only to first order, so changes that lose beside the others are dropped."""
    some = np.arange(len(changes.nodes))
    for _ in range(_ATTEMPTS):
        if len(some) < 2:
            break
        realised = _attempt(graph, changes.only(some))
        if realised is None or graph.setting.is_late:
            return
        helpful = some[realised > 0]
        halved = graph.setting.rng.permutation(some)[: len(some) // 2]
        some = helpful if 0 < len(helpful) < len(some) else halved
    for single in np.arange(len(changes.nodes))[:_SINGLE_ATTEMPTS, None]:
        if _attempt(graph, changes.only(single)) is None or graph.setting.is_late:
            return


def _attempt(graph: PolicyGraph, changes: _Changes) -> Floats | None:
    """Make the changes if they raise the score. If not, return what each would have gained."""
    nodes, chosen, end = graph.nodes, changes.nodes, graph.nodes.starts[graph.count]
    score, doubt, weights = graph.score, graph.doubt, graph.weights
    actions, edges = nodes.action[chosen], nodes.edges[chosen]
    mass, values = nodes.mass[:end].copy(), nodes.values[:end].copy()
    nodes.action[chosen], nodes.edges[chosen] = changes.actions, changes.edges
    graph.reweigh()
    realised = graph.unrealised[chosen]
    if graph.score > score:
        graph.revalue()
    if graph.score > score:
        return None
    graph.score, graph.doubt, graph.weights = score, doubt, weights
    nodes.action[chosen], nodes.edges[chosen] = actions, edges
    nodes.mass[:end], nodes.values[:end] = mass, values
    return realised
