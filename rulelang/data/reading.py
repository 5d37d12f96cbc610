"""Reads sources of any format, as a stream of blocks or all at once."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

from rulelang.data.batch import Batch, Symbols
from rulelang.data.binding import bind_source, from_string
from rulelang.data.feature_labels import with_account
from rulelang.data.formats import flat_files, structures
from rulelang.data.formats.detect import Detected, detect
from rulelang.data.formats.fasta import read_fasta, read_lines, skip_title
from rulelang.data.formats.fastq import read_fastq
from rulelang.data.formats.gff_bed import gff3_records
from rulelang.data.formats.raw_text import TEXT_FORMATS, read_text, tokenise
from rulelang.data.label_file import join_features, join_labels, read_features
from rulelang.data.public import SETS, fetch
from rulelang.data.read_options import CHOICES, HasProgram, Notes, Options, Progress, log_note
from rulelang.data.sequences import LABELS, Spelling, quoted, sequence_input
from rulelang.data.text_input import UNDECODED, TextInput
from rulelang.errors import DataError, did_you_mean
from rulelang.program import Input


@dataclass(frozen=True)
class Literal:
    """A sequence given in place of a file."""

    text: str
    is_raw: bool = False
    """Whether it is raw text, to be tokenised."""


Source = str | os.PathLike[str] | IO[bytes] | Literal
"""A path, `-` for standard input, the name of a public set, or an open file.

Whatever else `bind` takes, such as a frame, is a source too."""

_CHAINS: dict[str, Callable[[TextInput], Iterator[structures.WrittenRecord]]] = {
    "qian-sejnowski": structures.qian_sejnowski,
    "dssp": structures.dssp,
    "ss": structures.ss_txt,
    "labelled-fasta": structures.labelled_fasta,
    "mmcif": flat_files.mmcif_chains,
    "gff3": gff3_records,
}


def read(*sources: Source, theory: HasProgram | None = None, **options: Any) -> Batch:
    """All the records of the sources, in memory. With a theory, they are bound to its inputs."""
    return joined(read_blocks(sources, theory=theory, **options))


def joined(stream: Iterable[Batch]) -> Batch:
    """The blocks of one or more sources as one Batch."""
    blocks = list(stream)
    for block in blocks:
        if block.columns.keys() != blocks[0].columns.keys():
            raise DataError(f"{block.source} does not have the columns of {blocks[0].source}")
    return Batch.concat(blocks)


def read_blocks(
    sources: Source | Sequence[Source],
    inputs: Sequence[Input] | None = None,
    *,
    notes: Notes = log_note,
    progress: Progress | None = None,
    **options: Any,
) -> Iterator[Batch]:
    """The records of the sources in blocks of bounded size, bound to the inputs if there are any.

    The options are the fields of `Options`. With `theory`, the inputs need not be given.
    """
    if inputs is None and options.get("theory") is not None:
        inputs = options["theory"].program.inputs
    settings = Options(None if inputs is None else tuple(inputs), notes, **options)
    for name, choices in CHOICES.items():
        if (value := getattr(settings, name)) not in (None, *choices):
            raise DataError(f"unknown {name} `{value}`; there is {', '.join(choices)}")
    given: list[Any] = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not given:
        raise DataError("no data were given")
    blocks = _read_all(given, settings, progress)
    blocks = blocks if settings.labels is None else _with_label_file(blocks, settings)
    program = settings.theory and settings.theory.program
    if program and settings.annotated and (program.features or program.classes):
        return with_account(blocks, program, settings)
    return blocks


def _with_label_file(blocks: Iterator[Batch], options: Options) -> Iterator[Batch]:
    source: Any = options.labels
    plain = Options((LABELS,), options.notes, format="fasta", encoding=options.encoding)
    size_of(source)
    name, opened = _open(source)
    with (
        opened as file,
        closing(TextInput(file, name, plain.block_size, False, plain.encoding)) as text,
    ):
        text.magic()
        if features := read_features(text, options):
            return join_features(blocks, features, options)
        labels = list(_decoded(text, plain))
    if not labels:
        raise DataError(f"{name}: the file has no records")
    return join_labels(blocks, joined(labels), options)


def _read_all(sources: list[Any], options: Options, progress: Progress | None) -> Iterator[Batch]:
    sources = [each for source in sources for each in _resolved(source, options.notes)]
    sizes = [size_of(source) for source in sources]
    total = None if None in sizes else sum(size or 0 for size in sizes)
    records, done, kinds = 0, 0, set[bool]()
    for source, size in zip(sources, sizes, strict=True):
        before = records
        for block, reached in _read_source(source, options):
            kinds.add(block.characters is None)
            if len(kinds) > 1:
                raise DataError(f"{block.source}: raw text and other data cannot be read together")
            if isinstance(source, Located) and source.dropped:
                block = _without(block, source.dropped)
            yield replace(block, first_record=records) if before or block.first_record else block
            records += len(block) - block.unfinished
            if progress:
                progress(done + reached, total)
        done += size or 0


@dataclass(frozen=True)
class Located(os.PathLike[str]):
    """A file that messages call by another name, as a public set's is, less some records."""

    name: str
    path: str
    dropped: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        return self.path


