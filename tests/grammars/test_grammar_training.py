import math
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from every_path import SYMBOLS
from test_every_path import case

import rulelang
from rulelang.cli import main
from rulelang.learning.network.ensemble import vocabularies
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.network import GradientPass, Network
from rulelang.learning.network.settings import Design
from rulelang.learning.refining import labelled
from rulelang.learning.tensor_file import MODEL
from rulelang.learning.usable_labels import usable_labels

ISLANDS = """% Two kinds of stretch.
input s : {A, B, C}.
class sea = "-".  class land = L.
part shore, inland : land.
record --> sea+, (island, sea+)*.
island --> earn(-1), shore, inland{3..}, shore.  % never short
table wet = {}.
shore :- not A.
strength sea = wet.
strength inland = 0.1 * B + 0 * B@1.
strength shore = 0 * C.
"""


def islands(count, seed=0, stretches=5):
    choose, found = random.Random(seed), {"sequence": [], "labels": []}
    for _ in range(count):
        symbols = labels = ""
        for k in range(stretches):
            size = choose.randint(4, 14)
            inner = "".join(choose.choices("ABC", [1, 6, 1] if k % 2 else [6, 1, 1], k=size))
            symbols += f"C{inner}C" if k % 2 else inner
            labels += "L" * (size + 2) if k % 2 else "-" * size
        found["sequence"].append(symbols)
        found["labels"].append(labels)
    return found


def obeys(labels):
    return all("-L" in each or "L" not in each for each in labels) and not any(
        each[0] == "L" or each[-1] == "L" or f"-{'L' * k}-" in each
        for each in labels
        for k in range(1, 5)
    )


def table(data):
    pandas = pytest.importorskip("pandas")
    return pandas.DataFrame(data)


def loss_and_gradient(network, examples, weights):
    run, batch = GradientPass(network, weights), examples.take(np.arange(len(examples)))
    found = network.path_loss(batch, run.forward(batch), run.fixed, examples.labels_of(batch))
    run.backward(found.scores, found.fixed)
    return found.loss, run.gradient


@pytest.mark.parametrize("seed", range(10))
def test_the_loss_is_that_of_every_path_and_its_gradient_that_of_finite_differences(seed):
    _, theory, records, every = case(seed, "best")
    choose, labels, expected = random.Random(seed), [], 0
    fitting = [(record, paths) for record, paths in zip(records, every, strict=True) if paths]
    for _, paths in fitting:
        given = [c if choose.random() < 0.7 else "?" for c in choose.choice(paths).labels]
        held = [
            p for p in paths if all(a in (b, "?") for a, b in zip(given, p.labels, strict=True))
        ]
        expected += math.log(
            sum(math.exp(p.score) for p in paths) / sum(math.exp(p.score) for p in held)
        )
        labels += ["XYZ".find(c) for c in given]
    batch = theory.predict([record for record, _ in fitting]).batch
    design = Design(gates="logic", embedding=3, width=3, layers=((3, 1),), activation="sigmoid")
    network = Network(theory.program, design, vocabularies(theory.program, batch), np.float64)
    examples = Examples(network, batch, np.array(labels, np.int16), 100)
    weights = np.zeros(network.size)
    network.views(weights)["rules"][:] = network.circuit.written
    assert loss_and_gradient(network, examples, weights)[0] == pytest.approx(expected, abs=1e-5)

    is_free = np.ones(network.size, bool)
    network.views(is_free)["rules"][:] = network.circuit.trainable
    numbers = np.random.default_rng(seed)
    weights += numbers.normal(0, 0.3, network.size) * is_free
    gradient = loss_and_gradient(network, examples, weights)[1]
    for _ in range(4):
        step = numbers.normal(0, 1e-4, network.size) * is_free
        up, down = (loss_and_gradient(network, examples, weights + s)[0] for s in (step, -step))
        assert (up - down) / 2 == pytest.approx(gradient @ step, rel=2e-3, abs=5e-7)


