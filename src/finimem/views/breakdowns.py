"""Results under each hypothesis, as a table."""

from collections.abc import Mapping

import numpy as np
from rich.table import Table

from finimem.analysis.evaluation import Breakdown
from finimem.model.problem import Problem
from finimem.views.terminal import table
from finimem.views.text import probability_text, value_text

_MOST_ROWS = 30


def breakdown_table(problem: Problem, results: Mapping[str, Breakdown]) -> Table:
    """A row for each hypothesis, or for the likeliest ones. Keys follow the columns' headings."""
    first = next(iter(results.values()))
    is_test = np.isin(problem.reward, (0, 1)).all() and not problem.costs
    words = ("cost" if problem.costs else "value", "error" if is_test else "shortfall")
    headings = [f"{word} {label}".strip() for label in results for word in words]
    columns = [column for r in results.values() for column in (r.values, r.shortfalls)]
    shown = np.sort(np.argsort(-first.prior, kind="stable")[:_MOST_ROWS])
    rows = [
        [
            first.hypotheses[h],
            probability_text(first.prior[h]),
            *(value_text(c[h]) for c in columns),
        ]
        for h in shown
    ]
    if hidden := len(first.prior) - len(shown):
        rows.append([f"({hidden:,} more, in --json)"])
    rows.append(["overall", "", *(value_text(float(first.prior @ c)) for c in columns)])
    return table(("hypothesis", "prior", *headings), rows)
