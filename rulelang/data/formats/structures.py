"""The formats that give a protein with its secondary structure: Qian-Sejnowski, DSSP, ss.txt."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

from rulelang.data.batch import Batch, Texts
from rulelang.data.labels import with_labels
from rulelang.data.sequences import Spelling, quoted
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError

DSSP_COLUMNS = re.compile(r"^ *# +RESIDUE +AA +STRUCTURE", re.MULTILINE)
SS_HEADER = re.compile(r">(\S+):(sequence|secstr|disorder)\s*$")
_STATES = set("HECGIBTSLP-_?")


class ProteinChain(NamedTuple):
    header: str
    sequence: str
    labels: str


def batches(
    chains: Iterable[ProteinChain], stream: TextInput, spelling: Spelling
) -> Iterator[Batch]:
    held: list[ProteinChain] = []
    size = records = 0

    def block() -> Batch:
        headers, sequences, labels = map(Texts.of, zip(*held, strict=True))
        named = headers if len(headers.data) else None
        batch = Batch(sequences.offsets, {}, named, source=stream.name, first_record=records)
        return with_labels(spelling.spell(batch, sequences.data), labels, sequences)

    for chain in chains:
        held.append(chain)
        size += 2 * len(chain.sequence) + 1
        if size >= stream.size or stream.waiting(0):
            yield block()
            held, size, records = [], 0, records + len(held)
    if held:
        yield block()


def _lines(stream: TextInput) -> Iterator[tuple[int, str]]:
    lines = (line for piece in stream.lines() for line in piece.decode().split("\n")[:-1])
    return enumerate(lines, 1)


def qian_sejnowski(stream: TextInput) -> Iterator[ProteinChain]:
    """A residue and its label on each line. `<>` starts a chain, and `end` may close one."""
    cells: list[str] | None = None
    started = False
    for number, line in _lines(stream):
        words = line.split()
        if cells is not None and len(words) == 2 and len(words[0]) == len(words[1]) == 1:
            cells += words
        elif len(words) == 1 and (word := words[0].lower()) in ("<>", "end", "<end>"):
            if cells:
                yield ProteinChain("", "".join(cells[::2]), "".join(cells[1::2]))
            started = started or word == "<>"
            cells = [] if started else None
        elif started and words and line.lstrip()[0] not in "#;!":
            raise DataError(
                f"{stream.name}:{number}: expected a residue and its label, not {quoted(line)}"
            )
    if cells:
        yield ProteinChain("", "".join(cells[::2]), "".join(cells[1::2]))


def dssp(stream: TextInput) -> Iterator[ProteinChain]:
    """One record for each chain, and a new one after a break, so that no window spans a gap."""
    entry = PurePath(stream.name).name.split(".")[0].strip("<>")
    residues: list[str] = []
    parts: dict[str, int] = {}
    stated = found = 0
    in_table = False

    def chain() -> Iterator[ProteinChain]:
        if residues:
            # An identifier of several characters stands whole only at the end of the line.
            name = residues[0][11] if residues[0][11] != ">" else residues[0].split()[-1]
            name = f"{entry}:{name}".rstrip(": ")
            parts[name] = parts.get(name, 0) + 1
            # Lower case marks the two cysteines of a disulphide bridge.
            sequence = "".join("C" if line[13].islower() else line[13] for line in residues)
            labels = "".join(line[16] for line in residues).replace(" ", "-")
            yield ProteinChain(
                name if parts[name] == 1 else f"{name}/{parts[name]}", sequence, labels
            )
            residues.clear()

    for number, line in _lines(stream):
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
            if residues and residues[0][11] != line[11]:
                yield from chain()
            residues.append(line)
            found += 1
        elif line.strip():
            raise DataError(f"{stream.name}:{number}: this is not a residue line of DSSP")
    if found < stated:
        raise DataError(f"{stream.name}: it is cut short, with {found} of {stated} residues")
    yield from chain()


def labelled_fasta(stream: TextInput) -> Iterator[ProteinChain]:
    """Three lines to a record: the header, the sequence, and its labels."""
    lines = ((number, line) for number, line in _lines(stream) if line.strip())
    for number, header in lines:
        body = [line for _, line in islice(lines, 2)]
        header = header.strip()
        if header[0] != ">" or len(body) < 2 or any(line.lstrip()[0] == ">" for line in body):
            raise DataError(
                f"{stream.name}:{number}: expected a header, a line of sequence and a line of "
                "labels, as the file began; for plain FASTA give --data-format fasta"
            )
        sequence, labels = body[0].strip(), body[1]
        # DSSP's label for no structure is a space, which may stand at either end.
        yield ProteinChain(
            header[1:], sequence, labels if len(labels) == len(sequence) else labels.strip()
        )


def is_labelled_fasta(lines: list[str], known: Iterable[str]) -> bool:
    """Whether each record's second line is labels, and not more of its sequence.

    Wrapped sequences seldom fill two lines exactly, and hardly ever at several widths. Otherwise
    the letters must tell: those of DSSP, or the labels that are `known` from the theory.
    """
    records = list(zip(lines[::3], lines[1::3], lines[2::3], strict=False))
    if not all(a[0] == ">" and ">" not in (b[0], c[0]) for a, b, c in records):
        return False
    even = [(b.strip(), c) for _, b, c in records if len(b.strip()) in (len(c), len(c.strip()))]
    if 4 * len(even) < 3 * len(records) or sum(len(labels) for _, labels in even) < 20:
        return False
    symbols, states = ({*"".join(pair[k] for pair in even).upper()} - {" "} for k in (0, 1))
    if len({len(sequence) for sequence, _ in even}) > 3 and len(states) < 10 and states - symbols:
        return True
    if len(states) == len(records) == 1 or states == {"N"}:  # a tag, or a gap in an assembly
        return False
    own = {label.upper() for label in known if len(label) == 1}
    return (states <= own and not symbols <= own) or (
        states <= _STATES and bool(states & set("HE")) and not symbols <= _STATES
    )


def ss_txt(stream: TextInput) -> Iterator[ProteinChain]:
    """RCSB's `>101M:A:sequence` and `>101M:A:secstr` pairs, in which a space is a label."""
    name = ""
    parts: dict[str, list[str]] = {}
    lines: list[str] = []

    def chain() -> ProteinChain:
        if "secstr" not in parts:
            raise DataError(f"{stream.name}: record `{name}` has no `>{name}:secstr`")
        sequence = [line.strip() for line in parts["sequence"] if line.strip()]
        written = parts["secstr"]
        if len(written) > len(sequence):
            written = _without_blanks(written, sequence)
        if len(written) != len(sequence):
            return ProteinChain(name, "".join(sequence), "".join(written).replace(" ", "-"))
        # Editors trim the spaces that end a line, so each is as long as its line of residues.
        labels = (ss.rstrip().ljust(len(aa)) for aa, ss in zip(sequence, written, strict=True))
        return ProteinChain(name, "".join(sequence), "".join(labels).replace(" ", "-"))

    for number, line in _lines(stream):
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
