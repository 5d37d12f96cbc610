"""FASTA, and a bare sequence, by bulk work on each block's bytes.

    >a first⏎MKV⏎;note⏎LA⏎>b⏎GG⏎

The line feeds give the lines, and each line's first byte gives its kind. The lines of sequence are
then gathered into one run, `MKVLAGG`, in which a header or a comment counts as an empty line. So a
record starts where its header's line falls, and no pass has to count symbols.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Texts
from rulelang.data.read_options import Notes
from rulelang.data.sequences import Spelling
from rulelang.data.text_input import HEAD_BYTES, LINE_BYTES, TextInput
from rulelang.errors import DataError

_LINE_FEED, _HEADER = b"\n>"
_Text = bytes | memoryview


def from_first_record(head: bytes, notes: Notes, source: str) -> bytes:
    """The text without the title above its first header, or above a GenBank `ORIGIN`."""
    above = head[:HEAD_BYTES]
    start = re.search(rb"(?m)^[ \t]*(?=>)", above) or re.search(rb"(?m)^ORIGIN *$", above)
    if not start:
        return head
    if re.search(rb"(?m)^[A-Za-z]{20,}\*?$", above[: start.start()]):
        notes(f"{source}: skipped what is above the first `>`, though it looks like a sequence")
    return head[start.end() :]


def read_fasta(stream: TextInput, spelling: Spelling) -> Iterator[Batch]:
    """The stream starts at a header, or else it is one bare sequence."""
    parser = _Parser(stream.name, spelling, bare=not stream.head.startswith(b">"))
    for text, inside_line, unfinished in _blocks(stream, spelling):
        if block := parser.parse(text, inside_line, unfinished):
            yield block


def _blocks(stream: TextInput, spelling: Spelling) -> Iterable[tuple[_Text, bool, bool]]:
    """Each block's text, whether it starts inside a line, and whether its last record goes on."""
    whole_lines = b"> \t" + spelling.comments
    text, inside_line = b"", False
    for piece in stream:
        text += piece
        hurry = stream.waiting(0)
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
    def __init__(self, source: str, spelling: Spelling, bare: bool) -> None:
        self.source, self.spelling, self.bare = source, spelling, bare
        self.special = np.zeros(256, np.bool_)
        self.special[list(b">" + spelling.comments)] = True
        self.records = self.position = 0
        self.open = Texts.of([""]) if bare else None
        """The header of the record that the last block left unfinished."""

    def parse(self, text: _Text, inside_line: bool, unfinished: bool) -> Batch | None:
        headers, starts, sequence = self._split(text, inside_line)
        if self.bare and len(headers) and not (self.position or starts[0]):
            self.bare, self.open = False, None  # there were only comments so far
        if self.bare and len(headers):
            raise DataError(
                f"{self.source}: the header of `{headers.text(0)[:40]}` follows text that was "
                "read as a sequence; give that text a `>` header, or remove it"
            )
        if self.open is not None:
            headers, starts = Texts.concat([self.open, headers]), np.append(0, starts)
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

    def _split(
        self, text: _Text, inside_line: bool
    ) -> tuple[Texts, NDArray[np.int64], NDArray[np.uint8]]:
        """The headers, where each one's sequence starts, and the text of all the sequences."""
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(data == _LINE_FEED)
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
        return (
            Texts.between(data, marks[headers] + 1, ends[headers]),
            lines.offsets[headers],
            lines.data,
        )
