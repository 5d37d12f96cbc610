"""Running a theory's tests, and its properties on drawn or real records."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from rulelang.data.batch import Batch
from rulelang.engines import Engines, evaluate
from rulelang.engines.contract import Results
from rulelang.engines.stream import Stream
from rulelang.errors import counted
from rulelang.program import PATH, Program, Property, Test
from rulelang.program.nodes import Ref
from rulelang.program.passes import CompiledRule, extended, rules_of
from rulelang.program.reach import dependents
from rulelang.verify import display
from rulelang.verify.claims import Claim, Counterexample, evaluate_nodes, positions_where
from rulelang.verify.generate.planting import Aim, Planter
from rulelang.verify.generate.shrinking import shrunk
from rulelang.verify.grammars import fits, where_paths_fit
from rulelang.verify.outcomes import Outcome
from rulelang.verify.records import Record, batch_of, record_in, record_of
from rulelang.verify.runnable import Runnable

EXAMPLES = 100
"""How many records are drawn to break each property, by default."""

Progress = Callable[[float, float], None]

_FITS = "a path fits"
_AROUND = (50, 1_000, 100_000)
"""How much of a real record, on each side of a failure, is cut out to shrink."""


def mismatches(program: Program) -> Iterator[list[int]]:
    """For each test, the positions where the theory does not give what it expects.

    What reads the label is wrong everywhere in a record that no path fits.
    """
    batch = batch_of([record_of(test, program.inputs) for test in program.tests], program.inputs)
    subjects = list({test.subject: None for test in program.tests})
    reads_path = dependents(program, PATH).intersection(subjects)
    if program.grammar and reads_path:
        program, subjects = extended(program, {_FITS: fits(program.grammar)}), [*subjects, _FITS]
    found = evaluate(program, batch, subjects)
    for test, start in zip(program.tests, batch.offsets.tolist(), strict=False):
        expected = enumerate(test.expected, (program.anchor or 1) - 1)
        if (
            test.subject in reads_path
            and not found[_FITS][start : start + len(test.expected)].all()
        ):
            yield [at for at, _ in expected]
        else:
            yield [at for at, due in expected if due not in (None, found[test.subject][start + at])]


def run_tests(program: Program) -> list[Outcome]:
    """What comes of each `test` statement."""
    return [
        _failed(program, test, wrong) if wrong else Outcome("passed", "test", test.title, test.span)
        for test, wrong in zip(program.tests, mismatches(program), strict=False)
    ]


def _failed(program: Program, test: Test, wrong: Sequence[int]) -> Outcome:
    example = Counterexample(record_of(test, program.inputs), wrong[0])
    expected, first = [" "] * len(example.record), (program.anchor or 1) - 1
    spelled = display.spelled(program, test.subject, test.expected)
    expected[first : first + len(spelled)] = spelled
    lines = display.explained(program, example, test.subject, {"expected": expected})
    remark = (
        f"`{display.title_of(program, test.subject)}` is wrong at {counted(len(wrong), 'position')}"
    )
    if program.grammar and test.subject in dependents(program, PATH):
        batch = batch_of([example.record], program.inputs)
        if not evaluate_nodes(program, batch, [fits(program.grammar)])[0].all():
            remark = "no path through the grammar fits its record"
    return Outcome("failed", "test", test.title, test.span, remark, lines, example)


def draw_records(
    program: Program, examples: int = EXAMPLES, seed: int = 0, progress: Progress | None = None
) -> list[Record]:
    """Records to break each property, and fewer to meet each premise and to fire each rule."""
    from rulelang.verify.generate.drawing import drawn, planted

    planter, random, found = Planter(where_paths_fit(program)), Random(seed), []
    aims = [(Aim(Ref(each.holds), False), examples) for each in program.properties]
    aims += [(Aim(Ref(each.premise)), examples // 5) for each in program.properties if each.premise]
    aims += [(aim, 5 * examples // max(len(planter.rules), 50)) for aim in planter.rules]
    for done, (aim, count) in enumerate(aims, 1):
        salt = random.getrandbits(64)
        found += drawn(planted(partial(planter.record, aim=aim), salt), max(count, 2), salt)
        if progress:
            progress(done, len(aims))
    return Runnable(program).among(list(dict.fromkeys(found)))


@dataclass
class _Evidence:
    """What the records so far say of one property.

    `place` is that of its first failure, and `records` are stretches cut out round that.
    """

    premises: int = 0
    failures: int = 0
    place: str = ""
    records: Sequence[Record] = ()


class Trial(NamedTuple):
    """What came of the properties on some records, and at how many positions each rule fired."""

    outcomes: list[Outcome]
    coverage: list[tuple[CompiledRule, int]]
    records: int
    positions: int
    unfit: int = 0
    """How many of the records no path through the grammar fits."""

    def coverage_lines(self) -> list[str]:
        fired = sum(count > 0 for _, count in self.coverage)
        size = f"{counted(self.records, 'record')} ({counted(self.positions, 'position')})"
        lines = [f"coverage: {fired:,} of {counted(len(self.coverage), 'rule')} fired in {size}"]
        places = [f"{rule.span.source.name}:{rule.span.line}" for rule, _ in self.coverage]
        width = max(map(len, places), default=0)
        for (rule, count), place in zip(self.coverage, places, strict=True):
            lines.append(f"{f'{count:,}' if count else 'never':>10}  {place:{width}}  {rule.text}")
        if self.unfit:
            lines.append(f"no path through the grammar fits {self.unfit:,} of those records")
        return lines


def try_drawn(
    program: Program, examples: int = EXAMPLES, seed: int = 0, progress: Progress | None = None
) -> Trial:
    """The properties on records drawn for them; if some premise never holds, on the tests' too."""
    records = sorted(draw_records(program, examples, seed, progress), key=len)
    trial = try_records(program, [batch_of(records, program.inputs)], real=False)
    if program.tests and any(each.status == "vacuous" for each in trial.outcomes):
        records += (record_of(test, program.inputs) for test in program.tests)
        return try_records(program, [batch_of(records, program.inputs)], real=False)
    return trial


