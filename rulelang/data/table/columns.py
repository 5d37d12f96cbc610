"""A table's column before it has a meaning, from whichever library read it.

Arrow's arrays are entered and left through their buffers, because its own conversions to and from
numpy import pandas, which takes longer than a whole run on a small file.
"""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Numbers, Symbols, Texts, code_type
from rulelang.data.sequences import characters
from rulelang.errors import DataError


@dataclass(frozen=True, eq=False)
class Stamps:
    """A column whose type is a date or a time, as Arrow holds it."""

    array: Any

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: slice) -> Stamps:
        return Stamps(self.array[index])

    def texts(self) -> Texts:
        import pyarrow as pa

        return _texts(self.array.cast(pa.large_string()))

    def microseconds(self) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.int64] | None]:
        """From 1970; where there is a time; and if it has a zone, that one's seconds ahead."""
        import pyarrow as pa

        zone, known = getattr(self.array.type, "tz", None), _known(self.array)
        array = self.array.cast(pa.timestamp("us", zone), safe=False)
        units = _values(array, np.int64)
        if zone in (None, "UTC"):
            return units, known, zone and np.broadcast_to(np.int64(0), len(units))
        import pyarrow.compute as pc

        return units, known, (_values(pc.local_timestamp(array), np.int64) - units) // 10**6


Cells = Texts | Symbols | Numbers | Stamps | NDArray[np.float64]
"""An empty cell is "", not `known`, or NaN."""
TRUTHS = ("False", "True", "")
"""The vocabulary of a column whose type is boolean."""


def text_array(texts: Texts, known: NDArray[np.bool_] | None = None) -> Any:
    """The texts as an Arrow array on the same memory."""
    import pyarrow as pa

    valid = None if known is None else pa.py_buffer(np.packbits(known, bitorder="little"))
    buffers = [valid, *(pa.py_buffer(np.ascontiguousarray(a)) for a in (texts.offsets, texts.data))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def from_arrow(array: Any, name: str = "") -> Cells:
    import pyarrow as pa

    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if pa.types.is_dictionary(kind):
        symbols = as_symbols(from_arrow(array.dictionary, name))
        codes = _values(array.indices.cast(pa.int32()), np.int32)
        if array.null_count:
            codes = np.where(_known(array), codes, len(symbols))
            symbols = Symbols.of([*symbols.tolist(), ""])
        return symbols[codes]
    if pa.types.is_float64(kind):
        doubles = _values(array, np.float64)
        return np.where(_known(array), doubles, np.nan) if array.null_count else doubles
    if pa.types.is_boolean(kind):
        truths = _values(array.cast(pa.uint8()), np.uint8)
        return Symbols(np.where(_known(array), truths, 2).astype(np.uint8), TRUTHS)
    if pa.types.is_integer(kind) and kind != pa.uint64():
        units, known = _values(array.cast(pa.int64()), np.int64), _known(array)
        return Numbers(units * known if array.null_count else units, known, 0)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return Stamps(array)
    # A duration's cast is a bare count, and a UUID's is its bytes.
    if pa.types.is_duration(kind) or isinstance(kind, pa.BaseExtensionType):
        return Texts.of("" if cell is None else str(cell) for cell in array.to_pylist())
    try:
        array = array if kind == pa.large_string() else array.cast(pa.large_string())
    except pa.ArrowException:
        if "binary" in str(kind) and not pa.types.is_nested(kind):
            return Texts.of(cell.hex() if cell else "" for cell in array.to_pylist())
        raise DataError(f"the column `{name}` holds {kind}, not text or numbers") from None
    return _texts(array)


def _texts(array: Any) -> Texts:
    if array.null_count:
        array = array.fill_null(text_array(Texts.of([""]))[0])
    _, offsets, data = array.buffers()
    return Texts(
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(offsets or bytes(8), np.int64, len(array) + 1, 8 * array.offset),
    )


def from_values(values: Any, name: str = "") -> Cells:
    """A list, an array or a series."""
    if isinstance(values, Texts | Symbols | Numbers | Stamps):
        return values
    if isinstance(values, set | frozenset):
        raise DataError(f"the column `{name}` is a set, which has no order")
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(getattr(values, "dtype", None), np.dtype):
        values = np.asarray(values)
        if values.ndim != 1:
            raise DataError(f"the column `{name}` has {values.ndim} dimensions, not 1")
        if values.dtype == np.float64:
            return values  # type: ignore[no-any-return]
        if values.dtype == np.bool_:
            return Symbols(values.astype(np.uint8), TRUTHS)
        if values.dtype.kind == "i" or (values.dtype.kind == "u" and values.itemsize < 8):
            return Numbers(np.asarray(values, np.int64), np.ones(len(values), np.bool_), 0)
        if values.dtype.kind in "OT":
            values = values.tolist()
    elif isinstance(values, str | tuple | range):
        values = list(values)
    if isinstance(values, list):
        kinds = set(map(type, values))
        if kinds <= {float}:
            return np.array(values, np.float64)
        if kinds == {int} and max(map(abs, values)) < 1 << 63:
            return from_values(np.array(values))
        return Texts.of(values if kinds == {str} else (_written(cell, name) for cell in values))
    import pyarrow as pa

    try:
        streams = hasattr(values, "__arrow_c_stream__")
        return from_arrow(pa.chunked_array(values) if streams else pa.array(values), name)
    except (pa.ArrowException, TypeError) as error:
        raise DataError(f"the column `{name}` is not text or numbers: {error}") from None


def _written(cell: object, name: str) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, list | tuple | dict | set | np.ndarray):
        raise DataError(f"the column `{name}` holds a {type(cell).__name__}, not text or a number")
    text = str(cell)
    return "" if not isinstance(cell, str) and text in ("None", "nan", "<NA>", "NaT") else text


