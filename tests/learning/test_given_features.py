import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from vector_tasks import THEORY, pssm_text, written

import rulelang
from rulelang.api.loading import FeatureSources
from rulelang.cli import main
from rulelang.data import bind
from rulelang.errors import DataError, RulelangError
from rulelang.learning.features import Supply, supply
from rulelang.learning.features.pssm import COLUMNS, read_pssm
from rulelang.learning.network.ensemble import vocabularies
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.network import GradientPass, Network
from rulelang.learning.network.settings import Design

QUICK = {"members": 1, "epochs": 20, "rate": 0.02}
theory = rulelang.parse(THEORY)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    (folder / "t.rules").write_text(THEORY)
    batch, arrays = written(folder, "train")
    theory.refine(batch, features=arrays, **QUICK).save(folder / "m.safetensors")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return rulelang.load(folder / "m.safetensors")


@pytest.fixture
def held(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return written(folder, "test", seed=1, count=6)


def run(line, code=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_a_model_learns_what_only_the_features_tell(model, held):
    batch, arrays = held
    assert model.predict(batch, features=arrays).score().accuracy > 0.95
    assert theory.predict(batch).score().accuracy < 0.5


def test_every_kind_of_source_gives_the_same(model, held):
    batch, arrays = held
    with h5py.File("test.h5", "w") as file:
        for name, rows in arrays.items():
            file[name] = rows.astype(np.float64)
    listed = list(arrays.values())
    expected = model.predict(batch, features=arrays).probabilities
    for source in ("test.npz", "test.h5", listed, np.concatenate(listed)):
        assert np.array_equal(model.predict(batch, features=source).probabilities, expected)
    copied = pickle.loads(pickle.dumps(model)).with_features("test.npz")
    assert np.array_equal(copied.predict(batch).probabilities, expected)


def test_a_record_does_not_depend_on_its_neighbours_or_on_the_parts(model, held, monkeypatch):
    batch, arrays = held
    model = model.with_features(arrays)
    whole = model.predict(batch).probabilities
    alone = [model.predict(batch.take([k])).probabilities for k in range(len(batch))]
    assert np.array_equal(np.concatenate(alone), whole)
    monkeypatch.setattr(supply, "_PART", 50)
    parts = list(model.predict_blocks(batch.cut(batch.positions - 5)))
    assert len(parts) > 2
    assert np.array_equal(np.concatenate([part.probabilities for part in parts]), whole)


def test_rows_on_disk_train_the_same_model(folder, model, tmp_path, monkeypatch):
    monkeypatch.setenv("RULELANG_CACHE", str(tmp_path))
    monkeypatch.setattr(supply, "HELD", 100)
    batch, arrays = written(folder, "train")
    assert isinstance(Supply.of(arrays, None).rows(batch), np.memmap)
    assert theory.refine(batch, features=arrays, **QUICK).to_bytes() == model.to_bytes()
    assert not list(tmp_path.glob("tmp*"))


def test_a_new_model_does_not_reuse_the_training_features(held):
    batch, arrays = held
    model = theory.refine(batch, features=list(arrays.values()), members=1, epochs=1)
    with pytest.raises(RulelangError, match=r"4 features for each position: .*--features"):
        model.predict(batch)


def with_cell(rows, value):
    rows = rows.astype(np.float64)
    rows[6, 2] = value
    return rows


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: None, "has no features in bad.npz: did you mean"),
        (lambda rows: rows[1:], "positions, but its features in bad.npz have the shape"),
        (lambda rows: np.pad(rows, ((1, 1), (0, 0))), "tokens that mark its start and end"),
        (lambda rows: rows.T, "transpose"),
        (lambda rows: rows[None], "a row for each position"),
        (lambda rows: rows[:, :3], "has 3 features for each position in bad.npz, but .* 4"),
        (lambda rows: with_cell(rows, np.nan), "position 7: feature 3 in bad.npz is nan"),
        (lambda rows: with_cell(rows, 1e300), r"position 7: feature 3 in bad.npz is 1e\+300"),
        (lambda rows: rows.astype(str), "not an array of numbers"),
        (lambda rows: rows.astype(object), "cannot be read"),
    ],
)
def test_bad_features_name_the_record(model, held, spoil, message):
    batch, arrays = held
    arrays["r1-2"] = spoil(arrays["r1-2"])
    np.savez("bad.npz", **{name: rows for name, rows in arrays.items() if rows is not None})
    for use in (model.predict, lambda *given, **named: theory.refine(*given, **named)):
        with pytest.raises(DataError, match=f"test.csv: record `r1-2`.*{message}"):
            use(batch, features="bad.npz")


