"""A finite automaton with a clock."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Self

import numpy as np

from finimem.display import Displayed, plural
from finimem.errors import InputError, unknown_name
from finimem.limits import require_within
from finimem.model.arguments import require_kind
from finimem.model.controller import Controller
from finimem.model.families import Family
from finimem.model.names import Names, checked_names
from finimem.model.problem import Problem
from finimem.model.schedules import DEEPEST, MOST_PARTS, Clock, Repeat, length, table_names

_LONG_TIME = 10**300


@dataclass(frozen=True, repr=False)
class ClockedRule(Displayed):
    """Ordinary tables on one set of states, and a schedule of which one acts at each step.

    The clock is free: only the states count as memory.

    Attributes:
        tables: Controllers by name. They share their states, actions, observations and start,
            and define every move.
        schedule: A `Repeat`, which starts again whenever it ends, or an endless family.
    """

    tables: Mapping[str, Controller]
    schedule: Repeat | Family

    def __post_init__(self) -> None:
        object.__setattr__(self, "tables", dict(self.tables))
        checked_names(self.tables, "table")
        for name, table in self.tables.items():
            self._check_table(name, table)
        if isinstance(self.schedule, Repeat):
            require_within(self.schedule.depth, DEEPEST, "repeats within repeats")
            require_within(self.schedule.n_parts, MOST_PARTS, "parts of the schedule, written out")
            if not length(self.schedule):
                raise InputError("the schedule has no steps")
            used = table_names(self.schedule)
        elif isinstance(self.schedule, Family):
            used = self.schedule.tables
        else:
            raise InputError(f"the schedule is {self.schedule!r}; expected a Repeat or a family")
        for name in sorted(used.difference(self.tables)):
            raise unknown_name("table", name, self.tables, "schedule")

    def _check_table(self, name: str, table: Controller) -> None:
        if not isinstance(table, Controller):
            raise InputError(f"table {name!r} is {table!r}; expected a Controller")
        for part in ("states", "actions", "observations", "start"):
            if not np.array_equal(getattr(table, part), getattr(self.first, part)):
                raise InputError(f"table {name!r} differs from the first table in its {part}")
        if (table.verdicts is None) != (self.first.verdicts is None):
            raise InputError(f"table {name!r}: either every table has verdicts, or none has")
        for row in np.flatnonzero(table.update.lengths == 0):
            raise InputError(f"table {name!r}: {table.update_place(int(row))} is undefined")

    @property
    def first(self) -> Controller:
        """A table to read what they all share from."""
        return next(iter(self.tables.values()))

    @property
    def states(self) -> Names:
        return self.first.states

    @property
    def actions(self) -> Names:
        return self.first.actions

    @property
    def observations(self) -> Names:
        return self.first.observations

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def is_deterministic(self) -> bool:
        return all(table.is_deterministic for table in self.tables.values())

    @property
    def has_names(self) -> bool:
        return self.first.has_names

    def clock(self) -> Clock:
        """A clock at the first step."""
        if isinstance(self.schedule, Repeat):
            return Clock(repeat(Repeat(self.schedule, _LONG_TIME)))
        return Clock(self.schedule.stages())

    def starting_at(self, state: int) -> Self:
        """The same rule, started in the state with this number."""
        return replace(self, tables={k: t.starting_at(state) for k, t in self.tables.items()})

    def fitted_to(self, problem: Problem) -> Self:
        """The rule with the problem's actions and observations, as `Controller.fitted_to`."""
        require_kind(problem, Problem, "problem")
        if (self.actions, self.observations) == (problem.actions, problem.observations):
            return self
        return replace(self, tables={k: t.fitted_to(problem) for k, t in self.tables.items()})

    def __repr__(self) -> str:
        return (
            f"<ClockedRule: {plural(self.n_states, 'state')}, {plural(len(self.tables), 'table')}>"
        )


Rule = Controller | ClockedRule


def as_clocked(rule: Rule) -> tuple[Mapping[str, Controller], Clock]:
    """The tables and a new clock of any rule. A controller is one table that always acts."""
    if isinstance(rule, ClockedRule):
        return rule.tables, rule.clock()
    return {"": rule}, Clock(repeat(Repeat("", _LONG_TIME)))


def first_table(rule: Rule) -> Controller:
    """Where to read any rule's start, and whether it has verdicts."""
    return rule.first if isinstance(rule, ClockedRule) else rule


def is_endless(rule: Rule) -> bool:
    """Whether the rule has a schedule that never repeats."""
    return isinstance(rule, ClockedRule) and not isinstance(rule.schedule, Repeat)