def is_public(source: Any) -> bool:
    """Whether this names a public set. A file of that name comes first."""
    return isinstance(source, str) and source in SETS and not os.path.isfile(source)


def _resolved(source: Any, notes: Notes) -> list[Any]:
    """A public set's files in place of its name."""
    if not is_public(source):
        return [source]
    return [Located(source, str(path), file.dropped) for path, file in fetch(source, notes)]


def _without(block: Batch, names: tuple[str, ...]) -> Batch:
    return block.take([at for at in range(len(block)) if block.name(at) not in names])


def _read_source(source: Any, options: Options) -> Iterator[tuple[Batch, int]]:
    """Each block, and how many bytes of the file have been read."""
    if not _is_file(source):
        if isinstance(source, Literal) and (source.is_raw or options.format in TEXT_FORMATS):
            batch = replace(
                tokenise(source.text, by_line=options.format == "text-lines"), source="--text"
            )
        elif isinstance(source, Literal):
            batch = from_string(
                source.text, options.inputs, options.notes, "--sequence", options.dots
            )
        else:
            from rulelang.data.objects import from_object

            batch = source if isinstance(source, Batch) else from_object(source, options)
        yield from ((block, 0) for block in _bound([batch], options, live=False))
        return
    if options.group and size_of(source) is not None:
        options = replace(options, are_together=partial(_are_together, source, options))
    name, opened = _open(source)
    with (
        opened as file,
        closing(
            TextInput(file, name, options.block_size, options.overlap, options.encoding)
        ) as stream,
    ):
        reached, blocks = None, _decoded(stream, options)
        if options.group and options.piecemeal and options.theory and stream.live:
            from rulelang.data.catching_up import caught_up

            blocks = caught_up(blocks, stream, options.theory.program)
        for block in blocks:
            seekable = not stream.live and not file.closed and file.seekable()
            reached = file.tell() if seekable else (reached or 0) + block.positions
            yield block, reached
    if reached is None:
        raise DataError(f"{name}: the file has no records")


def _are_together(source: Any, options: Options) -> bool:
    from rulelang.data.table.entities import InterleavedError

    options = replace(options, names_only=True, keep_rows=False, notes=lambda _: None)
    name, opened = _open(source)
    try:
        with opened as file:
            stream = TextInput(file, name, options.block_size, encoding=options.encoding)
            list(_read_stream(stream, options))
    except InterleavedError:
        return False
    except DataError:  # the first reading will come to it, and say so in its turn
        pass
    return True


def _is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike | io.IOBase)


def _bound(blocks: Iterable[Batch], options: Options, live: bool) -> Iterable[Batch]:
    if options.inputs is None:
        return blocks
    return bind_source(blocks, options.inputs, options.trust_alphabet, live)


