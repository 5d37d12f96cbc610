"""What each name in a theory stands for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rulelang.analysis.problems import Mistake, Problems, Reported
from rulelang.errors import did_you_mean
from rulelang.program import Class, Input, limits
from rulelang.program.alphabets import ALPHABETS
from rulelang.source import Span
from rulelang.syntax import ast

Kind = Literal["input", "set", "table", "const", "value", "predicate", "phrase", "matrix", "list"]

RESERVED = ("label", "not", "others", "pad")
_DEFAULT_PLACES = 6
_MOST_COMPARED = 40_000
"""How many names are compared with mistyped ones, in all, to suggest the nearest."""


def text_of(word: ast.Word) -> str:
    return f"{word.value:f}" if isinstance(word, ast.Number) else word.text


def conditions(rule: ast.Rule) -> Sequence[ast.Expression]:
    """What the commas of a rule's body join. A fact has none."""
    body = rule.body
    return body.operands if isinstance(body, ast.And) else [body] if body else []


def settings_of(
    pairs: Sequence[ast.Pair], known: Sequence[str], owner: str
) -> dict[str, ast.Expression]:
    """What follows a statement's `with`, by key."""
    found: dict[str, ast.Expression] = {}
    for pair in pairs:
        if (key := text_of(pair.key)) not in known:
            hint = did_you_mean(key, known) or f"there are {', '.join(known)}"
            raise Mistake(f"{owner} has no setting `{key}`", pair.key.span, hint)
        if found.setdefault(key, pair.value) is not pair.value:
            raise Mistake(f"`{key}` is given twice", pair.span)
    return found


def a(kind: str) -> str:
    return f"an {kind}" if kind[0] in "aeiou" else f"a {kind}"


