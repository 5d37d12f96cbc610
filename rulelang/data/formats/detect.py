"""Tells a file's format from how it starts. Its name is never asked."""

from __future__ import annotations

import re

from rulelang.data.formats.structures import DSSP_COLUMNS, SS_HEADER, is_labelled_fasta
from rulelang.data.read_options import Options
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError
from rulelang.program.alphabets import ALPHABETS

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


def detect(stream: TextInput, options: Options) -> str:
    """Looks at as much of the stream as it takes, and on a pipe no longer than it must."""
    if options.format == "parquet" or stream.starts_with(b"PAR1"):
        return "parquet"
    while stream.look():
        if stream.live and _is_telling(stream.head, options) and stream.waiting():
            break
    return options.format or _format_of(stream.text, stream, options)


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


def _format_of(head: str, stream: TextInput, options: Options) -> str:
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
    if header is not None and not (header and _are_rows(lines[: header + 2])):
        paired = SS_HEADER.match(lines[header]) and (
            ":secstr" in head or (head.count(">") == 1 and not stream.ended)
        )
        whole = lines if stream.ended else lines[: (len(lines) - 1) // 3 * 3]
        classes = options.theory.program.classes if options.theory else ()
        known = [label for each in classes for label in each.labels]
        if not len(whole) % 3 and is_labelled_fasta(whole, known):
            return "labelled-fasta"
        return "ss" if paired else "fasta"
    if re.search(r"(?m)^ *<>[ \t]*\n\s*\S[ \t]+\S[ \t]*$", head):
        return "qian-sejnowski"
    if re.fullmatch(r"[A-Z*\s]+", "".join(lines)) and len(lines[0]) > 20:
        return "fasta"
    return _kind_of_rows(head, lines, stream, options)


def _kind_of_rows(head: str, lines: list[str], stream: TextInput, options: Options) -> str:
    """Text with no mark of its format is a table, CoNLL columns or a bare sequence."""
    from rulelang.data.formats.conll import first_rows
    from rulelang.data.table.dialect import find_layout
    from rulelang.data.table.roles import RECORD_NAMES, name_key

    complete = stream.ended or head.endswith("\n")
    layout = find_layout(head, complete, options)
    if layout is None or options.delimiter:
        return "table"
    if layout.delimiter == " " and not layout.quoted:
        if layout.known and any(len(row) == len(layout.names) for row in layout.sample):
            return "conll"
    elif layout.known and (layout.sample or not layout.names[0].isupper() or len(layout.names) > 1):
        return "table"
    spelt = any(each.kind in ALPHABETS for each in options.inputs or ())
    if spelt and len(lines) > 1 and name_key(lines[0]) in RECORD_NAMES:
        return "table"  # of names alone, whose letters are no sequence
    _, rows = first_rows(head, complete)
    width = len(rows[0]) if rows else 0
    even = bool(rows) and 10 * sum(len(row) == width for row in rows) >= 6 * len(rows)
    in_pairs = len(rows) > 1 and all(len(row) == 2 == len("".join(row)) for row in rows)
    if _takes_text(options) and not in_pairs and _is_bare(lines, options, stream.name):
        return "fasta"
    if len(layout.names) > 1 and layout.delimiter not in " \t" and layout.evenness > 0.5:
        return "table"
    if layout.delimiter == "\t" and not layout.has_header and "sequence" in layout.names:
        return "table"
    words = all(each.kind != "number" for each in options.inputs or ())
    sentences = "\t" not in head or bool(re.search(r"\S\n\s*\n\S", head)) or options.inputs
    if even and sentences and (width > 1 or options.inputs) and (words or " " in lines[0]):
        return "conll"
    return "table"


def _takes_text(options: Options) -> bool:
    inputs = options.inputs
    return not inputs or (len(inputs) == 1 and inputs[0].kind != "number")


def _is_bare(lines: list[str], options: Options, source: str) -> bool:
    """Whether the lines are one sequence, perhaps in numbered groups."""
    if any(line.strip() == "ORIGIN" for line in lines):
        return True
    wanted = options.inputs[0] if options.inputs else None
    text = "\n".join(line for line in lines if line.strip() != "//")
    if wanted and wanted.kind == "symbol":
        return len(lines) == 1
    if wanted and wanted.kind == "listed":
        symbols = set(map(str.lower, wanted.alphabet))
        words = set(text.lower().split())
        return words <= symbols or set("".join(words)) <= symbols or len(lines) == 1
    if re.search(
        r"[,;|]|\d\.\d|[A-Za-z]\t+[A-Za-z]|[A-Za-z][\d_]++[A-Za-z]*+[ \t]++[A-Za-z]", text
    ):
        return False
    groups = [re.findall(r"[^\s\d]+", line) for line in text.split("\n")]
    uneven = [group for group in groups if len(set(map(len, group[:-1]))) > 1]
    spaced = [group for group in groups if len(group) > 1]
    if sum(map(str.isalpha, text)) <= sum(map(str.isdigit, text)):
        return False
    if not wanted:
        return len(lines) == 1 or all(len(group[0]) % 10 == 0 for group in spaced)
    worded = bool(spaced) and spaced[0] is groups[0] and not lines[0].isupper()
    if len(lines) > 1 and worded and "".join(lines[1:]).isupper():
        raise DataError(
            f"{source}: the first line could be a title or the start of the sequence; "
            "start it with `>` if it is a title"
        )
    return len(lines) == 1 or not uneven


def _are_rows(lines: list[str]) -> bool:
    """Whether the lines are rows of a table, so that a `>` that starts one is only a cell."""
    if any(len({line.count(mark) for line in lines}) == 1 and mark in lines[0] for mark in ",;\t"):
        return True
    widths = {len(line.split()) for line in lines}
    return len(lines) > 2 and len(widths) == 1 and widths != {1}
