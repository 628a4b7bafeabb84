from contextlib import ExitStack
from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import progress_bar, show, show_json
from finimem.errors import InputError


@app.command()
@options.grouped
def solve(
    problem: options.ProblemArgument,
    memory: Annotated[
        str,
        typer.Option(
            metavar="SPEC",
            help="moore:N, mealy:N, window:K, window:K,forget=null|any, any, or a class file.",
        ),
    ],
    prove: Annotated[
        bool, typer.Option("--prove", help="Bound the whole class by branch and bound.")
    ] = False,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Save the rule here, as JSON.")
    ] = None,
    initial: Annotated[
        str | None,
        typer.Option("--from", metavar="RULE", help="Improve or shrink this rule."),
    ] = None,
    tolerance: Annotated[
        float | None,
        options.number_option(
            help="With `any`: the share of the value to trade for size.  [default: 1e-4]"
        ),
    ] = None,
    bound: Annotated[
        bool,
        typer.Option(
            help="Bound what any memory could achieve, with a discount or a short horizon."
        ),
    ] = True,
    *,
    search: options.Search,
    scoring: options.Scoring,
    scheduler: options.Scheduler = None,
    as_json: options.AsJson = False,
) -> None:
    """The best rule for a memory budget, with its exact value.

    Ctrl-C ends the search and gives the best rule so far.
    """
    from finimem.formats.memory_file import load_memory
    from finimem.formats.rule_file import save_rule
    from finimem.loading import check_output, load_controller, load_problem, names_a_table
    from finimem.model.memory import AnyMemory, Shaped
    from finimem.search.result import SearchInterrupted
    from finimem.search.solving import solve

    budget = load_memory(memory)
    if tolerance is not None:
        if not isinstance(budget, AnyMemory):
            raise InputError("--tolerance applies only to --memory any")
        budget = AnyMemory(tolerance)
    # A whole rule may be updated in place, but a table must not replace the rule that it is from.
    table = initial if names_a_table(initial) else None
    check_output(out, "json", problem, table, memory if isinstance(budget, Shaped) else None)
    model = load_problem(problem)
    criterion = model.criterion_or_own(scoring.criterion())
    with ExitStack() as stack:
        executor = None
        if scheduler is not None:
            from finimem.studies.clusters import cluster_executor

            executor = stack.enter_context(cluster_executor(scheduler))
        update = stack.enter_context(progress_bar("Searching"))
        try:
            result = solve(
                model,
                budget,
                criterion,
                bound=bound,
                prove=prove,
                initial=None if initial is None else load_controller(initial, model, criterion),
                executor=executor,
                progress=lambda state: update(state.share, f"best {state.value:.7g}"),
                **vars(search),
            )
        except SearchInterrupted as interruption:
            result = interruption.result
    if out is not None:
        save_rule(result.controller, out)
    if as_json:
        show_json(result.summary())
    else:
        from finimem.views.result_table import result_view

        show(result_view(result))
