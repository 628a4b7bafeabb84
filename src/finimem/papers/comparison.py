"""A paper's formula beside the general engine's number for it."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """Two routes to one quantity, which should agree within either tolerance."""

    section: str
    quantity: str
    formula: float
    engine: float
    relative: float = 1e-9
    absolute: float = 0.0

    @property
    def agrees(self) -> bool:
        return math.isclose(self.formula, self.engine, rel_tol=self.relative, abs_tol=self.absolute)
