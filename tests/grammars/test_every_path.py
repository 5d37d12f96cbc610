import os
import random
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest
from every_path import SYMBOLS, Grammar, probabilities

import rulelang
from rulelang.engines.paths import decoding, lattice, sweeps
from rulelang.source import Source
from rulelang.syntax.formatter import formatted

SEEDS = range(int(os.environ.get("RULELANG_EXAMPLES", "40")))
MOST_PATHS = 3000


def case(seed, decode):
    """A grammar of which some paths fit, its theory, and records with all their paths."""
    choose = random.Random(seed)
    while True:
        grammar = Grammar(choose.random())
        records = ["".join(choose.choices(SYMBOLS, k=k)) for k in (1, 2, 3, 4, 4, 5, 6, 6)]
        paths = [list(islice(grammar.paths(record), MOST_PATHS)) for record in records]
        if sum(len(each) > 1 for each in paths) > 2 and max(map(len, paths)) < MOST_PATHS:
            return grammar, rulelang.parse(grammar.text(decode)), records, paths


@pytest.mark.parametrize("seed", SEEDS)
def test_both_engines_agree_with_trying_every_path(seed):
    decode = ("best", "likeliest")[seed % 2]
    _, theory, records, every = case(seed, decode)
    phrases = [name for name in ("p", "q") if name in theory.program.label_tests]
    shown, answers = ["probabilities", "record-score", "x1", *phrases], []
    for engine in ("reference", "native"):
        result = theory.predict(records, show=shown, engine=engine)
        answers.append(result.labels)
        assert theory.predict(records, engine=engine).labels == result.labels
        for number, paths in enumerate(every):
            one = result.records(number, number + 1)
            (labels,), score = one.labels, one.shown["record-score"].tolist()[0]
            if not paths:
                assert set(labels) == {"?"} and score is None and not one.probabilities.any()
                continue
            chances = probabilities(paths)
            np.testing.assert_allclose(one.probabilities, chances, atol=2e-7)
            if decode == "likeliest":

                def worth(labels, chances=chances):
                    return sum(row["XYZ".index(c)] for row, c in zip(chances, labels, strict=True))

                assert worth(labels) > max(worth(path.labels) for path in paths) - 1e-6
                paths = [path for path in paths if path.labels == labels]
            best = max(paths, key=lambda path: path.score)
            assert (labels, score) == (best.labels, best.score)
            assert one["x1"].tolist() == [part == "x1" for part in best.parts]
            for name in phrases:
                assert one[name].tolist() == [name in inside for inside in best.phrases]
    assert answers[0] == answers[1]


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_no_cut_or_thread_changes_an_answer(seed, monkeypatch):
    grammar, _, _, _ = case(seed, "best")
    choose = random.Random(seed)
    records = ["".join(choose.choices(SYMBOLS, k=k)) for k in (0, 90, 3, 0, 7, 41, 5, 5, 0)]
    text = grammar.text(("best", "likeliest")[seed % 2])
    text = text.replace("record --> ", "whole --> ").replace(" record)", " whole)")
    text += "record --> (whole?, earn(0.1 * since(A: count) - late), z)+.\n"
    text += "late :- C@1, A@-2.  late :- late@1, not B."
    theory, shown = rulelang.parse(text), ["probabilities", "record-score", "y1"]
    expected = theory.predict(records, show=shown, engine="reference")
    for module in (decoding, lattice, sweeps):
        monkeypatch.setattr(module, "STRETCH", 6)
    monkeypatch.setattr(sweeps, "_RUN_TRACE", 40)
    monkeypatch.setattr(sweeps, "_KEPT_TRACES", 100)
    found = theory.predict(records, show=shown, engine="native", threads=3)
    assert found.labels == expected.labels and (found["y1"] == expected["y1"]).all()
    assert found.shown["record-score"].tolist() == expected.shown["record-score"].tolist()
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=2e-7)


@pytest.mark.parametrize("seed", SEEDS[:20])
def test_a_grammar_is_laid_out_with_its_meaning_kept(seed):
    text = formatted(Source("g", Grammar(seed).text()))
    assert formatted(Source("g", text)) == text


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_a_path_that_trails_by_thousands_can_still_win(engine):
    theory = rulelang.parse("""
        input s : {A, B}.  class x = X.  class y = Y.  decode likeliest.
        record --> x+ | y+.  strength x = 900 * A.  strength y = 1800.5 * B.
    """)
    result = theory.predict("AABBAA", show="probabilities", engine=engine)
    assert result.labels == ["YYYYYY"]
    np.testing.assert_allclose(result.probabilities[:, 1], 1 / (1 + np.exp(-1)), atol=1e-6)


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_numbers_and_quotients_are_earned_to_nine_places(engine):
    theory = rulelang.parse("""
        input t : number.  class x = X.  class y = Y.
        value mean = mean(k in -1..1: t@k).
        record --> (x | y)+, earn(mean + 100).
        strength x = mean.  strength y = 0.0001 * t * t.
    """)
    result = theory.predict({"t": [1, 0, None, -0.1, -2, 0.1]}, show="record-score", engine=engine)
    assert result.labels == ["XXYYYY"]
    assert result.shown["record-score"].tolist()[0] == Fraction("1.000402")
    with pytest.raises(rulelang.DataError, match="record `1` earns too much"):
        theory.predict({"t": [1e9, 1]}, engine=engine)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_use_of_a_phrase_is_one_span_and_one_feature(seed):
    grammar, plain, records, every = case(seed, "best")
    names = [name for name in ("p", "q") if name in plain.program.label_tests]
    theory = rulelang.parse(grammar.text() + "".join(f"feature {n} = {n}.\n" for n in names))
    uses = {}
    for number, paths in enumerate(every, 1):
        best = max(paths, key=lambda path: path.score).phrases if paths else ()
        for end, inside in enumerate(best, 1):
            uses |= {
                (str(number), each[0], each[1] + 1): end
                for each in inside
                if each[:-1] in {("p",), ("q",)}
            }
    expected = sorted((*use, end) for use, end in uses.items())
    if names:
        assert sorted(theory.predict(records, show=names).spans(*names)) == expected
        assert sorted(each[:4] for each in theory.find(records)) == expected
