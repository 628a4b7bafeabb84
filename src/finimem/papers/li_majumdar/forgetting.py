"""Section 5: keeping the null memory instead of recording an outcome.

The paper takes β_∅ = β₊ = 1 and shows that γ₊ is 0 or 1 with γ₋ ≥ γ₊, so forgetting pays only
with γ₊ = 0. The rest of the optimum, which it leaves open, has a closed form. Write x = (1 − δ)K
and c = δ Pr[−] / (1 − δ). The discounted share of the periods spent on the safe arm is then

    c (1 + c) · x / (1 + cx) · γ₋ / (1 + cγ₋).

With R(x) = (1 + cₗx) / (1 + cₕx), which rises with x, and η₂ from `forgetting_limit`, the
first-order conditions for γ₋ and x are R(x) R(γ₋)² = R(x)² R(γ₋) = odds(η₂) / odds(η).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from finimem.model.arrays import Floats
from finimem.papers.li_majumdar.optima import Optimum, optimum
from finimem.papers.li_majumdar.parameters import (
    log_likelihood_ratio,
    parameters,
    signal_and_discount,
)
from finimem.papers.li_majumdar.strategies import (
    Arm,
    Recording,
    Strategy,
    arms,
    checked_recording,
    value,
)


@dataclass(frozen=True)
class Manipulation:
    """A strategy that may forget, with its W(β; γ) / δ, its K, and its gain on Proposition 1.

    Any β with the same K does as well; this is the one with β_c = 0.
    """

    beta: Strategy
    gamma: Recording
    value: Floats
    k: Floats
    gain: Floats


def forgetting_limit(q: ArrayLike, discount: ArrayLike) -> Floats:
    """η₂ > η₁, with odds q(1 − δ + δq) / ((1 − q)(1 − δq)). Forgetting pays if η_* < η < η₂."""
    limit: Floats = expit(_limit_log_odds(*signal_and_discount(q, discount)))
    return limit


def best_recording(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> Manipulation:
    """Proposition 3: the best γ for Proposition 1's β. It gains exactly when η_* < η < η₁."""
    prior, q, discount = parameters(prior, q, discount)
    plain = optimum(prior, q, discount)
    pays = (plain.thresholds.star < prior) & (prior < plain.thresholds.one)
    with np.errstate(invalid="ignore"):
        needed = _limit_log_odds(q, discount) - logit(prior) - _log_r(plain.k, q, discount)
    recorded = np.where(pays, _inverse_r(needed / 2, q, discount), 1)
    return _manipulation(plain, plain.random_only, plain.k, recorded, q)


def best_manipulation(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> Manipulation:
    """The joint optimum over (β, γ): γ₊ = 0 and γ₋ = (1 − δ)K, where R(γ₋)³ = odds(η₂) / odds(η).

    Outside (η_*, η₂) it is Proposition 1's strategy, and records everything.
    """
    prior, q, discount = parameters(prior, q, discount)
    plain, log_odds = optimum(prior, q, discount), _limit_log_odds(q, discount)
    pays = (plain.thresholds.star < prior) & (prior < expit(log_odds))
    share = _inverse_r((log_odds - logit(prior)) / 3, q, discount)
    beta = plain.random_only
    beta = beta._replace(minus=np.where(pays, 1 - share, beta.minus)[()])
    k = np.where(pays, share / (1 - discount), plain.k)[()]
    return _manipulation(plain, beta, k, np.where(pays, share, 1), q)


def pure_experimentation_gain(
    gamma: Recording, prior: ArrayLike, q: ArrayLike, discount: ArrayLike
) -> Floats:
    """(W(β; γ) − W(β; 1)) / δ for β = (1, 1, 0, 0). It is never positive up to η_*."""
    gamma, beta = checked_recording(gamma), Strategy(1, 1, 0, 0)
    prior, q, discount = parameters(prior, q, discount)

    def extra_plays(arm: Arm) -> Floats:
        leaving = 1 - discount + discount * arm.recording(beta, gamma)
        return discount * arm.surplus(beta, gamma) / leaving / arm.settling(beta, discount)

    good, bad = arms(q)
    return (2 * q - 1) * (prior * extra_plays(good) - (1 - prior) * extra_plays(bad))


def _manipulation(
    plain: Optimum, beta: Strategy, k: Floats, recorded: Floats, q: Floats
) -> Manipulation:
    forgets = recorded < 1
    gamma = Recording(np.where(forgets, 0.0, 1.0)[()], recorded[()], np.ones_like(recorded)[()])
    worth = value(beta, plain.prior, q, plain.discount, gamma)
    gain = np.maximum(worth - plain.value, 0) * forgets
    return Manipulation(beta, gamma, plain.value + gain, k, gain)


def _limit_log_odds(q: Floats, discount: Floats) -> Floats:
    return log_likelihood_ratio(q) + _log_r(1 / (1 - discount), q, discount)


def _log_r(k: Floats, q: Floats, discount: Floats) -> Floats:
    """ln R(x) at x = (1 − δ)K."""
    return np.log1p(discount * k * (2 * q - 1) / (1 + discount * k * (1 - q)))


def _inverse_r(log_r: Floats, q: Floats, discount: Floats) -> Floats:
    """The x in [0, 1] at which ln R(x) is nearest to `log_r`."""
    excess = np.expm1(np.clip(log_r, 0, _log_r(1 / (1 - discount), q, discount)))
    wanted = (1 - discount) * excess
    share: Floats = wanted / np.maximum(discount * (2 * q - 1 - excess * (1 - q)), wanted)
    return share
