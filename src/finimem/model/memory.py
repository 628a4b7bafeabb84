"""The memory classes, and their names on the command line."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

import msgspec
import numpy as np

from finimem import limits
from finimem.errors import InputError
from finimem.model.arguments import require_kind
from finimem.model.arrays import Bools
from finimem.model.names import Lottery, Names, Positions, counted
from finimem.model.problem import Problem
from finimem.model.shaping import Shape, forgetting_only_at, restricted, shape_fault
from finimem.model.windows import window_wiring
from finimem.model.wiring import NOWHERE, Wiring


class MemoryClass(ABC):
    """A set of controllers to search. `str` gives the text that `parse_memory` reads."""

    @abstractmethod
    def wiring(self, problem: Problem) -> Wiring:
        """The class's choice rows and wiring for this problem."""

    def places(self, problem: Problem) -> dict[str, Names]:
        """The name of each place where a rule of the class chooses, and of its options."""
        require_kind(problem, Problem, "problem")
        wiring = self.wiring(problem)
        return {wiring.place_name(p): wiring.option_names(p) for p in range(wiring.n_places)}


@dataclass(frozen=True)
class _FreeStates(MemoryClass):
    states: int

    def __post_init__(self) -> None:
        what = f"the number of states in {self}"
        states = limits.require_count(self.states, what, most=limits.MEMORY_STATES)
        object.__setattr__(self, "states", states)

    def __str__(self) -> str:
        return f"{type(self).__name__.lower()}:{self.states}"


class Moore(_FreeStates):
    """The action depends on the state; the next state on (state, action, observation)."""

    def wiring(self, problem: Problem) -> Wiring:
        return moore_wiring(problem, counted(self.states), str(self))


def moore_wiring(problem: Problem, names: Names, spec: str) -> Wiring:
    """The wiring of free states with these names."""
    n, n_actions = len(names), problem.n_actions
    possible = possible_observations(problem)
    n_updates = n * int(possible.sum())
    limits.require_within(n * n_updates, limits.CHOICE_OPTIONS, f"options in {spec}")
    limits.require_within(n * possible.size, limits.TABLE_ENTRIES, f"moves in {spec}")
    step, seen = np.nonzero(np.tile(possible, (n, 1)))
    step_next = np.full((n * n_actions, problem.n_observations), NOWHERE)
    step_next[step, seen] = n + np.arange(n_updates)

    def place_name(place: int) -> str:
        if place < n:
            return names[place]
        state, action = divmod(step[place - n], n_actions)
        observation = problem.observations[seen[place - n]]
        return f"{names[state]} after {problem.actions[action]}:{observation}"

    return Wiring.untied(
        np.repeat([n_actions, n], [n, n_updates]),
        spec=spec,
        size=n,
        actions=problem.actions,
        observations=problem.observations,
        memories=names,
        option_target=np.append(np.arange(n * n_actions), np.tile(np.arange(n), n_updates)),
        step_action=np.tile(np.arange(n_actions), n),
        step_next=step_next,
        place_name=place_name,
        target_name=lambda place, to: problem.actions[to % n_actions] if place < n else names[to],
    )


class Mealy(_FreeStates):
    """The state and the latest observation choose (action, next state) jointly."""

    def wiring(self, problem: Problem) -> Wiring:
        n, n_actions = self.states, problem.n_actions
        possible = possible_observations(problem)
        seen = np.flatnonzero(possible.any(axis=0))
        n_places, n_steps = 1 + n * len(seen), n * n_actions
        limits.require_within(n_places * n_steps, limits.CHOICE_OPTIONS, f"options in {self}")
        limits.require_within(n * possible.size, limits.TABLE_ENTRIES, f"moves in {self}")
        rank = np.cumsum(possible.any(axis=0)) - 1
        after = 1 + np.arange(n)[:, None, None] * len(seen) + rank
        memories = ("start", *(f"{m}|{problem.observations[o]}" for m in range(n) for o in seen))
        return Wiring.untied(
            np.full(n_places, n_steps),
            spec=str(self),
            size=n,
            actions=problem.actions,
            observations=problem.observations,
            memories=memories,
            option_target=np.tile(np.arange(n_steps), n_places),
            step_action=np.tile(np.arange(n_actions), n),
            step_next=np.where(possible, after, NOWHERE).reshape(n_steps, -1),
            place_name=memories.__getitem__,
            target_name=lambda _, step: f"{problem.actions[step % n_actions]}>{step // n_actions}",
        )


Forgetting = Literal["null", "any"]


@dataclass(frozen=True)
class Window(MemoryClass):
    """The last `length` (action, observation) pairs, fewer at the start, choose the action.

    With `forget`, the rule may keep its old memory instead of recording the latest pair: while
    the window is empty ("null"), or at every window ("any").
    """

    length: int
    forget: Forgetting | None = None

    def __post_init__(self) -> None:
        length = limits.require_count(
            self.length, "the length of a window", 0, limits.WINDOW_LENGTH
        )
        object.__setattr__(self, "length", length)
        if self.forget not in (None, "null", "any"):
            raise InputError(f"forget must be null or any, not {self.forget!r}")

    def __str__(self) -> str:
        return f"window:{self.length}" + (f",forget={self.forget}" if self.forget else "")

    def wiring(self, problem: Problem) -> Wiring:
        return window_wiring(problem, self.length, self.forget, str(self))


