from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import progress_bar, show, show_json


@app.command()
@options.grouped
def frontier(
    problem: options.ProblemArgument,
    within: options.Within = 0.01,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Save that rule here, as JSON.")
    ] = None,
    *,
    search: options.FrontierSearch,
    scoring: options.Scoring,
    as_json: options.AsJson = False,
) -> None:
    """Value against memory, beside the bound for any memory."""
    from finimem.formats.rule_file import save_rule
    from finimem.loading import check_output, load_problem
    from finimem.search.result import SearchInterrupted
    from finimem.studies.frontier import frontier
    from finimem.views.frontier_table import frontier_view

    check_output(out, "json", problem)
    model = load_problem(problem)
    with progress_bar("Searching") as update:
        try:
            found = frontier(
                model,
                scoring.criterion(),
                progress=lambda state: update(state.share, f"best {state.value:.7g}"),
                **vars(search),
            )
        except SearchInterrupted as interruption:
            found = interruption.result
    smallest = found.smallest_within(within)
    if out is not None:
        save_rule(smallest.controller, out)
    if as_json:
        show_json(
            {
                "points": [point.summary() for point in found.points],
                "deterministic_points": [point.summary() for point in found.deterministic_points],
                "bound": found.bound,
                "interrupted": found.interrupted,
                "smallest": smallest.summary(),
            }
        )
    else:
        show(frontier_view(found, within))
