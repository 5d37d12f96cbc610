import numpy as np
import pytest
from click.testing import CliRunner

from rulelang.cli import main

FAVOURED = {"H": "AELKMQ", "E": "VIYFTW", "C": "GPNDS"}
ANY = "ACDEFGHIKLMNPQRSTVWY"


def invented(seed, records, prefix):
    """The text of a CSV file of chains whose segments lean to their class's residues."""
    random, lines = np.random.default_rng(seed), ["id,sequence,labels"]
    for number in range(records):
        sequence = labels = ""
        for label in "CHCECHCEC":
            length = int(random.integers(1, 9))
            sequence += "".join(random.choice(list(FAVOURED[label] * 8 + ANY), length))
            labels += label * length
        lines.append(f"{prefix}{number},{sequence},{labels}")
    return "\n".join(lines) + "\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text(invented(0, 40, "seen"))
    (tmp_path / "test.csv").write_text(invented(1, 15, "new"))
    return tmp_path


@pytest.fixture
def run(folder):
    def run(command, code=0):
        result = CliRunner().invoke(main, ["segments", *command.split()], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    return run
