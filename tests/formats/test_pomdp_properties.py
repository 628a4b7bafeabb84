"""The .pomdp reader against dense arrays, the writer against the reader, and both on real files."""

import csv
import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import random_problem

import finimem as fm
from finimem.formats.pomdp import parse_pomdp, read_pomdp, write_pomdp
from finimem.model.payoffs import Payoffs

S, A, Z = 3, 2, 2
HEADER = f"discount: 0.5 values: reward states: p q r actions: {A} observations: {Z}\n"
SPARE_WORDS = """T O R : : * - + 0 1 2 99 .5 1e400 p zz uniform identity reset start include
exclude states observations discount values cost # é \0 1e30 #@finimem"""
START = np.array([0.25, 0, 0.75])


def random_entry(rng, keyword, table):
    """One entry as text, carried out on a dense table by NumPy's own indexing."""
    depth = rng.integers(table.ndim - 2, table.ndim + 1)
    index = [slice(None) if rng.random() < 0.4 else int(rng.integers(n)) for n in table.shape]
    refs = ["*" if isinstance(i, slice) else str(i) for i in index[:depth]]
    if depth > 1 and refs[1] != "*" and rng.random() < 0.5:
        refs[1] = "pqr"[index[1]]
    shape = table.shape[depth:]
    values = rng.choice([0, 0, -2, 1, 7] if keyword == "R" else [0, 0, 0.125], shape)
    body = " ".join(map(str, np.ravel(values)))
    if keyword != "R" and shape and rng.random() < 0.5:
        body, values = "uniform", 1 / shape[-1]
        if keyword == "T" and rng.random() < 0.7:
            body, values = ("identity", np.eye(S)) if depth == 1 else ("reset", START)
    table[tuple(index[:depth])] = values
    return f"{keyword}: {' : '.join(refs)} {body}"


def completed(keyword, table):
    """Entries that change one cell of each row, or else the row, so that it sums to 1."""
    for a, s in np.ndindex(table.shape[:2]):
        rest = float(table[a, s, 1:].sum())
        if rest > 1:
            table[a, s] = 1 / table.shape[2]
            yield f"{keyword}: {a} : {s} uniform"
        elif table[a, s].sum() != 1:
            table[a, s, 0] = 1 - rest
            yield f"{keyword}: {a} : {s} : 0 {1 - rest!r}"


def random_file(seed):
    rng = np.random.default_rng(seed)
    tables = {"T": np.zeros((A, S, S)), "O": np.zeros((A, S, Z)), "R": np.zeros((A, S, S, Z))}
    lines = [random_entry(rng, k, tables[k]) for k in rng.choice(list(tables), rng.integers(25))]
    lines += [*completed("T", tables["T"]), *completed("O", tables["O"])]
    return HEADER + "start: 0.25 0 0.75\n" + "\n".join(lines), tables


def test_the_last_entry_to_cover_a_cell_wins():
    for seed in range(500):
        text, tables = random_file(seed)
        problem = parse_pomdp(text)
        assert np.allclose(problem.transition.to_dense(), tables["T"].reshape(-1, S)), text
        assert np.allclose(problem.emission.to_dense(), tables["O"].reshape(-1, Z)), text
        payoffs, moves = problem.payoffs, problem.transition
        if isinstance(payoffs, Payoffs):
            paid = payoffs.table[payoffs.kind]
        else:
            paid = payoffs.reshape(-1, 1)[moves.rows]
        assert (paid == tables["R"].reshape(-1, S, Z)[moves.rows, moves.columns]).all(), text


def parses_or_says_where(data):
    try:
        parse_pomdp(data, "file")
    except fm.InputError as error:
        assert re.match(r"file(, line \d+|: \w)", str(error))


@given(st.binary(max_size=60), st.booleans())
def test_any_bytes_give_a_problem_or_a_located_error(data, with_header):
    parses_or_says_where(HEADER.encode() * with_header + data)


