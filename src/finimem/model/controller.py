"""A finite automaton whose actions and transitions may be random."""

import reprlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from finimem.display import Displayed, plural
from finimem.errors import InputError, unknown_name
from finimem.model.arguments import require_kind
from finimem.model.arrays import ArrayRecord, Floats, Ints, Sparse, distribution, stochastic
from finimem.model.names import Named, Names, Positions, Unnamed, is_counted
from finimem.model.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Controller(ArrayRecord, Named, Displayed):
    """An immutable rule in Moore form. Build one with `controller_from_names` or `..._arrays`.

    One step: in memory state n draw an action from row n of `act`, see an observation o, then
    draw the next state from `update`. A *branch* k is an entry of `act`, that is, a state with an
    action that it may take; its update is row `k * n_observations + o`. An empty row is a move
    that the rule does not define.

    Attributes:
        actions: Their names. "0", "1", ... mean that the rule has none and fits by position.
        start: The distribution of the first memory state.
        verdicts: For each state, the action that it would give as its answer if asked now.
        memory: The class that the rule came from, such as "window:1".
    """

    states: Names
    actions: Names
    observations: Names
    start: Floats
    act: Sparse
    update: Sparse
    verdicts: Names | None = None
    memory: str | None = None

    def __post_init__(self) -> None:
        self._check_names()
        self._set("start", distribution(self.start, self.n_states, "start"))
        for name, table, shape in (
            ("act", self.act, (self.n_states, self.n_actions)),
            ("update", self.update, (len(self.act.columns) * self.n_observations, self.n_states)),
        ):
            if (table.height, table.width) != shape:
                raise InputError(f"{name} has shape {table.height, table.width}; expected {shape}")
        self._set("act", stochastic(self.act, lambda n: f"act[state={self.states[n]!r}]"))
        self._set("update", stochastic(self.update, self.update_place, allow_empty=True))
        if self.verdicts is not None:
            self._set("verdicts", tuple(self.verdicts))
            if len(self.verdicts) != self.n_states:
                raise InputError(f"{len(self.verdicts)} verdicts for {self.n_states} states")
            for verdict in set(self.verdicts).difference(self.actions):
                raise unknown_name("action", verdict, self.actions, "verdicts")

    @property
    def is_deterministic(self) -> bool:
        return bool(
            np.count_nonzero(self.start) == 1
            and len(self.act.columns) == self.n_states
            and self.update.lengths.max() <= 1
        )

    @property
    def has_names(self) -> bool:
        return not (is_counted(self.actions) and is_counted(self.observations))

    def update_place(self, row: int) -> str:
        """Names a row of `update` in a message."""
        branch, observation = divmod(row, self.n_observations)
        return (
            f"update[state={self.states[self.act.rows[branch]]!r}, "
            f"action={self.actions[self.act.columns[branch]]!r}, "
            f"observation={self.observations[observation]!r}]"
        )

    def moves(self) -> tuple[Ints, Floats]:
        """Every transition as (state, action, observation, next state), and its probability."""
        branch, observation = np.divmod(self.update.rows, self.n_observations)
        index = (self.act.rows[branch], self.act.columns[branch], observation, self.update.columns)
        return np.column_stack(index), self.update.weights

    def starting_at(self, state: int) -> Self:
        """The same rule, started in the state with this number."""
        if not 0 <= state < self.n_states:
            raise InputError(f"start node {state} is not in 0..{self.n_states - 1}")
        return replace(self, start=np.eye(1, self.n_states, state)[0])

    def fitted_to(self, problem: Problem) -> Self:
        """The rule with the problem's actions and observations, in the problem's order.

        They are matched by name, or by position where either side has no names, unless that
        would turn a number that both sides use into another.
        """
        require_kind(problem, Problem, "problem")
        if (self.actions, self.observations) == (problem.actions, problem.observations):
            return self
        action = _matching(self.actions, problem.actions, "action", problem.name)
        seen = _matching(self.observations, problem.observations, "observation", problem.name)
        shape = (self.n_states, problem.n_actions)
        act = Sparse.from_entries(self.act.rows, action[self.act.columns], self.act.weights, shape)
        index, weights = self.moves()
        index[:, 1], index[:, 2] = action[index[:, 1]], seen[index[:, 2]]
        renamed = {old: problem.actions[new] for old, new in zip(self.actions, action, strict=True)}
        return replace(
            self,
            actions=problem.actions,
            observations=problem.observations,
            act=act,
            update=update_table(act, index, weights, problem.n_observations),
            verdicts=self.verdicts and tuple(renamed[verdict] for verdict in self.verdicts),
        )

    def restricted_to(self, kept: Ints) -> Self:
        """Only these states, in this order. A move to any other state stays put instead."""
        position = np.full(self.n_states, -1)
        position[kept] = np.arange(len(kept))
        owner, entry = self.act.entries_of(kept)
        shape = (len(kept), self.n_actions)
        act = Sparse.from_entries(owner, self.act.columns[entry], self.act.weights[entry], shape)
        width = self.n_observations
        row, move = self.update.entries_of((entry[:, None] * width + np.arange(width)).ravel())
        target = position[self.update.columns[move]]
        target[target < 0] = owner[row[target < 0] // width]
        shape = (len(entry) * width, len(kept))
        return replace(
            self,
            states=tuple(self.states[state] for state in kept),
            start=self.start[kept],
            act=act,
            update=Sparse.from_entries(row, target, self.update.weights[move], shape),
            verdicts=self.verdicts and tuple(self.verdicts[state] for state in kept),
        )

    def __repr__(self) -> str:
        kind = "deterministic" if self.is_deterministic else "random"
        origin = f", from {self.memory}" if self.memory else ""
        return f"<Controller: {plural(self.n_states, 'state')}, {kind}{origin}>"


def update_table(act: Sparse, index: Ints, weights: Floats, n_observations: int) -> Sparse:
    """A controller's `update` from its moves. Moves after actions never taken are left out."""
    branches = act.rows * act.width + act.columns
    wanted = index[:, 0] * act.width + index[:, 1]
    taken = np.isin(wanted, branches)
    rows = np.searchsorted(branches, wanted[taken]) * n_observations + index[taken, 2]
    shape = (len(branches) * n_observations, act.height)
    return Sparse.from_entries(rows, index[taken, 3], weights[taken], shape)


def _matching(own: Names, wanted: Names, kind: str, problem: str) -> Ints:
    place = f"the rule does not fit {problem}"
    is_unnamed = isinstance(own, Unnamed)
    if is_unnamed or (set(own) != set(wanted) and (is_counted(own) or is_counted(wanted))):
        if len(own) != len(wanted):
            raise InputError(
                f"{place}: it has {plural(len(own), kind)}, and the problem {len(wanted)}"
            )
        if not is_unnamed and (moved := _moved_number(own, wanted)):
            raise InputError(
                f"{place}: its {kind}s are other numbers, and by position its {moved[0]} would "
                f"become {moved[1]}; give the rule the problem's {kind}s: {reprlib.repr(wanted)}"
            )
        return np.arange(len(own))
    positions = Positions(wanted, kind)
    return np.array([positions.of(name, place) for name in own])


def _moved_number(own: Names, wanted: Names) -> tuple[str, str] | None:
    """If all names are numbers: one that both sides have in different places, and its partner."""
    try:
        shared = set(map(float, own)) & set(map(float, wanted))
    except ValueError:
        return None
    pairs = zip(own, wanted, strict=True)
    return next(((a, b) for a, b in pairs if float(a) in shared and float(a) != float(b)), None)
