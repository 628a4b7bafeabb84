"""Each of the paper's formulas beside the general engine's number for it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from finimem.analysis.evaluation import evaluate_after, evaluate_hypotheses
from finimem.catalogue.coins import coin_match
from finimem.catalogue.matching import tanaka_inada
from finimem.errors import InputError
from finimem.limits import require_within
from finimem.model.arrays import Floats
from finimem.model.clocked import ClockedRule
from finimem.model.families import subblocks_schedule
from finimem.model.problem import Problem
from finimem.model.schedules import Repeat, length, sliced
from finimem.papers.comparison import Comparison
from finimem.papers.tanaka_inada.blocks import block_errors, checked_coins
from finimem.papers.tanaka_inada.counting import counting_errors, plan_counting
from finimem.papers.tanaka_inada.formulas import (
    log_rejection,
    stationary_bounds,
    stationary_law,
    subblock_matrix,
)
from finimem.papers.tanaka_inada.schedules import DEFAULT_SCHEDULE

MOST_COINS = 6
_SCHEDULE_BLOCK = 12
_COUNTING_TARGET, _COUNTING_PAIRS = 0.01, 500
_UNDERFLOW = 1e-250


def comparisons(coins: ArrayLike, pairs: int, subblocks: int) -> list[Comparison]:
    """The engine knows only the automaton's tables, its clock and the problem `coin-match`."""
    biases = checked_coins(coins)
    require_within(len(biases), MOST_COINS, "coins to follow toss by toss")
    errors = block_errors(biases, pairs, subblocks)
    rates = log_rejection(biases, biases, pairs)
    if rates[np.isfinite(rates)].min(initial=0) < np.log(1e-200) or subblocks > 10**250:
        raise InputError(
            "toss by toss, this many pairs or subblocks are beyond floating point; "
            "`finimem match` has no such limit"
        )
    problem = coin_match(biases.tolist())
    block = tanaka_inada(len(biases), pairs, subblocks)
    engine = evaluate_after(problem, block, pairs * subblocks, verdicts=True).shortfalls
    return [
        *_subblocks(problem, biases, pairs),
        *_by_match("block", f"error of a block with s={pairs}", errors, engine),
        *_schedule(problem, biases),
        *_counting(problem, biases),
    ]


def _by_match(section: str, quantity: str, formula: Floats, engine: Floats) -> Iterator[Comparison]:
    for match, numbers in enumerate(zip(formula.tolist(), engine.tolist(), strict=True), 1):
        label = f"{quantity}, coin {match} matching"
        yield Comparison(section, label, numbers[0], numbers[1], absolute=_UNDERFLOW)


def _subblocks(problem: Problem, biases: Floats, pairs: int) -> Iterator[Comparison]:
    count = len(biases)
    one = Repeat(sliced(subblocks_schedule(pairs, 2), 0, pairs))
    rule = ClockedRule(tanaka_inada(count, pairs, 2).tables, one)
    # Paying for one coin, whichever matches, turns values into that coin's probabilities.
    paying = [replace(problem, payoffs=np.outer(row, np.ones(count))) for row in np.eye(count)]
    matrices = np.array([subblock_matrix(biases, given, pairs) for given in biases])
    for i, name in enumerate(rule.actions):
        started = rule.starting_at(rule.states.index(f"{name} broken coin1"))
        for j in sorted({i, (i + 1) % count}):
            engine = evaluate_after(paying[j], started, length(one)).values
            yield from _by_match("(3.1)", f"P[{i + 1},{j + 1}]", matrices[:, i, j], engine)
    laws = np.array([stationary_law(biases, given, pairs) for given in biases])
    shares = np.array([evaluate_hypotheses(paid, rule).values for paid in paying]).T
    for coin in range(count):
        yield from _by_match("(3.3)", f"stationary P[{coin + 1}]", laws[:, coin], shares[:, coin])
    bounds = np.array([stationary_bounds(biases, given, pairs) for given in biases])
    for match, coin in np.argwhere(np.not_equal.outer(biases, biases)).tolist():
        quantity = f"bound on P[{coin + 1}], coin {match + 1} matching"
        yield _Bound("(3.5)", quantity, float(bounds[match, coin]), float(shares[match, coin]))


class _Bound(Comparison):
    """The formula need only be no smaller than the engine's number."""

    @property
    def agrees(self) -> bool:
        return self.engine <= self.formula or super().agrees


def _schedule(problem: Problem, biases: Floats) -> Iterator[Comparison]:
    sizes = [DEFAULT_SCHEDULE(block) for block in range(1, _SCHEDULE_BLOCK + 1)]
    steps = sum(pairs * subblocks for pairs, subblocks in sizes)
    engine = evaluate_after(problem, tanaka_inada(len(biases)), steps, verdicts=True).shortfalls
    quantity = f"error of block {_SCHEDULE_BLOCK} with n=s^s"
    return _by_match("schedule", quantity, block_errors(biases, *sizes[-1]), engine)


def _counting(problem: Problem, biases: Floats) -> Iterator[Comparison]:
    plan = plan_counting(biases, _COUNTING_TARGET)
    rule, size = plan.rule(), f"{plan.states} states"
    limit = evaluate_hypotheses(problem, rule).shortfalls
    yield from _by_match("counting", f"limit error of {size}", np.array(plan.errors), limit)
    yield from _by_match(
        "counting",
        f"error after {2 * _COUNTING_PAIRS} tosses",
        counting_errors(biases, plan.gap, plan.depth, _COUNTING_PAIRS)[-1],
        evaluate_after(problem, rule, _COUNTING_PAIRS).shortfalls,
    )
