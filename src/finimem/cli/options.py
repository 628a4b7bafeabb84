"""Arguments and options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from finimem.cli.counts import count, number, share
from finimem.errors import InputError

if TYPE_CHECKING:
    from finimem.model.criterion import Criterion

number_option = partial(typer.Option, parser=number, metavar="X")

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
Within = Annotated[
    float,
    typer.Option(
        parser=share, metavar="X", help="Take the smallest rule within this share of the best."
    ),
]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Cores to use.  [default: all]")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Compute on this Dask cluster.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


@dataclass(frozen=True)
class Scoring:
    """The options that name a criterion."""

    discount: Annotated[
        float | None, number_option(help="Discount payoffs by this factor a step.")
    ] = None
    average: Annotated[bool, typer.Option("--average", help="Use the long-run average payoff.")] = (
        False
    )
    horizon: Annotated[
        int | None,
        typer.Option(parser=count, metavar="T", help="Use the total payoff over this many steps."),
    ] = None

    def criterion(self) -> "Criterion | None":
        """None stands for the problem's own."""
        from finimem.model.criterion import Average, Discounted, Horizon

        if self.average:
            if self.discount is not None or self.horizon is not None:
                raise InputError("--average cannot be combined with --discount or --horizon")
            return Average()
        if self.horizon is not None:
            return Horizon(self.horizon, 1.0 if self.discount is None else self.discount)
        return None if self.discount is None else Discounted(self.discount)


@dataclass(frozen=True)
class Search:
    """The options of every search, named as the library's keywords are."""

    deterministic: Annotated[
        bool, typer.Option("--deterministic", help="Allow no random choices.")
    ] = False
    time_limit: Annotated[
        float | None,
        number_option(help="Search for this many seconds, instead of a fixed amount of work."),
    ] = None
    effort: Annotated[float, number_option(help="Multiply the fixed amount of work by this.")] = 1.0
    seed: Seed = 0
    jobs: Jobs = None


@dataclass(frozen=True)
class FrontierSearch(Search):
    up_to: Annotated[
        int | None,
        typer.Option(help="The largest memory.  [default: 8, or less to keep to 2,000 windows]"),
    ] = None
    family: Annotated[
        Literal["moore", "mealy", "window"], typer.Option(help="The kind of memory.")
    ] = "moore"


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer, which has no groups of options, the fields of each dataclass parameter."""
    own = signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}

    @wraps(command)
    def flat(**given: object) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    parameters = [
        part.replace(kind=Parameter.KEYWORD_ONLY)
        for name, whole in own.items()
        for part in (signature(groups[name]).parameters.values() if name in groups else [whole])
    ]
    flat.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {part.name: part.annotation for part in parameters}
    return flat
