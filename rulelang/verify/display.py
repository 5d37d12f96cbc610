"""A record with a position marked and what the theory makes of it, and the same as a `test`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import groupby
from textwrap import wrap

from rulelang.engines import evaluate
from rulelang.engines.predictor import Request
from rulelang.program import LABEL, PATH, Input, Program
from rulelang.syntax.printer import quoted
from rulelang.verify.claims import Counterexample
from rulelang.verify.grammars import Steps, Witness
from rulelang.verify.records import Cell, Record, batch_of, text_of
from rulelang.verify.runnable import unlimited

_COLUMNS = 72
_MOST_INVOLVED = 14

Tracks = Mapping[str, Sequence[str]]
"""By title, a text for each position."""


def _classes(program: Program) -> list[str]:
    return [each.name for each in program.classes]


def title_of(program: Program, name: str) -> str:
    """What a `test` calls a predicate, the label, or the path's being in a part or phrase."""
    definition = program.definitions[name]
    return definition.owner if definition.role == "label test" else name


def involved(program: Program, name: str) -> list[str]:
    """What a definition reads, and what that reads: predicates, values and the label."""
    named = {*program.predicates, *program.values, LABEL}
    tests = {test for owner, test in program.label_tests.items() if owner not in _classes(program)}
    named |= tests
    owners = {part: value for value, each in program.values.items() for part in each.parts}
    depths, pending = {name: 0}, [name]
    for reader in pending:
        for ref in program.definitions[reader].refs:
            if ref.name == PATH:
                depths.setdefault(LABEL, depths[reader])
            elif ref.name not in depths and depths[reader] < 2:
                depths[ref.name] = depths[reader] + (ref.name in named)
                pending.append(ref.name)
    found = (owners.get(each, each) for each in sorted(depths, key=depths.__getitem__))
    return [each for each in dict.fromkeys(found) if each in named][:_MOST_INVOLVED]


def spelled(program: Program, name: str, results: Sequence[int | None]) -> list[str]:
    """Class numbers as their labels, and truths as 1 and 0."""
    texts = [each.labels[0] for each in program.classes] if name == LABEL else "01"
    return ["?" if result in (None, len(texts)) else texts[result or 0] for result in results]


def tracks_of(program: Program, record: Record, names: Sequence[str]) -> dict[str, list[str]]:
    """The predicates and the label among the names, as text."""
    wanted = [name for name in names if name not in program.values]
    found = evaluate(unlimited(program), batch_of([record], program.inputs), wanted)
    return {name: spelled(program, name, found[name].tolist()) for name in wanted}


def values_at(program: Program, example: Counterexample, names: Sequence[str]) -> dict[str, str]:
    """The values among the names, at the marked position."""
    if not (wanted := [name for name in names if name in program.values]):
        return {}
    request = Request(replace(program, anchor=None), wanted)
    batch = batch_of([example.record], program.inputs)
    shown = request.prediction(batch, evaluate(unlimited(program), batch, request.wanted)).shown
    exact = {name: shown[name].tolist()[example.position] for name in wanted}
    return {
        name: "missing" if x is None else f"{Decimal(x.numerator) / x.denominator:f}"
        for name, x in exact.items()
    }


