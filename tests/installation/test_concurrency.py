"""Threads and processes give the answers that one thread gives."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import pytest

import finimem as fm

SEARCHES = [
    (fm.safe_risky(), "window:1"),
    (fm.safe_risky(q=0.8), "moore:3"),
    (fm.two_armed(), "moore:2"),
    (fm.safe_risky(prior=0.6), "mealy:2"),
]
solve = partial(fm.solve, effort=0.05, jobs=2)


def answers(mapping):
    """What `solve` and `evaluate` give when `mapping` hands out the calls."""
    problems, memories = zip(*SEARCHES, strict=True)
    results = list(mapping(solve, problems, memories))
    evaluations = mapping(fm.evaluate, problems, [result.controller for result in results])
    return [
        (result.problem, result.controller, result.value, result.bound, evaluation)
        for result, evaluation in zip(results, evaluations, strict=True)
    ]


@pytest.fixture(scope="module")
def alone():
    return answers(map)


def test_threads(alone):
    with ThreadPoolExecutor(len(SEARCHES)) as pool:
        assert answers(partial(pool.map, timeout=300)) == alone


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")  # The test runner has threads.
def test_processes(alone, method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {method}")
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert answers(partial(pool.map, timeout=300)) == alone


@pytest.mark.parametrize(
    "build",
    [
        fm.coin_match,
        fm.hellman_cover,
        fm.tanaka_inada,
        fm.cover_1969,
        lambda: fm.Shaped(fm.Window(1)),
        lambda: solve(*SEARCHES[0]),
        lambda: fm.frontier(fm.safe_risky(), up_to=2, effort=0.05),
        lambda: fm.consistency(fm.safe_risky(), fm.recall(), test="one-step"),
    ],
)
def test_pickling_keeps_everything(build):
    original = build()
    assert pickle.loads(pickle.dumps(original)) == original
