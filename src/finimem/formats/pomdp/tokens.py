"""A `.pomdp` file as an array of tokens.

A large file repeats few words. Each distinct word is examined once, and the file becomes an array
of numbers into that vocabulary, on which the rest of the reader works without a Python loop.
"""

import codecs
import math
import re
import unicodedata
from bisect import bisect_right
from itertools import islice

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


class _NotATokenError(Exception):
    """Its arguments are a word and what is wrong with it."""


class _Vocabulary(dict[bytes, int]):
    """Numbers the distinct words, and notes the kind and the value of each."""

    def __init__(self) -> None:
        fixed = (*KEYWORDS, ":", "*", "")
        super().__init__({word.encode(): kind for kind, word in enumerate(fixed)})
        self.kinds = list(range(len(fixed)))
        self.numbers = [math.nan] * len(fixed)

    def __missing__(self, word: bytes) -> int:
        if word.isdigit():
            kind, number = Kind.WHOLE, float(word)
        elif _NUMBER.fullmatch(word):
            kind = Kind.SIGNED if word[0] in b"+-" else Kind.FRACTION
            number = float(b"".join(word.split()))
        elif _NAME.fullmatch(word) and word.decode(errors="surrogateescape").isprintable():
            kind, number = Kind.NAME, math.nan
        else:
            raise _NotATokenError(word, _fault(word))
        if math.isinf(number):
            raise _NotATokenError(word, f"the number {_shown(word)} is too large")
        self[word] = code = len(self.kinds)
        self.kinds.append(kind)
        self.numbers.append(number)
        return code

    def codes(self, words: list[bytes]) -> NDArray[np.int32]:
        return np.fromiter(map(self.__getitem__, words), np.int32, len(words))


class Tokens:
    """The tokens of a file.

    Attributes:
        words: The vocabulary; `code_of` is its inverse.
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
        self.code_of = vocabulary = _Vocabulary()
        blocks = []
        while (first := self._block_bytes[-1]) < len(self._text):
            gap = _BETWEEN_TOKENS.search(self._text, first + _BLOCK_BYTES)
            last = gap.end() if gap else len(self._text)
            blocks.append(self._scan(self._text[first:last]))
            self._block_bytes.append(last)
            self._block_tokens.append(self._block_tokens[-1] + len(blocks[-1]))
        self.count = self._block_tokens[-1]
        self.codes = np.concatenate([*blocks, np.full(_LOOKAHEAD, Kind.END, np.int32)])
        self.words = list(vocabulary)
        self.word_kinds = np.array(vocabulary.kinds, np.uint8)
        self.word_numbers = np.array(vocabulary.numbers)
        self.kinds = self.word_kinds.take(self.codes)

    def _scan(self, block: bytes) -> NDArray[np.int32]:
        try:
            return self.code_of.codes(block.replace(b":", b" : ").replace(b"*", b" * ").split())
        except _NotATokenError:
            words = _TOKEN.findall(block)  # Slower, but it also reads "- 3" and "1T".
        try:
            return self.code_of.codes(words)
        except _NotATokenError as error:
            word, fault = error.args
            raise self.error(self._block_tokens[-1] + words.index(word), fault) from None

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


def _shown(word: bytes) -> str:
    text = word[:160].decode(errors="replace")
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _fault(word: bytes) -> str:
    """Why a word is not a token, in the terms of whoever typed it."""
    text = word[:1000].decode(errors="replace")
    if "\0" in text or "\N{REPLACEMENT CHARACTER}" in text:
        return "not UTF-8 text; save the file as UTF-8 (a gzipped file's name must end in .gz)"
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
