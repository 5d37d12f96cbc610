"""A theory with a grammar, given back as the user's own text with its numbers fitted."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from itertools import pairwise
from math import ceil, log10
from typing import Any

from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction import editing
from rulelang.extraction.targets import Targets
from rulelang.learning.grammar_fit import fit_grammar
from rulelang.learning.usable_labels import usable_labels
from rulelang.source import Span
from rulelang.syntax import ast
from rulelang.syntax.edits import Edit
from rulelang.syntax.mistakes import OPAQUE

_MOST_PLACES = 6


class GrammarNumbers:
    """The outcome of `fit_grammar`, whose `settings` these are."""

    def __init__(self, theory: BaseTheory, labels: Targets, **settings: Any) -> None:
        program, batch, self._theory = theory.program, labels.batch, theory
        usable, _ = usable_labels(program, batch, labels.classes, settings.get("threads"))
        fit = fit_grammar(program, batch, usable, **settings)
        self.is_likeliest = fit.is_likeliest
        self._values: dict[Span, Decimal] = {}
        for const, value in fit.numbers.items():
            places = min(max(ceil(-log10(fit.tolerances[const])), 0), _MOST_PLACES)
            rounded = Decimal(f"{value:.{places}f}").normalize() + 0
            if const.span and rounded != const.value:
                self._values[const.span] = rounded
        self.changed = list(self._values)
        """The places of the numbers that differ from the written ones."""

    def written(self, chosen: Collection[Span]) -> BaseTheory:
        """The theory with the new numbers at these places."""
        values = {span: self._values[span] for span in chosen}
        return editing.edited_theory(self._theory, _number_edits(self._theory, values))


def _number_edits(theory: BaseTheory, values: Mapping[Span, Decimal]) -> Iterator[Edit]:
    """A term that has changed its sign changes its operator, so that none reads `+ -0.3`."""
    signs: dict[Span, Span] = {}
    counts: set[Span] = set()
    for node in (node for statement in theory.statements for node in statement.descendants()):
        if isinstance(node, ast.AtLeast):
            counts.add(node.count.span)
        elif isinstance(node, ast.Arithmetic) and node.operators[0] in "+-":
            for before, term in pairwise(node.operands):
                is_product = isinstance(term, ast.Arithmetic) and term.operators[0] in "*/"
                first = (
                    term.operands[0] if isinstance(term, ast.Arithmetic) and is_product else term
                )
                gap = first.span._replace(start=before.span.end, end=first.span.start)
                text = OPAQUE.sub(lambda comment: " " * len(comment[0]), gap.text).rstrip()
                if text.endswith(("+", "-")) and text.count("+") + text.count("-") == 1:
                    signs[first.span] = gap._replace(
                        start=gap.start + len(text) - 1, end=gap.start + len(text)
                    )
        elif (
            isinstance(node, ast.Number)
            and (value := values.get(node.span, node.value)) != node.value
        ):
            if node.span in counts:
                value = Decimal(max(ceil(value), 0))
            elif value < 0 and (sign := signs.get(node.span)):
                yield sign, "-" if sign.text == "+" else "+"
                value = -value
            yield node.span, f"{value:f}"


def decode_edits(theory: BaseTheory, is_likeliest: bool) -> Iterator[Edit]:
    assert theory.program.grammar
    if theory.program.grammar.is_likeliest != is_likeliest:
        text = f"decode {'likeliest' if is_likeliest else 'best'}."
        main = theory.sources[0]
        written = [each.span for each in theory.statements if isinstance(each, ast.DecodeStatement)]
        end = Span(main, len(main.text.rstrip()), len(main.text))
        yield (written[0], text) if written else (end, f"\n\n{text}\n")
