"""A finite POMDP."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from finimem import limits
from finimem.display import Displayed, plural
from finimem.errors import InputError
from finimem.model.arrays import (
    ArrayRecord,
    Bools,
    Floats,
    Sparse,
    distribution,
    frozen,
    numbers,
    stochastic,
)
from finimem.model.criterion import Criterion, Horizon
from finimem.model.names import Named, Names, Positions
from finimem.model.payoffs import Payoffs

_FOR_THE_ENDLESS = (
    "Give --discount 0.95, --average or --horizon 100 on the command line; "
    "in Python, criterion=Discounted(0.95), Average() or Horizon(100)"
)
_FOR_AN_ENDING = (
    "This problem can end, and a long horizon gives the total until it does: --horizon 1e6 on the "
    "command line; in Python, criterion=Horizon(10**6). A discount below 1 also serves, but the "
    "average is 0 for every rule that is sure to end"
)


def _check_criterion(criterion: object) -> None:
    if not isinstance(criterion, Criterion | None):
        raise InputError(
            f"criterion is {criterion!r}; "
            "expected one like Discounted(0.9), Average() or Horizon(100)"
        )


def check_problem_size(states: int, actions: int, observations: int) -> None:
    limits.require_within(states, limits.STATES, "states")
    limits.require_within(actions, limits.ACTIONS, "actions")
    limits.require_within(observations, limits.OBSERVATIONS, "observations")
    limits.require_within(states * actions, limits.STATE_ACTION_PAIRS, "states times actions")


@dataclass(frozen=True, eq=False, repr=False)
class Problem(ArrayRecord, Named, Displayed):
    """A finite POMDP. Build one with `problem_from_arrays` or `problem_from_names`.

    One step: in state s take action a, move to s' by row `a * n_states + s` of `transition`, then
    see an observation drawn from row `a * n_states + s'` of `emission`. Nothing is seen before
    the first action.

    Attributes:
        payoffs: An array [action, state], or `Payoffs` where the outcome matters. `reward` is its
            expectation.
        criterion: The problem's own, used when a call gives none.
        costs: Whether the payoffs are to be minimised.
        terminal: States in which nothing is decided. They are absorbing and pay 0.
    """

    states: Names
    actions: Names
    observations: Names
    start: Floats
    transition: Sparse
    emission: Sparse
    payoffs: Floats | Payoffs
    criterion: Criterion | None = None
    costs: bool = False
    terminal: Names = ()
    name: str = field(default="problem", compare=False)

    def __post_init__(self) -> None:
        self._check_names()
        check_problem_size(self.n_states, self.n_actions, self.n_observations)
        _check_criterion(self.criterion)
        self._set("start", distribution(self.start, self.n_states, "start"))
        self._check_table("transition", self.n_states, "state")
        self._check_table("emission", self.n_observations, "next state")
        self._check_payoffs()
        self._check_terminal()

    def _place(self, table: str, row: int, role: str = "state") -> str:
        action, state = divmod(row, self.n_states)
        return f"{table}[action={self.actions[action]!r}, {role}={self.states[state]!r}]"

    def _check_table(self, name: str, width: int, role: str) -> None:
        table: Sparse = getattr(self, name)
        shape = (self.n_actions * self.n_states, width)
        if (table.height, table.width) != shape:
            raise InputError(f"{name} has shape {(table.height, table.width)}; expected {shape}")
        self._set(name, stochastic(table, lambda row: self._place(name, row, role)))

    def _check_payoffs(self) -> None:
        shape = (self.n_actions, self.n_states)
        if isinstance(self.payoffs, Payoffs):
            finite = np.isfinite(np.abs(self.payoffs.table).max(axis=1))[self.payoffs.kind]
            invalid = self.transition.rows[~finite]
            constant = self.payoffs.constant(self.transition)
            if constant is not None:
                self._set("payoffs", frozen(constant.reshape(shape)))
        else:
            reward = frozen(numbers(self.payoffs, "reward"))
            if reward.shape != shape:
                raise InputError(f"reward has shape {reward.shape}; expected {shape}")
            invalid = np.flatnonzero(~np.isfinite(reward))
            self._set("payoffs", reward)
        if len(invalid):
            raise InputError(f"{self._place('reward', int(invalid[0]))} is not a finite number")

    def _check_terminal(self) -> None:
        if not self.terminal:
            self._set("terminal", ())
            return
        positions = Positions(self.states, "state")
        marked = sorted({positions.of(name, "terminal") for name in self.terminal})
        self._set("terminal", tuple(self.states[state] for state in marked))
        for state in marked:
            if not self.is_settled[state]:
                raise InputError(
                    f"terminal state {self.states[state]!r} must be absorbing and pay 0"
                )

    @property
    def sign(self) -> float:
        """The factor that turns a value into something to maximise."""
        return -1.0 if self.costs else 1.0

    @property
    def n_entries(self) -> int:
        """The probabilities that are not 0, in both tables."""
        return len(self.transition.columns) + len(self.emission.columns)

    @cached_property
    def reward(self) -> Floats:
        """The expected payoff of a step, by [action, state]."""
        if isinstance(self.payoffs, Payoffs):
            expected = self.payoffs.expected(self.transition, self.emission)
            return frozen(expected.reshape(self.n_actions, self.n_states))
        return self.payoffs

    @cached_property
    def is_terminal(self) -> Bools:
        marked = set(self.terminal)
        return frozen([state in marked for state in self.states], np.bool_)

    @cached_property
    def is_settled(self) -> Bools:
        """States that are absorbing and pay 0 under every action, marked terminal or not."""
        first = self.transition.columns[self.transition.starts[:-1]].reshape(self.reward.shape)
        certain = self.transition.lengths.reshape(self.reward.shape) == 1
        still = certain & (first == np.arange(self.n_states)) & (self.reward == 0)
        return frozen(still.all(axis=0), np.bool_)

    def criterion_or_own(self, criterion: Criterion | None) -> Criterion:
        """The given criterion, or else the problem's own, if values under it cannot overflow."""
        _check_criterion(criterion)
        chosen = self.criterion if criterion is None else criterion
        if chosen is None:
            advice = _FOR_AN_ENDING if self.is_settled.any() else _FOR_THE_ENDLESS
            raise InputError(
                f"{self.name}: the discount is 1 or missing, so a criterion is needed. {advice}"
            )
        self._check_scale(chosen)
        return chosen

    def _check_scale(self, criterion: Criterion) -> None:
        row = int(np.abs(self.reward).argmax())
        largest = abs(float(self.reward.flat[row]))
        steps = criterion.steps if isinstance(criterion, Horizon) and criterion.discount == 1 else 1
        limit = min(limits.PAYOFF, limits.TOTAL_PAYOFF / steps)
        if largest > limit:
            raise InputError(
                f"{self.name}: {self._place('reward', row)} has the size {largest:g}, past the "
                f"limit of {limit:g} for this criterion ({criterion}); use a larger unit"
            )

    def starting_from(self, belief: ArrayLike) -> Self:
        """The same problem with another prior."""
        return replace(self, start=numbers(belief, "start"))

    def __repr__(self) -> str:
        return (
            f"<Problem {self.name!r}: {plural(self.n_states, 'state')}, "
            f"{plural(self.n_actions, 'action')}, {plural(self.n_observations, 'observation')}, "
            f"{self.criterion or 'no criterion'}>"
        )
