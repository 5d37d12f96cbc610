import itertools
from types import SimpleNamespace

import pytest

from rulelang.data import read
from rulelang.program import Class, Input, Program


def stand_in(inputs, classes=None, anchor=None, name="theory"):
    """What the readers need of a theory. An input is `name: kind`, `name: number(2)` or a list."""
    declared = []
    for key, kind in inputs.items():
        if isinstance(kind, list):
            declared.append(Input(key, "listed", tuple(kind)))
        elif kind.startswith("number"):
            declared.append(Input(key, "number", places=int(kind[7:-1] or 6)))
        else:
            declared.append(Input(key, kind))
    named = [Class(k, tuple(v.split()), v == "others") for k, v in (classes or {}).items()]
    program = Program(tuple(declared), tuple(named), (), (), {}, {}, {}, (), {}, anchor)
    return SimpleNamespace(program=program, name=name)


@pytest.fixture(scope="session")
def theory_of():
    return stand_in


@pytest.fixture(scope="session")
def protein():
    return stand_in({"aa": "protein"}, {"helix": "H G", "sheet": "E B", "coil": "C L T S I _ -"})


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Writes text or bytes to a new file, and gives its path."""
    folder, numbers = tmp_path_factory.mktemp("data"), itertools.count()

    def save(content):
        path = folder / f"file{next(numbers)}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def contents(batch):
    """A Batch as plain values: for each record its name, its columns and its labels."""

    def cells(column):
        if hasattr(column, "codes"):
            return column.tolist()
        pairs = zip(column.units.tolist(), column.known, strict=True)
        return [units if known else None for units, known in pairs]

    def joined(values):
        letters = all(isinstance(each, str) and len(each) == 1 for each in values)
        return "".join(values) if letters else values

    columns = [*batch.columns.values(), *([] if batch.labels is None else [batch.labels])]
    columns = [cells(column) for column in columns]
    whole = batch.record_labels
    return [
        (
            batch.name(at),
            *(joined(column[start:stop]) for column in columns),
            *([] if whole is None else [whole.tolist()[at]]),
        )
        for at, (start, stop) in enumerate(itertools.pairwise(batch.offsets))
    ]


@pytest.fixture(scope="session")
def records():
    return contents


@pytest.fixture(scope="session")
def reads(saved):
    """The contents of a file, which must be the same, with the same notes, at any block size."""

    def read_all(content, theory=None, notes=None, **options):
        path, results = saved(content), []
        for size in (1 << 20, 1, 7):
            said = []
            batch = read(path, theory=theory, block_size=size, notes=said.append, **options)
            results.append((contents(batch), said))
        assert results[0] == results[1] == results[2]
        if notes is not None:
            notes += [note.removeprefix(str(path)) for note in said]
        return results[0][0]

    return read_all
