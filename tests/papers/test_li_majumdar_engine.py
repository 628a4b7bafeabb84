"""The general engine against the paper."""

import numpy as np
import pytest

import finimem as fm
from finimem.papers import li_majumdar as lm
from finimem.search.solving import solve


@pytest.mark.parametrize(
    "at",
    [
        (0.3, 0.7, 0.9),
        (0.35, 0.7, 0.9),
        (0.5, 0.7, 0.9),
        (0.7, 0.7, 0.9),
        (0.8, 0.7, 0.9),
        (0.5, 0.501, 0.01),
        (0.3, 0.999, 0.9999),
        (0.5, 0.7, 1 - 1e-10),
    ],
)
def test_every_formula_agrees_with_the_engine(cli, at):
    prior, q, discount = at
    run = cli("paper", "li-majumdar", "--prior", prior, "--q", q, "--discount", discount, "--json")
    rows = run.json()["comparisons"]
    assert [row["quantity"] for row in rows if not row["agrees"]] == []
    assert {row["section"] for row in rows} == {"2", "3", "4", "5"}
    assert any("Proposition 2" in row["quantity"] for row in rows)
    assert run.code == 0


def test_a_wrong_formula_fails_the_command(cli, monkeypatch):
    right = lm.best_pure_value
    monkeypatch.setattr(lm, "best_pure_value", lambda *at: right(*at) + 1e-6)
    run = cli("paper", "li-majumdar")
    assert run.code == 1
    assert "DIFFERS" in run.out
    assert "best pure strategy" in run.err


def test_a_parameter_out_of_range(cli):
    run = cli("paper", "li-majumdar", "--q", 0.4)
    assert run.code == 2
    assert "q must be in (0.5, 1), not 0.4" in run.err
    run = cli("paper", "li-majumdar", "--discount", 1 - 1e-14)
    assert run.code == 2
    assert "discount must be at most" in run.err


@pytest.mark.parametrize(
    ("prior", "floor"),
    [
        (0.30, 0),
        (0.35, 0.02221399),
        (0.50, 0.45038844),
        (0.65, 1.28843705),
        (0.72, 1.78183285),
        (0.80, 2.40027216),
    ],
)
def test_the_optimiser_reaches_the_best_forgetting(prior, floor):
    assert solve(fm.safe_risky(prior), "window:1,forget=null", bound=False).value > floor - 1e-8


def test_no_third_kind_of_forgetting_does_better():
    rng = np.random.default_rng(0)
    for _ in range(30):
        q, discount = rng.uniform(0.52, 0.98), 1 - 10 ** rng.uniform(-3, -0.1)
        at = (rng.uniform(*lm.forgetting_range(q, discount)), q, discount)
        found = solve(fm.safe_risky(*at), "window:1,forget=null", bound=False, jobs=1, effort=3)
        assert found.value == pytest.approx(lm.best_manipulation(*at).value, rel=1e-6, abs=1e-9)
