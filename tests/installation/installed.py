"""Checks of a finimem installed without extras. `.ci/wheel` runs this in an empty folder."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import finimem

COMMAND = Path(sys.executable).with_name("finimem")
SOURCE = Path(__file__).parents[2] / "src" / "finimem"


def run(*words, code=0):
    done = subprocess.run(words, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)
    assert done.returncode == code, done
    return done


def files_in(package):
    files = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in files if "__pycache__" not in path.parts}


def written_by(command, name):
    run(COMMAND, *command.split(), "--out", name)
    return Path(name).read_bytes()


installed = Path(finimem.__file__).parent
assert installed.is_relative_to(sys.prefix), installed
assert not (missing := files_in(SOURCE) - files_in(installed)), missing
for name in finimem.__all__:
    getattr(finimem, name)

solve = ["solve", "safe-risky", "--memory", "window:1"]
solved = json.loads(run(COMMAND, *solve, "--out", "rule.json", "--json").stdout)
assert abs(solved["value"] - 0.417424) < 1e-5, solved  # Li and Majumdar's optimum.

assert b"risky" in written_by("export rule.json --problem safe-risky", "rule.svg")
assert written_by("export rule.json", "rule.png").startswith(b"\x89PNG")
assert b"rule_observe" in written_by("export rule.json", "rule.h")
assert written_by("report safe-risky --up-to 2 --effort 0.1", "report.html").count(b"<svg") >= 2

with socket.create_server(("127.0.0.1", 0)) as server:
    address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
    refusal = run(COMMAND, *solve, "--scheduler", address, code=2).stderr
assert 'pip install ".[dask]"' in refusal and "Traceback" not in refusal, refusal
refusal = run(sys.executable, "-c", "import finimem.environments", code=1).stderr
assert 'pip install ".[gym]"' in refusal, refusal

print("The installed package works.")
