from contextlib import nullcontext
from typing import Annotated, Any

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import progress_bar, show, show_json
from finimem.display import plural
from finimem.errors import InputError


@app.command()
@options.grouped
def sweep(
    task: Annotated[str, typer.Argument(metavar="TASK", help="solve, evaluate or consistency.")],
    problems: Annotated[
        list[str], typer.Argument(metavar="PROBLEM...", help="Files, or catalogue entries.")
    ],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="The CSV file. The same command resumes from it.")
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="A parameter of the problem or the rule, or discount or horizon, with its values: "
            "q=0.6,0.7 or prior=LOW:HIGH:COUNT. Repeat it for a grid.",
        ),
    ] = None,
    memory: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help="A memory class. Repeat it for more.")
    ] = None,
    rule: Annotated[
        list[str] | None, typer.Option("--rule", metavar="RULE", help="A rule. Repeat it for more.")
    ] = None,
    bound: Annotated[bool, typer.Option("--bound", help="Add the full-memory bound.")] = False,
    prove: Annotated[bool, typer.Option("--prove", help="Add the bound for the class.")] = False,
    test: Annotated[
        str | None, typer.Option(help="restart, replan or one-step.  [default: restart]")
    ] = None,
    beliefs: Annotated[
        str | None, typer.Option(help="limit or discounted.  [default: limit]")
    ] = None,
    *,
    search: options.Search,
    scoring: options.Scoring,
    scheduler: options.Scheduler = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Start afresh, whatever the file holds.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Solve, evaluate or test consistency over a grid, into a CSV file."""
    from finimem.studies.clusters import cluster_executor
    from finimem.studies.sweep import sweep

    criterion = scoring.criterion()
    axes = _axes(vary or [])
    # A task refuses settings that it does not take, so it gets only those that were changed.
    given: dict[str, Any] = vars(search) | {
        "bound": bound,
        "prove": prove,
        "test": test,
        "beliefs": beliefs,
    }
    unchanged = vars(options.Search()) | {"bound": False, "prove": False}
    settings = {name: value for name, value in given.items() if value != unchanged.get(name)}
    cluster = nullcontext() if scheduler is None else cluster_executor(scheduler)
    try:
        with cluster as executor, progress_bar("sweep") as advance:
            result = sweep(
                task,
                problems,
                vary=axes,
                memories=memory or (),
                rules=rule or (),
                criterion=criterion,
                out=out,
                overwrite=overwrite,
                executor=executor,
                progress=lambda done, total: advance(done / total, f"{done:,} of {total:,}"),
                **settings,
            )
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command, without --overwrite, resumes.", err=True)
        raise
    points, failures = len(result.rows), result.failures
    reason = f"point {failures[0]['point']}: {failures[0]['error']}" if failures else ""
    if len(failures) == points:
        raise InputError(f"every point failed, such as {reason}")
    if as_json:
        show_json({"points": points, "resumed": result.resumed, "failed": len(failures)})
        return
    resumed = f" ({result.resumed:,} there already)" * bool(result.resumed)
    failed = f"; {len(failures):,} failed, such as {reason}" * bool(failures)
    show(f"{plural(points, 'point')} in {out}{resumed}{failed}")


def _axes(texts: list[str]) -> dict[str, str]:
    axes = {}
    for text in texts:
        name, equals, values = (part.strip() for part in text.partition("="))
        if not equals or name in axes:
            cause = f"repeats {name}" if equals else "is not NAME=VALUES, as in q=0.6,0.7"
            raise InputError(f"--vary {text!r} {cause}")
        axes[name] = values
    return axes
