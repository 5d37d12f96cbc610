"""FASTA, and a bare sequence, by bulk work on each block's bytes.

    >a first⏎MKV⏎;note⏎LA⏎>b⏎GG⏎

The line feeds give the lines, and each line's first byte gives its kind. The lines of sequence are
then gathered into one run, `MKVLAGG`, in which a header or a comment counts as an empty line. So a
record starts where its header's line falls, and no pass has to count symbols.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Texts
from rulelang.data.formats.label_lines import doubt, ends_in_labels, sequence_lines
from rulelang.data.read_options import Options
from rulelang.data.sequences import Spelling
from rulelang.data.text_input import LINE_BYTES, TextInput
from rulelang.errors import DataError
from rulelang.runtime.byte_loops.scanning import places

_LINE_FEED, _HEADER = b"\n>"
_LONGEST_LABELLED = 1 << 18
"""In bytes. It is over three times the longest protein with its labels."""
_Text = bytes | memoryview


def skip_title(stream: TextInput, lines: int) -> None:
    """Passes over the lines above the first header."""
    for number, line in enumerate(islice(stream.peek(), lines), 1):
        if re.fullmatch(r"\s*([A-Za-z]{20,}|[A-Z]{12,})\*?\s*", line):
            raise DataError(
                f"{stream.name}:{number}: this looks like a sequence, but is above the first `>`; "
                "give it a header, or start it with `#` if it is a title"
            )
    stream.skip(lines)


def read_fasta(
    pieces: Iterable[bytes], stream: TextInput, spelling: Spelling, doubts: Options | None = None
) -> Iterator[Batch]:
    """The text starts at a header, or else it is one bare sequence.

    With `doubts`, a record that seems to end in labels is an error.
    """
    parser = _Parser(stream.name, spelling, _LabelGuard(doubts) if doubts else None)
    for text, inside_line, unfinished in _blocks(pieces, stream, spelling):
        if block := parser.parse(text, inside_line, unfinished):
            yield block


def read_lines(stream: TextInput, spelling: Spelling) -> Iterator[Batch]:
    """A record on each line that is not empty or a comment."""
    start = re.compile(rb"\n(?=[^\s%s])" % re.escape(spelling.comments))

    def with_headers() -> Iterator[bytes]:
        before = b"\n"
        for piece in stream:
            text = re.sub(rb"\n[ \t]+", b"\n", before + piece)
            yield start.sub(b"\n>\n", text)[len(before) :]
            before = b"\n" * text.endswith(b"\n")

    return (replace(each, headers=None) for each in read_fasta(with_headers(), stream, spelling))


def _blocks(
    pieces: Iterable[bytes], stream: TextInput, spelling: Spelling
) -> Iterable[tuple[_Text, bool, bool]]:
    """Each block's text, whether it starts inside a line, and whether its last record goes on."""
    whole_lines = b"> \t" + spelling.comments
    text, inside_line = b"", False
    for piece in pieces:
        text += piece
        hurry = stream.waiting()
        full = not hurry and len(text) >= stream.size
        # To find one byte is many times as fast as to find two, which tells in a chromosome.
        if full and b">" in text and (cut := text.rfind(b"\n>") + 1):
            yield memoryview(text)[:cut], inside_line, False
            text, inside_line = text[cut:], False
        elif hurry or len(text) >= stream.size:
            last = text.rfind(b"\n") + 1
            opening = text[last:].lstrip(b" \t")[:1]
            may_split = (inside_line and not last) or opening not in whole_lines
            cut = len(text) if may_split and not spelling.words else last
            if cut:
                yield text[:cut], inside_line, True
                text, inside_line = text[cut:], cut > last
            elif len(text) > LINE_BYTES:
                raise DataError(f"{stream.name}: a header is longer than {LINE_BYTES >> 20} MiB")
    yield text, inside_line, False


