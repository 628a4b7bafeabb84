"""finimem's objects as HTML, for Jupyter and for the report."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from functools import singledispatch

import numpy as np

from finimem.analysis.evaluation import Breakdown
from finimem.analysis.simulation import Simulation
from finimem.display import plural
from finimem.model.clocked import ClockedRule
from finimem.model.controller import Controller
from finimem.model.names import is_counted
from finimem.model.problem import Problem
from finimem.search.result import Result
from finimem.studies.consistency_report import Consistency
from finimem.studies.frontier import Frontier
from finimem.studies.sweeps.table import Sweep
from finimem.views.breakdowns import breakdown_listing
from finimem.views.consistency_table import consistency_headline, consistency_listing
from finimem.views.diagram import diagram_svg
from finimem.views.frontier_table import frontier_listing
from finimem.views.listing import Listing
from finimem.views.pages import Block, Picture, page
from finimem.views.result_table import result_facts, result_rule
from finimem.views.rule_graph import RuleGraph, rule_graph
from finimem.views.rule_table import rule_listing
from finimem.views.simulations import simulation_facts
from finimem.views.text import names_text, short_lottery_text, value_text

_ROWS = 20
_CLOCKED_TABLES = 8


def html(thing: object) -> str:
    """A problem, a rule or any result as an HTML fragment that needs no script and no file."""
    return page("fragment.html", blocks=blocks(thing))


@singledispatch
def blocks(thing: object) -> list[Block]:
    """What to show of an object. A record with no display of its own shows its fields."""
    if not is_dataclass(thing):
        raise TypeError(f"finimem has no display for {type(thing).__name__}")
    shown = [(part.name, getattr(thing, part.name)) for part in fields(thing) if part.repr]
    return [Listing((), [(name.replace("_", " "), _text(value)) for name, value in shown])]


@blocks.register
def _problem(problem: Problem) -> list[Block]:
    def counted(names: tuple[str, ...]) -> str:
        return f"{len(names):,}" if is_counted(names) else names_text(names, 12)

    start = {problem.states[s]: float(problem.start[s]) for s in np.flatnonzero(problem.start)}
    low, high = problem.reward.min(), problem.reward.max()
    rows = [
        ("problem", problem.name),
        ("states", counted(problem.states)),
        ("actions", counted(problem.actions)),
        ("observations", counted(problem.observations)),
        ("start", short_lottery_text(start)),
        ("terminal", names_text(problem.terminal)),
        ("costs" if problem.costs else "payoffs", f"from {low:g} to {high:g} a step, on average"),
        ("own criterion", str(problem.criterion or "none")),
    ]
    return [Listing((), [row for row in rows if row[1]])]


@blocks.register
def _controller(controller: Controller) -> list[Block]:
    return [
        repr(controller)[1:-1],
        _diagram(diagram_svg(controller)),
        rule_listing(rule_graph(controller)),
    ]


@blocks.register
def _clocked(rule: ClockedRule) -> list[Block]:
    shown: list[Block] = [repr(rule)[1:-1]]
    for name, table in list(rule.tables.items())[:_CLOCKED_TABLES]:
        graph = rule_graph(table)
        nodes = tuple(replace(node, start=0.0) for node in graph.nodes)
        shown += [f"Table {name}", rule_listing(RuleGraph(nodes, graph.notes))]
    return shown + ["The other tables are left out."] * (len(rule.tables) > _CLOCKED_TABLES)


@blocks.register
def _result(result: Result) -> list[Block]:
    diagram = diagram_svg(result.controller, result.problem, result.criterion)
    return [result_facts(result), _diagram(diagram), *result_rule(result)]


@blocks.register
def _frontier(frontier: Frontier) -> list[Block]:
    from finimem.views.figures import detached_axes, plot_svg
    from finimem.views.plots import plot_frontier

    plot = plot_svg(plot_frontier(frontier, ax=detached_axes()))
    return [Picture(plot, "Value against memory"), frontier_listing(frontier)]


@blocks.register
def _consistency(found: Consistency) -> list[Block]:
    return [f"Verdict: {consistency_headline(found)}", consistency_listing(found)]


@blocks.register
def _breakdown(found: Breakdown) -> list[Block]:
    return [breakdown_listing({"": found})]


@blocks.register
def _simulation(run: Simulation) -> list[Block]:
    from finimem.views.figures import detached_axes, plot_svg
    from finimem.views.plots import plot_learning_curves

    curve = plot_svg(plot_learning_curves(run, ax=detached_axes()))
    return [simulation_facts(run), Picture(curve, "The learning curve")]


@blocks.register
def _sweep(sweep: Sweep) -> list[Block]:
    rows = [[_text(cell) for cell in row.values()] for row in sweep.rows[:_ROWS]]
    note = f"{len(rows)} of {plural(len(sweep.rows), 'point')}; {len(sweep.failures):,} failed."
    return [Listing(sweep.columns, rows, [note]).without_empty_columns()]


def _diagram(svg: str) -> Picture:
    return Picture(svg, "The state diagram of the rule in the table below")


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return names_text(tuple(f"{name}: {_text(item)}" for name, item in value.items()))
    if isinstance(value, tuple | list):
        return names_text(tuple(map(_text, value)))
    return value_text(value) if isinstance(value, float) else "" if value is None else str(value)
