"""The searches of one request, and what they share."""

from collections.abc import Sequence

from finimem.model.controller import Controller
from finimem.model.memory import Memory, MemoryClass, Moore, Window
from finimem.search.campaign import Campaign
from finimem.search.found import Found, result_of
from finimem.search.graphs import Graphs
from finimem.search.request import Request
from finimem.search.result import Result
from finimem.search.within_class import ClassSearch

GRAPH_WORK = 4e9
"""The default work where only policy graphs search."""
_LEAST_WORK, _MOST_WORK, _DEFAULT_STARTS = 1.2e9, 6e9, 200
_MOST_OPTIONS, _MOST_STEP_VALUES = 2_000_000, 20_000_000


class Planner:
    """Runs searches for one request. They share its policy graphs and its bound."""

    def __init__(self, request: Request, bound: bool) -> None:
        self.request, self.graphs = request, Graphs(request, bound)
        self._latest: tuple[MemoryClass, bool, ClassSearch] | None = None
        self._windows: dict[tuple[MemoryClass, bool], Found] = {}

    def default_work(self, memory: MemoryClass, deterministic: bool) -> float:
        search = self._row_search(memory, deterministic)
        wanted = _DEFAULT_STARTS * search.multistart.start_cost if search else GRAPH_WORK
        return self.request.effort * min(max(wanted, _LEAST_WORK), _MOST_WORK)

    def best_in(
        self, memory: MemoryClass, deterministic: bool, end: float, seeds: Sequence[Controller]
    ) -> Found:
        """The best rule of a class by the budget's share `end`; no worse than seeds within it."""

        def best_window(window: Window, end: float) -> Found:
            known = self._windows.get((window, deterministic))
            return known or self.best_in(window, deterministic, end, ())

        search = self._row_search(memory, deterministic)
        campaign = Campaign(self.request, self.graphs, memory, deterministic, search, end)
        found = campaign.run(seeds, best_window)
        if isinstance(memory, Window):
            self._windows[memory, deterministic] = found
        return found

    def result(self, found: Found, memory: Memory) -> Result:
        return result_of(self.request, found, memory, self.graphs.bound)

    def _row_search(self, memory: MemoryClass, deterministic: bool) -> ClassSearch | None:
        """The row search of a class; None for a Moore class that only graphs can fill."""
        problem = self.request.problem
        if isinstance(memory, Moore):
            steps = memory.states * problem.n_actions
            options = steps * problem.n_observations * memory.states
            if options > _MOST_OPTIONS or steps * problem.n_states > _MOST_STEP_VALUES:
                return None
        if self._latest is None or self._latest[:2] != (memory, deterministic):
            search = ClassSearch(self.request, memory.wiring(problem), deterministic)
            self._latest = (memory, deterministic, search)
        return self._latest[2]
