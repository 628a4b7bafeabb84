"""Value against memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from finimem import limits
from finimem.display import Displayed
from finimem.errors import InputError, unknown_name
from finimem.model.arguments import require_kind
from finimem.model.criterion import Criterion
from finimem.model.memory import Mealy, MemoryClass, Moore, Window
from finimem.model.problem import Problem
from finimem.model.windows import longest_window
from finimem.search.result import Progress, Result

Family = Literal["moore", "mealy", "window"]
_FAMILIES: dict[str, Callable[[int], MemoryClass]] = {
    "moore": Moore,
    "mealy": Mealy,
    "window": Window,
}
_DEFAULT_SIZE, _DEFAULT_WINDOWS = 8, 2000
_WORK_SHARE = 0.2
"""Of what separate searches would spend, since each size starts from the one before."""


@dataclass(frozen=True)
class Frontier(Displayed):
    """The best rules found for each size from 1 up. Values never get worse as memory grows.

    Attributes:
        points: With random choices allowed, unless only deterministic rules were asked for.
        bound: No rule of any memory does better. It needs a discount, or a horizon of up to 200
            steps on a problem that is not large; otherwise it is None.
        interrupted: Whether Ctrl-C cut the last size's search short, and left out any larger.
    """

    points: tuple[Result, ...]
    deterministic_points: tuple[Result, ...]
    bound: float | None
    interrupted: bool = False

    def smallest_within(self, share: float = 0.01) -> Result:
        """The smallest rule whose value is within this share of the best one found."""
        if not 0 <= share < 1:
            raise InputError(f"the share must be in [0, 1), not {share}")
        best = self.points[-1].value
        return next(p for p in self.points if abs(p.value - best) <= (share + 1e-12) * abs(best))


def largest_size(problem: Problem, family: Family, up_to: int | None) -> int:
    """`up_to`, checked, or else the default for this family on this problem."""
    if family not in _FAMILIES:
        raise unknown_name("family", family, _FAMILIES)
    if family != "window":
        size = _DEFAULT_SIZE if up_to is None else up_to
        return limits.require_count(size, "up_to", most=limits.FRONTIER_SIZES)
    if up_to is None:
        return max(longest_window(problem, _DEFAULT_SIZE, _DEFAULT_WINDOWS), 1)
    up_to = limits.require_count(up_to, "up_to")
    longest = longest_window(problem, min(up_to, limits.WINDOW_LENGTH), limits.WINDOWS)
    if longest < up_to:
        raise InputError(
            f"window:{up_to} is past the limits on windows; the longest that fits {problem.name} "
            f"is window:{longest}"
            + (f" (--up-to {longest}; in Python, up_to={longest})" if longest else "")
        )
    return up_to


def frontier(
    problem: Problem,
    criterion: Criterion | None = None,
    *,
    up_to: int | None = None,
    family: Family = "moore",
    deterministic: bool = False,
    time_limit: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    effort: float = 1.0,
    progress: Callable[[Progress], None] | None = None,
) -> Frontier:
    """The best value for each number of states, or window length, up to `up_to`.

    Each search starts from the smaller and the deterministic winners, and all share one policy
    graph and one bound. `time_limit` is for the whole; the other settings are those of `solve`.
    By default `up_to` is 8, or for windows the longest up to 8 that gives at most 2,000 of them.
    """
    require_kind(problem, Problem, "problem")
    up_to = largest_size(problem, family, up_to)
    classes = [_FAMILIES[family](size) for size in range(1, up_to + 1)]

    from finimem.search.found import Found
    from finimem.search.planning import Planner
    from finimem.search.request import checked_request

    request = checked_request(problem, criterion, time_limit, seed, jobs, effort, None, progress)
    planner, budget = Planner(request, bound=True), request.budget
    kinds = (True,) if deterministic else (True, False)

    def best_after(memory: MemoryClass, kind: bool, end: float, earlier: list[Found]) -> Found:
        # A window's states mean other things at another length; the planner translates them.
        seeds = [found.rule for found in earlier if family != "window"]
        own = planner.best_in(memory, kind, end, seeds)
        return replace(max([own, *earlier], key=lambda f: f.score), class_size=own.class_size)

    def search() -> Frontier:
        budget.allowance = (
            _WORK_SHARE * planner.default_work(classes[-1], False) * up_to * len(kinds)
        )
        if planner.graphs.wants_bound:
            planner.graphs.exact.grow(0.08, up_to, spare=2 * up_to + 50)
            planner.graphs.ensure_bound(0.15)
        weight_left = sum(size + 2 for size in range(up_to)) * len(kinds)
        found: dict[bool, list[Found]] = {kind: [] for kind in kinds}
        for size, memory in enumerate(classes):
            for kind in kinds:
                earlier = found[kind][-1:] + ([] if kind else found[True][-1:])
                end = budget.part((size + 2) / weight_left, 0.98)
                found[kind].append(best_after(memory, kind, end, earlier))
                weight_left -= size + 2
            if budget.interrupted:
                break
        interrupted = budget.interrupted
        points = {kind: tuple(map(planner.result, found[kind], classes)) for kind in kinds}
        return Frontier(points[kinds[-1]], points[True], points[True][-1].bound, interrupted)

    return budget.run(search)
