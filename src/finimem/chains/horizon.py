"""Totals over a finite horizon, step by step or by squaring, whichever is cheaper."""

import numpy as np

from finimem.chains.joint import JointChain
from finimem.chains.stretches import Stretch
from finimem.chains.work import Work, weighed_steps
from finimem.errors import InputError
from finimem.model.arrays import Floats
from finimem.model.criterion import Horizon

_MOST_WORK = 2e12


def horizon_sum(chain: JointChain, given: Floats, horizon: Horizon, transposed: bool) -> Floats:
    """Σ (discount · P)ᵗ r over the horizon for each row r, or s Σ (discount · P)ᵗ if transposed."""
    steps, log_discount = weighed_steps(horizon)
    step = Work.of_step(len(chain.graph.weights) * len(given), chain.size)
    work = step.of_repeat([step], steps)
    if min(work) > _MOST_WORK:
        raise InputError(
            f"a horizon of {horizon.steps} steps is too long for {chain.size:,} joint states; "
            "use a shorter one, a discount or the average"
        )
    if work.favours_squaring:
        rewards = np.pad(np.eye(chain.size) if transposed else given.T, ((0, 1), (0, 0)))
        totals = Stretch(chain.closed_matrix(), rewards, log_discount).repeated(steps).totals[:-1]
        return given @ totals if transposed else totals.T
    halves = chain.graph.to_scipy()
    acting, updating = horizon.discount * halves[chain.nodes], halves[:, chain.nodes]
    inner, outer = (acting.T, updating.T) if transposed else (updating, acting)
    first = total = np.ascontiguousarray(given.T)
    for _ in range(steps - 1):
        total = first + outer @ (inner @ total)
    return total.T
