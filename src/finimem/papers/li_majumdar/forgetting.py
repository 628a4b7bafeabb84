"""Section 5: keeping the null memory instead of recording an outcome.

Write x = (1 − δ)K, c = δ Pr[−] / (1 − δ) for each quality of the arm, and
R(x) = (1 + cₗx) / (1 + cₕx), which rises with x. There are two ways to gain.

*Hopeful*, the paper's: β_∅ = β₊ = 1 and γ₊ = 0, so that the null memory is the most favourable
one. The discounted share of the periods spent on the safe arm is

    c (1 + c) · x / (1 + cx) · γ₋ / (1 + cγ₋),

so the first-order conditions are R(x) R(γ₋)² = R(x)² R(γ₋) = odds(η₂) / odds(η).

*Wary*, which the paper's assumption β_∅ = 1 hides: β₊ = γ₊ = 1 and γ₋ = 0, so that the null memory
means "no plus yet", and is the least favourable one. With β_c = 0, γ_c = 1 and x = 1 − β₋, the
share spent on the risky arm is

    β_∅ / (1 − δ Pr[−] β_∅) · (1 − δ Pr[−] β₋) / (1 + cx).

With A(z) = (1 − δ(1 − q)z) / (1 − δqz), the conditions are odds(η) R(x)³ = A(β₋) = R(x) A(β_∅).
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
    Numbers,
    Recording,
    Strategy,
    arms,
    checked_recording,
    value,
)

_BISECTIONS = 90


@dataclass(frozen=True)
class Manipulation:
    """A strategy that may forget, with its W(β; γ) / δ, its K, and its gain on Proposition 1.

    Of a ridge of strategies that do equally well, this is the one with β_c = 0.
    """

    beta: Strategy
    gamma: Recording
    value: Floats
    k: Floats
    gain: Floats


def forgetting_range(q: ArrayLike, discount: ArrayLike) -> tuple[Floats, Floats]:
    """The priors below and above which forgetting gains nothing.

    The lower, under η₀, has the odds ((1 − q + sq) / (q + s(1 − q)))², with s² = 1 − δ. The upper,
    η₂ > η₁, has the odds q(1 − δ + δq) / ((1 − q)(1 − δq)).
    """
    q, discount = signal_and_discount(q, discount)
    root = np.sqrt(1 - discount)
    low = expit(-2 * _log_r(1 / (root * (1 + root)), q, discount))
    return low, expit(_limit_log_odds(q, discount))


def best_recording(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> Manipulation:
    """Proposition 3: the best γ for Proposition 1's β. It gains exactly when η_* < η < η₁."""
    prior, q, discount = parameters(prior, q, discount)
    plain = optimum(prior, q, discount)
    pays = (plain.thresholds.star < prior) & (prior < plain.thresholds.one)
    with np.errstate(invalid="ignore"):
        needed = _limit_log_odds(q, discount) - logit(prior) - _log_r(plain.k, q, discount)
    recorded = np.where(pays, _inverse_r(needed / 2, q, discount), 1)
    return _manipulation(plain, plain.random_only, plain.k, recorded, q)


def hopeful_manipulation(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> Manipulation:
    """The optimum over (β, γ) of the paper's kind, with γ₊ = 0 ≤ γ₋ and K above K(η).

    It has γ₋ = (1 − δ)K and R(γ₋)³ = odds(η₂) / odds(η). Outside (η_*, η₂) it is Proposition 1's
    strategy, and records everything.
    """
    prior, q, discount = parameters(prior, q, discount)
    plain, log_odds = optimum(prior, q, discount), _limit_log_odds(q, discount)
    pays = (plain.thresholds.star < prior) & (prior < expit(log_odds))
    share = _inverse_r((log_odds - logit(prior)) / 3, q, discount)
    beta = plain.random_only
    beta = beta._replace(minus=np.where(pays, 1 - share, beta.minus)[()])
    k = np.where(pays, share / (1 - discount), plain.k)[()]
    return _manipulation(plain, beta, k, np.where(pays, share, 1), q)


def wary_manipulation(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> Manipulation:
    """The best strategy with β₊ = γ₊ = γ_c = 1 and β_c = γ₋ = 0. Its gain can be negative."""
    prior, q, discount = parameters(prior, q, discount)
    log_odds, spread = logit(prior), discount * (2 * q - 1)

    def log_a(z: Floats) -> Floats:
        return np.log1p(spread * z / (1 - discount + discount * (1 - q + q * (1 - z))))

    low, high = np.zeros_like(prior), np.ones_like(prior)
    for _ in range(_BISECTIONS):
        x = (low + high) / 2
        below = log_odds + 3 * _log_r(x / (1 - discount), q, discount) < log_a(1 - x)
        low, high = np.where(below, x, low), np.where(below, high, x)
    k, ones = low / (1 - discount), np.ones_like(prior)[()]
    excess = np.expm1(np.maximum(log_a(1 - low) - _log_r(k, q, discount), 0))
    null = np.where(low > 0, np.minimum(excess / (spread + discount * q * excess), 1), 1)[()]
    beta, gamma = Strategy(null, ones, 1 - low, 0 * ones), Recording(ones, 0 * ones, ones)
    worth = value(beta, prior, q, discount, gamma)
    return Manipulation(beta, gamma, worth, k, worth - optimum(prior, q, discount).value)


def best_manipulation(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> Manipulation:
    """The joint optimum over all seven parts of (β, γ): the hopeful or the wary one.

    That no third kind does better is a numerical finding, and not proved.
    """
    hopeful, wary = hopeful_manipulation(prior, q, discount), wary_manipulation(prior, q, discount)
    is_wary = (wary.value > hopeful.value) & (wary.k > 0) & (wary.beta.null > 0)

    def better(if_wary: Numbers, if_hopeful: Numbers) -> Floats:
        return np.where(is_wary, if_wary, if_hopeful)[()]

    return Manipulation(
        Strategy(*map(better, wary.beta, hopeful.beta)),
        Recording(*map(better, wary.gamma, hopeful.gamma)),
        *map(better, (wary.value, wary.k, wary.gain), (hopeful.value, hopeful.k, hopeful.gain)),
    )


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
