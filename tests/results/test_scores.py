from collections import Counter
from fractions import Fraction
from itertools import chain, groupby

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from results_support import THREE, cut, labelled
from xopen import xopen

import rulelang
from rulelang.results.scoring import Score, Scorer, score
from rulelang.results.scoring.differences import (
    FIRST,
    NEITHER,
    SECOND,
    UNLABELLED,
    DifferenceFinder,
)

TAGS = ["O", "B-NP", "I-NP", "B-VP", "I-VP", "E-NP", "S-NP"]
CUTS = st.lists(st.integers(0, 90), max_size=30)


def tagger(tags):
    classes = "".join(f' class c{number} = "{tag}".' for number, tag in enumerate(tags))
    return rulelang.parse(f"input s : protein. default c0. {classes}")


CHUNKER = tagger(TAGS)


@st.composite
def label_pairs(draw, labels="HEC"):
    def track(options, length):
        runs = draw(st.lists(st.tuples(st.sampled_from(options), st.integers(1, 9)), max_size=12))
        flat = [label for label, count in runs for _ in range(count)]
        return (flat + [labels[0]] * length)[:length]

    lengths = draw(st.lists(st.integers(0, 40), min_size=1, max_size=4))
    observed = [track([*labels, *labels, "?"], length) for length in lengths]
    assume(any(label != "?" for record in observed for label in record))
    return observed, [track(list(labels), length) for length in lengths]


def masked(observed, predicted):
    return [
        "?" if truth == "?" else label for truth, label in zip(observed, predicted, strict=True)
    ]


def segments(labels):
    runs = groupby(enumerate(labels), lambda pair: pair[1])
    return [(label, {at for at, _ in run}) for label, run in runs if label != "?"]


