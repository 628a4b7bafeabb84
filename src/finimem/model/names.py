"""Names of states, actions and observations. Items without names are called "0", "1", ..."""

from collections import Counter
from collections.abc import Iterable, Mapping

from finimem.errors import InputError, unknown_name

Names = tuple[str, ...]
Lottery = str | Mapping[str, float]
"""One name for certain, or names with their probabilities."""


def counted(count: int) -> Names:
    return tuple(map(str, range(count)))


def is_counted(names: Names) -> bool:
    """Whether these are mere positions."""
    return all(name == str(position) for position, name in enumerate(names))


def listed_names(names: Iterable[str], kind: str) -> Names:
    if isinstance(names, str):
        raise InputError(f"the {kind} names must be a list, not the single text {names!r}")
    return tuple(names)


def checked_names(names: Iterable[str], kind: str) -> Names:
    """At least one name, all of them distinct text."""
    result = listed_names(names, kind)
    if not result:
        raise InputError(f"there must be at least one {kind}")
    for name in result:
        if not isinstance(name, str) or not name:
            raise InputError(f"the {kind} name {name!r} must be non-empty text")
    if len(set(result)) < len(result):
        raise InputError(f"the {kind} name {Counter(result).most_common(1)[0][0]!r} is repeated")
    return result


def given_or_counted(given: Iterable[str] | None, count: int, kind: str) -> Names:
    names = counted(count) if given is None else checked_names(given, kind)
    if len(names) != count:
        raise InputError(f"there are {len(names)} {kind} names for {count} {kind}s")
    return names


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
    """Looks up the positions of one kind of name, with errors that list the valid ones."""

    def __init__(self, names: Iterable[str], kind: str) -> None:
        self.names = checked_names(names, kind)
        self.kind = kind
        self._position = {name: position for position, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def of(self, name: str, place: str = "") -> int:
        if not isinstance(name, str) or name not in self._position:
            raise unknown_name(self.kind, name, self.names, place)
        return self._position[name]

    def weights(self, lottery: Lottery, place: str) -> dict[int, float]:
        """A lottery by position."""
        if not isinstance(lottery, Mapping):
            return {self.of(lottery, place): 1.0}
        return {self.of(name, place): number(value, place) for name, value in lottery.items()}


def check_keys(given: object, first: Positions, second: Positions, label: str) -> None:
    """Refuse all but a function, or a dictionary keyed by pairs of known names."""
    if callable(given):
        return
    if not isinstance(given, Mapping):
        raise InputError(f"{label} must be a function or a dictionary, not {type(given).__name__}")
    for key in given:
        if not (isinstance(key, tuple) and len(key) == 2):
            raise InputError(f"{label} has the key {key!r}; expected ({first.kind}, {second.kind})")
        first.of(key[0], label)
        second.of(key[1], label)


def number(value: float, place: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{place} has {value!r}; expected a number") from error
