"""The file of a clocked rule, and reading and writing a rule of either kind."""

from decimal import Decimal
from typing import Annotated, Self

import msgspec

from finimem.errors import InputError
from finimem.formats import controller_file, json_files
from finimem.formats.controller_file import ControllerTables
from finimem.formats.files import PathLike, read_bytes, write_atomically
from finimem.limits import require_within
from finimem.model.clocked import ClockedRule, Rule
from finimem.model.controller import Controller
from finimem.model.families import Family
from finimem.model.names import checked_names
from finimem.model.schedules import DEEPEST, Repeat

FORMAT = "finimem-clocked-rule"
VERSION = 1

_Digits = Annotated[str, msgspec.Meta(pattern="^[0-9]+$", max_length=100_000)]


class _RepeatRecord(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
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
        try:
            return self.controller()
        except InputError as error:
            raise InputError(f"table {self.name!r}: {error}") from None


class _ClockedFile(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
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
    if isinstance(rule, Controller):
        return controller_file.dumps(rule)
    tables = [_TableRecord.of(table, name=name) for name, table in rule.tables.items()]
    file = _ClockedFile(format=FORMAT, version=VERSION, tables=tables)
    if isinstance(rule.schedule, Repeat):
        file.schedule = _RepeatRecord.of(rule.schedule)
    else:
        file.endless = rule.schedule
    return json_files.encode(file)


def loads(data: bytes | str, source: str = "rule") -> Rule:
    """The rule in a file's contents. `source` names the file in an error."""
    if json_files.declared_format(data, source) != FORMAT:
        return controller_file.loads(data, source)
    file = json_files.decode(data, _ClockedFile, FORMAT, VERSION, source)
    try:
        return file.rule()
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def save_rule(rule: Rule, path: PathLike) -> None:
    """Write a controller or a clocked rule as JSON, for `load_rule` and the commands."""
    write_atomically(path, dumps(rule))


def read_rule(path: PathLike) -> Rule:
    return loads(read_bytes(path), str(path))
