"""Numbers as people type them."""

import re
from decimal import Decimal

import typer

_FORM = re.compile(r"(\d{1,30000}(?:\.\d{1,100})?)(?:(e\+?|\^|\*\*)(\d{1,5}))?")
_MOST_DIGITS = 30_000


def count(text: str | int) -> int:
    """From 1000, 1,000, 1_000, 1e3 or 10^3."""
    typed = str(text).strip().lower().replace("_", "")
    if re.fullmatch(r"\d{1,3}(,\d{3})+", typed):
        typed = typed.replace(",", "")
    if form := _FORM.fullmatch(typed):
        is_power = form[2] in ("^", "**")
        base, exponent = Decimal(form[1] if is_power else typed), int(form[3]) if is_power else 1
        if base == base.to_integral() and max(base, Decimal(1)).log10() * exponent <= _MOST_DIGITS:
            return int(int(base) ** exponent)
    raise typer.BadParameter(
        f"{text!r} is not a whole number such as 1000, 1e12 or 4^200, up to 1e{_MOST_DIGITS}"
    )


def number(text: str | float) -> float:
    """A decimal, with a hint for the usual slips."""
    try:
        return float(text)
    except ValueError:
        hints = {"%": "; write a share, as in 0.01 for 1%", ",": "; use a decimal point, as in 0.7"}
        hint = next((hints[mark] for mark in hints if mark in str(text)), "")
        raise typer.BadParameter(f"{text!r} is not a number{hint}") from None


def share(text: str | float) -> float:
    if not 0 <= (value := number(text)) < 1:
        raise typer.BadParameter(f"{text!r} is not a share from 0 to below 1, as in 0.05 for 5%")
    return value
