"""The file in which a stream's state is saved: each entity's tail, and the theory's text.

It is safetensors, with a header of JSON, so opening one runs no code. A tail holds the values of a
theory's own definitions, so it is taken up only by a theory with the same statements.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Column, Numbers, Rows, Symbols, Texts, code_type
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.fleet import Fleet, Tails
from rulelang.engines.predictor import Request
from rulelang.engines.resuming import LIMB, limbs
from rulelang.errors import RulelangError
from rulelang.learning.tensor_file import FileFormat, Tensors
from rulelang.program import Input, Program
from rulelang.program.definitions import zone_of
from rulelang.results.episodes import EpisodeFinder
from rulelang.runtime.replacing import replacing
from rulelang.source import Source
from rulelang.syntax import ast, files
from rulelang.syntax.printer import one_line

STATE = FileFormat("stream's state", "rulelang state", "rulelang eval --state", 1)


def save(path: str, theory: BaseTheory, fleet: Fleet, episodes: EpisodeFinder | None) -> None:
    """Replace the file, all at once."""
    tensors: dict[str, NDArray[Any]] = {}
    names = fleet.names
    header = {
        "sources": [[each.name, each.text] for each in theory.sources],
        "show": fleet.request.names,
        "taken": fleet.taken,
        "digits": fleet.version.digits,
        "tails": _packed(fleet.tails(names), fleet.version.program, tensors) if names else None,
        "episodes": episodes.going if episodes else {},
    }
    contents = STATE.dumps(header, {k: np.ascontiguousarray(v) for k, v in tensors.items()})
    with replacing(path, durable=True) as file:
        file.write(contents)


def restore(path: str, theory: BaseTheory, fleet: Fleet, episodes: EpisodeFinder | None) -> None:
    """Make a new fleet, and a new finder of its episodes, go on from the file."""
    with open(path, "rb") as file, STATE.reading(file, path) as (_, header, tensors):
        _refuse_another(files.replay([Source(*each) for each in header["sources"]]), theory, path)
        program = theory.program
        kept = program.pruned(Request(program, header["show"]).wanted).definitions
        for name in fleet.request.names:
            if not kept.keys() >= program.pruned(fleet.request.parts_of(name)).definitions.keys():
                raise RulelangError(f"{path} has no state for `{name}`, which was not shown then")
        version = fleet.versions.keeping(header["digits"], path)
        tails = header["tails"] and _unpacked(header["tails"], tensors, theory.program)
        for name in fleet.remembered if tails else ():
            scale = version.program.definitions[name].body.extent.scale
            _require(header["tails"]["values"].get(name) == scale, f"the values of `{name}`")
        fleet.restore(tails, version, int(header["taken"]))
        for name, going in episodes.going.items() if episodes and tails else ():
            if name not in header["episodes"]:
                raise RulelangError(f"{path} was saved without the episodes of `{name}`")
            for entity, (start, start_zone, end, end_zone) in header["episodes"][name].items():
                going[entity] = np.array([start, start_zone, end, end_zone], np.int64).tolist()


def _refuse_another(saved: files.Loaded, theory: BaseTheory, path: str) -> None:
    if (now := _meaning(theory.statements)) != (then := _meaning(saved.statements)):
        line, _ = next((each for each in now + then if (each in now) != (each in then)), ("", ""))
        raise RulelangError(
            f"{path} was saved by another theory than {theory.name}"
            + (f": they differ in `{line[:80]}`" if line else "")
            + "; remove the file to start afresh"
        )


def _meaning(statements: Sequence[ast.Statement]) -> list[tuple[str, str]]:
    """Each statement that decides a theory's answers, and the text of any file that it reads."""
    idle = ast.Include | ast.TestStatement | ast.PropertyStatement
    return [
        (one_line(each), file.source.text if (file := getattr(each, "file", None)) else "")
        for each in statements
        if not isinstance(each, idle)
    ]


