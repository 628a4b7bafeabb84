"""The points of a sweep: each problem, with each rule or class, at each setting of parameters."""

import hashlib
import inspect
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from finimem import limits
from finimem.catalogue.registry import Kind, entries, parse_spec, spec_text
from finimem.errors import InputError, unknown_name
from finimem.formats.files import exists, read_bytes, suffix_of
from finimem.formats.memory_file import load_memory
from finimem.loading import Source, load_problem, load_rule
from finimem.model.clocked import Rule
from finimem.model.criterion import Average, Criterion, Discounted, Horizon
from finimem.model.memory import Memory
from finimem.model.problem import Problem
from finimem.studies.sweeps.values import MOST_POINTS, Setting, axis_values

Cell = str | float | bool | None
Row = dict[str, Cell]
ProblemSource = Problem | Source | Callable[..., Problem]

_CRITERION_PARAMETERS = ("discount", "horizon")


@dataclass(frozen=True)
class Point:
    """All that a worker needs. Catalogue entries are still text; all else has been built."""

    number: int
    problem: Problem | str
    rule: Rule | str | None
    memory: Memory | None
    criterion: Criterion | None


@dataclass(frozen=True)
class _Input:
    """A problem or a rule as it was given: an object, a file, a function or an entry."""

    label: str
    given: Any
    entry: str | None = None
    parameters: tuple[str, ...] = ()

    def spec(self, settings: Mapping[str, Setting]) -> str:
        name, fixed = parse_spec(self.given)
        return spec_text(name, {**fixed, **settings})


@dataclass(frozen=True)
class _Axis:
    column: str
    owner: Kind | None
    """Whose parameter it is. None for the criterion's, which an entry of that name shares."""
    name: str
    values: Mapping[Setting, Any]
    """Each as its cell shows it, and as a function is given it."""