@dataclass
class Scope:
    """A theory's declarations. A predicate's key is its name, with its offset if a head has one."""

    excused: set[str]
    """Words of statements that did not parse: to find one undefined is no news."""
    kinds: dict[str, Kind] = field(default_factory=dict)
    places: dict[str, Span] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    inputs: dict[str, Input] = field(default_factory=dict)
    unlabelled: list[str] = field(default_factory=list)
    sets: dict[str, ast.SymbolSet] = field(default_factory=dict)
    tables: dict[str, list[ast.Pair]] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)
    """The symbols in a key, for each table that states it."""
    matrices: dict[str, ast.MatrixStatement] = field(default_factory=dict)
    lists: dict[str, ast.ListStatement] = field(default_factory=dict)
    spelt: dict[Span, str] = field(default_factory=dict)
    """The motifs that are read letter by letter in an open input, with its name."""
    opened: set[str] = field(default_factory=set)
    """The predicates whose conditions a `feature` statement reads in their place."""
    fixed: set[str] = field(default_factory=set)
    numbers: dict[str, ast.ConstStatement | ast.ValueStatement] = field(default_factory=dict)
    rules: dict[str, list[ast.Rule]] = field(default_factory=dict)
    heads: dict[str, dict[int | None, Span]] = field(default_factory=dict)
    classes: dict[str, Class] = field(default_factory=dict)
    strengths: dict[str, ast.Strength] = field(default_factory=dict)
    initially: set[str] = field(default_factory=set)
    default: str | None = None
    anchor: int | None = None
    parts: dict[str, str] = field(default_factory=dict)
    """The class of each part."""
    phrases: dict[str, list[ast.Phrase]] = field(default_factory=dict)
    is_likeliest: bool = False
    both_strands: bool = False
    blurs: dict[str, int] = field(default_factory=dict)
    _compared: int = 0

    @property
    def has_grammar(self) -> bool:
        return "record" in self.phrases

    def is_only_a_label(self, name: str) -> bool:
        """Whether a name means nothing but where the path is: it has no rules to hold by."""
        on_path = name in self.parts or (self.has_grammar and name in self.classes)
        return name in self.phrases or (on_path and not self.rules[name])

    def declare(self, name: ast.Name, kind: Kind, *, again: bool = False) -> None:
        if name.text in RESERVED:
            raise Mistake(f"`{name.text}` is a reserved word", name.span, "choose another name")
        earlier = self.kinds.get(name.text)
        if earlier and not (again and earlier == kind):
            raise Mistake(
                f"`{name.text}` is already {a(earlier)}",
                name.span,
                f"so it cannot be declared as {a(kind)} here",
                [(self.places[name.text], "first declared here")],
            )
        self.kinds[name.text] = kind
        self.places.setdefault(name.text, name.span)

    def kind(self, name: ast.Name, indices: Iterable[str] = ()) -> Kind:
        """What a name in an expression is. This counts as a use of it."""
        if name.text not in self.kinds:
            raise self._unknown(name, {*self.kinds, *indices, "pad", "position", "length"})
        self.used.add(name.text)
        if self.is_only_a_label(name.text):
            hint = f"for where the path is in it, write `label = {name.text}`"
            raise Mistake(f"`{name.text}` has no rules, so it is no condition", name.span, hint)
        return self.kinds[name.text]

    def _unknown(self, name: ast.Name, known: set[str]) -> Mistake:
        if name.text in self.excused:
            return Reported()
        self._compared += len(known)
        hint = did_you_mean(name.text, known) if self._compared < _MOST_COMPARED else ""
        for dash in re.finditer("-", name.text):
            left, right = name.text[: dash.start()], name.text[dash.end() :]
            if left in known and (right in known or right.isdigit()):
                hint = f"subtraction needs spaces round it: write `{left} - {right}`"
        if name.text in ("true", "false", "fail"):
            hint = "a rule with no body, as in `always.`, holds everywhere"
        if len(name.text) == 1 and not hint:
            hint = f"a symbol starts with a capital: did you mean `{name.text.upper()}`?"
        return Mistake(f"no rule defines `{name.text}`", name.span, hint)

    def spelt_like(self, symbol: str) -> str | None:
        """The name that differs from a symbol only as a Prolog variable would: `max-temp`."""
        plain = re.sub("[-_]", "", symbol).lower()
        return next(
            (name for name in self.kinds if re.sub("[-_]", "", name).lower() == plain), None
        )

    def refuse_variable(self, symbol: ast.Symbol) -> None:
        """Name the likely cause, if a bare symbol is wrong in any case and looks like a name."""
        for each in self.inputs.values():
            if each.kind == "symbol" or symbol.text in each.alphabet:
                return
        if symbol.span.text == symbol.text and (name := self.spelt_like(symbol.text)):
            hint = f"names start with a small letter: did you mean `{name}`?"
            raise Mistake(f"`{symbol.text}` is a symbol, not a variable", symbol.span, hint)

    def predicate(self, name: ast.Name, offset: int, span: Span) -> tuple[str, int]:
        """The predicate that `name@offset` speaks of, and the offset at which to read it."""
        heads = self.heads[name.text]
        if None in heads:
            return name.text, offset
        if offset in heads:
            return f"{name.text}@{offset}", 0
        if name.text in self.excused:
            raise Reported
        raise Mistake(
            f"no rule defines `{name.text}@{offset}`",
            span,
            f"add a rule for it, or define `{name.text} :- ...`, which holds at any offset",
            [(at, "a head with an offset defines that offset alone") for at in heads.values()][:3],
        )

    def sole_input(self, span: Span) -> Input:
        """The input that a bare symbol reads."""
        found = [each for each in self.inputs.values() if each.kind != "number"]
        if len(found) == 1:
            self.used.add(found[0].name)
            return found[0]
        if "input" in self.excused or not self.inputs:
            raise Reported
        if not found:
            hint = "a word with a capital is a symbol: rules have no variables"
            raise Mistake("this reads symbols, but the theory has no symbol input", span, hint)
        names = ", ".join(f"`{each.name}`" for each in found)
        hint = f"name the one to read, as in `{found[0].name}@0 = A`"
        raise Mistake(f"the theory has several symbol inputs: {names}", span, hint)


def declare(statements: Sequence[ast.Statement], excused: set[str], problems: Problems) -> Scope:
    scope = Scope(excused)
    labels: dict[str, Span] = {}
    for statement in statements:
        with problems:
            _declare(scope, statement, labels)
    earlier: dict[str, Span] = {}
    # An input is settled last, once the anchor is known.
    for statement in sorted(statements, key=lambda each: isinstance(each, ast.InputStatement)):
        with problems:
            _settle(scope, statement, earlier)
    return scope


