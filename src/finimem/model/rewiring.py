"""A memory class as it is met by someone who plans again: from another state, or half decided."""

from dataclasses import dataclass, replace

import numpy as np

from finimem.model.arrays import SUM_TOLERANCE, Floats, offsets, spans
from finimem.model.memory import MemoryClass
from finimem.model.problem import Problem
from finimem.model.wiring import NOWHERE, Wiring


@dataclass(frozen=True)
class Wired(MemoryClass):
    """A class that is already laid out, for any problem with the same actions and observations."""

    layout: Wiring

    def __str__(self) -> str:
        return self.layout.spec

    def wiring(self, problem: Problem) -> Wiring:
        return self.layout


def started_at(wiring: Wiring, memory: int) -> Wiring:
    """The same class, whose rules start in this memory state. It changes places with state 0."""
    swap, n = np.arange(wiring.n_places), wiring.n_memories
    swap[[0, memory]] = memory, 0
    counts = np.diff(wiring.option_starts)[swap]
    targets = wiring.option_target[spans(wiring.option_starts[swap], counts)]
    targets[wiring.option_starts[n] :] = swap[targets[wiring.option_starts[n] :]]
    return replace(
        wiring,
        memories=tuple(wiring.memories[place] for place in swap[:n]),
        option_starts=offsets(counts),
        option_target=targets,
        place_row=wiring.place_row[swap],
        step_next=np.where(wiring.step_next == NOWHERE, NOWHERE, swap[wiring.step_next]),
        place_name=lambda place: wiring.place_name(int(swap[place])),
        target_name=lambda place, to: wiring.target_name(
            int(swap[place]), to if place < n else int(swap[to])
        ),
    )


def opening_with(wiring: Wiring, act: Floats) -> Wiring | None:
    """The rules of the class whose first action has the distribution `act`; None if none has."""
    actions, row = wiring.step_action[wiring.option_target[wiring.options_at(0)]], wiring.row_at(0)
    if not np.isnan(wiring.fixed[row]).any():
        frozen = np.bincount(actions, wiring.fixed[row], len(act))
        return wiring if np.allclose(frozen, act, rtol=0, atol=SUM_TOLERANCE) else None
    if not np.isin(np.flatnonzero(act), actions).all():
        return None
    if len(np.unique(actions)) < len(actions):
        return _action_first(wiring, act)
    fixed = wiring.fixed.copy()
    fixed[row] = act[actions]
    return replace(wiring, fixed=fixed)


def _action_first(wiring: Wiring, act: Floats) -> Wiring:
    """Split Mealy's joint first choice into a frozen action and a free choice of the next state.

    That state is chosen blind, so the update places after one action share a row.
    """
    steps, taken = wiring.option_target[wiring.options_at(0)], np.flatnonzero(act)
    targets = np.split(wiring.option_target, wiring.option_starts[1:-1])
    rows, place_row = np.split(wiring.fixed, wiring.row_starts[1:-1]), wiring.place_row.tolist()
    rows[place_row[0]] = act[taken]
    for place in np.flatnonzero(wiring.place_row == place_row[0]):
        targets[place] = len(wiring.step_action) + np.arange(len(taken))
    step_next = np.full((len(taken), len(wiring.observations)), NOWHERE)
    names: list[str] = []
    for step, action in enumerate(taken):
        following = wiring.step_next[steps[wiring.step_action[steps] == action]]
        for seen in np.flatnonzero(following[0] != NOWHERE):
            step_next[step, seen] = len(targets)
            targets.append(following[:, seen])
            place_row.append(len(rows))
            names.append(f"start after {wiring.actions[action]}:{wiring.observations[seen]}")
        if place_row[-1] == len(rows):
            rows.append(np.full(len(following), np.nan))

    def target_name(place: int, target: int) -> str:
        if place >= wiring.n_places:
            return wiring.memories[target]
        new_step = target - len(wiring.step_action)
        return (
            wiring.target_name(place, target) if new_step < 0 else wiring.actions[taken[new_step]]
        )

    return replace(
        wiring,
        option_starts=offsets([len(options) for options in targets]),
        option_target=np.concatenate(targets),
        place_row=np.array(place_row),
        row_starts=offsets([len(row) for row in rows]),
        fixed=np.concatenate(rows),
        step_action=np.append(wiring.step_action, taken),
        step_next=np.vstack((wiring.step_next, step_next)),
        place_name=(*wiring.memories, *names).__getitem__,
        target_name=target_name,
    )
