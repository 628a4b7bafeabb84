"""How a stream of payoffs r₀, r₁, ... becomes one number. The first payoff is never discounted."""

import math
from dataclasses import dataclass

from finimem.errors import InputError
from finimem.limits import require_count
from finimem.model.names import number

LONGEST_HORIZON = 10**300


@dataclass(frozen=True)
class Discounted:
    """The expected sum of discountᵗ · rₜ, for a discount in [0, 1)."""

    discount: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "discount", number(self.discount, "discount"))
        if not 0 <= self.discount < 1:
            hint = "; without discounting, use the average or a horizon" * (self.discount == 1)
            raise InputError(f"discount must be in [0, 1), not {self.discount}{hint}")

    def __str__(self) -> str:
        return f"discount {self.discount}"


@dataclass(frozen=True)
class Average:
    """The limit of the expected payoff per step."""

    def __str__(self) -> str:
        return "long-run average"


@dataclass(frozen=True)
class Horizon:
    """The expected sum of discountᵗ · rₜ over the first `steps` steps."""

    steps: int
    discount: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", require_count(self.steps, "horizon"))
        object.__setattr__(self, "discount", number(self.discount, "discount"))
        if self.steps > LONGEST_HORIZON:
            raise InputError("horizon must be at most 1e300")
        if not 0 <= self.discount <= 1:
            raise InputError(f"discount must be in [0, 1] with a horizon, not {self.discount}")

    def __str__(self) -> str:
        steps = str(self.steps) if self.steps < 10**18 else f"{self.steps:.12g}"
        return f"{steps} step{'s' * (self.steps != 1)}" + (
            f" at discount {self.discount}" * (self.discount < 1)
        )


Criterion = Discounted | Average | Horizon


def total_weight(criterion: Criterion) -> float:
    """The value of a reward of 1 at every step."""
    if isinstance(criterion, Average):
        return 1.0
    if isinstance(criterion, Discounted):
        return 1 / (1 - criterion.discount)
    if criterion.discount in (0, 1):
        return float(criterion.steps) if criterion.discount else 1.0
    remaining = math.expm1(float(criterion.steps) * math.log(criterion.discount))
    return -remaining / (1 - criterion.discount)