def _declare(scope: Scope, statement: ast.Statement, labels: dict[str, Span]) -> None:
    match statement:
        case ast.InputStatement(name=name):
            scope.declare(name, "input")
            # An input that is wrongly declared stays usable, so that its error is the only one.
            scope.inputs[name.text] = Input(name.text, "symbol")
            scope.inputs[name.text] = source = _input(statement)
            times = [each.name for each in scope.inputs.values() if each.is_time]
            if source.is_time and len(times) > 1:
                related = [(scope.places[times[0]], "the first")]
                raise Mistake("a theory may have one time input", name.span, related=related)
        case ast.Unlabelled(labels=written):
            for label in written:
                if (text := text_of(label)) in labels:
                    related = [(labels[text], "the other")]
                    raise Mistake(
                        f"the label `{text}` is listed twice", label.span, related=related
                    )
                labels[text] = label.span
                scope.unlabelled.append(text)
        case ast.SetStatement(name=name):
            scope.declare(name, "set")
            scope.sets[name.text] = statement.symbols
        case ast.TableStatement(name=name):
            scope.declare(name, "table", again=True)
            scope.tables.setdefault(name.text, []).extend(statement.pairs)
            if width := statement.width:
                if width.value not in range(1, limits.WORD + 1):
                    raise Mistake(f"a key may have 1 to {limits.WORD} symbols", width.span)
                if scope.widths.setdefault(name.text, int(width.value)) != width.value:
                    raise Mistake(f"`{name.text}` already has another width", width.span)
        case ast.MatrixStatement(name=name):
            scope.declare(name, "matrix")
            scope.matrices[name.text] = statement
        case ast.ListStatement(name=name):
            scope.declare(name, "list")
            scope.lists[name.text] = statement
        case ast.Entry(name=name):
            scope.declare(name, "table", again=True)
            scope.tables.setdefault(name.text, []).append(statement.pair)
        case ast.ConstStatement(name=name) | ast.ValueStatement(name=name):
            scope.declare(name, "const" if isinstance(statement, ast.ConstStatement) else "value")
            if isinstance(statement, ast.ValueStatement) and statement.places:
                _places(statement.places)
            scope.numbers[name.text] = statement
        case ast.ClassStatement(name=name):
            if name.text in scope.classes or name.text in scope.parts:
                scope.declare(name, "predicate")
            _head(scope, ast.Head(name.span, name, None))
            _class(scope, statement, labels)
        case ast.PartStatement(names=names, owner=owner):
            for name in names:
                if name.text in scope.parts or name.text in scope.classes:
                    scope.declare(name, "predicate")
                _head(scope, ast.Head(name.span, name, None))
                scope.parts[name.text] = owner.text
        case ast.Phrase(name=name):
            scope.declare(name, "phrase", again=True)
            scope.phrases.setdefault(name.text, []).append(statement)
        case ast.Rule(head=head):
            _head(scope, head)
            scope.rules[head.predicate].append(statement)
    if isinstance(statement, ast.TableStatement | ast.ConstStatement) and statement.fixed:
        scope.fixed.add(statement.name.text)


def _input(statement: ast.InputStatement) -> Input:
    name, kind, places = statement.name.text, statement.kind, statement.places
    if isinstance(kind, ast.SymbolSet):
        if not kind.members:
            raise Mistake("an alphabet needs at least one symbol", kind.span)
        return Input(name, "listed", tuple(dict.fromkeys(map(symbol_text, kind.members))))
    if kind.text == "number":
        count = _places(places) if places else _DEFAULT_PLACES
        return Input(name, "number", places=count, keeps_digits=not places)
    if places:
        raise Mistake("only a `number` has decimal places", places.span)
    if kind.text == "time":
        one = 10**limits.TIME_PLACES
        gap = int(min(statement.gap.value, limits.DURATION) * one) if statement.gap else None
        return Input(name, "number", places=limits.TIME_PLACES, is_time=True, gap=gap)
    if kind.text == "symbol":
        return Input(name, "symbol")
    if kind.text not in ALPHABETS:
        hint = did_you_mean(kind.text, [*ALPHABETS, "symbol", "number", "time"])
        hint = hint or "write protein, dna, symbol, number, time, or a set such as {A, B}"
        raise Mistake(f"there is no kind of input called `{kind.text}`", kind.span, hint)
    return Input(name, "dna" if kind.text == "dna" else "protein", ALPHABETS[kind.text])


def _places(written: ast.Number) -> int:
    if written.value not in range(limits.INPUT_DIGITS):
        raise Mistake(f"a number has 0 to {limits.INPUT_DIGITS - 1} places", written.span)
    return int(written.value)


def symbol_text(word: ast.Word) -> str:
    if isinstance(word, ast.Name):
        hint = f'a symbol starts with a capital or is quoted: write `"{word.text}"`'
        raise Mistake(f"`{word.text}` is not a symbol", word.span, hint)
    if not text_of(word):
        raise Mistake("a symbol cannot be empty", word.span)
    return text_of(word)


def _head(scope: Scope, head: ast.Head) -> None:
    name = head.name.text
    scope.declare(head.name, "predicate", again=True)
    heads = scope.heads.setdefault(name, {})
    other = next(iter(heads), head.offset)
    if (other is None) != (head.offset is None):
        offset = other if head.offset is None else head.offset
        raise Mistake(
            f"both `{name}` and `{name}@{offset}` are defined",
            head.span,
            f"define `{name}` alone and write `{name}@{offset}` where it is used, or rename one",
            [(heads[other], "the other definition")],
        )
    heads.setdefault(head.offset, head.span)
    scope.rules.setdefault(head.predicate, [])


