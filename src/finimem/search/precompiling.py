"""On the first run, another process compiles the graph kernels while this one compiles the rest.

Numba compiles on one core, and each half takes over ten seconds. They meet in its cache.
"""

import atexit
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from finimem.jit import clock_stopped, will_be_compiled_and_cached
from finimem.model.problem_builders import problem_from_arrays
from finimem.search.beliefs.graph_search import GraphSearch
from finimem.search.beliefs.growth import grown
from finimem.search.beliefs.nodes import settle
from finimem.search.budget import Budget
from finimem.search.rows.climbing import climb

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.compile_graphs()"
_LONGEST_WAIT = 30
_helpers: list[subprocess.Popen[bytes]] = []


def begin() -> None:
    """Call before a row search that a graph search will follow, if a second core may be used."""
    # A program that embeds Python would start itself again.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if is_python and not _helpers and all(map(will_be_compiled_and_cached, (climb, settle))):
        with suppress(OSError):
            _helpers.append(_started_helper())
            atexit.register(_helpers[0].kill)


def _started_helper() -> subprocess.Popen[bytes]:
    """In a process group of its own, so that Ctrl-C does not leave its half undone."""
    command, quiet = [sys.executable, "-I", "-c", _PROGRAM, *map(str, sys.path)], subprocess.DEVNULL
    return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, process_group=0)


def finish() -> None:
    """Call before a graph search. The bound is compiled here, while the other process ends."""
    if _helpers and _helpers[0].poll() is None:
        with clock_stopped():
            _small_search().tighten(0.01)
            with suppress(subprocess.TimeoutExpired):
                _helpers[0].wait(_LONGEST_WAIT)
            _helpers[0].kill()


def compile_graphs() -> None:
    grown(_small_search().graph, None)


def _small_search() -> GraphSearch:
    """A problem in which listening pays, so that its bound is not met at once."""
    stay, reset = [[1, 0], [0, 1]], [[0.5, 0.5]] * 2
    heard, rewards = [[0.8, 0.2], [0.2, 0.8]], [[0, 0], [1, -5], [-5, 1]]
    problem = problem_from_arrays([stay, reset, reset], [heard, reset, reset], rewards)
    budget = Budget(None, problem.sign, None)
    budget.allowance = 1e9
    return GraphSearch(problem, 0.9, True, budget, 0)
