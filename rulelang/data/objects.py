"""Python objects as Batches. Other libraries' types are told by what they can do, not imported."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import SEQUENCE, Batch, Texts, offsets_of
from rulelang.data.read_options import Options
from rulelang.data.sequences import Spelling, listed, sequence_input
from rulelang.data.table.assembly import (
    Chunk,
    Heading,
    assemble,
    input_column,
    sampler,
)
from rulelang.data.table.columns import Cells, as_texts, from_values
from rulelang.data.table.roles import (
    LABEL_NAMES,
    RECORD_NAMES,
    assign,
    expected_keys,
    name_key,
)
from rulelang.errors import DataError
from rulelang.program import Input


def from_object(data: Any, options: Options) -> Batch:
    if isinstance(data, PathLike):
        raise DataError(f"{data} is a path; read it with `rulelang.read`")
    if _is_sequence(data):
        return _sequences([data], options)
    if isinstance(data, Mapping):
        return _mapping(data, options)
    if isinstance(data, np.ndarray):
        return _array(data, options)
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):  # a lazy Polars frame
        data = data.collect()
    if hasattr(data, "column_names"):  # Arrow
        return _table(data.column_names, data.column, options)
    if hasattr(data, "columns"):  # pandas and Polars
        names = [str(name) for name in data.columns]
        series = (lambda at: data.iloc[:, at]) if hasattr(data, "iloc") else data.to_series
        return _table(names, series, options)
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return _column(from_values(data), options)
    if not isinstance(data, Iterable) or isinstance(data, set | frozenset):
        raise DataError(
            f"cannot read a {type(data).__name__}; give a string, a list of them, an array, "
            "a dict of arrays, or a frame"
        )
    return _items(data if isinstance(data, list) else list(data), options)


def _is_sequence(item: object) -> bool:
    """Text, or a Biopython `Seq` or `SeqRecord`."""
    if isinstance(item, (str, bytes, bytearray)):
        return True
    return hasattr(item, "reverse_complement") and not isinstance(item, Sequence)


def _items(items: list[Any], options: Options) -> Batch:
    if not items:
        columns = {
            each.name: input_column(Texts.of([]), each, str) for each in options.inputs or ()
        }
        return Batch(np.zeros(1, np.int64), columns or _sequences([], options).columns)
    first = items[0]
    if _is_sequence(first):
        return _sequences(items, options)
    if isinstance(first, Batch):
        return Batch.concat(items)
    if _is_row(first, options):
        return _mapping(_by_column(items, options), options)
    if isinstance(first, dict) and all(_is_like(item, first) for item in items):
        return _mapping({name: [item[name] for item in items] for name in first}, options)
    if isinstance(first, Mapping) or hasattr(first, "columns") or getattr(first, "ndim", 1) == 2:
        return Batch.concat([from_object(item, options) for item in items])
    if not _is_many(first):
        return _column(from_values(items), options, whole=False)
    inputs = options.inputs or ()
    if len(inputs) <= 1:
        return _mapping({_only_input(options).name: items}, options)
    if any(_is_many(row) for row in first):
        return Batch.concat([_matrix(np.array(record, object), options) for record in items])
    return _matrix(np.array(items, object), options)


def _is_like(record: Any, first: dict[Any, Any]) -> bool:
    """Whether it has the first record's columns, each a list of as many words."""
    if not isinstance(record, dict) or record.keys() != first.keys() or not record:
        return False
    columns = record.values()
    if not all(type(each) is list and each and type(each[0]) is str for each in columns):
        return False
    return len(set(map(len, columns))) == 1


def _names_in(item: Any) -> Sequence[Any]:
    """Those of a dict, a named tuple, or a row of pandas, numpy or SQLite."""
    if isinstance(item, np.void):
        return item.dtype.names or ()
    is_keyed = hasattr(item, "keys") and getattr(item, "ndim", 1) == 1
    return list(item.keys()) if is_keyed else getattr(item, "_fields", ())


def _is_row(item: Any, options: Options) -> bool:
    """Whether it is single values, which are to be told apart by name and not by order."""
    if isinstance(item, Mapping):
        return not any(map(_is_many, item.values()))
    keys = {name_key(name) for name in _names_in(item) if isinstance(name, str)}
    return bool(keys & expected_keys(options)) and not any(map(_is_many, item))


