import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from small_tasks import FLAWED, HEADER, TRUTH, labelled_rows, records, sequences, write

import rulelang
from rulelang.cli import main
from rulelang.data import bind, observed
from rulelang.errors import DataError, RulelangError
from rulelang.learning.network import training
from rulelang.learning.network.ensemble import train, tuning_splits, vocabularies
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.network import Network
from rulelang.learning.network.settings import Design, Schedule
from rulelang.results.prediction import Prediction

QUICK = {"epochs": 2, "members": 2}


@pytest.fixture(scope="module")
def theory():
    return rulelang.parse(FLAWED, name="flawed.rules")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return records(tmp_path_factory.mktemp("train"), labelled_rows(80))


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return records(tmp_path_factory.mktemp("test"), labelled_rows(30, seed=1))


@pytest.fixture(scope="module")
def model(theory, data):
    return theory.refine(data, members=2)


def test_refining_mends_a_flawed_theory(theory, model, fresh):
    assert theory.predict(fresh).score().accuracy < 0.8
    assert model.predict(fresh).score().accuracy > 0.97


@pytest.mark.parametrize("method", ["fskbann", "ann", "no-rules"])
def test_the_other_methods_learn(theory, data, fresh, method):
    model = theory.refine(data, method=method, members=1)
    assert model.predict(fresh).score().accuracy > 0.85
    assert bool(model.ensemble.network.choices.size) == (method == "fskbann")


def test_the_papers_network_has_a_window_of_13_and_28_hidden_units(theory, data):
    network = theory.refine(data, method="ann", epochs=1).ensemble.network
    assert (len(network.symbol_taps), network.shapes["output"]) == (13, (28, 2))


def test_a_seed_gives_the_same_file_at_any_thread_count(theory, data):
    one, two, other = (
        theory.refine(data, seed=seed, threads=threads, **QUICK).to_bytes()
        for seed, threads in ((3, 1), (3, 2), (4, 1))
    )
    assert one == two != other


def test_prediction_never_reads_the_observed_labels(model, fresh):
    blind = model.predict(replace(fresh, labels=None))
    assert np.array_equal(blind.probabilities, model.predict(fresh).probabilities)
    assert np.allclose(blind.probabilities.sum(axis=1), 1, atol=1e-5)


def test_a_records_labels_do_not_depend_on_its_neighbours_or_its_blocks(model):
    texts = ["", *sequences(2, 50), "A", *sequences(1, 9000)]
    batch = bind(texts, model.program.inputs)
    whole = model.predict(batch, threads=2)
    alone = np.concatenate([model.predict([text]).probabilities for text in texts])
    head, rest = batch.cut(3000)
    streamed = Prediction.concat(list(model.predict_blocks([head, *rest.cut(10)])))
    assert np.allclose(whole.probabilities, alone, atol=1e-5)
    assert np.allclose(whole.probabilities, streamed.probabilities, atol=1e-5)
    assert streamed.offsets.tolist() == batch.offsets.tolist()


def test_a_model_survives_a_file_and_a_pickle(model, fresh, tmp_path):
    model.save(tmp_path / "m.safetensors")
    expected = model.predict(fresh).probabilities
    for again in (rulelang.load(tmp_path / "m.safetensors"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(again.predict(fresh).probabilities, expected)
        assert again.theory.text == FLAWED
        assert again.training["schedule"]["members"] == 2


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("ABCD", "????"), ("DCBA", "????")], "no labels"),
        ([("ABCD", "XXOO"), ("DCBA", "XOZO")], "position 3.*Z"),
        ([("ABCD", "XXYY"), ("DCBA", "XYXY")], "every label .* `on`"),
        ([("A", "X"), ("A", "O")], "too few records"),
    ],
)
def test_data_that_cannot_teach_are_refused(theory, tmp_path, rows, message):
    with pytest.raises(DataError, match=message):
        theory.refine(records(tmp_path, rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 1e9}, "diverged"),
        ({"rate": 1.5, "epochs": 2}, "diverged"),
        ({"rate": float("nan")}, "`rate` must be"),
        ({"epochs": 0}, "`epochs` must be"),
        ({"method": "fskban"}, "did you mean `fskbann`"),
        ({"class_weights": {"of": 2}}, "did you mean `off`"),
    ],
)
def test_bad_options_are_refused(theory, data, options, message):
    with pytest.raises(RulelangError, match=message):
        theory.refine(data, **options)


def test_a_theory_with_no_classes_cannot_be_refined(data):
    with pytest.raises(RulelangError, match="no classes"):
        rulelang.parse("input s : {A, B, C, D}. p :- A@0.").refine(data)


def test_a_class_weight_shifts_labels_toward_that_class(theory, data, fresh):
    light, heavy = (theory.refine(data, class_weights={"on": w}, **QUICK) for w in (0.1, 10))
    assert (heavy.predict(fresh).codes == 0).sum() > (light.predict(fresh).codes == 0).sum() + 100


@pytest.fixture
def interrupted(monkeypatch):
    """Ctrl-C comes once an epoch has been judged."""
    wait, judge, judged = training.wait, training.Trainer.judge, []

    def waiting(jobs, timeout):
        if len(judged) > 2:
            raise KeyboardInterrupt
        return wait(jobs, 0.01)

    monkeypatch.setattr(training, "wait", waiting)
    monkeypatch.setattr(training.Trainer, "judge", lambda *a: judged.append(1) or judge(*a))


