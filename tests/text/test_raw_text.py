"""Raw text: its tokens, its sentences, and their characters in the output."""

import io
import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import rulelang
from rulelang.cli import main
from rulelang.data.batch import Symbols
from rulelang.data.formats.raw_text import _Sentences
from rulelang.results.writers.paging import Layout
from rulelang.results.writers.registry import write

PLACES = """
input word : symbol.
class begin = B-LOC. class inside = I-LOC. class outside = O.
list places = {"São Paulo", "New York City", "St. Louis"}.
begin :- places.
inside :- continues(places).
"""
TEXT = 'Né à São Paulo, he left.  "Is New\nYork City far?" she asked. No\n\nSt. Louis is\n'


def sentences(batch):
    words = batch.columns["word"].tolist()
    return [" ".join(words[a:b]) for a, b in zip(batch.offsets, batch.offsets[1:], strict=False)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mr. J. Smith didn't pay $1,200.50.", ["Mr. J. Smith did n't pay $ 1,200.50 ."]),
        (
            "The U.S. isn\u2019t O'Neil's (well-known)...",
            ["The U.S. is n\u2019t O'Neil 's ( well-known ) ..."],
        ),
        ('Go! "Now?" he said. AT&T at 10:30', ["Go !", '" Now ? " he said .', "AT&T at 10:30"]),
        ("one\ntwo\n \nthree", ["one two", "three"]),
        ("cafe\u0301 हिन्दी", ["cafe\u0301 हिन्दी"]),
        ("Ask Dr.\nLee about plan B.\nThen go", ["Ask Dr. Lee about plan B .", "Then go"]),
        (
            "See (https://x.org/A.B?c=1). Or a.b@x.org.",
            ["See ( https://x.org/A.B?c=1 ) .", "Or a.b@x.org ."],
        ),
        ("co\u2011op as\xadpirin \u200bnow\ufeff", ["co\u2011op as\xadpirin now"]),
        ("", []),
    ],
)
def test_tokens_and_sentences(text, expected):
    assert sentences(rulelang.tokenise(text)) == expected


@given(st.text(st.sampled_from("aB1 .,'-\n\"é\u0301!st")))
def test_tokens_are_all_the_text_but_its_spaces(text):
    batch = rulelang.tokenise(text)
    words = batch.columns["word"].tolist()
    assert [text[a:b] for a, b in batch.characters] == words
    assert "".join(words) == "".join(text.split()) and batch.lengths.all()


@pytest.mark.parametrize("block_size", [3, 1 << 20])
def test_a_file_is_read_alike_in_blocks_of_any_size(block_size):
    theory = rulelang.parse(PLACES)
    batch = rulelang.read(io.StringIO(TEXT), theory=theory, block_size=block_size)
    assert sentences(batch) == sentences(rulelang.tokenise(TEXT)) and len(batch) == 4
    result = theory.predict(batch)
    assert [each.text for each in result.mentions()] == ["São Paulo", "New York City", "St. Louis"]
    assert [TEXT[m.start : m.end] for m in result.mentions()] == [
        "São Paulo",
        "New\nYork City",
        "St. Louis",
    ]
    write(result.pieces(2), "bed", file := io.BytesIO(), Layout(theory.program))
    assert [line.split("\t")[6:] for line in file.getvalue().decode().splitlines()] == [
        [str(each.start), str(each.end), each.text] for each in result.mentions()
    ]
    lines = rulelang.read(io.StringIO(TEXT), theory=theory, format="text-lines")
    assert len(lines) == 3


@pytest.mark.parametrize(
    ("content", "is_raw"),
    [
        ("He left St. Louis today.\n" * 2, True),
        ("Yes, he left today.\nNo, she did not!\nWell, who did then?\n", True),
        ("He PRP O\nleft VBD O\n. . O\n", False),
        ("word,note\nHe,the first one here.\nleft,a verb of going.\n", False),
    ],
)
def test_sentences_of_one_length_are_not_taken_for_columns(content, is_raw):
    batch = rulelang.read(io.StringIO(content), theory=rulelang.parse(PLACES))
    assert (batch.characters is not None) == is_raw


def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.rules").write_text(PLACES, "utf-8")
    (tmp_path / "news.txt").write_text(TEXT, "utf-8")
    (tmp_path / "tokens.conll").write_text("a O\nb O\n")

    def run(*arguments):
        return CliRunner().invoke(main, ["eval", *arguments])

    for source in (["news.txt"], ["--text", TEXT]):
        rows = list(map(json.loads, run("t.rules", *source, "-f", "jsonl").stdout.splitlines()))
        assert len(rows) > 20
        assert all(TEXT[row["char-start"] : row["char-end"]] == row["word"] for row in rows)
    assert "one `symbol` input" in run("chunking", "news.txt").output
    assert "cannot be read together" in run("t.rules", "news.txt", "tokens.conll").output


def test_a_line_costs_the_same_however_long_its_sentence_has_grown(monkeypatch):
    sentences, looks, length = _Sentences(by_line=False), [], Symbols.__len__
    monkeypatch.setattr(Symbols, "__len__", lambda self: looks.append(1) or length(self))
    costs = []
    for _ in range(50):
        looks.clear()
        sentences.add("no stop here\n")
        costs.append(len(looks))
    assert costs[-1] == costs[1]
    assert sentences.add("", is_last=True).lengths.tolist() == [150]
