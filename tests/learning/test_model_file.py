import io
import json
import pickle
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from generated import theories
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

import rulelang
from rulelang.errors import RulelangError
from rulelang.learning.network import units as u
from rulelang.learning.network.compiler import compile_program
from rulelang.learning.network.stored_circuit import from_stored, to_stored
from rulelang.learning.tensor_file import MODEL

STORED = Path(__file__).parent.parent / "stored"
ANSWERS = json.loads((STORED / "answers.json").read_text())["models"]


def rewritten(folder, change, name="scans-2", version=None):
    """A stored file with a change made to its header and tensors, under a correct checksum."""
    file = io.BytesIO((STORED / f"{name}.safetensors").read_bytes())
    with MODEL.reading(file, name) as (stored_version, header, tensors):
        tensors = {key: tensor.copy() for key, tensor in tensors.items()}
    change(header, tensors)
    path = folder / "m.safetensors"
    path.write_bytes(MODEL._replace(version=version or stored_version).dumps(header, tensors))
    return path


BROKEN = {
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "is not a model file": lambda path: path.write_text("input s : protein."),
    "checksum": lambda path: path.write_bytes(path.read_bytes()[:-4] + b"1234"),
    "not from `rulelang refine`": lambda path: save_file({"w": np.zeros(3)}, path),
    "format 9": lambda path: rewritten(path.parent, lambda *_: None, version=9),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_or_foreign_file_is_refused(tmp_path, message):
    BROKEN[message](path := rewritten(tmp_path, lambda *_: None))
    with pytest.raises(RulelangError, match=f"m.safetensors.*{message}"):
        rulelang.load(path)


def cell(name, index, value):
    return lambda _, tensors: tensors[name].__setitem__(index, value)


FORMAT_1 = {
    "refine again": lambda h, _: h.update(circuit="0"),
    "do not fit": lambda h, _: h["vocabularies"][0].pop(),
    "symbol input": lambda h, _: h["vocabularies"].append([]),
    "can be built": lambda h, _: h["design"].update(width=10**9),
    "not numbers": cell("gains", 0, np.nan),
}
FORMAT_2 = {
    "knows its `oracle`": lambda h, _: h.update(oracle={}),
    "a factor": lambda h, _: h.update(decision={"factors": [1, -1]}),
    "do not fit": lambda h, _: h["network"]["vocabularies"][0].pop(),
    "can be built": lambda h, _: h["network"]["design"].update(layers=[[4095, 1]], width=0),
    "its window": lambda h, _: h["network"]["design"].update(window=[-4096, 4096]),
    "a tap": lambda h, _: h["network"]["taps"].update(features=[-1]),
    "its anchor": lambda h, _: h["declarations"].update(anchor=0),
    "an input's places": lambda h, _: h["declarations"]["inputs"][0].update(places=10**9),
    "an input's row": lambda h, _: h["circuit"]["gathers"].pop(),
    "a symbol's weight": lambda h, _: h["circuit"]["gathers"][0][2].update(A=10**6),
    "type of `links`": lambda _, t: t.update({"circuit/links": t["circuit/links"] / 1}),
    "shape of `factors`": lambda _, t: t.update({"circuit/factors": t["circuit/factors"][1:]}),
    "not numbers": cell("circuit/factors", 0, np.inf),
    "a link's source": cell("circuit/links", (0, u.SOURCE), -1),
    "the order of the units": cell("circuit/links", (0, u.SOURCE), 50),
    "a link's offset": cell("circuit/links", (0, u.OFFSET), -(2**63)),
    "a link's weight": cell("circuit/links", (0, u.OUTSIDE), 10**6),
    "list of links": cell("circuit/units", (-1, u.END_LINK), 10**6),
    "number of links": cell("circuit/units", (0, u.KIND), u.PRODUCT),
    "a unit's slope": cell("circuit/units", (-1, u.SLOT), 10**6),
    "a stage": cell("circuit/stages", (-1, u.STOP), 10**6),
    "inside a cycle": cell("circuit/stages", (0, u.DIRECTION), 1),
    "a row in `choices`": cell("circuit/choices", (0, 0), 10**6),
}


@pytest.mark.parametrize(
    ("version", "message"), [*((1, m) for m in FORMAT_1), *((2, m) for m in FORMAT_2)]
)
def test_unsound_contents_are_refused(tmp_path, version, message):
    change = (FORMAT_1 if version == 1 else FORMAT_2)[message]
    with pytest.raises(RulelangError, match=f"m.safetensors.*{message}"):
        rulelang.load(rewritten(tmp_path, change, f"scans-{version}"))


@pytest.mark.parametrize(
    ("message", "change"),
    [
        ("a table's size", lambda h, _: h["circuit"]["entries"][0][1].pop()),
        ("a word's weight", lambda h, _: h["circuit"]["entries"][0][1].__setitem__(0, 10**6)),
        ("an input's row", lambda h, _: h["circuit"].pop("entries")),
    ],
)
def test_an_unsound_table_of_words_is_refused(tmp_path, message, change):
    with pytest.raises(RulelangError, match=message):
        rulelang.load(rewritten(tmp_path, change, "words-2"))


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places(item) if isinstance(item, dict | list) else ()


@pytest.mark.parametrize("name", ["scans-2", "inputs-2", "anchor-2"])
def test_an_altered_file_is_refused_or_gives_labels(tmp_path, name):
    draw, labelled = random.Random(0), 0

    def change(header, tensors):
        if draw.random() < 0.5:
            array = draw.choice([t for t in tensors.values() if t.size and t.dtype == np.int64])
            array.flat[draw.randrange(array.size)] += draw.choice([1, -1, 7, 2**30, -(2**62)])
        else:
            section = header[draw.choice(["declarations", "circuit", "network"])]
            holder, key = draw.choice(list(places(section)))
            holder[key] = draw.choice([0, 1, -1, 10**6, 10**30, 0.5, None, True, "(", [], {}])

    for _ in range(200):
        with suppress(RulelangError):
            model = rulelang.load(rewritten(tmp_path, change, name))
            labelled += len(model.predict(ANSWERS[f"{name}.safetensors"]["data"]).codes) > 0
    assert 0 < labelled < 120


@given(theories(), st.booleans(), st.booleans())
def test_every_compiled_circuit_passes_the_checks(theory, links, mirrored):
    circuit = compile_program(theory.program, links=links, mirrored=mirrored)
    plain, tensors = to_stored(circuit, theory.sources)
    plain = json.loads(json.dumps(plain))
    again = from_stored(plain, tensors, theory.program, theory.sources, circuit.exact)
    assert (again.features, again.gathers) == (circuit.features, circuit.gathers)
    assert np.array_equal(again.units, circuit.units)


def test_a_file_and_a_pickle_keep_what_ties_the_weights_to_the_text():
    old = rulelang.load(STORED / "scans-1.safetensors")
    data = ANSWERS["scans-1.safetensors"]["data"]
    assert old.to_bytes() in pickle.dumps(old)
    for new in (rulelang.load(STORED / "scans-2.safetensors"), pickle.loads(pickle.dumps(old))):
        assert isinstance(new.theory, rulelang.Theory)
        assert new.rule_weights() == old.rule_weights() != {}
        assert str(new.explain(data, 1, 5)) == str(old.explain(data, 1, 5))


@pytest.mark.parametrize("edit", [("lit :- A", "lit := A"), ("open = O", "open = P")])
def test_a_model_labels_without_its_theory_and_refuses_what_needs_that(tmp_path, edit):
    def change(header, _):
        header["sources"][0][1] = header["sources"][0][1].replace(*edit)

    model = rulelang.load(rewritten(tmp_path, change))
    data = ANSWERS["scans-2.safetensors"]["data"]
    expected = rulelang.load(STORED / "scans-2.safetensors").predict(data)
    assert model.predict(data).labels == expected.labels
    for use in (
        lambda: model.predict(data, show=["lit"]),
        lambda: model.explain(data, 1, 5),
        lambda: model.extract(data),
    ):
        with pytest.raises(RulelangError, match="this needs its theory"):
            use()
