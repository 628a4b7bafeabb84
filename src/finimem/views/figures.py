"""What the plots share: colours, axes, and saving."""

import io
from collections.abc import Sequence
from typing import cast

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from finimem.errors import InputError
from finimem.formats.files import PathLike, suffix_of, write_atomically
from finimem.model.arguments import require_kind
from finimem.views.text import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
BLUE, RED = COLOURS[:2]
GREY = "#555555"
LINE_STYLES = ("-", "--", "-.", ":")
_INCHES = (5.6, 3.7)
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
"""The formats, with the metadata that makes one plot give one file."""


def prepared(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    """The caller's axes, or else those of a new pyplot figure, labelled."""
    require_kind(ax, Axes | None, "ax")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_INCHES, layout="constrained").add_subplot()
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def detached_axes() -> Axes:
    """Axes that pyplot does not know of, so that no window opens and no notebook shows them."""
    return Figure(_INCHES, layout="constrained").add_subplot()


def legend_below(ax: Axes, keys: Sequence[Artist] | None = None) -> None:
    """For plots with no corner that is sure to be empty."""
    keys = keys or ax.get_legend_handles_labels()[0]
    ax.legend(
        handles=keys,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.17),
        ncols=len(keys) if len(keys) <= 3 else 2,
        frameon=False,
        fontsize="small",
    )


def literal(text: str) -> str:
    """A user's text, which Matplotlib must not read as mathematics."""
    return printable(text).replace("$", r"\$")


def figure_format(path: PathLike) -> str:
    kind = suffix_of(path).lstrip(".")
    if kind not in _UNDATED:
        raise InputError(f"cannot draw {path}: its name must end in .svg, .pdf or .png")
    return kind


def save_plot(ax: Axes, path: PathLike) -> None:
    write_atomically(path, _picture(ax, figure_format(path)))


def plot_svg(ax: Axes) -> str:
    """The plot as an `<svg>` element."""
    document = _picture(ax, "svg").decode()
    return document[document.index("<svg") :]


def _picture(ax: Axes, kind: str) -> bytes:
    picture = io.BytesIO()
    # Journals refuse Type 3 fonts.
    with mpl.rc_context({"svg.hashsalt": "finimem", "pdf.fonttype": 42}):
        figure = cast(Figure, ax.figure)
        figure.savefig(picture, format=kind, dpi=200, metadata=_UNDATED[kind])
    return picture.getvalue()
