"""The conditions that a repair may add to a rule, and the search for the best of them.

Each *column* is something that a rule could read, at one offset: a symbol input, a predicate, the
label, a number, or a table summed over a window. On a sample of positions, each with the gain of
the rule's firing there, one histogram per column prices every condition on that column at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Symbols
from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction.repair.sensitivity import widest_offsets
from rulelang.extraction.targets import Floats, Indices, Targets
from rulelang.program import LABEL, Input
from rulelang.program.nodes import Lookup, Match, Node
from rulelang.syntax import ast
from rulelang.syntax.edits import roundest
from rulelang.syntax.printer import is_writable, symbol_text

BINS = 64
"""A column's cells are codes below this. Code 0 is padding, a missing number or a rare symbol."""
_NEAR, _FAR = 3, 60
_LARGEST_SET = 8
SYMBOL_SIZE = 0.25
"""What each further symbol of a set adds to the size of a condition."""

Mask = NDArray[np.bool_]


class Candidate(NamedTuple):
    """`subject` is its text; `reads` the definition that it reads at `offset`, if any.

    `cells` gives its values at some positions: codes into `words` (from 1), or else numbers.
    """

    kind: Literal["symbol", "truth", "number"]
    subject: str
    offset: int
    cells: Callable[[Indices], NDArray[Any]]
    words: Sequence[str] = ()
    reads: str = ""
    sets: Mapping[str, Mask] = {}
    beyond: float = 0
    """How far past its offset it reads."""

    @property
    def ahead(self) -> float:
        return self.offset + self.beyond

    @property
    def size(self) -> float:
        """Of two conditions that do the same, the plainer is the smaller."""
        return {"truth": 0.9, "symbol": 1.0, "number": 1.5 if self.reads else 2.5}[self.kind]


class Condition(NamedTuple):
    text: str
    size: float
    holds: Mask
    kind: str


def at_text(offset: int) -> str:
    return f"@{offset}" if offset else ""


def movable_predicates(theory: BaseTheory) -> list[str]:
    """Those that a rule can read at any offset: all but the ones with a head such as `p@1`."""
    heads = [each.head for each in theory.statements if isinstance(each, ast.Rule)]
    fixed = {head.predicate for head in heads if head.offset is not None}
    return [name for name in theory.program.predicates if name not in fixed]


def nameable(source: Input, symbol: str) -> bool:
    """Whether a rule that names this symbol matches it alone."""
    if source.kind == "dna":
        return symbol in "ACGT"
    return symbol != "*" if source.kind == "protein" else is_writable(symbol)


def common_symbols(targets: Targets, source: Input, most: int) -> tuple[list[str], NDArray[Any]]:
    """The commonest symbols, and each position's code into them from 1, or 0."""
    column = targets.batch.columns[source.name]
    assert isinstance(column, Symbols)
    words = ["T" if source.kind == "dna" and s == "U" else s for s in column.vocabulary]
    counts = dict.fromkeys(words, 0)
    for word, count in zip(words, np.bincount(column.codes).tolist(), strict=False):
        counts[word] += count
    seen = [word for word, count in counts.items() if count > 1 and nameable(source, word)]
    common = sorted(sorted(seen, key=lambda word: -counts[word])[:most])
    codes = {word: code for code, word in enumerate(common, 1)}
    return common, np.array([codes.get(word, 0) for word in words], np.int32)[column.codes]


