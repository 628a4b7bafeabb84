"""A policy graph, with its vectors, its occupancy and its score."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from finimem.chains.acceleration import history_rows
from finimem.chains.linear import strong_components
from finimem.model.arrays import Bools, Floats, Ints, Sparse, offsets, spans
from finimem.search.beliefs.backups import survey
from finimem.search.beliefs.nodes import Accuracy, Nodes, reckon, settle, stock
from finimem.search.beliefs.shelves import Shelves
from finimem.search.beliefs.space import Space
from finimem.search.budget import Budget
from finimem.search.dynamics import reward_range

_WINDOW = 5
_REDUCTION = 0.1
"""After a change, the vectors and the mass each shed all but this share of their residual."""
_LENIENCE, _ROUGH = 30, 0.1
"""Each may err by this many times the precision, up to that share: scores err by the product."""
_VAGUEST_MASS = 2.0
"""With a residual of more than this many leaks, the mass may have missed a trap."""
CALL_WORK = 4e4
"""What Python adds to each operation on a graph."""


@dataclass(frozen=True, eq=False)
class Setting:
    """What the graphs of one search share.

    Attributes:
        budget: Its `pause` ends the search for improvements; `stop` also cuts evaluation short.
        effort: Work not yet charged to the budget.
        precision: The relative error allowed in scores and vectors.
    """

    space: Space
    ceiling: Floats
    budget: Budget
    rng: np.random.Generator
    effort: Floats = field(default_factory=lambda: np.zeros(1))
    precision: Floats = field(default_factory=lambda: np.full(1, 1e-6))

    @cached_property
    def reward_limits(self) -> tuple[float, float]:
        reward = self.space.dynamics.reward
        return float(reward.min(initial=0)), float(reward.max(initial=0))

    @property
    def is_late(self) -> bool:
        return self.budget.is_late(self.effort[0])


class Survey(NamedTuple):
    """By [visited node, link]: the mass along the edge, its next best target, and the loss."""

    flows: Floats
    substitutes: Ints
    losses: Floats


class PolicyGraph:
    """Nodes with their vectors and occupancy. Nodes that are not visited are spare parts.

    Attributes:
        score: The value from the start, as something to maximise.
        doubt: How far the score may be out.
        weights: The discounted visits to each node.
        unrealised: What each node's edges add to the score, beyond what its vector says.
    """

    def __init__(
        self,
        setting: Setting,
        block: Ints,
        action: Ints,
        edges: Ints,
        values: Floats | None = None,
        root: int = 0,
        spare: int = 0,
    ) -> None:
        """`values` is a first guess. There is room to add `spare` nodes."""
        self.setting, self.root, space = setting, root, setting.space
        self.score, self.doubt, self.weights = -np.inf, 0.0, np.zeros(len(block))
        self._mass_error, self.unrealised = 1.0, np.empty(0)
        sizes, count = space.high - space.low, len(block)
        starts = offsets(sizes[block])
        width = max(len(space.dynamics.start), space.widest)
        room = (
            starts[-1]
            + spare * int(sizes[: len(sizes) - space.apart].max())
            + 8 * width * (spare > 0)
        )
        self.nodes = Nodes(
            block=_padded(block, spare),
            action=_padded(action, spare),
            edges=_padded(edges, spare),
            starts=_padded(starts, spare),
            values=np.zeros(room) if values is None else _padded(values, room - len(values)),
            mass=np.zeros(room),
            hits=np.zeros(count + spare),
            in_use=np.array([count]),
            anchor=np.zeros(len(sizes), np.int64),
            ceiling=setting.ceiling,
            baseline=np.zeros(width),
            by_state=np.ones((4, width)),
            by_link=np.zeros((2, space.widest), np.int64),
        )
        self.nodes.anchor[block[::-1]] = np.arange(count)[::-1]

    @property
    def count(self) -> int:
        return int(self.nodes.in_use[0])

    @property
    def visited(self) -> Ints:
        return np.flatnonzero(self.weights)

    @property
    def scale(self) -> float:
        """What "relative" is relative to."""
        return abs(self.score) + 1e-6 * reward_range(self.setting.space.dynamics)

    def _settle(self, error: float, reduction: float, guess: Floats | None = None) -> float:
        """Solve for the vectors or, from a `guess` of it, for the mass. Returns the residual."""
        space, count = self.setting.space, self.count
        edges = self.nodes.edges[:count].flatten()
        starts = np.arange(count + 1) * space.widest
        order, bounds = strong_components(Sparse.adopting(starts, edges, np.empty(0), count))
        rank = np.empty_like(order)
        rank[order] = np.arange(count)
        room = np.empty((4 + history_rows(_WINDOW), self.nodes.starts[count]))
        if forwards := guess is not None:
            room[0] = guess
            self.nodes.mass[: room.shape[1]] = 0
            self.nodes.mass[self.nodes.starts[self.root] :][: len(self.start)] = self.start
        leak = 1 - space.discount
        needed = _VAGUEST_MASS * leak if forwards else np.inf
        accuracy = Accuracy(max(needed, 1e-14), max(min(error, _ROUGH) * leak, 1e-14), reduction)
        stop = self.setting.budget.stop
        work, residual = settle(
            space, self.nodes, order, bounds, rank, forwards, accuracy, room, stop
        )
        # An accelerated iteration that is cut short can be far out, and the next starts from it.
        solved = (self.nodes.mass if forwards else self.nodes.values)[: room.shape[1]]
        low, high = (0.0, 1.0) if forwards else self.setting.reward_limits
        np.fmin(np.fmax(solved, low / leak, out=solved), high / leak, out=solved)
        self.setting.effort[0] += CALL_WORK + 4 * room.shape[1] + work
        return residual

    def _rescore(self) -> None:
        """The error of this score is that of the vectors times that of the mass."""
        setting = self.setting
        self.score = float(self.start_values(np.array([self.root]))[0])
        self.unrealised = np.zeros(self.count)
        setting.effort[0] += reckon(setting.space, self.nodes, self.visited, self.unrealised)
        self.score += float(self.unrealised.sum())
        self.doubt = float(setting.precision[0]) * abs(self.score)
        self.doubt += self._mass_error * float(np.abs(self.unrealised).sum())

    def revalue(self) -> None:
        """Bring the vectors and the score up to date with the edges."""
        self._settle(_LENIENCE * self.setting.precision[0], _REDUCTION)
        self._rescore()

    def reweigh(self, afresh: bool = False) -> None:
        """Bring the occupancy and the score up to date with the edges.

        It is rough, and has traces of the old occupancy, unless it is found `afresh`.
        """
        starts = self.nodes.starts[: self.count + 1]
        mass = self.nodes.mass[: starts[-1]]
        if afresh:
            residual = self._settle(_LENIENCE * self.setting.precision[0], 0.0, np.zeros(len(mass)))
        else:
            residual = self._settle(_ROUGH, _REDUCTION, mass)
        first = mass[starts[self.root] : starts[self.root + 1]]
        np.maximum(first, self.start, out=first)
        leak = 1 - self.setting.space.discount
        self._mass_error = min(
            residual / (leak * float(np.sqrt(np.square(mass).sum())) + 1e-300), 1.0
        )
        self.weights = np.add.reduceat(mass, starts[:-1])
        self._rescore()

    @property
    def start(self) -> Floats:
        space = self.setting.space
        return space.dynamics.start[space.low[space.origin] : space.high[space.origin]]

    def start_values(self, candidates: Ints) -> Floats:
        """The value of starting in each of these nodes of the start's block."""
        cells = self.nodes.starts[candidates, None] + np.arange(len(self.start))
        return np.asarray((self.nodes.values[cells] * self.start).sum(axis=1))

    def reroot(self, among: Ints | None = None) -> None:
        """Start in the best node."""
        among = np.arange(self.count) if among is None else among
        among = among[self.nodes.block[among] == self.setting.space.origin]
        self.root = int(among[self.start_values(among).argmax()])
        self.reweigh()

    def restart(self, among: Ints | None = None) -> None:
        """Solve for the vectors in full, and start in the best node."""
        self._settle(_LENIENCE * self.setting.precision[0], 0.0)
        self.reroot(among)

    def shelves(self, chosen: Ints, growth: int = 0) -> Shelves:
        """These nodes on shelves, where each block has room for `growth` more."""
        space = self.setting.space
        room = np.bincount(self.nodes.block[chosen], minlength=len(space.low)) + growth
        if space.apart:
            # The start's block overlaps the others, so it must be the first to set baselines.
            chosen = chosen[np.argsort(self.nodes.block[chosen] != space.origin, kind="stable")]
            room[space.origin] -= max(growth - 8, 0)
        shelves = Shelves.empty(space.high - space.low, room, self.setting.effort)
        stock(space, self.nodes, shelves, chosen)
        self.setting.effort[0] += CALL_WORK
        return shelves

    def survey(self, shelves: Shelves, wanted: Bools, sources: Ints) -> Survey:
        shape = (len(sources), self.setting.space.widest)
        found = Survey(np.zeros(shape), np.full(shape, -1), np.zeros(shape))
        survey(self.setting.space, self.nodes, shelves, sources, wanted, *found)
        return found

    def flows(self) -> Floats:
        """The mass along each edge of each visited node."""
        nothing = np.zeros(self.count, np.bool_)
        return self.survey(self.shelves(np.flatnonzero(nothing)), nothing, self.visited).flows

    def kept(self, wanted: Ints, spare: int = 0) -> Self:
        """A new graph of these nodes, the visited ones, one for each block, and what they need."""
        nodes, count = self.nodes, self.count
        keep = np.zeros(count, np.bool_)
        by_weight = np.argsort(np.pad(self.weights, (0, count - len(self.weights))), kind="stable")
        nodes.anchor[nodes.block[by_weight]] = by_weight
        fresh = np.concatenate((wanted, self.visited, nodes.anchor, [self.root]))
        while len(fresh):
            keep[fresh] = True
            fresh = np.unique(nodes.edges[fresh])
            fresh = fresh[~keep[fresh]]
        chosen, position = np.flatnonzero(keep), np.cumsum(keep) - 1
        cells = spans(nodes.starts[chosen], nodes.starts[chosen + 1] - nodes.starts[chosen])
        graph = type(self)(
            self.setting,
            nodes.block[chosen],
            nodes.action[chosen],
            position[nodes.edges[chosen]],
            nodes.values[cells],
            int(position[self.root]),
            spare,
        )
        graph.nodes.mass[: len(cells)] = nodes.mass[cells]
        graph.nodes.hits[: len(chosen)] = nodes.hits[chosen]
        graph.nodes.anchor[:] = position[nodes.anchor]
        graph.score, graph.doubt = self.score, self.doubt
        graph.weights = np.pad(self.weights, (0, count - len(self.weights)))[chosen]
        self.setting.effort[0] += 3 * CALL_WORK + 6 * len(cells)
        return graph


def _padded(array: NDArray[Any], extra: int) -> NDArray[Any]:
    longer = np.empty((len(array) + extra, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
