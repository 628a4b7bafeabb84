"""Would a rule's owner stick to it? Three tests, at every memory state that occurs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np

from finimem.analysis.beliefs import Visits, Weighting, memory_visits
from finimem.errors import InputError, unknown_name
from finimem.limits import require_in
from finimem.model.arguments import require_kind
from finimem.model.arrays import SUM_TOLERANCE, Floats
from finimem.model.controller import Controller
from finimem.model.criterion import Average, Criterion, Discounted, Horizon, total_weight
from finimem.model.hidden_clock import with_hidden_clock, without_clock
from finimem.model.memory import AnyMemory, Memory, Moore, moore_wiring, parse_memory
from finimem.model.names import Names
from finimem.model.problem import Problem
from finimem.model.wiring import Wiring
from finimem.search.afresh import Rethinker, UnboundedRethinker, first_action
from finimem.search.result import Result
from finimem.search.solving import solve
from finimem.studies.consistency_report import Consistency, StateVerdict, Test

TOLERANCE = 1e-6
"""A gain below this share of the range of one step's payoffs is a tie."""
SEARCHED_AVERAGE_TOLERANCE = 1e-3
"""The same for a search under the average criterion, whose supremum is only approached."""
_VALUE_ERROR = 1e-10
_VISITS_ERROR = 2e-7
"""Twice what an evaluation may err by on the 100 visits of a discount of 0.99."""

Solver = Callable[..., Result]


def consistency(
    problem: Problem,
    rule: Controller,
    criterion: Criterion | None = None,
    *,
    test: Test = "restart",
    beliefs: Weighting = "limit",
    memory: str | Memory | None = None,
    deterministic: bool = False,
    tolerance: float | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    effort: float = 1.0,
    progress: Callable[[float], None] | None = None,
) -> Consistency:
    """Test a rule at each memory state that occurs, with the consistent belief there. Ties pass.

    Args:
        test: "restart" (Li and Majumdar): solve afresh with the belief as the prior; is the
            prescribed action an optimal first one? "replan" (Piccione and Rubinstein): from this
            memory state, would another whole rule do better? "one-step" (Aumann, Hart and Perry):
            would changing this one action, or this one update of the memory, do better?
        beliefs: "limit" weighs all visits equally, as the chance of termination goes to 0;
            "discounted" weighs them by the discount.
        memory: The class of the alternatives. By default it is the rule's own or, if it has none,
            the Moore class of its size.
        deterministic: Solve afresh among deterministic rules only.
        tolerance: The largest gain that is a tie, as a share of the range of one step's payoffs.
        time_limit: Seconds to share among the searches, instead of a fixed amount of work.
        seed, jobs, effort: As for `solve`.
        progress: Called with the share of the memory states done.
    """
    require_kind(problem, Problem, "problem")
    require_kind(rule, Controller, "rule")
    check_test(test, beliefs)
    criterion, rule = problem.criterion_or_own(criterion), rule.fitted_to(problem)
    if deterministic and test != "one-step" and not rule.is_deterministic:
        raise InputError("the rule is random, so it cannot be tested among deterministic rules")
    require_in("effort", effort, 0, np.inf, "()")
    if time_limit is not None:
        require_in("the time limit", time_limit, 0, np.inf, "()")
    tie = _largest_tie(problem, criterion, test, tolerance)
    case = _Case(problem, rule, criterion, test, beliefs, tie)
    alternatives = _alternatives(case, memory)
    if test == "one-step":
        return _one_step(case, alternatives, is_own=memory is None)

    settings: dict[str, Any] = {"deterministic": deterministic, "seed": seed, "jobs": jobs}
    if time_limit is not None:
        searches = max(len(case.visits), 1) * (2 if test == "restart" else 1)
        settings["time_limit"] = time_limit / searches
    solver = partial(solve, criterion=case.remaining, bound=False, effort=effort, **settings)
    return _afresh(case, alternatives, solver, progress or (lambda share: None))


