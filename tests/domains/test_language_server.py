"""The language server, driven by a real client. `¦` marks the cursor."""

import json
import re
import subprocess
import sys

import pytest

pytest.importorskip("pygls")

from editor_client import Editor
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

import rulelang
from rulelang.editor.names import Names
from rulelang.editor.open_files import OpenTheory, rename_places
from rulelang.syntax.files import BUNDLED, bundled_names

THEORY = """input x : number.
class high = H. class low = "high".
default low.
const k = 2.
% Above the limit.
over-limit :- x > k.  % strictly
high :- any(k in 0..k: over-limit@k), label@-1 = low.
high :- high(input), abs(x) > 0.
test "over-limit": x = [3] gives over-limit "1".
"""


@pytest.fixture(scope="module")
def running():
    editor = Editor()
    yield editor
    editor.stop()


@pytest.fixture
def editor(running):
    yield running
    for uri in list(running.versions):
        running.close(uri)


@pytest.fixture
def uri(tmp_path):
    return (tmp_path / "a theory.rules").as_uri()


def ask(editor, method, uri, marked, **fields):
    lines = marked.partition("¦")[0].split("\n")
    editor.write(uri, marked.replace("¦", ""))
    position = lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)
    return editor.ask(method, uri, position=position, **fields)


def at(mark):
    return THEORY.replace(mark.replace("¦", ""), mark, 1)


def applied(text, edits):
    lines = text.split("\n")

    def offset(position):
        before = lines[position.line].encode("utf-16-le")[: 2 * position.character]
        return sum(len(line) + 1 for line in lines[: position.line]) + len(
            before.decode("utf-16-le")
        )

    for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
        text = text[: offset(edit.range.start)] + edit.new_text + text[offset(edit.range.end) :]
    return text


def marked(text, places):
    return applied(text, [lsp.TextEdit(each.range, "§") for each in places])


def test_errors_come_and_go_with_edits(editor, uri):
    text = rulelang.load("chou_fasman").text
    assert editor.write(uri, text) == []
    broken = text.replace(":- init-helix.", ":- init-helx.")
    error = editor.write(uri, broken)[0]
    assert error.message == "no rule defines `init-helx`\ndid you mean `init-helix`?"
    assert error.severity == lsp.DiagnosticSeverity.Error
    assert marked(broken, [error]) == text.replace(":- init-helix.", ":- §.")
    assert editor.write(uri, text) == []


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_places_count_as_the_editor_does(editor, uri, ending):
    text = f'input w : symbol. % \f\u2028{ending}p :- w = "🧬é", nothing.{ending}'
    assert marked(text, editor.write(uri, text)) == text.replace("nothing", "§")


def test_warnings_and_related_places(editor, uri):
    (warning,) = editor.write(uri, THEORY + "const spare = 1.")
    assert warning.severity == lsp.DiagnosticSeverity.Warning
    (error,) = editor.write(uri, THEORY + "set k = {A}.")
    assert error.related_information[0].location.range.start == lsp.Position(3, 6)


def test_a_document_that_is_not_a_file(editor):
    assert "no input" in editor.write("untitled:Untitled-1", "")[0].message
    assert editor.write("untitled:Untitled-1", 'include "membrane".') == []


def test_definitions(editor, uri):
    def lines(mark):
        return [each.range.start.line for each in ask(editor, "definition", uri, at(mark))]

    assert lines("over-li¦mit@k") == lines("over-limit¦@k") == [5]
    assert lines("¦high(input)") == [1, 6, 7]
    assert lines("x > ¦k") == lines("0..¦k") == [3]
    assert lines("limit@¦k") == [6]
    assert lines("a¦bs(x)") == lines("the li¦mit") == []


def test_references_leave_out_labels_strings_and_hidden_names(editor, uri):
    def found(mark, declarations=True):
        context = lsp.ReferenceContext(declarations)
        return marked(THEORY, ask(editor, "references", uri, at(mark), context=context))

    assert found("class ¦high") == re.sub(r'high(?!")', "§", THEORY)
    assert found("¦over-limit :-") == re.sub(r'over-limit(?!")', "§", THEORY)
    assert found("const ¦k", False) == THEORY.replace("> k", "> §").replace("..k", "..§")


