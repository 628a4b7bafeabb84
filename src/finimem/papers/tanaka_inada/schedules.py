"""Errors over a whole schedule of blocks, which are independent as each starts with coin 1."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from finimem.limits import require_count
from finimem.model.arrays import Floats
from finimem.model.families import MOST_PAIRS, GrowingBlocks
from finimem.papers.tanaka_inada.blocks import block_errors, checked_coins
from finimem.papers.tanaka_inada.formulas import discordance, evidence_ratios

DEFAULT_SCHEDULE = GrowingBlocks()
"""Block i has iⁱ subblocks of i pairs, which is right in the limit for all biases."""


def any_block_wrong(
    coins: ArrayLike,
    first: int,
    last: int,
    schedule: Callable[[int], tuple[int, int]] = DEFAULT_SCHEDULE,
) -> Floats:
    """The chance that any of the blocks `first` to `last` is wrong, for each coin being the match.

    `schedule` gives the pairs and the subblocks of each block, counted from 1.
    """
    first = require_count(first, "first")
    blocks = range(first, require_count(last, "last", first, MOST_PAIRS) + 1)
    with np.errstate(divide="ignore"):
        all_right = sum(np.log1p(-block_errors(coins, *schedule(block))) for block in blocks)
    return np.abs(np.expm1(all_right), dtype=np.float64)


def tail_bound(coins: ArrayLike, first: int, schedule: GrowingBlocks = DEFAULT_SCHEDULE) -> Floats:
    """A bound on the chance that any block from `first` on is wrong, for each coin being the match.

    Among the wrong coins, let ρ be the largest of the paper's ratios and λ the least of
    max(p qᵢ, q pᵢ). A block errs with probability at most 2(m−1)ρˢ + exp(−n λˢ/(m−1)), and both
    terms fall at least geometrically once n λˢ grows. If it never does, the bound is 1.
    """
    biases = checked_coins(coins)
    first = require_count(first, "first", most=MOST_PAIRS)
    pairs, others = schedule.first + first - 1, len(biases) - 1
    bounds = np.zeros(len(biases))
    for coin, given in enumerate(biases):
        wrong = biases != given
        if not wrong.any():
            continue
        ratio = evidence_ratios(biases, given)[wrong].max()
        chance = np.maximum(*discordance(biases[wrong], given)).min()
        base = (schedule.base or pairs) * chance
        # (s+1)^(s+1) is at least 2(s+1) times sˢ.
        growth = base if schedule.base else 2 * (pairs + 1) * chance
        exposure = math.exp(min(pairs * math.log(base), 100)) / others
        unsettled = -math.expm1(-exposure * (growth - 1)) if growth > 1 else 0.0
        if ratio < 1 and unsettled > 0:
            bounds[coin] = 2 * others * ratio**pairs / (1 - ratio) + math.exp(-exposure) / unsettled
        else:
            bounds[coin] = 1
    return np.minimum(bounds, 1)
