"""Tells a file's format from how it starts. Its name is never asked."""

from __future__ import annotations

import re

from rulelang.data.options import Options
from rulelang.data.stream import Stream
from rulelang.data.structures import DSSP_COLUMNS, SS_HEADER
from rulelang.errors import DataError

_REFUSED = {
    r"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save the sheet as CSV",
    r"%PDF-": "a PDF document",
    r"\{\\rtf": "rich text; save it as plain text",
    r"(?i:<!doctype html|<html|<\?xml)": "a web page or XML, perhaps from a download that failed",
    r"LOCUS  +\S": "a GenBank file; export it as FASTA",
    r"ID   \S+.*;": "an EMBL or UniProt flat file; export it as FASTA",
    r">(?:P1|F1|DL|DC|RL|RC|N1|N3);": "a PIR file; export it as FASTA",
    r"CLUSTAL |# STOCKHOLM|#NEXUS": "an alignment; export it as FASTA",
    r"(?:HEADER    |ATOM  +\d|data_\w+\s+#)": "a PDB or mmCIF structure; give its DSSP file",
    r"version https://git-lfs": "a Git LFS pointer, not the data; run `git lfs pull`",
}


def detect(stream: Stream, options: Options) -> str:
    """Looks at as much of the stream as it takes, and on a pipe no longer than it must."""
    while stream.look():
        if stream.live and _is_telling(stream.head, options) and stream.waiting():
            break
    head = stream.head[: 1 << 16].decode(errors="ignore")
    return options.format or _format_of(head, stream, options)


def _is_telling(head: bytes, options: Options) -> bool:
    """Whether the start of a pipe that has paused is enough to go by."""
    if re.search(rb"(?m)^>.*\n", head):
        return True
    lines = [line for line in head.split(b"\n") if line.strip() and line[:1] not in b"#;!"]
    inputs = options.inputs or ()
    if len(inputs) == 1 and inputs[0].vocabulary and lines:
        symbols = "".join(inputs[0].vocabulary).encode()
        text = b"".join(lines)
        if not text.translate(None, symbols) or not text.translate(None, b"acgtun"):
            return True
    return len(lines) - (not head.endswith(b"\n")) >= 2


def _format_of(head: str, stream: Stream, options: Options) -> str:
    start = head.lstrip()
    for pattern, what in _REFUSED.items():
        if re.match(pattern, start):
            raise DataError(f"{stream.name}: this is {what}")
    if "\0" in head:
        raise DataError(f"{stream.name}: this is not text, nor any format that can be read")
    if start.startswith("==== Secondary Structure") or DSSP_COLUMNS.search(head):
        return "dssp"
    if re.match(r"@.*\n.*\n+\+", start) or re.match(r"@\S+.*\n[A-Za-z]+(\n|$)", start):
        return "fastq"
    lines = [line for line in head.split("\n") if line.strip() and line.lstrip()[0] not in "#;!"]
    if not lines:
        if stream.ended:
            raise DataError(f"{stream.name}: the file has no records")
        return "fasta"
    header = next((at for at, line in enumerate(lines) if line.lstrip().startswith(">")), None)
    if header is not None and not _are_rows(lines[: header + 1]):
        paired = SS_HEADER.match(lines[header]) and (":secstr" in head or not stream.ended)
        return "ss" if paired else "fasta"
    if re.search(r"(?m)^ *<>[ \t]*\n\s*\S[ \t]+\S[ \t]*$", head):
        return "qian-sejnowski"
    if re.fullmatch(r"[A-Z*\s]+", "".join(lines)) and len(lines[0]) > 20:
        return "fasta"
    from rulelang.data.layout import kind_of_rows

    return kind_of_rows(head, lines, stream, options)


def _are_rows(lines: list[str]) -> bool:
    """Whether the lines are rows of a table, so that a `>` that starts the last is only a cell."""
    if len(lines) < 2:
        return False
    for delimiter in ",;\t":
        if len(counts := {line.count(delimiter) for line in lines}) == 1 and counts != {0}:
            return len(lines) > 2 or not re.search(r"[,;] ", lines[0])
    return len(lines) > 3 and {len(line.split()) for line in lines} in ({2}, {3}, {4})
