"""What a caller gives and gets, and what is refused."""

import re
import sys
from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest
from click.testing import CliRunner
from exported import Exported, refined

import rulelang
from rulelang.cli import main
from rulelang.export.re2 import translated

CLASSES = "class yes = Y, Z. class no = N. default no. "
MIXED = f"""
input base : dna. input size : {{"small", Large}}. input a-word : symbol. input x : number(2).
{CLASSES}
table worth = {{"the": 2, "é": -1, others: 0.5}}.
yes ::- x > 1, base = A.
yes :- size = Large, a-word matches "^[A-Z]". yes :- worth(a-word@1) > x.
"""


def table(size=60):
    random = np.random.default_rng(0)
    cells = {
        "base": list("ACGT"),
        "size": ["small", "Large"],
        "a-word": ["the", "é", "Éa", "Big", "?", "????", ""],
        "x": [0.0, 1.0, 1.01, 2.5, np.nan],
    }
    return {name: random.choice(each, size).tolist() for name, each in cells.items()}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return Exported(refined(rulelang.parse(MIXED), table(200)), tmp_path_factory.mktemp("mixed"))


def test_the_metadata_describes_the_inputs_and_classes(mixed):
    about = mixed.about
    assert (about["version"], about["classes"], about["labels"]) == (1, ["yes", "no"], ["Y", "N"])
    assert [(each["tensor"], each["type"]) for each in about["inputs"]] == [
        ("input_base", "uint8"),
        ("input_size", "string"),
        ("input_a_word", "string"),
        ("input_x", "float64"),
    ]
    assert about["inputs"][1]["alphabet"] == ["small", "Large"]
    assert "Big" in about["inputs"][2]["vocabulary"]
    assert len(mixed.session.get_inputs()) == 5


def test_unseen_words_and_either_letter_case(mixed):
    data = table() | {"a-word": ["Unseen", "unseen", "", "THE", "the", "日本"] * 10}
    lower = np.frombuffer("".join(data["base"]).lower().encode(), np.uint8)
    mixed.agrees(data, input_base=lower, input_size=np.char.upper(data["size"]).astype(object))


def test_numbers_are_rounded_as_they_are_printed(mixed):
    x = np.array([1.005, 1.015, 1.025, 1.0050001, 0.125, -0.135, 1.004, np.nan, -2.675, 0.29] * 6)
    mixed.agrees(table() | {"x": x}, input_x=x)


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("input_base", b"AE", "a symbol in `input_base` is not in its alphabet"),
        ("input_base", b"A\n", "a symbol in `input_base` is not in its alphabet"),
        ("input_size", ["small", "huge"], "a symbol in `input_size` is not in its alphabet"),
        ("input_x", [1, np.inf], "a number in `input_x` has over 18 digits"),
        ("input_x", [1, 2, 3], "`lengths` must add up to the size of `input_x`"),
        ("lengths", [1], "`lengths` must add up"),
        ("lengths", [3, -1], "a length is negative"),
    ],
)
def test_bad_input_stops_the_run(mixed, name, cells, message):
    feeds = mixed.feeds(rulelang.data.bind(table(2), mixed.model.program.inputs))
    feeds[name] = np.array(list(cells), feeds[name].dtype)
    with pytest.raises(Exception, match=message):
        mixed.run(**feeds)


def test_a_record_too_short_for_the_anchor_stops_the_run(tmp_path):
    theory = rulelang.parse(f"input s : dna. anchor 3. {CLASSES} yes :- A@0.")
    exported = Exported(refined(theory, list(map("".join, product("ACG", repeat=3)))), tmp_path)
    with pytest.raises(Exception, match="a record is too short for the anchor at 3"):
        exported.run(input_s=np.frombuffer(b"ACGAC", np.uint8), lengths=np.array([3, 2]))


