"""Values and occupancies of a joint chain under each criterion."""

import numpy as np

from finimem.chains.horizon import horizon_sum
from finimem.chains.joint import JointChain
from finimem.chains.linear import EndingChain
from finimem.chains.long_run import LongRun
from finimem.model.arrays import Floats, Sparse
from finimem.model.criterion import Average, Criterion, Discounted

_HALVES = 2
"""Transitions of the chain's graph in one step."""


def values(chain: JointChain, rewards: Floats, criterion: Criterion) -> Floats:
    """The value from each joint state, for each row of rewards."""
    if isinstance(criterion, Discounted):
        return _discounted(chain, criterion).totals(chain.on_nodes(rewards))[:, chain.nodes]
    if isinstance(criterion, Average):
        return _HALVES * LongRun(chain.graph).gains(chain.on_nodes(rewards))[:, chain.nodes]
    return horizon_sum(chain, rewards, criterion, transposed=False)


def occupancy(chain: JointChain, criterion: Criterion) -> Floats:
    """The weight that the criterion puts on each joint state: its value is occupancy · reward."""
    if isinstance(criterion, Discounted):
        visits = _discounted(chain, criterion).visits(chain.on_nodes(chain.start[None]))
        return visits.take(chain.nodes).clip(min=0)
    if isinstance(criterion, Average):
        return limit_occupancy(chain)[0]
    return horizon_sum(chain, chain.start[None], criterion, transposed=True).ravel()


def limit_occupancy(chain: JointChain) -> tuple[Floats, Floats]:
    """Each joint state's long-run share of the steps, and its expected visits if transient."""
    share, visits = LongRun(chain.graph).occupancy(chain.on_nodes(chain.start[None])[0])
    return _HALVES * share[chain.nodes], visits[chain.nodes]


def _discounted(chain: JointChain, criterion: Discounted) -> EndingChain:
    graph, lengths = chain.graph, chain.graph.lengths
    kept = np.ones(graph.height)
    kept[chain.nodes] = criterion.discount
    kept[lengths == 0] = 0
    weights = graph.weights * np.repeat(kept, lengths)
    matrix = Sparse.adopting(graph.starts, graph.columns, weights, graph.width)
    return EndingChain(matrix, 1 - kept, _HALVES / (1 - criterion.discount))
