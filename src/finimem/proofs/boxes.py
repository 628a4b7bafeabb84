"""Boxes: sets of rules given by a lower and an upper limit on each choice, as `box[LOW]` and
`box[HIGH]`. In a deterministic search the limits of free rows are 0 or 1.

The limits of free rows are multiples of `GRID`, so their sums and differences are exact.
"""

import numpy as np

from finimem.chains.vectors import copy
from finimem.jit import subroutine
from finimem.model.arrays import Floats, Ints
from finimem.model.wiring import Wiring

LOW, HIGH = 0, 1
GRID = 2.0**-44


def whole_class(wiring: Wiring) -> Floats:
    free, given = wiring.is_free[wiring.choice_row], wiring.uniform_choices()
    return np.array([np.where(free, 0.0, given), np.where(free, 1.0, given)])


@subroutine
def copy_box(target: Floats, source: Floats) -> None:
    copy(target[LOW], source[LOW])
    copy(target[HIGH], source[HIGH])


@subroutine
def tighten(box: Floats, row_starts: Ints, before: Floats) -> bool:
    """Use that rows sum to 1, in those that differ from `before`. False if no rule is left."""
    for row in range(len(row_starts) - 1):
        least = most = 0.0
        changed = False
        for choice in range(row_starts[row], row_starts[row + 1]):
            least += box[LOW, choice]
            most += box[HIGH, choice]
            changed |= box[LOW, choice] != before[LOW, choice]
            changed |= box[HIGH, choice] != before[HIGH, choice]
        if not changed:
            continue
        for choice in range(row_starts[row], row_starts[row + 1]):
            low, high = box[LOW, choice], box[HIGH, choice]
            box[LOW, choice] = max(low, 1 - (most - high))
            box[HIGH, choice] = min(high, 1 - (least - low))
            if box[LOW, choice] > box[HIGH, choice]:
                return False
    return True


@subroutine
def pour(box: Floats, first: int, last: int, spare: float, gain: Floats, chosen: Floats) -> None:
    """The distribution in the row `first : last` with the greatest gain.

    `spare` is the probability left over by the lower limits. It goes to the best options first.
    """
    for choice in range(first, last):
        chosen[choice] = box[LOW, choice]
    while spare > 0:
        best = -1
        for choice in range(first, last):
            if chosen[choice] < box[HIGH, choice] and (best < 0 or gain[choice] > gain[best]):
                best = choice
        added = min(spare, box[HIGH, best] - chosen[best])
        chosen[best] += added
        spare -= added


@subroutine
def cap_orbit(box: Floats, symmetries: Ints, choice: int, limit: float, capped: Floats) -> None:
    """In `capped`, limit a choice, and those to which a symmetry of the box carries it.

    A rule in which one of them passes the limit has a twin in which `choice` does, and those
    rules are the other part's to search.
    """
    capped[HIGH, choice] = limit
    for index in range(len(symmetries)):
        image = symmetries[index]
        holds, other = image[choice] != choice, 0
        while holds and other < len(image):
            holds = box[LOW, other] == box[LOW, image[other]]
            holds &= box[HIGH, other] == box[HIGH, image[other]]
            other += 1
        if holds:
            capped[HIGH, image[choice]] = limit
