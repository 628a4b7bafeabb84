"""An upper bound on what any rule can achieve, however much it remembers."""

import numpy as np

from finimem.model.arrays import Bools
from finimem.search.beliefs.graph import PolicyGraph, Setting
from finimem.search.beliefs.points import POINTS, Points, tighten
from finimem.search.beliefs.shelves import Shelves, leaders

_MOST_NUMBERS = 30_000_000
"""In each of the stores of beliefs, bounds and slots. Untouched room costs no memory."""
_LONGEST_TRIAL = 400
_MOST_GUIDES = 300
_MOST_SHELVED = 3000


class UpperBound:
    """Heuristic search over beliefs, in the manner of HSVI, that can be stopped and resumed."""

    def __init__(self, setting: Setting, rng: np.random.Generator) -> None:
        self._setting, self._rng, self._effort = setting, rng, np.zeros(1)
        space, n_actions = setting.space, len(setting.ceiling)
        n_states = len(space.dynamics.start)
        room = min(_MOST_NUMBERS // (4 * n_actions), 1_000_000)
        self.points = Points(
            block=np.empty(room, np.int64),
            starts=np.zeros(room + 1, np.int64),
            beliefs=np.empty(min(room * n_states, _MOST_NUMBERS * 2)),
            value=np.zeros(room),
            bounds=np.empty((room, n_actions)),
            rewards=np.empty((room, n_actions)),
            first_slot=np.empty((room, n_actions), np.int64),
            split_at=np.empty((room, n_actions), np.int64),
            used_at=np.empty(room, np.int64),
            position=np.empty(room, np.int64),
            credit=np.empty(0),
            terms=np.empty((_MOST_NUMBERS // 6, 6)),
            pointers=np.empty((_MOST_NUMBERS // 6, 2), np.int64),
            corner=setting.ceiling.max(axis=0),
            corner_point=np.full(n_states, -1),
            counts=np.zeros(3, np.int64),
            by_state=np.zeros((4, max(n_states, space.widest))),
        )

    @property
    def score(self) -> float:
        """The bound, as something to maximise, with an allowance for rounding."""
        space, points = self._setting.space, self.points
        start = space.dynamics.start
        bound = (self._setting.ceiling @ start).max()
        if points.counts[POINTS]:
            bound = min(bound, points.value[0] * start.sum())
        largest = np.abs(space.dynamics.reward).max() / (1 - space.discount)
        return float(bound + 1e-14 * largest / (1 - space.discount))

    def tighten(self, graph: PolicyGraph, known: float, allowance: float, stop: Bools) -> float:
        """Spend about `allowance`, and return the work done. `known` is the best score attained."""
        space, began = self._setting.space, self._effort[0]
        count = int(self.points.counts[POINTS])
        block, sizes = self.points.block[:count], space.high - space.low
        shelved = leaders(block, self.points.used_at[:count], _MOST_SHELVED)
        counts = np.bincount(block[shelved], minlength=len(sizes))
        room = counts + counts // 2 + min(200, 4 + 10**7 // len(space.dynamics.start) // 10)
        room[space.origin] *= not space.apart
        shelves = Shelves.empty(sizes, room, self._effort)
        self.points.position[:count] = -1
        points = self.points._replace(credit=np.empty(room.sum()))
        worth = graph.nodes.hits[: graph.count] + 1e6 * np.pad(
            graph.weights, (0, graph.count - len(graph.weights))
        )
        guides = leaders(graph.nodes.block[: graph.count], worth, _MOST_GUIDES)
        lower = graph.shelves(guides)._replace(effort=self._effort)
        # The search notes which nodes it uses, but must not sway the graph's own growth.
        nodes = graph.nodes._replace(hits=np.zeros(graph.count))
        path = np.empty(int(min(20 / (1 - space.discount), _LONGEST_TRIAL)), np.int64)
        gap, draws = max(self.score - known, 0.0), self._rng.random(20_011 + len(path) + 3)
        tighten(space, points, shelves, nodes, lower, shelved, gap, draws, allowance, path, stop)
        return float(self._effort[0] - began + 3e5 + 100 * count)
