from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import show, show_json


@app.command("list")
def list_entries(as_json: options.AsJson = False) -> None:
    """The built-in problems and rules, with their default parameters."""
    from finimem.catalogue.registry import entries
    from finimem.views.listing import Listing

    groups = {"problems": entries("problem").values(), "rules": entries("rule").values()}
    if as_json:
        show_json(
            {
                title: [{"name": e.name, "usage": e.usage, "summary": e.summary} for e in group]
                for title, group in groups.items()
            }
        )
        return
    for title, group in groups.items():
        show(Listing((title, ""), [(entry.usage, entry.summary) for entry in group]), "")