def _by_column(items: Sequence[Any], options: Options) -> dict[Any, list[Any]]:
    """A name that some rows lack is missing there, unless they spell it in another way."""
    rows = list(items)
    for at, item in enumerate(rows):
        if not isinstance(item, Mapping):
            if not (names := _names_in(item)):
                raise DataError(f"row {at + 1} is not values by name, as row 1 is")
            rows[at] = dict(zip(names, item, strict=True))
    expected, spelt = expected_keys(options), dict[str, Any]()
    columns = dict.fromkeys(rows[0])
    for name in dict.fromkeys(chain.from_iterable(rows)):
        if (key := name_key(str(name))) in (*expected, *LABEL_NAMES):
            if spelt.setdefault(key, name) != name and name not in columns:
                raise DataError(f"some rows have `{spelt[key]}` and others `{name}`; choose one")
            columns[name] = None
    return {name: [row.get(name) for row in rows] for name in columns}


def _is_many(value: object) -> bool:
    return hasattr(value, "__len__") and not _is_sequence(value)


def _sequences(items: list[Any], options: Options, names: Iterable[str] | None = None) -> Batch:
    headers = None if names is None else Texts.of(names)
    try:
        texts = Texts.of(items)
    except TypeError:
        if names is None and any(hasattr(item, "description") for item in items):
            headers = Texts.of(map(_header, items))
        texts = Texts.of(_text(item, number) for number, item in enumerate(items, 1))
    return _spelt(texts, options, headers, named=names is not None)


def _spelt(
    texts: Texts, options: Options, headers: Texts | None = None, named: bool = False
) -> Batch:
    spelling, texts = Spelling(sequence_input(options.inputs), options.dots), texts.packed()
    batch = spelling.spell(Batch(texts.offsets, {}, headers, named=named), texts.data)
    spelling.report(options.notes, "")
    return batch


def _text(item: Any, number: int) -> str:
    if not _is_sequence(item):
        raise DataError(f"record {number} is a {type(item).__name__}, not a sequence")
    if isinstance(item, (bytes, bytearray)):
        return item.decode(errors="replace")
    try:
        sequence = getattr(item, "seq", item)
        return "" if sequence is None else str(sequence)
    except ValueError as error:
        raise DataError(f"record {number}: {error}") from None


def _header(item: Any) -> str:
    """The header that Biopython would write, without its stand-ins for what is unknown."""
    name, description = getattr(item, "id", None) or "", getattr(item, "description", None) or ""
    name = "" if name.startswith("<unknown ") else name
    if description.startswith("<unknown "):
        return name.strip()
    return (
        description if description.split(None, 1)[:1] == [name] else f"{name} {description}".strip()
    )


def _mapping(data: Mapping[Any, Any], options: Options) -> Batch:
    """Columns by their names, or sequences by theirs."""
    names, values = [str(name) for name in data], list(data.values())
    inputs = options.inputs or ()
    if indexed := [list(value) for value in values if isinstance(value, Mapping)]:
        if any(index != indexed[0] for index in indexed):
            raise DataError("the columns are dicts, but do not all have the same keys in order")
        values = [list(v.values()) if isinstance(v, Mapping) else v for v in values]
    if all(map(_is_sequence, values)):
        if len(inputs) <= 1 and _are_records(data, options):
            return _sequences(values, options, names)
        if names and any(each.kind == "number" for each in inputs):
            raise DataError(f"the column `{names[0]}` is one value, not a list or an array")
        values = [[_text(value, 1)] for value in values]
        if any(not each.vocabulary for each in inputs):
            worded = any(each.has_words for each in inputs)
            values = [value[0].split() if worded else list(value[0]) for value in values]
    for name, value in zip(names, values, strict=True):
        if not hasattr(value, "__len__"):
            raise DataError(f"the column `{name}` is one value, not a list or an array")
    nested = [
        isinstance(v, list | tuple | np.ndarray) and len(v) and _is_many(v[0]) for v in values
    ]
    if not any(nested):
        return _table(names, values.__getitem__, options)
    offsets = offsets_of(map(_length, values[nested.index(True)]))

    def column(at: int) -> Any:
        records = values[at]
        if not nested[at] or not np.array_equal(offsets_of(map(_length, records)), offsets):
            raise DataError(f"the column `{names[at]}` does not have the others' record lengths")
        if all(isinstance(record, np.ndarray) for record in records):
            return np.concatenate(records)
        return list(chain.from_iterable(records))

    return replace(_table(names, column, options, per_position=True), offsets=offsets)


