"""A rule as a table that a person can follow."""

from heapq import nlargest
from itertools import zip_longest

from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem
from finimem.views.listing import Listing
from finimem.views.rule_graph import Move, Node, RuleGraph, rule_graph
from finimem.views.text import names_text, probability_text, share_text, short_lottery_text

ROWS_SHOWN = 150


def rule_table(
    controller: Controller, problem: Problem | None = None, criterion: Criterion | None = None
) -> Listing:
    """Each state's action, and where each observation leads, for Rich to print.

    With a problem, it shows how often each state occurs, and leaves out what cannot occur.
    """
    return rule_listing(rule_graph(controller, problem, criterion))


def rule_listing(graph: RuleGraph) -> Listing:
    crowded = sum(len(node.moves) for node in graph.nodes) > 2 * ROWS_SHOWN
    most = ROWS_SHOWN // len(graph.nodes) if crowded else 2 * ROWS_SHOWN
    rows = [
        (*state, *move)
        for node in graph.nodes
        for state, move in zip_longest(
            [_state_cells(node)], _move_cells(node.moves, most), fillvalue=("",) * 4
        )
    ]
    headings = ("state", "how often", "action", "verdict", "on seeing", "go to")
    return Listing(headings, rows, graph.notes).without_empty_columns()


def _state_cells(node: Node) -> tuple[str, ...]:
    mark = "start" if node.start == 1 else f"start {probability_text(node.start)}"
    return (
        f"{node.name} ({mark})" if node.start and node.name != mark else node.name,
        "" if node.share is None else share_text(node.share),
        short_lottery_text(node.actions),
        node.verdict or "",
    )


def _move_cells(moves: tuple[Move, ...], most: int) -> list[tuple[str, ...]]:
    kept = sorted(nlargest(most, range(len(moves)), key=lambda i: moves[i].traffic))
    cells: list[tuple[str, ...]] = [
        (names_text(moves[i].cases), short_lottery_text(moves[i].targets)) for i in kept
    ]
    if len(kept) < len(moves):
        cells.append((f"({len(moves) - len(kept):,} more moves)", "..."))
    return cells or [("(the end)", "")]
