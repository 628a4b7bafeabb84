"""A frontier for the terminal."""

from rich.console import Group

from finimem.studies.frontier import Frontier
from finimem.views.result_table import gap_text
from finimem.views.terminal import table
from finimem.views.text import value_text


def frontier_view(frontier: Frontier, within: float) -> Group:
    """A row for each size, the bound, and the smallest rule within a share of the best."""
    bound, smallest = frontier.bound, frontier.smallest_within(within)
    rows = [
        (
            point.memory,
            value_text(point.value),
            value_text(plain.value),
            "" if bound is None else gap_text(point.value, bound),
        )
        for point, plain in zip(frontier.points, frontier.deterministic_points, strict=False)
    ]
    if bound is not None:
        rows.append(("any memory", f"{value_text(bound)} (bound)", "", ""))
    best = "best cost" if smallest.problem.costs else "best value"
    return Group(
        table(("memory", best, "deterministic", "" if bound is None else "gap"), rows),
        "",
        f"The smallest within {100 * within:g}% of the best is {smallest.memory}.",
    )
