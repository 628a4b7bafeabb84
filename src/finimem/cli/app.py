"""The application that each module of `commands` adds itself to."""

from typing import Annotated

import typer

# Plain help keeps Rich out of `--help`, and brackets in it as they were typed.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"finimem {version('finimem')}")
        raise typer.Exit


@app.callback()
def finimem(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find, evaluate and run the best rule for a memory budget."""


paper_app = typer.Typer(
    no_args_is_help=True, help="Reproduce a paper: each formula beside the engine's number."
)
app.add_typer(paper_app, name="paper")
