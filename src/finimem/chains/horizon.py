"""Totals over a finite horizon, step by step or by squaring, whichever is cheaper."""

import math

import numpy as np

from finimem.chains.joint import JointChain
from finimem.chains.stretches import Stretch
from finimem.errors import InputError
from finimem.model.arrays import Floats
from finimem.model.criterion import Horizon

_LARGEST_DENSE = 8000
_MOST_WORK = 2e12
_STEP_OVERHEAD = 10_000
_DENSE_ADVANTAGE = 15
"""How many dense multiplications take the time of one sparse one."""


def horizon_sum(chain: JointChain, given: Floats, horizon: Horizon, transposed: bool) -> Floats:
    """Σ (discount · P)ᵗ r over the horizon for each row r, or s Σ (discount · P)ᵗ if transposed."""
    steps, discount = horizon.steps, horizon.discount
    log_discount = math.log(discount) if discount else -math.inf
    if discount < 1:  # Later steps are multiplied by a factor that underflows.
        steps = min(steps, 1 + int(-746 / log_discount))
    stepping = float(steps) * (len(chain.graph.weights) * len(given) + _STEP_OVERHEAD)
    squaring = math.inf
    if chain.size <= _LARGEST_DENSE:
        squaring = steps.bit_length() * (chain.size**3 / _DENSE_ADVANTAGE + 3 * _STEP_OVERHEAD)
    if min(stepping, squaring) > _MOST_WORK:
        raise InputError(
            f"a horizon of {horizon.steps} steps is too long for {chain.size:,} joint states; "
            "use a shorter one, a discount or the average"
        )
    if squaring < stepping:
        rewards = np.pad(np.eye(chain.size) if transposed else given.T, ((0, 1), (0, 0)))
        totals = Stretch(chain.closed_matrix(), rewards, log_discount).repeated(steps).totals[:-1]
        return given @ totals if transposed else totals.T
    halves = chain.graph.to_scipy()
    acting, updating = discount * halves[chain.nodes], halves[:, chain.nodes]
    inner, outer = (acting.T, updating.T) if transposed else (updating, acting)
    first = total = np.ascontiguousarray(given.T)
    for _ in range(steps - 1):
        total = first + outer @ (inner @ total)
    return total.T
