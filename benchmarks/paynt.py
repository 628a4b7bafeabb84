"""Running PAYNT 0.5 as a process, and reading its log.

The environment variable PAYNT_PYTHON names an interpreter that has PAYNT installed. With memory k,
PAYNT searches the deterministic rules of `mealy:k`, less those that use memory after an observation
that only one state can emit. Its values come from value iteration, to about 1e-4 (relative).
"""

import os
import re
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from finimem.formats.pomdp import write_pomdp
from finimem.model.problem import Problem

_LINE = re.compile(r"^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}) - \S+ - (.*)$", re.MULTILINE)
_VALUE = re.compile(r"(?:opt = |double-checking specification satisfiability:.*: )(-?\d\S*)")
_PRINTED_PRECISION = 1e-4
_GRACE = 45
"""Seconds for loading, after which PAYNT is stopped: it can overrun its own limit by minutes."""


@dataclass(frozen=True)
class Improvement:
    """A better controller, with its value in the problem's own terms and its Mealy states.

    PAYNT logs its best value every 3 s and at the end of each size. So the controller was found
    between `earliest` and `latest` seconds into the search.
    """

    earliest: float
    latest: float
    value: float
    size: int


@dataclass(frozen=True)
class Run:
    """What one process did.

    Attributes:
        finished: Whether it searched the whole class.
        explored: The share of the last class that it searched.
        search_seconds: Time on the clock, without start-up and loading.
        process_seconds: Time on the clock, with them.
        cpu_seconds: Processor time, with them.
    """

    improvements: tuple[Improvement, ...]
    finished: bool
    explored: float
    search_seconds: float
    process_seconds: float
    cpu_seconds: float


def fixed_memory(problem: Problem, size: int, timeout: int) -> Run:
    """Search the controllers of one size."""
    return _run(problem, ["--fsc-memory-size", str(size)], size, timeout)


def growing_memory(problem: Problem, timeout: int) -> Run:
    """Search the sizes 1, 2, ... in turn, until the time is up."""
    return _run(problem, ["--fsc-synthesis"], 1, timeout)


def _run(problem: Problem, options: list[str], size: int, timeout: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        # PAYNT refuses many public files as they stand.
        write_pomdp(problem, Path(folder, "model.pomdp"), portable=True)
        command = [os.environ["PAYNT_PYTHON"], "-um", "paynt", folder, "--sketch", "model.pomdp"]
        cpu_before, began = _children_cpu_seconds(), time.perf_counter()
        with Path(folder, "log").open("w+") as output:
            arguments = [*command, *options, "--timeout", str(timeout)]
            try:
                subprocess.run(
                    arguments, cwd=folder, stdout=output, stderr=output, timeout=timeout + _GRACE
                )
            except subprocess.TimeoutExpired:
                output.seek(0, os.SEEK_END)
                output.write("\ntime limit reached\nexplored: 0 %\n")
            output.seek(0)
            log = output.read()
        seconds, cpu_seconds = time.perf_counter() - began, _children_cpu_seconds() - cpu_before
    explored = re.findall(r"^explored: (\d+) %", log, re.MULTILINE)
    if not explored:
        raise RuntimeError(f"PAYNT failed on {problem.name}:\n{log[-2000:]}")
    messages = _search_messages(log)
    return Run(
        improvements=_improvements(messages, size, problem.sign),
        finished="time limit reached" not in log and "--fsc-synthesis" not in options,
        explored=int(explored[-1]) / 100,
        search_seconds=messages[-1][0],
        process_seconds=seconds,
        cpu_seconds=cpu_seconds,
    )


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _search_messages(log: str) -> list[tuple[float, str]]:
    """The messages from the start of the search, each with the seconds since then."""
    lines = [(datetime.fromisoformat(stamp), text) for stamp, text in _LINE.findall(log)]
    began = next(stamp for stamp, text in lines if text.startswith("synthesis initiated"))
    return [((stamp - began).total_seconds(), text) for stamp, text in lines if stamp >= began]


def _improvements(
    messages: list[tuple[float, str]], size: int, sign: float
) -> tuple[Improvement, ...]:
    found: list[Improvement] = []
    last_report, best = 0.0, -float("inf")
    for seconds, text in messages:
        if started := re.match(r"Synthesizing optimal k=(\d+)", text):
            size, last_report = int(started[1]), seconds
        elif reported := _VALUE.search(text):
            if float(reported[1]) > best + _PRINTED_PRECISION:
                best = float(reported[1])
                found.append(Improvement(last_report, seconds, sign * best, size))
            last_report = seconds
    return tuple(found)
