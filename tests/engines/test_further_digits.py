"""A plain `number` counts all its digits, whatever runs the theory.

The oracle is the same theory with `number(12)`, which needs no second program.
"""

import os
import random
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from generated import theories
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st

import rulelang
from rulelang import segments
from rulelang.cli import main
from rulelang.data import Symbols, bind
from rulelang.data.table.tails import tails
from rulelang.engines import exactness
from rulelang.learning.usable_labels import usable_labels
from rulelang.results.prediction import Prediction
from rulelang.results.writers.numerals import decimals

HEAD = "input x : number. input y : number. class a = A. class b = B.\n"
RULES = [
    "a :- x < 0.000002.",
    "a :- mean(k in -2..1: x@k) > y@2.",
    "a :- x * y@-1 >= 0.000000000002 or x / y = 1.",
    "value v = x - y. value w = v@-1 * v@1. a :- w > 0 or abs(v) = 0.",
    "up :- x > y. a :- sum(k in -2..2: up@k * x@k) > 0.000004.",
    "a :- max(k in -1..1: x@k) > 0.000002. a :- a@-1, x > 0.000001.",
    "a :- since(y > 0.000002: sum x) > 0.000005 or since(y > 0.000002: min x) = 0.",
    "a :- until(y > 0.000002: count) * x > 0.000003.",
    "value v = x * a@-1. a :- x > 0.000002 or v@-1 > y.",
    "a :- not pad. b :- not pad. strength a = x. strength b = y / 3.",
    "record --> (a | b{2})+. a :- x > 0.000001 or y > x.",
]
LOW = "input p : number. class low = L. class high = H, others. low :- p < 0.05.\n"
JUST_BELOW = {"p": [0.0499996, 0.05]}


def near_ties(seed, size=240):
    """Mostly far from every limit, so that only some stretches are in doubt."""
    draw = random.Random(seed)

    def cell(name, at):
        if at % 80 > 8:
            return f"0.000{draw.randrange(10**8, 2 * 10**8) + 3 * 10**8 * (name == 'y')}"
        units = draw.randrange(4) * 10**6 + draw.choice([0, 0, 1, -1, 4000, -400_000])
        return "" if draw.random() < 0.05 else f"{Decimal(units).scaleb(-12):f}"

    columns = {name: [cell(name, at) for at in range(size)] for name in "xy"}
    if seed % 2:
        columns = {k: np.array([float(x or "nan") for x in v]) for k, v in columns.items()}
    return {**columns, "id": [str(int(at > 83)) for at in range(size)]}


def in_blocks(theory, batch, size, **options):
    blocks = []
    for number in range(len(batch)):
        rest = batch.records(number, number + 1)
        while rest.positions > size:
            head, rest = rest.cut(size)
            blocks.append(as_read(head))
        blocks.append(as_read(rest))
    return list(theory.predict_blocks(blocks, **options))


def as_read(block):
    """As a reader would give it: with further digits only if it has some."""

    def own(column):
        if isinstance(column, Symbols) or tails(column, np.flatnonzero(column.known)).any():
            return column
        return replace(column, written=None)

    return replace(block, columns={name: own(each) for name, each in block.columns.items()})


@pytest.mark.parametrize("rules", RULES)
def test_labels_are_those_of_a_theory_that_declares_enough_places(rules):
    plain, oracle, coarse = (
        rulelang.parse(HEAD.replace("number", kind) + rules)
        for kind in ("number", "number(12)", "number(6)")
    )
    show, mattered = list(plain.program.values), False
    for seed in range(4):
        data = near_ties(seed)
        due, rough, batch = (
            rulelang.read(data, theory=t, group="id") for t in (oracle, coarse, plain)
        )
        due = oracle.predict(due, show=show, engine="reference")
        mattered |= due.codes.tolist() != coarse.predict(rough).codes.tolist()
        engine = "native" if seed == 1 else "reference"
        assert plain.predict(batch, engine=engine).codes.tolist() == due.codes.tolist()
        for size, shown in ((1 + seed, show), (81, [])):
            found = Prediction.concat(in_blocks(plain, batch, size, show=shown, engine=engine))
            assert found.codes.tolist() == due.codes.tolist()
            assert all(found.shown[name].tolist() == due.shown[name].tolist() for name in shown)
    assert mattered


