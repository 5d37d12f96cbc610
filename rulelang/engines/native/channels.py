"""The arrays that a kernel reads, and the functions of their codes.

A symbol input is a channel of small codes; so is whether a symbol fits a pattern, and whether a
number is known. A code is its cell plus 1, and a cell of padding is -1, so code 0 is padding.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Column, Numbers, Symbols, code_type
from rulelang.program import Program
from rulelang.program.nodes import TRUTH, Extent, Leaf, Lookup, Match, Viewed, acceptance
from rulelang.program.views import PLAIN, View

PAD = 0


@dataclass(eq=False)
class Channel:
    """`symbols` are those with codes of their own; an open input's others share one more."""

    input: str
    symbols: tuple[str, ...] = ()
    closed: bool = False
    pattern: re.Pattern[str] | None = None
    holds: str = "symbols"
    """Or "known", or "units" or "fields", which are numbers and not codes."""
    most: int = 0
    """How large units are supposed to be, if that is less than they may be. The kernel checks."""
    whole: Channel | None = None
    """For a theory with an anchor: the channel of which this has one `place` in each record."""
    place: int = 0
    view: View = PLAIN
    """What of each symbol is coded."""
    fields: Mapping[Channel, NDArray[Any]] = field(default_factory=dict)
    """Where it holds bit fields: those that each code of some other channels gives it."""
    _recoding: tuple[object, Any] = field(default=(None, None), repr=False)

    @property
    def name(self) -> str:
        if self.whole:
            return f"{self.whole.name}{self.place}"
        read = self.view.written(self.input)
        return f"<{read} {self.holds}{f' {self.pattern.pattern}' if self.pattern else ''}>"

    @property
    def blank(self) -> int:
        """The cell for padding."""
        return 0 if self.holds == "units" or self.fields else -1

    @property
    def is_recoded(self) -> bool:
        """Whether a batch has codes of its own, which the kernel looks up in `table`."""
        is_open = not self.closed or self.pattern is not None
        return bool(self.fields) or (self.holds == "symbols" and is_open)

    @property
    def codes(self) -> int:
        """How many codes there are, padding included."""
        return 3 if self.pattern or self.holds == "known" else len(self.symbols) + 2 - self.closed

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Of a cell in the kernel's buffer."""
        if self.holds == "units":
            return np.min_scalar_type(-2 * self.most) if self.most else np.dtype(np.int64)
        return np.result_type(*self.fields.values() or [code_type(self.codes - 1)])

    @cached_property
    def index(self) -> dict[str, int]:
        return {symbol: code for code, symbol in enumerate(self.symbols)}

    def array(self, columns: Mapping[str, Column]) -> NDArray[Any]:
        column = columns[self.input]
        if isinstance(column, Numbers):
            cells: NDArray[Any] = column.units if self.holds == "units" else column.known.view("u1")
            return np.ascontiguousarray(cells, np.int64 if self.holds == "units" else np.uint8)
        own = np.dtype(np.int32 if column.is_wide else np.uint8)
        return np.ascontiguousarray(column.codes, own if self.is_recoded else self.dtype)

    def table(self, columns: Mapping[str, Column]) -> NDArray[Any]:
        """This channel's cell for each of a column's codes."""
        column, (vocabulary, table) = columns[self.input], self._recoding
        assert isinstance(column, Symbols)
        if vocabulary is column.vocabulary:
            return table  # type: ignore[no-any-return]
        if self.fields:
            table = sum(bits[1:][each.table(columns)] for each, bits in self.fields.items())
        else:
            seen, other = self.view.of_all(column.vocabulary), repeat(len(self.symbols))
            codes = (
                acceptance(self.pattern, seen) if self.pattern else map(self.index.get, seen, other)
            )
            table = np.fromiter(codes, self.dtype, len(seen))
        self._recoding = column.vocabulary, table
        return table  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Entries:
    """A value for each code: that in `listed`, or else `usual`."""

    listed: Mapping[int, int]
    usual: int
    extent: Extent

    def __getitem__(self, code: int) -> int:
        return self.listed.get(code, self.usual)


class Coded(Leaf):
    """A function of a channel's code: what Match, Lookup, Known and Pad all become."""

    channel: Channel
    entries: Entries

    def _extent(self) -> Extent:
        return self.entries.extent


