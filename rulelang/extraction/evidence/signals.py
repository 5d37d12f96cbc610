"""What a term of evidence may read: symbols, the user's tables and conditions, and thresholds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import permutations
from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Numbers, Symbols
from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction import editing
from rulelang.extraction.repair.conditions import (
    at_text,
    common_symbols,
    movable_predicates,
    threshold_text,
)
from rulelang.extraction.repair.sensitivity import named_values
from rulelang.extraction.targets import Floats, Targets
from rulelang.program import LABEL, PATH
from rulelang.program.nodes import Lookup, Match
from rulelang.program.reach import dependents, reaches
from rulelang.syntax.durations import SECONDS
from rulelang.syntax.printer import symbol_text

_SYMBOLS = 2000
_NEAR, _WINDOW, _FARTHEST = 4, 8, 64
"""How far off a table may read, a window, and either of them round an anchor."""
_BY_A_PART = 2
"""Under a grammar, tables read this near and windows beyond, so that neither blurs the other."""
_SCALES, _ALPHABET = 8, 24
_MANY = 300
"""Means over a whole record are read only if so many records have labels."""
_LONG = 2_000
"""Longer records may be blocks that were cut from one, so nothing is learned from their ends."""
_WIDTHS = (4, 16, 64)
"""Of the windows whose means may be compared with a threshold."""
_QUANTILES = (0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.99)

PROTEIN_SCALES = """\
% How much more of each residue than of glycine is buried by folding, in tenths (Rose et al. 1985).
fixed table burial = {C: 1.9, F: 1.6, I: 1.6, V: 1.4, L: 1.3, M: 1.3, W: 1.3, H: 0.6, Y: 0.4,
                      A: 0.2, T: -0.2, S: -0.6, P: -0.8, R: -0.8, N: -0.9, D: -1, E: -1, Q: -1,
                      K: -2}.
fixed table charge = {K: 1, R: 1, D: -1, E: -1}."""
"""Offered beside the user's tables, in a theory that reads a protein and lacks these names."""


class Signal(NamedTuple):
    """Some columns, each to be given a number. `form` is its text, with `{}` for the numbers.

    `cells` gives a row for each of the `keys`, or else only codes into them, from 1.
    `sentence` says what a number means, with `{}` for what it is evidence of.
    """

    kind: Literal["table", "window", "condition"]
    name: str
    keys: Sequence[str]
    cells: Callable[[], NDArray[Any]]
    form: str
    sentence: str = ""
    offset: int = 0
    about: Literal["symbol", "scale", "pair", "product", "record", "state"] = "state"


class _Scale(NamedTuple):
    """One of the user's tables or sets, on an input."""

    name: str
    source: str
    form: str
    """Its text, with `{}` for an offset."""
    values: Floats
    """For each code of the input, and last for the padding."""


