"""The record, the position and the names that a user asks about."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from numbers import Integral

from rulelang.data.batch import Batch
from rulelang.engines.predictor import anchors
from rulelang.errors import DataError, RulelangError, counted
from rulelang.explain.wording import printable
from rulelang.program import LABEL, Program
from rulelang.results.path_names import on_path

_MOST_COMPARED = 50_000
"""Of how many names the nearest to a mistyped one is sought."""


def record_in(blocks: Iterable[Batch], wanted: str | int | None) -> Batch:
    """The record with that name, or else that number from 1. `#3` is always a number.

    Only that record is held, however long the stream.
    """
    text = "#1" if wanted is None else f"#{wanted}" if isinstance(wanted, Integral) else str(wanted)
    digits = text.removeprefix("#")
    number = int(digits) if digits.isdecimal() and len(digits) < 20 else None
    pieces: dict[int, list[Batch]] = {}
    named: dict[int, None] = {}
    headings, count = [], 0
    for block in blocks:
        first = count + 1 - bool(block.first_position)
        count = first + len(block) - 1
        here = [] if isinstance(wanted, Integral | None) else _named(block, text)
        named |= dict.fromkeys(first + each for each in here)
        for each in {number, next(iter(named), None)}:
            if each is not None and first <= each <= count:
                pieces.setdefault(each, []).append(block.records(each - first, each - first + 1))
        if first <= _MOST_COMPARED:
            headings.append(replace(block, columns={}, labels=None, rows=None))
    if len(named) > 1:
        numbers = ", ".join(f"`#{each}`" for each in islice(named, 5))
        raise DataError(
            f"{len(named)} records are named `{text}`: give its number, one of {numbers}"
        )
    found = pieces.get(next(iter(named), number or 0))
    if found and (wanted is not None or count == 1):
        return replace(Batch.concat(found), unfinished=False)
    if not count:
        raise DataError("the data have no records")
    names = list(dict.fromkeys(islice(_names(headings), _MOST_COMPARED)))
    hint = f"the data have {counted(count, 'record')}: {_some(names[:5], count)}"
    if wanted is None:
        raise DataError(f"say which record: {hint}")
    nearest = "" if number is not None else _nearest(text, names)
    raise DataError(f"there is no record `{printable(str(wanted))}`: {nearest or hint}")


def _named(block: Batch, name: str) -> list[int]:
    """The records of the block that have this name."""
    if block.headers is None:
        return []
    headers, found = block.headers.packed(), []
    data, sought = headers.data.tobytes(), name.encode(errors="replace")
    at = data.find(sought) if sought else -1
    while at >= 0:
        record = int(headers.offsets.searchsorted(at, "right")) - 1
        found += [record] * (block.name(record) == name)
        at = data.find(sought, int(headers.offsets[record + 1]))
    return found


def _names(blocks: Iterable[Batch]) -> Iterator[str]:
    return (block.name(record) for block in blocks for record in range(len(block)))


def _some(names: Sequence[str], count: int) -> str:
    return ", ".join(f"`{printable(name)}`" for name in names) + ", ..." * (count > len(names))


def _nearest(word: str, known: Sequence[str]) -> str:
    """Names that hold the word come first: a UniProt name holds its accession."""
    holding = [name for name in known if word and word.casefold() in name.casefold()]
    nearest = sorted(holding, key=len)[:3] or get_close_matches(word, known)
    return f"did you mean {' or '.join(f'`{printable(n)}`' for n in nearest)}?" if nearest else ""


def position_in(record: Batch, position: int | None, program: Program) -> int:
    """A position from 1, by default the anchor, as one from 0."""
    place, length = printable(record.record_place(0)), record.positions
    if program.anchor:
        anchors(record, program.anchor)
    if not length:
        raise DataError(f"{place} is empty")
    if position is None and not program.anchor:
        raise DataError(f"say which position: {place} has positions 1 to {length}")
    position = program.anchor if position is None else position
    if not isinstance(position, Integral) or not 1 <= int(position) <= length:
        raise DataError(f"{place} has no position {position!r}: its positions are 1 to {length}")
    return int(position) - 1


def subjects(why: str | Sequence[str] | None, program: Program) -> list[str]:
    """What to explain: by default the label, or the outputs of a theory that has no class."""
    names = [why] if isinstance(why, str) else list(why or ())
    known = [LABEL] * bool(program.classes) + [*program.predicates, *program.values]
    if program.grammar:
        known = list(dict.fromkeys([*known, *(c.name for c in program.classes), *on_path(program)]))
    for name in names:
        if name not in known:
            labelled = [each.name for each in program.classes if name in each.labels]
            hint = _nearest(labelled[0] if labelled else name, labelled or known)
            hint = hint or f"it has {_some(known[:20], len(known)) or 'none'}"
            raise RulelangError(f"the theory has no predicate or value `{printable(name)}`: {hint}")
    if not known:
        raise RulelangError("the theory has no class, rule or value to explain")
    return names or ([LABEL] if program.classes else list(program.outputs or known))