class Channels:
    """The channels of one program. Equal functions of a code are one object."""

    def __init__(self, program: Program, anchor: int | None) -> None:
        self._anchor = anchor
        self._inputs = {each.name: each for each in program.inputs}
        self._channels: dict[object, Channel] = {}
        self._entries: dict[object, Entries] = {}
        self._meanings: dict[object, tuple[Channel, Entries]] = {}
        self._named = defaultdict[tuple[str, View], set[str]](set)
        leaves = [leaf for d in program.definitions.values() for leaf in d.leaves]
        for name, view, what in dict.fromkeys(map(_reads, _symbolic(leaves))):
            if not isinstance(what, re.Pattern):
                self._named[name, view].update(
                    what if isinstance(what, frozenset) else what.entries
                )
        self._first = next((leaf.input for leaf in leaves if hasattr(leaf, "input")), "")

    def channel(
        self, name: str, holds: str = "symbols", pattern: Any = None, view: View = PLAIN
    ) -> Channel:
        if (key := (name, holds, pattern, view)) not in self._channels:
            closed = self._inputs[name].vocabulary
            symbols = closed or tuple(sorted(self._named[name, view]))
            self._channels[key] = Channel(name, symbols, bool(closed), pattern, holds, view=view)
        return self._channels[key]

    def at(self, channel: Channel, offset: int) -> tuple[Channel, int]:
        """What to read for a channel at an offset. From an anchor, that is a channel of its own."""
        if self._anchor is None:
            return channel, offset
        if (key := (channel, max(self._anchor - 1 + offset, -1))) not in self._channels:
            self._channels[key] = replace(channel, whole=channel, place=key[1])
        return self._channels[key], 0

    def _coded(self, channel: Channel, entries: Entries, offset: int) -> Coded:
        channel, offset = self.at(channel, offset)
        return Coded(channel, entries, offset=offset)

    def entries(self, values: Mapping[int, int], usual: int, truth: bool) -> Entries:
        listed = {code: value for code, value in sorted(values.items()) if value != usual}
        key = (frozenset(listed.items()), usual, truth)
        if key not in self._entries:
            extent = Extent(min([usual, *listed.values()]), max([usual, *listed.values()]))
            self._entries[key] = Entries(listed, usual, TRUTH if truth else extent)
        return self._entries[key]

    def pad(self, offset: int) -> Coded:
        """Any channel shows where the padding is."""
        source = self._inputs.get(self._first) or next(iter(self._inputs.values()))
        channel = self.channel(source.name, "known" if source.kind == "number" else "symbols")
        return self._coded(channel, self.entries({PAD: 1}, 0, True), offset)

    def known(self, name: str, offset: int) -> Coded:
        return self._coded(self.channel(name, "known"), self.entries({2: 1}, 0, True), offset)

    def symbolic(self, leaf: Match | Lookup) -> Coded:
        if (key := _reads(leaf)) not in self._meanings:
            self._meanings[key] = self._meaning(*key)
        return self._coded(*self._meanings[key], leaf.offset)

    def _meaning(self, name: str, view: View, what: Any) -> tuple[Channel, Entries]:
        if isinstance(what, re.Pattern):
            return self.channel(name, pattern=what, view=view), self.entries({2: 1}, 0, True)
        channel = self.channel(name, view=view)
        if isinstance(what, frozenset):
            return channel, self.entries({channel.index[each] + 1: 1 for each in what}, 0, True)
        scale = what.extent.scale
        values = {
            channel.index[k] + 1: each.extent.at(scale).low for k, each in what.entries.items()
        }
        others = what.others.extent.at(scale).low
        return channel, self.entries({**values, PAD: what.units(None)}, others, False)


def _symbolic(leaves: Iterable[Leaf]) -> Iterable[Match | Lookup]:
    return (leaf for leaf in leaves if isinstance(leaf, Match | Lookup))


def _reads(leaf: Match | Lookup) -> tuple[str, View, Any]:
    if isinstance(leaf, Lookup):
        return leaf.input, leaf.table.view, leaf.table
    if isinstance(leaf.symbols, Viewed):
        return leaf.input, *leaf.symbols
    return leaf.input, PLAIN, leaf.symbols
