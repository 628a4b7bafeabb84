"""A sweep's rows, and the CSV file that holds them and from which the sweep resumes.

Rows are appended as they arrive, one to a line. Each ends in a check, a digest of the sweep and
of the row, so that a row that was edited or came from another sweep is never taken for a result.
"""

import csv
import hashlib
import io
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from finimem.display import Displayed, plural
from finimem.errors import InputError, unknown_name
from finimem.formats.files import PathLike, exists, write_atomically
from finimem.studies.sweeps.grid import Cell, Row

_TEXT_COLUMNS = ("problem", "rule", "memory", "error")
_FORMULA_STARTS = ("=", "+", "-", "@", "'")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Sweep(Displayed):
    """One row for each point, in the grid's order. `pandas.DataFrame(sweep.rows)` takes them.

    Attributes:
        resumed: The number of rows that were found in the file and not computed again.
    """

    columns: tuple[str, ...]
    rows: list[Row]
    resumed: int

    @property
    def failures(self) -> list[Row]:
        """The rows of the points that failed. Their "error" is the reason."""
        return [row for row in self.rows if row["error"]]

    def __getitem__(self, column: str) -> NDArray[Any]:
        """A column as an array. Among numbers, an empty cell is NaN."""
        if column not in self.columns:
            raise unknown_name("column", column, self.columns)
        cells = [row[column] for row in self.rows]
        numeric = not any(isinstance(cell, str) for cell in cells)
        return np.array(cells, np.float64 if numeric and None in cells else None)

    def __repr__(self) -> str:
        return f"<Sweep: {plural(len(self.rows), 'point')}, {len(self.failures)} failed>"


