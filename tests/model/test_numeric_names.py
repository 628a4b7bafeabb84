"""Numbers as names keep their meaning."""

import numpy as np
import pytest

import finimem as fm


def paying_its_action(actions):
    return fm.problem_from_names(
        states=[0],
        actions=actions,
        observations=[0],
        emission=lambda s, a: 0,
        reward=lambda s, a: a,
        discount=0.5,
    )


def playing_one(actions):
    return fm.controller_from_names(actions, [0], act={0: 1}, update=lambda s, a, o: 0)


@pytest.mark.parametrize(
    ("own", "wanted"),
    [([0, 1, 2], [1, 0, -1]), ([0, 1, 2], [1.0, 2.0, 3.0]), ([1, 2, 3], [0, 1, 2])],
)
def test_a_shared_number_is_not_remapped(own, wanted):
    with pytest.raises(fm.InputError, match="give the rule the problem's actions"):
        fm.evaluate(paying_its_action(wanted), playing_one(own))


@pytest.mark.parametrize(("wanted", "paid"), [([1, 2, 0], 1), ([10, 20, 30], 20), ([0, 1, 5], 1)])
def test_unambiguous_numbers_fit(wanted, paid):
    value = fm.evaluate(paying_its_action(wanted), playing_one([0, 1, 2])).value
    assert value == pytest.approx(2 * paid)


@pytest.mark.parametrize("actions", [[1, 0, -1], [1, 2, 3], [2, 0, 1]])
def test_a_graph_fits_by_position(actions, tmp_path):
    (path := tmp_path / "rule.pg").write_text("0 2 0")
    problem = paying_its_action(actions)
    for rule in (fm.load_rule(path), fm.load_rule(path, problem)):
        assert fm.evaluate(problem, rule).value == pytest.approx(2 * actions[2])
        fm.save_rule(rule, tmp_path / "rule.json")
        assert fm.load_rule(tmp_path / "rule.json") == rule


def test_numpy_numbers_in_tuples_are_plain_numbers():
    cells = [tuple(row) for row in np.array([[0, 0], [0, 1]])]
    rule = fm.controller_from_names(
        ["go"], cells, act=dict.fromkeys(cells, "go"), update=lambda s, a, o: o
    )
    assert rule.states == rule.observations == ("(0, 0)", "(0, 1)")
    run = fm.start(rule)
    run.act()
    run.observe(cells[1])
    assert run.state == "(0, 1)"
