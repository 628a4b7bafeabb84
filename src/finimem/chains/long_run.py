"""Long-run behaviour of a chain with any number of recurrent classes, periodic or not.

Each class is cut open at one node. The visits between two returns there, normalised, are its
stationary law, and the same cut chain gives the chances of ending in each class.
"""

from functools import cached_property

import numpy as np

from finimem.chains.linear import EndingChain, strong_components
from finimem.errors import NotConvergedError
from finimem.model.arrays import Floats, Ints, Sparse

_FAINT_LEAK = 1e-290
"""Keeps visits finite when the cut falls on a node whose weight is below the range of floats."""


class LongRun:
    """The limits of a chain whose rows sum to 1, or are empty where it ends."""

    def __init__(self, graph: Sparse) -> None:
        order, bounds = strong_components(graph)
        self.component = np.empty(graph.height, np.int64)
        self.component[order] = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        source, dead_end = graph.rows, graph.lengths == 0
        is_open = np.zeros(len(bounds) - 1, np.bool_)
        is_open[self.component[source[self.component[source] != self.component[graph.columns]]]] = 1
        is_open[self.component[dead_end]] = True
        self.recurrent = ~is_open[self.component]
        self._anchors = self._busiest_nodes(graph)

        is_anchor = np.zeros(graph.height, np.bool_)
        is_anchor[self._anchors] = True
        # Edges into a recurrent class from outside, and into its anchor, end the cut chain.
        self._entering = self.recurrent[graph.columns] & ~self.recurrent[source]
        cut = self._entering | is_anchor[graph.columns]
        self._graph, self._source = graph, source
        self._cut_chain = EndingChain(
            Sparse.from_entries(
                source[~cut], graph.columns[~cut], graph.weights[~cut], (graph.height,) * 2
            ),
            graph.row_sums(graph.weights * cut) + dead_end + _FAINT_LEAK,
        )

    def _busiest_nodes(self, graph: Sparse) -> Ints:
        """One often visited node of each class, which keeps the returns to it short."""
        mass, source = self.recurrent.astype(np.float64), graph.rows
        for _ in range(20 if graph.height > 1000 else 0):
            mass += np.bincount(graph.columns, graph.weights * mass[source], graph.height)
        ranked = np.argsort(-mass, kind="stable")[: np.count_nonzero(self.recurrent)]
        return ranked[np.unique(self.component[ranked], return_index=True)[1]]

    @cached_property
    def stationary(self) -> Floats:
        """Each recurrent class's stationary law, side by side; 0 elsewhere."""
        start = np.zeros((1, self._graph.height))
        start[0, self._anchors] = 1
        visits = np.maximum(self._cut_chain.visits(start)[0], 0)
        totals = np.bincount(self.component, visits)[self.component]
        return np.where(self.recurrent, visits / np.where(self.recurrent, totals, 1), 0.0)

    def gains(self, rewards: Floats) -> Floats:
        """The average reward per transition from each node, for each row of rewards."""
        graph, transient = self._graph, ~self.recurrent
        gains = np.array(
            [np.bincount(self.component, self.stationary * row)[self.component] for row in rewards]
        )
        if transient.any():
            entering = graph.weights * self._entering
            inflow = [graph.row_sums(entering * row[graph.columns]) for row in gains]
            totals = self._cut_chain.totals(np.array([*inflow, transient * 1.0]))
            _require_escape(totals[-1])
            gains[:, transient] = totals[:-1, transient]
        return np.asarray(gains, np.float64)

    def occupancy(self, start: Floats) -> tuple[Floats, Floats]:
        """The long-run share of each node, and the expected visits to each transient one."""
        graph = self._graph
        visits = np.maximum(self._cut_chain.visits((start * ~self.recurrent)[None])[0], 0)
        _require_escape(visits)
        flow = visits[self._source] * graph.weights * self._entering
        arrivals = start + np.bincount(graph.columns, flow, graph.height)
        return self.stationary * np.bincount(self.component, arrivals)[self.component], visits


def _require_escape(steps: Floats) -> None:
    if steps.max() * _FAINT_LEAK > 1e-12:
        raise NotConvergedError(
            "the rule takes over 1e278 steps to settle, which is beyond floating point"
        )
