"""Where each name of a theory is declared and used.

This reads the syntax tree alone, so it works on a theory that has errors. The same word need not
be the same thing: a window's index hides a const, and `class c = helix.` writes a label.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rulelang.source import Source, Span
from rulelang.syntax import ast

_KINDS: dict[type, str] = {
    ast.InputStatement: "input",
    ast.ClassStatement: "class",
    ast.SetStatement: "set",
    ast.TableStatement: "table",
    ast.Entry: "table",
    ast.MatrixStatement: "matrix",
    ast.ListStatement: "list",
    ast.ConstStatement: "const",
    ast.ValueStatement: "value",
    ast.Rule: "predicate",
    ast.PartStatement: "part",
    ast.Phrase: "phrase",
}
_BUILT_IN: tuple[str, ...] = ("abs", "missing", "motif", "prosite", "best", "pvalue")
_BUILT_IN += ("last", "sqrt", "log", "exp", "mod", "hour", "weekday")
_BUILT_IN += ("lower", "shape", "prefix", "suffix", "continues", "size")
_STATES = ("input", "output")


class Thing(NamedTuple):
    """What a name stands for. `window` is where it is bound, if it is an index."""

    name: str
    window: Span | None = None


class Occurrence(NamedTuple):
    thing: Thing
    span: Span
    declares: bool = False


class Names:
    def __init__(self, statements: Sequence[ast.Statement]) -> None:
        self.declarations: dict[str, list[ast.Statement]] = {}
        for statement in statements:
            for name in declared(statement):
                self.declarations.setdefault(name.text, []).append(statement)
        self._labels = {
            label.text
            for statement in statements
            if isinstance(statement, ast.ClassStatement)
            for label in statement.labels
            if not isinstance(label, ast.Number)
        }
        self.mentions = [mention for each in statements for mention in self._in_statement(each)]

    def kind(self, name: str) -> str | None:
        kinds = [_KINDS[type(statement)] for statement in self.declarations.get(name, ())]
        return min(kinds, key=lambda kind: kind not in ("class", "part"), default=None)

    def at(self, source: Source, offset: int) -> Occurrence | None:
        """The name under a cursor, or just before it."""
        for mention in self.mentions:
            if mention.span.source is source and mention.span.start <= offset <= mention.span.end:
                return mention
        return None

    def of(self, thing: Thing) -> list[Occurrence]:
        return [mention for mention in self.mentions if mention.thing == thing]

    def _in_statement(self, statement: ast.Statement) -> Iterator[Occurrence]:
        names = declared(statement)
        yield from (Occurrence(Thing(name.text), name.span, declares=True) for name in names)
        match statement:
            case ast.InputStatement() | ast.ClassStatement() | ast.SetStatement():
                return
            case ast.DecodeStatement() | ast.Strands() | ast.ListStatement():
                return
            case ast.FeatureStatement(kind=kind):
                for child in statement.children():
                    yield from self._in(child, {}) if child is not kind else ()
            case ast.TestStatement():
                yield from self._in_test(statement)
            case _:
                for child in statement.children():
                    if all(child is not name for name in names) and not isinstance(child, ast.Head):
                        yield from self._in(child, {})

    def _in_test(self, test: ast.TestStatement) -> Iterator[Occurrence]:
        names = [column.name for column in test.columns if column.name]
        if test.subject and test.subject.predicate != "label":
            names.append(test.subject.name)
        elif isinstance(test.expected, ast.CellList):
            # A class's name may stand for its label.
            cells = (cell for cell in test.expected.cells if isinstance(cell, ast.Name))
            names += [
                c for c in cells if c.text not in self._labels and self.kind(c.text) == "class"
            ]
        yield from (Occurrence(Thing(name.text), name.span) for name in names)

    def _in(self, node: ast.Syntax, indices: Mapping[str, Thing]) -> Iterator[Occurrence]:
        children = list(node.children())
        match node:
            case ast.Name(text=text) if text in indices or text in self.declarations:
                yield Occurrence(indices.get(text, Thing(text)), node.span)
            case ast.SymbolSet():
                return
            case ast.Pair(value=value):
                children = [value]
            case ast.RunningAggregate(function=function):
                children = [child for child in children if child is not function]
            case ast.Call(name=name, arguments=(ast.Name(text=state),)) if (
                state in _STATES and self.kind(name.text) in ("predicate", "class", "part")
            ):
                children = [name]
            case ast.Call(name=name, arguments=arguments) if name.text in _BUILT_IN:
                if self.kind(name.text) not in ("table", "set", "matrix", "list"):
                    children = list(arguments)
            case ast.Aggregate(index=index, ranges=ranges, body=body):
                thing = Thing(index.text, node.span)
                yield Occurrence(thing, index.span, declares=True)
                inside = {**indices, index.text: thing}
                for each in ranges:
                    for part in each.children():
                        yield from self._in(part, inside if part is each.weight else indices)
                children, indices = [body], inside
        for child in children:
            yield from self._in(child, indices)


def declared(statement: ast.Statement) -> Sequence[ast.Name]:
    """The names that a statement declares, or adds to."""
    if isinstance(statement, ast.Rule):
        return [statement.head.name]
    if isinstance(statement, ast.PartStatement):
        return statement.names
    return [vars(statement)["name"]] if type(statement) in _KINDS else []