class Shaped(MemoryClass):
    """A class with choices fixed, forbidden or tied, by the names that `places` gives.

    In a name, `*` stands for any run of characters. As text, the class is its base followed by
    the restrictions in JSON, so that a saved rule needs no other file.

    Args:
        base: A `moore`, `mealy` or `window` class.
        forget: The windows at which the rule may keep its memory and not record the latest pair.
        fix: For a place, its option, or its options with their probabilities.
        forbid: For a place, the options that it may not use.
        tie: Groups of places that must all choose with the same probabilities.
        start: The state in which the rules of a Moore class start. By default it is "0".
    """

    def __init__(
        self,
        base: "str | Memory",
        *,
        forget: Sequence[str] = (),
        fix: Mapping[str, Lottery] | None = None,
        forbid: Mapping[str, str | Sequence[str]] | None = None,
        tie: Sequence[Sequence[str]] = (),
        start: str | None = None,
    ) -> None:
        parsed = parse_memory(base)
        if not isinstance(parsed, Moore | Mealy | Window):
            raise InputError(f"only moore:N, mealy:N and window:K can be shaped, not {parsed}")
        given = {
            "forget": forget,
            "fix": fix or {},
            "forbid": forbid or {},
            "tie": tie,
            "start": start,
        }
        try:
            shape = msgspec.convert(msgspec.to_builtins(given, enc_hook=_plain), Shape)
        except (msgspec.ValidationError, TypeError) as error:
            raise InputError(f"the shape of {parsed}: {shape_fault(error)}") from None
        if shape.forget and (not isinstance(parsed, Window) or parsed.forget):
            raise InputError(f"a list of windows to forget at needs a plain window:K, not {parsed}")
        if shape.start is not None:
            if not isinstance(parsed, Moore):
                raise InputError(f"start needs a moore:N, since {parsed} has a start of its own")
            Positions(counted(parsed.states), "state").of(shape.start, "start")
        self._base, self._shape = parsed, shape

    def __str__(self) -> str:
        return f"{self._base} {msgspec.json.encode(self._shape).decode()}"

    def __repr__(self) -> str:
        return f"<Shaped {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shaped) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def wiring(self, problem: Problem) -> Wiring:
        if isinstance(self._base, Window) and self._shape.forget:
            everywhere = Window(self._base.length, "any").wiring(problem)
            wiring = forgetting_only_at(everywhere, self._shape.forget)
        elif isinstance(self._base, Moore) and self._shape.start:
            # A wiring starts in whichever state it lists first.
            names = dict.fromkeys((self._shape.start, *counted(self._base.states)))
            wiring = moore_wiring(problem, tuple(names), str(self._base))
        else:
            wiring = self._base.wiring(problem)
        return replace(restricted(wiring, self._shape), spec=str(self))


def _plain(value: object) -> object:
    """NumPy's values and other mappings, as the built-in ones."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{value!r} is neither a name nor a number")


@dataclass(frozen=True)
class AnyMemory:
    """The smallest Moore controller found within `tolerance` (relative) of the best found."""

    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        limits.require_in("tolerance", self.tolerance, 0, 1, "[)")

    def __str__(self) -> str:
        return "any"


Memory = MemoryClass | AnyMemory


def parse_memory(spec: str | Memory) -> Memory:
    """The class named by text such as `moore:3` or `window:1,forget=null/risky:plus`."""
    if isinstance(spec, Memory):
        return spec
    base, brace, rest = str(spec).partition("{")
    if brace:
        try:
            shape = msgspec.json.decode(brace + rest, type=Shape)
        except msgspec.DecodeError as error:
            raise InputError(f"the shape of {base.strip()}: {shape_fault(error)}") from None
        return Shaped(base, **msgspec.structs.asdict(shape))
    typed = re.sub(r"\s*([:,=/])\s*", r"\1", base.strip())
    if found := re.fullmatch(r"(window:[^,]*),forget=(.*[:/*].*)", typed, re.IGNORECASE):
        return Shaped(found[1], forget=found[2].split("/"))
    text = typed.lower()
    if text == "any":
        return AnyMemory()
    if found := re.fullmatch(r"(moore|mealy):(-?\d{1,30})", text):
        return (Moore if found[1] == "moore" else Mealy)(int(found[2]))
    if found := re.fullmatch(r"window:(-?\d{1,30})(?:,forget=(.*))?", text):
        return Window(int(found[1]), cast(Forgetting | None, found[2]))
    raise InputError(
        f"unknown memory class {spec!r}; expected moore:N, mealy:N, window:K, "
        "window:K,forget=null, window:K,forget=any or any"
    )


def possible_observations(problem: Problem) -> Bools:
    """Whether each [action, observation] can occur with a decision still to come."""
    cells = problem.n_actions * problem.n_observations
    limits.require_within(cells, limits.CHOICE_OPTIONS, "actions times observations")
    action, state = np.divmod(problem.emission.rows, problem.n_states)
    live = ~problem.is_terminal[state]
    possible = np.zeros((problem.n_actions, problem.n_observations), np.bool_)
    possible[action[live], problem.emission.columns[live]] = True
    return possible
