"""Vectors arranged for comparing one belief with all of a block's at once.

A shelf only picks the most promising vector, so single precision is enough. The caller then
computes that vector's exact score.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from finimem.jit import subroutine
from finimem.model.arrays import Floats, Ints, offsets

Singles = NDArray[np.float32]

_LEAST_WEIGHT = 1e-9
_HUGE = 1e30


class Shelves(NamedTuple):
    """Block b's vectors are the columns of a matrix with `room[b]` columns, at `data_starts[b]`.

    Attributes:
        effort: Rough nanoseconds spent, on the shelves and by those who use them.
    """

    data: Singles
    data_starts: Ints
    items: Ints
    item_starts: Ints
    room: Ints
    filled: Ints
    scores: Singles
    weights: Singles
    rows: Ints
    effort: Floats

    @staticmethod
    def empty(sizes: Ints, room: Ints, effort: Floats) -> "Shelves":
        data_starts, item_starts = offsets(sizes * room), offsets(room)
        return Shelves(
            np.empty(data_starts[-1], np.float32),
            data_starts,
            np.empty(item_starts[-1], np.int64),
            item_starts,
            room,
            np.zeros(len(room), np.int64),
            np.empty(room.max(), np.float32),
            np.empty(sizes.max() + 4, np.float32),
            np.empty(sizes.max() + 4, np.int64),
            effort,
        )


@subroutine
def shelve(shelves: Shelves, block: int, item: int, vector: Floats, baseline: Floats) -> None:
    """Add `vector` less `baseline`, if there is room."""
    column, room = shelves.filled[block], shelves.room[block]
    if column < room:
        shelves.filled[block] += 1
        shelves.items[shelves.item_starts[block] + column] = item
        for state in range(len(vector)):
            at = np.uint64(shelves.data_starts[block] + state * room + column)
            shelves.data[at] = vector[state] - baseline[state]
        shelves.effort[0] += 2 * len(vector)


@subroutine
def scan(shelves: Shelves, block: int, at: int, belief: Floats, mass: float, ratios: bool) -> None:
    """Score each vector v by belief · v[at:] / mass; with `ratios`, by max(mass · v / belief)."""
    used, rows, weights = 0, shelves.rows, shelves.weights
    for state in range(len(belief)):
        share = belief[state] / mass
        if ratios or share > _LEAST_WEIGHT:
            rows[used] = shelves.data_starts[block] + (at + state) * shelves.room[block]
            weights[used] = min(1 / share, _HUGE) if ratios else share
            used += 1
    for spare in range(used, used + 3):
        rows[spare], weights[spare] = shelves.data_starts[block], 0.0
    scores, data = shelves.scores[: shelves.filled[block]], shelves.data
    for column in range(len(scores)):
        scores[column] = 0.0
    # Four rows a pass, so that loading and storing the scores does not dominate.
    for i in range(0, used, 4):
        a, b, c, d = data[rows[i] :], data[rows[i + 1] :], data[rows[i + 2] :], data[rows[i + 3] :]
        p, q, r, s = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        if ratios:
            for k in range(len(scores)):
                scores[k] = max(scores[k], max(p * a[k], q * b[k]), max(r * c[k], s * d[k]))
        else:
            for k in range(len(scores)):
                scores[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
    shelves.effort[0] += 40 + 2 * len(belief) + used * (2 + len(scores) / 22) + len(scores) / 2


@subroutine
def highest(shelves: Shelves, block: int, excluded: int) -> int:
    """The item with the highest score, other than `excluded`; -1 if there is none."""
    items = shelves.items[shelves.item_starts[block] :]
    scores = shelves.scores[: shelves.filled[block]]
    best, top = -1, np.float32(-np.inf)
    for column in range(len(scores)):
        if scores[column] > top and items[column] != excluded:
            best, top = items[column], scores[column]
    return best


def leaders(block: Ints, worth: NDArray[np.number], quota: Ints | int) -> Ints:
    """The items of most worth in each block, up to its quota."""
    ranked = np.lexsort((-worth, block))
    place = np.arange(len(block)) - np.searchsorted(block[ranked], block[ranked])
    return ranked[place < (quota if isinstance(quota, int) else quota[block[ranked]])]
