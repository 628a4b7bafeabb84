"""Which searches run for a memory class, and how they share the budget.

The row search suits few states and any class. Policy graphs suit many states, long corridors and
sparse rewards, and they seed the row search. Each phase ends at a share of the budget, and passes
on what it does not use.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from finimem.errors import InputError
from finimem.model.arrays import Floats
from finimem.model.controller import Controller
from finimem.model.memory import Mealy, Memory, MemoryClass, Moore, Window
from finimem.model.wiring import Wiring
from finimem.search import precompiling
from finimem.search.finishing import without_twins
from finimem.search.found import Found, result_of, scored, scored_in
from finimem.search.graphs import Graphs
from finimem.search.request import Request
from finimem.search.result import Result
from finimem.search.seeds import (
    as_automaton,
    as_controller,
    mealy_choices,
    moore_choices,
    window_choices,
)
from finimem.search.within_class import ClassSearch

GRAPH_WORK = 4e9
"""The default work where only policy graphs search."""
_LEAST_SIDE_WORK = 1.5e7
"""What graphs and bounds may spend, however quickly the row search ends."""
_LEAST_WORK, _MOST_WORK, _DEFAULT_STARTS = 1.2e9, 6e9, 200
_QUICK_START = 3e7
_LEAST_STARTS, _AMPLE_STARTS = 0.5, 100
"""A row search needs time for the first, and a start from a simpler class short of the second."""
_MOST_OPTIONS, _MOST_STEP_VALUES = 2_000_000, 20_000_000
_LARGEST_GROUPED = 60


class Planner:
    """Runs searches for one request. They share its policy graphs and its bound."""

    def __init__(self, request: Request, bound: bool) -> None:
        self.request, self._problem, self._budget = request, request.problem, request.budget
        self.graphs = Graphs(request, bound)
        self._latest: tuple[MemoryClass, bool, ClassSearch] | None = None

    def row_search(self, memory: MemoryClass, deterministic: bool) -> ClassSearch | None:
        """The row search of a class; None for a Moore class that only graphs can fill."""
        problem = self._problem
        if isinstance(memory, Moore):
            steps = memory.states * problem.n_actions
            options = steps * problem.n_observations * memory.states
            if options > _MOST_OPTIONS or steps * problem.n_states > _MOST_STEP_VALUES:
                return None
        if self._latest is None or self._latest[:2] != (memory, deterministic):
            search = ClassSearch(self.request, memory.wiring(problem), deterministic)
            self._latest = (memory, deterministic, search)
        return self._latest[2]

    def default_work(self, memory: MemoryClass, deterministic: bool) -> float:
        search = self.row_search(memory, deterministic)
        wanted = _DEFAULT_STARTS * search.multistart.start_cost if search else GRAPH_WORK
        return self.request.effort * min(max(wanted, _LEAST_WORK), _MOST_WORK)

    def result(self, found: Found, memory: Memory) -> Result:
        return result_of(self.request, found, memory, self.graphs.bound)

    def best_in(
        self, memory: MemoryClass, deterministic: bool, end: float, seeds: Sequence[Controller]
    ) -> Found:
        """The best rule of a class by the budget's share `end`; no worse than seeds within it."""
        budget, search = self._budget, self.row_search(memory, deterministic)
        share, spent = max(end - budget.share, 0.0), budget.spent
        starts, known = self._sorted_seeds(memory, deterministic, search, seeds)
        affordable = search.starts_within(share) if search else 0.0
        if search and isinstance(memory, Moore) and (counters := search.counters(0.1 * share)):
            starts += counters
            known.append(scored_in(self.request, memory, search.wiring, counters[0]))
        if search and affordable > 20 and search.multistart.start_cost < _QUICK_START:
            if self.request.workers.jobs > 1:
                precompiling.begin()
            quick = 0.1 if budget.time_limit and isinstance(memory, Moore | Mealy) else 0.25
            search.run(budget.part(quick, end), starts)
            starts = []

        def side(fraction: float) -> float:
            """The end of a side task: in scale with the row search, if that ended by itself."""
            if budget.time_limit or not (search and search.multistart.is_tired):
                return budget.part(fraction, end)
            work = max((budget.spent - spent) / 2, self.request.effort * _LEAST_SIDE_WORK)
            return min(budget.part(fraction, end), budget.share + work / budget.total_work)

        least_starts = _LEAST_STARTS
        if isinstance(memory, Moore | Mealy):
            graphs, weight = self.graphs.stationary, _graph_share(memory, affordable)
            if graphs.is_sluggish and affordable < _AMPLE_STARTS:
                single = self.one_state(type(memory), deterministic, budget.part(0.4, end))
                more, rules = self._sorted_seeds(memory, deterministic, search, [single.rule])
                starts, known = starts + more, known + rules
            graphs.report(memory.states)
            graphs.grow(side(0.35 * weight), memory.states, spare=2 * memory.states + 50)
            self.graphs.ensure_bound(side(0.06))
            graphs.fit(memory.states, side(0.85 * weight if affordable >= least_starts else 0.95))
            more, rules = self._from_graphs(memory, search)
            starts, known = starts + more, known + rules
            # Where the graph has states to spare, randomness has nothing to add.
            if isinstance(memory, Moore) and rules[0].rule.n_states < 0.7 * memory.states:
                least_starts = 50
        else:
            self.graphs.ensure_bound(side(0.08))
        if search and isinstance(memory, Window) and memory.length and affordable < _AMPLE_STARTS:
            part = side(0.3 if affordable >= least_starts else 0.8)
            start, rule = self._from_simpler_window(memory, search.wiring, deterministic, part)
            starts, known = [*starts, start], [*known, rule]
        settled = any(found.score >= self.graphs.goal for found in known)
        if search and not (known and (settled or affordable < least_starts)):
            eager = budget.time_limit or not search.multistart.is_tired
            if starts or not search.multistart.elite or (eager and budget.before(end)):
                search.run(end, starts, self.graphs.goal)
            used = min(share, 8 * (budget.spent - spent) / budget.total_work)
            known.insert(0, search.best(memory, used))
        return self._best_of(known, search)

    def one_state(self, family: type[Moore | Mealy], deterministic: bool, end: float) -> Found:
        """The best rule of one state, for problems on which policy graphs are too slow."""
        wiring, share = family(1).wiring(self._problem), end - self._budget.share
        search = ClassSearch(self.request, wiring, deterministic)
        automaton = self.graphs.stationary.best_within(_LARGEST_GROUPED)
        if family is Mealy:
            start = mealy_choices(wiring, automaton)
        else:
            start = wiring.uniform_choices()
            start[: len(wiring.actions)] = (
                np.bincount(automaton.action, minlength=len(wiring.actions)) / automaton.size
            )
        # Some randomness gets a rule out of its traps.
        search.run(end, [0.8 * start + 0.2 * wiring.uniform_choices()])
        return search.best(family(1), share)

    def _best_of(self, known: Sequence[Found], search: ClassSearch | None) -> Found:
        """The best rule; of equals, the first with the fewest states."""
        top = max(known, key=lambda found: found.score)
        best = min((f for f in known if not top.beats(f)), key=lambda f: f.rule.n_states)
        self._budget.record(0.0, best.score)
        return replace(best, starts=search.multistart.starts if search else 0)

    def _sorted_seeds(
        self,
        memory: MemoryClass,
        deterministic: bool,
        search: ClassSearch | None,
        seeds: Sequence[Controller],
    ) -> tuple[list[Floats], list[Found]]:
        """Starts for the row search, and finished rules. Other seeds go to the policy graph."""
        starts, known = [], []
        for seed in seeds:
            fits = isinstance(memory, Moore) and seed.n_states <= memory.states
            if fits and (seed.is_deterministic or not deterministic):
                known.append(scored(self.request, without_twins(self._problem, seed)))
            try:
                if search:
                    starts.append(search.wiring.choices_of(seed))
                    if isinstance(memory, Mealy):
                        own = search.wiring.rounded(starts[-1]) if deterministic else starts[-1]
                        known.append(scored_in(self.request, memory, search.wiring, own))
                    continue
            except InputError:
                if not isinstance(memory, Moore | Mealy):
                    raise
            self.graphs.stationary.adopt(as_automaton(seed))
        return starts, known

    def _from_simpler_window(
        self, memory: Window, wiring: Wiring, deterministic: bool, end: float
    ) -> tuple[Floats, Found]:
        """The best rule with no forgetting, or else with a shorter window, in this class."""
        latest = self._latest
        found = self.best_in(Window(memory.length - (not memory.forget)), deterministic, end, ())
        self._latest = latest
        assert found.wiring and found.choices is not None
        choices = window_choices(wiring, found.wiring, found.choices)
        return choices, scored_in(self.request, memory, wiring, choices)

    def _from_graphs(
        self, memory: Moore | Mealy, search: ClassSearch | None
    ) -> tuple[list[Floats], list[Found]]:
        """Starts made from the best automata, and the best that fit the class as they are."""
        graphs = self.graphs.stationary
        automaton = graphs.best_within(memory.states)
        if search is None or isinstance(memory, Moore):
            automata = [automaton]
            if self.graphs.is_timed and self.graphs.wants_bound:
                automata.append(self.graphs.faithful.best_within(memory.states))
            rules = (
                without_twins(self._problem, as_controller(self._problem, a)) for a in automata
            )
            starts = [moore_choices(search.wiring, own) for own in automata] if search else []
            return starts, [scored(self.request, rule) for rule in rules]
        # A Mealy state can stand for several nodes, so larger automata make good starts too.
        sizes = (min(factor * memory.states, _LARGEST_GROUPED) for factor in (2, 3, 5))
        larger = {own.size: own for own in map(graphs.best_within, sizes)}
        automata = [automaton, *(own for size, own in larger.items() if size > memory.states)]
        starts = [mealy_choices(search.wiring, own) for own in automata]
        exact = search.wiring.rounded(starts[0])
        return starts, [scored_in(self.request, memory, search.wiring, exact)]


def _graph_share(memory: Moore | Mealy, affordable_starts: float) -> float:
    """The part of the budget for policy graphs, which gain on the row search as states grow."""
    if affordable_starts < 3:
        return 0.95
    return float(np.clip(0.2 + memory.states / 25, 0.3, 0.8)) if isinstance(memory, Moore) else 0.25
