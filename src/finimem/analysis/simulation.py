"""Seeded runs of a rule on a problem, with standard errors and learning curves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from finimem.display import Displayed, plural
from finimem.errors import InputError
from finimem.limits import require_count, require_within, usable_cores
from finimem.model.arguments import require_kind
from finimem.model.arrays import Floats, Ints, frozen
from finimem.model.clocked import Rule, as_clocked
from finimem.model.criterion import Average, Criterion, Discounted, Horizon
from finimem.model.problem import Problem
from finimem.model.schedules import Repeat, spelled_out

if TYPE_CHECKING:
    from finimem.analysis.simulation_tables import WalkTables
    from finimem.chains.phases import Phases

MOST_RUNS = 100_000_000
MOST_STEPS = 10**13
"""Over all runs."""

_WINDOWS = 100
_WORDS = 2**15
"""Random words drawn at a time, few enough to stay in the processor's cache."""
_NARROWEST, _WIDEST = 8, 2048
"""Runs in a batch. They take their steps in turn, which hides the wait for each table look-up."""
_BATCH_STEPS = 10_000_000
_LEGS, _LEG_MOVES, _LANES = 168, 60, 12
"""How a lone run is cut up. Every period up to 10 divides a lane, so that paths can meet."""


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """The payoff per step, undiscounted, in windows of time that grow geometrically.

    Window k holds the steps after `steps[k − 1]` up to `steps[k]`, counted from 1.
    """

    steps: Ints
    mean: Floats
    stderr: Floats


@dataclass(frozen=True)
class Simulation(Displayed):
    """An estimate of a rule's value.

    Attributes:
        stderr: The standard error of `mean` across runs; NaN if there is only one.
        truncation: With a discount, the most that the steps after the last could add or remove.
        costs: Whether the figures are costs, and not payoffs.
    """

    mean: float
    stderr: float
    steps: int
    runs: int
    criterion: Criterion
    truncation: float
    curve: LearningCurve
    costs: bool


