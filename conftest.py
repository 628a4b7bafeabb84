"""How many processes run the tests. The fixtures are in tests/conftest.py."""

import pytest

from finimem.limits import usable_cores

# Each process compiles the kernels that it is first to need, so more of them gain little.
MOST_PROCESSES = 4


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """Share out the whole suite, unless `-n` is given. Chosen tests start sooner without."""
    option = config.option
    undecided = getattr(option, "numprocesses", 0) is None and not hasattr(config, "workerinput")
    if undecided and not (option.file_or_dir or option.keyword or option.lf or option.usepdb):
        option.numprocesses = min(usable_cores(None), MOST_PROCESSES)
        option.dist = "worksteal"


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test names, on which the processes must agree: a gzip holds the time."""
    return argname if isinstance(val, bytes) else None
