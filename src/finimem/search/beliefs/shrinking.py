"""Removing the nodes that a policy graph misses least."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from finimem.model.arrays import Floats, Ints
from finimem.search.beliefs.graph import PolicyGraph

_ATTEMPTS = 3
_RUINOUS = 0.25
"""Attempts go on while each has lost this share of the score, which is seldom won back."""


def thinned(
    graph: PolicyGraph, allowed: float, floor: float, spares: Ints | None = None
) -> PolicyGraph | None:
    """Without nodes whose first-order losses add up to `allowed`, if it still scores `floor`."""
    doomed, losses = _cheapest_nodes(graph)
    doomed = doomed[np.cumsum(losses) <= allowed]
    options = islice(_attempts(graph, doomed, spares), _ATTEMPTS)
    return next((option for option in options if option.score >= floor), None)


def reduced(graph: PolicyGraph, count: int, noise: float) -> PolicyGraph | None:
    """Without about `count` nodes, chosen by their losses times noise; None if none can go."""
    doomed, losses = _cheapest_nodes(graph)
    if not len(doomed):
        return None
    ranked = np.argsort(losses * np.exp(noise * graph.setting.rng.normal(size=len(losses))))
    doomed, losses = doomed[ranked], losses[ranked]
    count = min(count, max(len(doomed) * 3 // 4, 1))  # The dearest stay, however great the hurry.
    options = (
        _attempts(graph, doomed[:count])
        if count > 2
        else (_without(graph, doomed[at : at + 1])[0] for at in range(min(len(doomed), 4)))
    )
    expected, tried = 2 * losses[:count].sum() + 1e-5 * graph.scale, []
    for option in options:
        loss = graph.score - option.score
        ruinous = loss + option.doubt > _RUINOUS * graph.scale + graph.doubt
        if (loss <= expected and not ruinous) or graph.setting.budget.stop[0]:
            return option
        tried.append((ruinous, loss / max(len(graph.visited) - len(option.visited), 0.1), option))
        if count > 2 and len(tried) >= _ATTEMPTS and not ruinous:
            break
    return min(tried, key=lambda outcome: outcome[:2])[2]


def _attempts(
    graph: PolicyGraph, doomed: Ints, spares: Ints | None = None
) -> Iterator[PolicyGraph]:
    """Without these nodes; then again, but sparing those that were missed more than expected."""
    while len(doomed):
        smaller, surprises = _without(graph, doomed, spares)
        yield smaller
        ranked = np.argsort(surprises, kind="stable")
        harmless = np.count_nonzero(np.cumsum(surprises[ranked]) <= 0.1 * surprises.sum())
        doomed = doomed[ranked[: np.clip(harmless, len(doomed) // 3, len(doomed) * 5 // 6)]]


def _cheapest_nodes(graph: PolicyGraph) -> tuple[Ints, Floats]:
    """Visited nodes that can go together, cheapest first, with the first-order loss of each.

    A node that takes over from one that goes must stay.
    """
    visited, count = graph.visited, graph.count
    found = graph.survey(graph.shelves(visited), np.ones(count, np.bool_), visited)
    targets = graph.nodes.edges[visited]
    # A node's edges to itself go with it.
    used = (found.flows > 0) & (targets != visited[:, None])
    by_flow = np.argsort(found.flows[used], kind="stable")
    heir = np.full(count, -1)
    heir[targets[used][by_flow]] = found.substitutes[used][by_flow]
    loss = np.bincount(targets[used], np.maximum(found.losses[used], 0), count).astype(np.float64)
    if len(graph.setting.space.low) == 1:
        _add_sole_earnings(graph, loss)
    rivals = visited[graph.nodes.block[visited] == graph.nodes.block[graph.root]]
    rivals = rivals[rivals != graph.root]
    if len(rivals):
        values = graph.start_values(rivals)
        heir[graph.root] = rivals[values.argmax()]
        loss[graph.root] += max(graph.score - values.max(), 0)
    else:
        heir[graph.root] = -1
    ranked = visited[np.argsort(loss[visited], kind="stable")]
    going: dict[int, None] = {}
    staying = set()
    for node, successor in zip(ranked.tolist(), heir[ranked].tolist(), strict=True):
        if successor >= 0 and node not in staying and successor not in going:
            going[node] = None
            staying.add(successor)
    order = np.array(list(going), np.int64)
    return order, loss[order]


def _add_sole_earnings(graph: PolicyGraph, loss: Floats) -> None:
    """The last node with an action is worth at least what no other action would pay there.

    To first order its heir can always come back to it, so it would seem to cost only a delay.
    """
    nodes, visited, reward = graph.nodes, graph.visited, graph.setting.space.dynamics.reward
    actions, first, counts = np.unique(nodes.action[visited], return_index=True, return_counts=True)
    for node in visited[first[counts == 1]] if len(actions) > 1 else ():
        paid = reward[actions] @ nodes.mass[nodes.starts[node] : nodes.starts[node + 1]]
        own = actions == nodes.action[node]
        loss[node] = max(loss[node], paid[own][0] - paid[~own].max())


def _without(
    graph: PolicyGraph, doomed: Ints, spares: Ints | None = None
) -> tuple[PolicyGraph, Floats]:
    """A new graph in which every edge to these nodes leads to the best other visited node, and by
    how much the loss of each node exceeds its first-order estimate.

    `spares` are unvisited nodes to keep in it.
    """
    graph = graph.kept(np.arange(graph.count))
    nodes, visited, stays = graph.nodes, graph.visited, np.zeros(graph.count, np.bool_)
    stays[visited] = True
    stays[doomed] = False
    staying = np.flatnonzero(stays)
    found = graph.survey(graph.shelves(staying), ~stays, staying)
    targets = nodes.edges[staying]
    nodes.edges[staying] = np.where(found.substitutes >= 0, found.substitutes, targets)
    if stays[graph.root]:
        graph.reweigh()
    else:
        graph.reroot(staying)
    # What a node loses beyond its estimate is shared among the edges that it had to move.
    expected = found.losses.clip(0, graph.scale)
    expected += 1e-9 * graph.scale * found.flows * ~stays[targets]
    total = expected.sum(axis=1, keepdims=True)
    excess = np.maximum(-graph.unrealised[staying, None] - total, 0)
    blame = excess * (expected / np.where(total > 0, total, 1))
    surprises = np.bincount(targets.ravel(), blame.ravel(), graph.count)[doomed]
    graph = graph.kept(np.empty(0, np.int64) if spares is None else spares)
    graph.revalue()
    return graph, np.asarray(surprises, np.float64)
