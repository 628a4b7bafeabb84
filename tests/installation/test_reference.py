"""The reference pages name all that exists, and nothing else."""

import re
from pathlib import Path

import pytest
import typer

import finimem
from finimem.catalogue.registry import entries
from finimem.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"


def options_by_command(command, words=()):
    for name, child in getattr(command, "commands", {}).items():
        yield from options_by_command(child, (*words, name))
    if not hasattr(command, "commands"):
        names = (name for option in command.params for name in option.opts + option.secondary_opts)
        yield " ".join(words), {name for name in names if name.startswith("--")}


def test_every_public_name_imports_and_is_documented():
    page = (DOCS / "python.md").read_text("utf-8")
    assert all(callable(getattr(finimem, name)) for name in finimem.__all__)
    assert not set(finimem.__all__) - set(re.findall(r"`(\w+)[`(]", page))


@pytest.mark.parametrize("kind", ["problem", "rule"])
def test_every_catalogue_entry_is_public(kind):
    assert not {entry.build.__name__ for entry in entries(kind).values()} - set(finimem.__all__)


def test_every_synopsis_has_exactly_the_options_of_its_command(cli):
    cli("--help")  # Loads the commands.
    page = (DOCS / "commands.md").read_text("utf-8")
    groups = dict(re.findall(r"^\| ([A-Z]+) \|(.*)", page, re.M))
    documented = {}
    for name, synopsis in re.findall(
        r"^    finimem((?: [a-z][a-z-]*)+)(.*(?:\n {5}.*)*)", page, re.M
    ):
        spelled_out = re.sub(r"\[([A-Z]+)\]", lambda group: groups[group[1]], synopsis)
        documented[name.strip()] = set(re.findall(r"--[a-z-]+", spelled_out))
    assert documented == dict(options_by_command(typer.main.get_command(app)))


@pytest.mark.parametrize(
    "line",
    [
        "solve safe-risky --memory window:1 --effort 0.05",
        "evaluate coin-match tanaka-inada --horizon 10",
        "frontier safe-risky --up-to 1 --effort 0.05",
        "consistency safe-risky recall --test one-step",
        "simulate coin-match tanaka-inada --steps 10",
        "match --coins 0.7,0.3 --pairs 2 --subblocks 16 --given 0.5 --runs 10",
        "places safe-risky --memory window:1",
        "list",
    ],
)
def test_every_json_key_is_documented(cli, line):
    page = (DOCS / "commands.md").read_text("utf-8")
    section = page.split(f"\n## {line.split()[0]}\n")[1].split("\n## ")[0]
    assert not set(cli(*line.split(), "--json").json()) - set(re.findall(r"`(\w+)`", section))
