"""A `.pomdp` file as an array of tokens.

A large file repeats few words. Each distinct word is examined once, and the file becomes an array
of numbers into that vocabulary, on which the rest of the reader works without a Python loop.
"""

import codecs
import io
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from itertools import compress, count, islice

import numpy as np
from numpy.typing import NDArray

from finimem import limits
from finimem.errors import InputError
from finimem.formats.files import place_after

KEYWORDS = (
    *("T", "O", "R", "discount", "values", "states", "actions", "observations", "start"),
    *("include", "exclude", "reward", "cost", "uniform", "identity", "reset"),
)


class Kind:
    """What a token is. A keyword's kind is its position in `KEYWORDS`."""

    TRANSITION, EMISSION, PAYOFF, DISCOUNT, VALUES, STATES, ACTIONS, OBSERVATIONS, START = range(9)
    INCLUDE, EXCLUDE, REWARD, COST, UNIFORM, IDENTITY, RESET = range(9, 16)
    COLON, STAR, END, NAME, WHOLE, FRACTION, SIGNED = range(16, 23)


_DIGITS = rb"(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?\d++)?+"
_NUMBER = re.compile(rb"(?:[+-]\s*+)?" + _DIGITS)
_NAME = re.compile(rb"[A-Za-z\x80-\xff][\w\x80-\xff-]*+")
_TOKEN = re.compile(
    rb"[:*]|%b(?![^\s:*+A-Za-z-])|%b(?![^\s:*+])|[^\s:*]+" % (_NUMBER.pattern, _NAME.pattern)
)
_COMMENT = re.compile(rb"#[^\r\n]*")
_BLOCK_BYTES = 2**16
_WHOLE_LINES = re.compile(rb"(?s).{1,%d}+[^\r\n]*+" % _BLOCK_BYTES)
_TO_NEXT_GAP = re.compile(rb"(?s)\s*+.{0,%d}?(?:[^\s+-]\s|:|\Z)" % _BLOCK_BYTES)
"""A sign may stand apart from its number, so no block ends after one."""
_MOST_NAMES = limits.STATES + limits.ACTIONS + limits.OBSERVATIONS
_LOOKAHEAD = 12
"""END tokens after the last one: more than the longest entry has before its numbers."""


class _Vocabulary:
    """Numbers the distinct words, and notes the kind and the value of each."""

    def __init__(self) -> None:
        fixed = [word.encode() for word in (*KEYWORDS, ":", "*", "")]
        self._code: defaultdict[bytes, int] = defaultdict(None, zip(fixed, count()))
        self._code.default_factory = self._code.__len__
        self.words = fixed
        self.n_names = 0
        self.kinds = [np.arange(len(fixed), dtype=np.uint8)]
        self.numbers = [np.full(len(fixed), np.nan)]

    def codes(self, words: list[bytes]) -> NDArray[np.int32] | bytes:
        """The number of each word, or else the first word that is not a token."""
        codes = np.fromiter(map(self._code.__getitem__, words), np.int32, len(words))
        new = list(islice(reversed(self._code), len(self._code) - len(self.words)))[::-1]
        if not new:
            return codes
        numeric = np.fromiter(map(_NUMBER.fullmatch, new), bool, len(new))
        numbers = np.full(len(new), np.nan)
        numbers[numeric] = list(map(float, compress(new, numeric.tolist())))
        for doubtful in np.flatnonzero(~np.isfinite(numbers)).tolist():
            if not _is_name(new[doubtful]):
                for word in new:
                    del self._code[word]
                return new[doubtful]
        kinds = np.where(numeric, Kind.FRACTION, Kind.NAME).astype(np.uint8)
        kinds[list(map(bytes.isdigit, new))] = Kind.WHOLE
        kinds[np.array(new, "S1") < b"."] = Kind.SIGNED  # Only "+" and "-" sort before ".".
        self.words += new
        self.n_names += len(new) - int(numeric.sum())
        self.kinds.append(kinds)
        self.numbers.append(numbers)
        return codes

    def close(self) -> None:
        """Free the dictionary now. It refers to itself, so it would wait for the collector."""
        self._code.clear()


