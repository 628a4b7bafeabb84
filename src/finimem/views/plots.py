"""Plots of results. Each draws on `ax`, or on a new figure, and returns it."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from finimem.analysis.simulation import Simulation
from finimem.errors import InputError
from finimem.model.arguments import require_kind
from finimem.studies.frontier import Frontier
from finimem.views.figures import (
    BLUE,
    COLOURS,
    GREY,
    LINE_STYLES,
    RED,
    legend_below,
    literal,
    prepared,
)
from finimem.views.result_table import value_name
from finimem.views.simulations import step_name

_STANDARD_ERRORS = 1.96
_SOLID: dict[str, Any] = {"color": BLUE, "marker": "o", "ms": 6}
_HOLLOW: dict[str, Any] = {"color": RED, "ls": "--", "marker": "s", "ms": 3.5, "mfc": "white"}


def plot_frontier(frontier: Frontier, *, ax: Axes | None = None) -> Axes:
    """Value against memory, for random and deterministic rules, with the full-memory bound."""
    require_kind(frontier, Frontier, "frontier")
    last = frontier.points[-1]
    family = last.memory.partition(":")[0]
    size_name = "periods of recall" if family == "window" else f"memory states ({family.title()})"
    ax = prepared(ax, size_name, f"{value_name(last)} ({last.criterion})")
    if frontier.bound is not None:
        ax.axhline(frontier.bound, color=GREY, ls=":", lw=1.2, label="bound for any memory")
    curves = [(frontier.deterministic_points, "deterministic rules", _HOLLOW)]
    if frontier.points is not frontier.deterministic_points:
        curves.insert(0, (frontier.points, "random rules", _SOLID))
    for points, label, style in curves:
        sizes = range(1, len(points) + 1)
        ax.plot(sizes, [point.value for point in points], lw=1.3, label=label, **style)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    legend_below(ax)
    return ax


def plot_learning_curves(
    simulations: Simulation | Mapping[str, Simulation], *, ax: Axes | None = None
) -> Axes:
    """The payoff or cost per step against time, with pointwise 95% bands, for each rule."""
    named = simulations if isinstance(simulations, Mapping) else {"": simulations}
    if not named:
        raise InputError("there are no simulations to plot")
    for name, simulation in named.items():
        require_kind(simulation, Simulation, f"simulations[{name!r}]" if name else "simulations")
    kinds = sorted({step_name(simulation) for simulation in named.values()})
    ax = prepared(ax, "step", f"{' or '.join(kinds)} per step")
    lines = []
    for simulation, colour, style in zip(named.values(), cycle(COLOURS), cycle(LINE_STYLES)):
        curve = simulation.curve
        margin = _STANDARD_ERRORS * curve.stderr
        lines += ax.plot(curve.steps, curve.mean, style, color=colour, lw=1.3)
        band = (curve.mean - margin, curve.mean + margin)
        ax.fill_between(curve.steps, *band, color=colour, alpha=0.2, lw=0)
    ax.set_xscale("log")
    ax.margins(x=0)
    if isinstance(simulations, Mapping):
        ax.legend(lines, [literal(str(name)) for name in named], frameon=False, fontsize="small")
    return ax
