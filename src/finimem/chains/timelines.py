"""Expectations along a schedule of chains: step by step, or by squaring where that is cheaper."""

import math
from collections.abc import Mapping
from functools import cached_property, reduce
from itertools import islice
from typing import Self

import numpy as np

from finimem.chains.long_run import LongRun
from finimem.chains.phases import Phases
from finimem.chains.stretches import Stretch
from finimem.chains.work import Work, weighed_steps
from finimem.errors import InputError, NotConvergedError
from finimem.model.arrays import Floats, Ints, Sparse
from finimem.model.clocked import ClockedRule, as_clocked
from finimem.model.criterion import Average, Criterion
from finimem.model.problem import Problem
from finimem.model.schedules import Repeat, Schedule, length, sliced

Rewards = Mapping[str, Floats]
"""For each table, some rewards by [joint state, k]."""

_MOST_STAGES = 20_000
_MOST_WORK = 3e11
_FAINT = 1e-250
_ROUNDING = 1e-14


def has_fixed_hypotheses(problem: Problem) -> bool:
    """Whether the hidden state never changes, except by ending."""
    moves = problem.transition
    stays = moves.columns == moves.rows % problem.n_states
    return bool((stays | problem.is_terminal[moves.columns]).all())


def clocked_values(phases: Phases, rewards: Rewards, criterion: Criterion) -> Floats:
    """The value from each joint state at the first step, by [joint state, k]."""
    if isinstance(criterion, Average):
        rule = phases.rule
        if not (isinstance(rule, ClockedRule) and isinstance(rule.schedule, Repeat)):
            raise InputError(
                "the schedule never repeats, so no finite chain gives its long-run average; "
                "give a horizon (--horizon), which may be huge, or a discount (--discount); "
                "in Python, criterion=Horizon(...) or Discounted(...)"
            )
        return _Timeline(phases, rewards, 0.0).average(rule.schedule)
    steps, log_discount = weighed_steps(criterion)
    nothing = np.zeros_like(next(iter(rewards.values())))
    return _Timeline(phases, rewards, log_discount).before(_opening(phases, steps), nothing)


def rewards_after(phases: Phases, rewards: Rewards, steps: int) -> Floats:
    """From each joint state, the expected rewards of the step that follows `steps` steps."""
    *earlier, final = _opening(phases, steps + 1).parts
    earlier.append(sliced(final, 0, length(final) - 1))
    last = sliced(final, length(final) - 1, length(final))
    while isinstance(last, Repeat):
        last = last.parts[0]
    nothing = dict.fromkeys(rewards, np.zeros_like(rewards[last]))
    return _Timeline(phases, nothing, 0.0).expected(Repeat(earlier), rewards[last])


def _opening(phases: Phases, steps: int) -> Repeat:
    stages = list(islice(as_clocked(phases.rule)[1].take(steps), _MOST_STAGES + 1))
    if len(stages) > _MOST_STAGES:
        raise InputError(f"the schedule changes over {_MOST_STAGES:,} times; use fewer steps")
    return Repeat(stages)


class _Support(Stretch):
    """Only which transitions are possible, which cannot underflow."""

    def then(self, later: Self) -> Self:
        return type(self)(np.sign(self.transition @ later.transition), self.totals)