PATTERNS = [
    "", "^[A-Z]", "ing$", r"^\w+$", r"\d", r"^\S*\s\Z", "(?i)k", "(?i)[^s]", "[^a]", "^.$",
    "^(a|k$)", "^a{2}$", "^(?:a|1){2,}?", "(?m)^a$", r"(?a)\ba\b", r"(?a:\w)(?i:É)", r"[^\w\W]",
    "(?x) a [ ] a", r"a(k$)?", r"[.\]-]", "a{0}k", "^(a*)*$", "(?s)^.$",
]  # fmt: skip


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_matches_what_it_does_in_python(pattern):
    letters = ["", "a", "K", "k", "\u212a", "\u017f", "é", "1", "\u0663", " ", "\u00a0", "\n", "]"]
    words = ["ing", "ing\n", "inga", "\U0001f600", *map("".join, product(letters, repeat=3))]
    helper, text = onnx.helper, translated(re.compile(pattern))
    graph = helper.make_graph(
        [helper.make_node("RegexFullMatch", ["x"], ["y"], pattern=text)],
        "match",
        [helper.make_tensor_value_info("x", onnx.TensorProto.STRING, [None])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.BOOL, [None])],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (found,) = session.run(None, {"x": np.array(words, object)})
    assert found.tolist() == [bool(re.search(pattern, word)) for word in words]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(.)\1", "a back-reference"),
        ("a(?!b)", "a look-ahead"),
        (r"\bun", r"a `\b`"),
        ("a$b?", "a `$`"),
        ("(a{40}){40}", "a count of over 1,000"),
        (r"^\w{1,500}$", "so many repeats"),
    ],
)
def test_a_pattern_that_onnx_lacks_is_refused(pattern, cause):
    with pytest.raises(rulelang.RulelangError, match=re.escape(f'"{pattern}" has {cause}')):
        translated(re.compile(pattern))


def test_only_patterns_need_more_than_opset_17(tmp_path):
    def opsets(rule):
        theory = rulelang.parse(f"input a-word : symbol. {CLASSES} yes :- {rule}.")
        refined(theory, {"a-word": table()["a-word"]}).export(tmp_path / "m.onnx")
        return {each.domain: each.version for each in onnx.load(tmp_path / "m.onnx").opset_import}

    assert opsets("a-word = Big") == {"": 17, "ai.onnx.ml": 2}
    assert opsets('a-word matches "e"') == {"": 20, "ai.onnx.ml": 2}
    with pytest.raises(rulelang.RulelangError, match="cannot be exported: the pattern"):
        opsets('a-word matches "(?<=h)e"')
    assert onnx.load(tmp_path / "m.onnx").graph.node


@pytest.fixture
def command(mixed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mixed.model.save("m.safetensors")
    return lambda *words: CliRunner().invoke(main, ["export", *words])


def test_the_command_writes_what_the_method_does(command, tmp_path):
    result = command("m.safetensors", "-o", "a.onnx")
    assert (result.exit_code, result.output) == (0, "a.onnx: gives each position one of yes, no\n")
    rulelang.load("m.safetensors").export("b.onnx")
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


@pytest.mark.parametrize(
    ("model", "output", "message"),
    [
        ("chou_fasman", "a.onnx", "chou_fasman is not a model: make one with `rulelang refine"),
        ("cut.safetensors", "a.onnx", "cut.safetensors is damaged or cut off"),
        ("absent.safetensors", "a.onnx", "absent.safetensors"),
        ("m.safetensors", "m.safetensors", "must end in .onnx"),
        ("m.safetensors", "nowhere/a.onnx", "nowhere/a.onnx"),
    ],
)
def test_the_command_on_bad_input(command, tmp_path, model, output, message):
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "m.safetensors").read_bytes()[:-50])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = command(model, "-o", output)
    assert result.exit_code == 2 and message in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_model_too_large_for_one_file(command, monkeypatch):
    monkeypatch.setattr("rulelang.export.onnx_graph._LARGEST", 1000)
    assert "2 GB" in command("m.safetensors", "-o", "a.onnx").stderr


def test_without_the_extra(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "rulelang.export.onnx_file")
    result = command("m.safetensors", "-o", "a.onnx")
    assert result.exit_code == 2 and "pip install 'rulelang[onnx]'" in result.stderr


def test_a_model_whose_rules_stayed_hard(tmp_path):
    theory = rulelang.parse(f"input x : number. {CLASSES} yes :- x > 8.9. yes :- yes@-1, x >= 1.1.")
    x = np.random.default_rng(0).integers(0, 100, 1000) / 10
    labels = np.array(theory.predict(x).class_labels)[theory.predict(x).codes]
    model = theory.refine({"x": x, "label": labels}, members=2, epochs=2)
    chances = Exported(model, tmp_path).agrees(x)
    assert chances.argmax(axis=1).tolist() == theory.predict(x).codes.tolist()
