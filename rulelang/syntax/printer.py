"""The AST as text that parses to an equal AST.

    one_line(expression or statement)       statement_text(statement, width=100)

A tree that is built by hand may give each node the span `NOWHERE`. Where a node has real text, its
spelling is kept: `p(output)`, the quotes of `"AAAA"`, and `1e-6`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

from rulelang.source import Source, Span
from rulelang.syntax import ast
from rulelang.syntax.durations import seconds_in
from rulelang.syntax.layout import INDENT, WIDTH, Chain, Doc, flat, laid_out

NOWHERE = Span(Source("", ""), 0, 0)

# How tightly each kind of expression binds. An operand looser than its place needs brackets.
_BODY, _CLAUSE, _LITERAL, _COMPARISON, _SUM, _PRODUCT, _UNARY, _PRIMARY = range(8)
_BARE_SYMBOL = re.compile(r"(?!AND\Z)[A-Z]\w*(-\w+)*")
_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,4})?")


def one_line(node: ast.Expression | ast.Statement) -> str:
    return flat(statement_doc(node) if isinstance(node, ast.Statement) else _doc(node))


def statement_text(statement: ast.Statement, width: int = WIDTH) -> str:
    """The statement with its full stop, on as many lines as it needs."""
    return laid_out(statement_doc(statement), width)


def quoted(text: str) -> str:
    """A backslash is doubled only where it must be, so that a pattern's `\\d` stays as it is."""
    return '"' + re.sub(r"""\\(?=["'\\]|\Z)|\"""", r"\\\g<0>", text) + '"'


def is_writable(symbol: str) -> bool:
    """Whether a rule can name this symbol of some data."""
    return bool(symbol) and not re.search(r"[\x00-\x08\n-\x1f\x85\u2028\u2029]", symbol)


def symbol_text(text: str) -> str:
    return text if _BARE_SYMBOL.fullmatch(text) else quoted(text)


def opening(statement: ast.Statement) -> str:
    """What stands before a statement's `=`, `:` or `:-`: the part that neighbours align."""
    match statement:
        case ast.Rule(head=head):
            return _head(head)
        case ast.Phrase(name=name):
            return name.text
        case ast.PartStatement(names=names):
            return f"part {', '.join(name.text for name in names)}"
        case ast.Entry(name=name, pair=pair):
            return f"{name.text}({one_line(pair.key)})"
        case ast.TestStatement(title=title) | ast.PropertyStatement(title=title):
            return f"{keyword(statement)} {quoted(title)}:"
        case ast.Initially(names=names):
            return f"initially {', '.join(name.text for name in names)}"
        case ast.FeatureStatement(kind=kind):
            return f"feature {one_line(kind)}"
        case ast.ValueStatement(name=name, places=ast.Number() as places):
            return f"value {name.text} : number({one_line(places)})"
        case ast.Unlabelled():
            return "unlabelled"
        case ast.Anchor(position=subject) | ast.Include(path=subject):
            text = quoted(subject.text) if isinstance(subject, ast.Symbol) else one_line(subject)
            return f"{keyword(statement)} {text}"
    fixed = "fixed " * getattr(statement, "fixed", False)
    width = f"({one_line(stated)})" if (stated := getattr(statement, "width", None)) else ""
    return f"{fixed}{keyword(statement)} {vars(statement)['name'].text}{width}"


def keyword(statement: ast.Statement) -> str:
    return type(statement).__name__.removesuffix("Statement").lower()


def given(test: ast.TestStatement) -> Doc:
    """A test's inputs."""
    columns = [[f"{c.name.text} = " if c.name else "", _cells(c.cells)] for c in test.columns]
    return _chain(test.columns, columns)


