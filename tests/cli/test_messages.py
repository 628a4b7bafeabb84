"""What is printed says what happened."""

import os
import signal
import time

import pytest

import finimem as fm
from finimem.search.planning import Planner
from finimem.studies.frontier import largest_size


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ctrl_c_at_two_states(monkeypatch):
    best_in = Planner.best_in

    def interrupting(planner, memory, *rest):
        budget = planner.request.budget
        if str(memory) == "moore:2" and not budget.interrupted:
            os.kill(os.getpid(), signal.SIGINT)
            while not budget.interrupted:
                time.sleep(0.01)
        return best_in(planner, memory, *rest)

    monkeypatch.setattr(Planner, "best_in", interrupting)


@pytest.mark.usefixtures("ctrl_c_at_two_states")
def test_an_interrupted_frontier_says_so(cli, tmp_path):
    shown = cli("frontier", "safe-risky", "--effort", 0.05).out
    assert "moore:2 (unfinished)" in shown
    assert "Interrupted at moore:2" in shown
    assert cli("frontier", "safe-risky", "--effort", 0.05, "--json").json()["interrupted"]
    ran = cli("report", "safe-risky", "--effort", 0.05, "--out", "page.html")
    assert (ran.code, ran.out, list(tmp_path.iterdir())) == (130, "", [])
    assert "page.html was not written" in ran.err


def test_the_default_window_is_modest():
    # With four pairs, length 5 has 1 + 4 + ... + 4^5 = 1,365 windows, and length 6 has 5,461.
    assert largest_size(fm.load_problem("two-armed"), "window", None) == 5


@pytest.mark.parametrize("problem", [(), ("--problem", "coin-test")])
def test_one_table_is_drawn_with_every_state(cli, tmp_path, problem):
    assert cli("export", "cover-1969#heads-close", *problem, "--out", "table.dot").code == 0
    source = (tmp_path / "table.dot").read_text()
    assert source.count("<table") == fm.load_rule("cover-1969").n_states
    assert "never occur" not in source


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("paper li-majumdar --q 0,7", "'0,7' is not a number; use a decimal point"),
        ("match --coins 0.7,0.5 --error 1%", "'1%' is not a number; write a share"),
        ("frontier two-armed --within 5", "'5' is not a share"),
        ("evaluate safe-risky recall --horizon 1", "(1 step)"),
        ("sweep evaluate safe-risky --rule recall --out one.csv", "1 point in"),
    ],
)
def test_wording(cli, command, said):
    ran = cli(*command.split())
    assert said in ran.out + ran.err


def test_an_address_is_not_an_executor():
    with pytest.raises(fm.InputError, match=r"an Executor.*client\.get_executor\(\)"):
        fm.solve(fm.safe_risky(), "moore:1", executor="scheduler")
    with pytest.raises(fm.InputError, match=r"client\.get_executor\(\)"):
        fm.sweep("evaluate", "safe-risky", rules="recall", executor="scheduler")
