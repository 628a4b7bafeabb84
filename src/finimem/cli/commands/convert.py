from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app


@app.command()
def convert(
    problem: options.ProblemArgument,
    out: Annotated[
        str, typer.Option(metavar="FILE", help="The file to write; gzipped if it ends in .gz.")
    ],
    portable: Annotated[
        bool,
        typer.Option(
            "--portable", help="For strict readers: costs as negative rewards, exact row sums."
        ),
    ] = False,
) -> None:
    """Write a problem as a .pomdp file."""
    from finimem.formats.pomdp import write_pomdp
    from finimem.loading import check_output, load_problem

    check_output(out, "pomdp", problem)
    write_pomdp(load_problem(problem), out, portable=portable)
