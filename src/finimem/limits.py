"""Limits on sizes and ranges. Input past one is refused before anything is allocated."""

import os
import sys
from decimal import Decimal
from numbers import Integral, Real

from finimem.errors import InputError

STATES = 2_000_000
"""Of a problem, or of a rule in a file."""
ACTIONS = 100_000
OBSERVATIONS = 1_000_000
STATE_ACTION_PAIRS = 20_000_000
TABLE_ENTRIES = 50_000_000
"""Non-zero probabilities in one table of a problem or a controller."""
FILE_BYTES = 256 * 2**20
"""Size of an input file, after decompression."""
CLASS_FILE_BYTES = 4 * 2**20
"""Less, because TOML is read at only a few megabytes a second."""
FILE_ENTRIES = 15_000_000
"""T, O and R entries in a `.pomdp` file. Each takes some 200 bytes to read, however short it is."""
MEMORY_STATES = 10_000
"""N in `moore:N` and `mealy:N`."""
FRONTIER_SIZES = 200
WINDOW_LENGTH = 100
WINDOWS = 50_000
CHOICE_OPTIONS = 20_000_000
"""Options over all the choice rows of a memory class."""
JOINT_STATES = 200_000_000
"""Memory states times problem states."""
SEARCH_VALUES = 100_000_000
"""Values that a search holds: about memory states times actions times problem states."""
CHAIN_ENTRIES = 300_000_000
"""Transitions of the Markov chain that a problem and a rule make."""
PAYOFF, TOTAL_PAYOFF = 1e100, 1e305
"""Of a step, and over a horizon. They leave room in a float for sums and variances."""


def require_within(count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what` if it is past `limit`."""
    if count > limit:
        shown = f"{count:,}" if count < 10**18 else f"{Decimal(int(count)):.1e}"
        raise InputError(f"{what}: {shown} is past the limit of {limit:,}")


def require_count(value: object, name: str, least: int = 1, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number from `least` to `most`. Use what is returned."""
    if isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer():
        value = int(Decimal(repr(float(value))))  # As it was typed: int(1e30) is not 10**30.
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if most is not None:
        require_within(int(value), most, name)
    return int(value)


def require_in(name: str, value: float, low: float, high: float, ends: str = "[]") -> None:
    """Refuse a value outside an interval, whose `ends` are brackets as in "[)". NaN is outside."""
    above = value >= low if ends[0] == "[" else value > low
    below = value <= high if ends[1] == "]" else value < high
    if not (above and below):
        raise InputError(f"{name} must be in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value}")


def usable_cores(jobs: int | None) -> int:
    """`jobs`, checked, or else all the cores that this process may use."""
    if jobs is not None:
        return require_count(jobs, "jobs")
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
