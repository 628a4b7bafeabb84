"""A rule as a state diagram."""

import html
import math
import textwrap
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from finimem.errors import InputError
from finimem.formats.exports import PICTURES
from finimem.formats.files import PathLike, suffix_of, write_atomically
from finimem.model.arguments import require_kind
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem
from finimem.views.graphviz import layout, rendered
from finimem.views.mealy_graph import mealy_graph
from finimem.views.rule_graph import Node, RuleGraph, fitted_with_visits, moore_graph
from finimem.views.text import names_text, printable, probability_text, share_text

_ARROWS = 60
"""More arrows than this cannot be followed by eye, so the rarer moves are written in the boxes."""
_ARROWS_A_STATE = 4
"""Past this, arrows run through the labels of loops, so those are written in the boxes."""
_LINES = 16
_LINE_LENGTH = 28
_LONGEST_TEXT = 600
_FONT = "Helvetica,Arial,sans-serif"
_GREY = "#4a5560"
_DARKEST = (0x7F, 0xB3, 0xE0)
_PAGE_WIDTH, _PAGE_ASPECT = 1000, 1.2


def save_diagram(
    controller: Controller,
    path: PathLike,
    *,
    problem: Problem | None = None,
    criterion: Criterion | None = None,
    to: str | None = None,
) -> None:
    """Write the state diagram as svg, png, pdf or dot: `to`, or else the suffix of `path`.

    With a problem, states are shaded by how often they occur under the criterion, and what cannot
    occur is left out. Past 30 states, it shows the most visited and a note. A rule from a
    Mealy class is drawn on its own states, with the actions on the arrows.
    """
    require_kind(controller, Controller, "controller")
    kind = to or suffix_of(path).lstrip(".")
    if kind not in PICTURES:
        raise InputError(f"cannot draw {path} as {kind!r}; expected one of {', '.join(PICTURES)}")
    source = _fitted_dot(_graph(controller, problem, criterion))
    write_atomically(path, source if kind == "dot" else rendered(source, kind), kind)


def diagram_svg(
    controller: Controller, problem: Problem | None = None, criterion: Criterion | None = None
) -> str:
    """The state diagram as an `<svg>` element, to save or to put in a page."""
    document = rendered(_fitted_dot(_graph(controller, problem, criterion)), "svg").decode()
    return document[document.index("<svg") :]


def _graph(
    controller: Controller, problem: Problem | None, criterion: Criterion | None
) -> RuleGraph:
    rule, visits = fitted_with_visits(controller, problem, criterion)
    return (not rule.verdicts and mealy_graph(rule, visits)) or moore_graph(rule, visits)


@dataclass
class _Edge:
    """Every move from one state to another."""

    cases: list[str] = field(default_factory=list)
    traffic: float = 0.0
    is_certain: bool = False


def _edges(node: Node) -> dict[str, _Edge]:
    edges: dict[str, _Edge] = defaultdict(_Edge)
    for move in node.moves:
        for target, chance in move.targets.items():
            edge, certain = edges[target], len(move.targets) == 1 and chance > 1 - 1e-15
            odds = "" if certain else f" ({probability_text(chance)})"
            edge.cases.append(names_text(move.cases) + odds)
            edge.traffic += move.traffic * chance
            edge.is_certain |= certain
    return edges


def _arrows(edges: dict[str, dict[str, _Edge]]) -> set[tuple[str, str]]:
    """The busiest edges between the states shown, with a way into and out of each if it has one."""
    pairs = [(source, target) for source in edges for target in edges[source] if target in edges]
    between = [pair for pair in pairs if pair[0] != pair[1]]
    if len(pairs) <= _ARROWS:
        return set(pairs if len(between) <= _ARROWS_A_STATE * len(edges) else between)
    between.sort(key=lambda pair: edges[pair[0]][pair[1]].traffic)
    chosen = {pair for end in (0, 1) for pair in {pair[end]: pair for pair in between}.values()}
    while between and len(chosen) < min(_ARROWS, 2 * len(edges)):
        chosen.add(between.pop())
    return chosen


def _fitted_dot(graph: RuleGraph) -> str:
    """The DOT source: left to right, unless top down or folded fits a page much better."""
    straight = _dot(graph, "LR", {})
    plan = layout(straight)
    if plan.width <= _PAGE_WIDTH:
        return straight
    across = {node.name: plan.x[f"n{position}"] for position, node in enumerate(graph.nodes)}
    ranks = sorted(set(across.values()))
    # A long chain of states, such as a counter, winds to and fro between columns 0 and `turn`.
    turn = math.ceil(len(ranks) / math.sqrt(plan.width / plan.height / _PAGE_ASPECT))
    columns = {name: turn - abs(ranks.index(x) % (2 * turn) - turn) for name, x in across.items()}
    penalties = {straight: 1.0, _dot(graph, "TB", {}): 1.1, _dot(graph, "LR", columns): 1.5}

    def page_width(source: str) -> float:
        size = layout(source)
        return max(size.width, size.height * _PAGE_ASPECT) * penalties[source]

    return min(penalties, key=page_width)


