"""A refined model as an ONNX graph. It translates the compiled network, never the theory.

onnx_graph     writing nodes and loops     pieces         where long records are cut, and padding
onnx_inputs    what the caller gives       onnx_circuit   the rules
re2            `matches`, for RE2          onnx_layers    the added layers
onnx_file      the whole file
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from rulelang.errors import RulelangError

if TYPE_CHECKING:
    from rulelang.learning.network.ensemble import Ensemble


def to_onnx(ensemble: Ensemble, name: str, piece: int) -> bytes:
    """The contents of the file. A record is labelled in pieces of about `piece` positions."""
    if ensemble.network.grammar:
        raise RulelangError(
            f"{name} cannot be exported: its labels are a path through its grammar, which the "
            "ONNX file could not choose; run it with `rulelang eval` or from Python"
        )
    circuit = ensemble.network.circuit
    if any(each.view for each in circuit.gathers) or (
        circuit.exact and circuit.exact.program.searches
    ):
        raise RulelangError(
            f"{name} cannot be exported: its theory reads a list or a view of a word, which the "
            "ONNX file could not do; run it with `rulelang eval` or from Python"
        )
    if ensemble.network.program.time or ensemble.network.circuit.exact:
        raise RulelangError(
            f"{name} cannot be exported: its theory reads a time or rounds a number, which the "
            "ONNX file could not do exactly; run it with `rulelang eval` or from Python"
        )
    try:
        from rulelang.export.onnx_file import serialized
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "onnx":
            raise
        raise RulelangError("exporting needs onnx: pip install 'rulelang[onnx]'") from None
    try:
        return serialized(ensemble, name, piece)
    except RulelangError as error:
        raise RulelangError(f"{name} cannot be exported: {error}") from None
