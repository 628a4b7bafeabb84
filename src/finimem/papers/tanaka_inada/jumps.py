"""Simulated blocks that jump from one change of favourite to the next."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from finimem.errors import InputError
from finimem.limits import require_count
from finimem.model.arrays import Floats, Ints
from finimem.papers.tanaka_inada.blocks import checked_subblocks
from finimem.papers.tanaka_inada.formulas import checked_case, checked_pairs, log_rejection

MOST_RUNS = 10_000_000
MOST_CHANGES = 10**10
_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class SimulatedBlocks:
    """For each run: its verdict, a coin counted from 0, and how often the favourite changed."""

    verdicts: Ints
    changes: Ints

    def share(self, coins: ArrayLike) -> tuple[float, float]:
        """The share of the runs that ended on any of these coins, and its standard error."""
        runs, mean = len(self.verdicts), float(np.isin(self.verdicts, coins).mean())
        return mean, math.sqrt(mean * (1 - mean) / (runs - 1 or math.nan))


def simulate_blocks(
    coins: ArrayLike, given: float, pairs: int, subblocks: int, *, runs: int = 1, seed: int = 0
) -> SimulatedBlocks:
    """Independent blocks, at a cost that grows with the changes of favourite and not the tosses.

    The favourite i lasts a geometric number of subblocks, with mean 1/eᵢ.
    """
    rates = log_rejection(checked_case(coins, given), given, checked_pairs(pairs))
    log_length = math.log(checked_subblocks(subblocks))
    runs = require_count(runs, "runs", most=MOST_RUNS)
    expected = _expected_changes(rates, log_length)
    if expected * runs > MOST_CHANGES:
        raise InputError(
            f"the favourite would change over {MOST_CHANGES:,} times; use fewer subblocks or runs"
        )
    rng = np.random.default_rng(require_count(seed, "seed", least=0))
    # Time is in subblocks, or in coarser units where their number would not fit a float.
    log_unit = max(0.0, log_length - 200)
    length = math.exp(200) if log_unit else float(subblocks)
    with np.errstate(divide="ignore"):
        log_hazard = np.where(rates < -40, rates, np.log(-np.log1p(-np.exp(rates).clip(max=1))))
    mean_stay = np.exp(np.minimum(-log_hazard - log_unit, 600))
    reach = int(min(2 * expected + 8, _AT_ONCE))
    outcome = SimulatedBlocks(np.zeros(runs, np.int64), np.zeros(runs, np.int64))
    for first in range(0, runs, _AT_ONCE // reach):
        batch = np.arange(first, min(runs, first + _AT_ONCE // reach))
        _finish(outcome, batch, mean_stay, length, reach, rng)
    return outcome


def _expected_changes(rates: Floats, log_length: float) -> float:
    """Roughly: the embedded chain visits all coins alike."""
    log_cycle = float(np.logaddexp.reduce(-rates))
    return len(rates) * math.exp(min(log_length - log_cycle, 100))


def _finish(
    outcome: SimulatedBlocks,
    live: Ints,
    mean_stay: Floats,
    length: float,
    reach: int,
    rng: np.random.Generator,
) -> None:
    """Run some blocks to their end, drawing `reach` favourites at a time for each."""
    count, left = len(mean_stay), np.full(len(live), length)
    while len(live):
        shifts = rng.integers(1, count, (len(live), reach + 1))
        shifts[:, 0] = outcome.verdicts[live]
        favourites = shifts.cumsum(axis=1) % count
        stays = rng.standard_exponential((len(live), reach)) * mean_stay[favourites[:, :-1]]
        elapsed = (np.floor(stays) + 1).cumsum(axis=1)
        changes = (elapsed <= left[:, None]).sum(axis=1)
        outcome.verdicts[live] = favourites[np.arange(len(live)), changes]
        outcome.changes[live] += changes
        live, left = live[changes == reach], (left - elapsed[:, -1])[changes == reach]
