"""Endless schedules. Each is a named family with parameters, so that it can be saved."""

import math
from collections.abc import Iterator
from decimal import Context, Decimal
from fractions import Fraction
from itertools import count

import msgspec
from msgspec.structs import force_setattr

from finimem.errors import InputError
from finimem.limits import require_count
from finimem.model.schedules import Repeat

MOST_PAIRS = 5000
"""Pairs of tosses in a subblock."""


class _Family(msgspec.Struct, frozen=True, tag_field="family", forbid_unknown_fields=True):
    """`stages` gives the schedule piece by piece."""


def subblocks_schedule(pairs: int, subblocks: int) -> Repeat:
    """A test of subblocks of pairs of tosses, a pair a step, as Tanaka and Inada's rule runs it."""

    def subblock(ending: str) -> Repeat:
        if pairs == 1:
            return Repeat(f"open-{ending}")
        return Repeat(("open", Repeat("continue", pairs - 2), ending))

    return Repeat((Repeat(subblock("close"), subblocks - 1), subblock("finish")))


class GrowingBlocks(_Family, frozen=True, tag="tanaka-inada"):
    """Blocks with s = `first`, `first` + 1, ... pairs in each of n = sˢ subblocks, or `base`ˢ."""

    first: int = 1
    base: int | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "first", require_count(self.first, "first", most=MOST_PAIRS))
        if self.base is not None:
            force_setattr(self, "base", require_count(self.base, "base", most=10**9))

    def __call__(self, block: int) -> tuple[int, int]:
        """The pairs and the subblocks of a block, counted from 1."""
        pairs = self.first + block - 1
        return pairs, (self.base or pairs) ** pairs

    @property
    def tables(self) -> set[str]:
        single = {"open-close", "open-finish"} if self.first == 1 else set()
        return {"open", "continue", "close", "finish"} | single

    def stages(self) -> Iterator[Repeat]:
        return (subblocks_schedule(*self(block)) for block in count(1))


def trial_schedule(pairs: int, subblocks: int, trial: int) -> Repeat:
    """Cover's test of two arms, a toss a step, and then `trial` tosses of its winner."""

    def subblock(opening: str) -> Repeat:
        return Repeat((opening, "challenge", Repeat(("defend", "challenge"), pairs - 1)))

    test = (subblock("restart"), Repeat(subblock("decide"), subblocks - 1))
    return Repeat((*test, "decide", Repeat("stay", trial - 1)))


class GrowingTrials(_Family, frozen=True, tag="cover-1968"):
    """Test i has iⁱ subblocks of i pairs, and the trial after it is i times as long as the next."""

    @property
    def tables(self) -> set[str]:
        return {"restart", "decide", "challenge", "defend", "stay"}

    def stages(self) -> Iterator[Repeat]:
        return (trial_schedule(i, i**i, 2 * i * (i + 1) ** (i + 2)) for i in count(1))


class GrowingRuns(_Family, frozen=True, tag="cover-1969"):
    """Round i looks for s heads, and then for r tails: the least runs with a chance of at most
    1/i at the bias `threshold`."""

    threshold: float = 0.5

    def __post_init__(self) -> None:
        if not 0.001 <= self.threshold <= 0.999:
            raise InputError(f"threshold must be in [0.001, 0.999], not {self.threshold}")

    @property
    def tables(self) -> set[str]:
        return {
            f"{side}-{part}"
            for side in ("heads", "tails")
            for part in ("open", "continue", "close", "single")
        }

    def stages(self) -> Iterator[Repeat]:
        """Rounds that are alike make one stage, so that a horizon of 10¹⁰⁰ needs few."""
        simple = Fraction(self.threshold).limit_denominator(10**6)
        head = simple if float(simple) == self.threshold else Fraction(self.threshold)
        done = 0
        while True:
            heads, heads_last = _least_run(head, done + 1)
            tails, tails_last = _least_run(1 - head, done + 1)
            last = min(heads_last, tails_last)
            yield Repeat((_run("heads", heads), _run("tails", tails)), last - done)
            done = last


Family = GrowingBlocks | GrowingTrials | GrowingRuns


def _run(side: str, tosses: int) -> Repeat:
    if tosses == 1:
        return Repeat(f"{side}-single")
    return Repeat((f"{side}-open", Repeat(f"{side}-continue", tosses - 2), f"{side}-close"))


def _least_run(chance: Fraction, round_: int) -> tuple[int, int]:
    """The least s ≥ 1 with chance⁻ˢ ≥ `round_`, and the last round for which that s will do."""
    # Where a power is a whole number these digits hold it exactly, and floats would not.
    digits = Context(prec=round_.bit_length() // 3 + 40)
    odds = digits.divide(Decimal(chance.denominator), Decimal(chance.numerator))
    run = max(1, math.floor(math.log(round_) / math.log(odds)))
    while (last := int(digits.power(odds, run))) < round_:
        run += 1
    return run, last
