"""Proving that a rule is the best of its class, or bounding how much better the best can be."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from finimem.model.arrays import Floats, frozen
from finimem.model.criterion import Criterion
from finimem.model.memory import Window
from finimem.model.problem import Problem
from finimem.model.wiring import Wiring
from finimem.proofs.arena import fits
from finimem.proofs.bernstein import coefficients, coins_of
from finimem.proofs.passes import search
from finimem.proofs.searchers import BernsteinSearcher, Incumbent, RelaxingSearcher

_MARGIN = 1e-3
"""The share of the tolerance that is added to a bound for the error of an evaluation."""


@dataclass(frozen=True, eq=False)
class Proof:
    """The outcome of branch and bound.

    Attributes:
        choices: The best rule found.
        bound: No rule of the class does better. For a cost problem it is a lower bound.
        closed: Whether the bound is within the tolerance of the value of `choices`.
    """

    choices: Floats
    bound: float
    closed: bool


def prove(
    problem: Problem,
    wiring: Wiring,
    criterion: Criterion,
    choices: Floats | None,
    *,
    deterministic: bool,
    keep_going: Callable[[], bool],
    jobs: int = 1,
) -> Proof:
    """Search a whole class by branch and bound, from its rule nearest to `choices`, if any.

    It ends when the gap is closed or `keep_going` says so. If the class is too large to lay out,
    it returns at once with the bound for a decision maker who sees the state. The result does not
    depend on `jobs`, the number of threads.
    """
    best = Incumbent(problem, wiring, criterion, deterministic)
    if choices is not None:
        best.consider(choices)
    if fits(problem, wiring):
        method = search if deterministic else _search_random_rules
        with ThreadPoolExecutor(jobs) as pool:
            searcher = RelaxingSearcher(best, wiring, deterministic)
            bound = method(searcher, keep_going, pool if jobs > 1 else None)
    else:
        bound = _bound_seeing_state(best, keep_going)
    choices = frozen(best.choices())
    bound = max(bound, best.value + _MARGIN * best.gap)
    return Proof(choices, bound / best.scale, bound - best.value <= best.gap)


def _search_random_rules(
    general: RelaxingSearcher, keep_going: Callable[[], bool], pool: Executor | None
) -> float:
    """Turn to the polynomials, if there are any, after as much work as preparing them takes."""
    best, coins = general.best, coins_of(general.arena, general.box)
    if coins is None:
        return search(general, keep_going, pool)
    preparation = coins.n_policies * coins.policy_cost
    bound = search(general, lambda: general.work < preparation and keep_going(), pool)
    if bound - best.value <= best.gap:
        return bound
    polynomials = coefficients(general.arena, general.box, coins, keep_going)
    chosen = general if polynomials is None else BernsteinSearcher(general, coins, polynomials)
    return min(bound, search(chosen, keep_going, pool)) if keep_going() else bound


def _bound_seeing_state(best: Incumbent, keep_going: Callable[[], bool]) -> float:
    """The relaxation of the class without memory, which holds for every class."""
    wiring = Window(0).wiring(best.problem)
    if not fits(best.problem, wiring):
        return best.first_bound
    searcher = RelaxingSearcher(best, wiring, deterministic=True)
    lane = searcher.lane()
    while True:
        lane.advance(best.value, 1)
        # Only an unfinished relaxation leaves the whole class on the stack.
        unfinished = lane.stack.depth == 1 and np.array_equal(lane.stack.boxes[0], searcher.box)
        if not (unfinished and keep_going()):
            return float(lane.stack.bounds[0])