class _Parser:
    def __init__(self, source: str, spelling: Spelling, guard: _LabelGuard | None) -> None:
        self.source, self.spelling, self.guard = source, spelling, guard
        self.bare = True
        self.special = np.zeros(256, np.bool_)
        self.special[list(b">" + spelling.comments)] = True
        self.records = self.position = 0
        self.open: Texts | None = Texts.of([""])
        """The header of the record that the last block left unfinished."""

    def parse(self, text: _Text, inside_line: bool, unfinished: bool) -> Batch | None:
        headers, firsts, lines = self._split(text, inside_line)
        starts, sequence = lines.offsets[firsts], lines.data
        if (
            self.bare
            and len(headers)
            and not (self.position or sequence[: starts[0]].tobytes().strip())
        ):
            self.bare, self.open = False, None  # there were only comments so far
            starts[0] = 0
        if self.bare and len(headers):
            raise DataError(
                f"{self.source}: the header of `{headers.text(0)[:40]}` follows text that was "
                "read as a sequence; give that text a `>` header, or remove it"
            )
        if self.open is not None:
            headers, starts = Texts.concat([self.open, headers]), np.append(0, starts)
            firsts = np.append(0, firsts)
        if not len(headers):
            return None
        block = Batch(
            np.append(starts, len(sequence)),
            {},
            None if self.bare else headers,
            source=self.source,
            first_record=self.records,
            first_position=self.position,
            unfinished=unfinished,
        )
        if self.guard and not self.bare:
            self.guard.check(block, lines, firsts, inside_line)
        block = self.spelling.spell(block, sequence)
        last = len(block) - 1
        self.records += len(block) - unfinished
        if not unfinished:
            self.open, self.position = None, 0
            return block
        self.open = headers[np.array([last])]
        self.position = block.positions - int(block.offsets[-2]) + (0 if last else self.position)
        # Only a `first_position` tells that a record goes on, so a first piece is never empty.
        return block if block.offsets[-2] < block.positions else block.records(0, last)

    def _split(self, text: _Text, inside_line: bool) -> tuple[Texts, NDArray[np.int64], Texts]:
        """The headers, the line of each, and the lines, with headers and comments made empty."""
        data = np.frombuffer(text, np.uint8)
        ends = places(data, _LINE_FEED)
        if text and text[-1] != _LINE_FEED:
            ends = np.append(ends, len(data))
        starts = np.append(0, ends + 1)[:-1]
        first = data[starts]
        marks = starts
        if (indented := (first == ord(" ")) | (first == ord("\t"))).any():
            solid = np.append(np.flatnonzero((data != ord(" ")) & (data != ord("\t"))), len(data))
            marks = starts.copy()
            marks[indented] = solid[np.searchsorted(solid, starts[indented])]
            first = data.take(marks, mode="clip")
        special = self.special.take(first)
        special[:inside_line] = False
        headers = np.flatnonzero(special & (first == _HEADER))
        if self.spelling.words:  # a line feed parts two words, so it stays
            ends = np.where(special, ends, np.minimum(ends + 1, len(data)))
        lines = Texts.between(data, starts, np.where(special, starts, ends))
        return Texts.between(data, marks[headers] + 1, ends[headers]), headers, lines


class _LabelGuard:
    """Refuses a record that has labels, in a file whose first record had none."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._wrap = 0
        """The width at which the file has been seen to wrap its sequences."""
        self._parts: list[str] = []
        self._size = 0
        """Those of the record that is being looked at, which may have started in another block."""

    def check(
        self, block: Batch, lines: Texts, firsts: NDArray[np.int64], inside_line: bool
    ) -> None:
        """Each record of the block has the lines from one of `firsts` to the next."""
        ends, last = np.append(firsts[1:], len(lines)), len(block) - 1
        # Most records are cleared at once: they have one line, or end in a shorter one than any
        # before it. A blank line at the end leaves a record to be looked at.
        suspect = is_wrapped = ends - firsts > 2
        if is_wrapped.any():
            offsets, middles = lines.offsets, (firsts + ends - 1) >> 1
            final = block.offsets[1:] - offsets.take(ends - 1)
            middle = offsets.take(middles + 1) - offsets.take(middles)
            suspect = is_wrapped & ((final >= middle) | (final == 0))
            if self._wrap:
                suspect &= final != self._wrap
            else:
                suspect[(is_wrapped > suspect).argmax()] = True
        suspect[0] |= self._size > 0
        suspect[last] |= block.unfinished
        for record in np.flatnonzero(suspect).tolist():
            own = lines[firsts[record] : ends[record]].packed()
            self._size += len(own.data)
            if self._size <= _LONGEST_LABELLED:
                self._parts += ["\n" * (record > 0 or not inside_line), "\n".join(own.tolist())]
            if record < last or not block.unfinished:
                texts = list(filter(None, "".join(self._parts).split("\n")))
                if (
                    len(texts) > 1
                    and len(texts[-1]) != self._wrap
                    and self._size <= _LONGEST_LABELLED
                ):
                    may_have = sequence_lines(list(map(len, texts)))
                    if may_have and ends_in_labels(texts, self._options) is not False:
                        raise doubt(block.record_place(record))
                    self._wrap = self._wrap or len(texts[0])
                self._parts, self._size = [], 0
