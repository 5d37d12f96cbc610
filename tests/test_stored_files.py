"""Files that earlier versions wrote must open, and give the answers that they gave then.

Never make the files in `stored/` again. If one stops opening, add a migration. A model holds its
theory's text, so a change to the language or to the network's compiler can be the cause.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import rulelang
from rulelang import segments

STORED = Path(__file__).parent / "stored"
ANSWERS = json.loads((STORED / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_a_stored_model(name):
    case = ANSWERS["models"][name]
    found = rulelang.load(STORED / name).predict(case["data"]).probabilities
    np.testing.assert_allclose(found, case["probabilities"], atol=2e-4)


@pytest.mark.parametrize("name", ANSWERS["classifiers"])
def test_a_stored_classifier(name):
    case = ANSWERS["classifiers"][name]
    assert segments.load(STORED / name).classify(case["data"]).labels == case["labels"]
