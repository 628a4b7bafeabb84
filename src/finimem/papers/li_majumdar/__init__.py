"""Li and Majumdar, "Dynamic Decisions with Short-term Memories" (2005), in closed form.

A safe arm pays 0. A risky arm pays ±1, is good with probability `prior` (η), and shows its
quality with probability `q`. The decision maker recalls only the last outcome.

Every function takes numbers or arrays, which broadcast. Values leave the first payoff
undiscounted, as everywhere in finimem: the paper's V and W are `discount` times these, and its U
is the same. NaN marks what does not exist, such as the belief at a state that never occurs.
"""

from finimem.papers.li_majumdar.beliefs import (
    Beliefs,
    InconsistentRange,
    consistent_beliefs,
    inconsistent_range,
    is_time_consistent,
)
from finimem.papers.li_majumdar.bellman import FullMemory, full_memory
from finimem.papers.li_majumdar.forgetting import (
    Manipulation,
    best_manipulation,
    best_recording,
    forgetting_range,
    hopeful_manipulation,
    pure_experimentation_gain,
    wary_manipulation,
)
from finimem.papers.li_majumdar.optima import (
    Optimum,
    Region,
    Thresholds,
    best_pure_value,
    optimum,
    thresholds,
)
from finimem.papers.li_majumdar.strategies import (
    Recording,
    Strategy,
    experimentation,
    gradient,
    value,
)

__all__ = [
    "Beliefs",
    "FullMemory",
    "InconsistentRange",
    "Manipulation",
    "Optimum",
    "Recording",
    "Region",
    "Strategy",
    "Thresholds",
    "best_manipulation",
    "best_pure_value",
    "best_recording",
    "consistent_beliefs",
    "experimentation",
    "forgetting_range",
    "full_memory",
    "gradient",
    "hopeful_manipulation",
    "inconsistent_range",
    "is_time_consistent",
    "optimum",
    "pure_experimentation_gain",
    "thresholds",
    "value",
    "wary_manipulation",
]
