"""The pytest plugin: each `test` and `property` of a `.rules` file is a test.

pytest imports this in every project that has rulelang installed, so it imports nothing itself
until it meets a rule file.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    import pytest

_STATEMENT = re.compile(rb"""(?:^|\.)\s*(?:test|property)\s*(["']).*\1\s*:""", re.MULTILINE)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("rulelang")
    group.addoption(
        "--rules-examples", type=int, metavar="N", help="records to draw for each property"
    )
    group.addoption("--rules-seed", type=int, default=0, metavar="N", help="the seed for them")
    group.addoption(
        "--rules-prove", action="store_true", help="prove each property, in place of trying it"
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    # Other tools keep `.rules` files of their own, so one with nothing to run is passed over.
    if file_path.suffix != ".rules" or not _STATEMENT.search(file_path.read_bytes()):
        return None
    from rulelang.verify.collecting import RulesFile

    return RulesFile.from_parent(parent, path=file_path)
