"""Every site of many weight matrices, in one pass over a sequence.

A site passes if its letters lose little enough against the matrix's best word. That allowance is
scaled to fit a byte, and the losses are rounded down, so a sum of bytes can only let too many by:

    words    at each position, the next four bases as one number
    sieve    for 64 matrices at once, adds up a row of losses for each four places
    check    scores the few that remain exactly

A vector's lanes are matrices, so the sieve needs only loads and saturating additions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from ctypes import c_int64, c_void_p
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.program.alphabets import LETTERS
from rulelang.program.weight_matrix import WeightMatrix
from rulelang.runtime.llvm import Processor, compiled, processor
from rulelang.runtime.translator import Integers, kernel

_LANES, _FULL = 64, 255
_UNROLLED = 8
"""The positions that the sieve takes at a step."""
_TILE = 1 << 17
_UNKNOWN = LETTERS.index("*")
_NEVER = -(1 << 40)
"""The score of a letter that a matrix does not have."""


class Sites(NamedTuple):
    """For each site, the number of its matrix, its first position in the codes, and its score."""

    matrices: NDArray[np.int64]
    starts: NDArray[np.int64]
    scores: NDArray[np.int64]


class _Group(NamedTuple):
    """Up to 64 matrices."""

    members: NDArray[np.int64]
    losses: NDArray[np.uint8]
    """By a word's place in the site, the word, and the lane."""
    scores: NDArray[np.int64]
    """By the lane, a letter's place in the site, and its code."""
    widths: NDArray[np.int64]
    least: NDArray[np.int64]


