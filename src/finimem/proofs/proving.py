"""Proving that a rule is the best of its class, or bounding how much better the best can be."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from finimem.model.arrays import Floats, frozen
from finimem.model.criterion import Criterion
from finimem.model.memory import Window
from finimem.model.problem import Problem
from finimem.model.wiring import Wiring
from finimem.proofs.arena import fits
from finimem.proofs.bernstein import coins_of
from finimem.proofs.searchers import (
    TURN,
    BernsteinSearcher,
    Incumbent,
    RelaxingSearcher,
    Searcher,
    work_per_policy,
)
from finimem.proofs.tolerance import allowed_gap, tolerance_for

_CLOSING_TURNS = 4
"""Turns of the search that closes the gap, for each turn of the one that narrows it."""
_FIRST_STRIDE, _GROWTH = 0.1, 3
"""The share of the gap that the first pass takes off, and the aim for the growth of their work."""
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
    best = Incumbent(problem, wiring, criterion, deterministic, choices)
    if not fits(problem, wiring):
        bound = _bound_seeing_state(best, keep_going)
    elif deterministic:
        bound = _search(RelaxingSearcher(best, wiring, deterministic), keep_going)
    else:
        bound = _search_random_rules(RelaxingSearcher(best, wiring, deterministic), keep_going)
    bound = max(bound, best.value + _MARGIN * best.gap)
    return Proof(frozen(best.choices), bound / best.scale, bound - best.value <= best.gap)


def _search(searcher: Searcher, keep_going: Callable[[], bool]) -> float:
    """Two depth-first searches by turns. Returns the better bound.

    One aims to close the gap, but says little until it ends. The other passes over the class again
    and again, each time down to a lower threshold, which narrows the gap in bounded memory.
    """
    best, closing, narrowing = searcher.best, searcher.start(), None
    bound, stride, work, last_work = math.inf, _FIRST_STRIDE, 0, 0.0
    while True:
        for _ in range(_CLOSING_TURNS):
            searcher.take_turn(closing)
            bound = min(bound, closing.bound)
            if not (closing.depth and keep_going()):
                return bound
        if narrowing is None:
            narrowing = searcher.start(best.value + (bound - best.value) * math.exp(-stride))
        before = searcher.work
        searcher.take_turn(narrowing)
        bound, work = min(bound, narrowing.bound), work + searcher.work - before
        if bound - best.value <= best.gap or not keep_going():
            return bound
        growth = work / max(last_work, TURN / 2)
        if not narrowing.depth or growth > _GROWTH**3:
            stride *= min(math.log(_GROWTH) / math.log(max(growth, 1.01)), 2)
            # A pass that is dropped for taking too long leaves the next one a little more time.
            last_work = work / _GROWTH**2 if narrowing.depth else work
            narrowing, work = None, 0


def _search_random_rules(general: RelaxingSearcher, keep_going: Callable[[], bool]) -> float:
    """Turn to the polynomials, if there are any, after as much work as preparing them takes."""
    best, coins = general.best, coins_of(general.arena, general.box, general.scope)
    if coins is None:
        return _search(general, keep_going)
    preparation = coins.n_policies * work_per_policy(general)
    bound = _search(general, lambda: general.work < preparation and keep_going())
    if bound - best.value <= best.gap:
        return bound
    exact = BernsteinSearcher.prepared(general, coins, keep_going)
    return min(bound, _search(exact or general, keep_going)) if keep_going() else bound


def _bound_seeing_state(best: Incumbent, keep_going: Callable[[], bool]) -> float:
    """The relaxation of the class without memory, which holds for every class."""
    wiring = Window(0).wiring(best.problem)
    if not fits(best.problem, wiring):
        return best.first_bound
    searcher = RelaxingSearcher(best, wiring, deterministic=True)
    stack = searcher.start()
    searcher.advance(stack, 1)
    # Only an unfinished relaxation leaves the whole class on the stack.
    while stack.depth == 1 and np.array_equal(stack.boxes[0], searcher.box) and keep_going():
        searcher.advance(stack, 1)
    return float(stack.bounds[0])
