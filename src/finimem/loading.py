"""Problems and rules from the text that names them: a file, or a catalogue entry."""

import os
import re
from pathlib import Path

from finimem.analysis.starts import best_started
from finimem.catalogue.registry import Kind, build_entry, entries
from finimem.errors import InputError, unknown_name
from finimem.formats.files import (
    PathLike,
    check_suffix,
    check_writable,
    exists,
    expecting,
    is_same_file,
    suffix_of,
)
from finimem.formats.policy_graph import read_policy_graph
from finimem.formats.pomdp import read_pomdp
from finimem.formats.rule_file import read_rule
from finimem.model.arguments import require_kind
from finimem.model.clocked import ClockedRule, Rule
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem

Source = PathLike
"""A file's path, or the text of a catalogue entry."""


def load_problem(source: Source) -> Problem:
    """A `.pomdp` file, gzipped or not, or an entry such as `safe-risky:q=0.8`."""
    if _is_entry("problem", source):
        problem: Problem = build_entry("problem", str(source))
        return problem
    return read_pomdp(source)


def load_rule(
    source: Source,
    problem: Problem | None = None,
    criterion: Criterion | None = None,
    *,
    start_node: int | None = None,
) -> Rule:
    """A saved rule, a `.pg` file or an entry such as `uniform`, fitted to `problem` if given.

    A `.pg` file has no start, so it starts from its best node under `criterion`, or from node 0
    if there is no problem. `start_node` overrides any start. `RULE#TABLE` is one table of a
    clocked rule.
    """
    require_kind(problem, Problem | None, "problem")
    if names_a_table(source):
        whole, _, name = str(source).rpartition("#")
        return _table(load_rule(whole, problem, criterion, start_node=start_node), name, whole)
    rule: Rule
    if _is_entry("rule", source):
        rule = build_entry("rule", str(source), problem)
    elif suffix_of(source) == ".pg":
        rule = graph = read_policy_graph(source, problem)
        if problem is not None and start_node is None:
            return best_started(problem, graph.fitted_to(problem), criterion)
    else:
        with expecting("rule", source):
            rule = read_rule(source)
    if problem is not None:
        rule = rule.fitted_to(problem)
    return rule if start_node is None else rule.starting_at(start_node)


def load_controller(
    source: Source,
    problem: Problem | None = None,
    criterion: Criterion | None = None,
    *,
    start_node: int | None = None,
) -> Controller:
    """Like `load_rule`, but a clocked rule is refused."""
    rule = load_rule(source, problem, criterion, start_node=start_node)
    if isinstance(rule, ClockedRule):
        raise InputError(
            f"{source} is a clocked rule, whose tables change with time; "
            "a rule without a clock is needed here"
        )
    return rule


def load_named_rule(
    source: Source,
    problem: Problem | None = None,
    criterion: Criterion | None = None,
    *,
    start_node: int | None = None,
) -> Rule:
    """Like `load_rule`, for a task that needs the names of the actions and observations.

    A `.pg` file has none of its own. A saved rule has all that its problem had, even if counted.
    """
    rule = load_rule(source, problem, criterion, start_node=start_node)
    if problem is None and not rule.has_names and suffix_of(source) == ".pg":
        raise InputError(f"{source} carries no names, so it needs --problem (in Python, problem=)")
    return rule


def names_a_table(source: object) -> bool:
    """Whether this is `RULE#TABLE`."""
    return isinstance(source, str) and "#" in Path(source).name and not exists(source)


def check_output(
    path: PathLike | None, to: str, *inputs: object, beside: str | None = None
) -> None:
    """Refuse, before any work, a file that could not be written as `to` or would destroy another.

    Args:
        inputs: The task's problems, rules and classes, of which only those in files matter.
        beside: Another output of the task.
    """
    if path is None:
        return
    for source in inputs:
        if (file := _file_of(source)) and is_same_file(path, file):
            raise InputError(f"cannot write {path}: it is the input {file}; choose another name")
    if beside is not None and is_same_file(path, beside):
        raise InputError(f"cannot write {path}: it is also the output {beside}; choose two names")
    check_suffix(path, to)
    check_writable(path)


def _file_of(source: object) -> PathLike | None:
    if isinstance(source, str):
        if source.partition(":")[0] in {*entries("problem"), *entries("rule")}:
            return None
        source = source.rpartition("#")[0] if names_a_table(source) else source
    return source if isinstance(source, str | os.PathLike) and os.path.lexists(source) else None


def _table(rule: Rule, name: str, source: str) -> Controller:
    if not isinstance(rule, ClockedRule):
        raise InputError(f"{source} has no clock, and so no table {name!r}")
    if name not in rule.tables:
        raise unknown_name("table", name, rule.tables, source)
    return rule.tables[name]


def _is_entry(kind: Kind, source: Source) -> bool:
    """Whether to look in the catalogue, which also gives the better message for a mistyped name."""
    require_kind(source, str | os.PathLike, "source")
    if not isinstance(source, str):
        return False
    if not source.strip():
        raise InputError(f"the {kind} is empty; give a file, or an entry from `finimem list`")
    name = source.partition(":")[0].strip()
    other: Kind = "rule" if kind == "problem" else "problem"
    if name not in entries(kind) and name in entries(other) and not exists(source):
        raise InputError(
            f"{name} is a {other}, but a {kind} is needed here; check the order of the arguments"
        )
    return name in entries(kind) or bool(re.fullmatch(r"[\w-]{2,}", name) and not exists(source))
