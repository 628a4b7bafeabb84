"""Growing a policy graph: new nodes from simulated beliefs and from its own edges."""

from collections.abc import Iterator

import numpy as np

from finimem.model.arrays import Floats, Ints
from finimem.search.beliefs.backups import offer
from finimem.search.beliefs.graph import PolicyGraph
from finimem.search.beliefs.improving import converge
from finimem.search.beliefs.points import Points
from finimem.search.beliefs.shelves import Shelves, leaders
from finimem.search.beliefs.shrinking import thinned
from finimem.search.beliefs.trials import TRIAL_DRAWS, along_edges, along_lead, along_trial

_HABITS = np.array(
    [
        [0.95, 0.0, 0.0, 0.05],
        [0.7, 0.1, 0.1, 0.1],
        [0.0, 1.0, 0.0, 0.0],
        [0.0, 0.6, 0.0, 0.4],
        [0.0, 0.0, 0.8, 0.2],
        [0.4, 0.4, 0.0, 0.2],
    ]
)
"""Mixtures of the ways to act in a trial; see `along_trial`."""
_LONGEST_TRIAL = 200
_FROM_LEADS, _FROM_START = 0.4, 0.6
_LEAST_SPARES = 40
_LEAST_TRIAL_WORK, _TRIAL_WORK = 5e5, 4e4
_THRIFT = 0.25
"""The share of a round's gain that may be spent on removing nodes."""
_PRICE = 1e-6
"""The share of the score that a new node must gain for its belief."""


def grown(graph: PolicyGraph, leads: Points | None) -> PolicyGraph:
    """One round of growth.

    `leads` are the upper bound's points, if it has any and they are on the graph's blocks.
    """
    before = graph.score
    graph = enriched(graph, leads)
    converge(graph, 3, spares=True)
    gain = graph.score - before
    graph.setting.precision[0] = np.clip(0.01 * gain / graph.scale, 1e-7, 1e-2)
    allowed = _THRIFT * gain + 1e-10 * graph.scale
    return thinned(graph, allowed, graph.score - 2 * allowed, _useful_spares(graph)) or graph


def enriched(graph: PolicyGraph, leads: Points | None = None) -> PolicyGraph:
    """The graph with spare nodes, made for the beliefs that it meets or nearly meets."""
    n_visited, n_blocks = len(graph.visited), len(graph.setting.space.low)
    extra = n_visited + 100 + min(20 * n_blocks, 3000)
    graph = graph.kept(_useful_spares(graph), spare=extra)
    graph.nodes.hits[:] /= 2
    setting, flows = graph.setting, graph.flows()
    growth = min(extra, 100 + 8 * extra // n_blocks if n_blocks < 1000 else 8)
    shelves, began = graph.shelves(np.arange(graph.count), growth), setting.effort[0]
    space, nodes, price = setting.space, graph.nodes, _PRICE * graph.scale

    for beliefs, blocks in _heavy_edges(graph, flows):
        offer(space, nodes, shelves, beliefs, blocks, price, setting.budget.pause)
    allowance = max(setting.effort[0] - began, _LEAST_TRIAL_WORK, 30 * nodes.starts[graph.count])
    until = setting.effort[0] + allowance
    for beliefs, blocks in _trials(graph, shelves, leads):
        offer(space, nodes, shelves, beliefs, blocks, price, setting.budget.pause)
        setting.effort[0] += _TRIAL_WORK
        if setting.effort[0] > until or graph.count == len(nodes.block) or setting.is_late:
            break
    graph.reroot()
    return graph


def _heavy_edges(graph: PolicyGraph, flows: Floats) -> Iterator[tuple[Floats, Ints]]:
    """The beliefs along edges: heavy ones first, but with noise so that light ones have a turn."""
    space, visited = graph.setting.space, graph.visited
    priority = (flows / graph.setting.rng.exponential(size=flows.shape)).ravel()
    heavy = np.argsort(-priority)[: min(len(visited) // 2 + 10, np.count_nonzero(priority))]
    for first in range(0, len(heavy), _LONGEST_TRIAL):
        source, link = np.divmod(heavy[first : first + _LONGEST_TRIAL][::-1], flows.shape[1])
        beliefs, blocks = np.empty((len(link), len(space.dynamics.start))), np.empty_like(link)
        along_edges(space, graph.nodes, visited[source], link, beliefs, blocks)
        yield beliefs, blocks


def _trials(
    graph: PolicyGraph, shelves: Shelves, leads: Points | None
) -> Iterator[tuple[Floats, Ints]]:
    """Endless runs of beliefs: from the start, from a node's occupancy, or along the bound."""
    space, nodes, rng = graph.setting.space, graph.nodes, graph.setting.rng
    longest = int(min(2 / (1 - space.discount) + 2, _LONGEST_TRIAL))
    beliefs = np.empty((longest + 1, len(space.dynamics.start)))
    blocks, running = np.empty(longest + 1, np.int64), np.cumsum(graph.weights)
    while True:
        if leads is not None and rng.random() < _FROM_LEADS:
            count = along_lead(space, leads, rng.random(longest), beliefs, blocks)
        else:
            blocks[0], first = space.origin, graph.start
            if rng.random() > _FROM_START:
                node = np.searchsorted(running, rng.random() * running[-1], "right")
                blocks[0] = nodes.block[node]
                first = nodes.mass[nodes.starts[node] : nodes.starts[node + 1]]
            beliefs[0, : len(first)] = first / first.sum()
            draws = rng.random((rng.integers(1, longest + 1), TRIAL_DRAWS))
            habits = _HABITS[rng.integers(len(_HABITS))]
            count = along_trial(space, nodes, shelves, draws, habits, beliefs, blocks)
        yield beliefs[:count], blocks[:count]


def _useful_spares(graph: PolicyGraph) -> Ints:
    """In each block, the unvisited nodes that were most often the best for some belief."""
    count, n_blocks = graph.count, len(graph.setting.space.low)
    block, hits = graph.nodes.block[:count], graph.nodes.hits[:count].copy()
    hits[graph.visited] = 0
    quota = _LEAST_SPARES + np.bincount(block[graph.visited], minlength=n_blocks)
    spares = leaders(block, hits, quota)
    return spares[hits[spares] > 0.1]
