import inspect
import re
from functools import partial
from itertools import product
from pathlib import Path

import pytest

import finimem as fm
from finimem.catalogue.registry import entries
from finimem.formats.rule_file import dumps
from finimem.papers import tanaka_inada as paper

PROBLEM = fm.coin_test()
RULE = fm.uniform(PROBLEM)
RESULT = fm.Result(PROBLEM, RULE, 0.5, fm.Average(), "moore:1", 1, "local", 0.0)
VALID = {
    "problem": PROBLEM,
    "rule": RULE,
    "controller": RULE,
    "memory": "moore:1",
    "source": "uniform",
    "steps": 1,
    "path": "out.json",
    "saved": fm.start(RULE).snapshot(),
}
CALLS = {name: getattr(fm, name) for name in fm.__all__ if inspect.isfunction(getattr(fm, name))}
CALLS |= {
    "StateFile": fm.StateFile,
    "places": fm.Moore(1).places,
    "Controller.fitted_to": RULE.fitted_to,
    "ClockedRule.fitted_to": fm.cover_1969().fitted_to,
}
ARGUMENTS = [
    (name, argument)
    for name, call in CALLS.items()
    for argument in inspect.signature(call).parameters
    if argument in ("problem", "rule", "controller", "initial")
]


@pytest.mark.parametrize(("name", "argument"), ARGUMENTS)
def test_every_public_function_checks_its_problem_and_rule(name, argument, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parameters = inspect.signature(CALLS[name]).parameters
    given = {key: VALID[key] for key, each in parameters.items() if each.default is each.empty}
    if name == "save_diagram":
        given["path"] = "out.svg"
    part = "problem" if argument == "problem" else "controller"
    with pytest.raises(fm.InputError, match=rf"^{argument} must be a .*result\.{part}"):
        CALLS[name](**given | {argument: RESULT})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        (lambda: fm.evaluate(PROBLEM, "uniform"), "fm.load_rule('uniform', problem)"),
        (lambda: fm.solve(Path("forage.pomdp"), "window:1"), "fm.load_problem('forage.pomdp')"),
        (lambda: fm.evaluate(RULE, PROBLEM), "of type Controller; check the order"),
        (lambda: fm.save_rule("r.json", RULE), "check the order"),
        (lambda: fm.evaluate(PROBLEM, fm.uniform), "call it, as in uniform(...)"),
        (lambda: fm.best_started(PROBLEM, fm.cover_1969()), "no clock"),
        (lambda: fm.evaluate(PROBLEM, RULE, "average"), "Average()"),
        (lambda: fm.load_problem(PROBLEM), "source must be a str or a PathLike"),
        (lambda: fm.load_rule(None), "source must be a str or a PathLike"),
        (lambda: fm.read_pomdp(3), "path must be a str or a PathLike"),
        (lambda: fm.save_rule(RULE, None), "path must be a str or a PathLike"),
        (lambda: fm.write_pomdp(PROBLEM, None), "path must be a str or a PathLike"),
        (lambda: fm.load_rule("uniform"), "in Python, problem="),
        (lambda: fm.evaluate(PROBLEM, fm.cover_1969()), "in Python, criterion=Horizon"),
        (lambda: fm.sweep("solve", PROBLEM, memory="moore:1"), "in Python, memories="),
        (lambda: fm.sweep("solve", PROBLEM, memories=3), "memory must be a"),
        (lambda: fm.plot_frontier(RESULT), "frontier must be a Frontier"),
        (lambda: fm.plot_learning_curves([]), "simulations must be a Simulation"),
        (lambda: fm.plot_learning_curves({"a": RULE}), "simulations['a'] must be a Simulation"),
        (lambda: fm.plot_learning_curves({}), "no simulations"),
        (lambda: fm.plot_regions(ax="out.png"), "ax must be"),
    ],
)
def test_a_slip_gets_its_remedy(slip, remedy):
    with pytest.raises(fm.InputError, match=re.escape(remedy)):
        slip()


COINS = (0.7, 0.5, 0.3)
COUNTED = [
    (fm.Horizon, {"steps": 10**6}),
    (fm.Horizon, {"steps": 10**300}),
    (fm.Moore, {"states": 2}),
    (fm.Window, {"length": 2}),
    (partial(fm.k_armed, (0.9, 0.5, 0.1, 0.5)), {"arms": 2}),
    (fm.tanaka_inada, {"count": 2, "pairs": 2, "base": 3}),
    (fm.tanaka_inada, {"count": 2, "pairs": 3, "subblocks": 4}),
    (partial(fm.simulate, PROBLEM, RULE), {"steps": 5, "runs": 9, "seed": 1, "jobs": 1}),
    (partial(paper.describe_block, COINS), {"pairs": 2, "subblocks": 10**30}),
    (partial(paper.describe_block_for_gap, gap=0.3), {"count": 3, "pairs": 2, "subblocks": 9}),
    (partial(paper.plan_for_gap, gap=0.5, error=0.2), {"count": 2}),
    (partial(paper.plan_counting_for_gap, gap=0.5, error=0.2), {"count": 2}),
    (partial(paper.counting_errors, COINS, 0.2), {"depth": 2, "pairs": 3}),
    (partial(paper.simulate_blocks, COINS, 0.5), {"pairs": 2, "subblocks": 9, "runs": 3}),
    (partial(paper.any_block_wrong, COINS), {"first": 2, "last": 3}),
    (partial(paper.tail_bound, COINS), {"first": 20}),
    *(
        (entry.build, dict.fromkeys(counts, 3))
        for entry in entries("rule").values()
        if (counts := [n for n, p in entry.parameters.items() if p.annotation in (int, int | None)])
        and entry.name != "tanaka-inada"
    ),
]


@pytest.mark.parametrize(("call", "counts"), COUNTED)
def test_a_count_may_be_a_whole_float(call, counts):
    def spelled(made):
        return dumps(made) if isinstance(made, fm.Controller | fm.ClockedRule) else repr(made)

    as_floats = {name: float(count) for name, count in counts.items()}
    assert spelled(call(**as_floats)) == spelled(call(**counts))
    for name, bad in product(counts, (2.5, float("nan"), float("inf"), True)):
        with pytest.raises(fm.InputError, match="whole number"):
            call(**counts | {name: bad})
