"""Names and numbers as text for people."""

from collections.abc import Mapping

_OPTIONS_SHOWN = 12


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a terminal shows and never obeys it."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def probability_text(probability: float) -> str:
    """Four figures, but never rounded to certainty."""
    if 0 < 1 - probability < 5e-5:
        return f"1-{1 - probability:.3g}"
    return f"{probability:.4g}"


def lottery_text(lottery: Mapping[str, float]) -> str:
    """A name alone if it is certain; otherwise each name with its probability, likeliest first."""
    if len(lottery) == 1:
        return next(iter(lottery))
    ranked = sorted(lottery.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} ({probability_text(chance)})" for name, chance in ranked)


def short_lottery_text(lottery: Mapping[str, float]) -> str:
    """The likeliest options, and the number and total probability of the rest."""
    if len(lottery) <= _OPTIONS_SHOWN:
        return lottery_text(lottery)
    ranked = sorted(lottery.items(), key=lambda item: -item[1])
    listed, rest = ranked[: _OPTIONS_SHOWN // 2], ranked[_OPTIONS_SHOWN // 2 :]
    chance = probability_text(sum(p for _, p in rest))
    return f"{lottery_text(dict(listed))} and {len(rest):,} more ({chance})"


def share_text(share: float) -> str:
    """A percentage that shows neither a rare state as absent nor a common one as the only one."""
    if 0.9995 <= share < 1 - 1e-12:
        return ">99.9%"
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def names_text(names: tuple[str, ...], most: int = 40) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def gap_text(value: float, bound: float) -> str:
    gap = abs(bound - value)
    share = f" ({gap / abs(bound):.2%} of the bound)" if 0 < gap <= abs(bound) else ""
    return f"{gap:.4g}{share}"


def value_text(value: float) -> str:
    return f"{value + 0.0:.10g}"
