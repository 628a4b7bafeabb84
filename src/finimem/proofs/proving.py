"""Proving that a rule is the best of its class, or bounding how much better the best can be."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from finimem.analysis.evaluation import evaluate
from finimem.model.arrays import Floats, frozen
from finimem.model.criterion import Criterion
from finimem.model.memory import Window
from finimem.model.problem import Problem
from finimem.model.wiring import Wiring
from finimem.proofs.arena import arena_for, fits, reward_scale
from finimem.proofs.boxes import whole_class
from finimem.proofs.expansion import Expansion
from finimem.proofs.policies import Factors, Scope
from finimem.proofs.relaxation import Scratch
from finimem.proofs.symmetry import symmetries
from finimem.proofs.tolerance import allowed_gap, tolerance_for, total_weight
from finimem.proofs.tree import NOTHING, Stack, explore

_TURN = 30_000_000
"""Operations between two calls of `keep_going`."""
_CLOSING_TURNS = 4
"""Turns of the search that closes the gap, for each turn of the one that narrows it."""
_MARGIN = 1e-3
"""The share of the tolerance that is added to a bound for the error of an evaluation."""


@dataclass(frozen=True, eq=False)
class Proof:
    """The outcome of branch and bound.

    Attributes:
        choices: The best rule found.
        bound: No rule of the class does better. For a cost problem it is a lower bound.
        closed: Whether the bound is within `tolerance` of the value of `choices`.
    """

    choices: Floats
    bound: float
    closed: bool


def tolerance(
    problem: Problem, criterion: Criterion, value: float, *, deterministic: bool
) -> float:
    """The largest gap between a bound and a rule's value at which the rule counts as optimal."""
    return allowed_gap(tolerance_for(problem, criterion, deterministic=deterministic), value)


def prove(
    problem: Problem,
    wiring: Wiring,
    criterion: Criterion,
    choices: Floats,
    *,
    deterministic: bool,
    keep_going: Callable[[], bool],
) -> Proof:
    """Search a whole class by branch and bound, starting from the incumbent `choices`.

    It ends when the gap is closed or `keep_going` says so. If the class is too large to lay out,
    it returns at once with the bound for a decision maker who sees the state.
    """
    best = _Incumbent(problem, wiring, criterion, deterministic, choices)
    if fits(problem, wiring):
        bound = _search(_Prover(best, wiring, deterministic), keep_going)
    else:
        bound = _bound_seeing_state(best, keep_going)
    gap = allowed_gap(best.tolerance, best.value)
    bound = max(bound, best.value + _MARGIN * gap)
    return Proof(frozen(best.choices), bound / best.scale, bool(bound - best.value <= gap))


class _Incumbent:
    """The best rule so far. Its value, the tolerance and the bounds are in the arena's terms."""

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

    def consider(self, choices: Floats) -> None:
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


class _Prover:
    """An arena, with the room that its searches share."""

    def __init__(self, best: _Incumbent, wiring: Wiring, deterministic: bool) -> None:
        self.best, self.box, self._deterministic = best, whole_class(wiring), deterministic
        self.arena = arena = arena_for(best.problem, wiring, best.criterion)
        self._symmetries = symmetries(wiring)
        self._scope = Scope.room_for(arena)
        self._room = Factors.room_for(arena), Scratch.room_for(arena), Expansion.room_for(arena)

    @property
    def work(self) -> int:
        return int(self._scope.tally["work"][0])

    def start(self, stack: Stack, threshold: float) -> Stack:
        stack.ledger[0] = (self.best.value, threshold, -math.inf, 1, NOTHING)
        stack.boxes[0], stack.bounds[0] = self.box, self.best.first_bound
        # From above, every sweep of value iteration lowers the bound.
        stack.values[0] = self.arena.reward.max() * self.arena.terms.lifetime
        return stack

    def explore(self, stack: Stack, work: int) -> None:
        best = self.best
        stack.ledger["best"], stack.ledger["news"] = best.value, NOTHING
        settings = (self._symmetries, best.tolerance, self._deterministic)
        explore(self.arena, *settings, stack, self._scope, *self._room, work)

    def take_turn(self, stack: Stack) -> bool:
        """Search for a while. False once the stack is empty."""
        self.explore(stack, _TURN)
        if stack.ledger["news"][0] != NOTHING:
            self.best.consider(stack.proposal)
        return bool(stack.ledger["depth"][0])


def _bound_of(stack: Stack) -> float:
    ledger = stack.ledger[0]
    return float(stack.bounds[: ledger["depth"]].max(initial=ledger["discarded"]))


def _search(prover: _Prover, keep_going: Callable[[], bool]) -> float:
    """Two depth-first searches by turns. Returns the better bound.

    One aims to close the gap, but says little until it ends. The other passes over the class again
    and again, each time down to a lower threshold, which narrows the gap in bounded memory.
    """
    best = prover.best
    closing = prover.start(Stack.room_for(prover.arena), -math.inf)
    narrowing = Stack.room_for(prover.arena)
    bound, stride, work, last_work = math.inf, 0.1, 0, 0
    while True:
        for _ in range(_CLOSING_TURNS):
            if not (prover.take_turn(closing) and keep_going()):
                return min(bound, _bound_of(closing))
        if not narrowing.ledger["depth"][0]:
            bound = min(bound, _bound_of(closing))
            prover.start(narrowing, best.value + (bound - best.value) * math.exp(-stride))
            narrowing.values[0] = closing.values[0]
        before = prover.work
        unfinished = prover.take_turn(narrowing)
        work += prover.work - before
        bound = min(bound, _bound_of(narrowing))
        if bound - best.value <= allowed_gap(best.tolerance, best.value) or not keep_going():
            return min(bound, _bound_of(closing))
        if not unfinished:
            # Aim for each pass to take three times the work of the last.
            growth = max(work, _TURN / 2) / max(last_work, _TURN / 2)
            stride *= min(max(math.log(3) / math.log(max(growth, 1.01)), 0.25), 1.5)
            work, last_work = 0, work


def _bound_seeing_state(best: _Incumbent, keep_going: Callable[[], bool]) -> float:
    """The relaxation of the class without memory, which holds for every class."""
    wiring = Window(0).wiring(best.problem)
    if not fits(best.problem, wiring):
        return best.first_bound
    prover = _Prover(best, wiring, deterministic=True)
    stack = prover.start(Stack.room_for(prover.arena), -math.inf)
    prover.explore(stack, 1)
    # Only an unfinished relaxation leaves the whole class on the stack.
    while stack.ledger["depth"][0] == 1 and np.array_equal(stack.boxes[0], prover.box):
        if not keep_going():
            break
        prover.explore(stack, 1)
    return float(stack.bounds[0])