def pictured(
    inputs: Sequence[Input], example: Counterexample, tracks: Tracks, values: Mapping[str, str]
) -> list[str]:
    """The record round the marked position: a line for each input, track and value."""
    record, position = example
    rows = [(s.name, [_visible(row[i]) for row in record]) for i, s in enumerate(inputs)]
    rows += [(title, list(cells)) for title, cells in tracks.items()]
    widths = [max(len(cells[at]) for _, cells in rows) for at in range(len(record))]
    gap = " " * (max(widths) > 1)
    count = max(_COLUMNS // (max(widths) + len(gap)), 3)
    first = max(min(position - count // 2, len(record) - count), 0)
    shown = range(first, min(first + count, len(record)))
    margin = max(map(len, (*(title for title, _ in rows), *values))) + 2
    before, after = "... " * (first > 0), " ..." * (shown.stop < len(record))
    lines = [
        f"{title:{margin}}{before}{gap.join(cells[at].ljust(widths[at]) for at in shown)}{after}"
        for title, cells in rows
    ]
    indent = margin + len(before) + sum(widths[at] + len(gap) for at in range(first, position))
    lines.insert(len(inputs), f"{' ' * indent}{'^' * widths[position]} position {position + 1}")
    lines += [f"{name:{margin}}{text} at that position" for name, text in values.items()]
    return [line.rstrip() for line in lines]


def explained(
    program: Program, example: Counterexample, name: str, first: Tracks | None = None
) -> list[str]:
    """The record, the tracks `first`, and all that is involved in one definition."""
    names = involved(program, name)
    tracks = {**(first or {}), **tracks_of(program, example.record, names)}
    lines = pictured(program.inputs, example, tracks, values_at(program, example, names))
    if program.grammar and LABEL in names:
        places = evaluate(unlimited(program), batch_of([example.record], program.inputs), [PATH])[
            PATH
        ]
        lines += _parts(program, places.tolist())
    return lines


def labelling(program: Program, route: Witness) -> list[str]:
    """A path through the grammar, with its position marked."""
    assert program.grammar
    automaton = program.grammar.automaton
    places = list(map(Steps(automaton).places.__getitem__, route.steps))
    labels = spelled(program, LABEL, [automaton.places[place].label for place in places])
    example = Counterexample(tuple((label,) for label in labels), route.position)
    return [*pictured([Input(LABEL, "symbol")], example, {}, {}), *_parts(program, places)]


def _parts(program: Program, places: Sequence[int]) -> list[str]:
    """A path's parts, written as a phrase."""
    assert program.grammar
    automaton = program.grammar.automaton
    if len(automaton.places) in places:
        return ["No path through the grammar fits this record."]
    parts = (automaton.parts[automaton.places[place].part] for place in places)
    runs = [(part, len(list(run))) for part, run in groupby(parts)]
    text = ", ".join(part + f"{{{count}}}" * (count > 1) for part, count in runs)
    return wrap(
        f"the path: {text}",
        _COLUMNS + 16,
        subsequent_indent="  ",
        break_on_hyphens=False,
        max_lines=8,
        placeholder=" ...",
    )


def _visible(cell: Cell) -> str:
    text = text_of(cell)
    return text if text.isprintable() and text.split() == [text] else repr(text)


def _written(cells: Sequence[Cell], letters: bool) -> str:
    if letters and all(len(text_of(cell)) == 1 for cell in cells):
        return quoted("".join(map(text_of, cells)))
    return f"[{', '.join(quoted(c) if isinstance(c, str) else text_of(c) for c in cells)}]"


def statement(program: Program, record: Record, title: str, subject: str) -> list[str]:
    """A `test` of what a predicate or the label now is; nothing if it cannot be written."""
    columns = [
        f"{source.name} = " * (len(program.inputs) > 1)
        + _written([row[index] for row in record], bool(source.alphabet))
        for index, source in enumerate(program.inputs)
    ]
    results = tracks_of(program, record, [subject])[subject]
    expected = quoted(results[program.anchor - 1]) if program.anchor else _written(results, True)
    if "?" in results and subject == LABEL and program.grammar:
        return []
    head = f"{title_of(program, subject)} " * (subject != LABEL)
    line = f"test {quoted(title)}: {', '.join(columns)} gives {head}{expected}."
    return [line] if line.isprintable() else []


def refutation(program: Program, example: Counterexample, holds: str, title: str) -> list[str]:
    """A broken property: the record, what is involved, and a test to paste."""
    subjects = [name for name in involved(program, holds) if name not in program.values]
    subjects = [*[LABEL] * bool(program.classes), *subjects, *program.predicates]
    lines = explained(program, example, holds)
    if subjects and (pasted := statement(program, example.record, title, subjects[0])):
        lines += ["To keep this case, paste this line, and correct what it gives:", *pasted]
    return lines