def test_the_gradient_holds_across_the_cuts_of_a_long_record():
    theory, data = rulelang.parse(ISLANDS), islands(1, stretches=9)
    batch = theory.predict(data["sequence"]).batch
    network = Network(theory.program, Design(gates="logic"), [SYMBOLS], np.float64)
    labels = np.array(["-L".index(c) for c in data["labels"][0]], np.int16)
    examples = Examples(network, batch, labels, 20)
    assert len(examples) > 2
    weights = network.circuit.written.astype(float)
    step = np.random.default_rng(0).normal(0, 1e-4, network.size) * network.circuit.trainable
    up, down = (loss_and_gradient(network, examples, weights + s)[0] for s in (step, -step))
    gradient = loss_and_gradient(network, examples, weights)[1]
    assert (up - down) / 2 == pytest.approx(gradient @ step, rel=2e-3)


@pytest.mark.parametrize("shape", [(20, 5), (200, 5), (1, 201)])
def test_fitting_gives_the_file_back_with_better_numbers(shape):
    theory, test = rulelang.parse(ISLANDS), table(islands(100, 1))
    fitted = theory.tune(table(islands(shape[0], stretches=shape[1])))
    result = fitted.predict(test)
    assert result.score().accuracy > 0.9 > theory.predict(test).score().accuracy
    assert obeys(result.labels) and "+ -" not in fitted.text
    assert all(kept in fitted.text for kept in ("% Two kinds", "% never short", "shore :- not A."))
    wet = {symbol: entry.value for symbol, entry in fitted.program.tables["wet"].entries.items()}
    assert wet["A"] > max(wet["B"], wet["C"])
    assert fitted.report.accuracy["rules"] > fitted.report.accuracy["original"]


def test_a_threshold_in_a_strength_is_fitted_and_one_in_a_rule_is_kept():
    theory = rulelang.parse("""
        input t : number.  class off = 0.  class on = 1.
        record --> (off+, earn(-1), on{3..})*, off+.
        on :- t > -400.  strength on = 1 * (t > 520) - 0.5.
    """)
    numbers = np.random.default_rng(0)
    labels = np.tile(np.repeat([0, 1, 0], [10, 12, 3]), 80)
    data = {"t": (numbers.uniform(0, 400, len(labels)) + 400 * labels).round(), "label": labels}
    fitted = theory.tune(table(data))
    assert "t > -400" in fitted.text and fitted.predict(table(data)).score().accuracy > 0.98


def test_labels_that_no_path_gives_are_counted_named_and_mostly_used(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = islands(30)
    data["labels"] = ["L" + each[1:] if k < 7 else each for k, each in enumerate(data["labels"])]
    table({"name": [f"r{k}" for k in range(30)], **data}).to_csv("d.csv", index=False)
    Path("t.rules").write_text(ISLANDS)
    command = "refine t.rules d.csv --keep-structure -o out.rules --misfits m.tsv"
    done = CliRunner().invoke(main, command.split())
    assert "7 records (`r0` at 1, " in done.stderr and "so 7 labels had" in done.stderr
    assert Path("m.tsv").read_text().splitlines()[1:] == [f"r{k}\t1\t1" for k in range(7)]
    with pytest.raises(rulelang.DataError, match="no path through the grammar gives any label"):
        rulelang.parse(ISLANDS.replace("sea+, (", "sea{500}, (")).tune(table(data))


def test_an_included_grammar_is_fitted_too(tmp_path):
    (tmp_path / "shape.rules").write_text(ISLANDS + "decode best.\n")
    (tmp_path / "main.rules").write_text('include "shape.rules".\n')
    fitted = rulelang.load(tmp_path / "main.rules").tune(table(islands(40)))
    assert fitted.predict(table(islands(50, 1))).score().accuracy > 0.9


@pytest.fixture(scope="module")
def model():
    return rulelang.parse(ISLANDS).refine(table(islands(60)), members=2, epochs=4)


def test_a_model_obeys_its_grammar_and_its_rules(model, tmp_path):
    choose = random.Random(0)
    records = ["".join(choose.choices("ABC", k=k)) for k in (0, 1, 5000, *range(5, 90))]
    result = model.predict(records, show=["shore", "island", "record-score"])
    assert obeys(result.labels[1:]) and result["shore"].any()
    assert "A" not in np.array(list("".join(records)))[result["shore"]]
    assert (result["island"] == result.holds("land")).all()
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1, atol=1e-5)
    assert model.predict(table(islands(100, 1))).score().accuracy > 0.9
    model.save(tmp_path / "m.safetensors")
    for again in (rulelang.load(tmp_path / "m.safetensors"), pickle.loads(pickle.dumps(model))):
        assert again.predict(records).labels == result.labels
    assert "the model's label at 6 is land" in str(model.explain("AAACBBBBBBCAAA", position=6))


