"""The Network: a circuit and the layers added to it, and one pass through them and back.

    inputs ─┬─▶ circuit ─┬──────────────── log of each class's chance, times a gain ─┬─▶ softmax
            │            ▼                                                           │
            └──▶ first layer ─▶ layers over ever wider windows ─▶ a score per class ─┘

The last links start at zero, so an untrained network is the theory. All weights are one flat
vector, which `Network.views` names.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rulelang.engines.paths.decoding import Decoder
from rulelang.learning.look_ahead import own_look_ahead
from rulelang.learning.network import layers, units
from rulelang.learning.network.circuit import AMOUNT, HOLDS, Circuit
from rulelang.learning.network.compiler import compile_program
from rulelang.learning.network.examples import Minibatch
from rulelang.learning.network.layers import OFFSET, ROW
from rulelang.learning.network.settings import Design
from rulelang.learning.network.window_products import add_gradient, convolve
from rulelang.learning.network.wiring import ONES
from rulelang.program import Program
from rulelang.runtime.translator import Floats

if TYPE_CHECKING:
    from rulelang.learning.network.path_loss import PathLoss

FLOOR = 1e-5
"""Added to the rules' chance of a class, so that other evidence can always outweigh them."""
_LINE = 64
"""The bytes in a line of the cache. A vector that lies across two takes longer to store."""
_MOST_FEATURES = 160
_MOST_VECTOR_TAPS = 2048
"""Outside vectors are read in as much of the first layer's window as gives this many numbers."""
_FEATURE_RANKS = ("label", "predicate", "value", "table", "comparison", "rule")
_ACTIVATIONS = {"linear": layers.LINEAR, "relu": layers.RELU, "sigmoid": layers.SIGMOID}


class Taps(NamedTuple):
    """What the first added layer reads, besides the inputs in its window."""

    features: list[int]
    """Places in the circuit's `features`."""
    vector_offsets: list[int]


