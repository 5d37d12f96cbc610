"""Writing an ONNX graph as one writes arithmetic: `graph.op("Exp", -x) + 1`.

Each `Tensor` holds the node that makes it, so a finished graph has only what its outputs need.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from rulelang.errors import RulelangError

ML = "ai.onnx.ml"
_OPSET, _ML_OPSET = 17, 2
_LATER = {"RegexFullMatch": 20}
_TRUTHS = {"Equal", "IsNaN", "Less", "RegexFullMatch"}
_LARGEST = 2_000_000_000
"""A protobuf message must be under 2 GiB."""

Shape = Sequence[int | str | None]


def _binary(kind: str, swapped: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def apply(self: Tensor, other: Any) -> Tensor:
        other = self.graph.tensor(other, self.dtype)
        return self.graph.op(kind, *((other, self) if swapped else (self, other)))

    return apply


@dataclass(eq=False)
class Tensor:
    """A value of the graph, or a sequence of them. `/` of whole numbers rounds toward zero."""

    graph: OnnxGraph
    name: str
    dtype: np.dtype[Any]
    maker: _Step | None = None

    __add__, __sub__, __mul__, __truediv__ = map(_binary, ("Add", "Sub", "Mul", "Div"))
    __and__, __or__, __matmul__ = map(_binary, ("And", "Or", "MatMul"))
    __lt__, __gt__, equals = _binary("Less"), _binary("Less", True), _binary("Equal")
    at_least, at_most = _binary("Max"), _binary("Min")

    def __invert__(self) -> Tensor:
        return self.graph.op("Not", self)

    def to(self, dtype: DTypeLike) -> Tensor:
        if self.dtype == dtype:
            return self
        return self.graph.op("Cast", self, to=_code(np.dtype(dtype)), dtype=dtype)

    def clip(self, low: Any, high: Any) -> Tensor:
        return self.graph.op("Clip", self, *(self.graph.tensor(x, self.dtype) for x in (low, high)))

    def only(self, condition: Tensor, otherwise: Any = 0) -> Tensor:
        otherwise = self.graph.tensor(otherwise, self.dtype)
        return self.graph.op("Where", condition, self, otherwise, dtype=self.dtype)

    def take(self, index: Any, axis: int = 0) -> Tensor:
        return self.graph.op("Gather", self, index, axis=axis)

    def between(self, start: Any, stop: Any) -> Tensor:
        """A slice of the first axis."""
        return self.graph.op("Slice", self, self.graph.vector(start), self.graph.vector(stop))

    def reshape(self, *shape: int) -> Tensor:
        """A 0 keeps that axis as it is."""
        return self.graph.op("Reshape", self, shape)

    def unsqueeze(self, *axes: int) -> Tensor:
        return self.graph.op("Unsqueeze", self, axes)

    def transpose(self, *order: int) -> Tensor:
        return self.graph.op("Transpose", self, perm=order)

    def expand(self, *shape: Any) -> Tensor:
        return self.graph.op("Expand", self, self.graph.vector(*shape))

    def sum(self, axis: int = 0, keep: bool = False) -> Tensor:
        return self.graph.op("ReduceSum", self, [axis], keepdims=int(keep))

    def cumsum(self, exclusive: bool = False) -> Tensor:
        return self.graph.op("CumSum", self, 0, exclusive=int(exclusive))

    def size(self, axis: int = 0) -> Tensor:
        return self.graph.op("Shape", self, dtype=np.int64).take(axis)

    def described(self, shape: Shape | None = None) -> ValueInfoProto:
        return helper.make_tensor_value_info(self.name, _code(self.dtype), shape)

    def described_as_sequence(self) -> ValueInfoProto:
        return helper.make_tensor_sequence_value_info(self.name, _code(self.dtype), None)


@dataclass(eq=False)
class _Step:
    """A node or a constant. One that is written in a loop's body has a greater `depth`."""

    number: int
    depth: int
    proto: NodeProto | TensorProto
    needs: Sequence[Tensor]


def _code(dtype: np.dtype[Any]) -> int:
    return int(helper.np_dtype_to_tensor_dtype(dtype))


