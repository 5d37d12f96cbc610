"""What all formats share: a stream is written a page at a time, and a page knows its place."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, offsets_of
from rulelang.errors import RulelangError, did_you_mean
from rulelang.program import Program
from rulelang.program.definitions import CHANCES
from rulelang.results.path_names import NO_PATH, is_number, on_path
from rulelang.results.prediction import Prediction
from rulelang.results.spans import ChunkFinder
from rulelang.results.writers.fields import Cells, Field, among, joined

_SPACES = bytes(byte for byte in range(128) if chr(byte).isspace())


@dataclass(frozen=True)
class Layout:
    """What to write of a program's predictions, whatever the format."""

    program: Program
    shown: tuple[str, ...] = ()
    """The predicates and values to write beside the label."""
    where: tuple[str, ...] = ()
    """If any, only the rows where one of these classes or predicates holds."""
    strands: bool = False
    """Whether the stream is one from `both_strands`."""
    colour: bool = False
    delimiter: str | None = None
    """For the table format, if not the table's own."""
    probabilities: bool = False
    """Whether a grammar's probabilities were asked for."""

    @property
    def numbers(self) -> list[str]:
        """What is shown that is no truth value."""
        numbers = [name for name in self.shown if is_number(self.program, name)]
        return numbers + [CHANCES] * self.probabilities

    def needed(self) -> list[str]:
        """The names that a predictor must show. In `where`, a class stands for its label."""
        program, chunks = self.program, ChunkFinder.of(self.program)
        labels = [each.name for each in program.classes]
        truths = [*program.predicates, *on_path(program)]
        known = [*truths, *labels, *(chunks.types if chunks else ()), *[NO_PATH] * bool(labels)]
        for name in self.where:
            if name in program.values:
                raise RulelangError(
                    f"`{name}` is a value: define a predicate, such as `high :- {name} > 1.`"
                )
            if is_number(program, name):
                raise RulelangError(f"`{name}` is not true or false: it goes with --show")
            if name not in known:
                hint = did_you_mean(name, known)
                raise RulelangError(
                    f"the theory has no class or predicate `{name}`. {hint}".strip()
                )
        predicates = [n for n in self.where if n in truths and n not in labels]
        return list(dict.fromkeys([*self.shown, *predicates, *self.numbers]))

    def kept(self, result: Prediction) -> NDArray[np.bool_]:
        """Whether one of `where` holds at each row."""
        chunks, kept = ChunkFinder.of(result.program), np.zeros(result.rows, np.bool_)
        for name in self.where:
            if chunks and name in chunks.types and name not in result.shown:
                kept |= chunks.inside(name, result.class_codes())
            else:
                kept |= result.holds(name)
        return kept


