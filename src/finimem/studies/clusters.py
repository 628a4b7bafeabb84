"""Executors: processes on this machine, or the workers of a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import Any

from finimem.errors import InputError, require_extra

_CONNECT_SECONDS = 10


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """The Dask cluster whose scheduler is at `address`. Its workers need finimem installed."""
    require_extra("distributed", "dask")
    from distributed import Client

    connect: Any = Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


@contextmanager
def local_executor(jobs: int) -> Iterator[Executor]:
    """A pool of processes that end with this block or with this process, even in mid-task."""
    context = _Context()
    pool = ProcessPoolExecutor(jobs, context)
    try:
        yield pool
    finally:
        for worker in context.workers:
            if worker.is_alive():
                worker.kill()
        pool.shutdown(cancel_futures=True)


class _Worker(SpawnProcess):
    log_level = logging.WARNING

    def start(self) -> None:
        # With the caller's script hidden, it is not run again and needs no `__main__` guard.
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = script

    def run(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        logging.basicConfig(format="%(message)s")
        logging.getLogger("finimem").setLevel(self.log_level)
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        super().run()


class _Context(SpawnContext):
    def __init__(self) -> None:
        self.workers: list[_Worker] = []

    def Process(self, **settings: Any) -> _Worker:  # type: ignore[override]
        worker = _Worker(**settings)
        if not self.workers:  # One is enough to say that the kernels are being compiled.
            worker.log_level = logging.getLogger("finimem").getEffectiveLevel()
        self.workers.append(worker)
        return worker


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