class SiteScanner:
    """For matrices of one alphabet. `least` is the least score that makes a site, for each."""

    def __init__(self, matrices: Sequence[WeightMatrix], least: Sequence[int]) -> None:
        self._matrices, self._least, letters = matrices, least, matrices[0].letters
        self._size, self._bits = (4, 2) if len(letters) == 4 else (1, 8)
        """The letters in a word, and the bits that each takes."""
        read_as = {"U": "T"} if len(letters) == 4 else {}
        self._digits = np.array([letters.find(read_as.get(each, each)) for each in LETTERS])
        possible = [k for k, each in enumerate(matrices) if each.highest >= least[k]]
        possible.sort(key=lambda k: -matrices[k].width)
        self._groups = [
            self._group(possible[k : k + _LANES]) for k in range(0, len(possible), _LANES)
        ]
        self._beyond = max(each.width for each in matrices) + self._size + _UNROLLED
        """How far past a tile is read."""

    def _group(self, members: list[int]) -> _Group:
        matrices, size = [self._matrices[k] for k in members], self._size
        words, letters = -(-matrices[0].width // size), len(matrices[0].letters)
        scores = np.zeros((_LANES, words * size, letters), np.int64)
        for lane, each in enumerate(matrices):
            scores[lane, : each.width] = each.scores
        # Even a threshold below every score must keep out a letter that the matrix lacks.
        least = np.array([max(self._least[k], _NEVER // 2) for k in members])
        allowed = np.array([each.highest for each in matrices]) - least
        single = (scores.max(axis=2, keepdims=True) - scores).T[:, :, : len(members)]
        joint = single[:, ::size]
        for place in range(1, size):
            joint = (joint[:, None] + single[:, place::size]).reshape(-1, *joint.shape[1:])
        losses = np.full((words, letters**size, _LANES), _FULL, np.uint8)
        scaled = np.minimum(joint * _FULL // (allowed + 1), _FULL)
        losses[:, :, : len(members)] = scaled.transpose(1, 0, 2)
        by_code = np.ascontiguousarray(
            np.where(self._digits < 0, _NEVER, scores[:, :, self._digits])
        )
        widths = np.array([each.width for each in matrices])
        return _Group(np.array(members), _aligned(losses), by_code, widths, least)

    def sites(self, codes: NDArray[np.uint8]) -> Sites:
        """In a column of `LETTERS`, taken as one record. They come in no set order."""
        found = [np.zeros((0, 3), np.int64)]
        for start in range(0, len(codes) * bool(self._groups), _TILE):
            size = min(_TILE, len(codes) - start)
            tile = np.full(size + self._beyond, _UNKNOWN, np.int8)
            tile[: len(codes) - start] = codes[start : start + len(tile)]
            found += self._in_tile(tile, size, start)
        return Sites(*np.concatenate(found).T)

    def _in_tile(self, tile: Integers, size: int, start: int) -> Iterator[NDArray[np.int64]]:
        sieve, words = _sieve(processor()), np.empty(len(tile), np.int16)
        _spell(tile, np.maximum(self._digits, 0), 1 << self._bits, words)
        passed, count = np.empty((size + _UNROLLED, 2), np.int64), np.zeros(1, np.int64)
        for group in self._groups:
            places, rows, _ = group.losses.shape
            arrays = words[self._size - 1 :], group.losses, passed, count
            sieve(*(each.ctypes.data for each in arrays), size, places, self._size, rows * _LANES)
            candidates = passed[: count[0]]
            candidates = candidates[candidates[:, 0] < size]
            most = np.count_nonzero(np.unpackbits(candidates[:, 1].copy().view(np.uint8)))
            sites = np.empty((most, 3), np.int64)
            _check(candidates, tile, group.scores, group.widths, group.least, sites, count)
            sites = sites[: count[0]]
            sites[:, 0], sites[:, 1] = group.members[sites[:, 0]], sites[:, 1] + start
            yield sites


def _aligned(table: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A copy in which each row is one line of the cache."""
    room = np.empty(table.size + _LANES, np.uint8)
    copy = room[-room.ctypes.data % _LANES :][: table.size].reshape(table.shape)
    copy[:] = table
    return copy


@kernel
def _spell(codes: Integers, digits: Integers, base: int, words: Integers) -> None:
    """At each position, where in a table the row is for the word that ends there."""
    word = 0
    for at in range(len(codes)):
        word = word * base + digits[codes[at]]
        words[at] = (word & _FULL) * _LANES


@kernel
def _check(
    candidates: Integers,
    codes: Integers,
    scores: Integers,
    widths: Integers,
    least: Integers,
    sites: Integers,
    count: Integers,
) -> None:
    """A candidate is a position, and a bit for each lane. A site is a lane, a position, a score."""
    found = 0
    for k in range(len(candidates)):
        at, lanes = candidates[k, 0], candidates[k, 1]
        for lane in range(len(widths)):
            if (lanes >> lane) & 1 != 0:
                score = 0
                for place in range(widths[lane]):
                    score += scores[lane, place, codes[at + place]]
                sites[found, 0], sites[found, 1], sites[found, 2] = lane, at, score
                found += 1 if score >= least[lane] else 0
    count[0] = found


_SIEVE = """
define void @sieve(ptr noalias %words, ptr noalias %losses, ptr noalias %passed, ptr %count,
                   i64 %size, i64 %places, i64 %letters, i64 %table) nounwind {{
entry:
  br label %step
step:
  %at = phi i64 [0, %entry], [%next, %join]
  %found = phi i64 [0, %entry], [%now, %join]
  %first = getelementptr i16, ptr %words, i64 %at
  br label %place
place:
  %k = phi i64 [0, %step], [%k.next, %place]
  %word = phi ptr [%first, %step], [%word.next, %place]
  %rows = phi ptr [%losses, %step], [%rows.next, %place]
{phis}
{additions}
  %word.next = getelementptr i16, ptr %word, i64 %letters
  %rows.next = getelementptr i8, ptr %rows, i64 %table
  %k.next = add i64 %k, 1
  %more = icmp ult i64 %k.next, %places
  br i1 %more, label %place, label %test
test:
  %least0 = bitcast {v} splat (i8 -1) to {v}
{minima}
  %open = icmp ne {v} %least{n}, splat (i8 -1)
  %bits = bitcast <64 x i1> %open to i64
  %any = icmp ne i64 %bits, 0
  br i1 %any, label %note, label %join
note:
  %found0 = add i64 %found, 0
{notes}
  br label %join
join:
  %now = phi i64 [%found, %test], [%found{n}, %note]
  %next = add i64 %at, {n}
  %done = icmp sge i64 %next, %size
  br i1 %done, label %exit, label %step
exit:
  store i64 %now, ptr %count
  ret void
}}
declare {v} @llvm.uadd.sat.v64i8({v}, {v})
declare {v} @llvm.umin.v64i8({v}, {v})
"""
_FOR_EACH_POSITION = {
    "phis": "  %lost{k} = phi {v} [zeroinitializer, %step], [%sum{k}, %place]",
    "additions": """
  %cell{k} = getelementptr i16, ptr %word, i64 {k}
  %short{k} = load i16, ptr %cell{k}
  %long{k} = zext i16 %short{k} to i64
  %row{k} = getelementptr i8, ptr %rows, i64 %long{k}
  %loss{k} = load {v}, ptr %row{k}, align 64
  %sum{k} = call {v} @llvm.uadd.sat.v64i8({v} %lost{k}, {v} %loss{k})""",
    "minima": "  %least{next} = call {v} @llvm.umin.v64i8({v} %least{k}, {v} %sum{k})",
    "notes": """
  %open{k} = icmp ne {v} %sum{k}, splat (i8 -1)
  %bits{k} = bitcast <64 x i1> %open{k} to i64
  %where{k} = add i64 %at, {k}
  %slot{k} = getelementptr [2 x i64], ptr %passed, i64 %found{k}
  %second{k} = getelementptr i64, ptr %slot{k}, i64 1
  store i64 %where{k}, ptr %slot{k}
  store i64 %bits{k}, ptr %second{k}
  %any{k} = icmp ne i64 %bits{k}, 0
  %one{k} = zext i1 %any{k} to i64
  %found{next} = add i64 %found{k}, %one{k}""",
}


@cache
def _sieve(target: Processor) -> Callable[..., None]:
    """Leaves in `passed` each position at which some lanes are not full, with a bit for each."""
    vector = f"<{_LANES} x i8>"
    parts = {
        name: "\n".join(text.format(k=k, next=k + 1, v=vector) for k in range(_UNROLLED))
        for name, text in _FOR_EACH_POSITION.items()
    }
    text = _SIEVE.format(**parts, n=_UNROLLED, v=vector)
    return compiled(text, "sieve", [*[c_void_p] * 4, *[c_int64] * 4], target=target)
