"""The best rule of one memory class, from seeds and many starts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from finimem.analysis.evaluation import evaluate
from finimem.model.arrays import Floats
from finimem.model.criterion import Horizon
from finimem.model.wiring import Wiring
from finimem.search.request import Request
from finimem.search.rows.landscape import landscape_of
from finimem.search.rows.multistart import Multistart
from finimem.search.rows.polishing import Polisher
from finimem.search.rows.stages import leak_of, leaking, stages_for

_POLISH_SHARE = 0.05
_LEAST_POLISH = 2e7
_EDGE_COST, _ALWAYS_RANDOM = 100, 5e6
"""Rules may be random if a chain with every option has that few edges, or the budget has this
much for each."""


@dataclass(frozen=True, eq=False)
class ClassOptimum:
    choices: Floats
    ridge: bool = False


class ClassSearch:
    """A search of one class, which can be resumed with further seeds."""

    def __init__(self, request: Request, wiring: Wiring, deterministic: bool) -> None:
        self._request, self.wiring = request, wiring
        landscape = landscape_of(request.dynamics, wiring, 1 / leak_of(request.criterion))
        stages = stages_for(request.criterion, landscape)
        self.multistart = Multistart(landscape, stages, deterministic, request.seed, request.effort)

    def run(self, end: float, seeds: Sequence[Floats] = (), goal: float = np.inf) -> None:
        """Search until the budget's share `end`, less what polishing will need."""
        budget, problem = self._request.budget, self._request.problem
        entries = len(problem.transition.columns) + len(problem.emission.columns)
        edges = self.multistart.landscape.size * entries / problem.n_states
        self.multistart.deterministic |= edges > max(budget.total_work / _EDGE_COST, _ALWAYS_RANDOM)
        finishing = self.multistart.landscape.finishing_cost / budget.total_work
        end = budget.part(1 - _POLISH_SHARE * (not self.multistart.deterministic), end)
        end = max(end - finishing, budget.part(0.6, end))
        self.multistart.run(budget, end, self._request.workers, seeds, goal)

    def best(self, share: float = 1.0) -> ClassOptimum:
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
        if len(finalists) > 1:
            return ClassOptimum(max(finalists, key=self._exact_score))
        return ClassOptimum(finalists[0], ridge)

    def _exact_score(self, choices: Floats) -> float:
        problem, rule = self._request.problem, self.wiring.controller(choices)
        return problem.sign * evaluate(problem, rule, self._request.criterion).value
