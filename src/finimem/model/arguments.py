"""The check that a public function's argument is of the right kind: a problem, say, or a rule."""

import os
from types import NoneType, UnionType
from typing import get_args

from finimem.errors import InputError

# By name, because the classes' own modules use this check.
_LOADERS = {"Problem": "fm.load_problem({!r})", "Controller": "fm.load_rule({!r}, problem)"}
_ORDER = "check the order of the arguments"


def require_kind(given: object, kind: type | UnionType, name: str) -> None:
    """Refuse the argument `name` unless it is a `kind`, and say what to pass instead."""
    if isinstance(given, kind):
        return
    kinds = get_args(kind) if isinstance(kind, UnionType) else (kind,)
    wanted = [each.__name__ for each in kinds if each is not NoneType]
    is_plain = isinstance(given, str | os.PathLike | int | float | None)
    found = repr(given) if is_plain else f"of type {type(given).__name__}"
    either = ("an " if wanted[0][0] in "AEIOU" else "a ") + " or a ".join(wanted)
    raise InputError(f"{name} must be {either}, but is {found}; {_remedy(given, kind, wanted)}")


def _remedy(given: object, kind: type | UnionType, wanted: list[str]) -> str:
    if wanted == ["Executor"]:
        return "for Dask, pass client.get_executor(), where client = distributed.Client(address)"
    for part in ("controller", "problem"):
        held = getattr(given, part, None)
        if held is not None and isinstance(held, kind):
            return f"pass its {part}, as in result.{part}"
    if isinstance(given, str | os.PathLike) and wanted[0] in _LOADERS:
        return f"load it with {_LOADERS[wanted[0]].format(os.fspath(given))}, or {_ORDER}"
    if type(given).__name__ == "ClockedRule" and "Controller" in wanted:
        return "a rule with no clock is needed here, such as one of its tables"
    if callable(given) and hasattr(given, "__name__"):
        return f"call it, as in {given.__name__}(...)"
    return _ORDER