def test_nothing_is_joined_by_order_or_by_a_shared_name(model, held, folder):
    batch, arrays = held
    np.savez("bad.npz", *arrays.values())
    with pytest.raises(DataError, match=r"has no features .* there are `arr_0`"):
        model.predict(batch, features="bad.npz")
    with pytest.raises(DataError, match="there are 5 arrays, but 6 records"):
        model.predict(batch, features=list(arrays.values())[1:])
    same = {"a": np.ones((4, 4))}
    assert len(model.predict(">a\nMKVL\n>a\nMKVL\n", features=same)) == 2
    with pytest.raises(DataError, match="`a` has the name of a different record"):
        model.predict(">a\nMKVL\n>a\nMKVA\n", features=same)


NAMED = ">sp|P69905|HBA_HUMAN alpha\nMKV\n>Q9/12-14.1 a/b\nGGA\n"


def joined(source, fasta=NAMED):
    return Supply.of(source, None).rows(bind(fasta, theory.program.inputs))[:, 0].tolist()


@pytest.mark.parametrize(
    "keys",
    [
        ("sp|P69905|HBA_HUMAN", "Q9/12-14.1"),
        ("sp|P69905|HBA_HUMAN alpha", "Q9_12-14_1 a_b"),
        ("P69905", "Q9_12-14_1"),
        ("sp_P69905_HBA_HUMAN", "Q9_12-14.1"),
    ],
)
def test_names_as_other_tools_write_them(tmp_path, keys):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        for k, key in enumerate(keys):
            file[key] = np.full((3, 2), k, np.float16)
    assert joined(tmp_path / "f.h5") == [0, 0, 0, 1, 1, 1]


def test_two_records_never_share_an_array_by_its_spelling():
    with pytest.raises(DataError, match=r"`a/1` has the name .*both are written `a_1`"):
        joined({"a_1": np.ones(2)}, ">a_1\nMK\n>a/1\nGG\n")


def test_bio_embeddings_counts_are_not_names(tmp_path):
    with h5py.File(path := tmp_path / "f.h5", "w") as file:
        for k, name in enumerate([np.bytes_("Q9/12-14.1"), "sp|P69905|HBA_HUMAN", "x", "x"]):
            file.create_dataset(str(k), data=np.full((3, 2), k)).attrs["original_id"] = name
    assert joined(path) == [1, 1, 1, 0, 0, 0]
    for data, message in {"MKV": "`1` has no features", ">x\nMKV\n": "2 datasets"}.items():
        with pytest.raises(DataError, match=message):
            joined(path, data)


def test_arrays_as_people_have_them(model):
    assert joined({7: np.ones(2)}, ">7\nMK\n") == [1, 1]
    with pytest.raises(DataError, match=r"position 1: feature 1 .* is nan"):
        model.predict("MK", features=np.ma.masked_all((2, 4)))
    with pytest.raises(RulelangError, match="give features as a path"):
        model.predict("MK", features=3)
    with pytest.raises(DataError, match="not one vector for the whole record"):
        model.predict(">a\nMK\n", features={"a": np.ones(1024)})


def test_a_pickle_keeps_the_features(model, held, tmp_path, monkeypatch):
    batch, arrays = held
    models = [model.with_features(each) for each in (arrays, "test.npz", np.load("test.npz"))]
    monkeypatch.chdir(tmp_path)
    for each in models:
        copied = pickle.loads(pickle.dumps(each.then("tidy_structure")))
        assert copied.predict(batch).labels == each.then("tidy_structure").predict(batch).labels


def test_a_theory_after_a_model_explains_itself(model, held):
    batch, arrays = held
    found = model.with_features(arrays).then("tidy_structure").explain(batch, "r1-2", 5)
    chance = model.predict(batch, features=arrays).probabilities[batch.offsets[2] + 4, 0]
    assert (found.record, found.position) == ("r1-2", 5)
    assert float(found.inputs["p-helix"]) == pytest.approx(chance, abs=1e-6)


