from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from planted_faults import SITES, letters

import rulelang
from rulelang.cli import main
from rulelang.extraction.checks import failing
from rulelang.extraction.includes import flattened

WRONG = SITES.replace("C: 1.0", "C: 0.2")


def run(command):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    return result.exit_code, result.output


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, texts = tmp_path_factory.mktemp("made"), letters(80)
    rows = zip(texts, rulelang.parse(SITES).predict(texts).labels, strict=True)
    (folder / "d.csv").write_text("sequence,labels\n" + "".join(f"{s},{c}\n" for s, c in rows))
    (folder / "my.rules").write_text(WRONG)
    theory = rulelang.load(folder / "my.rules")
    model = theory.refine(rulelang.read(folder / "d.csv", theory=theory), members=1, epochs=1)
    model.save(folder / "m.safetensors")
    return folder


@pytest.fixture(autouse=True)
def folder(made, tmp_path, monkeypatch):
    for each in made.iterdir():
        (tmp_path / each.name).write_bytes(each.read_bytes())
    monkeypatch.chdir(tmp_path)


def test_extract_writes_rules_and_says_what_changed():
    code, output = run("extract m.safetensors d.csv -o new.rules")
    assert code == 0 and Path("new.rules").read_text() == SITES
    for words in (
        "original",
        "model",
        "The rules agree with the model",
        "line 7  stacking(C) 0.2 → 1.0",
    ):
        assert words in output


@pytest.mark.parametrize("command", ["extract m.safetensors", "refine --keep-structure my.rules"])
def test_the_source_is_replaced_only_when_asked(command):
    Path("my.rules").write_text(edited := WRONG + "% Edited since.\n")
    Path("link.rules").symlink_to("my.rules")
    for path in ("my.rules", "./link.rules"):
        code, output = run(f"{command} d.csv -o {path}")
        assert code == 2 and "--overwrite" in output
    assert Path("my.rules").read_text() == edited
    assert run(f"{command} d.csv -o my.rules --overwrite")[0] == 0
    assert Path("my.rules").read_text().startswith(SITES)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("extract my.rules d.csv -o new.rules", "my.rules is not a model"),
        ("extract m.safetensors d.csv -o d.csv", "d.csv is an input"),
        ("extract m.safetensors d.csv -o m.safetensors", "writes rules, not a model"),
        ("extract m.safetensors --sequence ACGT -o new.rules", "no labels"),
        ("extract m.safetensors d.csv --max-lines 2 -o new.rules", "allow at least"),
        ("refine my.rules d.csv --keep-structure --members 3 -o new.rules", "takes no --members"),
        ("refine my.rules d.csv --keep-structure --rate -1 -o new.rules", "`rate` must be"),
    ],
)
def test_bad_input(command, said):
    code, output = run(command)
    assert code == 2 and said in output
    assert not Path("new.rules").exists()


def test_a_theory_with_no_numbers_cannot_be_tuned():
    Path("my.rules").write_text(WRONG.replace("stiff :-", "stiff ::-"))
    code, output = run("refine my.rules d.csv --keep-structure -o new.rules")
    assert code == 2 and "no numbers that training may change" in output


def test_an_include_is_written_out_only_if_its_numbers_change():
    table = next(line for line in SITES.splitlines() if line.startswith("table"))
    main_file = SITES.replace(table, 'include "lib.rules".')
    Path("lib.rules").write_text(library := f"table spare = {{A: 1}}.\n{table}\n")
    Path("my.rules").write_text(main_file.replace("> 4.5", "> 3.5"))
    code, output = run("refine my.rules d.csv --keep-structure -o new.rules")
    assert code == 0 and "line 9" in output
    assert Path("new.rules").read_text() == main_file

    Path("lib.rules").write_text(library.replace("C: 1.0", "C: 0.2"))
    Path("my.rules").write_text(main_file)
    assert run("refine my.rules d.csv --keep-structure -o flat.rules")[0] == 0
    assert Path("flat.rules").read_text().split() == SITES.split()


def test_included_files_keep_their_order_and_follow_the_rules_to_another_folder():
    Path("in").mkdir()
    for name, text in {
        "base": "input s : {A, B}. const least = 1.",
        "hot": 'include "base.rules". class hot = H. hot :- A + A@1 > least.',
        "more": 'include "base.rules". include "cold-base.rules". class rest = R. default rest.',
        "cold-base": "class cold = C. cold :- B.",
        "main": 'include "base.rules". include "hot.rules". include "more.rules".',
    }.items():
        Path(f"in/{name}.rules").write_text(text + "\n")
    theory, texts = rulelang.load("in/main.rules"), [f"{n:012b}" for n in range(0, 4000, 97)]
    texts = [text.replace("0", "A").replace("1", "B") for text in texts]
    labels = theory.predict(texts).labels
    Path("e.csv").write_text("s,label\n" + "".join(map("{},{}\n".format, texts, labels)))
    assert flattened(theory).program.classes == theory.program.classes
    for output, includes in (("in/tuned.rules", True), ("tuned.rules", False)):
        assert run(f"refine in/main.rules e.csv --keep-structure -o {output}")[0] == 0
        theory.save(saved := output.replace("tuned", "saved"))
        for written in map(rulelang.load, (output, saved)):
            assert written.predict(texts).labels == labels
            assert ("include" in written.text) == includes


@pytest.mark.parametrize("odd", ["", "two\nlines"])
def test_a_symbol_that_no_rule_can_name(odd):
    theory = rulelang.parse("input x : symbol. class y = 1. class n = 0. default n. y :- x = E1.")
    cells = np.random.default_rng(0).choice([odd, "E1", "E2", "E3"], 1500)
    hit = (cells == odd) ^ (np.roll(cells, 1) == "E2") ^ (np.roll(cells, -1) == "E3")
    data = {"x": cells.tolist(), "label": hit.astype(int)}
    rules = theory.refine(data, members=1).extract(data)
    assert rulelang.parse(rules.text).predict(data).score().accuracy > 0.7


def test_a_property_that_was_vacuous_already_is_kept():
    text = 'input s : {A, B}. p :- A, B. q :- A@1. property "p": p => B. property "q": q => A@1.'
    original, batch = rulelang.parse(text), rulelang.parse(text).predict("ABBA").batch
    changed = rulelang.parse(text.replace("q :- A@1", "q :- A@1, B@1"))
    assert [each.title for each in failing(changed, original, batch)] == ["q"]
