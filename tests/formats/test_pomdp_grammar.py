"""The .pomdp reader: the grammar, files as people save them, and errors."""

import gzip
import logging
import tracemalloc

import numpy as np
import pytest

from finimem import Discounted, InputError
from finimem.formats.pomdp import parse_pomdp, read_pomdp, tokens

HEADER = "discount: 0.9 values: reward states: a b actions: x observations: u v\n"
BODY = "T: x identity O: x uniform R: *:*:*:* 0\n"
MDP = "discount: 0.9 values: cost states: a b actions: x\n"
CLEAN = """\
# A door and a noise
discount: 0.5
values: reward
states: left right
actions: listen open
observations: quiet loud
start: 0.25 0.75
T: listen identity
T: open uniform
O: *
0.5 0.5
0.125 0.875
R: open : left : * : * -3.5
"""


def parsed(after="", start=""):
    return parse_pomdp(f"{HEADER}{start}\n{BODY}{after}")


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("", [0.5, 0.5]),
        ("start: uniform", [0.5, 0.5]),
        ("start: b", [0, 1]),
        ("start include: 1", [0, 1]),
        ("start: 0 1", [0, 1]),
        ("start exclude: a", [0, 1]),
        ("start include: a a b", [0.5, 0.5]),
        ("start: a b", [0.5, 0.5]),
    ],
)
def test_start(start, expected):
    assert parsed(start=start).start.tolist() == expected


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("T: x : a reset", [0.25, 0.75]),
        ("T: x : a 0.5 0.499991", [0.5 / 0.999991, 0.499991 / 0.999991]),
        ("T: x : a 1 1e-11", [1 / (1 + 1e-11), 1e-11 / (1 + 1e-11)]),
        ("T: x : a 1. 1e-300", [1, 1e-300]),
        ("T: x : a : * .5", [0.5, 0.5]),
        ("T:0:0:0 0T:0:0:1 1", [0, 1]),
        ("T: x : a 5e-1 5E-1", [0.5, 0.5]),
    ],
)
def test_transition_rows(text, row):
    problem = parsed(text, "start: 0.25 0.75")
    assert problem.transition.to_dense()[0] == pytest.approx(row, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("text", "reward"),
    [
        ("R: x:a:a:u 9 R: *:*:*:* 1", [1, 1]),
        ("R: x:*:*:* 5 R: x:a:a 0 0", [0, 5]),
        ("R: x:*:*:* 5 R: x:a 0 0 0 0", [0, 5]),
        ("R: x:*:*:* - 3", [-3, -3]),
        ("R: x:*:*:* +\n# plus\n3", [3, 3]),
        ("R: x:a:*:* : 3", [3, 0]),
        ("R: x:a:a 1-2", [-0.5, 0]),
        ("R: x:a:*:* 10000000000", [1e10, 0]),
    ],
)
def test_rewards(text, reward):
    assert parsed(text).reward.tolist() == [reward]


def test_no_reward_entry_means_no_reward():
    assert not parse_pomdp(HEADER + "T: x identity O: x uniform").reward.any()


def test_three_rounded_thirds_are_within_the_tolerance():
    text = "values: reward states: 3 actions: 1 T: 0 : * 0.33333 0.33333 0.33333"
    assert parse_pomdp(text).transition.weights == pytest.approx(1 / 3, rel=1e-15)


@pytest.mark.parametrize(
    ("discount", "criterion"),
    [("discount: 0", Discounted(0)), ("discount: 1.0", None), ("", None)],
)
def test_criterion(discount, criterion):
    assert parse_pomdp(HEADER.replace("discount: 0.9", discount) + BODY).criterion == criterion


@pytest.mark.parametrize("values", ["cost", "costs", "reward", "rewards"])
def test_costs_are_not_negated(values):
    problem = parse_pomdp(HEADER.replace("reward", values) + BODY + "R: x:a:*:* 2")
    assert (problem.costs, problem.reward[0, 0]) == ("cost" in values, 2)


@pytest.mark.parametrize("rewards", ["R: x 1 3 0 0", "R: x : a 1 3", "R: x:a:a 1 R: x:a:b 3"])
@pytest.mark.parametrize("start", ["1", "b"])
def test_mdp_is_fully_observed(start, rewards):
    problem = parse_pomdp(f"{MDP} start: {start} T: x uniform T: x : b reset {rewards}")
    assert problem.observations == ("a", "b")
    assert problem.emission.to_dense().tolist() == [[1, 0], [0, 1]]
    assert problem.transition.to_dense().tolist() == [[0.5, 0.5], [0, 1]]
    assert (problem.start.tolist(), problem.reward.tolist()) == ([0, 1], [[2, 0]])


