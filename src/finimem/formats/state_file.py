"""The file that lets a running rule go on where it was."""

import hashlib
from pathlib import Path
from typing import Annotated

import msgspec

from finimem.errors import InputError, located
from finimem.formats import json_files
from finimem.formats.files import PathLike, exists, read_text, reported, write_atomically
from finimem.formats.rule_file import dumps
from finimem.model.clocked import Rule
from finimem.model.running import RunningRule, RunState, resume

_FORMAT = "finimem-run-state"
_Hexadecimal = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{1,32}$")]


class _Record(msgspec.Struct, forbid_unknown_fields=True):
    format: str
    version: int
    rule: str
    state: str
    step: Annotated[int, msgspec.Meta(ge=0, le=10**18)]
    action: str | None
    stream: tuple[_Hexadecimal, _Hexadecimal]


class StateFile:
    """Where one rule's running state is kept. It refuses a state that another rule left."""

    def __init__(self, path: PathLike, rule: Rule) -> None:
        self._path, self._rule = path, rule
        self._digest = hashlib.sha256(dumps(rule).encode()).hexdigest()[:32]

    @property
    def holds_a_state(self) -> bool:
        """False if there is no file, or an empty one such as `mktemp` makes."""
        return exists(self._path) and Path(self._path).stat().st_size > 0

    def save(self, running: RunningRule) -> None:
        """Write the memory state, the clock and the random stream, whole or not at all."""
        if running.rule is not self._rule and running.rule != self._rule:
            raise InputError(f"{self._path} is for another rule than the one that is running")
        now = running.snapshot()
        stream = (f"{now.stream[0]:x}", f"{now.stream[1]:x}")
        record = _Record(
            _FORMAT, json_files.VERSION, self._digest, now.state, now.step, now.action, stream
        )
        write_atomically(self._path, json_files.encode(record))

    def load(self) -> RunningRule:
        source = str(self._path)
        with reported(source, "read"):
            record = json_files.decode(read_text(self._path), {_FORMAT: _Record}, source)
        if record.rule != self._digest:
            raise InputError(f"{source} holds the state of another rule; use another file")
        stream = (int(record.stream[0], 16), int(record.stream[1], 16))
        with located(source):
            return resume(self._rule, RunState(record.state, record.step, record.action, stream))
