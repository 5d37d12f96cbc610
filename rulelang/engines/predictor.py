"""What a theory and a model have in common: both label records."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelang.data import Batch, bind
from rulelang.engines.contract import PROBABILITIES, SCORE, Results, as_decimals, magnitude
from rulelang.errors import DataError, RulelangError, did_you_mean
from rulelang.program import LABEL, Program
from rulelang.program.definitions import CHANCES, RECORD_SCORE
from rulelang.results.path_names import figures, on_path
from rulelang.results.prediction import Decimals, Prediction, Shown


class Predictor(ABC):
    program: Program
    name: str

    @abstractmethod
    def predict_blocks(
        self,
        blocks: Iterable[Batch],
        *,
        show: Sequence[str] = (),
        engine: str = "auto",
        threads: int | None = None,
    ) -> Iterator[Prediction]:
        """Label a stream of blocks. Each position comes out once, as soon as it is settled.

        blocks: consecutive batches, as `read_blocks` gives them. They may cut a record anywhere.
        show, engine, threads: as for `predict`.
        """

    def feature_blocks(
        self, blocks: Iterable[Batch], show: Sequence[str], **running: Any
    ) -> Iterator[Prediction]:
        """As `predict_blocks`, with the program's `feature_columns` shown too."""
        return self.predict_blocks(blocks, show=[*show, *self.program.feature_columns], **running)

    def predict(
        self,
        data: Any,
        *,
        show: Sequence[str] = (),
        engine: str = "auto",
        threads: int | None = None,
    ) -> Prediction:
        """Label every position of some records.

        data: a string, a list of them, records from `read`, arrays or a data frame.
        show: the names of predicates and values to keep beside the labels.
        engine: "auto", "reference" or "native". All give the same answers.
        threads: how many to use; by default, one for each core.
        """
        batch = replace(bind(data, self.program.inputs, theory=self), unfinished=False)
        found = self.predict_blocks([batch], show=show, engine=engine, threads=threads)
        return Prediction.concat(list(found))


class Request:
    """The names that a user asked to see, and the definitions that give them."""

    def __init__(self, program: Program, show: Sequence[str]) -> None:
        self._program = program
        self._of_path = _shown_of_path(program)
        names = [show] if isinstance(show, str) else show
        asked = dict.fromkeys(names or (() if program.classes else program.outputs))
        self.parts = tuple(part for name in asked for part in self.parts_of(name))
        """The definitions of the shown names."""
        self.names = tuple(name for name in asked if self._of_path.get(name) != PROBABILITIES)
        """Those that have a column among a prediction's `shown`."""
        self._openings = {name: key for name, key in program.openings.items() if name in asked}
        self.wanted = (*[LABEL] * bool(program.classes), *self.parts, *self._openings.values())

    def parts_of(self, name: str) -> list[str]:
        program = self._program
        if name in self._of_path:
            return [self._of_path[name]]
        if name in program.values:
            return program.values[name].parts
        if name not in program.predicates and name not in program.feature_columns:
            known = [*program.predicates, *program.values, *self._of_path]
            hint = did_you_mean(name, known) or f"it has {', '.join(known[:20]) or 'none'}"
            raise RulelangError(f"the theory has no predicate or value `{name}`: {hint}")
        return [name]

    def prediction(self, batch: Batch, results: Results) -> Prediction:
        """The prediction that results make: those at the anchors alone, if there is an anchor."""
        shown = {name: self._shown(name, results) for name in self.names}
        labels, chances = results.get(LABEL), results.get(PROBABILITIES)
        openings = {name: results[key] for name, key in self._openings.items()}
        return Prediction(self._program, batch, labels, shown, chances, openings)

    def _shown(self, name: str, results: Results) -> Shown:
        if self._of_path.get(name) == SCORE and (grammar := self._program.grammar):
            fits = results[LABEL] < len(self._program.classes)
            score = results[SCORE]
            score = score if isinstance(score, Decimals) else Decimals(score, grammar.unit)
            return Decimals(score.numerator * fits, score.denominator, fits, grammar.unit)
        if name not in self._program.values:
            return np.asarray(results[self._of_path.get(name, name)])
        _, divisor, denominator, known = self._program.values[name]
        top, present = self._number(name, results), results[known] if known else None
        if not denominator:
            usual = divisor * 10 ** self._program.definitions[name].body.extent.scale
            return Decimals(top.numerator, divisor * top.denominator, present, usual)
        bottom = self._number(denominator, results)
        above = _times(top.numerator, int(bottom.denominator))
        return Decimals(above, _times(bottom.numerator, divisor * int(top.denominator)), present)

    def _number(self, name: str, results: Results) -> Decimals:
        return as_decimals(results[name], self._program.definitions[name].body.extent.scale)


def _times(units: Any, factor: int) -> Any:
    if factor == 1:
        return units
    largest = max(magnitude(units), 1)
    return (units if largest * factor < 1 << 63 else units.astype(object)) * factor


def _shown_of_path(program: Program) -> dict[str, str]:
    """What a grammar adds to the names that can be shown. A part is shown where the path is."""
    keys = {CHANCES: PROBABILITIES, RECORD_SCORE: SCORE}
    tests = {name: program.label_tests[name] for name in on_path(program)}
    return {name: keys[name] for name in figures(program)} | tests


def anchors(batch: Batch, anchor: int) -> Any:
    """Where each record's anchor lies in the batch's columns."""
    check_lengths(batch, anchor)
    return batch.offsets[:-1] + (anchor - 1)


def check_lengths(batch: Batch, anchor: int) -> None:
    if (lengths := batch.lengths).min(initial=anchor) < anchor:
        short = int(np.argmax(lengths < anchor))
        place, length = batch.record_place(short), lengths[short]
        raise DataError(f"{place} has {length} positions, too few for the anchor at {anchor}")
