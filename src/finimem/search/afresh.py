"""Solving again from the belief at one memory state: the restart and replan tests."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from finimem.analysis.evaluation import evaluate
from finimem.errors import InputError
from finimem.model.arrays import SUM_TOLERANCE, Floats
from finimem.model.controller import Controller
from finimem.model.first_action import with_first_action
from finimem.model.memory import AnyMemory, Mealy, MemoryClass, Moore
from finimem.model.problem import Problem
from finimem.model.rewiring import Wired, opening_with, started_at
from finimem.model.wiring import Wiring
from finimem.search.result import Result


class Rethought(NamedTuple):
    """The best rule found, and by how much it beats keeping to the prescribed choice.

    The gain is None if no rule of the class can open with that choice.
    """

    best: Result
    gain: float | None


def first_action(rule: Controller) -> Floats:
    """The distribution of a rule's first action."""
    act = rule.act
    chances = np.bincount(act.columns, act.weights * rule.start[act.rows], rule.n_actions)
    return np.asarray(chances, np.float64)


@dataclass(frozen=True)
class Rethinker:
    """Searches one class from any belief. `solve` has the criterion and its settings filled in.

    In each test `problem` starts from the belief, and `onward` is `rule`, started in the
    memory state. `wiring` must be the class's for a prior that covers the belief.
    """

    memory: MemoryClass
    wiring: Wiring
    rule: Controller
    solve: Callable[..., Result]

    def restart(self, problem: Problem, onward: Controller) -> Rethought:
        """The best rule of the class, against the best that opens as `onward` does."""
        # Without the old rule as a start, a search can stall where doing nothing is locally best.
        best = self._search(problem, self.wiring, onward, self.rule)
        if _open_alike(best.controller, onward):
            return Rethought(best, 0.0)
        obedient = opening_with(self.wiring, first_action(onward))
        if obedient is None:
            return Rethought(best, None)
        held = self._search(problem, obedient, onward, best.controller)
        return Rethought(best, max(problem.sign * (best.value - held.value), 0.0))

    def replan(self, problem: Problem, onward: Controller) -> Rethought:
        """The best rule that starts in the same memory state, against `onward` itself.

        In a class that has no state of that name, the new rule starts where the class does.
        """
        name, wiring = onward.states[int(onward.start.argmax())], self.wiring
        if name in wiring.memories and not isinstance(self.memory, Moore):
            wiring = started_at(wiring, wiring.memories.index(name))
        best = self._search(problem, wiring, onward)
        kept = evaluate(problem, onward, best.criterion).value
        return Rethought(best, max(problem.sign * (best.value - kept), 0.0))

    def _search(self, problem: Problem, wiring: Wiring, *seeds: Controller) -> Result:
        # Given as itself, a class of free states gets the searches that only such classes have.
        is_plain = wiring is self.wiring and isinstance(self.memory, Moore | Mealy)
        initial = next((seed for seed in seeds if _can_hold(wiring, seed)), None)
        return self.solve(problem, self.memory if is_plain else Wired(wiring), initial=initial)


@dataclass(frozen=True)
class UnboundedRethinker:
    """Like `Rethinker`, for any amount of memory. A gain within the class's tolerance is none."""

    memory: AnyMemory
    solve: Callable[..., Result]

    def restart(self, problem: Problem, onward: Controller) -> Rethought:
        best = self.solve(problem, self.memory)
        if _open_alike(best.controller, onward):
            return Rethought(best, 0.0)
        # With memory to spare, what follows each first action can be planned apart.
        held = sum(
            chance * self.solve(with_first_action(problem, action), self.memory).value
            for action, chance in enumerate(first_action(onward).tolist())
            if chance
        )
        return self._against(best, held)

    def replan(self, problem: Problem, onward: Controller) -> Rethought:
        best = self.solve(problem, self.memory)
        return self._against(best, evaluate(problem, onward, best.criterion).value)

    def _against(self, best: Result, held: float) -> Rethought:
        gain = best.problem.sign * (best.value - held)
        return Rethought(best, gain if gain > self.memory.tolerance * abs(best.value) else 0.0)


def _open_alike(first: Controller, second: Controller) -> bool:
    return np.allclose(first_action(first), first_action(second), rtol=0, atol=SUM_TOLERANCE)


def _can_hold(wiring: Wiring, rule: Controller) -> bool:
    try:
        wiring.memories_of(rule)
    except InputError:
        return False
    return True
