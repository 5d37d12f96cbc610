import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from vector_tasks import THEORY, written

import rulelang
from rulelang.cli import main
from rulelang.errors import RulelangError

theory = rulelang.parse(THEORY)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    batch, arrays = written(tmp_path_factory.mktemp("then"), "train")
    model = theory.refine(batch, features=arrays, members=1, epochs=10, rate=0.02)
    return model.with_features(arrays), batch


def test_the_theory_reads_the_probabilities_and_the_inputs(trained):
    model, batch = trained
    second = rulelang.parse(
        "input aa : protein. input p-sheet : number. value p = p-sheet. sure :- p > 0.5, not P."
    )
    result = model.then(second).predict(batch, show=["p", "sure"])
    chances = model.predict(batch).probabilities[:, 1]
    prolines = np.array(batch.columns["residue"].tolist()) == "P"
    assert np.allclose(result["p"], chances, atol=1e-6)
    assert np.array_equal(result["sure"], (chances > 0.5) & ~prolines)


def test_the_bundled_theory_leaves_no_short_span_however_the_stream_is_cut(trained):
    model, batch = trained
    short = re.compile("(?<!H)H{1,2}(?!H)|(?<!E)E(?!E)")
    chained = model.then("tidy_structure")
    result = chained.predict(batch)
    assert any(map(short.search, model.predict(batch).labels))
    assert not any(map(short.search, result.labels))
    assert set("".join(result.labels)) == set("HEC")
    parts = chained.predict_blocks(batch.cut(batch.positions - 4))
    assert rulelang.Prediction.concat(list(parts)).labels == result.labels


def test_a_theory_in_first_place_is_certain():
    assert theory.predict("AAAGAAAAVKVV").labels == ["HHCCHHHCECEE"]
    assert theory.then("tidy_structure").predict("AAAGAAAAVKVV").labels == ["CCCCHHHCCCEE"]


def test_set_reaches_the_second_theory(tmp_path):
    model = Path(__file__).parent.parent / "stored" / "state-1.safetensors"
    first = rulelang.load(model).program.classes[0].name
    (path := tmp_path / "sure.rules").write_text(
        f"input p-{first} : number. class yes = Y. class no = N. const least = 2.\n"
        f"yes :- p-{first} >= least."
    )
    words = ["eval", str(model), "--sequence", "AAG", "--then", str(path), "-ffasta"]
    assert CliRunner().invoke(main, words).stdout == ">1\nNNN\n"
    assert CliRunner().invoke(main, [*words, "--set", "least=0"]).stdout == ">1\nYYY\n"


def test_with_an_anchor():
    first = rulelang.parse("input b : dna. anchor 2. class yes. class no. yes :- A.")
    text = "input b : dna. input p-yes : number. class yes. class no. yes :- p-yes > 0.5, not T@1."
    chained = first.then(rulelang.parse(f"{text} anchor 2."))
    assert chained.predict(["CAC", "CAT", "CCCC"]).labels == ["yes", "no", "no"]
    with pytest.raises(RulelangError, match=r"needs the line `anchor 2\.`"):
        first.then(rulelang.parse(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input p-helx : number. p :- p-helx > 0.", "did you mean `p-helix`"),
        ("input residue : dna. p :- A.", "another kind"),
        ("input residue : protein. p :- A.", "reads no probability .* `input p-helix : number.`"),
    ],
)
def test_a_theory_that_does_not_fit(text, message):
    with pytest.raises(RulelangError, match=message):
        theory.then(rulelang.parse(text))
