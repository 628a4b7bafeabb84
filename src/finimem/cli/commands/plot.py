from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.coins import parsed_coins
from finimem.cli.counts import count
from finimem.cli.output import progress_bar
from finimem.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

plot_app = typer.Typer(no_args_is_help=True, help="Draw a plot, as SVG, PDF or PNG.")
app.add_typer(plot_app, name="plot")

Picture = Annotated[str, typer.Option("--out", metavar="FILE", help="An .svg, .pdf or .png file.")]
Quality = Annotated[float, options.number_option("--q", help="The chance that a good arm pays +1.")]
Patience = Annotated[float, options.number_option("--discount", help="The discount factor.")]
Held = Annotated[float | None, options.number_option(help="Its value, if it is on neither axis.")]


@contextmanager
def _axes_saved_to(out: str, *inputs: str) -> Iterator["Axes"]:
    from finimem.loading import check_output
    from finimem.views.figures import detached_axes, figure_format, save_plot

    check_output(out, figure_format(out), *inputs)
    yield (ax := detached_axes())
    save_plot(ax, out)


@plot_app.command()
def regions(
    out: Picture,
    x: Annotated[str, typer.Option(help="prior, q or discount.")] = "prior",
    y: Annotated[str, typer.Option(help="Another of the three.")] = "q",
    prior: Held = None,
    q: Held = None,
    discount: Held = None,
) -> None:
    """The four regions of Li and Majumdar, over two parameters.

    The third is held at prior 0.5, q 0.7 or discount 0.9, unless it is given.
    """
    from finimem.views.plots_papers import plot_regions

    given = {"prior": prior, "q": q, "discount": discount}
    held = {name: value for name, value in given.items() if value is not None}
    for name in sorted(held.keys() & {x, y}):
        raise InputError(f"--{name} cannot be held, as it is an axis; choose others with --x, --y")
    with _axes_saved_to(out) as ax:
        plot_regions(x, y, **held, ax=ax)


@plot_app.command()
def prior(out: Picture, q: Quality = 0.7, discount: Patience = 0.9) -> None:
    """Value against the prior, for short memory, forgetting and full memory."""
    from finimem.views.plots_papers import plot_value_by_prior

    with _axes_saved_to(out) as ax:
        plot_value_by_prior(q, discount, ax=ax)


@plot_app.command()
def matching(
    out: Picture,
    coins: Annotated[str, typer.Option(metavar="P,P,...", help="The biases.")] = "0.7,0.5,0.3",
    error: Annotated[float, options.number_option(help="The target error.")] = 0.01,
) -> None:
    """Coin-matching error against tosses."""
    from finimem.views.plots_papers import plot_matching_error

    with _axes_saved_to(out) as ax:
        plot_matching_error(parsed_coins(coins), error, ax=ax)


@plot_app.command()
def learning(
    problem: options.ProblemArgument,
    rules: Annotated[list[str], typer.Argument(metavar="RULE...", help="The rules to compare.")],
    out: Picture,
    steps: Annotated[
        int, typer.Option(parser=count, metavar="N", help="Steps in each run.")
    ] = 1000,
    runs: Annotated[
        int, typer.Option(parser=count, metavar="N", help="Independent runs of each rule.")
    ] = 10_000,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Simulated learning curves, with 95% bands."""
    from finimem.analysis.simulation import simulate
    from finimem.loading import load_problem, load_rule
    from finimem.model.criterion import Average
    from finimem.views.plots import plot_learning_curves

    with _axes_saved_to(out, problem, *rules) as ax:
        model = load_problem(problem)
        loaded = {rule: load_rule(rule, model, model.criterion or Average()) for rule in rules}
        simulations = {
            name: simulate(
                model, rule, steps=steps, runs=runs, criterion=Average(), seed=seed, jobs=jobs
            )
            for name, rule in loaded.items()
        }
        plot_learning_curves(simulations, ax=ax)


@plot_app.command()
@options.grouped
def frontier(
    problem: options.ProblemArgument,
    out: Picture,
    *,
    search: options.FrontierSearch,
    scoring: options.Scoring,
) -> None:
    """Value against memory, with the full-memory bound."""
    from finimem.loading import load_problem
    from finimem.studies.frontier import frontier
    from finimem.views.plots import plot_frontier

    with _axes_saved_to(out, problem) as ax, progress_bar("Searching") as advance:
        found = frontier(
            load_problem(problem),
            scoring.criterion(),
            progress=lambda state: advance(state.share, ""),
            **vars(search),
        )
        plot_frontier(found, ax=ax)
