from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import show, show_json


@app.command()
def places(
    problem: options.ProblemArgument,
    memory: Annotated[str, typer.Option(help="A memory class, or a class file.")],
    as_json: options.AsJson = False,
) -> None:
    """The places where a memory class chooses, and their options: the names for a class file."""
    from finimem.errors import InputError
    from finimem.formats.memory_file import load_memory
    from finimem.loading import load_problem
    from finimem.model.memory import MemoryClass
    from finimem.views.places import place_records, place_table

    chosen = load_memory(memory)
    if not isinstance(chosen, MemoryClass):
        raise InputError(f"{chosen} has no fixed places; give moore:N, mealy:N or window:K")
    records = place_records(chosen.wiring(load_problem(problem)))
    if as_json:
        show_json({"memory": str(chosen), "places": records})
    else:
        show(place_table(records))