def test_notices(caplog):
    with caplog.at_level(logging.INFO, "finimem"):
        parsed("R: x:a 0 1 0 0")
        assert not caplog.text
        parsed("T: x : a 0.5 0.499991 R: x:*:*:* 5 R: x:a 0 0 0 0")
    assert "off by up to 9e-06" in caplog.text
    assert "zeros in a matrix of R replace" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T: x : a 0.5 0.49998", r"line 4, column 14: T for action 'x' and state 'a'.* 0\.99998;"),
        ("O: x : b : u 0", "line 4, column 1: O for action 'x' and state 'b'.* sums to 0.5"),
        ("T: x : a 1 0 0", "line 4, column 1: 'T: x : a' needs .* 2 in all, but has 3"),
        ("R: x:a 3", r"4 in all, but has 1; .* write 'R: x : a : \* : \*'"),
        ("R: x:a:* 3", "2 in all, but has 1"),
        ("R: x 1 2 3 4", "column 6: expected ':' and a state after 'R: x'"),
        ("R: x:a:a:u", "expected a number|needs one number"),
        ("T: x : c : a 1", "column 8: unknown state 'c'; expected one of 'a', 'b'"),
        ("T: x : 2 : a 1", r"column 8: state 2 is not in 0\.\.1"),
        ("T: x : a :", "expected a state, found the end of the file"),
        ("T: x : a : a +1", "column 14: expected a probability .* found '\\+1'"),
        ("T: x : a 1.5 -0.5", "column 10: expected a probability"),
        ("T: x : a : a nan", "found 'nan'"),
        ("R: x:a:a:u inf", "expected a number, found 'inf'"),
        ("R: x:a:a:u 1e999", "column 12: the number '1e999' is too large"),
        ("T: x : a 0,5 0,5", "line 4, column 10: '0,5' has a decimal comma"),
        ("T: x : a 0.5, 0.5", "only spaces separate"),
        ("T: x : a 1/2 1/2", "'1/2' must be written as a decimal"),
        ("T: x : a 0.5.5", "'0.5.5' is neither"),
        ("T: x : a\u200b 1 0", "invisible character U\\+200B"),
        ("O: x identity", "found the keyword 'identity'"),
        ("T: x : a identity", "found the keyword 'identity'"),
        ("T: x reset", "found the keyword 'reset'"),
        ("O: x : a reset", "found the keyword 'reset'"),
        ("R: x : a : a uniform", "found the keyword 'uniform'"),
        ("T: x uniform 1", "expected the next T, O or R entry, found '1'"),
        ("OO: x : a : a 0 1", "line 4, column 1: unknown statement 'OO:'"),
        ("start: a", "'start' must come before"),
        ('#@finimem {"colour": 1}', "line 4, column 1: .*unknown field `colour`"),
        ('#@finimem {"horizon": 1}\r#@finimem {"horizon": 2}', "line 5.*'horizon' is given twice"),
        ('#@finimem {"average": true}', "the discount must be 1"),
        ('#@finimem {"states": ["p"]}', "must say 'states: 1'"),
        ('#@finimem {"terminal": ["c"]}', "unknown state 'c'"),
    ],
)
def test_bad_entries(text, message):
    with pytest.raises(InputError, match=message):
        parsed(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1, column 1: expected a header"),
        (HEADER, "T for action 'x' and state 'a' is never given"),
        (HEADER + "start: 1", "write 'start include: 1'"),
        (HEADER + "start: 0.5 0.4", "line 2, column 8: start sums to 0.9"),
        (HEADER + "start: 0.5 0.25 0.25", "needs 2 probabilities, found 3"),
        (HEADER + "start exclude: a b", "leaves no state"),
        (HEADER + "start include: *", r"expected a state, found '\*'"),
        (HEADER + "start: reset", "found the keyword 'reset'"),
        (HEADER + "discount: 0.5", "'discount:' is given twice"),
        (HEADER.replace("0.9", "1.1"), "expected a discount from 0 to 1"),
        (HEADER.replace("values: reward", ""), "no 'values:'"),
        (HEADER.replace("a b", "0 1"), "a count of states or names"),
        (HEADER.replace("a b", "0"), "at least one state"),
        (HEADER.replace("a b", "a b a"), "column 42: the state name 'a' is repeated"),
        (HEADER.replace("a b", "start goal"), "'start', which is a keyword"),
        (HEADER.replace("u v", "L R") + BODY, "'R', which is a keyword"),
        (HEADER.replace("a b", "s(1) s(2)"), "neither a number nor a name"),
        (MDP + "T: x identity O: x uniform", "an O entry needs 'observations:'"),
        (MDP + "T: x identity R: x:a:a:a 1", "found 'a'"),
        (MDP + "start: 0.5 0.5", "MDP, whose start is one state"),
        (MDP + "start: 2", r"state 2 is not in 0\.\.1"),
        ('<?xml version="1.0"?>', "POMDPX"),
        (CLEAN.encode("utf-16"), "line 1, column 1: not UTF-8"),
        (CLEAN.replace("left", "café").encode("cp1252"), "line 4, column 9: not UTF-8"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(InputError, match=message):
        parse_pomdp(text)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_place_is_right_deep_in_a_file(newline):
    lines = [HEADER.replace("a b", "é ж").strip(), *["R: x:é:*:* - 1 # é"] * 9000, "T: x:é:ж:é 1"]
    with pytest.raises(InputError, match="problem, line 9002, column 10:"):
        parse_pomdp(newline.join(lines))


@pytest.mark.parametrize("size", range(1, 12))
def test_blocks_may_end_anywhere(size, monkeypatch):
    text = CLEAN.replace("-3.5", "-  \n 3.5")
    monkeypatch.setattr(tokens, "_BLOCK_BYTES", size)
    split = parse_pomdp(text)
    monkeypatch.undo()
    assert split == parse_pomdp(CLEAN)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\N{NBSP}"),
        CLEAN.strip(),
        CLEAN.replace("0.", "."),
        CLEAN.replace(" : ", ":").replace(": ", ":"),
        CLEAN.encode().replace(b"door", b"\xe9\xff\x00"),
        CLEAN + '# #@finimem {"horizon": 3}',
    ],
)
def test_files_as_people_save_them(data):
    assert parse_pomdp(data) == parse_pomdp(CLEAN)


