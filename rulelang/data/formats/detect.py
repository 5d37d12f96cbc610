"""Tells a file's format from its first lines and the theory's inputs. Its name is never asked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from rulelang.data.formats.label_lines import doubt, ends_in_labels
from rulelang.data.formats.raw_text import is_prose
from rulelang.data.formats.structures import DSSP_COLUMNS, SS_HEADER
from rulelang.data.read_options import Options
from rulelang.data.table.dialect import Dialect, find_layout
from rulelang.data.table.headers import TAG
from rulelang.data.table.roles import RECORD_NAMES, name_key
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError
from rulelang.program.alphabets import ALPHABETS

_MAGIC = {b"PAR1": "parquet", b"PK\x03\x04": "excel"}
_MARKS = {
    r"LOCUS  +\S|\S+ +Genetic Sequence Data Bank": "genbank",
    r"ID   \S+.*;.* AA\.": "uniprot",
    r"ID   \S+.*;": "embl",
    r"==== Secondary Structure": "dssp",
    r"data_\S*\s*\n(_\w+\.|loop_)": "mmcif",
    r"@.*\n(\+|[A-Za-z.]+\s*$)": "fastq",
    r"<>\s*\n\S[ \t]+\S\s*$": "qian-sejnowski",
}
_REFUSED = {
    r"%PDF-": "a PDF document",
    r"\{\\rtf": "rich text; save it as plain text",
    r"(?i:<!doctype html|<html|<\?xml)": "a web page or XML, perhaps from a download that failed",
    r">(?:P1|F1|DL|DC|RL|RC|N1|N3);": "a PIR file; export it as FASTA",
    r"CLUSTAL |MUSCLE \(|# STOCKHOLM|#NEXUS|#(?i:mega)\s|!![AN]A_MULTIPLE|PileUp\s|.* MSF: +\d|"
    r"\d+[ \t]+\d+[ \tA-Z]*\n\S.*[A-Za-z?.-]{5}[A-Za-z?.\s-]*$": "an alignment; export it as FASTA",
    r"Conf: \d": "PSIPRED's prediction; give the sequence as FASTA",
    r"HEADER    |ATOM  +\d": "a PDB structure; give what mkdssp makes of it",
    r"version https://git-lfs": "a Git LFS pointer, not the data; run `git lfs pull`",
    r"(?s:.*\0)": "not text, nor any format that can be read",
}
_LOOK = 1 << 18
"""The bytes in which a format must show. What is past them is checked as it is read."""
_TITLE_LINES, _PROSE_LINES = 200, 40
_LETTERS = re.compile(
    r"(?:(?P<before>\d{1,12})\s+)?(?P<letters>[A-Za-z*.~\u2013\u2014 -]+?)"
    r"(?:\s+(?P<after>\d{1,12}))?"
)
_WRAPS = 40
"""No program wraps a sequence more narrowly."""


class Detected(NamedTuple):
    format: str
    title: int = 0
    """How many lines stand above FASTA's first header, or above the bases under `ORIGIN`."""
    layout: Dialect | None = None


def detect(stream: TextInput, options: Options) -> Detected:
    """It looks no further than it must, so that a pipe is followed as soon as can be."""
    given = _MAGIC.get(magic := stream.magic(), options.format)
    if magic == b"\xd0\xcf\x11\xe0":
        raise DataError(f"{stream.name}: this is an old Excel or Word file; save it as .xlsx")
    if given in ("table", "conll"):
        return Detected(given, layout=find_layout(stream, options))
    if given == "fasta" and stream.live:
        return Detected(given)
    if given in ("fasta", "labelled-fasta"):
        return Detected(given, title_lines(stream, options) or 0)
    return Detected(given) if given else _from_content(stream, options)


def _lines(stream: TextInput, most: int = _LOOK) -> Iterator[tuple[int, str]]:
    """Those that are not empty or comments, each with the number of lines above it."""
    lines = enumerate(stream.peek(most))
    return ((at, line) for at, line in lines if line.lstrip()[:1] not in ("", "#", ";", "!"))


