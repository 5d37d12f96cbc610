import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import rulelang
from rulelang.cli import main
from rulelang.syntax.files import bundled_names
from rulelang.verify.solve.questions import prove_property
from rulelang.verify.testing import run_tests, try_drawn, try_records

FALSE_PROPERTY = Path(__file__).parents[2] / "examples" / "false_property.rules"
PROTEIN = "input s : protein.\n"
GENERATED = ("chou_fasman_refined",)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, text, *options):
        Path("t.rules").write_text(text, encoding="utf-8")
        result = CliRunner().invoke(main, [command, "t.rules", *options], catch_exceptions=False)
        return result.exit_code, result.output

    return run


def pasted(output):
    (line,) = [line for line in output.splitlines() if line.startswith('    test "')]
    return line


@pytest.mark.parametrize("name", [name for name in bundled_names() if name not in GENERATED])
def test_bundled_theories_carry_tests_and_properties_that_pass(name):
    program = rulelang.load(name).program
    assert program.tests and program.properties
    outcomes = [*run_tests(program), *try_drawn(program, examples=20).outcomes]
    outcomes += [prove_property(program, each) for each in program.properties]
    assert [str(o) for o in outcomes if o.status not in ("passed", "proved")] == []


@pytest.mark.parametrize("command", ["test", "prove"])
def test_the_false_property_has_four_residues(run, command):
    code, output = run(command, FALSE_PROPERTY.read_text())
    assert code == 1
    assert len(pasted(output).split('"')[3]) == 4
    assert "helix " in output and "^ position" in output


def test_one_motif_of_twelve_is_found_by_default(run):
    text = PROTEIN + 'rare :- motif("WCHMKYDERFNQ")@-3. ok :- not rare. property "p": ok.'
    code, output = run("test", text)
    assert (code, pasted(output).split('"')[3]) == (1, "WCHMKYDERFNQ")


@pytest.mark.parametrize(
    "text",
    [
        PROTEIN + "table f = {W: 7.25, D: 3.5, A: 1}. p :- sum(k in 0..11: f(s@k)) = 79.5.",
        PROTEIN + 'a :- motif("WCHM") or a@-1. b :- (a@-4, motif("KYDE")) or b@-1. p :- b@-4, W.',
        PROTEIN + "p :- since(C: count) = 100.",
        'input s : dna. anchor 9. class p = "1". class q = "no". p :- motif("TATAWAWR")@-8.',
        'input w : symbol. input x : number. p :- w matches "^\\".*g$", x / 4 = 1, missing(x@1).',
        "input t : {DT, NN}. class p = B-NP. class o = O. p :- DT, NN@1, label@-1 = p or pad@-1.",
        "input x : number(3). value v = mean(k in -4..0: x@k). p :- v > 99.5, v < 99.6, x@-4 < 0.",
    ],
)
@pytest.mark.parametrize("command", ["test", "prove"])
def test_a_counterexample_can_be_pasted_as_a_test(run, command, text):
    code, output = run(command, text + '\nproperty "never": not p.')
    assert code == 1
    code, output = run("test", f"{text}\n{pasted(output)}", "--examples", "1")
    assert code == 0 and "1 passed" in output


def test_a_failed_test_shows_both_sides(run):
    code, output = run("test", PROTEIN + 'q :- A. p :- q, C@1. test "t": "ACAD" gives p "1?10".')
    assert code == 1
    lines = ["s         ACAD", "            ^ position 3", "expected  1?10", "p         1000"]
    assert "\n    ".join([*lines, "q         1010"]) in output


@pytest.mark.parametrize(
    ("statement", "marked"), [('"AC" gives p "1"', "^^^"), ('"A1" gives p "10"', " ^ ")]
)
def test_a_bad_test_is_an_error_at_its_span(run, statement, marked):
    code, output = run("test", PROTEIN + f'p :- A.\ntest "t": {statement}.')
    assert code == 2 and "t.rules:3:" in output and marked in output


def test_a_premise_that_never_held_is_vacuous(run):
    code, output = run("test", PROTEIN + 'p :- A, C. property "v": p => G.')
    assert code == 3
    assert "vacuous  property" in output and "passed" not in output
    assert "never  t.rules:2  p :- A, C." in output