class Tokens:
    """The tokens of a file.

    Attributes:
        words: The vocabulary.
        word_kinds: The `Kind` of each word.
        word_numbers: The value of each word, or NaN if it is not a number.
        codes: For each token, its word. END tokens follow the last.
        kinds: For each token, its `Kind`.
    """

    def __init__(self, data: bytes, source: str) -> None:
        self.source = source
        self._text = _without_comments(data)
        self._block_bytes, self._block_tokens = [0], [0]
        vocabulary, n_entries = _Vocabulary(), 0
        codes = io.BytesIO()  # It grows in place, where joining the blocks would need them twice.
        while (first := self._block_bytes[-1]) < len(self._text):
            gap = _TO_NEXT_GAP.match(self._text, first + _BLOCK_BYTES)
            if gap is None:
                place = self._place_of_byte(first + _BLOCK_BYTES)
                raise InputError(f"{place}: no word ends in the next {_BLOCK_BYTES:,} bytes")
            block = self._scan(self._text[first : gap.end()], vocabulary)
            codes.write(block.tobytes())
            self._block_bytes.append(gap.end())
            self._block_tokens.append(self._block_tokens[-1] + len(block))
            n_entries += int(np.count_nonzero(block <= Kind.PAYOFF))
            for count_so_far, limit, what in (
                (n_entries, limits.FILE_ENTRIES, "T, O and R entries"),
                (vocabulary.n_names, _MOST_NAMES, "distinct names"),
            ):
                if count_so_far > limit:
                    place = self._place_of_byte(gap.end() - 1)
                    raise InputError(f"{place}: the {what} so far are past the limit of {limit:,}")
        vocabulary.close()
        self.count = self._block_tokens[-1]
        codes.write(np.full(_LOOKAHEAD, Kind.END, np.int32).tobytes())
        self.codes = np.frombuffer(codes.getvalue(), np.int32)
        self.words = vocabulary.words
        self.word_kinds = np.concatenate(vocabulary.kinds)
        self.word_numbers = np.concatenate(vocabulary.numbers)
        self.kinds = self.word_kinds[self.codes]

    def _scan(self, block: bytes, vocabulary: _Vocabulary) -> NDArray[np.int32]:
        codes = vocabulary.codes(block.replace(b":", b" : ").replace(b"*", b" * ").split())
        if isinstance(codes, bytes):  # This way is slower, but it also reads "- 3" and "1T".
            words = [b"".join(word.split()) for word in _TOKEN.findall(block)]
            codes = vocabulary.codes(words)
            if isinstance(codes, bytes):
                raise self.error(self._block_tokens[-1] + words.index(codes), _fault(codes))
        return codes

    def word(self, token: int) -> str:
        return self.words[int(self.codes[token])].decode()

    def place(self, token: int) -> str:
        """The file, line and column of a token."""
        block = bisect_right(self._block_tokens, token) - 1
        matches = _TOKEN.finditer(self._text, self._block_bytes[block])
        match = next(islice(matches, token - self._block_tokens[block], None), None)
        return self._place_of_byte(match.start() if match else len(self._text.rstrip()))

    def _place_of_byte(self, offset: int) -> str:
        return place_after(str(memoryview(self._text)[:offset], errors="replace"), self.source)

    def error(self, token: int, cause: str) -> InputError:
        return InputError(f"{self.place(token)}: {cause}")

    def expected(self, token: int, wanted: str) -> InputError:
        found = _shown(self.words[int(self.codes[token])])
        if self.kinds[token] == Kind.END:
            found = "the end of the file"
        elif self.kinds[token] < len(KEYWORDS):
            found = f"the keyword {found}"
        return self.error(token, f"expected {wanted}, found {found}")


def _without_comments(data: bytes) -> bytes:
    """With lines and columns as they were. In blocks, since `sub` keeps every piece in a list."""
    text = data.removeprefix(codecs.BOM_UTF8)
    if b"#" in text:
        kept = io.BytesIO()
        kept.writelines(_COMMENT.sub(b"", lines[0]) for lines in _WHOLE_LINES.finditer(text))
        text = kept.getvalue()
    return text if text.isascii() else text.replace("\N{NBSP}".encode(), b" ")


def _is_name(word: bytes) -> bool:
    return bool(_NAME.fullmatch(word)) and word.decode(errors="surrogateescape").isprintable()


def _shown(word: bytes) -> str:
    text = word[:160].decode(errors="replace")
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _fault(word: bytes) -> str:
    """Why a word is not a token, in the terms of whoever typed it."""
    text = word[:1000].decode(errors="replace")
    if "\0" in text or "\N{REPLACEMENT CHARACTER}" in text:
        return "not UTF-8 text; save the file as UTF-8 (a gzipped file's name must end in .gz)"
    if _NUMBER.fullmatch(word):
        return f"the number {_shown(word)} is too large"
    if text.startswith("<"):
        return "this looks like XML, such as POMDPX; expected the .pomdp format"
    if re.fullmatch(r"[+-]?\d*,\d+([eE][+-]?\d+)?", text):
        return f"{_shown(word)} has a decimal comma; write a point, and spaces between numbers"
    if re.fullmatch(r"[+-]?\d+/\d+|[\d.]+%", text):
        return f"{_shown(word)} must be written as a decimal number"
    if "," in text or ";" in text:
        return f"{_shown(word)} has a comma or a semicolon; only spaces separate the items"
    for character in text:
        if not character.isprintable():
            label = unicodedata.name(character, "control character").lower()
            return f"{_shown(word)} has the invisible character U+{ord(character):04X} ({label})"
    return (
        f"{_shown(word)} is neither a number nor a name, "
        "which is a letter followed by letters, digits, '_' and '-'"
    )
