"""Which searches run for a request, and how they share its budget.

The row search suits few states and any class. Policy graphs suit many states, long corridors and
sparse rewards, and seed the row search. Each ends at a share of the budget, and passes on what it
does not use.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from finimem.analysis.evaluation import evaluate
from finimem.chains.joint import joint_chain
from finimem.chains.mixing import mixing_time
from finimem.errors import InputError
from finimem.model.arrays import Floats
from finimem.model.controller import Controller
from finimem.model.criterion import Average, Discounted
from finimem.model.memory import AnyMemory, Mealy, Memory, MemoryClass, Moore
from finimem.model.wiring import Wiring
from finimem.proofs.tolerance import allowed_gap, tolerance_for
from finimem.search.beliefs.graph_search import GraphSearch
from finimem.search.finishing import described, renumbered, trimmed, without_twins
from finimem.search.request import Request
from finimem.search.result import Result
from finimem.search.rows.stages import leak_of
from finimem.search.seeds import as_automaton, as_controller, mealy_choices, moore_choices
from finimem.search.within_class import ClassSearch

_LEAST_WORK, _MOST_WORK, _DEFAULT_STARTS = 1.2e9, 6e9, 200
_ANY_WORK = 4e9
_LEAST_SIDE_WORK = 1.5e7
"""What graphs and bounds may spend, however quickly the row search ends."""
_SURROGATE_LEAK = 2e-3
"""Under the average, and over long horizons, policy graphs are made for this patience."""
_MOST_OPTIONS, _MOST_STEP_VALUES = 2_000_000, 20_000_000
_QUICK_PROOF_POLLS = 12


@dataclass(frozen=True, eq=False)
class Found:
    """A rule with its exact score, and its choices if it was found in a wiring."""

    rule: Controller
    score: float
    wiring: Wiring | None = None
    choices: Floats | None = None
    starts: int = 0
    ridge: bool = False


class Planner:
    """Runs searches for one request. Policy graphs and the bound are shared among them."""

    def __init__(self, request: Request, bound: bool) -> None:
        self._request, self._problem, self._budget = request, request.problem, request.budget
        self._is_discounted = isinstance(request.criterion, Discounted)
        self._wants_bound = bound and self._is_discounted
        self._has_graphs = self._has_bound = False
        self._searches: dict[tuple[str, bool], ClassSearch] = {}

    def solve(
        self, memory: Memory, deterministic: bool, prove: bool, initial: Controller | None
    ) -> Result:
        seeds = [] if initial is None else [initial]
        if isinstance(memory, AnyMemory):
            if prove and not self._wants_bound:
                raise InputError("a proof for any memory needs a discount, and the bound")
            self._budget.allowance = self._request.effort * _ANY_WORK
            result = self.result(self._best_of_any(memory, deterministic, seeds), memory)
            return replace(result, class_bound=result.bound if prove else None)
        self._budget.allowance = self.default_work(memory, deterministic)
        if prove:
            return self._proved(memory, deterministic, seeds)
        return self.result(self.best_in(memory, deterministic, 0.98, seeds), memory)

    def default_work(self, memory: MemoryClass, deterministic: bool) -> float:
        search = self._search(memory, deterministic)
        wanted = _DEFAULT_STARTS * search.multistart.start_cost if search else _ANY_WORK
        return self._request.effort * min(max(wanted, _LEAST_WORK), _MOST_WORK)

    def best_in(
        self, memory: MemoryClass, deterministic: bool, end: float, seeds: Sequence[Controller]
    ) -> Found:
        """The best rule of a class by the budget's share `end`; no worse than seeds within it."""
        budget, search = self._budget, self._search(memory, deterministic)
        share, spent = end - budget.share, budget.spent
        size = memory.states if isinstance(memory, Moore | Mealy) else 0
        starts, known = self._sorted_seeds(memory, deterministic, search, seeds)
        n_starts = share * budget.total_work / search.multistart.start_cost if search else 0.0
        if search and (n_starts > 20 or not size):
            search.run(budget.part(0.1 if budget.time_limit else 0.25, end), starts)
            starts = []

        def side(fraction: float, factor: float = 2.0) -> float:
            """The end of a side task: in scale with the row search, if that ended by itself."""
            if budget.time_limit or not (search and search.multistart.is_tired):
                return budget.part(fraction, end)
            work = max(factor * (budget.spent - spent), self._request.effort * _LEAST_SIDE_WORK)
            return min(budget.part(fraction, end), budget.share + work / budget.total_work)

        if size:
            weight = 0.95 if n_starts < 3 else float(np.clip(0.2 + size / 25, 0.3, 0.8))
            weight = weight if isinstance(memory, Moore) or n_starts < 3 else 0.25
            self._graphs.grow(side(0.35 * weight, 1.0), 3 * size + 50)
        self.ensure_bound(side(0.08, 0.5))
        if size:
            self._graphs.fit(size, side(0.85 * weight, 0.5))
            starts += self._graph_seeds(memory, search, known)
        # More states than the graph can use leave nothing for randomness to gain.
        roomy = isinstance(memory, Moore) and known[-1].rule.n_states < 0.7 * size and n_starts < 50
        settled = roomy or n_starts < 0.5 or any(found.score >= self._goal for found in known)
        if search and not (known and settled):
            if starts or not search.multistart.is_tired:
                search.run(end, starts, self._goal)
            best = search.best(min(share, (budget.spent - spent) / budget.total_work * 8))
            found = self._found_in(memory, search.wiring, best.choices)
            known.insert(0, replace(found, starts=best.starts, ridge=best.ridge))
        tie = 1e-10 * abs(known[0].score)
        winner = max(known, key=lambda found: found.score + tie * (found is known[0]))
        budget.record(0.0, winner.score)
        return replace(winner, starts=known[0].starts)

    def best_after(
        self, memory: MemoryClass, deterministic: bool, end: float, earlier: Sequence[Found]
    ) -> Found:
        """Like `best_in`, and exactly no worse than rules of the same family that are no larger."""
        seeds = [found.rule for found in earlier if isinstance(memory, Moore | Mealy)]
        best = self.best_in(memory, deterministic, end, seeds)
        rival = max(earlier, key=lambda found: found.score, default=best)
        return best if best.score >= rival.score else replace(rival, starts=best.starts)

    def prepare(self, size: int, end: float) -> None:
        """Grow the policy graph and tighten the bound, for searches of up to `size` states."""
        if self._wants_bound:
            self._graphs.grow(self._budget.part(0.5, end), 3 * size + 50)
            self.ensure_bound(end)

    def ensure_bound(self, end: float) -> None:
        """Work on the bound until the share `end`, if it is wanted and that is not yet done."""
        if self._wants_bound and not self._has_bound:
            if not self._has_graphs:
                self._graphs.grow(self._budget.part(0.3, end), 100)
            self._graphs.tighten(end)
            self._has_bound = True

    def result(self, found: Found, memory: Memory) -> Result:
        problem, criterion, budget = self._problem, self._request.criterion, self._budget
        bound = max(self._graphs.bound, found.score) if self._has_bound else None
        optimal = bound is not None and bound - found.score <= self._slack(found.score)
        timed_out = budget.interrupted or (budget.time_limit is not None and budget.share > 0.85)
        has_own_terms = not isinstance(memory, Moore | AnyMemory)
        wiring, choices = found.wiring, found.choices
        return Result(
            problem=problem,
            controller=replace(
                found.rule, memory=wiring.spec if wiring and has_own_terms else str(memory)
            ),
            value=problem.sign * found.score,
            criterion=criterion,
            memory=str(memory),
            memory_states=(
                memory.states
                if isinstance(memory, Moore | Mealy)
                else wiring.size
                if wiring and has_own_terms
                else found.rule.n_states
            ),
            status="optimal" if optimal else "time-limit" if timed_out else "local",
            bound=None if bound is None else problem.sign * bound,
            starts=found.starts,
            ridge=found.ridge,
            mixing_time=mixing_time(joint_chain(problem, found.rule))
            if isinstance(criterion, Average)
            else None,
            choices=described(wiring, choices, found.rule)
            if has_own_terms and wiring and choices is not None
            else None,
            seconds=budget.seconds,
        )

    @cached_property
    def _graphs(self) -> GraphSearch:
        request, self._has_graphs = self._request, True
        criterion = request.criterion
        discount = (
            criterion.discount
            if isinstance(criterion, Discounted)
            else 1 - max(leak_of(criterion), _SURROGATE_LEAK)
        )
        return GraphSearch(self._problem, discount, self._is_discounted, self._budget, request.seed)

    def _slack(self, score: float) -> float:
        tolerance = tolerance_for(self._problem, self._request.criterion, deterministic=True)
        return allowed_gap(tolerance, score)

    @property
    def _goal(self) -> float:
        """A score that would be proved optimal."""
        return (
            self._graphs.bound - self._slack(self._graphs.bound) / 2 if self._has_bound else np.inf
        )

    def _search(self, memory: MemoryClass, deterministic: bool) -> ClassSearch | None:
        """The row search of a class; None for a Moore class that only graphs can fill."""
        problem, key = self._problem, (str(memory), deterministic)
        if isinstance(memory, Moore):
            steps = memory.states * problem.n_actions
            options = (
                steps * min(problem.n_observations, len(problem.emission.columns)) * memory.states
            )
            if options > _MOST_OPTIONS or steps * problem.n_states > _MOST_STEP_VALUES:
                return None
        if key not in self._searches:
            self._searches = {
                key: ClassSearch(self._request, memory.wiring(problem), deterministic)
            }
        return self._searches[key]

    def _found(self, rule: Controller) -> Found:
        value = evaluate(self._problem, rule, self._request.criterion).value
        return Found(rule, self._problem.sign * value)

    def _found_in(self, memory: MemoryClass, wiring: Wiring, choices: Floats) -> Found:
        tidy = without_twins if isinstance(memory, Moore) else trimmed
        found = self._found(tidy(self._problem, wiring.controller(choices)))
        return replace(found, wiring=wiring, choices=choices)

    def _sorted_seeds(
        self,
        memory: MemoryClass,
        deterministic: bool,
        search: ClassSearch | None,
        seeds: Sequence[Controller],
    ) -> tuple[list[Floats], list[Found]]:
        """Starts for the row search, and finished rules. Larger seeds go to the policy graph."""
        starts, known = [], []
        for seed in seeds:
            fits = isinstance(memory, Moore) and seed.n_states <= memory.states
            if fits and (seed.is_deterministic or not deterministic):
                known.append(self._found(without_twins(self._problem, seed)))
            try:
                if search:
                    starts.append(search.wiring.choices_of(seed))
                    continue
            except InputError:
                if not isinstance(memory, Moore | Mealy):
                    raise
            self._graphs.adopt(as_automaton(seed))
        return starts, known

    def _graph_seeds(
        self, memory: MemoryClass, search: ClassSearch | None, known: list[Found]
    ) -> list[Floats]:
        """Starts made from the best automata. The one that fits as it is joins `known` too."""
        assert isinstance(memory, Moore | Mealy)
        automaton = self._graphs.best_within(memory.states)
        if isinstance(memory, Moore):
            known.append(
                self._found(without_twins(self._problem, as_controller(self._problem, automaton)))
            )
            return [moore_choices(search.wiring, automaton)] if search else []
        assert search is not None
        starts = [mealy_choices(search.wiring, automaton)]
        known.append(self._found_in(memory, search.wiring, _rounded(search.wiring, starts[0])))
        larger = {
            self._graphs.best_within(min(factor * memory.states, 60)).size for factor in (2, 3, 5)
        }
        for size in sorted(larger):
            if size > memory.states:
                starts.append(mealy_choices(search.wiring, self._graphs.best_within(size)))
        return starts

    def _best_of_any(
        self, memory: AnyMemory, deterministic: bool, seeds: Sequence[Controller]
    ) -> Found:
        budget, problem = self._budget, self._problem
        if isinstance(self._request.criterion, Average) and budget.time_limit is None:
            raise InputError(
                "under the average more memory nearly always helps, so any needs a time limit"
            )
        known = [self._found(seed) for seed in seeds if seed.is_deterministic or not deterministic]
        for seed in seeds:
            self._graphs.adopt(as_automaton(seed))
        end = 0.95 if self._is_discounted else 0.3
        self._graphs.grow(0.8 * end, persistent=self._is_discounted)
        automaton = self._graphs.smallest_near_best(memory.tolerance, end)
        known.append(self._found(renumbered(problem, as_controller(problem, automaton))))
        if self._wants_bound:
            self._graphs.tighten(end)
            self._has_bound = True
        if not self._is_discounted:
            previous: list[Controller] = []
            for turn in count():
                size = max(turn + 1, int(1.4**turn))
                found = self.best_in(Moore(size), deterministic, budget.part(0.25, 0.98), previous)
                known, previous = [*known, found], [found.rule]
                stalled = turn > 4 and found.score <= known[-4].score + memory.tolerance * abs(
                    found.score
                )
                if stalled or not budget.before(0.9):
                    break
        top = max(found.score for found in known)
        near = [
            found for found in known if found.score >= top - memory.tolerance * abs(top) - 1e-15
        ]
        return min(near, key=lambda found: (found.rule.n_states, -found.score))

    def _proved(
        self, memory: MemoryClass, deterministic: bool, seeds: Sequence[Controller]
    ) -> Result:
        """Try a quick proof from the first rule found; if it fails, search well and go on."""
        from finimem.proofs.proving import prove

        budget, problem = self._budget, self._problem
        search = self._search(memory, deterministic)
        wiring = search.wiring if search else memory.wiring(problem)

        def attempt(found: Found, keep_going: Callable[[], bool]) -> tuple[Found, float, bool]:
            choices = wiring.choices_of(found.rule) if found.choices is None else found.choices
            proof = prove(
                problem,
                wiring,
                self._request.criterion,
                _rounded(wiring, choices) if deterministic else choices,
                deterministic=deterministic,
                keep_going=keep_going,
            )
            better = self._found_in(memory, wiring, np.array(proof.choices))
            if better.score > found.score + 1e-10 * abs(found.score):
                found = replace(better, starts=found.starts)
            return found, problem.sign * proof.bound, proof.closed

        closed, bound = False, np.inf
        if search and deterministic and not seeds:
            search.run(budget.share)
            polls = count()
            found = replace(
                self._found_in(memory, wiring, search.best().choices),
                starts=search.multistart.starts,
            )
            found, bound, closed = attempt(
                found, lambda: next(polls) < _QUICK_PROOF_POLLS and budget.before(0.2)
            )
            seeds = [found.rule]
        if closed:
            self.ensure_bound(budget.share + _LEAST_SIDE_WORK / budget.total_work)
        else:
            work = self.default_work(memory, deterministic)
            end = budget.part(0.25) if budget.time_limit else 0.98
            end = min(end, budget.share + work / budget.total_work)
            found = self.best_in(memory, deterministic, end, seeds)
            found, later, closed = attempt(found, lambda: not budget.stop[0])
            bound = min(bound, later)
        result = self.result(found, memory)
        if result.bound is not None:
            bound = min(bound, problem.sign * result.bound)
        status = "optimal" if closed else result.status
        return replace(result, class_bound=problem.sign * max(bound, found.score), status=status)


def _rounded(wiring: Wiring, choices: Floats) -> Floats:
    """Each free row's likeliest option for certain."""
    order = np.lexsort((-choices, wiring.choice_row))
    rounded = np.zeros(len(choices))
    rounded[order[wiring.row_starts[:-1]]] = 1
    return np.where(np.isnan(wiring.fixed), rounded, wiring.fixed)
