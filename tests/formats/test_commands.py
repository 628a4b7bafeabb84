import numpy as np
import pytest

import finimem as fm
from finimem import load_controller, save_rule


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rule.pg").write_text("0 0 - - 0\n1 1 1 0 -\n")


@pytest.mark.parametrize(
    ("to", "mark"),
    [
        ("json", b"finimem-controller"),
        ("npz", b"next_index"),
        ("pg", b"0 1  0 1 -\n"),
        ("c", b"OUT_ACTION_RISKY"),
        ("python", b"class Rule"),
        ("dot", b"digraph"),
        ("svg", b"<svg"),
        ("png", b"\x89PNG"),
    ],
)
def test_a_graph_is_exported_from_its_best_node(cli, tmp_path, to, mark):
    result = cli("export", "rule.pg", "--problem", "safe-risky", "--to", to, "--out", "out")
    assert result.code == 0, result.err
    assert mark in (tmp_path / "out").read_bytes()


def test_start_node(cli):
    cli("export", "rule.pg", "--problem", "safe-risky", "--start-node", 0, "--out", "out.json")
    assert load_controller("out.json").start.tolist() == [1, 0]


def test_npz_follows_the_order_of_the_problem(cli):
    rule = fm.controller_from_names(
        ["risky", "safe"],
        ["minus", "plus"],
        act={"s": "risky"},
        update={("s", "minus"): "s"},
    )
    save_rule(rule, "rule.json")
    cli("export", "rule.json", "--problem", "safe-risky", "--out", "out.npz")
    with np.load("out.npz") as arrays:
        assert arrays["act"].tolist() == [[0, 1]]
        assert arrays["next_index"].tolist() == [[0, 1, 1, 0]]


def test_a_saved_rule_for_a_problem_without_names_needs_no_problem(cli):
    save_rule(fm.controller_from_graph([0], [[0]], ["0"], ["0"]), "rule.json")
    assert cli("export", "rule.json", "--out", "out.npz").code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rule.pg", "--to", "c"], "needs --problem"),
        (["uniform", "--to", "c"], "problem"),
        (["cover-1968", "--to", "npz"], "cannot hold a clocked rule"),
        (["tanaka-inada:base=1", "--to", "c"], "changes too often"),
        (["cover-1968", "--to", "svg"], "cannot hold a clocked rule"),
        (["uniform", "--problem", "safe-risky", "--to", "pg"], "random choices"),
        (["uniform", "--problem", "safe-risky"], "the suffix names no format"),
    ],
)
def test_a_refusal_leaves_the_old_file(cli, tmp_path, arguments, message):
    (tmp_path / "out").write_text("old")
    result = cli("export", *arguments, "--out", "out")
    assert (result.code, (tmp_path / "out").read_text()) == (2, "old")
    assert message in result.err


@pytest.mark.parametrize("to", ["c", "python"])
def test_a_matching_rule_is_exported_whole(cli, tmp_path, to):
    cli("match", "--coins", "0.7,0.5,0.3", "--pairs", 3, "--subblocks", 50, "--out", "m.json")
    assert cli("export", "m.json", "--to", to, "--out", "out").code == 0
    assert "27 memory states and a clock" in (tmp_path / "out").read_text()


def test_json_holds_a_clocked_rule(cli):
    assert cli("export", "cover-1968", "--out", "out.json").code == 0
    assert fm.load_rule("out.json") == fm.load_rule("cover-1968")


@pytest.mark.parametrize("name", ["bandit.pomdp", "bandit.pomdp.gz"])
def test_convert(cli, name):
    assert cli("convert", "safe-risky:q=0.8", "--out", name).code == 0
    assert fm.load_problem(name) == fm.safe_risky(q=0.8)
