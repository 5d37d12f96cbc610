"""Fields joined into rows of text: the one step that every format is made of."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import offsets_of
from rulelang.loops import copying
from rulelang.output.cells import PAD, Cells, Words

Field = bytes | Cells | Words | NDArray[Any]
"""The same text in every row; a text for each row; counts; or a padded grid with a line a row."""

_WIDEST = 48


def joined(rows: int, fields: Sequence[Field]) -> Cells:
    """Cell i is row i of each field in turn. The cells lie end to end, and fill their `data`."""
    if len(fields) > _WIDEST:
        parts = [joined(rows, fields[at : at + _WIDEST]) for at in range(0, len(fields), _WIDEST)]
        return joined(rows, parts)
    kinds = tuple(map(_kind, fields))
    if copying.pays(rows, kinds):
        return _by_kernel(rows, fields, kinds)
    texts = list(map(b"".join, zip(*(_texts(each, rows) for each in fields), strict=True)))
    return Cells.between(np.frombuffer(b"".join(texts), np.uint8), offsets_of(map(len, texts)))


def _kind(field: Field) -> str | int:
    if isinstance(field, bytes):
        return len(field)
    if isinstance(field, Words):
        if field.codes.dtype != np.uint8:
            return "words64"
        return "letter" if (field.cells.lengths == 1).all() else "words8"
    return "cells" if isinstance(field, Cells) else "count" if field.ndim == 1 else "grid"


def _texts(field: Field, rows: int) -> Any:
    if isinstance(field, bytes):
        return repeat(field, rows)
    if isinstance(field, Words):
        return field.cells[field.codes].views()
    if isinstance(field, Cells):
        return field.views()
    if field.ndim == 1:
        return [b"%d" % count for count in field.tolist()]
    return [line.tobytes().replace(bytes([PAD]), b"") for line in field]


def _by_kernel(rows: int, fields: Sequence[Field], kinds: tuple[str | int, ...]) -> Cells:
    sizes, given = zip(*(_prepared(field, rows) for field in fields), strict=True)
    output, offsets = copying.join(rows, kinds, sum(sizes), list(chain(*given)))
    return Cells(output, offsets[:-1], np.diff(offsets))


def _prepared(field: Field, rows: int) -> tuple[int, list[Any]]:
    """The most bytes that a field can write, and its arguments. The kernel checks nothing."""
    if isinstance(field, bytes):
        return rows * len(field), [np.frombuffer(field, np.uint8)]
    if isinstance(field, np.ndarray):
        assert len(field) == rows and field.size and field.min() >= 0
        if field.ndim == 1:
            return rows * len(str(field.max())), [np.ascontiguousarray(field, np.int64)]
        return field.size, [np.ascontiguousarray(field, np.uint8), field.shape[1]]
    cells = field.cells if isinstance(field, Words) else field
    size, given = copying.cells(cells.data, cells.starts, cells.lengths)
    data, _, starts, lengths = given
    if len(data) < 4096:  # with room after it, each word of a vocabulary is copied as one block
        data = np.concatenate([data, np.zeros(copying.SLACK, np.uint8)])
        given = [data, len(data), starts, lengths]
    if isinstance(field, Cells):
        assert len(field) == rows
        return size, given
    codes: NDArray[Any] = np.ascontiguousarray(
        field.codes, np.int64 if _kind(field) == "words64" else np.uint8
    )
    assert len(codes) == rows and codes.min() >= 0 and codes.max() < len(cells)
    if _kind(field) == "letter":
        return rows, [data[starts], codes]
    longest = int(lengths.max())
    most = rows * longest if longest <= 64 else int(lengths.take(codes).sum())
    return most, [*given, codes]
