"""A frontier as a table."""

from rich.console import Group

from finimem.studies.frontier import Frontier
from finimem.views.listing import Listing
from finimem.views.text import gap_text, value_text


def frontier_listing(frontier: Frontier) -> Listing:
    """A row for each size, and the bound."""
    bound, has_random = frontier.bound, frontier.points is not frontier.deterministic_points
    rows: list[tuple[str, ...]] = [
        (
            point.memory,
            value_text(point.value),
            value_text(plain.value) * has_random,
            "" if bound is None else gap_text(point.value, bound),
        )
        for point, plain in zip(frontier.points, frontier.deterministic_points, strict=False)
    ]
    notes = []
    if frontier.interrupted:
        last, *cells = rows[-1]
        rows[-1] = (f"{last} (unfinished)", *cells)
        notes.append(f"Interrupted at {last}: that size may do better, and no larger was tried.")
    if bound is not None:
        rows.append(("any memory", f"{value_text(bound)} (bound)", "", ""))
    kind = "cost" if frontier.points[0].problem.costs else "value"
    best = f"best {kind}" if has_random else f"best deterministic {kind}"
    headings = ("memory", best, "deterministic", "gap, at most")
    return Listing(headings, rows, notes).without_empty_columns()


def frontier_view(frontier: Frontier, within: float) -> Group:
    """The table, and the smallest rule within a share of the best."""
    smallest = frontier.smallest_within(within)
    best = "the best before the interruption" if frontier.interrupted else "the best"
    advice = f"The smallest within {100 * within:g}% of {best} is {smallest.memory}."
    return Group(frontier_listing(frontier), "", advice)
