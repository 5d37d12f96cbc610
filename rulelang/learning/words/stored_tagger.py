"""A tagger as JSON and tensors, and the checks that make one from a file safe to run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from rulelang.learning import stored_program
from rulelang.learning.network.exact_inputs import ExactInputs
from rulelang.learning.network.stored_circuit import are_below, require
from rulelang.learning.tensor_file import Tensors
from rulelang.learning.words.chain import ChunkChain, ChunkState
from rulelang.learning.words.cues import REACH, Cues, Template, Track
from rulelang.learning.words.tagger import Tagger
from rulelang.program import Program, limits
from rulelang.program.views import View

_MOST_TEMPLATES, _MOST_READS = 100_000, 3


def to_stored(tagger: Tagger) -> tuple[dict[str, Any], Tensors]:
    cues = tagger.cues
    plain: dict[str, Any] = {
        "states": tagger.chain.states,
        "tracks": [(*track[:3], track.view.steps, *track[4:]) for track in cues.tracks],
        "templates": [(reads, len(keys)) for reads, keys in cues.templates],
    }
    if wanted := cues.definitions:
        rows = {name: number for number, name in enumerate(wanted)}
        plain["rules"] = stored_program.to_stored(ExactInputs(tagger.program, rows))
    return plain, {"keys": cues.keys, "weights": tagger.weights, "steps": tagger.steps}


def from_stored(
    plain: Mapping[str, Any], tensors: Tensors, declared: Program, report: dict[str, Any]
) -> Tagger:
    """Raises ValueError, or whatever a part of the wrong type or shape leads to, if unsound."""
    program = declared
    if "rules" in plain:
        program = stored_program.from_stored(plain["rules"], declared).program
    states = [ChunkState(label, place, str(kind)) for label, place, kind in plain["states"]]
    require(0 < len(states) <= 4 * limits.CLASSES and declared.anchor is None, "its grammar's size")
    require(are_below((each.label for each in states), len(declared.classes)), "a state's class")
    require({each.place for each in states} <= {*"BIESO"}, "a state")
    chain = ChunkChain(states, len(declared.classes))
    require(len({a for a, _ in chain.steps}) == len(states) + 1, "its grammar")
    require(any(each.opens and each.closes for each in states), "its grammar")

    tracks = tuple(_track(*each) for each in plain["tracks"])
    inputs = {each.name for each in declared.inputs if each.kind != "number"}
    for track in tracks:
        require(track.source in (inputs if track.is_input else program.definitions), "a track")
    keys, weights, steps = tensors["keys"], tensors["weights"], tensors["steps"]
    require(keys.dtype == np.int64, "the type of `keys`")
    require(weights.dtype == steps.dtype == np.float32, "a tensor's type")
    require(weights.shape == (*keys.shape, len(chain)) and keys.ndim == 1, "the shape of `weights`")
    require(steps.shape == (len(chain.steps),), "the shape of `steps`")
    templates, first = [], 0
    for stored, count in plain["templates"]:
        reads, own = tuple((track, at) for track, at in stored), keys[first : first + count]
        require(0 < len(reads) <= _MOST_READS and 0 < count == len(own), "a template")
        require(are_below((track for track, _ in reads), len(tracks)), "a template's track")
        require(are_below((at + REACH for _, at in reads), 2 * REACH + 1), "a template's offset")
        size = prod(tracks[track].size for track, _ in reads)
        require(size < 1 << 62 and are_below(own, size) and (np.diff(own) > 0).all(), "a cue")
        templates.append(Template(reads, own))
        first += count
    require(first == len(keys) and len(templates) <= _MOST_TEMPLATES, "the number of cues")
    cues = Cues(tracks, tuple(templates))
    return Tagger(replace(program, anchor=None), chain, cues, weights, steps, report)


def _track(source: Any, is_input: Any, title: Any, steps: Any, symbols: Any, is_last: Any) -> Track:
    view, known = View.from_plain(steps), tuple(map(str, symbols))
    return Track(str(source), bool(is_input), str(title), view, known, bool(is_last))
