"""The counts in a JASPAR, MEME or TRANSFAC file.

They are read here line by line, so that an error can name its line, and so that MEME's
probabilities are not rounded to whole counts.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rulelang.errors import counted
from rulelang.program import limits

BASES, RESIDUES = "ACGT", "ACDEFGHIKLMNPQRSTVWY"
_USUAL_SITES = 20
"""What MEME takes `nsites` to be where it is left out."""
_LARGEST_COUNT = 1e15
_ROW = re.compile(r"\s*[-+.0-9]")

_Line = tuple[int, str]


class MatrixCounts(NamedTuple):
    """One matrix of a file. `rows` has a count for each of the `letters` at each place."""

    names: tuple[str, ...]
    """Its identifier, and any other name that it has."""
    letters: str
    rows: Sequence[Sequence[float]]
    background: Sequence[float] | None = None


class MatrixFileError(Exception):
    """`line` counts from 0."""

    def __init__(self, line: int, message: str, hint: str = "") -> None:
        self.line, self.message, self.hint = line, message, hint


@lru_cache(maxsize=4)
def counts_in(text: str) -> list[MatrixCounts]:
    lines = [(number, line) for number, line in enumerate(text.split("\n")) if line.strip()]
    if re.search(r"^\s*MEME version", text, re.M):
        found = list(_meme(lines))
    elif re.search(r"^P[0O]\s", text, re.M):
        found = list(_transfac(lines))
    elif lines := [each for each in lines if not each[1].startswith("#")]:
        if not re.match(r"\s*(>|([ACGTUacgtu]\W+)?[.0-9])", lines[0][1]):
            raise MatrixFileError(lines[0][0], "this is not a JASPAR, MEME or TRANSFAC file")
        found = list(_jaspar(lines))
    if not lines or not found:
        raise MatrixFileError(0, "this file has no matrix")
    return found


def _sections(lines: Sequence[_Line], opening: str) -> list[Sequence[_Line]]:
    """The lines before the first that matches, and then each such line with those after it."""
    opens = re.compile(opening).match
    starts = [k for k, (_, line) in enumerate(lines) if opens(line)]
    return [lines[a:b] for a, b in pairwise([0, *starts, len(lines)])]


def _numbers(line: int, cells: Sequence[str]) -> list[float]:
    numbers = []
    for cell in cells:
        try:
            numbers.append(number := float(cell))
        except ValueError:
            raise MatrixFileError(line, f"`{cell}` is not a number") from None
        if not 0 <= number <= _LARGEST_COUNT:
            hint = "a matrix holds counts or frequencies, not scores"
            raise MatrixFileError(line, f"`{cell}` cannot be a count", hint)
    return numbers


def _row(line: int, cells: Sequence[str], size: int, why: str) -> list[float]:
    if len(cells) != size:
        message = f"this matrix is ragged: the line has {counted(len(cells), 'number')}"
        raise MatrixFileError(line, message, f"{why} {size}")
    return _numbers(line, cells)


def _counts(
    line: int, names: Sequence[str], letters: str, rows: Sequence[Sequence[float]]
) -> MatrixCounts:
    """With the letters in the order of `BASES` or `RESIDUES`."""
    letters = letters.upper().replace("U", "T") if len(letters) == len(BASES) else letters.upper()
    if (known := "".join(sorted(letters))) not in (BASES, RESIDUES):
        message = f"a matrix is for the 4 bases or the 20 residues, not for `{letters}`"
        raise MatrixFileError(line, message)
    if not 0 < len(rows) <= limits.MATRIX:
        message = f"this matrix has {counted(len(rows), 'place')}"
        raise MatrixFileError(line, message, f"it may have 1 to {limits.MATRIX}")
    if letters != known:
        rows = [[row[letters.index(letter)] for letter in known] for row in rows]
    return MatrixCounts(tuple(dict.fromkeys(filter(None, names))), known, rows)


def _jaspar(lines: Sequence[_Line]) -> Iterator[MatrixCounts]:
    """A row for each base, with or without its letter and brackets. A lone one needs no title."""
    for section in filter(None, _sections(lines, r"\s*>")):
        start, title = section[0][0], section[0][1].strip()
        names, body = (title[1:].split(None, 1), section[1:]) if title[0] == ">" else ([], section)
        if len(body) != len(BASES):
            message = f"this matrix has {counted(len(body), 'row')}"
            raise MatrixFileError(start, message, "JASPAR's have one for each of A, C, G and T")
        letters, rows = "", list[list[float]]()
        for (number, line), base in zip(body, BASES, strict=True):
            cells = re.sub(r"[][|:]", " ", line).split()
            letters += cells.pop(0) if cells and re.fullmatch("[A-Za-z]", cells[0]) else base
            rows.append(_row(number, cells, len(rows[0] if rows else cells), "the first has"))
        yield _counts(start, names, letters, list(zip(*rows, strict=True)))


def _meme(lines: Sequence[_Line]) -> Iterator[MatrixCounts]:
    head, *motifs = _sections(lines, r"\s*MOTIF\s")
    stated = (re.match(r"\s*ALPHABET\s*=\s*(\S+)", line) for _, line in head)
    alphabet = next((found[1] for found in stated if found), "")
    for motif in motifs:
        _, *tables = _sections(motif, r"\s*letter-probability matrix")
        if not tables:
            raise MatrixFileError(motif[0][0], "this motif has no letter-probability matrix")
        (start, title), *rest = tables[0]
        said = {key: _numbers(start, [n])[0] for key, n in re.findall(r"(w|nsites)= *(\S+)", title)}
        body = rest[: next((k for k, x in enumerate(rest) if not _ROW.match(x[1])), len(rest))]
        letters = alphabet or (RESIDUES if body and len(body[0][1].split()) > 12 else BASES)
        rows, sites = [], said.get("nsites") or _USUAL_SITES
        for number, line in body:
            row = _row(number, line.split(), len(letters), "the alphabet has")
            if abs(sum(row) - 1) > 0.05:
                raise MatrixFileError(number, f"these probabilities add up to {sum(row):g}, not 1")
            rows.append([sites * each for each in row])
        if said.get("w", len(rows)) != len(rows):
            message = f"this matrix has {counted(len(rows), 'row')}, but its `w` is {said['w']:g}"
            raise MatrixFileError(start, message)
        names = re.split(r"\swidth\s*=", motif[0][1])[0].split()[1:3]
        counts = _counts(start, names, letters, rows)
        yield counts._replace(background=_background(head, counts.letters))


def _background(head: Sequence[_Line], letters: str) -> list[float] | None:
    _, *stated = _sections(head, r"\s*Background letter frequencies")
    if not stated:
        return None
    (start, _), *rest = stated[0]
    shares: dict[str, float] = {}
    for number, line in rest:
        if not re.match(r"\s*\w\s+[.0-9]", line):
            break
        keys = line.upper().replace("U", "T" if letters == BASES else "U").split()[::2]
        shares.update(zip(keys, _numbers(number, line.split()[1::2]), strict=False))
    if lacking := [letter for letter in letters if not shares.get(letter)]:
        raise MatrixFileError(start, f"the background needs a frequency above 0 for {lacking[0]}")
    return [shares[letter] for letter in letters]


def _transfac(lines: Sequence[_Line]) -> Iterator[MatrixCounts]:
    """Each row is numbered, and may end in a letter of the consensus."""
    for record in _sections(lines, "//"):
        fields = {line[:2]: line[2:].strip() for _, line in reversed(record)}
        _, *tables = _sections(record, r"P[0O]\s")
        if len(tables) > 1:
            raise MatrixFileError(tables[1][0][0], "a line of `//` must part two matrices")
        if stray := not tables and [number for number, line in record if _ROW.match(line)]:
            raise MatrixFileError(stray[0], "this row has no `P0` line above it")
        for (start, title), *rest in tables:
            letters, rows, last = "".join(title.split()[1:]), [], None
            body = [(number, line.split()) for number, line in rest if line[0].isdigit()]
            has_consensus = any(not _ROW.match(cells[-1]) for _, cells in body)
            for number, (place, *cells) in body:
                if not place.isdecimal() or last not in (None, int(place) - 1):
                    raise MatrixFileError(number, "the rows of a matrix must be numbered in order")
                # Published files have digits and dashes among the consensus.
                is_extra = has_consensus and len(cells) == len(letters) + 1 and len(cells[-1]) == 1
                if is_extra or (cells and cells[-1].isalpha()):
                    cells.pop()
                last = int(place)
                rows.append(_row(number, cells, len(letters), "the `P0` line has"))
            names = [fields.get(key, "") for key in ("AC", "ID", "NA")]
            yield _counts(start, names, letters, rows)