class _Timeline:
    """Dense matrices are stacked by hypothesis, if there are any, since those never mix.

    Each has one more state, which takes the probability that ends.
    """

    def __init__(self, phases: Phases, rewards: Rewards, log_discount: float) -> None:
        self._chains, self._rewards, self._log_discount = phases.chains, rewards, log_discount
        chain = phases.first
        self._size = chain.size
        self._block: Ints = np.zeros(chain.size, np.int64)
        self._slot: Ints = np.arange(chain.size)
        if has_fixed_hypotheses(chain.problem):
            self._block = np.unique(chain.state, return_inverse=True)[1]
            self._slot = np.unique(chain.memory, return_inverse=True)[1]
        self._shape = blocks, slots = int(self._block.max()) + 1, int(self._slot.max()) + 2
        entries = 2 * max(len(chain.graph.weights) for chain in self._chains.values())
        self._step = Work.of_step(entries, slots, blocks, len(self._chains))
        # By identity, since comparing schedules would take as long as costing them.
        self._known_work: dict[int, Work] = {}
        self._halves = {}
        for name, chain in self._chains.items():
            graph = chain.graph.to_scipy()
            self._halves[name] = graph[chain.nodes], graph[:, chain.nodes]

    def before(self, schedule: Schedule, later: Floats) -> Floats:
        """The values before `schedule`, given the values after it."""
        self._require_affordable(min(self._work(schedule)))
        return self._before(schedule, later)

    def expected(self, schedule: Repeat, later: Floats) -> Floats:
        """Like `before`, for a sequence that pays nothing, and so only takes means of the values.

        Once those agree within each hypothesis, no earlier part can change them.
        """
        self._require_affordable(min(self._work(schedule)))
        may_end = any(chain.ending.any() for chain in self._chains.values())
        for part in reversed(schedule.parts):
            means = self._stacked(later).sum(axis=1) / np.bincount(self._block)[:, None]
            if not may_end and np.allclose(later, means[self._block], rtol=_ROUNDING, atol=0):
                break
            later = self._before(part, later)
        return later

    def average(self, period: Repeat) -> Floats:
        if length(period) > 10**300:
            raise InputError("the schedule is past the limit of 1e300 steps for exact evaluation")
        self._require_affordable(self._work(period).squaring)
        whole = _composed(period, self._tables)
        possible = {k: _Support(np.sign(t.transition), t.totals) for k, t in self._tables.items()}
        long_run = _long_run(np.where(whole.transition > _FAINT, whole.transition, 0))
        if _classes(long_run) != _classes(_long_run(_composed(period, possible).transition)):
            raise NotConvergedError(
                f"the long run turns on chances below {_FAINT:g} a period, "
                "which is beyond floating point"
            )
        per_step = whole.totals.reshape(math.prod(self._shape), -1).T / float(length(period))
        gains: Floats = long_run.gains(per_step).T.reshape(*self._shape, -1)
        return gains[self._block, self._slot]

    def _require_affordable(self, work: float) -> None:
        if work > _MOST_WORK:
            raise InputError(
                f"that is too many steps to follow exactly on {self._size:,} joint states; "
                "use fewer steps, or simulate"
            )

    def _work(self, schedule: Schedule) -> Work:
        if isinstance(schedule, str):
            return self._step
        if id(schedule) not in self._known_work:
            parts = [self._work(part) for part in schedule.parts]
            self._known_work[id(schedule)] = self._step.of_repeat(parts, schedule.times)
        return self._known_work[id(schedule)]

    def _before(self, schedule: Schedule, values: Floats) -> Floats:
        if isinstance(schedule, str):
            acting, updating = self._halves[schedule]
            onward = np.asarray(acting @ (updating @ values), np.float64)
            return self._rewards[schedule] + math.exp(self._log_discount) * onward
        if self._work(schedule).favours_squaring:
            whole = _composed(schedule, self._tables)
            onward = math.exp(whole.log_discount) * (whole.transition @ self._stacked(values))
            return (whole.totals + onward)[self._block, self._slot]
        for _ in range(schedule.times):
            for part in reversed(schedule.parts):
                values = self._before(part, values)
        return values

    def _stacked(self, values: Floats) -> Floats:
        stack = np.zeros((*self._shape, values.shape[1]))
        stack[self._block, self._slot] = values
        return stack

    @cached_property
    def _tables(self) -> dict[str, Stretch]:
        tables = {}
        for name, chain in self._chains.items():
            moves = chain.matrix.tocoo()
            dense = np.zeros((*self._shape, self._shape[1]))
            dense[..., -1] = 1
            dense[self._block, self._slot, -1] = chain.ending
            dense[self._block[moves.row], self._slot[moves.row], self._slot[moves.col]] = moves.data
            tables[name] = Stretch(dense, self._stacked(self._rewards[name]), self._log_discount)
        return tables


def _composed(schedule: Schedule, tables: Mapping[str, Stretch]) -> Stretch:
    if isinstance(schedule, str):
        return tables[schedule]
    parts = (_composed(part, tables) for part in schedule.parts)
    return reduce(lambda first, second: first.then(second), parts).repeated(schedule.times)


def _long_run(stack: Floats) -> LongRun:
    block, row, column = stack.nonzero()
    weights = (stack / stack.sum(axis=-1, keepdims=True))[block, row, column]
    first, size = block * stack.shape[1], stack.shape[0] * stack.shape[1]
    return LongRun(Sparse.from_entries(first + row, first + column, weights, (size, size)))


def _classes(long_run: LongRun) -> int:
    return len(np.unique(long_run.component[long_run.recurrent]))
