"""Which searches run for one memory class, and how they share its part of the budget.

The row search suits few states and any class. Policy graphs suit many states, long corridors and
sparse rewards, and they seed the row search. Each phase takes a fraction of what is left, and
passes on what it does not use.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from finimem.errors import InputError
from finimem.model.arrays import Floats
from finimem.model.controller import Controller
from finimem.model.memory import Mealy, MemoryClass, Moore, Window
from finimem.model.wiring import NOWHERE
from finimem.search import precompiling
from finimem.search.finishing import without_twins
from finimem.search.found import Found, scored, scored_in
from finimem.search.graphs import Graphs
from finimem.search.request import Request
from finimem.search.rows.stages import leak_of
from finimem.search.seeds import (
    as_automaton,
    as_controller,
    mealy_choices,
    moore_choices,
    window_choices,
)
from finimem.search.within_class import ClassSearch

_LEAST_SIDE_WORK = 1.5e7
"""What graphs and bounds may spend, however quickly the row search ends."""
_QUICK_START = 3e7
_LEAST_STARTS, _QUICK_STARTS, _AMPLE_STARTS = 0.5, 20, 100
"""The starts that must be affordable to search rows at all, to do so first, and to do without a
simpler class."""
_LARGEST_GROUPED = 60
_PATIENT_LEAK = 1e-3


class Campaign:
    """Gathers starts for the row search and finished rules, until the budget's share `end`."""

    def __init__(
        self,
        request: Request,
        graphs: Graphs,
        memory: MemoryClass,
        deterministic: bool,
        search: ClassSearch | None,
        end: float,
    ) -> None:
        self._request, self._budget, self._graphs = request, request.budget, graphs
        self._memory, self._deterministic, self._search = memory, deterministic, search
        self._end, self._share = end, max(end - request.budget.share, 0.0)
        self._spent_before = request.budget.spent
        self._affordable = search.starts_within(self._share) if search else 0.0
        self._wants_rows = self._affordable >= _LEAST_STARTS
        self._starts: list[Floats] = []
        self._known: list[Found] = []

    def run(
        self, seeds: Sequence[Controller], best_window: Callable[[Window, float], Found]
    ) -> Found:
        """The best rule. Of equals, one in the class's own terms wins, and then the smallest."""
        memory, search = self._memory, self._search
        for seed in seeds:
            self._start_from(seed)
        if search:
            self._search_rows_briefly(search)
        if isinstance(memory, Moore | Mealy):
            self._search_graphs(memory)
        else:
            self._graphs.ensure_bound(self._side_end(0.08))
        if search and isinstance(memory, Window) and self._affordable < _AMPLE_STARTS:
            self._start_from_simpler(memory, search, best_window)
        proved = any(found.score >= self._graphs.goal for found in self._known)
        if search and (not self._known or (self._wants_rows and not proved)):
            self._search_rows(search)

        top = max(self._known, key=lambda found: found.score)
        own = (None, search and search.wiring)
        equals = (found for found in self._known if not top.beats(found))
        best = min(equals, key=lambda found: (found.wiring not in own, found.rule.n_states))
        self._budget.record(0.0, best.score)
        if search is None:
            return best
        return replace(best, starts=search.multistart.starts, class_size=search.wiring.size)

    @property
    def _spent(self) -> float:
        return self._budget.spent - self._spent_before

    def _side_end(self, fraction: float) -> float:
        """The end of a side task: in scale with the row search, if that ended by itself."""
        budget, end = self._budget, self._budget.part(fraction, self._end)
        if budget.time_limit or not (self._search and self._search.multistart.is_tired):
            return end
        work = max(self._spent / 2, self._request.effort * _LEAST_SIDE_WORK)
        return min(end, budget.share + work / budget.total_work)

    def _keep(self, search: ClassSearch, choices: Floats) -> None:
        own = search.wiring.rounded(choices) if self._deterministic else choices
        self._known.append(scored_in(self._request, self._memory, search.wiring, own))

    def _keep_moore(self, rule: Controller) -> None:
        self._known.append(scored(self._request, without_twins(self._request.problem, rule)))

    def _start_from(self, rule: Controller) -> None:
        """A rule that is not of the class can still start the policy graph."""
        memory, search = self._memory, self._search
        if search and isinstance(memory, Window) and (own := _simpler_window_of(rule, memory)):
            wiring = own.wiring(self._request.problem)
            stated = wiring.choices_of(rule)
            stated = wiring.rounded(stated) if self._deterministic else stated
            self._start_from_window(search, scored_in(self._request, own, wiring, stated))
            return
        fits = isinstance(memory, Moore) and rule.n_states <= memory.states
        if fits and (rule.is_deterministic or not self._deterministic):
            self._keep_moore(rule)
        try:
            choices = search.wiring.choices_of(rule) if search else None
        except InputError:
            if not isinstance(memory, Moore | Mealy):
                raise
            choices = None
        if search is None or choices is None:
            self._graphs.stationary.adopt(as_automaton(rule))
            return
        self._starts.append(choices)
        if not isinstance(memory, Moore):
            self._keep(search, choices)

    def _search_rows_briefly(self, search: ClassSearch) -> None:
        if self._affordable <= _QUICK_STARTS or search.multistart.start_cost >= _QUICK_START:
            self._start_from_counters(search)
            return
        has_graphs = isinstance(self._memory, Moore | Mealy)
        if self._request.workers.jobs > 1 and (has_graphs or self._graphs.wants_bound):
            precompiling.begin()
        self._start_from_counters(search)
        fraction = 0.1 if self._budget.time_limit and has_graphs else 0.25
        search.run(self._budget.part(fraction, self._end), self._starts)
        self._starts = []

    def _start_from_counters(self, search: ClassSearch) -> None:
        if isinstance(self._memory, Moore) and (counters := search.counters(0.1 * self._share)):
            self._starts += counters
            self._keep(search, counters[0])

    def _start_from_simpler(
        self, memory: Window, search: ClassSearch, best_window: Callable[[Window, float], Found]
    ) -> None:
        """The best rule with no forgetting, or else with a shorter window."""
        if memory.length:
            simpler = Window(memory.length if memory.forget else memory.length - 1)
            end = self._side_end(0.3 if self._wants_rows else 0.8)
            self._start_from_window(search, best_window(simpler, end))

    def _start_from_window(self, search: ClassSearch, simpler: Found) -> None:
        assert simpler.wiring and simpler.choices is not None
        self._starts.append(window_choices(search.wiring, simpler.wiring, simpler.choices))
        self._known.append(simpler)

    def _search_graphs(self, memory: Moore | Mealy) -> None:
        graphs, size = self._graphs.stationary, memory.states
        fraction = 0.4 if graphs.is_sluggish and self._affordable < _AMPLE_STARTS else 0.0
        if not self._wants_rows and leak_of(self._request.criterion) < _PATIENT_LEAK:
            fraction = max(fraction, 0.15)  # Graphs alone may go astray.
        if fraction:
            end = self._budget.part(fraction, self._end)
            single = best_of_one_state(
                self._request, self._graphs, type(memory), self._deterministic, end
            )
            self._start_from(single.rule)
        weight = _graph_share(memory, self._affordable)
        graphs.report(size)
        graphs.grow(self._side_end(0.35 * weight), size, spare=2 * size + 50)
        self._graphs.ensure_bound(self._side_end(0.06))
        graphs.fit(size, self._side_end(0.85 * weight if self._wants_rows else 0.95))
        if isinstance(memory, Mealy) and self._search:
            self._start_mealy_from_graphs(size, self._search)
        else:
            self._start_moore_from_graphs(size)

    def _start_moore_from_graphs(self, size: int) -> None:
        automata = [self._graphs.stationary.best_within(size)]
        if self._graphs.is_timed and self._graphs.wants_bound:
            automata.append(self._graphs.exact.best_within(size))
        for automaton in automata:
            self._keep_moore(as_controller(self._request.problem, automaton))
            if self._search:
                self._starts.append(moore_choices(self._search.wiring, automaton))
        # Where the graph has found a use for some states but not all, randomness adds little.
        if 1 < self._known[-len(automata)].rule.n_states < 0.7 * size:
            self._wants_rows &= self._affordable >= _AMPLE_STARTS / 2

    def _start_mealy_from_graphs(self, size: int, search: ClassSearch) -> None:
        """A Mealy state can stand for several nodes, so larger automata make good starts too."""
        best_within = self._graphs.stationary.best_within
        sizes = (min(factor * size, _LARGEST_GROUPED) for factor in (2, 3, 5))
        larger = {own.size: own for own in map(best_within, sizes) if own.size > size}
        starts = [mealy_choices(search.wiring, a) for a in (best_within(size), *larger.values())]
        self._starts += starts
        self._keep(search, search.wiring.rounded(starts[0]))

    def _search_rows(self, search: ClassSearch) -> None:
        budget = self._budget
        eager = budget.time_limit or not search.multistart.is_tired
        if self._starts or not search.multistart.elite or (eager and budget.before(self._end)):
            search.run(self._end, self._starts, self._graphs.goal)
        share = min(self._share, 8 * self._spent / budget.total_work)
        self._known.insert(0, search.best(self._memory, share))


