"""A rule as one C99 header, with no allocation and no floating point.

A random choice cuts [0, 1) into intervals from the least likely option up. A rare option then lies
next to 0, and the header draws a uniform number with as many leading zeros as it takes. So no
probability is too small to keep.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple
from unicodedata import combining, normalize

import numpy as np

from finimem.formats.files import PathLike, write_atomically
from finimem.formats.templating import rendered
from finimem.formats.timetables import REACHABLE_STEPS, Loop, Timetable, timetable_of
from finimem.model.arrays import Sparse, offsets
from finimem.model.clocked import Rule, as_clocked, first_table
from finimem.model.names import Names

_WORD_BITS = 32
_NUMBERS_A_LINE = 16


class _Option(NamedTuple):
    """Taken if a uniform number is at most `digits` · 2^(−64 − 32 · `zero_words`)."""

    digits: int
    zero_words: int
    outcome: int


class _Array(NamedTuple):
    type: str
    lines: list[str]


class _Clock(NamedTuple):
    """A line is (repeats, back, counter, table). In a loop, the table is `n_tables`."""

    lines: list[tuple[int, int, int, int]]
    n_tables: int
    most_repeats: int
    is_capped: bool


class _Choices:
    """Stores a choice among n outcomes as one number: the outcome if it is certain, n if it is
    undefined, and otherwise n + 1 plus the place where its `options` begin."""

    def __init__(self) -> None:
        self.options: list[_Option] = []
        self._places: dict[tuple[tuple[float, int], ...], int] = {}

    def coded(self, table: Sparse) -> list[int]:
        """Each row as one number. Random rows that are alike share their options."""
        codes = []
        entries = list(zip(table.weights.tolist(), table.columns.tolist(), strict=True))
        for first, last in pairwise(table.starts.tolist()):
            if last - first < 2:
                codes.append(entries[first][1] if last > first else table.width)
                continue
            row = tuple(sorted(entries[first:last]))
            if row not in self._places:
                self._places[row] = len(self.options)
                chances, outcomes = zip(*row, strict=True)
                self.options += map(_option, outcomes, accumulate(chances[:-1]))
                self.options.append(_Option(2 ** (2 * _WORD_BITS) - 1, 0, outcomes[-1]))
            codes.append(table.width + 1 + self._places[row])
        return codes


def write_c_header(rule: Rule, path: PathLike) -> None:
    """Write a header whose identifiers begin with the file's name: `tiger_act` in `tiger.h`.

    The tables of a clocked rule lie one after another in the arrays that a controller would have.
    """
    stem = _identifier(Path(path).name.partition(".")[0])
    prefix = stem if stem[:1].isalpha() else f"rule_{stem}".rstrip("_")
    timetable, shared, (tables, _) = timetable_of(rule), first_table(rule), as_clocked(rule)
    act = _stacked([table.act for table in tables.values()])
    n_branches = len(act.columns)
    choices = _Choices()
    start = choices.coded(Sparse.from_dense(shared.start))[0]
    branch = choices.coded(Sparse.of(act.starts, range(n_branches), act.weights, n_branches))
    following = choices.coded(_stacked([table.update for table in tables.values()]))
    position = {name: number for number, name in enumerate(rule.actions)}
    verdicts = [position[name] for table in tables.values() for name in table.verdicts or ()]
    source = rendered(
        "rule.h.jinja",
        p=prefix.lower(),
        P=prefix.upper(),
        rule=shared,
        literal=_string_literal,
        type_for=_smallest_type,
        constants={
            "ACTION": _constants(rule.actions),
            "OBSERVATION": _constants(rule.observations),
        },
        n_branches=n_branches,
        start=start,
        branch=_array(branch) if n_branches > act.height else None,
        action=_array(act.columns.tolist()),
        following=_array(following, min(shared.n_observations, _NUMBERS_A_LINE)),
        verdict=verdicts and _array(verdicts),
        options=choices.options,
        timetable=timetable,
        clock=timetable and _clock(timetable, tuple(tables)),
    )
    write_atomically(path, source, "c")


def _stacked(tables: Sequence[Sparse]) -> Sparse:
    return Sparse.adopting(
        offsets(np.concatenate([table.lengths for table in tables])),
        np.concatenate([table.columns for table in tables]),
        np.concatenate([table.weights for table in tables]),
        tables[0].width,
    )


def _clock(timetable: Timetable, tables: Names) -> _Clock:
    """A loop is cut to 2⁶⁴ turns. Each takes a step or more, so the first 2⁶⁴ steps are exact."""
    number = {name: position for position, name in enumerate(tables)}
    cap = REACHABLE_STEPS - 1
    lines = [
        (min(line.repeats, cap), line.back, line.counter, len(tables))
        if isinstance(line, Loop)
        else (0, 0, 0, number[line])
        for line in timetable.lines
    ]
    is_capped = any(isinstance(line, Loop) and line.repeats > cap for line in timetable.lines)
    return _Clock(lines, len(tables), max(lines)[0], is_capped)


def _option(outcome: int, bound: float) -> _Option:
    zero_words = -math.frexp(bound)[1] // _WORD_BITS
    return _Option(
        math.ceil(math.ldexp(bound, _WORD_BITS * (zero_words + 2))) - 1, zero_words, outcome
    )


def _smallest_type(largest: int) -> str:
    return next(f"uint{bits}_t" for bits in (8, 16, 32, 64) if largest < 2**bits)


def _array(numbers: Sequence[int], per_line: int = _NUMBERS_A_LINE) -> _Array:
    texts = [f"{number}," for number in numbers]
    lines = [" ".join(texts[k : k + per_line]) for k in range(0, len(texts), per_line)]
    return _Array(_smallest_type(max(numbers)), lines)


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", _unaccented(name)).strip("_")


def _unaccented(text: str) -> str:
    return "".join(character for character in normalize("NFKD", text) if not combining(character))


def _word(name: str) -> str:
    """A name in ASCII capitals, or nothing if that would drop one of its letters or digits."""
    text = re.sub(r"(?<![^\W_])[-−](?=\.?\d)", " MINUS ", _unaccented(name).upper())
    return "" if any(c.isalnum() and not c.isascii() for c in text) else _identifier(text)


def _constants(names: Names) -> list[str]:
    """Distinct endings for constants. No name gives lower case, so that marks a mere position."""
    words = [_word(name) for name in names]
    uses = Counter(words)
    return [w if w and uses[w] == 1 else f"position_{n}" for n, w in enumerate(words)]


def _string_literal(text: str) -> str:
    """In ASCII. '?' is escaped because of trigraphs, and octal escapes cannot run on."""
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{escaped.decode()}"'