def test_files_that_hold_no_features(model, held, folder):
    (folder / "cut.npz").write_bytes((folder / "test.npz").read_bytes()[:300])
    (folder / "cut.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    for path, message in {"cut.npz": "cut off", "cut.h5": "cut off", "test.csv": "NPZ"}.items():
        with pytest.raises(DataError, match=message):
            model.with_features(path)


@pytest.mark.parametrize(("cell", "ends"), [(4, "\n"), (3, "\r\n")])
def test_a_profile_is_read_by_its_header(tmp_path, cell, ends):
    scores = np.random.default_rng(0).integers(-12, 12, (5, 20))
    text = pssm_text("MKVLA", scores[:, ::-1], COLUMNS[::-1], cell)
    (tmp_path / "p").write_bytes(text.replace("\n", ends).encode())
    found, residues = read_pssm(tmp_path / "p")
    assert (found.tolist(), residues) == (scores.tolist(), "MKVLA")


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="pipes have no path here")
def test_a_pipe_is_not_called_damaged(model):
    ends = os.pipe()
    with open(ends[0]), open(ends[1], "w"), pytest.raises(DataError, match="is a pipe"):
        model.with_features(f"/dev/fd/{ends[0]}")


def test_a_folder_of_profiles(tmp_path):
    scores = np.arange(160).reshape(8, 20) % 9
    (tmp_path / "1abc.A.fasta.pssm").write_text(text := pssm_text("MKXL", scores[:4]))
    (tmp_path / "1abc.A.fasta").write_text(">1abc.A\nMKVL\n")
    (tmp_path / "P1.2.txt").write_text(pssm_text("GGGG", scores[4:]))
    (tmp_path / "cut.pssm").write_text(text[: text.index("    3 X") + 30])
    (tmp_path / "other.pssm").write_text("PssmWithParameters ::= {")

    def rows(fasta):
        return Supply.of(tmp_path, None).rows(bind(fasta, theory.program.inputs))

    assert rows(">1abc.A first\nMKVL\n>P1.2\nGGGG\n").tolist() == scores.tolist()
    for fasta, message in {
        ">1abc.A\nMKVA\n": "has A at position 4, .* another sequence",
        ">P1\nGGGG\n": "`P1` has no features",
        ">cut\nMKVL\n": "cut.pssm, line 6: ",
        ">other\nMKVL\n": "other.pssm is not an ASCII PSSM",
    }.items():
        with pytest.raises(DataError, match=message):
            rows(fasta)


@pytest.mark.parametrize("anchor", ["", "anchor 3."])
def test_the_gradient_of_the_vectors_weights(held, anchor):
    program, batch = rulelang.parse(THEORY + anchor).program, held[0].records(0, 2)
    design = Design(window=(-3, 1), embedding=3, activation="sigmoid", vectors=4)
    network = Network(program, design, vocabularies(program, batch), np.float64)
    random = np.random.default_rng(0)
    vectors = random.normal(size=(batch.positions, 4))
    pieces = Examples(network, batch, None, 1024, vectors).take(np.arange(2))
    run = GradientPass(network, random.normal(size=network.size))
    change = random.normal(size=run.forward(pieces).shape)
    run.backward(change)
    step = 1e-6 * random.normal(size=(20, 3))
    run.weights["vectors"] += step
    above = np.vdot(run.forward(pieces), change)
    run.weights["vectors"] -= 2 * step
    expected = (above - np.vdot(run.forward(pieces), change)) / 2
    assert np.vdot(run.gradients["vectors"], step) == pytest.approx(expected, rel=1e-4)
    assert expected


def test_an_anchor_reads_the_features_around_it():
    anchored = rulelang.parse("input b : dna. anchor 3. class yes. class no. yes :- A.")
    vectors = np.random.default_rng(0).normal(size=(300, 6, 1))
    labels = rulelang.data.Symbols.of("yes" if each[4, 0] > 0 else "no" for each in vectors)
    batch = replace(bind(["CGTACG"] * 300, anchored.program.inputs), record_labels=labels)
    letters = batch.columns["b"]
    codes = np.random.default_rng(1).permutation(letters.codes)
    batch = replace(batch, columns={"b": replace(letters, codes=codes)})
    model = anchored.refine(batch.records(0, 240), features=vectors[:240], **QUICK)
    assert model.predict(batch.records(240, 300), features=vectors[240:]).score().accuracy > 0.85


