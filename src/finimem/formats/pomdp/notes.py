"""What the grammar cannot say, in comments such as `#@finimem {"horizon": 10}`."""

import json
import re
from typing import Annotated, Any

import msgspec

from finimem.errors import InputError
from finimem.formats.files import place_after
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
            fields |= _new_fields(match[1], fields)
        except (msgspec.DecodeError, UnicodeDecodeError, InputError) as error:
            place = place_after(data[: match.start()].decode("utf-8-sig", "replace"), source)
            raise InputError(f"{place}: in the {_MARK}comment: {error}") from None
    return Notes(**fields)


def _new_fields(comment: bytes, earlier: dict[str, Any]) -> dict[str, Any]:
    notes = msgspec.json.decode(comment, type=Notes)
    given = {key: getattr(notes, key) for key in msgspec.json.decode(comment)}
    if not given:
        raise InputError("it says nothing")
    if repeated := given.keys() & earlier.keys():
        raise InputError(f"{min(repeated)!r} is given twice")
    return given
