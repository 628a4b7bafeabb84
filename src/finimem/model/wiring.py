"""A memory class as data: choice rows, and the wiring that says what each option does.

A rule moves between *places*, at each of which it makes one choice. The first places are its
memory states; their options lead to *steps*. A step takes an action, and the observation then
leads to a memory state, either directly or through an *update place*, whose options lead to
memory states. Each place draws its option from a *row* of probabilities, and places that share a
row are tied. All rows, end to end, make one vector, called `choices` throughout.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from finimem.errors import InputError
from finimem.model.arrays import Bools, Floats, Ints, Sparse, offsets, spans
from finimem.model.controller import Controller
from finimem.model.names import Names, counted

NOWHERE = -1
"""In `step_next`: the observation cannot follow the step, or it ends the problem."""


@dataclass(frozen=True, eq=False)
class Wiring:
    """A memory class laid out for one problem. The rule starts in memory state 0.

    Attributes:
        spec: The class as text.
        size: The class's own count of memory states.
        memories: The names of the places that are memory states in Moore form.
        option_starts: Place p has the options `option_starts[p] : option_starts[p + 1]`.
        option_target: For each option, a step (at a memory state) or a memory state (elsewhere).
        place_row: The row of each place.
        row_starts: Row r is `choices[row_starts[r] : row_starts[r + 1]]`.
        fixed: Like `choices`: the probabilities of frozen rows, and NaN in free rows.
        step_next: The place that follows each [step, observation].
        place_name: A place's name, for people.
        target_name: The name of an option, from its place and its target.
    """

    spec: str
    size: int
    actions: Names
    observations: Names
    memories: Names
    option_starts: Ints
    option_target: Ints
    place_row: Ints
    row_starts: Ints
    fixed: Floats
    step_action: Ints
    step_next: Ints
    place_name: Callable[[int], str]
    target_name: Callable[[int, int], str]

    @staticmethod
    def untied(option_counts: Ints, **layout: Any) -> "Wiring":
        """A wiring in which every place has a free row of its own."""
        starts = offsets(option_counts)
        return Wiring(
            option_starts=starts,
            place_row=np.arange(len(option_counts)),
            row_starts=starts,
            fixed=np.full(starts[-1], np.nan),
            **layout,
        )

    @property
    def n_memories(self) -> int:
        return len(self.memories)

    @property
    def n_places(self) -> int:
        return len(self.place_row)

    @property
    def n_rows(self) -> int:
        return len(self.row_starts) - 1

    @cached_property
    def row_lengths(self) -> Ints:
        return np.diff(self.row_starts)

    @cached_property
    def choice_row(self) -> Ints:
        """The row of each element of `choices`."""
        return np.repeat(np.arange(self.n_rows), self.row_lengths)

    @cached_property
    def option_place(self) -> Ints:
        return np.repeat(np.arange(self.n_places), np.diff(self.option_starts))

    @cached_property
    def option_choice(self) -> Ints:
        """The element of `choices` that is each option's probability."""
        return spans(self.row_starts[self.place_row], np.diff(self.option_starts))

    @cached_property
    def is_free(self) -> Bools:
        """The rows in which there is something to choose."""
        free: Bools = np.isnan(self.fixed[self.row_starts[:-1]]) & (self.row_lengths > 1)
        return free

    def uniform_choices(self) -> Floats:
        return np.where(np.isnan(self.fixed), 1 / self.row_lengths[self.choice_row], self.fixed)

    def rounded(self, choices: Floats) -> Floats:
        """Each free row's likeliest option for certain."""
        certain = np.zeros(len(choices))
        certain[np.lexsort((-choices, self.choice_row))[self.row_starts[:-1]]] = 1
        return np.where(np.isnan(self.fixed), certain, self.fixed)

    def options_at(self, place: int) -> Ints:
        return np.arange(self.option_starts[place], self.option_starts[place + 1])

    def option_names(self, place: int) -> Names:
        targets = self.option_target[self.options_at(place)]
        return tuple(self.target_name(place, target) for target in targets.tolist())

    def row_at(self, place: int) -> slice:
        """The part of `choices` that a place uses."""
        row = self.place_row[place]
        return slice(self.row_starts[row], self.row_starts[row + 1])

    def controller(self, choices: Floats) -> Controller:
        """The rule that these choices make. Where the wiring leads nowhere, it stays put."""
        n_memories, n_observations = self.n_memories, len(self.observations)
        chance = choices[self.option_choice]
        options = Sparse.from_entries(
            self.option_place, np.arange(len(chance)), chance, (self.n_places, len(chance))
        )
        taken = options.columns[: options.starts[n_memories]]
        memory, step = self.option_place[taken], self.option_target[taken]
        action = self.step_action[step]
        act = Sparse.from_entries(memory, action, chance[taken], (n_memories, len(self.actions)))
        branch = np.unique(memory * act.width + action, return_inverse=True)[1]
        given_action = chance[taken] / act.weights[branch]

        place = self.step_next[step]
        target = np.where(place == NOWHERE, memory[:, None], place).ravel()
        row = (branch[:, None] * n_observations + np.arange(n_observations)).ravel()
        weight = np.repeat(given_action, n_observations)
        if self.n_places > n_memories:
            direct, through = target < n_memories, np.flatnonzero(target >= n_memories)
            owner, entry = options.entries_of(target[through])
            row = np.append(row[direct], row[through[owner]])
            weight = np.append(weight[direct], weight[through[owner]] * options.weights[entry])
            target = np.append(target[direct], self.option_target[options.columns[entry]])
        shape = (len(act.columns) * n_observations, n_memories)
        return Controller(
            states=self.memories,
            actions=self.actions,
            observations=self.observations,
            start=np.eye(1, n_memories)[0],
            act=act,
            update=Sparse.from_entries(row, target, weight, shape),
            memory=self.spec,
        )

    def choices_of(self, controller: Controller) -> Floats:
        """The choices that make a fitted controller, whose states are matched by name.

        Rows about which it says nothing are uniform. It does not check that the rule keeps to
        the class's fixed updates and ties; compare values for that.
        """
        stated = self.stated_choices(controller)
        return np.where(np.isnan(stated), self.uniform_choices(), stated)

    def stated_choices(self, controller: Controller) -> Floats:
        """Like `choices_of`, with NaN in the free rows about which the rule says nothing."""
        memory_of, width = self.memories_of(controller), len(self.observations)
        chance = np.zeros(len(self.option_target))
        for branch, state in enumerate(controller.act.rows):
            memory = memory_of[state]
            options = self.options_at(memory)
            taken = self.step_action[self.option_target[options]] == controller.act.columns[branch]
            options = options[taken]
            places = self.step_next[self.option_target[options]]
            rows = (controller.update.row(branch * width + seen) for seen in range(width))
            moves = [{memory_of[to]: weight for to, weight in row.items()} for row in rows]
            chance[options] = controller.act.weights[branch] * _shares(memory, places, moves)
            for option, seen in np.argwhere(places >= self.n_memories):
                for move in self.options_at(places[option, seen]):
                    chance[move] = moves[seen].get(self.option_target[move], 0.0)
        choices = np.bincount(self.option_choice, chance, len(self.fixed))
        totals = np.add.reduceat(choices, self.row_starts[:-1])[self.choice_row]
        known = (totals > 0) & np.isnan(self.fixed)
        return np.where(known, choices / np.where(known, totals, 1), self.fixed)

    def memories_of(self, controller: Controller) -> list[int]:
        """The memory state of the class that each of the controller's states is."""
        position = {name: memory for memory, name in enumerate(self.memories)}
        first = int(controller.start.argmax())
        if position.keys() >= set(controller.states) and position[controller.states[first]] == 0:
            return [position[name] for name in controller.states]
        if self.memories == counted(self.n_memories) and controller.n_states <= self.n_memories:
            # Free states are interchangeable, so only the start has to be moved to the front.
            return [0 if n == first else n + (n < first) for n in range(controller.n_states)]
        raise InputError(f"the rule's {controller.n_states} states are not those of {self.spec}")


def _shares(memory: int, places: Ints, moves: list[dict[int, float]]) -> Floats:
    """How a rule splits one action between options, which lead to `places[option, observation]`.

    Any observation's move tells, except that a trimmed rule stays put in place of a move that
    cannot occur. So the move that stays put least is read.
    """
    telling = [seen for seen, move in enumerate(moves) if move and set(move) <= {*places[:, seen]}]
    if len(places) == 1 or not telling:
        return np.ones(len(places)) / max(len(places), 1)
    seen = min(telling, key=lambda seen: moves[seen].get(memory, 0.0))
    return np.array([moves[seen].get(place, 0.0) for place in places[:, seen]])