@settings(max_examples=int(os.environ.get("RULELANG_EXAMPLES", "8")))
@given(theories(), st.integers(0, 999))
def test_so_are_those_of_generated_theories(theory, seed):
    assume("number(2)" in theory.text)
    try:
        plain, oracle = (
            rulelang.parse(theory.text.replace("number(2)", kind))
            for kind in ("number", "number(9)")
        )
    except rulelang.TheoryError:
        reject()
    draw, data = random.Random(seed), {}
    ties = [Decimal(k) / 2 + Decimal(by).scaleb(-9) for k in range(-2, 5) for by in (-300, 0, 1)]
    for source in plain.program.inputs:
        data[source.name] = draw.choices(source.alphabet or ["a", "the"], k=150)
    near = [str(draw.choice(ties)) for _ in range(10)]
    data["x"] = [*near[:5], *(f"{draw.uniform(-2, 3):.9f}" for _ in range(140)), *near[5:]]
    names, batch = list(plain.program.predicates), bind(data, plain.program.inputs)
    due = oracle.predict(data, show=names)
    for found in map(
        Prediction.concat, (in_blocks(plain, batch, n, show=names) for n in (73, 150))
    ):
        assert np.array_equal(found.codes, due.codes)
        assert all(np.array_equal(found[name], due[name]) for name in names)


def test_only_the_cells_near_a_doubt_are_read_in_full(monkeypatch):
    theory = rulelang.parse("input x : number. high :- sum(k in -1..1: x@k) > 1.5.")
    x = 0.1 + np.random.default_rng(0).random(2000) / 10
    x[1000:1003] = 0.5, 0.5000000000000001, 0.5
    read, usual = [], exactness.Versions._tails
    monkeypatch.setattr(
        exactness.Versions, "_tails", lambda *a: read.append(found := usual(*a)) or found
    )
    assert np.flatnonzero(theory.predict(x)["high"]).tolist() == [1001]
    assert [len(cells) for cells, _ in read] == [5]


def test_a_float_is_the_decimal_that_it_prints_as():
    draw = np.random.default_rng(0)
    x = draw.standard_normal(4000) * 10.0 ** draw.integers(-8, 11, 4000)
    tens, twos = 10.0 ** np.arange(-7, 11), 2.0 ** np.arange(-25, 35)
    edges = [np.nextafter(each, way) for each in (tens, twos) for way in (0, np.inf)]
    x = np.concatenate([x, x.round(9), x.astype(np.float32), tens, twos, *edges])
    theory = rulelang.parse("input x : number. value v = x.")
    assert theory.predict(x).shown["v"].tolist() == [Fraction(repr(each)) for each in x.tolist()]


def test_digits_past_what_arithmetic_holds_are_an_error_only_where_they_could_matter():
    theory = rulelang.parse("input x : number. value v = x + x. big :- x + x > 1. some :- x > 0.")
    assert theory.predict([1e-300], show=["some"])["some"].tolist() == [True]
    assert theory.predict([1e-300], show=["big"])["big"].tolist() == [False]
    with pytest.raises(rulelang.DataError, match="position 1: `x` has more places"):
        theory.predict([1e-300], show=["v"])


@pytest.mark.parametrize("name", ["third", "mean", "total", "record-score"])
def test_what_is_printed_does_not_depend_on_where_blocks_are_cut(name):
    rules = "value third = x / 3. value mean = mean(k in -1..0: x@k). value total = x + x@-1."
    if name == "record-score":
        rules = "class a = A. record --> a+. strength a = x / 3."
    theory = rulelang.parse("input x : number. " + rules)
    data = {"x": [1.0, 1.0, 2.0, 0.1 + 0.2, 1.0, 1.0, 1e-7], "id": list("aaabccd")}
    batch = rulelang.read(data, theory=theory, group="id")

    def printed(parts):
        rows = (row for part in parts for row in decimals(part.shown[name]).tolist())
        return ["".join(c for c in map(chr, row) if c in "-.0123456789") for row in rows]

    whole = printed([theory.predict(batch, show=[name])])
    assert all(printed(in_blocks(theory, batch, size, show=[name])) == whole for size in (1, 2, 9))


def test_explain_agrees():
    theory = rulelang.parse(LOW + "big :- since(p > 1: sum p) > 0.0999997.")
    found = theory.explain(JUST_BELOW, position=1, why="low")
    assert found.steps[0].holds and "0.0499996 < 0.05" in found.text()
    found = theory.explain({"p": [2, 0.0499996, 0.05]}, position=3, why="big")
    assert not found.steps[0].holds and "0.0999996 <= 0.0999997" in found.text()


GRAMMAR = "input p : number. class lo = L. class hi = H. record --> (hi | lo)+.\n"


def test_a_strength_reads_a_float_to_nine_places():
    theory = rulelang.parse(GRAMMAR + "strength lo = 0.05. strength hi = p.")
    data = {"p": [0.0499996123456789, 0.1 + 0.2]}
    found = theory.predict(data, show=["record-score"])
    assert found.codes.tolist() == [0, 1]
    assert found.shown["record-score"].tolist()[0] == Fraction("0.35")
    path = next(s for s in theory.explain(data, position=1).walk() if s.kind == "rival")
    assert path.details["margin"] == Fraction("0.05") - Fraction("0.049999612")