def test_ctrl_c_keeps_the_best_model_so_far(interrupted, tmp_path):
    (tmp_path / "t.rules").write_text(FLAWED)
    paths = [tmp_path / "t.rules", write(tmp_path / "d.csv", labelled_rows(60))]
    output = tmp_path / "m.safetensors"
    arguments = ["refine", *map(str, paths), "-o", str(output), "--epochs=5000", "--threads=1"]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 130 and "best so far" in result.stderr
    assert rulelang.load(output).training["interrupted"]


def test_the_commands_train_and_use_a_model_and_a_failure_leaves_it_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.rules").write_text(FLAWED)
    write(tmp_path / "d.csv", labelled_rows(20))

    def run(line):
        return CliRunner().invoke(main, line.split())

    refine = "refine t.rules d.csv --epochs 2 -o m"
    assert run(refine + ".safetensors --class-weights balanced").exit_code == 0
    saved = (tmp_path / "m.safetensors").read_bytes()
    assert json.loads(run("score m.safetensors --on d.csv --json").stdout)[0]["positions"] == 800
    assert len(run("eval m.safetensors --sequence ABCD --format tsv").stdout.splitlines()) == 5
    failed = run(refine + ".safetensors --rate 1e9")
    assert failed.exit_code == 2 and "diverged" in failed.stderr
    assert (tmp_path / "m.safetensors").read_bytes() == saved
    assert "m.safetensors" in run(refine).stderr


def test_a_threshold_in_lux_is_found_from_one_long_record():
    text = "input light : number. class on = 1. class off = 0. default off. const lit = 150."
    theory = rulelang.parse(text + "on :- light > lit.")
    light = np.random.default_rng(0).uniform(0, 800, 3000).round(1)
    data = bind({"light": light, "y": (light > 400).astype(int)}, theory.program.inputs, label="y")
    assert theory.refine(data, members=1).predict(data).score().accuracy > 0.97

    schedule = Schedule(batch=100, piece=100, rate=0.05, sharpness=(1, 20), tuning_folds=0)
    targets = observed(data, theory.program)
    ensemble = train(theory.program, data, targets, Design(gates="logic"), schedule)
    written, trained = rulelang.Model(theory, ensemble, "").rule_weights()["lit"]
    assert (written, trained) == (150, pytest.approx(400, abs=5))


def splits_of(theory, batch, schedule):
    network = Network(theory.program, Design(), vocabularies(theory.program, batch))
    examples = Examples(network, batch, observed(batch, theory.program), schedule.piece)
    return tuning_splits(examples, batch, schedule, np.random.default_rng(0))


def test_tuning_splits_keep_copies_together_and_cut_a_long_record_in_blocks(theory, tmp_path):
    twice = records(tmp_path, labelled_rows(20) * 2)
    for trained, held in splits_of(theory, twice, Schedule(members=3)):
        assert len(held) == 8 and not set(trained % 20) & set(held % 20)
    long = records(tmp_path, labelled_rows(1, 2000))
    for _, held in splits_of(theory, long, Schedule(members=3, piece=50)):
        assert np.diff(held).tolist() == [1] * 7


def test_the_pull_holds_the_rules_near_what_was_written(data):
    theory = rulelang.parse(HEADER + "table f = {A: 1, D: 2}. on :- f(s@0) + f(s@-1) > 1.5.")
    free, held = (theory.refine(data, pull=pull, members=1).rule_weights() for pull in (0, 100))
    assert (
        np.abs(np.diff(list(held.values()))).sum() < np.abs(np.diff(list(free.values()))).sum() / 5
    )


def test_an_anchored_theory_learns_one_label_a_record(tmp_path):
    text = "input s : dna. anchor 4. class yes = yes. class no = no. default no. yes :- A@-1, G@2."
    theory, random = rulelang.parse(text), np.random.default_rng(0)
    texts = ["".join(random.choice(list("ACGT"), 8)) for _ in range(200)]
    rows = [(text, "yes" if text[2] == "A" else "no") for text in texts]
    data = rulelang.read(write(tmp_path / "d.csv", rows), theory=theory)
    model = theory.refine(data.records(0, 150), members=1)
    assert model.predict(data.records(150, 200)).score().accuracy == 1
    assert model.influence("CCACCCCC", 3).inputs[0].position == 2


@pytest.mark.parametrize("rules", ["yes :- A@0.", "yes ::- A@0, G@1.", "", "yes :- A@0, G@1."])
def test_few_records_can_overrule_rules_that_have_no_weights(tmp_path, rules):
    header = "input s : dna. anchor 2. class yes = yes. class no = no. default no. "
    theory, random = rulelang.parse(header + rules), np.random.default_rng(0)
    texts = ["".join(random.choice(list("ACGT"), 4)) for _ in range(100)]
    rows = [(text, "yes" if text[1] in "AC" else "no") for text in texts]
    data = rulelang.read(write(tmp_path / "d.csv", rows), theory=theory)
    assert theory.refine(data, members=1).predict(data).score().accuracy > 0.95


def test_influence_names_the_symbols_and_the_rules_that_decided(data):
    found = rulelang.parse(TRUTH).refine(data, members=1).influence("CDCDCABCDCDC", 5)
    assert (found.label, found.rival) == (0, 1)
    assert {each.position for each in found.inputs[:2]} == {5, 6}
    assert found.verdict > 0
    rule = next(each for each in found.rules if each.feature.kind == "rule")
    assert rule.feature.name == "on" and rule.feature.span.text in TRUTH


def test_one_short_record_is_too_few(theory, tmp_path):
    with pytest.raises(DataError, match="too few records"):
        theory.refine(records(tmp_path, [("ABDC", "XXOO")]))