class Signals:
    """All that evidence may read in a theory, at the targets' rows and so far `ahead` of them.

    `names` has the new name of each predicate that will be renamed. `index` is a name not in use.
    """

    def __init__(
        self,
        theory: BaseTheory,
        targets: Targets,
        ahead: int | None,
        has_grammar: bool,
        index: str,
        names: Mapping[str, str],
    ) -> None:
        self._has_grammar, self._names = has_grammar, names
        self._theory, self._targets, self._index = theory, targets, index
        self._ahead = inf if ahead is None else ahead
        self._inputs = [each for each in theory.program.inputs if each.kind != "number"]
        records = np.count_nonzero(targets.totals(targets.observed >= 0))
        self._has_ends = not targets.anchor and np.median(targets.batch.lengths) <= _LONG
        self._has_means = ahead is None and self._has_ends and records >= _MANY
        self._codes = cache(self._shifted_codes)

    def __iter__(self) -> Iterator[Signal]:
        yield from self._tables()
        yield from self._windows()
        yield from self._conditions()

    def _offsets(self, most: int) -> range:
        back = on = most
        if anchor := self._targets.anchor:
            back, on = anchor - 1, int(np.median(self._targets.batch.lengths)) - anchor
        return range(-min(back, _FARTHEST), int(min(on, _FARTHEST, self._ahead)) + 1)

    def _shifted_codes(self, source: str, offset: int) -> NDArray[Any]:
        """-1 is the padding."""
        column, targets = self._targets.batch.columns[source], self._targets
        assert isinstance(column, Symbols)
        codes = column.codes.astype(np.min_scalar_type(-len(column.vocabulary)))
        return np.asarray(targets.shifted(codes, offset, -1, targets.at))

    def _tables(self) -> Iterator[Signal]:
        for source in self._inputs:
            words, codes = common_symbols(self._targets, source, _SYMBOLS)
            column = self._targets.batch.columns[source.name]
            assert isinstance(column, Symbols)
            places = np.zeros(len(column.vocabulary) + 1, np.int16)
            places[column.codes], places[-1] = codes, len(words) + 1
            keys = [*map(symbol_text, words), "pad"]
            for offset in self._offsets(_BY_A_PART if self._has_grammar else _NEAR):
                way = "minus" if offset < 0 else "plus"
                name = f"{way}-{abs(offset)}" if offset else "here"
                is_sole = len(self._inputs) == 1
                yield Signal(
                    "table",
                    name if is_sole else f"{source.name}-{name}",
                    keys,
                    partial(lambda p, s, k: p.take(self._codes(s, k)), places, source.name, offset),
                    "{}" + at_text(offset) if is_sole else f"{{}}({source.name}{at_text(offset)})",
                    f"What each {source.name} adds to {{}}, when it stands at the table's offset.",
                    offset,
                    "symbol",
                )
            if self._has_means and len(words) <= _ALPHABET:
                yield Signal(
                    "table",
                    "record" if is_sole else f"{source.name}-record",
                    keys[:-1],
                    partial(self._shares, places, source.name, len(words)),
                    "run(not pad: mean {})"
                    if is_sole
                    else f"run(not pad: mean {{}}({source.name}))",
                    f"What each {source.name} adds to {{}}, times its share of the whole record.",
                    _FARTHEST + 1,
                    "record",
                )

    def _shares(self, places: NDArray[Any], source: str, count: int) -> Floats:
        return self._means(places.take(self._codes(source, 0)) == np.arange(1, count + 1)[:, None])

    def _means(self, cells: NDArray[Any]) -> Floats:
        """Each row's mean over the record, at every position."""
        lengths = (batch := self._targets.batch).lengths[batch.lengths > 0]
        sums = np.add.reduceat(cells, np.cumsum(lengths) - lengths, axis=1, dtype=np.float32)
        return np.repeat(sums / lengths.astype(np.float32), lengths, axis=1)

    def _scales(self) -> Iterator[_Scale]:
        program, sole = self._theory.program, self._inputs[0].name if len(self._inputs) == 1 else ""
        leaves = [leaf for each in program.definitions.values() for leaf in each.leaves]
        readers = {x.table.name: x.input for x in leaves if isinstance(x, Lookup)}
        for name in [*program.tables, *program.sets]:
            source = readers.get(name, sole)
            if isinstance(column := self._targets.batch.columns.get(source), Symbols):
                symbols = [*column.vocabulary, None]
                if name in program.tables:
                    values = [float(program.tables[name].entry(each).value) for each in symbols]
                else:
                    values = list(map(Match(source, program.sets[name]).accepts, symbols))
                form = f"{name}{{}}" if sole else f"{name}({source}{{}})"
                yield _Scale(name, source, form, np.array(values, np.float32))

    def _windows(self) -> Iterator[Signal]:
        k, offsets = self._index, self._offsets(_WINDOW)
        scales = [each for each in self._scales() if np.ptp(each.values)][-_SCALES:]

        def signal(name: str, factor: _Scale | None, scale: _Scale, sentence: str) -> Signal:
            both = factor is scale and offsets[0] == -offsets[-1]
            ks = [j for j in offsets if not factor or j > 0 or (j < 0 and not both)]
            ks = [j for j in ks if factor or not self._has_grammar or abs(j) > _BY_A_PART]

            def at(scale: _Scale, offset: int) -> Floats:
                return scale.values.take(self._codes(scale.source, offset))

            def cells() -> Floats:
                rows = np.array(
                    [at(scale, j) + at(scale, -j) if both else at(scale, j) for j in ks]
                )
                return rows * at(factor, 0) if factor else rows

            read = scale.form.format(f"@{k}")
            read = f"{scale.form.format(f'@-{k}')} + {read}" if both else read
            form = f"sum({k} in {{{{{{}}}}}}: {read})"
            form = f"{form} * {factor.form.format('')}" if factor else form
            sentence = sentence.format(f"{k} before or after" if both else f"at offset {k}")
            about: Any = "pair" if factor is scale else "product" if factor else "scale"
            return Signal("window", name, list(map(str, ks)), cells, form, sentence, 0, about)

        for each in scales:
            said = f"What each unit of {each.name} {{}} adds to {{{{}}}}."
            yield signal(f"by-{each.name}", None, each, said)
        for first, second in [*((each, each) for each in scales), *permutations(scales, 2)]:
            name = f"{first.name}-{'pairs' if first is second else f'with-{second.name}'}"
            said = f"What {first.name} here times {second.name} {{}} adds to {{{{}}}}."
            if len(offsets) > 1:
                yield (local := signal(name, first, second, said))
            # Pairs of a scale with one sign would only say again what the record is made of.
            if self._has_means and first is second and first.values.min() < 0 < first.values.max():
                read = f"{first.form.format('')} * {first.form.format(f'@{k}')}"
                yield local._replace(
                    name=f"record-{first.name}",
                    cells=partial(self._pair_means, first, len(local.keys)),
                    form=f"run(not pad: mean sum({k} in {{{{{{}}}}}}: {read}))",
                    sentence=f"What the record's mean of {first.name} times {first.name} {k} after "
                    "adds to {}.",
                    about="record",
                )

    def _pair_means(self, scale: _Scale, count: int) -> Floats:
        rows = np.array([scale.values.take(self._codes(scale.source, k)) for k in range(count + 1)])
        return self._means(rows[1:] * rows[0])

    def _conditions(self) -> Iterator[Signal]:
        theory, targets, program = self._theory, self._targets, self._theory.program
        results, reach = editing.results_of(program), reaches(program)
        looped = dependents(program, PATH if program.grammar else LABEL)

        def is_readable(name: str, offset: int) -> bool:
            ahead = program.pruned([name]).lookahead
            is_near = (inf if ahead is None else ahead) + offset <= self._ahead
            return is_near and name not in results and not (offset and name in looped)

        numbers = [each.name for each in program.inputs if each.is_decimal]
        values = [name for name in program.values if name in reach and is_readable(name, 0)]
        values = [name for name in values if program.definitions[name].role == "value"]
        quantities = list(self._quantities(numbers, values))
        probes = [f"value {self._index}-probe-{n} = {text}." for n, text in enumerate(quantities)]
        known = named_values(editing.theory_of("\n".join([theory.text, *probes]), theory), targets)

        def condition(text: str, holds: Callable[[], NDArray[Any]]) -> Signal:
            return Signal("condition", text, [""], lambda: holds()[None], "{} * " + text)

        movable = movable_predicates(theory)
        for name in program.predicates:
            for offset in (0, -1, 1, -2, 2) if name in movable else (0,):
                if is_readable(name, offset):
                    holds = partial(targets.shifted, known[name], offset, False, targets.at)
                    yield condition(self._names.get(name, name) + at_text(offset), holds)
        inside = np.zeros(targets.batch.positions, np.bool_)
        for offset in self._offsets(_WINDOW) if self._has_ends else ():
            yield condition(f"pad@{offset}", partial(targets.shifted, inside, offset, True))
        for n, text in enumerate(quantities):
            found = known[f"{self._index}-probe-{n}"][targets.at]
            if text in numbers or text in values:
                yield condition(f"missing({text})", partial(np.isnan, found))
            for test, passes in _thresholds(found):
                yield condition(f"({text} {test})", passes)

    def _quantities(self, numbers: list[str], values: list[str]) -> Iterator[str]:
        """What a threshold may be put on."""
        k, program = self._index, self._theory.program
        yield from values
        for name in numbers:
            yield from (name, f"last({name})", f"{name} - {name}@-1")
            yield from [f"{name}@-1", f"{name}@1"] * (self._ahead > 0)
        # A quotient cannot stand in a window.
        looped = dependents(program, LABEL)
        plain = [n for n in values if not program.values[n].denominator and n not in looped]
        recent = self._recent_means()
        for name in [*numbers, *plain[:_SCALES]]:
            yield from (each.format(name) for each in recent)
            yield f"{name} - {recent[-1].format(name)}"
            for width in (each for each in _WIDTHS if each <= self._ahead):
                yield f"mean({k} in 0..{width - 1}: {name}@{k})"
        if not numbers and self._has_ends:
            yield "since(pad@-1: count)"

    def _recent_means(self) -> list[str]:
        """Each with `{}` for a name. Where rows have times, the widths are round durations."""
        k, batch = self._index, self._targets.batch
        if not (time := self._theory.program.time):
            return [f"mean({k} in {1 - width}..0: {{}}@{k})" for width in _WIDTHS]
        column = batch.columns[time.name]
        assert isinstance(column, Numbers)
        steps = np.diff(column.units)[self._targets.places[1:] > 0] / 10**column.places
        step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1
        return [f"mean(within {_duration(width * step)}: {{}})" for width in _WIDTHS]