def columns(
    theory: BaseTheory, targets: Targets, known: Mapping[str, NDArray[Any]]
) -> list[Candidate]:
    """`known` has the label, the predicates and the values, with NaN where one is missing."""
    program, found = theory.program, []
    back, on = widest_offsets(program)
    offsets = sorted(range(-min(back + _NEAR, _FAR), min(on + _NEAR, _FAR) + 1), key=abs)

    def read(values: NDArray[Any], offset: int, edge: Any = 0) -> Callable[[Indices], Any]:
        return partial(targets.shifted, values, offset, edge)

    movable = movable_predicates(theory)
    for name in program.predicates:
        for offset in (0, -1, 1, -2, 2) if name in movable else (0,):
            cells = read(known[name], offset)
            found.append(Candidate("truth", name + at_text(offset), offset, cells, reads=name))
    sole = sum(each.kind != "number" for each in program.inputs) == 1
    numbers = {name: known[name] for name in program.values if name in known}
    for source in program.inputs:
        if source.is_time:  # A rule about the date would fit these records and no others.
            continue
        column = targets.batch.columns[source.name]
        if not isinstance(column, Symbols):
            numbers[source.name] = np.where(column.known, column.units / 10**column.places, np.nan)
            continue
        words, codes = common_symbols(targets, source, BINS - 1)
        members = {name: np.isin(["", *words], list(each)) for name, each in program.sets.items()}
        sets = {
            name: mask for name, mask in members.items() if mask.sum() == len(program.sets[name])
        }
        words = list(map(symbol_text, words))
        for offset in offsets:
            subject = (
                ""
                if source.alphabet and len(program.inputs) == 1
                else source.name + at_text(offset)
            )
            found.append(
                Candidate("symbol", subject, offset, read(codes, offset), words, sets=sets)
            )
    for name, values in numbers.items():
        for offset in offsets[: 2 * _NEAR + 1]:
            cells = read(values, offset, np.nan)
            found.append(Candidate("number", name + at_text(offset), offset, cells, reads=name))
    if any(each.role == "label test" for each in program.definitions.values()):
        classes = [each.name for each in program.classes][: BINS - 1]
        cells = read(np.where(known[LABEL] < len(classes), known[LABEL] + 1, 0), -1)
        found.append(Candidate("symbol", f"{LABEL}@-1", -1, cells, classes, LABEL))
    for offset in (-1, 1):
        edge = read(np.zeros(targets.batch.positions, np.bool_), offset, True)
        found.append(Candidate("truth", f"pad@{offset}", offset, edge))
    aheads = {name: program.pruned([name]).lookahead for name in known if name != LABEL}
    beyond = {name: np.inf if ahead is None else ahead for name, ahead in aheads.items()}
    found = [each._replace(beyond=beyond.get(each.reads, 0)) for each in found]
    return found + list(_windows(theory, targets, sole))


def _windows(theory: BaseTheory, targets: Targets, sole: bool) -> Iterator[Candidate]:
    """Each table and named set, summed over the theory's own windows and some short ones."""
    program = theory.program
    spans = {
        (int(node.first.value), int(node.last.value)): None
        for statement in theory.statements
        for node in statement.descendants()
        if isinstance(node, ast.Range)
        and isinstance(node.first, ast.Number)
        and isinstance(node.last, ast.Number)
        and node.last.value - node.first.value <= _FAR
    }
    spans |= {span: None for w in (1, 2, 3, 4) for span in ((0, w), (-w, 0), (-w, w))}
    leaves: list[Node] = [leaf for d in program.definitions.values() for leaf in d.leaves]
    readers = {leaf.table.name: leaf.input for leaf in leaves if isinstance(leaf, Lookup)}
    only = next((each.name for each in program.inputs if each.kind != "number" and sole), "")
    terms: list[tuple[str, str, str, Callable[[str | None], float]]] = [
        ("sum", name, readers.get(name, only), partial(lambda t, s: float(t.entry(s).value), table))
        for name, table in program.tables.items()
    ]
    terms += [
        ("count", name, only, Match(only, each).accepts) for name, each in program.sets.items()
    ]

    def total(values: Floats, edge: float, low: int, high: int, at: Indices) -> Floats:
        parts = (targets.shifted(values, offset, edge, at) for offset in range(low, high + 1))
        return np.asarray(np.round(sum(parts), 9))

    for function, name, source, meaning in terms:
        if isinstance(column := targets.batch.columns.get(source), Symbols):
            values = np.array(list(map(meaning, column.vocabulary)), float)[column.codes]
            term = f"{name}({source}@k)" if function == "sum" else f"{name}@k"
            for low, high in spans:
                cells = partial(total, values, float(meaning(None)), low, high)
                yield Candidate(
                    "number", f"{function}(k in {low}..{high}: {term})", 0, cells, beyond=high
                )


