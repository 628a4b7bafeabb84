import inspect
import re
from pathlib import Path

import pytest

import finimem as fm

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
    ],
)
def test_a_slip_gets_its_remedy(slip, remedy):
    with pytest.raises(fm.InputError, match=re.escape(remedy)):
        slip()
