"""Names of states, actions and observations. Items without names are called "0", "1", ..."""

import reprlib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from operator import length_hint
from typing import Any, TypeVar

import numpy as np

from finimem import limits
from finimem.display import plural
from finimem.errors import InputError, unknown_name
from finimem.model.arrays import Floats, numbers

Names = tuple[str, ...]
Lottery = str | Mapping[str, float]
"""One name for certain, or names with their probabilities."""
ItemLottery = Mapping[Any, float] | object
"""The same among a user's own items, which are any hashable objects."""

Item = TypeVar("Item")


class Unnamed(tuple[str, ...]):
    """The numbers "0", "1", ... where they are known to be positions, and nobody's names."""


def name_of(item: object) -> str:
    """An item's text, in which a NumPy number within a tuple is written as any other number."""
    if "np." not in (text := str(item)):
        return text
    with np.printoptions(legacy="1.25"):
        return str(item)


def counted(count: int) -> Names:
    return tuple(map(str, range(count)))


def is_counted(names: Names) -> bool:
    """Whether these are mere positions."""
    return all(name == str(position) for position, name in enumerate(names))


def listed(items: Iterable[Item], kind: str) -> tuple[Item, ...]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"the {kind} names must be a list, not just {items!r}")
    return tuple(items)


def checked_names(names: Iterable[str], kind: str) -> Names:
    """At least one name, all of them distinct text."""
    result = listed(names, kind)
    if not result:
        raise InputError(f"there must be at least one {kind}")
    for name in result:
        if not isinstance(name, str) or not name:
            raise InputError(f"the {kind} name {name!r} must be non-empty text")
    if len(set(result)) < len(result):
        raise InputError(f"the {kind} name {Counter(result).most_common(1)[0][0]!r} is repeated")
    return names if isinstance(names, Unnamed) else result


def given_or_counted(given: Iterable[Hashable] | None, count: int, kind: str) -> "Positions":
    positions = Positions(counted(count) if given is None else given, kind)
    if len(positions) != count:
        raise InputError(f"{plural(len(positions), f'{kind} name')} for {plural(count, kind)}")
    return positions


class Named:
    """What a problem and a controller share: named states, actions and observations."""

    states: Names
    actions: Names
    observations: Names

    def _check_names(self) -> None:
        for kind in ("state", "action", "observation"):
            object.__setattr__(self, f"{kind}s", checked_names(getattr(self, f"{kind}s"), kind))

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def n_observations(self) -> int:
        return len(self.observations)


class Positions:
    """Looks up the positions of one kind of item, with errors that list the valid ones.

    Attributes:
        items: As they were given: text, or a user's own objects, such as numbers or tuples.
        names: Their text, which is what a problem or a controller stores.
    """

    def __init__(self, items: Iterable[Hashable], kind: str) -> None:
        if isinstance(items, set | frozenset):
            raise InputError(f"the {kind} names are a set, which has no order; use sorted(...)")
        limits.require_within(length_hint(items), limits.STATES, f"{kind} names")
        self.items, self.kind = listed(items, kind), kind
        try:
            self._position = {item: position for position, item in enumerate(self.items)}
        except TypeError as error:
            raise InputError(f"each {kind} must be text, a number or a tuple: {error}") from None
        if None in self._position:
            raise InputError(f"None cannot be one of the {kind}s")
        self.names = tuple(map(name_of, self.items))
        if min(len(self._position), len(set(self.names))) < len(self.items):
            self._refuse_clash()
        checked_names(self.names, kind)

    def _refuse_clash(self) -> None:
        last_named = dict(zip(self.names, self.items, strict=True))
        for item, name in zip(self.items, self.names, strict=True):
            for twin in (self.items[self._position[item]], last_named[name]):
                if twin != item or name_of(twin) != name:
                    raise InputError(
                        f"the {self.kind}s {item!r} and {twin!r} clash; "
                        "they must differ both as values and as text"
                    )

    def __len__(self) -> int:
        return len(self.names)

    def of(self, item: Hashable, place: str = "") -> int:
        try:
            return self._position[item]
        except (KeyError, TypeError):
            if self.items == self.names:
                raise unknown_name(self.kind, item, self.names, place) from None
            known = reprlib.repr(list(self.items))
            message = f"unknown {self.kind} {item!r}; expected one of {known}"
            raise InputError(f"{place}: {message}" if place else message) from None

    def weights(self, lottery: ItemLottery, place: str) -> dict[int, float]:
        """A lottery by position."""
        if isinstance(lottery, Mapping):
            return {self.of(item, place): number(value, place) for item, value in lottery.items()}
        if lottery is None or not isinstance(lottery, Hashable):
            raise InputError(
                f"{place} is {reprlib.repr(lottery)}; "
                f"expected one {self.kind}, or a dictionary of {self.kind}s and probabilities"
            )
        return {self.of(lottery, place): 1.0}

    def chances(self, given: ItemLottery, place: str) -> Floats:
        """A lottery as a vector. A list or an array of numbers is that vector already."""
        if isinstance(given, list | np.ndarray) and all(isinstance(p, Real) for p in given):
            return numbers(given, place)
        weights = self.weights(given, place)
        return np.array([weights.get(position, 0.0) for position in range(len(self))])


def number(value: float, place: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{place} has {value!r}; expected a number") from error
