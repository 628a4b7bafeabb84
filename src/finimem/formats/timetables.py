"""A nested schedule as a flat list of steps and loops, which exported code follows."""

from typing import NamedTuple

from finimem.errors import InputError
from finimem.model.clocked import ClockedRule, Rule, is_endless
from finimem.model.schedules import Repeat, Schedule

REACHABLE_STEPS = 2**64
"""At a step a nanosecond, these take 584 years."""
_MOST_PREFIX_PARTS = 50_000
"""Of an endless schedule's reachable steps. That many make about a megabyte of code."""


class Loop(NamedTuple):
    """Go `back` to that line `repeats` times, and then go on. A loop leaves its `counter` at 0,
    so all the loops at one depth share one."""

    back: int
    repeats: int
    counter: int


class Timetable(NamedTuple):
    """A name is one step with that table. The first line is a name, and follows the last.

    Attributes:
        is_prefix: Whether these are only the reachable steps of an endless schedule.
    """

    lines: list[str | Loop]
    n_counters: int
    is_prefix: bool


def timetable_of(rule: Rule) -> Timetable | None:
    """At most a line for each part of the rule's schedule. A controller has none."""
    if not isinstance(rule, ClockedRule):
        return None
    lines: list[str | Loop] = []

    def add(part: Schedule, counter: int) -> None:
        if isinstance(part, str):
            lines.append(part)
            return
        back, loops = len(lines), part.times > 1
        for inner in part.parts:
            add(inner, counter + loops)
        if loops:
            lines.append(Loop(back, part.times - 1, counter))

    # The whole starts again anyway, so its own count makes no difference.
    for part in rule.schedule.parts if isinstance(rule.schedule, Repeat) else _prefix(rule):
        add(part, 0)
    deepest = max((line.counter for line in lines if isinstance(line, Loop)), default=0)
    return Timetable(lines, deepest + 1, is_endless(rule))


def _prefix(rule: ClockedRule) -> list[Schedule]:
    pieces, n_parts = [], 0
    for piece in rule.clock().take(REACHABLE_STEPS):
        pieces.append(piece)
        n_parts += Repeat(piece).n_parts
        if n_parts > _MOST_PREFIX_PARTS:
            raise InputError(
                "this endless schedule changes too often to be written as code: its first 2^64 "
                f"steps have over {_MOST_PREFIX_PARTS:,} parts; use a schedule that is finite or "
                "grows faster, or export the rule to json for `finimem run`"
            )
    return pieces
