"""`matrix` statements: their weight matrices, and the scores and p-values that rules read.

A matrix's score is a sum with a table for each of its places, so it costs no back end a line. It is
missing unless every place holds one of the matrix's own letters.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from rulelang.analysis import aggregates, amounts, leaves, symbols
from rulelang.analysis.amounts import Amount
from rulelang.analysis.context import Context
from rulelang.analysis.matrix_files import BASES, MatrixCounts, MatrixFileError, counts_in
from rulelang.analysis.problems import Mistake, Reported
from rulelang.analysis.scope import settings_of, text_of
from rulelang.errors import did_you_mean
from rulelang.program import Input, limits
from rulelang.program.alphabets import ALPHABETS
from rulelang.program.nodes import ZERO, Const, Gate, Lookup, Match, Node, Ref, Sum, Table
from rulelang.program.weight_matrix import PLACES, WeightMatrix
from rulelang.source import Span
from rulelang.syntax import ast

_SETTINGS = ("background", "id", "pseudocount")
_PSEUDOCOUNT = 0.1
_LEAST = 1e-6
"""The least pseudocount and share of a background, so that scores stay within a known range."""

_Number = Callable[[ast.Expression], Amount]


class MatrixRead(NamedTuple):
    """The matrices of the statement `name`, laid on an input from `offset` on."""

    name: str
    matrices: Sequence[WeightMatrix]
    source: Input
    offset: int


def matrices_of(context: Context, name: str, number: _Number) -> Sequence[WeightMatrix]:
    """Those that a statement reads. `number` lowers a setting."""
    if name not in context.matrices:
        statement = context.scope.matrices[name]
        settings = settings_of(statement.settings, _SETTINGS, "a matrix")
        found = _chosen(context, _counts(context, statement.file), settings.get("id"))
        written = settings.get("pseudocount")
        pseudocount = float(fixed(context, written, number)) if written else _PSEUDOCOUNT
        if written and not _LEAST <= pseudocount <= 1 / _LEAST:
            raise Mistake("a pseudocount is from 1e-6 to 1e6", written.span)
        if len({each.letters for each in found}) > 1:
            raise Mistake(
                "this file has matrices both of bases and of residues", statement.file.span
            )
        letters, table = found[0].letters, settings.get("background")
        stated = _background(context, table, letters, number) if table else None
        context.matrices[name] = [
            WeightMatrix.of_counts(
                " ".join(each.names[:2]) or name,
                letters,
                each.rows,
                stated or each.background or [1.0] * len(letters),
                pseudocount,
            )
            for each in found
        ]
    return context.matrices[name]


def fixed(context: Context, expression: ast.Expression, number: _Number) -> Fraction:
    """A number that is settled before any data are seen, and that training leaves alone."""
    errors, amount = context.problems.count, number(expression)
    if context.problems.count > errors:
        raise Reported
    if amount.constant is None:
        raise Mistake("this must be a fixed number", expression.span)
    context.freeze(amount.numerator)
    return amount.constant


def _counts(context: Context, file: ast.NamedFile) -> list[MatrixCounts]:
    assert file.source
    context.spend(len(file.source.text) // limits.MATRIX_BYTES_PER_TERM, file.span)
    try:
        return counts_in(file.source.text)
    except MatrixFileError as error:
        raise Mistake(error.message, file.source.line_span(error.line), error.hint) from None


def _chosen(
    context: Context, found: list[MatrixCounts], ids: ast.Expression | None
) -> list[MatrixCounts]:
    if ids is None:
        return found
    words, known = leaves.members(context, ids), {name for each in found for name in each.names}
    for word in words:
        if text_of(word) not in known:
            hint = did_you_mean(text_of(word), known)
            raise Mistake(f"the file has no matrix `{text_of(word)}`", word.span, hint)
    wanted = set(map(text_of, words))
    return [each for each in found if wanted.intersection(each.names)]


def _background(
    context: Context, written: ast.Expression, letters: str, number: _Number
) -> list[float]:
    if not isinstance(written, ast.Name) or context.scope.kind(written) != "table":
        hint = "such as `table genome = {W: 0.3, S: 0.2}.`"
        raise Mistake("a background is the name of a table", written.span, hint)
    source = _input_for(letters)
    table = leaves.table(context, written.text, source, number)
    context.freeze(Lookup(source.name, table))
    shares = [float(table.entry(letter).value) for letter in letters]
    for letter, share in zip(letters, shares, strict=True):
        if share <= _LEAST * max(sum(shares), 0):
            raise Mistake(f"the background needs a frequency above 0 for {letter}", written.span)
    return shares


def _input_for(letters: str) -> Input:
    if letters == BASES:
        return Input("dna", "dna", ALPHABETS["dna"])
    return Input("protein", "protein", ALPHABETS["protein"])


def laid(
    context: Context, name: str, source: Input, offset: int, span: Span, number: _Number
) -> MatrixRead:
    matrices = matrices_of(context, name, number)
    if (kind := _input_for(matrices[0].letters).kind) != source.kind:
        raise Mistake(f"`{name}` is for a `{kind}` input, which `{source.name}` is not", span)
    leaves.within_reach(offset + max(each.width for each in matrices) - 1, span)
    return MatrixRead(name, matrices, source, offset)


def scores(context: Context, read: MatrixRead, span: Span) -> list[Amount]:
    """Each matrix's score."""
    found, source, place = [], read.source, context.scope.places[read.name]
    context.spend(len(read.matrices), span)
    for number, matrix in enumerate(read.matrices):
        score, fits = (
            f"matrix {read.name} {number} of {source.name}",
            f"{matrix.width} {source.name}",
        )
        if score not in context.definitions:
            context.spend(matrix.width, span)
            context.define(score, _score(read.name, matrix, source), "table", read.name, place)
        if (fits := f"matrix {read.name} fits {fits}") not in context.definitions:
            letters = frozenset(symbols.widened(dict.fromkeys(matrix.letters), source))
            tests = tuple(Match(source.name, letters, offset=at) for at in range(matrix.width))
            context.define(fits, Gate(tests, "all"), "table", read.name, place)
        extent, at = context.definitions[score].body.extent, read.offset
        found.append(Amount(Ref(score, extent, offset=at, span=span), known=Ref(fits, offset=at)))
    return found


