"""Nearest neighbours by cosine: exact, without ever sorting a query's similarities.

Segments that point the same way are one *row*, with a tally of their classes. Rows form small
groups. One float32 pass, tile by tile in the cache, keeps only each group's best similarity to a
query. The k-th best of those is a floor: k rows reach it, so the k nearest all do. Only the groups
that reach the floor are opened, and the rows there that reach it are scored again in float64.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import offsets_of, ranges
from rulelang.runtime.threads import one_blas_thread, thread_count
from rulelang.segments.arrays import CELLS, Floats, Ints, blocks, distinct, hashed, pieces

Keys = NDArray[np.uint64]

TIED = 1e-9
"""Similarities that differ by less are equal."""
_QUERIES, _TILE, _GROUP = 128, 512, 32
_GRID = 2.0**40
"""Directions that round to the same point of this grid are one row."""


class Votes(NamedTuple):
    """Each query's class, and each class's share of its k votes."""

    codes: Ints
    shares: Floats


class _Near(NamedTuple):
    """Pairs of a query and a row: by query, and then the most similar first."""

    queries: Ints
    rows: Ints
    similarities: Floats


class Index:
    """Known segments. A query never meets those with its own key: they are itself."""

    def __init__(self, vectors: Floats, codes: Ints, classes: int, keys: Keys) -> None:
        # Copies of one segment must share a row, however their vectors were rounded.
        original, copy_of = distinct(keys)
        first, row_of = distinct(_directions(vectors)[original])
        first, self._row_of = original[first], row_of[copy_of]
        self._rows, self._codes, self._keys = _unit(vectors[first]), codes, keys
        cells = np.bincount(self._row_of * classes + codes, minlength=len(first) * classes)
        self._tallies = cells.reshape(-1, classes)
        self._by_key = np.argsort(keys)

    def vote(self, vectors: Floats, keys: Keys, k: int, threads: int | None = None) -> Votes:
        """The k nearest have a vote each. Those tied for the last places share the votes left.

        Of classes with equal votes, the one whose voters are the more similar wins, then the first.
        """
        own_row, own = self._own(keys)
        alike = np.column_stack([_directions(vectors).view(np.int64), own_row, own])
        first, which = distinct(hashed(alike))
        own_row, own = own_row[first], own[first]
        votes, nearness = np.zeros((2, *own.shape))

        def count(near: _Near) -> None:
            queries, rows, similarities = near
            tallies = self._tallies[rows] - own[queries] * (rows == own_row[queries])[:, None]
            sizes = tallies.sum(axis=1)
            begins = np.append(True, queries[1:] != queries[:-1])
            starts, local = np.flatnonzero(begins), np.cumsum(begins) - 1
            before = np.cumsum(sizes) - sizes
            within = (before - before[starts][local] < k) & (sizes > 0)
            last = np.minimum.reduceat(np.where(within, similarities, 2), starts)[local]
            nearer, tied = similarities > last + TIED, abs(similarities - last) <= TIED
            left = k - np.add.reduceat(sizes * nearer, starts)
            each = left / np.maximum(np.add.reduceat(sizes * tied, starts), np.maximum(left, 1))
            cast = tallies * (nearer + tied * each[local])[:, None]
            votes[queries[starts]] = np.add.reduceat(cast, starts)
            nearness[queries[starts]] = np.add.reduceat(cast * similarities[:, None], starts)

        self._search(vectors[first], k + 1, count, threads)
        nearness[votes < votes.max(axis=1, keepdims=True) - TIED] = -np.inf
        codes = (nearness >= nearness.max(axis=1, keepdims=True) - TIED).argmax(axis=1)
        return Votes(codes[which], (votes / np.maximum(votes.sum(axis=1), TIED)[:, None])[which])

    def nearest(
        self, vectors: Floats, keys: Keys, count: int, threads: int | None = None
    ) -> tuple[Ints, Floats]:
        """Each query's nearest segments and their similarities. Of equals, the earlier is first.

        Where there are too few, the rest are -1.
        """
        members = np.argsort(self._row_of, kind="stable")
        offsets = offsets_of(self._tallies.sum(axis=1))
        copies = self._own(keys)[1].sum(axis=1)
        first, which = distinct(
            hashed(np.column_stack([_directions(vectors), keys * (copies > 0)]))
        )
        vectors, keys, enough = vectors[first], keys[first], count + copies[first]
        found, how_near = np.full((len(keys), count), -1), np.zeros((len(keys), count))

        def pick(near: _Near) -> None:
            many = np.minimum(offsets[near.rows + 1] - offsets[near.rows], enough[near.queries])
            segments = members[ranges(offsets[near.rows], many)]
            queries, similarities = near.queries.repeat(many), near.similarities.repeat(many)
            order = np.lexsort((segments, -np.rint(similarities / TIED), queries))
            order = order[(self._keys[segments] != keys[queries])[order]]
            queries = queries[order]
            places = np.arange(len(order)) - np.searchsorted(queries, queries)
            kept = places < count
            found[queries[kept], places[kept]] = segments[order[kept]]
            how_near[queries[kept], places[kept]] = similarities[order[kept]]

        self._search(vectors, count + 1, pick, threads)
        return found[which], how_near[which]

    def _own(self, keys: Keys) -> tuple[Ints, Ints]:
        """The row in which each query itself lies, or -1, and its own part of that row's tally."""
        known = self._keys[self._by_key]
        starts = np.searchsorted(known, keys)
        many = np.searchsorted(known, keys, "right") - starts
        queries, segments = np.arange(len(keys)).repeat(many), self._by_key[ranges(starts, many)]
        rows, own = np.full(len(keys), -1), np.zeros((len(keys), self._tallies.shape[1]), np.int64)
        rows[queries] = self._row_of[segments]
        np.add.at(own, (queries, self._codes[segments]), 1)
        return rows, own

    def _search(
        self, vectors: Floats, count: int, use: Callable[[_Near], None], threads: int | None
    ) -> None:
        """Pass to `use` at least each query's `count` nearest rows, and all that tie with them."""
        groups = _Groups(self._rows, count)

        def work(start: int) -> None:
            for near in groups.near(_unit(vectors[start : start + _QUERIES])):
                use(near._replace(queries=near.queries + start))

        with one_blas_thread, ThreadPoolExecutor(thread_count(threads)) as pool:
            list(pool.map(work, range(0, len(vectors), _QUERIES)))


