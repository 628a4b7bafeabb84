"""A problem as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Discrete

from finimem.errors import InputError
from finimem.model.arguments import require_kind
from finimem.model.arrays import Sparse
from finimem.model.criterion import Criterion, Horizon
from finimem.model.payoffs import Payoffs
from finimem.model.problem import Problem


class ProblemEnv(gymnasium.Env[int, int]):
    """A problem, with its actions and observations numbered in the problem's order.

    Nothing is seen before the first action, so `reset` returns one more observation,
    `problem.n_observations`, which means "nothing yet". A step pays the realised payoff,
    undiscounted, and a cost as a negative reward. An episode terminates in a terminal state, and
    is truncated when the criterion (by default the problem's own) is a `Horizon` that has passed.

    Attributes:
        state: The number of the hidden state, for diagnosis; None before `reset`.
    """

    def __init__(self, problem: Problem, criterion: Criterion | None = None) -> None:
        require_kind(problem, Problem, "problem")
        self.problem = problem
        self.action_space: gymnasium.Space[Any] = Discrete(problem.n_actions)
        self.observation_space: gymnasium.Space[Any] = Discrete(problem.n_observations + 1)
        self.spec = EnvSpec(
            "finimem/Problem-v0",
            f"{__name__}:ProblemEnv",
            kwargs={"problem": problem, "criterion": criterion},
        )
        self.state: int | None = None
        chosen = problem.criterion if criterion is None else problem.criterion_or_own(criterion)
        self._horizon = chosen.steps if isinstance(chosen, Horizon) else None
        self._start = Sparse.from_dense(problem.start)
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = int(self._start.columns[self._draw(self._start, 0)])
        self._steps = 0
        return self.problem.n_observations, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        problem = self.problem
        if self.state is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if not self.action_space.contains(action):
            raise InputError(f"action {action!r} is not in 0..{problem.n_actions - 1}")
        first_row = int(action) * problem.n_states
        move = self._draw(problem.transition, first_row + self.state)
        arrival = int(problem.transition.columns[move])
        seen = int(problem.emission.columns[self._draw(problem.emission, first_row + arrival)])
        if isinstance(problem.payoffs, Payoffs):
            by_observation = problem.payoffs.table[problem.payoffs.kind[move]]
            payoff = by_observation[seen if len(by_observation) > 1 else 0]
        else:
            payoff = problem.payoffs[int(action), self.state]
        self.state = arrival
        self._steps += 1
        terminated = bool(problem.is_terminal[arrival])
        truncated = self._horizon is not None and self._steps >= self._horizon
        return seen, problem.sign * float(payoff), terminated, truncated, {}

    def _draw(self, table: Sparse, row: int) -> int:
        """An entry of a row, at random."""
        first, last = table.starts[row : row + 2].tolist()
        if last == first + 1:
            return int(first)
        bounds = np.cumsum(table.weights[first : last - 1])
        return int(first + bounds.searchsorted(self.np_random.random(), "right"))