def _score(name: str, matrix: WeightMatrix, source: Input) -> Node:
    terms = []
    for offset, row in enumerate(matrix.scores.tolist()):
        entries = {c: Const(units, PLACES) for c, units in zip(matrix.letters, row, strict=True)}
        table = Table(name, symbols.widened(entries, source), ZERO, ZERO, is_written=False)
        terms.append(Lookup(source.name, table, offset=offset))
    return Sum(tuple(terms))


def best_score(each: Sequence[Amount], span: Span) -> Amount:
    return each[0] if len(each) == 1 else aggregates.window("max", each, span)


def thresholds(context: Context, read: MatrixRead, limit: Fraction, relation: str) -> list[int]:
    """Each matrix's least passing score: `<` and `<=` limit the p-value, `>` and `>=` the score."""
    if "<" in relation:
        work = sum(each.width * each.scores.size for each in read.matrices)
        context.spend(work // 8, context.scope.places[read.name])
        return [each.threshold(float(limit), "=" in relation) for each in read.matrices]
    units = limit * 10**PLACES
    return [ceil(units) if "=" in relation else floor(units) + 1] * len(read.matrices)


def any_passes(each: Sequence[Amount], least: Sequence[int], span: Span) -> Node:
    passes = [
        amounts.compare(score, ">=", Amount(Const(units, PLACES)), span)
        for score, units in zip(each, least, strict=True)
    ]
    return passes[0] if len(passes) == 1 else Gate(tuple(passes), "any")