def _class(scope: Scope, statement: ast.ClassStatement, seen: dict[str, Span]) -> None:
    name, others = statement.name, ast.Name(statement.span, "others")
    if len(scope.classes) == limits.CLASSES:
        raise Mistake(f"a theory may have {limits.CLASSES} classes", name.span)
    written = [label for label in statement.labels if label != others] or [name]
    labels = tuple(dict.fromkeys(map(text_of, written)))
    scope.classes[name.text] = Class(name.text, labels, others in statement.labels)
    own: dict[str, Span] = {}
    for label in (*written, *(label for label in statement.labels if label == others)):
        text = "" if label == others else text_of(label)
        if label != others and (text == "?" or not text.isprintable() or not text.strip()):
            raise Mistake(f"`{label.span.text}` cannot be a label", label.span, "`?` is unlabelled")
        if text in seen:
            twice = "is listed twice" if text in scope.unlabelled else "belongs to two classes"
            message = f"the label `{text or 'others'}` {twice}"
            raise Mistake(message, label.span, related=[(seen[text], "the other")])
        own[text] = label.span
    seen.update(own)


def _settle(scope: Scope, statement: ast.Statement, earlier: dict[str, Span]) -> None:
    """Take a statement that speaks of names declared anywhere in the theory."""

    def once(what: str) -> None:
        if what in earlier:
            related = [(earlier[what], "the first")]
            raise Mistake(f"{what} is given twice", statement.span, related=related)
        earlier[what] = statement.span

    match statement:
        case ast.Default(name=name):
            once("the default class")
            scope.default = class_named(scope, name)
        case ast.Strength(name=name):
            once(f"the strength of `{name.text}`")
            owner = name.text if name.text in scope.parts else class_named(scope, name, scope.parts)
            scope.strengths[owner] = statement
        case ast.PartStatement(owner=owner_name):
            class_named(scope, owner_name)
        case ast.Blur(name=name, positions=positions):
            once(f"the blur of `{class_named(scope, name)}`")
            if positions.value != int(positions.value) or positions.value > limits.OFFSET:
                raise Mistake(f"a blur is 0 to {limits.OFFSET:,} positions", positions.span)
            if not scope.has_grammar:
                raise Mistake("only a theory with a grammar can blur its labels", statement.span)
            scope.blurs[name.text] = int(positions.value)
        case ast.DecodeStatement(name=name):
            once("the way to decode")
            if name.text not in ("best", "likeliest"):
                hint = "write `decode best.` or `decode likeliest.`"
                raise Mistake(f"there is no way to decode called `{name.text}`", name.span, hint)
            scope.is_likeliest = name.text == "likeliest"
        case ast.Strands(name=name):
            once("`strands`")
            if name.text not in ("plus", "both"):
                hint = "write `strands both.` or `strands plus.`"
                raise Mistake(f"there are no strands called `{name.text}`", name.span, hint)
            if [each.kind for each in scope.inputs.values()] not in (["dna"], []):
                raise Mistake("only a theory whose one input is `dna` has strands", statement.span)
            scope.both_strands = name.text == "both"
        case ast.Anchor(position=position):
            once("the anchor")
            if position.value != int(position.value) or not 0 < position.value < 1 << 40:
                raise Mistake("an anchor is a position, counted from 1", position.span)
            if scope.has_grammar:
                related = [(scope.places["record"], "the grammar")]
                message = "a grammar labels every position, so it cannot have an anchor"
                raise Mistake(message, statement.span, related=related)
            scope.anchor = int(position.value)
        case ast.InputStatement(gap=ast.Number() as gap):
            if scope.has_grammar or scope.anchor:
                message = "a gap cannot cut up a record that a grammar or an anchor labels whole"
                raise Mistake(message, gap.span, "compare `at - at@-1` with the gap in a rule")
        case ast.Initially(names=names):
            for name in names:
                if scope.kind(name) != "predicate" or name.text not in scope.rules:
                    message = f"`{name.text}` is not a predicate that holds at every offset"
                    raise Mistake(message, name.span, "`initially` sets what `p(input)` starts as")
                scope.initially.add(name.text)


def class_named(scope: Scope, name: ast.Name, others: Iterable[str] = ()) -> str:
    """`others` are the names that could stand there too, for the hint."""
    if name.text in scope.classes:
        return name.text
    if name.text in scope.excused:
        raise Reported
    hint = did_you_mean(name.text, [*scope.classes, *others])
    hint = hint or f"declare it: `class {name.text} = X.`"
    raise Mistake(f"`{name.text}` is not a class", name.span, hint)
