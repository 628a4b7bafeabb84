"""On the first run, another process compiles the graph kernels while this one compiles the rest.

Numba compiles on one core, and each half takes over ten seconds. They meet in its cache.
"""

import atexit
import os
import subprocess
import sys

from finimem.jit import clock_stopped, will_be_compiled_and_cached
from finimem.model.problem_builders import problem_from_arrays
from finimem.search.beliefs.graph_search import GraphSearch
from finimem.search.beliefs.growth import grown
from finimem.search.beliefs.nodes import settle
from finimem.search.budget import Budget
from finimem.search.rows.climbing import climb

_helpers: list[subprocess.Popen[bytes]] = []


def begin() -> None:
    """Call before a row search, if a second core may be used."""
    if not _helpers and all(map(will_be_compiled_and_cached, (climb, settle))):
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        atexit.register(helper.kill)
        _helpers.append(helper)


def finish() -> None:
    """Call before a graph search. The bound is compiled here, while the other process ends."""
    if _helpers and _helpers[0].poll() is None:
        with clock_stopped():
            _small_search().tighten(0.01)
            _helpers[0].wait()


def _small_search() -> GraphSearch:
    """A problem in which listening pays, so that its bound is not met at once."""
    stay, reset = [[1, 0], [0, 1]], [[0.5, 0.5]] * 2
    heard, rewards = [[0.8, 0.2], [0.2, 0.8]], [[0, 0], [1, -5], [-5, 1]]
    problem = problem_from_arrays([stay, reset, reset], [heard, reset, reset], rewards)
    budget = Budget(None, problem.sign, None)
    budget.allowance = 1e9
    return GraphSearch(problem, 0.9, True, budget, 0)


if __name__ == "__main__":
    grown(_small_search().graph, None)
