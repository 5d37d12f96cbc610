"""`rulelang new` writes a theory that runs on its data by the command that it prints."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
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


def minutes(count):
    return [f"2026-03-01 {n // 60:02}:{n % 60:02}" for n in range(count)]


@pytest.mark.parametrize(
    ("header", "times", "options"),
    [
        ("Logged", minutes(60), []),
        ("timestamp", [1_772_000_000 + 60 * n for n in range(60)], []),
        ("Logged", [f"01/02/2026 09:{n:02}" for n in range(60)], ["--date-order", "dmy"]),
    ],
)
def test_the_time_input_is_declared(header, times, options):
    save([header, "heat", "alarm"], [(at, n % 7, int(n % 7 > 4)) for n, at in enumerate(times)])
    theory, accuracy = started(*options)
    assert (theory.program.time.name, accuracy) == (header.lower(), 1)


def test_dates_that_could_be_swapped_are_refused():
    save(["at", "heat"], [(f"01/02/2026 09:{n:02}", n % 7) for n in range(60)])
    assert "--date-order" in run("new", "t", "--from", "data.csv", code=2).stderr


def test_a_rare_class_gets_a_rule_though_silence_is_more_accurate():
    rows = [(n, n % 50, int(n % 50 >= 45 and n % 3 == 0), n % 7) for n in range(1500)]
    save(["hour", "heat", "fault", "shift"], rows)
    theory, accuracy = started()
    assert "fault :- heat > fault-cutoff." in theory.text and accuracy < 29 / 30
    assert "finds 100% of the labels `fault`, and 33% of what" in theory.text


def test_labels_that_follow_nothing_get_no_rule():
    random = np.random.default_rng(0)
    save(
        ["x", "label"],
        zip(random.integers(100, size=2000), random.random(2000) < 0.03, strict=True),
    )
    assert started()[0].rules == 0


@pytest.mark.parametrize("header", ["device", "line"])
def test_each_device_is_held_against_its_own_past(header):
    rows = [
        (at, device, base + 3 * (n % 100 >= 80), int(n % 100 >= 80))
        for n, at in enumerate(minutes(600))
        for device, base in [("a", 10), ("b", 50), ("c", 90)]
    ]
    save(["time", header, "heat", "alarm"], rows)
    theory, accuracy = started()
    assert f"--group {header}" in theory.text and "- mean(within 6h: heat)" in theory.text
    assert accuracy > 0.9


@pytest.mark.parametrize(
    ("name", "has_time"),
    [
        ("skab/valve1/0.csv", True),
        ("sepsis.parquet", False),
        ("ambient_temperature_system_failure.csv", True),
    ],
)
def test_real_logs_get_a_rule_that_fires(public_data, name, has_time):
    if not (path := public_data / "sensors" / name).exists():
        pytest.skip("RULELANG_DATA has no sensors")
    printed = run("new", "t", "--from", str(path)).stdout
    assert bool(rulelang.load("t.rules").program.time) == has_time
    episodes = run(*shlex.split(printed.splitlines()[-1])[1:], "--episodes", "-f", "tsv").stdout
    assert len(episodes.splitlines()) > 1
