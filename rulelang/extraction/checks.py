"""Which of a theory's tests and properties survive a change to its rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.engines import evaluate
from rulelang.extraction import text
from rulelang.program import Program, Property
from rulelang.syntax import ast
from rulelang.theory import Theory
from rulelang.verify.claims import judged
from rulelang.verify.records import batch_of
from rulelang.verify.testing import draw_records, mismatches

Check = ast.Test | ast.Property


def checks_of(theory: Theory) -> list[Check]:
    return [each for each in theory.statements if isinstance(each, Check)]


def title_of(check: Check) -> str:
    return f'{type(check).__name__.lower()} "{check.title}"'


def failing(theory: Theory, batch: Batch) -> list[Check]:
    """Properties are tried on the records, and then on those that `rulelang test` would draw."""
    program = theory.program
    wrong = mismatches(program) if program.tests else ()
    spans = {test.span for test, places in zip(program.tests, wrong, strict=True) if places}
    left = _holding(program, program.properties, batch)
    if left:
        needed = [name for each in left for name in (each.holds, each.premise) if name]
        records = draw_records(replace(program.pruned(needed), properties=left))
        left = _holding(program, left, batch_of(records, program.inputs), met=True)
    spans |= {each.span for each in program.properties if each not in left}
    return [each for each in checks_of(theory) if each.span in spans]


def _holding(
    program: Program, properties: Sequence[Property], batch: Batch, met: bool = False
) -> tuple[Property, ...]:
    """Those that no record breaks. If `met`, some record must also meet the premise."""
    names = [name for each in properties for name in (each.holds, each.premise) if name]
    found = evaluate(program, batch, names) if names else {}

    def ever(truths: NDArray[Any]) -> bool:
        return bool(len(judged(batch, truths, program.anchor)))

    return tuple(
        each
        for each in properties
        if not ever(~found[each.holds])
        and (not met or not each.premise or ever(found[each.premise]))
    )


def without(theory: Theory, checks: Sequence[Check], original: Theory) -> Theory:
    """The theory without these checks, nor what only they used."""
    return text.tidied(text.edited_theory(theory, map(text.removal, checks)), original)


def size(theory: Theory) -> int:
    """Its lines, leaving out tests and properties: those are the first to make room."""
    return text.lines(without(theory, checks_of(theory), theory))
