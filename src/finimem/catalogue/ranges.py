"""Checks on the parameters of catalogue entries."""

from finimem.errors import InputError


def require_in(name: str, value: float, low: float, high: float, ends: str = "[]") -> None:
    """Refuse a value outside an interval, whose `ends` are brackets as in "[)". NaN is outside."""
    above = value >= low if ends[0] == "[" else value > low
    below = value <= high if ends[1] == "]" else value < high
    if not (above and below):
        raise InputError(f"{name} must be in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value}")
