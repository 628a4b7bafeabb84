"""The state of a depth-first search over boxes.

Every box that leaves the stack either returns as smaller ones or has its bound recorded in the
ledger. So the highest bound in the ledger and on the stack holds for the class at any moment.
"""

import math
from typing import NamedTuple

import numpy as np

from finimem.jit import subroutine
from finimem.model.arrays import Floats
from finimem.proofs.tolerance import Tolerance, allowed_gap

NOTHING, PROPOSED, UNSETTLED = range(3)
_PRUNING_SHARE = 0.9
"""Of the tolerance. The rest covers the difference between two evaluations of the best rule."""
_MOST_BYTES = 128 * 2**20
_HALVINGS = 64

LEDGER = np.dtype(
    [
        ("best", np.float64),
        ("threshold", np.float64),
        ("discarded", np.float64),
        ("depth", np.int64),
        ("stalls", np.int64),
        ("news", np.int64),
    ]
)


class Stack(NamedTuple):
    """The boxes still to search, each with a bound and with the values to work from.

    Attributes:
        ledger: One record: the `best` value known; a `threshold` below which boxes are discarded
            even if they beat it; the highest bound of a `discarded` box; the `depth` of the stack;
            the `stalls` of the top box's relaxation; and `news` of `proposal`. An UNSETTLED
            proposal stands for a box of rules that behave alike, which has left the stack without
            a record: the caller must evaluate it.
    """

    ledger: np.ndarray
    boxes: Floats
    bounds: Floats
    values: Floats
    proposal: Floats

    @staticmethod
    def holding(box: Floats, bound: float, values: Floats, threshold: float) -> "Stack":
        room = min(_HALVINGS * box.shape[1], _MOST_BYTES // (box.nbytes + values.nbytes)) + 3
        stack = Stack(
            np.array([(-math.inf, threshold, -math.inf, 1, 0, NOTHING)], LEDGER),
            np.empty((room, *box.shape)),
            np.empty(room),
            np.empty((room, len(values))),
            np.empty(box.shape[1]),
        )
        stack.boxes[0], stack.bounds[0], stack.values[0] = box, bound, values
        return stack

    def share_with(self, other: "Stack") -> None:
        """Replace the other's boxes with every second one of these. The top one stays."""
        depth = self.depth
        given, kept = slice(depth % 2, depth, 2), slice(1 - depth % 2, depth, 2)
        other.ledger["depth"], self.ledger["depth"] = depth // 2, depth - depth // 2
        for part in ("boxes", "bounds", "values"):
            mine, theirs = getattr(self, part), getattr(other, part)
            theirs[: other.depth], mine[: self.depth] = mine[given], mine[kept]

    @property
    def depth(self) -> int:
        return int(self.ledger["depth"][0])

    @property
    def bound(self) -> float:
        return float(self.bounds[: self.depth].max(initial=self.ledger["discarded"][0]))


@subroutine
def goal_of(stack: Stack, tolerance: Tolerance) -> float:
    """A box whose bound is at most this is discarded."""
    best, threshold = stack.ledger[0].best, stack.ledger[0].threshold
    return float(max(threshold, best + _PRUNING_SHARE * allowed_gap(tolerance, best)))
