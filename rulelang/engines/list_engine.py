"""Machine code for a program with lists. Each list is searched first, and is then an input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Numbers, Symbols
from rulelang.engines.contract import Past, Results
from rulelang.engines.list_search import trie_of
from rulelang.program import Program
from rulelang.program.nodes import Longest
from rulelang.program.passes import given, input_for

if TYPE_CHECKING:
    from rulelang.engines.native import NativeEngine
    from rulelang.engines.stepwise import StepwiseEngine


class ListEngine:
    """`engine` makes the one that runs the rest of the program."""

    def __init__(
        self, program: Program, engine: Callable[[Program], NativeEngine | StepwiseEngine]
    ) -> None:
        self._program, self._rest = program, engine(given(program, program.searches))
        self._needed: dict[tuple[str, ...], dict[str, Longest]] = {}
        self._numbered: dict[str, tuple[object, NDArray[np.int32]]] = {}
        """For each search: the latest vocabulary, and its words as the list's trie has them."""

    def run(
        self, batch: Batch, wanted: Sequence[str], past: Past | None, threads: int | None
    ) -> Results:
        if past:
            nothing = np.zeros(past.length, np.int64)
            earlier = {
                input_for(name): _column(past.values.get(name, nothing))
                for name in self._searches(wanted)
            }
            past = past._replace(columns={**past.columns, **earlier})
        return self._rest.run(self._searched(batch, wanted), wanted, past, threads)

    def run_anchors(self, batch: Batch, wanted: Sequence[str], threads: int | None) -> None:
        """Every position is needed."""

    def _searches(self, wanted: Sequence[str]) -> dict[str, Longest]:
        if (key := tuple(wanted)) not in self._needed:
            self._needed[key] = self._program.pruned(wanted).searches
        return self._needed[key]

    def _searched(self, batch: Batch, wanted: Sequence[str]) -> Batch:
        columns = dict(batch.columns)
        for name, node in self._searches(wanted).items():
            words, (known, numbered) = columns[node.input], self._numbered.get(name, (None, None))
            assert isinstance(words, Symbols)
            if numbered is None or known is not words.vocabulary:
                numbered = trie_of(node.listed).numbered(node.view.of_all(words.vocabulary))
                self._numbered[name] = words.vocabulary, numbered
            sizes = trie_of(node.listed).longest(numbered, words.codes, batch.offsets)
            columns[input_for(name)] = _column(sizes)
        return replace(batch, columns=columns)


def _column(sizes: NDArray[Any]) -> Numbers:
    return Numbers(sizes.astype(np.int64, copy=False), np.broadcast_to(True, len(sizes)), 0)
