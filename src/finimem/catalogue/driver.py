"""The absent-minded driver (Piccione and Rubinstein 1997; Aumann, Hart and Perry 1997)."""

from collections.abc import Sequence

from finimem.catalogue.registry import entry
from finimem.errors import InputError
from finimem.limits import require_in
from finimem.model.controller import Controller
from finimem.model.controller_builders import controller_from_names
from finimem.model.criterion import Horizon
from finimem.model.problem import Problem
from finimem.model.problem_builders import problem_from_names

_ACTIONS = ("exit", "continue")
_OBSERVATIONS = ("junction",)


@entry("problem", "absent-minded-driver")
def absent_minded_driver(payoffs: Sequence[float] = (0, 4, 1)) -> Problem:
    """A road whose exits all look alike (Piccione and Rubinstein 1997).

    `payoffs` has one number for each exit, and then one for passing them all. The criterion is
    the total payoff of the trip.
    """
    if len(payoffs) < 2:
        raise InputError("payoffs must have one number for each exit, and one for passing them all")
    exits = [f"exit-{number}" for number in range(1, len(payoffs))]
    onward = dict(zip(exits, [*exits[1:], "end"], strict=True))
    reward = {(at, "exit"): paid for at, paid in zip(exits, payoffs, strict=False)}
    return problem_from_names(
        [*exits, "end"],
        _ACTIONS,
        _OBSERVATIONS,
        transition=lambda at, action: onward[at] if action == "continue" else "end",
        emission=lambda at, action: "junction",
        reward=reward | {(exits[-1], "continue"): payoffs[-1]},
        start=exits[0],
        criterion=Horizon(len(exits)),
        terminal=["end"],
        name="absent-minded-driver",
    )


@entry("rule", "drive")
def drive(p: float = 2 / 3) -> Controller:
    """The absent-minded driver's plan: continue with probability p at every exit."""
    require_in("p", p, 0, 1)
    return controller_from_names(
        _ACTIONS,
        _OBSERVATIONS,
        act={"0": {"exit": 1 - p, "continue": p}},
        update={("0", "junction"): "0"},
        memory="moore:1",
    )
