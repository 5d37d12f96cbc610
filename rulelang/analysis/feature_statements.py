"""`feature` statements to definitions.

feature site = motif("GAATTC").       begins where the pattern matches, and reaches 5 further
feature warm = temp > 30.             begins at `c, not c@-1`, and ends at `c, not c@1`
feature ORF  = start to stop by 3.    begins at `start`, and ends at `stop`
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rulelang.analysis import amounts, grammar, matrices
from rulelang.analysis.amounts import Amount
from rulelang.analysis.context import Context, fitted
from rulelang.analysis.lower import Lowering
from rulelang.analysis.matrix_features import conjuncts, matrix_test
from rulelang.analysis.problems import Mistake
from rulelang.analysis.scope import settings_of, text_of
from rulelang.program import LABEL, limits
from rulelang.program.alphabets import ALPHABETS
from rulelang.program.feature_rules import FeatureRule, Site
from rulelang.program.nodes import ZERO, Const, Extreme, Gate, Leaf, Node, Not, Ref, Select, Sum
from rulelang.program.walk import rewrite
from rulelang.syntax import ast

_SETTINGS = ("after", "before", "name", "overlap", "score", "shortest")


class Hit(NamedTuple):
    """The offsets of a match's first and last positions."""

    first: Node
    last: Node


def named_phrases(context: Context, statements: Sequence[ast.Statement]) -> set[str]:
    """Those whose place on the path the features need."""
    features = (each for each in statements if isinstance(each, ast.FeatureStatement))
    names = (x.text for each in features for x in each.descendants() if isinstance(x, ast.Name))
    return context.scope.phrases.keys() & set(names)


def feature_rules(context: Context, statements: Sequence[ast.Statement]) -> tuple[FeatureRule, ...]:
    found: list[FeatureRule] = []
    for statement in statements:
        if isinstance(statement, ast.FeatureStatement):
            with context.problems:
                found += _Feature(context, statement).rules()
    return tuple(found)


