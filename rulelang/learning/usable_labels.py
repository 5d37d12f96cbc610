"""The observed labels that train a grammar: not those that it cannot give, nor blurred ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data import Batch
from rulelang.engines import Engines
from rulelang.engines.paths.decoding import Asked, Decoder, by_label
from rulelang.engines.paths.lattice import Lattice, Units
from rulelang.errors import DataError, counted
from rulelang.program import Program

_NAMED = 5


class Misfit(NamedTuple):
    """A record whose labels no path gives."""

    record: str
    position: int
    """Of the first label that was left out, from 1."""
    labels: int
    """How many were left out."""


def usable_labels(
    program: Program, batch: Batch, labels: NDArray[np.int16], threads: int | None
) -> tuple[NDArray[np.int16], list[Misfit]]:
    """The labels, with -1 for those that differ from the nearest path's; and their records.

    Labels that the theory blurs are -1 too, and are no misfit.
    """
    assert program.grammar
    labels = _blurred(program, batch, labels)
    automaton, restricted = program.grammar.automaton, program.grammar.restricted
    engines = Engines(program)

    def disagreements(first: int, stop: int) -> Lattice:
        lattice = engines.lattice(batch.records(first, stop), "auto")
        observed = labels[batch.offsets[first] : batch.offsets[stop]]

        def costs(start: int, stop: int) -> Units:
            given, classes = observed[start:stop], np.arange(automaton.labels)[:, None]
            return np.where((given >= 0) & (given != classes), -1, 0)

        return by_label(automaton, lattice, restricted, costs)

    nearest = Decoder(automaton, False, ()).decode(
        batch.offsets, disagreements, Asked(), "auto", threads
    )
    wrong = np.flatnonzero((labels >= 0) & (labels != nearest.labels))
    owners = np.searchsorted(batch.offsets, wrong, "right") - 1
    misfits = [
        Misfit(batch.name(record), int(wrong[first] - batch.offsets[record]) + 1, int(count))
        for record, first, count in zip(
            *np.unique(owners, return_index=True, return_counts=True), strict=True
        )
    ]
    usable = labels.copy()
    usable[wrong] = -1
    if not (usable >= 0).any():
        raise DataError(
            f"no path through the grammar gives any label of {batch.source or 'the data'}; "
            "`rulelang explain` on a record says where its paths end"
        )
    return usable, misfits


def _blurred(program: Program, batch: Batch, labels: NDArray[np.int16]) -> NDArray[np.int16]:
    """Without the labels near an end of a blurred run. Every run keeps its middle one."""
    if not program.blurs:
        return labels
    starts = np.union1d(np.flatnonzero(np.diff(labels)) + 1, batch.offsets)
    of_class = np.array([*(program.blurs.get(each.name, 0) for each in program.classes), 0])
    own, lengths = of_class[labels[starts[:-1]]], np.diff(starts)
    at_edge = np.maximum(np.append(own, 0), np.append(0, own)) * ~np.isin(starts, batch.offsets)
    first = starts[:-1] + np.minimum(at_edge[:-1], lengths // 2)
    stop = starts[1:] - np.minimum(at_edge[1:], (lengths - 1) // 2)
    positions = np.arange(len(labels))
    is_kept = (positions >= np.repeat(first, lengths)) & (positions < np.repeat(stop, lengths))
    return np.where(is_kept, labels, np.int16(-1))


def described(misfits: Sequence[Misfit]) -> str:
    names = ", ".join(f"`{each.record}` at {each.position:,}" for each in misfits[:_NAMED])
    more = f" and {len(misfits) - _NAMED:,} more" * (len(misfits) > _NAMED)
    labels = counted(sum(each.labels for each in misfits), "label")
    return (
        f"no path gives all the labels of {counted(len(misfits), 'record')} ({names}{more}), "
        f"so {labels} had to be left out of the training"
    )


def listed(misfits: Sequence[Misfit]) -> str:
    rows = [("record", "first_position", "labels_left_out"), *misfits]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)