def naive_sov(observed, predicted, classes="HEC"):
    above = below = 0
    for truth, labels in zip(observed, predicted, strict=True):
        for label, one in segments(truth):
            if label not in classes:
                continue
            twos = [two for of, two in segments(masked(truth, labels)) if of == label and one & two]
            below += len(one) * max(len(twos), 1)
            for two in twos:
                minov, maxov = len(one & two), len(one | two)
                delta = min(maxov - minov, minov, len(one) // 2, len(two) // 2)
                above += Fraction(len(one) * (minov + delta), maxov)
    return float(above / below) if below else 0.0


@pytest.mark.parametrize(
    ("predicted", "sov"),
    [
        ("CHCHCHCHCHCC", 0.125),
        ("CHHHCHHHCHHC", 0.406),
        ("CHHCCHHHHHCC", 0.523),
        ("CCCHHHHCCCCC", 0.544),
        ("CCCHHHHHCCCC", 0.632),
        ("CCCHHHHHHCCC", 0.806),
        ("CCCHHHHHHHCC", 0.903),
        ("CCCHHHHHHHHC", 0.944),
    ],
)
def test_the_published_sov_examples(predicted, sov):
    """Liu and Wang 2018, Table 1."""
    assert labelled(["CHHHHHHHHHHC"], [predicted]).score().sov == pytest.approx(sov, abs=0.0005)


@given(label_pairs(), CUTS)
def test_sov_is_the_naive_one_however_the_stream_is_cut(pair, places):
    result = labelled(*pair)
    whole = result.score()
    assert whole.sov == pytest.approx(naive_sov(*pair))
    assert whole.classes["sheet"].sov == pytest.approx(naive_sov(*pair, "E"))
    assert score(cut(result, places)).to_dict() == whole.to_dict()


@pytest.mark.parametrize("swapped", [False, True])
def test_one_long_segment_over_many_short_ones_takes_little_memory(swapped):
    pair = [["H" * 3000], ["HHCHCHHHEE" * 300]][:: -1 if swapped else 1]
    scorer = Scorer(THREE.program)
    for block in labelled(*pair).pieces(97):
        scorer.add(block)
        assert scorer._overlaps._waiting.shape[1] <= 5
    assert scorer.result().sov == pytest.approx(naive_sov(*pair))


def test_a_record_may_end_with_an_empty_piece():
    result = labelled(["HHCC", "CCE"], ["HCCC", "CEE"])
    head, tail = result.records(0, 1).batch.cut(4)
    pieces = [
        rulelang.Prediction(THREE.program, head, result.codes[:4]),
        rulelang.Prediction(THREE.program, tail, result.codes[:0]),
        result.records(1, 2),
    ]
    assert score(pieces).to_dict() == result.score().to_dict()


@given(label_pairs())
def test_class_figures_follow_their_definitions(pair):
    found = labelled(*pair).score()
    flat = np.array([[label for record in side for label in record] for side in pair])
    truth, labels = flat[:, flat[0] != "?"]
    assert found.positions == len(truth)
    assert found.accuracy == pytest.approx((truth == labels).mean())
    assert found.baseline == pytest.approx(max(Counter(truth).values()) / len(truth))
    for letter, each in zip("HEC", found.classes.values(), strict=True):
        real, said = truth == letter, labels == letter
        assert each.precision == pytest.approx(real[said].mean() if said.any() else 0)
        assert each.recall == pytest.approx(said[real].mean() if real.any() else 0)
        varies = real.std() and said.std()
        assert each.mcc == pytest.approx(np.corrcoef(real, said)[0, 1] if varies else 0, abs=1e-9)


def test_correlation_does_not_overflow():
    huge = Score(("a", "b"), np.array([[3, 1], [1, 3]]) * 10**12)
    assert huge.classes["a"].mcc == pytest.approx(0.5)


def naive_chunks(records):
    chunks = []
    for number, tags in enumerate(records):
        before = "O"
        for at, tag in enumerate("O" if tag == "?" else tag for tag in tags):
            if tag != "O":
                if tag[0] in "BS" or before[0] in "OES" or before[2:] != tag[2:]:
                    chunks.append((number, tag[2:], at, at))
                chunks[-1] = (*chunks[-1][:3], at)
            before = tag
    return set(chunks)


@given(label_pairs(TAGS), CUTS)
def test_chunks_are_the_naive_ones_however_the_stream_is_cut(pair, places):
    real, found = naive_chunks(pair[0]), naive_chunks(map(masked, *pair))
    result = labelled(*pair, CHUNKER)
    assert score(cut(result, places)).spans == (len(real), len(found), len(real & found))
    spans = {(int(s.record) - 1, s.name, s.start - 1, s.end - 1) for s in result.spans()}
    assert spans == naive_chunks(pair[1])


def test_a_chunk_needs_its_type_and_both_ends():
    observed = [["B-NP", "I-NP", "B-VP", "O", "B-NP", "B-NP"]]
    predicted = [["I-NP", "I-NP", "B-NP", "O", "B-NP", "I-NP"]]
    found = labelled(observed, predicted, CHUNKER).score()
    assert (found.spans.precision, found.spans.recall) == (1 / 3, 1 / 4)
    assert found.chunk_types["VP"] == (1, 0, 0)
    assert "span F1   28.57" in str(found)


@pytest.mark.parametrize("suffix", ["-X", ""])
@pytest.mark.parametrize("scheme", ["BIESO", "BILUO", "BMESO"])
def test_chunks_in_each_scheme(scheme, suffix):
    tags = dict(zip("BIESO", [*(tag + suffix for tag in scheme[:4]), "O"], strict=True))
    classes = " ".join(f"class c{n} = {tag}." for n, tag in enumerate(tags.values()))
    theory = rulelang.parse(f"input s : protein. {classes}")
    observed, predicted = ([[tags[tag] for tag in row]] for row in ("BIESSOBE", "BIEBEOBE"))
    assert labelled(observed, predicted, theory).score().spans == (4, 3, 2)


def test_the_letters_of_a_membrane_protein_are_not_chunk_tags():
    classes = " ".join(f"class {tag.lower()}1 = {tag}." for tag in "SIOMB")
    theory = rulelang.parse(f"input s : protein. {classes}")
    assert labelled(["SIOMB"], ["SIOMB"], theory).score().spans is None


def test_secondary_structure_letters_are_not_chunk_tags():
    theory = rulelang.parse("input s : protein. class e = E. class b = B. class i = I. default e.")
    assert labelled(["EBI"], ["EBI"], theory).score().spans is None


@given(label_pairs(), CUTS)
def test_the_worst_mistakes_however_the_stream_is_cut(pair, places):
    scorer = Scorer(THREE.program, worst=3)
    for block in cut(labelled(*pair), places):
        scorer.add(block)
    records, spans = [], []
    for number, rows in enumerate(map(lambda *sides: list(zip(*sides, strict=True)), *pair), 1):
        wrong = ["?" if truth in ("?", label) else truth + label for truth, label in rows]
        if count := len(wrong) - wrong.count("?"):
            records.append((str(number), count, sum(truth != "?" for truth, _ in rows)))
        spans += [(str(number), min(run) + 1, max(run) + 1) for _, run in segments(wrong)]
    assert scorer.mistakes.records == sorted(records, key=lambda each: -each[1])[:3]
    longest = sorted(spans, key=lambda each: each[1] - each[2])[:3]
    assert [each[:3] for each in scorer.mistakes.spans] == longest


def test_nothing_to_score_is_an_error():
    with pytest.raises(rulelang.DataError, match="no observed labels"):
        THREE.predict("AV").score()
    with pytest.raises(rulelang.DataError, match="no observed labels"):
        labelled(["??"], ["HH"]).score()
    with pytest.raises(rulelang.RulelangError, match="no `class`"):
        rulelang.parse("input s : protein. p :- A.").predict("AV").score()


def test_many_classes_list_their_confusions():
    confusion = np.eye(12, dtype=np.int64)
    confusion[3, 7] = 40
    text = str(Score(tuple("abcdefghijkl"), confusion))
    assert text.splitlines()[-1].split() == ["d", "h", "40"]


def test_html_escapes_names():
    page = Score(("<script>", "b"), np.array([[1, 0], [0, 1]]))._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_the_printed_rules_on_the_qian_sejnowski_test_set(public_data):
    theory = rulelang.load("chou_fasman")
    data = rulelang.read(public_data / "qian-sejnowski/protein-secondary-structure.test")
    found = theory.predict(data).score()
    assert (found.correct, found.positions) == (1548, 3520)
    assert [round(each.recall, 3) for each in found.classes.values()] == [0.603, 0.566, 0.319]
    assert [round(each.mcc, 2) for each in found.classes.values()] == [0.26, 0.18, 0.24]


def test_the_published_conll_2000_baseline(public_data):
    """The commonest chunk tag for each part of speech: precision 72.58, recall 82.14, F1 77.07."""

    def sentences(name):
        (path,) = (public_data / "conll2000").glob(f"{name}*")
        with xopen(path) as file:
            text = file.read().strip()
        return [[line.split()[1:] for line in part.splitlines()] for part in text.split("\n\n")]

    counts = Counter(tuple(row) for sentence in sentences("train") for row in sentence)
    usual = dict(reversed([pair for pair, _ in counts.most_common()]))
    test = sentences("test")
    observed = [[tag for _, tag in sentence] for sentence in test]
    predicted = [[usual[pos] for pos, _ in sentence] for sentence in test]
    spans = labelled(observed, predicted, tagger(sorted(set(chain(*observed))))).score().spans
    figures = spans.precision, spans.recall, spans.f1
    assert [round(100 * figure, 2) for figure in figures] == [72.58, 82.14, 77.07]


@given(label_pairs(), CUTS, CUTS)
def test_differences_however_either_stream_is_cut(pair, one, two):
    truth, first = pair
    second = [list(reversed(labels)) for labels in first]
    comparison = DifferenceFinder(THREE.program, THREE.program)
    streams = cut(labelled(truth, first), one), cut(labelled(truth, second), two)
    found = [
        (each.block.batch.first_record + record, start, end, right)
        for each in comparison.run(*streams)
        for record, start, end, right in zip(*each[1:4], each.right, strict=True)
    ]
    expected = []
    for record, sides in enumerate(zip(truth, first, second, strict=True)):
        rows = [row if row[1] != row[2] else "?" for row in zip(*sides, strict=True)]
        for (real, a, b), run in segments(rows):
            right = {"?": UNLABELLED, a: FIRST, b: SECOND}.get(real, NEITHER)
            expected.append((record, min(run) + 1, max(run) + 1, right))
    assert found == expected
    assert comparison.differing.sum() == sum(end - start + 1 for _, start, end, _ in expected)
