from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import progress_bar, show, show_json


@app.command()
@options.grouped
def report(
    problem: options.ProblemArgument,
    out: Annotated[str, typer.Option(metavar="FILE", help="The HTML file to write.")],
    within: options.Within = 0.01,
    *,
    search: options.FrontierSearch,
    scoring: options.Scoring,
    as_json: options.AsJson = False,
) -> None:
    """One HTML page: the frontier, the recommended rule, its gap and its consistency."""
    from finimem.views.report import save_report
    from finimem.views.text import printable, value_text

    try:
        with progress_bar("Searching") as advance:
            best = save_report(
                problem,
                out,
                scoring.criterion(),
                within=within,
                progress=lambda share: advance(share, ""),
                **vars(search),
            )
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. {printable(out)} was not written.", err=True)
        raise
    if as_json:
        show_json(best.summary())
    else:
        show(f"{out} recommends {best.memory}, at {value_text(best.value)}")
