"""What a theory or a model says of a batch. Making one costs nothing; its views are lazy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rulelang.data.annotation import has_features
from rulelang.data.batch import Batch, Index, Symbols
from rulelang.data.interleaving import rejoined
from rulelang.errors import RulelangError, did_you_mean
from rulelang.program import Program
from rulelang.program.definitions import CHANCES
from rulelang.results.path_names import NO_PATH, is_number, showable

if TYPE_CHECKING:
    from rulelang.results.episodes import Episode
    from rulelang.results.feature_finder import Found
    from rulelang.results.mentions import Mention
    from rulelang.results.scoring import Score
    from rulelang.results.spans import Stretch


@dataclass(frozen=True, eq=False)
class Decimals:
    """Exact values: `numerator / denominator` where `known`, and missing elsewhere."""

    numerator: NDArray[Any]
    denominator: int | NDArray[Any] = 1
    known: NDArray[np.bool_] | None = None
    usual: int | None = field(default=None, repr=False)
    """The constant denominator where the data have no further digits. It sets how thirds print."""

    @classmethod
    def concat(cls, parts: Sequence[Decimals]) -> Decimals:
        """Consecutive parts of one value as one."""
        denominator, known, usual = parts[0].denominator, parts[0].known, parts[0].usual
        if isinstance(denominator, np.ndarray):
            denominator = np.concatenate([part.denominator for part in parts])
        elif any(part.denominator != denominator for part in parts):
            # Some parts of a stream may have more decimal places.
            finest = max(int(part.denominator) for part in parts)
            tops = (p.numerator.astype(object) * (finest // int(p.denominator)) for p in parts)
            parts = [cls(top, finest, part.known) for top, part in zip(tops, parts, strict=True)]
            denominator = finest
        if known is not None:
            known = np.concatenate([part.present for part in parts])
        return cls(np.concatenate([part.numerator for part in parts]), denominator, known, usual)

    def __len__(self) -> int:
        return len(self.numerator)

    def __getitem__(self, index: Index) -> Decimals:
        below = self.denominator
        return Decimals(
            self.numerator[index],
            below[index] if isinstance(below, np.ndarray) else below,
            None if self.known is None else self.known[index],
            self.usual,
        )

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.ones(len(self), np.bool_) if self.known is None else self.known

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """The values as floats, with NaN for the missing."""
        below = np.where(self.present, np.asarray(self.denominator, np.float64), np.nan)
        return np.asarray(self.numerator.astype(np.float64) / below, dtype)

    def tolist(self) -> list[Fraction | None]:
        below = np.broadcast_to(np.asarray(self.denominator), len(self))
        cells = zip(self.numerator.tolist(), below.tolist(), self.present.tolist(), strict=True)
        return [Fraction(int(top), int(bottom)) if known else None for top, bottom, known in cells]


Shown = NDArray[np.bool_] | Decimals


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """The answers for a bound batch, in rows: one per position, or one per record with an anchor.

    `codes` holds each row's class number, in declared order, and is None for a theory with no
    class. `shown` holds the predicates and exact values that were asked for. A model also gives
    `probabilities`, with a column per class, and so does a grammar if they are shown. Where no path
    through a grammar fits a record, its codes are the number of classes and its probabilities 0.
    """

    program: Program
    batch: Batch
    codes: NDArray[np.uint8] | None
    shown: Mapping[str, Shown] = field(default_factory=dict)
    probabilities: NDArray[np.floating[Any]] | None = None
    openings: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    """For each shown phrase whose uses can touch, the rows at which one starts."""
    found: Found | None = None
    """The features that this block completes, if they were searched for."""

    @classmethod
    def concat(cls, parts: Sequence[Prediction]) -> Prediction:
        """One prediction from `parts`, which are consecutive predictions of one stream."""
        if len(parts) == 1:
            return parts[0]
        if parts[0].batch.earlier is not None and parts[0].program.anchor is None:
            whole = cls._end_to_end(parts)
            return whole.picked(*rejoined(whole.batch))
        return cls._end_to_end(parts)

    @classmethod
    def _end_to_end(cls, parts: Sequence[Prediction]) -> Prediction:
        return cls(
            parts[0].program,
            Batch.concat([part.batch for part in parts]),
            _joined([part.codes for part in parts]),
            {name: _joined([part.shown[name] for part in parts]) for name in parts[0].shown},
            _joined([part.probabilities for part in parts]),
            {name: _joined([part.openings[name] for part in parts]) for name in parts[0].openings},
        )

    def __len__(self) -> int:
        """The number of records."""
        return len(self.batch)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes, in declared order."""
        return tuple(each.name for each in self.program.classes)

    @property
    def class_labels(self) -> tuple[str, ...]:
        """The label that is printed for each class; with a grammar, then `?` for no path."""
        labels = tuple(each.labels[0] for each in self.program.classes)
        return (*labels, NO_PATH) if self.program.grammar or len(self.unfit_records()) else labels

    @property
    def unfit(self) -> list[str]:
        """The names of the records that no path through a grammar fits. Their labels are `?`."""
        return [self.batch.name(record) for record in self.unfit_records().tolist()]

    def unfit_records(self) -> NDArray[np.intp]:
        """The numbers of those records in the batch, from 0."""
        if self.codes is None or self.codes.max(initial=0) < len(self.program.classes):
            return np.zeros(0, np.intp)
        filled = np.flatnonzero(np.diff(self.offsets))
        return filled.compress(self.codes[self.offsets[filled]] == len(self.program.classes))

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Record i has the rows `offsets[i]` up to `offsets[i + 1]`."""
        return self.batch.offsets if self.program.anchor is None else np.arange(len(self) + 1)

    @property
    def rows(self) -> int:
        """How many rows there are."""
        return int(self.offsets[-1])

    @property
    def index(self) -> Index:
        """Where the rows lie in the batch's columns."""
        anchor = self.program.anchor
        return slice(None) if anchor is None else self.batch.offsets[:-1] + (anchor - 1)

    @property
    def order(self) -> Index:
        """The index that puts `codes`, `shown` and `probabilities` in the order of the table."""
        return self.batch.order if self.program.anchor is None else slice(None)

    def places(self, rows: Index = slice(None)) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each row's record in the batch, from 0, and its position in that record, from 1.

        rows: a slice or an array of row numbers; by default, all.
        """
        if isinstance(rows, np.ndarray) and self.program.anchor is None:
            records = np.searchsorted(self.offsets, rows, "right") - 1
            before = self.batch.before(records)
            return records, rows - self.offsets[records] + before + 1
        sizes = np.diff(self.offsets)
        records = np.repeat(np.arange(len(self)), sizes)
        if self.program.anchor is not None:
            return records[rows], np.full(len(self), self.program.anchor)[rows]
        positions = np.arange(1, self.rows + 1)
        positions -= np.repeat(self.offsets[:-1] - self.batch.before(np.arange(len(self))), sizes)
        return records[rows], positions[rows]

    @cached_property
    def names(self) -> list[str]:
        """Each record's name."""
        return self.batch.names

    @cached_property
    def labels(self) -> list[Any]:
        """Each record's labels: a string if all labels are one character, else a list.

        With an anchor, each record has one label.
        """
        codes, labels = self.class_codes(), self.class_labels
        flat: Sequence[str]
        if self.program.anchor is None and all(len(label) == 1 for label in labels):
            flat = Symbols(codes, labels).text()
        else:
            flat = np.array(labels, object).take(codes).tolist()
        if self.program.anchor is not None:
            return list(flat)
        return [flat[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def class_codes(self) -> NDArray[np.uint8]:
        """`codes`, for a use that cannot do without classes."""
        if self.codes is None:
            raise RulelangError(
                "the theory has no `class`, so it gives no labels; it shows "
                + (", ".join(f"`{name}`" for name in self.shown) or "nothing")
            )
        return self.codes

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A shown predicate's truth at each row, or a shown value as floats (NaN if missing).

        The rows are in the table's order, even where its records were interleaved.
        """
        return self._column(name)[self.order]

    def _column(self, name: str) -> NDArray[Any]:
        if name in self.shown:
            return np.asarray(self.shown[name])
        if not isinstance(name, str):
            raise TypeError("a Prediction is indexed by a shown name; records are in `.labels`")
        if name == CHANCES and self.probabilities is not None:
            return self.probabilities
        known = showable(self.program)
        if name in known:
            raise RulelangError(f"`{name}` was not kept: predict with show=[{name!r}]")
        raise RulelangError(f"the theory has no `{name}`. {did_you_mean(name, known)}".strip())

    def holds(self, name: str) -> NDArray[np.bool_]:
        """Whether each row is labelled with the class `name`, or has that shown predicate true.

        name: also a shown part or phrase, or `?` for the rows of records that no path fits.
        """
        if name in (labels := (*self.classes, NO_PATH)):
            return np.equal(self.class_codes(), labels.index(name))
        if is_number(self.program, name):
            raise RulelangError(f"`{name}` is a value; only a class or a predicate can hold")
        return self._column(name)

    def pieces(self, rows: int) -> Iterator[Prediction]:
        """This prediction as a stream of blocks, each of at most `rows` rows."""
        if self.rows > rows:
            for start in range(0, self.rows, rows):
                yield self.between(start, min(start + rows, self.rows))
        elif len(self):
            yield self

    def between(self, start: int, stop: int) -> Prediction:
        """Rows `start` up to `stop` as a block of their own, sharing this one's memory.

        An empty record goes with the row after it, and those at the end with the last row.
        """
        if self.program.anchor is not None:
            batch = self.batch.records(start, stop)
        else:
            first, end = np.searchsorted(self.offsets[:-1], [start, stop]).tolist()
            first -= bool(self.offsets[first] > start)
            batch = self.batch.records(first, len(self) if stop == self.rows else end)
            base = int(self.offsets[first])
            if stop - base < batch.positions:
                batch = batch.cut(stop - base)[0]
            if start > base:
                batch = _without_first(batch, start - base)
        return self.picked(batch, slice(start, stop))

    def records(self, start: int, stop: int) -> Prediction:
        """Records `start` up to `stop`, counted from 0, sharing this prediction's memory."""
        rows = slice(self.offsets[start], self.offsets[stop])
        return self.picked(self.batch.records(start, stop), rows)

    def picked(self, batch: Batch, rows: Index) -> Prediction:
        """Some of its rows, as the prediction for `batch`, which has those."""
        return Prediction(
            self.program,
            batch,
            None if self.codes is None else self.codes[rows],
            {name: column[rows] for name, column in self.shown.items()},
            None if self.probabilities is None else self.probabilities[rows],
            {name: column[rows] for name, column in self.openings.items()},
        )

    def score(self) -> Score:
        """How the labels compare with the observed ones."""
        from rulelang.results.scoring import score

        if self.batch.labels is None and self.found is None and has_features(self.batch):
            raise RulelangError("records with known features are scored by `theory.score(records)`")
        return score([self])

    def spans(self, *names: str) -> list[Stretch]:
        """The unbroken runs of some classes or predicates, in the order in which they start.

        names: classes, types of BIO chunk, or shown predicates, parts or phrases; by default,
            every class or type.
        """
        from rulelang.results.spans import stretches

        return stretches(self, names)

    def mentions(self, *names: str) -> list[Mention]:
        """The `spans` of raw text, each with its text and where that starts and ends.

        names: as for `spans`.
        """
        from rulelang.results.spans import mentions

        return mentions(self, names)

    def episodes(self, *names: str) -> list[Episode]:
        """The unbroken stretches of time in which some classes or predicates hold.

        names: classes or shown predicates; by default, every class but the theory's `default`.
        """
        from rulelang.results.episodes import EpisodeFinder, alarms_of

        finder = EpisodeFinder(self.program, names or alarms_of(self.program, list(self.shown)))
        return [*finder.add(self), *finder.ongoing()]

    def to_frame(self, library: str = "pandas") -> Any:
        """The columns of the TSV format, as a data frame of `library`: "pandas" or "polars"."""
        from rulelang.results.writers.frames import frame

        return frame(self, library)

    def __repr__(self) -> str:
        from rulelang.results.writers.notebook import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from rulelang.results.writers.notebook import html

        return html(self)


def _joined(parts: Sequence[Any]) -> Any:
    if parts[0] is None:
        return None
    return Decimals.concat(parts) if isinstance(parts[0], Decimals) else np.concatenate(parts)


def _without_first(batch: Batch, positions: int) -> Batch:
    """The batch without that many positions of its first record."""
    part = batch._select(
        slice(None), slice(positions, None), np.maximum(batch.offsets - positions, 0)
    )
    return replace(part, first_position=batch.first_position + positions)