class OnnxGraph:
    def __init__(self) -> None:
        self.opsets = {"": _OPSET}
        """The oldest versions that have all the operators used."""
        self._numbers = count()
        self._bytes = 0
        self._constants: list[dict[object, Tensor]] = [{}]
        """Those of the main graph, and of each body that is being written."""

    def input(self, dtype: DTypeLike, name: str = "") -> Tensor:
        return Tensor(self, name or f"v{next(self._numbers)}", np.dtype(dtype))

    def tensor(self, value: Any, dtype: DTypeLike | None = None) -> Tensor:
        """The value as a constant, unless it is a Tensor already."""
        if isinstance(value, Tensor):
            return value
        array = np.asarray(value, dtype)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants[-1]:
            self._bytes += array.nbytes
            if self._bytes > _LARGEST:
                raise RulelangError("its weights are over the 2 GB that an ONNX file can hold")
            made = self._constants[-1][key] = self.input(array.dtype)
            made.maker = self._step(numpy_helper.from_array(array, made.name), ())
        return self._constants[-1][key]

    def _step(self, proto: NodeProto | TensorProto, needs: Sequence[Tensor]) -> _Step:
        return _Step(next(self._numbers), len(self._constants), proto, needs)

    def op(self, kind: str, *operands: Any, dtype: DTypeLike | None = None, **given: Any) -> Tensor:
        """An operator's result, which by default has the type of its first operand."""
        tensors = list(map(self.tensor, operands))
        result = self.input(dtype or (bool if kind in _TRUTHS else tensors[0].dtype))
        self.node(kind, tensors, [result], **given)
        return result

    def node(
        self,
        kind: str,
        operands: Sequence[Tensor],
        results: Sequence[Tensor],
        reads: Sequence[Tensor] = (),
        **given: Any,
    ) -> None:
        """`reads` are what its body takes from outside."""
        self.opsets[""] = max(self.opsets[""], _LATER.get(kind, 0))
        if given.get("domain") == ML:
            self.opsets[ML] = _ML_OPSET
        inputs, outputs = ([each.name for each in side] for side in (operands, results))
        step = self._step(helper.make_node(kind, inputs, outputs, **given), [*operands, *reads])
        for result in results:
            result.maker = step

    def named(self, name: str, value: Tensor) -> Tensor:
        result = self.input(value.dtype, name)
        self.node("Identity", [value], [result])
        return result

    def concat(self, parts: Sequence[Any], axis: int = 0) -> Tensor:
        return self.op("Concat", *parts, axis=axis)

    def vector(self, *scalars: Any) -> Tensor:
        if not any(isinstance(each, Tensor) for each in scalars):
            return self.tensor(scalars)
        return self.concat([x.unsqueeze(0) if isinstance(x, Tensor) else [x] for x in scalars])

    def range(self, stop: Tensor) -> Tensor:
        return self.op("Range", 0, stop, 1)

    def begin(self) -> None:
        """What is written from here to `finish` is a body."""
        self._constants.append({})

    def finish(
        self,
        inputs: Sequence[ValueInfoProto],
        results: Sequence[Tensor],
        outputs: Sequence[ValueInfoProto],
    ) -> tuple[GraphProto, list[Tensor]]:
        """The body, or else the main graph, and what it reads from outside."""
        depth = len(self._constants)
        self._constants.pop()
        steps, outside, pending = set(), [], list(results)
        while pending:
            step = (tensor := pending.pop()).maker
            if step and step.depth < depth:
                outside.append(tensor)
            elif step and step not in steps:
                steps.add(step)
                pending += step.needs
        protos = [step.proto for step in sorted(steps, key=lambda step: step.number)]
        nodes = [each for each in protos if isinstance(each, NodeProto)]
        constants = [each for each in protos if isinstance(each, TensorProto)]
        name = f"g{next(self._numbers)}"
        return helper.make_graph(nodes, name, inputs, outputs, constants), outside

    def collect(
        self,
        count: Tensor,
        empty: Sequence[Any],
        body: Callable[[Tensor], tuple[Tensor, Sequence[Tensor]]],
    ) -> list[Tensor]:
        """A loop through `count` things, which joins its parts to `empty` on their first axis.

        `body` is given the first thing not yet done, and returns the next one and its parts.
        """
        starts = [self.op("SequenceConstruct", each) for each in empty]
        self.begin()
        turn, going, at = self.input(np.int64), self.input(bool), self.input(np.int64)
        held = [self.input(each.dtype) for each in starts]
        after, parts = body(at)
        grown = [self.op("SequenceInsert", *pair) for pair in zip(held, parts, strict=True)]
        scalars = [after < count, after]
        proto, reads = self.finish(
            [x.described([]) for x in (turn, going, at)]
            + [x.described_as_sequence() for x in held],
            [*scalars, *grown],
            [x.described([]) for x in scalars] + [x.described_as_sequence() for x in grown],
        )
        results = [self.input(each.dtype) for each in (at, *starts)]
        self.node("Loop", [count, count > 0, self.tensor(0), *starts], results, reads, body=proto)
        return [self.op("ConcatFromSequence", each, axis=0) for each in results[1:]]

    def scan(
        self,
        direction: int,
        states: Sequence[Tensor],
        series: Sequence[Tensor],
        body: Callable[[list[Tensor], list[Tensor]], tuple[list[Tensor], list[Tensor]]],
    ) -> list[Tensor]:
        """Step along the series' first axis. All have three axes, and the states have two.

        `body` is given the states and a row of each series. It returns the next states, and a row
        of each result.
        """
        self.begin()
        before, rows = ([self.input(each.dtype) for each in side] for side in (states, series))
        after, made = body(before, rows)
        # A graph's outputs must be distinct, and none may be one of its inputs.
        outputs = [self.op("Identity", each) for each in after] + made
        proto, reads = self.finish(
            [each.described([None, None]) for each in before + rows],
            outputs,
            [each.described([None, None]) for each in outputs],
        )
        results, backward = [self.input(each.dtype) for each in outputs], [int(direction < 0)]
        self.node(
            "Scan", [*states, *series], results, reads, body=proto, num_scan_inputs=len(series),
            scan_input_directions=backward * len(series),
            scan_output_directions=backward * len(made),
        )  # fmt: skip
        return results[len(states) :]
