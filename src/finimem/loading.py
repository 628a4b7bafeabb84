"""Problems and rules from the text that names them: a file, or a catalogue entry."""

import os
import re
from pathlib import Path

from finimem.analysis.starts import best_started
from finimem.catalogue.registry import Kind, build_entry, entries
from finimem.formats.controller_file import load_controller
from finimem.formats.policy_graph import read_policy_graph
from finimem.formats.pomdp import read_pomdp
from finimem.model.controller import Controller
from finimem.model.criterion import Criterion
from finimem.model.problem import Problem

Source = str | os.PathLike[str]


def load_problem(source: Source) -> Problem:
    """A `.pomdp` file, gzipped or not, or an entry such as `safe-risky:q=0.8`."""
    if _is_entry("problem", source):
        problem: Problem = build_entry("problem", str(source))
        return problem
    return read_pomdp(Path(source))


def load_rule(
    source: Source,
    problem: Problem | None = None,
    criterion: Criterion | None = None,
    *,
    start_node: int | None = None,
) -> Controller:
    """A saved rule, a `.pg` file or an entry such as `uniform`, fitted to `problem` if given.

    A `.pg` file has no start, so it starts from its best node under `criterion`, or from node 0
    if there is no problem. `start_node` overrides any start.
    """
    is_graph = not _is_entry("rule", source) and ".pg" in Path(str(source).lower()).suffixes
    rule: Controller
    if is_graph:
        rule = read_policy_graph(Path(source), problem)
    elif _is_entry("rule", source):
        rule = build_entry("rule", str(source), problem)
    else:
        rule = load_controller(Path(source))
    if problem is not None:
        rule = rule.fitted_to(problem)
    if start_node is not None:
        return rule.starting_at(start_node)
    return best_started(problem, rule, criterion) if is_graph and problem is not None else rule


def _is_entry(kind: Kind, source: Source) -> bool:
    """Whether to look in the catalogue, which also gives the better message for a mistyped name."""
    if not isinstance(source, str):
        return False
    name = source.partition(":")[0].strip()
    return name in entries(kind) or bool(
        re.fullmatch(r"[\w-]{2,}", name) and not Path(source).exists()
    )
