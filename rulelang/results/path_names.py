"""What a grammar adds to the names that can be shown, and the label of a record with no path."""

from __future__ import annotations

from rulelang.program import Program

NO_PATH = "?"
CHANCES, RECORD_SCORE = "probabilities", "record-score"


def on_path(program: Program) -> list[str]:
    """The parts and phrases. Each is shown as true where the path is in it."""
    classes = {each.name for each in program.classes}
    return [name for name in program.label_tests if name not in classes]


def figures(program: Program) -> list[str]:
    """`CHANCES` and `RECORD_SCORE`, where there is a grammar and the names are free."""
    taken = {*program.predicates, *program.values, *on_path(program)}
    return [name for name in (CHANCES, RECORD_SCORE) if program.grammar and name not in taken]


def with_chances(program: Program) -> list[str]:
    """What to show so that a prediction has its grammar's probabilities."""
    return [name for name in figures(program) if name == CHANCES]


def is_number(program: Program, name: str) -> bool:
    return name in program.values or name in figures(program)


def showable(program: Program) -> list[str]:
    names = [*program.predicates, *program.values, *on_path(program), *figures(program)]
    return list(dict.fromkeys(names))
