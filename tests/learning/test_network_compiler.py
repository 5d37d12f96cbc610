import numpy as np
import pytest
from generated import batches, theories
from hard_network import evaluate_hard
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rulelang
from rulelang.data import bind
from rulelang.data.batch import ranges
from rulelang.engines import evaluate
from rulelang.learning.model_file import as_in_format_1
from rulelang.learning.network.compiler import compile_program
from rulelang.learning.network.ensemble import vocabularies
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.network import Network
from rulelang.learning.network.settings import Design
from rulelang.learning.network.training import probabilities
from rulelang.program import LABEL
from rulelang.program.passes import mirror

SHORT = st.integers(0, 12)


@settings(max_examples=75)
@given(st.data())
def test_the_hard_network_equals_the_reference_engine(data):
    program = data.draw(theories()).program
    batch = data.draw(batches(program, SHORT, max_records=3))
    options = {
        "gates": data.draw(st.sampled_from(["weighted", "logic"])),
        "links": data.draw(st.booleans()),
        "places": data.draw(st.sampled_from([0, 2])),
    }
    names = list(program.definitions)
    expected = evaluate(program, batch, names, "reference")
    found = evaluate_hard(program, batch, names, **options)
    for name in names:
        assert found[name].tolist() == expected[name].tolist(), name


@settings(max_examples=30)
@given(st.data())
def test_a_mirrored_program_reads_the_record_from_the_right(data):
    program = data.draw(theories()).program
    batch = data.draw(batches(program, SHORT, max_records=1))
    backwards = np.arange(batch.positions)[::-1]
    reverse = type(batch)(batch.offsets, {n: c[backwards] for n, c in batch.columns.items()})
    expected = evaluate(program, reverse, [LABEL], "reference")[LABEL][::-1]
    assert evaluate_hard(mirror(program), batch, [LABEL])[LABEL].tolist() == expected.tolist()


def hard_labels(program, batch, piece=4096, **design):
    network = Network(program, Design(**design), vocabularies(program, batch))
    weights = np.zeros(network.size, np.float32)
    views = network.views(weights)
    views["rules"][:], views["gains"][0] = network.circuit.written, 1
    examples = Examples(network, batch, None, piece)
    return probabilities(network, [weights], examples, sharpness=np.inf).argmax(axis=1), examples


def test_the_compiled_hard_network_labels_as_the_flagship_does_ties_included():
    theory, random = rulelang.load("chou_fasman"), np.random.default_rng(0)
    letters = list("ACDEFGHIKLMNPQRSTVWY")
    chains = ["".join(random.choice(letters, n)) for n in (1, 5, 300, 700)]
    batch = bind([*chains, "FFFFDD", "AAAAGS", ""], theory.program.inputs)
    found, _ = hard_labels(theory.program, batch, mirrored=True)
    assert found.tolist() == theory.predict(batch, engine="reference").codes.tolist()


LONG_MEMORY = """
input s : {A, B, C, D}.
class late = L. class open = O. class rest = R. default rest.
lit :- A@-2.  lit :- lit@-1, not B@3.
late :- since(B: count) > 70, lit.
open :- until(A: count) < 90, label@-1 = open.
open :- B@1.
"""


def test_state_crosses_the_cuts_of_a_long_record():
    theory, random = rulelang.parse(LONG_MEMORY), np.random.default_rng(1)
    text = "".join(random.choice(list("ABCD"), 1500, p=[0.01, 0.008, 0.482, 0.5]))
    batch = bind([text, "CAB"], theory.program.inputs)
    expected = theory.predict(batch, engine="reference").codes
    found, examples = hard_labels(theory.program, batch, piece=16)
    assert len(examples) > 15 and len(set(expected.tolist())) == 3
    assert found.tolist() == expected.tolist()
    assert ranges(examples.firsts, examples.sizes).tolist() == list(range(1503))


@settings(max_examples=60)
@given(st.data())
def test_the_state_at_the_cuts_is_the_engines(data):
    program = data.draw(theories(directions=(1, -1))).program
    batch = data.draw(batches(program, st.integers(0, 400), max_records=2))
    numbers = [column.units for column in batch.columns.values() if hasattr(column, "units")]
    assume(all(abs(column).max(initial=0) < 10**15 for column in numbers))
    network = Network(program, Design(), vocabularies(program, batch))
    circuit, examples = network.circuit, Examples(network, batch, None, 8)
    state = dict(zip(np.flatnonzero(circuit.directions), examples.state, strict=False))
    cut = np.isin(np.arange(len(batch)), examples.records[examples.margins.any(axis=1)])
    cut = cut.repeat(batch.lengths)
    wanted = [d for d in program.cyclic if circuit.definitions.get(d.name) in state]
    exact = evaluate(program, batch, [d.name for d in wanted], "reference")
    for d in wanted:
        found = state[circuit.definitions[d.name]] * 10.0**d.body.extent.scale
        assert np.allclose(found[cut], exact[d.name][cut].astype(float), atol=0.01), d.name


@pytest.mark.parametrize("state", ["", "hit :- hit@-1, not T@0."])
def test_with_an_anchor_only_what_the_anchor_needs_is_computed(state):
    theory = rulelang.parse(f"""
        input base : dna. anchor 5. class yes = Y. class no = N. default no.
        hit :- A@-1, {{C, G}}@1. {state}
        yes :- hit@-3. yes :- hit@2, not pad@4.
    """)
    random = np.random.default_rng(2)
    records = ["".join(random.choice(list("ACGT"), random.integers(5, 30))) for _ in range(200)]
    batch = bind(records, theory.program.inputs)
    expected = theory.predict(batch, engine="reference").codes
    assert 20 < expected.sum() < 180
    assert hard_labels(theory.program, batch)[0].tolist() == expected.tolist()


def trainable(text, **options):
    program = rulelang.parse("input s : protein. class yes = Y. class no = N. default no. " + text)
    circuit = compile_program(program.program, **options)
    return sum(circuit.trainable), circuit


def test_a_definition_has_no_weights_and_a_rule_has():
    assert trainable("yes ::- A@0, C@1. yes ::- count(k in 0..3: D@k) > 1.")[0] == 0
    assert trainable("yes :- A@0, C@1.")[0] == 4  # Two conditions, the bias and the slope.
    assert trainable("yes :- A@0, C@1.", gates="logic")[0] == 0


def test_a_table_entry_is_one_weight_however_often_it_is_read():
    rules = "table f = {A: 1, C: 2, others: 0}. yes :- sum(k in -5..5: f(s@k)) > 3."
    count, circuit = trainable(rules)
    assert count == 5  # Three entries, the threshold and the slope.
    assert len(circuit.gathers) == 1
    assert trainable("fixed " + rules)[0] == 2


def test_an_empty_cell_differs_from_nothing_but_in_format_1():
    program = rulelang.parse('input w : symbol. p :- w != "a". q :- w = "a".').program
    batch = bind({"w": ["a", "b", ""]}, program.inputs)

    def truths(results):
        return ["".join(str(int(x)) for x in results[name]) for name in "pq"]

    assert truths(evaluate(program, batch, "pq")) == ["010", "100"]
    assert truths(evaluate_hard(program, batch, "pq")) == ["010", "100"]
    assert truths(evaluate_hard(as_in_format_1(program), batch, "pq")) == ["011", "100"]
