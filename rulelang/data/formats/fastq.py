"""FASTQ with four lines to a record. The qualities are checked for length, and not kept."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rulelang.data.batch import Batch, Texts
from rulelang.data.sequences import Spelling
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError

_FAULTS = (
    "a record's first line must start with `@`",
    "a record's third line must start with `+`; a sequence of several lines is not read",
    "there is not one quality for each base",
)


def read_fastq(stream: TextInput, spelling: Spelling) -> Iterator[Batch]:
    text, line, records = b"", 1, 0
    for piece in stream.lines():
        text += piece
        data = np.frombuffer(text, np.uint8)
        feeds = np.flatnonzero(data == ord("\n"))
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
        faults = np.stack([first[header] != ord("@"), first[plus] != ord("+"), uneven], axis=1)
        if faults.any():
            record, fault = divmod(int(faults.argmax()), len(_FAULTS))
            at = line + lines[record, (0, 2, 3)[fault]]
            raise DataError(f"{stream.name}:{at}: {_FAULTS[fault]}")
        sequences = Texts.between(data, starts[bases], ends[bases])
        headers = Texts.between(data, starts[header] + 1, ends[header])
        batch = Batch(sequences.offsets, {}, headers, source=stream.name, first_record=records)
        yield spelling.spell(batch, sequences.data)
        last = int(qualities[-1])
        text, line, records = text[feeds[last] + 1 :], line + last + 1, records + len(batch)
    if text.strip():
        line += len(text) - len(text.lstrip(b"\n"))
        raise DataError(f"{stream.name}:{line}: the file is cut short inside this record")
