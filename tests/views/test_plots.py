import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

import finimem as fm
from finimem.analysis.simulation import simulate
from finimem.studies.frontier import frontier
from finimem.views.figures import detached_axes, plot_svg, save_plot
from finimem.views.plots import plot_frontier, plot_learning_curves
from finimem.views.plots_papers import plot_matching_error, plot_regions, plot_value_by_prior


def lines(ax):
    return {line.get_label(): line.get_data() for line in ax.lines}


@pytest.mark.parametrize(("x", "y"), [("prior", "q"), ("discount", "prior")])
def test_each_region_has_the_colour_of_its_key(x, y, tmp_path):
    ax = detached_axes()
    assert plot_regions(x, y, ax=ax) is ax
    ax.figure.savefig(tmp_path / "regions.png", dpi=ax.figure.dpi)
    pixels = np.asarray(Image.open(tmp_path / "regions.png").convert("RGB"))[::-1] / 255
    # At q = 0.7 and a discount of 0.9 the thresholds are 0.336, 0.375 and 0.7.
    for prior, key in zip((0.3, 0.355, 0.65, 0.8), ax.get_legend().get_patches(), strict=True):
        point = {"prior": prior, "q": 0.7, "discount": 0.9}
        across, up = ax.transData.transform((point[x], point[y])).astype(int)
        assert pixels[up, across] == pytest.approx(to_rgb(key.get_facecolor()), abs=0.02)


def test_value_against_the_prior_passes_through_the_known_values():
    drawn = lines(plot_value_by_prior(ax=detached_axes()))
    known = {
        "one period": 0.417424,
        "one period, with forgetting": 0.450388,
        "full memory": 1.057845,
    }
    for label, value in known.items():
        assert np.interp(0.5, *drawn[label]) == pytest.approx(value, abs=1e-5)


def test_both_matching_rules_reach_the_target_at_their_own_cost():
    drawn = lines(plot_matching_error([0.7, 0.5, 0.3], ax=detached_axes()))
    (tosses, errors), (counted, counting_errors) = list(drawn.values())[:2]
    assert (tosses[-1], errors[-1]) == pytest.approx((2 * 18 * 2_306_687_158, 0.01))
    assert counted[counting_errors > 0.01].max() < 20_000 * (counting_errors[-1] <= 0.01)


def test_a_learning_curve_has_a_band_round_the_true_payoff_and_any_name():
    problem = fm.safe_risky(prior=0.8)
    run = simulate(problem, fm.uniform(problem), steps=20, runs=2000)
    ax = plot_learning_curves({"_a $x_$ <b>": run}, ax=detached_axes())
    steps, edge = ax.collections[0].get_paths()[0].vertices.T
    low, high = np.array(
        [(min(edge[steps == t]), max(edge[steps == t])) for t in run.curve.steps]
    ).T
    assert high - low == pytest.approx(2 * 1.96 * run.curve.stderr)
    assert np.mean((low < 0.12) & (high > 0.12)) > 0.7
    assert len(ax.get_legend().get_texts()) == 1
    plot_svg(ax)  # Read as mathematics, the name would be an error.


def test_without_axes_a_plot_makes_a_pyplot_figure():
    from matplotlib import pyplot

    assert plot_value_by_prior().figure is pyplot.gcf()
    pyplot.close()


@pytest.mark.parametrize("suffix", ["svg", "pdf"])
def test_one_plot_gives_one_file(tmp_path, suffix):
    for name in "ab":
        save_plot(plot_value_by_prior(ax=detached_axes()), tmp_path / f"{name}.{suffix}")
    assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("regions --x eta --out a.png", "unknown parameter 'eta'"),
        ("regions --x q --out a.png", "both are q"),
        ("regions --discount 1 --out a.png", "discount must be in (0, 1)"),
        ("prior --q nan --out a.png", "q must be in"),
        ("prior --out a.docx", ".svg, .pdf or .png"),
        ("matching --coins 0.5,0.5 --out a.png", "all alike"),
        ("matching --coins a,b --out a.png", "--coins"),
    ],
)
def test_bad_input_draws_nothing(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    done = cli("plot", *arguments.split())
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert cause in done.err


def test_the_frontier_shows_both_kinds_of_rule_under_the_bound():
    found = frontier(fm.safe_risky(), up_to=2, effort=0.1)
    drawn = lines(plot_frontier(found, ax=detached_axes()))
    assert np.array(drawn["random rules"]) == pytest.approx(
        np.array([[1, 2], [0, 0.4849]]), abs=1e-4
    )
    assert drawn["deterministic rules"][1] == pytest.approx([0, 0.347809], abs=1e-5)
    assert drawn["bound for any memory"][1][0] == found.bound >= 1.057845


@pytest.mark.parametrize(
    "arguments",
    [
        "frontier safe-risky --up-to 2 --effort 0.1",
        "learning two-armed uniform --runs 20 --steps 9",
    ],
)
def test_a_result_is_plotted_by_one_command(cli, tmp_path, arguments):
    assert cli("plot", *arguments.split(), "--out", tmp_path / "plot.png").code == 0
    assert Image.open(tmp_path / "plot.png").size == (1120, 740)
