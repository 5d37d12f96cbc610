"""Labelling a record while it arrives.

Each piece goes on from the last. A position is given out once, as soon as nothing that may follow
can change it, so the answers are those of `predict` on the whole record however it was cut.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from rulelang.data import Batch, bind
from rulelang.data.batch import offsets_of
from rulelang.data.binding import SAMPLE
from rulelang.errors import DataError
from rulelang.program import Input
from rulelang.results.prediction import Prediction

if TYPE_CHECKING:
    from rulelang.api.model import Model
    from rulelang.api.theory import Theory


class Live:
    """One stream of records, made by a theory's or a model's `stream`. Give each thread its own.

    `feed` and `end` give a Prediction of one record, with the positions that they settled, which
    may be none. With an anchor only `end` gives a record. `Prediction.concat` joins them.
    """

    def __init__(
        self,
        theory: Theory | Model,
        *,
        show: Sequence[str] = (),
        engine: str = "auto",
        threads: int | None = None,
        trust_alphabet: bool = False,
    ) -> None:
        self._inputs = theory.program.inputs
        self._new_feeder = partial(theory.feeder, show, engine, threads)
        self._checks_alphabet = not trust_alphabet and any(
            each.kind == "protein" for each in self._inputs
        )
        nothing = bind([], self._inputs)
        self._empty = replace(nothing, offsets=offsets_of([0]))
        if theory.program.anchor is None:
            nothing = replace(self._empty, unfinished=True)
        found = theory.predict(nothing, show=show, engine=engine, threads=threads)
        self._nothing = replace(found, batch=nothing)
        self._start(record=0)

    def _start(self, record: int) -> None:
        self._record, self._taken, self._given = record, 0, 0
        self._feed = self._new_feeder()
        self._sample: list[Batch] = []
        self._stop = ""

    @property
    def waiting(self) -> int:
        """How many positions have come in and are not yet settled."""
        return self._taken - self._given

    def feed(self, piece: Any) -> Prediction:
        """Take the next positions, and give those that are now settled.

        piece: anything that `predict` takes as one record, or one row. A row is a dict with a
            value for each input, or the value alone if there is one input.

        A piece that is refused changes nothing.
        """
        stop = ""
        if isinstance(piece, str) and self._inputs[0].kind == "protein":
            # A `*` is dropped only at the record's end, which is not known yet.
            text = (self._stop + piece).rstrip()
            piece, stop = (text[:-1], "*") if text.endswith("*") else (text, "")
            piece += "*" * piece.endswith("*")  # one for `bind` to drop
        block = self._bound(piece)
        if not block.positions:
            self._stop = stop or self._stop
            return self._settled(None)
        block = self._placed(block, self._taken, unfinished=True)
        if self._checks_alphabet and self._taken < SAMPLE:
            if self._taken + block.positions >= SAMPLE:
                self._check_alphabet([*self._sample, block])
            self._sample.append(block)
        found = self._feed(block)
        self._taken, self._stop = self._taken + block.positions, stop
        return self._settled(found)

    def end(self) -> Prediction:
        """End the record, and give its last positions. The next piece starts another."""
        try:
            if self._sample and self._taken < SAMPLE:
                self._check_alphabet(self._sample)
            return self._settled(self._feed(self._placed(self._empty, self._taken, False)))
        finally:
            self._start(self._record + 1)

    def follow(self, pieces: Iterable[Any]) -> Iterator[Prediction]:
        """`feed` each of `pieces`, giving the results that have rows, and then give `end`'s."""
        for piece in pieces:
            if (found := self.feed(piece)).rows:
                yield found
        yield self.end()

    def _bound(self, piece: Any) -> Batch:
        try:
            piece = as_columns(piece, self._inputs)
            block = bind(piece, self._inputs, trust_alphabet=True, label="")
        except DataError as error:
            raise DataError(f"in the piece after position {self._taken}: {error}") from None
        if len(block) > 1:
            raise DataError(
                f"a piece is part of one record, but this is {len(block)} records: "
                "feed each, and call `end` after it"
            )
        return block

    def _placed(self, block: Batch, position: int, unfinished: bool) -> Batch:
        return replace(
            block,
            headers=None,
            first_record=self._record,
            first_position=position,
            unfinished=unfinished,
        )

    def _settled(self, found: Prediction | None) -> Prediction:
        if found is None:
            batch = self._nothing.batch
            return replace(self._nothing, batch=self._placed(batch, self._given, batch.unfinished))
        self._given += found.batch.positions
        return found

    def _check_alphabet(self, blocks: Sequence[Batch]) -> None:
        """DNA is told from protein by the record's start, not by a piece."""
        start = replace(Batch.concat(blocks), bound_to=(), source="the stream", first_record=0)
        bind(start, self._inputs)


def as_columns(piece: Any, inputs: Sequence[Input]) -> Any:
    """One row, or the cells of the only input, as a dict of columns. All else is left as it is."""
    if isinstance(piece, Mapping):
        piece = {name: [cell] if _is_scalar(cell) else cell for name, cell in piece.items()}
    elif len(inputs) == 1 and not isinstance(piece, str | bytes):
        cells = [piece] if _is_scalar(piece) else piece
        if isinstance(cells, list | tuple) and all(map(_is_scalar, cells)):
            piece = {inputs[0].name: cells}
    return piece


def _is_scalar(cell: object) -> bool:
    return isinstance(cell, str) or not isinstance(cell, Sized | Iterable)