def test_the_shares_add_up_to_the_lead_and_name_the_features(model, held):
    batch, arrays = held
    found = model.with_features(arrays).influence(batch.take([0]), 5)
    lead = np.log(found.probabilities[found.label] / found.probabilities[found.rival])
    assert sum(found.shares.values()) == pytest.approx(lead, abs=1e-3)
    assert max(found.shares, key=found.shares.get) == "features"
    assert "the features" in str(model.explain(batch, "r1-0", 6, features=arrays))


def test_the_rules_get_the_share_where_the_features_are_noise(held):
    batch, arrays = held
    truth = theory.predict(batch).labels
    batch = replace(batch, labels=rulelang.data.Symbols.of("".join(truth)))
    model = theory.refine(batch, features=arrays, **QUICK).with_features(arrays)
    record = next(k for k, labels in enumerate(truth) if "E" in labels)
    shares = model.influence(batch.take([record]), truth[record].index("E")).shares
    assert shares["rules"] > 3 * abs(shares["features"])


USES = {
    "eval m.safetensors test.csv": "accuracy",
    "eval t.rules test.csv --diff m.safetensors": "differ",
    "eval m.safetensors test.csv --record r1-1 --plot p.svg": "",
    "eval m.safetensors test.csv --then tidy_structure -f fasta": ">r1-5",
    "score t.rules m.safetensors --on test.csv": "m.safetensors",
    "explain m.safetensors test.csv --record r1-1 --position 3": "where the decision came from",
    "report m.safetensors test.csv -o r.html --explain 1": "",
    "extract m.safetensors test.csv -o x.rules --max-lines 14": "x.rules: ",
}


@pytest.mark.parametrize("line", USES)
def test_each_command_takes_features_or_asks_for_them(held, line):
    assert "give this data's with --features FILE" in run(line, 2)
    assert USES[line] in run(f"{line} --features test.npz")


def test_segments_takes_the_features_of_the_model_that_finds_its_spans(held):
    run("segments amino_acids --train train.csv --method vsm -o c.safetensors")
    for line in (
        "segments amino_acids --train test.csv --method vsm",
        "segments classify c.safetensors test.csv",
        "segments counts amino_acids test.csv",
    ):
        assert "--features FILE" in run(f"{line} --spans-from m.safetensors", 2)
        assert run(f"{line} --spans-from m.safetensors --features test.npz")
        assert "for the model of --spans-from" in run(f"{line} --features test.npz", 2)


def test_training_commands(held):
    options = "--features train.npz --members 1 --epochs 20 --rate 0.02"
    run(f"refine t.rules train.csv -o again.safetensors {options}")
    (found,) = json.loads(run("score again.safetensors --on test.csv --features test.npz --json"))
    assert found["accuracy"] > 0.95
    batch = rulelang.read("train.csv", theory=theory)
    compared = rulelang.crossval(
        theory, batch, features="train.npz", folds=2, methods=["default"], **QUICK
    )
    assert compared.pooled["default"].accuracy > 0.9
    assert "record `r1-0` has no features" in run(f"crossval t.rules test.csv {options}", 2)


def test_features_that_would_be_ignored_or_lost_are_errors(held):
    assert "refined with it" in run("eval t.rules test.csv --features test.npz", 2)
    assert "refined with it" in run("eval m.safetensors test.csv --features test.npz --embed 8M", 2)
    assert "takes none" in run("refine t.rules test.csv --keep-structure -o k.rules --embed", 2)
    assert "is an input" in run("eval m.safetensors test.csv --features test.npz -o test.npz", 2)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("refine t.rules test.csv --embed", "model.safetensors"),
        ("extract m.safetensors test.csv --features", "r1-0.pssm"),
    ],
)
def test_an_output_never_replaces_a_file_in_a_folder_that_is_read(held, tmp_path, line, name):
    (tmp_path / name).write_text("precious")
    assert "is an input" in run(f"{line} {tmp_path} -o {tmp_path / name}", 2)
    assert (tmp_path / name).read_text() == "precious"


def test_given_features_import_no_pytorch(held):
    code = (
        "import rulelang, sys; "
        "rulelang.load('m.safetensors').predict(rulelang.read('test.csv'), features='test.npz'); "
        "sys.exit(len({'torch', 'huggingface_hub'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_profile_is_an_input_whatever_its_suffix(tmp_path):
    for name in ("a.txt", "b.mat", "c.pssm", "out.tsv"):
        (tmp_path / name).touch()
    found = {Path(each).name for each in FeatureSources(str(tmp_path), None).files}
    assert found == {tmp_path.name, "a.txt", "b.mat", "c.pssm"}
