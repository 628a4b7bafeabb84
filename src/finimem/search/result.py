"""What a search returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from finimem.display import Displayed
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem

Status = Literal["optimal", "local", "time-limit"]


@dataclass(frozen=True)
class Result(Displayed):
    """The best rule found. Values and bounds are in the problem's own terms.

    Attributes:
        value: A fresh, exact evaluation of `controller`.
        memory: The class that was searched.
        memory_states: N, or the number of windows.
        status: "optimal" only with a proof; "time-limit" if time or Ctrl-C ended the search.
        bound: No rule of any memory does better. None if it was not computed.
        class_bound: No rule of this class does better. None if it was not computed.
        starts: The number of local searches made.
        ridge: Whether nearby random rules of the class do equally well. This is the simplest.
        mixing_time: Under the average criterion, the steps that the rule takes to settle.
        choices: The class's own choices, by place and option, at the places that occur. None for
            Moore classes, whose controller says the same.
    """

    problem: Problem = field(repr=False)
    controller: Controller
    value: float
    criterion: Criterion
    memory: str
    memory_states: int
    status: Status
    seconds: float
    bound: float | None = None
    class_bound: float | None = None
    starts: int = 0
    ridge: bool = False
    mixing_time: float | None = None
    choices: Mapping[str, Mapping[str, float]] | None = field(default=None, repr=False)

    @property
    def moore_states(self) -> int:
        return self.controller.n_states

    @property
    def deterministic(self) -> bool:
        return self.controller.is_deterministic

    @property
    def gap(self) -> float | None:
        """The most that unlimited memory could gain."""
        return None if self.bound is None else abs(self.bound - self.value)

    def summary(self) -> dict[str, object]:
        """The figures, as `--json` prints them."""
        names = (
            "value memory memory_states moore_states deterministic status bound gap class_bound "
            "ridge mixing_time starts seconds"
        )
        return {name: getattr(self, name) for name in names.split()} | {
            "criterion": str(self.criterion)
        }


class SearchInterrupted(KeyboardInterrupt):
    """Ctrl-C during a search. It still ends a program's loops, and `result` is the best so far."""

    def __init__(self, result: Any) -> None:
        super().__init__(result)
        self.result = result


@dataclass(frozen=True)
class Progress:
    """A report from a running search: the share of its budget spent, and the best value so far."""

    share: float
    value: float
    seconds: float
