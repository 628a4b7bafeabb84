"""One self-contained page on a problem: what memory buys, and which rule to use."""

import math
import os
import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.metadata import version

from finimem.errors import FinimemError
from finimem.formats.files import PathLike, write_atomically
from finimem.limits import require_count, require_in
from finimem.loading import Source, check_output, load_problem
from finimem.model.arguments import require_kind
from finimem.model.criterion import Average, Criterion, Discounted
from finimem.model.problem import Problem
from finimem.search.result import Result
from finimem.studies.consistency import consistency
from finimem.studies.frontier import Family, Frontier, frontier, largest_size
from finimem.views.listing import Listing
from finimem.views.notebook import blocks
from finimem.views.pages import Block, page
from finimem.views.result_table import value_name
from finimem.views.text import gap_text, value_text

_RESTART = (
    "In each memory state, take the belief there as the prior and solve afresh. Is the rule's "
    "action a best first action? The command finimem consistency has two further tests."
)
_FRONTIER_SHARE = 0.7


@dataclass(frozen=True)
class _Settings:
    """All that decides the page, apart from the problem and the criterion."""

    up_to: int
    family: Family
    deterministic: bool
    within: float
    seed: int
    effort: float
    time_limit: float | None


def save_report(
    problem: Problem | Source,
    path: PathLike,
    criterion: Criterion | None = None,
    *,
    up_to: int | None = None,
    family: Family = "moore",
    deterministic: bool = False,
    within: float = 0.01,
    seed: int = 0,
    effort: float = 1.0,
    time_limit: float | None = None,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Result:
    """Write the report as one HTML file, and return the rule that it recommends.

    Args:
        problem: A file or a catalogue entry, from which the page can give the command that
            reproduces it; or a `Problem`, for which it gives this call.
        up_to, family: The sizes and the kind of memory on the frontier.
        within: The recommended rule is the smallest within this share of the best found.
        time_limit: Seconds to share among all the searches, instead of a fixed amount of work.
        progress: Called with the share that is done.
    """
    require_in("within", within, 0, 1, "[)")
    if time_limit is not None:
        require_in("the time limit", time_limit, 0, math.inf, "()")
    require_kind(problem, Problem | str | os.PathLike, "problem")
    require_kind(path, str | os.PathLike, "path")
    check_output(path, "html", problem)
    model = problem if isinstance(problem, Problem) else load_problem(problem)
    chosen = model.criterion_or_own(criterion)
    up_to, seed = largest_size(model, family, up_to), require_count(seed, "seed", least=0)
    settings = _Settings(up_to, family, deterministic, within, seed, effort, time_limit)
    advance = progress or (lambda share: None)
    found = frontier(
        model,
        chosen,
        up_to=up_to,
        family=family,
        deterministic=deterministic,
        seed=seed,
        effort=effort,
        jobs=jobs,
        time_limit=time_limit and time_limit * _FRONTIER_SHARE,
        progress=lambda state: advance(_FRONTIER_SHARE * state.share),
    )
    best = found.smallest_within(within)
    verdicts = _consistency_blocks(
        best, settings, jobs, lambda share: advance(_FRONTIER_SHARE + (1 - _FRONTIER_SHARE) * share)
    )
    sections = {
        "What memory buys": blocks(found),
        "The recommended rule": blocks(best),
        "The gap to full memory": _gap_blocks(best, found),
        "Would its owner stick to it?": verdicts,
        "The problem": blocks(model),
    }
    timing = " With a time limit, the rules found depend on the machine's speed."
    text = page(
        "report.html",
        title=model.name,
        summary=_summary(best, found, within),
        sections=sections,
        command=_command(problem, path, criterion, settings),
        provenance=f"Made by finimem {version('finimem')}." + timing * bool(time_limit),
    )
    write_atomically(path, text)
    return best


def _summary(best: Result, found: Frontier, within: float) -> str:
    kind = "deterministic" if best.deterministic else "random"
    text = (
        f"Recommended: a {kind} rule in {best.memory}, with a {value_name(best)} of "
        f"{best.value:.6g} ({best.criterion}). It is the smallest within {within * 100:g}% of the "
        f"best found up to {found.points[-1].memory}."
    )
    if found.bound is None:
        return text
    return f"{text} Unlimited memory could gain at most {gap_text(best.value, found.bound)}."


def _gap_blocks(best: Result, found: Frontier) -> list[Block]:
    largest = found.points[-1]
    rows = [
        (f"recommended, {best.memory}", value_text(best.value)),
        (f"best found, up to {largest.memory}", value_text(largest.value)),
    ]
    if found.bound is None:
        note = "The bound for any memory needs a discount, or a short horizon on a small problem."
        return [Listing((), rows, [note])]
    rows.append(("bound for any memory", value_text(found.bound)))
    rows.append(("gap", f"at most {gap_text(best.value, found.bound)}"))
    note = "The optimum with full memory lies between the best found and the bound."
    return [Listing((), rows, [note])]


def _consistency_blocks(
    best: Result, settings: _Settings, jobs: int | None, progress: Callable[[float], None]
) -> list[Block]:
    try:
        verdict = consistency(
            best.problem,
            best.controller,
            best.criterion,
            deterministic=settings.deterministic,
            seed=settings.seed,
            effort=settings.effort,
            time_limit=settings.time_limit and settings.time_limit * (1 - _FRONTIER_SHARE),
            jobs=jobs,
            progress=progress,
        )
    except FinimemError as error:  # The rest of the page is still worth having.
        return [_RESTART, f"The test could not be made: {error}"]
    return [_RESTART, *blocks(verdict)]


def _command(
    problem: Problem | Source, path: PathLike, criterion: Criterion | None, settings: _Settings
) -> str:
    given = {
        name: value
        for name, value in asdict(settings).items()
        if value is not None and value is not False
    }
    if isinstance(problem, Problem):
        listed = [repr(str(path)), *([f"finimem.{criterion!r}"] if criterion else [])]
        listed += [f"{name}={value!r}" for name, value in given.items()]
        return f"finimem.save_report(problem, {', '.join(listed)})"
    if isinstance(criterion, Discounted):
        given["discount"] = criterion.discount
    elif criterion and not isinstance(criterion, Average):
        given |= {"horizon": criterion.steps, "discount": criterion.discount}
    words = ["finimem", "report", str(problem), "--out", str(path)]
    for name, value in given.items():
        words += [f"--{name.replace('_', '-')}"] + [str(value)] * (value is not True)
    return shlex.join(words + ["--average"] * isinstance(criterion, Average))
