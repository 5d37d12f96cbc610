"""The added layers as ONNX operators: what `network.network.Pass` does, for all members at once.

Their tensors are (piece, member, unit, row). A row is a position, or the anchor.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby

import numpy as np

from rulelang.export.onnx_circuit import sigmoid
from rulelang.export.onnx_graph import Tensor
from rulelang.export.onnx_inputs import Inputs
from rulelang.export.pieces import Block
from rulelang.learning.network.layers import CLIP, PADDING, ROW
from rulelang.learning.network.network import FLOOR, Network
from rulelang.runtime.translator import Floats


class Layers:
    """Each of `weights` has the members along its first axis."""

    def __init__(
        self, network: Network, weights: Mapping[str, Floats], inputs: Inputs, block: Block
    ) -> None:
        self.network, self.weights, self.inputs, self.block = network, weights, inputs, block
        self.graph, self.members = block.graph, len(weights["rules"])
        anchor = network.program.anchor
        self.at = self.graph.tensor([anchor - 1]) if anchor else block.positions

    def drives(self) -> list[Tensor]:
        """What the added links give each rule's unit, as a value of the circuit."""
        if not (len(self.network.drives) and self.inputs.ids):
            return []
        sums = self._symbols(self.weights["links"]).transpose(2, 3, 1, 0)
        if anchor := self.network.program.anchor:
            sums = sums.only(self.block.steps.equals(anchor - 1))
        return [sums.take(k) for k in range(len(self.network.drives))]

    def probabilities(self, values: Mapping[int, Tensor]) -> Tensor:
        """The members' mean, as (piece, row, class), from the circuit's values."""
        graph, weights, parts = self.graph, self.weights, []
        for k, rows in enumerate(self.network.choices.tolist()):
            chances = self._stacked([self._here(values[row]) for row in rows])
            evidence = graph.op("Log", chances.at_least(0) + FLOOR)
            parts.append(evidence * weights["gains"][:, k, None, None])
        if self.network.design.embedding:
            x = self._first(values)
            for k in range(len(self.network.windows)):
                x = self._layer(k, x)
            parts.append(self._linear("output", x) + weights["output.bias"][..., None])
        scores = sum(parts[1:], parts[0]).transpose(1, 0, 3, 2)
        return graph.op("Softmax", scores, axis=3).sum() / self.members

    def _here(self, x: Tensor) -> Tensor:
        return (x.take(self.at) if self.network.program.anchor else x).unsqueeze(0)

    def _stacked(self, windows: list[Tensor]) -> Tensor:
        """Windows of the circuit's values as the units of a layer."""
        stacked = self.graph.concat([x.expand(self.members, 1) for x in windows])
        return stacked.to(np.float32).transpose(3, 2, 0, 1)

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return self.graph.tensor(self.weights[name].transpose(0, 2, 1)) @ x

    def _symbols(self, weights: Floats) -> Tensor:
        """The sum of the weights for the symbols in the window."""
        taps, windows = self.network.symbol_taps, []
        for column, ids in enumerate(self.inputs.ids):
            _, offsets, firsts = taps[taps[:, ROW] == column].T
            window = self.block.window(ids.take(self.block.index), offsets, PADDING, self.at)
            windows.append((window + firsts[:, None, None, None]).reshape(0, 0, -1))
        table = self.graph.tensor(weights.transpose(1, 0, 2))
        return table.take(self.graph.concat(windows)).sum().transpose(1, 2, 3, 0)

    def _features(self, values: Mapping[int, Tensor]) -> Tensor:
        network, windows = self.network, []
        for row, run in groupby(enumerate(network.feature_taps.tolist()), lambda tap: tap[1][0]):
            numbers, offsets = zip(*((number, offset) for number, (_, offset) in run), strict=True)
            centre, scale = network.norms[:, numbers, None, None, None]
            if offsets == (0,):
                windows.append((self._here(values[row]) - centre) * scale)
            else:
                index, inside = self.block.places(offsets, self.at)
                windows.append(((values[row].take(index) - centre) * scale).only(inside))
        return self._linear("features", self._stacked(windows).clip(-CLIP, CLIP))

    def _vectors(self, vectors: Tensor) -> Tensor:
        network, weights = self.network, self.weights["vectors"]
        centre, scale = network.norms[:, len(network.feature_taps) :]
        index, inside = self.block.places(network.vector_offsets.tolist(), self.at)
        index, inside = (x.transpose(3, 1, 0, 2) for x in (self.block.index.take(index), inside))
        x = ((vectors.take(index) - centre) * scale).clip(-CLIP, CLIP).only(inside.unsqueeze(4))
        z: Tensor = x.reshape(0, 0, -1) @ np.concatenate(list(weights), axis=1)
        return z.reshape(0, 0, self.members, -1).transpose(0, 2, 3, 1)

    def _first(self, values: Mapping[int, Tensor]) -> Tensor:
        parts = [self._features(values)] if len(self.network.feature_taps) else []
        if self.inputs.ids:
            parts.append(self._symbols(self.weights["symbols"]))
        if self.inputs.vectors:
            parts.append(self._vectors(self.inputs.vectors))
        z = sum(parts[1:], parts[0]) + self.weights["first.bias"][..., None]
        match self.network.design.activation:
            case "relu":
                return self.graph.op("Relu", z)
            case "sigmoid":
                return sigmoid(z)
            case "linear":
                return z

    def _layer(self, k: int, x: Tensor) -> Tensor:
        """The members are the groups of one convolution."""
        graph, design, members = self.graph, self.network.design, self.members
        (taps, dilation), offsets = design.layers[k], self.network.windows[k].tolist()
        kernel = self.weights[f"layer{k}"].reshape(members, taps, -1, design.width)
        width = kernel.shape[2]
        x = x.only(self.block.inside.transpose(2, 1, 0).unsqueeze(1))
        z = graph.op(
            "Conv",
            x.reshape(0, members * width, -1),
            kernel.transpose(0, 3, 2, 1).reshape(-1, width, taps),
            self.weights[f"layer{k}.bias"].ravel(),
            group=members,
            dilations=[dilation],
            pads=[-offsets[0], offsets[-1]],
        ).reshape(0, members, design.width, -1)
        if k in design.pooled:
            means = x.sum(3, keep=True) / self.block.lengths.to(x.dtype).unsqueeze(1, 2, 3)
            z += self._linear(f"layer{k}.pool", means)
        z = graph.op("Relu", z)
        return x + z if width == design.width else z
