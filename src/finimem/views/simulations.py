"""A simulation's estimates and its learning curve, as tables."""

import math

import numpy as np

from finimem.analysis.simulation import Simulation
from finimem.display import plural
from finimem.views.listing import Listing

_CURVE_ROWS = 10


def estimate_text(mean: float, stderr: float) -> str:
    """The mean to as many places as its standard error, which has two figures."""
    if not stderr > 1e-12 * abs(mean):
        return f"{mean:.10g}" + " ± 0" * (not math.isnan(stderr))
    places = max(0, 1 - math.floor(math.log10(stderr)))
    if places > 12:
        return f"{mean:.4g} ± {stderr:.2g}"
    return f"{mean:.{places}f} ± {stderr:.{places}f}"


def step_name(result: Simulation) -> str:
    return "cost" if result.costs else "payoff"


def simulation_facts(result: Simulation, verdicts: Simulation | None = None) -> Listing:
    facts = [("mean", f"{estimate_text(result.mean, result.stderr)}  ({result.criterion})")]
    if verdicts:
        facts.append(("verdicts", estimate_text(verdicts.mean, verdicts.stderr)))
    facts.append(("runs", f"{result.runs:,} of {plural(result.steps, 'step')}"))
    if result.truncation > np.fmax(result.stderr / 10, 1e-9 * abs(result.mean)):
        facts.append(("note", f"later steps could change the value by {result.truncation:.2g}"))
    return Listing((), facts)


def simulation_view(result: Simulation, verdicts: Simulation | None) -> list[object]:
    curves = [estimate.curve for estimate in (result, verdicts) if estimate]
    lasts = result.curve.steps
    firsts = np.append(0, lasts) + 1
    rows = [
        (
            f"{firsts[k]:,}" + f" to {lasts[k]:,}" * int(lasts[k] > firsts[k]),
            *(estimate_text(curve.mean[k], curve.stderr[k]) for curve in curves),
        )
        for k in np.unique(np.linspace(0, len(lasts) - 1, _CURVE_ROWS).astype(int)).tolist()
    ]
    headings = ("steps", f"{step_name(result)} a step", "of the verdicts")[: 1 + len(curves)]
    return [simulation_facts(result, verdicts), "", Listing(headings, rows)]
