"""Heavy libraries load only when needed, and every library that is imported is declared."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import finimem

ROOT = Path(__file__).parents[2]
HEAVY = {"numba", "matplotlib", "scipy"}


def imported_by(*arguments, typed=""):
    """The packages that a new Python process imports."""
    command = [sys.executable, "-X", "importtime", *arguments]
    done = subprocess.run(command, input=typed, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr[-2000:]
    packages = set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.M))
    assert "finimem" in packages
    return packages


@pytest.mark.parametrize("arguments", [("-c", "import finimem"), ("-m", "finimem", "--help")])
def test_starting_imports_no_numerical_library(arguments):
    assert not imported_by(*arguments) & (HEAVY | {"numpy"})


def test_a_running_rule_needs_no_compiler(tmp_path):
    rule, state = tmp_path / "rule.json", tmp_path / "state.json"
    finimem.save_rule(finimem.robbins(2), rule)
    program = (
        "import sys, finimem; running = finimem.start(finimem.load_rule(sys.argv[1]));"
        "running.act(); running.observe('head'); running.act()"
    )
    assert not imported_by("-c", program, rule) & HEAVY
    assert not imported_by("-m", "finimem", "run", rule, "--state", state, typed="head\n") & HEAVY


def test_the_source_imports_exactly_the_declared_libraries():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {re.split(r"[^\w-]", line)[0] for line in project["dependencies"]}
    modules = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    from_extras = {"distributed", "gymnasium"}
    libraries = modules - sys.stdlib_module_names - from_extras - {"finimem"}
    providers = packages_distributions()
    assert {providers[name][0].lower().replace("_", "-") for name in libraries} == declared
