import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner
from generated import theory_texts
from hypothesis import given, settings
from hypothesis import strategies as st

from rulelang.cli import main
from rulelang.source import Source
from rulelang.syntax import ast, printer
from rulelang.syntax.files import BUNDLED
from rulelang.syntax.formatter import formatted
from rulelang.syntax.parser import parse

EXAMPLES = int(os.environ.get("RULELANG_EXAMPLES", "40"))

REST = r"""
include "scales.rules". anchor 31. fixed const c = -1e-6. fixed table t = {}.
t(A) = 1 t("it's") = 2.
class c1. class rest = others, -1, "_". input w : {A, "b", 0}. input n : number(9). set none = {}.
p@-1. p(output) ::- w matches "^\d\\\"%" AND \+ q; w == "AND", x =< 1, x \= 2.
q :- min((w in none), 1) > 2, a - (b - c) * (d / e) / -(-f) = -(a * b), (a > b) = (not c).
q :- since((p@(k + 1)): count) > 1, run((a, b): sum -x) > 0, n of (a or b, (c, d), not not e).
value v = sum(k in {-4..-1: 0.5, 0, 1..9 by 2: -c}: x@-k) + (a, b) * {A, B}@(1 + 1) - (a + b).
test "one": "AAAA" gives p@1 "1?". test 'two': w = [A, ?, "?"], n = [1, -2.5] gives [B-NP, ?].
test "three": AAAA gives 0110. property "p": a, b => c or d. property "q": not (a or b).
"""
DRAWN = """% kept
p :- position=5
     __
     >  f(s@position) > 4   % the sum
     --
     position=0
q   :- A.
"""


def fmt(text, **options):
    return formatted(Source("t.rules", text), **options)


def tree(text):
    parsed = parse(Source("t.rules", text))
    assert not parsed.errors
    return parsed.statements


def messed(text, random, density):
    """The text with line ends, spaces and numbered comments between its tokens."""
    added = []

    def gap(found):
        if found[0][0] in "\"'" or random.random() > density:
            return found[0]
        added.append(
            comment := random.choice(["% c{} x", "/* c{} */", "/* c{}\n  . */", '%% c{} "']).format(
                len(added)
            )
        )
        before = random.choice([" ", "\n", "\n\n\n", "\t"])
        return found[0] + before + comment + ("\n" if comment[0] == "%" else random.choice(" \n"))

    strings = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
    return re.sub(rf"{strings}|,|\n|:-|\{{|\}}| or | [+*>=] |\)(?=[,.)])", gap, text), added


def assert_kept(text, added):
    once = fmt(text)
    assert tree(once) == tree(text)
    assert all(once.count(comment) == 1 for comment in added)
    assert fmt(once) == once


@settings(max_examples=EXAMPLES)
@given(theory_texts(), st.randoms(use_true_random=True), st.sampled_from([0, 0.05, 0.5]))
def test_generated_theories_keep_their_tree_and_comments_and_then_stay(text, random, density):
    assert_kept(*messed(text, random, density))


