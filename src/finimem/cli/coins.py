"""The `--coins` option."""

import re

from finimem.errors import InputError


def parsed_coins(text: str) -> list[float]:
    """Biases with commas, slashes or spaces between them."""
    items = re.split(r"\s*[,/]\s*|\s+", text.strip().removesuffix(","))
    try:
        coins = [float(item) for item in items]
    except ValueError:
        coins = []
    if not coins or not all(0 <= bias <= 1 for bias in coins):
        raise InputError(
            f"--coins is {text!r}; expected biases from 0 to 1 with decimal points, "
            "as in 0.7,0.5,0.3"
        )
    return coins