def check_test(test: str, beliefs: str) -> None:
    for kind, given, known in (("test", test, Test), ("kind of belief", beliefs, Weighting)):
        if given not in get_args(known):
            raise unknown_name(kind, given, get_args(known))


@dataclass(frozen=True)
class _Case:
    """One question. Replanning and deviating leave a horizon running, so it joins the state."""

    problem: Problem
    rule: Controller
    criterion: Criterion
    test: Test
    beliefs: Weighting
    tie: float

    @cached_property
    def timed(self) -> Problem:
        if isinstance(self.criterion, Horizon) and self.test != "restart":
            return with_hidden_clock(self.problem, self.criterion.steps)
        return self.problem

    @cached_property
    def endless(self) -> Discounted | Average:
        """The criterion without its horizon. Where a problem ends, the bias is its total."""
        if isinstance(self.criterion, Average) or self.criterion.discount == 1:
            return Average()
        return Discounted(self.criterion.discount)

    @property
    def remaining(self) -> Criterion:
        """The criterion for a search on `timed`."""
        is_timed = self.timed is not self.problem
        return self.endless if is_timed and self.endless != Average() else self.criterion

    @cached_property
    def visits(self) -> dict[int, Visits]:
        criterion = self.criterion if self.timed is self.problem else self.endless
        return memory_visits(self.timed, self.rule, criterion, self.beliefs)

    @cached_property
    def _all_visits(self) -> Visits:
        visits = self.visits.values()
        return Visits(*np.sum([(each.lasting, each.passing) for each in visits], axis=0))

    def verdict(self, visits: Visits, gain: float | None, **parts: Any) -> StateVerdict:
        passes = gain is not None and gain <= self.tie
        if passes:
            parts |= {"preferred": parts["prescribed"], "better_rule": None}
        counted = visits.lasting if self._all_visits.is_lasting else visits.passing
        return StateVerdict(
            frequency=float(counted.sum() / self._all_visits.leading.sum()),
            visits=None if visits.is_lasting else float(visits.passing.sum()),
            belief=_by_name(self.problem.states, without_clock(visits.belief, self.problem)),
            gain=gain,
            consistent=passes,
            **parts,
        )

    def report(
        self, states: list[StateVerdict], memory: str, local: bool, notes: list[str]
    ) -> Consistency:
        settings = (self.test, self.beliefs, memory, self.criterion, self.tie)
        return Consistency(tuple(states), *settings, local, tuple(notes))


def _rethinker(case: _Case, memory: Memory, solver: Solver) -> Rethinker | UnboundedRethinker:
    if isinstance(memory, AnyMemory):
        return UnboundedRethinker(memory, solver)
    # One wiring, for a prior that covers every belief, keeps all of a shaped class's names valid.
    problem = case.problem
    priors = [without_clock(visits.belief, problem) for visits in case.visits.values()]
    covering = problem.starting_from(np.mean([problem.start, *priors], axis=0))
    return Rethinker(memory, memory.wiring(covering), case.rule, solver)


def _afresh(
    case: _Case, memory: Memory, solver: Solver, progress: Callable[[float], None]
) -> Consistency:
    rule = case.rule
    rethinker, states = _rethinker(case, memory, solver), []
    rethink = rethinker.restart if case.test == "restart" else rethinker.replan
    for state, visits in case.visits.items():
        onward = rule.starting_at(state)
        best, gain = rethink(case.timed.starting_from(visits.belief), onward)
        states.append(
            case.verdict(
                visits,
                gain,
                state=rule.states[state],
                kind="action",
                prescribed=_by_name(rule.actions, first_action(onward)),
                preferred=_by_name(rule.actions, first_action(best.controller)),
                better_rule=best.controller,
            )
        )
        progress(len(states) / len(case.visits))
    # A better whole rule is a witness, whatever else the search missed.
    if case.test == "replan" and not all(state.consistent for state in states):
        note = "Each gain is that of a real rule. A local search found it, so more may be possible."
        return case.report(states, str(memory), False, [note])
    note = "The verdict rests on local searches, which can miss the best rule."
    return case.report(states, str(memory), True, [note])


