"""Observed labels: laid along their sequences, and mapped to a theory's classes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal, InvalidOperation

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Symbols, Texts
from rulelang.data.sequences import GAPS, characters, code_points, listed, quoted
from rulelang.errors import DataError, counted
from rulelang.program import Program

UNLABELLED = "?"
_UNKNOWN = -2
_BLANKS = ("NA", "NaN", "#N/A", "<NA>")
"""How R and others write an empty cell. Each is unlabelled, unless a class lists it."""
_TRUTH = {"true": "1", "false": "0"}


def with_labels(batch: Batch, texts: Texts, written: Texts | None = None) -> Batch:
    """The batch with a string of labels along each record, whose sequences were `written` so."""
    texts = texts.packed()
    points, offsets = code_points(texts.data, texts.offsets)
    if np.array_equal(offsets, batch.offsets):
        labels = characters(points)
    else:
        along = (_along(batch, record, text, written) for record, text in enumerate(texts.tolist()))
        labels = Symbols.of(label for record in along for label in record)
    # DSSP writes a space for a residue with no structure.
    if " " in labels.vocabulary:
        labels = Symbols.of("-" if each == " " else each for each in labels.vocabulary)[
            labels.codes
        ]
    return replace(batch, labels=labels)


def _along(batch: Batch, record: int, text: str, written: Texts | None) -> str | list[str]:
    length = int(batch.offsets[record + 1] - batch.offsets[record])
    words = text.replace(",", " ").split()
    for labels in (text, joined := "".join(words), words):
        if len(labels) == length:
            return labels
    if joined in ("", UNLABELLED, *_BLANKS):
        return UNLABELLED * length
    if written and len(sequence := written.text(record)) == len(text):
        # Labels that are aligned with the gaps and the final stop go with them.
        pairs = zip(sequence.rstrip(GAPS).removesuffix("*"), text, strict=False)
        if len(aligned := [label for symbol, label in pairs if symbol not in GAPS]) == length:
            return aligned
    if not written and len(ungapped := "".join(c for c in joined if c not in GAPS)) == length:
        return ungapped
    raise mismatch(batch.record_place(record), length, len(text.strip()))


def mismatch(place: str, symbols: int, labels: int) -> DataError:
    return DataError(f"{place} has {counted(symbols, 'symbol')} but {counted(labels, 'label')}")


def observed(batch: Batch, program: Program) -> NDArray[np.int16] | None:
    """The class number of each observed label, or -1 where there is none.

    With an anchor there is one for each record. None if there are no labels, or no classes.
    """
    if not program.classes:
        return None
    if program.anchor is not None and (labels := batch.record_labels) is not None:
        classes = class_numbers(labels.vocabulary, program).take(labels.codes)
        if len(unknown := np.flatnonzero(classes == _UNKNOWN)):
            raise _unknown(batch.record_place(int(unknown[0])), labels[unknown[:1]], program)
        return classes
    if (labels := batch.labels) is None:
        if batch.record_labels is None or not len(batch):
            return None
        label = batch.record_labels[:1].tolist()[0]
        raise DataError(
            f"{batch.record_place(0)} has {counted(int(batch.lengths[0]), 'symbol')} but its label "
            f"{quoted(label)} has {len(label)}; one label for a whole record needs an `anchor`"
        )
    positions = None
    if program.anchor is not None:
        positions = batch.offsets[:-1] + program.anchor - 1
        if len(short := np.flatnonzero(positions >= batch.offsets[1:])):
            place = batch.record_place(int(short[0]))
            raise DataError(f"{place} is too short for the anchor at {program.anchor}")
        labels = labels[positions]
    classes = class_numbers(labels.vocabulary, program).take(labels.codes)
    if len(classes) and classes.min() == _UNKNOWN:
        at = int(classes.argmin())
        place = batch.place(at if positions is None else int(positions[at]))
        raise _unknown(place, labels[at : at + 1], program)
    return classes


def run_along(labels: Iterable[str], lengths: Iterable[int], program: Program | None) -> bool:
    """Whether these are strings of labels, one for each position, and not one for each record.

    A class's own label is a whole record's, though it may happen to be as long as the sequence.
    """
    fitting = tuple(text for text, n in zip(labels, lengths, strict=False) if len(text) == n > 1)
    if program is None:
        return any(len(text) > 2 for text in fitting)
    listed_only = tuple(replace(each, takes_others=False) for each in program.classes)
    return _UNKNOWN in class_numbers(fitting, replace(program, classes=listed_only))


def class_numbers(labels: tuple[str, ...], program: Program) -> NDArray[np.int16]:
    """Each label's class: -1 for `?`, and less than that for a label of no class."""
    classes = list(enumerate(program.classes))
    exact = {label: number for number, each in classes for label in each.labels}
    loose = {_loosely(blank): -1 for blank in _BLANKS}
    loose |= {_loosely(each.name): number for number, each in classes}
    loose |= {_loosely(label): number for label, number in reversed(exact.items())}
    rest = next((number for number, each in classes if each.takes_others), _UNKNOWN)
    loose = {_loosely(label): -1 for label in program.unlabelled} | loose
    exact = dict.fromkeys((UNLABELLED, "", *program.unlabelled), -1) | exact
    numbers = [exact.get(label, loose.get(_loosely(label), rest)) for label in labels]
    return np.array(numbers, np.int16)


def _loosely(label: str) -> str | Decimal:
    """What a label is whatever its letter case, and however a spreadsheet writes its number."""
    label = label.strip().casefold()
    try:
        number = Decimal(_TRUTH.get(label, label).replace(",", "."))
    except InvalidOperation:
        return label
    return number if number.is_finite() else label


def _unknown(place: str, label: Symbols, program: Program) -> DataError:
    known = listed((label for each in program.classes for label in each.labels), most=30)
    return DataError(
        f"{place}: the label {quoted(label.tolist()[0])} is in no class (they have {known}); "
        "add it to a `class` or `unlabelled` line, or take all that are left "
        "with `class rest = others.`"
    )
