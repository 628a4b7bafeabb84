from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app


@app.command()
@options.grouped
def export(
    rule: options.RuleArgument,
    out: Annotated[str, typer.Option(metavar="FILE", help="The file to write.")],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT",
            help="json, npz, pg, c, python, dot, svg, png or pdf.  [default: by the file's suffix]",
        ),
    ] = None,
    problem: Annotated[
        str | None,
        typer.Option(
            "--problem",
            metavar="PROBLEM",
            help="Use this problem's names, and its order of actions and observations.",
        ),
    ] = None,
    start_node: options.StartNode = None,
    *,
    scoring: options.Scoring,
) -> None:
    """Write a rule as code, arrays or a diagram."""
    from finimem.formats import exports
    from finimem.loading import check_output, load_named_rule, load_problem, names_a_table

    chosen = exports.export_format(out, to)
    check_output(out, chosen, rule, problem)
    model = None if problem is None else load_problem(problem)
    criterion = scoring.criterion()
    controller = load_named_rule(rule, model, criterion, start_node=start_node)
    if chosen in exports.PICTURES:
        from finimem.views.diagram import save_diagram

        drawn = exports.without_clock(controller, chosen)
        # One table never runs alone, so the visits that it would make say nothing.
        visited = None if names_a_table(rule) else model
        save_diagram(drawn, out, problem=visited, criterion=criterion, to=chosen)
    else:
        exports.export(controller, out, chosen)
