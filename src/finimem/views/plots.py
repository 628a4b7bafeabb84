"""Plots of results. Each draws on `ax`, or on a new figure, and returns it."""

from collections.abc import Mapping
from itertools import cycle

from matplotlib.axes import Axes

from finimem.analysis.simulation import Simulation
from finimem.views.figures import COLOURS, LINE_STYLES, literal, prepared

_STANDARD_ERRORS = 1.96


def plot_learning_curves(
    simulations: Simulation | Mapping[str, Simulation], *, ax: Axes | None = None
) -> Axes:
    """The payoff per step against time, with pointwise 95% bands, for one or several rules."""
    named = simulations if isinstance(simulations, Mapping) else {"": simulations}
    ax = prepared(ax, "step", "payoff per step")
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
        ax.legend(lines, map(literal, named), frameon=False, fontsize="small")
    return ax
