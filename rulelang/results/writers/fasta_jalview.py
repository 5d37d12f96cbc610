"""The formats that give each of a record's columns as one run of text: FASTA and Jalview's."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from rulelang.errors import RulelangError
from rulelang.results.writers.fields import Bytes, Cells, Words, joined, spelled
from rulelang.results.writers.page_columns import (
    PerRecord,
    Values,
    answer_columns,
    field,
    percent_encoded,
    printable,
)
from rulelang.results.writers.paging import Layout, Page, Writer


def track(page: Page, values: Values, between: bytes | None = None) -> Cells:
    """Each record's values as one text. By default, spaces part all but single characters."""
    result = page.result
    if between is None and (letters := as_letters(values)) is not None:
        return Cells.between(letters, result.offsets)
    later = result.places()[1] > (result.program.anchor or 1)
    if between is None and isinstance(values, PerRecord):
        rows = joined(result.rows, [field(values, printable, b"NA")])
        return page.by_record(joined(result.rows, [rows.only(~later)]))
    gaps = Words.of(["", (between or b" ").decode()], later)
    rows = joined(result.rows, [gaps, field(values, printable, b"" if between else b"NA")])
    return page.by_record(rows)


def as_letters(values: Values) -> Bytes | None:
    """A byte for each row, if that spells these values."""
    if isinstance(values, Words):
        cells = values.cells
        if (cells.lengths == 1).all():
            return spelled(values.codes, cells.data[cells.starts].tobytes())
    elif isinstance(values, np.ndarray) and values.dtype == bool:
        return spelled(values, b"01")
    return None


class TrackWriter(Writer):
    """While a long record is still coming, its later tracks wait in temporary files."""

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        self._waiting: list[IO[bytes]] = []

    def tracks(self, page: Page) -> Sequence[Sequence[Cells]]:
        """The parts of each track, for `joined`."""
        raise NotImplementedError

    def write_page(self, page: Page) -> None:
        tracks, count = self.tracks(page), len(page.result)
        first, last = 0, count
        if len(tracks) > 1:
            first = int(not page.begins[0])
            last = max(first, count - (not page.ends[-1]))
        if first:
            self._write_piece(tracks, 0, bool(page.ends[0]))
        self.put(last - first, (part[first:last] for parts in tracks for part in parts))
        if last < count:
            self._write_piece(tracks, last, False)

    def _write_piece(self, tracks: Sequence[Sequence[Cells]], record: int, ends: bool) -> None:
        self._waiting = self._waiting or [TemporaryFile() for _ in tracks[1:]]  # noqa: SIM115
        for file, parts in zip([self.file, *self._waiting], tracks, strict=True):
            file.write(joined(1, [part[record : record + 1] for part in parts]).data.data)
        while ends and self._waiting:
            with self._waiting.pop(0) as file:
                file.seek(0)
                shutil.copyfileobj(file, self.file)


class FastaWriter(TrackWriter):
    """Each header and one line of labels. Each shown name follows as the entry `>record:name`."""

    name = "fasta"

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        short = all(len(each.labels[0].encode()) == 1 for each in layout.program.classes)
        if short and not layout.numbers:
            self.page_rows *= 8

    def tracks(self, page: Page) -> list[list[Cells]]:
        result, shown = page.result, self.layout.shown
        columns = answer_columns(result, shown)
        if not self.layout.probabilities:
            columns = columns[: len(shown) + (result.codes is not None)]
        plain = "label" if result.codes is not None else shown[0] if len(shown) == 1 else None
        return [
            [
                *page.titles(b"" if name == plain else f":{name}".encode()),
                track(page, values),
                *page.closing(b"\n"),
            ]
            for name, values in columns
        ]


class JalviewWriter(TrackWriter):
    """Jalview's annotations file: a row under each sequence for the label and each shown name."""

    name = "jalview"

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        if layout.strands or layout.program.anchor is not None:
            raise RulelangError("the jalview format needs one label at each position: use gff3")
        file.write(b"JALVIEW_ANNOTATION\n")

    def tracks(self, page: Page) -> list[list[Cells]]:
        result, tracks = page.result, list[list[Cells]]()
        # Jalview refuses a row with no values, so an empty record gets no rows.
        filled = (np.diff(result.offsets) > 0) | ~page.begins
        for name, values in answer_columns(result, self.layout.shown):
            if isinstance(values, Words):
                kind, values = "NO_GRAPH", Words(_JALVIEW_TEXT(values.cells), values.codes)
            else:
                truths = isinstance(values, np.ndarray) and values.dtype == bool
                kind = "BAR_GRAPH" if truths else "LINE_GRAPH"
            parts = page.opening(f"{kind}\t{name}\t".encode())
            if not tracks:
                parts[:0] = page.opening(b"\nSEQUENCE_REF\t", _references(page.names), b"\n")
            parts += [track(page, values, b"|"), *page.closing(b"|\n")]
            tracks.append([part.only(filled) for part in parts])
        return tracks


def _references(names: Cells) -> Cells:
    """Jalview reads `P1/11-22` as the sequence `P1`, whose first residue is number 11."""
    names = printable(names)
    return names.rewritten(names.containing(b"/"), lambda name: _PART.sub(r"\t\1", name))


_PART = re.compile(r"/([0-9]+)-[0-9]+\Z")
_JALVIEW_TEXT = percent_encoded("!\"#$&'()*+/:;<=>?@\\^`{}")
"""A bar, a comma and square brackets are syntax in a row's values."""
