from functools import partial

import pytest

from rulelang.verify.testing import draw_records


@pytest.fixture(autouse=True)
def few_drawn_records(monkeypatch):
    few = partial(draw_records, examples=40)
    monkeypatch.setattr("rulelang.extraction.checks.draw_records", few)
