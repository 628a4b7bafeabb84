"""A `.pomdp` file as an array of tokens.

A large file repeats few words. Each distinct word is examined once, and the file becomes an array
of numbers into that vocabulary, on which the rest of the reader works without a Python loop.
"""

import codecs
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from itertools import compress, count, islice

import numpy as np
from numpy.typing import NDArray

from finimem.errors import InputError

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
_BETWEEN_TOKENS = re.compile(rb"[^\s+-]\s")
_BLOCK_BYTES = 2**16
_LOOKAHEAD = 12
"""END tokens after the last one: more than the longest entry has before its numbers."""


class _Vocabulary:
    """Numbers the distinct words, and notes the kind and the value of each."""

    def __init__(self) -> None:
        fixed = [word.encode() for word in (*KEYWORDS, ":", "*", "")]
        self._code: defaultdict[bytes, int] = defaultdict(None, zip(fixed, count()))
        self._code.default_factory = self._code.__len__
        self.words = fixed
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
        self.kinds.append(kinds)
        self.numbers.append(numbers)
        return codes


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
        text = _COMMENT.sub(b"", data.removeprefix(codecs.BOM_UTF8))
        self._text = text if text.isascii() else text.replace("\N{NBSP}".encode(), b" ")
        self._block_bytes, self._block_tokens = [0], [0]
        vocabulary = _Vocabulary()
        blocks = []
        while (first := self._block_bytes[-1]) < len(self._text):
            gap = _BETWEEN_TOKENS.search(self._text, first + _BLOCK_BYTES)
            last = gap.end() if gap else len(self._text)
            blocks.append(self._scan(self._text[first:last], vocabulary))
            self._block_bytes.append(last)
            self._block_tokens.append(self._block_tokens[-1] + len(blocks[-1]))
        self.count = self._block_tokens[-1]
        self.codes = np.concatenate([*blocks, np.full(_LOOKAHEAD, Kind.END, np.int32)])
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
        before = self._text[: match.start()] if match else self._text.rstrip()
        line = before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n") + 1
        own_line = before[max(before.rfind(b"\n"), before.rfind(b"\r")) + 1 :]
        return f"{self.source}, line {line}, column {len(own_line.decode(errors='replace')) + 1}"

    def error(self, token: int, cause: str) -> InputError:
        return InputError(f"{self.place(token)}: {cause}")

    def expected(self, token: int, wanted: str) -> InputError:
        found = _shown(self.words[int(self.codes[token])])
        if self.kinds[token] == Kind.END:
            found = "the end of the file"
        elif self.kinds[token] < len(KEYWORDS):
            found = f"the keyword {found}"
        return self.error(token, f"expected {wanted}, found {found}")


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
