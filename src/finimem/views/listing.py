"""Tables of plain text, before they are laid out for a terminal or a page."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Group
from rich.table import Table
from rich.text import Text

from finimem.views.terminal import table
from finimem.views.text import printable


@dataclass(frozen=True)
class Listing:
    """With no headings, it is a list of labels and values."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def without_empty_columns(self) -> "Listing":
        kept = [i for i in range(len(self.headings)) if any(row[i] for row in self.rows)]
        rows = [[row[i] for i in kept] for row in self.rows]
        return Listing([self.headings[i] for i in kept], rows, self.notes)

    def as_table(self) -> Table:
        result = table(self.headings, self.rows)
        if self.notes:
            result.caption = Text(printable("\n".join(self.notes)), "dim", justify="left")
        return result


def stacked(listings: Sequence[Listing]) -> Group:
    """Tables one under another, with a blank line between them."""
    return Group(*[part for listing in listings for part in ("", listing.as_table())][1:])
