"""Matches data to a theory's inputs, and checks that they are of the right kind."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulelang.alphabets import ALPHABETS, BASES_OF, LETTERS
from rulelang.data.batch import SEQUENCE, Batch, Column, Numbers, Symbols
from rulelang.data.fasta import read_fasta
from rulelang.data.options import Notes, log_note
from rulelang.data.spelling import Spelling, foreign_symbol, listed, recoded, sequence_input
from rulelang.data.stream import Stream
from rulelang.errors import DataError, did_you_mean
from rulelang.program import Input

SAMPLE = 10_000
"""How many symbols at the start of a source tell DNA from protein."""

_A, _C, _G, _T, _U, _N = _BASES = bytes(map(LETTERS.index, "ACGTUN"))
_NOT_DNA = bytes(code for code, letter in enumerate(LETTERS[:-1]) if letter not in BASES_OF)
_LETTER_CODES = bytes(((byte | 32) - ord("a")) % 256 for byte in range(256))
_CACHED_BYTES = 1 << 15


def bind(
    data: object, inputs: Sequence[Input], *, notes: Notes = log_note, trust_alphabet: bool = False
) -> Batch:
    """The data as a Batch whose columns are the inputs. A bound Batch comes back as it is."""
    inputs = tuple(inputs)
    if isinstance(data, Batch):
        if data.bound_to == inputs:
            return data
        batch = data
    elif isinstance(data, str):
        if (plain := _plain_string(data, inputs)) is not None:
            return plain
        batch = from_string(data, inputs, notes)
    else:
        from rulelang.data.objects import from_object

        batch = from_object(data, inputs, notes)
    starts = batch.first_record == batch.first_position == 0
    columns = {}
    for wanted in inputs:
        name = _column_for(wanted, batch, alone=len(inputs) == 1)
        column = columns[wanted.name] = _converted(batch.columns[name], wanted, batch)
        if wanted.kind in ALPHABETS and not _is_checked(name, wanted, batch, column):
            assert isinstance(column, Symbols)
            if wanted.kind == "dna":
                _check_bases(column.codes, wanted, batch)
            elif starts and not trust_alphabet:
                _check_protein(column.codes[:SAMPLE].tobytes(), wanted, batch.source)
    return replace(batch, columns=columns, bound_to=inputs)


def bind_source(
    blocks: Iterable[Batch], inputs: Sequence[Input], trust_alphabet: bool, live: bool
) -> Iterator[Batch]:
    """Binds one source's blocks. Its sample is the same however the source was cut."""
    bound = (bind(block, inputs, trust_alphabet=True) for block in blocks)
    proteins = [] if trust_alphabet else [each for each in inputs if each.kind == "protein"]
    start: list[Batch] = []
    size = 0
    for block in bound if proteins else ():
        start.append(block)
        if live:
            yield block
        if (size := size + block.positions) >= SAMPLE:
            break
    for wanted in proteins if start else ():
        columns = [block.columns[wanted.name] for block in start]
        codes = [column.codes[:SAMPLE] for column in columns if isinstance(column, Symbols)]
        _check_protein(np.concatenate(codes)[:SAMPLE].tobytes(), wanted, start[0].source)
    yield from () if live else start
    yield from bound


def from_string(text: str, inputs: Sequence[Input] | None, notes: Notes, source: str = "") -> Batch:
    """A sequence, or the text of a FASTA file."""
    spelling = Spelling(sequence_input(inputs, source))
    data = text.replace("\ufeff", "").encode(errors="replace")
    if spelling.vocabulary and b"\n" in data.replace(b"\r", b"\n"):
        stream = Stream(io.BytesIO(), source or "the text", len(data) + 1)
        stream.head = from_first_record(data.replace(b"\r", b"\n"))
        batch = replace(Batch.concat(list(read_fasta(stream, spelling))), source=source)
    else:
        bare = Batch(np.array([0, len(data)]), {}, source=source)
        batch = spelling.spell(bare, np.frombuffer(data, np.uint8))
    spelling.report(notes, source)
    return batch


