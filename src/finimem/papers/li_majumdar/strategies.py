"""Sections 3 and 5: what a given strategy β, with recording probabilities γ, does and earns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from finimem.catalogue.recall import recall
from finimem.errors import InputError
from finimem.model.arrays import Floats
from finimem.model.controller import Controller
from finimem.papers.li_majumdar.parameters import parameters, within

Numbers = float | Floats


class Recording(NamedTuple):
    """γ = (γ₊, γ₋, γ_c): the probability that each outcome replaces the null memory."""

    plus: Numbers = 1.0
    minus: Numbers = 1.0
    safe: Numbers = 1.0


RECORD_ALL = Recording()


class Strategy(NamedTuple):
    """β = (β_∅, β₊, β₋, β_c): the probability of the risky arm in each memory state."""

    null: Numbers
    plus: Numbers
    minus: Numbers
    safe: Numbers

    def rule(self, gamma: Recording | None = None) -> Controller:
        """One strategy as a rule for `safe-risky`."""
        return recall(*map(float, (*self, *(gamma or ()))))

    def k(self, discount: Numbers) -> Numbers:
        """K = (1 − β₋) / (1 − δ(1 − β_c)), which measures how much the safe arm is played."""
        return (1 - self.minus) / (1 - discount + discount * self.safe)


def checked_strategy(beta: Strategy) -> Strategy:
    return Strategy(*_probabilities(beta, Strategy._fields, "beta"))


def checked_recording(gamma: Recording) -> Recording:
    return Recording(*_probabilities(gamma, Recording._fields, "gamma"))


def _probabilities(given: tuple[Numbers, ...], names: tuple[str, ...], what: str) -> list[Floats]:
    if len(given) != len(names):
        raise InputError(f"{what} must have {len(names)} parts ({', '.join(names)})")
    return [within(f"{what}.{name}", part, 0, 1) for name, part in zip(names, given, strict=True)]


class Arm(NamedTuple):
    """The probabilities of a plus and a minus, given the arm's quality."""

    up: Floats
    down: Floats

    def quitting(self, beta: Strategy) -> Floats:
        """The probability of the safe arm after the risky one. The paper's 1 − B is β_c + this."""
        return self.up * (1 - beta.plus) + self.down * (1 - beta.minus)

    def settling(self, beta: Strategy, discount: Floats) -> Floats:
        """1 − δB."""
        return 1 - discount + discount * (beta.safe + self.quitting(beta))

    def recording(self, beta: Strategy, gamma: Recording) -> Floats:
        """1 − Λ: the probability of leaving the null memory."""
        risky = self.up * gamma.plus + self.down * gamma.minus
        return beta.null * risky + (1 - beta.null) * gamma.safe

    def surplus(self, beta: Strategy, gamma: Recording) -> Floats:
        """G: the extra experimentation in the next period that comes of keeping the null memory."""
        after_plus = self.up * (beta.null - beta.plus) * (1 - gamma.plus)
        after_minus = self.down * (beta.null - beta.minus) * (1 - gamma.minus)
        after_safe = (beta.null - beta.safe) * (1 - gamma.safe)
        return beta.null * (after_plus + after_minus) + (1 - beta.null) * after_safe


def arms(q: Floats) -> tuple[Arm, Arm]:
    """The good arm and the bad one."""
    return Arm(q, 1 - q), Arm(1 - q, q)


def experimentation(
    beta: Strategy, q: ArrayLike, period: ArrayLike, gamma: Recording = RECORD_ALL
) -> tuple[Floats, Floats]:
    """(Xₜʰ, Xₜˡ): the probability of the risky arm in period t = 1, 2, ... if it is good, or bad.

    Xₜ = β_∅ Bᵗ⁻¹ + β_c (1 − Bᵗ⁻¹) / (1 − B) + G (Λᵗ⁻¹ − Bᵗ⁻¹) / (Λ − B), with each fraction
    taken at its limit where it reads 0 / 0.
    """
    beta, gamma = checked_strategy(beta), checked_recording(gamma)
    past = within("period", period, 1, np.inf, "[)") - 1
    if (past % 1).any():
        raise InputError("period must be a whole number of at least 1")

    def chance(arm: Arm) -> Floats:
        b = 1 - (beta.safe + arm.quitting(beta))
        kept = 1 - arm.recording(beta, gamma)
        resumed = beta.safe * _power_slope(np.ones_like(b), b, past)
        return (
            beta.null * b**past + resumed + arm.surplus(beta, gamma) * _power_slope(kept, b, past)
        )

    good, bad = arms(within("q", q, 0.5, 1, "()"))
    return chance(good), chance(bad)


def _power_slope(x: Floats, y: Floats, n: Floats) -> Floats:
    """(xⁿ − yⁿ) / (x − y), accurate as x nears y."""
    large, small = np.where(abs(x) >= abs(y), x, y), np.where(abs(x) >= abs(y), y, x)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(large == 0, 0, small / large)
        missing = np.where(ratio > 0, -np.expm1(n * np.log(ratio)), 1 - ratio**n)
        series = np.where(ratio == 1, n, missing / (1 - ratio))
    slope: Floats = series * large ** np.maximum(n - 1, 0)
    return slope


def value(
    beta: Strategy,
    prior: ArrayLike,
    q: ArrayLike,
    discount: ArrayLike,
    gamma: Recording = RECORD_ALL,
) -> Floats:
    """V(β) / δ of equation (1), or with `gamma` W(β; γ) / δ of section 5.

    That is (2q − 1)(η Wʰ − (1 − η) Wˡ), where for each quality of the arm

        W = (β_∅ + δβ_c / (1 − δ) + δG / (1 − δΛ)) / (1 − δB).
    """
    beta, gamma = checked_strategy(beta), checked_recording(gamma)
    prior, q, discount = parameters(prior, q, discount)

    def plays(arm: Arm) -> Floats:
        leaving = 1 - discount + discount * arm.recording(beta, gamma)
        later = beta.safe / (1 - discount) + arm.surplus(beta, gamma) / leaving
        return (beta.null + discount * later) / arm.settling(beta, discount)

    good, bad = arms(q)
    return (2 * q - 1) * (prior * plays(good) - (1 - prior) * plays(bad))


def gradient(beta: Strategy, prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> Strategy:
    """The derivative of `value` in each part of β, for any β_∅.

    For each quality of the arm, with D = 1 − δB and W as in `value`, the derivatives of W are
    1 / D, δW Pr[+] / D, δW Pr[−] / D and δ(1 − β_∅ + δ(1 − β_c − B) / (1 − δ)) / D².
    """
    beta = checked_strategy(beta)
    prior, q, discount = parameters(prior, q, discount)

    def slopes(arm: Arm) -> tuple[Floats, ...]:
        settling, future = arm.settling(beta, discount), discount / (1 - discount)
        after_risky = discount * (beta.null + future * beta.safe) / settling**2
        after_safe = discount * (1 - beta.null + future * arm.quitting(beta)) / settling**2
        return 1 / settling, after_risky * arm.up, after_risky * arm.down, after_safe

    pairs = zip(*map(slopes, arms(q)), strict=True)
    return Strategy(*((2 * q - 1) * (prior * good - (1 - prior) * bad) for good, bad in pairs))