class Grid:
    """A checked grid. Its points are numbered from 0, with the last parameter moving fastest."""

    def __init__(
        self,
        problems: Sequence[ProblemSource],
        rules: Sequence[Rule | Source],
        memories: Sequence[Memory | Source],
        vary: Mapping[str, str | Iterable[Any]],
        criterion: Criterion | None,
    ) -> None:
        self._criterion = criterion
        self._problems = _told_apart(
            [
                _function(given, list(vary)) if callable(given) else _input("problem", given, i)
                for i, given in enumerate(problems)
            ]
        )
        self._rules = [_input("rule", given, i) for i, given in enumerate(rules)]
        self._memories = [(str(given), load_memory(given)) for given in memories]
        self._axes = [self._axis(column, values) for column, values in vary.items()]
        if len({(axis.owner, axis.name) for axis in self._axes}) < len(self._axes):
            raise InputError(f"a parameter is varied twice in {', '.join(vary)}")
        self.size = sum(math.prod(len(a.values) for a in axes) for *_, axes in self._blocks())
        limits.require_within(self.size, MOST_POINTS, "points in the sweep")

    @property
    def columns(self) -> list[str]:
        """The columns that say which point a row is."""
        subjects = ["rule"] * bool(self._rules) + ["memory"] * bool(self._memories)
        return ["point", "problem", *subjects, *(axis.column for axis in self._axes)]

    def fingerprint(self, settings: object) -> str:
        """A digest of all that decides the rows, down to the contents of files."""
        inputs = [(item.label, self._contents(item)) for item in (*self._problems, *self._rules)]
        axes = [(axis.column, axis.owner, list(axis.values)) for axis in self._axes]
        return _digest((settings, inputs, self._memories, axes, self._criterion))

    def _contents(self, item: _Input) -> object:
        """A function is known by what it builds, since its code may read anything."""
        if not callable(item.given):
            return read_bytes(item.given) if _is_file(item) else item.given
        axes, digests = [axis for axis in self._axes if _sets(axis, item)], []
        for values in product(*(axis.values for axis in axes)):
            try:
                digests.append(_digest(_built(item, list(zip(axes, values, strict=True)))))
            except Exception:  # The point's own row says why.
                digests.append("")
        return digests

    def points(self, done: Mapping[int, object]) -> Iterator[tuple[int, Row, Point | Exception]]:
        """Each point that is not done: its number, its label, and itself or why there is none."""
        number, files = -1, _Files()
        for problem, rule, memory, axes in self._blocks():
            for values in product(*(axis.values for axis in axes)):
                number += 1
                if number in done:
                    continue
                label: Row = {"point": number, "problem": problem.label}
                label |= {"rule": rule.label} if rule else {}
                label |= {"memory": memory[0]} if memory else {}
                label |= {axis.column: value for axis, value in zip(axes, values, strict=True)}
                chosen = list(zip(axes, values, strict=True))
                try:
                    criterion = self._criterion_at(chosen)
                    model = files.problem(problem, chosen)
                    own = files.rule(rule, chosen, model, criterion) if rule else None
                except Exception as error:  # A user's function may raise anything.
                    yield number, label, error
                else:
                    yield number, label, Point(number, model, own, memory and memory[1], criterion)

    def _blocks(
        self,
    ) -> Iterator[tuple[_Input, _Input | None, tuple[str, Memory] | None, list[_Axis]]]:
        """Each problem with each rule and class, and the parameters that they have."""
        rules: list[_Input | None] = [*self._rules] or [None]
        memories: list[tuple[str, Memory] | None] = [*self._memories] or [None]
        for problem, rule, memory in product(self._problems, rules, memories):
            has = {"problem": problem.parameters, "rule": rule.parameters if rule else ()}
            axes = [a for a in self._axes if a.owner is None or a.name in has[a.owner]]
            yield problem, rule, memory, axes

    def _axis(self, column: str, values: str | Iterable[Any]) -> _Axis:
        inputs: dict[Kind, list[_Input]] = {"problem": self._problems, "rule": self._rules}
        known = {kind: [n for item in inputs[kind] for n in item.parameters] for kind in inputs}
        prefix, _, name = column.rpartition(".")
        owners = [kind for kind in inputs if name in known[kind] and prefix in ("", kind)]
        owner: Kind | None
        if column in _CRITERION_PARAMETERS:
            self._check_criterion_can_vary(column)
            owner = None
        elif len(owners) == 1:
            owner = owners[0]
        elif owners:
            raise InputError(f"vary: {name} is ambiguous; write problem.{name} or rule.{name}")
        else:
            names = dict.fromkeys([*known["problem"], *known["rule"], *_CRITERION_PARAMETERS])
            raise unknown_name("parameter", column, names, "vary")
        for item in inputs[owner or "problem"]:
            if item.entry and name in parse_spec(item.given)[1]:
                raise InputError(f"vary: {name} is also fixed in {item.label}")
        return _Axis(column, owner, name, axis_values(values, f"vary {column}"))

    def _check_criterion_can_vary(self, name: str) -> None:
        given = self._criterion
        if name == "horizon":
            clash = isinstance(given, Horizon)
        else:
            clash = given is not None and getattr(given, "discount", 1) < 1
        if clash or isinstance(given, Average):
            raise InputError(f"vary: {name} cannot vary, since the criterion is {given}")

    def _criterion_at(self, chosen: list[tuple[_Axis, Setting]]) -> Criterion | None:
        varied: dict[str, Any] = {axis.name: value for axis, value in chosen if not axis.owner}
        if not varied:
            return self._criterion
        steps = varied.get("horizon", getattr(self._criterion, "steps", None))
        discount = varied.get("discount", getattr(self._criterion, "discount", 1.0))
        return Discounted(discount) if steps is None else Horizon(steps, discount)


