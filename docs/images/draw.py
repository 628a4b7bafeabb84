"""Draws the pictures in this folder again: python docs/images/draw.py"""

from pathlib import Path

from finimem.catalogue.safe_risky import safe_risky
from finimem.studies.frontier import frontier
from finimem.views.diagram import save_diagram
from finimem.views.figures import detached_axes, save_plot
from finimem.views.plots import plot_frontier
from finimem.views.plots_papers import plot_matching_error, plot_regions

HERE = Path(__file__).parent


def main() -> None:
    problem = safe_risky()
    found = frontier(problem, up_to=7)
    four_states = next(point for point in found.points if point.memory == "moore:4")
    # PNG looks the same whatever fonts the reader has.
    save_diagram(four_states.controller, HERE / "diagram.png", problem=problem)
    save_plot(plot_frontier(found, ax=detached_axes()), HERE / "frontier.svg")
    save_plot(plot_regions(ax=detached_axes()), HERE / "regions.svg")
    save_plot(plot_matching_error([0.7, 0.5, 0.3], ax=detached_axes()), HERE / "matching.svg")


if __name__ == "__main__":
    main()