class _Feature:
    def __init__(self, context: Context, statement: ast.FeatureStatement) -> None:
        self._context, self._statement, self._span = context, statement, statement.span
        self._kind = text_of(statement.kind)
        self._key = f"feature {len(context.definitions)}"
        self._lowering = Lowering(context, f"feature {self._kind}")
        self._hits: dict[tuple[str, int], Hit | None] = {}

    def rules(self) -> list[FeatureRule]:
        statement, scope = self._statement, self._context.scope
        if scope.anchor:
            message = "a theory with an anchor labels whole records, so it has no features"
            raise Mistake(message, self._span)
        if not (self._kind.strip() and self._kind.isprintable()):
            raise Mistake("this cannot be a kind of feature", statement.kind.span)
        settings = self._settings()
        if statement.end:
            begins, ends = map(self._truth, (statement.source, statement.end))
            step = self._whole(statement.step, 1, limits.STEP) if statement.step else 1
            rule = self._between(begins, ends)._replace(step=step)
        elif name := self._labelled_as(statement.source):
            rule = self._stretches_of(name, has_score="score" in settings)
        elif sites := self._sites():
            return [each._replace(**settings) for each in sites]
        elif hit := self._hit(statement.source, 0, 0):
            begins = self._define("begins", self._truth(statement.source))
            first, last = self._offset("first", hit.first), self._offset("last", hit.last)
            rule = FeatureRule(self._kind, self._span, begins.name, first=first, last=last)
            if "score" not in settings:
                rule = rule._replace(score=self._matrix_scores())
        else:
            rule = self._runs(self._define("inside", self._truth(statement.source)))
        return [rule._replace(**settings)]

    def _sites(self) -> list[FeatureRule]:
        """A rule for each matrix, if the one pattern to match is a test of some, here."""
        parts = list(conjuncts(self._context.scope, self._statement.source))
        tests = [matrix_test(self._lowering, each) for each in parts]
        others = [each for each, test in zip(parts, tests, strict=True) if not test]
        if len(found := list(filter(None, tests))) != 1:
            return []
        ((read, least),) = found
        if read.offset or not least or any(self._hit(each, 0, 0) for each in others):
            return []
        allowed = Gate(tuple(map(self._lowering.truth, others)), "all")
        rule = FeatureRule(self._kind, self._span, self._define("begins", allowed).name)
        return [
            rule._replace(last=m.width - 1, name=m.name, site=Site(read.source.name, m, score))
            for m, score in zip(read.matrices, least, strict=True)
        ]

    def _matrix_scores(self) -> str | None:
        """The sum of the scores of the matrices that must match, if any must."""
        parts = conjuncts(self._context.scope, self._statement.source)
        tests = filter(None, (matrix_test(self._lowering, each) for each in parts))
        scores = [matrices.scores(self._context, read, self._span)[0] for read, _ in tests]
        return self._score(amounts.add(scores)) if scores else None

    def _settings(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        inputs = self._context.scope.inputs.values()
        for key, value in settings_of(self._statement.settings, _SETTINGS, "a feature").items():
            if key == "score":
                found[key] = self._score(self._lowering.amount(value))
            elif key == "overlap" and not any(each.kind in ALPHABETS for each in inputs):
                hint = "readings may never end, so a better feature could always be still to come"
                raise Mistake("`overlap` needs a `dna` or `protein` input", value.span, hint)
            elif key != "name":
                most = limits.OFFSET if key in ("before", "after") else limits.RECORD_LENGTH
                found[key] = self._whole(value, int(key == "shortest"), most)
            elif isinstance(value, ast.Symbol) and value.text.isprintable():
                found[key] = value.text
            else:
                raise Mistake("a feature's name is text in quotes", value.span)
        return found

    def _whole(self, expression: ast.Expression, least: int, most: int) -> int:
        if not least <= (number := self._lowering.integer(expression)) <= most:
            raise Mistake(f"this must be from {least} to {most:,}", expression.span)
        return number

    def _define(self, what: str, body: Node) -> Ref:
        name = f"{self._key} {what}"
        return self._context.define(name, body, "feature", self._kind, self._span)

    def _offset(self, what: str, node: Node) -> int | str:
        low, high, *_ = node.extent
        return low if low == high else self._define(what, node).name

    def _score(self, amount: Amount) -> str:
        name = f"score({self._kind})"
        name += f" {self._key}" * (name in self._context.values)
        self._context.define_value(name, amount, self._span, self._kind, "feature")
        return name

    def _labelled_as(self, expression: ast.Expression) -> str | None:
        """The class, part or phrase, if the expression is only its name, or `label =` that."""
        scope = self._context.scope
        match expression:
            case (
                ast.Name(text=name)
                | ast.Comparison(
                    left=ast.Name(text="label"), relation="=", right=ast.Name(text=name)
                )
            ):
                on_path = scope.has_grammar and (name in scope.parts or name in scope.phrases)
                return name if on_path or name in scope.classes else None
        return None

    def _truth(self, expression: ast.Expression) -> Node:
        if name := self._labelled_as(expression):
            return self._context.label_is(name, 0, expression.span)
        return self._lowering.truth(expression)

    def _between(self, begins: Node, ends: Node) -> FeatureRule:
        names = self._define("begins", begins).name, self._define("ends", ends).name
        return FeatureRule(self._kind, self._span, *names)

    def _runs(self, inside: Ref, opens: Ref | None = None) -> FeatureRule:
        """Unbroken runs, which are also broken before each position where `opens` holds."""

        def edge(way: int) -> Node:
            breaks: list[Node] = [Not((replace(inside, offset=way),))]
            breaks += [replace(opens, offset=max(way, 0))] if opens else []
            return Gate((inside, Gate(tuple(breaks), "any")), "all")

        return self._between(edge(-1), edge(1))

    def _stretches_of(self, name: str, has_score: bool) -> FeatureRule:
        context, classes = self._context, list(self._context.scope.classes)
        rule = self._runs(context.label_is(name, 0, self._span), grammar.opening(context, name))
        if not (automaton := grammar.automaton_of(context)):
            return rule._replace(classes=(classes.index(name),) if name in classes else ())
        places = [
            place
            for place in automaton.places
            if name in (classes[place.label], automaton.parts[place.part], *place.phrases)
        ]
        rule = rule._replace(classes=tuple(sorted({place.label for place in places})))
        terms = []
        for part in sorted({place.part for place in places}):
            if not has_score and (strength := context.strengths.get(automaton.parts[part])):
                here = grammar.at_places(context, [p.part == part for p in automaton.places])
                counts = amounts.every([here, strength.known])
                below = strength.denominator and Select((counts, strength.denominator, Const(1)))
                top = Select((counts, strength.numerator, ZERO))
                terms.append(Amount(top, strength.divisor, below))
        if not terms:
            return rule
        total = amounts.pairwise(
            terms, lambda x, y: fitted(amounts.add(amounts.crossed(x, y)), self._span)
        )
        return rule._replace(score=self._score(total), is_summed=True)

    def _hit(self, expression: ast.Expression, shift: int, depth: int) -> Hit | None:
        """What a condition's patterns cover when it is read `shift` on, if it needs a match."""
        scope = self._context.scope
        if read := self._lowering.list_read(expression):
            first = shift + read.longest.offset
            return Hit(Const(first), Sum((replace(read.longest, offset=first), Const(first - 1))))
        match expression:
            case ast.At(subject=subject, offset=offset):
                return self._hit(subject, shift + self._lowering.offset(offset), depth)
            case ast.Call(name=name) if name.text in ("motif", "prosite") and (
                scope.kinds.get(name.text) is None
            ):
                pattern, at = self._lowering.pattern(expression)
                return Hit(Const(shift + at), pattern.last(shift + at, expression.span))
            case ast.Comparison() if test := matrix_test(self._lowering, expression):
                (matrix, *more), first = test[0].matrices, shift + test[0].offset
                if more:
                    message = f"`{test[0].name}` is several matrices, whose sites differ in length"
                    hint = "choose one `with id = ...`, or test them alone, here, against a number"
                    raise Mistake(message, expression.span, hint)
                return Hit(Const(first), Const(first + matrix.width - 1))
            case ast.And(operands=operands):
                hits = [hit for each in operands if (hit := self._hit(each, shift, depth))]
                return _covering(hits) if hits else None
            case ast.Or(operands=operands):
                return self._any_hit(operands, shift, depth)
            case ast.Name(text=text) if text != LABEL and depth < limits.NESTING // 4:
                if (text, shift) not in self._hits:
                    self._hits[text, shift] = None
                    bodies = [rule.body for rule in scope.rules.get(text, ())]
                    self._hits[text, shift] = self._any_hit(bodies, shift, depth + 1)
                return self._hits[text, shift]
        return None

    def _any_hit(
        self, alternatives: Sequence[ast.Expression | None], shift: int, depth: int
    ) -> Hit | None:
        """All that the alternatives which hold cover."""
        found = []
        for each in alternatives:
            if not (each and (hit := self._hit(each, shift, depth))):
                return None
            found.append((each, hit))
        if len(found) < 2:
            return found[0][1] if found else None

        def moved(node: Node) -> Node:
            return replace(node, offset=node.offset + shift) if isinstance(node, Leaf) else node

        latest = Const(max(hit.first.extent.high for _, hit in found))
        earliest = Const(min(hit.last.extent.low for _, hit in found))
        hits = []
        for each, hit in found:
            holds = rewrite(self._lowering.truth(each), moved)
            hits.append(
                Hit(Select((holds, hit.first, latest)), Select((holds, hit.last, earliest)))
            )
        return _covering(hits)


def _covering(hits: Sequence[Hit]) -> Hit:
    firsts, lasts = zip(*hits, strict=True)
    return Hit(Extreme(firsts, "min"), Extreme(lasts, "max"))
