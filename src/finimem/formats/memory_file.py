"""The class file: a shaped memory class in TOML, with the arguments of `Shaped` as its keys."""

import os
import re

import msgspec

from finimem import limits
from finimem.errors import InputError
from finimem.formats.files import PathLike, expecting, read_text, suffix_of
from finimem.model.arguments import require_kind
from finimem.model.memory import Memory, Shaped, parse_memory
from finimem.model.shaping import Shape, shape_fault


class _ClassFile(Shape, frozen=True, kw_only=True):
    base: str


def load_memory(source: PathLike | Memory) -> Memory:
    """The class that a spec such as `moore:3` names, or that a class file describes."""
    if isinstance(source, Memory) or (isinstance(source, str) and _is_spec(source)):
        return parse_memory(source)
    require_kind(source, Memory | str | os.PathLike, "memory")
    with expecting("class", source):
        return _read_class(source)


def _read_class(source: PathLike) -> Shaped:
    text = read_text(source, limits.CLASS_FILE_BYTES)
    try:
        return Shaped(**msgspec.structs.asdict(msgspec.toml.decode(text, type=_ClassFile)))
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"{source}: {shape_fault(error)}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{source}: {error}; a class file is TOML, with names in quotes and decimal points"
        ) from None


def _is_spec(text: str) -> bool:
    """Whether to parse the text, which also gives the better message for a mistyped class."""
    if re.match(r"\s*(any\s*$|(moore|mealy|window)\s*:)", text, re.IGNORECASE):
        return True
    return suffix_of(text) != ".toml" and not os.path.lexists(text)