def _one_step(case: _Case, memory: Memory, is_own: bool) -> Consistency:
    from finimem.analysis.deviations import deviations

    problem, rule, notes = case.problem, case.rule, []
    if not isinstance(memory, Moore | AnyMemory):
        wiring = memory.wiring(problem)
        if not _is_member(rule, wiring, problem):
            if not is_own:
                raise InputError(
                    f"the one-step test needs a rule of the class {memory}; this is not"
                )
            notes.append(f"On this problem the rule is not of its saved class, {memory}.")
            memory = Moore(rule.n_states)
    if isinstance(memory, Moore | AnyMemory):
        # The rule's own states, under their own names, are all that one change can lead to.
        wiring = moore_wiring(problem, rule.states, str(Moore(rule.n_states)))
        rule = rule.starting_at(0)
    stated, position = wiring.stated_choices(rule), wiring.memories_of(rule)
    if np.isnan(stated[wiring.option_choice[: wiring.option_starts[wiring.n_memories]]]).any():
        notes.append("In memory states that the rule does not have, it is taken to act uniformly.")
    visits = {position[state]: weights for state, weights in case.visits.items()}
    states = []
    for found in deviations(case.timed, wiring, stated, visits, case.endless, case.tie):
        names, acts = wiring.option_names(found.place), found.place < wiring.n_memories
        if acts or len(names) > 1:
            is_frozen = not wiring.is_free[wiring.place_row[found.place]]
            verdict = case.verdict(
                found.visits,
                0.0 if is_frozen else max(float(found.advantages[found.best]), 0.0),
                state=wiring.place_name(found.place),
                kind="action" if acts else "update",
                prescribed=_by_name(names, found.chances),
                preferred={names[found.best]: 1.0},
                advantages=dict(zip(names, (found.advantages + 0.0).tolist(), strict=True)),
            )
            states.append(verdict)
    return case.report(states, wiring.spec, False, notes)


def _is_member(rule: Controller, wiring: Wiring, problem: Problem) -> bool:
    """Whether the class's reading of the rule acts alike, and meets the same states as often."""
    try:
        position = wiring.memories_of(rule)
    except InputError:
        return False
    reading = wiring.controller(wiring.choices_of(rule))
    own, read = (memory_visits(problem, r, Discounted(0.99), "discounted") for r in (rule, reading))
    act, read_act = rule.act.to_dense(), reading.act.to_dense()
    return all(
        position[state] in read
        and np.allclose(visits.passing, read[position[state]].passing, rtol=0, atol=_VISITS_ERROR)
        and np.allclose(act[state], read_act[position[state]], rtol=0, atol=SUM_TOLERANCE)
        for state, visits in own.items()
    )


def _alternatives(case: _Case, memory: str | Memory | None) -> Memory:
    own_states = Moore(case.rule.n_states)
    chosen = parse_memory((case.rule.memory or own_states) if memory is None else memory)
    if isinstance(chosen, AnyMemory) and isinstance(case.criterion, Average):
        # Without a discount more memory can always do better, so a search would have no end.
        if memory is not None and case.test != "one-step":
            raise InputError("under the average criterion, give a class with a size, not any")
        return own_states
    return chosen


def _largest_tie(problem: Problem, criterion: Criterion, test: Test, share: float | None) -> float:
    if share is None:
        is_rough = isinstance(criterion, Average) and test != "one-step"
        share = SEARCHED_AVERAGE_TOLERANCE if is_rough else TOLERANCE
    require_in("tolerance", share, 0, 1, "[)")
    rounding = _VALUE_ERROR * total_weight(criterion) * abs(problem.reward).max()
    return float(share * np.ptp(problem.reward) + rounding)


def _by_name(names: Names, chances: Floats) -> Mapping[str, float]:
    return {names[index]: float(chances[index]) for index in np.flatnonzero(chances)}
