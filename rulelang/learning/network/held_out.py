"""The rows that an ensemble's members held out, each labelled by members that never saw it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.learning.judging import Judge, decided
from rulelang.learning.network.examples import PIECE, Examples
from rulelang.learning.network.network import Network, Pass
from rulelang.learning.network.training import decodings, probabilities
from rulelang.results.scoring.measures import Measure
from rulelang.runtime.threads import one_blas_thread
from rulelang.runtime.translator import Floats, Integers

Codes = NDArray[np.uint8]
"""A class code for each row of the batch. Only those of the held-out rows are read."""


class HeldOut:
    """`held` has each member's pieces of the `examples`. They are labelled as `predict` would."""

    def __init__(
        self,
        network: Network,
        examples: Examples,
        batch: Batch,
        held: Sequence[Integers],
        measure: Measure,
        class_weights: tuple[float, ...] | None,
        threads: int | None,
    ) -> None:
        self._network, self._threads = network, threads
        self._held = list(map(examples.rows_of, held))
        self._examples = Examples(network, batch, None, PIECE, examples.vectors)
        assert examples.targets is not None
        targets = examples.judge(np.arange(len(examples)), measure).observed
        self._targets, self._measure, self._weights = targets, measure, class_weights
        self._starts = np.arange(examples.rows) if examples.anchor else batch.offsets

    def settle(self, members: Sequence[Floats | None], as_written: bool = False) -> Codes:
        """Give the network the thresholds, or the decoding, that do best; and give its labels."""
        network, examples = self._network, self._examples
        ready = [(m, rows) for m, rows in zip(members, self._held, strict=True) if m is not None]
        self._rows = rows = np.unique(np.concatenate([own for _, own in ready]))
        begins = (np.diff(rows, prepend=-2) > 1) | np.isin(rows, self._starts)
        offsets = np.append(np.flatnonzero(begins), len(rows))
        self._judge = judge = Judge(self._measure, self._targets[rows], offsets, self._weights)
        if network.grammar:
            found = np.zeros((2, examples.rows), np.uint8)
            for member, own in ready:
                pieces, labels = examples.owners_of(own), np.zeros_like(found)
                with one_blas_thread:
                    decoded = decodings(Pass(network, member), examples, pieces)
                labels[:, examples.rows_of(pieces)] = decoded
                found[:, own] = labels[:, own]
            best, likeliest = (judge.figure(each[rows]) for each in found)
            is_open = best != likeliest and not (
                as_written or network.program.has_labelled_features
            )
            network.is_likeliest = likeliest > best if is_open else network.grammar.is_likeliest
            return np.asarray(found[int(network.is_likeliest)])
        chances = np.zeros((examples.rows, self._measure.classes), np.float32)
        for member, own in ready:
            pieces = examples.owners_of(own)
            chances[own] += probabilities(
                network, [member], examples, threads=self._threads, pieces=pieces
            )[own]
        network.class_factors[:] = 1 if as_written else judge.factors(chances[rows])
        return decided(chances, network.class_factors)

    def accuracy(self, codes: Codes) -> float:
        observed = self._judge.observed
        return float((codes[self._rows] == observed)[observed >= 0].mean())

    def leads(self, codes: Codes, written: Codes) -> bool:
        return self._judge.is_gain(codes[self._rows], written[self._rows], errors=0)

    def compared(self, codes: Codes, written: Codes) -> dict[str, Any]:
        """Plain data, for a model's report of its training."""
        return {
            "labels": int((self._judge.observed >= 0).sum()),
            "model": self._judge.figure(codes[self._rows]),
            "rules": self._judge.figure(written[self._rows]),
            "is_gain": self._judge.is_gain(codes[self._rows], written[self._rows]),
        }
