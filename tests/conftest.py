import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def models():
    """The folder of public .pomdp files, which are other people's and not part of the project."""
    folder = os.environ.get("FINIMEM_MODELS")
    if not folder:
        pytest.skip("FINIMEM_MODELS does not name a folder of public models")
    return Path(folder).resolve()
