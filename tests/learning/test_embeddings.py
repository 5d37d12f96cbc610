"""The real path, with the smallest ESM-2. It is skipped where the extra `embed` is missing."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from vector_tasks import THEORY, written

import rulelang
from rulelang.cli import main
from rulelang.errors import RulelangError
from rulelang.learning.features import Embedder, checkpoint, store
from rulelang.learning.features.embedder import pieces

real = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("huggingface_hub")), reason="needs the extra `embed`"
)
CRAMBIN = "TTCCPSIVARSNFNVCRLPGTPEAICATYTGCIIIPGATCPGDYAN"
theory = rulelang.parse(THEORY)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RULELANG_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def small():
    return checkpoint.find("8M")


@pytest.fixture
def copied(small, tmp_path):
    return shutil.copytree(small.weights[0].parent, tmp_path / "esm")


def run(line, code=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@given(st.integers(1, 5000), st.integers(8, 1022))
def test_pieces_keep_each_position_once_and_away_from_the_cuts(length, context):
    kept = []
    for read, keep in pieces(length, context):
        assert read.stop - read.start == min(length, context)
        kept += range(length)[read][keep]
        assert not read.start or keep.start >= context // 8
        assert read.stop == length or context - keep.stop >= context // 8
    assert kept == list(range(length))


@real
def test_the_vectors_are_those_of_transformers(small):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    from rulelang.learning.features.esm import Esm

    folder, sequence = small.weights[0].parent, CRAMBIN + "XUB"
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(sequence, return_tensors="pt")
    with torch.no_grad():
        theirs = transformers.EsmModel.from_pretrained(folder)(**tokens).last_hidden_state
    theirs = theirs[0, 1:-1].numpy()
    assert np.allclose(Esm(small, exact=True)(sequence), theirs, atol=1e-3)
    assert (Esm(small)(sequence) - theirs).std() < 0.15 * (theirs - theirs.mean(axis=0)).std()


@real
def test_a_sequence_does_not_depend_on_its_neighbours_or_the_threads(copied):
    embedder = Embedder(str(copied))
    (alone,) = embedder([CRAMBIN], threads=1)
    run("cache --clear")
    among = embedder(["MK*J" * 20, "", CRAMBIN.lower(), "M", CRAMBIN], threads=3)
    assert [len(each) for each in among] == [80, 0, 46, 1, 46]
    assert np.array_equal(among[2], alone)
    assert np.array_equal(among[4], alone)


@real
def test_a_long_sequence_goes_in_pieces(copied):
    config = json.loads((copied / "config.json").read_text())
    (copied / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 36}))
    whole, first, last = Embedder(str(copied))([CRAMBIN, CRAMBIN[:32], CRAMBIN[-32:]])
    assert np.array_equal(whole, np.concatenate([first[:23], last[-23:]]))


@real
def test_an_interrupted_run_resumes_and_a_damaged_file_is_made_again(copied):
    embedder, sequences, told = Embedder(str(copied)), [CRAMBIN, CRAMBIN[:9], CRAMBIN[:20]], []

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embedder.each(sequences[:2], interrupt, threads=1)
    embedder.each(sequences, lambda *_: None, progress=lambda *said: told.append(said))
    assert told[-1] in [(20, 20), (29, 29)]
    before = embedder(sequences)
    for size, file in zip((0, 50, 500), store.store_folder().glob("*/*/*.npy"), strict=True):
        file.write_bytes(file.read_bytes()[:size])
    assert all(map(np.array_equal, embedder(sequences), before))


@real
def test_from_refine_to_eval(tmp_path, copied, small):
    (tmp_path / "t.rules").write_text(THEORY)
    batch, _ = written(tmp_path, "train", count=6)
    run("refine t.rules train.csv --embed 8M -o m.safetensors --members 1 --epochs 3")
    needs = rulelang.load("m.safetensors").training["features"]["embed"]
    assert (needs["model"], needs["revision"]) == (checkpoint.SIZES["8M"], small.revision)
    assert f"esm2_t6_8M_UR50D ({small.revision[:7]}): 6 sequences" in run("cache")

    labels = run(f"eval m.safetensors --sequence {CRAMBIN} -f fasta")
    assert len(labels.split()[-1]) == len(CRAMBIN)
    assert "the features" in run(f"explain m.safetensors --sequence {CRAMBIN} --position 9")
    code = (
        f"import rulelang, sys; rulelang.load('m.safetensors').predict('{CRAMBIN}'); "
        "sys.exit(len({'torch', 'huggingface_hub'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

    assert "no embeddings of 35M" in run("cache --clear 35M", 2)
    assert run("cache --clear 8M").startswith("cleared facebook/")
    assert run("cache").startswith("no embeddings")
    assert run(f"eval m.safetensors --sequence {CRAMBIN} -f fasta --embed esm") == labels

    both = theory.refine(batch, features="train.npz", embed=copied, members=1, epochs=1)
    assert both.ensemble.network.design.vectors == 4 + 320
    assert len(both.predict(batch, features="train.npz")) == 6
    both.save("both.safetensors")
    with (copied / "model.safetensors").open("r+b") as file:
        file.seek(-8, 2)
        file.write(b"12345678")
    assert "has other weights" in run("eval m.safetensors --sequence MKV --embed esm", 2)
    with pytest.raises(RulelangError, match="has changed since"):
        rulelang.load("both.safetensors").predict("MKV", features=[np.ones((3, 4))])


@real
def test_only_esm2_in_safetensors_is_loaded(copied):
    weights, config = copied / "model.safetensors", copied / "config.json"
    dna = rulelang.parse("input b : dna. class a = H. class c = C. a :- A.")
    with pytest.raises(RulelangError, match="one `protein` input"):
        dna.refine({"b": list("ACGT"), "label": list("HHCC")}, embed=copied)
    weights.write_bytes(weights.read_bytes()[:100_000])
    with pytest.raises(RulelangError, match="cannot be run as ESM-2"):
        Embedder(str(copied))(["MKV"])
    weights.rename(copied / "pytorch_model.bin")
    with pytest.raises(RulelangError, match=r"has no model\.safetensors"):
        Embedder(str(copied))
    config.write_text(config.read_text().replace("rotary", "absolute"))
    with pytest.raises(RulelangError, match="another architecture"):
        Embedder(str(copied))


@real
def test_a_model_that_cannot_be_downloaded(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route to the Hub")

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.raises(RulelangError, match=r"150M_UR50D could not be downloaded: no route"):
        Embedder()


def test_what_is_missing_is_named(monkeypatch):
    with pytest.raises(RulelangError, match=r"there is no folder esm: .* 35M"):
        Embedder("esm")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(RulelangError, match=r"pip install 'rulelang\[embed\]'"):
        Embedder("8M")


@real
@pytest.mark.parametrize("keeps_rates", [True, False])
def test_a_model_saved_by_transformers_has_its_own_rotary_rates(keeps_rates, small, tmp_path):
    transformers, torch = pytest.importorskip("transformers", "5"), pytest.importorskip("torch")
    from safetensors.torch import load_file, save_file

    from rulelang.learning.features.esm import Esm

    original = small.weights[0].parent
    config = transformers.EsmConfig.from_pretrained(original, num_hidden_layers=1, rope_theta=50.0)
    config.initializer_range = 0.1
    torch.manual_seed(0)
    (model := transformers.EsmModel(config).eval()).save_pretrained(tmp_path)
    shutil.copy(original / "vocab.txt", tmp_path)
    if keeps_rates:
        config.rope_theta = 10_000.0
        config.save_pretrained(tmp_path)
    else:
        tensors = load_file(weights := tmp_path / "model.safetensors")
        save_file({k: v.clone() for k, v in tensors.items() if "inv_freq" not in k}, weights)
    tokens = transformers.AutoTokenizer.from_pretrained(original)(CRAMBIN, return_tensors="pt")
    with torch.no_grad():
        theirs = model(**tokens).last_hidden_state[0, 1:-1].numpy()
    ours = Esm(checkpoint.find(str(tmp_path)), exact=True)(CRAMBIN)
    assert np.allclose(ours, theirs, atol=1e-3)


@real
def test_another_rope_theta_is_another_model(small, copied):
    config = json.loads((path := copied / "config.json").read_text())
    for theta in (10_000, 500):
        path.write_text(json.dumps(config | {"rope_theta": theta}))
        assert (checkpoint.find(str(copied)).digest == small.digest) == (theta == 10_000)