def _decoded(stream: TextInput, options: Options) -> Iterator[Batch]:
    """The file's blocks. Bytes that are not of its encoding matter only if they are in one."""
    hint = "the file is not UTF-8: name its encoding, as in --encoding cp1252"
    if options.encoding:
        hint = f"the file is not all {options.encoding}: see --encoding"
    try:
        for block in _bound(_read_stream(stream, options), options, stream.live):
            if stream.has_undecoded:
                _refuse_undecoded(block)
            yield block
    except DataError as error:
        raise (DataError(f"{error}; {hint}") if stream.has_undecoded else error) from None


def _refuse_undecoded(block: Batch) -> None:
    texts = [*block.columns, *(block.headers.tolist() if block.headers else ())]
    if block.rows:
        texts += [*block.rows.names, *(c for cells in block.rows.cells for c in cells.tolist())]
    for column in (*block.columns.values(), block.labels, block.record_labels):
        if isinstance(column, Symbols) and UNDECODED in "".join(column.vocabulary):
            texts += column.tolist()
    if text := next((text for text in texts if UNDECODED in text), None):
        raise DataError(f"{block.source}: cannot read {quoted(text.replace(UNDECODED, '?'))}")


def _read_stream(stream: TextInput, options: Options) -> Iterable[Batch]:
    kind, _, layout = found = detect(stream, options)
    if kind == "table":
        from rulelang.data.table.delimited import read_table

        return read_table(stream, layout, options) if layout else ()
    if kind == "parquet":
        from rulelang.data.formats.parquet import read_parquet

        return read_parquet(stream.file, stream.name, options)
    if kind == "excel":
        from rulelang.data.formats.workbook import read_workbook

        return read_workbook(stream.file, stream.name, options)
    if kind in TEXT_FORMATS:
        return read_text(stream, kind == "text-lines")
    if kind == "conll":
        from rulelang.data.formats.conll import read_conll

        return read_conll(stream, layout, options) if layout else ()
    return _read_sequences(found, stream, options)


def _read_sequences(found: Detected, stream: TextInput, options: Options) -> Iterator[Batch]:
    spelling = Spelling(sequence_input(options.inputs, stream.name), options.dots)
    skip_title(stream, found.title)
    if found.format in flat_files.FLAT_FORMATS:
        records = flat_files.flat_records(stream, found.format, options.annotated)
        yield from structures.batches(records, stream, spelling)
    elif found.format in _CHAINS:
        yield from structures.batches(_CHAINS[found.format](stream), stream, spelling)
    elif found.format == "fastq":
        yield from read_fastq(stream, spelling)
    elif found.format == "lines":
        yield from read_lines(stream, spelling)
    else:
        yield from read_fasta(stream, stream, spelling, None if options.format else options)
    spelling.report(options.notes, stream.name)


def _open(source: Any) -> tuple[str, AbstractContextManager[IO[bytes]]]:
    if source == "-":
        return "<stdin>", nullcontext(sys.stdin.buffer)
    if isinstance(source, io.StringIO):
        source = io.BytesIO(source.read().encode(errors="replace"))
    if isinstance(source, io.IOBase):
        binary: Any = getattr(source, "buffer", source)
        return str(getattr(source, "name", "<file>")), nullcontext(binary)
    name = source.name if isinstance(source, Located) else os.fspath(source)
    try:
        return name, open(source, "rb")
    except OSError as error:
        raise DataError(f"{name}: cannot read the file: {error.strerror}") from None


def size_of(source: Source) -> int | None:
    """The bytes of a file, or None for a pipe. A missing file is refused before any is read."""
    if not _is_file(source):
        return 0
    if source == "-" or not isinstance(source, str | os.PathLike):
        return None
    if not os.path.exists(source):
        raise _missing(os.fspath(source))
    return os.path.getsize(source) if os.path.isfile(source) else None


def _missing(path: str) -> DataError:
    folder = os.path.dirname(path)
    try:
        near = [os.path.join(folder, name) for name in os.listdir(folder or ".")]
    except (OSError, ValueError):
        near = []
    hint = did_you_mean(path, [*near, *SETS]) if len(path) < 500 else ""
    if not hint and path.isalpha():
        hint = "if it is a sequence, give it with --sequence"
    shown = path if len(path) < 200 else path[:40] + "..."
    return DataError(f"{shown}: no such file{'; ' if hint else ''}{hint}")