@settings(max_examples=EXAMPLES // 2)
@given(st.randoms(use_true_random=True), st.sampled_from([0, 0.1, 0.9]))
def test_so_does_the_rest_of_the_grammar(random, density):
    assert_kept(*messed(REST, random, density))


@pytest.mark.parametrize("path", sorted(BUNDLED.glob("*.rules")), ids=lambda path: path.stem)
def test_so_do_the_bundled_theories(path):
    text = path.read_text(encoding="utf-8")
    assert_kept(text, [])
    assert fmt(text) == text
    assert re.findall("%.*", fmt(text)) == re.findall("%.*", text)
    assert max(map(len, fmt(text).split("\n"))) <= max(100, *map(len, text.split("\n")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        (
            "\n\na:-b AND\\+c.long(output):-A@ 1.",
            "a            :- b, not c.\nlong(output) :- A@1.\n",
        ),
        ("a.%x\nbcd. %y\n\n\n\n% z\ne.", "a.    %x\nbcd.  %y\n\n% z\ne.\n"),
        ("p :- a, % one\n% two\nb,c.", "p :- a,  % one\n     % two\n     b,\n     c.\n"),
        ("a.      % x\nbcd.    % y", "a.      % x\nbcd.    % y\n"),
        ("a.      % x\nbcd.     % y", "a.    % x\nbcd.  % y\n"),
        ("p :- % why\n a.", "% why\np :- a.\n"),
        ("table t = {\nA: 1, % a\nB: 2 % b\n}.", "table t = {A: 1,  % a\n           B: 2}.  % b\n"),
        ("a::-b. cd:-e.", "a ::- b.\ncd :- e.\n"),
        ('test "t":\n"AA" gives "HH".', 'test "t":\n    "AA" gives "HH".\n'),
        ('test "t":["?",?]gives p 0110.', 'test "t": ["?", ?] gives p 0110.\n'),
        ("f(A)=1.50 f(others)=0", "f(A)      = 1.50.\nf(others) = 0.\n"),
    ],
)
def test_layout(text, expected):
    assert fmt(text) == expected


def test_long_lines_are_broken():
    terms = " + ".join(f"0.25 * feature{n}@-1" for n in range(30))
    assert max(map(len, fmt(f"p :- {terms} > 1, q.").split("\n"))) <= 100


def test_a_drawn_sum_stays_unless_asked():
    assert fmt(DRAWN) == DRAWN.replace("q   :-", "q :-")
    turned = fmt(DRAWN, sums=True)
    assert "% the sum\np :- sum(position in 0..5: f(s@position)) > 4.\n" in turned
    assert tree(turned) == tree(DRAWN)


def test_a_tree_built_by_hand_prints():
    at = printer.NOWHERE
    either = ast.Or(at, (ast.Symbol(at, "A"), ast.Symbol(at, "a b")))
    rule = ast.Rule(at, ast.Head(at, ast.Name(at, "p"), None), ast.Negation(at, either), False)
    assert printer.statement_text(rule) == 'p :- not (A or "a b").'


def test_the_command(tmp_path):
    def run(*arguments, **options):
        return CliRunner().invoke(main, ["fmt", *map(str, arguments)], **options)

    untidy, broken = tmp_path / "a.rules", tmp_path / "b.rules"
    untidy.write_bytes(b"\xef\xbb\xbfp:-A.\r\n")
    assert run("--check", tmp_path).exit_code == 1
    assert "-p:-A.\n+p :- A.\n" in run("--diff", untidy).stdout
    assert untidy.read_bytes().endswith(b"p:-A.\r\n")
    broken.write_text("p:-A,.")
    result = run(tmp_path)
    assert (result.exit_code, broken.read_text()) == (2, "p:-A,.")
    assert "b.rules:1" in result.stderr
    assert untidy.read_bytes() == b"p :- A.\r\n"
    assert run("--check", untidy).exit_code == 0
    assert run("-", input="p:-A.").stdout == "p :- A.\n"


@pytest.mark.parametrize(
    "command", ["fmt --diff t.rules", "test t.rules", "explain t.rules --sequence A --position 1"]
)
def test_output_is_utf8_whatever_the_code_page(command, tmp_path):
    text = 'input s : protein. class c = "→". c :- s matches "A|→".\nproperty "→": c.'
    (tmp_path / "t.rules").write_text(text, encoding="utf-8")
    ran = subprocess.run(
        [sys.executable, "-m", "rulelang", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert "→" in ran.stdout.decode() and b"Traceback" not in ran.stderr


def test_a_full_line_is_not_broken_to_align_it():
    entries = ", ".join(f"{letter}: 0.25" for letter in "ACDEFGHIKL")
    text = f"table t = {{{entries},\n           M: 1}}.\ntable longer-name = {{}}.\n"
    assert formatted(Source("t", text)) == text