def _duration(seconds: float) -> str:
    """To one digit, in the largest unit that suits."""
    unit = max((u for u in SECONDS if SECONDS[u] <= seconds), key=SECONDS.__getitem__, default="ms")
    return f"{max(float(f'{seconds / float(SECONDS[unit]):.1g}'), 1):.0f}{unit}"


def _thresholds(values: Floats) -> Iterator[tuple[str, Callable[[], NDArray[Any]]]]:
    """Round tests that cut off the lowest values, or the highest, and where each holds."""
    given = np.sort(values[~np.isnan(values)])
    tests: dict[str, None] = {}
    for share in _QUANTILES if len(given) else ():
        leeway = 0.15 * min(share, 1 - share)
        low, high = (given[int((share + way) * len(given))] for way in (-leeway, leeway))
        if low == high:  # The cut goes on the outer side of the ties, if there is one.
            first, stop = (int(np.searchsorted(given, low, side)) for side in ("left", "right"))
            cut = stop if (share > 0.5 and stop < len(given)) or not first else first
            low, high = given[cut - 1], given[min(cut, len(given) - 1)]
        if low < high:
            tests[threshold_text(low, high, above=share >= 0.5)] = None
    for test in tests:
        relation, number = test.split()
        compare = {">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal}
        yield test, partial(compare[relation], values, float(number))
