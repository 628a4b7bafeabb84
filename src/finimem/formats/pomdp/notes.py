"""What the grammar cannot say, in comments such as `#@finimem {"horizon": 10}`."""

import json
import re
from typing import Annotated, Any

import msgspec

from finimem.errors import InputError
from finimem.model.names import Names

_MARK = "#@finimem "
_COMMENT = re.compile(_MARK.encode() + rb"([^\r\n]*)|#[^\r\n]*")


class Notes(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Names for items that the header only counts, the terminal states and the criterion."""

    states: Names | None = None
    actions: Names | None = None
    observations: Names | None = None
    terminal: Names = ()
    average: bool = False
    horizon: Annotated[int, msgspec.Meta(ge=1)] | None = None

    def comments(self) -> list[str]:
        """In ASCII, because PAYNT refuses other bytes even in a comment."""
        fields = msgspec.to_builtins(self).items()
        return [_MARK + json.dumps({key: value}) for key, value in fields]


def read_notes(data: bytes, source: str) -> Notes:
    fields: dict[str, Any] = {}
    for match in _COMMENT.finditer(data if _MARK.encode() in data else b""):
        if match[1] is None:
            continue
        try:
            fields |= msgspec.to_builtins(msgspec.json.decode(match[1], type=Notes))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            line = data.count(b"\n", 0, match.start()) + 1
            raise InputError(f"{source}, line {line}: in the {_MARK}comment: {error}") from None
    return Notes(**fields)
