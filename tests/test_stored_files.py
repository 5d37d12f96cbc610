"""Files that earlier versions wrote must open, and give the answers that they gave then.

Never make the files in `stored/` again. If one stops opening, add a migration. A model of format 1
holds only its theory's text and its weights, so it depends on analysis and on the network's
compiler. `circuits-1.jsonl` guards those: it has the circuits that 0.1.0 gave for 300 theories.
"""

import hashlib
import json
import pickle
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import rulelang
from rulelang import segments
from rulelang.analysis import aggregates, amounts
from rulelang.learning.model_file import as_in_format_1
from rulelang.learning.network.compiler import compile_program
from rulelang.program import nodes
from rulelang.program.walk import walk
from rulelang.source import Source

STORED = Path(__file__).parent / "stored"
ANSWERS = json.loads((STORED / "answers.json").read_text())
CIRCUITS = list(map(json.loads, (STORED / "circuits-1.jsonl").read_text().splitlines()))
SYMBOLS = [*"ABCDEGNTY", "a", "the", "Big"]


def check_answers(model, case):
    """With `repeats`, the record is long enough to be labelled in pieces."""
    data = case["data"]
    if "repeats" in case:
        data = {name: cells * case["repeats"] for name, cells in data.items()}
    prediction = model.predict(data)
    assert "labels" not in case or prediction.labels == case["labels"]
    found = prediction.probabilities[case.get("rows", slice(None))]
    np.testing.assert_allclose(found, case["probabilities"], atol=2e-4)


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_a_stored_model(name):
    check_answers(rulelang.load(STORED / name), ANSWERS["models"][name])


def test_the_models_of_format_1_have_every_kind_of_node_that_it_knew():
    programs = [rulelang.load(STORED / name).program for name in ANSWERS["models"] if "-1." in name]
    bodies = [d.body for each in programs for d in each.pruned(["label"]).definitions.values()]
    assert set(map(type, walk(*bodies))) == set(get_args(nodes.Kind)) - {
        nodes.Decode,
        nodes.WordLookup,
        nodes.Window,
        nodes.Rounded,
        nodes.Longest,
    }


def has_its_circuit(case):
    theory = rulelang.Theory.from_sources([Source("stored", case["text"])])
    circuit = compile_program(as_in_format_1(theory.program), **case["options"])
    parts = [
        circuit.units,
        circuit.links,
        circuit.stages,
        circuit.factors.astype(float),
        circuit.written.astype(float),
        circuit.trainable.astype(bool),
        *circuit.symbol_slots([SYMBOLS] * len(circuit.symbol_inputs)),
        [feature.row for feature in circuit.features],
        [feature.kind for feature in circuit.features],
        circuit.choices,
        circuit.drives,
        circuit.given_rows,
    ]
    text = json.dumps([np.asarray(part).tolist() for part in parts])
    return hashlib.sha256(text.encode()).hexdigest() == case["sha256"]


def test_theories_compile_to_the_circuits_that_format_1_expects():
    assert len(CIRCUITS) == 300
    assert [line for line, case in enumerate(CIRCUITS, 1) if not has_its_circuit(case)] == []


def reversed_sum(terms, **more):
    return nodes.Sum(terms[::-1], **more)


def inverted_comparison(sides, relation, **more):
    return nodes.Compare(sides, relation.translate(str.maketrans("<>", "><")), **more)


@pytest.mark.parametrize(
    ("module", "name", "planted"),
    [(aggregates, "Sum", reversed_sum), (amounts, "Compare", inverted_comparison)],
)
def test_a_change_to_lowering_fails_the_guard_and_leaves_format_2_alone(
    monkeypatch, module, name, planted
):
    pickles = {each: pickle.dumps(rulelang.load(STORED / each)) for each in ANSWERS["models"]}
    monkeypatch.setattr(module, name, planted)
    assert not all(map(has_its_circuit, CIRCUITS))
    for each, case in ANSWERS["models"].items():
        check_answers(pickle.loads(pickles[each]), case)


WATCH = """
input at : time(gap 1h). input x : number. input mode : symbol.
value usual = mean(within 10min: x).
value drift : number(2) = if missing(drift@-1) then 0 else drift@-1 / 2 + last(x) - usual.
high  :- last(x, 3min) > 5 for 2min.
alarm :- high, mode@1 != Off, drift < 9 * std(within 10min: x).
"""


def test_a_stored_state():
    """`fleet-1.state` was saved after the first 22 of these rows."""
    rows = [
        {"id": "ab"[n % 2], "at": 30 * n, "x": 3 + n % 11 * 0.75 + n // 16 * 3, "mode": mode}
        for n, mode in enumerate(["On"] * 33 + ["Off"] * 3)
    ]
    theory = rulelang.parse(WATCH)
    options = {"group": "id", "show": ["usual", "drift", "alarm"], "episodes": ["alarm"]}
    unbroken = theory.stream(**options)
    unbroken.feed(rows[:22])
    assert any(each.ongoing for each in unbroken.episodes()) and unbroken.waiting
    restored = theory.stream(state=STORED / "fleet-1.state", **options)
    assert restored.feed(rows[22:]).to_frame().equals(unbroken.feed(rows[22:]).to_frame())
    assert restored.episodes() == unbroken.episodes()


@pytest.mark.parametrize("name", ANSWERS["classifiers"])
def test_a_stored_classifier(name):
    case = ANSWERS["classifiers"][name]
    assert segments.load(STORED / name).classify(case["data"]).labels == case["labels"]
