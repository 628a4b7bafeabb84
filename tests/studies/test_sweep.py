import csv
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import finimem as fm
from finimem.formats.pomdp import write_pomdp
from finimem.formats.rule_file import save_rule
from finimem.papers.li_majumdar import is_time_consistent, optimum
from finimem.studies.sweep import sweep

GRID = {"prior": "0:1:5", "minus": [0, 0.5]}


def small(out=None, **more):
    settings = {"rules": "recall", "vary": GRID, "jobs": 1} | more
    return sweep("evaluate", "safe-risky", out=out, **settings)


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_row_is_the_single_call(tmp_path):
    result = small(tmp_path / "out.csv")
    rows = read(tmp_path / "out.csv")
    assert [(float(row["prior"]), float(row["minus"])) for row in rows] == [
        (prior, minus) for prior in (0, 0.25, 0.5, 0.75, 1) for minus in (0, 0.5)
    ]
    for row, value in zip(rows, result["value"], strict=True):
        rule = fm.load_rule(f"recall:minus={row['minus']}")
        assert (
            float(row["value"])
            == value
            == fm.evaluate(fm.safe_risky(float(row["prior"])), rule).value
        )


def test_a_parameter_varies_only_where_it_exists():
    result = small(rules=["uniform", "recall"], vary={"rule.safe": "0,1", "problem.safe": [0.25]})
    assert result["rule"].tolist() == ["uniform", "recall", "recall"]
    assert result["rule.safe"] == pytest.approx([np.nan, 0, 1], nan_ok=True)
    assert result["value"][0] == pytest.approx(0.25 / 2 / 0.1)


def test_the_criterion_can_vary_on_any_problem():
    always = {"rules": "recall:minus=1", "jobs": 1}
    problem = fm.safe_risky(prior=1)
    values = sweep("evaluate", problem, vary={"discount": "0.5,0.8"}, **always)["value"]
    assert values == pytest.approx([0.4 / 0.5, 0.4 / 0.2])
    values = sweep("evaluate", problem, vary={"horizon": "1:3:3"}, **always)["value"]
    assert values == pytest.approx([0.4, 0.8, 1.2])
    values = sweep("evaluate", problem, vary={"horizon": "1e3,1e20,1e300"}, **always)["value"]
    assert values == pytest.approx([0.4e3, 0.4e20, 0.4e300])


def test_a_failing_point_is_recorded_and_the_rest_go_on(tmp_path):
    write_pomdp(fm.safe_risky(), tmp_path / "good.pomdp")
    (tmp_path / "bad.pomdp").write_text("discount: soon\n")
    problems = [tmp_path / "bad.pomdp", tmp_path / "good.pomdp", "safe-risky"]
    result = sweep("evaluate", problems, rules="uniform", vary={"q": "0.2,0.7"}, jobs=1)
    errors = [row["error"] for row in result.rows]
    assert "bad.pomdp" in errors[0]
    assert errors[1:] == [None, "q must be in (0.5, 1), not 0.2", None]


def test_a_policy_graph_starts_at_its_best_node_at_each_point(tmp_path):
    (tmp_path / "fixed.pg").write_text("0 0 0 0 0\n1 1 1 1 1\n")
    values = small(rules=tmp_path / "fixed.pg", vary={"prior": "0,1"})["value"]
    assert values == pytest.approx([0, 4])


def test_a_sweep_cut_at_any_byte_resumes_to_the_same_file(tmp_path):
    out = tmp_path / "out.csv"
    whole = small(out, vary={"q": "0.6,0.1,0.7"})
    text = out.read_bytes()
    for size in range(text.index(b"\n") + 1, len(text) + 1):
        out.write_bytes(text[:size])
        result = small(out, vary={"q": "0.6,0.1,0.7"})
        assert (out.read_bytes(), result.rows) == (text, whole.rows)
    assert result.resumed == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text + b"\n",
        lambda text: text + text.splitlines(keepends=True)[3],
    ],
)
def test_harmless_changes_to_the_file_lose_nothing(tmp_path, change):
    out = tmp_path / "out.csv"
    small(out)
    text = out.read_bytes()
    out.write_bytes(change(text))
    assert (small(out).resumed, out.read_bytes()) == (10, text)


@pytest.mark.parametrize(
    "other",
    [
        {"vary": GRID | {"prior": "0:1:6"}},
        {"rules": "recall:plus=0.9"},
        {"criterion": fm.Average()},
    ],
)
def test_another_sweep_is_refused_unless_told_to_overwrite(tmp_path, other):
    out = tmp_path / "out.csv"
    small(out)
    text = out.read_bytes()
    with pytest.raises(fm.InputError, match=r"line 2: .* other settings"):
        small(out, **other)
    assert out.read_bytes() == text
    assert small(out, overwrite=True, **other).resumed == 0


def test_a_changed_input_file_makes_another_sweep(tmp_path):
    settings = {"out": tmp_path / "out.csv", "rules": tmp_path / "rule.json", "vary": {}}
    save_rule(fm.load_rule("recall"), tmp_path / "rule.json")
    small(**settings)
    assert small(**settings).resumed == 1
    save_rule(fm.load_rule("recall:minus=1"), tmp_path / "rule.json")
    with pytest.raises(fm.InputError, match="other settings, files or models"):
        small(**settings)