def test_damaged_files_give_a_problem_or_a_located_error():
    rng = np.random.default_rng(0)
    pool = SPARE_WORDS.split()
    for seed in range(1500):
        words = re.findall(r":|[^\s:]+", random_file(seed % 40)[0])
        for _ in range(rng.integers(1, 4)):
            at = int(len(words) * rng.random() ** 2)
            words[at : at + rng.integers(3)] = rng.choice(pool, rng.integers(3)).tolist()
        parses_or_says_where(" ".join(words[: None if seed % 5 else rng.integers(60)]))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("written") / "problem.pomdp"


def names(count):
    special = st.sampled_from(["T", "start", "a b", "0", "1", "#", "a\nb", "\r", "é", "ok", "*"])
    return st.lists(special | st.text(min_size=1), min_size=count, max_size=count, unique=True)


@settings(max_examples=60)
@given(
    st.integers(0, 1000),
    names(S),
    names(A),
    names(Z),
    st.sampled_from(
        [None, fm.Discounted(1e-7), fm.Average(), fm.Horizon(10**30), fm.Horizon(3, 0.5)]
    ),
    st.booleans(),
)
def test_write_then_read_is_the_identity(path, seed, states, actions, seen, criterion, costs):
    problem = replace(
        parse_pomdp(random_file(seed)[0]),
        states=states,
        actions=actions,
        observations=seen,
        criterion=criterion,
        costs=costs,
    )
    write_pomdp(problem, path)
    assert path.read_bytes().isascii()
    assert read_pomdp(path) == problem


def test_terminal_states_and_extreme_numbers_survive(path):
    problem = fm.problem_from_names(
        ["on", "done"],
        ["go"],
        ["tick"],
        transition={("on", "go"): {"on": 1.0, "done": 5e-324}},
        emission={("on", "go"): "tick"},
        reward={("on", "go"): -1.7e308},
        terminal=["done"],
    )
    write_pomdp(problem, path)
    assert read_pomdp(path) == problem


@pytest.mark.parametrize("seed", range(10))
def test_portable_form(path, seed):
    problem = random_problem(np.random.default_rng(seed), 6, discount=0.9, costs=True)
    write_pomdp(problem, path, portable=True)
    sums = {}
    for line in path.read_text().splitlines():
        if cell := re.fullmatch(r"([TO]: \d+ : \d+) : \d+ (\d\.\d+)", line):
            sums[cell[1]] = sums.get(cell[1], 0) + Fraction(cell[2])
        elif line.startswith("start:"):
            sums["start"] = sum(map(Fraction, line.split()[1:]))
    assert list(sums.values()) == [1] * (2 * 2 * 6 + 1)
    again = read_pomdp(path)
    assert not again.costs
    assert again.reward == pytest.approx(-problem.reward, rel=1e-14)
    assert again.transition.weights == pytest.approx(problem.transition.weights, rel=1e-14)


def echo(problem):
    """State i takes action i mod A, and moves to the state numbered as the observation."""
    nodes = np.arange(problem.n_observations)
    successors = np.tile(nodes, (len(nodes), 1))
    return fm.controller_from_graph(
        nodes % problem.n_actions, successors, problem.actions, problem.observations
    )


def test_public_models(models, path):
    with (models / "expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert rows
    for row in rows:
        if row["uniform"] == "refuse":
            with pytest.raises(fm.InputError, match=r"line \d+, column \d+: unknown statement"):
                read_pomdp(models / row["file"])
            continue
        problem = read_pomdp(models / row["file"])
        sizes = [problem.n_states, problem.n_actions, problem.n_observations]
        assert sizes == [int(row[key]) for key in ("states", "actions", "observations")]
        assert problem.costs == (row["values"] == "cost")
        for key, rule in (("uniform", fm.uniform(problem)), ("echo", echo(problem))):
            expected = pytest.approx(float(row[key]), rel=1e-6, abs=1e-6)
            assert fm.evaluate(problem, rule).value == expected, (row["file"], key)
        write_pomdp(problem, path)
        assert read_pomdp(path) == problem, row["file"]
