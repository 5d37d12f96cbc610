"""Rules about time in the checker, the formatter, the network, explanations and proofs."""

import copy
import json
import pickle
from dataclasses import fields
from itertools import pairwise, product
from typing import get_args

import numpy as np
import pytest
from logs import log

import rulelang
from rulelang.analysis.medians import exchanges
from rulelang.engines import evaluate
from rulelang.errors import RulelangError, TheoryError
from rulelang.learning import stored_program
from rulelang.learning.network.compiler import compile_program
from rulelang.learning.network.examples import circuit_inputs
from rulelang.program import nodes
from rulelang.report.page import report
from rulelang.results.prediction import Prediction
from rulelang.source import Source
from rulelang.syntax.parser import parse
from rulelang.syntax.printer import statement_text
from rulelang.verify.claims import Claim
from rulelang.verify.solve.proving import decide
from rulelang.verify.testing import try_drawn

HEAD = "input at : time. input x : number(2).\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input x : number. p :- x > 1 for 5min.", "`for` needs a time input"),
        (f"{HEAD} input t : time.", "may have one time input"),
        (f"{HEAD} value v = v@-1 + x.", "if it declares its places"),
        (f"{HEAD} value v : number(2) = v@-1 + x.", "has no value to start from"),
        (f"{HEAD} value v : number(2) = if x > 0 then v else 0.", "a cycle at one position"),
        (f"{HEAD} value v : number(40) = x. p :- v > 1.", "0 to 17 places"),
        (f"{HEAD} p :- any(within 1h: p@1).", "reads both earlier and later"),
        (f"{HEAD} p :- p for 1h.", "a cycle at one position"),
        (f"{HEAD} value v = mean(within x: x).", "a duration must be fixed"),
        (f"{HEAD} value v = mean(within 0s: x).", "this window is empty"),
        (f"{HEAD} value v = mean(within 2 hours: x).", "this is not a duration"),
        (f"{HEAD} p :- x > 1 for 10m.", "this is not a duration"),
        (f"{HEAD} value v = mean(within 1h).", "`mean` of what?"),
        (f"{HEAD} value v = if x > 1 then 2.", "this `if` has no `else`"),
        (f"{HEAD} value v = hour(x).", "reads the time input"),
        (f'{HEAD} p. test "t": x = [1] gives p "1".', "gives no `at`"),
        (f'{HEAD} p. test "t": at = [?] gives p "1".', "is not a time"),
        ("input at : time(gap 1h). anchor 2.", "a gap cannot cut up"),
    ],
)
def test_a_mistake(text, message):
    with pytest.raises(TheoryError) as error:
        rulelang.parse(text)
    assert message in str(error.value)


def test_the_new_words_are_still_names():
    names = ["if", "then", "else", "for", "within", "last", "std", "median", "time", "gap", "hour"]
    for name in names:
        theory = rulelang.parse(
            f"""input {name} : number. p :- {name} > 1, {name} - 1 > min({name}, 0).
            q :- {name}@-1 > 0 or sum({name} in 0..1: {name}) > {name}."""
        )
        assert theory.predict({name: [0, 2]})["p"].tolist() == [False, True]
        rulelang.parse(
            f"input s : dna. t(A) = 1\n{name} :- A. p :- {name}(input), {name} or t > 0."
        )
    rulelang.parse(f"{HEAD} value hour = hour(at). value last = last(x).")


@pytest.mark.parametrize(
    "text",
    [
        "input at : time(gap 15min).",
        "value s : number(3) = if missing(s@-1) then x else 0.9 * s@-1 + 1.",
        "p :- a, (not b) for 1.5h, not (c for 2 * d), (if a then b else c), count(within 7d) > 1.",
        "value v = 1 + (if a, b then std(within 24h: x) else if c then 2 else last(x, 500ms)).",
    ],
)
def test_printing_keeps_what_was_written(text):
    (statement,) = parse(Source("", text)).statements
    assert statement_text(statement) == text


def test_a_const_is_set_to_a_duration():
    text = f"{HEAD} const span = 1min. value n = count(within span)."
    theory = rulelang.parse(text, consts={"span": "1h"})
    assert theory.predict({"at": [0, 600], "x": [0, 0]})["n"].tolist() == [1, 2]


def test_the_exchanges_sort_every_list_of_bits():
    for size in range(1, 11):
        bits = np.array(list(product((0, 1), repeat=size))).T
        for low, high in exchanges(size):
            bits[[low, high]] = np.sort(bits[[low, high]], axis=0)
        assert (np.diff(bits, axis=0) >= 0).all()