GRAMMAR = """input s : dna. class gene = G. class gap = N.
part best, stop : gene.
decode best.
record --> gap+, (orf, gap+)*.
orf --> best{3..9: -1}, earn(-2), stop.
best :- A.
strength best = 1.
inner :- label = orf, label@1 != best.
"""


def test_parts_and_phrases(editor, uri):
    def asked(method, mark, **fields):
        return ask(editor, method, uri, GRAMMAR.replace(mark.replace("¦", ""), mark, 1), **fields)

    def offered(mark):
        return {each.label for each in asked("completion", mark)}

    assert [each.range.start.line for each in asked("definition", "--> be¦st")] == [1, 5]
    assert [each.range.start.line for each in asked("definition", "= o¦rf")] == [4]
    assert "part `stop`" in asked("hover", "st¦op.").contents.value
    assert "phrase `orf`" in asked("hover", "(o¦rf").contents.value
    assert "score" in asked("hover", "ea¦rn").contents.value
    edits = asked("rename", "part be¦st", new_name="codon").changes[uri]
    assert applied(GRAMMAR, edits) == re.sub("(?<!decode )best", "codon", GRAMMAR)
    with pytest.raises(JsonRpcException, match="whole record"):
        asked("rename", "rec¦ord", new_name="all")
    items = {"gene", "gap", "best", "stop", "record", "orf"}
    assert offered("(¦orf") == offered("2), ¦stop") == items | {"earn"}
    assert offered("label = ¦orf") == items
    assert offered("stop : ¦gene") == {"gene", "gap"}
    assert offered("decode ¦best") == {"best", "likeliest"}
    assert "sum" in offered("earn(¦-2")
    outline = {each.name: each.detail for each in editor.ask("documentSymbol", uri)}
    assert (outline["best"], outline["orf"]) == ("part", "phrase")


def test_hover(editor, uri):
    text = ask(editor, "hover", uri, at("over¦-limit@k")).contents.value
    assert "predicate" in text and "% Above the limit.\nover-limit :- x > k.  % strictly" in text
    assert "anywhere in a window" in ask(editor, "hover", uri, at("a¦ny(")).contents.value
    assert ask(editor, "hover", uri, THEORY + "% a¦ny") is None


@pytest.mark.parametrize(
    ("typed", "offered", "not_offered"),
    [
        ("p :- over-l¦", {"over-limit", "x", "mean", "not"}, {"const"}),
        ("p :- sum(i in 0..3: x@¦", {"i", "k"}, {"class"}),
        ("¦", {"const", "high"}, {"mean", "x"}),
        ("input y : ¦", {"number", "dna"}, {"x"}),
        ("p :- label@-1 = ¦", {"high", "low"}, {"over-limit"}),
        ("% over¦", set(), {"over-limit"}),
        ('p :- motif("ov¦").', set(), {"over-limit"}),
    ],
)
def test_completion_in_an_unfinished_statement(editor, uri, typed, offered, not_offered):
    words = {item.label for item in ask(editor, "completion", uri, THEORY + typed)}
    assert offered <= words and not words & not_offered


def test_completion_replaces_the_whole_hyphenated_word(editor, uri):
    items = ask(editor, "completion", uri, THEORY + "p :- x@-1 > 0, over-l¦")
    edit = next(item.text_edit for item in items if item.label == "over-limit")
    assert applied(THEORY + "p :- x@-1 > 0, over-l", [edit]).endswith("0, over-limit")


def test_rename(editor, uri):
    assert editor.capabilities.rename_provider.prepare_provider
    place = ask(editor, "prepareRename", uri, at("over-¦limit :-"))
    assert place == lsp.Range(lsp.Position(5, 0), lsp.Position(5, 10))
    edits = ask(editor, "rename", uri, at("limit@¦k"), new_name="i").changes[uri]
    assert applied(THEORY, edits) == THEORY.replace("(k in", "(i in").replace("@k", "@i")


