"""Stretches of time of any length, by composing and squaring dense matrices."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from finimem.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class Stretch:
    """What some steps of a chain do. Nothing is subtracted, so tiny entries stay accurate.

    Attributes:
        transition: [from, to], or a stack of such matrices for separate chains. Rows sum to 1.
        totals: [from, k]: the expected sum of each of k rewards over the stretch.
        log_discount: The logarithm of the factor on whatever follows.
    """

    transition: Floats
    totals: Floats
    log_discount: float = 0.0

    def then(self, later: Self) -> Self:
        transition = self.transition @ later.transition
        # Without this, the rounding error of a row's sum would double with each squaring.
        transition /= transition.sum(axis=-1, keepdims=True)
        totals = self.totals + np.exp(self.log_discount) * (self.transition @ later.totals)
        return type(self)(transition, totals, self.log_discount + later.log_discount)

    def repeated(self, count: int) -> Self:
        """This stretch `count` times over, for any count from 1 up."""
        result = self
        for bit in bin(count)[3:]:
            result = result.then(result)
            if bit == "1":
                result = result.then(self)
        return result
