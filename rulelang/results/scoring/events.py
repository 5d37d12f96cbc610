"""Scoring an alarm by events: how many it finds, how late, and how often it is false.

An *event* is a run of rows that were observed as a class, and an *episode* a run labelled with it.

    observed   . . E E E E . . . . . E E .        2 events, of which 1 is found, 1 row late
    labelled   . . . E . E E . . E . . . .        3 episodes, of which 1 is false
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.program import Program
from rulelang.program.alphabets import ALPHABETS
from rulelang.program.limits import TIME_PLACES
from rulelang.results.episodes import Timeline
from rulelang.results.prediction import Prediction
from rulelang.results.spans import ChunkFinder

_WHOLE = 1_000_000
"""Shares are added up as whole numbers of these parts, so that the order does not matter."""
_SECOND, _DAY = 10**TIME_PLACES, 86_400


def has_events(program: Program) -> bool:
    """Whether the theory reads a log: numbers or times, and neither a sequence nor phrases."""
    kinds = {each.kind for each in program.inputs}
    is_log = "number" in kinds and kinds.isdisjoint(ALPHABETS)
    return is_log and program.anchor is None and not ChunkFinder.of(program)


@dataclass(frozen=True)
class EventScore:
    """The counts for one class or for several. They add up."""

    events: int = 0
    found: int = 0
    """The events during which the alarm was on at some row."""
    false_episodes: int = 0
    """The episodes that touch no event."""
    promptness: int = 0
    """Over the events, the share of each one's rows that are from the first alarm on."""
    right_rows: int = 0
    labelled_rows: int = 0
    delays: Counter[int] = field(default_factory=Counter)
    """How many events were found after each delay: in microseconds, or else in rows."""
    watched: int = 0
    """The length of all records together, less their gaps, in the same units."""
    has_times: bool = False

    def plus(self, other: EventScore, sign: int = 1, watched: bool = True) -> EventScore:
        """With `sign` -1 it subtracts. Without `watched`, both are of the same records."""
        names = "events", "found", "false_episodes", "promptness", "right_rows", "labelled_rows"
        counts = {name: getattr(self, name) + sign * getattr(other, name) for name in names}
        return EventScore(
            **counts,
            delays=self.delays + other.delays if sign > 0 else self.delays - other.delays,
            watched=self.watched + sign * other.watched if watched else other.watched,
            has_times=other.has_times,
        )

    @classmethod
    def of_all(cls, classes: Iterable[EventScore]) -> EventScore:
        """Several classes of the same records, as one."""
        total = cls()
        for each in classes:
            total = total.plus(each, watched=False)
        return total

    @property
    def false_rate(self) -> float | None:
        """False episodes a day of each record or, with no time input, in 1,000 rows."""
        unit = _DAY * _SECOND if self.has_times else 1000
        return self.false_episodes * unit / self.watched if self.watched else None

    @property
    def delay(self) -> float | None:
        """The median from an event's start to its first alarm: in seconds, or else in rows."""
        if not self.found:
            return None
        delays = sorted(self.delays)
        passed = list(accumulate(map(self.delays.__getitem__, delays)))
        middle = np.searchsorted(passed, [(self.found - 1) // 2, self.found // 2], "right")
        return sum(delays[at] for at in middle.tolist()) / (2 * _SECOND if self.has_times else 2)

    @property
    def figure(self) -> float:
        """From 0 to 1: the harmonic mean of the events' promptness and the alarms' worth.

        Their worth is found / (found + false), times the share of their rows that lie in events.
        Without that share, an alarm that is always on would find everything and never be false.
        """
        if not self.found:
            return 0.0
        prompt = self.promptness / _WHOLE / self.events
        worth = self.found / (self.found + self.false_episodes)
        worth *= self.right_rows / self.labelled_rows
        return 2 * prompt * worth / (prompt + worth)

    def to_dict(self) -> dict[str, Any]:
        rate, delay = ("day", "seconds") if self.has_times else ("1000_rows", "rows")
        return {
            "events": self.events,
            "found": self.found,
            "false_episodes": self.false_episodes,
            f"false_per_{rate}": self.false_rate,
            f"median_delay_{delay}": self.delay,
            "figure": self.figure,
        }


class _Steps(NamedTuple):
    """Stretches of rows in which neither label changes. An unlabelled one has -1 for both."""

    observed: NDArray[Any]
    predicted: NDArray[Any]
    rows: NDArray[np.int64]
    times: NDArray[np.int64]
    """Of each one's first row."""
    begins: NDArray[np.bool_]
    """Whether it starts a record, or follows a gap."""

    @classmethod
    def of(
        cls, observed: NDArray[Any], predicted: NDArray[Any], times: Any, begins: NDArray[np.bool_]
    ) -> _Steps:
        predicted = np.where(observed < 0, -1, predicted.astype(np.int16))
        edges = begins | _changes(observed) | _changes(predicted)
        at = np.flatnonzero(edges)
        rows = np.diff(at, append=len(observed))
        return cls(observed[at], predicted[at], rows, times[at], begins[at])

    def scores(self, classes: int, has_times: bool = False) -> list[EventScore]:
        """For each class, of steps that are whole records."""
        is_right = (self.observed == self.predicted) & (self.observed >= 0)
        opens = self.begins | _changes(self.observed)
        events, owners = np.flatnonzero(opens), np.cumsum(opens) - 1
        found, firsts = np.unique(owners[is_right], return_index=True)
        firsts, starts = np.flatnonzero(is_right)[firsts], events[found]
        passed = np.append(0, np.cumsum(self.rows))
        ends = passed[np.append(events, len(opens))[found + 1]]
        prompt = _WHOLE * (ends - passed[firsts]) // (ends - passed[starts])
        delays = self.times[firsts] - self.times[starts]
        opens = self.begins | _changes(self.predicted)
        is_false = np.bincount(np.cumsum(opens) - 1, is_right) == 0
        false = self.predicted[opens][is_false]
        return [
            EventScore(
                int((self.observed[events] == each).sum()),
                int((own := self.observed[starts] == each).sum()),
                int((false == each).sum()),
                int(prompt[own].sum()),
                int(self.rows[is_right & (self.observed == each)].sum()),
                int(self.rows[self.predicted == each].sum()),
                Counter(delays[own].tolist()),
                has_times=has_times,
            )
            for each in range(classes)
        ]


def _changes(labels: NDArray[Any]) -> NDArray[np.bool_]:
    return np.append(True, labels[1:] != labels[:-1])[: len(labels)]


def event_figure(
    predicted: NDArray[Any], observed: NDArray[Any], offsets: Any, classes: int, quiet: int | None
) -> float:
    """`EventScore.figure` over every class but `quiet`, which by default is the commonest."""
    begins = np.zeros(len(observed) + 1, np.bool_)
    begins[offsets] = True
    if quiet is None:
        quiet = int(np.bincount(observed[observed >= 0], minlength=1).argmax())
    scores = _Steps.of(observed, predicted, np.arange(len(observed)), begins[:-1]).scores(classes)
    return EventScore.of_all(each for number, each in enumerate(scores) if number != quiet).figure


class EventCounter:
    """Give it each prediction of a stream in turn. `scores` has each class's, of whole records."""

    def __init__(self, program: Program) -> None:
        self._time = program.time
        self._scores = [EventScore(has_times=bool(self._time)) for _ in program.classes]
        self._held: list[_Steps] = []
        """Those of a record that is unfinished."""
        self._latest: int | None = None
        self._watched = 0

    def add(self, result: Prediction, observed: NDArray[Any]) -> None:
        line, batch = Timeline.of(result), result.batch
        begins, times = line.begins[:-1], line.times
        if batch.positions:
            steps = np.diff(times, prepend=times[0] if self._latest is None else self._latest)
            if self._latest is not None and batch.offsets[1]:
                gap = self._time and self._time.gap
                begins[0] = gap is not None and steps[0] > gap
            is_labelled = observed[line.order] >= 0
            watched = steps[is_labelled & ~begins].sum() if self._time else is_labelled.sum()
            self._watched += int(watched)
            codes = result.class_codes()[line.order]
            self._held.append(_Steps.of(observed[line.order], codes, times, begins))
        if not batch.unfinished or len(batch) > 1:
            self._latest = None
        if batch.unfinished and batch.lengths[-1]:
            self._latest = int(times[-1])
        if not batch.unfinished:
            self._count(whole=True)
        elif begins.any():
            self._count(whole=False)

    def _count(self, whole: bool) -> None:
        if not self._held:
            return
        steps = _Steps(*map(np.concatenate, zip(*self._held, strict=True)))
        end = len(steps.rows) if whole else int(np.flatnonzero(steps.begins)[-1])
        self._held = [] if whole else [_Steps._make(each[end:] for each in steps)]
        done = _Steps._make(each[:end] for each in steps)
        self.merge(done.scores(len(self._scores), bool(self._time)))

    @property
    def scores(self) -> list[EventScore]:
        """A record that is unfinished is taken to end here."""
        self._count(whole=True)
        watched = EventScore(watched=self._watched, has_times=bool(self._time))
        return [each.plus(watched) for each in self._scores]

    def merge(self, later: Iterable[EventScore]) -> None:
        self._scores = [a.plus(b) for a, b in zip(self._scores, later, strict=True)]
