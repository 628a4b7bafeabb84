"""The paper's quantities from the general engine, which knows none of its formulas."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.optimize import brentq

from finimem.analysis.beliefs import memory_visits
from finimem.analysis.evaluation import evaluate
from finimem.catalogue.recall import MEMORY_STATES
from finimem.catalogue.safe_risky import safe_risky
from finimem.chains.joint import joint_chain
from finimem.model.controller import Controller
from finimem.model.controller_builders import controller_from_graph
from finimem.model.criterion import Discounted
from finimem.model.memory import Memory, Window
from finimem.model.problem import Problem
from finimem.papers.li_majumdar.strategies import RECORD_ALL, Recording, Strategy
from finimem.search.afresh import Rethinker
from finimem.search.marginals import marginals
from finimem.search.result import Result
from finimem.search.solving import solve

FORGETTING = Window(1, "null")
_EFFORT = 20
"""These searches take milliseconds, and near a threshold the best rule's basin is small."""


@dataclass(frozen=True)
class Engine:
    prior: float
    q: float
    discount: float

    @cached_property
    def problem(self) -> Problem:
        return safe_risky(self.prior, self.q, self.discount)

    @property
    def certainties(self) -> tuple["Engine", "Engine"]:
        """With an arm known to be good, and one known to be bad."""
        return replace(self, prior=1.0), replace(self, prior=0.0)

    def value(self, rule: Controller) -> float:
        return evaluate(self.problem, rule).value

    def best(self, memory: Memory, **settings: Any) -> Result:
        return solve(self.problem, memory, bound=False, jobs=1, effort=_EFFORT, **settings)

    def counter(self, below: int, above: int) -> Controller:
        """Counts pluses less minuses. It stops for good at −`below`, and plays on at `above`."""
        count = np.arange(below + above + 1)
        moves = np.column_stack((count + 1, count - 1, count))
        moves[[0, -1]] = count[[0, -1], None]
        names = self.problem.actions, self.problem.observations
        return controller_from_graph(count > 0, moves, *names, start=below)

    def experimentation(self, rule: Controller, period: int) -> float:
        chain = joint_chain(self.problem, rule)
        reached = chain.start @ np.linalg.matrix_power(chain.matrix.toarray(), period - 1)
        is_risky = np.outer([0, 1], np.ones(self.problem.n_states))
        return float(reached @ chain.expected(is_risky))

    def slope(self, place: str, beta: Strategy, gamma: Recording = RECORD_ALL) -> float:
        """The derivative of the value in the chance of "risky" or "record" at a place."""
        wiring = FORGETTING.wiring(self.problem)
        choices = wiring.choices_of(beta.rule(gamma))
        gradient = marginals(self.problem, wiring, choices, Discounted(self.discount)).gradient
        index = list(map(wiring.place_name, range(wiring.n_places))).index(place)
        rises = np.isin(wiring.option_names(index), ("risky", "record"))
        return float(gradient[wiring.row_at(index)] @ np.where(rises, 1, -1))

    def break_even(self, rule: Controller) -> float:
        """The prior at which a rule is worth 0."""
        return _root(*(known.value(rule) for known in self.certainties))

    def indifference(self, beta: Strategy) -> float:
        """The prior at which the value is flat in β₋."""
        return _root(*(known.slope(MEMORY_STATES["minus"], beta) for known in self.certainties))

    def best_k(self, gamma: Recording = RECORD_ALL) -> float:
        """The K at which the value stops rising, along β = (1, 1, β₋, 0)."""
        minus = _peak(lambda x: self.slope(MEMORY_STATES["minus"], Strategy(1, 1, x, 0), gamma))
        return (1 - minus) / (1 - self.discount)

    def best_gamma_minus(self, beta: Strategy) -> float:
        """The γ₋ at which the value stops rising, with γ₊ = 0."""
        place = f"null after {MEMORY_STATES['minus']}"
        return _peak(lambda x: self.slope(place, beta, Recording(0, x, 1)))

    def beliefs(self, rule: Controller, termination: float = 0.0) -> dict[str, float]:
        """The probability of a good arm at each of the paper's memory states that occurs."""
        if termination:
            visits = memory_visits(self.problem, rule, Discounted(1 - termination), "discounted")
        else:
            visits = memory_visits(self.problem, rule, Discounted(self.discount), "limit")
        found = {rule.states[state]: float(each.belief[0]) for state, each in visits.items()}
        return {name: found[window] for name, window in MEMORY_STATES.items() if window in found}

    def restart_gain(self, rule: Controller) -> float:
        """The most that solving afresh gains at any memory state."""
        memory, problem = Window(1), self.problem
        solver = partial(solve, bound=False, jobs=1, effort=_EFFORT)
        rethinker = Rethinker(memory, memory.wiring(problem), rule, solver)
        visits = memory_visits(problem, rule, Discounted(self.discount), "limit")
        return max(
            rethinker.restart(problem.starting_from(each.belief), rule.starting_at(state)).gain
            or 0.0
            for state, each in visits.items()
        )


def _root(at_one: float, at_zero: float) -> float:
    """The root of a linear function."""
    return at_zero / (at_zero - at_one)


def _peak(slope: Callable[[float], float]) -> float:
    """Where on [0, 1] a function with one peak has it."""
    if slope(0.0) <= 0:
        return 0.0
    return 1.0 if slope(1.0) >= 0 else float(brentq(slope, 0, 1, xtol=1e-17, maxiter=500))
