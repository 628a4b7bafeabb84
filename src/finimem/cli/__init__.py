"""The command line. It only parses, calls and prints."""

import logging
import os
import pkgutil
import sys
from importlib import import_module

import typer

from finimem.cli import commands
from finimem.cli.app import app
from finimem.errors import FinimemError, InputError
from finimem.views.text import printable


def main() -> None:
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("finimem").setLevel(logging.INFO)
    try:
        app(prog_name="finimem")
    except (FinimemError, MemoryError) as error:
        cause = f"out of memory. {error}" if isinstance(error, MemoryError) else str(error)
        typer.echo(f"error: {printable(cause)}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:  # Files report their own faults, so this is a stream's.
        typer.echo(f"error: input or output failed: {printable(str(error))}", err=True)
        # Python would otherwise try to flush the same output again on leaving.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
