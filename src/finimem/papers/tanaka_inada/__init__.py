"""Tanaka and Inada (1972): which of m coins has the same bias as a given coin?

A subblock tosses the given coin and the favourite in s pairs. If all read HT, or all read TH, one
of the other coins becomes the favourite. A block is n subblocks, starts with the first coin, and
its verdict is the last favourite.
"""

from finimem.papers.tanaka_inada.blocks import block_errors, block_law
from finimem.papers.tanaka_inada.counting import (
    CountingPlan,
    counting_errors,
    least_gap,
    plan_counting,
    plan_counting_for_gap,
)
from finimem.papers.tanaka_inada.formulas import (
    limiting_coins,
    stationary_bounds,
    stationary_law,
    subblock_matrix,
)
from finimem.papers.tanaka_inada.jumps import SimulatedBlocks, simulate_blocks
from finimem.papers.tanaka_inada.planning import (
    Plan,
    describe_block,
    describe_block_for_gap,
    plan,
    plan_for_gap,
)
from finimem.papers.tanaka_inada.schedules import any_block_wrong, tail_bound

__all__ = [
    "CountingPlan",
    "Plan",
    "SimulatedBlocks",
    "any_block_wrong",
    "block_errors",
    "block_law",
    "counting_errors",
    "describe_block",
    "describe_block_for_gap",
    "least_gap",
    "limiting_coins",
    "plan",
    "plan_counting",
    "plan_counting_for_gap",
    "plan_for_gap",
    "simulate_blocks",
    "stationary_bounds",
    "stationary_law",
    "subblock_matrix",
    "tail_bound",
]
