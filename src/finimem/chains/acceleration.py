"""Anderson acceleration of a linear fixed-point iteration x ← g(x).

The caller does the sweeps, so one accelerator serves every operator. With an unbounded window it
is GMRES; here old directions are overwritten in turn.
"""

import numpy as np

from finimem.chains.vectors import add_scaled, dot
from finimem.jit import subroutine
from finimem.model.arrays import Floats


def history_rows(window: int) -> int:
    """Rows of the workspace: changes of the residual, changes of g, and the latest of each."""
    return 2 * window + 2


@subroutine
def accelerate(history: Floats, count: int, before: Floats, after: Floats) -> None:
    """Replace `after` = g(`before`) by the best mix of recent sweeps; `count` came earlier."""
    size, window = len(after), (len(history) - 2) // 2
    last_residual, last_after = history[2 * window, :size], history[2 * window + 1, :size]
    slot = (count + window - 1) % window
    change, step = history[slot, :size], history[window + slot, :size]
    for i in range(size):
        residual = after[i] - before[i]
        change[i] = residual - last_residual[i]
        last_residual[i] = residual
    for i in range(size):
        step[i] = after[i] - last_after[i]
        last_after[i] = after[i]
    if count == 0:
        return
    length = dot(change, change)
    for other in range(min(count, window)):
        if other != slot:
            overlap = dot(history[other, :size], change)
            add_scaled(change, -overlap, history[other, :size])
            add_scaled(step, -overlap, history[window + other, :size])
    left = dot(change, change)
    # A direction that is already in the window has only rounding error left.
    scale = 1 / np.sqrt(left) if left > 1e-22 * length + 1e-290 else 0.0
    for i in range(size):
        change[i] *= scale
        step[i] *= scale
    for other in range(min(count, window)):
        weight = dot(history[other, :size], last_residual)
        add_scaled(after, -weight, history[window + other, :size])
