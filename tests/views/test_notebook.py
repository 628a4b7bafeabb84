from html.parser import HTMLParser

import pytest

import finimem as fm
from finimem.analysis.evaluation import evaluate_hypotheses
from finimem.analysis.simulation import simulate
from finimem.papers.tanaka_inada import describe_block
from finimem.search.result import Result
from finimem.studies.consistency import consistency
from finimem.studies.sweep import sweep
from finimem.views.notebook import html


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_names_stay_text(awkward):
    problem, rule = awkward
    result = Result(problem, rule, 1.0, problem.criterion, "moore:9", 9, "local", 1.0)
    for thing in (problem, rule, result):
        page = Page(html(thing))
        assert not page.tags & {"script", "b"}
        assert all(name in " ".join(page.texts) for name in rule.actions)
        assert ("svg" in page.tags) == (thing is not problem)


def test_every_kind_of_result_shows_its_figures():
    problem = fm.safe_risky(prior=1)
    rule = fm.load_rule("recall:minus=1")
    shown = [
        (fm.evaluate(problem, rule), "4"),
        (simulate(problem, rule, steps=5, runs=10), "10 of 5 steps"),
        (sweep("evaluate", problem, rules=rule), "4"),
        (consistency(problem, rule), "risky:plus"),
        (evaluate_hypotheses(problem, rule), "good"),
        (describe_block([0.7, 0.5], 5, 1024), "1024"),
        (fm.load_rule("tanaka-inada", fm.load_problem("coin-match")), "on seeing"),
    ]
    for thing, text in shown:
        assert text in Page(html(thing)).texts
    with pytest.raises(TypeError, match="no display for int"):
        html(3)


def test_results_show_themselves_in_a_notebook():
    problem = fm.safe_risky()
    result = fm.solve(problem, "window:1", bound=False)
    verdicts = fm.consistency(problem, result.controller)
    for thing in (problem, result, result.controller, verdicts):
        assert "risky" in thing._repr_html_()
