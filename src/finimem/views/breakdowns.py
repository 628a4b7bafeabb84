"""Results under each hypothesis, as a table."""

from collections.abc import Mapping

import numpy as np

from finimem.analysis.evaluation import Breakdown
from finimem.model.problem import Problem
from finimem.views.listing import Listing
from finimem.views.text import probability_text, value_text

_MOST_ROWS = 30


def score_words(problem: Problem) -> tuple[str, str]:
    """What a value and a shortfall are called in this problem."""
    is_test = np.isin(problem.reward, (0, 1)).all() and not problem.costs
    return "cost" if problem.costs else "value", "error" if is_test else "shortfall"


def breakdown_listing(
    results: Mapping[str, Breakdown], words: tuple[str, str] = ("value", "shortfall")
) -> Listing:
    """A row for each hypothesis, or for the likeliest ones. Keys follow the columns' headings."""
    first = next(iter(results.values()))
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
    rows.append(["overall", "", *(value_text(float(first.prior @ c)) for c in columns)])
    notes = [f"The likeliest of {len(first.prior):,} hypotheses."] * (len(first.prior) > _MOST_ROWS)
    return Listing(("hypothesis", "prior", *headings), rows, notes)
