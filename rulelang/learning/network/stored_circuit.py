"""A circuit as JSON and tensors, and the checks that make one from a file safe to run.

The kernels check no index, so every row, slot and link is checked here.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rulelang.learning.network import units as u
from rulelang.learning.network.circuit import Circuit, Gather, NamedUnit, NumberInput
from rulelang.learning.network.exact_inputs import ExactInputs
from rulelang.learning.network.wiring import ONE_SLOT, ONES
from rulelang.learning.tensor_file import Tensors
from rulelang.program import Program
from rulelang.program.views import View
from rulelang.runtime.translator import Integers
from rulelang.source import Source, Span

FARTHEST = 1 << 31
"""No sum of offsets below this overflows."""
_ROW_LISTS = "drives", "comparisons", "contests", "state_truths", "state_numbers"
_WHOLE = "units", "links", "stages", "trainable", "learns", "choices", *_ROW_LISTS
_REAL = "factors", "written"


def to_stored(circuit: Circuit, sources: Sequence[Source]) -> tuple[dict[str, Any], Tensors]:
    numbers = {source.name: k for k, source in enumerate(sources)}
    plain: dict[str, Any] = {
        "givens": circuit.givens,
        "gathers": [
            (*rest, pattern and pattern.pattern, *view.steps)
            for *rest, pattern, view in circuit.gathers
        ],
        "features": [
            (row, kind, name, span and (numbers[span.source.name], span.start, span.end), mirrored)
            for row, kind, name, span, mirrored in circuit.features
        ],
        "named": circuit.named,
    }
    if circuit.entries:
        plain["entries"] = list(circuit.entries.items())
    tensors = {name: getattr(circuit, name) for name in _WHOLE}
    tensors["units"] = np.ascontiguousarray(circuit.units[:, : u.NEEDED_FROM])
    return plain, tensors | {name: getattr(circuit, name).astype(np.float64) for name in _REAL}


def from_stored(
    plain: Mapping[str, Any],
    tensors: Tensors,
    program: Program,
    sources: Sequence[Source],
    exact: ExactInputs | None = None,
) -> Circuit:
    """Raises ValueError, or whatever a part of the wrong type or shape leads to, if unsound."""

    def span_of(source: int, start: int, end: int) -> Span:
        require(are_below([source], len(sources)), "a feature's file")
        require(are_below([start, end], len(sources[source].text) + 1), "a feature's place")
        return Span(sources[source], start, end)

    arrays: dict[str, Any] = {name: tensors[name] for name in (*_WHOLE, *_REAL)}
    for name, array in arrays.items():
        require(array.dtype == (np.float64 if name in _REAL else np.int64), f"the type of `{name}`")
    count, columns = arrays["units"].shape
    require(columns == u.NEEDED_FROM, "the shape of `units`")
    arrays["units"] = np.hstack([arrays["units"], np.tile([0, u.EVERYWHERE], (count, 1))])
    circuit = Circuit(
        symbol_inputs=[each.name for each in program.inputs if each.kind != "number"],
        givens=[NumberInput(*each) for each in plain["givens"]],
        gathers=[
            Gather(
                row,
                name,
                slots,
                others,
                pad,
                None if pattern is None else re.compile(pattern),
                View.from_plain(steps),
            )
            for row, name, slots, others, pad, pattern, *steps in plain["gathers"]
        ],
        features=[
            NamedUnit(row, str(kind), str(name), span and span_of(*span), bool(mirrored))
            for row, kind, name, span, mirrored in plain["features"]
        ],
        named=plain["named"],
        entries=dict(plain.get("entries", ())),
        exact=exact,
        **arrays,
    )
    _check_shapes(circuit, len(program.classes))
    _check_links(circuit)
    _check_inputs(circuit, program)
    return circuit


def require(sound: Any, what: str) -> None:
    if not np.all(sound):
        raise ValueError(f"{what} cannot be right")


def are_below(numbers: Any, limit: int) -> bool:
    """Whether these are all whole numbers from 0, and less than the limit."""
    if isinstance(numbers, np.ndarray):
        return bool(((numbers >= 0) & (numbers < limit)).all())
    return all(type(each) is int and 0 <= each < limit for each in numbers)


def _share_out(starts: Integers, stops: Integers, count: int) -> bool:
    """Whether the runs follow one another from 0 to `count`."""
    return np.array_equal([*starts, count], [0, *stops]) and bool((stops >= starts).all())


def _check_shapes(circuit: Circuit, classes: int) -> None:
    rows, slots, links = len(circuit), len(circuit.written), len(circuit.links)
    shapes: dict[str, tuple[int, ...]] = {
        "links": (links, 4),
        "stages": (len(circuit.stages), 3),
        "factors": (links,),
        "written": (max(slots, ONE_SLOT + 1),),
        "trainable": (slots,),
        "learns": (rows,),
        "choices": (len(circuit.choices), classes),
    }
    shapes |= {name: (len(getattr(circuit, name)),) for name in _ROW_LISTS}
    for name, shape in shapes.items():
        require(getattr(circuit, name).shape == shape, f"the shape of `{name}`")
    for name in ("choices", *_ROW_LISTS):
        require(are_below(getattr(circuit, name), rows), f"a row in `{name}`")
    require(are_below((feature.row for feature in circuit.features), rows), "a feature's row")
    require(are_below(circuit.named.values(), slots), "a named weight")
    starts, stops, directions = circuit.stages.T
    require(_share_out(starts, stops, rows) and (starts < stops).all(), "a stage")
    require(np.isin(directions, (-1, 0, 1)), "a stage's direction")
    require(circuit.directions[list(circuit.state_rows)], "a row of state")


def _check_links(circuit: Circuit) -> None:
    kinds, firsts, ends, slots = circuit.units[:, : u.NEEDED_FROM].T
    require(are_below(kinds, u.ENTRY + 1), "a unit's kind")
    require(_share_out(firsts, ends, len(circuit.links)), "a unit's list of links")
    leaves, pairs = (np.isin(kinds, each) for each in ((u.GIVEN, u.GATHER), (u.PRODUCT, u.MAXIMUM)))
    require((kinds == u.SUM) | (ends - firsts == 1 + pairs - leaves), "a unit's number of links")
    require(circuit.directions[leaves] == 0, "an input inside a cycle")
    slopes = slots[(kinds != u.GATHER) & (kinds != u.ENTRY)]
    require(are_below(slopes, len(circuit.written)), "a unit's slope")

    sources, offsets, owners = (
        circuit.links[:, u.SOURCE],
        circuit.links[:, u.OFFSET],
        circuit.owners,
    )
    require(are_below(sources, len(circuit)), "a link's source")
    require(are_below(circuit.links[:, u.WEIGHT :], len(circuit.written)), "a link's weight")
    farthest = FARTHEST * (kinds[owners] == u.SUM)
    require((offsets >= -farthest) & (offsets <= farthest), "a link's offset")
    within = circuit.stage_of[sources] == circuit.stage_of[owners]
    looks_back = within & (offsets * circuit.directions[owners] < 0)
    require((sources < owners) | looks_back, "the order of the units")


def _check_inputs(circuit: Circuit, program: Program) -> None:
    kinds, gathers = circuit.units[:, u.KIND], circuit.gathers
    given = [ONES, *(each.row for each in circuit.givens), *circuit.drives.tolist()]
    given += circuit.exact.rows.values() if circuit.exact else ()
    gathered = [each.row for each in gathers]
    for kind, rows in ((u.GIVEN, given), (u.GATHER, gathered), (u.ENTRY, list(circuit.entries))):
        listed = are_below(rows, len(circuit))
        require(listed and sorted(rows) == np.flatnonzero(kinds == kind).tolist(), "an input's row")
    numbers = {each.name for each in program.inputs if each.kind == "number"}
    require(numbers >= {each.input for each in circuit.givens}, "a number input's name")
    columns = dict(enumerate(circuit.symbol_inputs))
    for row, name, slots, others, pad, *_ in gathers:
        require(columns.get(circuit.units[row, u.SLOT]) == str(name), "a symbol input's name")
        require(
            are_below([*slots.values(), others, pad], len(circuit.written)), "a symbol's weight"
        )
    for row, entries in circuit.entries.items():
        require(0 <= circuit.units[row, u.SLOT] == len(entries) - 1, "a table's size")
        require(are_below(entries, len(circuit.written)), "a word's weight")
        require(circuit.directions[row] == 0, "an input inside a cycle")
