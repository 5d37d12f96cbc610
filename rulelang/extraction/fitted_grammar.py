"""A theory with a grammar, given back as the user's own text with its numbers fitted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import pairwise
from math import ceil, log10
from typing import Any

import numpy as np

from rulelang.data import Batch, bind, observed
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.predictor import Predictor
from rulelang.errors import DataError, counted
from rulelang.extraction import checks, editing, includes
from rulelang.extraction.repair.diff import Change
from rulelang.extraction.summary import Report
from rulelang.learning.empty_tables import with_tables_filled
from rulelang.learning.grammar_fit import GrammarFit, fit_grammar
from rulelang.learning.refining import labelled
from rulelang.learning.usable_labels import usable_labels
from rulelang.source import Span
from rulelang.syntax import ast
from rulelang.syntax.edits import Edit, edited
from rulelang.syntax.mistakes import OPAQUE

_MOST_PLACES = 6
_TRIED = 200_000
"""Properties are tried on about this many of the training positions."""


def fitted_grammar(
    theory: BaseTheory, data: Any, on: Any, model: Predictor | None = None, **settings: Any
) -> tuple[BaseTheory, Report]:
    """`on` and `model` are only for the report. The `settings` are those of `fit_grammar`."""
    original = includes.flattened(theory)
    batch, labels = labelled(original, data)
    judged = None if on is None else _judged(original, on)
    filled = with_tables_filled(original, batch)
    usable, misfits = usable_labels(filled.program, batch, labels, settings.get("threads"))
    fit = fit_grammar(filled.program, batch, usable, **settings)
    numbers = list(_number_edits(filled, _rounded(fit)))
    decoding = list(_decode_edits(filled, fit.is_likeliest))
    fitted = editing.rewrapped(editing.edited_theory(filled, numbers), original)
    result = editing.edited_theory(fitted, _decode_edits(fitted, fit.is_likeliest))

    was_likeliest = fit.is_likeliest != bool(decoding)
    accuracy = {"original": fit.written_figure, "rules": fit.figures[fit.is_likeliest]}
    between, rows, source, agreement = (
        fit.figures[was_likeliest],
        fit.held_out,
        batch.source,
        None,
    )
    if judged or not rows:
        others, known = judged or (batch, labels)
        scored = {"original": original, "model": model, "rules": result, "numbers": fitted}
        codes = {name: each.predict(others).class_codes() for name, each in scored.items() if each}
        accuracy = {name: float((each == known)[known >= 0].mean()) for name, each in codes.items()}
        between, rows, source = accuracy.pop("numbers"), int((known >= 0).sum()), others.source
        agreement = float((codes["model"] == codes["rules"])[known >= 0].mean()) if model else None
    changed = sum(text not in "+-" for _, text in numbers)
    changes = [
        *[Change(f"{counted(changed, 'number')} fitted", None, between - accuracy["original"])]
        * bool(changed),
        *(Change(text.strip(), None, accuracy["rules"] - between) for _, text in decoding),
    ]
    sample = batch.records(0, max(1, int(np.searchsorted(batch.offsets, _TRIED))))
    broken = checks.failing(result, original, sample) if changes else []
    report = Report(
        accuracy,
        agreement,
        rows,
        source,
        not judged and bool(fit.held_out),
        sorted(changes, key=lambda change: -change.effect),
        [(checks.title_of(each), "kept as they are, but they do not hold") for each in broken],
        ""
        if judged
        else "Those records also chose the settings, and the numbers were then fitted to them too."
        if fit.held_out
        else "These are the labels that were fitted to: there were too few to hold any out.",
        misfits,
    )
    if decoding and original is not theory:
        restored = includes.restored(fitted, original, theory)
        if not any(_is_included_decode(each, restored) for each in restored.statements):
            return restored.from_sources(
                edited(restored.sources, _decode_edits(restored, fit.is_likeliest))
            ), report
        return result, report
    return result if original is theory else includes.restored(fitted, original, theory), report


def _is_included_decode(statement: ast.Statement, theory: BaseTheory) -> bool:
    return (
        isinstance(statement, ast.DecodeStatement)
        and statement.span.source is not theory.sources[0]
    )


def _judged(theory: BaseTheory, on: Any) -> tuple[Batch, Any]:
    others = bind(on, theory.program.inputs, theory=theory)
    if (known := observed(others, theory.program)) is None or not (known >= 0).any():
        raise DataError(f"no labels were found in {others.source or '`on`'} to score against")
    return others, known


def _rounded(fit: GrammarFit) -> dict[Span, Decimal]:
    """The new value of each written number, with the places that it needs."""
    values = {}
    for const, value in fit.numbers.items():
        places = min(max(ceil(-log10(fit.tolerances[const])), 0), _MOST_PLACES)
        if const.span:
            values[const.span] = Decimal(f"{value:.{places}f}").normalize() + 0
    return values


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


def _decode_edits(theory: BaseTheory, is_likeliest: bool) -> Iterator[Edit]:
    assert theory.program.grammar
    if theory.program.grammar.is_likeliest != is_likeliest:
        text = f"decode {'likeliest' if is_likeliest else 'best'}."
        main = theory.sources[0]
        written = [each.span for each in theory.statements if isinstance(each, ast.DecodeStatement)]
        end = Span(main, len(main.text.rstrip()), len(main.text))
        yield (written[0], text) if written else (end, f"\n\n{text}\n")
