from typing import Annotated, Any, cast

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import progress_bar, show, show_json


@app.command()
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
    deterministic: options.Deterministic = False,
    tolerance: Annotated[
        float | None,
        typer.Option(help="The largest gain that is a tie, as a share of the range of payoffs."),
    ] = None,
    time_limit: options.TimeLimit = None,
    effort: options.Effort = 1.0,
    start_node: options.StartNode = None,
    discount: options.Discount = None,
    average: options.UseAverage = False,
    horizon: options.Steps = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
) -> None:
    """Whether a rule's owner would stick to it, in each memory state."""
    from finimem.formats.memory_file import load_memory
    from finimem.loading import load_controller, load_problem
    from finimem.studies.consistency import consistency
    from finimem.views import consistency_table as view

    model = load_problem(problem)
    criterion = model.criterion_or_own(options.chosen_criterion(discount, average, horizon))
    with progress_bar("testing") as advance:
        result = consistency(
            model,
            load_controller(rule, model, criterion, start_node=start_node),
            criterion,
            test=cast(Any, test),
            beliefs=cast(Any, beliefs),
            memory=None if memory is None else load_memory(memory),
            deterministic=deterministic,
            tolerance=tolerance,
            time_limit=time_limit,
            seed=seed,
            jobs=jobs,
            effort=effort,
            progress=lambda share: advance(share, ""),
        )
    if as_json:
        show_json(result.summary())
    else:
        show(view.consistency_headline(result), "", view.consistency_table(result))
        for note in view.consistency_notes(result):
            show("", note)