def statement_doc(statement: ast.Statement, columns: Sequence[int] = (0, 0)) -> Doc:
    """`columns` are the widths to which the `opening`, and what a test is `given`, are padded."""
    start = opening(statement).ljust(columns[0])
    match statement:
        case ast.Rule(body=ast.Expression() as body, frozen=frozen):
            neck = " ::- " if frozen else " :- "
            return [opening(statement).ljust(columns[0] - frozen), neck, _doc(body), "."]
        case ast.Phrase(body=item):
            return [start, " --> ", _item(item), "."]
        case ast.FeatureStatement():
            return [start, " = ", _feature(statement), "."]
        case ast.Blur(positions=positions):
            return [start, f" {one_line(positions)}."]
        case ast.PartStatement(owner=owner):
            return [start, f" : {owner.text}."]
        case ast.InputStatement(gap=ast.Number() as gap):
            return [start, f" : time(gap {one_line(gap)})."]
        case ast.InputStatement(kind=kind, places=places):
            return [start, " : ", _doc(kind), f"({one_line(places)})" if places else "", "."]
        case ast.Unlabelled(labels=labels):
            return [start, " ", _words(labels), "."]
        case ast.ClassStatement(labels=labels) if labels:
            return [start, " = ", _words(labels), "."]
        case (
            ast.MatrixStatement(file=file, settings=settings)
            | ast.TableStatement(file=ast.NamedFile() as file, settings=settings)
            | ast.ListStatement(file=ast.NamedFile() as file, settings=settings)
        ):
            return [start, " = ", _with([file], [quoted(file.path.text)], [], settings), "."]
        case ast.ListStatement(symbols=ast.SymbolSet() as listed, settings=settings):
            return [start, " = ", _with([listed], [_doc(listed)], [], settings), "."]
        case ast.TableStatement(pairs=pairs):
            entries = [[_doc(pair.key), ": ", _doc(pair.value, _SUM)] for pair in pairs]
            return [start, " = {", _chain(pairs, entries, fills=True), "}."]
        case (
            ast.SetStatement(symbols=body) | ast.ValueStatement(body=body) | ast.Strength(body=body)
        ):
            return [start, " = ", _doc(body), "."]
        case ast.ConstStatement(body=body) | ast.Entry(pair=ast.Pair(value=body)):
            return [start, " = ", _doc(body, _SUM), "."]
        case ast.TestStatement(columns=written, subject=subject, expected=expected):
            inputs = given(statement)
            inputs = [inputs, " " * (columns[1] - len(flat(inputs)))]
            result = [f"{_head(subject)} " if subject else "", _cells(expected), "."]
            gaps = [
                (statement.span.start, written[0].span.start),
                (written[-1].span.end, (subject or expected).span.start),
            ]
            return Chain([start, inputs, result], ["", "gives"], gaps, True, INDENT)
        case ast.PropertyStatement(premise=premise, claim=claim):
            sides = [premise, claim] if premise else [claim]
            claimed = _chain(sides, [_doc(side) for side in sides], ["=>"] * bool(premise))
            gaps = [(statement.span.start, sides[0].span.start)]
            return Chain([start, [claimed, "."]], [""], gaps, indent=INDENT)
    return f"{opening(statement)}."


def _feature(feature: ast.FeatureStatement) -> Doc:
    nodes: list[ast.Syntax] = [feature.source]
    docs, joints = [_doc(feature.source)], list[str]()
    for joint, part, place in (("to", feature.end, _BODY), ("by", feature.step, _SUM)):
        if part:
            nodes, docs, joints = [*nodes, part], [*docs, _doc(part, place)], [*joints, joint]
    return _with(nodes, docs, joints, feature.settings)


def _with(
    nodes: list[ast.Syntax], docs: list[Doc], joints: list[str], settings: Sequence[ast.Pair]
) -> Doc:
    for number, pair in enumerate(settings):
        nodes.append(pair)
        docs.append([_doc(pair.key), " = ", _doc(pair.value, _SUM)])
        joints.append("," if number else "with")
    return _chain(nodes, docs, joints, fills=True)


def _item(item: ast.Item, *bracketed: type) -> Doc:
    """An item of a phrase, in brackets if it is of one of those kinds."""
    doc: Doc
    match item:
        case ast.Name(text=text):
            return text
        case ast.Earn(amount=amount):
            return ["earn(", _doc(amount), ")"]
        case ast.Repeat(item=inner, mark=mark, counts=counts):
            braced = ["{", _chain(counts, list(map(_count, counts)), fills=True), "}"]
            return [_item(inner, ast.Series, ast.Alternatives), mark or braced]
        case ast.Series(items=()):
            return "[]"
        case ast.Series(items=items):
            docs = [_item(each, ast.Series, ast.Alternatives) for each in items]
            doc = _chain(items, docs, fills=True)
        case ast.Alternatives(items=items):
            docs = [_item(each, ast.Alternatives) for each in items]
            doc = _chain(items, docs, ["|"] * (len(items) - 1))
    return ["(", doc, ")"] if isinstance(item, bracketed) else doc


def _count(count: ast.Count) -> str:
    first, last, weight = (
        flat(_doc(each, _SUM)) if each else "" for each in (count.first, count.last, count.weight)
    )
    return first + (f"..{last}" if last or count.is_open else "") + (weight and f": {weight}")


def _head(head: ast.Head) -> str:
    return head.predicate + "(output)" * (head.offset is None and head.span.text.endswith(")"))


def _cells(cells: ast.CellList | ast.Word) -> Doc:
    if not isinstance(cells, ast.CellList):
        return _doc(cells)
    words = ["?" if cell.span.text == "?" else _doc(cell) for cell in cells.cells]
    return ["[", _chain(cells.cells, words, fills=True), "]"]


def _words(words: Sequence[ast.Word]) -> Doc:
    return _chain(words, [_doc(word) for word in words], fills=True)


def _chain(
    nodes: Sequence[ast.Syntax],
    items: Sequence[Doc],
    joints: Sequence[str] = (),
    fills: bool = False,
) -> Doc:
    if len(items) < 2:
        return items
    places = [(left.span.end, right.span.start) for left, right in pairwise(nodes)]
    return Chain(items, joints or [","] * len(places), places, fills)