def test_an_epoch_that_makes_the_labelling_likelier_is_kept_at_an_equal_figure():
    data = islands(40)
    data["sequence"] = [each.replace("-", "A").replace("L", "B") for each in data["labels"]]
    training = rulelang.parse(ISLANDS).refine(table(data), members=1, epochs=3).training
    assert [figure for _, figure in training["history"][0]] == [1, 1, 1]
    assert training["best_epochs"] == [3]


def test_features_are_trained_through_the_grammar():
    data = islands(40)
    noise = np.random.default_rng(0)
    features = [noise.normal([[c == "L"] for c in each], 0.3) for each in data["labels"]]
    data["sequence"] = ["B" * len(each) for each in data["sequence"]]
    named = {str(k + 1): each for k, each in enumerate(features)}
    model = rulelang.parse(ISLANDS).refine(table(data), features=named, members=1, epochs=25)
    result = model.predict(table(data), features=named)
    assert result.score().accuracy > 0.9 and obeys(result.labels)


def test_a_model_with_a_grammar_is_never_exported_without_it(model, tmp_path):
    with pytest.raises(rulelang.RulelangError, match="its labels are a path through its grammar"):
        model.export(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_extracting_from_it_fits_the_numbers(model):
    rules = model.extract(table(islands(60)), on=table(islands(50, 1)))
    assert rules.program.grammar and rules.report.accuracy["rules"] > 0.9
    assert rules.report.agreement > 0.9


@pytest.mark.parametrize(
    "damage",
    [
        lambda g: g["states"][0][2][0].__setitem__(0, 10**6),
        lambda g: g["states"][-1][2][0].__setitem__(0, len(g["states"]) - 1),
        lambda g: g["states"][0][2][0].__setitem__(1, [99]),
        lambda g: g["states"][0].__setitem__(0, 99),
        lambda g: g["states"][0].__setitem__(2, []),
        lambda g: g["places"][0].__setitem__(0, 7),
        lambda g: g["places"][0].__setitem__(1, -1),
        lambda g: g.update(varying=3),
    ],
)
def test_a_damaged_automaton_is_refused(model, tmp_path, damage):
    model.save(path := tmp_path / "m.safetensors")
    with path.open("rb") as file, MODEL.reading(file, "m") as (_, header, tensors):
        damage(header["grammar"])
    path.write_bytes(MODEL.dumps(header, tensors))
    with pytest.raises(rulelang.RulelangError, match="is damaged"):
        rulelang.load(path)


def test_a_blur_leaves_out_the_labels_near_a_run_s_ends():
    theory = rulelang.parse(
        "input s : {A}. class sea = S. class land = L. class ice = I. blur land 2."
        "record --> (sea | land | ice)+."
    )
    given = ["SSSSSLLLLLLSLLL", "LLLLLSSSSSIIIII", "SSSSS?LLLLL"]
    data = table({"sequence": ["A" * len(each) for each in given], "labels": given})
    batch, labels = labelled(theory, data)
    usable, misfits = usable_labels(theory.program, batch, labels, 1)
    kept = "SSS????LL??S?LL" + "LLL????SSSIIIII" + "SSSSS???LLL"
    assert ("".join("SLI?"[code] for code in usable), misfits) == (kept, [])
    with pytest.raises(rulelang.TheoryError, match="only a theory with a grammar"):
        rulelang.parse("input s : {A}. class land = L. land :- A. blur land 2.")
