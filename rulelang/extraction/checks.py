"""Which of a theory's tests and properties survive a change to its rules."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from rulelang.data.batch import Batch
from rulelang.engines import evaluate
from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import RulelangError, did_you_mean
from rulelang.extraction import editing
from rulelang.extraction.editing import Check
from rulelang.program import Program, Property
from rulelang.syntax import ast
from rulelang.syntax.printer import keyword
from rulelang.verify.claims import positions_where
from rulelang.verify.records import batch_of
from rulelang.verify.testing import draw_records, mismatches

NO_ROOM = "dropped for lack of room"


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


class Properties:
    """The user's properties that hold in their theory, which no change may break."""

    def __init__(self, original: BaseTheory, batch: Batch, waived: Collection[str]) -> None:
        program = original.program
        titles = [each.title for each in program.properties]
        for title in (each for each in waived if each not in titles):
            hint = did_you_mean(title, titles) or "name one by its title"
            raise RulelangError(f'{original.name} has no property "{title}" to waive: {hint}')
        asked = [each for each in program.properties if each.title not in waived]
        self._batches = [_drawn(program, asked), batch]
        holding, vacuous = _holding(program, asked, *self._batches)
        self.titles = {each.title for each in holding}
        self._vacuous = {each.title for each in vacuous}
        self.barring: dict[str, None] = {}
        """The titles of those that have ruled out some change."""

    def hold_in(self, theory: BaseTheory) -> bool:
        """On the data, and on the records that `rulelang test` would draw."""
        program = theory.program
        asked = [each for each in program.properties if each.title in self.titles]
        left, _ = _holding(program, asked, *self._batches)
        if asked and left == asked:
            tried = [_drawn(program, asked), *self._batches]
            left, vacuous = _holding(program, asked, *tried)
            # Drawing is slow, so records that broke a property are kept for the next change.
            self._batches = self._batches if left == asked else tried
            left = [each for each in left if each not in vacuous or each.title in self._vacuous]
        self.barring.update(dict.fromkeys(each.title for each in asked if each not in left))
        return left == asked

    def of_the_rules_alone(self, theory: BaseTheory) -> list[Check]:
        """Those that name a class's predicate, and are untrue if that is taken to be the label."""
        names = {each.name: f"{each.name}-as-label" for each in theory.program.classes}
        stated = [each for each in checks_of(theory) if isinstance(each, ast.PropertyStatement)]
        nodes = [node for each in stated for node in editing.predicates_named(each, names)]
        rules = "".join(f"\n{new} :- label = {old}." for old, new in names.items())
        edits = [(node.span, names[node.text]) for node in nodes]
        if not edits or theory.program.grammar:
            return []
        if not (read := editing.applied(theory, [*edits, editing.before_checks(theory, rules)])):
            return []
        holding = _holding(read.program, read.program.properties, *self._batches)[0]
        untrue = self.titles - {each.title for each in holding}
        return [each for each in stated if each.title in untrue]


def _names(properties: Sequence[Property]) -> list[str]:
    return [name for each in properties for name in (each.holds, each.premise) if name]


def _drawn(program: Program, properties: Sequence[Property]) -> Batch:
    needed = replace(program.pruned(_names(properties)), properties=tuple(properties))
    return batch_of(draw_records(needed) if properties else [], program.inputs)


def _holding(
    program: Program, properties: Sequence[Property], *batches: Batch
) -> tuple[list[Property], list[Property]]:
    """Those that no record breaks, and of them those whose premise no record meets."""
    found = [(each, evaluate(program, each, _names(properties))) for each in batches if properties]

    def ever(name: str, truth: bool) -> bool:
        return any(len(positions_where(b, x[name] == truth, program.anchor)) for b, x in found)

    holding = [each for each in properties if not ever(each.holds, False)]
    return holding, [each for each in holding if each.premise and not ever(each.premise, True)]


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
    broken = failing(theory, original, batch) if theory.text != original.text else []
    dropped = [(title_of(each), "dropped, as they do not hold now") for each in broken]
    fitting = theory = without(theory, broken, original)
    left = checks_of(theory)
    while max_lines is not None and editing.lines(fitting) > max_lines and left:
        dropped.append((title_of(left.pop()), NO_ROOM))
        fitting = without(theory, checks_of(theory)[len(left) :], original)
    return fitting, dropped