ALARM = """
input at : time{gap}. input x : number(2). input mode : symbol.
class alarm = 1. class calm = 0.
table cost = {{Run: 2, others: 1}}.
value usual = mean(within 30min: x * cost(mode)).
value smooth : number(2) = if missing(smooth@-1) then x else 0.5 * smooth@-1 + 0.5 * last(x).
ring  :- x > 45, not any(within 10min: ring@-1 or mode matches "^S").
alarm :- last(x, 5min) > 12 for 1min.
alarm :- ring, at - at@-1 < 2min, hour(at) > 1, smooth > usual + std(within 1h: x).
"""


def labelled_log(seed, **options):
    frame = log(seed, 600, entities=1, **options)
    frame["mode"] = np.where(frame["at"].dt.minute % 5, "Run", "Stop")
    truth = rulelang.parse(ALARM.format(gap="(gap 1h)").replace("> 12", "> 25"))
    return frame.assign(label=list(truth.predict(frame).labels[0]))


def test_the_hard_network_is_the_theory():
    theory = rulelang.parse(ALARM.format(gap=""))
    batch = rulelang.read(labelled_log(0)[:150], theory=theory)
    circuit, names = compile_program(theory.program), ["alarm", "ring"]
    frame, givens = circuit_inputs(circuit, batch, object)
    values = np.zeros((len(circuit), batch.positions), object)
    values[circuit.given_rows] = givens
    steps = circuit.slopes(np.inf, object)
    circuit.forward(values, frame, circuit.factors, circuit.written, steps, circuit.units)
    for name, expected in evaluate(theory.program, batch, names).items():
        assert expected.any()
        assert values[circuit.definitions[name]].tolist() == expected.tolist()


@pytest.fixture(scope="module")
def model():
    theory = rulelang.parse(ALARM.format(gap="(gap 1h)"))
    return theory.refine(labelled_log(1, shuffled=True), epochs=8, members=1, threads=1)


def test_a_model_learns_and_labels_alike_however_it_is_run(model):
    frame = labelled_log(2).drop_duplicates("at", ignore_index=True)
    expected = model.predict(frame)
    assert expected.score().accuracy > model.theory.predict(frame).score().accuracy
    stored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(stored.predict(frame).probabilities, expected.probabilities)
    backward = stored.predict(frame[::-1]).probabilities[::-1]
    np.testing.assert_array_equal(backward, expected.probabilities)
    cuts = [0, 1, 7, 200, 201, 450, len(frame)]
    pieces = stored.stream().follow(frame[a:b] for a, b in pairwise(cuts))
    found = Prediction.concat(list(pieces)).probabilities
    np.testing.assert_allclose(found, expected.probabilities, atol=1e-5)


def test_rules_come_back_with_their_durations(model):
    rules = model.extract(labelled_log(1, shuffled=True), max_lines=14)
    frame = labelled_log(2)
    assert "for 1min" in rules.text
    assert "within 30min" in rules.text
    assert rules.predict(frame).score().accuracy > model.theory.predict(frame).score().accuracy


def test_export_is_refused(model, tmp_path):
    with pytest.raises(RulelangError, match="cannot be exported: its theory reads a time"):
        model.export(tmp_path / "model.onnx")


def test_features_are_found_in_order_of_time():
    theory = rulelang.parse("input at : time(gap 1h). input x : number. feature hot = x > 5.")
    found = theory.find({"at": [9000, 180, 0, 120, 60], "x": [9, 9, 9, 0, 9]})
    assert [(each.start, each.end) for each in found] == [(1, 2), (4, 4), (5, 5)]


def test_a_damaged_program_is_refused(model):
    network = model.ensemble.network
    plain = json.loads(json.dumps(stored_program.to_stored(network.circuit.exact)))
    for kind, field, value in [("window", 1, 0), ("ref", 1, "nothing"), ("column", 1, "mode")]:
        damaged = copy.deepcopy(plain)
        next(node for node in damaged["nodes"] if node[0] == kind)[1][field] = value
        with pytest.raises(ValueError, match="cannot be right"):
            stored_program.from_stored(damaged, network.program)


