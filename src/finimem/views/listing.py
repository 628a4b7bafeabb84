"""Tables of plain text, for a terminal or a page."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from finimem.views.text import printable


@dataclass(frozen=True)
class Listing:
    """A table that Rich can print. With no headings, it is a list of labels and values."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def without_empty_columns(self) -> "Listing":
        kept = [i for i in range(len(self.headings)) if any(row[i] for row in self.rows)]
        rows = [[row[i] for i in kept] for row in self.rows]
        return Listing([self.headings[i] for i in kept], rows, self.notes)

    def __rich__(self) -> Group:
        table = Table(
            box=box.SIMPLE_HEAD if self.headings else None,
            show_header=bool(self.headings),
            show_edge=False,
            pad_edge=False,
        )
        for heading in self.headings or ("", ""):
            table.add_column(Text(printable(heading)), overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        return Group(table, *(Text(printable(note), "dim") for note in self.notes))


def stacked(listings: Sequence[Listing]) -> Group:
    """Tables one under another, with a blank line between them."""
    return Group(*[part for listing in listings for part in ("", listing)][1:])
