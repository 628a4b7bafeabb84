"""pomdp-solve's `.pg` format: a line `node action next₀ next₁ ...` for each node, all from 0."""

import numpy as np

from finimem import limits
from finimem.errors import InputError
from finimem.formats.files import PathLike, as_text, read_bytes, write_atomically
from finimem.model.controller import Controller
from finimem.model.controller_builders import controller_from_graph
from finimem.model.names import counted
from finimem.model.problem import Problem

_UNDEFINED = ("-", "X")
_MOST_DIGITS = 18


def read_policy_graph(path: PathLike, problem: Problem | None = None) -> Controller:
    """The controller in a `.pg` file, with the names of `problem` if one is given.

    The file does not say where to start. The result starts in node 0, which is seldom the best.
    """
    nodes: dict[int, tuple[str, list[int]]] = {}
    for line_number, line in enumerate(as_text(read_bytes(path), path).splitlines(), 1):
        if words := line.partition("#")[0].split():
            place = f"{path}, line {line_number}"
            node, *row = _numbers(words, place)
            if node in nodes:
                raise InputError(f"{place}: node {node} is given twice")
            nodes[node] = place, row
    if not nodes:
        raise InputError(f"{path}: the file has no nodes")

    size = len(nodes)
    width = problem.n_observations if problem else len(next(iter(nodes.values()))[1]) - 1
    n_actions = problem.n_actions if problem else limits.ACTIONS
    for node, (place, (action, *successors)) in nodes.items():
        if node >= size:
            raise InputError(f"{place}: node {node} is not in 0..{size - 1}")
        if len(successors) != width:
            reason = (
                f"one for each observation of {problem.name}"
                if problem
                else "as for the first node"
            )
            raise InputError(f"{place}: {len(successors)} successors; expected {width}, {reason}")
        if action >= n_actions:
            raise InputError(f"{place}: action {action} is not in 0..{n_actions - 1}")
        if max(successors) >= size:
            raise InputError(
                f"{place}: successor {max(successors)} is not in 0..{size - 1}; "
                "pomdp-solve's graph is a controller only if its iteration converged"
            )
    table = np.array([nodes[node][1] for node in range(size)])
    actions = problem.actions if problem else counted(table[:, 0].max() + 1)
    observations = problem.observations if problem else counted(width)
    return controller_from_graph(table[:, 0], table[:, 1:], actions, observations)


def _numbers(words: list[str], place: str) -> list[int]:
    """One line, with -1 for an undefined successor."""
    if len(words) < 3:
        raise InputError(
            f"{place}: expected a node, its action and a successor for each observation"
        )
    for position, word in enumerate(words):
        is_number = word.isdecimal() and len(word) <= _MOST_DIGITS
        if not is_number and (position < 2 or word not in _UNDEFINED):
            wanted = ("a node number", "an action number", "a node number, '-' or 'X'")
            raise InputError(f"{place}: expected {wanted[min(position, 2)]}, found {word[:40]!r}")
    return [-1 if word in _UNDEFINED else int(word) for word in words]


def write_policy_graph(controller: Controller, path: PathLike) -> None:
    """Write a deterministic controller, renumbered so that it starts in node 0."""
    if not controller.is_deterministic:
        raise InputError(
            "a .pg file cannot hold a rule that makes random choices; "
            "solve with --deterministic, or export to another format"
        )
    rule = controller.restricted_to(np.argsort(controller.start == 0, kind="stable"))
    successors = np.full(rule.update.height, "-", object)
    successors[rule.update.rows] = np.array(counted(rule.n_states), object)[rule.update.columns]
    rows = zip(rule.act.columns, successors.reshape(rule.n_states, -1).tolist(), strict=True)
    lines = (f"{node} {action}  {' '.join(row)}\n" for node, (action, row) in enumerate(rows))
    write_atomically(path, "".join(lines))
