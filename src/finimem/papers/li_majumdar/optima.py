"""Section 3: the thresholds, and Proposition 1's optimal strategies."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from finimem.model.arrays import Bools, Floats, Ints
from finimem.papers.li_majumdar.parameters import parameters, signal_and_discount, within
from finimem.papers.li_majumdar.strategies import Strategy, checked_strategy, value


class Region(IntEnum):
    """Cases (i) to (iv) of Proposition 1. Each includes its upper threshold."""

    NO_EXPERIMENTATION = 1
    PURE_EXPERIMENTATION = 2
    RANDOM_AND_PERIODIC = 3
    ALWAYS_EXPERIMENT = 4


class Thresholds(NamedTuple):
    """η₀ < η_* < η_** < η₁."""

    zero: Floats
    star: Floats
    double_star: Floats
    one: Floats


def thresholds(q: ArrayLike, discount: ArrayLike) -> Thresholds:
    """η₀ = (1 − δq) / (2 − δ), and the priors at which K(η) is 1 / (1 − δ), 1 and 0."""
    q, discount = signal_and_discount(q, discount)

    def prior_at(inverse_k: Floats | float) -> Floats:
        good = q * (inverse_k + discount * (1 - q)) ** 2
        return good / (good + (1 - q) * (inverse_k + discount * q) ** 2)

    zero = (1 - discount + discount * (1 - q)) / (2 - discount)
    below_q = np.nextafter(q, 0)  # Rounding must not swap thresholds, or move η₁ out of its region.
    star = np.clip(prior_at(1 - discount), zero, below_q)
    return Thresholds(zero, star, np.clip(prior_at(1.0), star, below_q), q + 0.0)


@dataclass(frozen=True)
class Optimum:
    """All the optimal strategies: β_∅ = β₊ = 1 with `Strategy.k` equal to `k`, above η₀.

    Attributes:
        value: The largest V(β) / δ.
        region: A `Region` for each point.
        k: K(η) between η_* and η₁, 1 / (1 − δ) from η₀ to η_*, 0 above η₁, and NaN up to η₀.
    """

    value: Floats
    region: Ints
    k: Floats
    thresholds: Thresholds
    prior: Floats = field(repr=False)
    discount: Floats = field(repr=False)

    def member(self, position: ArrayLike) -> Strategy:
        """The optimal strategy this far along the ridge, from β_c = 0 at 0 to its largest at 1.

        A probability at a memory state that never occurs is given as 0.
        """
        position, discount = within("position", position, 0, 1), self.discount
        on_ridge = (self.region == Region.RANDOM_AND_PERIODIC) & (self.k > 0)
        k = np.where(on_ridge, self.k, 1)
        safe = position * on_ridge * np.clip((1 / k - (1 - discount)) / discount, 0, 1)
        minus = np.maximum(1 - k * (1 - discount + discount * safe), 0)
        minus = np.where((position == 1) & (k >= 1), 0, minus)
        minus = np.where(on_ridge, minus, self.region >= Region.RANDOM_AND_PERIODIC)
        starts = np.ones_like(safe) * (self.region > Region.NO_EXPERIMENTATION)
        return Strategy(starts, starts.copy(), minus[()], safe)

    @property
    def random_only(self) -> Strategy:
        """The member with β_c = 0, which always exists."""
        return self.member(0)

    @property
    def periodic_only(self) -> Strategy:
        """The member with β₋ = 0, which exists up to η_**. It is NaN above."""
        exists = self.prior <= self.thresholds.double_star
        last = self.member(1)._replace(minus=0.0)
        return Strategy(*(np.where(exists, part, np.nan)[()] for part in last))

    def contains(self, beta: Strategy, tolerance: float = 1e-9) -> Bools:
        """Whether β is optimal, with each probability allowed to be off by `tolerance`.

        At η₀ itself, stopping ties with pure experimentation, so that any β_∅ is optimal.
        """
        beta, discount, zero = checked_strategy(beta), self.discount, self.thresholds.zero
        k = np.where(self.prior <= zero, 1 / (1 - discount), self.k)
        off_ridge = abs(1 - beta.minus - k * (1 - discount + discount * beta.safe))
        on_ridge = (off_ridge <= tolerance * (1 + k * discount)) & (beta.plus >= 1 - tolerance)
        starts = (self.prior == zero) | ((self.prior > zero) & (beta.null >= 1 - tolerance))
        never = (self.prior <= zero) & (np.maximum(beta.null, beta.safe) <= tolerance)
        optimal: Bools = never | (starts & on_ridge)
        return optimal


def optimum(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> Optimum:
    """Proposition 1.

    Equation (2) gives δK = (a − b) / (qb − (1 − q)a), with a² = q(1 − η) and b² = (1 − q)η. The
    value is (2q − 1) / (1 − δ) · (η / (1 + δ(1 − q)K) − (1 − η) / (1 + δqK)).
    """
    prior, q, discount = parameters(prior, q, discount)
    limits = thresholds(q, discount)
    region = 1 + (prior > limits.zero) + (prior > limits.star) + (prior > limits.one)
    # Both differences are multiplied out, so that nothing cancels as q nears 1/2.
    a, b, lead = np.sqrt(q * (1 - prior)), np.sqrt((1 - q) * prior), prior - (1 - q)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        k = (q - prior) * (q * b + (1 - q) * a) / ((a + b) * q * (1 - q) * lead) / discount
    largest = 1 / (1 - discount)
    k = np.where(prior >= q, 0, np.where(prior <= limits.star, largest, np.clip(k, 0, largest)))
    scaled = discount * k
    paid = (2 * prior - 1 + scaled * lead) / ((1 + scaled * (1 - q)) * (1 + scaled * q))
    starts = region > Region.NO_EXPERIMENTATION
    best = (2 * q - 1) * largest * np.maximum(paid, 0) * starts
    return Optimum(best, region, np.where(starts, k, np.nan)[()], limits, prior, discount)


def best_pure_value(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> Floats:
    """The value of the best of the sixteen strategies that never randomise."""
    pure = (Strategy(*parts) for parts in product((0.0, 1.0), repeat=4))
    return reduce(np.maximum, (value(beta, prior, q, discount) for beta in pure))
