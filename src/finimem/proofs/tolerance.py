"""How close a bound must come to a value for the rule to be called optimal."""

from typing import NamedTuple

import numpy as np

from finimem.jit import kernel
from finimem.model.criterion import Criterion, total_weight
from finimem.model.problem import Problem

DETERMINISTIC_PRECISION = 1e-6
RANDOM_PRECISION = 1e-4
EVALUATION_PRECISION = 1e-9
_DETERMINISTIC_FLOOR, _RANDOM_FLOOR = 1e-9, 1e-6
_DUST = 1e-12
"""A reward below this share of the largest is taken for the rounding error of a zero."""


class Tolerance(NamedTuple):
    """A share of the value, kept between two limits."""

    relative: float
    least: float
    most: float

    def scaled(self, factor: float) -> "Tolerance":
        return Tolerance(self.relative, self.least * factor, self.most * factor)


@kernel
def allowed_gap(tolerance: Tolerance, value: float) -> float:
    """The largest gap between a bound and this value that counts as closed."""
    gap = max(min(tolerance.relative * abs(value), tolerance.most), tolerance.least)
    return max(gap, EVALUATION_PRECISION * abs(value))


def tolerance_for(problem: Problem, criterion: Criterion, *, deterministic: bool) -> Tolerance:
    """The tolerance of a proof. It scales with the rewards.

    The upper limit comes from half the range of the rewards, so that adding a constant to them
    does not loosen a proof. The lower limit, for values near 0, comes from the smallest reward, so
    that one huge penalty does not loosen it either.
    """
    sizes = np.abs(problem.reward)
    spread = float(np.ptp(problem.reward)) / 2
    unit = float(sizes.min(where=sizes > _DUST * sizes.max(), initial=spread))
    if deterministic:
        most = DETERMINISTIC_PRECISION * spread * total_weight(criterion)
        return Tolerance(DETERMINISTIC_PRECISION, _DETERMINISTIC_FLOOR * unit, most)
    return Tolerance(RANDOM_PRECISION, _RANDOM_FLOOR * unit, RANDOM_PRECISION * spread)
