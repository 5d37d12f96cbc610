"""The engines, which run a Program exactly, and the choice between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from rulelang.data import timeline
from rulelang.data.batch import Batch, Numbers
from rulelang.engines import overflow
from rulelang.engines.allowance import Allowance
from rulelang.engines.contract import SCORE, Past, Results
from rulelang.engines.recall import since_gap
from rulelang.engines.reference import ReferenceEngine
from rulelang.program import PATH, Program
from rulelang.program.definitions import zone_of
from rulelang.program.finer import rounded
from rulelang.program.nodes import Decode
from rulelang.results.prediction import Decimals

if TYPE_CHECKING:
    from rulelang.engines.exactness import Exact
    from rulelang.engines.list_engine import ListEngine
    from rulelang.engines.native import NativeEngine
    from rulelang.engines.paths.decoding import Asked, Decoded
    from rulelang.engines.paths.grammar_engine import GrammarEngine
    from rulelang.engines.paths.lattice import Lattice
    from rulelang.engines.stepwise import StepwiseEngine

ENGINES = ("auto", "reference", "native")


class Engines:
    """One program's engines. `auto` turns native once the work so far would have paid for it.

    This is the one way to run a program, and it counts all the digits of a plain `number`. It
    sorts each record by time and cuts it at its gaps, and gives the results in the batch's order.
    """

    def __init__(self, program: Program) -> None:
        self._is_limited = bool(overflow.limited(program))
        self._program = overflow.with_flags(program)
        self._needs: dict[tuple[str, ...], Program] = {}
        self._allowances: dict[tuple[str, ...], Allowance] = {}
        self._kept = [each.name for each in program.inputs if each.keeps_digits]
        self._exact: dict[tuple[str, ...], Exact] = {}

    @cached_property
    def _native(self) -> NativeEngine | StepwiseEngine | ListEngine:
        if not self._program.searches:
            return _compiling(self._program)
        from rulelang.engines.list_engine import ListEngine

        return ListEngine(self._program, _compiling)

    @cached_property
    def _paths(self) -> dict[str, Decode]:
        definitions = self._program.definitions.values()
        return {each.name: each.body for each in definitions if isinstance(each.body, Decode)}

    @cached_property
    def _grammar(self) -> GrammarEngine:
        from rulelang.engines.paths.grammar_engine import GrammarEngine

        return GrammarEngine(rounded(self._program), self._paths, Engines)

    def run(
        self,
        batch: Batch,
        wanted: Sequence[str],
        past: Past | None = None,
        engine: str = "auto",
        threads: int | None = None,
        decode: Callable[[Asked], Decoded] | None = None,
    ) -> Results:
        """`decode` gives other paths through a grammar than its own, such as a model's."""
        _check(engine, threads)
        if self._has_digits(batch, past):
            run = partial(Engines.run, engine=engine, threads=threads, decode=decode)
            mend = partial(Engines.run, engine=engine.replace("native", "auto"), threads=threads)
            found = self._exactly(wanted).run(batch, past, run, mend)
            if decode and isinstance(score := found.get(SCORE), Decimals):
                found[SCORE] = score.numerator  # The program's further digits had no part in it.
            return found
        source = self._program.time
        if not (source or self._is_limited):
            return self._run(batch, wanted, past, engine, threads, decode)
        if (key := tuple(wanted)) not in self._needs:
            self._needs[key] = self._program.pruned(wanted)
        watched = overflow.limited(needs := self._needs[key])
        order = timeline.time_order(batch, source)
        ordered = timeline.cut_at_gaps(timeline.reordered(batch, order), source)
        if source:
            past = since_gap(past, ordered, source)
            if zone_of(source) not in ordered.columns:
                naive = Numbers.missing(batch.positions)
                ordered = replace(ordered, columns={**ordered.columns, zone_of(source): naive})
        names = list(dict.fromkeys([*wanted, *map(overflow.flag_of, watched)]))
        results = self._run(ordered, names, past, engine, threads, decode)
        overflow.refuse_overflow(needs, watched, batch, results, order)
        return {name: timeline.restored(results[name], order) for name in wanted}

    def _run(
        self,
        batch: Batch,
        wanted: Sequence[str],
        past: Past | None,
        engine: str,
        threads: int | None,
        decode: Callable[[Asked], Decoded] | None,
    ) -> Results:
        if self._paths and self._paths.keys() & self._program.pruned(wanted).definitions:
            return self._grammar.run(batch, wanted, engine, threads, decode)
        if engine == "reference":
            return ReferenceEngine(self._program).run(batch, wanted, past)
        if not self._is_native(batch, wanted, engine):
            found = self._allowances[tuple(wanted)].run(batch, past)
            if found is not None:
                return found
        return self._native.run(batch, wanted, past, threads)

    def run_anchors(
        self, batch: Batch, wanted: Sequence[str], engine: str, threads: int | None
    ) -> Results | None:
        """The values at each record's anchor, or None if they are to be had only from `run`."""
        _check(engine, threads)
        if self._program.time or self._has_digits(batch, None):
            return None
        if not self._is_native(batch, wanted, engine):
            return None
        return self._native.run_anchors(batch, wanted, threads)

    def lattice(self, batch: Batch, engine: str) -> Lattice:
        """What the paths through the grammar earn, in a batch of whole records."""
        if self._has_digits(batch, None):
            versions = self._exactly([PATH]).versions
            version, wide = versions.fitting(batch, versions.plain)
            return version.engines.lattice(wide, engine)
        return self._grammar.earnings[PATH].lattice(batch, engine)

    def _has_digits(self, batch: Batch, past: Past | None) -> bool:
        """Whether some number may have more places than the program was made for."""
        if not self._kept:
            return False
        if past and any(isinstance(each, Decimals) for each in past.values.values()):
            return True
        columns = (
            x.columns.get(name) for x in (batch, past) if x is not None for name in self._kept
        )
        return any(isinstance(each, Numbers) and each.written is not None for each in columns)

    def _exactly(self, wanted: Sequence[str]) -> Exact:
        from rulelang.engines.exactness import Exact

        if (key := tuple(wanted)) not in self._exact:
            self._exact[key] = Exact(self._program, key)
        return self._exact[key]

    def _is_native(self, batch: Batch, wanted: Sequence[str], engine: str) -> bool:
        if engine != "auto":
            return engine == "native"
        if (key := tuple(wanted)) not in self._allowances:
            self._allowances[key] = Allowance(self._program, key)
        return not self._allowances[key].may_cover(batch)


def _compiling(program: Program) -> NativeEngine | StepwiseEngine:
    if any(each.is_stepwise for each in program.definitions.values()):
        from rulelang.engines.stepwise import StepwiseEngine

        return StepwiseEngine(program)
    from rulelang.engines.native import NativeEngine

    return NativeEngine(program)


def _check(engine: str, threads: int | None) -> None:
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")


def evaluate(
    program: Program, batch: Batch, wanted: Sequence[str], engine: str = "auto"
) -> Results:
    """Run a program once on a bound batch. To run it often, keep an `Engines`."""
    return Engines(program).run(batch, wanted, engine=engine)