def best_of_one_state(
    request: Request, graphs: Graphs, family: type[Moore | Mealy], deterministic: bool, end: float
) -> Found:
    """The row search's best rule of one state, for problems that policy graphs do not suit."""
    wiring, share = family(1).wiring(request.problem), end - request.budget.share
    start, advice = wiring.uniform_choices(), graphs.stationary.advice()
    # The first choice, which is all that a Moore state has, comes before any observation.
    start[wiring.row_at(0)] = advice.sum(axis=0)
    if family is Mealy:
        for seen, place in enumerate(wiring.step_next.max(axis=0)):
            if place != NOWHERE and advice[seen].any():
                start[wiring.row_at(place)] = advice[seen]
    start /= np.bincount(wiring.choice_row, start)[wiring.choice_row]
    search = ClassSearch(request, wiring, deterministic)
    # Some randomness gets a rule out of its traps.
    search.run(end, [0.8 * start + 0.2 * wiring.uniform_choices()])
    return search.best(family(1), share)


def _simpler_window_of(rule: Controller, memory: Window) -> Window | None:
    """The rule's own class, if that is a plain window which `memory` extends."""
    plain = map(Window, range(memory.length + bool(memory.forget)))
    return next((window for window in plain if str(window) == rule.memory), None)


def _graph_share(memory: Moore | Mealy, affordable_starts: float) -> float:
    """The part of the budget for policy graphs, which gain on the row search as states grow."""
    if affordable_starts < 3:
        return 0.95
    return float(np.clip(0.2 + memory.states / 25, 0.3, 0.8)) if isinstance(memory, Moore) else 0.25