def test_explanations_say_what_was_looked_at(model):
    theory = rulelang.parse(
        """input at : time(gap 1h). input x : number.
        value s : number(1) = if missing(s@-1) then x else s@-1 + last(x).
        p :- last(x, 5min) > 1 for 2min, mean(within 90s: x) > 2, s > 0.
        q :- x > x@-1."""
    )
    data = {"at": [7200, 180, 120, 60, 0], "x": [9, None, 3, 2, 0]}
    text = str(theory.explain(data, 1, 2, why="p", depth=6))
    for part in ("is 4 in that order", "since 2, for 2min", "at 3, 1min before", "2 rows, 3-4"):
        assert part in text
    assert "across a gap" in str(theory.explain(data, 1, 1, why="q"))
    assert "the model" in str(model.explain(labelled_log(2, shuffled=True), 1, 50))


def test_a_report(model):
    page = report(model.theory, labelled_log(2, shuffled=True)[:80])
    assert "for 1min" in page.html
    assert not page.left_out


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        ("x > 1 for 1min => x > 1", "proved"),
        ("not pad@-1 => at >= at@-1", "proved"),
        ("not missing(x) => last(x) = x, max(within 1h: x) >= x", "proved"),
        ("all(within 1h: x > 1) => x > 1", "proved"),
        ("not missing(x) => abs(near - x) <= 0.05", "proved"),
        ("cusum >= 0", "proved"),
        ("hour(at) < 24, weekday(at) >= 1", "proved"),
        ("not missing(x) => abs(near - x) < 0.05", "refuted"),
        ("not count(within 1s) = 3", "refuted"),
        ("not median(within 1h: x) = 7.125", "refuted"),
        ("not (x > 1 for 10min)", "refuted"),
        ("not sqrt(x) = 12.5", "refuted"),
        ("x > 2 => log(x) < x", "unknown"),
    ],
)
def test_a_proof(claim, status):
    program = rulelang.parse(
        f"""{HEAD} value near : number(1) = x.
        value cusum : number(2) = if missing(cusum@-1 + x) then 0 else max(0, cusum@-1 + x).
        property "it": {claim}."""
    ).program
    seconds = 1 if status == "unknown" else 30
    assert decide(Claim(program, program.properties[0].holds), seconds).status == status


def test_drawn_records_meet_the_durations():
    theory = rulelang.parse(
        f"""{HEAD} p :- x > 3 for 10min.
        property "true": p => x > 3.  property "false": p => min(within 1h: x) > 3."""
    )
    assert [each.status for each in try_drawn(theory.program, 40).outcomes] == ["passed", "failed"]


def test_drawn_records_never_overflow():
    theory = rulelang.parse(
        f"""{HEAD} value n : number(0) = if missing(n@-1) then x else 100000 * n@-1.
        property "large": n > 0 => n < 1e18."""
    )
    assert [each.status for each in try_drawn(theory.program, 40).outcomes] == ["passed"]


def test_drawn_records_depart_from_what_is_usual():
    theory = rulelang.parse(
        """input at : time. input x : number.
        low :- x < mean(within 24h: x) - 3 * std(within 24h: x).
        alarm :- low for 10min.
        property "no delay": low => alarm."""
    )
    assert [each.status for each in try_drawn(theory.program, 200).outcomes] == ["failed"]


def test_every_field_of_every_node_is_stored():
    stored = {kind: set(names) for kind, names, _ in stored_program._KINDS.values()}
    assert stored == {
        kind: {each.name for each in fields(kind) if each.init} - {"operands", "span", "frozen"}
        for kind in get_args(nodes.Kind)
        if kind is not nodes.Decode
    }


def test_a_stored_model_keeps_words_and_steps_under_a_rounded_number():
    theory = rulelang.parse("""
        input base : dna. class rich = R. class poor = P.
        table pair = {GC: 3, CG: 1.5, AT: -1}.
        value root = sqrt(since(A by 3: count) + 2 + pair@1).
        rich :- root > 1.9.
    """)
    text = "".join(np.random.default_rng(0).choice(list("ACGT"), 300))
    exact = compile_program(theory.program).exact
    plain = json.loads(json.dumps(stored_program.to_stored(exact)))
    again, batch = stored_program.from_stored(plain, theory.program), theory.predict(text).batch
    for engine in ("reference", "native"):
        found = evaluate(again.program, batch, list(exact.rows), engine)
        for name, values in evaluate(theory.program, batch, list(exact.rows), "reference").items():
            assert found[name].tolist() == values.tolist()


def test_features_by_position_do_not_go_with_rows_out_of_order():
    theory, frame = rulelang.parse(ALARM.format(gap="")), labelled_log(1, shuffled=True)
    with pytest.raises(rulelang.DataError, match="sort both by time"):
        theory.refine(frame, features=[np.zeros((len(frame), 2))])
