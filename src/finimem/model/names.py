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


def checked_names(names: Iterable[str], kind: str) -> Names:
    """At least one name, all of them distinct text."""
    if isinstance(names, str):
        raise InputError(f"the {kind} names must be a list, not the single text {names!r}")
    result = tuple(names)
    if not result:
        raise InputError(f"there must be at least one {kind}")
    for name in result:
        if not isinstance(name, str) or not name:
            raise InputError(f"the {kind} name {name!r} must be non-empty text")
    if len(set(result)) < len(result):
        raise InputError(f"the {kind} name {Counter(result).most_common(1)[0][0]!r} is repeated")
    return result


class Positions:
    """Looks up the positions of one kind of name, with errors that list the valid ones."""

    def __init__(self, names: Iterable[str], kind: str) -> None:
        self.names = checked_names(names, kind)
        self._kind = kind
        self._position = {name: position for position, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def of(self, name: str, place: str = "") -> int:
        if not isinstance(name, str) or name not in self._position:
            raise unknown_name(self._kind, name, self.names, place)
        return self._position[name]

    def weights(self, lottery: Lottery, place: str) -> dict[int, float]:
        """A lottery by position."""
        if not isinstance(lottery, Mapping):
            return {self.of(lottery, place): 1.0}
        return {self.of(name, place): number(value, place) for name, value in lottery.items()}


def number(value: float, place: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{place} has {value!r}; expected a number") from error
