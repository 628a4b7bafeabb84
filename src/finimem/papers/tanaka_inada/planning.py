"""The cheapest single block that meets a target error."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from finimem.errors import InputError
from finimem.limits import require_count, require_in
from finimem.model.arrays import Bools, Floats
from finimem.model.families import MOST_PAIRS
from finimem.papers.tanaka_inada.blocks import (
    MOST_COINS,
    Power,
    block_errors,
    checked_coins,
    checked_subblocks,
    errors_after,
    first_favourite,
    powers,
    still_moving,
)
from finimem.papers.tanaka_inada.formulas import checked_pairs, limit_law, log_rejection

_PRECISION = 44
"""Leading bits of n that are searched. The error's own rounding would decide any others."""
_FINE_GRID, _COARSE_GRID = 2001, 21


@dataclass(frozen=True)
class Plan:
    """A block of n `subblocks` of s `pairs`, with its error for each coin being the match."""

    pairs: int
    subblocks: int
    errors: tuple[float, ...]

    @property
    def tosses(self) -> int:
        return 2 * self.pairs * self.subblocks

    @property
    def states(self) -> int:
        """A favourite, one of three kinds of run, and a verdict. The clock is not counted."""
        return 3 * len(self.errors) ** 2


@dataclass(frozen=True, eq=False)
class _Cases:
    """Sets of coins by [case, coin], and the bias of the given coin in each."""

    coins: Floats
    given: Floats

    @property
    def wrong(self) -> Bools:
        return np.not_equal(self.coins, self.given[:, None])

    def rates(self, pairs: int) -> Floats:
        return log_rejection(self.coins, self.given, pairs)

    def errors(self, laws: Floats) -> Floats:
        return np.asarray(np.sum(laws, axis=1, where=self.wrong))

    def where(self, kept: ArrayLike) -> "_Cases":
        return _Cases(self.coins[np.asarray(kept)], self.given[np.asarray(kept)])


def describe_block(coins: ArrayLike, pairs: int, subblocks: int) -> Plan:
    """A block of a given size, with its exact errors."""
    pairs, subblocks = checked_pairs(pairs), checked_subblocks(subblocks)
    return Plan(pairs, subblocks, tuple(block_errors(coins, pairs, subblocks).tolist()))


def plan(coins: ArrayLike, error: float) -> Plan:
    """The block of fewest tosses whose error is at most `error`, whichever coin is the match."""
    biases = checked_coins(coins)
    cases = _Cases(np.tile(biases, (len(biases), 1)), biases)
    return describe_block(biases, *_cheapest(lambda _: cases, error))


def describe_block_for_gap(count: int, gap: float, pairs: int, subblocks: int) -> Plan:
    """A block of a given size, with its worst errors over coins that differ by at least `gap`."""
    pairs, subblocks = checked_pairs(pairs), checked_subblocks(subblocks)
    count = checked_count(count, gap)
    cases = _hardest(count, gap, pairs)
    errors = errors_after(cases.rates(pairs), cases.wrong, subblocks)
    moved = cases.wrong[:, 0]
    worst = (errors[~moved].max(), *[errors[moved].max()] * (count - 1))
    return Plan(pairs, subblocks, tuple(map(float, worst)))


def plan_for_gap(count: int, gap: float, error: float) -> Plan:
    """The cheapest block for `count` coins of unknown biases that differ by at least `gap`.

    The worst case is found numerically: the other coins crowd as closely round the match as they
    can, its bias runs over a grid, and the block starts with the wrong coin that is hardest to
    reject or with the match itself.
    """
    count = checked_count(count, gap)
    size = _cheapest(lambda pairs: _hardest(count, gap, pairs), error)
    return describe_block_for_gap(count, gap, *size)


def checked_count(count: int, gap: float) -> int:
    """A number of coins, if there is room for so many at this gap."""
    count = require_count(count, "count", least=2, most=MOST_COINS)
    require_in("gap", gap, 0, 1, "(]")
    if gap * (count - 1) > 1 + 1e-9:
        raise InputError(f"{count} biases from 0 to 1 cannot all differ by {gap}")
    return count


def check_target(error: float) -> None:
    require_in("error", error, 1e-200, 0.5, "[)")


