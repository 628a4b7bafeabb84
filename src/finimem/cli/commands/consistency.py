from typing import Annotated, Any, cast

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import progress_bar, show, show_json


@app.command()
@options.grouped
def consistency(
    problem: options.ProblemArgument,
    rule: options.RuleArgument,
    test: Annotated[
        str,
        typer.Option(
            metavar="restart|replan|one-step",
            help="Solve afresh from the belief; replace the whole rule from this memory state; "
            "or change this one choice.",
        ),
    ] = "restart",
    beliefs: Annotated[
        str,
        typer.Option(metavar="limit|discounted", help="Weigh visits equally, or by the discount."),
    ] = "limit",
    memory: Annotated[
        str | None,
        typer.Option(help="The class of the alternatives, or a class file.  [default: the rule's]"),
    ] = None,
    tolerance: Annotated[
        float | None,
        options.number_option(
            help="The largest gain that is a tie, as a share of the range of payoffs."
        ),
    ] = None,
    start_node: options.StartNode = None,
    *,
    search: options.Search,
    scoring: options.Scoring,
    as_json: options.AsJson = False,
) -> None:
    """Whether a rule's owner would stick to it, in each memory state."""
    from finimem.formats.memory_file import load_memory
    from finimem.loading import load_controller, load_problem
    from finimem.studies.consistency import consistency
    from finimem.views.consistency_table import consistency_headline, consistency_listing

    model = load_problem(problem)
    criterion = model.criterion_or_own(scoring.criterion())
    with progress_bar("testing") as advance:
        result = consistency(
            model,
            load_controller(rule, model, criterion, start_node=start_node),
            criterion,
            test=cast(Any, test),
            beliefs=cast(Any, beliefs),
            memory=None if memory is None else load_memory(memory),
            tolerance=tolerance,
            progress=lambda share: advance(share, ""),
            **vars(search),
        )
    if as_json:
        show_json(result.summary())
    else:
        show(consistency_headline(result), "", consistency_listing(result))
