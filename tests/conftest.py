import json
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from finimem.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and a test of it would wait in vain.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def models():
    """The folder of public .pomdp files, which are other people's and not part of the project."""
    folder = os.environ.get("FINIMEM_MODELS")
    if not folder:
        pytest.skip("FINIMEM_MODELS does not name a folder of public models")
    return Path(folder).resolve()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process, and returns its exit code and output."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["finimem", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err, json=lambda: json.loads(out))

    return run