@pytest.mark.parametrize("name", ["café", "левый", "左", "बायाँ", "a-1", "t", "Start"])
def test_names_in_any_script(name):
    problem = parse_pomdp(CLEAN.replace("left", name))
    assert (problem.states[0], problem.reward[1, 0]) == (name, -3.5)


def test_gzip_and_suffix_in_any_case(tmp_path):
    path = tmp_path / "my door.95.POMDP.GZ"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    problem = read_pomdp(path)
    assert (problem, problem.name) == (parse_pomdp(CLEAN), "my door.95")


def sized(states, actions, observations):
    return f"values: reward states: {states} actions: {actions} observations: {observations} "


@pytest.fixture
def peak_megabytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()


@pytest.mark.parametrize(
    "text",
    [
        sized(2_000_000_000, 2, 2),
        sized(2, 10**30, 2),
        sized(2, 2, 2_000_000_000),
        sized(1_000_000, 1000, 2),
        sized(100_000, 10, 2) + "T: * uniform",
        sized(100_000, 10, 2) + "T: 3 : * : * 0.00001",
        sized(100_000, 100, 1000) + "T: * identity O: * uniform",
        sized(100, 1, 10**6)
        + "T: * identity O: *:*:0 1 "
        + " ".join(f"R: 0:{s}:*:{s} 1" for s in range(100)),
    ],
    ids=range(8),
)
def test_sizes_past_the_limits_are_refused_before_allocating(text, peak_megabytes):
    with pytest.raises(InputError, match="past the limit"):
        parse_pomdp(text)
    assert peak_megabytes() < 40


def test_wildcards_stay_sparse(peak_megabytes):
    problem = parse_pomdp(
        sized(30_000, 2, 10_000)
        + "T: * : * : * 0.0 T: * uniform T: 0 identity T: 1 : * : * 0 T: 1 : * : 7 1 "
        + "O: * : * : * 0 O: * : * : 5 1 R: * : * : * : * 1 R: * : * : 7 : 5 3"
    )
    assert peak_megabytes() < 40
    assert np.flatnonzero(problem.reward[0] == 3).tolist() == [7]
    assert (problem.reward[1] == 3).all()