def _hardest(count: int, gap: float, pairs: int) -> _Cases:
    # Swapping heads and tails changes nothing, so half the range will do.
    lattice = np.arange(0, min(0.5 + gap, count * gap), gap)[:count].clip(max=1)
    fine = _crowded(count, gap, pairs, np.union1d(np.linspace(0, 0.5, _FINE_GRID), lattice))
    limit = fine.errors(limit_law(fine.rates(pairs)))
    slowest = fine.rates(pairs)[:, 1]
    spread = np.linspace(0, len(limit) - 1, _COARSE_GRID).astype(int)
    cases = fine.where(np.union1d(spread, [limit.argmax(), slowest.argmin()]))
    return _Cases(np.vstack((cases.coins, np.roll(cases.coins, -1, 1))), np.tile(cases.given, 2))


def _crowded(count: int, gap: float, pairs: int, given: Floats) -> _Cases:
    """For each bias that leaves room for them: the match, then the others, hardest first."""
    steps = np.arange(1, count)
    places = given[:, None] + gap * np.append(steps, -steps)
    inside = np.abs(places - 0.5) <= 0.5 + 1e-9
    places = places.clip(0, 1)
    order = np.argsort(np.where(inside, log_rejection(places, given, pairs), np.inf), axis=1)
    coins = np.column_stack((given, np.take_along_axis(places, order[:, : count - 1], axis=1)))
    return _Cases(coins, given).where(inside.sum(axis=1) >= count - 1)


def _cheapest(cases_at: Callable[[int], _Cases], target: float) -> tuple[int, int]:
    """With a wrong first favourite the error falls to its limit as n grows; otherwise it rises."""
    check_target(target)

    def settles(pairs: int, only_falling: bool) -> bool:
        cases = cases_at(pairs)
        limit = cases.errors(limit_law(cases.rates(pairs)))
        return bool((limit[cases.wrong[:, 0] | (not only_falling)] < target * (1 - 1e-9)).all())

    @cache
    def subblocks_for(pairs: int) -> int | None:
        """The fewest that the falling errors need, unless the rising ones are too high by then."""
        cases = cases_at(pairs)
        subblocks = _fewest_subblocks(cases.where(cases.wrong[:, 0]), pairs, target)
        rising = cases.where(~cases.wrong[:, 0])
        fits = (errors_after(rising.rates(pairs), rising.wrong, subblocks) <= target).all()
        return subblocks if fits else None

    if not cases_at(1).wrong.any():
        return 1, 1
    sizes = range(MOST_PAIRS + 1)
    needed = bisect_left(sizes, True, 1, key=lambda pairs: settles(pairs, True))
    enough = bisect_left(sizes, True, needed, key=lambda pairs: settles(pairs, False))
    least = bisect_left(sizes, True, needed, enough, key=lambda pairs: bool(subblocks_for(pairs)))
    best: tuple[int, int] | None = None
    for pairs in sizes[least:]:
        if best and _is_hopeless(cases_at(pairs), pairs, math.prod(best) // pairs, target):
            break
        subblocks = subblocks_for(pairs)
        if subblocks and (best is None or pairs * subblocks < math.prod(best)):
            best = pairs, subblocks
    if best is None:
        raise InputError(
            f"the biases are too close: an error of {target} needs over {MOST_PAIRS:,} pairs"
        )
    return best


def _is_hopeless(cases: _Cases, pairs: int, subblocks: int, target: float) -> bool:
    """Whether even reaching the match is too unlikely, as it then is for all larger s too."""
    if subblocks == 0:
        return True
    rates = np.where(cases.wrong, cases.rates(pairs), -np.inf)
    return bool(errors_after(rates, cases.wrong, subblocks).max() > target)


def _fewest_subblocks(cases: _Cases, pairs: int, target: float) -> int:
    """The least n that meets the target, one binary digit after another."""
    # A wrong coin comes before a lone match half the time, so n·e is at least ln(0.5 / target).
    rates, has_one_match = cases.rates(pairs), (~cases.wrong).sum(axis=1, keepdims=True) == 1
    slowest = np.min(rates, where=cases.wrong & has_one_match, initial=0.0)
    log_least = max(0.0, math.log(math.log1p((0.5 - target) / target)) - slowest)
    moving, rates = still_moving(rates, cases.wrong, log_least)
    cases, law, too_few = cases.where(moving), first_favourite(rates), 0
    lower: deque[Power] = deque(maxlen=_PRECISION)
    for power in powers(rates, 1 << int(log_least / math.log(2))):
        lower.appendleft(power)
        if cases.errors(power.after(law)).max() <= target:
            break
    # The margin keeps the error below the target when it is computed afresh.
    for power in lower:
        later = power.after(law)
        if cases.errors(later).max() > target * (1 - 1e-12):
            law, too_few = later, too_few + (1 << power.doublings)
    return too_few + (1 << lower[-1].doublings)
