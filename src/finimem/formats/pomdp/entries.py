"""The T, O and R entries, each of its forms turned into writes.

A list of numbers, `identity` and `reset` each become one write that clears the cells covered,
followed by a write for each number that is not 0.
"""

import math

import numpy as np

from finimem import limits
from finimem.errors import InputError
from finimem.formats.pomdp.header import ALL, Axis, checked_numbers, keyword_misused
from finimem.formats.pomdp.tokens import Kind, Tokens
from finimem.formats.pomdp.writes import Writes, merged
from finimem.model.arrays import Bools, Floats, Ints

_MOST_AXES_LISTED = 2
"""A list of numbers is a row or a matrix."""


class Entries:
    """The entries of one table, whose keywords are the tokens `heads`.

    Attributes:
        index: [axis, entry]: the positions given, and `ALL` for the axes left open.
        open: For each entry, the number of last axes that it leaves to a list or a keyword.
        body: For each entry, its first token after the positions.
    """

    def __init__(self, tokens: Tokens, heads: Ints, ends: Ints, axes: tuple[Axis, ...]) -> None:
        self._tokens, self._axes, self.heads = tokens, axes, heads
        self._shape = tuple(axis.size for axis in axes)
        self.index = np.full((len(axes), len(heads)), ALL)
        self.open = np.full(len(heads), len(axes))
        self.body = heads + 1
        continues = tokens.kinds.take(self.body) == Kind.COLON
        if not continues.all():
            raise keyword_misused(tokens, int(heads[continues.argmin()]))
        for row, axis in zip(self.index, axes, strict=True):
            which = slice(None) if continues.all() else np.flatnonzero(continues)
            row[which] = axis.positions(self.body[which] + 1)
            self.open -= continues
            self.body += 2 * continues
            continues = tokens.kinds.take(self.body) == Kind.COLON
        self.body += continues  # A colon before the value, as some programs write.
        self._length = ends - self.body

    def writes(self, *, probabilities: bool, start: Floats | None = None) -> Writes:
        """With a `start`, `identity` and `reset` are allowed, as for transitions."""
        first = self._tokens.kinds.take(self.body)
        uniform = (first == Kind.UNIFORM) & (self.open > 0) & probabilities
        identity = (first == Kind.IDENTITY) & (self.open == 2) & (start is not None)
        reset = (first == Kind.RESET) & (self.open == 1) & (start is not None)
        numeric = ~(uniform | identity | reset)
        lengths = [math.prod(self._shape[::-1][:n]) for n in range(_MOST_AXES_LISTED + 1)]
        wanted = np.where(numeric, np.take([*lengths, -1], self.open, mode="clip"), 1)
        if (wrong := self._length != wanted).any():
            entry = int(wrong.argmax())
            raise self._wrong_length(entry, int(wanted[entry]), is_list=numeric[entry])

        value = uniform / self._shape[-1]
        single = np.flatnonzero(self.open == 0)
        value[single] = checked_numbers(
            self._tokens, self.body[single], probabilities=probabilities
        )
        whole = Writes(self._shape, self.index, value, self.heads)
        parts = [whole]
        if len(lists := np.flatnonzero(numeric & (self.open > 0))):
            parts.append(self._listed(lists, probabilities))
        if identity.any():
            size = self._shape[-1]
            diagonal = np.arange(size) * (size + 1)
            parts.append(self._repeated(whole, identity, diagonal, np.ones(size)))
        if start is not None and reset.any():
            parts.append(self._repeated(whole, reset, np.flatnonzero(start), start[start > 0]))
        return whole if len(parts) == 1 else merged(parts)

    def _listed(self, entries: Ints, probabilities: bool) -> Writes:
        """Zeros fill most of a large matrix, so they take only a byte each here."""
        tokens, firsts = self._tokens, self.body[entries]
        edges = np.column_stack([firsts, firsts + self._length[entries]]).ravel()
        is_listed = np.repeat(np.tile([False, True], len(entries)), np.diff(edges, prepend=0))
        is_zero = (tokens.word_numbers == 0) & (tokens.word_kinds != Kind.SIGNED)
        is_listed &= ~is_zero[tokens.codes[: len(is_listed)]]
        self._require_room(int(np.count_nonzero(is_listed)))
        places = np.flatnonzero(is_listed)
        numbers = checked_numbers(tokens, places, probabilities=probabilities)
        owner = firsts.searchsorted(places, "right") - 1
        return self._inside(entries[owner], places - firsts[owner], numbers, places)

    def _repeated(self, whole: Writes, chosen: Bools, cells: Ints, values: Floats) -> Writes:
        """The same numbers inside each of the chosen entries that no later entry replaces."""
        entries = np.flatnonzero(chosen)
        entries = entries[whole.latest(self.index[:, entries]) == entries]
        self._require_room(len(entries) * len(cells))
        owner = np.repeat(entries, len(cells))
        copies = len(entries)
        return self._inside(
            owner, np.tile(cells, copies), np.tile(values, copies), self.body[owner]
        )

    def _require_room(self, count: int) -> None:
        what = f"{self._tokens.source}: non-zero numbers in {self._tokens.word(self.heads[0])}"
        limits.require_within(count, limits.TABLE_ENTRIES, what)

    def _inside(self, entry: Ints, cell: Ints, value: Floats, token: Ints) -> Writes:
        """Writes to single cells of the entries' rows or matrices, counted row by row."""
        index = self.index.take(entry, 1)
        row, index[-1] = np.divmod(cell, self._shape[-1])
        np.copyto(index[-2], row, where=self.open[entry] == 2)
        return Writes(self._shape, index, value, token)

    def _wrong_length(self, entry: int, wanted: int, *, is_list: bool) -> InputError:
        tokens, head, body = self._tokens, int(self.heads[entry]), int(self.body[entry])
        length, left = int(self._length[entry]), int(self.open[entry])
        if not is_list:
            return tokens.expected(body + 1, "the next T, O or R entry")
        label = f"{tokens.word(head)}: " + " ".join(map(tokens.word, range(head + 2, body)))
        if left > _MOST_AXES_LISTED:
            return tokens.expected(body, f"':' and a state after {label!r}")
        strays = tokens.kinds[body : body + length] < Kind.WHOLE
        if strays.any():
            stray = int(strays.argmax())
            if stray < wanted:
                return tokens.expected(body + stray, f"a number for {label!r}")
            if stray == wanted:
                return tokens.expected(body + stray, "the next T, O or R entry")
        nouns = [axis.noun for axis in self._axes[len(self._axes) - left :]]
        axes = "pair of states" if nouns == ["state", "state"] else " and ".join(nouns)
        need = f"one number for each {axes}, {wanted} in all" if left else "one number"
        cause = f"{label!r} needs {need}, but has {length}"
        if left and length == 1:
            cause += f"; to give them all that value, write '{label}{' : *' * left}' before it"
        return tokens.error(head, cause)
