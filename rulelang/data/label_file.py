"""Observed labels or features from a second file, joined to the records by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from rulelang.data.annotation import said_circular, with_annotations
from rulelang.data.batch import Batch, Symbols, Texts, whole_records
from rulelang.data.feature_labels import feature_kinds
from rulelang.data.formats import flat_files
from rulelang.data.formats.gff_bed import BED_START, GFF3_START, FeatureFile, read_bed, read_gff3
from rulelang.data.labels import UNLABELLED, run_along, with_labels
from rulelang.data.read_options import Options
from rulelang.data.sequences import LABELS, listed
from rulelang.data.text_input import TextInput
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
        raise DataError(
            f"{labels.source}: --labels takes FASTA, with a `>NAME` above each record, "
            "or else GFF3, BED or GenBank"
        )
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


def read_features(stream: TextInput, options: Options) -> FeatureFile | None:
    """The file's features, or None if it is in no format that has any."""
    lines = (line for line in stream.peek() if line.strip())
    first = next((line for line in lines if line[0] != "#" or GFF3_START.match(line)), "")
    if GFF3_START.match(first):
        return read_gff3(stream.numbered(), stream.name)
    if first.startswith(("LOCUS ", "ID   ")):
        format = "genbank" if first[0] == "L" else "uniprot" if "AA." in first else "embl"
        file = FeatureFile(stream.name)
        for line, entry, places in flat_files.flat_entries(stream, format):
            file.lines[entry.id], file.features[entry.id] = line, {}
            file.circles.update([entry.id] * flat_files.is_circular(entry))
            pieces = (
                e for each in flat_files.flat_features(entry, places, file.source) for e in each
            )
            for number, piece in enumerate(pieces):
                file.add(entry.id, number, piece)
        return file
    if not BED_START.match(first):
        return None
    file = read_bed(stream.numbered(), stream.name)
    names = {each[0].kind for record in file.features.values() for each in record.values()}
    kinds = feature_kinds(options.theory.program) if options.theory else ()
    file.kinds = [text for kind in kinds for text in kind.spellings if text in names]
    return file


def join_features(blocks: Iterable[Batch], file: FeatureFile, options: Options) -> Iterator[Batch]:
    """A record that the file does not name has no features."""
    for block in whole_records(blocks):
        records = zip(block.names, block.lengths.tolist(), said_circular(block), strict=True)
        bare = replace(block, labels=None, record_labels=None)
        yield with_annotations(bare, [file.annotation(*each) for each in records])
    file.check_all_used()
    if without := sorted(file.used - file.features.keys()):
        records_without = f"{counted(len(without), 'record')}: {listed(without, 3)}"
        options.notes(f"{file.source}: there are taken to be no features in {records_without}")


def _twice(source: str, name: str) -> DataError:
    return DataError(
        f"{source}: two records are named `{name}`, so labels cannot be joined by name"
    )
