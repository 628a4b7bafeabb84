"""Files near the limits take memory in proportion, or are refused with the place and the cause."""

import re
import tracemalloc
from pathlib import Path

import pytest

import finimem as fm
from finimem import limits
from finimem.formats.pomdp import tokens

WHOLE = "T: * identity O: * uniform\n"


def header(states):
    return f"values: reward states: {states} actions: 2 observations: 1\n"


def peak_bytes(text):
    """The most memory that reading holds at once, whether or not it succeeds."""
    data = text.encode()
    tracemalloc.start()
    try:
        outcome = fm.parse_pomdp(data)
    except fm.InputError as error:
        outcome = str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak, outcome


def test_the_manual_has_exactly_the_limits():
    page = (Path(__file__).parents[2] / "docs/files.md").read_text("utf-8")
    rows = re.findall(r"\| `([A-Z_]+)` \| ([\d,e]+) \|$", page, re.M)
    documented = {name: float(number.replace(",", "")) for name, number in rows}
    assert documented == {name: value for name, value in vars(limits).items() if name.isupper()}


@pytest.mark.parametrize("entry", [WHOLE, "T: 1 identity T: 0 identity ", "T: 1 : 0 reset "])
def test_replaced_entries_take_no_room(entry):
    once, problem = peak_bytes(header(5000) + WHOLE + entry)
    often, same = peak_bytes(header(5000) + WHOLE + entry * 200)
    assert isinstance(problem, fm.Problem)
    assert same == problem
    assert often < 1.5 * once


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (header(1000) + WHOLE + "T: 0 " + ("1" + " 0" * 999 + "\n") * 1000, None),
        (header(2) + WHOLE + "#\n" * 10**6, None),
        (header(2) + "T: 0 " + "0 " * 10**6, "line 2.*each pair of states, 4 in all"),
        (header(2) + "start: " + "0 " * 10**6, "line 2.*needs 2 probabilities, found 1000000"),
        (header(2) + "T" + ":" * 2 * 10**6, "line 2.*expected an action"),
        (header(2) + "- " * 10**6, "line 2.*no word ends"),
    ],
    ids=["zeros", "comments", "long list", "long start", "colons", "signs"],
)
def test_short_tokens_take_a_few_bytes_each(text, message):
    peak, outcome = peak_bytes(text)
    assert re.search(message, outcome) if message else isinstance(outcome, fm.Problem)
    assert peak < 12 * len(text)


def test_long_gaps_are_not_long_words():
    spaced = header(2) + " " * 10**6 + WHOLE + "\n" * 10**6
    assert fm.parse_pomdp(spaced) == fm.parse_pomdp(header(2) + WHOLE)


def test_too_many_names_end_the_reading(monkeypatch):
    monkeypatch.setattr(tokens, "_MOST_NAMES", 100)
    with pytest.raises(fm.InputError, match=r"line 1, .*names so far are past the limit of 100"):
        fm.parse_pomdp(header(" ".join(f"s{n}" for n in range(101))))


def test_too_many_entries_are_neither_read_nor_written(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "FILE_ENTRIES", 6)
    problem = fm.parse_pomdp(header(2) + WHOLE * 3)
    with pytest.raises(fm.InputError, match=r"line 5, .*entries so far are past the limit of 6"):
        fm.parse_pomdp(header(2) + WHOLE * 4)
    with pytest.raises(fm.InputError, match="entries: 8 is past the limit of 6"):
        fm.write_pomdp(problem, tmp_path / "out.pomdp")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".json", ".pg"])
@pytest.mark.parametrize(
    ("name", "size"), [("STATES", 6), ("OBSERVATIONS", 2), ("TABLE_ENTRIES", 12)]
)
def test_a_rule_is_read_up_to_each_limit(monkeypatch, tmp_path, suffix, name, size):
    path = tmp_path / f"rule{suffix}"
    fm.export(fm.robbins(3), path)
    monkeypatch.setattr(limits, name, size)
    assert fm.load_rule(path).n_states == 6
    monkeypatch.setattr(limits, name, size - 1)
    with pytest.raises(fm.InputError, match=f"rule{suffix}: .*past the limit of {size - 1}$"):
        fm.load_rule(path)


@pytest.mark.parametrize("name", ["model.pomdp", "rule.json", "rule.pg"])
def test_a_file_too_large_for_the_memory_is_named(monkeypatch, tmp_path, name):
    def refuse(*_, **__):
        raise MemoryError

    path = tmp_path / name
    if is_problem := name.endswith(".pomdp"):
        fm.write_pomdp(fm.safe_risky(), path)
    else:
        fm.export(fm.robbins(2), path)
    monkeypatch.setattr("finimem.model.arrays.Sparse.from_entries", refuse)
    with pytest.raises(fm.InputError, match=f"cannot read .*{name}: it needs more memory"):
        (fm.load_problem if is_problem else fm.load_rule)(path)
