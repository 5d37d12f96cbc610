"""Parting records into folds so that a held-out score is honest.

A record whose near-copy was trained on is not really held out. So records form *families*, and a
family stays in one fold. Two records are kin if they are the same, or if they share a hundredth
of the shorter one's words: runs of symbols so long that sharing one by chance is unlikely.
"""

from __future__ import annotations

import heapq
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Symbols, Texts, offsets_of, ranges

Numbers = NDArray[np.int64]
_SHARED, _FEWEST_WORDS, _LONGEST_WORD = 0.01, 2, 32
_CHANCE = 1e-3
"""How often a word may turn up elsewhere in the data by chance."""
_LARGEST_FAMILY = 0.15
"""Common phrases can chain everything together. Kinship is narrowed until no family is larger."""
_MIX = np.uint64(0x9E3779B97F4A7C15)


def families(batch: Batch) -> Numbers:
    """For each record, the number of the first record of its family."""
    cells = np.zeros(batch.positions, np.uint64)
    for column in batch.columns.values():
        cell = column.codes if isinstance(column, Symbols) else column.units
        cells = _mixed(cells + cell.astype(np.uint64))
    count, lengths = len(batch), batch.lengths
    places = ranges(np.zeros(count, np.int64), lengths)
    running = np.append(np.uint64(0), np.cumsum(_mixed(cells + places.astype(np.uint64))))
    _, first, same = np.unique(np.diff(running[batch.offsets]), True, True)
    copies = first[same]
    if count < 2 or not batch.positions:
        return copies

    length = _word_length(cells)
    whole = np.flatnonzero(places <= np.repeat(lengths - length, lengths))
    words = np.zeros(len(whole), np.uint64)
    for offset in range(length):
        words = _mixed(words + cells[whole + offset])
    pairs, shared = _sharing(words, np.repeat(copies, lengths)[whole], count)
    shorter = lengths[pairs].min(axis=1) - length + 1
    share = _SHARED
    while share <= 1:
        found = joined(pairs[shared >= np.maximum(share * shorter, _FEWEST_WORDS)], count)[copies]
        if np.bincount(found).max() <= max(_LARGEST_FAMILY * count, np.bincount(copies).max(), 2):
            return found
        share *= 2
    return copies


def _mixed(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    x = (x + np.uint64(1)) * _MIX
    return x ^ (x >> np.uint64(29))


def _word_length(cells: NDArray[np.uint64]) -> int:
    shares = np.unique(cells, return_counts=True)[1] / len(cells)
    surprise = max(-np.log(np.square(shares).sum()), 1e-9)
    return int(min(np.ceil(np.log(len(cells) / _CHANCE) / surprise), _LONGEST_WORD))


def _sharing(words: NDArray[np.uint64], owners: Numbers, count: int) -> tuple[Numbers, Numbers]:
    """Pairs of records and how many words they share, each word credited to its first owner."""
    order = np.lexsort((owners, words))
    words, owners = words[order], owners[order]
    new_word = np.append(True, words[1:] != words[:-1])[: len(words)]
    again = ~new_word & np.append(False, owners[1:] != owners[:-1])[: len(words)]
    firsts = owners[new_word][np.cumsum(new_word) - 1]
    keys, shared = np.unique(firsts[again] * count + owners[again], return_counts=True)
    return np.stack(np.divmod(keys, count), axis=1), shared


def joined(pairs: Numbers, count: int) -> Numbers:
    """For each of `count` things, the lowest that a chain of pairs links it to."""
    lowest = np.arange(count)
    while not np.array_equal(*(ends := lowest[pairs]).T):
        np.minimum.at(lowest, ends.max(axis=1), ends.min(axis=1))
        while not np.array_equal(lowest, lowest[lowest]):
            lowest = lowest[lowest]
    return lowest


def deal(
    groups: NDArray[Any],
    sizes: NDArray[Any],
    parts: int,
    random: np.random.Generator,
    strata: NDArray[Any] | None = None,
) -> Numbers:
    """A part for each thing, at random: whole groups, and about the same size in every part.

    With `strata`, each kind of thing is spread evenly too.
    """
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    totals = np.bincount(group, sizes)
    order = random.permutation(len(totals))
    if strata is not None:
        order = order[np.argsort(strata[first][order], kind="stable")]
    # A large group that came last would leave its part far too full.
    order = order[np.argsort(totals[order] <= totals.sum() / parts / 4, kind="stable")]
    loads, dealt = [(0.0, part) for part in range(parts)], np.empty(len(totals), np.int64)
    for each in order.tolist():
        load, dealt[each] = loads[0]
        heapq.heapreplace(loads, (load + totals[each], loads[0][1]))
    return dealt[group]


def in_blocks(batch: Batch, blocks: int, labelled: NDArray[np.bool_]) -> Batch:
    """The batch with each record that has more than its share of the labels cut into blocks.

    State would start afresh in each, so they are for choosing labels: see `around`.
    """
    places = np.append(np.flatnonzero(labelled), batch.positions)
    firsts = np.searchsorted(places, batch.offsets)
    sizes = np.diff(firsts)
    counts = np.clip(np.rint(sizes * blocks / max(firsts[-1], 1)), 1, np.maximum(sizes, 1))
    records = np.repeat(np.arange(len(batch)), counts := counts.astype(np.int64))
    part = ranges(np.zeros(len(batch), np.int64), counts)
    inner = places[firsts[records] + sizes[records] * part // counts[records]]
    starts = np.where(part, inner, batch.offsets[records])
    names = Texts.of(map(batch.name, records.tolist()))
    offsets = np.append(starts, batch.positions)
    return replace(batch, offsets=offsets, headers=names, rows=None, annotations=None)


def block_families(batch: Batch, blocks: Batch) -> Numbers:
    """Blocks are kin only if their records are: a quiet log's stretches all look alike."""
    if len(blocks) == len(batch):
        return families(batch)
    records = _records_at(batch, blocks.offsets[:-1])
    before = offsets_of(blocks.lengths > 0)[:-1]  # an empty record shares its start with the next
    part = before - before[np.searchsorted(records, records)]
    return families(batch)[records] + len(batch) * part


def _records_at(batch: Batch, positions: Numbers) -> Numbers:
    return np.searchsorted(batch.offsets[:-1], positions, "right") - 1


def around(batch: Batch, blocks: Batch, chosen: Numbers) -> tuple[Numbers, NDArray[np.bool_]]:
    """The records that the chosen blocks lie in, and which of their positions are in those."""
    starts, inside = blocks.offsets[chosen], np.zeros(batch.positions, np.bool_)
    inside[ranges(starts, blocks.lengths[chosen])] = True
    records = np.unique(_records_at(batch, starts))
    return records, inside[ranges(batch.offsets[records], batch.lengths[records])]