def test_the_seed_decides_the_records(run):
    text = PROTEIN + 'p :- A. property "p": p => A.'
    first, again, other = (run("test", text, "--seed", seed) for seed in "112")
    assert first == again != other


def test_properties_on_real_records(run):
    Path("d.fasta").write_text(">fine\nMKVL\n>bad one\nMMMMWCKKKK\n")
    text = PROTEIN + 'property "a": W => not C@1. property "b": Y => A. property "c": K => not W.'
    code, output = run("test", text, "--on", "d.fasta")
    assert code == 1
    assert "false at 1 position; the first is d.fasta: record `bad`, position 5" in output
    assert "    s  WC\n" in output
    assert "t.rules: 1 passed, 1 failed, 1 vacuous" in output


def test_state_carries_over_the_blocks_of_a_long_record(tmp_path):
    theory = rulelang.parse(PROTEIN + 'on :- C or on@-1. property "p": W => not on.')
    (tmp_path / "d.fasta").write_text(">long\nC" + "MKL\n" * 400 + "W\n")
    blocks = list(rulelang.data.read_blocks([tmp_path / "d.fasta"], theory=theory, block_size=256))
    trial = try_records(theory.program, blocks)
    assert len(blocks) > 1 and (trial.records, trial.positions) == (1, 1202)
    assert "record `long`, position 1202" in trial.outcomes[0].remark


def test_junit(run):
    text = (
        PROTEIN + 'p :- A. test "<ok>": "A" gives p "1". property "f": p. property "v": A, C => p.'
    )
    assert run("test", text, "--junit", "out.xml")[0] == 1
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [case.get("name") for case in suite] == ["<ok>", "f", "v"]
    assert {key for case in suite for key in case.attrib} == {"name", "classname"}
    assert "t.rules:" in suite.find("testcase/failure").text
    assert "^ position 1" in suite.find("testcase/failure").text
    assert run("test", text, "--junit", "t.rules")[0] == 2


def test_mutate_lists_what_nothing_notices(run):
    code, output = run("test", PROTEIN + 'p :- A, C@1. test "t": "AC" gives p "10".', "--mutate")
    assert code == 0
    assert "missed    t.rules:2:6: drop the condition `A`" in output
    assert "of 5 mutants, 3 caught, 2 missed" in output


def test_prove_exit_codes(run):
    Path("other.rules").write_text(PROTEIN + "p :- {A, C}.")
    text = PROTEIN + 'p :- A. p :- C. p :- A, G. property "p": A => p.'
    code, output = run("prove", text)
    assert code == 0 and "t.rules: 1 proved; 1 dead rule" in output
    assert run("prove", text, "--same-as", "other.rules")[0] == 0
    assert run("prove", text + " p :- W.", "--same-as", "other.rules")[0] == 1
    code, output = run("prove", text, "--timeout", "1e-9")
    assert code == 3 and "unknown  property" in output


def test_prove_says_how_to_install_its_solver(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)
    code, output = run("prove", PROTEIN)
    assert code == 2 and "pip install 'rulelang[prove]'" in output


def pytest_in(folder, *options):
    command = [sys.executable, "-m", "pytest", "-p", "rulelang.pytest_plugin", "-v", *options]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_plugin_collects_rule_files(tmp_path):
    (tmp_path / "t.rules").write_text(
        PROTEIN + 'p :- A. test "t": "A" gives p "1".\ntest "t": "C" gives p "1".\n'
        'property "true": p => A. property "false": p. property "vacuous": A, C => p.'
    )
    (tmp_path / "broken.rules").write_text(PROTEIN + 'property "p": nothing.')
    output = pytest_in(tmp_path, "--continue-on-collection-errors").stdout
    for line in ("t PASSED", "t (2) FAILED", "true PASSED", "false FAILED", "vacuous SKIPPED"):
        assert f"t.rules::{line}" in output
    assert "no rule defines `nothing`" in output and "Traceback" not in output


def test_the_plugin_costs_other_projects_nothing(tmp_path):
    (tmp_path / "udev.rules").write_text('SUBSYSTEM=="usb", MODE="0666"\n')
    (tmp_path / "test_other.py").write_text(
        "import sys\ndef test_light():\n"
        "    assert not {'numpy', 'lark', 'hypothesis', 'rulelang.api.theory'} & set(sys.modules)\n"
    )
    result = pytest_in(tmp_path)
    assert result.returncode == 0, result.stdout
