"""The JSON file of a rule, with or without a clock."""

from decimal import Decimal
from typing import Annotated, Self

import msgspec

from finimem.errors import InputError, located
from finimem.formats import json_files
from finimem.formats.controller_tables import ControllerTables, Record
from finimem.formats.files import PathLike, read_text, reported, write_atomically
from finimem.limits import require_within
from finimem.model.arguments import require_kind
from finimem.model.clocked import ClockedRule, Rule
from finimem.model.controller import Controller
from finimem.model.families import Family
from finimem.model.names import checked_names
from finimem.model.schedules import DEEPEST, Repeat

_CONTROLLER, _CLOCKED = "finimem-controller", "finimem-clocked-rule"

_Digits = Annotated[str, msgspec.Meta(pattern="^[0-9]+$", max_length=100_000)]


class _ControllerFile(ControllerTables):
    format: str
    version: int


class _RepeatRecord(Record):
    """Counts past 2⁵³ are written as text, which other programs' JSON readers do not round."""

    parts: "list[str | _RepeatRecord]"
    times: int | _Digits = 1

    @classmethod
    def of(cls, repeat: Repeat) -> Self:
        parts = [part if isinstance(part, str) else cls.of(part) for part in repeat.parts]
        return cls([*parts], repeat.times if repeat.times < 2**53 else str(Decimal(repeat.times)))

    def repeat(self, depth: int = 1) -> Repeat:
        require_within(depth, DEEPEST, "repeats within repeats")
        parts = [part if isinstance(part, str) else part.repeat(depth + 1) for part in self.parts]
        return Repeat(parts, int(Decimal(self.times)))


class _TableRecord(ControllerTables):
    name: str

    def table(self) -> Controller:
        with located(f"table {self.name!r}"):
            return self.controller()


class _ClockedFile(Record, kw_only=True):
    format: str
    version: int
    schedule: _RepeatRecord | None = None
    endless: Family | None = None
    tables: list[_TableRecord]

    def rule(self) -> ClockedRule:
        checked_names((record.name for record in self.tables), "table")
        tables = {record.name: record.table() for record in self.tables}
        if self.schedule is not None and self.endless is None:
            return ClockedRule(tables, self.schedule.repeat())
        if self.endless is not None and self.schedule is None:
            return ClockedRule(tables, self.endless)
        raise InputError("a clocked rule needs either 'schedule' or 'endless'")


def dumps(rule: Rule) -> str:
    """The contents of a rule's file. `loads` gives back an equal rule."""
    require_kind(rule, Rule, "rule")
    if isinstance(rule, Controller):
        label = {"format": _CONTROLLER, "version": json_files.VERSION}
        return json_files.encode(_ControllerFile.of(rule, **label))
    tables = [_TableRecord.of(table, name=name) for name, table in rule.tables.items()]
    file = _ClockedFile(format=_CLOCKED, version=json_files.VERSION, tables=tables)
    if isinstance(rule.schedule, Repeat):
        file.schedule = _RepeatRecord.of(rule.schedule)
    else:
        file.endless = rule.schedule
    return json_files.encode(file)


def loads(text: str, source: str = "rule") -> Rule:
    """The rule in a file's contents. `source` names the file in an error."""
    records: dict[str, type[_ControllerFile | _ClockedFile]]
    records = {_CONTROLLER: _ControllerFile, _CLOCKED: _ClockedFile}
    file = json_files.decode(text, records, source)
    with located(source):
        return file.rule() if isinstance(file, _ClockedFile) else file.controller()


def save_rule(rule: Rule, path: PathLike) -> None:
    """Write a controller or a clocked rule as JSON, for `load_rule` and the commands."""
    write_atomically(path, dumps(rule), "json")


def read_rule(path: PathLike) -> Rule:
    with reported(path, "read"):
        return loads(read_text(path), str(path))
