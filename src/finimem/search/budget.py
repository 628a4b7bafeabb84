"""How long a search may go on, and stopping it."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

import numpy as np

from finimem.jit import working_clock
from finimem.search.result import Progress, SearchInterrupted

Outcome = TypeVar("Outcome")

_POLL_SECONDS = 0.02


class Budget:
    """Seconds if there is a time limit; otherwise counted work, so that results are repeatable.

    Work is in rough nanoseconds.

    Attributes:
        stop: Kernels poll this flag and return early once it is set.
        pause: The same for the current phase; see `pause_at`.
        best: The best score reported, as something to maximise.
    """

    def __init__(
        self, time_limit: float | None, sign: float, progress: Callable[[Progress], None] | None
    ) -> None:
        self.time_limit, self.allowance = time_limit, np.inf
        self.stop, self.pause = np.zeros(1, np.bool_), np.zeros(1, np.bool_)
        self._pause_share = np.inf
        self.interrupted = False
        self.spent, self.best = 0.0, -np.inf
        self._sign, self._progress, self._began = sign, progress, working_clock()

    @property
    def seconds(self) -> float:
        return working_clock() - self._began

    @property
    def share(self) -> float:
        """How much of the budget has gone."""
        if self.time_limit is None:
            return self.spent / self.allowance
        return self.seconds / self.time_limit

    @property
    def total_work(self) -> float:
        """The whole budget as work; an estimate if it is a time."""
        return self.allowance if self.time_limit is None else 1e9 * self.time_limit

    def before(self, share: float) -> bool:
        """Whether a phase that ends at this share of the budget may go on."""
        return not self.stop[0] and self.share < share

    def part(self, fraction: float, end: float = 1.0) -> float:
        """The share at which `fraction` of what is left before `end` will have gone."""
        return self.share + fraction * max(end - self.share, 0.0)

    def pause_at(self, share: float) -> None:
        """Begin a phase. Under a time limit, `pause` is set once this share has gone."""
        self._pause_share = share
        self._ring()

    @property
    def phase_left(self) -> float:
        """The share of the budget that the current phase still has."""
        return self._pause_share - self.share

    def is_late(self, uncharged: float) -> bool:
        """Whether the phase is over, once this further work is counted."""
        if self.time_limit is None and self.spent + uncharged > self._pause_share * self.allowance:
            return True
        return bool(self.pause[0])

    def _ring(self) -> None:
        share = 0.0 if self.time_limit is None else self.share
        self.stop[0] |= share >= 1
        self.pause[0] = self.stop[0] or share > self._pause_share

    def record(self, work: float, score: float = -np.inf) -> None:
        self.spent += work
        self.best = max(self.best, score)
        if self._progress and self.best > -np.inf:
            self._progress(Progress(min(self.share, 1.0), self._sign * self.best, self.seconds))

    def run(self, search: Callable[[], Outcome]) -> Outcome:
        """Search in a thread, leaving this one free to stop kernels at the limit or on Ctrl-C.

        Ctrl-C raises `SearchInterrupted` with the outcome. A second one abandons the search.
        """
        outcome: Future[Outcome] = Future()

        def work() -> None:
            try:
                outcome.set_result(search())
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=work, daemon=True).start()
        while not outcome.done():
            try:
                wait([outcome], min(_POLL_SECONDS, (self.time_limit or np.inf) / 50 + 1e-3))
                self._ring()
            except KeyboardInterrupt:
                if self.interrupted:
                    raise
                self.stop[0] = self.pause[0] = self.interrupted = True
        if self.interrupted:
            raise SearchInterrupted(outcome.result())
        return outcome.result()
