"""Copies many ranges of bytes into one run, with no index or mask for each byte.

Seen as overlapping items of w bytes, one starting at each byte, an array lets numpy copy a whole
range by one index. A range of between w and 2w bytes is two such items: its first w bytes and its
last. So the ranges go in classes by powers of two, after those of the commonest length.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LONG = 1 << 14
"""From this length, a range is worth a slice of its own."""


def gather(
    data: NDArray[np.uint8], starts: NDArray[np.int64], offsets: NDArray[np.int64]
) -> NDArray[np.uint8]:
    """The result's bytes `offsets[i]` up to `offsets[i + 1]` are `data`'s from `starts[i]`."""
    data, result = np.ascontiguousarray(data), np.empty(offsets[-1], np.uint8)
    places, lengths = offsets[:-1], offsets[1:] - offsets[:-1]
    if len(lengths) > 64:
        usual = int(np.sort(lengths[:31])[15])
        if usual < _LONG and 2 * np.count_nonzero(same := lengths == usual) > len(lengths):
            if usual:
                _items(result, usual)[places[same]] = _items(data, usual)[starts[same]]
            rest = np.flatnonzero(~same)
            starts, places, lengths = starts[rest], places[rest], lengths[rest]
    classes = np.frexp(np.minimum(lengths, _LONG))[1]
    for power in np.flatnonzero(np.bincount(classes)[1:]).tolist():
        chosen, width = np.flatnonzero(classes == power + 1), 1 << power
        start, place, extra = starts[chosen], places[chosen], lengths[chosen] - width
        if width == _LONG:
            for at, to, length in zip(start, place, lengths[chosen], strict=True):
                result[to : to + length] = data[at : at + length]
        else:
            source, target = _items(data, width), _items(result, width)
            target[place] = source[start]
            target[place + extra] = source[start + extra]
    return result


def _items(data: NDArray[np.uint8], width: int) -> NDArray[Any]:
    return np.ndarray(len(data) - width + 1, f"V{width}", data.data, strides=1)
