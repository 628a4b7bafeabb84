"""Deterministic Moore controllers of every size, from one large policy graph."""

from dataclasses import replace

import numpy as np

from finimem.model.arrays import Floats
from finimem.model.problem import Problem
from finimem.search.beliefs.automata import Automaton, automaton_of, first_graph, graph_of
from finimem.search.beliefs.graph import PolicyGraph, Setting
from finimem.search.beliefs.growth import enriched, grown
from finimem.search.beliefs.improving import converge
from finimem.search.beliefs.informed import informed_bound
from finimem.search.beliefs.shrinking import reduced, thinned
from finimem.search.beliefs.space import space_of, undivided
from finimem.search.beliefs.upper import UpperBound
from finimem.search.budget import Budget

CLOSED = 1e-7
"""The share of the value within which a bound is taken to meet it."""
_LARGEST_UNDIVIDED = 250_000
"""Nodes times states, up to which every node is given a vector over all states."""
_MOST_NODES, _MOST_VALUES = 5000, 3_000_000
_BOUND_PER_GROWTH, _BOUND_PER_IDLING = 0.3, 2.0
_SLUGGISH, _DEAR_ROUND = 0.035, 0.05
"""Shares of the budget, for the first graph and for a round of growth."""
_PATIENCE = 30
"""Rounds without gain after which a search that has no time limit gives up."""


