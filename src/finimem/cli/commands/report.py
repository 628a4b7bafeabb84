from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import progress_bar, show, show_json


@app.command()
def report(
    problem: options.ProblemArgument,
    out: Annotated[str, typer.Option(metavar="FILE", help="The HTML file to write.")],
    up_to: options.UpTo = 8,
    family: options.Family = "moore",
    deterministic: options.Deterministic = False,
    within: Annotated[
        float, typer.Option(help="Recommend the smallest rule within this share of the best.")
    ] = 0.01,
    time_limit: options.TimeLimit = None,
    effort: options.Effort = 1.0,
    discount: options.Discount = None,
    average: options.UseAverage = False,
    horizon: options.Steps = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
) -> None:
    """One HTML page: the frontier, the recommended rule, its gap and its consistency."""
    from finimem.views.report import save_report
    from finimem.views.text import printable, value_text

    with progress_bar("Searching") as advance:
        best = save_report(
            problem,
            out,
            options.chosen_criterion(discount, average, horizon),
            up_to=up_to,
            family=family,
            deterministic=deterministic,
            within=within,
            seed=seed,
            effort=effort,
            time_limit=time_limit,
            jobs=jobs,
            progress=lambda share: advance(share, ""),
        )
    if as_json:
        show_json(best.summary())
    else:
        show(printable(f"{out} recommends {best.memory}, at {value_text(best.value)}"))