def _chosen_taps(circuit: Circuit, design: Design) -> Taps:
    features, first = circuit.features, dict[int, int]()
    for k in sorted(range(len(features)), key=lambda k: _FEATURE_RANKS.index(features[k].kind)):
        first.setdefault(features[k].row, k)
    most = max(1, _MOST_VECTOR_TAPS // design.vectors) if design.vectors else 0
    return Taps(
        list(first.values())[:_MOST_FEATURES], sorted(sorted(design.offsets, key=abs)[:most])
    )


class Network:
    """`vocabularies` holds, for each symbol input, the symbols that have weights of their own.

    Given a stored `circuit` and `taps`, it reads only the program's inputs, classes and anchor.
    """

    def __init__(
        self,
        program: Program,
        design: Design,
        vocabularies: Sequence[Sequence[str]],
        dtype: DTypeLike = np.float32,
        circuit: Circuit | None = None,
        taps: Taps | None = None,
    ) -> None:
        self.program, self.design, self.dtype = program, design, np.dtype(dtype)
        self.vocabularies = [list(each) for each in vocabularies]
        self.ids = [{s: k for k, s in enumerate(v, layers.UNKNOWN + 1)} for v in vocabularies]
        self.circuit = circuit = circuit or compile_program(
            program,
            gates=design.gates,
            links=design.links,
            mirrored=design.mirrored,
            places=design.places,
            wanted=None if design.rules else (),
            look_ahead=None if design.look_ahead is None else own_look_ahead(program),
        )
        if len(vocabularies) != len(circuit.symbol_inputs):
            raise ValueError("there must be one vocabulary for each symbol input")
        if program.anchor is not None and design.layers:
            raise ValueError("with an anchor there are no neighbouring rows for layers to read")
        self.grammar = program.grammar if len(circuit.earnings) else None
        self.is_likeliest = bool(self.grammar and self.grammar.is_likeliest)
        """How it decodes. Training sets this."""
        self.class_factors = np.ones(len(program.classes), np.float32)
        """Without a grammar, how it decides: see `judging`. Training sets these too."""
        columns = self.grammar.automaton.columns if self.grammar else 0
        self.columns, self.fixed = circuit.earnings[:columns], circuit.earnings[columns:, AMOUNT]
        self.restricted = np.flatnonzero(self.columns[:, HOLDS] != ONES).tolist()
        """The parts that cannot stand everywhere."""
        self.precise = np.dtype(np.float64 if len(circuit.given_rows) or self.restricted else dtype)
        """The type of the circuit's values, in which one timestamp can be taken from another."""
        self.factors = {each: circuit.factors.astype(each) for each in (self.dtype, self.precise)}
        self._written = circuit.written.astype(np.float64)
        self.choices, self.drives = circuit.choices, circuit.drives

        symbol_taps, symbols = [], 0
        for column, vocabulary in enumerate(vocabularies):
            for offset in design.offsets:
                symbol_taps.append((column, offset, symbols))
                symbols += len(vocabulary) + layers.UNKNOWN + 1
        self.symbol_taps = np.array(symbol_taps, np.int64).reshape(-1, 3)

        self.taps = taps or _chosen_taps(circuit, design)
        self.features = [circuit.features[k] for k in self.taps.features]
        read = [(feature.row, 0) for feature in self.features]
        read += [(given.row, offset) for given in circuit.givens for offset in design.offsets]
        self.feature_taps = np.array(read if design.embedding else [], np.int64).reshape(-1, 2)
        self.norms = np.array([[0], [1]], dtype).repeat(len(self.feature_taps) + design.vectors, 1)
        """The centre and scale of each feature, then of each outside one. Training sets them."""
        self.vector_offsets = np.array(self.taps.vector_offsets, np.int64)

        self.units = circuit.units
        if program.anchor is not None:
            rows = [*self.choices.flat, *self.feature_taps[:, ROW]]
            places = np.concatenate(
                [np.zeros(self.choices.size, int), self.feature_taps[:, OFFSET]]
            )
            self.units = circuit.units_for(np.array(rows, int), places + program.anchor - 1)
        elif self.grammar:  # A fixed `earn` is needed at one position only.
            rows = [*self.columns.flat, *self.feature_taps[:, ROW]]
            places = np.array([0, units.EVERYWHERE] * len(rows) + [0] * len(self.fixed))
            self.units = circuit.units_for(np.append(np.repeat(rows, 2), self.fixed), places)
        self.windows = [np.array(each) for each in design.windows]
        self.shapes = self._shapes(symbols)
        self.size = sum(map(prod, self.shapes.values()))

    def _shapes(self, symbols: int) -> dict[str, tuple[int, ...]]:
        design, width = self.design, self.design.embedding
        outputs = len(self.grammar.automaton.parts if self.grammar else self.program.classes)
        shapes: dict[str, tuple[int, ...]] = {
            "rules": (len(self.circuit.written),),
            "gains": (len(self.choices),),
            "links": (symbols, len(self.drives)),
        }
        if width:
            shapes["symbols"] = symbols, width
            shapes["features"] = len(self.feature_taps), width
            if design.vectors:
                shapes["vectors"] = len(self.vector_offsets) * design.vectors, width
            shapes["first.bias"] = (width,)
            for k, (taps, _) in enumerate(design.layers):
                shapes[f"layer{k}"] = taps * width, design.width
                shapes[f"layer{k}.bias"] = (design.width,)
                if k in design.pooled:
                    shapes[f"layer{k}.pool"] = width, design.width
                width = design.width
            shapes["output"] = width, outputs
            shapes["output.bias"] = (outputs,)
        return shapes

    @cached_property
    def path_loss(self) -> PathLoss:
        from rulelang.learning.network.path_loss import PathLoss

        assert self.grammar
        return PathLoss(self.grammar.automaton)

    @cached_property
    def decoder(self) -> Decoder:
        assert self.grammar
        return Decoder(self.grammar.automaton, self.is_likeliest, self.restricted)

    def precisely(self, rules: Floats) -> Floats:
        """Rules' weights as doubles. Those that training left alone are the written numbers."""
        return np.where(rules == self._written.astype(rules.dtype), self._written, rules)

    def views(self, weights: Floats) -> dict[str, Floats]:
        """The named parts of a vector of weights, sharing its memory."""
        views, at = {}, 0
        for name, shape in self.shapes.items():
            views[name] = weights[at : at + prod(shape)].reshape(shape)
            at += prod(shape)
        return views

    def stacked(self, members: Sequence[Floats]) -> dict[str, Floats]:
        """The named parts of several members' weights, with the members along the first axis."""
        views = list(map(self.views, members))
        return {name: np.stack([each[name] for each in views]) for name in self.shapes}


class Pass:
    """One set of weights at work, with its buffers. Each thread needs its own."""

    def __init__(self, network: Network, weights: Floats, sharpness: float = 1.0) -> None:
        self.network, self.weights = network, network.views(weights)
        self.slopes = network.circuit.slopes(sharpness, network.dtype)
        widest = max(network.design.width, network.design.embedding)
        self.noise = np.ones(layers.NOISE + widest, network.dtype)
        """What multiplies the added units: ones, or else masks for dropout."""
        self.vector_noise = np.ones(layers.NOISE + network.design.vectors, network.dtype)
        self._buffers: dict[str, Floats] = {}

    def buffer(self, name: str, *shape: int, dtype: Any = None) -> Floats:
        """An array that keeps its memory from one step to the next."""
        size, held = prod(shape), self._buffers.get(name)
        if held is None or len(held) < size:
            held = np.zeros(size + size // 4 + _LINE, dtype or self.network.dtype)
            held = self._buffers[name] = held[-held.ctypes.data % _LINE // held.itemsize :]
        return held[:size].reshape(shape)

    def zeros(self, name: str, *shape: int) -> Floats:
        array = self.buffer(name, *shape)
        array.fill(0)
        return array

    def rules(self, batch: Minibatch) -> Floats:
        """The values of the circuit's units."""
        network, rows, taps = self.network, len(batch.at), self.network.symbol_taps
        self.batch = batch
        shape, dtype = (len(network.circuit), batch.positions), batch.givens.dtype
        self.values = values = self.buffer(f"values of {dtype.char}", *shape, dtype=dtype)
        self.factors = network.factors[dtype]
        values[batch.given_rows] = batch.givens
        self.index = self.buffer("index", rows, len(taps), dtype=np.int32)
        layers.index_windows(batch.ids, batch.at, batch.bounds, taps, self.index)
        if len(network.drives):
            drives = self.zeros("drives", rows, len(network.drives))
            layers.add_rows(self.weights["links"], self.index, drives)
            values[network.drives] = 0
            values[network.drives[:, None], batch.at] = drives.T
        rules = self.weights["rules"]
        rules = rules if dtype == rules.dtype else network.precisely(rules)
        network.circuit.forward(
            values, batch.frame, self.factors, rules, self.slopes, network.units
        )
        return values

    def forward(self, batch: Minibatch, seed: int = 0) -> Floats:
        """The score of each class (first axis) at each row. `seed` picks the dropout masks.

        With a grammar the scores are its columns, with -inf where a part may not stand, and
        `fixed` is left with what each fixed `earn` gives.
        """
        network, weights, values = self.network, self.weights, self.rules(batch)
        scores = self._earnings(values) if network.grammar else self._verdict(values)
        if network.design.embedding:
            added = scores[: len(weights["output.bias"])]
            added += weights["output"].T @ self._context(batch, seed).T
            added += weights["output.bias"][:, None]
        return scores

    def _verdict(self, values: Floats) -> Floats:
        network = self.network
        chances = values[network.choices].astype(network.dtype, copy=False)
        if network.program.anchor is not None:
            chances = chances[:, :, self.batch.at]
        self.chances = np.maximum(chances, 0) + FLOOR
        self.evidence = np.log(self.chances)
        scores: Floats = (self.weights["gains"][:, None, None] * self.evidence).sum(axis=0)
        return scores

    def _earnings(self, values: Floats) -> Floats:
        network = self.network
        self.fixed = values[network.fixed, 0]
        scores = values[network.columns[:, AMOUNT]].astype(network.dtype, copy=False)
        for part in network.restricted:
            scores[part, values[network.columns[part, HOLDS]] < 0.5] = -np.inf
        return scores

    def _context(self, batch: Minibatch, seed: int) -> Floats:
        network, weights, rows = self.network, self.weights, len(batch.at)
        design, taps = network.design, network.feature_taps
        self.features = self.buffer("features", len(taps), rows)
        layers.read_features(
            self.values, taps, network.norms, batch.at, batch.bounds, self.features
        )
        z = self.buffer("first", rows, design.embedding)
        np.matmul(self.features.T, weights["features"], out=z)
        layers.add_rows(weights["symbols"], self.index, z)
        if design.vectors:
            self.vectors = self._read_vectors(batch, seed)
            z += self.vectors @ weights["vectors"]
        x = self.zeros("embedded", rows, design.embedding)
        kind = _ACTIVATIONS[design.activation]
        layers.activate(z, weights["first.bias"], kind, self.noise, seed, x)
        self.kept: list[tuple[Floats, Floats, Floats | None]] = []
        self.first = z
        for k, offsets in enumerate(network.windows):
            z = self.buffer(self._buffer_name("z", k), rows, design.width)
            convolve(x, self._by_tap(weights, k), offsets, batch.bounds, z)
            means = None
            if k in design.pooled:
                means = self._sums(x) / self._lengths()
                layers.add_rows(means @ weights[f"layer{k}.pool"], batch.owners, z)
            self.kept.append((x, z, means))
            if x.shape[1] != design.width:
                x = self.zeros("hidden", rows, design.width)
            else:
                x = self._to_add_to(x, k)
            seed += rows
            layers.activate(z, weights[f"layer{k}.bias"], layers.RELU, self.noise, seed, x)
        self.top = x
        return x

    def _read_vectors(self, batch: Minibatch, seed: int) -> Floats:
        assert batch.vectors is not None
        network, offsets = self.network, self.network.vector_offsets
        norms = np.ascontiguousarray(network.norms[:, len(network.feature_taps) :])
        out = self.buffer("vectors", len(batch.at), len(offsets), network.design.vectors)
        layers.read_vectors(
            batch.vectors, offsets, norms, batch.at, batch.bounds, self.vector_noise, seed, out
        )
        return out.reshape(len(batch.at), -1)

    def _buffer_name(self, name: str, layer: int) -> str:
        """A buffer's name. With no backward pass the layers share one, which stays in the cache."""
        return name

    def _to_add_to(self, x: Floats, layer: int) -> Floats:
        """A layer's input, or a copy if a backward pass will need it."""
        return x

    def _by_tap(self, named: dict[str, Floats], layer: int) -> Floats:
        taps = len(self.network.windows[layer])
        return named[f"layer{layer}"].reshape(taps, -1, self.network.design.width)

    def _sums(self, x: Floats) -> Floats:
        sums = np.zeros((len(self.batch.frame.pieces), x.shape[1]), x.dtype)
        layers.add_to_rows(sums, self.batch.owners, x)
        return sums

    def _lengths(self) -> Floats:
        pieces = self.batch.frame.pieces
        return (pieces[:, [units.STOP]] - pieces[:, [units.START]]).astype(self.network.dtype)


class GradientPass(Pass):
    """A pass that can go back. `backward` leaves in `gradient`, which must be clear, its result."""

    def __init__(self, network: Network, weights: Floats, sharpness: float = 1.0) -> None:
        super().__init__(network, weights, sharpness)
        self.gradient = np.zeros_like(weights)
        self.gradients = network.views(self.gradient)

    def _buffer_name(self, name: str, layer: int) -> str:
        return f"{name}{layer}"

    def _to_add_to(self, x: Floats, layer: int) -> Floats:
        copy = self.buffer(f"x{layer}", *x.shape)
        copy[:] = x
        return copy

    def backward(self, change: Floats, of_fixed: Floats | None = None) -> None:
        """Given the gradient of the scores that `forward` last gave, and that of `fixed`."""
        network, weights, gradients, batch = self.network, self.weights, self.gradients, self.batch
        self.deltas = deltas = self.zeros("deltas", *self.values.shape)
        if network.design.embedding:
            self._context_back(change[: len(weights["output.bias"])])
        if not network.design.rules:
            return
        at = slice(None) if network.program.anchor is None else batch.at
        if network.grammar:
            for row, each in zip(network.columns[:, AMOUNT], change, strict=True):
                deltas[row] += each
            np.add.at(deltas[:, 0], network.fixed, 0 if of_fixed is None else of_fixed)
        else:
            gradients["gains"][:] = (self.evidence * change).sum(axis=(1, 2))
            for rows, gain, chances in zip(
                network.choices, weights["gains"], self.chances, strict=True
            ):
                for row, each in zip(rows, gain * change / chances, strict=True):
                    deltas[row, at] += each
        circuit = network.circuit
        units.backward(
            self.values, *batch.frame, circuit.stages, network.units, circuit.links,
            self.factors, weights["rules"], self.slopes, circuit.learns, deltas,
            gradients["rules"],
        )  # fmt: skip
        if len(network.drives):
            drives = np.ascontiguousarray(deltas[network.drives].T[at])
            layers.add_to_rows(gradients["links"], self.index, drives)

    def _context_back(self, change: Floats) -> None:
        network, weights, gradients, batch = self.network, self.weights, self.gradients, self.batch
        np.matmul(self.top.T, change.T, out=gradients["output"])
        gradients["output.bias"][:] = change.sum(axis=1)
        dx = np.matmul(change.T, weights["output"].T, out=self.buffer("top", *self.top.shape))
        for k, (x, dz, means) in reversed(list(enumerate(self.kept))):
            layers.deactivate(dz, dx, gradients[f"layer{k}.bias"])
            offsets, adds = network.windows[k], x.shape == dx.shape
            add_gradient(x, dz, offsets, batch.bounds, self._by_tap(gradients, k))
            dx = dx if adds else self.buffer("below", *x.shape)
            turned = np.ascontiguousarray(self._by_tap(weights, k).transpose(0, 2, 1))
            convolve(dz, turned, -offsets, batch.bounds, dx, adds)
            if means is not None:
                sums = self._sums(dz)
                np.matmul(means.T, sums, out=gradients[f"layer{k}.pool"])
                spread = sums @ weights[f"layer{k}.pool"].T / self._lengths()
                layers.add_rows(spread, batch.owners, dx)
        dz = self.first
        layers.deactivate(dz, dx, gradients["first.bias"])
        layers.add_to_rows(gradients["symbols"], self.index, dz)
        np.matmul(self.features, dz, out=gradients["features"])
        if network.design.vectors:
            np.matmul(self.vectors.T, dz, out=gradients["vectors"])
        self.feature_deltas = self.buffer("feature deltas", *self.features.shape)
        np.matmul(weights["features"], dz.T, out=self.feature_deltas)
        taps, norms = network.feature_taps, network.norms
        layers.unread_features(
            self.deltas, taps, norms, batch.at, self.features, self.feature_deltas
        )


def softmax(scores: Floats) -> Floats:
    """Along the first axis."""
    chances: Floats = np.exp(np.maximum(scores - scores.max(axis=0), -60))
    chances /= chances.sum(axis=0)
    return chances