def from_first_record(head: bytes) -> bytes:
    """The text without the title above its first header, or above a GenBank `ORIGIN`."""
    if start := re.search(rb"(?m)^[ \t]*(?=>)", head) or re.search(rb"(?m)^ORIGIN *$", head):
        return head[start.end() :]
    return head


def _plain_string(text: str, inputs: tuple[Input, ...]) -> Batch | None:
    """The short way for letters that need no cleaning, since a caller may bind millions."""
    if len(inputs) != 1 or inputs[0].kind not in ALPHABETS or not text.isascii():
        return None
    if not (letters := text.encode()).isalpha():
        return None
    wanted, codes = inputs[0], letters.translate(_LETTER_CODES)
    if wanted.kind == "protein":
        _check_protein(codes[:SAMPLE], wanted, "")
    elif len(codes.translate(None, _NOT_DNA)) < len(codes):
        return None
    column = Symbols(np.frombuffer(codes, np.uint8), LETTERS)
    return Batch(np.array((0, len(codes))), {wanted.name: column}, bound_to=inputs)


def name_key(name: str) -> str:
    """What a column's name is in any letter case, and with a space, `_`, `.` or `-` inside."""
    return re.sub(r"[\s_.\-]+", "", name.casefold())


def _column_for(wanted: Input, batch: Batch, alone: bool) -> str:
    if wanted.name in batch.columns:
        return wanted.name
    found = [name for name in batch.columns if name_key(name) == name_key(wanted.name)]
    if len(found) == 1:
        return found[0]
    if len(batch.columns) == 1 and not found:
        ((name, column),) = batch.columns.items()
        if alone and isinstance(column, Symbols) and wanted.kind != "number":
            return name
    source = batch.source or "the data"
    if found:
        raise DataError(f"{source}: the input `{wanted.name}` could be {listed(found)}")
    hint = did_you_mean(wanted.name, batch.columns) or f"there is {listed(batch.columns)}"
    raise DataError(f"{source}: no column for the input `{wanted.name}`; {hint}")


def _converted(column: Column, wanted: Input, batch: Batch) -> Column:
    if wanted.kind == "number" or isinstance(column, Numbers):
        if isinstance(column, Numbers) and (wanted.kind, wanted.places) == (
            "number",
            column.places,
        ):
            return column
        from rulelang.data.decimals import converted

        column = converted(column, wanted, batch)
    if isinstance(column, Numbers) or wanted.kind == "symbol":
        return column
    return column if column.vocabulary == wanted.vocabulary else recoded(column, wanted, batch)


def _is_checked(name: str, wanted: Input, batch: Batch, column: Column) -> bool:
    """Whether the column was checked as this kind before, or was built for this very input."""
    if batch.bound_to:
        return any(each.name == name and each.kind == wanted.kind for each in batch.bound_to)
    return name == wanted.name != SEQUENCE and column is batch.columns[name]


def _check_protein(sample: bytes, wanted: Input, source: str) -> None:
    if len(sample) < 50 or 20 * len(sample.translate(None, _BASES)) > len(sample):
        return
    all_four = _A in sample and _C in sample and _G in sample and (_T in sample or _U in sample)
    # A chromosome starts with more unknown bases than the sample holds.
    if all_four or (len(sample) == SAMPLE and 2 * sample.count(_N) > SAMPLE):
        raise DataError(
            f"{source or 'the sequence'}: this looks like DNA or RNA, but the theory reads "
            f"`{wanted.name}` as protein; translate it first, or if it is protein, "
            "give --trust-alphabet"
        )


def _check_bases(codes: NDArray[np.integer], wanted: Input, batch: Batch) -> None:
    for start in range(0, len(codes), _CACHED_BYTES):
        piece = codes[start : start + _CACHED_BYTES].tobytes()
        if found := [at for at in map(piece.find, _NOT_DNA) if at >= 0]:
            at = start + min(found)
            error = foreign_symbol(batch.place(at), LETTERS[codes[at]], wanted)
            near = codes[at : at + SAMPLE].tobytes()
            if 2 * len(near.translate(None, _BASES)) > len(near) and _NOT_DNA[-2] != codes[at]:
                raise DataError(f"{error}; this looks like protein, but the theory reads DNA")
            raise error