class _Groups:
    def __init__(self, rows: Floats, count: int) -> None:
        total, width = rows.shape
        size = self._size = min(_GROUP, max(isqrt(total // count // 4), 1))
        groups = -(-total // size)
        self._rows, self._count = rows, min(count, groups)
        # The last row fills up its own group, which changes no group's best.
        padded = np.minimum(np.arange(groups * size), total - 1)
        self._grouped = rows.astype(np.float32)[padded].reshape(groups, size, width)
        # In a tile the groups are interleaved, so that their best is a maximum of long vectors.
        self._step = _TILE // size
        self._tiles = [
            self._grouped[start : start + self._step].transpose(1, 0, 2).reshape(-1, width)
            for start in range(0, groups, self._step)
        ]
        self._slack = np.float32(2 * (width + 2) * np.finfo(np.float32).eps)

    def near(self, queries: Floats) -> Iterator[_Near]:
        rough = queries.astype(np.float32)
        best = self._best(rough)
        floors = np.partition(best, -self._count, axis=1)[:, -self._count] - self._slack
        opened = best >= floors[:, None]
        for part in pieces(np.count_nonzero(opened, axis=1) * self._grouped[0].size, CELLS):
            asking, groups = np.divmod(np.flatnonzero(opened[part]), best.shape[1])
            asking += part.start
            inside = np.matmul(self._grouped[groups], rough[asking, :, None])[:, :, 0]
            pairs, places = np.divmod(np.flatnonzero(inside >= floors[asking, None]), self._size)
            rows = groups[pairs] * self._size + places
            real = rows < len(self._rows)
            asking, rows = asking[pairs[real]], rows[real]
            similarities = np.einsum("ij,ij->i", self._rows[rows], queries[asking])
            order = np.argsort(4 * (asking - part.start) - similarities)
            yield _Near(asking[order], rows[order], similarities[order])

    def _best(self, queries: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each query's greatest similarity in each group."""
        columns, step = np.ascontiguousarray(queries.T), self._step
        best = np.empty((len(self._grouped), len(queries)), np.float32)
        scratch = np.empty((_TILE, len(queries)), np.float32)
        for number, tile in enumerate(self._tiles):
            products = np.dot(tile, columns, out=scratch[: len(tile)]).reshape(self._size, -1)
            np.maximum.reduce(products, out=best[number * step : (number + 1) * step].ravel())
        return np.ascontiguousarray(best.T)


def _unit(vectors: Floats) -> Floats:
    """A vector of no length stays so, which makes its cosine with any other 0."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    return np.divide(vectors, np.where(lengths > 0, lengths, 1)[:, None])


def _directions(vectors: Floats) -> Keys:
    keys = np.empty(len(vectors), np.uint64)
    for part in blocks(*vectors.shape):
        keys[part] = hashed(np.rint(_unit(vectors[part]) * _GRID).astype(np.int64))
    return keys