def _dot(graph: RuleGraph, direction: str, columns: Mapping[str, int]) -> str:
    edges = {node.name: _edges(node) for node in graph.nodes}
    arrows = _arrows(edges)
    number = {name: position for position, name in enumerate(edges)}
    largest = max(node.share or 0 for node in graph.nodes)
    lines, notes = [], list(graph.notes)
    for node in graph.nodes:
        own, here = edges[node.name], number[node.name]
        written = {to: edge for to, edge in own.items() if (node.name, to) not in arrows}
        fill = _shade((node.share or 0) / (largest or 1))
        lines.append(f'n{here} [label=<{_box(node, written)}>, fillcolor="{fill}", tooltip=" "]')
        if node.start:
            odds = probability_text(node.start) if node.start < 1 else ""
            lines.append(f"start{here} [shape=point, width=0.1, fillcolor=black]")
            lines.append(f'start{here} -> n{here} [label="{odds}", weight=10]')
        for target, edge in own.items():
            if target not in written:
                label = "<br/>".join(f" {_markup(case)} " for case in _capped(edge.cases))
                style = "solid" if edge.is_certain else "dashed"
                ends = f"n{here} -> n{number[target]} ["
                if columns and columns[target] < columns[node.name]:
                    ends = f"n{number[target]} -> n{here} [dir=back, "  # Keeps columns in order.
                lines.append(f"{ends}label=<{label}>, style={style}]")
    for column in sorted(set(columns.values())):
        members = " ".join(f"n{number[name]}" for name in columns if columns[name] == column)
        lines.append(f"{{rank=same {members}}}")
    if len(arrows) < sum(map(len, edges.values())):
        notes.append("Moves without an arrow are written in their state: observation → next state.")
    moves = (move for node in graph.nodes if node.actions for move in node.moves)
    if any(case.isdecimal() for move in moves for case in move.cases):
        notes.append("Whole numbers on the arrows are observations.")
    caption = "<br/>".join(_markup(note, 90) for note in notes)
    settings = [
        f'graph [rankdir={direction}, fontname="{_FONT}", fontsize=12, fontcolor="{_GREY}", '
        "pad=0.15, nodesep=0.3, ranksep=0.3" + (f", label=< <br/>{caption}>]" if notes else "]"),
        f'node [shape=box, style="rounded,filled", color="{_GREY}", fontname="{_FONT}", '
        'fontsize=13, margin="0.1,0.04"]',
        f'edge [color="{_GREY}", fontname="{_FONT}", fontsize=11, arrowsize=0.7]',
    ]
    return "digraph rule {\n" + "".join(f"  {line}\n" for line in settings + lines) + "}\n"


def _box(node: Node, written: dict[str, _Edge]) -> str:
    """The label of a state: its name and share, its action, and the moves that have no arrow."""
    title = [_titled("state", node.name), *([] if node.share is None else [share_text(node.share)])]
    if len(" · ".join(title)) <= _LINE_LENGTH:
        title = [" · ".join(title)]
    actions = [
        _titled("action", name)
        + (f" ({probability_text(chance)})" if len(node.actions) > 1 else "")
        for name, chance in sorted(node.actions.items(), key=lambda item: -item[1])
    ]
    rows = [f'<td><font point-size="11">{_markup(line)}</font></td>' for line in title]
    rows += [f"<td><b>{_markup(action)}</b></td>" for action in _capped(actions)]
    if node.verdict:
        rows.append(f'<td><font point-size="11">{_markup(f"verdict: {node.verdict}")}</font></td>')
    busiest = sorted(written, key=lambda target: -written[target].traffic)
    moves = [
        f"{'; '.join(_capped(written[to].cases))} → {'(stay)' if to == node.name else to}"
        for to in busiest
    ]
    rows += [
        f'<td align="left" balign="left"><font point-size="10">{_markup(move)}</font></td>'
        for move in _capped(moves)
    ]
    cells = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="1">{cells}</table>'


def _titled(kind: str, name: str) -> str:
    """A bare number does not say what it counts."""
    return f"{kind} {name}" if name.isdecimal() else name


def _capped(lines: list[str]) -> list[str]:
    if len(lines) <= _LINES:
        return lines
    return [*lines[: _LINES - 1], f"and {len(lines) - _LINES + 1:,} more"]


def _markup(text: str, width: int = _LINE_LENGTH) -> str:
    """Text, wrapped, for an HTML-like label, in which Graphviz would also expand \\N and \\G."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}…{text[-_LONGEST_TEXT // 2 :]}"
    lines = textwrap.wrap(printable(text), width, break_on_hyphens=False) or [" "]
    return "<br/>".join(html.escape(line).replace("\\", "\\\\") for line in lines)


def _shade(strength: float) -> str:
    """From white to blue. The root keeps apart the many states that are seldom visited."""
    return "#" + "".join(f"{round(255 - (255 - c) * strength**0.7):02x}" for c in _DARKEST)
