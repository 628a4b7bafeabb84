"""Everything before the first T, O or R entry: the header and the start."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from finimem.errors import InputError, located, unknown_name
from finimem.formats.pomdp.tokens import KEYWORDS, Kind, Tokens
from finimem.model.arrays import Floats, Ints
from finimem.model.names import Names, counted
from finimem.model.problem import check_problem_size

ALL = -1
"""The position that `*` stands for."""
_INVALID = -2


class Axis:
    """The states, the actions or the observations, which entries give by name or by number."""

    def __init__(self, tokens: Tokens, noun: str, body: range) -> None:
        self._tokens, self.noun = tokens, noun
        is_count = tokens.kinds[body.start] == Kind.WHOLE
        self._named = tokens.codes[body.start : body.start if is_count else body.stop]
        if is_count:
            _require_one(tokens, body, f"a count of {noun}s or names that begin with a letter")
            self.size = int(tokens.word_numbers[tokens.codes[body.start]])
            if self.size == 0:
                raise tokens.error(body.start, f"there must be at least one {noun}")
        else:
            self.size = len(body)
            _require_all(tokens, body, (Kind.NAME,), f"the name of {self.one}")
        numbered = (tokens.word_kinds == Kind.WHOLE) & (tokens.word_numbers < min(self.size, 2**31))
        self._position = np.where(numbered, tokens.word_numbers, _INVALID).astype(np.int64)
        self._position[Kind.STAR] = ALL
        order = np.arange(len(self._named))
        self._position[self._named] = order
        for first in np.flatnonzero(self._position[self._named] != order)[:1]:
            token = body.start + self._position[self._named[first]]
            raise tokens.error(token, f"the {noun} name {tokens.word(token)!r} is repeated")

    @property
    def one(self) -> str:
        return f"a {self.noun}" if self.noun == "state" else f"an {self.noun}"

    @property
    def has_names(self) -> bool:
        return len(self._named) > 0

    @cached_property
    def names(self) -> Names:
        words = self._tokens.words
        return tuple(words[code].decode() for code in self._named.tolist()) or counted(self.size)

    def label(self, position: int) -> str:
        return repr(self.names[position]) if self.has_names else str(position)

    def positions(self, places: Ints) -> Ints:
        """What the tokens at these places refer to."""
        found = self._position.take(self._tokens.codes.take(places))
        if found.min(initial=0) == _INVALID:
            raise self._unknown(int(places[found.argmin()]))
        return found

    def _unknown(self, token: int) -> InputError:
        tokens, numbers = self._tokens, f"0..{self.size - 1}"
        if tokens.kinds[token] == Kind.WHOLE:
            return tokens.error(token, f"{self.noun} {tokens.word(token)} is not in {numbers}")
        if tokens.kinds[token] != Kind.NAME:
            return tokens.expected(token, self.one)
        if self.has_names:
            return unknown_name(self.noun, tokens.word(token), self.names, tokens.place(token))
        return tokens.expected(token, f"{self.one} number in {numbers}")


@dataclass(frozen=True)
class Header:
    """`observations` is None in an MDP file. `start` has not yet been checked to sum to 1."""

    discount: float | None
    costs: bool
    states: Axis
    actions: Axis
    observations: Axis | None
    start: Floats
    start_token: int


def read_header(tokens: Tokens, end: int) -> Header:
    """The header in the tokens before `end`."""
    bodies = _statements(tokens, end)
    for kind in (Kind.STATES, Kind.ACTIONS, Kind.VALUES):
        if kind not in bodies:
            hint = "; write 'values: reward' or 'values: cost'" * (kind == Kind.VALUES)
            raise tokens.error(end, f"the header has no '{KEYWORDS[kind]}:'{hint}")
    states = Axis(tokens, "state", bodies[Kind.STATES])
    actions = Axis(tokens, "action", bodies[Kind.ACTIONS])
    seen = bodies.get(Kind.OBSERVATIONS)
    observations = None if seen is None else Axis(tokens, "observation", seen)
    with located(tokens.source):
        check_problem_size(states.size, actions.size, (observations or states).size)
    start = bodies.get(Kind.START)
    return Header(
        discount=_discount(tokens, bodies[Kind.DISCOUNT]) if Kind.DISCOUNT in bodies else None,
        costs=_costs(tokens, bodies[Kind.VALUES]),
        states=states,
        actions=actions,
        observations=observations,
        start=_start(tokens, start, states, is_mdp=observations is None),
        start_token=0 if start is None else start.start,
    )


def checked_numbers(tokens: Tokens, places: Ints, *, probabilities: bool) -> Floats:
    """The values of the tokens at these places."""
    codes = tokens.codes.take(places)
    valid = tokens.word_kinds >= Kind.WHOLE
    if probabilities:
        valid &= (tokens.word_kinds != Kind.SIGNED) & (tokens.word_numbers <= 1)
    passed = valid.take(codes)
    if not passed.all():
        wanted = "a probability from 0 to 1, without a sign" if probabilities else "a number"
        raise tokens.expected(int(places[passed.argmin()]), wanted)
    return tokens.word_numbers.take(codes)


def _statements(tokens: Tokens, end: int) -> dict[int, range]:
    """The tokens after the colon of each statement, by its keyword."""
    kinds = tokens.kinds
    if kinds[0] > Kind.START:
        raise tokens.expected(0, "a header such as 'discount: 0.95'")
    heads = np.flatnonzero(kinds[:end] <= Kind.START)[: len(KEYWORDS)].tolist()
    bodies: dict[int, range] = {}
    for head, following in zip(heads, [*heads[1:], end], strict=False):
        kind = int(kinds[head])
        colon = head + 1 + (kind == Kind.START and kinds[head + 1] in (Kind.INCLUDE, Kind.EXCLUDE))
        if kinds[colon] != Kind.COLON:
            raise keyword_misused(tokens, head)
        if kind in bodies:
            raise tokens.error(head, f"'{KEYWORDS[kind]}:' is given twice")
        bodies[kind] = range(colon + 1, following)
    if kinds[end] != Kind.END and kinds[end + 1] != Kind.COLON:
        raise keyword_misused(tokens, end)
    return bodies


def keyword_misused(tokens: Tokens, token: int) -> InputError:
    cause = f"expected ':' after {tokens.word(token)!r}, which is a keyword and cannot be a name"
    return tokens.error(token, cause)


def _require_all(tokens: Tokens, body: range, kinds: tuple[int, ...], wanted: str) -> None:
    """Require one token or more, each of one of these kinds."""
    found = tokens.kinds[body.start : max(body.stop, body.start + 1)]
    passed = np.logical_or.reduce([found == kind for kind in kinds])
    if not passed.all():
        raise tokens.expected(body.start + int(passed.argmin()), wanted)


def _require_one(tokens: Tokens, body: range, wanted: str) -> None:
    if len(body) > 1:
        raise tokens.expected(body.start + 1, f"only {wanted}")


def _discount(tokens: Tokens, body: range) -> float:
    discount = float(tokens.word_numbers[tokens.codes[body.start]])
    if not 0 <= discount <= 1:
        raise tokens.expected(body.start, "a discount from 0 to 1")
    _require_one(tokens, body, "one discount")
    return discount


def _costs(tokens: Tokens, body: range) -> bool:
    word = tokens.word(body.start).removesuffix("s")
    if word not in ("reward", "cost"):
        raise tokens.expected(body.start, "'reward' or 'cost'")
    _require_one(tokens, body, "'reward' or 'cost'")
    return word == "cost"


def _start(tokens: Tokens, body: range | None, states: Axis, *, is_mdp: bool) -> Floats:
    uniform = np.full(states.size, 1 / states.size)
    if body is None:
        return uniform
    form, first = tokens.kinds[body.start - 2], tokens.kinds[body.start]
    if is_mdp:
        if form != Kind.START or len(body) != 1 or first not in (Kind.NAME, Kind.WHOLE):
            cause = "without 'observations:' the file is an MDP, whose start is one state"
            raise tokens.error(body.start, cause)
    elif form == Kind.START and first == Kind.UNIFORM:
        _require_one(tokens, body, "'uniform'")
        return uniform
    elif form == Kind.START and first != Kind.NAME:
        return _start_vector(tokens, body, states)
    _require_all(tokens, body, (Kind.NAME, Kind.WHOLE), "a state")
    chosen = np.full(states.size, form == Kind.EXCLUDE)
    chosen[states.positions(np.arange(body.start, body.stop))] = form != Kind.EXCLUDE
    if not chosen.any():
        raise tokens.error(body.start, "'start exclude:' leaves no state to start in")
    return np.where(chosen, 1 / np.count_nonzero(chosen), 0.0)


def _start_vector(tokens: Tokens, body: range, states: Axis) -> Floats:
    if len(body) == 1 != states.size and tokens.kinds[body.start] == Kind.WHOLE:
        state = tokens.word(body.start)
        raise tokens.error(
            body.start,
            f"'start:' needs {states.size} probabilities; "
            f"to start in state {state}, write 'start include: {state}'",
        )
    places = np.arange(body.start, min(body.stop, body.start + states.size + 1))
    vector = checked_numbers(tokens, places, probabilities=True)
    if len(vector) != states.size:
        cause = f"'start:' needs {states.size} probabilities, found {len(body)}"
        raise tokens.error(body.start, cause)
    return vector
