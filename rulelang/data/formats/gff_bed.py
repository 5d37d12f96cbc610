"""Features from GFF3 and BED, and the sequences that a GFF3 file holds under `##FASTA`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from urllib.parse import unquote

from rulelang.data.annotation import (
    JOINED,
    PARTIAL,
    PLAIN,
    PSEUDO,
    Annotation,
    KnownFeatures,
    WrittenFeature,
    joined_pieces,
)
from rulelang.data.formats.structures import WrittenRecord
from rulelang.data.sequences import quoted
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError

GFF3_START = re.compile(r"##gff-version\b|(?:[^\t]*\t){3}\d+\t\d+\t[^\t]*\t[-+.?]\t[.012]\t")
BED_START = re.compile(r"(?:track|browser)\s|[^\s>]\S*\s+-?\d+\s+-?\d+(?:\s|$)")
_STRANDS = {"+": 1, "-": -1, ".": 0, "?": 0}
_VAGUE_TYPES = ("region", "sequence_feature")
"""A feature of such a type is known by its `Name`."""


@dataclass
class FeatureFile:
    """The features of one file, by the names of their records."""

    source: str
    is_typed: bool = True
    features: dict[str, dict[object, list[WrittenFeature]]] = field(default_factory=dict)
    """For each record, the pieces of each feature."""
    lines: dict[str, int] = field(default_factory=dict)
    """Where each record is first named."""
    circles: set[str] = field(default_factory=set)
    kinds: list[str] = field(default_factory=list)
    """If it has only names, those of them that are kinds of the theory."""
    used: set[str] = field(default_factory=set)

    def add(self, record: str, key: object, piece: WrittenFeature) -> None:
        self.lines.setdefault(record, piece.line)
        self.features.setdefault(record, {}).setdefault(key, []).append(piece)

    def annotation(self, name: str, length: int, is_circular: bool = False) -> Annotation:
        if name in self.used:
            raise DataError(f"{self.source}: its features cannot go to two records named `{name}`")
        self.used.add(name)
        is_circular |= name in self.circles
        circle, groups = length if is_circular else None, self.features.get(name, {}).values()
        written = [each for pieces in groups for each in joined_pieces(pieces, circle)]
        known = KnownFeatures.of(written, self.source, (name, length, is_circular), self.kinds)
        return Annotation(replace(known, is_typed=self.is_typed), is_circular)

    def check_all_used(self) -> None:
        if missing := [name for name in self.features if name not in self.used]:
            more = f", nor {len(missing) - 1:,} more that it names" * (len(missing) > 1)
            there = ", ".join(map(quoted, sorted(self.used)[:3])) + ", ..." * (len(self.used) > 3)
            raise DataError(
                f"{self.source}:{self.lines[missing[0]]}: there is no record "
                f"{quoted(missing[0])}{more}; the data have {there}"
            )


def read_gff3(lines: Iterable[tuple[int, str]], source: str) -> FeatureFile:
    """It stops after `##FASTA`."""
    found, pseudogenes = FeatureFile(source), set[str]()
    for number, line in lines:
        if line.startswith("##FASTA"):
            break
        if not line.strip() or line.startswith("#"):
            continue
        place, cells = f"{source}:{number}", line.split("\t")
        if len(cells) != 9:
            raise DataError(f"{place}: GFF3 has 9 columns between tabs, and this has {len(cells)}")
        record, kind = unquote(cells[0]), unquote(cells[2])
        tags = dict(each.strip().partition("=")[::2] for each in cells[8].split(";"))
        start, end = _ends(cells[3], cells[4], 1, place)
        if tags.get("Is_circular") == "true":
            found.circles.add(record)
            found.lines.setdefault(record, number)
            found.features.setdefault(record, {})
            continue
        is_pseudo = tags.get("pseudo") == "true" or "pseudogene" in tags or "pseudogen" in kind
        is_pseudo |= not pseudogenes.isdisjoint(tags.get("Parent", "").split(","))
        if is_pseudo and tags.get("ID"):
            pseudogenes.add(tags["ID"])
        is_partial = tags.get("partial") in ("true", "01", "10", "11")
        flaw = PSEUDO if is_pseudo else PARTIAL if is_partial else PLAIN
        # The pieces of one coding sequence share an ID, or else a transcript.
        whole = tags.get("ID")
        if kind == "CDS":
            whole = tags.get("Parent") or tags.get("transcript_id") or whole
        kind = unquote(tags.get("Name", kind)) if kind in _VAGUE_TYPES else kind
        piece = WrittenFeature(kind, start, end, _strand(cells[6], place), flaw, number)
        found.add(record, (kind, whole) if whole else number, piece)
    return found


def read_bed(lines: Iterable[tuple[int, str]], source: str) -> FeatureFile:
    found = FeatureFile(source, is_typed=False)
    for number, line in lines:
        if not line.strip() or re.match(r"#|(track|browser)\s", line):
            continue
        place, cells = f"{source}:{number}", line.strip().split("\t" if "\t" in line else None)
        if len(cells) < 3:
            raise DataError(f"{place}: BED needs a record, a start and an end, not {quoted(line)}")
        start, end = _ends(cells[1], cells[2], 0, place)
        name, strand = "".join(cells[3:4]), _strand("".join(cells[5:6]) or ".", place)
        has_blocks = len(cells) >= 12 and cells[9].isdecimal() and "," in cells[10].rstrip(",")
        piece = WrittenFeature(name, start, end, strand, JOINED if has_blocks else PLAIN, number)
        found.add(cells[0], number, piece)
    return found


def _ends(first: str, last: str, origin: int, place: str) -> tuple[int, int]:
    for text in (first, last):
        if not re.fullmatch("[0-9]{1,15}", text):
            raise DataError(f"{place}: {quoted(text)} is not a position")
    if int(first) < origin:
        raise DataError(f"{place}: positions in GFF3 count from 1")
    if int(last) <= int(first) - origin:
        raise DataError(f"{place}: this feature, from {first} to {last}, covers no position")
    return int(first) - origin, int(last)


def _strand(text: str, place: str) -> int:
    if text not in _STRANDS:
        raise DataError(f"{place}: a strand is `+`, `-` or `.`, not {quoted(text)}")
    return _STRANDS[text]


def gff3_records(stream: TextInput) -> Iterator[WrittenRecord]:
    lines = stream.numbered()
    file, header = read_gff3(lines, stream.name), None
    filled = (pair for pair in lines if pair[1].strip())
    for is_header, group in groupby(filled, lambda pair: pair[1].startswith(">")):
        numbers, texts = zip(*group, strict=True)
        if is_header == (header is not None) or (is_header and len(texts) > 1):
            raise DataError(f"{stream.name}:{numbers[0]}: expected a `>NAME`, then a sequence")
        if is_header:
            header = texts[0][1:].strip()
        elif header is not None:
            sequence, name = "".join("".join(texts).split()), "".join(header.split()[:1])
            yield WrittenRecord(header, sequence, None, file.annotation(name, len(sequence)))
            header = None
    if not file.used:
        raise DataError(
            f"{stream.name}: this GFF3 file holds no sequences: give them as the data, "
            "and this file with --labels"
        )
    file.check_all_used()
