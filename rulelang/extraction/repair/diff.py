"""What differs between a theory and its repair, in the user's terms."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction import editing
from rulelang.syntax import ast
from rulelang.syntax.edits import Edit
from rulelang.syntax.printer import one_line

_NUMBER = re.compile(r"(?<![\w@.-])-?[0-9]+(\.[0-9]+)?(?!\.\.|\w)")
_NAMING = (ast.Pair, ast.Comparison, ast.AtLeast, ast.Range, ast.Arithmetic)
"""The nodes by which a number inside them can be called."""


class Change(NamedTuple):
    """`line` is in the original. `effect` is what the measure loses if it alone is undone."""

    text: str
    line: int | None
    effect: float

    def __str__(self) -> str:
        return self.text


class TextDifference(NamedTuple):
    """`undo` edits the new theory."""

    text: str
    line: int | None
    undo: Sequence[Edit]
    is_number: bool = False


def differences(old: BaseTheory, new: BaseTheory) -> list[TextDifference]:
    return list(_Comparison(old, new).differences())


def shape_of(node: ast.Expression) -> str:
    """The same for two conditions that differ only in their weights and thresholds."""
    return _NUMBER.sub("#", one_line(node))


def _key(statement: ast.Statement) -> tuple[str, ...]:
    key = one_line(statement.pair.key) if isinstance(statement, ast.Entry) else ""
    return type(statement).__name__, vars(statement)["name"].text, key


def _brief(rule: ast.Rule) -> str:
    return f"`{one_line(rule).removesuffix('.')}`"


class _Comparison:
    def __init__(self, old: BaseTheory, new: BaseTheory) -> None:
        self._old, self._new = old, new

    def differences(self) -> Iterator[TextDifference]:
        named = (
            ast.TableStatement,
            ast.Entry,
            ast.ConstStatement,
            ast.ValueStatement,
            ast.Strength,
            ast.SetStatement,
        )
        before = {_key(s): s for s in self._old.statements if isinstance(s, named)}
        for statement in (s for s in self._new.statements if isinstance(s, named)):
            if old := before.get(_key(statement)):
                owner = "strength " * isinstance(statement, ast.Strength) + statement.name.text
                yield from self._within(old, statement, owner)
            elif isinstance(statement, ast.Entry):
                yield self._new_entry(
                    statement.name.text, statement.pair, editing.removal(statement)
                )

        rules: dict[str, tuple[list[ast.Rule], list[ast.Rule]]] = defaultdict(lambda: ([], []))
        for side, theory in enumerate((self._old, self._new)):
            for rule in (s for s in theory.statements if isinstance(s, ast.Rule)):
                rules[rule.head.predicate][side].append(rule)
        for olds, news in rules.values():
            yield from self._rules(olds, news)

    def _rules(self, olds: list[ast.Rule], news: list[ast.Rule]) -> Iterator[TextDifference]:
        def likeness(pair: tuple[int, int]) -> float:
            a, b = olds[pair[0]], news[pair[1]]
            first, second = (set(map(shape_of, editing.conditions_of(each))) for each in (a, b))
            shared = len(first & second) / max(len(first | second), 1)
            was, now = (", ".join(map(one_line, editing.conditions_of(each))) for each in (a, b))
            spelling = SequenceMatcher(None, was, now).ratio()
            relaxed = spelling > 0.2 and any(isinstance(x, ast.AtLeast) for x in b.descendants())
            related = shared >= 0.25 or relaxed or spelling > 0.75 or len(olds) == len(news) == 1
            return 1 + shared + spelling if related else 0

        same = [(i, j) for i, a in enumerate(olds) for j, b in enumerate(news) if a == b]
        left = [i for i in range(len(olds)) if i not in dict(same)]
        pairs = [(i, j) for i in left for j in range(len(news))]
        matched: dict[int, int] = {}
        for i, j in [*same, *sorted(pairs, key=likeness, reverse=True)]:
            if i not in matched and j not in matched.values() and likeness((i, j)):
                matched[i] = j
                yield from self._rule(olds[i], news[j])
        last = news[-1] if news else self._new.statements[-1]
        for rule in (rule for i, rule in enumerate(olds) if i not in matched):
            undo = editing.after(last, rule.span.text)
            yield TextDifference(f"rule dropped: {_brief(rule)}", rule.span.line, [undo])
        for rule in (rule for j, rule in enumerate(news) if j not in matched.values()):
            yield TextDifference(f"rule added: {_brief(rule)}", None, [editing.removal(rule)])

    def _rule(self, old: ast.Rule, new: ast.Rule) -> Iterator[TextDifference]:
        before, after = editing.conditions_of(old), editing.conditions_of(new)
        head, line = old.head.predicate, old.span.line
        written = list(map(editing.condition_text, after))
        shapes = [list(map(shape_of, each)) for each in (before, after)]
        for kind, i, i_end, j, j_end in SequenceMatcher(None, shapes[0], shapes[1]).get_opcodes():
            pairs = list(zip(before[i:i_end], after[j:j_end], strict=False))
            if i_end - i == j_end - j and all(_alike(a, b) for a, b in pairs):
                for a, b in pairs:
                    yield from self._within(a, b, head)
                continue
            gone = list(map(editing.condition_text, before[i:i_end]))
            for k in range(j, j_end) if kind == "insert" else ():
                undo = editing.rewritten(new, written[:k] + written[k + 1 :])
                yield TextDifference(f"antecedent added to {head}: `{written[k]}`", line, [undo])
            if kind != "insert":
                undo = editing.rewritten(new, written[:j] + gone + written[j_end:])
                was, now = ", ".join(gone), ", ".join(written[j:j_end])
                said = f"antecedent dropped from {head}: `{was}`"
                said = f"antecedent changed in {head}: `{was}` → `{now}`" if now else said
                yield TextDifference(said, line, [undo])

    def _within(self, old: ast.Syntax, new: ast.Syntax, owner: str) -> Iterator[TextDifference]:
        """The numbers and sets that differ in two trees of one shape."""
        stack = [(old, new, old)]
        while stack:
            a, b, around = stack.pop()
            if a == b:
                continue
            if isinstance(a, ast.Number) and isinstance(b, ast.Number):
                said = f"{self._called(a, around, owner)} {a.span.text} → {b.span.text}"
                yield TextDifference(said, a.span.line, [(b.span, a.span.text)], True)
            elif isinstance(a, ast.SymbolSet) and isinstance(b, ast.SymbolSet):
                moves = [f"{m.span.text} added to" for m in b.members if m not in a.members]
                moves += [f"{m.span.text} dropped from" for m in a.members if m not in b.members]
                said = f"{' and '.join(moves) or 'reordered'} {one_line(a)} in {owner}"
                yield TextDifference(said, a.span.line, [(b.span, a.span.text)])
            elif isinstance(a, ast.TableStatement) and isinstance(b, ast.TableStatement):
                pairs = {pair.key: pair for pair in a.pairs}
                for pair, following in zip(b.pairs, [*b.pairs[1:], b], strict=True):
                    if pair.key in pairs:
                        stack.append((pairs[pair.key], pair, pair))
                    else:
                        span = pair.span._replace(end=following.span.start)
                        yield self._new_entry(owner, pair, (span, ""))
            else:
                around = a if isinstance(a, _NAMING) else around
                stack += [(x, y, around) for x, y in zip(a.children(), b.children(), strict=True)]

    def _called(self, number: ast.Number, around: ast.Syntax, owner: str) -> str:
        if isinstance(around, ast.Pair):
            return f"{owner}({around.key.span.text})"
        if isinstance(around, ast.ConstStatement) and around.body is number:
            return owner
        if isinstance(around, ast.Comparison) and around.right is number:
            return f"{owner}: {one_line(around.left)} {around.relation}"
        if isinstance(around, ast.AtLeast) and around.count is number:
            return f"{owner}: how many of its conditions must hold,"
        if isinstance(around, ast.Range) and around.weight is number:
            return f"{owner}: the weight at {around.span.text.rpartition(':')[0].strip()},"
        if isinstance(around, ast.Arithmetic) and around.operators == ("*",):
            other = around.operands[around.operands[0] is number]
            return f"{owner}: the weight of {one_line(other)},"
        return f"{owner}, column {number.span.column}:"

    def _new_entry(self, table: str, pair: ast.Pair, undo: Edit) -> TextDifference:
        others = self._old.program.tables[table].others
        was = others.span.text if others.span else "0"
        said = f"{table}({pair.key.span.text}) {was} → {pair.value.span.text}"
        return TextDifference(said, others.span.line if others.span else None, [undo])


def _alike(a: ast.Syntax, b: ast.Syntax) -> bool:
    """Whether two trees differ only in their sets, and in numbers that are not offsets."""
    if type(a) is not type(b):
        return False
    if isinstance(a, ast.Number | ast.SymbolSet):
        return True
    for (field, x), y in zip(vars(a).items(), vars(b).values(), strict=True):
        parts = (x, y) if isinstance(x, tuple) else ((x,), (y,))
        if field != "span" and x != y:
            if field in ("offset", "first", "last") or len(parts[0]) != len(parts[1]):
                return False
            pairs = zip(*parts, strict=True)
            if not all(p == q or (isinstance(p, ast.Syntax) and _alike(p, q)) for p, q in pairs):
                return False
    return True
