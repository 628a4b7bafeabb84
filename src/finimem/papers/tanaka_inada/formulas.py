"""The closed forms. Coins are numbered from 0 here, and `given` is the given coin's bias."""

import numpy as np
from numpy.typing import ArrayLike

from finimem.catalogue.coins import checked_biases
from finimem.errors import InputError
from finimem.limits import require_count, require_in
from finimem.model.arrays import Floats
from finimem.model.families import MOST_PAIRS


def checked_pairs(pairs: int) -> int:
    return require_count(pairs, "pairs", most=MOST_PAIRS)


def checked_case(coins: ArrayLike, given: float) -> Floats:
    require_in("given", given, 0, 1)
    return checked_biases(coins, "coins")


def discordance(coins: ArrayLike, given: ArrayLike) -> tuple[Floats, Floats]:
    """The chances that a pair reads HT and TH, by [..., coin] for `given` of shape [...]."""
    own, other = np.asarray(given, np.float64)[..., None], np.asarray(coins, np.float64)
    return own * (1 - other), (1 - own) * other


def log_rejection(coins: ArrayLike, given: ArrayLike, pairs: int) -> Floats:
    """ln eᵢ, where eᵢ = (p qᵢ)ˢ + (q pᵢ)ˢ is the chance that a subblock rejects the favourite i."""
    with np.errstate(divide="ignore"):
        head_tail, tail_head = np.log(discordance(coins, given))
    return np.asarray(np.logaddexp(pairs * head_tail, pairs * tail_head))


def limit_law(log_rates: Floats) -> Floats:
    """The law proportional to 1/eᵢ along the last axis. Coins with eᵢ = 0 share it equally."""
    least = log_rates.min(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        weights = np.where(log_rates == least, 1.0, np.exp(least - log_rates))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def subblock_matrix(coins: ArrayLike, given: float, pairs: int) -> Floats:
    """Matrix (3.1): from the favourite before a subblock to the favourite after it."""
    rate = np.exp(log_rejection(checked_case(coins, given), given, checked_pairs(pairs)))
    return np.where(np.eye(len(rate)), 1 - rate[:, None], rate[:, None] / (len(rate) - 1))


def stationary_law(coins: ArrayLike, given: float, pairs: int) -> Floats:
    """Equation (3.3): the law of the favourite after endlessly many subblocks."""
    rates = log_rejection(checked_case(coins, given), given, checked_pairs(pairs))
    # A first favourite that is never rejected keeps its place, even if it has an equal.
    return np.eye(len(rates))[0] if rates[0] == -np.inf else limit_law(rates)


def evidence_ratios(coins: ArrayLike, given: float) -> Floats:
    """For each coin, the paper's ratio: p/pᵢ if pᵢ is above the given bias p, q/qᵢ if below."""
    biases = checked_case(coins, given)
    if given not in biases:
        raise InputError(f"given is {given}, which matches no coin; the bounds assume a match")
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(biases > given, given / biases, (1 - given) / (1 - biases))
    return np.where(biases == given, 1.0, ratios)


def stationary_bounds(coins: ArrayLike, given: float, pairs: int) -> Floats:
    """The paper's bound on each coin's stationary probability: 2·ratioˢ, or 1 if that is less."""
    return np.minimum(1, 2 * evidence_ratios(coins, given) ** checked_pairs(pairs))


def limiting_coins(coins: ArrayLike, given: float) -> list[int]:
    """The coins that the stationary law gathers on as s grows, whether or not any matches."""
    chances = np.array(discordance(checked_case(coins, given), given))
    slowest = chances.max(axis=0)
    return np.flatnonzero(np.isclose(slowest, slowest.min(), rtol=1e-12, atol=0)).tolist()
