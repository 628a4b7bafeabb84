"""Arguments and options that several commands share."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from finimem.cli.counts import count
from finimem.errors import InputError

if TYPE_CHECKING:
    from finimem.model.criterion import Criterion

ProblemArgument = Annotated[
    str,
    typer.Argument(metavar="PROBLEM", help="A .pomdp file, or an entry from `finimem list`."),
]
RuleArgument = Annotated[
    str,
    typer.Argument(
        metavar="RULE", help="A saved rule (JSON), a .pg file, or an entry from `finimem list`."
    ),
]
StartNode = Annotated[
    int | None, typer.Option(help="Start the rule here. A .pg file starts at its best node.")
]
Discount = Annotated[
    float | None, typer.Option("--discount", help="Discount payoffs by this factor a step.")
]
UseAverage = Annotated[bool, typer.Option("--average", help="Use the long-run average payoff.")]
Steps = Annotated[
    int | None,
    typer.Option(
        "--horizon", parser=count, metavar="T", help="Use the total payoff over this many steps."
    ),
]
UpTo = Annotated[int, typer.Option(help="The largest memory on the frontier.")]
Family = Annotated[Literal["moore", "mealy", "window"], typer.Option(help="The kind of memory.")]
Deterministic = Annotated[bool, typer.Option("--deterministic", help="Allow no random choices.")]
TimeLimit = Annotated[
    float | None,
    typer.Option(help="Search for this many seconds, instead of a fixed amount of work."),
]
Effort = Annotated[float, typer.Option(help="Multiply the fixed amount of work by this.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Cores to use.  [default: all]")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def chosen_criterion(
    discount: float | None, average: bool, horizon: int | None
) -> "Criterion | None":
    """The criterion that the options name, or None for the problem's own."""
    from finimem.model.criterion import Average, Discounted, Horizon

    if average:
        if discount is not None or horizon is not None:
            raise InputError("--average cannot be combined with --discount or --horizon")
        return Average()
    if horizon is not None:
        return Horizon(horizon, 1.0 if discount is None else discount)
    return None if discount is None else Discounted(discount)
