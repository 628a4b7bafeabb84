"""Beyond the paper: the size, error and settling time of the rule that counts discordant pairs.

On one coin the count is a birth and death chain, so its expected visits have a recursion without
subtraction. The coins are tried in a cycle, so the long-run law is those visits, normalised.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from finimem.catalogue.matching import MOST_STATES, discordant_pairs, outward_chance
from finimem.errors import InputError
from finimem.limits import require_count, require_within
from finimem.model.arrays import Bools, Floats
from finimem.model.controller import Controller
from finimem.papers.tanaka_inada.blocks import checked_coins
from finimem.papers.tanaka_inada.formulas import discordance
from finimem.papers.tanaka_inada.planning import check_target, checked_count

_GRID = 201
_MOST_WORK = 2e8
_MOST_PAIRS = 1_000_000
_STEP_OVERHEAD = 3000
_NEVER = 1e-290
"""Stands for a chance of 0 where its reciprocal is needed."""


@dataclass(frozen=True)
class CountingPlan:
    """The smallest counting rule whose long-run error is at most half of `target`, for all `count`
    coins whose biases differ from the given coin's by `gap` or not at all.

    Attributes:
        errors: In the long run, for each coin being the match.
        tosses: From this toss on, the error never again exceeds `target`. None if there are too
            many states and steps to follow exactly.
        mean_tosses: The expected tosses until it first tries the match, in the worst case.
    """

    count: int
    gap: float
    depth: int
    target: float
    errors: tuple[float, ...]
    tosses: int | None
    mean_tosses: float

    @property
    def states(self) -> int:
        return self.count * (2 * self.depth - 1)

    def rule(self) -> Controller:
        return discordant_pairs(self.count, self.gap, self.depth)


class _Counter:
    """The rule on several cases at once. Laws are by [case, coin, count]."""

    def __init__(self, coins: Floats, given: Floats, gap: float, depth: int) -> None:
        self._chances, self._outward = np.array(discordance(coins, given)), outward_chance(gap)
        self.wrong: Bools = np.not_equal(coins, given[:, None])
        self.depth = depth

    @cached_property
    def visits(self) -> Floats:
        """The expected steps at each count, from taking up a coin to rejecting it."""
        out = self._outward * self._chances
        levels = list(islice(_levels(self._chances, self._outward), self.depth))
        centre = 1 / np.maximum((out * levels[-1][0]).sum(axis=0), _NEVER)
        ratios = [np.ones_like(out), *(out / exit_ for _, _, exit_ in reversed(levels[1:]))]
        above, below = np.moveaxis(centre * np.cumprod(ratios, axis=0), 0, -1)
        return np.concatenate((below[..., :0:-1], above), axis=-1)

    def limit(self) -> Floats:
        law = self.visits / self.visits.sum(axis=(1, 2), keepdims=True)
        return np.where(law > 1e30 * _NEVER, law, 0.0)

    def errors(self, law: Floats) -> Floats:
        return np.asarray(np.sum(law.sum(axis=2), axis=1, where=self.wrong))

    def laws(self) -> Iterator[Floats]:
        """After 0, 1, 2, ... pairs."""
        lead, centre = np.arange(1 - self.depth, self.depth), self.depth - 1
        up = self._chances[0][..., None] * np.where(lead >= 0, self._outward, 1)
        down = self._chances[1][..., None] * np.where(lead <= 0, self._outward, 1)
        stay, law = np.maximum(1 - up - down, 0), np.zeros(up.shape)
        law[:, 0, centre] = 1
        before = np.arange(law.shape[1]) - 1
        while True:
            yield law
            rising, falling, law = law * up, law * down, law * stay
            law[..., 1:] += rising[..., :-1]
            law[..., :-1] += falling[..., 1:]
            law[..., centre] += (rising[..., -1] + falling[..., 0])[:, before]

    def mean_tosses(self) -> float:
        before_match = np.logical_and.accumulate(self.wrong, axis=1)
        return 2 * float(np.sum(self.visits.sum(axis=2), axis=1, where=before_match).max())

    def settling_tosses(self, target: float) -> int | None:
        """The mass above 1.5 times the stationary law never grows, which bounds later errors."""
        ceiling = 1.5 * self.limit()
        room = target - self.errors(ceiling)
        most_steps = int(_MOST_WORK / (ceiling.size + _STEP_OVERHEAD))
        if self.mean_tosses() > most_steps:
            return None
        settled = 0
        for step, law in enumerate(islice(self.laws(), most_steps)):
            if self.errors(law).max() > target:
                settled = step + 1
            elif (self._excess(law, ceiling) <= room).all():
                return 2 * settled
        return None

    def _excess(self, law: Floats, ceiling: Floats) -> Floats:
        # A match that is never left holds its mass for good, however much of it there is.
        stuck = (self._chances.sum(axis=0) == 0)[..., None]
        return np.asarray(np.sum(np.maximum(law - ceiling, 0), axis=(1, 2), where=~stuck))


def _levels(chances: Floats, outward: float) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For the count ever further from its end, by [side, ...]: the chance of reaching the end
    before the next count inwards, the expected steps until either, and the chance a step of
    leaving for good."""
    out, back = outward * chances, chances[::-1]
    reach, steps, exit_ = np.ones_like(out), np.zeros_like(out), np.ones_like(out)
    while True:
        yield reach, steps, exit_
        exit_ = np.maximum(out * reach + back, _NEVER)
        reach, steps = out * reach / exit_, (1 + out * steps) / exit_


