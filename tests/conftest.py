import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder holding `data/{ucf101-mini,jhmdb-mini,official-splits}` and `idt/reference`."""
    folder = Path(os.environ.get("OCP_TEST_DATA", ""))
    if not (folder / "data" / "jhmdb-mini").is_dir():
        pytest.skip("OCP_TEST_DATA does not name a folder of real data")
    return folder.resolve()
