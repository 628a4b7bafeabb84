"""The errors that finimem raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class FinimemError(Exception):
    """A failure whose message is meant for the user."""


class InputError(FinimemError, ValueError):
    """Bad input. The message names the place and the cause."""


class NotConvergedError(FinimemError, ArithmeticError):
    """A computation could not reach its stated accuracy within its limits."""


_NAMES_LISTED = 12


def unknown_name(kind: str, name: object, known: Iterable[str], place: str = "") -> InputError:
    """The error for a name that is not among `known`, with the names that would do."""
    names = list(known)
    listed = ", ".join(map(repr, names[:_NAMES_LISTED]))
    if len(names) > _NAMES_LISTED:
        close = get_close_matches(str(name), names, n=1)
        listed += f", ... ({len(names)} in all)"
        if close:
            listed += f"; did you mean {close[0]!r}?"
    prefix = f"{place}: " if place else ""
    return InputError(f"{prefix}unknown {kind} {name!r}; expected one of {listed}")


def require_extra(module: str, extra: str) -> None:
    """Refuse to go on without an optional dependency, and say how to install it."""
    if find_spec(module) is None:
        raise InputError(
            f'{module} is not installed; in a clone of finimem, run: pip install ".[{extra}]"'
        )
