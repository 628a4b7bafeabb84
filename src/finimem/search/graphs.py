"""The policy graphs and the bound that all the searches of one request share."""

from functools import cached_property

import numpy as np

from finimem.model.criterion import Discounted, Horizon
from finimem.model.hidden_clock import discounted_equivalent
from finimem.model.problem import Problem
from finimem.search import precompiling
from finimem.search.beliefs.graph_search import GraphSearch
from finimem.search.found import slack
from finimem.search.request import Request
from finimem.search.rows.stages import leak_of

_SURROGATE_LEAK = 2e-3
"""Under the average, and over long horizons, policy graphs are made for this patience."""
_MOST_TIMED_STEPS, _MOST_TIMED_ENTRIES, _MOST_TIMED_SIGNALS = 200, 1_000_000, 10_000_000


class Graphs:
    """Builds each graph search when it is first needed.

    Attributes:
        can_bound: Whether the criterion is, or can be turned into, a discount.
        is_timed: Whether it is a horizon short enough for that.
    """

    def __init__(self, request: Request, bound: bool) -> None:
        self._request, problem, criterion = request, request.problem, request.criterion
        self.is_timed = isinstance(criterion, Horizon) and criterion.steps <= _most_timed_steps(
            problem
        )
        self.can_bound = self.is_timed or isinstance(criterion, Discounted)
        self.wants_bound, self._has_bound = bound and self.can_bound, False

    @cached_property
    def stationary(self) -> GraphSearch:
        """Graphs for the problem's own states, at the criterion's discount or a similar one."""
        problem, criterion = self._request.problem, self._request.criterion
        if isinstance(criterion, Discounted):
            return self._search(problem, criterion.discount, faithful=True)
        return self._search(problem, 1 - max(leak_of(criterion), _SURROGATE_LEAK), faithful=False)

    @cached_property
    def exact(self) -> GraphSearch:
        """Graphs for the criterion itself, if `can_bound`. Over a horizon, nodes tell the time."""
        problem, criterion = self._request.problem, self._request.criterion
        if not isinstance(criterion, Horizon):
            return self.stationary
        return self._search(*discounted_equivalent(problem, criterion), faithful=True)

    def _search(self, problem: Problem, discount: float, faithful: bool) -> GraphSearch:
        precompiling.finish()
        return GraphSearch(problem, discount, faithful, self._request.budget, self._request.seed)

    @property
    def bound(self) -> float | None:
        """A score that no rule can pass, once `ensure_bound` has found one."""
        return self.exact.bound if self._has_bound else None

    @property
    def goal(self) -> float:
        """A score that the bound would prove optimal."""
        bound = self.bound
        return np.inf if bound is None else bound - slack(self._request, bound) / 2

    def ensure_bound(self, end: float) -> None:
        """Work on the bound until the share `end`, if it is wanted and that is not yet done."""
        if self.wants_bound and not self._has_bound:
            if not self.exact.rounds:
                self.exact.grow(self._request.budget.part(0.4, end), size=100)
            self.exact.tighten(end)
            self._has_bound = True


def _most_timed_steps(problem: Problem) -> float:
    """Each step copies the tables, and each signal's probabilities come to span all the copies."""
    signals = min(problem.n_actions * problem.n_observations, len(problem.emission.columns))
    spans = signals * problem.n_states
    return min(
        _MOST_TIMED_STEPS, _MOST_TIMED_ENTRIES / problem.n_entries, _MOST_TIMED_SIGNALS / spans
    )