class SweepTable:
    """The rows so far. With a path, each is on disk before `add` returns."""

    def __init__(self, path: PathLike | None, columns: Sequence[str], fingerprint: str) -> None:
        self._path, self._fingerprint = path, fingerprint
        self._first_columns = list(columns)
        self._columns = dict.fromkeys(columns)
        self._file: BinaryIO | None = None
        self.rows: dict[int, Row] = {}
        self._resumed = 0

    def resume(self, overwrite: bool) -> None:
        """Take over the file, and the finished rows in it. Failed points are tried again."""
        if self._path is None:
            return
        path = Path(self._path)
        if path.suffix.lower() == ".gz" or (exists(path) and not path.is_file()):
            raise InputError(f"cannot write {path}: a sweep needs a plain file, to resume from")
        file = self._open(self._path)
        if not overwrite:
            file.seek(0)
            for row in self._own_rows(file):
                if not row.get("error"):
                    self._keep(row)
        self._resumed = len(self.rows)
        self._rewrite()

    def add(self, rows: Iterable[Row]) -> None:
        width = len(self._columns)
        new = [self._keep({_plain(k): _plain(v) for k, v in row.items()}) for row in rows]
        if len(self._columns) > width:
            self._rewrite()
        elif self._file:
            try:
                self._file.write(self._csv(map(self._cells, new)).encode())
                self._file.flush()
            except OSError as error:
                raise InputError(f"cannot write {self._path}: {error.strerror}") from error

    def finish(self) -> Sweep:
        """Put rows and columns in an order that does not depend on which point ended first."""
        ordered = [self.rows[number] for number in sorted(self.rows)]
        later = sorted(self._columns.keys() - self._first_columns, key=_by_place)
        self._columns = dict.fromkeys(self._first_columns + later)
        self._rewrite()
        columns = tuple(self._columns)
        return Sweep(columns, [{c: row.get(c) for c in columns} for row in ordered], self._resumed)

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # A write that failed has been reported by `add`.
                self._file.close()
            self._file = None

    def _keep(self, row: Row) -> Row:
        filled: Row = {column: cell for column, cell in row.items() if cell is not None}
        self._columns |= dict.fromkeys(filled)
        self.rows[int(str(row["point"]))] = filled
        return filled

    def _open(self, path: PathLike) -> BinaryIO:
        self._file = Path(path).open("a+b")  # noqa: SIM115
        if sys.platform != "win32":
            try:
                self._file.seek(0)
                os.lockf(self._file.fileno(), os.F_TLOCK, 0)
            except (BlockingIOError, PermissionError):
                raise InputError(f"cannot write {path}: another sweep is writing it") from None
        return self._file

    def _rewrite(self) -> None:
        if self._path is not None:
            rows = (self._cells(self.rows[number]) for number in sorted(self.rows))
            text = self._csv([[*map(_written, self._columns), "check"], *rows])
            self.close()
            # Without a byte-order mark, Excel garbles names that are not ASCII.
            write_atomically(self._path, text.encode("ascii" if text.isascii() else "utf-8-sig"))
            self._open(self._path)

    @staticmethod
    def _csv(lines: Iterable[Sequence[str]]) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(lines)
        return text.getvalue()

    def _cells(self, row: Row) -> list[str]:
        written = {_written(column): _written(row.get(column)) for column in self._columns}
        return [*written.values(), self._check(written)]

    def _check(self, written: dict[str, str]) -> str:
        filled = sorted(item for item in written.items() if item[1])
        # The letter keeps a spreadsheet from reading a number.
        return "c" + hashlib.sha256(ascii((self._fingerprint, filled)).encode()).hexdigest()[:11]

    def _own_rows(self, file: BinaryIO) -> list[Row]:
        first = file.readline(2**20)
        if not first:
            return []
        remedy = "choose another file, or replace it with --overwrite (in Python, overwrite=True)"
        foreign = InputError(
            f"{self._path} exists and is not as a sweep writes it: UTF-8 with commas, and columns "
            f"from point to check; {remedy}"
        )
        try:
            header = next(csv.reader([first.decode("utf-8-sig")]), [])
            if header[:2] != ["point", "problem"] or header[-1] != "check":
                raise foreign
            rows = []
            for number, line in enumerate(file, 2):
                cells = next(csv.reader([line.decode(errors="replace")]), [])
                written = dict(zip(header[:-1], cells, strict=False))
                if len(cells) == len(header) and cells[-1] == self._check(written):
                    rows.append({_unguarded(k): _read(k, v) for k, v in written.items()})
                elif "".join(cells).strip() and (
                    line.endswith(b"\n") or _looks_whole(cells, header)
                ):
                    raise InputError(
                        f"{self._path}, line {number}: this row is from a sweep with another "
                        "grid or other settings, files or models, or was edited, as saving from "
                        f"a spreadsheet does by rounding; {remedy}"
                    )
        except (UnicodeDecodeError, csv.Error):
            raise foreign from None
        return rows


def _looks_whole(cells: list[str], header: list[str]) -> bool:
    """Whether a last line lacks only its newline, and so was not cut short by a kill."""
    return len(cells) >= len(header) and len(cells[-1]) >= 12


def _by_place(column: str) -> tuple[str, str]:
    """Keeps together the columns "P(option | place)" of one place."""
    return column.partition(" | ")[2], column


def _plain(cell: Any) -> Any:
    """A cell as it will be read back: a Python number, or text on one line."""
    if isinstance(cell, str):
        return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], cell)
    return cell.item() if isinstance(cell, np.generic) else cell


def _written(cell: Cell) -> str:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell
    return "" if cell is None else repr(cell).lower()


def _unguarded(text: str) -> str:
    return text.removeprefix("'")


def _read(column: str, text: str) -> Cell:
    if not text:
        return None
    if column not in _TEXT_COLUMNS:
        if text in ("true", "false"):
            return text == "true"
        if re.fullmatch(r"-?\d+", text):
            return int(text)
        if re.fullmatch(r"-?([\d.]+(e[+-]\d+)?|inf|nan)", text):
            return float(text)
    return _unguarded(text)
