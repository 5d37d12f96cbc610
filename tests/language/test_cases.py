"""The `test` statements in `tests/cases/`, on both engines."""

from pathlib import Path

import numpy as np
import pytest

import rulelang
from rulelang.data.batch import Batch, Numbers, Symbols
from rulelang.engines import Engines

CASES = sorted(Path(__file__).parent.parent.glob("cases/*.rules"))


def record_of(test, program):
    columns = {}
    for source in program.inputs:
        cells = test.inputs[source.name]
        if source.kind == "number":
            units = np.array([int((cell or 0) * 10**source.places) for cell in cells], np.int64)
            columns[source.name] = Numbers(units, np.not_equal(cells, None), source.places)
        elif vocabulary := source.vocabulary:
            columns[source.name] = Symbols(np.uint8([*map(vocabulary.index, cells)]), vocabulary)
        else:
            columns[source.name] = Symbols.of(cells)
    return Batch(np.array([0, len(cells)]), columns)


@pytest.mark.parametrize("engine", ["reference", "native"])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_cases(path, engine):
    program = rulelang.load(path).program
    engines, wanted = Engines(program), [test.subject for test in program.tests]
    found = {
        test.title: engines.run(record_of(test, program), wanted, engine=engine)[test.subject]
        for test in program.tests
    }
    assert len(found) == len(program.tests) > 0
    assert {title: tuple(map(int, each)) for title, each in found.items()} == {
        test.title: test.expected for test in program.tests
    }