@pytest.mark.parametrize(
    ("text", "new", "reason"),
    [
        (at("const ¦k"), "x", "already means"),
        (at("¦over-limit :-"), "high", "already means"),
        (at("const ¦k"), "Big", "cannot be a name"),
        (at("const ¦k"), "pad", "cannot be a name"),
        ("input x : number. const ¦c = 1. p :- any(k in 0..1: x@k > c).", "k", "already means"),
        (at("const ¦k") + "p :- k >", "j", "mend the syntax"),
        ('include "membrane". p :- co¦re.', "middle", "bundled"),
        (at("de¦fault"), "p", "no name here"),
    ],
    ids=range(8),
)
def test_a_rename_that_would_change_the_meaning_is_refused(editor, uri, text, new, reason):
    with pytest.raises(JsonRpcException, match=reason):
        ask(editor, "rename", uri, text, new_name=new)


@pytest.mark.parametrize("name", ["chou_fasman", "cpg_islands", "occupancy"])
def test_any_name_of_a_bundled_theory_can_be_renamed(name):
    assert name in bundled_names()
    path = (BUNDLED / f"{name}.rules").resolve()
    view = OpenTheory(path, {})
    names = Names(view.loaded.statements)
    for thing in list(dict.fromkeys(mention.thing for mention in names.mentions))[::4]:
        assert rename_places(path, thing, "fresh", {}, view)


def test_included_files(editor, tmp_path):
    main, part, other = (tmp_path / f"{name}.rules" for name in ("main", "part", "other"))
    part.write_text("high :- x > 1.\n")
    main.write_text('input x : number.\ninclude "part.rules".\np :- high.\n')
    other.write_text('input x : number.\ninclude "part.rules".\nq :- not high.\n')
    assert editor.write(part.as_uri(), part.read_text()) == []
    (found,) = ask(editor, "definition", main.as_uri(), main.read_text().replace("high", "¦high"))
    assert found.uri == part.as_uri()

    changes = ask(editor, "rename", part.as_uri(), "¦high :- x > 1.\n", new_name="up").changes
    assert set(changes) == {main.as_uri(), part.as_uri(), other.as_uri()}
    assert "not up." in applied(other.read_text(), changes[other.as_uri()])

    (unsaved,) = editor.write(part.as_uri(), "high :- y > 1.\n")
    editor.ask("documentSymbol", part.as_uri())
    (seen,) = editor.problems[main.as_uri()].diagnostics
    assert "`y`" in unsaved.message and "part.rules:1:9" in seen.message


def test_formatting_and_the_outline(editor, uri):
    options = lsp.FormattingOptions(4, True)
    editor.write(uri, text := "input  x:number.\np:-x>1. % 🧬")
    edits = editor.ask("formatting", uri, options=options)
    assert applied(text, edits) == "input x : number.\np :- x > 1.  % 🧬\n"
    outline = editor.ask("documentSymbol", uri)
    assert [(each.name, each.detail) for each in outline] == [("x", "input"), ("p", "predicate")]
    editor.write(uri, "p :- (")
    assert not editor.ask("formatting", uri, options=options)


def test_every_prefix_of_a_theory_is_answered(editor, uri):
    for end in range(0, len(THEORY), 5):
        assert ask(editor, "completion", uri, THEORY[:end] + "¦") is not None
        editor.ask("hover", uri, position=lsp.Position(99, 99))


@pytest.mark.parametrize(("methods", "code"), [(["shutdown", "exit"], 0), (["exit"], 1)])
def test_the_server_ends_quietly_with_the_protocols_code(methods, code):
    messages = [{"id": 0, "method": "initialize", "params": {"capabilities": {}}}]
    messages += [{"method": name} | ({} if name == "exit" else {"id": 1}) for name in methods]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    command = [sys.executable, "-m", "rulelang", "lsp"]
    ended = subprocess.run(command, input=sent.encode(), capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (code, b"")


def test_a_byte_order_mark_is_counted_as_the_editor_counts_it(editor, uri):
    marked = "\ufeffinput x : number. p :- x¦>1.\nq :- x > 2."
    text = marked.replace("¦", "")
    edits = ask(editor, "rename", uri, marked, new_name="y").changes[uri]
    assert applied(text, edits) == text.replace("x", "y")
    options = lsp.FormattingOptions(4, True)
    assert applied(text, editor.ask("formatting", uri, options=options)).startswith(text[:9])