class GraphSearch:
    """Grows a graph, bounds what more memory could gain, and shrinks the graph to size.

    `faithful` says whether `discount` is the real criterion, so that scores can be reported.

    Attributes:
        is_sluggish: Whether even the first graph took so long that few rounds will follow.
    """

    def __init__(
        self, problem: Problem, discount: float, faithful: bool, budget: Budget, seed: int
    ) -> None:
        self._budget, self._faithful, self._width = budget, faithful, problem.n_observations
        space = space_of(problem, discount)
        ceiling, work = informed_bound(problem, space.dynamics, discount, 0.02 * budget.total_work)
        growing, bounding = np.random.default_rng(seed).spawn(2)
        self._setting = Setting(space, ceiling, budget, growing)
        self._whole = replace(self._setting, space=undivided(space))
        self._upper = UpperBound(self._setting, bounding)
        self._setting.precision[0] = 1e-3  # The first rounds gain far more than that.
        self.graph = self._guide = first_graph(self._setting)
        self._verified: PolicyGraph | None = None
        self._best: dict[int, Automaton] = {}
        self.rounds = self._idle = 0
        self._round_share = self._bound_work = 0.0
        self._setting.effort[0] += work
        self._setting.precision[0] = 1e-6  # This one may be the answer.
        self._note(self.graph)
        self._setting.precision[0] = 1e-3
        self.graph.reroot()
        self.is_sluggish = self._charge() > _SLUGGISH * budget.total_work

    @property
    def bound(self) -> float:
        """No rule scores more."""
        return self._upper.score

    def is_closed(self) -> bool:
        """Whether the bound meets the graph's score, which is made precise to find out."""
        graph, precision = self.graph, self._setting.precision
        if self.bound - graph.score > CLOSED * graph.scale:
            return False
        if graph is not self._verified:
            precision[0], self._verified = CLOSED / 100, graph
            graph.revalue()
            graph.reweigh(afresh=True)
        return self.bound - graph.score <= CLOSED * graph.scale

    def advice(self) -> Floats:
        """By [observation, action]: how many of the states that show it the action is best for."""
        dynamics, ceiling = self._setting.space.dynamics, self._setting.ceiling
        best, votes = ceiling.argmax(axis=0), np.zeros((self._width, len(ceiling)))
        for seen, low, high, base in dynamics.signals:
            chances = dynamics.emission[base + low : base + high]
            votes[seen] += np.bincount(best[low:high], chances, len(ceiling))
        return votes

    def best_within(self, size: int) -> Automaton:
        fitting = [automaton for own, automaton in sorted(self._best.items()) if own <= size]
        return max(fitting, key=lambda automaton: automaton.score)

    def report(self, size: int) -> None:
        """Tell the budget the best score of this size so far."""
        self._charge(self.best_within(size).score)

    def _charge(self, score: float = -np.inf) -> float:
        work, self._setting.effort[0] = float(self._setting.effort[0]), 0.0
        self._budget.record(work, score if self._faithful else -np.inf)
        return work

    def _note(self, graph: PolicyGraph) -> Automaton:
        automaton = automaton_of(graph, self._width)
        rival = self._best.get(automaton.size)
        if rival is None or automaton.score > rival.score:
            self._best[automaton.size] = automaton
        return automaton

    def grow(
        self, end: float, size: float = np.inf, spare: float = 0, persistent: bool = False
    ) -> None:
        """Grow until the budget's share `end`, or until it folds to over `size` + `spare` nodes.

        Rounds alternate with work on the bound, which gets more once growth idles. Unless
        `persistent`, long idling ends it.
        """
        budget = self._budget
        budget.pause_at(end)
        while budget.before(end) and not self.is_closed():
            graph, began = self.graph, budget.share
            full = (
                len(graph.visited) > _MOST_NODES or graph.nodes.starts[graph.count] > _MOST_VALUES
            )
            # A plan that pays only as a whole takes many rounds to assemble, with no gain between.
            hopeful = self.bound - graph.score > graph.scale
            bored = not (persistent or hopeful) and self._idle > max(_PATIENCE, self.rounds // 2)
            # A round can double the graph, which must then be shrunk and evaluated as well.
            if full or bored or (self.rounds and began + 5 * self._round_share > end):
                return
            # Shrinking costs as much as growing, so dear rounds make do with less to spare.
            enough = size + spare / (4 if self._round_share > _DEAR_ROUND else 1)
            if len(graph.visited) > enough and self._note(graph).size > enough:
                return
            on_blocks = graph.setting is self._setting
            larger = grown(graph, self._upper.points if on_blocks and self._bound_work else None)
            gained = larger.score > graph.score + CLOSED * graph.scale
            self.rounds, self._idle = self.rounds + 1, 0 if gained else self._idle + 1
            if not budget.stop[0] or larger.score > graph.score:
                self.graph = larger
                self._guide = larger if on_blocks else self._guide
            sure = self.graph.score - self.graph.doubt
            work = self._charge(sure if size == np.inf else -np.inf)
            self._round_share = budget.share - began
            self._tighten_once(work * (_BOUND_PER_IDLING if self._idle > 5 else _BOUND_PER_GROWTH))

    def _tighten_once(self, allowance: float) -> None:
        known = max(self.graph.score, self._budget.best)
        left = allowance
        while left > 0 and not self._budget.pause[0] and not self.is_closed():
            part = max(min(left, self._bound_work / 8), 5e5)
            work = self._upper.tighten(self._guide, known, part, self._budget.pause)
            self._bound_work, left = self._bound_work + work, left - work
            self._budget.record(work)

    def tighten(self, end: float) -> None:
        """Work on the bound until the budget's share `end`."""
        self._budget.pause_at(end)
        while self._budget.before(end) and not self.is_closed():
            self._tighten_once((end - self._budget.share) * self._budget.total_work / 3)

    def adopt(self, automaton: Automaton) -> None:
        """Take a user's rule as a start, in place of the graph if it is better."""
        graph = graph_of(self._whole, automaton)
        self._note(graph)
        if graph.score > self.graph.score:
            self.graph = graph

    def _lifted(self, graph: PolicyGraph, automaton: Automaton) -> PolicyGraph:
        """The automaton as a graph, in which nodes serve all blocks, if that is affordable."""
        n_states = len(self._whole.space.dynamics.start)
        if automaton.size == len(graph.visited) and len(graph.setting.space.low) == 1:
            return graph
        if automaton.size * n_states > _LARGEST_UNDIVIDED and len(graph.setting.space.low) > 1:
            return graph
        return graph_of(self._whole, automaton)

    def _shrunk(self, graph: PolicyGraph, size: int, noise: float, must: bool) -> PolicyGraph:
        """Remove and improve by turns, until the graph folds to `size` nodes.

        Small steps lose least, so they are only as large as the time left demands. Once that is
        gone it gives up, unless it `must` finish.
        """
        budget, turns = self._budget, np.inf
        for _ in range(200):
            self._charge()
            began, automaton = budget.share, self._note(graph)
            if automaton.size <= 4 * size + 30:
                graph = self._lifted(graph, automaton)
            if automaton.size <= size or (self._setting.is_late and not must):
                break
            excess = 1 - size / automaton.size
            share = max(
                min(0.45 * excess, 0.3),
                1 - (1 - excess) ** (1 / max(turns, 1 if budget.stop[0] else 3)),
            )
            smaller = reduced(graph, int(share * len(graph.visited)) + 1, noise)
            if smaller is None or len(smaller.visited) >= len(graph.visited):
                # Each block has only the nodes that it needs, so they must start to share.
                if len(graph.setting.space.low) == 1:
                    break
                smaller = graph_of(self._whole, automaton)
            graph = smaller
            if not budget.pause[0]:
                converge(graph, 2 if turns > 8 else 1, enough=1e-5 * graph.scale)
            self._charge()
            # Steps remove fewer nodes than they aim to, so the pace has a wide margin.
            turns = 0.5 * budget.phase_left / max(budget.share - began, 1e-12)
        return graph

    def fit(self, size: int, end: float) -> None:
        """Search among controllers of this size until the budget's share `end`.

        A good one is enlarged and shrunk again, over and over.
        """
        budget, rng = self._budget, self._setting.rng
        self.grow(budget.part(0.8, end), size, persistent=budget.time_limit is not None)
        budget.pause_at(end)
        self._setting.precision[0] = np.clip(self._setting.precision[0] / 10, 1e-6, 1e-4)
        current, rounds, idle, record = None, 0, 0, -np.inf
        while current is None or (
            budget.before(end) and (budget.time_limit or idle < 3 * _PATIENCE)
        ):
            afresh = current is None or idle % _PATIENCE == _PATIENCE - 1
            if current is None or afresh:
                graph = self.graph.kept(np.empty(0, np.int64))
            else:
                graph = enriched(current)
                converge(graph, int(rng.integers(1, 4)), spares=True)
            noise = rng.choice((0.0, 0.5, 1.5)) if rounds else 0.0
            blind = self.best_within(1).score
            empty_handed = record - blind < 0.1 * (self.graph.score - blind)
            graph = self._shrunk(graph, size, noise, must=empty_handed)
            converge(graph, 10)
            fits = self._note(graph).size <= size
            if current is None or (
                fits and (afresh or graph.score >= current.score - 1e-9 * graph.scale)
            ):
                current = graph
            score = self.best_within(size).score
            rounds, idle = rounds + 1, 0 if score > record + 1e-6 * graph.scale else idle + 1
            record = score
            self._charge(score)
            self._setting.precision[0] = 1e-6
            if score >= self.graph.score - 2e-6 * graph.scale and (
                self._idle > _PATIENCE or self.is_closed()
            ):
                break

    def smallest_near_best(self, tolerance: float, end: float) -> Automaton:
        """The smallest controller found within `tolerance` of the best score."""
        budget = self._budget
        budget.pause_at(end)
        self._setting.precision[0] = np.clip(tolerance / 100, 1e-9, 1e-6)
        graph = self.graph.kept(np.empty(0, np.int64))
        graph.revalue()
        automaton = self._note(graph)

        def floor() -> float:
            best = max(automaton.score for automaton in self._best.values())
            return best - (0.99 * tolerance + 1e-12) * graph.scale

        while budget.before(end) and graph.count > 200:
            smaller = thinned(graph, (graph.score - floor()) / 2, floor())
            if smaller is None or len(smaller.visited) > 0.98 * len(graph.visited):
                break
            graph = smaller
            converge(graph, 1)
            automaton = self._note(graph)
            self._charge()
        size, step, failures = automaton.size, 0.3, 0
        while budget.before(end) and size > 1 and failures < 8:
            wanted = min(size - 1, int(size * (1 - step)))
            trial = graph.kept(np.empty(0, np.int64)) if failures < 3 else enriched(graph)
            trial = self._shrunk(trial, max(wanted, 1), 0.5 * (failures > 3), must=False)
            converge(trial, 5)
            automaton = self._note(trial)
            if automaton.size < size and automaton.score >= floor():
                graph, size, failures = trial, automaton.size, 0
            else:
                step, failures = step / 2, failures + 1
            self._charge()
        return next(found for _, found in sorted(self._best.items()) if found.score >= floor())
