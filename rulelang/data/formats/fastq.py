"""FASTQ. The qualities are checked for length, and not kept."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from rulelang.data.batch import Batch, Texts
from rulelang.data.formats.structures import WrittenRecord, batches
from rulelang.data.sequences import Spelling
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError
from rulelang.runtime.byte_loops.scanning import places


def read_fastq(stream: TextInput, spelling: Spelling) -> Iterator[Batch]:
    """Records of four lines are read in bulk. From the first that is not, Biopython reads."""
    text, line, records, pieces = b"", 1, 0, stream.lines()
    for piece in pieces:
        text += piece
        data = np.frombuffer(text, np.uint8)
        feeds = places(data, ord("\n"))
        starts, ends = np.append(0, feeds[:-1] + 1), feeds.copy()
        padded = np.flatnonzero((data[ends - 1] <= ord(" ")) & (ends > starts))
        for at in padded.tolist():
            ends[at] = starts[at] + len(text[starts[at] : ends[at]].rstrip())
        first, kept = data[starts], ends > starts
        if not kept.all():  # an empty line counts only as the bases or qualities of an empty read
            empty = ~kept[1:-2] & ~kept[3:] & (first[:-3] == ord("@")) & (first[2:-1] == ord("+"))
            kept[1:-2] |= empty
            kept[3:] |= empty
        lines = np.flatnonzero(kept)[: np.count_nonzero(kept) // 4 * 4].reshape(-1, 4)
        if not len(lines):
            continue
        header, bases, plus, qualities = lines.T
        uneven = ends[bases] - starts[bases] != ends[qualities] - starts[qualities]
        if ((first[header] != ord("@")) | (first[plus] != ord("+")) | uneven).any():
            break
        sequences = Texts.between(data, starts[bases], ends[bases])
        headers = Texts.between(data, starts[header] + 1, ends[header])
        batch = Batch(sequences.offsets, {}, headers, source=stream.name, first_record=records)
        yield spelling.spell(batch, sequences.data)
        last = int(qualities[-1])
        text, line, records = text[feeds[last] + 1 :], line + last + 1, records + len(batch)
    if text.strip():
        rest = _wrapped(chain([text], pieces), stream.name, line)
        yield from batches(rest, stream, spelling, records)


def _wrapped(pieces: Iterable[bytes], source: str, line: int) -> Iterator[WrittenRecord]:
    from Bio.SeqIO.QualityIO import FastqGeneralIterator

    parse: Any = FastqGeneralIterator
    lines = _Lines(pieces, line)
    try:
        for header, bases, _ in parse(lines):
            yield WrittenRecord(header, bases)
            line = lines.number
    except ValueError as error:
        raise DataError(f"{source}:{line}: this is not a whole FASTQ record: {error}") from None


class _Lines(io.TextIOBase):
    """A file of the lines that are not empty. `number` is that of the last one read."""

    def __init__(self, pieces: Iterable[bytes], first: int) -> None:
        lines = (line for piece in pieces for line in piece.decode().split("\n")[:-1])
        self._lines, self.number = enumerate(lines, first), first

    def read(self, size: int | None = -1) -> str:
        """Biopython reads nothing, to learn that it is text."""
        return ""

    def readline(self, size: int | None = -1) -> str:  # type: ignore[override]
        for number, line in self._lines:
            self.number = number
            if line.strip():
                return line + "\n"
        return ""