def simulate(
    problem: Problem,
    rule: Rule,
    *,
    steps: int,
    runs: int = 100,
    criterion: Criterion | None = None,
    seed: int = 0,
    jobs: int | None = None,
    verdicts: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Simulation:
    """Estimate the value of a controller or a clocked rule from independent runs.

    A step counts its expected payoff given the action and the hidden state, which leaves the mean
    as it is and lowers the variance. The average is taken over all the steps of a run, and a run
    stops at a horizon. Memory does not grow with `steps`, and `jobs` never changes the answer.

    Args:
        jobs: Threads; by default one for each core.
        verdicts: Score the rule's verdicts instead of its actions.
        progress: Called now and then with the share that is done.
    """
    require_kind(problem, Problem, "problem")
    require_kind(rule, Rule, "rule")
    criterion = problem.criterion_or_own(criterion)
    steps, runs = require_count(steps, "steps"), require_count(runs, "runs", most=MOST_RUNS)
    seed = require_count(seed, "seed", least=0)
    threads = usable_cores(jobs)
    if isinstance(criterion, Horizon):
        if steps < criterion.steps:
            raise InputError(f"runs of {plural(steps, 'step')} are too short for {criterion}")
        steps = criterion.steps
    require_within(steps * runs, MOST_STEPS, "steps times runs")

    from finimem.analysis.simulation_tables import walk_tables
    from finimem.chains.phases import joint_phases

    phases = joint_phases(problem, rule)
    discount = 1.0 if isinstance(criterion, Average) else criterion.discount
    ends = np.unique(np.geomspace(1, steps, _WINDOWS).round().astype(np.int64))
    tables = walk_tables(phases, verdicts, discount)
    batches = _Batches(phases, tables, ends, discount, runs, seed)
    mean, stderr = batches.run_all(threads, progress)
    lengths = np.append(np.diff(ends, prepend=0), steps if isinstance(criterion, Average) else 1)
    mean, stderr = mean / lengths, stderr / lengths
    truncation = 0.0
    if isinstance(criterion, Discounted):
        truncation = discount**steps / (1 - discount) * float(np.abs(problem.reward).max())
    curve = LearningCurve(frozen(ends, np.int64), frozen(mean[:-1]), frozen(stderr[:-1]))
    estimate = float(mean[-1]), float(stderr[-1])
    return Simulation(*estimate, steps, runs, criterion, truncation, curve, problem.costs)


class _Batches:
    """The runs, in batches that depend on neither the machine nor the threads."""

    def __init__(
        self, phases: Phases, tables: WalkTables, ends: Ints, discount: float, runs: int, seed: int
    ) -> None:
        self._phases, self._tables, self._ends = phases, tables, ends
        self._discount, self._seed, self._steps = discount, seed, int(ends[-1])
        count = min(runs // _NARROWEST, runs * self._steps // _BATCH_STEPS, 64)
        count = max(count, -(-runs // _WIDEST))
        self._widths = np.diff(np.arange(count + 1) * runs // count)
        self._done = np.zeros(count)
        self._cancelled = False

    def run_all(
        self, threads: int, progress: Callable[[float], None] | None
    ) -> tuple[Floats, Floats]:
        """The mean across runs, and its standard error, of each window's sum and of the total."""
        with ThreadPoolExecutor(threads) as pool:
            try:
                futures = [pool.submit(self._run, batch) for batch in range(len(self._widths))]
                while wait(futures, timeout=0.2).not_done:
                    if progress:
                        progress(float(self._done.mean()))
            except BaseException:
                self._cancelled = True
                raise
        means, squares = map(np.array, zip(*(future.result() for future in futures), strict=True))
        runs = self._widths.sum()
        mean = self._widths @ means / runs
        spread = squares.sum(axis=0) + self._widths @ (means - mean) ** 2
        return mean, np.sqrt(spread / (runs * (runs - 1.0) or np.nan))

    def _run(self, batch: int) -> tuple[Floats, Floats]:
        """One batch's means, and its sums of squared deviations from them."""
        from finimem.analysis.simulation_kernels import Cells, Walkers, walk, walk_in_lanes

        tables, width = self._tables, int(self._widths[batch])
        bits = np.random.SFC64(np.random.SeedSequence(self._seed, spawn_key=(batch,)))
        at = np.random.Generator(bits).choice(tables.handles, width, p=self._phases.start)
        sums = np.zeros((len(self._ends) + 1, width))
        cells = Cells(tables.cells, tables.cells.view(np.uint32), tables.rewards)
        is_alone, notes = width == len(tables.bases) == 1, (_LEGS + 1, _LANES)
        scouts = Walkers(np.empty(notes, np.uint64), np.empty(notes), np.empty(notes))
        most, weight = _LEGS * _LEG_MOVES * _LANES if is_alone else _WORDS // width, 1.0
        for window, bases, steps_a_move in self._chunks(most):
            if self._cancelled:
                break
            walkers, factor = Walkers(at, sums[window], sums[-1]), self._discount**steps_a_move
            legs, left = divmod(len(bases), _LEG_MOVES * _LANES) if is_alone else (0, len(bases))
            if legs:
                random = bits.random_raw((legs, _LEG_MOVES, _LANES))
                weight = walk_in_lanes(cells, random, bases, weight, factor, walkers, scouts)
            if left:
                weight = walk(cells, bits.random_raw((left, width)), bases, weight, factor, walkers)
            self._done[batch] += len(bases) * steps_a_move / self._steps
        mean = sums.mean(axis=1)
        return mean, ((sums - mean[:, None]) ** 2).sum(axis=1)

    def _chunks(self, most: int) -> Iterator[tuple[int, Ints, float]]:
        """A run as chunks of up to `most` moves: the window, each move's table, and its steps."""
        tables, clock = self._tables, as_clocked(self._phases.rule)[1]
        single, leaping = np.zeros(most, np.int64), np.full(most, tables.leap_base)
        stride = most // tables.moves
        for window, length in enumerate(np.diff(self._ends, prepend=0).tolist()):
            leaps, steps = divmod(length, tables.leap) if tables.leap > 1 else (0, length)
            for left in range(leaps, 0, -most):
                yield window, leaping[:left], tables.leap
            for left in range(steps, 0, -stride):
                bases = single[: min(left, stride) * tables.moves]
                if len(tables.bases) > 1:
                    ahead = Repeat(clock.take(min(left, stride)))
                    bases = spelled_out(ahead, tables.bases).repeat(tables.moves)
                yield window, bases, 1 / tables.moves
