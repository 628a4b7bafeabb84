"""Whether to follow a chain step by step, or to square its matrix."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from finimem.model.criterion import Discounted, Horizon

_OVERHEAD = 10_000
_DENSE_ADVANTAGE = 15
"""How many dense multiplications take the time of one sparse one."""
_MOST_DENSE_ENTRIES = 64_000_000
_ENDLESS = 1e30
"""More repeats than could ever be followed, and few enough for a float."""


class Work(NamedTuple):
    """What some steps cost, in sparse multiplications, by either way."""

    stepping: float
    squaring: float

    @classmethod
    def of_step(cls, entries: int, size: int, blocks: int = 1, tables: int = 1) -> Self:
        """A step takes `entries` multiplications, or a product of `blocks` matrices of `size`."""
        fits = tables * blocks * size**2 <= _MOST_DENSE_ENTRIES
        product = 3 * _OVERHEAD + blocks * size**3 / _DENSE_ADVANTAGE if fits else math.inf
        return cls(_OVERHEAD + entries, product)

    def of_repeat(self, parts: Sequence[Self], times: int) -> "Work":
        """`parts` in turn, `times` over, where this is the work of one step."""
        products = times.bit_length() + times.bit_count() - 1
        return Work(
            min(times, _ENDLESS) * sum(map(min, parts)),
            sum(part.squaring for part in parts) + products * self.squaring,
        )

    @property
    def favours_squaring(self) -> bool:
        return self.squaring < self.stepping


def weighed_steps(criterion: Discounted | Horizon) -> tuple[int, float]:
    """The steps before the discount's factor underflows, and the logarithm of the discount."""
    log_discount = math.log(criterion.discount) if criterion.discount else -math.inf
    limits = [1 + int(-746 / log_discount)] if log_discount < 0 else []
    if isinstance(criterion, Horizon):
        limits.append(criterion.steps)
    return min(limits), log_discount
