from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.counts import count
from finimem.cli.output import progress_bar, show, show_json


@app.command()
@options.grouped
def simulate(
    problem: options.ProblemArgument,
    rule: options.RuleArgument,
    steps: Annotated[
        int | None,
        typer.Option(
            parser=count, metavar="N", help="Steps in a run.  [default: the horizon, or 10000]"
        ),
    ] = None,
    runs: Annotated[int, typer.Option(parser=count, metavar="N", help="Independent runs.")] = 100,
    start_node: options.StartNode = None,
    *,
    scoring: options.Scoring,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
) -> None:
    """Estimate a rule's value from seeded runs, with a standard error and a learning curve."""
    from finimem.analysis.simulation import Simulation, simulate
    from finimem.loading import load_problem, load_rule
    from finimem.model.clocked import first_table

    model = load_problem(problem)
    criterion = model.criterion_or_own(scoring.criterion())
    chosen = load_rule(rule, model, criterion, start_node=start_node)

    def simulated(verdicts: bool) -> Simulation:
        with progress_bar("simulating") as advance:
            return simulate(
                model,
                chosen,
                steps=(scoring.horizon or 10_000) if steps is None else steps,
                runs=runs,
                criterion=criterion,
                seed=seed,
                jobs=jobs,
                verdicts=verdicts,
                progress=lambda share: advance(share, ""),
            )

    result = simulated(False)
    judged = simulated(True) if first_table(chosen).verdicts else None
    if as_json:
        fields = vars(result) | {"criterion": str(criterion)}
        if judged:
            fields["verdicts"] = {key: vars(judged)[key] for key in ("mean", "stderr", "curve")}
        show_json(fields)
    else:
        from finimem.views.simulations import simulation_view

        show(*simulation_view(result, judged))
