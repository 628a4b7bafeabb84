"""The points of a sweep: each problem, with each rule or class, at each setting of parameters."""

import hashlib
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from decimal import Decimal
from functools import cache
from itertools import product
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from finimem import limits
from finimem.catalogue.registry import Kind, entries, parse_scalar, parse_spec, spec_text
from finimem.errors import InputError, unknown_name
from finimem.formats.files import exists, read_bytes, suffix_of
from finimem.formats.memory_file import load_memory
from finimem.loading import Source, load_problem, load_rule
from finimem.model.clocked import Rule
from finimem.model.criterion import Average, Criterion, Discounted, Horizon
from finimem.model.memory import Memory
from finimem.model.problem import Problem

Cell = str | float | bool | None
Row = dict[str, Cell]
Setting = str | float

MOST_POINTS = 1_000_000
_CRITERION_PARAMETERS = ("discount", "horizon")
_NUMBER = r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*"


@dataclass(frozen=True)
class Point:
    """All that a worker needs. Catalogue entries are still text; files have been read."""

    number: int
    problem: Problem | str
    rule: Rule | str | None
    memory: Memory | None
    criterion: Criterion | None


@dataclass(frozen=True)
class _Input:
    """A problem or a rule as it was given: an object, a file, or an entry with some settings."""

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
    values: tuple[Setting, ...]


class Grid:
    """A checked grid. Its points are numbered from 0, with the last parameter moving fastest."""

    def __init__(
        self,
        problems: Sequence[Problem | Source],
        rules: Sequence[Rule | Source],
        memories: Sequence[Memory | Source],
        vary: Mapping[str, str | Iterable[Any]],
        criterion: Criterion | None,
    ) -> None:
        self._criterion = criterion
        self._problems = [_input("problem", given, i) for i, given in enumerate(problems)]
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
        inputs = [
            (item.label, read_bytes(item.given) if _is_file(item) else item.given)
            for item in (*self._problems, *self._rules)
        ]
        digest = hashlib.sha256()
        for piece in _pieces((settings, inputs, self._memories, self._axes, self._criterion)):
            digest.update(len(piece).to_bytes(8) + piece)
        return digest.hexdigest()

    def points(self, done: Mapping[int, object]) -> Iterator[tuple[int, Row, Point | InputError]]:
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
                    yield number, label, Point(number, model, own, memory and memory[1], criterion)
                except InputError as error:
                    yield number, label, error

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
    """Reads files here, each once, so that workers need not share this machine's folders."""

    def __init__(self) -> None:
        self._last_problem: tuple[_Input, Problem] | None = None
        self._saved_rule = cache(load_rule)

    def problem(self, item: _Input, chosen: list[tuple[_Axis, Setting]]) -> Problem | str:
        if item.entry:
            own = {a.name: v for a, v in chosen if a.owner != "rule" and a.name in item.parameters}
            return item.spec(own)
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


def axis_values(given: str | Iterable[Any], place: str) -> tuple[Setting, ...]:
    """A parameter's values, from a collection, or text such as "0.1,0.5" or "LOW:HIGH:COUNT"."""
    if isinstance(given, str):
        given = _evenly_spaced(given, place) if ":" in given else given.split(",")
    if not isinstance(given, Iterable):
        raise InputError(f"{place}: expected several values, not {given!r}")
    values = tuple(_setting(value, place) for value in given)
    if not values:
        raise InputError(f"{place}: there are no values")
    if len(set(values)) < len(values):
        raise InputError(f"{place}: a value is repeated; write decimals with a point")
    return values


def _evenly_spaced(text: str, place: str) -> list[float]:
    found = re.fullmatch(rf"{_NUMBER}:{_NUMBER}:\s*(\d{{1,18}})\s*", text)
    if not found or int(found[3]) < 2:
        raise InputError(
            f"{place}: {text!r} is not LOW:HIGH:COUNT, with a count of at least 2, as in 0:1:11"
        )
    # Decimal arithmetic gives 0.3 and not 0.30000000000000004.
    low, high, count = Decimal(found[1]), Decimal(found[2]), int(found[3])
    limits.require_within(count, MOST_POINTS, f"{place}: values")
    return [float(low + (high - low) * i / (count - 1)) for i in range(count)]


def _setting(value: Any, place: str) -> Setting:
    if isinstance(value, str):
        if not value.strip() or "," in value:
            raise InputError(f"{place}: {value!r} is not a value")
        value = parse_scalar(value.strip())
    if isinstance(value, str):
        if re.fullmatch(r"[+-]?(nan|inf|infinity)", value, re.IGNORECASE):
            raise InputError(f"{place}: {value} is not a finite number")
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Iterable):
        return "/".join(str(_setting(item, place)) for item in value)
    if isinstance(value, Integral):
        return int(value)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{place}: {value!r} is not a finite number")
    real = float(value)
    return int(real) if real.is_integer() and abs(real) < 2**53 else real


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


def _is_file(item: _Input) -> bool:
    return isinstance(item.given, Path)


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
