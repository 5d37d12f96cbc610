"""The bundled theories pass their own tests, run on their examples, and score as documented."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rulelang
from rulelang.cli import main

ROOT = Path(__file__).parents[2]
NAMES = ["promoters", "splice", "occupancy", "chunking", "membrane", "cpg_islands"]
NAMES += ["genes", "lamps", "pump_alarm", "sirs"]


def predicted(name, data):
    theory = rulelang.load(name)
    return theory.predict(rulelang.read(data, theory=theory))


@pytest.mark.parametrize("name", NAMES)
def test_it_has_no_warning_and_its_claims_hold(name):
    theory = rulelang.load(name)
    assert not theory.warnings
    assert theory.program.tests and theory.program.properties
    result = CliRunner().invoke(main, ["test", name, "--examples", "20"])
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("name", NAMES)
def test_the_command_in_its_heading_runs(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    (command,) = re.findall(r"^% +rulelang (eval .*)", rulelang.load(name).text, re.MULTILINE)
    result = CliRunner().invoke(main, shlex.split(command))
    assert result.exit_code == 0 and result.stdout, result.output


def test_the_examples_show_what_their_names_say():
    examples = ROOT / "examples"
    assert predicted("promoters", examples / "promoters.fasta").labels == ["+", "-", "-"]
    assert predicted("splice", examples / "junctions.fasta").labels == ["EI", "IE", "N"]
    anchored, soluble = predicted("membrane", examples / "membrane.fasta").labels
    assert "M" * 19 in anchored and "M" not in soluble
    (region,) = predicted("cpg_islands", examples / "island.fasta").labels
    assert re.fullmatch("-+I+-+", region) and region[500:900] == "I" * 400
    assert predicted("occupancy", examples / "office.csv").score().accuracy == 1
    assert predicted("chunking", examples / "sentences.conll").score().accuracy == 1


def test_the_pump_alarm_finds_the_planted_faults():
    theory = rulelang.load("pump_alarm", consts={"least": 30})
    data = rulelang.read(ROOT / "examples" / "pumps.csv", theory=theory, group="pump")
    north, south = theory.predict(data).episodes()
    assert (north.record, f"{north.start:%M:%S}"[:4], north.ongoing) == ("north", "01:3", False)
    assert (south.record, f"{south.start:%M:%S}", south.ongoing) == ("south", "03:20", True)


def test_splice_matched_exactly(public_data):
    confusion = predicted("splice", "splice").score().confusion
    true = np.diag(confusion)
    assert true[:2].tolist() == [31, 304]
    assert (confusion.sum(axis=0) - true)[:2].tolist() == [0, 29]


def test_promoters_matches_no_record(public_data):
    assert predicted("promoters", "promoters").labels == ["-"] * 106


def test_occupancy_on_the_test_file(public_data):
    assert predicted("occupancy", "occupancy:test").score().accuracy >= 0.978


def test_chunking_on_the_test_file(public_data):
    assert predicted("chunking", "conll2000:test").score().spans.f1 >= 0.89
