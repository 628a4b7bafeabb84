"""The exact law of the favourite after a block of any length.

Rejection rates such as 1e-500 and lengths such as 10⁵⁰⁰ are beyond floats, although their products
are not. So each row of a power of matrix (3.1) keeps its small entries apart from their scale.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from finimem.catalogue.coins import checked_biases
from finimem.errors import InputError
from finimem.limits import require_count, require_within
from finimem.model.arrays import Bools, Floats
from finimem.papers.tanaka_inada.formulas import (
    checked_case,
    checked_pairs,
    limit_law,
    log_rejection,
)

MOST_COINS = 200
_NEGLIGIBLE = -50.0
"""The logarithm of a chance that rounding would lose beside 1."""
_SETTLED, _INSTANT = 20.0, 60.0
"""Logarithms of n·e: for a wrong coin that is surely left in time, and one that is left at once."""


@dataclass(frozen=True, eq=False)
class Power:
    """Matrix (3.1) to the power t = 2^`doublings`, for several cases at once.

    Entry [case, i, j] is `stay[case, i]` on the diagonal, and elsewhere `leave[case, i, j]` times
    the scale min(1, t·eᵢ). Nothing is subtracted, so tiny entries are accurate in relative terms.
    """

    log_rates: Floats
    doublings: int
    stay: Floats
    leave: Floats

    @classmethod
    def first(cls, log_rates: Floats, doublings: int = 0) -> Self:
        """The matrix itself, or a power so low that two rejections are negligible."""
        size = log_rates.shape[1]
        leave = np.broadcast_to((1 - np.eye(size)) / (size - 1), (*log_rates.shape, size))
        stay = -np.expm1(np.minimum(log_rates + doublings * math.log(2), 0))
        return cls(log_rates, doublings, stay, leave)

    @property
    def _log_scale(self) -> Floats:
        return np.minimum(self.log_rates + self.doublings * math.log(2), 0)

    def after(self, law: Floats) -> Floats:
        """The law of the favourite t subblocks later, by [case, coin]."""
        moved = (law * np.exp(self._log_scale))[:, None] @ self.leave
        later = law * self.stay + moved[:, 0]
        return np.asarray(later / later.sum(axis=1, keepdims=True))

    def squared(self) -> Self:
        diagonal = np.arange(self.stay.shape[1])
        scale = np.exp(self._log_scale)
        matrix = self.leave * scale[..., None]
        matrix[:, diagonal, diagonal] = self.stay
        leave = self.leave @ matrix
        stay = self.stay**2 + scale * leave[:, diagonal, diagonal]
        leave += np.multiply(self.leave, self.stay[..., None], out=matrix)
        leave[:, diagonal, diagonal] = 0
        # Without this, the rounding error of a row's sum would double with each squaring.
        total = stay + scale * (leave @ np.ones(len(diagonal)))
        leave *= (np.maximum(scale, 0.5) / total)[..., None]
        return type(self)(self.log_rates, self.doublings + 1, stay / total, leave)


def powers(log_rates: Floats, subblocks: int | None = None) -> Iterator[Power]:
    """Successive squares, without those too low to matter to a block of `subblocks`."""
    quiet = (_NEGLIGIBLE - max(log_rates.max(), -1e6)) / math.log(2)
    skipped = 0 if subblocks is None else min(int(quiet), subblocks.bit_length() - 64)
    power = Power.first(log_rates, max(skipped, 0))
    while True:
        yield power
        power = power.squared()


def first_favourite(log_rates: Floats) -> Floats:
    return np.broadcast_to(np.eye(log_rates.shape[1])[0], log_rates.shape)


def laws_after(log_rates: Floats, subblocks: int) -> Floats:
    """The law of a block's verdict, by [case, coin], for rejection rates by [case, coin]."""
    law = first_favourite(log_rates)
    # After this many doublings, each coin that can be left has been, 2⁶⁴ times over.
    slowest = np.min(log_rates, where=np.isfinite(log_rates), initial=0.0)
    settled = int(-slowest / math.log(2)) + 64
    for power in powers(log_rates, subblocks):
        remaining = subblocks >> power.doublings
        if remaining & 1 or power.doublings == settled:
            law = power.after(law)
        if remaining == 1 or power.doublings == settled:
            break
    return law


def still_moving(log_rates: Floats, wrong: Bools, log_length: float) -> tuple[Bools, Floats]:
    """The cases whose error may be short of its limit after this many subblocks, and their rates.

    The error settles at a rate of at least e/m, where e is that of the slowest wrong coin. A coin
    that is left e⁴⁰ times sooner adds nothing to it, so its rate is capped to save squarings.
    """
    slowest = np.min(log_rates, axis=1, where=wrong, initial=np.inf)
    moving = slowest + log_length < _SETTLED
    return moving, np.minimum(log_rates[moving], _INSTANT - log_length)


def errors_after(log_rates: Floats, wrong: Bools, subblocks: int) -> Floats:
    """For each case, the probability that a block's verdict is one of the `wrong` coins."""
    laws = limit_law(log_rates)
    moving, rates = still_moving(log_rates, wrong, math.log(subblocks))
    if moving.any():
        laws[moving] = laws_after(rates, subblocks)
    return np.asarray(np.sum(laws, axis=1, where=wrong)).clip(max=1)


def checked_coins(coins: ArrayLike) -> Floats:
    biases = checked_biases(coins, "coins")
    require_within(len(biases), MOST_COINS, "coins")
    return biases


def checked_subblocks(subblocks: int) -> int:
    subblocks = require_count(subblocks, "subblocks")
    if subblocks.bit_length() > 100_000:
        raise InputError("subblocks is past the limit of 2^100000")
    return subblocks


def block_law(coins: ArrayLike, given: float, pairs: int, subblocks: int) -> Floats:
    """The probability of each verdict of one block, whether or not the given coin has a match."""
    rates = log_rejection(checked_coins(checked_case(coins, given)), [given], checked_pairs(pairs))
    law: Floats = laws_after(rates, checked_subblocks(subblocks))[0]
    return law


def block_errors(coins: ArrayLike, pairs: int, subblocks: int) -> Floats:
    """The exact error of one block, for each coin being the match. It costs 2·s·n tosses.

    Any coin of the given coin's bias is a right answer. Errors down to 1e-290 are accurate to
    about 1e-12, in relative terms.
    """
    biases = checked_coins(coins)
    rates = log_rejection(biases, biases, checked_pairs(pairs))
    return errors_after(rates, np.not_equal.outer(biases, biases), checked_subblocks(subblocks))
