"""A rule driving a Gymnasium environment."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from finimem.environments.problem_env import ProblemEnv
from finimem.errors import InputError
from finimem.limits import require_count
from finimem.model.arguments import require_kind
from finimem.model.clocked import Rule
from finimem.model.running import start


@dataclass(frozen=True)
class Episode:
    """What happened at each step, in the rule's names, and whether the environment ended it."""

    actions: tuple[str, ...]
    observations: tuple[str, ...]
    rewards: tuple[float, ...]
    terminated: bool

    @property
    def total(self) -> float:
        """The undiscounted sum of the rewards."""
        return math.fsum(self.rewards)


def run_episode(
    rule: Rule, env: gymnasium.Env[Any, Any], *, steps: int, seed: int | None = None
) -> Episode:
    """Reset `env` and let the rule act until the episode ends, or for `steps` steps at most.

    The rule's i-th action or observation is the i-th element of the environment's space. Spaces
    with several parts are counted with the last part changing fastest. A `ProblemEnv` is matched
    by name instead. A rule acts before it sees anything, so it ignores what `reset` returns.
    """
    require_kind(rule, Rule, "rule")
    steps = require_count(steps, "steps")
    actions = _Numbering(env.action_space, "action")
    observations = _Numbering(env.observation_space, "observation")
    inner = env.unwrapped
    if isinstance(inner, ProblemEnv) and (
        (env.action_space, env.observation_space) == (inner.action_space, inner.observation_space)
    ):
        rule = rule.fitted_to(inner.problem)
    else:
        actions.require_size(len(rule.actions))
        observations.require_size(len(rule.observations))
    number = {name: position for position, name in enumerate(rule.actions)}

    # Gymnasium would turn the same seed into the same stream, and tie the rule's luck to its own.
    running = start(rule, None if seed is None else require_count(seed, "seed", least=0) + 2**128)
    env.reset(seed=None if seed is None else int(seed))
    taken, seen, rewards = [], [], []
    while True:
        taken.append(running.act())
        shown, reward, terminated, truncated, _ = env.step(actions.element(number[taken[-1]]))
        seen.append(rule.observations[observations.number(shown)])
        rewards.append(float(reward))
        if terminated or truncated or len(taken) == steps:
            return Episode(tuple(taken), tuple(seen), tuple(rewards), bool(terminated))
        running.observe(seen[-1])


class _Numbering:
    """The elements of a finite space as the numbers 0, 1, ..."""

    def __init__(self, space: gymnasium.Space[Any], kind: str) -> None:
        self._space, self._kind = space, kind
        self._ranges = list(self._ranges_of(space))

    def _ranges_of(self, space: gymnasium.Space[Any]) -> Iterator[range]:
        if isinstance(space, spaces.Tuple | spaces.Dict):
            for part in _parts(space, space):
                yield from self._ranges_of(part)
        elif isinstance(space, spaces.Discrete):
            yield range(space.start, space.start + space.n)
        elif isinstance(space, spaces.MultiDiscrete):
            firsts, sizes = space.start.ravel().tolist(), space.nvec.ravel().tolist()
            yield from (range(first, first + n) for first, n in zip(firsts, sizes, strict=True))
        elif isinstance(space, spaces.MultiBinary):
            yield from [range(2)] * math.prod(space.shape)
        else:
            raise InputError(f"the {self._kind} space {space} is not discrete")

    def require_size(self, count: int) -> None:
        if count != (size := math.prod(map(len, self._ranges))):
            raise InputError(f"the rule has {count} {self._kind}s, and {self._space} has {size}")

    def number(self, element: Any) -> int:
        number = 0
        for values, digit in zip(self._ranges, _digits(self._space, element), strict=True):
            if digit not in values:
                raise InputError(f"the {self._kind} {element!r} is not in {self._space}")
            number = number * len(values) + digit - values.start
        return number

    def element(self, number: int) -> Any:
        digits = []
        for values in reversed(self._ranges):
            number, position = divmod(number, len(values))
            digits.append(values[position])
        return _assembled(self._space, reversed(digits))


def _parts(space: gymnasium.Space[Any], whole: Any) -> list[Any]:
    return [whole[key] for key in space] if isinstance(space, spaces.Dict) else list(whole)


def _digits(space: gymnasium.Space[Any], element: Any) -> list[int]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        pairs = zip(_parts(space, space), _parts(space, element), strict=True)
        return [digit for part, item in pairs for digit in _digits(part, item)]
    return [int(digit) for digit in np.ravel(element)]


def _assembled(space: gymnasium.Space[Any], digits: Iterator[int]) -> Any:
    if isinstance(space, spaces.Tuple):
        return tuple(_assembled(part, digits) for part in space)
    if isinstance(space, spaces.Dict):
        return {key: _assembled(part, digits) for key, part in space.items()}
    if not space.shape:
        return next(digits)
    return np.fromiter(digits, space.dtype, math.prod(space.shape)).reshape(space.shape)
