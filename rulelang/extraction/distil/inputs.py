"""What learned rules may read: the symbols, the numbers, and what the user's theory derives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Symbols
from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction.repair.conditions import common_symbols, movable_predicates
from rulelang.extraction.repair.sensitivity import named_values
from rulelang.extraction.targets import Floats, Indices, Targets
from rulelang.program import LABEL, Input, Program
from rulelang.program.nodes import Lookup
from rulelang.program.reach import dependents

_SYMBOLS = 48
"""A learned table has entries for this many of an input's commonest symbols."""
_RARE = 1e-3
_DERIVED = 10
"""The most predicates, values and tables of the user's that are read, besides the classes."""


class Signal(NamedTuple):
    """A number is read as `(name - centre) / unit`, and as 0 where it is missing.

    A `state` depends on the label, so it can be read only at the position itself.
    """

    kind: Literal["truth", "state", "number", "table"]
    name: str
    centre: float = 0.0
    unit: float = 1.0
    source: str = ""
    """The input that a table is looked up on."""


class Alphabet(NamedTuple):
    source: Input
    words: list[str]


class Signals:
    """The targets' records in one stream, with `gap` positions of padding around each.

    `rows` gives their values as: 1 inside a record; each of `signals`; then for each alphabet,
    whether this is padding, and whether it is each of the words.
    """

    def __init__(self, theory: BaseTheory, targets: Targets, gap: int) -> None:
        program, classes = theory.program, theory.program.classes
        batch = targets.batch
        records = np.repeat(np.arange(len(batch)), batch.lengths)
        places = np.arange(batch.positions) + gap * (records + 1)
        self.length = int(places[-1]) + gap + 1
        self.at = places[targets.at]
        self.worth = np.zeros((self.length, targets.worth.shape[1]), np.float32)
        self.worth[self.at] = targets.worth

        self.alphabets: list[Alphabet] = []
        self._codes: list[NDArray[Any]] = []
        found: list[tuple[Signal, Floats, float]] = []
        for source in program.inputs:
            if source.is_time:  # A rule about the date would fit these records and no others.
                continue
            if isinstance(column := batch.columns[source.name], Symbols):
                words, codes = common_symbols(targets, source, _SYMBOLS, _RARE)
                self.alphabets.append(Alphabet(source, words))
                self._codes.append(np.zeros(self.length, np.uint8))
                self._codes[-1][places] = np.where(codes, codes, _SYMBOLS + 1)
            else:
                values = np.where(column.known, column.units / 10**column.places, np.nan)
                found += _number(source.name, values)
        if theory.rules:
            derived = _derived(theory, targets, named_values(theory, targets))
            derived.sort(
                key=lambda each: -_relevance(each[0], each[1][targets.at], targets, program)
            )
            found += derived[: _DERIVED + len(classes)]

        self.signals = [signal for signal, _, _ in found]
        names = [signal.name for signal in self.signals]
        self.verdicts = [[1 + names.index(c.name)] if c.name in names else [] for c in classes]
        """For each class, the row of its written rules, if they ever hold."""
        self._values = np.zeros((self.length, 1 + len(found)), np.float16)
        self._values[:, 1:] = [edge for _, _, edge in found]
        self._values[places, 0] = 1
        for k, (_, values, _) in enumerate(found, 1):
            self._values[places, k] = np.clip(values, -1e3, 1e3)
        self.count = 1 + len(found) + sum(len(each.words) + 1 for each in self.alphabets)

    def rows(self, at: Indices, out: Floats) -> None:
        row = self._values.shape[1]
        out[:row] = self._values.take(at, axis=0, mode="clip").T
        for alphabet, codes in zip(self.alphabets, self._codes, strict=True):
            each = np.arange(len(alphabet.words) + 1, dtype=np.uint8)
            out[row : row + len(each)] = codes.take(at, mode="clip") == each[:, None]
            row += len(each)


def _number(name: str, values: Floats) -> list[tuple[Signal, Floats, float]]:
    given = values[~np.isnan(values)]
    if not len(given) or not (unit := float(given.std())):
        return []
    centre = round(float(given.mean()), 1 - int(np.floor(np.log10(unit))))
    return [(Signal("number", name, centre, unit), np.nan_to_num(values - centre) / unit, 0.0)]


def _derived(
    theory: BaseTheory, targets: Targets, known: Mapping[str, NDArray[Any]]
) -> list[tuple[Signal, Floats, float]]:
    """The user's own things, each with its values and its value past the ends."""
    program, looped = theory.program, dependents(theory.program, LABEL)
    found: list[tuple[Signal, Floats, float]] = []
    for name in movable_predicates(theory):
        if known[name].any() and not known[name].all():
            found.append((Signal("state" if name in looped else "truth", name), known[name], 0.0))
    for name, value in program.values.items():
        # A quotient cannot stand in a window.
        if name in known and name not in looped and not value.denominator:
            found += _number(name, known[name])
    leaves = (leaf for d in program.definitions.values() for leaf in d.leaves)
    tables = {
        (x.table.name, x.input): x.table
        for x in leaves
        if isinstance(x, Lookup) and x.table.is_written
    }
    for (name, source), table in tables.items():
        column = targets.batch.columns[source]
        assert isinstance(column, Symbols)
        values = np.array([float(table.entry(s).value) for s in column.vocabulary])[column.codes]
        if unit := float(values.std()):
            signal = Signal("table", name, 0.0, unit, source)
            found.append((signal, values / unit, float(table.pad.value) / unit))
    return found


def _relevance(signal: Signal, values: Floats, targets: Targets, program: Program) -> float:
    """How much of the classes' worth it explains. The classes' own predicates come first."""
    step = max(1, len(values) // 100_000)
    values, worth = values[::step] - values[::step].mean(), targets.worth[::step]
    explained = np.square(values @ worth).sum() / (values @ values + 1e-9) / len(values)
    return float(explained) + any(each.name == signal.name for each in program.classes)
