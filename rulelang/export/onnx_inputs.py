"""The graph's inputs: how they are declared and checked, and the columns that they become."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import ValueInfoProto

from rulelang.data.sequences import symbol_codes
from rulelang.export.onnx_graph import ML, OnnxGraph, Shape, Tensor
from rulelang.export.re2 import translated
from rulelang.learning.network.layers import UNKNOWN
from rulelang.learning.network.network import Network
from rulelang.program import Input
from rulelang.program.alphabets import ALPHABETS
from rulelang.program.limits import INPUT_DIGITS

_FOREIGN = -1


class Inputs:
    """A column has a value for each position, with the records end to end."""

    def __init__(self, graph: OnnxGraph, network: Network) -> None:
        self.graph, self._network = graph, network
        self.declared: list[ValueInfoProto] = []
        self.described: list[dict[str, Any]] = []
        """For the metadata."""
        self.ids: list[Tensor] = []
        """For each symbol input, what the added layers know its symbols by."""
        self.codes: list[Tensor] = []
        """And what the rules know them by: their places in `vocabularies`."""
        self.vocabularies: list[list[str]] = []
        self.rows: dict[int, Tensor] = {}
        """The columns that units of the circuit hold as they are: numbers, and patterns."""
        self.vectors: Tensor | None = None
        self._checks: list[Tensor] = []

        lengths = self._lengths = graph.input(np.int64, "lengths")
        for each in network.program.inputs:
            (self._numbers if each.kind == "number" else self._symbols)(each)
        if width := network.design.vectors:
            self.vectors = self._declare("features", np.float32, ["positions", width])
            self._refuse(graph.op("IsNaN", self.vectors * 0), "`features` must be finite")
        self.declared.append(lengths.described(["records"]))
        self._refuse(lengths < 0, "a length is negative")
        if anchor := network.program.anchor:
            self._refuse(lengths < anchor, f"a record is too short for the anchor at {anchor}")
        self.lengths = sum(self._checks, lengths)
        """All else depends on these, and they on the checks, which therefore run."""

    def _refuse(self, faults: Tensor, message: str) -> None:
        """ONNX cannot assert. But an index out of range is an error, which names its node."""
        found = self.graph.op("ReduceSum", faults.to(np.int64), keepdims=0)
        self._checks.append(self.graph.op("Gather", [0], found, name=message))

    def _declare(self, name: str, dtype: Any, shape: Shape = ("positions",)) -> Tensor:
        column = self.graph.input(dtype, name)
        self.declared.append(column.described(shape))
        wrong = ~column.size().equals(self._lengths.sum())
        self._refuse(wrong, f"`lengths` must add up to the size of `{name}`")
        return column

    def _column(self, source: Input, dtype: Any, **about: Any) -> Tensor:
        name = f"input_{source.name.replace('-', '_')}"
        while any(each.name == name for each in self.declared):
            name += "_"
        kind = "string" if dtype is object else np.dtype(dtype).name
        self.described.append(
            {"name": source.name, "tensor": name, "type": kind, "kind": source.kind, **about}
        )
        return self._declare(name, dtype)

    def _numbers(self, source: Input) -> None:
        graph, scale = self.graph, 10.0**source.places
        given = self._column(source, np.float64, places=source.places)
        known = ~graph.op("IsNaN", given)
        x = given.only(known)
        large = graph.op("Abs", x) > 10.0 ** (INPUT_DIGITS - source.places)
        self._refuse(large, f"a number in `{given.name}` has over {INPUT_DIGITS} digits")
        # A double stands for its shortest decimal, so it is a tie if it is the tie's double.
        below = graph.op("Floor", x * scale)
        tie = (below + 0.5) / scale
        units = graph.op("Round", below + 0.5).only(x.equals(tie), below + (x > tie).to(x.dtype))
        for row, name, is_known in self._network.circuit.givens:
            if name == source.name:
                self.rows[row] = known.to(x.dtype) if is_known else units / scale

    def _symbols(self, source: Input) -> None:
        ids = self._network.ids[len(self.ids)]
        if source.vocabulary:
            vocabulary, codes = list(source.vocabulary), self._closed(source)
            known = self.graph.tensor([ids.get(symbol, UNKNOWN) for symbol in vocabulary])
            self.ids.append(known.take(codes))
        else:
            column = self._column(source, object, vocabulary=list(ids))
            vocabulary, codes = self._open(source, column)
            self.ids.append(self._encoded(column, ids, UNKNOWN))
        self.vocabularies.append(vocabulary)
        self.codes.append(codes)

    def _closed(self, source: Input) -> Tensor:
        alphabet = [*ALPHABETS[source.kind], "*"] if source.kind in ALPHABETS else source.alphabet
        spelt = symbol_codes(source.vocabulary)
        spelt = {text: code for text, code in spelt.items() if source.vocabulary[code] in alphabet}
        if all(len(symbol.encode()) == 1 for symbol in alphabet):
            column = self._column(source, np.uint8, alphabet=alphabet)
            table = self.graph.tensor([spelt.get(chr(byte), _FOREIGN) for byte in range(256)])
            codes = table.take(column.to(np.int64))
        else:
            column = self._column(source, object, alphabet=alphabet)
            codes = self._encoded(column, spelt, _FOREIGN)
        self._refuse(codes < 0, f"a symbol in `{column.name}` is not in its alphabet")
        return codes

    def _open(self, source: Input, column: Tensor) -> tuple[list[str], Tensor]:
        """The symbols that the rules name, after one that stands for all others."""
        named: set[str] = set()
        for gather in self._network.circuit.gathers:
            if gather.input == source.name:
                named.update(gather.slots)
                if gather.pattern:
                    pattern = translated(gather.pattern)
                    self.rows[gather.row] = self.graph.op("RegexFullMatch", column, pattern=pattern)
        vocabulary = ["?" * (1 + max(map(len, named), default=0)), *sorted(named)]
        return vocabulary, self._encoded(column, {s: k for k, s in enumerate(vocabulary)}, 0)

    def _encoded(self, column: Tensor, codes: dict[str, int], other: int) -> Tensor:
        codes = codes or {"": other}  # The operator needs a key.
        return self.graph.op(
            "LabelEncoder", column, domain=ML, dtype=np.int64, keys_strings=list(codes),
            values_int64s=list(codes.values()), default_int64=other,
        )  # fmt: skip
