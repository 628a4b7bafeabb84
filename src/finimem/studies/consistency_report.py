"""What a test of time consistency returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Literal

from finimem.analysis.beliefs import Weighting
from finimem.display import Displayed
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion

Test = Literal["restart", "replan", "one-step"]


@dataclass(frozen=True)
class StateVerdict:
    """The test at one memory state or, for the one-step test, at one choice of the next state.

    Attributes:
        frequency: Its share of the steps, as the beliefs weigh them. With limit beliefs that is
            0 for a state that is left for good, unless the problem itself always ends.
        visits: The expected (or discounted) number of visits; None if they never stop.
        belief: The probability of each problem state there.
        preferred: The choice that its owner would make instead; `prescribed` if it passes.
        gain: What the change is worth from there on: payoff won, or cost saved. None if no rule
            of the class can open with the prescribed choice, which fails the restart test.
        advantages: For the one-step test, the gain from each option.
        better_rule: For the other tests, the rule that its owner would switch to.
    """

    state: str
    kind: Literal["action", "update"]
    frequency: float
    visits: float | None
    belief: Mapping[str, float]
    prescribed: Mapping[str, float]
    preferred: Mapping[str, float]
    gain: float | None
    consistent: bool
    advantages: Mapping[str, float] | None = None
    better_rule: Controller | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Consistency(Displayed):
    """Whether a rule's owner would stick to it.

    Attributes:
        states: A verdict for each memory state that occurs, and then for each update choice.
        memory: The class of the alternatives.
        tolerance: The largest gain that counts as a tie.
        local_search: Whether the verdict could change if a search missed a better rule.
        notes: What the verdict rests on, in words.
    """

    states: tuple[StateVerdict, ...]
    test: Test
    beliefs: Weighting
    memory: str
    criterion: Criterion
    tolerance: float
    local_search: bool
    notes: tuple[str, ...]

    @property
    def consistent(self) -> bool:
        return all(state.consistent for state in self.states)

    @property
    def largest_gain(self) -> float:
        return max((state.gain or 0.0 for state in self.states), default=0.0)

    def summary(self) -> dict[str, object]:
        """The figures, as `--json` prints them."""
        names = "consistent test beliefs memory largest_gain tolerance local_search notes"
        shown = [part.name for part in fields(StateVerdict) if part.repr]
        return {name: getattr(self, name) for name in names.split()} | {
            "criterion": str(self.criterion),
            "states": [{name: getattr(state, name) for name in shown} for state in self.states],
        }
