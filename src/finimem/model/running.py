"""A rule in use, one step at a time. Nothing here is compiled."""

from bisect import bisect_right
from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Generic, TypeVar

import numpy as np

from finimem.errors import InputError, unknown_name
from finimem.limits import require_count
from finimem.model.arguments import require_kind
from finimem.model.clocked import Rule, as_clocked, first_table
from finimem.model.controller import Controller
from finimem.model.names import Positions, name_of
from finimem.model.schedules import Repeat, spelled_out

Outcome = TypeVar("Outcome")

_STEPS_AHEAD = 4096
_COARSE = 2.0**-10


@dataclass(frozen=True)
class RunState:
    """All that a running rule needs to go on where it was.

    Attributes:
        state: The memory state.
        step: The observations so far, which is also the time on the rule's clock.
        action: The action already chosen for this step, if any.
        stream: The state and the increment of the PCG64 generator.
    """

    state: str
    step: int
    action: str | None
    stream: tuple[int, int]


class _Draw(Generic[Outcome]):
    """A random choice. The rarest outcomes come first, where floats are densest."""

    def __init__(self, weights: Mapping[Outcome, float]) -> None:
        self._outcomes = sorted(weights, key=weights.__getitem__)
        self._cuts = list(accumulate(weights[outcome] for outcome in self._outcomes[:-1]))

    def __call__(self, rng: np.random.Generator) -> Outcome:
        # A uniform float has 53 bits. Drawing afresh near 0 gives a chance of 1e-30 its due.
        scale = 1.0
        while (uniform := rng.random()) < _COARSE:
            scale *= _COARSE
        return self._outcomes[bisect_right(self._cuts, scale * uniform)]


def _choice(weights: Mapping[Outcome, float]) -> Outcome | _Draw[Outcome]:
    return next(iter(weights)) if len(weights) == 1 else _Draw(weights)


_Moves = dict[Hashable, int | _Draw[int]]


class _Table(dict[int, tuple[str | _Draw[str], dict[str, _Moves]]]):
    """For each state, its action and the moves after each action. States are filled in as met."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller

    def __missing__(self, state: int) -> tuple[str | _Draw[str], dict[str, _Moves]]:
        rule = self.controller
        chances = {rule.actions[action]: p for action, p in rule.act.row(state).items()}
        moves: dict[str, _Moves] = {
            action: {
                seen: _choice(row)
                for index, seen in enumerate(rule.observations, branch * rule.n_observations)
                if (row := rule.update.row(index))
            }
            for branch, action in enumerate(chances, rule.act.starts[state])
        }
        self[state] = _choice(chances), moves
        return self[state]


class RunningRule:
    """A rule with its present state. Call `act`, then `observe`, and so on. See `start`."""

    def __init__(self, rule: Rule, rng: np.random.Generator, state: int, step: int) -> None:
        self.rule, self._rng, self._state, self._step = rule, rng, state, step
        self._action: str | None = None
        self._tables = _tables_from(rule, step)
        self._table = next(self._tables)

    @property
    def state(self) -> str:
        return self.rule.states[self._state]

    @property
    def step(self) -> int:
        """The number of observations so far."""
        return self._step

    @property
    def verdict(self) -> str | None:
        """The rule's answer if it were asked now, or None if it has no verdicts."""
        verdicts = self._table.controller.verdicts
        return verdicts[self._state] if verdicts else None

    def act(self) -> str:
        """This step's action. Until the next observation, asking again gives the same one."""
        action = self._action
        if action is None:
            choice = self._table[self._state][0]
            action = self._action = choice if isinstance(choice, str) else choice(self._rng)
        return action

    def observe(self, observation: Hashable) -> None:
        """End the step. An observation that the rule cannot take changes nothing.

        A number or a tuple stands for its text, which is the name that the builders give it.
        """
        if self._action is None and observation not in self.rule.observations:
            observation = self._name_of(observation)
        try:
            move = self._table[self._state][1][self._action or self.act()][observation]
        except (KeyError, TypeError):
            move = self._move_by_name(observation)
        self._state = move if isinstance(move, int) else move(self._rng)
        self._action = None
        self._step += 1
        self._table = next(self._tables)

    def _name_of(self, observation: Hashable) -> str:
        if (name := name_of(observation)) not in self.rule.observations:
            raise unknown_name("observation", observation, self.rule.observations) from None
        return name

    def _move_by_name(self, observation: Hashable) -> int | _Draw[int]:
        moves = self._table[self._state][1][self.act()]
        if (move := moves.get(name_of(observation))) is None:
            raise InputError(
                f"in state {self.state!r}, after {self.act()!r}, the rule has no move for "
                f"{self._name_of(observation)!r}; it has moves for "
                + (", ".join(map(repr, moves)) or "none")
            ) from None
        return move

    def snapshot(self) -> RunState:
        """What `resume` needs."""
        stream = self._rng.bit_generator.state["state"]
        return RunState(self.state, self._step, self._action, (stream["state"], stream["inc"]))


def start(rule: Rule, seed: int | None = None) -> RunningRule:
    """Set a controller or a clocked rule running. Without a seed, its draws differ each time."""
    require_kind(rule, Rule, "rule")
    rng = _generator(None if seed is None else require_count(seed, "seed", least=0))
    chances = first_table(rule).start
    first = _choice({int(state): float(chances[state]) for state in chances.nonzero()[0]})
    return RunningRule(rule, rng, first if isinstance(first, int) else first(rng), 0)


def resume(rule: Rule, saved: RunState) -> RunningRule:
    """Go on from a snapshot, exactly as the rule would have done without the break."""
    require_kind(rule, Rule, "rule")
    require_kind(saved, RunState, "saved")
    state, increment = saved.stream
    if not (0 <= state < 2**128 and 0 <= increment < 2**128 and increment % 2):
        raise InputError("stream is not the state of a PCG64 generator")
    rng = _generator(0)
    rng.bit_generator.state = {
        **rng.bit_generator.state,
        "state": {"state": state, "inc": increment},
    }
    position = Positions(rule.states, "state").of(saved.state)
    running = RunningRule(rule, rng, position, require_count(saved.step, "step", least=0))
    possible = running._table[position][1]
    if saved.action is not None and saved.action not in possible:
        raise unknown_name("action", saved.action, possible, f"state {saved.state!r}")
    running._action = saved.action
    return running


def _generator(seed: int | None) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(seed))


def _tables_from(rule: Rule, step: int) -> Iterator[_Table]:
    """The table for each step from this one on."""
    controllers, clock = as_clocked(rule)
    tables = [_Table(controller) for controller in controllers.values()]
    numbers = {name: number for number, name in enumerate(controllers)}
    deque(clock.take(step), maxlen=0)
    while True:
        ahead = spelled_out(Repeat(clock.take(_STEPS_AHEAD)), numbers)
        yield from map(tables.__getitem__, ahead.tolist())
