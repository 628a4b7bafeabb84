"""Tanaka and Inada's rule beside the counting rule."""

from decimal import Decimal

from rich.table import Table

from finimem.papers.tanaka_inada import CountingPlan, Plan
from finimem.views.terminal import table


def count_text(count: int) -> str:
    """All the digits, or two figures if they would be too many to read."""
    rounded = f"{Decimal(count):.1e}".replace("e+", "e")
    if count >= 10**15:
        return rounded
    return f"{count:,}" + f" ({rounded})" * (count >= 10**9)


def plans_table(block: Plan, counting: CountingPlan | None, labels: list[str]) -> Table:
    """`labels` name the first few of the errors."""
    count = len(block.errors)
    rows = [
        ["size", f"s={block.pairs} pairs, n={count_text(block.subblocks)} subblocks"],
        ["states", f"{3 * count**2:,} and a clock"],
        ["tosses", count_text(block.tosses)],
        *([label, f"{error:.6g}"] for label, error in zip(labels, block.errors, strict=False)),
    ]
    if counting is None:
        return table(("", "Tanaka and Inada"), rows)
    if counting.tosses is None:
        tosses = f"{count_text(round(counting.mean_tosses))} on average, to reach the match"
    else:
        tosses = f"{count_text(counting.tosses)}, for an error of at most {counting.target:.3g}"
    cells = [
        f"gap={counting.gap:g}, depth={counting.depth}",
        f"{counting.states:,}, no clock",
        tosses,
        *(f"{error:.6g} in the limit" for error in counting.errors),
    ]
    both = ([*row, cell] for row, cell in zip(rows, cells, strict=False))
    return table(("", "Tanaka and Inada", "counting discordant pairs"), both)
