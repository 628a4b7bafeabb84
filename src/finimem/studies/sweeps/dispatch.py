"""Handing points to an executor in short batches, and carrying on when a worker is lost."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from itertools import islice

from finimem.errors import FinimemError
from finimem.studies.clusters import local_executor
from finimem.studies.sweeps.grid import Point, Row

Question = Callable[[Point], Row]
Answers = dict[int, Row]
Report = tuple[Answers, float]

_BATCH_SECONDS = 0.2
"""A worker reports back once it has worked this long, so that a kill loses no more."""
_LARGEST_BATCH = 256


def answer_batch(question: Question, points: list[Point]) -> Report:
    """The answers at the first few points, by number, and the seconds that they took."""
    answers, began = {}, time.perf_counter()
    for point in points:
        try:
            answers[point.number] = question(point)
        except Exception as error:
            answers[point.number] = failure(error)
        if time.perf_counter() - began > _BATCH_SECONDS:
            break
    return answers, time.perf_counter() - began


def failure(error: BaseException) -> Row:
    known = isinstance(error, FinimemError)
    return {"error": str(error) if known else f"{type(error).__name__}: {error}"}


class Dispatcher:
    """Asks the question at each point once, and passes the answers to `record` as they come."""

    def __init__(
        self, question: Question, points: Iterator[Point], record: Callable[[Answers], None]
    ) -> None:
        self._question, self._fresh, self._record = question, points, record
        self._returned: deque[Point] = deque()
        self._suspects: deque[Point] = deque()
        """Points that were running when a worker was lost. Each is tried again on its own."""
        self._batch_size = 1

    def run_here(self) -> None:
        for point in self._fresh:
            self._record(answer_batch(self._question, [point])[0])

    def run_on_processes(self, jobs: int) -> None:
        """A pool breaks as a whole when one process dies, so start another."""
        while True:
            with local_executor(jobs) as pool:
                pool.submit(int).result()  # If no process can start, no point is to blame.
                try:
                    return self.run_on(pool, 2 * jobs, isolate=True)
                except BrokenExecutor:
                    continue

    def run_on(self, executor: Executor, in_flight: int, isolate: bool = False) -> None:
        """With `isolate`, each suspect first runs alone, and is blamed if a worker dies again."""
        running: dict[Future[Report], list[Point]] = {}
        try:
            while isolate and self._suspects:
                self._run_alone(executor, self._suspects.popleft())
            began = time.perf_counter()
            while True:
                # Until the time of a point is known, batches hold one each; too many would be slow.
                opened = 4 + 4 * (time.perf_counter() - began) ** 3
                while len(running) < min(opened, in_flight) and (batch := self._next_batch()):
                    running[self._submit(executor, batch)] = batch
                if not running:
                    return
                for future in wait(running, _BATCH_SECONDS, FIRST_COMPLETED).done:
                    self._collect(future, running[future])
                    del running[future]
        except BrokenExecutor:
            for future, batch in running.items():
                if future.done() and not future.cancelled() and not future.exception():
                    self._collect(future, batch)
                else:
                    self._suspects.extend(batch)
            raise
        finally:
            for future in running:
                future.cancel()

    def _run_alone(self, executor: Executor, point: Point) -> None:
        try:
            self._collect(executor.submit(answer_batch, self._question, [point]), [point])
        except BrokenExecutor:
            reason = "the process that computed this point died, perhaps for want of memory"
            self._record({point.number: {"error": reason}})
            raise

    def _next_batch(self) -> list[Point]:
        if self._suspects:
            return [self._suspects.popleft()]
        count = min(self._batch_size, len(self._returned))
        again = [self._returned.popleft() for _ in range(count)]
        return again + list(islice(self._fresh, self._batch_size - count))

    def _submit(self, executor: Executor, batch: list[Point]) -> Future[Report]:
        try:
            return executor.submit(answer_batch, self._question, batch)
        except BrokenExecutor:
            self._suspects.extend(batch)
            raise

    def _collect(self, future: Future[Report], batch: list[Point]) -> None:
        try:
            answers, seconds = future.result()
        except BrokenExecutor:
            raise
        except (CancelledError, OSError) as error:
            raise BrokenExecutor(str(error) or "its tasks were cancelled") from error
        except Exception as error:  # Such as Dask's, after a task has outlived several workers.
            if len(batch) > 1:
                self._suspects.extend(batch)
            else:
                self._record({batch[0].number: failure(error)})
            return
        self._record(answers)
        self._returned.extend(batch[len(answers) :])
        fitting = len(answers) * _BATCH_SECONDS / 2 / max(seconds, 1e-6)
        self._batch_size = min(math.ceil(fitting), _LARGEST_BATCH)
