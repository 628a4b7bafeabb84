"""Random walks by alias tables, with one 64-bit word a draw.

A node has a power of two of cells, each of four words: a threshold, two destinations, and in two
halves the rewards' numbers for going to each. Low bits of the random word pick the cell, and the
whole word is compared with the threshold, so every probability is right to 2⁻⁶³. A node is held
as a *handle*: the position of its first word in the high half, and the mask that picks a cell in
the low half.
"""

import numpy as np
from numpy.typing import NDArray

from finimem.jit import kernel
from finimem.model.arrays import Floats, Ints, Sparse

Words = NDArray[np.uint64]
Halves = NDArray[np.uint32]

CELL = 4
THRESHOLD, BELOW, ABOVE, REWARDS = range(CELL)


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


@kernel
def walk(
    cells: Words,
    halves: Halves,
    rewards: Floats,
    random: Words,
    bases: Ints,
    weight: float,
    factor: float,
    at: Words,
    sums: Floats,
    totals: Floats,
) -> float:
    """Move the walkers `at` by the words `random[move, walker]`, in the tables at `bases[move]`.

    Reward number k adds `rewards[2k]` to `sums`, and `rewards[2k + 1]` times `weight` to `totals`.
    Returns the weight, which each move multiplies by `factor`.
    """
    one, two, low_half = np.uint64(1), np.uint64(2), np.uint64(0xFFFFFFFF)
    for move in range(np.uint64(len(random))):
        base = np.uint64(bases[move])
        for walker in range(np.uint64(len(at))):
            word, handle = random[move, walker], at[walker]
            cell = base + (handle >> np.uint64(32)) + (word & handle & low_half)
            side = np.uint64(word >= cells[cell])
            at[walker] = cells[cell + np.uint64(BELOW) + side]
            paid = two * halves[two * (cell + np.uint64(REWARDS)) + side]
            sums[walker] += rewards[paid]
            totals[walker] += weight * rewards[paid + one]
        # Subnormal numbers are slow.
        weight = weight * factor if weight > 1e-280 else 0.0
    return weight