def _from_content(stream: TextInput, options: Options) -> Detected:
    top = next(filter(str.strip, stream.peek(_LOOK)), "").strip()
    first = [line for _, line in islice(_lines(stream), 2)]
    start = "\n".join(line[:1000] for line in first).lstrip()
    for pattern, format in _MARKS.items():
        if re.match(pattern, start):
            return Detected(format)
    if re.match(r"##gff-version\s+3", top):
        return Detected("gff3")
    if DSSP_COLUMNS.match(top):
        return Detected("dssp")
    for pattern, what in _REFUSED.items():
        if re.match(pattern, start) or re.match(pattern, top[:1000] + "\n"):
            raise DataError(f"{stream.name}: this is {what}")
    if not first and not top.startswith("#"):
        raise DataError(f"{stream.name}: the file has no records")
    if options.delimiter or options.header_row is not None:
        return _rows(find_layout(stream, options), options)
    if (title := title_lines(stream, options, 2)) is not None:
        return _under_header(stream, title, options)
    inputs = options.inputs or ()
    takes_text = len(inputs) < 2 and all(each.kind != "number" for each in inputs)
    if takes_text and first and len(first[0]) > _LOOK - 1000 and first[0].isalpha():
        return Detected("lines")
    layout = find_layout(stream, options)
    is_table = layout and layout.known and layout.delimiter != " " and len(layout.names) > 1
    near = first if stream.live else [line for _, line in islice(_lines(stream), _PROSE_LINES)]
    if not is_table and not options.columns and is_prose(near, inputs):
        return Detected("text")
    if takes_text and not is_table and all(each.vocabulary for each in inputs):
        if (title := title_lines(stream, options)) is not None:
            return _under_header(stream, title, options)
        if any(line.strip() == "<>" for _, line in islice(_lines(stream), _TITLE_LINES)):
            return Detected("qian-sejnowski")
    if not first and not (layout and layout.known):
        return Detected("fasta")
    named = layout and layout.known and (layout.first_row or not first[0].isupper())
    if layout and layout.delimiter == " " and len(layout.first_row) != len(layout.names):
        named = False
    if takes_text and not named and (bare := _bare(stream, first, options)):
        return Detected(bare)
    return _rows(layout, options)


def title_lines(stream: TextInput, options: Options, most: int = _TITLE_LINES) -> int | None:
    """How many lines are above the first FASTA header, if one is among the first `most`."""
    inputs, seen = options.inputs or (), []
    for at, line in islice(_lines(stream), most):
        seen.append(line)
        if line.strip() == "ORIGIN":
            return at + 1
        if not line.lstrip().startswith(">"):
            continue
        near = [line for _, line in islice(_lines(stream), max(len(seen), 2))]
        if at and any(len({n.count(c) for n in near}) == 1 and c in line for c in ",;\t"):
            continue  # a table's cell
        is_token = not re.search(r"\w", line.split()[0]) and len({len(n.split()) for n in near}) < 2
        if any(each.kind in ALPHABETS for each in inputs) or not is_token or len(near) < 2:
            return at
        if len(line.split()) == 1 and not any(each.has_words for each in inputs):
            return at
    return None


def _under_header(stream: TextInput, title: int, options: Options) -> Detected:
    lines = islice(stream.peek(_LOOK), title, None)
    if not (header := next(lines, "").strip()).startswith(">"):
        return Detected("fasta", title)
    after = (line for line in lines if line.lstrip()[:1] not in ("", "#", ";", "!"))
    if SS_HEADER.match(header):
        second = next((line for line in after if line.startswith(">")), "")
        if SS_HEADER.match(second) and ":sequence" not in second:
            return Detected("ss", title)
        return Detected("fasta", title)
    body = list(takewhile(lambda line: not line.lstrip().startswith(">"), after))
    if (found := ends_in_labels(body, options)) is None:
        raise doubt(f"{stream.name}:{title + 1}")
    return Detected("labelled-fasta" if found else "fasta", title)


