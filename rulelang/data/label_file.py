"""Observed labels from a second FASTA file, joined to the records by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from rulelang.data.batch import Batch, Symbols, Texts, whole_records
from rulelang.data.labels import UNLABELLED, run_along, with_labels
from rulelang.data.read_options import Options
from rulelang.data.sequences import LABELS, listed
from rulelang.errors import DataError, counted


def join_labels(blocks: Iterable[Batch], labels: Batch, options: Options) -> Iterator[Batch]:
    """`labels` has the characters of each record of the labels file as its sequence."""
    column = labels.columns[LABELS.name]
    assert isinstance(column, Symbols)
    text = column.text()
    names, bounds = labels.names, labels.offsets.tolist()
    for name, count in Counter(names).items():
        if count > 1:
            raise _twice(labels.source, name)
    written = {name: text[bounds[at] : bounds[at + 1]] for at, name in enumerate(names)}
    seen: set[str] = set()
    without: list[str] = []
    program = options.theory.program if options.theory else None
    for block in whole_records(blocks):
        found = []
        for name in block.names:
            if name in seen:
                raise _twice(block.source, name)
            seen.add(name)
            if name not in written:
                without.append(name)
            found.append(written.get(name, UNLABELLED))
        if program and program.anchor and not run_along(found, block.lengths.tolist(), program):
            yield replace(block, labels=None, record_labels=Symbols.of(map(str.strip, found)))
        else:
            yield with_labels(replace(block, record_labels=None), Texts.of(found))
    if len(without) == len(seen) and labels.headers is None:
        raise DataError(f"{labels.source}: --labels takes FASTA, with a `>NAME` above each record")
    if len(without) == len(seen):
        raise DataError(
            f"{labels.source}: none of its names ({listed(names, 3)}) is the name of a record "
            f"({listed(without, 3)})"
        )
    if without:
        options.notes(
            f"{labels.source}: no labels for {counted(len(without), 'record')}: "
            f"{listed(without, 3)}"
        )
    if unused := [name for name in names if name not in seen]:
        options.notes(
            f"{labels.source}: no record for {counted(len(unused), 'name')}: {listed(unused, 3)}"
        )


def _twice(source: str, name: str) -> DataError:
    return DataError(
        f"{source}: two records are named `{name}`, so labels cannot be joined by name"
    )
