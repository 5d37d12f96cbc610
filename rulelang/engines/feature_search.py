"""Running a theory or a model for its features: along lines, and round circles.

A circle is read with a margin from its other end at each side, and the features that start between
the margins are kept. Under a grammar the margins are bounded, so that a genome costs little more.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelang.data import Batch, Symbols, bind
from rulelang.data.annotation import annotations_of, has_circles, with_annotations, with_topology
from rulelang.data.batch import Column, offsets_of, ranges
from rulelang.data.timeline import in_time_order
from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError
from rulelang.program import Program
from rulelang.program.definitions import CHANCES
from rulelang.program.reach import reaches
from rulelang.results.feature_finder import FeatureFinder, Found, StrandMerger, whole_lengths
from rulelang.results.feature_overlaps import unbeaten
from rulelang.results.prediction import Prediction
from rulelang.results.strands import both_strands, labelled_strands

GRAMMAR_MARGIN = 100_000
TOPOLOGIES = ("linear", "circular")


def searched(
    predictor: Predictor, blocks: Iterable[Batch], show: Sequence[str] = (), **running: Any
) -> Iterator[Prediction]:
    """Predictions of bound blocks, with what is `found` in each record as it is read.

    A minus strand must be annotated as one, and be in the same block as its plus strand.
    """
    for result in _with_rivals(predictor, blocks, show, **running):
        if (found := result.found) and any(r.overlap is not None for r in result.program.features):
            are_minus = np.array([each.is_minus for each in annotations_of(result.batch)])
            lengths, on_minus = whole_lengths(result.batch), are_minus[found.records]
            placed = found.along_plus(on_minus, lengths)
            placed = replace(placed, records=found.records - on_minus)
            result = replace(result, found=found[unbeaten(result.program, placed, lengths)])
        yield result


def _with_rivals(
    predictor: Predictor, blocks: Iterable[Batch], show: Sequence[str], **running: Any
) -> Iterator[Prediction]:
    """As `searched`, but features that overlap too far are all still there."""
    program = predictor.program
    if not program.features:
        yield from predictor.predict_blocks(blocks, show=show, **running)
        return
    finder = FeatureFinder(program, [name for name in show if name != CHANCES])
    wrapped = (_with_margins(in_time_order(block, program), program) for block in blocks)
    for result in predictor.feature_blocks(wrapped, show, **running):
        found = finder.add(result)
        yield replace(_without_margins(replace(result, shown={})), found=found)


def for_scoring(
    predictor: Predictor, blocks: Iterable[Batch], show: Sequence[str] = (), **running: Any
) -> Iterator[Prediction]:
    """Predictions of bound blocks, whose known features have become their labels."""
    labelled = (labelled_strands(block, predictor.program) for block in blocks)
    return searched(predictor, labelled, show, **running)


def on_plus_strand(
    predictor: Predictor,
    blocks: Iterable[Batch],
    show: Sequence[str],
    strands: bool,
    topology: str | None,
    **running: Any,
) -> Iterator[tuple[Prediction, Found]]:
    """Each prediction, and the features that it completes, placed along the plus strand."""
    program = predictor.program
    if not program.features:
        raise RulelangError(
            f'{predictor.name} has no `feature` statement, such as `feature site = motif("TATA").`'
        )
    if topology not in (None, *TOPOLOGIES):
        raise RulelangError(f"a topology is {' or '.join(TOPOLOGIES)}, not {topology!r}")
    if topology == "circular" and program.needs_ends:
        raise RulelangError("a theory with `position`, `length` or `best` reads a record as a line")
    if CHANCES in show and program.grammar:
        raise RulelangError(f"`{CHANCES}` are those of positions: a feature has none to show")
    blocks = with_topology((bind(b, program.inputs, theory=predictor) for b in blocks), topology)
    blocks, merger = both_strands(blocks, program) if strands else blocks, StrandMerger()
    for result in _with_rivals(predictor, blocks, show, **running):
        assert result.found is not None
        found = merger.add(result.batch, result.found) if strands else result.found
        if any(rule.overlap is not None for rule in program.features):
            found = found[unbeaten(program, found, whole_lengths(result.batch))]
        yield result, found


def _margin(program: Program, length: int) -> int:
    """Enough for every feature that starts on a circle of that length to be found whole."""
    reach = max(max(each) for each in reaches(program).values())
    reach += max(rule.before + rule.after for rule in program.features) + 1
    reach += max(rule.site.matrix.width if rule.site else 0 for rule in program.features)
    if program.grammar:
        return length and reach + min(length, GRAMMAR_MARGIN)
    is_bounded = not program.cyclic and not any(rule.ends for rule in program.features)
    return length and 2 * reach + (0 if is_bounded else length)


def _with_margins(batch: Batch, program: Program) -> Batch:
    if not has_circles(batch) or program.needs_ends:
        return batch
    known, lengths = annotations_of(batch), batch.lengths.tolist()
    by_length = {length: _margin(program, length) for length in set(lengths)}
    margins = [by_length[n] * each.is_circular for each, n in zip(known, lengths, strict=True)]
    pieces = []
    for first, length, margin in zip(batch.offsets.tolist(), lengths, margins, strict=False):
        turns, rest = divmod(margin, length or 1)
        whole = [slice(first, first + length)] * (2 * turns + 1)
        pieces += [slice(first + length - rest, first + length), *whole, slice(first, first + rest)]

    def wrapped(column: Any) -> Any:
        return column and type(column).concat([column[piece] for piece in pieces])

    columns: dict[str, Column] = {name: wrapped(each) for name, each in batch.columns.items()}
    labels: Symbols | None = wrapped(batch.labels)
    offsets = offsets_of(batch.lengths + 2 * np.array(margins))
    batch = replace(batch, offsets=offsets, columns=columns, labels=labels, rows=None)
    return with_annotations(
        batch, (replace(a, margin=m) for a, m in zip(known, margins, strict=True))
    )


def _without_margins(result: Prediction) -> Prediction:
    if not has_circles(batch := result.batch):
        return result
    known = annotations_of(batch)
    margins = np.array([each.margin for each in known])
    lengths, kept = batch.lengths - 2 * margins, np.ones(batch.positions, np.bool_)
    kept[ranges(batch.offsets[:-1], margins)] = False
    kept[ranges(batch.offsets[1:] - margins, margins)] = False
    inner = batch._select(slice(None), kept, offsets_of(lengths))
    return result.picked(with_annotations(inner, (replace(a, margin=0) for a in known)), kept)
