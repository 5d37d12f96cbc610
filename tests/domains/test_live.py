"""`Theory.stream`, and `rulelang eval` on a pipe."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from generated import batches, theories
from hypothesis import given, settings
from hypothesis import strategies as st

import rulelang
from rulelang import DataError, Prediction

CHAIN = "MKAAAAGSVVVTTGKDEELLAAAPEEWYFIGNS"


def answers(result):
    codes = None if result.codes is None else result.codes.tolist()
    return codes, {name: column.tolist() for name, column in result.shown.items()}


def pieces_of(record, cuts):
    bounds = [0, *sorted(cut % (record.positions + 1) for cut in cuts), record.positions]
    return [record.cut(stop)[0].cut(start)[1] for start, stop in pairwise(bounds)]


@settings(max_examples=40)
@given(st.data(), st.lists(st.integers(0, 200), max_size=8))
def test_generated_theories_give_the_same_however_the_input_is_cut(data, cuts):
    theory = data.draw(theories())
    batch = data.draw(batches(theory.program))
    options = {"show": [*theory.program.predicates, *theory.program.values], "engine": "reference"}
    live, parts = theory.stream(**options), []
    for number in range(len(batch)):
        parts += map(live.feed, pieces_of(batch.records(number, number + 1), cuts))
        parts.append(live.end())
    if parts:
        joined = Prediction.concat(parts)
        assert answers(joined) == answers(theory.predict(batch, **options))
        assert joined.batch.offsets.tolist() == batch.offsets.tolist()


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_each_label_comes_as_soon_as_the_look_ahead_allows(engine):
    theory = rulelang.load("chou_fasman")
    (whole,) = theory.predict(CHAIN).labels
    live, said = theory.stream(engine=engine), ""
    for count, residue in enumerate(CHAIN, 1):
        said += live.feed(residue).labels[0]
        assert said == whole[: max(count - 5, 0)]
        assert live.waiting == min(count, 5)
    assert said + live.end().labels[0] == whole


def test_state_does_not_cross_into_the_next_record():
    live = rulelang.load("lamps").stream()
    assert [live.feed(light).labels[0] for light in (450, 300, None)] == ["1", "1", "1"]
    assert live.end().labels == [""]
    result = live.feed(300)
    assert (result.labels, result.names, result.places()[1].tolist()) == (["0"], ["2"], [1])


def test_numbers_come_in_any_shape():
    pandas = pytest.importorskip("pandas")
    pieces = [450, np.float32(300), [0, None], (), np.array([400.5]), {"light": 300, "co2": 1}]
    pieces += [{"Light": [0, 300]}, pandas.DataFrame({"light": [500]}), [{"light": 295}]]
    results = rulelang.load("lamps").stream().follow(pieces)
    assert Prediction.concat(list(results)).labels == ["1100110011"]


def test_words_come_a_row_at_a_time():
    theory = rulelang.load("chunking")
    rows = [line.split() for line in ["The DT", "bridge NN", "will MD", "close VB", "soon RB"]]
    results = theory.stream().follow({"word": word, "pos": pos} for word, pos in rows)
    assert [each.labels for each in results] == [[["B-NP"]], [["I-NP", "B-VP", "I-VP", "B-ADVP"]]]


def test_a_list_of_words_is_one_piece():
    live = rulelang.parse("input word : symbol. again :- word = Go, word@-1 = Go.").stream()
    assert live.feed(["Go", "Go", "Stop", "Go"])["again"].tolist() == [False, True, False, False]
    assert live.feed(["Go"])["again"].tolist() == [True]


def test_a_theory_with_no_bound_waits_for_the_end():
    live = rulelang.parse("input b : dna. long :- run(A: count) >= 3.").stream()
    assert [live.feed(piece).rows for piece in ("CAA", "AC")] == [0, 0]
    assert live.end()["long"].tolist() == [False, True, True, True, False]


def test_an_anchor_gives_one_label_at_the_end():
    live = rulelang.load("splice").stream()
    record = "G" * 27 + "CAGGTAAGT" + "G" * 24
    assert [live.feed(piece).labels for piece in (record[:30], record[30:])] == [[], []]
    assert live.end().labels == ["EI"]
    live.feed("ACGT")
    with pytest.raises(DataError, match="too few for the anchor"):
        live.end()
    live.feed(record)
    assert live.end().labels == ["EI"]


def test_a_refused_piece_changes_nothing():
    live = rulelang.load("lamps").stream()
    live.feed([0, 450])
    with pytest.raises(DataError, match=r"after position 2: .*bright"):
        live.feed({"light": [0, "bright"]})
    with pytest.raises(DataError, match="2 records"):
        live.feed([[0], [0]])
    assert live.feed(300).labels == ["1"]


def outcome(work):
    try:
        return work().labels
    except DataError:
        return "refused"


@pytest.mark.parametrize(
    "text", ["AAAAGS*", "AAA*AGS", "AAAAGS**", "AAA* AGS* ", "ACGT" * 20, "ACGT" * 15 + CHAIN]
)
def test_cleaning_and_checking_do_not_depend_on_the_cut(text):
    theory = rulelang.load("chou_fasman")
    expected = outcome(lambda: theory.predict(text))
    for size in (1, 2, 4, 7, 60):
        pieces = [text[at : at + size] for at in range(0, len(text), size)]
        parts = theory.stream().follow(pieces)
        assert outcome(lambda parts=parts: Prediction.concat(list(parts))) == expected


@pytest.mark.parametrize(
    ("theory", "exchanges"),
    [
        ("lamps", [("light\n450\n", "1"), ("300\n", "1"), ("0\n", "0")]),
        ("chou_fasman", [(">p\nAAAAGS\n", "H"), ("G\n", "H"), ("GGG\n", "HHC")]),
    ],
)
def test_a_pipe_gets_its_labels_while_the_input_is_still_open(theory, exchanges):
    command = [sys.executable, "-m", "rulelang", "eval", theory, "-", "--format", "tsv"]
    command += ["--data-format", "fasta"] * exchanges[0][0].startswith(">")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ThreadPoolExecutor(1) as reader, subprocess.Popen(command, **pipes) as process:

        def label():
            return reader.submit(process.stdout.readline).result(timeout=60).split()[-1]

        try:
            for number, (sent, expected) in enumerate(exchanges):
                process.stdin.write(sent)
                process.stdin.flush()
                assert number or label() == "label"
                assert "".join(label() for _ in expected) == expected
            process.stdin.close()
            assert process.wait(timeout=60) == 0
        finally:
            process.kill()