def test_a_label_that_only_further_digits_allow_is_usable():
    theory = rulelang.parse(GRAMMAR + "lo :- p < 0.05.")
    batch = bind(JUST_BELOW, theory.program.inputs)
    usable, _ = usable_labels(theory.program, batch, np.zeros(2, np.int16), 1)
    assert usable.tolist() == [0, -1]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A command, on `t.rules` and on `d.csv`, whose first row alone is below 0.05."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.csv").write_text("p,label\n0.0499996,L\n0.05,H\n0.5,H\n")

    def command(line, rules=LOW):
        (tmp_path / "t.rules").write_text(rules)
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        return result.exit_code, result.output

    return command


def test_tests_and_properties_on_data(run):
    assert run("test t.rules", LOW + 'test "t": [0.0499996, 0.05] gives "LH".')[0] == 0
    code, text = run("test t.rules --on d.csv", LOW + 'property "q": low => p <= 0.049999.')
    assert code == 1 and "position 1" in text and "0.0499996" in text


def test_coverage_and_the_report():
    from rulelang.explain.coverage import coverage
    from rulelang.explain.mapped_theory import mapped_theory
    from rulelang.report.tracks import NumberTrack, tracks_of

    theory = rulelang.parse(LOW + "value v = p.")
    batch, mapped = bind(JUST_BELOW, theory.program.inputs), mapped_theory(theory)
    assert [each.fires for each in coverage(theory.program, [batch]).rules] == [1]
    curve = NumberTrack("v", mapped.source_map.values["v"], [])
    drawn = tracks_of(mapped, batch, [curve], ["low"], "auto")
    assert drawn.truths[0].tolist() == [True, False]
    assert drawn.curves[0][0] == 0.0499996


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("low => p <= 0.049999", "refuted"),
        ("p > 0 => p >= 0.000000001", "refuted"),
        ("since(p = 0: sum p) > 0 => since(p = 0: sum p) >= 0.000001", "refuted"),
        ("p > 0 => p >= 0.00000000000000000001", "unknown"),
        ("low, low@1 => p + p@1 < 0.1", "proved"),
        ("since(p < 0: count) > 0 => since(p < 0: sum p) >= 0", "proved"),
    ],
)
def test_a_proof_covers_all_decimals(run, claim, verdict):
    pytest.importorskip("z3")
    timeout = 0.5 if verdict == "unknown" else 60
    _, text = run(f"prove t.rules --timeout {timeout}", LOW + f'property "q": {claim}.')
    assert text.startswith(verdict) and "none has" not in text


def test_a_rule_that_fires_only_between_six_places_is_needed(run):
    pytest.importorskip("z3")
    assert "every rule is needed" in run("prove t.rules", LOW + "q :- p > 0, p < 0.000001.")[1]


@pytest.mark.parametrize("rules", [LOW, GRAMMAR + "low :- p < 0.05. strength lo = 1 - p."])
def test_what_a_model_shows_and_hands_on(tmp_path, rules):
    data = {"p": [0.01, 0.9, 0.02, 0.7] * 5, "label": list("LHLH") * 5}
    rulelang.parse(rules).refine(data, epochs=1).save(tmp_path / "m.safetensors")
    model = rulelang.load(tmp_path / "m.safetensors")
    assert model.predict(JUST_BELOW, show=["low"])["low"].tolist() == [True, False]
    after = rulelang.parse(LOW + f"input p-{model.program.classes[0].name} : number.")
    assert model.then(after).predict(JUST_BELOW).codes.tolist() == [0, 1]


def test_a_later_theory_reads_the_digits_that_the_first_rounds():
    from rulelang.api.chained import Chained

    first = rulelang.parse(LOW.replace("number", "number(6)"))
    both = Chained(first, rulelang.parse(LOW + "input p-low : number. agreed :- p-low = 1."))
    found = both.predict(JUST_BELOW, show=["agreed"])
    assert (found.codes.tolist(), found["agreed"].tolist()) == ([0, 1], [False, False])


def test_extraction_scores_a_theory_as_it_runs():
    from types import SimpleNamespace

    from rulelang.extraction.repair.sensitivity import named_values

    theory = rulelang.parse(LOW + "value v = p.")
    found = named_values(theory, SimpleNamespace(batch=bind(JUST_BELOW, theory.program.inputs)))
    assert found["label"].tolist() == [0, 1] and found["v"][0] == 0.0499996


def test_a_classifier_of_segments_keeps_the_digits_in_its_file(tmp_path):
    theory = rulelang.parse("input p : number. low :- p < 0.05. high :- p >= 0.05.")
    data = {"p": [0.0499996, 0.05] * 4, "label": list("LH") * 4}
    segments.fit(theory, data, k=1).save(tmp_path / "c.safetensors")
    found = segments.load(tmp_path / "c.safetensors").classify(
        {"p": [0.01, 0.9], "label": ["L", "H"]}
    )
    assert list(found.labels) == ["L", "H"]
