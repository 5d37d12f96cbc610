"""What a grammar adds to the names that can be shown, and the label of a record with no path."""

from __future__ import annotations

from rulelang.program import Program
from rulelang.program.definitions import CHANCES, RECORD_SCORE

NO_PATH = "?"


def on_path(program: Program) -> list[str]:
    """Parts, phrases, and classes with no rules: each is shown where the path is in it."""
    ruled = {each.name for each in program.classes}.intersection(program.predicates)
    return [name for name in program.label_tests if name not in ruled]


def figures(program: Program) -> list[str]:
    return [CHANCES, RECORD_SCORE] if program.grammar else []


def with_chances(program: Program) -> list[str]:
    """What to show so that a prediction has its grammar's probabilities."""
    return [CHANCES] if program.grammar else []


def is_number(program: Program, name: str) -> bool:
    return name in program.values or name in figures(program)


def showable(program: Program) -> list[str]:
    names = [*program.predicates, *program.values, *on_path(program), *figures(program)]
    return list(dict.fromkeys(names))
