"""What finimem's JSON files share: a declared format and version, and errors with a place."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

import msgspec

from finimem.errors import InputError
from finimem.formats.files import place_after

VERSION = 1

Record = TypeVar("Record")


class _Label(msgspec.Struct):
    format: str
    version: int


def decode(text: str, records: Mapping[str, type[Record]], source: str) -> Record:
    """A file's contents as the record for its declared format. `source` names it in an error."""
    label = _decoded(text, _Label, source)
    if label.format not in records:
        known = " or ".join(map(repr, records))
        raise InputError(f"{source}: the format is {label.format!r}; expected {known}")
    if label.version != VERSION:
        hint = "; a newer finimem is needed" * (label.version > VERSION)
        raise InputError(f"{source}: unknown version {label.version} of {label.format!r}{hint}")
    decoded = _decoded(text, records[label.format], source)
    # msgspec lets the last of two equal keys win, which would hide a slip in a typed file.
    json.loads(text, object_pairs_hook=partial(_refuse_repeats, source), parse_int=len)
    return decoded


def encode(record: msgspec.Struct) -> str:
    """JSON with one field a line, and one line for each item of a list of objects."""
    return _laid_out(msgspec.to_builtins(record), "") + "\n"


def _laid_out(value: Any, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, dict) and (not indent or any(map(_is_table, value.values()))):
        fields = (f"{inner}{_line(key)}: {_laid_out(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(fields) + f"\n{indent}}}"
    if _is_table(value):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    return _line(value)


def _is_table(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_table(value.get("states"))
    return isinstance(value, list | tuple) and len(value) > 0 and isinstance(value[0], dict)


def _line(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _refuse_repeats(source: str, fields: list[tuple[str, object]]) -> None:
    if len(dict(fields)) < len(fields):
        keys = [key for key, _ in fields]
        repeated = Counter(keys).most_common(1)[0][0]
        raise InputError(f"{source}: {repeated!r} is given twice in the object of {keys[:12]}")


def _decoded(text: str, record: type[Record], source: str) -> Record:
    try:
        return msgspec.json.decode(text, type=record)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {error}") from None
    except msgspec.DecodeError as error:
        cause, *offset = re.split(r" \(byte (\d+)\)", str(error))
        before = text.encode()[: int(offset[0])].decode(errors="ignore") if offset else text
        if re.fullmatch(r"\d,\d", text[max(len(before) - 2, 0) : len(before) + 1]):
            cause = "a decimal comma; write a point"
        raise InputError(f"{place_after(before, source)}: {cause}") from None
    except RecursionError:
        raise InputError(f"{source}: the JSON is nested too deeply") from None
