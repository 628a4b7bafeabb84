"""Each criterion as a sequence of objectives, from the easiest to climb to the true one."""

from dataclasses import dataclass

from finimem.model.criterion import Average, Criterion, Discounted
from finimem.search.rows.landscape import Landscape
from finimem.search.rows.records import Objective

_LADDER = (1e-2, 1e-3, 1e-4, 1e-6, 1e-8, 1e-10, 1e-12, 1e-14)
"""Leaks for ever more patient objectives. Each finds rules that settle within its own patience."""
_LEAST_ITERATED_LEAK = 1e-4
_NO_LEAK = 1e-60
_MOST_HORIZON_WORK, _MOST_HORIZON_VALUES = 5e7, 2e7


@dataclass(frozen=True)
class Stages:
    """How one criterion is optimised.

    Attributes:
        ladder: The objectives to climb in turn.
        judge: The objective that ranks rules. Times `factor`, it is the criterion's value.
        faithful: Whether that holds exactly, and not only roughly.
    """

    ladder: tuple[Objective, ...]
    judge: Objective
    factor: float = 1.0
    faithful: bool = True

    @property
    def steps(self) -> int:
        return self.judge.steps


def leak_of(criterion: Criterion) -> float:
    """One over the number of steps that matter."""
    if isinstance(criterion, Average):
        return 1e-6
    if isinstance(criterion, Discounted):
        return 1 - criterion.discount
    return (1 - criterion.discount) + criterion.discount / criterion.steps


def leaking(leak: float) -> Objective:
    return Objective(1 - leak, leak, 0)


def stages_for(criterion: Criterion, landscape: Landscape) -> Stages:
    if isinstance(criterion, Average):
        if landscape.is_exact:
            return Stages(tuple(map(leaking, _LADDER)), leaking(_NO_LEAK), _NO_LEAK)
        ladder = tuple(leaking(leak) for leak in _LADDER if leak >= _LEAST_ITERATED_LEAK)
        return Stages(ladder, ladder[-1], ladder[-1].leak, faithful=False)
    leak = leak_of(criterion)
    easier = tuple(leaking(rung) for rung in _LADDER if rung > 15 * leak)
    if isinstance(criterion, Discounted):
        own = Objective(criterion.discount, leak, 0)
        return Stages((*easier, own), own)
    if criterion.discount**criterion.steps < 1e-18:  # The end is too far off to matter.
        return stages_for(Discounted(criterion.discount), landscape)
    work = float(criterion.steps) * landscape.layout.sweep_cost
    if work > _MOST_HORIZON_WORK or criterion.steps * landscape.size > _MOST_HORIZON_VALUES:
        nearest = leaking(max(leak, _LADDER[-1]))
        return Stages((*easier, nearest), nearest, nearest.leak / leak, faithful=False)
    own = Objective(criterion.discount, leak, criterion.steps)
    return Stages((*easier, leaking(leak), own), own)
