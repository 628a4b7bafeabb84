"""The values that a sweep gives to one parameter."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from finimem import limits
from finimem.catalogue.registry import parse_scalar
from finimem.errors import InputError

Setting = str | float

MOST_POINTS = 1_000_000
_NUMBER = r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*"


def axis_values(given: str | Iterable[Any], place: str) -> dict[Setting, Any]:
    """A parameter's values, from a collection, or text such as "0.1,0.5" or "LOW:HIGH:COUNT".

    The keys are the values as a cell or a catalogue entry spells them.
    """
    if isinstance(given, str):
        typed = _evenly_spaced(given, place) if ":" in given else given.split(",")
        given = [_meant(_setting(value, place)) for value in typed]
    if not isinstance(given, Iterable):
        raise InputError(f"{place}: expected several values, not {given!r}")
    listed = list(given)
    values = {_setting(value, place): value for value in listed}
    if not values:
        raise InputError(f"{place}: there are no values")
    if len(values) < len(listed):
        raise InputError(f"{place}: a value is repeated; write decimals with a point")
    return values


def _meant(typed: Setting) -> object:
    """A number, a truth value, a name, or a list of those."""
    if not isinstance(typed, str):
        return typed
    items = [parse_scalar(item.strip()) for item in typed.split("/")]
    return items if len(items) > 1 else items[0]


def _evenly_spaced(text: str, place: str) -> list[float]:
    found = re.fullmatch(rf"{_NUMBER}:{_NUMBER}:\s*(\d{{1,18}})\s*", text)
    if not found or int(found[3]) < 2:
        raise InputError(
            f"{place}: {text!r} is not LOW:HIGH:COUNT, with a count of at least 2, as in 0:1:11"
        )
    # Decimal arithmetic gives 0.3 and not 0.30000000000000004.
    low, high, count = Decimal(found[1]), Decimal(found[2]), int(found[3])
    limits.require_within(count, MOST_POINTS, f"{place}: values")
    return [float(low + (high - low) * i / (count - 1)) for i in range(count)]


def _setting(value: Any, place: str) -> Setting:
    if isinstance(value, str):
        if not value.strip() or "," in value:
            raise InputError(f"{place}: {value!r} is not a value")
        value = parse_scalar(value.strip())
    if isinstance(value, str):
        if re.fullmatch(r"[+-]?(nan|inf|infinity)", value, re.IGNORECASE):
            raise InputError(f"{place}: {value} is not a finite number")
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Iterable):
        return "/".join(str(_setting(item, place)) for item in value)
    if isinstance(value, Integral):
        return int(value)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{place}: {value!r} is not a finite number")
    real = float(value)
    return int(real) if real.is_integer() and abs(real) < 2**53 else real
