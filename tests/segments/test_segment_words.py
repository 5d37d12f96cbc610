"""From labels and a vocabulary to the word-document matrix."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rulelang
from rulelang.cli import main
from rulelang.segments import Vocabulary, documents, fit

EXAMPLES = Path(__file__).parents[2] / "examples"
PROTEIN = "input residue : protein.\n"
LETTERS = "ACDEFGHIKLMNPQRSTVWY"
FIGURE_8 = {
    "sequence": ["PKPPVKFNRRIFLLNTQNVINGYVKWAINDVSLALPPTPYLGAMKYNLLH"],
    "labels": ["____SS_SEEEEEEEEEEEETTEEEEEETTEEE___SS_HHHHHHTT_TT"],
}
TABLE_1 = """
    A 000100110  C 000000000  D 000010000  E 000000000  F 110000000  G 001000010  H 000000001
    I 020100000  K 200100010  L 020001111  M 000000010  N 121010002  P 300000300  Q 010000000
    R 020000000  S 000001000  T 010000100  V 110101000  W 000100000  Y 000100011
"""


def labelled(folder, sequence, labels):
    (folder / "one.csv").write_text(f"sequence,labels\n{sequence},{labels}\n")
    return rulelang.read(folder / "one.csv")


@pytest.fixture
def figure_8(folder):
    return labelled(folder, FIGURE_8["sequence"][0], FIGURE_8["labels"][0])


def test_figure_8_gives_its_nine_segments_and_table_1_but_for_one_slip(figure_8):
    fitted = fit("amino_acids", figure_8, method="vsm")
    nine = "PKPPVKFN RRIFLLNTQNVI NG YVKWAI ND VSL ALPPTP YLGAMK YNLLH"
    assert " ".join(fitted.known.texts()) == nine
    assert "".join("HEC"[code] for code in fitted.known.classes) == "CECECECHC"
    printed = np.array([list(map(int, row)) for row in TABLE_1.split()[1::2]])
    slips = {
        (LETTERS[word], int(segment) + 1): (printed[word, segment], fitted.counts[segment, word])
        for word, segment in np.argwhere(printed != fitted.counts.T)
    }
    assert slips == {("L", 9): (1, 2), ("N", 9): (2, 1)}  # YNLLH has two L and one N.


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("amino_acids", 20),
        ("amino_acid_types", 6),
        ("chemical_groups", 18),
        ("hydrophobic_polar", 2),
    ],
)
def test_a_bundled_vocabulary_passes_its_own_tests(name, size):
    vocabulary = Vocabulary(name)
    assert len(vocabulary.words) == size and not vocabulary.theory.warnings
    assert vocabulary.theory.program.tests and vocabulary.theory.program.properties
    result = CliRunner().invoke(main, ["test", name, "--examples", "20"])
    assert result.exit_code == 0, result.output


def test_lysine_and_asparagine_are_the_groups_of_figure_7():
    vocabulary = Vocabulary("chemical_groups")
    lysine, asparagine, glycine = (
        {word: count for word, count in zip(vocabulary.words, row, strict=True) if count}
        for row in vocabulary.spell(("K", "N", "G"))
    )
    assert lysine == {"ch2": 4, "nh3-plus": 1} and glycine == {}
    assert asparagine == {"ch2": 1, "carbonyl": 1, "nh2": 1}


@pytest.mark.parametrize("records", [3, 1500], ids=["reference", "native"])
def test_every_kind_of_word_is_counted_inside_the_segment_alone(folder, records):
    theory = rulelang.parse(
        PROTEIN + "set oily = {L, V}. set helper = {A}. table charge = {K: 1, E: -1.5}.\n"
        "pair :- helper, {L, E}@1. opens :- G, pad@-1. value after = 1 / (K + 0).\n"
        "near :- any(k in -40..40: W@k)."
    )
    header, *rows = (folder / "train.csv").read_text().splitlines()
    (folder / "many.csv").write_text("\n".join([header, *(rows * 40)[:records]]))
    fitted = fit(theory, rulelang.read("many.csv"), method="vsm")
    assert fitted.words == ["oily", "charge", "pair", "opens", "after", "near"]
    expected = [
        [
            text.count("L") + text.count("V"),
            text.count("K") - 1.5 * text.count("E"),
            len(re.findall("A[LE]", text)),
            text[0] == "G",
            text.count("K"),
            len(text) * ("W" in text),
        ]
        for text in fitted.known.texts()
    ]
    assert np.array_equal(fitted.counts, expected)


def test_ngrams_multiply_counts_and_stop_at_a_segment_s_end(folder, monkeypatch):
    monkeypatch.setattr(documents, "CELLS", 2_000)
    theory = rulelang.parse(PROTEIN + "table x = {A: 2, L: 1}. set y = {L, G, P, V}.")
    meaning = {"A": {"x": 2}, "L": {"x": 1, "y": 1}} | {letter: {"y": 1} for letter in "GPV"}
    fitted = fit(theory, rulelang.read("train.csv"), method="vsm", ngrams=3)
    assert len(fitted.words) == 14
    for text, row in zip(fitted.known.texts(), fitted.counts, strict=True):
        expected = Counter()
        for word in fitted.words:
            for at in range(len(text) - len(parts := word.split()) + 1):
                found = (meaning.get(text[at + k], {}).get(w, 0) for k, w in enumerate(parts))
                expected[word] += np.prod(list(found))
        assert row.tolist() == [expected[word] for word in fitted.words]


def test_an_unlabelled_stretch_is_no_segment_and_other_labels_are_classes(folder):
    fitted = fit(rulelang.parse(PROTEIN + "set a = {A}."), labelled(folder, "AAKLAVV", "xx??xyy"))
    assert fitted.known.texts() == ["AA", "A", "VV"] and fitted.classes == ("x", "y")


def test_chunks_are_segments_and_relabelling_keeps_their_tags():
    theory = rulelang.parse(
        "input word : symbol. input pos : symbol.\n"
        'noun :- pos matches "^(NN|DT|PRP)". verb :- pos matches "^(VB|MD)". to :- pos in {IN, TO}.'
    )
    data = rulelang.read(EXAMPLES / "sentences.conll", theory=Vocabulary(theory))
    fitted = fit(theory, data, method="vsm", k=1)
    chunking = rulelang.load("chunking")
    chunks = chunking.predict(data).spans()
    assert [fitted.classes[code] for code in fitted.known.classes] == [c.name for c in chunks]
    before, after = chunking.predict(data), fitted.relabel(chunking).predict(data)
    assert [[tag[0] for tag in each] for each in after.labels] == [
        [tag[0] for tag in each] for each in before.labels
    ]
    assert [span.name for span in after.spans()] == fitted.classify(data, chunking).labels


def test_a_chunk_may_be_longer_than_any_of_its_type_in_training(folder):
    vocabulary = Vocabulary(rulelang.parse('input word : symbol. set a = {"a"}. set b = {"b"}.'))
    fitted = fit(vocabulary, {"word": ["a", "b"], "label": ["B-X", "B-Y"]}, method="vsm")
    assert fitted.score({"word": ["a", "a"], "label": ["B-X", "I-X"]}).correct == 1


def test_number_inputs_and_anchors(folder):
    theory = rulelang.parse(
        "input light : number. class on = 1. class off = 0. bright :- light > 300. "
        "value glow = light / 1000."
    )
    rows = [f"{500 * on + step},{on}" for step in range(1, 13) for on in (0, 0, 1, 1, 1)]
    (folder / "room.csv").write_text("\n".join(["light,label", *rows]))
    data = rulelang.read("room.csv", theory=Vocabulary(theory))
    fit(theory, data, method="vsm").save("room.safetensors")
    assert rulelang.segments.load("room.safetensors").seen().correct == 24

    (folder / "whole.csv").write_text("sequence,label\nAAAT,at\nGGCA,gc\nATTA,at\nGCC,gc\n")
    theory = rulelang.parse("input base : dna. anchor 1. set weak = {W}. set strong = {S}.")
    fitted = fit(theory, rulelang.read("whole.csv", theory=Vocabulary(theory)), method="vsm", k=1)
    assert fitted.counts.tolist() == [[4, 0], [1, 3], [4, 0], [0, 3]]
    assert fitted.classify(["TTTTT", "CGCG"]).labels == ["at", "gc"]