def _bare(stream: TextInput, first: list[str], options: Options) -> str | None:
    """The format of sequences with no header, or None if that is not what the lines are."""
    wanted = options.inputs[0] if options.inputs else None
    if wanted and wanted.kind not in ALPHABETS:
        known, words = set(map(str.lower, wanted.alphabet)), " ".join(first).lower().split()
        if len(first) == 1 and ("\t" in first[0] or TAG.fullmatch(first[0].split()[-1])):
            return "fasta" if set(words) <= known else None
        if len(first) == 1 or set(words) <= known:
            return None if "" in map(str.strip, islice(stream.peek(), 1, 200)) else "fasta"
        return _wrapped_or_not(stream) if set("".join(words)) <= known else None
    if len(first) == 1:
        return (
            "fasta"
            if sum(map(str.isalpha, first[0])) > len(re.findall(r"[\d,;]", first[0]))
            else None
        )
    top, below = first[0].strip(), first[1].strip()
    if not (parts := _LETTERS.fullmatch(top)) or name_key(top) in RECORD_NAMES:
        return None
    groups = [len(group) for group in parts["letters"].split()]
    is_even = len(set(groups[:-1] if groups[:2] == [10, 10] else groups)) < 2
    is_title = not top.isupper() and below.isupper() and " " not in below
    if wanted and is_title and (not is_even or len(top) < 20):
        raise DataError(
            f"{stream.name}:1: this line could be a title or the start of the sequence; start it "
            f"with `>` if it is a title, or give --column {wanted.name}=1 if it names a column"
        )
    # As a sequence is pasted, its groups are of one size and its numbers count its letters.
    if not is_even or (len(groups) == 2 and groups[0] != 10):
        return None
    if parts["before"] or parts["after"]:
        reached = int(parts["before"] or 1) + sum(groups)
        numbers = (reached - 1, reached)
        counts = (
            int(parts["after"]) in numbers
            if parts["after"]
            else re.match(rf"{reached}\s|//", below)
        )
        return "fasta" if counts else None
    if len(groups) > 1:
        return "fasta" if wanted or groups[0] == 10 else None
    if (found := ends_in_labels(first, options)) is None:
        raise doubt(f"{stream.name}:1")
    if found:
        return "labelled-fasta"
    return _wrapped_or_not(stream) if wanted or top.isupper() or _LETTERS.fullmatch(below) else None


def _wrapped_or_not(stream: TextInput) -> str:
    """One sequence on several lines, or one on each? A wrapped one fills all but its last."""
    first = widest = last = count = 0
    is_full, previous = True, -1
    for at, line in _lines(stream, 1 << 62):
        if (text := line.strip()).startswith(">"):
            return "fasta"  # whose reader says what is wrong
        if text == "//":
            continue
        first, widest = first or len(text), max(widest, len(text))
        # Programs wrap at a round width, and a short line may then end one sequence of several.
        is_round = first == widest >= _WRAPS and not first % 10
        is_short = last < (widest if widest < _WRAPS else 0.8 * widest)
        if count and is_short and previous + 1 == at and not is_round:
            return "lines"
        is_full &= not count or last == widest
        last, previous, count = len(text), at, count + 1
    if count < 2 or widest == 1 or (is_round and is_full and last < widest):
        return "fasta"
    raise DataError(
        f"{stream.name}:1: with no `>`, these lines could be one sequence or {count:,}; give "
        "--data-format fasta for one, or --data-format lines for one on each line"
    )


def _rows(layout: Dialect | None, options: Options) -> Detected:
    """Columns that spaces part are CoNLL's, and so are those of tokens with no header."""
    if layout is None:
        return Detected("table")
    if layout.delimiter == " ":
        is_quoted = re.match(r'"[^" ][^"]*"( |$)', layout.header.text)
        return Detected("table" if is_quoted else "conll", layout=layout)
    inputs = options.inputs or ()
    of_tokens = bool(inputs) and all(each.kind != "number" for each in inputs)
    of_tokens &= layout.delimiter == "\t" or len(layout.names) == 1
    of_tokens |= (
        not inputs
        and layout.delimiter == "\t"
        and bool(TAG.fullmatch(layout.header.text.split()[-1]))
    )
    is_named = layout.known or (not layout.has_header and "sequence" in layout.names)
    if len(layout.names) == 1 and any(each.kind in ALPHABETS for each in inputs):
        is_named |= name_key(layout.names[0]) in RECORD_NAMES
    return Detected("conll" if of_tokens and not is_named else "table", layout=layout)
