"""Tanaka and Inada's rule beside the counting rule."""

from decimal import Decimal

from finimem.display import plural
from finimem.model.arrays import Floats
from finimem.papers.tanaka_inada import CountingPlan, Plan
from finimem.views.listing import Listing
from finimem.views.simulations import estimate_text


def count_text(count: int) -> str:
    """All the digits, or two figures if they would be too many to read."""
    rounded = f"{Decimal(count):.1e}".replace("e+", "e")
    if count >= 10**15:
        return rounded
    return f"{count:,}" + f" ({rounded})" * (count >= 10**9)


def plans_table(block: Plan, counting: CountingPlan | None, labels: list[str]) -> Listing:
    """`labels` name the first few of the errors."""
    rows = [
        ["size", f"s={plural(block.pairs, 'pair')}, n={count_text(block.subblocks)} subblocks"],
        ["states", f"{block.states:,} and a clock"],
        ["tosses", count_text(block.tosses)],
        *([label, f"{error:.6g}"] for label, error in zip(labels, block.errors, strict=False)),
    ]
    if counting is None:
        return Listing(("", "Tanaka and Inada"), rows)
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
    both = [[*row, cell] for row, cell in zip(rows, cells, strict=False)]
    return Listing(("", "Tanaka and Inada", "counting discordant pairs"), both)


def given_view(biases: list[float], given: float, law: Floats, limit: list[int]) -> list[object]:
    """The `law` of the verdict on a given coin, and the coins, from 1, that it tends to."""
    named = " and ".join(f"coin {coin}" for coin in limit)
    note = f"A given coin of bias {given:g} matches {named}."
    if given not in biases:
        note = (
            f"A given coin of bias {given:g} matches none, so no verdict is right. As s grows the "
            f"rule settles on {named}, which it rejects least often."
        )
    rows = [(f"coin {n} ({b:g})", f"{law[n - 1]:.6g}") for n, b in enumerate(biases, 1)]
    return ["", note, Listing(("verdict", "probability"), rows)]


def simulated_table(estimates: list[tuple[float, float]], runs: int) -> Listing:
    """For each coin being the match, the simulated error and its standard error."""
    rows = [
        (
            f"coin {coin}",
            f"{round(error * runs):,} of {runs:,}",
            estimate_text(error, stderr) if stderr > 0 else "",
        )
        for coin, (error, stderr) in enumerate(estimates, 1)
    ]
    return Listing(("match", "simulated blocks wrong", "error"), rows)
