"""The total by which rewards exceed their long-run average."""

import numpy as np

from finimem.chains.criteria import values
from finimem.chains.joint import JointChain
from finimem.chains.linear import EndingChain
from finimem.chains.long_run import LongRun
from finimem.model.arrays import Floats, Sparse
from finimem.model.criterion import Average


def gain_and_bias(chain: JointChain, reward: Floats) -> Floats:
    """The rows g = P*r and h, with (I − P)h = r − g and P*h = 0, where P* is the limit of P.

    The discounted value is g / (1 − δ) + h + O(1 − δ). In a chain that ends, h is the total reward.
    """
    graph, long_run = chain.graph, LongRun(chain.graph)
    gain = values(chain, reward[None], Average())
    busiest = np.argsort(-long_run.stationary)[: np.count_nonzero(long_run.stationary)]
    anchors = busiest[np.unique(long_run.component[busiest], return_index=True)[1]]
    cut = np.isin(graph.columns, anchors)
    until_anchor = EndingChain(
        Sparse.from_entries(graph.rows, graph.columns, graph.weights * ~cut, (graph.height,) * 2),
        graph.row_sums(graph.weights * cut) + (graph.lengths == 0),
    )
    excess = until_anchor.totals(chain.on_nodes(reward - gain))[:, chain.nodes]
    return np.vstack((gain, excess - values(chain, excess, Average())))