def _are_records(texts: Mapping[Any, Any], options: Options) -> bool:
    """Whether the keys name sequences. If not, they name the cells of one row."""
    expected = expected_keys(options)
    keys = {name: name_key(str(name)) for name in texts}
    if not (column := next((name for name in texts if keys[name] in expected), None)):
        return True
    for name, text in texts.items():
        usual = keys[name] in (*expected, *LABEL_NAMES, *RECORD_NAMES)
        if not usual and "seq" not in keys[column] and re.fullmatch(r"[A-Z*]{5,}", _text(text, 1)):
            raise DataError(
                f"`{column}` and `{name}` could be two records, or two cells of one; "
                "give a list of the sequences, or a list of one dict"
            )
    return False


def _length(record: Any) -> int:
    if not hasattr(record, "__len__"):
        raise DataError(f"{record!r} stands among records, but is one value")
    return len(record)


def _table(
    names: Sequence[str],
    column: Callable[[int], Any],
    options: Options,
    per_position: bool = False,
) -> Batch:
    column = cache(column)

    def sampled(at: int, stop: int | None) -> Cells:
        try:
            return from_values(column(at)[:stop])
        except (DataError, TypeError):  # it matters only if the column is used
            return Texts.of([])

    roles = assign(names, sampler(sampled), options, "the data")
    if per_position:
        roles = replace(roles, per_record=False, name=None)
    heading = Heading("", names, roles, decimal=options.decimal)
    cells = {at: from_values(column(at), names[at]) for at in heading.wanted(options)}
    if len(sizes := {len(each) for each in cells.values()}) > 1:
        lengths = ", ".join(f"`{names[at]}` has {len(each)}" for at, each in cells.items())
        raise DataError(f"the columns are of different lengths: {lengths}")
    if sizes <= {0}:
        empty = _items([], options)
        return empty if roles.per_record or roles.name else replace(empty, offsets=offsets_of([0]))
    chunk = Chunk(cells, lambda row: f"row {row + 1}", closed=True)
    return Batch.concat(list(assemble(heading, [chunk], options, live=True)))


def _only_input(options: Options) -> Input:
    inputs = options.inputs or (Input(SEQUENCE, "symbol"),)
    if len(inputs) > 1:
        names = listed(each.name for each in inputs)
        raise DataError(f"this is one column, but the theory reads {names}; give a dict or a frame")
    return inputs[0]


def _column(cells: Cells, options: Options, whole: bool = True) -> Batch:
    """One record, unless the cells are too long to be symbols of the input, and so are records."""
    if (wanted := _only_input(options)).is_time:
        return _table([wanted.name], lambda _: cells, options)
    spelt = not options.inputs or (wanted.vocabulary and max(map(len, wanted.vocabulary)) == 1)
    if whole and spelt and wanted.kind != "number" and not isinstance(cells, np.ndarray):
        texts = as_texts(cells)
        if len(texts) and np.diff(texts.offsets).max() > 1:
            return _spelt(texts, options)
    column = input_column(cells, wanted, lambda at: f"position {at + 1}", options.decimal)
    return Batch(np.array([0, len(cells)]), {wanted.name: column})


def _array(array: NDArray[Any], options: Options) -> Batch:
    inputs = len(options.inputs or ()) or 1
    if array.dtype.names:
        return _mapping({name: array[name] for name in array.dtype.names}, options)
    if array.ndim == 0:
        return from_object(array.item(), options)
    if array.ndim == 1:
        if array.dtype == object and len(array) and not isinstance(array[0], str):
            return _items(array.tolist(), options)
        return _column(from_values(array), options)
    if array.ndim == 2 and (inputs > 1 or array.shape[1] == 1):
        return _matrix(array, options)
    if array.ndim > 3:
        raise DataError(
            f"an array has at most 3 dimensions (record, position, input), not {array.ndim}"
        )
    records, positions = array.shape[:2]
    flat = _matrix(
        array.reshape(records * positions, array[0:1, 0:1].size or inputs), options, True
    )
    return replace(flat, offsets=np.arange(records + 1) * positions)


def _matrix(array: NDArray[Any], options: Options, per_position: bool = False) -> Batch:
    """A row for each position, and a column for each input in the theory's order."""
    names = [each.name for each in options.inputs or ()] or [SEQUENCE]
    if array.ndim != 2 or array.shape[1] != len(names):
        raise DataError(
            f"an array of shape {array.shape} does not have one column for each of {listed(names)}"
        )
    return _table(names, array.T.__getitem__, options, per_position)
