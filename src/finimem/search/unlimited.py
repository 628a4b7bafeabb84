"""The class `any`: the smallest rule that is nearly as good as the best of any size."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from finimem.errors import InputError
from finimem.model.controller import Controller
from finimem.model.criterion import Average, Discounted
from finimem.model.memory import AnyMemory, Mealy, Moore
from finimem.search.beliefs.graph_search import GraphSearch
from finimem.search.campaign import best_of_one_state
from finimem.search.finishing import renumbered
from finimem.search.found import Found, scored
from finimem.search.planning import GRAPH_WORK, Planner
from finimem.search.result import Result
from finimem.search.seeds import as_automaton, as_controller

_MOST_REACTIONS = 200
"""Observations up to which a rule that reacts to the latest one stands in for a slow graph."""
_MOST_PATIENT = 0.9999
"""Past this discount, a graph's iterations may not converge."""
_IDLE_SIZES = 3
"""Sizes in a row that gain nothing, after which larger ones are not tried."""


def solve_any(
    planner: Planner,
    memory: AnyMemory,
    deterministic: bool,
    prove: bool,
    seeds: Sequence[Controller],
) -> Result:
    request, problem, budget = planner.request, planner.request.problem, planner.request.budget
    graphs, criterion = planner.graphs, request.criterion
    if prove and not graphs.wants_bound:
        raise InputError(
            "a proof for any memory is the bound, which needs a discount below 1 or a short horizon"
        )
    if isinstance(criterion, Average) and budget.time_limit is None:
        raise InputError("on average more memory nearly always helps, so any needs a time limit")
    budget.allowance = request.effort * GRAPH_WORK
    known = [scored(request, seed) for seed in seeds if seed.is_deterministic or not deterministic]
    given = max((found.score for found in known), default=-math.inf)
    for seed in seeds:
        graphs.stationary.adopt(as_automaton(seed))

    def from_graph(search: GraphSearch, end: float, persistent: bool) -> Found:
        search.grow(budget.part(0.8, end), persistent=persistent)
        automaton = search.smallest_near_best(memory.tolerance, end)
        return scored(request, renumbered(problem, as_controller(problem, automaton)))

    if graphs.stationary.is_sluggish and problem.n_observations <= _MOST_REACTIONS:
        reactive = best_of_one_state(request, graphs, Mealy, deterministic, budget.part(0.3))
        known.append(scored(request, renumbered(problem, reactive.rule)))
    graphs_suffice = isinstance(criterion, Discounted) and criterion.discount <= _MOST_PATIENT
    if graphs.can_bound:
        end = 0.96 if graphs_suffice else 0.5
        known.append(from_graph(graphs.exact, end, persistent=True))
        graphs.ensure_bound(end)
    if not (graphs_suffice or (graphs.can_bound and graphs.exact.is_closed())):
        if not isinstance(criterion, Discounted):
            known.append(from_graph(graphs.stationary, budget.part(0.3), persistent=False))
        known += _ever_larger(planner, memory.tolerance, deterministic)

    top = max(found.score for found in known)
    near = [f for f in known if f.score >= max(given, top - memory.tolerance * abs(top))]
    result = planner.result(min(near, key=lambda f: (f.rule.n_states, -f.score)), memory)
    return replace(result, class_bound=result.bound if prove else None)


def _ever_larger(planner: Planner, tolerance: float, deterministic: bool) -> list[Found]:
    """One size after another, for criteria that graphs do not suit."""
    budget = planner.request.budget
    found: list[Found] = []
    for turn in count():
        memory, seeds = Moore(max(turn + 1, int(1.4**turn))), [last.rule for last in found[-1:]]
        found.append(planner.best_in(memory, deterministic, budget.part(0.2, 0.98), seeds))
        gain = found[-1].score - found[max(turn - _IDLE_SIZES, 0)].score
        idle = turn > _IDLE_SIZES and gain <= tolerance * abs(found[-1].score)
        if idle or not budget.before(0.9):
            break
    return found
