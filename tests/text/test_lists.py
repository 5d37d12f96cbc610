"""Lists and views in every back end, held against plain Python."""

import pickle
import random

import pytest
from click.testing import CliRunner

import rulelang
from rulelang.cli import main

WORDS = ["a", "b", "c", "A", "B", "Dd", "e-1", "f"]
MATCHES = """
input word : symbol.
list names = "names.txt"{}.
value found = size(names).
inside :- continues(names).
alone :- word in names.
feature name = names.
"""


def leftmost_longest(words, entries):
    sizes, at = [0] * len(words), 0
    while at < len(words):
        fitting = (n for n in range(len(words) - at, 0, -1) if tuple(words[at : at + n]) in entries)
        sizes[at] = next(fitting, 0)
        at += sizes[at] or 1
    return sizes


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("engine", ["reference", "native"])
@pytest.mark.parametrize(
    ("setting", "fold", "more"), [("", str, 0), (" with case = any", str.lower, 1500)]
)
def test_matches_are_the_leftmost_longest(folder, engine, setting, fold, more):
    draw = random.Random(1)
    lines = [" ".join(draw.choices(WORDS, k=draw.randint(2, 5))) for _ in range(120)] + ["b", "Dd"]
    lines += [f"x{k}" for k in range(more)]
    (folder / "names.txt").write_bytes(
        b"\xef\xbb\xbf" + "\r\n\r\n".join(lines).replace(" ", " \t").encode()
    )
    theory, entries = (
        rulelang.parse(MATCHES.format(setting)),
        {tuple(fold(x).split()) for x in lines},
    )
    records = [draw.choices([*WORDS, "x7"], k=size) for size in (40, 1, 0, 2, 300, 3)]
    expected = [leftmost_longest(list(map(fold, each)), entries) for each in records]
    options = {"show": ["found", "inside", "alone"], "engine": engine}

    result = theory.predict(records, **options)
    sizes = [size for each in expected for size in each]
    assert result["found"].tolist() == sizes and max(sizes) > 3
    assert result["inside"].sum() == sum(size - 1 for size in sizes if size)
    assert result["alone"].tolist() == [(fold(w),) in entries for each in records for w in each]
    assert [(int(f.record), f.start, f.end) for f in theory.find(records, engine=engine)] == [
        (k + 1, at + 1, at + size)
        for k, each in enumerate(expected)
        for at, size in enumerate(each)
        if size
    ]
    pieces = ({"word": records[4][at : at + 7]} for at in range(0, 300, 7))
    streamed = [
        x for part in theory.stream(**options).follow(pieces) for x in part["found"].tolist()
    ]
    assert streamed == expected[4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n\n", "has no entries"),
        ("Zürich\n".encode("cp1252"), "not UTF-8"),
        ("York\n".encode("utf-16"), "not UTF-8"),
        ("York\n".encode("utf-16-le"), "not UTF-8"),
        (b"a " * 101, "may have 100 words"),
        (b"New York\tLOC\nParis\tLOC\n", "several columns"),
    ],
)
def test_a_bad_file_is_an_error_at_its_statement(folder, content, message):
    (folder / "names.txt").write_bytes(content)
    with pytest.raises(rulelang.TheoryError, match=message) as raised:
        rulelang.parse(MATCHES.format(""))
    assert [each.span.text for each in raised.value.diagnostics] == ['"names.txt"']


def test_a_csv_file_is_a_list_only_if_it_has_one_column(folder):
    text = MATCHES.replace(".txt", ".csv").format("")
    (folder / "names.csv").write_text('"Rome, Italy",\nYork,\n')
    found = rulelang.parse(text).find(rulelang.tokenise("York or Rome, Italy"))
    assert [each.shown["text"] for each in found] == ["York", "Rome, Italy"]
    for content in ("name,kind\nYork,LOC\n", "name;kind\nYork;LOC\n"):
        (folder / "names.csv").write_text(content)
        with pytest.raises(rulelang.TheoryError, match="several columns"):
            rulelang.parse(text)


@pytest.mark.parametrize("pair", [("John's wort", "John\u2019s wort"), ("caf\xe9", "cafe\u0301")])
def test_an_entry_matches_however_its_apostrophes_and_accents_are_typed(pair):
    for entry, text in (pair, pair[::-1]):
        theory = rulelang.parse(f'input word : symbol. list l = {{"{entry}"}}. feature f = l.')
        assert [each.shown["text"] for each in theory.find(rulelang.tokenise(text))] == [text]


def test_an_entry_also_matches_as_the_tokeniser_parts_it():
    theory = rulelang.parse("""input word : symbol. list l = {"Lloyd's, Inc"}. feature f = l.""")
    assert [each.shown["text"] for each in theory.find(rulelang.tokenise("At Lloyd's, Inc."))] == [
        "Lloyd's, Inc"
    ]
    assert len(theory.find([["Lloyd's,", "Inc"]])) == 1


LABELLER = """
input word : symbol.
class hit = X. class miss = "-".
list names = "names.txt" with case = any.
table ending = {}.
hit :- names or continues(names) or ending(suffix(lower(word), 1)) > 0.5 or shape(word) = "x-d".
"""


def test_a_network_holds_its_lists_and_views(folder):
    (folder / "names.txt").write_text("a b\ndd f c\n")
    theory, draw = rulelang.parse(LABELLER), random.Random(0)
    truth = rulelang.parse(LABELLER.replace("{}", '{"c": 1}'))
    records = [draw.choices(WORDS, k=30) for _ in range(40)]
    labels = truth.predict(records).labels
    model = theory.refine({"word": records, "label": list(map(list, labels))}, members=1, epochs=30)
    assert "ending(d)" in model.rule_weights()
    model.save("model.safetensors")
    copy = pickle.dumps(theory)
    (folder / "names.txt").unlink()
    assert rulelang.load("model.safetensors").predict(records).labels == labels
    assert pickle.loads(copy).predict([["A", "b", "c"]]).labels == ["XX-"]
    with pytest.raises(rulelang.RulelangError, match="reads a list or a view"):
        model.export("model.onnx")


def test_explanations_name_the_match_and_the_view():
    theory = rulelang.parse(
        'input word : symbol. list l = {"New York"}. p :- continues(l), suffix(word, 2) = "rk".'
    )
    text = str(theory.explain([["New", "York"]], 1, 2, why="p"))
    assert "l matches New York at 1-2" in text and "so suffix(word, 2) is rk" in text


LONG = ", ".join(f'"w{k} v{k}"' for k in range(150))


@pytest.mark.parametrize(
    ("rules", "claim", "verdict"),
    [
        ('list l = {"a b", "c"}.', 'continues(l) => word = "b"', "proved"),
        ('list l = {"a b", "c"}.', 'l => word = "a"', "broken"),
        (f"list l = {{{LONG}}}.", "l => not pad@1", "proved"),
        # These are false only of words that the solver does not have at hand.
        (f"list l = {{{LONG}}}.", 'l => word matches "^w(.|..)$"', "not proved"),
        ('table t = {"s": 1}.', 't(suffix(word, 1)) = 1 => not word matches "^zz"', "not proved"),
        ("", 'lower(word) = "abc" => not word matches "bC"', "not proved"),
    ],
    ids=range(6),
)
def test_proofs_are_sound(folder, rules, claim, verdict):
    (folder / "t.rules").write_text(f'input word : symbol. {rules}\nproperty "p": {claim}.')
    printed = (
        CliRunner()
        .invoke(main, ["prove", "t.rules", "--timeout", "20" if verdict == "proved" else "0.3"])
        .output
    )
    assert printed.startswith("proved") == (verdict == "proved"), printed
