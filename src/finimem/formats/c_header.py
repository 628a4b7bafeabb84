"""A controller as one C99 header, with no allocation and no floating point.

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

from finimem.formats.files import PathLike, write_atomically
from finimem.formats.templating import rendered
from finimem.model.arrays import Sparse
from finimem.model.controller import Controller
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


def write_c_header(controller: Controller, path: PathLike) -> None:
    """Write a header whose identifiers begin with the file's name: `tiger_act` in `tiger.h`.

    A choice among n outcomes is stored as one number: the outcome if it is certain, n if it is
    undefined, and otherwise n + 1 plus the place where its options begin.
    """
    stem = _identifier(Path(path).name.partition(".")[0])
    prefix = stem if stem[:1].isalpha() else f"rule_{stem}".rstrip("_")
    act, width = controller.act, controller.n_observations
    branches = Sparse.of(act.starts, range(len(act.columns)), act.weights, len(act.columns))
    options: list[_Option] = []
    start = _coded(Sparse.from_dense(controller.start), options)[0]
    branch = _coded(branches, options)
    following = _coded(controller.update, options)
    position = {name: number for number, name in enumerate(controller.actions)}
    source = rendered(
        "rule.h.jinja",
        p=prefix.lower(),
        P=prefix.upper(),
        rule=controller,
        literal=_string_literal,
        constants={
            "ACTION": _constants(controller.actions),
            "OBSERVATION": _constants(controller.observations),
        },
        n_branches=len(act.columns),
        state_type=_smallest_type(controller.n_states),
        branch_type=_smallest_type(len(act.columns)),
        start=start,
        branch=_array(branch) if len(act.columns) > controller.n_states else None,
        action=_array(act.columns.tolist()),
        following=_array(following, min(width, _NUMBERS_A_LINE)),
        verdict=controller.verdicts and _array([position[name] for name in controller.verdicts]),
        options=options,
    )
    write_atomically(path, source)


def _coded(table: Sparse, options: list[_Option]) -> list[int]:
    """Each row as one number. The options of random rows are added to `options`."""
    codes = []
    entries = list(zip(table.weights.tolist(), table.columns.tolist(), strict=True))
    for first, last in pairwise(table.starts.tolist()):
        row = sorted(entries[first:last])
        if len(row) < 2:
            codes.append(row[0][1] if row else table.width)
            continue
        codes.append(table.width + 1 + len(options))
        chances, outcomes = zip(*row, strict=True)
        options += map(_option, outcomes, accumulate(chances[:-1]))
        options.append(_Option(2 ** (2 * _WORD_BITS) - 1, 0, outcomes[-1]))
    return codes


def _option(outcome: int, bound: float) -> _Option:
    zero_words = -math.frexp(bound)[1] // _WORD_BITS
    return _Option(
        math.ceil(math.ldexp(bound, _WORD_BITS * (zero_words + 2))) - 1, zero_words, outcome
    )


def _smallest_type(largest: int) -> str:
    return f"uint{8 if largest < 2**8 else 16 if largest < 2**16 else 32}_t"


def _array(numbers: Sequence[int], per_line: int = _NUMBERS_A_LINE) -> _Array:
    texts = [f"{number}," for number in numbers]
    lines = [" ".join(texts[k : k + per_line]) for k in range(0, len(texts), per_line)]
    return _Array(_smallest_type(max(numbers)), lines)


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")


def _constants(names: Names) -> list[str]:
    """Distinct endings for constants: a name that makes an identifier, and otherwise its number."""
    words = [_identifier(name).upper() for name in names]
    uses = Counter(words)
    return [w if uses[w] == 1 and w[:1].isalpha() else str(n) for n, w in enumerate(words)]


def _string_literal(text: str) -> str:
    """In ASCII. '?' is escaped because of trigraphs, and octal escapes cannot run on."""
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{escaped.decode()}"'