@pytest.mark.parametrize(
    "text", [b"notes", b"a,b\n1,2\n", b"\xff\x00\n", b"point,problem,check\n1,2,3\n"]
)
def test_an_unrelated_file_is_left_alone(tmp_path, text):
    (tmp_path / "out.csv").write_bytes(text)
    with pytest.raises(fm.InputError, match="--overwrite"):
        small(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == text


def test_an_edited_row_is_neither_trusted_nor_lost(tmp_path):
    out = tmp_path / "out.csv"
    small(out)
    out.write_text(edited := out.read_text().replace(",0.25,", ",0.26,"))
    with pytest.raises(fm.InputError, match=r"line 4: this row .* was edited"):
        small(out)
    assert out.read_text() == edited


def test_names_stay_text_in_a_spreadsheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1", "+x", "-x", "@x", " =x", "'x", 'a "b", <c>', "状態", "1", "\t=a\nb"]
    write_pomdp(fm.safe_risky(), "model")
    for name in names:
        shutil.copy("model", name)
    first, again = (
        sweep("evaluate", names, rules="uniform", out="out.csv", jobs=1) for _ in range(2)
    )
    assert (again.resumed, again.rows) == (len(names), first.rows)
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert [row["problem"] for row in read(tmp_path / "out.csv")] == [
        *(f"'{name}" for name in names[:6]),
        *names[6:9],
        "\\t=a\\nb",
    ]


def test_any_executor_gives_the_same_rows():
    with ThreadPoolExecutor(3) as threads:
        assert small(executor=threads).rows == small().rows


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--vary prio=0,1", "unknown parameter 'prio'"),
        ("--vary safe=0,1", "problem.safe or rule.safe"),
        ("--vary prior=0:1", "LOW:HIGH:COUNT"),
        ("--vary prior=0,5,0,6", "decimals with a point"),
        ("--vary prior=nan", "not a finite number"),
        ("--vary prior", "NAME=VALUES"),
        ("--vary q=0.6 --vary q=0.7", "repeats q"),
        ("--vary prior=0:1:9999999999", "past the limit"),
        ("--vary prior=0:1:2000 --vary q=0.6:0.9:2000", "past the limit"),
        ("--vary discount=0.5 --average", "cannot vary"),
        ("--rule recall:minus=1 --vary minus=0,1", "also fixed"),
        ("--rule absent.json", "absent.json"),
        ("--rule recal", "unknown rule"),
        ("--memory moore:2", "only rules"),
        ("--deterministic", "no setting 'deterministic'"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_written(cli, tmp_path, arguments, cause):
    out = tmp_path / "out.csv"
    done = cli(
        "sweep", "evaluate", "safe-risky", "--rule", "recall", "--out", out, *arguments.split()
    )
    assert (done.code, out.exists()) == (2, False)
    assert cause in done.err


def test_solving_gives_the_regions_of_proposition_1_and_its_probabilities(tmp_path):
    vary = {"prior": [0.27, *np.linspace(0.05, 0.95, 5)], "q": "0.6,0.8"}
    found = sweep("solve", "safe-risky", memories="window:1", vary=vary, out=tmp_path / "a", jobs=1)
    paper = optimum(found["prior"], found["q"], 0.9)
    assert set(paper.region) == {1, 2, 3, 4}
    assert found["value"] == pytest.approx(paper.value, abs=1e-7)
    assert found["P(risky | null)"].tolist() == (paper.region > 1).tolist()
    expected = np.where(paper.region > 1, paper.random_only.minus, np.nan)
    assert found["P(risky | risky:minus)"] == pytest.approx(expected, abs=1e-4, nan_ok=True)
    assert "bound" not in found.columns
    # Columns that first appear at a later point survive the file.
    again = sweep("solve", "safe-risky", memories="window:1", vary=vary, out=tmp_path / "a")
    assert (again.resumed, again.rows) == (12, found.rows)


def test_a_moore_class_gives_its_actions():
    found = sweep("solve", "absent-minded-driver", memories="moore:1")
    assert found["P(continue | 0)"] == pytest.approx([2 / 3], abs=1e-5)


def test_the_best_rule_is_inconsistent_where_proposition_2_says():
    priors = [0.2, 0.35, 0.5, 0.65, 0.8]
    found = sweep("consistency", "safe-risky", memories="window:1", vary={"prior": priors}, jobs=1)
    assert found["consistent"].tolist() == is_time_consistent(priors, 0.7, 0.9).tolist()
    assert set(found["consistent"]) == {True, False}


def test_the_tests_differ_on_the_drivers_plan():
    verdicts = [
        sweep("consistency", "absent-minded-driver", rules="drive", test=test)["consistent"][0]
        for test in ("replan", "one-step")
    ]
    assert verdicts == [False, True]


def test_a_clocked_rule_can_be_evaluated_and_is_told_from_another(tmp_path):
    problem = fm.load_problem("coin-match")
    rule, other = (fm.load_rule(f"tanaka-inada:pairs={s},subblocks=4", problem) for s in (1, 2))
    settings = {"criterion": fm.Horizon(20), "out": tmp_path / "out.csv"}
    found = sweep("evaluate", problem, rules=rule, **settings)
    assert found["value"] == [fm.evaluate(problem, rule, fm.Horizon(20)).value]
    with pytest.raises(fm.InputError, match="other settings"):
        sweep("evaluate", problem, rules=other, **settings)


def test_resuming_passes_over_line_ends_and_blank_lines_but_not_rounding(tmp_path):
    out = tmp_path / "out.csv"
    whole = small(out)
    out.write_bytes(b"\xef\xbb\xbf" + out.read_bytes().replace(b"\n", b"\r\n  \r\n,,\r\n"))
    assert small(out).resumed == len(whole.rows)
    value = whole.rows[0]["value"]
    out.write_text(out.read_text().replace(repr(value), f"{value:.3f}"))
    with pytest.raises(fm.InputError, match="spreadsheet"):
        small(out)
