"""A policy graph under improvement."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from finimem.chains.acceleration import history_rows
from finimem.chains.linear import strong_components
from finimem.model.arrays import Bools, Floats, Ints, Sparse, offsets, spans
from finimem.search.beliefs.folding import UNUSED, folded
from finimem.search.beliefs.improvements import propose, survey
from finimem.search.beliefs.nodes import Accuracy, Nodes, reckon, settle, stock
from finimem.search.beliefs.shelves import Shelves
from finimem.search.beliefs.space import TARGET, Space
from finimem.search.budget import Budget
from finimem.search.dynamics import OBSERVATION, reward_range

_WINDOW = 5
_REDUCTION = 0.1
"""After a change, the vectors and the mass each shed all but this share of their residual."""
_LENIENCE, _ROUGH = 30, 0.1
"""Each may err by this many times the precision, up to that share: scores err by the product."""
_VAGUEST_MASS = 2.0
"""With a residual of more than this many leaks, the mass may have missed a trap."""
_ATTEMPTS = 6
_ALWAYS_IMPROVED = 100
_CALL_WORK = 4e4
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


class Automaton(NamedTuple):
    """A deterministic Moore controller that starts in node 0, and its score."""

    action: Ints
    successor: Ints
    score: float

    @property
    def size(self) -> int:
        return len(self.action)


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

    @classmethod
    def simplest(cls, setting: Setting) -> Self:
        """Two nodes for each block and action: one repeats the action, and the other goes on as
        the ceiling advises one who knows only the latest observation. It starts by repeating."""
        space, n_actions = setting.space, len(setting.ceiling)
        count = len(space.low) * n_actions
        block, action = np.divmod(np.arange(2 * count) % count, n_actions)
        edges = np.repeat(np.arange(len(block))[:, None], space.widest, axis=1)
        node, column, link = _links_of(space, block, action)
        edges[node, column] = space.links[link, TARGET] * n_actions + action[node]
        cells = spans(
            action * len(space.dynamics.start) + space.low[block], (space.high - space.low)[block]
        )
        graph = cls(setting, block, action, edges, setting.ceiling.ravel()[cells])
        reactive = np.arange(count, 2 * count)
        advised = graph.survey(graph.shelves(reactive), np.ones(2 * count, np.bool_), reactive)
        graph.nodes.edges[reactive] = np.where(
            advised.substitutes < 0, edges[reactive], advised.substitutes
        )
        # From below, an iteration that is cut short does not flatter a rule.
        least = space.dynamics.reward.min(axis=1)[action] / (1 - space.discount)
        graph.nodes.values[:] = np.repeat(least, np.diff(graph.nodes.starts))
        graph.restart(among=np.arange(count))
        return graph

    @classmethod
    def of(cls, setting: Setting, automaton: Automaton) -> Self:
        """An automaton as a graph. The space must be undivided."""
        block = np.zeros(automaton.size, np.int64)
        edges = np.repeat(np.arange(automaton.size)[:, None], setting.space.widest, axis=1)
        node, column, link = _links_of(setting.space, block, automaton.action)
        following = automaton.successor[node, setting.space.links[link, OBSERVATION]]
        edges[node, column] = np.where(following == UNUSED, node, following)
        graph = cls(setting, block, automaton.action, edges)
        graph.restart()
        return graph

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
        self.setting.effort[0] += _CALL_WORK + 4 * room.shape[1] + work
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
        first, leak = (
            mass[starts[self.root] : starts[self.root + 1]],
            1 - self.setting.space.discount,
        )
        np.maximum(first, self.start, out=first)
        self._mass_error = min(residual / (leak * float(np.sqrt(np.square(mass).sum()))), 1.0)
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
        self.setting.effort[0] += _CALL_WORK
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

    def improve(self, spares: bool) -> float:
        """Back up every visited node at its own belief, and keep as much as raises the score.

        With `spares`, edges may lead to nodes not yet visited. Returns the gain.
        """
        nodes, visited, before = self.nodes, self.visited, self.score
        shelves = self.shelves(np.arange(self.count) if spares else visited)
        if len(visited) > _ALWAYS_IMPROVED:  # Rarely visited nodes take turns.
            chance = self.weights[visited] / self.weights[visited].mean()
            visited = visited[self.setting.rng.random(len(visited)) < 2 * chance + 0.05]
        old_actions, old_edges = nodes.action[visited], nodes.edges[visited]
        gains, actions, edges = np.zeros(len(visited)), old_actions.copy(), old_edges.copy()
        propose(
            self.setting.space,
            nodes,
            shelves,
            visited,
            gains,
            actions,
            edges,
            self.setting.budget.pause,
        )
        differs = (actions != old_actions) | (edges != old_edges).any(axis=1)
        ranked = np.argsort(-gains)
        ranked = ranked[differs[ranked] & (gains[ranked] > 1e-10 * self.scale)]
        if not len(ranked):
            return 0.0
        end = nodes.starts[self.count]
        weights, mass, values = self.weights, nodes.mass[:end].copy(), nodes.values[:end].copy()
        # The gains are right only to first order, so changes that clash are thinned out.
        some, singles = ranked, list(ranked[: 3 * (len(ranked) > 1), None])
        for attempt in count():
            nodes.action[visited[some]], nodes.edges[visited[some]] = actions[some], edges[some]
            self.reweigh()
            realised = self.unrealised[visited[some]]
            if self.score > before:
                self.revalue()
            if self.score > before:
                return self.score - before
            nodes.action[visited], nodes.edges[visited] = old_actions, old_edges
            self.score, self.weights = before, weights
            nodes.mass[:end], nodes.values[:end] = mass, values
            helpful = some[realised > 0]
            if len(helpful) in (0, len(some)):
                helpful = self.setting.rng.permutation(some)[: len(some) // 2]
            some = helpful
            if attempt + 1 >= _ATTEMPTS or len(some) < 2:
                if not singles:
                    break
                some = singles.pop(0)
            if self.setting.is_late:
                break
        return 0.0

    def converge(self, rounds: int, spares: bool = False, enough: float = 0.0) -> None:
        for _ in range(rounds):
            if self.improve(spares) <= max(enough, 1e-9 * self.scale) or self.setting.is_late:
                break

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
        self.setting.effort[0] += 3 * _CALL_WORK + 6 * len(cells)
        return graph

    def automaton(self, n_observations: int) -> Automaton:
        """The visited nodes, with those that never disagree merged."""
        self.reweigh(afresh=True)
        visited, flows, space = self.visited, self.flows(), self.setting.space
        ranked = np.argsort(-self.weights[visited], kind="stable")
        visited, flows = visited[ranked], flows[ranked]
        position = np.full(self.count, UNUSED)
        position[visited] = np.arange(len(visited))
        action = self.nodes.action[visited]
        node, column, link = _links_of(space, self.nodes.block[visited], action)
        successor = np.full((len(visited), n_observations), UNUSED)
        following = position[self.nodes.edges[visited[node], column]]
        successor[node, space.links[link, OBSERVATION]] = np.where(
            flows[node, column] > 0, following, UNUSED
        )
        self.setting.effort[0] += 3 * _CALL_WORK + 10 * len(visited) ** 2
        # Scores of different precision compete, so each counts only for what is sure.
        return Automaton(
            *folded(action, successor, int(position[self.root])), self.score - self.doubt
        )


def _links_of(space: Space, block: Ints, action: Ints) -> tuple[Ints, Ints, Ints]:
    """For every link of these nodes: the node, its column among the node's edges, and the link."""
    choice = block * len(space.dynamics.reward) + action
    first, counts = space.link_starts[choice], np.diff(space.link_starts)[choice]
    node, link = np.repeat(np.arange(len(block)), counts), spans(first, counts)
    return node, link - first[node], link


def _padded(array: NDArray[Any], extra: int) -> NDArray[Any]:
    longer = np.empty((len(array) + extra, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
