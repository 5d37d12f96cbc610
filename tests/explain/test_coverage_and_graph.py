import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from generated import batches, theories
from hypothesis import given, settings
from hypothesis import strategies as st

import rulelang
from rulelang.cli import main
from rulelang.data import read_blocks
from rulelang.explain.coverage import coverage
from rulelang.explain.diagram import Arrow, dot, edges, kinds, mermaid
from rulelang.syntax import ast

THEORY = """input s : dna.
class yes = Y.
class no = N.
yes :- A.
yes :- near.
yes :- T, T@1, T@2.
near :- {A, C}, not far@1.
far :- G.
"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.rules").write_text(THEORY)
    (tmp_path / "d.csv").write_text("sequence,label\nAGACCT,YNNY?N\nCA,YY\n")


def check(*arguments):
    return CliRunner().invoke(main, ["check", *arguments])


def test_coverage_counted_by_hand(files):
    (found,) = json.loads(check("t.rules", "--on", "d.csv", "--json").stdout)
    rows = [[r[key] for key in ("fires", "alone", "class", "precision")] for r in found["rules"]]
    assert found["positions"] == 8
    assert rows == [
        [3, 1, "yes", 2 / 3],
        [5, 3, "yes", 3 / 4],
        [0, 0, "yes", None],
        [5, 5, "yes", 3 / 4],
        [1, 1, None, None],
    ]


def test_a_rule_that_never_fires_is_named_and_fails_a_strict_check(files):
    result = check("t.rules", "--on", "d.csv")
    assert result.exit_code == 0
    assert "1 rule never fires in these 8 positions: t.rules:6" in result.stdout
    assert check("t.rules", "--on", "d.csv", "--strict").exit_code == 2
    assert "precision" not in check("t.rules", "--sequence", "ACGT").stdout


def test_with_an_anchor_a_rule_that_fires_elsewhere_is_not_dead():
    theory = rulelang.parse(THEORY + "anchor 1.")
    found = coverage(theory.program, [rulelang.data.bind(["CG", "AA"], theory.program.inputs)])
    assert (found.rows, [each.fires for each in found.rules]) == (2, [1, 1, 0, 1, 0])
    assert [rule.span.line for rule in found.never] == [6]


def test_coverage_is_the_same_for_any_cutting(tmp_path):
    theory, path = rulelang.load("chou_fasman"), tmp_path / "x.fasta"
    path.write_text(">a\n" + "AAAASSVVVGKDPEL" * 60 + "\n")
    cut, whole = (read_blocks([str(path)], theory=theory, block_size=n) for n in (64, 1 << 20))
    assert coverage(theory.program, cut) == coverage(theory.program, whole)


@settings(max_examples=15)
@given(theories(), st.data())
def test_coverage_agrees_with_each_body_as_a_rule_of_its_own(theory, data):
    batch = data.draw(batches(theory.program, st.integers(0, 20)))
    rules = [each for each in theory.statements if isinstance(each, ast.Rule)]
    probes = {f"probe{n}": rule for n, rule in enumerate(rules)}
    text = theory.text + "".join(f"{n} :- {r.body.span.text}.\n" for n, r in probes.items())
    fired = rulelang.parse(text).predict(batch, show=list(probes), engine="reference")
    found = coverage(theory.program, [batch], "reference")
    for (name, rule), each in zip(probes.items(), found.rules, strict=True):
        firing = sum(fired[n].astype(int) for n, r in probes.items() if r.head == rule.head)
        assert each.fires == np.sum(fired[name])
        assert each.alone == np.sum(fired[name] & (firing == 1))
    assert {name for edge in edges(theory.program) for name in edge[:2]} <= set(
        kinds(theory.program)
    )


GRAPH = """input s : dna. input x : number.
class end = E.
value v = mean(k in -2..2: x@k).
end :- not gap@1, end(input), label@-2 = end.
gap :- twin, since(stop: count) > 1, not missing(v).
twin :- gap.
stop :- T.
"""


def test_the_graph_has_the_users_names_and_no_helpers():
    assert set(edges(rulelang.parse(GRAPH).program)) == {
        Arrow("x", "v", False, "@-2..2"),
        Arrow("s", "stop", False, ""),
        Arrow("stop", "gap", False, "since"),
        Arrow("v", "gap", True, ""),
        Arrow("twin", "gap", False, ""),
        Arrow("gap", "twin", False, ""),
        Arrow("gap", "end", True, "@1"),
        Arrow("end", "end", False, "@-1"),
        Arrow("label", "end", False, "@-2"),
        Arrow("end", "label", False, ""),
    }


def test_graphviz_reads_the_dot():
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    program = rulelang.parse(GRAPH).program
    drawn = subprocess.run(
        ["dot", "-Tjson"], input=dot(program), capture_output=True, text=True, check=True
    )
    graph = json.loads(drawn.stdout)
    assert [node["name"] for node in graph["objects"]] == list(kinds(program))
    assert len(graph["edges"]) == len(edges(program))


def test_the_graph_option_stands_on_either_side(files):
    program = rulelang.parse(THEORY).program
    assert check("--graph", "t.rules").stdout == check("t.rules", "--graph").stdout
    assert check("t.rules", "--graph").stdout == dot(program) + "\n"
    assert check("--graph", "mermaid", "t.rules").stdout == mermaid(program) + "\n"
    assert '  n4 -.->|"not @1"| n3' in mermaid(program)
    assert "dot or mermaid" in check("t.rules", "--graph", "svg").stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("expl", ["plain,explain"]),
        ("explain --pos", ["plain,--position"]),
        ("eval promo", ["plain,promoters"]),
        ("prove promo", ["plain,promoters"]),
        ("prove t.rules --same-as promo", ["plain,promoters"]),
        ("refine promo", ["plain,promoters"]),
        ("new t --from d", ["file,d"]),
        ("eval t.rules --plot d", ["file,d"]),
        ("eval t", ["file,t"]),
        ("eval t.rules d", ["file,d"]),
        ("check t.rules --on d", ["file,d"]),
        ("explain t.rules d.csv --why ne", ["plain,near"]),
        ("eval t.rules --show near,f", ["plain,near,far"]),
        ("eval missing.rules --show f", []),
    ],
)
def test_completion(files, typed, offered):
    asked = {"COMP_WORDS": f"rulelang {typed}", "COMP_CWORD": str(len(typed.split()))}
    asked["_RULELANG_COMPLETE"] = "bash_complete"
    assert CliRunner().invoke(main, env=asked, prog_name="rulelang").stdout.split() == offered


def test_fish_keeps_the_comma_in_a_word():
    if not shutil.which("fish"):
        pytest.skip("fish is not installed")
    script = CliRunner().invoke(main, ["completion", "fish"]).stdout
    answers = "function env; echo plain,near,far; end"
    asking = ["fish", "-c", f"{script}\n{answers}\ncomplete -C 'rulelang near,f'"]
    assert subprocess.run(asking, capture_output=True).stdout.split() == [b"near,far"]


def test_bash_takes_the_completion_script():
    if os.name == "nt" or not shutil.which("bash"):
        pytest.skip("bash is not installed")
    script = CliRunner().invoke(main, ["completion", "bash"]).stdout
    done = subprocess.run(["bash", "-c", f"{script}\ncomplete -p rulelang"], capture_output=True)
    assert b"_rulelang_completion" in done.stdout
