"""The output that the `paper` commands share."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from finimem.cli.output import show, show_json
from finimem.errors import FinimemError
from finimem.papers.comparison import Comparison
from finimem.views.listing import Listing
from finimem.views.text import value_text


def show_comparisons(
    comparisons: Sequence[Comparison], facts: Mapping[str, str], as_json: bool
) -> None:
    """Print `facts` and the comparisons, and then fail if any two numbers disagree."""
    wrong = [row.quantity for row in comparisons if not row.agrees]
    if as_json:
        rows = [asdict(row) | {"agrees": row.agrees} for row in comparisons]
        show_json({"agree": not wrong, "facts": facts, "comparisons": rows})
    else:
        cells = [
            (
                row.section,
                row.quantity,
                value_text(row.formula),
                value_text(row.engine),
                "ok" if row.agrees else "DIFFERS",
            )
            for row in comparisons
        ]
        show(Listing((), list(facts.items())), "")
        show(Listing(("section", "quantity", "formula", "engine", ""), cells))
    if wrong:
        raise FinimemError(f"the formula and the engine disagree on: {'; '.join(wrong)}")