def _binding(expression: ast.Expression) -> int:
    match expression:
        case ast.And() | ast.Or():
            return _BODY
        case ast.Lasting() | ast.Conditional():
            return _CLAUSE
        case ast.Negation():
            return _LITERAL
        case ast.Comparison() | ast.Membership() | ast.Matches():
            return _COMPARISON
        case ast.Arithmetic(operators=operators):
            return _SUM if operators[0] in "+-" else _PRODUCT
        case ast.Negative():
            return _UNARY
    return _PRIMARY


def _doc(expression: ast.Expression, place: int = _BODY) -> Doc:
    doc = _bare(expression)
    return ["(", doc, ")"] if _binding(expression) < place else doc


def _bare(expression: ast.Expression) -> Doc:
    match expression:
        case ast.Number(value=value, span=span) if seconds_in(span.text) == value:
            return span.text
        case ast.Number(value=value, span=span):
            as_written = _NUMERAL.fullmatch(span.text) and not Decimal(span.text).compare_total(
                value
            )
            return span.text if as_written else f"{value:f}"
        case ast.Name(text=text):
            return text
        case ast.Symbol(text=text, span=span):
            return quoted(text) if span.text[:1] in ('"', "'") else symbol_text(text)
        case ast.SymbolSet(members=members):
            return ["{", _words(members), "}"]
        case ast.At(subject=subject, offset=offset):
            inner = offset.operand if isinstance(offset, ast.Negative) else offset
            plain = isinstance(inner, ast.Number | ast.Name)
            return [_doc(subject), "@", one_line(offset) if plain else f"({one_line(offset)})"]
        case ast.Call(name=name, arguments=arguments):
            return [name.text, _arguments(arguments, name.text in ("min", "max"))]
        case ast.AtLeast(count=count, operands=operands):
            return [_doc(count), " of ", _arguments(operands)]
        case ast.Negation(operand=operand):
            return ["not ", _doc(operand, _LITERAL)]
        case ast.And(operands=operands) | ast.Or(operands=operands):
            joints = ["," if isinstance(expression, ast.And) else "or"] * (len(operands) - 1)
            return _chain(operands, [_operand(each) for each in operands], joints)
        case ast.Lasting(condition=condition, duration=duration):
            return [_doc(condition, _COMPARISON), " for ", _doc(duration, _SUM)]
        case ast.Conditional(condition=condition, yes=yes, no=no):
            branches = [["if ", _doc(condition)], _operand(yes), _doc(no, _CLAUSE)]
            return _chain([condition, yes, no], branches, ["then", "else"])
        case ast.Within(function=function, duration=duration, body=term):
            of = [": ", _doc(term)] if term else ""
            return [f"{function}(within ", _doc(duration, _SUM), of, ")"]
        case ast.Comparison(left=left, relation=relation, right=right):
            return [_doc(left, _SUM), f" {relation} ", _doc(right, _SUM)]
        case ast.Membership(subject=subject, members=members):
            return [_doc(subject, _SUM), " in ", _doc(members)]
        case ast.Matches(subject=subject, pattern=pattern):
            return [_doc(subject, _SUM), " matches ", quoted(pattern.text)]
        case ast.Negative(operand=operand):
            return ["-", _doc(operand, _PRIMARY)]
        case ast.Arithmetic(operands=operands, operators=operators):
            terms = [_doc(each, _binding(expression) + 1) for each in operands]
            return _chain(operands, terms, operators, fills=True)
        case ast.Aggregate(function=function, index=index, ranges=ranges, body=body):
            window = _chain(ranges, [_range(each) for each in ranges], fills=True)
            if len(ranges) > 1 or ranges[0].weight:
                window = ["{", window, "}"]
            return [f"{function}({index.text} in ", window, ": ", _doc(body), ")"]
        case ast.RunningAggregate(kind=kind, trigger=trigger, function=function, body=term):
            step = expression.step
            start = [_doc(trigger), [" by ", _doc(step, _SUM)] if step else ""]
            return [f"{kind}(", start, f": {function.text}", [" ", _doc(term)] if term else "", ")"]
    raise TypeError(expression)


def _operand(expression: ast.Expression) -> Doc:
    """An `if` is put in brackets among other conditions, to show where its `else` ends."""
    return _doc(expression, _CLAUSE if isinstance(expression, ast.Lasting) else _LITERAL)


def _arguments(arguments: Sequence[ast.Expression], like_a_window: bool = False) -> Doc:
    """A comma parts arguments, so a conjunction needs brackets; so does `min((s in a), b)`."""
    place = _SUM if like_a_window else _CLAUSE
    items = [_doc(each, _BODY if isinstance(each, ast.Or) else place) for each in arguments]
    return ["(", _chain(arguments, items, fills=True), ")"]


def _range(each: ast.Range) -> str:
    parts = zip(
        ("", "..", " by ", ": "), (each.first, each.last, each.step, each.weight), strict=True
    )
    return "".join(joint + flat(_doc(part, _SUM)) for joint, part in parts if part)
