"""Checking the paper's parameters, as arrays."""

import numpy as np
from numpy.typing import ArrayLike

from finimem.limits import require_in
from finimem.model.arrays import Floats, numbers


def within(name: str, given: ArrayLike, low: float, high: float, ends: str = "[]") -> Floats:
    values = numbers(given, name)
    for extreme in (values.min(), values.max()) if values.size else ():
        require_in(name, float(extreme), low, high, ends)
    return values


def signal_and_discount(q: ArrayLike, discount: ArrayLike) -> tuple[Floats, Floats]:
    q, discount = within("q", q, 0.5, 1, "()"), within("discount", discount, 0, 1, "()")
    q, discount = np.broadcast_arrays(q, discount)
    return q, discount


def parameters(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> tuple[Floats, ...]:
    """(η, q, δ), checked and of one shape."""
    return np.broadcast_arrays(within("prior", prior, 0, 1), *signal_and_discount(q, discount))


def log_likelihood_ratio(q: Floats) -> Floats:
    """ln(q / (1 − q)), which is how far one outcome moves the log-odds."""
    return np.log1p((2 * q - 1) / (1 - q))
