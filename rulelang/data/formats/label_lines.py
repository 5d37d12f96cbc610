"""Tells lines of labels under a sequence from more lines of the sequence.

    >a          >b
    MKVLAA      MKVLAA
    CHHHHC      GIEQRD

Labels repeat the widths of their sequence's lines. A wrapped sequence may too, by chance, and then
the letters must tell: labels are few, come in runs, and are those that the theory lists.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import eq

from rulelang.data.read_options import Options
from rulelang.data.sequences import GAPS
from rulelang.errors import DataError

_USUAL = set("HGIEBTSCLPMOU0123456789_?+")
"""Those of DSSP, and of the predictors of signal peptides and membrane topology."""
_BASES = set("ACGTUN")
_ENOUGH = 20
"""So many residues are hardly ever all labels by chance."""
_BLANKS = dict.fromkeys(map(ord, GAPS + " *"))


def sequence_lines(widths: Sequence[int]) -> int:
    """How many lines stand above labels that mirror them, or fill one line. 0 if none do."""
    half = len(widths) // 2
    if widths[:half] == widths[half:]:
        return half
    return len(widths) - 1 if len(widths) > 2 and 2 * widths[-1] == sum(widths) else 0


def ends_in_labels(lines: Sequence[str], options: Options) -> bool | None:
    """Whether the second half of a record's lines are labels. None if it could be either way."""
    if len(lines) < 2:
        return False
    widths = [len(line.rstrip()) for line in lines]
    if (half := sequence_lines(widths)) > 1:
        found = _are_labels("".join(lines[:half]), "".join(lines[half:]), options)
        if found is not False:  # no wrapped sequence has a short line in its middle
            return found or widths[half - 1] < widths[0] or None
    # Labels that are a few too many or too few are still no residues.
    if min(abs(len(lines[1]) - widths[0]), abs(widths[1] - widths[0])) * 10 > widths[0]:
        return False
    found = _are_labels(lines[0], lines[1], options)
    return found if len(lines) == 2 else None if found else False


def _are_labels(sequence: str, line: str, options: Options) -> bool | None:
    sequence, text = (each.upper().translate(_BLANKS) for each in (sequence, line))
    symbols, marks, declared = set(sequence), set(text), options.declared_labels
    wanted = options.inputs[0] if options.inputs else None
    if wanted and wanted.kind in ("symbol", "listed"):
        own = set(map(str.upper, wanted.alphabet)) or symbols
        return bool(marks - own) and marks <= declared and not symbols <= declared
    if not marks or not any(map(str.isalpha, symbols)) or any(map(str.isdigit, symbols)):
        return False
    if not any(map(str.isalpha, marks)):
        return True
    if symbols | marks <= _BASES:
        return None if marks <= declared and not symbols <= declared else False
    known = marks <= declared | _USUAL and not symbols <= declared | _USUAL
    in_runs = len(text) > 3 and 2 * sum(map(eq, text, text[1:])) >= len(text) - 1
    if len(line) < _ENOUGH:
        if known and marks <= declared:
            return (in_runs and len(line) > 4) or None
        return None if in_runs and (known or not marks & symbols) else False
    if len(text) < _ENOUGH // 2 and not (known and in_runs):  # the last residues of an alignment
        return None if len(line) % 10 and len(line) == len(sequence) > len(text) > 1 else False
    if known or (in_runs and len(line) % 10):  # lines are wrapped at a round width
        return True
    return None if in_runs or 2 * len(marks) < len(symbols) - 4 else False


def doubt(place: str) -> DataError:
    return DataError(
        f"{place}: the lines under the sequence could be its labels or more of it; give "
        "--data-format labelled-fasta if they are labels, or --data-format fasta if not"
    )
