"""Whatever `refine` makes, onnxruntime gives its answers."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from exported import Exported, refined
from generated import batches, theories
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rulelang
from rulelang.data import bind
from rulelang.learning.look_ahead import own_look_ahead
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.network import Network
from rulelang.learning.network.recipes import NETWORK_METHODS
from rulelang.learning.network.training import probabilities

EXAMPLES = Path(__file__).parents[2] / "examples"
RESIDUES = "ACDEFGHIKLMNPQRSTVWY"


def texts(letters, lengths, seed=0, p=None):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list(letters), length, p=p)) for length in lengths]


def rounding(model, batch, piece):
    """How far the model's own answers are from those that doubles would give."""
    network, members, _ = model.ensemble
    precise = Network(network.program, network.design, network.vocabularies, np.float64)
    precise.norms[:] = network.norms
    examples = Examples(precise, batch, None, piece)
    exact = probabilities(precise, [each.astype(float) for each in members], examples, threads=1)
    return np.abs(model.predict(batch, threads=1).probabilities - exact).max(initial=0)


READS_WORDS = re.compile(r"(names|lower|shape)\(w")
"""A list or a view, which `export` refuses."""


@settings(max_examples=int(os.environ.get("RULELANG_EXAMPLES", "14")))
@given(st.data())
def test_generated_theories(tmp_path_factory, data):
    theory = data.draw(theories().filter(lambda each: not READS_WORDS.search(each.text)))
    anchor = data.draw(st.sampled_from([0, 0, 0, 1, 5]))
    if anchor:
        theory = rulelang.parse(f"{theory.text}anchor {anchor}.")
    program, method = (
        theory.program,
        data.draw(st.sampled_from(["default", "fskbann", *NETWORK_METHODS])),
    )
    training = data.draw(batches(program, st.just(400), max_records=1))
    training = replace(training, offsets=np.arange(0, 401, 20))
    lengths = st.integers(anchor, 12) | st.sampled_from([65, 200, 700])
    batch = bind(data.draw(batches(program, lengths)), program.inputs)
    with pytest.MonkeyPatch.context() as patch, np.errstate(all="ignore"):
        patch.setattr("rulelang.learning.base_model.PIECE", 32)
        patch.setattr("rulelang.api.model.PIECE", 32)
        try:
            ahead = data.draw(st.sampled_from([None, "all", own_look_ahead(program)]))
            model = refined(theory, training, method=method, look_ahead=ahead)
        except rulelang.RulelangError as error:
            assume("diverged" not in str(error) and "too few records" not in str(error))
            raise
        # With 18-digit inputs, or a huge number less another, a model's answers are rounding.
        assume(rounding(model, batch, 32) < 3e-5)
        Exported(model, tmp_path_factory.mktemp("generated")).agrees(batch)


@pytest.mark.parametrize("method", NETWORK_METHODS)
def test_the_flagship_on_records_of_every_size(method, tmp_path):
    model = refined(rulelang.load("chou_fasman"), texts(RESIDUES, [60] * 12), method=method)
    exported = Exported(model, tmp_path)
    records = texts(RESIDUES + "XB", [0, 1, 300, 0, 2, 4097, 30, 9000, 4096, 0], seed=1)
    assert exported.agrees(records).std(axis=0).min() > 0.01
    for few in (["A"], [""], ["", ""], ["A*C"]):
        exported.agrees(few)
    nothing = exported.run(input_amino_acid=np.zeros(0, np.uint8), lengths=np.zeros(0, np.int64))
    assert [each.shape for each in nothing] == [(0, 3), (0,), (0,)]


@pytest.mark.parametrize("method", ["default", "fskbann"])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("membrane", "proteins.fasta"),
        ("cpg_islands", "island.fasta"),
        ("lamps", "office.csv"),
        ("chunking", "sentences.conll"),
        ("promoters", texts("ACGT", [57] * 40 + [51, 80])),
        ("splice", texts("ACGTN", [60] * 40 + [31, 200])),
    ],
)
def test_the_bundled_theories(name, data, method, tmp_path):
    theory = rulelang.load(name)
    if isinstance(data, str):
        data = rulelang.read(EXAMPLES / data, theory=theory)
    Exported(refined(theory, data, method=method), tmp_path).agrees(data)


def test_the_differences_of_timestamps(tmp_path):
    theory = rulelang.parse(
        "input t : number. class y = Y. class n = N. default n. "
        "y :- t - t@-1 > 30. y :- t - min(k in -3..0: t@k) > 100, y@-1."
    )
    times = {"t": 1_700_000_000 + np.random.default_rng(0).integers(60, size=5000).cumsum()}
    assert Exported(refined(theory, times), tmp_path).agrees(times).std() > 0.01


LONG_MEMORY = """
input s : {A, B, C, D}.
class late = L. class open = O. class rest = R. default rest.
lit :- A@-2.  lit :- lit@-1, not B@3.
late :- since(B: count) > 700, lit.
open :- until(A: count) < 900, label@-1 = open.
late :- count(k in -70..70: C@k) > 75.
open :- B@1. open :- open@-7, C@0, D@1.
"""


def test_state_crosses_the_cuts_of_long_records(tmp_path, monkeypatch):
    monkeypatch.setattr("rulelang.export.onnx_file._BLOCK", 100_000)
    records = texts("ABCD", [9000, 40, 5000, 900, 700], p=[0.001, 0.001, 0.498, 0.5])
    Exported(refined(rulelang.parse(LONG_MEMORY), records[1:]), tmp_path).agrees(records)


@pytest.mark.parametrize(
    ("width", "anchor", "method"),
    [(3, "", "default"), (70, "", "fskbann"), (3, "anchor 4.", "ann")],
)
def test_features(width, anchor, method, tmp_path):
    theory = rulelang.parse(
        f"input s : dna. class y = Y. class n = N. default n. y :- A@1. {anchor}"
    )
    random, lengths = np.random.default_rng(0), [4, 9, 20, 21, 30, 5000]
    vectors = [random.standard_t(2, (length, width)) for length in lengths]
    records = texts("ACGT", lengths)
    model = refined(theory, records[:5], features=vectors[:5], method=method)
    exported = Exported(model, tmp_path)
    exported.agrees(records, vectors)
    assert exported.about["features"] == {"given": width, "embed": None}
    vectors[1][2, 0] = np.inf
    feeds = exported.feeds(bind(records, theory.program.inputs))
    with pytest.raises(Exception, match="`features` must be finite"):
        exported.run(**feeds, features=np.concatenate(vectors, dtype=np.float32))


def test_cb513(public_data, tmp_path):
    theory = rulelang.load("chou_fasman")
    chains = rulelang.read("cb513", theory=theory)
    model = theory.refine(chains.records(0, 30), epochs=3, members=2, threads=1)
    Exported(model, tmp_path).agrees(chains)
