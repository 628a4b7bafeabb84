"""The best rule of one memory class, from seeds and many starts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from finimem.model.arrays import Floats
from finimem.model.criterion import Horizon
from finimem.model.memory import MemoryClass
from finimem.model.wiring import Wiring
from finimem.search.counters import counter_starts
from finimem.search.found import Found, scored_in
from finimem.search.request import Request
from finimem.search.rows.landscape import landscape_of
from finimem.search.rows.multistart import Multistart
from finimem.search.rows.polishing import Polisher
from finimem.search.rows.stages import leak_of, leaking, stages_for

_POLISH_SHARE = 0.05
_LEAST_POLISH = 2e7
_SHORTEST_COUNTER = 6
_EDGE_COST, _ALWAYS_RANDOM = 100, 5e6
"""Rules may be random if a chain with every option has that few edges, or the budget has this
much for each."""


class ClassSearch:
    """A search of one class, which can be resumed with further seeds."""

    def __init__(self, request: Request, wiring: Wiring, deterministic: bool) -> None:
        self._request, self.wiring = request, wiring
        landscape = landscape_of(request.dynamics, wiring, 1 / leak_of(request.criterion))
        stages = stages_for(request.criterion, landscape)
        self.multistart = Multistart(landscape, stages, deterministic, request.seed, request.effort)

    def starts_within(self, share: float) -> float:
        """The local searches that this share of the budget can pay for."""
        work = share * self._request.budget.total_work
        return work / self.multistart.start_cost * (work > self.multistart.landscape.finishing_cost)

    def counters(self, share: float) -> list[Floats]:
        """Starts for a Moore class, if it and the problem suit counters."""
        search, budget = self.multistart, self._request.budget
        if len(search.landscape.dynamics.start) != 2 or self.wiring.size < _SHORTEST_COUNTER:
            return []
        allowance = share * budget.total_work
        starts, work = counter_starts(
            self.wiring, search.landscape, search.stages, allowance, budget.stop
        )
        budget.record(work)
        return starts

    def run(self, end: float, seeds: Sequence[Floats] = (), goal: float = np.inf) -> None:
        """Search until the budget's share `end`, less what polishing will need."""
        budget, problem = self._request.budget, self._request.problem
        edges = self.multistart.landscape.size * problem.n_entries / problem.n_states
        self.multistart.deterministic |= edges > max(budget.total_work / _EDGE_COST, _ALWAYS_RANDOM)
        finishing = self.multistart.landscape.finishing_cost / budget.total_work
        end = budget.part(1 - _POLISH_SHARE * (not self.multistart.deterministic), end)
        end = max(end - finishing, budget.part(0.6, end))
        self.multistart.run(budget, end, self._request.workers, seeds, goal)

    def best(self, memory: MemoryClass, share: float) -> Found:
        """The polished winner. The search had `share` of the budget, and polishing is in scale."""
        search, request = self.multistart, self._request
        allowance = max(2 * _POLISH_SHARE * share * request.budget.total_work, _LEAST_POLISH)
        # Once time is up, polishing still removes dust, but no longer climbs.
        stop = request.budget.stop
        finalists = [rule.choices for rule in search.elite[: 1 if search.stages.faithful else 4]]
        ridge = False
        # Even removing dust takes several assessments, which a large class may have no time for.
        affordable = search.landscape.finishing_cost < 4 * allowance
        if not search.deterministic and (affordable or not (request.budget.time_limit or stop[0])):
            polisher = Polisher(search.landscape, search.stages, finalists[0], allowance, stop)
            finalists[0], ridge = polisher.polish(), polisher.ridge
            if not search.stages.faithful and isinstance(request.criterion, Horizon):
                leak = search.stages.judge.leak
                patiences = (leaking(min(factor * leak, 1)) for factor in (2, 1.4, 3, 0.5, 5))
                finalists += [polisher.refitted(finalists[0], each) for each in patiences]
        best = None
        for choices in finalists:
            found = scored_in(request, memory, self.wiring, choices)
            best = found if best is None or found.beats(best) else best
            if stop[0]:
                break
        assert best is not None
        return replace(best, ridge=ridge and len(finalists) == 1)
