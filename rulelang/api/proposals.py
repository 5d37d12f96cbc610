"""The one condition that best tells a class from the rest, for a first theory.

Conditions are ranked by their correlation with the class (MCC). By accuracy, none would beat
silence for a class that is rare, since most rows that it picked would be of the others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.api.theory import parse
from rulelang.data import Batch, Numbers, Symbols
from rulelang.data.timeline import in_time_order, times_of
from rulelang.program import Program
from rulelang.program.limits import INPUT_DIGITS, TIME_PLACES
from rulelang.syntax.printer import is_writable, symbol_text

KNOWN = "is known"
_MOST_SYMBOLS = 8
_REACH = 100
"""How far from an anchor a rule's symbol is looked for."""
_SPARSE = 0.2
"""With more than this share of its cells missing, an input's last reading is tried too."""
_NEARLY = 0.9
"""A plainer condition is preferred if it has this share of the other's correlation."""
_SURE, _STRONG = 4, 0.5
"""A correlation counts if it is so many times its standard error, or else so large."""
_DURATIONS = {
    f"{count}{unit}": count * seconds
    for unit, seconds, counts in [
        ("ms", 0.001, (1, 10, 100)),
        ("s", 1, (1, 5, 10, 30)),
        ("min", 60, (1, 5, 10, 30)),
        ("h", 3_600, (1, 3, 6, 12, 24)),
        ("d", 86_400, (7, 30, 90, 365)),
    ]
    for count in counts
}


class Subject(NamedTuple):
    """What a condition may test, with its cell for each label."""

    name: str
    cells: Symbols | Numbers
    formula: str = ""
    """If it is no input, the expression of the value that the theory must define for it."""


class FirstRule(NamedTuple):
    subject: Subject
    test: str
    """Such as `in {A, C}`, `>` if there is a cutoff, or `KNOWN`."""
    cutoff: Decimal | None
    correlation: float
    recall: float
    precision: float


def spans_of_time(program: Program, sample: Batch) -> tuple[str, str] | None:
    """A duration of a few rows and one of a few hundred, if there is a time input."""
    if not program.time:
        return None
    steps = np.diff(times_of(in_time_order(sample, program), program.time))
    step = float(np.median(steps[steps > 0])) / 10**TIME_PLACES if (steps > 0).any() else 1
    short, long = (
        min(_DURATIONS, key=lambda each: abs(np.log(_DURATIONS[each] / (rows * step))))
        for rows in (6, 400)
    )
    return short, long


def subjects(program: Program, sample: Batch, declared: Sequence[str]) -> list[Subject]:
    """The inputs, and values made from them. `declared` has the `input` statements."""
    sources = [each for each in program.inputs if not each.is_time]
    found = [Subject(each.name, sample.columns[each.name]) for each in sources]
    if program.anchor is not None:
        here, shortest = program.anchor - 1, int(sample.lengths.min())
        return [
            Subject(f"{name}@{at - here}", cells[sample.offsets[:-1] + at])
            for name, cells, _ in found
            for at in range(max(here - _REACH, 0), min(here + _REACH, shortest))
        ]
    # Where a label stands in its record is an accident of how the data were collected.
    found = [each for each in found if not _counts_rows(each.cells, sample)] or found
    return [*found, *_values(found, spans_of_time(program, sample), sample, declared)]


def _counts_rows(cells: Symbols | Numbers, sample: Batch) -> bool:
    if not isinstance(cells, Numbers) or not cells.known.all():
        return False
    steps = np.delete(np.diff(cells.units, prepend=0), sample.offsets[:-1][sample.lengths > 0])
    return len(steps) >= 20 and steps.min() == steps.max() > 0


