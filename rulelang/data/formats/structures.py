"""The formats that give a sequence with a line of labels, most often its secondary structure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import PurePath
from typing import NamedTuple

from rulelang.data.annotation import Annotation, with_annotations
from rulelang.data.batch import Batch, Texts
from rulelang.data.formats.label_lines import sequence_lines
from rulelang.data.labels import with_labels
from rulelang.data.sequences import Spelling, quoted
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError

DSSP_COLUMNS = re.compile(r"^ *# +RESIDUE +AA +STRUCTURE", re.MULTILINE)
SS_HEADER = re.compile(r">(\S+):(sequence|secstr|disorder)\s*$")


class WrittenRecord(NamedTuple):
    """A record as it is written."""

    header: str
    sequence: str
    labels: str | None = None
    annotation: Annotation | None = None


def batches(
    chains: Iterable[WrittenRecord], stream: TextInput, spelling: Spelling, records: int = 0
) -> Iterator[Batch]:
    """`records` came before these in the file."""
    held: list[WrittenRecord] = []
    size = 0

    def block() -> Batch:
        headers, sequences = (Texts.of(map(itemgetter(at), held)) for at in (0, 1))
        named = headers if len(headers.data) else None
        batch = Batch(sequences.offsets, {}, named, source=stream.name, first_record=records)
        batch = spelling.spell(batch, sequences.data)
        if any(each.annotation for each in held):
            for record, (each, length) in enumerate(zip(held, batch.lengths, strict=True)):
                if each.annotation and each.annotation.features and length != len(each.sequence):
                    place = batch.record_place(record)
                    raise DataError(f"{place} has gaps, so its features cannot be placed on it")
            batch = with_annotations(batch, (each.annotation for each in held))
        if held[0].labels is None:
            return batch
        return with_labels(batch, Texts.of(each.labels or "" for each in held), sequences)

    for chain in chains:
        held.append(chain)
        size += 2 * len(chain.sequence) + 1
        if size >= stream.size or stream.waiting():
            yield block()
            held, size, records = [], 0, records + len(held)
    if held:
        yield block()


def qian_sejnowski(stream: TextInput) -> Iterator[WrittenRecord]:
    """A residue and its label on each line. `<>` starts a chain, and `end` may close one."""
    cells: list[str] | None = None
    started = False
    for number, line in stream.numbered():
        words = line.split()
        if cells is not None and len(words) == 2 and len(words[0]) == len(words[1]) == 1:
            cells += words
        elif len(words) == 1 and (word := words[0].lower()) in ("<>", "end", "<end>"):
            if cells:
                yield WrittenRecord("", "".join(cells[::2]), "".join(cells[1::2]))
            started = started or word == "<>"
            cells = [] if started else None
        elif started and words and line.lstrip()[0] not in "#;!":
            raise DataError(
                f"{stream.name}:{number}: expected a residue and its label, not {quoted(line)}"
            )
    if cells:
        yield WrittenRecord("", "".join(cells[::2]), "".join(cells[1::2]))


def dssp(stream: TextInput) -> Iterator[WrittenRecord]:
    """One record for each chain, and a new one after a break, so that no window spans a gap."""
    entry = PurePath(stream.name).name.split(".")[0].strip("<>")
    residues: list[str] = []
    parts: dict[str, int] = {}
    stated = found = 0
    in_table = False

    def chain() -> Iterator[WrittenRecord]:
        if residues:
            name = _chain_of(residues[0])
            name = f"{entry}:{name}".rstrip(": ")
            parts[name] = parts.get(name, 0) + 1
            # Lower case marks the two cysteines of a disulphide bridge.
            sequence = "".join("C" if line[13].islower() else line[13] for line in residues)
            labels = "".join(line[16] for line in residues).replace(" ", "-")
            yield WrittenRecord(
                name if parts[name] == 1 else f"{name}/{parts[name]}", sequence, labels
            )
            residues.clear()

    for number, line in stream.numbered():
        if line.startswith("===="):
            yield from chain()
            in_table = False
        elif not in_table:
            if line.startswith("HEADER") and (code := re.search(r"-\d\d +(\w{4})\b", line)):
                entry = code[1]
            elif total := re.match(r" *(\d+) .*TOTAL NUMBER OF RESIDUES", line):
                stated += int(total[1])
            in_table = bool(DSSP_COLUMNS.match(line))
        elif line[13:14] == "!":
            yield from chain()
        elif len(line) > 16 and line[:5].strip().isdigit() and line[13].isalpha():
            if residues and _chain_of(residues[0]) != _chain_of(line):
                yield from chain()
            residues.append(line)
            found += 1
        elif line.strip():
            raise DataError(f"{stream.name}:{number}: this is not a residue line of DSSP")
    if found < stated:
        raise DataError(f"{stream.name}: it is cut short, with {found} of {stated} residues")
    yield from chain()


def _chain_of(line: str) -> str:
    """An identifier of several characters stands whole only after the coordinates."""
    return line[11] if line[11] != ">" else "".join(line[136:].split()[:1]) or ">"


def labelled_fasta(stream: TextInput) -> Iterator[WrittenRecord]:
    """A header, a sequence, and its labels in lines of the same widths. With no `>`, pairs."""
    header: str | None = None
    body: list[str] = []
    start = 0

    def record() -> WrittenRecord:
        half = sequence_lines([len(line.rstrip()) for line in body]) if len(body) > 2 else 1
        if not half:
            raise DataError(
                f"{stream.name}:{start}: expected a sequence, and then its labels in lines of the "
                "same widths; for plain FASTA give --data-format fasta"
            )
        sequence, labels = "".join(map(str.strip, body[:half])), "".join(body[half:])
        # DSSP's label for no structure is a space, which may stand at either end.
        if len(labels) != len(sequence):
            labels = "".join(map(str.strip, body[half:]))
        return WrittenRecord(header or "", sequence, labels)

    for number, line in stream.numbered():
        if not (first := line.lstrip()[:1]) or (first in ";#!" and len(body) != 1):
            continue
        if first == ">":
            if header is not None or body:
                yield record()
            header, body, start = line.strip()[1:], [], number
            continue
        body.append(line)
        if header is None and len(body) == 2:
            yield record()
            body = []
    if header is not None or body:
        yield record()


def ss_txt(stream: TextInput) -> Iterator[WrittenRecord]:
    """RCSB's `>101M:A:sequence` and `>101M:A:secstr` pairs, in which a space is a label."""
    name = ""
    parts: dict[str, list[str]] = {}
    lines: list[str] = []

    def chain() -> WrittenRecord:
        if "secstr" not in parts:
            raise DataError(f"{stream.name}: record `{name}` has no `>{name}:secstr`")
        sequence = [line.strip() for line in parts["sequence"] if line.strip()]
        written = parts["secstr"]
        if len(written) > len(sequence):
            written = _without_blanks(written, sequence)
        if len(written) != len(sequence):
            return WrittenRecord(name, "".join(sequence), "".join(written).replace(" ", "-"))
        # Editors trim the spaces that end a line, so each is as long as its line of residues.
        labels = (ss.rstrip().ljust(len(aa)) for aa, ss in zip(sequence, written, strict=True))
        return WrittenRecord(name, "".join(sequence), "".join(labels).replace(" ", "-"))

    for number, line in stream.numbered():
        if not line.startswith(">"):
            if not line.startswith((";", "#", "!")):
                lines.append(line)
            continue
        header = SS_HEADER.match(line)
        if not header or (header[2] != "sequence" and header[1] != name):
            raise DataError(f"{stream.name}:{number}: expected a `>NAME:sequence` header")
        if header[2] == "sequence":
            if parts:
                yield chain()
            name, parts = header[1], {}
        lines = parts[header[2]] = []
    if parts:
        yield chain()


def _without_blanks(lines: list[str], sequence: list[str]) -> list[str]:
    """The lines less the blank ones that are too many, first those of no width of the sequence."""
    widths = set(map(len, sequence))
    blank = [at for at, line in enumerate(lines) if not line.strip()]
    blank.sort(key=lambda at: (len(lines[at]) in widths, -at))
    dropped = set(blank[: len(lines) - len(sequence)])
    return [line for at, line in enumerate(lines) if at not in dropped]
