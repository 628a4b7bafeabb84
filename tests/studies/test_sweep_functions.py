"""Sweeps over the parameters of a function that builds a problem."""

from functools import partial

import pytest

import finimem as fm
from finimem.studies.clusters import local_executor


def paying(wage, extras=(0,), doubled=False):
    """The value is ten times the payoff of a step."""
    payoff = (wage + sum(extras)) * (2 if doubled else 1)
    return fm.problem_from_arrays(
        transition=[[[1]]], emission=[[[1]]], reward=[[payoff]], discount=0.9
    )


def swept(problems, vary=None, **more):
    return fm.sweep("evaluate", problems, rules="uniform", vary=vary, **{"jobs": 1} | more)


@pytest.mark.parametrize(
    "vary",
    [
        {"wage": [1, 2], "extras": [(3, 4)], "doubled": [False, True]},
        {"wage": "1:2:2", "extras": "3/4", "doubled": "false,true"},
    ],
)
def test_each_parameter_reaches_the_function_and_has_a_column(vary):
    found = swept(paying, vary)
    assert found["value"] == pytest.approx([80, 160, 90, 180])
    assert found["wage"].tolist() == [1, 1, 2, 2]
    assert set(found["problem"]) == {"paying"}


def test_workers_need_not_have_the_function():
    with local_executor(1) as pool:
        found = swept(lambda **given: paying(**given), {"wage": [1, 2]}, executor=pool)
    assert found["value"] == pytest.approx([10, 20])


def test_resuming_notices_a_change_that_is_not_in_the_code(tmp_path):
    tax, out = [0], tmp_path / "out.csv"
    run = partial(swept, lambda wage: paying(wage - tax[0]), {"wage": [1, 2, 3]}, out=out)
    whole = run()
    out.write_text("".join(out.read_text().splitlines(keepends=True)[:-1]))
    again = run()
    assert (again.resumed, again.rows) == (2, whole.rows)
    tax[0], before = 0.5, out.read_bytes()
    with pytest.raises(fm.InputError, match="overwrite=True"):
        run()
    assert out.read_bytes() == before


def test_a_function_that_fails_fails_only_its_point(tmp_path):
    def build(n):
        return paying(1 / n) if n < 2 else None

    found = swept(build, {"n": [0, 1, 2]}, out=tmp_path / "out.csv")
    assert "ZeroDivisionError" in found.rows[0]["error"]
    assert found["value"][1] == pytest.approx(10)
    assert "must return a Problem" in found.rows[2]["error"]


def test_names_that_cannot_be_right_are_refused():
    with pytest.raises(fm.InputError, match="paying needs wage"):
        swept(paying)
    with pytest.raises(fm.InputError, match="unknown parameter 'extra'"):
        swept(partial(paying, 1), {"extra": [1]})
    with pytest.raises(fm.InputError, match=r"write problem\.value"):
        swept(lambda value: paying(value), {"value": [1]})
    assert swept(lambda value: paying(value), {"problem.value": [1]})["value"] == pytest.approx(10)


def test_problems_of_one_name_are_told_apart():
    assert swept([paying(1), paying(2)])["problem"].tolist() == ["problem 0", "problem 1"]
