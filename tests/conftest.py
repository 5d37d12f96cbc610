import os
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rulelang.runtime import byte_loops
from rulelang.verify.testing import draw_records

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets. A test that asks for it is skipped without one."""
    if not (folder := os.environ.get("RULELANG_DATA")):
        pytest.skip("RULELANG_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture(autouse=True)
def few_drawn_records(monkeypatch):
    """Extraction tries each property on fewer records."""
    few = partial(draw_records, examples=40)
    monkeypatch.setattr("rulelang.extraction.checks.draw_records", few)


@pytest.fixture(params=[False, True], ids=["python", "compiled"])
def way(request, monkeypatch):
    """Runs a test with the generated loops of readers and writers, and without."""
    monkeypatch.setattr(byte_loops, "pays", lambda _, saving: request.param and saving > 0)
