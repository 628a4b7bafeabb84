"""Printing. Results go to stdout; progress and notices go to stderr."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import typer

from finimem.views.text import printable

_PIPE_WIDTH = 200


def show(*parts: object) -> None:
    """Print text or tables, with markup off so that users' names stay as they are."""
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    for part in parts:
        console.print(printable(part) if isinstance(part, str) else part)


def show_json(fields: Mapping[str, object]) -> None:
    import msgspec

    typer.echo(msgspec.json.encode(fields, enc_hook=lambda number: number.tolist()))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, str], None]]:
    """A function of (share done, note), which draws a bar if stderr is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        label,
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as progress:
        task = progress.add_task("", total=1.0)
        yield lambda share, note: progress.update(task, completed=share, description=note)
