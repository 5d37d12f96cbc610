"""PSIPRED's two formats. Each holds one protein, so each record gets a first line of its own."""

from __future__ import annotations

from typing import IO

import numpy as np

from rulelang.data.batch import Symbols
from rulelang.errors import RulelangError
from rulelang.program.alphabets import LETTERS
from rulelang.results.path_names import NO_PATH
from rulelang.results.writers.fields import Bytes, Cells, Field, Words, joined, spelled
from rulelang.results.writers.numerals import spaced
from rulelang.results.writers.page_columns import printable
from rulelang.results.writers.paging import Layout, Page, Writer
from rulelang.results.writers.text_view import LINE, Stanzas, confidence

_STATES = "CHE"
_RESIDUES = "".join(LETTERS).replace("*", "X").encode()


class _PsipredWriter(Writer):
    has_probabilities = True

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        program = layout.program
        self._states = "".join(
            next((label for label in map(str.upper, each.labels) if label in list(_STATES)), "?")
            for each in program.classes
        )
        proteins = [each.name for each in program.inputs if each.kind == "protein"]
        if sorted(self._states) != sorted(_STATES) or not proteins or program.anchor is not None:
            raise RulelangError(
                f"the {self.name} format is for a protein theory with no anchor and "
                "three classes, labelled H, E and C"
            )
        if layout.shown:
            raise RulelangError(f"the {self.name} format has no place for --show")
        self._input = proteins[0]

    def letters(self, page: Page) -> tuple[Bytes, Bytes]:
        """The residue and the state at each row."""
        column = page.result.batch.columns[self._input]
        assert isinstance(column, Symbols)
        states = spelled(page.result.class_codes(), (self._states + NO_PATH).encode())
        return spelled(column.codes, _RESIDUES), states

    def title(self, page: Page, kind: bytes) -> list[Cells]:
        return page.opening(b"# PSIPRED %b (rulelang) " % kind, printable(page.names), b"\n")


class Ss2Writer(_PsipredWriter):
    """`%4d %c %c  %6.3f %6.3f %6.3f`: position, residue, state, and the scores of C, H and E."""

    name = "ss2"

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        self._scores = Cells.of(f" {each / 1000:6.3f}" for each in range(1001))

    def write_page(self, page: Page) -> None:
        result, (residues, states) = page.result, self.letters(page)
        fields: list[Field] = [spaced(result.places()[1], 4), b" ", residues[:, None], b" "]
        fields += [states[:, None], b" "]
        for number in map(self._states.index, _STATES):
            chance = result.codes == number
            if result.probabilities is not None:
                chance = result.probabilities[:, number]
            fields.append(Words(self._scores, np.rint(chance * 1000).astype(np.intp)))
        bodies = page.by_record(joined(result.rows, [*fields, b"\n"]))
        self.put(len(result), [*self.title(page, b"VFORMAT"), *page.opening(b"\n"), bodies])


class HorizWriter(_PsipredWriter):
    """Confidence, state and residue in lines of 60, over a ruler."""

    name = "horiz"
    line_length = LINE
    page_cells = 1 << 21

    def write_page(self, page: Page) -> None:
        stanzas, (residues, states) = Stanzas.of(page), self.letters(page)
        count = len(stanzas.records)
        marks = spaced((stanzas.before[:, None] + np.arange(10, LINE + 1, 10)).ravel(), 10)
        ruler = Cells(marks[:, -10:].ravel(), np.arange(count) * LINE, stanzas.lengths // 10 * 10)
        title = self.title(page, b"HFORMAT")
        parts = [each[stanzas.records].only(stanzas.before == 0) for each in title]
        parts += [stanzas.fixed(b"\nConf: "), stanzas.cut(confidence(page.result) + np.uint8(48))]
        parts += [stanzas.fixed(b"\nPred: "), stanzas.cut(states)]
        parts += [stanzas.fixed(b"\n  AA: "), stanzas.cut(residues)]
        self.put(count, [*parts, stanzas.fixed(b"\n      "), ruler, stanzas.fixed(b"\n\n")])