def as_symbols(cells: Cells) -> Symbols:
    """The cells as text, without the spaces round it."""
    if isinstance(cells, Symbols):
        return cells
    if isinstance(cells, Stamps):
        cells = cells.texts()
    if isinstance(cells, Texts):
        if len(cells) < 200:
            return Symbols.of(map(_trimmed, cells.tolist()))
        letters = cells.packed().data
        if len(letters) == len(cells) and letters.min() > ord(" ") and np.diff(cells.offsets).all():
            return characters(letters)
        encoded = text_array(cells).dictionary_encode()
        codes = _values(encoded.indices, np.int32)
        vocabulary = encoded.dictionary.to_pylist()
        if vocabulary == list(map(str.strip, vocabulary)):
            return Symbols(codes.astype(code_type(len(vocabulary))), tuple(vocabulary))
        vocabulary = list(map(_trimmed, vocabulary))
    elif isinstance(cells, Numbers):
        distinct, codes = distinct_numbers(cells.units)
        vocabulary = list(map(str, distinct.tolist()))
        if cells.places:
            vocabulary = [_printed(Decimal(each).scaleb(-cells.places)) for each in vocabulary]
        if not cells.known.all():
            codes, vocabulary = np.where(cells.known, codes, len(distinct)), [*vocabulary, ""]
    else:
        distinct, codes = np.unique(cells, return_inverse=True)
        vocabulary = ["" if x != x else _printed(Decimal(repr(x))) for x in distinct.tolist()]
    if len(set(vocabulary)) < len(vocabulary):
        return Symbols.of(vocabulary)[codes]
    return Symbols(codes.astype(code_type(len(vocabulary))), tuple(vocabulary))


def as_texts(cells: Cells) -> Texts:
    if isinstance(cells, Texts):
        return cells
    if isinstance(cells, Stamps):
        return cells.texts()
    symbols = as_symbols(cells)
    return Texts.of(symbols.vocabulary)[symbols.codes.astype(np.int64)]


def distinct_numbers(units: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The values that occur, and each cell's index among them. Labels need no sorting."""
    if not len(units) or int(units.max()) - int(least := units.min()) > len(units):
        return np.unique(units, return_inverse=True)
    occurs = np.bincount(units := units - least) > 0
    return np.flatnonzero(occurs) + least, (np.cumsum(occurs) - 1)[units]


def _trimmed(cell: str) -> str:
    trimmed = cell.strip()
    # A space after the delimiter hides a cell's quotes from the parser.
    if cell[:1] == " " and len(trimmed) > 1 and trimmed[0] == trimmed[-1] == '"':
        return trimmed[1:-1]
    return trimmed


def _printed(number: Decimal) -> str:
    return format(number.normalize(), "f")


def _values(array: Any, dtype: type[np.generic]) -> NDArray[Any]:
    data = array.buffers()[1] or b""
    return np.frombuffer(data, dtype, len(array), array.offset * np.dtype(dtype).itemsize)


def _known(array: Any) -> NDArray[np.bool_]:
    if not array.null_count:
        return np.ones(len(array), np.bool_)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(np.bool_)