def _values(
    inputs: Sequence[Subject], spans: tuple[str, str] | None, sample: Batch, declared: Sequence[str]
) -> Iterator[Subject]:
    wanted = []
    for name, cells, _ in inputs:
        if not isinstance(cells, Numbers):
            continue
        if cells.known.mean() < 1 - _SPARSE:
            wanted.append((f"last-{name}", f"last({name})", cells.places))
        elif spans:
            level, usual = (f"mean(within {span}: {name})" for span in spans)
            wanted.append((f"{name}-level", level, cells.places))
            wanted.append((f"{name}-change", f"{level} - {usual}", cells.places))
    if not wanted:
        return
    # No input has a name of this form.
    probes = {f"probe_{at}": each for at, each in enumerate(wanted)}
    lines = [f"value {probe} = {formula}." for probe, (_, formula, _) in probes.items()]
    shown = parse("\n".join([*declared, *lines])).predict(sample, show=list(probes)).shown
    for probe, (name, formula, places) in probes.items():
        numbers, most = np.asarray(shown[probe]), 10**INPUT_DIGITS
        # Rounded up, a number is above a cutoff exactly where it was before.
        units = np.ceil(np.round(np.nan_to_num(numbers) * 10**places, 3)).clip(-most, most)
        yield Subject(name, Numbers(units.astype(np.int64), ~np.isnan(numbers), places), formula)


def proposal(
    among: Sequence[Subject], is_class: NDArray[np.bool_], labelled: NDArray[np.bool_]
) -> FirstRule | None:
    """None if no condition does better than chance would."""
    found = [each for subject in among if (each := _best(subject, is_class, labelled))]
    best = max(
        found,
        key=lambda each: each.correlation * (_NEARLY if each.subject.formula else 1),
        default=None,
    )
    least = min(_SURE / np.sqrt(max(labelled.sum(), 1)), _STRONG)
    return best if best and best.correlation >= least else None


def _best(
    subject: Subject, is_class: NDArray[np.bool_], labelled: NDArray[np.bool_]
) -> FirstRule | None:
    cells, wanted, total = subject.cells, int(is_class.sum()), int(labelled.sum())

    def chosen(
        hits: NDArray[Any], picked: NDArray[Any], write: Callable[[int], tuple[str, Any]]
    ) -> FirstRule | None:
        if not len(hits) or not 0 < wanted < total:
            return None
        spread = np.sqrt(picked * (total - picked) * float(wanted * (total - wanted)))
        figures = (hits * total - picked * wanted) / np.maximum(spread, 1)
        at = int(figures.argmax())
        shares = hits[at] / wanted, hits[at] / max(picked[at], 1)
        return FirstRule(subject, *write(at), figures[at], *shares)

    if isinstance(cells, Symbols):
        hits, picked = (np.bincount(cells.codes, each) for each in (is_class, labelled))
        surplus = (hits - picked * wanted / max(total, 1)) / np.sqrt(np.maximum(picked, 1))
        order = np.argsort(-surplus, kind="stable")[: 4 * _MOST_SYMBOLS].tolist()
        order = [c for c in order if hits[c] > 1 and is_writable(cells.vocabulary[c])]
        members = [symbol_text(cells.vocabulary[code]) for code in order[:_MOST_SYMBOLS]]
        return chosen(
            np.cumsum(hits[order[:_MOST_SYMBOLS]]),
            np.cumsum(picked[order[:_MOST_SYMBOLS]]),
            lambda at: (
                f"in {{{', '.join(members[: at + 1])}}}" if at else f"= {members[0]}",
                None,
            ),
        )
    values, codes = np.unique(cells.units[cells.known], return_inverse=True)
    below = [np.cumsum(np.bincount(codes, each[cells.known])) for each in (is_class, labelled)]

    def cut(at: int) -> tuple[str, Decimal]:
        is_above, at = divmod(at, len(values) - 1)
        cutoff = _roundest(int(values[at]), int(values[at + 1])).scaleb(-cells.places).normalize()
        return ">" if is_above else "<=", cutoff

    hits, picked = (np.append(each[:-1], each[-1:] - each[:-1]) for each in below)
    best = chosen(hits, picked, cut)
    # That a reading was taken at all may say as much as its size, which a cutoff would hide.
    taken = chosen(below[0][-1:], below[1][-1:], lambda _: (KNOWN, None))
    is_enough = taken and best and taken.correlation >= _NEARLY * best.correlation
    return taken if is_enough or not best else best


def _roundest(low: int, high: int) -> Decimal:
    """A number with few digits near the middle, from `low` up to but not including `high`."""
    middles = (round((low + high) // 2, -digits) for digits in range(20, 0, -1))
    return Decimal(next((each for each in middles if low < each < high), low))
