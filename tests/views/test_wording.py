"""A figure says what it is a figure of."""

import re
from dataclasses import replace

import pytest

import finimem as fm
from finimem.views.diagram import diagram_svg
from finimem.views.figures import detached_axes
from finimem.views.notebook import html
from finimem.views.result_table import result_facts, result_rule

BANDIT = fm.safe_risky()


def test_after_leads_with_that_decision(cli):
    asked = ("evaluate", "coin-test", "hellman-cover:m=4", "--after", "1000")
    fields = cli(*asked, "--json").json()
    first, second, _, headings, *_ = cli(*asked).out.splitlines()
    lead = re.fullmatch(r"value  (\S+), error (\S+)  \(the decision after 1000 steps\)", first)
    assert float(lead[1]) == pytest.approx(fields["after"]["value"])
    assert float(lead[2]) == pytest.approx(fields["after"]["shortfall"])
    assert second == f"value  {fields['value']:.10g}  (long-run average)"
    assert headings.index("error after 1000") < headings.index("error (long-run average)")


@pytest.mark.parametrize("memory", ["moore:2", "mealy:1", "window:1"])
def test_shares_name_their_criterion(memory):
    result = fm.solve(BANDIT, memory, fm.Horizon(7), bound=False, effort=0.05, jobs=1)
    assert "criterion: 7 steps" in " ".join(result_rule(result)[0].notes)
    assert "criterion: 7 steps" in diagram_svg(result.controller, BANDIT, result.criterion)
    assert "criterion: discount 0.9" in diagram_svg(result.controller, BANDIT)
    assert "criterion" not in diagram_svg(result.controller)


@pytest.mark.parametrize(
    ("bound", "class_bound", "claim"),
    [
        (1 + 1.21e-7, None, "no amount of memory does better by more than 1.3e-07;"),
        (1.0, 1.0, "no amount of memory does better;"),
        (2.0, 1.0, "optimal in its class"),
        (None, 1.0, "optimal in its class"),
    ],
)
def test_a_proof_says_how_far_it_reaches(bound, class_bound, claim):
    rule = fm.uniform(BANDIT)
    result = fm.Result(BANDIT, rule, 1.0, fm.Average(), "any", 1, "optimal", 0, bound, class_bound)
    assert claim in dict(result_facts(result).rows)["status"]


def test_the_bound_for_a_horizon_is_shown_everywhere(tmp_path):
    horizon, quick = fm.Horizon(5), {"effort": 0.1, "jobs": 1}
    found = fm.frontier(BANDIT, horizon, up_to=1, **quick)
    assert found.bound >= found.points[0].value
    assert "(bound)" in html(found)
    assert fm.plot_frontier(found, ax=detached_axes()).lines[0].get_ydata()[0] == found.bound
    swept = fm.sweep("solve", BANDIT, memories="moore:1", criterion=horizon, bound=True, **quick)
    assert swept["bound"] == [fm.solve(BANDIT, "moore:1", horizon, **quick).bound]
    fm.save_report(BANDIT, tmp_path / "report.html", horizon, up_to=1.0, **quick)
    assert "Unlimited memory could gain at most" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("costs", "word"), [(False, "payoff"), (True, "cost")])
def test_learning_curves_know_costs(costs, word):
    run = fm.simulate(replace(BANDIT, costs=costs), fm.uniform(BANDIT), steps=5, runs=8)
    assert fm.plot_learning_curves(run, ax=detached_axes()).get_ylabel() == f"{word} per step"
