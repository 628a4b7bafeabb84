"""Ask one question at every point of a grid, on any executor, into a tidy table."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor
from contextlib import closing
from dataclasses import fields
from importlib.metadata import version
from typing import Any

from finimem.display import plural
from finimem.errors import FinimemError, InputError, unknown_name
from finimem.limits import require_count, usable_cores
from finimem.loading import Source, check_output
from finimem.model.arguments import require_kind
from finimem.model.clocked import Rule
from finimem.model.criterion import Criterion
from finimem.model.memory import Memory
from finimem.studies.sweeps.dispatch import Answers, Dispatcher, failure
from finimem.studies.sweeps.grid import Grid, Point, ProblemSource, Row
from finimem.studies.sweeps.questions import QUESTIONS
from finimem.studies.sweeps.table import Sweep, SweepTable

_IN_FLIGHT = 256
"""Batches given at a time to an executor of unknown size."""
_SUBJECTS = {
    "memories": "memory classes (--memory; in Python, memories=)",
    "rules": "rules (--rule; in Python, rules=)",
}


def sweep(
    task: str,
    problems: ProblemSource | Iterable[ProblemSource],
    *,
    vary: Mapping[str, str | Iterable[Any]] | None = None,
    memories: Memory | Source | Iterable[Memory | Source] = (),
    rules: Rule | Source | Iterable[Rule | Source] = (),
    criterion: Criterion | None = None,
    out: Source | None = None,
    overwrite: bool = False,
    executor: Executor | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Sweep:
    """Run `task` for each problem, with each class or rule, at each setting of the parameters.

    A point's numbers are those of the single call, wherever it is computed. A point that fails
    has its reason in the column "error", and the others go on.

    Args:
        task: "solve" (takes `memories`), "evaluate" (takes `rules`), or "consistency" (tests
            `rules`, or else the best rule in each of `memories`).
        problems: Each a `Problem`, a file, a catalogue entry, or a function that builds one from
            keyword parameters. A function is called in this process, so it may be a lambda.
        vary: Values for parameters of the functions and catalogue entries, or for "discount" or
            "horizon": a collection, or text such as "0:1:11". Write "rule.NAME" or "problem.NAME"
            if the name alone could mean something else.
        out: A CSV file that takes each row as it arrives. The same sweep resumes from it; any
            other file there is refused, unless `overwrite`.
        executor: Where to compute. By default, in `jobs` local processes, one for each core.
        progress: Called with the points done and the points in all.
        settings: Those of the task, such as `deterministic`, `seed`, `bound` or `test`.
    """
    require_kind(executor, Executor | None, "executor")
    inputs = {"memories": _listed(memories), "rules": _listed(rules)}
    question = _question(task, settings, [name for name in inputs if inputs[name]])
    models = _listed(problems)
    check_output(out, "csv", *models, *inputs["rules"], *inputs["memories"])
    grid = Grid(models, inputs["rules"], inputs["memories"], vary or {}, criterion)
    if not grid.size:
        raise InputError("a sweep needs at least one problem")
    jobs = None if jobs is None else require_count(jobs, "jobs")
    columns = [*grid.columns, *question.columns, "error"]
    for name in vary or {}:
        if [*columns, "mixing_time", "check"].count(name) > 1:
            raise InputError(f"vary: {name} is also a column of the sweep; write problem.{name}")
    fingerprint = "" if out is None else grid.fingerprint((version("finimem"), question))
    table = SweepTable(out, columns, fingerprint)
    labels: dict[int, Row] = {}

    def record(answers: Answers) -> None:
        table.add([labels.pop(number) | answer for number, answer in answers.items()])
        if progress:
            progress(len(table.rows), grid.size)

    def points() -> Iterator[Point]:
        for number, label, point in grid.points(table.rows):
            labels[number] = label
            if isinstance(point, Point):
                yield point
            else:
                record({number: failure(point)})

    with closing(table):
        table.resume(overwrite)
        try:
            _run(
                Dispatcher(question, points(), record), grid.size - len(table.rows), executor, jobs
            )
        except BrokenExecutor as error:
            kept = f" {out} has {plural(len(table.rows), 'point')}; run the sweep again to resume."
            raise FinimemError(f"the workers were lost ({error}).{kept * bool(out)}") from error
        return table.finish()


def _run(dispatcher: Dispatcher, left: int, executor: Executor | None, jobs: int | None) -> None:
    if executor is not None:
        dispatcher.run_on(executor, 2 * jobs if jobs else _IN_FLIGHT)
        return
    processes = min(usable_cores(jobs), left)
    # A worker of multiprocessing.Pool may not start processes of its own.
    if processes <= 1 or multiprocessing.current_process().daemon:
        dispatcher.run_here()
    else:
        dispatcher.run_on_processes(processes)


def _question(task: str, settings: Mapping[str, Any], given: list[str]) -> Any:
    if task not in QUESTIONS:
        raise unknown_name("task", task, QUESTIONS)
    kind: Any = QUESTIONS[task]
    if len(given) != 1 or given[0] not in kind.takes:
        wanted = " or else ".join(_SUBJECTS[name] for name in kind.takes)
        raise InputError(f"a sweep of {task} takes only {wanted}, at least one")
    for name in settings.keys() - {field.name for field in fields(kind)}:
        raise InputError(f"a sweep of {task} has no setting {name!r}")
    return kind(**settings)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
