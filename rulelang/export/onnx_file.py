"""The whole file: the loop over blocks of pieces, the outputs and the metadata."""

from __future__ import annotations

import json
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import helper

from rulelang.export.onnx_circuit import WINDOW, Cuts, OnnxCircuit
from rulelang.export.onnx_graph import OnnxGraph, Tensor
from rulelang.export.onnx_inputs import Inputs
from rulelang.export.onnx_layers import Layers
from rulelang.export.pieces import Block, Pieces, cut, longest
from rulelang.learning.network.ensemble import Ensemble
from rulelang.learning.network.layers import ROW
from rulelang.learning.network.network import Network

VERSION = 1
_BLOCK = 1 << 23
"""About how many numbers a block's units and layers hold."""


def serialized(ensemble: Ensemble, name: str, piece: int) -> bytes:
    network, graph = ensemble.network, OnnxGraph()
    inputs, classes = Inputs(graph, network), network.program.classes
    chances = graph.named("probabilities", _probabilities(ensemble, inputs, piece))
    weighed = chances * network.class_factors
    codes = graph.named("codes", graph.op("ArgMax", weighed, axis=1, keepdims=0, dtype=np.int64))
    printed = graph.tensor([each.labels[0] for each in classes], object)
    labels = graph.named("labels", printed.take(codes))
    rows = "records" if network.program.anchor else "positions"
    outputs = [
        chances.described([rows, len(classes)]),
        *(x.described([rows]) for x in (codes, labels)),
    ]
    proto, _ = graph.finish(inputs.declared, [chances, codes, labels], outputs)
    proto.name = name
    opsets = [helper.make_opsetid(*each) for each in graph.opsets.items()]
    model = helper.make_model(
        proto,
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="rulelang",
        producer_version=version("rulelang"),
        doc_string="Give the records end to end, one value for each position, and their `lengths`. "
        "The metadata entry `rulelang` is JSON that describes the inputs and the classes.",
    )
    about = {
        "version": VERSION,
        "inputs": inputs.described,
        "features": ensemble.report.get("features"),
        "anchor": network.program.anchor,
        "look_ahead": network.design.look_ahead,
        "factors": network.class_factors.tolist(),
        "classes": [each.name for each in classes],
        "labels": [each.labels[0] for each in classes],
    }
    helper.set_model_props(model, {"rulelang": json.dumps(about)})
    return bytes(model.SerializeToString())


def _probabilities(ensemble: Ensemble, inputs: Inputs, piece: int) -> Tensor:
    """Pieces of like length make a block, so that there is little padding and memory is bounded."""
    (network, members, _), graph = ensemble, inputs.graph
    circuit, classes = network.circuit, len(network.program.classes)
    weights = network.stacked(members)
    wanted = [*network.choices.ravel().tolist(), *network.feature_taps[:, ROW].tolist()]
    pieces = cut(network, inputs.lengths, piece)
    count = pieces.lengths.size()
    lengths, order = graph.input(np.int64), graph.input(np.int64)
    graph.node("TopK", [pieces.lengths, graph.vector(count)], [lengths, order])
    state, dtype = _State(network, inputs, piece), network.precise

    def label(first: Tensor) -> tuple[Tensor, list[Tensor]]:
        height = lengths.take(first)
        most = (graph.tensor(_room(network, len(members))) / height).at_least(1)
        stop = first + (lengths.between(first, first + most) > height / 2).to(np.int64).sum()
        chosen = pieces.take(order.between(first, stop))
        block = Block(chosen.begins, chosen.lengths)
        layers = Layers(network, weights, inputs, block)
        rules = OnnxCircuit(
            circuit, inputs, block, network.precisely(weights["rules"]).T.astype(dtype)
        )
        rules.run(wanted, [x.to(dtype) for x in layers.drives()], state.cuts(chosen, block))
        chances = layers.probabilities(rules.values).reshape(-1, classes)
        place = layers.at - chosen.skips.unsqueeze(1)
        own = ((place > -1) & (place < chosen.sizes.unsqueeze(1))).reshape(-1)
        origins = (place + chosen.firsts.unsqueeze(1)).reshape(-1)
        return stop, [graph.op("Compress", x, own, axis=0) for x in (chances, origins)]

    empty = np.zeros((0, classes), np.float32), np.zeros(0, np.int64)
    chances, origins = graph.collect(count, empty, label)
    return chances.take(graph.op("ScatterElements", origins, origins, graph.range(origins.size())))


def _room(network: Network, members: int) -> int:
    """The most positions in a block."""
    design, circuit = network.design, network.circuit
    widest = min(int(np.bincount(circuit.owners).max(initial=0)), WINDOW)
    added = len(network.symbol_taps) * (design.embedding + len(network.drives)) + 2 * design.width
    added = members * added + len(network.vector_offsets) * design.vectors
    if network.program.anchor:
        added //= len(design.offsets)
    return _BLOCK // (members * (len(circuit) + widest + len(network.drives)) + added)


class _State:
    """The theory's own state along each record that is cut, for its pieces to start from.

    The circuit with steps for thresholds is the theory. Doubles stand in for its exact numbers.
    """

    def __init__(self, network: Network, inputs: Inputs, piece: int) -> None:
        circuit, graph, lengths = network.circuit, inputs.graph, inputs.lengths
        self.rows = [] if network.program.anchor else sorted(circuit.state_rows)
        if not self.rows:
            return
        long, starts = lengths > longest(network, lengths, piece), lengths.cumsum(exclusive=True)
        begins, sizes = (graph.op("Compress", x, long, axis=0) for x in (starts, lengths))

        def run(record: Tensor) -> tuple[Tensor, list[Tensor]]:
            block = Block(*(x.take(record).unsqueeze(0) for x in (begins, sizes)))
            rules = OnnxCircuit(
                circuit, inputs, block, circuit.written.astype(np.float64)[:, None], hard=True
            )
            rules.run(self.rows, [], None)
            return record + 1, [
                rules.values[row].reshape(-1).to(network.precise) for row in self.rows
            ]

        # Each column starts with a spare value, which the other records read and do not use.
        spare: list[Any] = [np.zeros(1, network.precise)] * len(self.rows)
        self._columns = graph.collect(sizes.size(), spare, run)
        self._long = long
        self._shifts = lengths.only(long).cumsum(exclusive=True) + 1 - starts

    def cuts(self, pieces: Pieces, block: Block) -> Cuts | None:
        if not self.rows:
            return None
        long, shifts = (x.take(pieces.records) for x in (self._long, self._shifts))
        index = (block.index + shifts).only(long)
        state = {row: x.take(index) for row, x in zip(self.rows, self._columns, strict=True)}
        return Cuts(state, pieces.before, pieces.after)
