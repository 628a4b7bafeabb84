"""Names and numbers as text for people."""

from collections.abc import Mapping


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


def value_text(value: float) -> str:
    return f"{value + 0.0:.10g}"
