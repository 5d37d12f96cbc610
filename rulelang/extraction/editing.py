"""Edits to a theory's text that leave the rest of its layout and its comments as they were."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import TheoryError
from rulelang.program import LABEL, PATH, Program
from rulelang.program.reach import dependents
from rulelang.source import Source, Span
from rulelang.syntax import ast
from rulelang.syntax.edits import Edit, edited
from rulelang.syntax.formatter import comments, formatted
from rulelang.syntax.layout import WIDTH
from rulelang.syntax.parser import parse
from rulelang.syntax.printer import one_line, statement_text

Check = ast.TestStatement | ast.PropertyStatement
_Change = TypeVar("_Change")

_DECLARATIONS = (
    ast.InputStatement,
    ast.ClassStatement,
    ast.Unlabelled,
    ast.Default,
    ast.Anchor,
    ast.Strands,
)
_REST_OF_LINE = re.compile(r"[ \t]*(%[^\n]*)?(\n|\Z)")
_GONE, _CHECK_GONE = "\0", "\1"
"""Stand for a removed line until the text is closed up."""


class Proposal(NamedTuple):
    """A repair, and the gain that it is thought to bring. `size` counts the terms that it adds."""

    gain: float
    size: float
    edits: Sequence[Edit]


def theory_of(text: str, like: BaseTheory) -> BaseTheory:
    """The theory with this text, under the name of another."""
    return BaseTheory.from_sources([Source(like.sources[0].name, text), *like.loaded.data_files])


def edited_theory(theory: BaseTheory, edits: Iterable[Edit]) -> BaseTheory:
    if not (edits := list(edits)):
        return theory
    return theory_of(_closed_up(edited(theory.sources, edits)[0].text), theory)


def applied(theory: BaseTheory, edits: Iterable[Edit]) -> BaseTheory | None:
    """The edited theory, unless it has an error."""
    try:
        return edited_theory(theory, edits)
    except TheoryError:
        return None


def overlap(some: Iterable[Edit], others: Sequence[Edit]) -> bool:
    return any(a.start <= b.end and b.start <= a.end for a, _ in some for b, _ in others)


def lines(theory: BaseTheory) -> int:
    return len(theory.text.splitlines())


def removal(statement: ast.Statement) -> Edit:
    """The edit that removes a statement, with the comment beside it."""
    span, text = statement.span, statement.span.source.text
    start = span.start - span.column + 1
    if not text[start : span.start].strip() and (rest := _REST_OF_LINE.match(text, span.end)):
        mark = _CHECK_GONE if isinstance(statement, Check) else _GONE
        return span._replace(start=start, end=rest.start(2)), mark
    return span, ""


def _closed_up(text: str) -> str:
    """Without the removed lines, nor the comments that head a paragraph with nothing left."""
    if _GONE not in text and _CHECK_GONE not in text:
        return text
    kept: list[str] = []
    for paragraph in re.split(r"(?<=\n)(?=[ \t]*\n)", text):
        left = re.sub(f"[{_GONE}{_CHECK_GONE}]\n?", "", paragraph)
        if left == paragraph or not _is_prose(left):
            kept.append(left)
        elif len(kept) > 1 and not left.strip() and kept[-1] and _is_prose(kept[-1]):
            kept[-1] = "" if _CHECK_GONE in paragraph else _GONE + kept[-1]
    # A heading goes unless some later paragraph may still stand under it.
    for k in reversed(range(len(kept))):
        if kept[k].startswith(_GONE):
            below = "".join(kept[k + 1 :]).strip()
            kept[k] = "" if not below or below.startswith("%") else kept[k][1:]
    return "".join(kept)


def _is_prose(text: str) -> bool:
    return all(line.lstrip()[:1] in ("", "%") for line in text.split("\n"))


def after(statement: ast.Statement, text: str) -> Edit:
    """Put a new statement on the line below."""
    span = statement.span
    rest = _REST_OF_LINE.match(span.source.text, span.end)
    end = rest.start(2) if rest else span.end
    return span._replace(start=end, end=end), f"\n{text}"


def before_checks(theory: BaseTheory, text: str) -> Edit:
    """Put new statements below the last one that is neither a test nor a property."""
    return after([each for each in theory.statements if not isinstance(each, Check)][-1], text)


def conditions_of(rule: ast.Rule) -> Sequence[ast.Expression]:
    body = rule.body
    return body.operands if isinstance(body, ast.And) else [body] if body else []


def condition_text(condition: ast.Expression) -> str:
    text = one_line(condition)
    return f"({text})" if isinstance(condition, ast.And | ast.Or) else text


def rule_text(opening: str, conditions: Sequence[str]) -> str:
    """`opening` is the head, with any padding that aligns it."""
    if not conditions:
        return f"{opening.rstrip()}."
    (rule,) = parse(Source("", f"p :- {', '.join(conditions)}.")).statements
    first, *rest = statement_text(rule, WIDTH - len(opening) + 1).split("\n")
    return "\n".join([opening + first[1:], *(" " * (len(opening) - 1) + line for line in rest)])


def opening_of(rule: ast.Rule) -> str:
    """The rule's head, with the spaces that align its `:-`."""
    found = re.match(r"( *) :", rule.span.source.text[rule.head.span.end : rule.span.end])
    return rule.head.span.text + (found[1] if found else "")


def rewritten(rule: ast.Rule, conditions: Sequence[str]) -> Edit:
    """The rule with another body. Comments inside it move above it."""
    return rule.span, "\n".join([*_comments_in(rule.span), rule_text(opening_of(rule), conditions)])


def _comments_in(span: Span) -> list[str]:
    return [each.text for each in comments(span.source) if span.start < each.start < span.end]


