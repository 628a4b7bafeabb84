"""The controller file and .pg files."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import random_controller, random_problem

import finimem as fm
from finimem.formats.policy_graph import read_policy_graph, write_policy_graph
from finimem.formats.rule_file import dumps, loads

TYPED = """{
  "format": "finimem-controller", "version": 1,
  "actions": ["stay", "go"], "observations": ["win", "loss"], "start": "calm",
  "states": [
    {"name": "calm", "act": "stay", "next": {"win": "calm", "loss": {"calm": 0.75, "é": 0.25}}},
    {"name": "é", "act": {"stay": 0.5, "go": 0.5}, "next_after": {"go": {"win": "calm"}}}
  ]
}"""


def test_a_typed_file_means_what_it_says(tmp_path):
    moves = {
        ("calm", "stay", "win"): "calm",
        ("calm", "stay", "loss"): {"calm": 0.75, "é": 0.25},
        ("é", "go", "win"): "calm",
    }
    expected = fm.controller_from_names(
        ["stay", "go"],
        ["win", "loss"],
        act={"calm": "stay", "é": {"stay": 0.5, "go": 0.5}},
        update=lambda *key: moves.get(key, {}),
    )
    (tmp_path / "rule.json").write_text(TYPED, "utf-8-sig", newline="\r\n")
    assert loads(TYPED) == fm.load_rule(tmp_path / "rule.json") == expected
    assert loads(dumps(expected)) == expected


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.lists(st.text(min_size=1) | st.just("states"), min_size=3, max_size=3, unique=True),
    st.booleans(),
)
def test_round_trip_is_exact(seed, names, extras):
    rng = np.random.default_rng(seed)
    rule = random_controller(rng, random_problem(rng, actions=3, observations=3))
    rule = replace(rule, states=names, actions=names, observations=names)
    if extras:
        rule = replace(rule, verdicts=names[::-1], memory="moore:3")
    text = dumps(rule)
    assert loads(text) == rule
    assert json.loads(text)["states"][0]["name"] == names[0]
    assert text.count("\n") == 12 + extras


def test_saving_and_loading(tmp_path):
    rule = loads(TYPED.replace("0.75", "1").replace("0.25", "1e-300"))
    fm.save_rule(rule, tmp_path / "rule.json")
    assert fm.load_controller(tmp_path / "rule.json") == rule
    assert rule.update.weights.min() == 1e-300


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2, "more": 0', "version 2 .* newer finimem"),
        ("finimem-controller", "other", "the format is 'other'"),
        ('"format": "finimem-controller",', "", "missing required field `format`"),
        ('"act": "stay"', '"act": "stay", "nxet": {}', r"unknown field `nxet` .*states\[0\]"),
        ('"act": "stay"', '"act": "sty"', r"act\[state='calm'\]: unknown action 'sty'"),
        ('"act": "stay"', '"act": "stay", "verdict": "go"', "1 verdicts for 2 states"),
        ('"act": "stay"', '"act": "stay", "act": "go"', "'act' is given twice"),
        ('"loss": {', '"win": {', "'win' is given twice"),
        ('"start": "calm"', '"start": {"calm": 0.5}', "start sums to 0.5"),
        ('"loss": {', '"lose": {', "unknown observation 'lose'"),
        ('"name": "é"', '"name": "calm"', "'calm' is repeated"),
        ('{"go": {"win"', '{"run": {"win"', "unknown action 'run'"),
        ('"next_after"', '"next": {}, "next_after"', "either 'next' or 'next_after'"),
        ("0.75", "0.7", "state='calm', action='stay', observation='loss'.* sums to 0.95"),
        ('0.75, "é": 0.25', '1.5, "é": -0.5', "has the probability -0.5"),
        ('0.75, "é": 0.25', "0", "sums to 0"),
        ("0.75", "NaN", "line 5, column 78"),
        ("0.75", "1e999", r"out of range .*states\[0\]"),
        ("0.75", '"0.75"', r"Expected `float`, got `str` .*states\[0\]"),
        ("0.75", "0,75", "line 5, column 80: .*decimal comma"),
        ("  ]\n}", "", "line 7, column 1: .*truncated"),
    ],
)
def test_bad_controller_files(old, new, message):
    with pytest.raises(fm.InputError, match=f"^file.*{message}"):
        loads(TYPED.replace(old, new), "file")


def damaged(text, rng, pool):
    words = re.findall(r'"[^"]*"|[\d.]+|.|\n', text)
    for _ in range(rng.integers(1, 3)):
        words[rng.integers(len(words))] = pool[rng.integers(len(pool))]
    return "".join(words)


def test_damaged_controller_files_give_a_rule_or_an_error():
    rng = np.random.default_rng(0)
    pool = [
        "",
        "{}",
        "[]",
        "null",
        "-1",
        '""',
        '"calm"',
        '"go"',
        "9" * 400,
        "[" * 9999,
        '"\\ud800"',
    ]
    for _ in range(2000):
        try:
            loads(damaged(TYPED, rng, pool), "file")
        except fm.InputError as error:
            assert str(error).startswith("file")


GRAPH = "0 0  - - 1\n1 1  1 0 X\n"


def graph(tmp_path, text, problem=None):
    (tmp_path / "rule.pg").write_bytes(text.encode())
    return read_policy_graph(tmp_path / "rule.pg", problem)


@pytest.mark.parametrize(
    "text",
    [GRAPH, "\ufeff" + GRAPH.replace("\n", " \r\n\r\n"), "1\t1\t1\t0\t- # last\n0\t0\tX\tX\t1"],
)
def test_policy_graph(tmp_path, text):
    rule = graph(tmp_path, text)
    assert rule.moves()[0].tolist() == [[0, 0, 2, 1], [1, 1, 0, 1], [1, 1, 1, 0]]
    assert (rule.start.tolist(), rule.has_names) == ([1, 0], False)


def test_policy_graph_takes_the_names_and_sizes_of_a_problem(tmp_path):
    problem = fm.safe_risky()
    rule = graph(tmp_path, "0 0 - - 0", problem)
    assert (rule.actions, rule.observations) == (problem.actions, problem.observations)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "no nodes"),
        ("0 0", "line 1, column 1: expected a node, its action"),
        ("0 0 0 0", "line 1, column 1: 2 successors; expected 3"),
        ("0 2 0 0 0", r"action 2 is not in 0\.\.1"),
        ("0 0 0 0 1", "successor 1 .* converged"),
        ("0 0 0 0 0\n0 0 0 0 0", "line 2, column 1: node 0 is given twice"),
        ("2 0 0 0 0", r"node 2 is not in 0\.\.0"),
        ("1 1 2 2 2\n2 2 1 1 1", "numbered from 1"),
        ("0 - 0 0 0", "expected an action number, found '-'"),
        ("0 0 -1 0 0", "found '-1'"),
    ],
)
def test_bad_policy_graphs(tmp_path, text, message):
    with pytest.raises(fm.InputError, match=message):
        graph(tmp_path, text, fm.safe_risky())


def test_damaged_policy_graphs_give_a_rule_or_an_error(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(500):
        try:
            graph(tmp_path, damaged(GRAPH, rng, ["", "-", "7", "²", "9" * 5000, "\n", "1.0", "#"]))
        except fm.InputError as error:
            assert "rule.pg" in str(error)


def test_written_graph_starts_in_node_0(tmp_path):
    write_policy_graph(graph(tmp_path, GRAPH).starting_at(1), tmp_path / "out.pg")
    assert (tmp_path / "out.pg").read_text() == "0 1  0 1 -\n1 0  - - 0\n"


def test_a_graph_refuses_randomness(tmp_path):
    with pytest.raises(fm.InputError, match="random choices"):
        write_policy_graph(loads(TYPED), tmp_path / "out.pg")
    assert not list(tmp_path.iterdir())
