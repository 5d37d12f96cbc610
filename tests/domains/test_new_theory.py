"""`rulelang new` writes a theory that runs on its data by the command that it prints."""

import csv
import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rulelang
from rulelang.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def save(header, rows):
    with open("data.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def started(*options):
    """The new theory, and its accuracy when read with the options that `new` advises."""
    printed = run("new", "t", "--force", "--from", "data.csv", *options).stdout
    _, _, path, *data = shlex.split(printed.splitlines()[-1])
    run("fmt", "--check", path)
    run("check", "--strict", path)
    (score,) = json.loads(run("score", path, "--json", "--on", *data).stdout)
    return rulelang.load(path), score["accuracy"]


def test_a_table_of_numbers():
    rows = [(f"09:{n:02}", 20.25 + n % 13, n % 3, int(n % 13 > 8)) for n in range(60)]
    save(["Time", "Temp (°C)", "FanSpeed", "Alarm"], rows)
    theory, accuracy = started()
    assert [each.name for each in theory.program.inputs] == ["temp", "fan-speed"]
    assert "const alarm-cutoff = 29.\nalarm :- temp > alarm-cutoff.\n" in theory.text
    assert accuracy == 1


def test_labels_in_any_case_are_one_class_and_blanks_are_none():
    save(["tag", "state"], [("a", "ok"), ("a", "OK"), ("b", "Too hot"), ("a", "NA")] * 5)
    theory, accuracy = started()
    assert {each.name for each in theory.program.classes} == {"ok", "too-hot"}
    assert accuracy == 1


def test_one_label_per_sequence_gets_an_anchor():
    rows = [("ACGTAC" + base + "TGCATG", "site" if base == "G" else "none") for base in "ACGTG" * 4]
    save(["sequence", "label"], rows)
    theory, accuracy = started()
    assert (theory.program.anchor, theory.program.inputs[0].kind, accuracy) == (7, "dna", 1)


def test_the_reading_options_are_passed_on():
    save(
        ["state", "unit", "load"],
        [("low" if n % 9 < 6 else "high", n // 10, n % 9) for n in range(30)],
    )
    theory, accuracy = started("--label", "state", "--group", "unit")
    assert "--label state --group unit" in theory.text and accuracy == 1


def test_data_with_no_labels():
    run("new", "t.rules", "--sequence", "MKKLV")
    assert rulelang.load("t.rules").predict("MKKLV")["repeats"].tolist() == [0, 0, 1, 0, 0]


AWKWARD = [
    "pad",
    "not",
    "or",
    "in",
    "class",
    "count",
    "value",
    "run",
    "2nd",
    "é",
    "%",
    "a.b",
    "x y",
]
AWKWARD += ["A", "a", 'q"', "Größe", "温度", "b\\", "-1", "1.5", "others", "sum", "/*", "test", "İ"]


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=2, unique_by=str.lower),
    st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=3, unique_by=str.lower),
)
def test_any_names_make_a_theory(headers, labels):
    save([*headers, "outcome"], [(n % 2, f"{x}!", x) for n, x in enumerate(labels * 6)])
    assert started("--label", "outcome")[1] == 1


def test_an_existing_file_is_kept():
    Path("t.rules").write_text("mine")
    assert "--force" in run("new", "t", "--sequence", "MKV", code=2).stderr
    assert Path("t.rules").read_text() == "mine"


def test_too_many_labels_are_refused():
    save(["x", "label"], [(n, n) for n in range(300)])
    assert "300 different labels" in run("new", "t", "--from", "data.csv", code=2).stderr
    assert not Path("t.rules").exists()


def test_times_that_each_record_repeats_are_left_out():
    rows = [(van, f"09:{n:02}", n % 7, int(n % 7 > 4)) for van in "ab" for n in range(30)]
    save(["van", "time", "heat", "alarm"], rows)
    theory, _ = started("--group", "van")
    assert [each.name for each in theory.program.inputs] == ["heat"]