@dataclass(frozen=True, eq=False)
class Page:
    """A block of predictions that is small enough to write at once.

    `mirror` is 0 for a record on the plus strand, and its length plus 1 on the minus strand.
    """

    result: Prediction
    mirror: NDArray[np.int64] | None = None
    chosen: NDArray[np.int64] | None = None
    """Where records are interleaved, the positions to write, in their order."""

    @cached_property
    def headers(self) -> Cells:
        """Each record's header, on one line."""
        headers = headers_of(self.result.batch)
        if headers.data.min(initial=32) < 32:
            data = np.where(among(headers.data, b"\r\n"), np.uint8(32), headers.data)
            headers = Cells(data, headers.starts, headers.lengths)
        return headers

    @cached_property
    def names(self) -> Cells:
        """`Batch.name` of each record."""
        if self.result.batch.named:
            return headers_of(self.result.batch)
        headers = self.headers
        gaps = np.append(np.flatnonzero(among(headers.data, _SPACES)), len(headers.data))
        ends = gaps[np.searchsorted(gaps, headers.starts)]
        names = Cells(
            headers.data, headers.starts, np.minimum(ends - headers.starts, headers.lengths)
        )
        odd = (names.lengths == 0) | (names.count(headers.data >= 128) > 0)
        if not odd.any():
            return names
        return names.patched(
            odd, Cells.of(map(self.result.batch.name, np.flatnonzero(odd).tolist()))
        )

    @cached_property
    def begins(self) -> NDArray[np.bool_]:
        """Whether each record's first position is on this page."""
        return np.arange(len(self.result)) >= bool(self.result.batch.first_position)

    @cached_property
    def ends(self) -> NDArray[np.bool_]:
        return np.arange(len(self.result)) < len(self.result) - self.result.batch.unfinished

    def opening(self, *parts: Cells | bytes) -> list[Cells]:
        """Parts for `joined` that stand before each record's first position."""
        return [self._each(part).only(self.begins) for part in parts]

    def closing(self, *parts: Cells | bytes) -> list[Cells]:
        return [self._each(part).only(self.ends) for part in parts]

    def _each(self, part: Cells | bytes) -> Cells:
        return Cells.repeated(part, len(self.result)) if isinstance(part, bytes) else part

    def by_record(self, rows: Cells) -> Cells:
        """The cells of each record's rows as one, given cells that lie end to end."""
        return Cells.between(rows.data, offsets_of(rows.lengths)[self.result.offsets])

    def titles(self, suffix: bytes = b"") -> list[Cells]:
        """Parts for each record's `>` line. The suffix, and `/rc` if reversed, follow its name."""
        if not suffix and self.mirror is None:
            return self.opening(b">", self.headers, b"\n")
        headers, named = self.headers, self.names.starts == self.headers.starts
        cut = np.where(named, self.names.lengths, headers.lengths)
        name = Cells(headers.data, headers.starts, cut)
        rest = Cells(headers.data, headers.starts + cut, headers.lengths - cut)
        strand = [] if self.mirror is None else [self._each(b"/rc").only(self.mirror > 0)]
        return self.opening(b">", name, *strand, suffix, rest, b"\n")

    def forward(
        self, records: NDArray[np.int64], positions: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Positions of these records, counted along the plus strand."""
        return positions if self.mirror is None else np.abs(self.mirror[records] - positions)


def headers_of(batch: Batch) -> Cells:
    """Each record's header, or else its number."""
    headers = Cells.repeated(b"", len(batch))
    if batch.headers is not None:
        headers = Cells.between(batch.headers.data, batch.headers.offsets)
    if not len(blank := np.flatnonzero(headers.lengths == 0)):
        return headers
    numbers = joined(len(blank), [blank + batch.first_record + 1])
    return headers.patched(headers.lengths == 0, numbers)


class Writer:
    """Writes a stream of predictions. The bytes do not depend on where the stream was cut."""

    name: ClassVar[str]
    filters: ClassVar[bool] = False
    """Whether the format can leave rows out."""
    has_probabilities: ClassVar[bool] = False
    """Whether it prints them, or a confidence, unasked."""
    has_rows: bool = False
    """Whether it has a line for each position, which lets records be interleaved."""
    page_cells = 1 << 20
    line_length = 1
    """A record is only cut into pages at a multiple of this."""

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        if layout.where and not self.filters:
            raise RulelangError(
                f"the {self.name} format has every position, so it takes no --where: "
                "use tsv for rows, or bed for spans"
            )
        self.file, self.layout = file, layout
        self.heading: Any = None
        """What the last heading stands for: all that a writer keeps from record to record."""
        self.assumes = False
        """Whether to take the first heading as written already, by the writer of earlier parts."""
        self.assumed: Any = None
        self._held: list[Prediction] = []
        self._last_length = 0
        # Spelling a number takes several working arrays, so it counts for several cells.
        program = layout.program
        numbers = sum(each.kind == "number" for each in program.inputs)
        numbers += len(layout.numbers)
        cells = 3 + len(program.inputs) + len(layout.shown) + 4 * numbers
        self.page_rows = max(self.page_cells // cells, 1024)

    def write(self, result: Prediction) -> None:
        if self.has_rows and not isinstance(order := result.batch.order, slice):
            for chosen in self._in_order(result, order):
                self.write_page(Page(result, chosen=chosen))
            return
        for piece in result.pieces(self._page_rows(result)):
            for part in self._whole_lines(piece):
                self.write_page(Page(part, self._mirror(part.batch)))

    def _in_order(self, result: Prediction, order: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        """The positions of each page of interleaved records."""
        if self.layout.where:
            kept = self.layout.kept(result)
            anchored = result.program.anchor is not None
            order = order[(kept.repeat(result.batch.lengths) if anchored else kept)[order]]
        size = Writer._page_rows(self, result)
        return [order[start : start + size] for start in range(0, len(order) or 1, size)]

    def write_page(self, page: Page) -> None:
        raise NotImplementedError

    def head(self, heading: Any, text: bytes) -> None:
        """Write the text, unless this is the heading that stands above already."""
        if self.heading is None and self.assumes:
            self.assumed = heading
        elif heading != self.heading:
            self.file.write(text)
        self.heading = heading

    def put(self, count: int, parts: Iterable[Field]) -> None:
        self.file.write(joined(count, list(parts)).data.data)

    def _page_rows(self, result: Prediction) -> int:
        """Fewer than usual with probabilities, or where long names would stand in every line."""
        rows, headers = self.page_rows, result.batch.headers
        if result.probabilities is not None:
            rows = max(rows // (1 + len(result.classes)), 1024)
        if self.filters and headers and np.diff(headers.offsets).max() > 64:
            rows = min(rows, 1 + (1 << 24) // int(Page(result).names.lengths.max()))
        return rows

    def _whole_lines(self, piece: Prediction) -> list[Prediction]:
        piece, self._held = Prediction.concat([*self._held, piece]), []
        over = int(piece.offsets[-1] - piece.offsets[-2]) % self.line_length
        if not (piece.batch.unfinished and over):
            return [piece]
        last = piece.records(len(piece) - 1, len(piece))
        self._held = [last.between(last.rows - over, last.rows)]
        parts = [piece.records(0, len(piece) - 1)] * (len(piece) > 1)
        return [*parts, last.between(0, last.rows - over)] if last.rows > over else parts

    def _mirror(self, batch: Batch) -> NDArray[np.int64] | None:
        if not self.layout.strands:
            return None
        lengths = batch.lengths
        lengths[0] += batch.first_position
        before = np.append(self._last_length, lengths)
        self._last_length = int(before[-1 - batch.unfinished])
        return np.where((batch.first_record + np.arange(len(batch))) % 2, before[:-1] + 1, 0)
