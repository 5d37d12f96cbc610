"""Byte ranges of a file that can be read apart, and give the blocks that the whole file would.

    >a⏎MKV⏎>b⏎LA¦GG⏎>c⏎PP        ¦ is a multiple of the block size
            ^ the cut

A cut is the last start of a record before a multiple of the block size, which is where a reader of
the whole file ends a block too. That matters to a model, whose sums round a little differently
when other records share the block.

A cut is only a guess, as a line feed may lie inside quotes. But a range that starts at a record and
is read to its end without complaint has proved that the next one starts at a record too. So any
complaint from a range means only that more must be read at once: at worst, the whole file.
"""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO, Any, NamedTuple, cast

from rulelang.data.batch import Batch
from rulelang.data.binding import SAMPLE, bind_source
from rulelang.data.formats.detect import detect, title_lines
from rulelang.data.formats.fasta import read_fasta, skip_title
from rulelang.data.formats.fastq import read_fastq
from rulelang.data.read_options import Notes, Options
from rulelang.data.reading import Located
from rulelang.data.sequences import Spelling, sequence_input
from rulelang.data.text_input import HEAD_BYTES, TextInput
from rulelang.errors import DataError

FIRST_CUT = 4 * HEAD_BYTES
"""No cut is earlier, so the first range holds all that readers decide a file's layout by."""
_NEAR = 1 << 14
_LONE_RETURN = re.compile(rb"\r(?!\n)")


class ByteRange(NamedTuple):
    """`stop` is None for the end of the file."""

    format: str
    start: int
    stop: int | None


@dataclass
class Tally:
    """What the notes at the end of a file count."""

    spelt: list[list[int]] = field(default_factory=list)
    """The gaps and the inner stops of each input."""
    skipped: dict[str, int] = field(default_factory=dict)

    def add(self, other: Tally) -> None:
        pairs = zip(self.spelt or [[0, 0]] * len(other.spelt), other.spelt, strict=True)
        self.spelt = [[ours[0] + theirs[0], ours[1] + theirs[1]] for ours, theirs in pairs]
        self.skipped = {what: self.skipped.get(what, 0) + n for what, n in other.skipped.items()}

    def report(self, notes: Notes, source: str) -> None:
        spelling = Spelling(None)
        for spelling.gaps, spelling.unknowns in self.spelt:
            spelling.report(notes, source)
        if self.skipped:
            from rulelang.data.table.delimited import report_skipped

            report_skipped(self.skipped, notes, source)


def grain(options: Options) -> int:
    """How many bytes a Stream asks its file for."""
    return max(options.block_size, HEAD_BYTES)


def divisible_format(source: Located, options: Options) -> str | None:
    """The file's format, if it is plain text whose records can be read in ranges."""
    if options.encoding:
        return None
    options = replace(options, notes=_ignore)
    try:
        with open(source, "rb") as file:
            _Window(file, 0, HEAD_BYTES, HEAD_BYTES, None).read(HEAD_BYTES)
            file.seek(0)
            stream = TextInput(file, source.name, HEAD_BYTES)
            kind, title, layout = detect(stream, options)
            if kind == "table" and layout:
                from rulelang.data.table.delimited import DelimitedText

                # A range cannot seek labels in the whole file, or check its row names.
                roles = DelimitedText(stream, layout, options).heading.roles
                near = DelimitedText(stream, layout, replace(options, seeks_labels=False))
                is_plain = roles == near.heading.roles and layout.spare != 0
                return kind if roles.per_record and is_plain else None
            if kind == "fasta":
                stream.skip(title)
                return kind if next(stream.peek(1), "") == ">" else None
    except DataError:  # reading it whole will say what is wrong, in its turn
        return None
    return kind if kind == "fastq" else None


def cut_before(file: IO[bytes], format: str, mark: int, reach: int) -> int | None:
    """The last start of a record in the `reach` bytes before `mark`, if one is found."""
    size = 0
    while size < reach:
        size = min(max(8 * size, _NEAR), reach)
        start = file.seek(mark - size)
        text = file.read(size)
        if found := _last_start(text, format):
            usual = format == "fasta" or not _LONE_RETURN.search(text, found)
            return start + found if usual and start + found >= FIRST_CUT else None
    return None