def _size_for(count: int, gap: float, target: float) -> tuple[int, Floats]:
    """The least depth, and the given biases at which it errs most and is slowest."""
    check_target(target)
    outward, given = outward_chance(gap), np.linspace(0, 1 - gap, _GRID)
    chances = np.array(discordance(np.column_stack((given, given + gap)), given))
    out = outward * chances
    levels = islice(_levels(chances, outward), (MOST_STATES // count + 1) // 2)
    for depth, (reach, steps, _) in enumerate(levels, 1):
        rate = (out * reach).sum(axis=0) / (1 + (out * steps).sum(axis=0))
        with np.errstate(invalid="ignore"):  # A gap that floats cannot hold never suffices.
            odds = (count - 1) * rate[:, 0] / rate[:, 1]
        if odds.max() <= target / 2:
            return depth, given[[odds.argmax(), rate[:, 1].argmin()]]
    raise InputError(
        f"with a gap of {gap}, counting needs over {MOST_STATES:,} states for an error of {target}"
    )


def least_gap(coins: ArrayLike) -> float:
    """The least difference between unequal biases, or 1 if all are equal."""
    return float(f"{np.diff(np.unique(checked_coins(coins))).min(initial=1):.12g}")


def plan_counting(coins: ArrayLike, error: float) -> CountingPlan:
    """The counting rule that is told only the least gap of these coins, and its errors on them."""
    biases, gap = checked_coins(coins), least_gap(coins)
    depth = _size_for(len(biases), gap, error)[0]
    counter = _Counter(np.tile(biases, (len(biases), 1)), biases, gap, depth)
    return _plan(counter, gap, error, counter.errors(counter.limit()))


def plan_counting_for_gap(count: int, gap: float, error: float) -> CountingPlan:
    """The same for unknown coins. The figures are for every wrong coin being just `gap` away."""
    count = checked_count(count, gap)
    depth, given = _size_for(count, gap, error)
    counter = _Counter(given[:, None] + gap * (np.arange(count) < count - 1), given, gap, depth)
    return _plan(counter, gap, error, np.full(count, counter.errors(counter.limit()).max()))


def _plan(counter: _Counter, gap: float, target: float, errors: Floats) -> CountingPlan:
    tosses, mean = counter.settling_tosses(target), counter.mean_tosses()
    return CountingPlan(
        len(errors), gap, counter.depth, target, tuple(errors.tolist()), tosses, mean
    )


def counting_errors(coins: ArrayLike, gap: float, depth: int, pairs: int) -> Floats:
    """The exact error of the counting rule by [t, match], after t = 0 to `pairs` pairs."""
    biases = checked_coins(coins)
    depth, pairs = require_count(depth, "depth"), require_count(pairs, "pairs", 0, _MOST_PAIRS)
    require_within(len(biases) * (2 * depth - 1), MOST_STATES, "states")
    counter = _Counter(np.tile(biases, (len(biases), 1)), biases, gap, depth)
    laws = islice(counter.laws(), pairs + 1)
    return np.array([counter.errors(law) for law in laws])
