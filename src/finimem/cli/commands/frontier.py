from pathlib import Path
from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import progress_bar, show, show_json


@app.command()
def frontier(
    problem: options.ProblemArgument,
    up_to: options.UpTo = 8,
    family: options.Family = "moore",
    deterministic: options.Deterministic = False,
    within: Annotated[
        float,
        typer.Option(
            min=0, max=0.999, help="Name the smallest rule within this share of the best."
        ),
    ] = 0.01,
    out: Annotated[Path | None, typer.Option(help="Save that rule here, as JSON.")] = None,
    time_limit: options.TimeLimit = None,
    effort: options.Effort = 1.0,
    discount: options.Discount = None,
    average: options.UseAverage = False,
    horizon: options.Steps = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
) -> None:
    """Value against memory, beside the bound for any memory."""
    from finimem.formats.files import check_writable
    from finimem.formats.rule_file import save_rule
    from finimem.loading import load_problem
    from finimem.search.result import SearchInterrupted
    from finimem.studies.frontier import frontier
    from finimem.views.frontier_table import frontier_view

    if out is not None:
        check_writable(out)
    model = load_problem(problem)
    with progress_bar("Searching") as update:
        try:
            found = frontier(
                model,
                options.chosen_criterion(discount, average, horizon),
                up_to=up_to,
                family=family,
                deterministic=deterministic,
                time_limit=time_limit,
                seed=seed,
                jobs=jobs,
                effort=effort,
                progress=lambda state: update(state.share, f"best {state.value:.7g}"),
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
                "smallest": smallest.summary(),
            }
        )
    else:
        show(frontier_view(found, within))
