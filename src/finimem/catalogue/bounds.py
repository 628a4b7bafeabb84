"""What no rule of m states and no clock can beat in the long run."""

import math
from collections.abc import Sequence

from finimem.catalogue.coins import checked_biases
from finimem.limits import require_count, require_in


def hellman_cover_bound(p: Sequence[float], m: int, prior: float = 0.5) -> float:
    """The infimum of the long-run error on `coin_test(p, prior)` (Hellman and Cover 1970).

    Let γ be the largest likelihood ratio of a toss over the smallest, and G = γ^(m−1). The bound
    is (2√(π₀π₁G) − 1)/(G − 1) if G exceeds the prior odds either way, and otherwise the smaller
    prior, which ignoring the tosses attains. The best value is 1 minus the bound.
    """
    require_in("prior", prior, 0, 1)
    rarer, likelier = sorted((prior, 1 - prior))
    root = math.prod(evidence(p)) ** ((require_count(m, "m") - 1) / 2)  # G^(−1/2)
    if root**2 * likelier >= rarer:
        return rarer
    imbalance = (math.sqrt(likelier) - math.sqrt(rarer)) ** 2
    return root / (1 + root) * (1 - imbalance / (1 - root))


def cover_hellman_bound(p: Sequence[float], m: int) -> float:
    """The supremum of the better arm's long-run share on `two_armed(p)` (Cover and Hellman 1970).

    It is G/(1 + G), where G = max(p₁/p₂, q₂/q₁)^(m−1) for p₁ ≥ p₂ and q = 1 − p.
    """
    return 1 / (1 + min(evidence(p)) ** (require_count(m, "m") - 1))


def cover_hellman_value(p: Sequence[float], m: int) -> float:
    """The supremum of the long-run rate of heads on `two_armed(p)`, with m states."""
    share = cover_hellman_bound(p, m)
    return share * max(p) + (1 - share) * min(p)


def evidence(p: Sequence[float]) -> tuple[float, float]:
    """The likelihood ratios of a tail and of a head, each taken so that it is at most 1."""
    low, high = sorted(checked_biases(p, count=2).tolist())
    return (1.0, 1.0) if low == high else ((1 - high) / (1 - low), low / high)
