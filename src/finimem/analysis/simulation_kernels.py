"""Random walks by alias tables, with one 64-bit word a draw.

A node has a power of two of cells, each of four words: a threshold, two destinations, and in two
halves the rewards' numbers for going to each. Low bits of the random word pick the cell, and the
whole word is compared with the threshold, so every probability is right to 2⁻⁶³. A node is held
as a *handle*: the position of its first word in the high half, and the mask that picks a cell in
the low half.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from finimem.jit import kernel, subroutine
from finimem.model.arrays import Floats, Ints, Sparse

Words = NDArray[np.uint64]
Halves = NDArray[np.uint32]

CELL = 4
THRESHOLD, BELOW, ABOVE, REWARDS = range(CELL)
_FAINTEST = 1e-280
"""A smaller weight counts as 0, because subnormal numbers are slow."""


class Cells(NamedTuple):
    """Reward number k pays `rewards[2k]`, or `rewards[2k + 1]` with the discount inside a move."""

    words: Words
    halves: Halves
    rewards: Floats


class Walkers(NamedTuple):
    """Where each walker is, and the plain and the discounted sum of its rewards."""

    at: Words
    sums: Floats
    totals: Floats


@kernel
def fill_cells(
    graph: Sparse,
    numbers: Ints,
    handles: Words,
    sizes: Ints,
    cells: Words,
    halves: Halves,
    mass: Floats,
    stack: Ints,
) -> None:
    """Vose's alias method for each row of `graph`, whose entries have the rewards `numbers`.

    `halves` is another view of `cells`. `mass` and `stack` are room to work in.
    """
    for node in range(len(graph.starts) - 1):
        first, size = graph.starts[node], sizes[node]
        count, base = graph.starts[node + 1] - first, np.int64(handles[node] >> np.uint64(32))
        light, heavy = 0, size
        for slot in range(size):
            # A spare cell has no mass, and so always passes on to its alias.
            entry, cell = first + min(slot, count - 1), base + CELL * slot
            mass[slot] = graph.weights[entry] * size if slot < count else 0.0
            cells[cell + BELOW] = cells[cell + ABOVE] = handles[graph.columns[entry]]
            halves[2 * (cell + REWARDS)] = halves[2 * (cell + REWARDS) + 1] = numbers[entry]
            if mass[slot] < 1:
                stack[light] = slot
                light += 1
            else:
                heavy -= 1
                stack[heavy] = slot
        while light > 0 and heavy < size:
            slot, donor = stack[light - 1], stack[heavy]
            cell, alias = base + CELL * slot, base + CELL * donor
            cells[cell + THRESHOLD] = np.uint64(mass[slot] * 2.0**64)
            cells[cell + ABOVE] = cells[alias + BELOW]
            halves[2 * (cell + REWARDS) + 1] = halves[2 * (alias + REWARDS)]
            mass[donor] -= 1 - mass[slot]
            if mass[donor] < 1:
                stack[light - 1] = donor
                heavy += 1
            else:
                light -= 1


@subroutine
def _advance(
    cells: Cells,
    random: Words,
    bases: Ints,
    weight: float,
    factor: float,
    walkers: Walkers,
    first: int,
    end: int,
) -> float:
    (words, halves, rewards), (at, sums, totals) = cells, walkers
    one, two, low_half = np.uint64(1), np.uint64(2), np.uint64(0xFFFFFFFF)
    for move in range(np.uint64(len(random))):
        base = np.uint64(bases[move])
        for walker in range(np.uint64(first), np.uint64(end)):
            word, handle = random[move, walker], at[walker]
            cell = base + (handle >> np.uint64(32)) + (word & handle & low_half)
            side = np.uint64(word >= words[cell])
            at[walker] = words[cell + np.uint64(BELOW) + side]
            paid = two * halves[two * (cell + np.uint64(REWARDS)) + side]
            sums[walker] += rewards[paid]
            totals[walker] += weight * rewards[paid + one]
        weight = weight * factor if weight > _FAINTEST else 0.0
    return weight


@kernel
def walk(
    cells: Cells, random: Words, bases: Ints, weight: float, factor: float, walkers: Walkers
) -> float:
    """Move the walkers by the words `random[move, walker]`, in the tables at `bases[move]`.

    Returns the weight of a discounted reward, which each move multiplies by `factor`.
    """
    return _advance(cells, random, bases, weight, factor, walkers, 0, len(walkers.at))


@kernel
def walk_in_lanes(
    cells: Cells,
    random: Words,
    bases: Ints,
    weight: float,
    factor: float,
    walker: Walkers,
    scouts: Walkers,
) -> float:
    """`walk` for one walker in one table, by `random[leg, move, lane]`, one lane after another.

    Alone it would wait for each look-up. So scouts first walk all the lanes at once, from a
    guessed start, and note each leg in `scouts[leg + 1, lane]`. Paths that meet on the same words
    stay together, so the walker repeats only the legs that it starts elsewhere than the scout did.
    """
    legs, _, lanes = random.shape
    here, onward = walker.at[0], 1.0
    for lane in range(lanes):
        scouts.at[0, lane] = here
    for leg in range(legs):
        after = Walkers(scouts.at[leg + 1], scouts.sums[leg + 1], scouts.totals[leg + 1])
        for lane in range(lanes):
            after.at[lane], after.sums[lane], after.totals[lane] = scouts.at[leg, lane], 0.0, 0.0
        onward = _advance(cells, random[leg], bases, 1.0, factor, after, 0, lanes)
    for lane in range(lanes):
        scouted = scouts.at[0, lane]
        for leg in range(legs):
            after = Walkers(scouts.at[leg + 1], scouts.sums[leg + 1], scouts.totals[leg + 1])
            has_met, scouted = here == scouted, after.at[lane]
            if not has_met:
                after.at[lane], after.sums[lane], after.totals[lane] = here, 0.0, 0.0
                _advance(cells, random[leg], bases, 1.0, factor, after, lane, lane + 1)
            here = after.at[lane]
            walker.sums[0] += after.sums[lane]
            walker.totals[0] += weight * after.totals[lane]
            weight = weight * onward if weight > _FAINTEST else 0.0
    walker.at[0] = here
    return weight
