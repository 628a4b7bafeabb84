"""Random walks by alias tables, with one 64-bit word a draw.

A node has a power of two of cells, each of four words: a threshold, two destinations and the
node's reward. Low bits of the random word pick the cell, and the whole word is compared with the
threshold, so every probability is right to 2⁻⁶³. A node is held as a *handle*: the position of its
first word in the high half, and the mask that picks a cell in the low half.
"""

import numpy as np
from numpy.typing import NDArray

from finimem.jit import kernel
from finimem.model.arrays import Floats, Ints, Sparse

Words = NDArray[np.uint64]

CELL = 4
THRESHOLD, BELOW, ABOVE, REWARD = range(CELL)


@kernel
def fill_cells(
    graph: Sparse, handles: Words, sizes: Ints, cells: Words, mass: Floats, stack: Ints
) -> None:
    """Vose's alias method for each row of `graph`. `mass` and `stack` are room to work in."""
    for node in range(len(graph.starts) - 1):
        first, size = graph.starts[node], sizes[node]
        count, base = graph.starts[node + 1] - first, np.int64(handles[node] >> np.uint64(32))
        light, heavy = 0, size
        for slot in range(size):
            # A spare cell has no mass, and so always passes on to its alias.
            mass[slot] = graph.weights[first + slot] * size if slot < count else 0.0
            target = handles[graph.columns[first + min(slot, count - 1)]]
            cells[base + CELL * slot + BELOW] = cells[base + CELL * slot + ABOVE] = target
            if mass[slot] < 1:
                stack[light] = slot
                light += 1
            else:
                heavy -= 1
                stack[heavy] = slot
        while light > 0 and heavy < size:
            slot, donor = stack[light - 1], stack[heavy]
            cells[base + CELL * slot + THRESHOLD] = np.uint64(mass[slot] * 2.0**64)
            cells[base + CELL * slot + ABOVE] = cells[base + CELL * donor + BELOW]
            mass[donor] -= 1 - mass[slot]
            if mass[donor] < 1:
                stack[light - 1] = donor
                heavy += 1
            else:
                light -= 1


@kernel
def walk(
    cells: Words,
    rewards: Floats,
    random: Words,
    bases: Ints,
    time: int,
    ends: Ints,
    weight: float,
    factor: float,
    at: Words,
    sums: Floats,
    totals: Floats,
) -> float:
    """Move the walkers `at` by the words `random[move, walker]`, from `time` on.

    `rewards` is `cells` read as floats, and `bases[move]` is where that move's table starts.
    Rewards are added to `sums[window, walker]`, where `ends` closes the windows, and times
    `weight` to `totals`. Returns the weight, which each move multiplies by `factor`.
    """
    window, low_half = 0, np.uint64(0xFFFFFFFF)
    for move in range(len(random)):
        while ends[window] <= time + move:
            window += 1
        base = np.uint64(bases[move])
        for walker in range(np.uint64(len(at))):
            word, handle = random[np.uint64(move), walker], at[walker]
            cell = base + (handle >> np.uint64(32)) + (word & handle & low_half)
            reward = rewards[cell + np.uint64(REWARD)]
            sums[np.uint64(window), walker] += reward
            totals[walker] += weight * reward
            at[walker] = cells[cell + np.uint64(BELOW) + np.uint64(word >= cells[cell])]
        # Subnormal numbers are slow.
        weight = weight * factor if weight > 1e-280 else 0.0
    return weight
