"""The model file. `docs/refining.md` describes it.

Its header has named sections, and a section's tensors are called `section/name`. Whatever is added
to a model gets a section of its own. A reader refuses one that it does not know, since to pass it
over would give other labels.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, BinaryIO

import numpy as np

from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import RulelangError
from rulelang.learning import stored_grammar, stored_program
from rulelang.learning.network.circuit import Circuit
from rulelang.learning.network.ensemble import Ensemble
from rulelang.learning.network.network import Network, Taps
from rulelang.learning.network.settings import Design
from rulelang.learning.network.stored_circuit import (
    FARTHEST,
    are_below,
    from_stored,
    require,
    to_stored,
)
from rulelang.learning.tensor_file import MODEL, Tensors
from rulelang.learning.words import stored_tagger
from rulelang.learning.words.tagger import Tagger
from rulelang.program import PATH, Class, Definition, Group, Input, Program, limits
from rulelang.program.nodes import Match, Node
from rulelang.program.walk import rewrite_all
from rulelang.runtime.translator import Integers
from rulelang.source import Source

_SECTIONS = {"sources", "declarations", "circuit", "network", "training", "grammar", "decision"}
_SECTIONS |= {"exact", "time", "words"}


def dumps(trained: Ensemble | Tagger, sources: Sequence[Source]) -> bytes:
    program = trained.program if isinstance(trained, Tagger) else trained.network.program
    header: dict[str, Any] = {
        "sources": [[source.name, source.text] for source in sources],
        "declarations": {
            "inputs": list(map(_plain_input, program.inputs)),
            "unlabelled": program.unlabelled,
            "classes": list(map(asdict, program.classes)),
            "anchor": program.anchor,
        },
    }
    if isinstance(trained, Tagger):
        plain, arrays = stored_tagger.to_stored(trained)
        header |= {"words": plain, "training": trained.report}
        return MODEL.dumps(header, {f"words/{name}": each for name, each in arrays.items()})
    network, members, report = trained
    circuit, arrays = to_stored(network.circuit, sources)
    header |= {
        "circuit": circuit,
        "network": {
            "design": asdict(network.design),
            "vocabularies": network.vocabularies,
            "taps": network.taps._asdict(),
        },
        "training": report,
    }
    sections = {"circuit": arrays, "network": network.stacked(members) | {"norms": network.norms}}
    if network.grammar:
        header["grammar"] = stored_grammar.to_stored(
            network.grammar.automaton, network.is_likeliest
        )
        sections["grammar"] = {"earnings": network.circuit.earnings}
    if (network.class_factors != 1).any():
        header["decision"] = {"factors": network.class_factors.tolist()}
    if program.time:
        header["time"] = {"input": program.time.name, "gap": program.time.gap}
    if network.circuit.exact:
        header["exact"] = stored_program.to_stored(network.circuit.exact)
    tensors = {f"{s}/{name}": t for s, each in sections.items() for name, t in each.items()}
    return MODEL.dumps(header, tensors)


def _plain_input(source: Input) -> dict[str, Any]:
    """The time input has a section of its own."""
    plain = asdict(source) | {"named": sorted(source.named)}
    return {key: value for key, value in plain.items() if key not in ("is_time", "gap")}


def _with_time(program: Program, plain: Mapping[str, Any]) -> Program:
    name, gap = plain["input"], plain["gap"]
    require(gap is None or are_below([gap], 1 << 62), "its gap")
    numbers = {each.name: each.places for each in program.inputs if each.kind == "number"}
    require(numbers.get(name) == limits.TIME_PLACES, "its time input")
    inputs = (replace(s, is_time=True, gap=gap) if s.name == name else s for s in program.inputs)
    return replace(program, inputs=tuple(inputs))


def load(
    file: BinaryIO, name: str, theory_type: type[BaseTheory]
) -> tuple[BaseTheory | list[Source], Ensemble | Tagger]:
    """The theory (only its text, unless the format needs more), and the networks or tagger."""
    with MODEL.reading(file, name) as (version, header, tensors):
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise ValueError("some of its weights are not numbers")
        sources = [Source(*_strings(each)) for each in header["sources"]]
        require(bool(sources), "its theory")
        theory = theory_type.from_sources(sources) if version == 1 else None
        if theory:
            network, weights = _compiled_again(header, theory.program, name), tensors
        elif unknown := sorted(header.keys() - _SECTIONS):
            raise RulelangError(f"{name} needs a newer rulelang, which knows its `{unknown[0]}`")
        elif "words" in header:
            program, report = _declared(header["declarations"]), dict(header["training"])
            arrays = _section(tensors, "words")
            return sources, stored_tagger.from_stored(header["words"], arrays, program, report)
        else:
            program, weights = _declared(header["declarations"]), _section(tensors, "network")
            program = _with_time(program, header["time"]) if "time" in header else program
            exact = (
                stored_program.from_stored(header["exact"], program) if "exact" in header else None
            )
            arrays = _section(tensors, "circuit")
            circuit = from_stored(header["circuit"], arrays, program, sources, exact)
            if "grammar" in header:
                program = _with_grammar(
                    program, circuit, header["grammar"], tensors["grammar/earnings"]
                )
            network = _network(header["network"], weights, program, circuit)
            if "decision" in header:
                factors = np.array(header["decision"]["factors"], np.float64)
                sound = factors.shape == network.class_factors.shape
                require(sound and bool(((factors > 1e-30) & (factors < 1e30)).all()), "a factor")
                network.class_factors[:] = factors
        count = len(weights["rules"])
        shapes = {part: (count, *shape) for part, shape in network.shapes.items()}
        shapes["norms"] = network.norms.shape
        if not count or {part: tensor.shape for part, tensor in weights.items()} != shapes:
            raise ValueError("its weights do not fit its theory")
        network.norms[:] = weights["norms"]
        parts = [weights[part].reshape(count, -1) for part in network.shapes]
        members = list(np.concatenate(parts, axis=1, dtype=np.float32))
        return theory or sources, Ensemble(network, members, dict(header["training"]))


def _section(tensors: Tensors, section: str) -> Tensors:
    prefix = f"{section}/"
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _strings(items: Sequence[Any]) -> tuple[str, ...]:
    require(all(type(each) is str for each in items), "a name or a symbol")
    return tuple(items)


def _declared(plain: Mapping[str, Any]) -> Program:
    """A program with no rules: what the model reads, and what its labels are."""
    inputs = [
        Input(
            each["name"],
            each["kind"],
            _strings(each["alphabet"]),
            each["places"],
            each["has_words"],
            frozenset(_strings(each.get("named", ()))),
            bool(each.get("keeps_digits")),
        )
        for each in plain["inputs"]
    ]
    classes = [Class(**each | {"labels": _strings(each["labels"])}) for each in plain["classes"]]
    for names in ([each.name for each in inputs], [each.name for each in classes]):
        require(len(set(_strings(names))) == len(names) > 0, "its list of inputs or classes")
    for each in inputs:
        require(each.kind in ("protein", "dna", "listed", "symbol", "number"), "an input's kind")
        require(are_below([each.places], limits.INPUT_DIGITS + 1), "an input's places")
    require(len(classes) <= limits.CLASSES and all(each.labels for each in classes), "a class")
    require((anchor := plain["anchor"]) is None or are_below([anchor - 1], FARTHEST), "its anchor")
    return Program(
        tuple(inputs),
        tuple(classes),
        (),
        (),
        {},
        {},
        {},
        (),
        {},
        anchor,
        unlabelled=_strings(plain.get("unlabelled", ())),
    )


def _with_grammar(
    program: Program, circuit: Circuit, plain: Mapping[str, Any], earnings: Integers
) -> Program:
    require(earnings.dtype == np.int64 and earnings.shape[1:] == (2,), "the shape of `earnings`")
    require(are_below(earnings, len(circuit)) and program.anchor is None, "a row in `earnings`")
    circuit.earnings = earnings
    path = stored_grammar.from_stored(plain, len(program.classes), len(earnings))
    return replace(program, groups=(Group(0, (Definition(PATH, path, "path"),)),))


def _network(
    plain: Mapping[str, Any], weights: Tensors, program: Program, circuit: Circuit
) -> Network:
    design, taps = Design.from_plain(plain["design"]), Taps(**plain["taps"])
    vocabularies, offsets = list(map(_strings, plain["vocabularies"])), design.offsets
    require(are_below(taps.features, len(circuit.features)), "a tap")
    require(are_below([at - offsets[0] for at in taps.vector_offsets], len(offsets)), "a tap")
    # Each place in a window has weights, so a small file cannot ask for much memory.
    places = (len(offsets) - 1) * (len(vocabularies) + len(circuit.givens))
    require(places <= sum(tensor.size for tensor in weights.values()), "its window")
    return Network(program, design, vocabularies, circuit=circuit, taps=taps)


def _compiled_again(header: Mapping[str, Any], program: Program, name: str) -> Network:
    """Format 1 has no circuit, only a fingerprint of the one that its weights belong to."""
    design = Design.from_plain(header["design"])
    network = Network(as_in_format_1(program), design, header["vocabularies"])
    network.program = program
    circuit = network.circuit
    parts = circuit.units, circuit.links, circuit.stages, [each.row for each in circuit.features]
    digest = hashlib.sha256(b"".join(np.array(part, "<i8").tobytes() for part in parts))
    if digest.hexdigest()[:16] != header["circuit"]:
        raise RulelangError(
            f"{name} was made by a rulelang that compiled its theory differently: refine again"
        )
    return network


def as_in_format_1(program: Program) -> Program:
    """The program that format 1 was trained on, in which `w != "a"` holds on an empty cell."""

    def change(node: Node) -> Node:
        if isinstance(node, Match) and isinstance(node.symbols, frozenset) and "" in node.symbols:
            return replace(node, symbols=node.symbols - {""})
        return node

    # What definitions share is compiled once, so it must stay shared.
    bodies = iter(rewrite_all([each.body for each in program.definitions.values()], change))
    groups = (
        Group(way, tuple(replace(each, body=next(bodies)) for each in definitions))
        for way, definitions in program.groups
    )
    return replace(program, groups=tuple(groups))
