"""The Pygments lexer, and so the TextMate grammar that it is made from."""

import json
import re
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from click.testing import CliRunner
from pygments.token import Comment, Keyword, Name, Number, Operator, String, Text

from rulelang.cli import main
from rulelang.editor import hints
from rulelang.editor.lexer import RulelangLexer
from rulelang.syntax.files import BUNDLED

ROOT = Path(__file__).parents[2]


def kinds(text):
    return {word: kind for kind, word in RulelangLexer().get_tokens(text)}


@pytest.mark.parametrize(
    ("text", "word", "kind"),
    [
        ("class helix = H.", "class", Keyword),
        ("part cap : helix.", "part", Keyword),
        ("decode likeliest.", "likeliest", Keyword.Type),
        ("loop-->a | b.", "loop", Name.Function),
        ("loop --> a | b.", "-->", Operator),
        ("loop --> part, earn(1).", "earn", Name.Builtin),
        ("loop --> part, earn(1).", "part", Name),
        ("p :- class = A.", "class", Name),
        ("p :- value in {A}.", "value", Name),
        ("input light : number.", "number", Keyword.Type),
        ("p :- number.", "number", Name),
        ("in-np :- open.", "in-np", Name.Function),
        ("break@-1 ::- P.", "break", Name.Function),
        ("p :- not-yet, not q.", "not", Operator.Word),
        ("p :- not-yet.", "not-yet", Name),
        ("p :- count(k in 0..5: A@k) > count2.", "count", Name.Builtin),
        ("p :- x > 1.5.", "1.5", Number),
        ("p :- pos = B-NP.", "B-NP", String.Symbol),
        ('p :- w = "50%". % half', '"50%"', String),
        ("/* one\ntwo */ p.", "/* one\ntwo */", Comment.Multiline),
    ],
)
def test_tokens(text, word, kind):
    assert kinds(text)[word] == kind


@pytest.mark.parametrize("path", sorted(BUNDLED.glob("*.rules")), ids=lambda path: path.stem)
def test_all_of_a_bundled_theory_is_known(path):
    tokens = RulelangLexer().get_tokens(path.read_text(encoding="utf-8"))
    assert not [word for kind, word in tokens if kind is Text and word.strip()]


def test_the_parsers_keywords_are_coloured_and_explained():
    grammar = (ROOT / "rulelang/syntax/grammar.lark").read_text()
    keywords = re.findall(r'"(\w+)" BEFORE_WORD', grammar)
    assert set(keywords) == set(hints.STATEMENTS)
    assert all(kinds(f"{word} x")[word] == Keyword for word in keywords)
    functions = "|".join(re.findall(r"(?:AGGREGATE|SCAN)\.2: /\(([\w|]+)\)", grammar)).split("|")
    assert set(functions) <= set(hints.WORDS)
    assert all(kinds(f"{word}(")[word] == Name.Builtin for word in functions)


def test_the_entry_point_names_the_lexer():
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    assert EntryPoint("", points["pygments.lexers"]["rulelang"], "").load() is RulelangLexer


def test_the_extension_has_its_files():
    folder = Path(CliRunner().invoke(main, ["lsp", "--vscode"]).stdout.strip())
    package = json.loads((folder / "package.json").read_text())
    (language,), (grammar,) = (package["contributes"][key] for key in ("languages", "grammars"))
    assert json.loads((folder / grammar["path"]).read_text())["scopeName"] == grammar["scopeName"]
    assert json.loads((folder / language["configuration"]).read_text())["comments"]
    assert (folder / package["main"]).is_file()