def comment(text: str) -> str:
    return textwrap.fill(text, WIDTH, initial_indent="% ", subsequent_indent="% ")


def declarations(theory: BaseTheory) -> BaseTheory:
    """The theory with only its inputs and classes, and no comments."""
    kept = [each.span.text for each in theory.statements if isinstance(each, _DECLARATIONS)]
    return theory_of("\n".join(kept) + "\n", theory)


def results_of(program: Program) -> set[str]:
    """The names of what follows from the classes or the label, and has no say in them."""
    causes = [PATH] if program.grammar else [LABEL, *(each.name for each in program.classes)]
    following = set().union(*(dependents(program, name) for name in causes))
    needed = program.pruned(causes).definitions
    names = {program.definitions[name].owner or name for name in following if name not in needed}
    return names - needed.keys()


def speaking_of_the_label(theory: BaseTheory) -> list[ast.Statement]:
    """The statements in which a class means the theory's output: checks, features, results."""
    results = results_of(theory.program)
    return [
        each
        for each in theory.statements
        if isinstance(each, Check | ast.FeatureStatement)
        or (isinstance(each, ast.Rule) and each.head.predicate in results)
        or (isinstance(each, ast.ValueStatement) and each.name.text in results)
    ]


def predicates_named(statement: ast.Statement, names: Collection[str]) -> list[ast.Name]:
    """Where it names one of these predicates, and not the class of the same name."""
    nodes = [] if isinstance(statement, _DECLARATIONS) else list(statement.descendants())
    kept = {word.span for node in nodes for word in _not_predicates(node)}
    return [n for n in nodes if isinstance(n, ast.Name) and n.text in names and n.span not in kept]


def renamed(theory: BaseTheory, names: Mapping[str, str]) -> list[Edit]:
    """Edits that rename predicates in the rules that give the label."""
    edits, grown = [], Counter[int]()
    kept = {each.span for each in speaking_of_the_label(theory)}
    for statement in (each for each in theory.statements if each.span not in kept):
        for node in predicates_named(statement, names):
            edits.append((node.span, names[node.text]))
            grown[node.span.line] += len(names[node.text]) - len(node.text)
    # A comment that was aligned stays where it was.
    for each in comments(source := theory.sources[0]):
        before = source.text[each.start - each.column + 1 : each.start]
        if (spare := min(len(before) - len(before.rstrip()) - 2, grown[each.line])) > 0:
            edits.append((Span(source, each.start - spare, each.start), ""))
    return edits


def rewrapped(theory: BaseTheory, original: BaseTheory) -> BaseTheory:
    """With each statement laid out anew whose lines an edit has made too long."""
    source, edits = theory.sources[0], []
    long = {line for line in source.lines if len(line) > WIDTH} - set(original.sources[0].lines)
    for each in theory.statements if long else ():
        span = each.span
        if long & set(source.lines[span.line - 1 : span.line + span.text.count("\n")]):
            edits.append((span, "\n".join([*_comments_in(span), statement_text(each)])))
    return edited_theory(theory, edits)


def finished(theory: BaseTheory, original: BaseTheory) -> BaseTheory:
    """Tidied; and if `fmt` would leave the original alone, it will leave this too."""
    theory = tidied(theory, original)
    if formatted(original.sources[0]) != original.text:
        return theory
    text = formatted(theory.sources[0])
    return theory if text == theory.text else theory_of(text, theory)


def _not_predicates(node: ast.Syntax) -> Iterable[ast.Syntax]:
    """The words of this node that are classes or symbols, whatever they look like."""
    match node:
        case ast.Strength(name=word) | ast.Pair(key=word) | ast.Membership(members=word):
            return [word]
        case ast.RunningAggregate(function=word):
            return [word]
        case ast.FeatureStatement(kind=kind, source=source, end=end):
            return [kind] if end else [kind, source]
        case ast.SymbolSet(members=words) | ast.CellList(cells=words):
            return words
        case ast.Comparison(left=left, right=right):
            subjects = [s.subject if isinstance(s, ast.At) else s for s in (left, right)]
            return [left, right] if ast.Name(node.span, "label") in subjects else []
    return []


def tidied(theory: BaseTheory, original: BaseTheory) -> BaseTheory:
    """Without the statements that nothing uses any more: those with a warning that is new."""
    before = {warning.message for warning in original.analysis.needless}
    while True:
        spans = [w.span for w in theory.analysis.needless if w.span and w.message not in before]
        names = {span.text for span in spans}
        unused = [
            statement
            for statement in theory.statements
            if any(statement.span.start <= span.start < statement.span.end for span in spans)
            or (isinstance(statement, ast.Entry) and statement.name.text in names)
        ]
        heads = {
            rule.head.predicate
            for rule in unused
            if isinstance(rule, ast.Rule) and rule.head.span in spans and rule.span not in spans
        }
        edits = {each.span: removal(each) for each in unused}
        for each in theory.statements:
            if isinstance(each, ast.Rule) and each.head.predicate in heads:
                edits[each.span] = removal(each)
            elif isinstance(each, ast.Initially) and any(x.text in heads for x in each.names):
                left = ", ".join(name.text for name in each.names if name.text not in heads)
                edits[each.span] = (each.span, f"initially {left}.") if left else removal(each)
        if not edits or not (smaller := applied(theory, edits.values())):
            return theory
        theory = smaller


def most_of(changes: Sequence[_Change], allowed: Callable[[list[_Change]], bool]) -> list[_Change]:
    """All the changes if they are allowed together; if not, those that are, the earlier first."""
    taken: list[_Change] = []
    groups = [list(changes)]
    while groups:
        if allowed(taken + (group := groups.pop())):
            taken += group
        elif len(group) > 1:
            groups += group[len(group) // 2 :], group[: len(group) // 2]
    return taken
