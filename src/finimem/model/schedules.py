"""Which table a clocked rule uses at each step: nested sequences and repeats of any length."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from finimem import limits
from finimem.errors import InputError
from finimem.model.arrays import Ints

DEEPEST = 50
"""Repeats within repeats."""
MOST_PARTS = 1_000_000
"""At all depths together. A part that is used twice counts twice, as it does in a file."""


@dataclass(frozen=True)
class Repeat:
    """Its parts in order, all of that `times` over. A name stands for one step with that table.

    `Repeat(["look", Repeat(["wait"], 10**30)], 2)` lasts 2·(1 + 10³⁰) steps.
    """

    parts: "tuple[str | Repeat, ...]"
    times: int = 1
    period: int = field(init=False, repr=False, compare=False)
    depth: int = field(init=False, repr=False, compare=False)
    n_parts: int = field(init=False, repr=False, compare=False)

    def __init__(self, parts: "Iterable[str | Repeat] | Repeat", times: int = 1) -> None:
        listed = (parts,) if isinstance(parts, str | Repeat) else tuple(parts)
        for part in listed:
            if not isinstance(part, str | Repeat):
                raise InputError(f"a schedule has {part!r}; expected a table's name or a Repeat")
        kept = tuple(part for part in listed if length(part))
        inner = [part for part in kept if isinstance(part, Repeat)]
        object.__setattr__(self, "parts", kept)
        object.__setattr__(self, "times", limits.require_count(times, "times", least=0))
        object.__setattr__(self, "period", sum(map(length, kept)))
        object.__setattr__(self, "depth", 1 + max((part.depth for part in inner), default=0))
        object.__setattr__(self, "n_parts", len(kept) + sum(part.n_parts for part in inner))


Schedule = str | Repeat


def length(schedule: Schedule) -> int:
    """The number of steps."""
    return 1 if isinstance(schedule, str) else schedule.period * schedule.times


def table_names(schedule: Schedule) -> set[str]:
    if isinstance(schedule, str):
        return {schedule}
    return set().union(*map(table_names, schedule.parts))


def sliced(schedule: Schedule, start: int, stop: int) -> Schedule:
    """The steps from `start` up to `stop`, counted from 0."""
    start, stop = max(start, 0), min(stop, length(schedule))
    if start >= stop:
        return Repeat(())
    if isinstance(schedule, str) or stop - start == length(schedule):
        return schedule
    first, last = start // schedule.period, (stop - 1) // schedule.period

    def turn(index: int) -> Iterator[Schedule]:
        offset = index * schedule.period
        for part in schedule.parts:
            if start - length(part) < offset < stop:
                yield sliced(part, start - offset, stop - offset)
            offset += length(part)

    if first == last:
        return Repeat(turn(first))
    return Repeat((*turn(first), Repeat(schedule.parts, last - first - 1), *turn(last)))


def spelled_out(schedule: Schedule, numbers: Mapping[str, int]) -> Ints:
    """The number of the table at each step."""
    if isinstance(schedule, str):
        return np.array([numbers[schedule]], np.int64)
    pieces = [spelled_out(part, numbers) for part in schedule.parts]
    return np.tile(np.concatenate([np.empty(0, np.int64), *pieces]), schedule.times)


class Clock:
    """Hands out an endless series of schedules, any number of steps at a time."""

    def __init__(self, stages: Iterator[Repeat]) -> None:
        self._stages, self._stage, self._used = stages, next(stages), 0

    def take(self, steps: int) -> Iterator[Schedule]:
        """The next `steps` steps, in pieces. The clock advances as they are consumed."""
        while steps:
            if self._used == length(self._stage):
                self._stage, self._used = next(self._stages), 0
            start = self._used
            self._used = min(start + steps, length(self._stage))
            steps -= self._used - start
            yield sliced(self._stage, start, self._used)
