"""Bad input gets one line that names the cause, and exit code 2."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import finimem as fm

LONG = "a" * 300
REFUSALS = {
    "evaluate two-armed robbins --discount nan": "discount must be in [0, 1), not nan",
    "evaluate two-armed robbins --horizon 0": "horizon must be a whole number of at least 1",
    "evaluate two-armed robbins --horizon 1e400": "horizon must be at most 1e300",
    "evaluate two-armed robbins --after 1e400": "before the decision must be at most 1e300",
    "evaluate two-armed:p=inf/0.5 robbins": "p is 'inf/0.5'",
    "evaluate two-armed:p=1e999/0.5 robbins": "expected a finite number",
    "evaluate two-armed robbins:r=1e9": "r: 1,000,000,000 is past the limit",
    "evaluate two-armed robbins:r=15e-1": "expected int",
    "evaluate safe-risky:win=1e308 recall": "reward[action='risky', state='good'] has the size",
    "simulate safe-risky:win=1e200 recall": "past the limit of 1e+100",
    "evaluate safe-risky:win=1e9 recall --horizon 1e300": "past the limit of 100000",
    "consistency safe-risky recall --test one-step --effort nan": "effort must be in",
    "evaluate Two-Armed robbins": "differs from 'two-armed' only in case",
    "evaluate robbins two-armed": "robbins is a rule, but a problem is needed here",
    "evaluate two-armed coin-test": "coin-test is a problem, but a rule is needed here",
    "evaluate missing.json uniform": "cannot read missing.json",
    "evaluate coin-test:p=0.02/0.1,prior=0.9 hellman-cover:m=8,delta=0.01": "as readily, so delta",
    "evaluate '' robbins": "the problem is empty",
    "evaluate missing.pomdp uniform": "cannot read missing.pomdp",
    f"evaluate {LONG} uniform": LONG,
    f"evaluate two-armed {LONG}#open": LONG,
    f"run robbins --state {LONG}": LONG,
    f"sweep evaluate two-armed --rule robbins --out {LONG}.csv": LONG,
    f"sweep evaluate {LONG}.pomdp --rule robbins --out out.csv": LONG,
    "simulate two-armed robbins --steps 1e30": "steps times runs: 1.0e+32 is past the limit",
    "simulate two-armed robbins --runs 1e5000": "runs: 1.0e+5000 is past the limit",
    "plot learning two-armed robbins --steps 1e30 --out out.png": "past the limit",
    "solve two-armed --memory window:30": "more windows than the limit",
    "frontier two-armed --family window --up-to 9": "fits two-armed is window:7 (--up-to 7",
    "plot regions --prior 0.2 --out out.png": "--prior cannot be held",
    "solve two-armed --memory moore:1000000": "past the limit",
    "match --count 3 --gap 1e-300 --error 0.1": "too close",
    "match --coins 0.7,0.5 --error nan": "error must be in",
    "export robbins --out nowhere/out.h": "there is no folder",
    "solve two-armed --memory moore:1 --out out.pg": "saved as JSON, not as .pg",
    "solve two-armed --memory moore:1 --out folder/": "it is a folder",
    "frontier two-armed --out model.POMDP.gz": "saved as JSON, not as .pomdp",
    "match --coins 0.7,0.5 --error 0.1 --counting-out out.h": "saved as JSON, not as .h",
    "report two-armed --out nowhere/out.html": "there is no folder",
}


@pytest.mark.parametrize("command", REFUSALS, ids=lambda command: command[:60])
def test_one_message_and_no_file(command, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = cli(*shlex.split(command))
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert REFUSALS[command] in ran.err
    assert "input or output" not in ran.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate r.json p.POMDP", "r.json is, by its name, a rule file, but a problem is needed"),
        ("evaluate r.pg p.POMDP", "r.pg is, by its name, a rule file"),
        ("evaluate p.POMDP p.POMDP", "a problem file, but a rule is needed"),
        ("solve p.POMDP --memory r.json", "a rule file, but a class is needed"),
        ("evaluate p.POMDP r.npz", "does not read them; a rule is read from .json or .pg"),
        ("evaluate r.h r.json", "does not read them; a problem is read from .pomdp"),
    ],
)
def test_a_file_of_another_kind_is_named_as_such(command, cause, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fm.write_pomdp(fm.two_armed(), "p.POMDP")
    for name in ("r.json", "r.pg", "r.npz", "r.h"):
        fm.export(fm.robbins(), name)
    ran = cli(*command.split())
    assert ran.code == 2
    assert cause in ran.err


def test_a_file_that_can_be_read_may_have_any_name(tmp_path):
    fm.write_pomdp(fm.two_armed(), tmp_path / "model")
    (tmp_path / "model").rename(tmp_path / "model.json")
    assert fm.load_problem(tmp_path / "model.json").actions == fm.two_armed().actions


def test_whole_numbers_may_have_exponents(cli):
    typed = cli("evaluate", "two-armed", "robbins:r=1e1", "--horizon", "1e3", "--json").json()
    assert typed == cli("evaluate", "two-armed", "robbins:r=10", "--horizon", 1000, "--json").json()


def test_a_tiny_gap_needs_no_more_room_than_a_wide_one(cli):
    ran = cli("match", "--count", 3, "--gap", 1e-13, "--pairs", 3, "--subblocks", 1e4, "--json")
    assert ran.json()["errors"][1] > 0.66


def test_only_the_last_suffix_names_a_format(cli, tmp_path):
    saved = tmp_path / "improved.pg.json"
    assert cli("export", "robbins", "--out", saved).code == 0
    assert cli("evaluate", "two-armed", saved, "--json").json()["value"] == pytest.approx(7 / 9)


def written_to(stdout, command):
    line = [sys.executable, "-m", "finimem", *command.split()]
    return subprocess.run(line, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE)


@pytest.mark.parametrize("command", ["list", "run robbins"])
def test_a_closed_pipe_ends_quietly(command):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert written_to(pipe, command).stderr == b""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
@pytest.mark.parametrize("command", ["list", "run robbins"])
def test_a_full_disk_gets_one_message(command):
    with Path("/dev/full").open("wb") as full:
        ran = written_to(full, command)
    assert (ran.returncode, ran.stderr.count(b"\n")) == (2, 1)
    assert b"No space left" in ran.stderr
