"""Growing a policy graph: new nodes from simulated beliefs and from its own edges."""

import numpy as np

from finimem.model.arrays import Ints
from finimem.search.beliefs.graph import PolicyGraph
from finimem.search.beliefs.improvements import TRIAL_DRAWS, run_trial, split
from finimem.search.beliefs.leads import follow_lead
from finimem.search.beliefs.points import Points
from finimem.search.beliefs.shelves import Shelves, leaders
from finimem.search.beliefs.shrinking import thinned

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
"""Mixtures of the ways to act in a trial; see `run_trial`."""
_LONGEST_TRIAL = 200
_FROM_LEADS, _FROM_START = 0.4, 0.6
_LEAST_SPARES = 40
_LEAST_TRIAL_WORK = 5e5
_THRIFT = 0.25
"""The share of a round's gain that may be spent on removing nodes."""
_PRICE = 1e-6
"""The share of the score that a new node must gain for its belief."""


def grown(graph: PolicyGraph, leads: Points | None) -> PolicyGraph:
    """One round of growth. The score does not fall.

    `leads` are the upper bound's points, if it has any and they are on the graph's blocks.
    """
    before = graph.score
    graph = enriched(graph, leads)
    graph.converge(3, spares=True)
    gain = graph.score - before
    graph.setting.precision[0] = np.clip(0.01 * gain / graph.scale, 1e-7, 1e-3)
    allowed = _THRIFT * gain + 1e-10 * graph.scale
    return thinned(graph, allowed, graph.score - 2 * allowed, _useful_spares(graph)) or graph


def enriched(graph: PolicyGraph, leads: Points | None = None) -> PolicyGraph:
    """The graph with spare nodes, made for the beliefs that it meets or nearly meets."""
    n_visited, n_blocks = len(graph.visited), len(graph.setting.space.low)
    extra = n_visited + 100 + min(20 * n_blocks, 3000)
    graph = graph.kept(_useful_spares(graph), spare=extra)
    graph.nodes.hits[:] /= 2
    effort, flows, visited = graph.setting.effort, graph.flows(), graph.visited
    growth = min(extra, 100 + 8 * extra // n_blocks if n_blocks < 1000 else 8)
    shelves = graph.shelves(np.arange(graph.count), growth)
    price = _PRICE * graph.scale

    began = effort[0]
    # Heavy edges first, but with noise, so that light ones have their turn.
    priority = (flows / graph.setting.rng.exponential(size=flows.shape)).ravel()
    heavy = np.argsort(-priority)[: min(n_visited // 2 + 10, np.count_nonzero(priority))]
    source, link = np.divmod(heavy, flows.shape[1])
    split(
        graph.setting.space, graph.nodes, shelves, visited[source], link, price, graph.setting.pause
    )
    allowance = max(effort[0] - began, _LEAST_TRIAL_WORK, 30 * graph.nodes.starts[graph.count])
    _run_trials(graph, shelves, leads, price, effort[0] + allowance)
    graph.reroot()
    return graph


def _run_trials(
    graph: PolicyGraph, shelves: Shelves, leads: Points | None, price: float, until: float
) -> None:
    space, nodes, effort = graph.setting.space, graph.nodes, graph.setting.effort
    rng = graph.setting.rng
    longest = int(min(2 / (1 - space.discount) + 2, _LONGEST_TRIAL))
    path = np.empty((longest + 1, len(space.dynamics.start)))
    blocks, running = np.empty(longest + 1, np.int64), np.cumsum(graph.weights)
    while effort[0] < until and graph.count < len(nodes.block) and not graph.setting.pause[0]:
        effort[0] += 2e4
        if leads is not None and rng.random() < _FROM_LEADS:
            follow_lead(space, nodes, shelves, leads, rng.random(longest), price, blocks)
            continue
        block, belief = space.origin, graph.start
        if rng.random() > _FROM_START:
            node = np.searchsorted(running, rng.random() * running[-1], "right")
            block, belief = (
                nodes.block[node],
                nodes.mass[nodes.starts[node] : nodes.starts[node + 1]],
            )
        draws = rng.random((rng.integers(1, longest + 1), TRIAL_DRAWS))
        habits = _HABITS[rng.integers(len(_HABITS))]
        run_trial(
            space, nodes, shelves, block, belief / belief.sum(), draws, habits, price, path, blocks
        )


def _useful_spares(graph: PolicyGraph) -> Ints:
    """In each block, the unvisited nodes that were most often the best for some belief."""
    count, n_blocks = graph.count, len(graph.setting.space.low)
    block, hits = graph.nodes.block[:count], graph.nodes.hits[:count].copy()
    hits[graph.visited] = 0
    quota = _LEAST_SPARES + np.bincount(block[graph.visited], minlength=n_blocks)
    spares = leaders(block, hits, quota)
    return spares[hits[spares] > 0.1]