def _packed(tails: Tails, program: Program, tensors: dict[str, NDArray[Any]]) -> dict[str, Any]:
    def part(key: str, cells: Any) -> Any:
        """What the header says of a column, whose arrays go among the tensors."""
        if isinstance(cells, Symbols):
            tensors[key] = cells.codes
            return {"vocabulary": cells.vocabulary}
        if isinstance(cells, Numbers):
            tensors[key], tensors[f"{key}.known"] = cells.units, cells.known
            return {"written": part(f"{key}.written", cells.written)}
        if isinstance(cells, Texts):
            cells = cells.packed()
            tensors[key], tensors[f"{key}.offsets"] = cells.data, cells.offsets
            return "texts"
        if cells is not None:
            tensors[key] = cells
        return None if cells is None else "array"

    batch, rows = tails.batch.compacted(), tails.batch.rows
    arrays = {"offsets": batch.offsets, "earlier": batch.earlier, "names": batch.headers}
    for key, cells in (arrays | {"waiting": tails.waiting, "ranks": tails.ranks}).items():
        part(key, cells)
    for name, cells in tails.values.items():
        part(f"value {name}", cells if cells.dtype == np.bool_ else np.stack(limbs(cells), axis=1))
    for at, cells in enumerate(rows.cells if rows else ()):
        part(f"cells {at}", cells)
    return {
        "columns": {name: part(f"column {name}", cells) for name, cells in batch.columns.items()},
        "labels": part("labels", batch.labels),
        "values": {name: program.definitions[name].body.extent.scale for name in tails.values},
        "rows": rows and [rows.names, rows.delimiter, rows.has_header],
        "decimal": batch.decimal,
    }


def _unpacked(header: Mapping[str, Any], tensors: Tensors, program: Program) -> Tails:
    """Generated code trusts its arrays, so every size and index is checked."""

    def array(key: str, size: int, *dtypes: type) -> NDArray[Any]:
        cells = tensors[key]
        _require(cells.shape == (size,) and cells.dtype in dtypes, f"`{key}`")
        return cells

    def bounds(key: str, count: int) -> NDArray[np.int64]:
        offsets = array(key, count + 1, np.int64)
        _require(offsets[0] == 0 and (np.diff(offsets) >= 0).all(), f"`{key}`")
        return offsets

    def texts(key: str, count: int) -> Texts:
        offsets = bounds(f"{key}.offsets", count)
        return Texts(array(key, offsets[-1], np.uint8), offsets)

    def symbols(key: str, vocabulary: Sequence[str]) -> Symbols:
        codes = array(key, size, np.uint8, np.int32)
        _require(((codes >= 0) & (codes < len(vocabulary))).all(), f"`{key}`")
        return Symbols(codes.astype(code_type(len(vocabulary))), tuple(map(str, vocabulary)))

    def column(source: Input) -> Column:
        key, said = f"column {source.name}", header["columns"][source.name]
        if source.vocabulary or source.kind == "symbol":
            return symbols(key, source.vocabulary or said["vocabulary"])
        written: Any = said["written"] and f"{key}.written"
        if written:
            is_text = said["written"] == "texts"
            written = texts(written, size) if is_text else array(written, size, np.float64)
        units = array(key, size, np.int64)
        _require(((units > -LIMB) & (units < LIMB)).all(), f"`{key}`")
        return Numbers(units, array(f"{key}.known", size, np.bool_), source.places, written)

    def values(name: str) -> NDArray[Any]:
        if program.definitions[name].body.extent.truth:
            return array(f"value {name}", size, np.bool_)
        digits = tensors[f"value {name}"].astype(np.int64, casting="no").reshape(size, -1).T
        if len(digits) == 1:
            return np.asarray(digits[0])
        return np.asarray(sum(each.astype(object) * LIMB**at for at, each in enumerate(digits)))

    count = len(tensors["earlier"])
    offsets, waiting = bounds("offsets", count), array("waiting", count, np.int64)
    size, rows = int(offsets[-1]), None
    _require(((waiting >= 0) & (waiting <= np.diff(offsets))).all(), "`waiting`")
    if header["rows"]:
        names, delimiter, has_header = header["rows"]
        cells = tuple(texts(f"cells {at}", size) for at in range(len(names)))
        rows = Rows(tuple(names), cells, False, delimiter, has_header)
    sources = [*program.inputs, *([Input(zone_of(program.time), "number")] if program.time else [])]
    batch = Batch(
        offsets,
        {each.name: column(each) for each in sources},
        texts("names", count),
        header["labels"] and symbols("labels", header["labels"]["vocabulary"]),
        rows=rows,
        bound_to=program.inputs,
        named=True,
        decimal=header["decimal"],
        earlier=array("earlier", count, np.int64),
    )
    remembered = {name: values(name) for name in header["values"] if name in program.definitions}
    return Tails(batch, waiting, remembered, array("ranks", size, np.int64))


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} cannot be those of this theory")
