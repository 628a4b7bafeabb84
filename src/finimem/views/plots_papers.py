"""Plots of the two papers' results. Each draws on `ax`, or on a new figure, and returns it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator
from scipy.ndimage import distance_transform_edt

from finimem.errors import InputError, unknown_name
from finimem.papers import li_majumdar, tanaka_inada
from finimem.views.figures import BLUE, GREY, RED, legend_below, prepared
from finimem.views.text import names_text

_PARAMETERS = {
    "prior": ("prior η", 0.0, 1.0),
    "q": ("signal quality q", 0.5, 1.0),
    "discount": ("discount δ", 0.0, 1.0),
}
_REGIONS = (
    ("i", "never experiment", "#f2f2f2"),
    ("ii", "stop at the first failure", "#f5c767"),
    ("iii", "randomise or alternate", "#a9d3ee"),
    ("iv", "always experiment", "#4a93c6"),
)
_THRESHOLDS = (r"$\eta_0$", r"$\eta_*$", r"$\eta_{**}$", r"$\eta_1$")
_SAMPLES = 401
_MOST_COUNTING_WORK = 4e8
_MOST_TOSSES = 10**250
_STEP_OVERHEAD = 3000


def plot_regions(
    x: str = "prior",
    y: str = "q",
    *,
    prior: float = 0.5,
    q: float = 0.7,
    discount: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """The four regions of Li and Majumdar's Proposition 1 over two of prior, q and discount.

    The third is held at the value given. A dashed line marks η_**, up to which a strategy that
    only alternates is optimal too.
    """
    for name in {x, y}.difference(_PARAMETERS):
        raise unknown_name("parameter", name, _PARAMETERS)
    if x == y:
        raise InputError(f"the two axes must be different parameters, but both are {x}")
    given = {"prior": prior, "q": q, "discount": discount}
    ends = np.linspace(0, 1, _SAMPLES).clip(1e-9, 1 - 1e-9)
    across, up = np.meshgrid(*(np.interp(ends, (0, 1), _PARAMETERS[name][1:]) for name in (x, y)))
    at = {name: np.full(across.shape, value) for name, value in given.items()} | {x: across, y: up}
    best = li_majumdar.optimum(**at)
    zero, star, double_star, one = (at["prior"] - threshold for threshold in best.thresholds)

    ax = prepared(ax, _PARAMETERS[x][0], _PARAMETERS[y][0])
    # Each region is painted over the one before, from its lower threshold up.
    for excess, (_, _, colour) in zip((np.ones_like(one), zero, star, one), _REGIONS, strict=True):
        ax.contourf(across, up, excess, [0, 2], colors=colour)
    for excess, style in ((zero, "-"), (star, "-"), (one, "-"), (double_star, "--")):
        if excess.min() < 0 < excess.max():
            ax.contour(across, up, excess, [0], colors=GREY, linewidths=0.7, linestyles=style)
    keys: list[Artist] = []
    for region, (numeral, meaning, colour) in enumerate(_REGIONS, 1):
        keys.append(Patch(facecolor=colour, edgecolor=GREY, lw=0.5, label=f"({numeral}) {meaning}"))
        inside = (best.region == region) & (abs(double_star) > 0.005)
        depth = np.asarray(distance_transform_edt(np.pad(inside, 1)))[1:-1, 1:-1]
        if depth.max() > _SAMPLES / 40:
            centre = depth.argmax()
            ax.text(across.flat[centre], up.flat[centre], f"({numeral})", ha="center", va="center")
    if double_star.min() < 0 < double_star.max():
        label = f"{_THRESHOLDS[2]}: at higher priors, (iii) must randomise"
        keys.append(Line2D([], [], color=GREY, lw=0.7, ls="--", label=label))
    (held,) = given.keys() - {x, y}
    ax.set(xlim=_PARAMETERS[x][1:], ylim=_PARAMETERS[y][1:])
    ax.set_title(f"{_PARAMETERS[held][0]} = {given[held]:g}", fontsize="medium")
    ax.spines[:].set_visible(True)
    legend_below(ax, keys)
    return ax


def plot_value_by_prior(q: float = 0.7, discount: float = 0.9, *, ax: Axes | None = None) -> Axes:
    """The value of `safe-risky` against the prior: with full memory, with one period of memory
    and the best forgetting (β, γ), and with one period alone (Proposition 1)."""
    limits = np.array(li_majumdar.thresholds(q, discount))
    cutoff = float(li_majumdar.full_memory(0.5, q, discount).cutoff)
    # The three agree at both ends, so the room goes to where they differ.
    low, high = max(cutoff - 0.05, 0), min(limits[-1] + 0.1, 1)
    prior = np.union1d(np.linspace(low, high, _SAMPLES), limits)
    ax = prepared(ax, "prior η", "value")
    for solution, label, colour, style in (
        (li_majumdar.full_memory, "full memory", "black", "-"),
        (li_majumdar.best_manipulation, "one period, with forgetting", RED, "--"),
        (li_majumdar.optimum, "one period", BLUE, "-"),
    ):
        ax.plot(prior, solution(prior, q, discount).value, style, color=colour, lw=1.3, label=label)
    at_limits = li_majumdar.optimum(limits, q, discount).value
    ax.plot(limits, at_limits, "o", color=BLUE, ms=3)
    for name, x, y, shift in zip(_THRESHOLDS, limits, at_limits, (-10, 2, 2, 2), strict=True):
        ax.annotate(name, (x, y), (shift, -12), textcoords="offset points", color=BLUE)
    ax.margins(x=0, y=0.09)
    ax.set_title(f"q = {q:g}, δ = {discount:g}", fontsize="medium")
    ax.legend(frameon=False)
    return ax


def plot_matching_error(
    coins: Sequence[float], error: float = 0.01, *, ax: Axes | None = None
) -> Axes:
    """The exact error against tosses, in the worst case over which coin is the match.

    It shows the cheapest block of Tanaka and Inada for each error down to `error`, and the rule
    that counts discordant pairs, sized for `error`.
    """
    counting = tanaka_inada.plan_counting(coins, error)
    if len(set(coins)) < 2:
        raise InputError("the coins are all alike, so no answer is wrong")
    blocks = [tanaka_inada.plan(coins, level) for level in np.geomspace(0.49, error, 12).tolist()]
    if blocks[-1].tosses > _MOST_TOSSES:
        raise InputError(f"an error of {error} takes over 1e250 tosses, too many to draw")
    affordable = _MOST_COUNTING_WORK / (len(coins) * counting.states + _STEP_OVERHEAD)
    pairs = int(
        min(2 * max(np.inf if counting.tosses is None else counting.tosses, 50), affordable)
    )
    errors = tanaka_inada.counting_errors(coins, counting.gap, counting.depth, pairs).max(axis=1)
    shown = np.unique(np.geomspace(1, pairs, 200).astype(int))

    ax = prepared(ax, "tosses", "error, in the worst case")
    tosses = [float(block.tosses) for block in blocks]
    worst = [max(block.errors) for block in blocks]
    label = "Tanaka and Inada, " + ("s pairs a subblock" if any(worst) else "which never errs here")
    ax.plot(tosses, worst, "o-", color=RED, ms=3.5, lw=1.3, label=label)
    for position in (0, len(blocks) // 2, -1):
        place = (tosses[position], worst[position])
        note = f"s = {blocks[position].pairs}"
        ax.annotate(note, place, (5, 4), textcoords="offset points", color=RED, fontsize="small")
    label = f"counting pairs, {counting.states:,} states"
    ax.plot(2 * shown, errors[shown], color=BLUE, lw=1.5, label=label)
    limit, span = max(counting.errors), [2 * pairs, max(*tosses, 20 * pairs)]
    ax.plot(span, [limit, limit], "--", color=BLUE, lw=1, label="counting pairs, in the long run")
    ax.axhline(error, color=GREY, lw=0.7, ls=":", label=f"target {error:g}")
    ax.set(xscale="log", yscale="log")
    ax.margins(x=0.1)
    ax.set_xlim(left=1)
    ax.xaxis.set_major_locator(LogLocator(numticks=8))
    listed = names_text(tuple(f"{bias:g}" for bias in coins), 6)
    ax.set_title(f"biases {listed}", fontsize="medium")
    legend_below(ax)
    return ax
