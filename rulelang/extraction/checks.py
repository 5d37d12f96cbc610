"""Which of a theory's tests and properties survive a change to its rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.engines import evaluate
from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction import editing
from rulelang.extraction.editing import Check
from rulelang.program import Program, Property
from rulelang.syntax.printer import keyword
from rulelang.verify.claims import positions_where
from rulelang.verify.records import batch_of
from rulelang.verify.testing import draw_records, mismatches


def checks_of(theory: BaseTheory) -> list[Check]:
    return [each for each in theory.statements if isinstance(each, Check)]


def title_of(check: Check) -> str:
    return f'{keyword(check)} "{check.title}"'


def failing(theory: BaseTheory, original: BaseTheory, batch: Batch) -> list[Check]:
    """The tests and properties that do not hold in the changed theory.

    Properties are tried on the batch, and then on the records that `rulelang test` would draw.
    One whose premise can no longer be met fails too, unless it never could be.
    """
    program = theory.program
    wrong = mismatches(program) if program.tests else ()
    spans = {test.span for test, places in zip(program.tests, wrong, strict=True) if places}
    left, _ = _holding(program, program.properties, batch)
    left, vacuous = _holding(program, left, _drawn(program, left))
    titles = {each.title for each in vacuous}
    before = [each for each in original.program.properties if each.title in titles]
    _, excused = _holding(original.program, before, _drawn(original.program, before))
    titles -= {each.title for each in excused}
    spans |= {each.span for each in program.properties if each not in left or each.title in titles}
    return [each for each in checks_of(theory) if each.span in spans]


def _names(properties: Sequence[Property]) -> list[str]:
    return [name for each in properties for name in (each.holds, each.premise) if name]


def _drawn(program: Program, properties: Sequence[Property]) -> Batch:
    needed = replace(program.pruned(_names(properties)), properties=tuple(properties))
    return batch_of(draw_records(needed) if properties else [], program.inputs)


def _holding(
    program: Program, properties: Sequence[Property], batch: Batch
) -> tuple[list[Property], list[Property]]:
    """Those that no record breaks, and of them those whose premise no record meets."""
    found = evaluate(program, batch, _names(properties)) if properties else {}

    def ever(truths: NDArray[Any]) -> bool:
        return bool(len(positions_where(batch, truths, program.anchor)))

    holding = [each for each in properties if not ever(~found[each.holds])]
    return holding, [each for each in holding if each.premise and not ever(found[each.premise])]


def without(theory: BaseTheory, checks: Sequence[Check], original: BaseTheory) -> BaseTheory:
    """The theory without these checks, nor what only they used."""
    return editing.tidied(editing.edited_theory(theory, map(editing.removal, checks)), original)


def size(theory: BaseTheory) -> int:
    """Its lines, leaving out tests and properties: those are the first to make room."""
    return editing.lines(without(theory, checks_of(theory), theory))


def keep_passing(
    theory: BaseTheory, original: BaseTheory, batch: Batch, max_lines: int | None
) -> tuple[BaseTheory, list[tuple[str, str]]]:
    """The theory with only the checks that hold and fit, and the title and reason of each other."""
    no_room = "dropped for lack of room"
    dropped = [] if checks_of(theory) else [(title_of(c), no_room) for c in checks_of(original)]
    broken = failing(theory, original, batch) if theory.text != original.text else []
    dropped += [(title_of(each), "dropped, as they no longer hold") for each in broken]
    fitting = theory = without(theory, broken, original)
    left = checks_of(theory)
    while max_lines is not None and editing.lines(fitting) > max_lines and left:
        dropped.append((title_of(left.pop()), no_room))
        fitting = without(theory, checks_of(theory)[len(left) :], original)
    return fitting, dropped
