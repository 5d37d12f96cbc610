from pathlib import Path

import pytest
from click.testing import CliRunner
from planted_faults import SITES, letters

import rulelang
from rulelang.cli import main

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
    for words in ("original", "model", "rules agree with model", "line 7  stacking(C) 0.2 → 1.0"):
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
