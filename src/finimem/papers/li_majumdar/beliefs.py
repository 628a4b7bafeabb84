"""Section 4: consistent beliefs and time consistency."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from finimem.model.arrays import Bools, Floats
from finimem.papers.li_majumdar.optima import thresholds
from finimem.papers.li_majumdar.parameters import parameters, signal_and_discount, within
from finimem.papers.li_majumdar.strategies import Strategy, arms, checked_strategy


class Beliefs(NamedTuple):
    """The probability that the arm is good in each memory state; NaN if it never occurs."""

    null: Floats
    plus: Floats
    minus: Floats
    safe: Floats


def consistent_beliefs(
    beta: Strategy, prior: ArrayLike, q: ArrayLike, termination: ArrayLike = 0.0
) -> Beliefs:
    """Pr[h | m] when each period is the last with probability τ; τ = 0 gives the limit.

    With D = 1 − (1 − τ)B, the visits to +, − and c are in proportion to Pr[+] / D, Pr[−] / D and
    (τ(1 − β_∅) + (1 − τ)(1 − β_c − B)) / D. The paper's Pr[h | c] omits the division by D.
    """
    beta, prior = checked_strategy(beta), within("prior", prior, 0, 1)
    good, bad = arms(within("q", q, 0.5, 1, "()"))
    tau = within("termination", termination, 0, 1, "[)")
    quits = (1 - tau) * good.quitting(beta), (1 - tau) * bad.quitting(beta)
    settles = [tau + (1 - tau) * beta.safe + quitting for quitting in quits]
    rests = [tau * (1 - beta.null) + quitting for quitting in quits]
    # A strategy that never quits plays alike under both arms, and the limits of 0 / 0 are 1.
    pace, rest = (_ratio(*pair) for pair in (settles, rests))
    experiments = (beta.null > 0) | (beta.safe > 0)
    stops = (beta.null < 1) | (beta.plus < 1) | (beta.minus < 1)

    def belief(likelihood_ratio: Floats, occurs: Bools | bool) -> Floats:
        weight = prior * likelihood_ratio
        return np.where(occurs, weight / (weight + (1 - prior)), np.nan)[()]

    return Beliefs(
        belief(np.ones_like(rest), True),
        belief(good.up / bad.up / pace, experiments),
        belief(good.down / bad.down / pace, experiments),
        belief(rest / pace, stops),
    )


def _ratio(good: Floats, bad: Floats) -> Floats:
    return np.where(bad > 0, good / np.where(bad > 0, bad, 1), 1.0)


def is_time_consistent(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> Bools:
    """Proposition 2: the optimal strategies pass the restart test unless η₀ < η < η₁."""
    prior, q, discount = parameters(prior, q, discount)
    limits = thresholds(q, discount)
    return (prior <= limits.zero) | (prior >= limits.one)


class InconsistentRange(NamedTuple):
    """The open interval of priors with no consistent optimum, and the slopes of its width."""

    low: Floats
    high: Floats
    width: Floats
    growth_with_q: Floats
    growth_with_discount: Floats


def inconsistent_range(q: ArrayLike, discount: ArrayLike) -> InconsistentRange:
    """(η₀, η₁), whose width (2q − 1) / (2 − δ) rises with both q and δ."""
    q, discount = signal_and_discount(q, discount)
    limits, width = thresholds(q, discount), (2 * q - 1) / (2 - discount)
    return InconsistentRange(
        limits.zero, limits.one, width, 2 / (2 - discount), width / (2 - discount)
    )
