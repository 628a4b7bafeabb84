"""How long a search may go on, and stopping it."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

import numpy as np

from finimem.jit import working_clock
from finimem.search.result import Progress

Outcome = TypeVar("Outcome")

_POLL_SECONDS = 0.05


class Budget:
    """Seconds if there is a time limit; otherwise counted work, so that results are repeatable.

    Work is in rough nanoseconds.

    Attributes:
        stop: Kernels poll this flag and return early once it is set.
        best: The best score reported, as something to maximise.
    """

    def __init__(
        self, time_limit: float | None, sign: float, progress: Callable[[Progress], None] | None
    ) -> None:
        self.time_limit, self.allowance = time_limit, np.inf
        self.stop = np.zeros(1, np.bool_)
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

    def record(self, work: float, score: float = -np.inf) -> None:
        self.spent += work
        self.best = max(self.best, score)
        if self._progress and self.best > -np.inf:
            self._progress(Progress(min(self.share, 1.0), self._sign * self.best, self.seconds))

    def run(self, search: Callable[[], Outcome]) -> Outcome:
        """Search in a thread, leaving this one free to stop kernels at the limit or on Ctrl-C.

        A second Ctrl-C abandons the search.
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
                left = np.inf if self.time_limit is None else self.time_limit - self.seconds
                self.stop[0] |= left <= 0
                wait([outcome], left if 0 < left < _POLL_SECONDS else _POLL_SECONDS)
            except KeyboardInterrupt:
                if self.interrupted:
                    raise
                self.stop[0] = self.interrupted = True
        return outcome.result()
