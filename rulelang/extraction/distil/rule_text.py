"""A trained student as rules: round numbers, and names that say what each row stands for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import chain, count

import numpy as np

from rulelang.extraction.distil.means import Mean
from rulelang.extraction.distil.rounding import RoundedTerm, Rounding
from rulelang.extraction.distil.student import (
    CUES,
    INSIDE,
    STRENGTHS,
    TABLES,
    VOTES,
    WINDOWS,
    Student,
)
from rulelang.extraction.editing import comment
from rulelang.syntax.layout import WIDTH
from rulelang.syntax.printer import symbol_text

_RESERVED = {"not", "or", "and", "of", "in", "by", "pad", "label", "others", "input", "output"}
_RESERVED |= {"sum", "min", "max", "any", "all", "abs", "run", "set", "mean", "test", "value"}
_HEADINGS = {
    TABLES: "Learned scales, each named for the symbols that it rates highest.",
    WINDOWS: "Windows, each named for what it reads and for where most of its weight lies.",
    CUES: "Cues, each named for the class that it speaks for most.",
    VOTES: "Votes add up the evidence at one position, for the strengths to weigh over a window.",
    STRENGTHS: "What the written rules conclude (`-by-rule`) is one term of each strength.",
}


class Wording:
    """`taken` are the names in use. `aliases` has the new names of the user's predicates."""

    def __init__(
        self,
        student: Student,
        rounding: Rounding,
        classes: Sequence[str],
        taken: Iterable[str],
        aliases: Mapping[str, str],
    ) -> None:
        self._student, self._classes, self._taken = student, classes, {*taken, *_RESERVED}
        self._index = self._fresh("k")
        signals = student.signals
        self._signals = dict(enumerate(signals.signals, 1))
        self.names = {row: aliases.get(s.name, s.name) for row, s in self._signals.items()}
        self._sources = {row: s.source for row, s in self._signals.items() if s.kind == "table"}
        self._words: dict[int, tuple[str, str | None]] = {}
        for alphabet in signals.alphabets:
            for word in [None, *alphabet.words]:
                self._words[1 + len(self._signals) + len(self._words)] = alphabet.source.name, word
        self._units, self._terms, self._spreads = rounding.units, rounding.terms, student.spreads()
        self._favours = self._favoured()
        self._live = self._read_rows()
        for kind in range(STRENGTHS):
            self.names |= {row: self._name(kind, row) for row in self._rows(kind)}

    def _rows(self, kind: int) -> list[int]:
        return [row for row in self._student.layers[kind] if row in self._live]

    def overflowing(self) -> list[int]:
        """The windows and cues that need a second line."""
        rows = [(kind, row) for kind in (WINDOWS, CUES) for row in self._rows(kind)]
        return [row for kind, row in rows if "\n" in self._statement(kind, row)]

    @property
    def counts(self) -> dict[int, int]:
        return {kind: len(self._rows(kind)) for kind in range(STRENGTHS)}

    def text(self, brief: bool, means: Mapping[int, Mean] = {}) -> str:
        """If `brief`, with no comments or blank lines."""
        paragraphs = []
        for kind in range(STRENGTHS):
            rows = sorted(self._rows(kind), key=self._order)
            if lines := [self._statement(kind, row) for row in rows]:
                paragraphs.append(lines if brief else [comment(_HEADINGS[kind]), *lines])
        strengths = enumerate(self._student.layers[STRENGTHS])
        last = [self._strength(self._classes[k], row, means.get(k)) for k, row in strengths]
        if self._student.verdicts().any() and not brief:
            last.insert(0, comment(_HEADINGS[STRENGTHS]))
        facts = _filled("", [f"{name}." for name in self._classes], stop="")
        remark = "  % every class holds, so the strongest gives the label"
        last.append(facts + remark * (len(facts + remark) <= WIDTH))
        return ("\n" if brief else "\n\n").join(map("\n".join, [*paragraphs, last])) + "\n"

    @property
    def votes(self) -> list[str]:
        return [self.names[row] for row in self._rows(VOTES)]

    def _strength(self, name: str, row: int, mean: Mean | None) -> str:
        parts, bias = self._sum(row), self._bias(row)
        if mean:
            first, *rest = _unsigned(list(map(_times, mean.weights, self.votes)))
            parts += [f"+ run(not pad: mean {first}", *rest]
            parts[-1] += ")"
            bias += round(Decimal(mean.shift), max(0, -int(bias.as_tuple().exponent)))
        parts += [f"{'+' if bias > 0 else '-'} {abs(bias):f}"] if bias else []
        return _filled(f"strength {name} = ", parts)

    def _bias(self, row: int) -> Decimal:
        return sum((term.weight for term in self._terms[row] if term.source == INSIDE), Decimal(0))

    def _order(self, row: int) -> list[str]:
        return [part.zfill(3) if part.isdigit() else part for part in self.names[row].split("-")]

    def _read_rows(self) -> set[int]:
        live = set(self._student.layers[STRENGTHS])
        for row in sorted(self._terms, reverse=True):
            live.update(source for _, source, _ in self._terms[row] if row in live)
        return live

    def _favoured(self) -> np.ndarray:
        """How much a rise in each row raises each class, against their mean."""
        student = self._student
        effects = np.zeros((len(self._units), len(self._classes)))
        effects[student.layers[STRENGTHS]] = np.eye(len(self._classes))
        for (row, source, _), weight in zip(
            student.links[::-1], student.weights[::-1], strict=True
        ):
            effects[source] += weight * effects[row]
        return np.asarray(effects - effects.mean(axis=1, keepdims=True))

    def _fresh(self, name: str, numbered: bool = False) -> str:
        names = chain([name] * (not numbered), (f"{name}-{k}" for k in count(2 - numbered)))
        name = next(each for each in names if each not in self._taken)
        self._taken.add(name)
        return name

    def _name(self, kind: int, row: int) -> str:
        terms = self._terms[row]
        if kind == TABLES:
            self._sources[row] = self._words[terms[0][1]][0]
            ranked = [(w, self._words[source][1]) for w, source, _ in sorted(terms, reverse=True)]
            words = [re.sub("[^a-z]", "", word.lower()) for w, word in ranked if word and w > 0]
            words = [word for word in words if word][:3]
            short = all(len(word) == 1 for word in words)
            return self._fresh(("".join(words) if short else "-".join(words[:2])) or "scale")
        if kind == WINDOWS:
            return self._fresh(f"{self.names[terms[0][1]]}-{_lie(terms)}")
        favours = self._favours[row] * np.sign(self._units[row])
        favoured = self._classes[int(favours.argmax())]
        if kind == CUES:
            return self._fresh(favoured, numbered=True)
        return self._fresh(f"for-{favoured}")

    def _statement(self, kind: int, row: int) -> str:
        name, terms = self.names[row], self._terms[row]
        if kind == TABLES:
            words = [(self._words[source][1], w) for w, source, _ in sorted(terms, reverse=True)]
            pairs = [f"{'pad' if word is None else symbol_text(word)}: {w:f}," for word, w in words]
            pairs.sort(key=lambda pair: pair.startswith("pad:"))
            return _filled(f"table {name} = {{", [*pairs[:-1], pairs[-1][:-1] + "}"])
        if kind == WINDOWS:
            return _filled(f"value {name} = ", self._window(terms))
        if kind == VOTES:
            return _filled(f"value {name} = ", self._sum(row))
        return _filled(f"{name} :- ", [*self._sum(row), f"> {0 - self._bias(row):f}"])

    def _window(self, terms: Sequence[RoundedTerm]) -> list[str]:
        source, index = terms[0][1], self._index
        read = f"{self.names[source]}@{index}"
        if source in self._sources and len(self._student.signals.alphabets) > 1:
            read = f"{self.names[source]}({self._sources[source]}@{index})"
        elif source in self._signals and (centre := self._signals[source].centre):
            read += f" {'-' if centre > 0 else '+'} {Decimal(repr(abs(centre))).normalize():f}"
        parts = [f"{offset}: {weight:f}," for weight, _, offset in terms]
        parts[-1] = f"{parts[-1][:-1]}}}: {read})"
        return [f"sum({index} in {{{parts[0]}", *parts[1:]]

    def _sum(self, row: int) -> list[str]:
        """A row's sum without its bias, largest first, in parts between which a line may break."""
        sources: dict[int, list[RoundedTerm]] = {}
        for term in self._terms[row]:
            sources.setdefault(term[1], []).append(term)

        def size(source: int) -> float:
            weight = float(sum(abs(term[0]) for term in sources[source]))
            spread = float(self._spreads[source] / abs(self._units[source]))
            return (source != INSIDE) * weight * spread

        parts: list[str] = []
        for source in sorted(sources, key=size, reverse=True):
            weight, _, offset = sources[source][0]
            if len(sources[source]) > 1 or offset:
                first, *rest = self._window(sources[source])
                parts += [f"+ {first}", *rest]
            elif source != INSIDE:
                parts.append(_times(weight, self.names[source]))
        return _unsigned(parts or ["+ 0"])


