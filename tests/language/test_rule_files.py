"""Rule files as people save them, includes, and consts set from outside."""

import pickle

import pytest

import rulelang
from rulelang.program import limits
from rulelang.source import Source
from rulelang.syntax.parser import parse

TEXT = "input s : protein.\nconst cutoff = 1. % note\nclass rich = R.\nclass poor = P.\nrich :- count(k in 0..1: A@k) > cutoff.\n"  # noqa: E501


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\ufeff" + TEXT,
        TEXT.rstrip(),
        TEXT.replace("\n", "\n\n \t\n"),
        TEXT.replace(" ", "\u00a0"),
    ],
    ids=["crlf", "cr", "bom", "no final newline", "blank lines", "no-break spaces"],
)
def test_a_file_as_saved_is_the_clean_file(saved, tmp_path):
    (tmp_path / "t.rules").write_bytes(saved.encode())
    assert rulelang.load(tmp_path / "t.rules").statements == rulelang.parse(TEXT).statements


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(encoding, tmp_path):
    (tmp_path / "t.rules").write_text(TEXT + "% caf\u00e9", encoding)
    with pytest.raises(rulelang.TheoryError, match=r"t\.rules:\d is not UTF-8"):
        rulelang.load(tmp_path / "t.rules")


def test_a_drawn_sum_is_the_same_tree_as_sum():
    drawn = "p :- position=5 __ > f(s@position) > 4 -- position=0 AND not(q)."
    plain = "p(output) :- sum(position in 0..5: f(s@position)) > 4, not q."
    first, second = (parse(Source("", text)) for text in (drawn, plain))
    assert first.statements == second.statements != []


def test_prolog_spellings():
    first, second = (
        parse(Source("", text))
        for text in (
            "p :- \\+ a ; x =< 1, x \\= 2, x == 'A'.",
            "p :- not a or x <= 1, x != 2, x = A.",
        )
    )
    assert first.statements == second.statements != []


@pytest.fixture
def included(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "main.rules").write_text('include "lib/a.rules". include "lib/b.rules". p :- a, b.')
    (tmp_path / "lib/a.rules").write_text('include "b.rules". a :- helix.')
    (tmp_path / "lib/b.rules").write_text(
        'include "../main.rules". include "chou_fasman". const n = 0. b :- A@n.'
    )
    return tmp_path / "main.rules"


def test_an_include_is_found_beside_its_file_or_bundled_and_is_loaded_once(included):
    theory = rulelang.load(included)
    assert len(theory.sources) == 4
    assert theory.predict("AAAAGS", show=["p"])["p"].tolist() == [1, 1, 1, 1, 0, 0]


def test_a_theory_carries_its_includes_and_consts_with_it(included):
    stored = pickle.dumps(rulelang.load(included, consts={"n": 2}))
    for path in included.parent.rglob("*.rules"):
        path.unlink()
    assert pickle.loads(stored).predict("AAAAGS", show=["p"])["p"].tolist() == [1, 1, 0, 0, 0, 0]


def test_includes_have_a_limit(tmp_path):
    for n in range(limits.INCLUDE_DEPTH + 2):
        (tmp_path / f"{n}.rules").write_text(f'include "{n + 1}.rules".')
    with pytest.raises(rulelang.TheoryError, match="nested more than 32 deep"):
        rulelang.load(tmp_path / "0.rules")


def test_a_mistyped_theory_gets_a_suggestion():
    with pytest.raises(rulelang.TheoryError, match="did you mean `chou_fasman`"):
        rulelang.load("chou-fasman")


@pytest.mark.parametrize(
    ("value", "labels"), [("0", "RRP"), (0.5, "RRP"), ("-.5", "RRR"), (2, "PPP")]
)
def test_setting_a_const(value, labels):
    assert rulelang.parse(TEXT, consts={"cutoff": value}).predict("AAC").labels == [labels]


@pytest.mark.parametrize(
    ("consts", "words"), [({"cutof": 1}, "did you mean"), ({"cutoff": "1. rich"}, "to a number")]
)
def test_setting_a_const_wrongly(consts, words):
    with pytest.raises(rulelang.RulelangError, match=words):
        rulelang.parse(TEXT, consts=consts)


def test_training_may_change_only_the_numbers_that_are_not_fixed():
    theory = rulelang.parse(
        """input s : protein.
        const a = 1. fixed const b = 2. const reach = 3. const parts = 4.
        table t = {A: 5}. fixed table u = {A: 6}. table v = {A: 7}.
        p :- sum(k in 0..reach: t(s@k) + u(s@k)) / parts > a + b + 8.
        q ::- v(s) > 9."""
    )
    assert sorted(theory.program.weights.values()) == ["8 in p", "a", "t(A)"]
