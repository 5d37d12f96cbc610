"""Running a Program that has a grammar: first what paths earn, then the path, then the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rulelang.data.batch import Batch
from rulelang.engines.contract import PROBABILITIES, SCORE, Results
from rulelang.engines.paths.decoding import Asked, Decoded, Decoder
from rulelang.engines.paths.earnings import Earnings, as_inputs
from rulelang.program import LABEL, PATH, Program
from rulelang.program.nodes import Decode
from rulelang.program.passes import given

if TYPE_CHECKING:
    from rulelang.engines import Engines


class GrammarEngine:
    """`paths` names the program's Decode nodes, and `engines` makes the engines for a program."""

    def __init__(
        self, program: Program, paths: dict[str, Decode], engines: Callable[[Program], Engines]
    ) -> None:
        self._paths = paths
        self.earnings = {name: Earnings(program, node, engines) for name, node in paths.items()}
        self._decoders = {
            name: Decoder(node.automaton, node.is_likeliest, node.restricted)
            for name, node in paths.items()
        }
        # The labels come with the path, so what reads only them needs no more of it.
        self._program = given(program, [*paths, *[LABEL] * (PATH in paths)])
        self._after = engines(self._program)

    def run(
        self,
        batch: Batch,
        wanted: Sequence[str],
        engine: str,
        threads: int | None,
        decode: Callable[[Asked], Decoded] | None = None,
    ) -> Results:
        """The batch is of whole records. `decode` gives other paths, such as a model's."""
        needed = self._program.pruned(wanted).definitions.keys() | (
            {PATH} if SCORE in wanted else ()
        )
        found: Results = {}
        for name in self._paths:
            asked = Asked(name in needed, name == PATH and PROBABILITIES in wanted)
            path = decode(asked) if decode else self._decoded(name, batch, asked, engine, threads)
            labels, places, scores, chances = path
            if places is not None and scores is not None:
                found[name] = places
                if name == PATH and SCORE in wanted:
                    found[SCORE] = scores.repeat(batch.lengths)
            if name == PATH:
                found |= {LABEL: labels} | ({} if chances is None else {PROBABILITIES: chances})
        if rest := [name for name in wanted if name not in found]:
            columns = {**batch.columns, **as_inputs(self._program.pruned(rest), found)}
            found |= self._after.run(Batch(batch.offsets, columns), rest, None, engine, threads)
        return {name: found[name] for name in wanted}

    def _decoded(
        self, name: str, batch: Batch, asked: Asked, engine: str, threads: int | None
    ) -> Decoded:
        lattice = self.earnings[name].lattice
        return self._decoders[name].decode(
            batch.offsets,
            lambda *group: lattice(batch.records(*group), engine),
            asked,
            engine,
            threads,
        )
