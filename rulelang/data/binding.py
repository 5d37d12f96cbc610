"""Matches data to a theory's inputs, and checks that they are of the right kind."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelang.data.batch import SEQUENCE, Batch, Column, Numbers, Symbols
from rulelang.data.formats.fasta import read_fasta, skip_title
from rulelang.data.formats.raw_text import require_words
from rulelang.data.read_options import Notes, Options, log_note
from rulelang.data.sequences import THREE_LETTER, Spelling, foreign_symbol, quoted, sequence_input
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError
from rulelang.program import Input
from rulelang.program.alphabets import ALPHABETS, BASES_OF, LETTERS
from rulelang.program.definitions import zone_of

SAMPLE = 10_000
"""How many symbols at the start of a source tell DNA from protein."""

_A, _C, _G, _T, _U, _N = _BASES = bytes(map(LETTERS.index, "ACGTUN"))
_X = LETTERS.index("X")
_NOT_DNA = bytes(code for code, letter in enumerate(LETTERS[:-1]) if letter not in BASES_OF)
_LETTER_CODES = bytes(((byte | 32) - ord("a")) % 256 for byte in range(256))
_CACHED_BYTES = 1 << 15
_FILE_NAME = re.compile(rb"\w\.(?:fa|fas|fasta|f[an]a|fq|fastq|[ct]sv|txt|dssp|parquet|gz|xz|zst)$")


def bind(data: object, inputs: Sequence[Input], **options: Any) -> Batch:
    """The data as a Batch whose columns are the inputs. A bound Batch comes back as it is.

    The options are the fields of `Options`. With `theory`, a table's labels are found as in a file.
    """
    inputs = tuple(inputs)
    if isinstance(data, Batch):
        if data.bound_to == inputs:
            return data
        batch = data
    elif isinstance(data, str):
        if (plain := _plain_string(data, inputs, options.get("trust_alphabet", False))) is not None:
            return plain
        batch = from_string(data, inputs, options.get("notes", log_note), "", options.get("dots"))
    else:
        from rulelang.data.objects import from_object

        batch = from_object(data, Options(inputs, **options))
    if batch.characters is not None:
        require_words(inputs, batch.source or "the text")
    starts = batch.first_record == batch.first_position == 0
    made_for_inputs = batch is data and not batch.source
    columns, spare = dict[str, Column](), dict(batch.columns)
    for wanted in inputs:
        name = _column_for(wanted, batch, len(inputs) == 1, options.get("columns", {}))
        spare.pop(name, None)
        if wanted.is_time:
            zones = spare.pop(zone_of(replace(wanted, name=name)), None)
            columns |= _times(batch, name, zones, wanted, Options(inputs, **options))
            continue
        column = columns[wanted.name] = _converted(batch.columns[name], wanted, batch)
        if wanted.kind not in ALPHABETS or replace(wanted, name=name) in batch.bound_to:
            continue
        if made_for_inputs and not batch.bound_to and name == wanted.name != SEQUENCE:
            continue
        assert isinstance(column, Symbols)
        if wanted.kind == "dna":
            columns[wanted.name] = _as_bases(column, wanted, batch)
        elif starts and not options.get("trust_alphabet"):
            _check_protein(column.codes[:SAMPLE].tobytes(), wanted, batch.source)
    labels = batch.labels
    if spare and labels is None and not batch.bound_to:
        labels = _labels_among(spare, Options(inputs, **options), batch.source or "the data")
    return replace(batch, columns=columns, labels=labels, bound_to=inputs)


def _times(
    batch: Batch, name: str, zones: Column | None, wanted: Input, options: Options
) -> dict[str, Column]:
    """A column that has its zones beside it has been read as times already."""
    if zones is not None:
        return {wanted.name: batch.columns[name], zone_of(wanted): zones}
    from rulelang.data.table.times import TimeCells, TimeReader

    def place(at: int) -> str:
        return f"{batch.place(at)}: column `{name}`"

    rows = TimeCells(batch.columns[name], place, batch.decimal, starts=batch.offsets[1:])
    ((_, columns),) = TimeReader(wanted, options).read([rows], lambda each: each)
    return columns


def _labels_among(columns: Mapping[str, Column], options: Options, source: str) -> Symbols | None:
    """The labels of a table that was read before its theory was known."""
    from rulelang.data.table.assembly import label_column, sampler
    from rulelang.data.table.roles import find_label

    cells = list(columns.values())
    found = find_label(list(columns), sampler(lambda at, stop: cells[at][:stop]), options, source)
    return None if found is None else label_column(cells[found])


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


def from_string(
    text: str,
    inputs: Sequence[Input] | None,
    notes: Notes,
    source: str = "",
    dots: str | None = None,
) -> Batch:
    """A sequence, or the text of a FASTA file."""
    spelling = Spelling(sequence_input(inputs, source), dots)
    data = text.replace("\ufeff", "").encode(errors="replace")
    if spelling.letters and _FILE_NAME.search(data[-20:]):
        raise DataError(
            f"{quoted(text)} looks like a file's name, not a sequence; "
            f"{'give it without --sequence' if source else 'read it with `rulelang.read`'}"
        )
    if spelling.vocabulary and (b"\n" in data or b"\r" in data):
        from rulelang.data.formats.detect import title_lines

        stream = TextInput.of(text, source or "the text")
        options = Options(tuple(inputs or ()))
        skip_title(stream, title_lines(stream, options) or 0)
        blocks = list(read_fasta(stream, stream, spelling, options))
        batch = replace(Batch.concat(blocks), source=source)
    else:
        bare = Batch(np.array([0, len(data)]), {}, source=source)
        batch = spelling.spell(bare, np.frombuffer(data, np.uint8))
    spelling.report(notes, source)
    return batch


def _plain_string(text: str, inputs: tuple[Input, ...], trusted: bool) -> Batch | None:
    """The short way for letters that need no cleaning, since a caller may bind millions."""
    if len(inputs) != 1 or inputs[0].kind not in ALPHABETS or not text.isascii():
        return None
    if not (letters := text.encode()).isalpha() or THREE_LETTER.match(letters):
        return None
    wanted, codes = inputs[0], letters.translate(_LETTER_CODES)
    if wanted.kind == "dna":
        if len(codes.translate(None, _NOT_DNA)) < len(codes):
            return None
    elif not trusted:
        _check_protein(codes[:SAMPLE], wanted, "")
    column = Symbols(np.frombuffer(codes, np.uint8), LETTERS)
    return Batch(np.array((0, len(codes))), {wanted.name: column}, bound_to=inputs)


def _column_for(wanted: Input, batch: Batch, alone: bool, given: Mapping[str, str]) -> str:
    if wanted.name in batch.columns:
        return wanted.name
    if alone and len(batch.columns) == 1 and wanted.kind != "number":
        ((name, column),) = batch.columns.items()
        if isinstance(column, Symbols):
            return name
    if SEQUENCE in batch.columns and len(batch.columns) == 1:
        raise DataError(
            f"{batch.source or 'the data'}: this is one sequence of symbols, but the theory needs "
            f"a table with a column for `{wanted.name}`"
        )
    from rulelang.data.table.roles import find_input

    names = list(batch.columns)
    return names[find_input(wanted, names, given.get(wanted.name), batch.source or "the data")]


def _converted(column: Column, wanted: Input, batch: Batch) -> Column:
    if isinstance(column, Numbers):
        if wanted.kind == "number" and wanted.places == column.places:
            return column
    elif wanted.kind == "symbol" or column.vocabulary == (wanted.vocabulary or None):
        return column
    from rulelang.data.table.assembly import input_column
    from rulelang.data.table.decimals import decimal_mark

    written = column.vocabulary if isinstance(column, Symbols) and wanted.kind == "number" else ()
    own = decimal_mark(written)
    return input_column(
        column,
        wanted,
        lambda at: f"{batch.place(at)}: column `{wanted.name}`",
        own or batch.decimal,
    )


def looks_like_dna(sample: bytes, least: int = 50) -> bool:
    """Whether letter codes are 95% bases, with all four among them."""
    if len(sample) < least or 20 * len(sample.translate(None, _BASES)) > len(sample):
        return False
    all_four = _A in sample and _C in sample and _G in sample and (_T in sample or _U in sample)
    # A chromosome starts with more unknown bases than the sample holds.
    return all_four or (len(sample) >= SAMPLE and 2 * sample.count(_N) > len(sample))


def _check_protein(sample: bytes, wanted: Input, source: str) -> None:
    if looks_like_dna(sample):
        raise DataError(
            f"{source or 'the sequence'}: this looks like DNA or RNA, but the theory reads "
            f"`{wanted.name}` as protein; translate it first, or if it is protein, "
            "give --trust-alphabet"
        )


def _as_bases(column: Symbols, wanted: Input, batch: Batch) -> Symbols:
    """An X, with which programs mask repeats and vectors, is an N."""
    codes = column.codes
    for start in range(0, len(codes), _CACHED_BYTES):
        piece = codes[start : start + _CACHED_BYTES].tobytes()
        if _X in piece:
            codes = codes.copy() if codes is column.codes else codes
            piece = piece.replace(bytes([_X]), bytes([_N]))
            codes[start : start + _CACHED_BYTES] = np.frombuffer(piece, np.uint8)
        if found := [at for at in map(piece.find, _NOT_DNA) if at >= 0]:
            at = start + min(found)
            error = foreign_symbol(batch.place(at), LETTERS[codes[at]], wanted)
            near = codes[at : at + SAMPLE].tobytes()
            if 2 * len(near.translate(None, _BASES)) > len(near):
                raise DataError(f"{error}; this looks like protein, but the theory reads DNA")
            raise error
    return column if codes is column.codes else Symbols(codes, LETTERS)
