"""Many local searches, in an order that does not depend on how many cores run them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np

from finimem.model.arrays import Floats
from finimem.search.budget import Budget
from finimem.search.rows.batches import TYPICAL_ROUNDS, Batch, Candidate, run_batch
from finimem.search.rows.landscape import Landscape
from finimem.search.rows.stages import Stages

_ELITE = 8
_SAME_SCORE = 1e-6
_LEAST_ALLOWANCE = 3e8
_BATCH_WORK, _LONGEST_BATCH = 1.5e6, 16
"""The first batch's work, and the most that later ones multiply it by."""


@dataclass(frozen=True)
class Workers:
    """Where batches run: on `jobs` threads, or `jobs` at a time on `executor`."""

    jobs: int
    executor: Executor | None = None

    @property
    def window(self) -> int:
        """Batches to keep under way, so that no worker waits for the next."""
        return 1 if self.jobs == 1 and self.executor is None else 2 * self.jobs


@contextmanager
def _submitter(
    workers: Workers, budget: Budget
) -> Iterator[Callable[[Batch], Future[tuple[Candidate, float]]]]:
    def run_here(batch: Batch) -> Future[tuple[Candidate, float]]:
        done: Future[tuple[Candidate, float]] = Future()
        done.set_result(run_batch(batch, budget.pause))
        return done

    if workers.window == 1:
        yield run_here
        return
    with (
        nullcontext(workers.executor)
        if workers.executor
        else ThreadPoolExecutor(workers.jobs) as pool
    ):
        yield lambda batch: pool.submit(run_batch, batch, budget.pause)


class Multistart:
    """Random starts, and variations on the best rules so far.

    Attributes:
        elite: The best distinct rules, best first.
    """

    def __init__(
        self, landscape: Landscape, stages: Stages, deterministic: bool, seed: int, effort: float
    ) -> None:
        self.landscape, self.stages, self.deterministic = landscape, stages, deterministic
        self.elite: tuple[Candidate, ...] = ()
        self.starts = 0
        self._seed, self._batches, self._improved_at = seed, 0, 0
        rows = landscape.layout.free_rows
        bits = float(np.log2(rows[:, 1] - rows[:, 0]).sum())
        self._patience = (
            effort * max(32, 1.5 * bits**2) * min(len(stages.ladder), 2) if len(rows) else 0
        )

    @property
    def start_cost(self) -> float:
        """The work of a typical local search."""
        rounds = TYPICAL_ROUNDS * (1 + (len(self.stages.ladder) > 1))
        return rounds * self.landscape.assessment_cost

    @property
    def is_tired(self) -> bool:
        """Whether so many starts in a row have brought nothing that more are unlikely to."""
        return bool(self.elite) and self.starts - self._improved_at >= self._patience

    def run(
        self,
        budget: Budget,
        end: float,
        workers: Workers,
        seeds: Sequence[Floats] = (),
        goal: float = np.inf,
    ) -> None:
        """Climb from `seeds`, then search until the budget's share `end`, or a score of `goal`.

        Without a time limit it also ends after many starts in a row that bring nothing.
        """
        budget.pause_at(end)
        timed = budget.time_limit is not None
        whole = (end - budget.share) * budget.total_work

        def allowance() -> float:
            """The clock's flag stops a batch only in this process, so others rely on their work."""
            left = (end - budget.share) * budget.total_work * (1 if workers.executor else 100)
            return max(left if timed else whole, _LEAST_ALLOWANCE)

        # Each batch is planned from the elite as it was some batches earlier. That lets several
        # run at once, and still gives one answer for one seed.
        history, first, going = [self.elite], self._batches, True
        running: deque[tuple[Batch, Future[tuple[Candidate, float]]]] = deque()
        with _submitter(workers, budget) as submit:
            while going or (running and timed):
                while going and len(running) < workers.window:
                    turn = len(history) - 1 + len(running)
                    lag = len(running) if timed else 3 + turn // 8
                    if len(running) > lag:
                        break
                    elite = history[max(turn - lag, 0)]
                    batch = self._planned(first + turn, elite, seeds[turn:], allowance())
                    running.append((batch, submit(batch)))
                batch, future = running.popleft()
                if not going and future.cancel():
                    continue
                candidate, work = future.result()
                self._admit(candidate, batch.count)
                history.append(self.elite)
                budget.record(work, self.elite[0].score if self.stages.faithful else -np.inf)
                tired = self.is_tired and not (timed and self._patience)
                wanted = not tired and self.elite[0].score < goal
                going &= (wanted and budget.before(end)) or len(history) <= len(seeds)
            budget.pause_at(-np.inf)  # Batches that are still running are not wanted.
            for _, future in running:
                future.cancel()

    def _planned(
        self, index: int, elite: tuple[Candidate, ...], seeds: Sequence[Floats], allowance: float
    ) -> Batch:
        common = (self.landscape, self.stages, self.deterministic, (self._seed, index), allowance)
        if seeds:
            return Batch(*common, count=1, parent=seeds[0], given=True)
        work = _BATCH_WORK * min(1 + index, _LONGEST_BATCH)
        count = int(np.clip(work / self.start_cost, 1, max(self._patience / 2, 1)))
        if not elite:
            return Batch(*common, count=count)
        # Two batches in three vary a good rule: the best in half of those, the next in a quarter...
        turn = index - index // 3
        rank = min((turn & -turn).bit_length() - 1, len(elite) - 1)
        parent = elite[rank].choices if index % 3 else None
        return Batch(*common, count=count, parent=parent, rival=elite[0].score)

    def _admit(self, candidate: Candidate, count: int) -> None:
        self.starts += count
        self._batches += 1
        same = _SAME_SCORE * (abs(candidate.score) + 1e-3 * self.landscape.reward_range)
        if not self.elite or candidate.score > self.elite[0].score + same:
            self._improved_at = self.starts
        twins = [rule for rule in self.elite if abs(rule.score - candidate.score) <= same]
        others = [rule for rule in self.elite if rule not in twins]
        # The newest of exact equals stays, so that variations drift along plateaus.
        others.append(max([candidate, *twins], key=lambda rule: rule.score))
        self.elite = tuple(sorted(others, key=lambda rule: -rule.score)[:_ELITE])
