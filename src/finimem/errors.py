"""The errors that finimem raises on purpose."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import partial, reduce
from importlib.util import find_spec
from unicodedata import normalize


class FinimemError(Exception):
    """A failure whose message is meant for the user."""


class InputError(FinimemError, ValueError):
    """Bad input. The message names the place and the cause."""


class NotConvergedError(FinimemError, ArithmeticError):
    """A computation could not reach its stated accuracy within its limits."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` before the message of an `InputError` that is raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


_NAMES_LISTED = 12
_NAMES_COMPARED = 20_000
"""Looking for a likely slip among more would hold the message up for seconds."""
_SLIPS: dict[str, Callable[[str], str]] = {
    "surrounding spaces": str.strip,
    "case": str.casefold,
    "Unicode normalisation": partial(normalize, "NFKD"),
}


def unknown_name(kind: str, name: object, known: Iterable[str], place: str = "") -> InputError:
    """The error for a name that is not among `known`, with the names that would do."""
    names = list(known)
    listed = ", ".join(map(repr, names[:_NAMES_LISTED]))
    compared = names if len(names) <= _NAMES_COMPARED else []
    hint = _look_alike(name, compared) if isinstance(name, str) else ""
    if len(names) > _NAMES_LISTED:
        listed += f", ... ({len(names)} in all)"
        if not hint and (close := get_close_matches(str(name), compared, n=1)):
            hint = f"; did you mean {close[0]!r}?"
    prefix = f"{place}: " if place else ""
    return InputError(f"{prefix}unknown {kind} {name!r}; expected one of {listed}{hint}")


def _look_alike(name: str, names: list[str]) -> str:
    """Says how a known name differs, if only in ways that are easy to overlook."""

    def plain(text: str, kept: str = "") -> str:
        return reduce(lambda text, slip: text if slip == kept else _SLIPS[slip](text), _SLIPS, text)

    wanted = plain(name)
    twin = next((other for other in names if other != name and plain(other) == wanted), None)
    slips = [slip for slip in _SLIPS if twin and plain(name, slip) != plain(twin, slip)]
    if not slips:
        return ""
    ways = " and ".join(filter(None, (", ".join(slips[:-1]), slips[-1])))
    return f"; it differs from {twin!r} only in {ways}"


def require_extra(module: str, extra: str) -> None:
    """Refuse to go on without an optional dependency, and say how to install it."""
    if find_spec(module) is None:
        raise InputError(
            f'{module} is not installed; in a clone of finimem, run: pip install ".[{extra}]"'
        )