class _Files:
    """Reads files, each once, and calls functions here, so that workers need have neither."""

    def __init__(self) -> None:
        self._last_problem: tuple[_Input, Problem] | None = None
        self._saved_rule = cache(load_rule)

    def problem(self, item: _Input, chosen: list[tuple[_Axis, Setting]]) -> Problem | str:
        if item.entry:
            return item.spec({axis.name: value for axis, value in chosen if _sets(axis, item)})
        if callable(item.given):
            return _built(item, chosen)
        if self._last_problem is None or self._last_problem[0] is not item:
            self._last_problem = item, load_problem(item.given) if _is_file(item) else item.given
        return self._last_problem[1]

    def rule(
        self,
        item: _Input,
        chosen: list[tuple[_Axis, Setting]],
        problem: Problem | str,
        criterion: Criterion | None,
    ) -> Rule | str:
        if item.entry:
            return item.spec({axis.name: value for axis, value in chosen if axis.owner == "rule"})
        if isinstance(item.given, Rule):
            return item.given
        if suffix_of(item.given) == ".pg":  # Its best start depends on the point.
            model = load_problem(problem) if isinstance(problem, str) else problem
            return load_rule(item.given, model, criterion)
        return self._saved_rule(item.given)


def _sets(axis: _Axis, problem: _Input) -> bool:
    return axis.owner != "rule" and axis.name in problem.parameters


def _built(item: _Input, chosen: list[tuple[_Axis, Setting]]) -> Problem:
    problem = item.given(**{a.name: a.values[value] for a, value in chosen if _sets(a, item)})
    if not isinstance(problem, Problem):
        raise InputError(f"{item.label} must return a Problem, not a {type(problem).__name__}")
    return problem


def _input(kind: Kind, given: Any, position: int) -> _Input:
    if isinstance(given, Problem if kind == "problem" else Rule):
        return _Input(getattr(given, "name", f"rule {position}"), given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{given!r} is not a {kind}, a file or a catalogue entry")
    if not (isinstance(given, str) and given.partition(":")[0].strip() in entries(kind)):
        if not exists(given):  # Loading says whether a name or a path is mistyped.
            loaded = load_problem(given) if kind == "problem" else load_rule(given)
            return _Input(str(given), loaded)
        return _Input(str(given), Path(given))
    name, fixed = parse_spec(given)
    parameters = tuple(entries(kind)[name].parameters)
    for key in fixed.keys() - set(parameters):
        raise unknown_name("parameter", key, parameters, name)
    return _Input(str(given), given, name, parameters)


def _function(build: Callable[..., Problem], varied: list[str]) -> _Input:
    """A function that takes `**keywords` has every varied parameter that is no one else's."""
    label = getattr(getattr(build, "func", build), "__name__", "problem")
    declared = inspect.signature(build).parameters.values()
    offered = [column.removeprefix("problem.") for column in varied]
    names = [p.name for p in declared if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    for p in declared:
        if p.kind is p.VAR_KEYWORD:
            own = (
                c for c in varied if c not in _CRITERION_PARAMETERS and not c.startswith("rule.")
            )
            names += [column.removeprefix("problem.") for column in own]
        elif p.default is p.empty and p.kind is not p.VAR_POSITIONAL and p.name not in offered:
            raise InputError(f"{label} needs {p.name}; give it values in vary, or a default")
    return _Input(label, build, parameters=tuple(names))


def _told_apart(items: list[_Input]) -> list[_Input]:
    """Those that share a label get their position as well."""
    uses = Counter(item.label for item in items)
    return [
        replace(item, label=f"{item.label} {position}") if uses[item.label] > 1 else item
        for position, item in enumerate(items)
    ]


def _is_file(item: _Input) -> bool:
    return isinstance(item.given, Path)


def _digest(value: object) -> str:
    digest = hashlib.sha256()
    for piece in _pieces(value):
        digest.update(len(piece).to_bytes(8) + piece)
    return digest.hexdigest()


def _pieces(value: object) -> Iterator[bytes]:
    """An object's contents, the same in every process, which its pickle is not."""
    if isinstance(value, bytes | np.ndarray):
        yield value if isinstance(value, bytes) else value.tobytes()
    elif is_dataclass(value):
        yield from _pieces([type(value).__name__, *(getattr(value, f.name) for f in fields(value))])
    elif isinstance(value, Mapping):
        yield from _pieces(list(value.items()))
    elif isinstance(value, list | tuple):
        yield b"%d items" % len(value)
        for item in value:
            yield from _pieces(item)
    else:
        yield ascii(value).encode()
