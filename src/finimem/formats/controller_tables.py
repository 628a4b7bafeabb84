"""A controller as files hold it: by name, with a record for each memory state."""

from itertools import pairwise
from typing import Self

import msgspec
import numpy as np

from finimem import limits
from finimem.errors import InputError
from finimem.model.arrays import Sparse
from finimem.model.controller import Controller
from finimem.model.names import Names, Positions

Choice = str | dict[str, float]
"""One name for certain, or names with their probabilities."""


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Part of a file. Records form no cycles, so the garbage collector need not visit them."""


class StateRecord(Record, kw_only=True):
    """One memory state. `next` maps an observation to the next state, whatever the action was;
    `next_after` holds such a map for each action, where the action matters."""

    name: str
    act: Choice
    verdict: str | None = None
    next: dict[str, Choice] | None = None
    next_after: dict[str, dict[str, Choice]] | None = None


class ControllerTables(Record, kw_only=True):
    """A whole controller, or one table of a clocked rule."""

    memory: str | None = None
    actions: Names
    observations: Names
    start: Choice
    states: list[StateRecord]

    @classmethod
    def of(cls, controller: Controller, **other_fields: object) -> Self:
        return cls(
            memory=controller.memory,
            actions=controller.actions,
            observations=controller.observations,
            start=named_rows(Sparse.from_dense(controller.start), controller.states)[0],
            states=_records(controller),
            **other_fields,
        )

    def controller(self) -> Controller:
        limits.require_within(len(self.states), limits.STATES, "states")
        limits.require_within(len(self.actions), limits.ACTIONS, "actions")
        limits.require_within(len(self.observations), limits.OBSERVATIONS, "observations")
        state = Positions((record.name for record in self.states), "state")
        action = Positions(self.actions, "action")
        observation = Positions(self.observations, "observation")
        choices = [action.weights(s.act, f"act[state={s.name!r}]") for s in self.states]
        act = Sparse.from_rows(choices, len(action))
        verdicts = tuple(s.verdict for s in self.states if s.verdict is not None)
        return Controller(
            states=state.names,
            actions=action.names,
            observations=observation.names,
            start=Sparse.from_rows([state.weights(self.start, "start")], len(state)).to_dense()[0],
            act=act,
            update=_update(self.states, act, state, action, observation),
            verdicts=verdicts or None,
            memory=self.memory,
        )


def named_rows(table: Sparse, names: Names) -> list[Choice]:
    """Each row as a choice by name."""
    named = [names[column] for column in table.columns.tolist()]
    weights = table.weights.tolist()
    return [
        named[first]
        if last == first + 1 and weights[first] == 1
        else dict(zip(named[first:last], weights[first:last], strict=True))
        for first, last in pairwise(table.starts.tolist())
    ]


def named_moves(controller: Controller) -> list[dict[str, Choice]]:
    """For each branch, the next state by observation, without the undefined moves."""
    moves, width = named_rows(controller.update, controller.states), controller.n_observations
    return [
        {o: to for o, to in zip(controller.observations, moves[k : k + width], strict=True) if to}
        for k in range(0, len(moves), width)
    ]


def _records(controller: Controller) -> list[StateRecord]:
    by_branch = named_moves(controller)
    taken = [controller.actions[action] for action in controller.act.columns.tolist()]
    acts = named_rows(controller.act, controller.actions)
    records = []
    for n, (first, last) in enumerate(pairwise(controller.act.starts.tolist())):
        record = StateRecord(name=controller.states[n], act=acts[n])
        record.verdict = controller.verdicts[n] if controller.verdicts else None
        if all(other == by_branch[first] for other in by_branch[first + 1 : last]):
            record.next = by_branch[first]
        else:
            record.next_after = dict(zip(taken[first:last], by_branch[first:last], strict=True))
        records.append(record)
    return records


def _update(
    records: list[StateRecord], act: Sparse, state: Positions, action: Positions, seen: Positions
) -> Sparse:
    for record in records:
        if (record.next is None) == (record.next_after is None):
            raise InputError(f"state {record.name!r} needs either 'next' or 'next_after'")
        for name in record.next_after or ():
            action.of(name, f"next_after[state={record.name!r}]")
    height = len(act.columns) * len(seen)
    limits.require_within(height, limits.TABLE_ENTRIES, "moves of the rule")
    rows: list[int] = []
    columns: list[int] = []
    weights: list[float] = []
    for branch, (n, a) in enumerate(zip(act.rows.tolist(), act.columns.tolist(), strict=True)):
        record, first_row = records[n], branch * len(seen)
        moves = record.next or (record.next_after or {}).get(action.names[a], {})
        place = f"next[state={record.name!r}]"
        for observation, choice in moves.items():
            row = first_row + seen.of(observation, place)
            if not isinstance(choice, str) and not any(choice.values()):
                raise InputError(f"{place} for {observation!r} sums to 0; expected 1")
            for name, weight in ((choice, 1.0),) if isinstance(choice, str) else choice.items():
                rows.append(row)
                columns.append(state.of(name, place))
                weights.append(weight)
    return Sparse.from_entries(rows, columns, np.array(weights), (height, len(state)))