def _last_start(text: bytes, format: str) -> int:
    if format != "fastq":
        return text.rfind(b"\n>" if format == "fasta" else b"\n") + 1
    end = text.rfind(b"\n") + 1
    lines = text[:end].rsplit(b"\n", 9)[1:-1]
    while len(lines) >= 4:
        header, bases, plus, qualities = lines[-4:]
        if header[:1] == b"@" and plus[:1] == b"+" and len(bases) == len(qualities):
            return end
        end -= len(lines.pop()) + 1
    return 0


def read_range(
    source: Located, part: ByteRange, options: Options, tally: Tally, same_blocks: bool
) -> Iterator[Batch]:
    """The range's bound blocks, numbered from its first record. At its end it fills `tally`.

    With `same_blocks` it complains where its blocks might be cut otherwise than the file's.
    """
    if part.start:
        options = replace(options, notes=_ignore, trust_alphabet=True)
    assert options.inputs is not None
    fasta, stop = part.format == "fasta", part.stop
    # FASTA's blocks end when they are large enough, and carriage returns do not count in that.
    refused = b"\r" if fasta and same_blocks else None
    with open(source, "rb") as file:
        # The next record's `>` shows the reader that the one before it is whole.
        window = _Window(file, part.start, stop and stop + fasta, grain(options), refused)
        stream = TextInput(
            cast(IO[bytes], window), source.name, options.block_size, encoding="utf-8"
        )
        if part.format == "table":
            blocks = _rows(source, part, stream, options, tally)
        else:
            blocks = _sequences(part, stream, options, tally)
        positions = 0
        for block in bind_source(blocks, options.inputs, options.trust_alphabet, False):
            positions += block.positions
            yield block
    if not part.start and positions < SAMPLE:
        raise DataError("too few symbols to tell protein from DNA")


def _sequences(
    part: ByteRange, stream: TextInput, options: Options, tally: Tally
) -> Iterator[Batch]:
    spelling = Spelling(sequence_input(options.inputs, stream.name), options.dots)
    if part.format == "fastq":
        yield from read_fastq(stream, spelling)
    else:
        skip_title(stream, 0 if part.start else title_lines(stream, options) or 0)
        blocks = read_fasta(stream, stream, spelling, None if options.format else options)
        yield from _without_last_record(blocks) if part.stop else blocks
    spelling.check()
    tally.spelt = [[spelling.gaps, spelling.unknowns]]


def _without_last_record(blocks: Iterator[Batch]) -> Iterator[Batch]:
    held = next(blocks)
    for block in blocks:
        yield held
        held = block
    if len(held) > 1:
        yield held.records(0, len(held) - 1)


def _rows(
    source: Located, part: ByteRange, stream: TextInput, options: Options, tally: Tally
) -> Iterator[Batch]:
    from rulelang.data.table.delimited import DelimitedText

    with open(source, "rb") as file:
        layout = detect(head := TextInput(file, source.name, HEAD_BYTES), options).layout
        assert layout
        table = DelimitedText(head, layout, replace(options, seeks_labels=False))
    yield from table.blocks(stream, replace(options, notes=_ignore), at_top=not part.start)
    if part.stop and table.parser.was_left_open:
        raise DataError("its last rows would count otherwise with more after them")
    tally.spelt = [[each.gaps, each.unknowns] for each in table.spellings.values()]
    tally.skipped = table.skipped(at_top=not part.start)


def _ignore(note: str) -> None:
    pass


class _Window(io.RawIOBase):
    """A range as a file. A read ends at a multiple of `grain`, as one of the whole file does.

    Only UTF-8 gets through, since the start of the file tells any other encoding.
    """

    def __init__(
        self, file: IO[bytes], start: int, stop: int | None, grain: int, refused: bytes | None
    ) -> None:
        self._file, self._stop, self._grain, self._refused = file, stop, grain, refused
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        file.seek(start)

    def readable(self) -> bool:
        return True

    def peek(self, size: int = 0) -> bytes:
        """Nothing, so that no row is taken for the mark of a compressed file."""
        return b""

    def read(self, size: int = -1) -> bytes:
        at = self._file.tell()
        most = self._grain - at % self._grain
        most = most if self._stop is None else min(most, self._stop - at)
        piece = self._file.read(most if size < 0 else min(size, most))
        if b"\0" in piece or (self._refused and self._refused in piece):
            raise DataError("not plain text")
        if not piece.isascii() or self._decoder.getstate()[0]:
            try:
                self._decoder.decode(piece, final=not piece)
            except UnicodeError:
                raise DataError("not UTF-8") from None
        return piece

    def readinto(self, buffer: Any) -> int:
        piece = self.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)
