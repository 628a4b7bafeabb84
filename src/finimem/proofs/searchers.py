"""The two ways to search a class, behind one interface, and the incumbent that they share.

Values, bounds and the tolerance are in the arena's terms here.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from finimem.analysis.evaluation import evaluate
from finimem.errors import NotConvergedError
from finimem.model.arrays import Floats
from finimem.model.criterion import Criterion, total_weight
from finimem.model.problem import Problem
from finimem.model.wiring import Wiring
from finimem.proofs.arena import arena_for, reward_scale
from finimem.proofs.bernstein import Coins, subdivide
from finimem.proofs.boxes import whole_class
from finimem.proofs.expansion import Expansion
from finimem.proofs.factors import Factors
from finimem.proofs.policies import Scope
from finimem.proofs.relaxation import Scratch
from finimem.proofs.stack import NOTHING, UNSETTLED, Stack
from finimem.proofs.symmetry import symmetries
from finimem.proofs.tolerance import allowed_gap, tolerance_for
from finimem.proofs.tree import Parts, explore

_SIZE_OF_LANES = 500_000
"""Numbers in all the lanes of a pass. More would make a round too long, and take much memory."""


class Incumbent:
    """The best rule so far, with its exact value. Until there is one, the lowest value possible."""

    def __init__(
        self, problem: Problem, wiring: Wiring, criterion: Criterion, deterministic: bool
    ) -> None:
        self.problem, self.wiring, self.criterion = problem, wiring, criterion
        self.scale, self._deterministic = reward_scale(problem), deterministic
        unscaled = tolerance_for(problem, criterion, deterministic=deterministic)
        self.tolerance = unscaled.scaled(abs(self.scale))
        totals = problem.reward * self.scale * total_weight(criterion)
        self.value, highest = float(totals.min()), float(totals.max())
        self.first_bound = highest + 1e-12 * abs(highest)
        self._choices: Floats | None = None

    @property
    def gap(self) -> float:
        return allowed_gap(self.tolerance, self.value)

    def consider(self, choices: Floats) -> None:
        """Keep the nearest rule of the class, if it is better."""
        wiring = self.wiring
        if self._deterministic:
            choices = wiring.rounded(choices)
        choices = np.where(np.isnan(wiring.fixed), choices, wiring.fixed)
        rule = wiring.controller(choices)
        value = evaluate(self.problem, rule, self.criterion).value * self.scale
        if self._choices is None or value > self.value:
            self._choices, self.value = choices, value

    def choices(self) -> Floats:
        """Those of the best rule, or of any if none has been met."""
        if self._choices is None:
            self.consider(self.wiring.uniform_choices())
        return cast(Floats, self._choices)


class Lane(NamedTuple):
    """A stack, and a kernel that works on it with arrays of its own and returns the work done."""

    stack: Stack
    kernel: Callable[[int], int]

    def advance(self, best: float, work: int) -> int:
        self.stack.ledger["best"], self.stack.ledger["news"] = best, NOTHING
        return self.kernel(work)


class Searcher(ABC):
    """Makes lanes and collects their rules. `work` counts their operations so far."""

    def __init__(self, best: Incumbent, box: Floats, values: Floats, lane_size: int) -> None:
        self.best, self.box, self.work = best, box, 0
        self._values = values
        self.most_lanes = 1 + _SIZE_OF_LANES // lane_size

    def lane(self, threshold: float = -math.inf) -> Lane:
        """A new lane, which holds the whole class."""
        stack = Stack.holding(self.box, self.best.first_bound, self._values, threshold)
        return Lane(stack, self._kernel(stack))

    def collect(self, stack: Stack) -> None:
        """Evaluate the rule that a lane has proposed, if any."""
        ledger = stack.ledger[0]
        try:
            if ledger["news"] != NOTHING:
                self.best.consider(self._choices(stack.proposal))
        except NotConvergedError:
            if ledger["news"] == UNSETTLED:
                ledger["discarded"] = max(ledger["discarded"], stack.bounds[stack.depth])

    @abstractmethod
    def _kernel(self, stack: Stack) -> Callable[[int], int]: ...

    def _choices(self, proposal: Floats) -> Floats:
        return proposal


class RelaxingSearcher(Searcher):
    """For any class and criterion."""

    def __init__(self, best: Incumbent, wiring: Wiring, deterministic: bool) -> None:
        self.arena = arena = arena_for(best.problem, wiring, best.criterion)
        self._settings = arena, symmetries(wiring), best.tolerance, deterministic
        # From above, every sweep of value iteration lowers the bound.
        values = np.full(len(arena.row), arena.reward.max() * arena.terms.lifetime)
        super().__init__(best, whole_class(wiring), values, len(values) + len(arena.targets))

    def _kernel(self, stack: Stack) -> Callable[[int], int]:
        arena = self.arena
        room = Scope.room_for(arena), Factors.room_for(len(arena.row)), Scratch.room_for(arena)
        parts = Parts(*np.empty((2, *self.box.shape)))
        return partial(explore, *self._settings, stack, *room, Expansion.room_for(arena), parts)


class BernsteinSearcher(Searcher):
    """For small random classes under discounting. Its boxes hold the biases of coins."""

    def __init__(self, general: RelaxingSearcher, coins: Coins, polynomials: Floats) -> None:
        self._general, self._coins = general, coins
        box = np.outer([0.0, 1.0], np.ones(len(coins.degree)))
        super().__init__(general.best, box, polynomials, len(polynomials))

    def _kernel(self, stack: Stack) -> Callable[[int], int]:
        return partial(subdivide, self._coins, self.best.tolerance, stack)

    def _choices(self, proposal: Floats) -> Floats:
        return self._coins.choices(self._general.arena, self._general.box, proposal)
