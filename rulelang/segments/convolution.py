"""The default method: a small network that reads a segment's words in order.

A bag of words forgets that a helix starts after S or D, that its oily residues come three or four
apart, and that it is never one residue long. So here

    filters read a window of words round each position, blank past the segment's ends;
    a hidden layer reads the filters' means, the words at each end, the mean words, and the length;
    a softmax gives the class.

The words are first whitened, so that any vocabulary trains at the same rate.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import offsets_of, ranges
from rulelang.learning.adam import Adam
from rulelang.runtime.threads import one_blas_thread
from rulelang.segments.arrays import CELLS, Floats, Ints, pieces
from rulelang.segments.documents import Documents

Singles = NDArray[np.float32]
Weights = Mapping[str, Singles]
Progress = Callable[[float], None]

_LENGTHS = 16
"""Each length up to this has an input of its own."""
_SAMPLED = 256
"""The filters read a longer segment at this many positions, evenly spaced."""
_WIDEST = 64
"""The most dimensions that the words keep."""
_LEARNED = ("filters", "hidden", "hidden_bias", "output", "output_bias")


class Recipe(NamedTuple):
    """Chosen on a split of CullPDB, by `benchmarks/segments.py settings`."""

    reach: int = 3
    filters: int = 32
    hidden: int = 64
    rate: float = 0.004
    decay: float = 10_000
    """The weight decay is this over the number of segments, up to `most_decay`."""
    most_decay: float = 4
    batch: int = 256
    steps: int = 4_000
    epochs: int = 10
    """Training ends after this many steps or epochs, whichever comes first."""


class _Inputs(NamedTuple):
    windows: Singles
    """A row for each position that is read. Segment i has `sizes[i]` of them."""
    sizes: Ints
    whole: Singles
    """A row for each segment."""


class _Layout:
    """Documents laid end to end, with blanks between, so that any window is one look-up."""

    def __init__(self, documents: Documents, weights: Weights, reach: int) -> None:
        words = (documents.meanings - weights["centre"]) @ weights["whitening"]
        self._table = np.zeros((len(words) + 1, words.shape[1] + 1), np.float32)
        self._table[1:] = np.column_stack([words, np.ones(len(words))])
        self._lengths, self._window = documents.lengths, np.arange(-reach, reach + 1)
        self._starts = documents.offsets[:-1] + reach * np.arange(1, len(self._lengths) + 1)
        self._tokens = np.zeros(len(documents.tokens) + reach * (len(self._lengths) + 1), np.int64)
        self._tokens[ranges(self._starts, self._lengths)] = documents.tokens + 1

    def inputs(self, chosen: Ints | slice) -> _Inputs:
        starts, lengths, reach = self._starts[chosen], self._lengths[chosen], self._window[-1]
        sizes = np.minimum(lengths, _SAMPLED)
        places = ranges(np.zeros_like(sizes), sizes) * lengths.repeat(sizes) // sizes.repeat(sizes)
        windows = self._read(starts.repeat(sizes) + places, self._window)
        middle = windows.reshape(len(windows), len(self._window), -1)[:, reach]
        whole = [
            self._read(starts, self._window[reach:]),
            self._read(starts + lengths - 1, self._window[: reach + 1]),
            _pooled(middle, sizes),
            np.eye(_LENGTHS)[np.minimum(lengths, _LENGTHS) - 1],
            np.log(lengths)[:, None] / 2,
        ]
        return _Inputs(windows, sizes, np.concatenate(whole, axis=1, dtype=np.float32))

    def _read(self, places: Ints, window: Ints) -> Singles:
        tokens = self._tokens.take(places[:, None] + window)
        return self._table.take(tokens, axis=0).reshape(len(places), -1)


def _pooled(rows: Singles, sizes: Ints) -> Singles:
    sums = np.add.reduceat(rows, offsets_of(sizes)[:-1])
    return np.divide(sums, sizes[:, None], dtype=np.float32)


def _forward(weights: Weights, inputs: _Inputs) -> tuple[Singles, Singles, Singles, Singles]:
    """The filters, the hidden layer's inputs, the hidden layer, and the classes' probabilities."""
    filters = np.maximum(inputs.windows @ weights["filters"], 0)
    summary = np.concatenate([_pooled(filters, inputs.sizes), inputs.whole], axis=1)
    hidden = np.maximum(summary @ weights["hidden"] + weights["hidden_bias"], 0)
    scores = hidden @ weights["output"] + weights["output_bias"]
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return filters, summary, hidden, odds / odds.sum(axis=1, keepdims=True)


def _gradients(weights: Weights, inputs: _Inputs, targets: Ints) -> dict[str, Singles]:
    """Of the mean cross-entropy."""
    filters, summary, hidden, errors = _forward(weights, inputs)
    errors[np.arange(len(targets)), targets] -= 1
    errors /= len(targets)
    at_hidden = (errors @ weights["output"].T) * (hidden > 0)
    at_means = at_hidden @ weights["hidden"][: filters.shape[1]].T
    at_means /= inputs.sizes[:, None]
    return {
        "filters": inputs.windows.T @ (at_means.repeat(inputs.sizes, axis=0) * (filters > 0)),
        "hidden": summary.T @ at_hidden,
        "hidden_bias": at_hidden.sum(axis=0),
        "output": hidden.T @ errors,
        "output_bias": errors.sum(axis=0),
    }


def apply(weights: Weights, documents: Documents) -> tuple[Floats, Floats]:
    """Each document's hidden layer, and its probability of each class."""
    span, lengths = len(weights["filters"]), documents.lengths
    layout = _Layout(documents, weights, span // (weights["whitening"].shape[1] + 1) // 2)
    hidden, chances = (np.empty((len(lengths), n), np.float32) for n in weights["output"].shape)
    with one_blas_thread:
        for part in pieces(np.minimum(lengths, _SAMPLED) * span, CELLS // 2):
            *_, hidden[part], chances[part] = _forward(weights, layout.inputs(part))
    return hidden, chances


def train(
    documents: Documents,
    targets: Ints,
    classes: int,
    seed: int,
    progress: Progress | None = None,
    recipe: Recipe = Recipe(),  # noqa: B008
) -> Weights:
    """AdamW at a rate that falls to 0."""
    random, count = np.random.default_rng(seed), len(targets)
    batch = min(recipe.batch, max(count // 16, 8), count)
    steps = min(recipe.steps, max(recipe.epochs * count // batch, 200))
    decay = min(recipe.decay / count, recipe.most_decay)
    with one_blas_thread:
        weights = _whitening(documents)
        layout = _Layout(documents, weights, recipe.reach)
        weights |= _initial(layout.inputs(slice(1)), classes, recipe, random)
        adams = {n: Adam(weights[n], decay * (weights[n].ndim > 1)) for n in _LEARNED}
        waiting = np.zeros(0, np.int64)
        for step in range(1, steps + 1):
            if len(waiting) < batch:
                waiting = random.permutation(count)
            chosen, waiting = waiting[:batch], waiting[batch:]
            rate = recipe.rate * min(step / 20, 1 - (step - 1) / steps)
            for name, slope in _gradients(weights, layout.inputs(chosen), targets[chosen]).items():
                adams[name].step(slope, rate)
            if progress and step % 50 == 0:
                progress(step / steps)
    return weights


def _whitening(documents: Documents) -> dict[str, Singles]:
    """Uncorrelated mixtures of the words, whose squares add up to a few at a position."""
    meanings = documents.meanings
    shares = np.bincount(documents.tokens, minlength=len(meanings)) / len(documents.tokens)
    centre = shares @ meanings
    spread = np.sqrt(shares @ np.square(meanings - centre))
    varies = spread > 1e-6 * np.abs(centre)
    scale = varies / np.where(varies, spread, 1)
    standard = (meanings - centre) * scale
    energies, axes = np.linalg.eigh((standard.T * shares) @ standard)
    kept = np.flatnonzero(energies > 1e-6)[-_WIDEST:]
    whitening = scale[:, None] * axes[:, kept] / np.sqrt((energies[kept] + 0.01) * len(kept))
    return {"centre": centre.astype(np.float32), "whitening": whitening.astype(np.float32)}


def _initial(
    sample: _Inputs, classes: int, recipe: Recipe, random: np.random.Generator
) -> dict[str, Singles]:
    def drawn(rows: int, columns: int) -> Singles:
        return random.standard_normal((rows, columns), np.float32) / np.float32(rows**0.5)

    return {
        "filters": drawn(sample.windows.shape[1], recipe.filters),
        "hidden": drawn(recipe.filters + sample.whole.shape[1], recipe.hidden),
        "hidden_bias": np.zeros(recipe.hidden, np.float32),
        "output": drawn(recipe.hidden, classes),
        "output_bias": np.zeros(classes, np.float32),
    }
