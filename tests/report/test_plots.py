"""The curves and colours of a record, and `eval --plot`."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

import rulelang
from rulelang.cli import main
from rulelang.explain.mapped_theory import mapped_theory
from rulelang.report import tracks

FLAGSHIP = rulelang.load("chou_fasman")


def test_curves_are_the_numbers_that_rules_compare():
    text = "input x : number. const c = 2. p :- x / 4 > 1, c >= x / 4, any(k in 0..1: x@k > 0)."
    theory = rulelang.parse(text)
    (curve,) = tracks.curves_of(mapped := mapped_theory(theory), [])
    assert (curve.title, curve.limits) == ("x / 4", [(">", 1), ("<=", 2)])
    batch = rulelang.data.bind({"x": [6, None]}, theory.program.inputs)
    drawn = tracks.tracks_of(mapped, batch, [curve], ["p"], "auto")
    np.testing.assert_equal(drawn, ([[1.5, np.nan]], [[True, False]]))


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
SIGHTS = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def closest(colours, sight):
    rgb = np.array([list(bytes.fromhex(each[1:])) for each in colours]) / 255
    seen = np.clip(rgb**2.2 @ np.transpose(SIGHTS[sight]), 0, 1) ** (1 / 2.2)
    return min(np.linalg.norm(a - b) for a, b in combinations(seen, 2))


@pytest.mark.parametrize("sight", SIGHTS)
def test_the_first_classes_stay_apart_for_colour_blind_readers(sight):
    assert closest(tracks.class_colours(mapped_theory(FLAGSHIP)), sight) > 0.4
    assert closest(["#C86400", "#649600"], "deuteranopia") < 0.4, "orange and green must fail"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_plot(labelled):
    pytest.importorskip("matplotlib")
    labelled.write_text(labelled.read_text().replace("first", "<a>$x^$"))
    svg, png = labelled.with_suffix(".svg"), labelled.with_suffix(".png")
    assert run("eval", "chou_fasman", labelled, "--record", 1, "--plot", svg).exit_code == 0
    texts = [each.text for each in ElementTree.parse(svg).iter() if each.tag.endswith("text")]
    assert {"Record <a>$x^$, by chou_fasman", "observed", "predicted", "sheet"} <= set(texts)
    assert "sum(k in 0..5: helix-former(amino-acid@k)) > 4" in texts
    assert "GGAAAASSSSSSGSVVVTK" in "".join(texts)
    long = ["--sequence", "AAAASGVVVK" * 1000, "--show", "helix,strength(sheet)"]
    assert run("eval", "chou_fasman", *long, "--range", "5-9000", "--plot", png).exit_code == 0
    assert png.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--plot x.gif --record 1", "must end in .svg, .png or .pdf"),
        ("--plot x.svg", "say which record"),
        ("--plot x.svg --record 1 --range 5-99", "its positions are 1 to 19"),
        ("--plot x.svg --record 1 --range 9-5", "give the lower position first"),
        ("--plot x.svg --record 1 --range 9", "write FROM-TO"),
        ("--plot x.svg --record 1 -o y.tsv", "--plot only draws"),
        ("--record 1", "go with --plot"),
    ],
)
def test_a_bad_plot_leaves_no_file(labelled, monkeypatch, options, message):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(labelled.parent)
    result = run("eval", "chou_fasman", labelled, *options.split())
    assert result.exit_code == 2 and message in result.stderr
    assert list(labelled.parent.iterdir()) == [labelled]
