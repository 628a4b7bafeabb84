"""The two ways to search a class, behind one interface, and the incumbent that they share.

Values, bounds and the tolerance are in the arena's terms here.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from finimem.analysis.evaluation import evaluate
from finimem.errors import NotConvergedError
from finimem.model.arrays import Floats
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem
from finimem.model.wiring import Wiring
from finimem.proofs.arena import arena_for, reward_scale
from finimem.proofs.bernstein import Coins, coefficients, subdivide, visit_policies
from finimem.proofs.boxes import whole_class
from finimem.proofs.expansion import Expansion
from finimem.proofs.factors import Factors
from finimem.proofs.policies import Scope
from finimem.proofs.relaxation import Scratch
from finimem.proofs.stack import NOTHING, UNSETTLED, Stack
from finimem.proofs.symmetry import symmetries
from finimem.proofs.tolerance import allowed_gap, tolerance_for, total_weight
from finimem.proofs.tree import Parts, explore

TURN = 30_000_000
"""Operations between two calls of `keep_going`."""


class Incumbent:
    """The best rule so far, with its exact value."""

    def __init__(
        self,
        problem: Problem,
        wiring: Wiring,
        criterion: Criterion,
        deterministic: bool,
        choices: Floats,
    ) -> None:
        self.problem, self.wiring, self.criterion = problem, wiring, criterion
        self.scale = reward_scale(problem)
        unscaled = tolerance_for(problem, criterion, deterministic=deterministic)
        self.tolerance = unscaled.scaled(abs(self.scale))
        highest = float((problem.reward * self.scale).max()) * total_weight(criterion)
        self.first_bound = highest + 1e-12 * abs(highest)
        self._deterministic, self.choices, self.value = deterministic, choices, -math.inf
        self.consider(choices)

    @property
    def gap(self) -> float:
        return allowed_gap(self.tolerance, self.value)

    def consider(self, choices: Floats) -> None:
        """Keep the nearest rule of the class, if it is better."""
        wiring = self.wiring
        if self._deterministic:
            by_row = np.lexsort((-choices, wiring.choice_row))
            choices = np.zeros(len(choices))
            choices[by_row[wiring.row_starts[:-1]]] = 1
        choices = np.where(np.isnan(wiring.fixed), choices, wiring.fixed)
        rule = wiring.controller(choices)
        value = evaluate(self.problem, rule, self.criterion).value * self.scale
        if value > self.value:
            self.choices, self.value = choices, value


class Searcher(ABC):
    """Works on stacks of boxes. `work` counts its operations so far."""

    def __init__(self, best: Incumbent, box: Floats, values: Floats) -> None:
        self.best, self.box, self.work = best, box, 0
        self._values = values

    def start(self, threshold: float = -math.inf) -> Stack:
        return Stack.holding(self.box, self.best.first_bound, self._values, threshold)

    def advance(self, stack: Stack, work: int) -> None:
        stack.ledger["best"], stack.ledger["news"] = self.best.value, NOTHING
        self.work += self._explore(stack, work)

    def take_turn(self, stack: Stack) -> None:
        self.advance(stack, TURN)
        ledger = stack.ledger[0]
        try:
            if ledger["news"] != NOTHING:
                self.best.consider(self._choices(stack.proposal))
        except NotConvergedError:
            if ledger["news"] == UNSETTLED:
                ledger["discarded"] = max(ledger["discarded"], stack.bounds[stack.depth])

    @abstractmethod
    def _explore(self, stack: Stack, work: int) -> int:
        """Returns the work done."""

    def _choices(self, proposal: Floats) -> Floats:
        return proposal


class RelaxingSearcher(Searcher):
    """For any class and criterion."""

    def __init__(self, best: Incumbent, wiring: Wiring, deterministic: bool) -> None:
        self.arena = arena = arena_for(best.problem, wiring, best.criterion)
        self.scope, self.lu = Scope.room_for(arena), Factors.room_for(len(arena.row))
        self._settings = symmetries(wiring), best.tolerance, deterministic
        parts = Parts(*np.empty((2, 2, len(wiring.fixed))))
        self._room = Scratch.room_for(arena), Expansion.room_for(arena), parts
        # From above, every sweep of value iteration lowers the bound.
        values = np.full(len(arena.row), arena.reward.max() * arena.terms.lifetime)
        super().__init__(best, whole_class(wiring), values)

    def _explore(self, stack: Stack, work: int) -> int:
        self.scope.tally["work"] = 0
        explore(self.arena, *self._settings, stack, self.scope, self.lu, *self._room, work)
        return int(self.scope.tally["work"][0])


class BernsteinSearcher(Searcher):
    """For small random classes under discounting. Its boxes hold the biases of coins."""

    def __init__(self, general: RelaxingSearcher, coins: Coins, polynomials: Floats) -> None:
        self._general, self._coins = general, coins
        super().__init__(
            general.best, np.outer([0.0, 1.0], np.ones_like(coins.degree)), polynomials
        )

    @staticmethod
    def prepared(
        general: RelaxingSearcher, coins: Coins, keep_going: Callable[[], bool]
    ) -> "BernsteinSearcher | None":
        arena = general.arena
        found, room = np.empty((coins.n_policies, 2)), np.zeros((2, len(arena.row)))
        fixed = arena, general.box, general.scope, general.lu, coins.nodes, coins.n_policies
        batch = 1 + TURN // work_per_policy(general)
        for first in range(0, len(found), batch):
            if not keep_going():
                return None
            visit_policies(*fixed, first, found[first : first + batch], room)
        polynomials = coefficients(coins, found)
        return None if polynomials is None else BernsteinSearcher(general, coins, polynomials)

    def _explore(self, stack: Stack, work: int) -> int:
        return subdivide(self._coins, self.best.tolerance, stack, work)

    def _choices(self, proposal: Floats) -> Floats:
        return self._coins.choices(self._general.arena, self._general.box, proposal)


def work_per_policy(general: RelaxingSearcher) -> int:
    """Roughly, to evaluate one policy of the box to which the searcher was last restricted."""
    tally = general.scope.tally[0]
    return int(8 * tally["edges"] + tally["live"] ** 2)