def _times(weight: Decimal, name: str) -> str:
    return f"{'+' if weight > 0 else '-'} " + f"{abs(weight):f} * " * (abs(weight) != 1) + name


def _unsigned(parts: Sequence[str]) -> list[str]:
    """The parts of a sum, with the first one's sign written as a number's is."""
    return [parts[0][2:] if parts[0][0] == "+" else f"-{parts[0][2:]}", *parts[1:]]


def _lie(terms: Sequence[RoundedTerm]) -> str:
    """Where a window's weight lies."""
    weights, offsets = np.array([(float(w), offset) for w, _, offset in terms]).T
    shares = np.square(weights) / np.square(weights).sum()
    middle = shares @ offsets
    if abs(middle) > 1.2:
        return "left" if middle < 0 else "right"
    if abs(weights.sum()) < 0.4 * np.abs(weights).sum():
        return "wave"
    return "here" if shares[offsets == 0].sum() > 0.6 else "near"


def _filled(opening: str, parts: Sequence[str], stop: str = ".") -> str:
    lines = [opening + parts[0]]
    for k, part in enumerate(parts[1:], 2):
        if len(lines[-1]) + 1 + len(part) + len(stop) * (k == len(parts)) > WIDTH:
            lines.append(" " * min(len(opening), 4) + part)
        else:
            lines[-1] += f" {part}"
    return "\n".join(lines) + stop
