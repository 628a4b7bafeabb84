"""pomdp-solve's `.pg` format: a line `node action next₀ next₁ ...` for each node, all from 0."""

import re
from dataclasses import replace
from itertools import islice

import numpy as np

from finimem import limits
from finimem.display import plural
from finimem.errors import InputError, located
from finimem.formats.files import PathLike, place_after, read_text, reported, write_atomically
from finimem.model.arrays import Ints
from finimem.model.controller import Controller
from finimem.model.controller_builders import controller_from_graph
from finimem.model.names import Unnamed, counted
from finimem.model.problem import Problem

_NODE_LINE = re.compile(r"(?:\s++|#[^\r\n]*+)*+([^#\r\n]*+)")
_UNDEFINED = ("-", "X")
_MOST_DIGITS = 18


def read_policy_graph(path: PathLike, problem: Problem | None = None) -> Controller:
    """The controller in a `.pg` file, with the names of `problem` if one is given.

    The file does not say where to start. The result starts in node 0, which is seldom the best.
    """
    with reported(path, "read"):
        table = _table(read_text(path), path, problem)
        actions = problem.actions if problem else counted(table[:, 0].max() + 1)
        observations = problem.observations if problem else counted(table.shape[1] - 1)
        rule = controller_from_graph(table[:, 0], table[:, 1:], actions, observations)
        if problem:
            return rule
        return replace(rule, actions=Unnamed(actions), observations=Unnamed(observations))


def _table(text: str, path: PathLike, problem: Problem | None) -> Ints:
    """For each node, its action and then its successors."""
    found = (match for match in _NODE_LINE.finditer(text) if match[1])
    lines = list(islice(found, limits.STATES + 1))
    with located(path):
        if not lines:
            raise InputError("the file has no nodes")
        if len(lines) > limits.STATES:
            raise InputError(f"its nodes are past the limit of {limits.STATES:,}")
        width = problem.n_observations if problem else max(len(_words(lines[0])) - 2, 1)
        if width > limits.OBSERVATIONS:
            raise InputError(f"a node's successors are past the limit of {limits.OBSERVATIONS:,}")
        limits.require_within(len(lines) * width, limits.TABLE_ENTRIES, "moves of the rule")
        if all(_words(line)[:1] == [str(node)] for node, line in enumerate(lines, 1)):
            raise InputError("its nodes are numbered from 1; nodes and actions must count from 0")
    table = np.full((len(lines), 1 + width), -1)
    for line in lines:
        try:
            node, *row = _numbers(_words(line))
            if node < len(table) and table[node, 0] >= 0:
                raise InputError(f"node {node} is given twice")
            _check_ranges(node, row, table.shape, problem)
        except InputError as error:
            raise InputError(f"{place_after(text[: line.start(1)], path)}: {error}") from None
        table[node] = row
    return table


def _words(line: re.Match[str]) -> list[str]:
    """An endless line is split only far enough to show that it is too long."""
    return line[1].split(maxsplit=limits.OBSERVATIONS + 2)


def _numbers(words: list[str]) -> list[int]:
    """One line, with -1 for an undefined successor."""
    if len(words) < 3:
        raise InputError("expected a node, its action and a successor for each observation")
    for position, word in enumerate(words):
        is_number = word.isdecimal() and len(word) <= _MOST_DIGITS
        if not is_number and (position < 2 or word not in _UNDEFINED):
            wanted = ("a node number", "an action number", "a node number, '-' or 'X'")
            raise InputError(f"expected {wanted[min(position, 2)]}, found {word[:40]!r}")
    return [-1 if word in _UNDEFINED else int(word) for word in words]


def _check_ranges(
    node: int, row: list[int], shape: tuple[int, ...], problem: Problem | None
) -> None:
    (action, *successors), size, width = row, shape[0], shape[1] - 1
    n_actions = problem.n_actions if problem else limits.ACTIONS
    if len(successors) != width:
        why = f"one for each observation of {problem.name}" if problem else "as for the first node"
        raise InputError(f"{plural(len(successors), 'successor')}; expected {width}, {why}")
    if node >= size:
        raise InputError(f"node {node} is not in 0..{size - 1}")
    if action >= n_actions:
        raise InputError(f"action {action} is not in 0..{n_actions - 1}")
    if max(successors) >= size:
        raise InputError(
            f"successor {max(successors)} is not in 0..{size - 1}; "
            "pomdp-solve's graph is a controller only if its iteration converged"
        )


def write_policy_graph(controller: Controller, path: PathLike) -> None:
    """Write a deterministic controller, renumbered so that it starts in node 0."""
    if not controller.is_deterministic:
        raise InputError(
            "a .pg file cannot hold a rule that makes random choices; "
            "solve with --deterministic (in Python, deterministic=True), or use another format"
        )
    rule = controller.restricted_to(np.argsort(controller.start == 0, kind="stable"))
    successors = np.full(rule.update.height, "-", object)
    successors[rule.update.rows] = np.array(counted(rule.n_states), object)[rule.update.columns]
    rows = zip(rule.act.columns, successors.reshape(rule.n_states, -1).tolist(), strict=True)
    lines = (f"{node} {action}  {' '.join(row)}\n" for node, (action, row) in enumerate(rows))
    write_atomically(path, "".join(lines), "pg")