class Sample:
    """Some positions, the gain of a rule's firing at each, and their cells in every column."""

    def __init__(self, found: Sequence[Candidate], at: Indices, gains: Floats) -> None:
        self.columns, self.at, self.gains = found, at, gains
        self._edges: dict[int, tuple[Floats, Floats]] = {}
        self._sizes = np.array([[column.size] for column in found])
        self._kinds = np.array([column.kind for column in found])

    @cached_property
    def _codes(self) -> NDArray[np.uint8]:
        codes = np.zeros((len(self.columns), len(self.at)), np.uint8)
        for k, column in enumerate(self.columns):
            cells = column.cells(self.at)
            if column.kind == "number":
                distinct = np.unique(cells[~np.isnan(cells)])
                lasts = np.unique(np.linspace(0, len(distinct) - 1, BINS - 1).astype(int))
                lasts = lasts[: len(distinct)]
                self._edges[k] = distinct[lasts], distinct[lasts[:-1] + 1]
                cells = np.where(np.isnan(cells), 0, np.searchsorted(distinct[lasts], cells) + 1)
            codes[k] = cells
        return codes

    def best(
        self, within: Mask, price: float, *, growing: bool = False, plain: bool = False
    ) -> Condition | None:
        """The condition that leaves the most gain `within`, less `price` for each unit of size.

        If `growing`, more conditions may follow: it is then the one that tells most about where
        the gains lie, by the measure of Quinlan's FOIL. If `plain`, it reads no window: the gains
        are estimates, and a window can promise more than a simple test that does as well.
        """
        gains = self.gains[within]
        good, bad = (self._histogram(within & side) for side in (self.gains > 0, self.gains < 0))
        if not len(gains) or (growing and not good[0].any()):
            return None
        before = np.log((good[0].sum() + 1) / (np.abs(gains).sum() + 2))

        # Each column's codes are put in an order, and a condition takes the first so many of them.
        purity = np.where(good + bad > 0, (good + 0.01) / (good + bad + 0.02), -1)
        symbols, steps = (self._kinds == "symbol")[:, None], np.arange(BINS)
        rising, falling = np.roll(steps, -1), steps[::-1]
        truths = (self._kinds == "truth")[:, None]
        orders = [
            np.where(symbols, np.argsort(np.where(steps, -purity, 2), kind="stable"), rising),
            np.where(symbols, np.argsort(np.where(steps, abs(purity), 2), kind="stable"), falling),
        ]
        top, winner = -np.inf, None
        for way, order in enumerate(orders):
            p, q = (np.take_along_axis(x, order, 1).cumsum(axis=1)[:, :-1] for x in (good, bad))
            if way:
                p = np.where(symbols | truths, good.sum(axis=1, keepdims=True) - p, p)
                q = np.where(symbols | truths, bad.sum(axis=1, keepdims=True) - q, q)
            sizes = np.where(symbols, 1 + SYMBOL_SIZE * steps[:-1], self._sizes)
            merit = p * (np.log((p + 1) / (p + q + 2)) - before) if growing else p - q
            merit = merit - price * sizes
            merit[self._barred | (plain & (self._sizes > 2))] = -np.inf
            k, count = np.unravel_index(merit.argmax(), merit.shape)
            if merit[k, count] > top:
                top, winner = (
                    merit[k, count],
                    (int(k), way, order[k, : count + 1], float(sizes[k, count])),
                )
        return winner and self._condition(*winner)

    @cached_property
    def _barred(self) -> Mask:
        """For each column, the counts of codes that make no condition."""
        barred = np.zeros((len(self.columns), BINS - 1), np.bool_)
        for k, column in enumerate(self.columns):
            if column.kind == "symbol":
                barred[k, min((len(column.words) + 1) // 2, _LARGEST_SET) :] = True
            elif column.kind == "number" and len(self._edges[k][0]) < 2:
                barred[k] = True
        return barred

    def _histogram(self, chosen: Mask) -> Floats:
        weights = np.abs(self.gains[chosen])
        return np.array([np.bincount(row, weights, BINS) for row in self._codes[:, chosen]])

    def _condition(self, k: int, way: int, codes: Indices, size: float) -> Condition | None:
        column, accepted = self.columns[k], np.zeros(BINS, np.bool_)
        accepted[codes] = True
        if column.kind == "number":
            tops, nexts = self._edges[k]
            cut = int(codes[-1]) - 1 - way
            if not 0 <= cut < len(nexts):
                return None
            text = f"{column.subject} {threshold_text(tops[cut], nexts[cut], above=bool(way))}"
            return Condition(text, size, accepted[self._codes[k]], column.kind)
        if column.kind == "truth":
            text = column.subject
            if not accepted[1]:
                return None
        else:
            accepted[len(column.words) + 1 :] = False
            text = _symbol_test(column, accepted[: len(column.words) + 1])
        holds = accepted[self._codes[k]]
        return Condition("not " * way + text, size, holds ^ bool(way), column.kind)


def _symbol_test(column: Candidate, accepted: Mask) -> str:
    words = [word for word, taken in zip(column.words, accepted[1:], strict=True) if taken]
    named = [name for name, members in column.sets.items() if (members == accepted).all()]
    text = named[0] if named else words[0] if len(words) == 1 else f"{{{', '.join(words)}}}"
    if not column.subject:
        return f"{text}@{column.offset}"
    return f"{column.subject} {'=' if len(words) == 1 and not named else 'in'} {text}"


def threshold_text(low: float, high: float, above: bool) -> str:
    """The roundest test that parts `low` from `high`."""
    a, b = Decimal(repr(float(low))), Decimal(repr(float(high)))
    cut = roundest(a, b)
    relation = (">=" if cut == b else ">") if above else ("<=" if cut == a else "<")
    return f"{relation} {cut:f}"