def try_records(program: Program, blocks: Iterable[Batch], real: bool = True) -> Trial:
    """The properties on a stream of bound blocks."""
    program = where_paths_fit(program)
    rules = sorted(rules_of(program), key=lambda rule: (rule.span.source.name, rule.span.start))
    fires = {f"rule {index}": rule.gates[-1] for index, rule in enumerate(rules)}
    wanted = [name for each in program.properties for name in (each.holds, each.premise) if name]
    fitting = {_FITS: fits(program.grammar)} if program.grammar else {}
    watched, unfit = extended(program, fires | fitting), 0
    stream = Stream(watched, Engines(watched).run, [*fires, *wanted, *fitting])
    evidence = [_Evidence() for _ in program.properties]
    fired, records, positions = dict.fromkeys(fires, 0), 0, 0
    for batch, results in filter(None, map(stream.feed, blocks)):
        records, positions = records + len(batch) - batch.unfinished, positions + batch.positions
        if fitting:
            unfit += int(np.count_nonzero(~results[_FITS][batch.offsets[:-1][batch.lengths > 0]]))
        for name in fired:
            fired[name] += int(np.count_nonzero(results[name]))
        for each, known in zip(program.properties, evidence, strict=True):
            _add_evidence(program, each, known, batch, results)
    outcomes = [
        _outcome(program, each, known, real)
        for each, known in zip(program.properties, evidence, strict=True)
    ]
    return Trial(outcomes, list(zip(rules, fired.values(), strict=True)), records, positions, unfit)


def _add_evidence(
    program: Program, each: Property, known: _Evidence, batch: Batch, results: Results
) -> None:
    held = results[each.premise or each.holds]
    if _FITS in results and each.holds in dependents(program, PATH):
        held = held & results[_FITS]
    if program.anchor:
        known.premises += len(positions_where(batch, held, program.anchor))
    else:
        known.premises += int(np.count_nonzero(held))
    broken = positions_where(batch, ~results[each.holds], program.anchor)
    if len(broken) and not known.failures:
        at = int(broken[0])
        record = int(np.searchsorted(batch.offsets, at, "right")) - 1
        start, stop = batch.offsets[record : record + 2].tolist()
        known.place = batch.place(at)
        known.records = [
            record_in(
                batch,
                program.inputs,
                start if program.anchor else max(start, at - reach),
                min(stop, at + reach + 1),
            )
            for reach in _AROUND
        ]
    known.failures += len(broken)


def _outcome(program: Program, each: Property, known: _Evidence, real: bool) -> Outcome:
    outcome = Outcome("passed", "property", each.title, each.span)
    places = "anchor" if program.anchor else "position"
    if known.failures:
        claim = Claim(program, each.holds)
        remark = f"false at {counted(known.failures, places)}; the first is {known.place}"
        outcome = outcome._replace(status="failed", remark=remark)
        if not (broken := claim.shortest_failing(known.records)):
            return outcome
        example = claim.replayed(shrunk(claim, broken))
        size = f"shrunk to {counted(len(example.record), 'position')}"
        return outcome._replace(
            remark=f"{remark}; {size}" if real else f"a counterexample, {size}",
            details=display.refutation(program, example, each.holds, each.title),
            counterexample=example,
        )
    if not known.premises:
        remark = "its premise never held" if each.premise else "there were no records"
        remark += " that a path fits" * bool(program.grammar and not each.premise)
        return outcome._replace(status="vacuous", remark=remark)
    held = "its premise held" if each.premise else "true"
    return outcome._replace(remark=f"{held} at {counted(known.premises, places)}")
