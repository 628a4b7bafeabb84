"""Rich consoles and tables that show users' text as text."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from finimem.views.text import printable

_PIPE_WIDTH = 200


def console() -> Console:
    result = Console(markup=False, emoji=False, highlight=False)
    if not result.is_terminal:
        result.width = _PIPE_WIDTH
    return result


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A table of plain text. With no headings, it is a list of labels and values."""
    result = Table(
        box=box.SIMPLE_HEAD if headings else None,
        show_header=bool(headings),
        show_edge=False,
        pad_edge=False,
    )
    for heading in headings or ("", ""):
        result.add_column(Text(printable(heading)), overflow="fold")
    for row in rows:
        result.add_row(*(Text(printable(cell)) for cell in row))
    return result
