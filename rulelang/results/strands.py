"""Both strands of DNA, as a stream in which each record is followed by its reverse complement.

Record i becomes the records 2i and 2i + 1, with the same header. A writer that knows this needs
nothing more to turn a position on the minus strand into one on the plus strand.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from numpy.typing import NDArray

from rulelang.data.annotation import annotations_of, has_features
from rulelang.data.batch import Batch, Symbols, Texts, offsets_of
from rulelang.data.feature_labels import with_feature_labels
from rulelang.errors import RulelangError
from rulelang.program import Program
from rulelang.program.alphabets import LETTERS
from rulelang.results.writers.fields import Cells, joined, spelled
from rulelang.results.writers.paging import headers_of

_PAIRS = dict(zip("ACGTURYKMBVDH", "TGCAAYRMKVBHD", strict=True))
COMPLEMENT = bytes(LETTERS.index(_PAIRS.get(letter, letter)) for letter in LETTERS)
_READ_BACK = 1 << 21


def both_strands(blocks: Iterable[Batch], program: Program) -> Iterator[Batch]:
    """The blocks must be bound. Observed labels are of one strand, so they are left out."""
    if [each.kind for each in program.inputs] != ["dna"]:
        raise RulelangError("only a theory whose one input is `dna` can read both strands")
    return _doubled(blocks, program.inputs[0].name)


def labelled_strands(batch: Batch, program: Program) -> Batch:
    """Bound records with known features, as the theory learns from them. Others are unchanged."""
    if not has_features(batch) or any(each.is_minus for each in annotations_of(batch)):
        return batch
    return with_feature_labels(
        named_strands(batch, program) if program.both_strands else batch, program
    )


def named_strands(batch: Batch, program: Program) -> Batch:
    """Whole records, each followed by its reverse complement, which is named `NAME/rc`."""
    both = Batch.concat(list(both_strands([batch], program)))
    names = (name + suffix for name in batch.names for suffix in ("", "/rc"))
    return replace(both, headers=Texts.of(names), named=True)


def _doubled(blocks: Iterable[Batch], name: str) -> Iterator[Batch]:
    # A record that comes in pieces waits on disk, to be read again from its end.
    with TemporaryFile() as waiting:
        for block in blocks:
            first = int(block.first_position > 0)
            last = max(first, len(block) - block.unfinished)
            if first:
                yield from _piece(block.records(0, 1), name, waiting)
            if first < last:
                yield _whole(block.records(first, last), name)
            if last < len(block):
                yield from _piece(block.records(last, last + 1), name, waiting)


def _whole(block: Batch, name: str) -> Batch:
    codes, starts, lengths = _codes(block, name), block.offsets[:-1], block.lengths
    minus = Cells(spelled(codes, COMPLEMENT)[::-1], len(codes) - block.offsets[1:], lengths)
    both = joined(len(block), [Cells(codes, starts, lengths), minus]).data
    return Batch(
        offsets_of(lengths.repeat(2)),
        {name: Symbols(both, LETTERS)},
        _headers(block, 2),
        source=block.source,
        first_record=2 * block.first_record,
        bound_to=block.bound_to,
        named=block.named,
        annotations=None if block.annotations is None else _both_annotations(block),
    )


def _both_annotations(block: Batch) -> NDArray[np.object_]:
    pairs = zip(annotations_of(block), block.lengths.tolist(), strict=True)
    return np.array([each for one, length in pairs for each in (one, one.reversed(length))])


def _piece(piece: Batch, name: str, waiting: IO[bytes]) -> Iterator[Batch]:
    def block(codes: NDArray[np.uint8], minus: bool, before: int, unfinished: bool) -> Batch:
        return Batch(
            np.array([0, len(codes)]),
            {name: Symbols(codes, LETTERS)},
            _headers(piece, 1),
            source=piece.source,
            first_record=2 * piece.first_record + minus,
            first_position=before,
            unfinished=unfinished,
            bound_to=piece.bound_to,
            named=piece.named,
        )

    codes = _codes(piece, name)
    waiting.seek(piece.first_position)
    waiting.write(spelled(codes, COMPLEMENT).data)
    yield block(codes, False, piece.first_position, piece.unfinished)
    length = 0 if piece.unfinished else piece.first_position + len(codes)
    for end in range(length, 0, -_READ_BACK):
        start = waiting.seek(max(0, end - _READ_BACK))
        codes = np.frombuffer(waiting.read(end - start), np.uint8)[::-1].copy()
        yield block(codes, True, length - end, start > 0)


def _codes(block: Batch, name: str) -> NDArray[np.uint8]:
    column = block.columns[name]
    assert isinstance(column, Symbols)
    return column.codes.astype(np.uint8, copy=False)


def _headers(block: Batch, times: int) -> Texts:
    headers = headers_of(block)
    data = joined(len(block), [headers] * times).data
    return Texts(data, offsets_of(headers.lengths.repeat(times)))
