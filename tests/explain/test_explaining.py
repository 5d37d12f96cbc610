"""`explain` as a user meets it: what it says, how deep it goes, and bad questions."""

import json
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner

import rulelang
from rulelang.cli import main
from rulelang.data import read_blocks
from rulelang.explain import explain_blocks

FLAGSHIP = rulelang.load("chou_fasman")


def depth(step):
    return 1 + max(map(depth, step.because), default=0)


def first(explanation, kind):
    return next(step for step in explanation.walk() if step.kind == kind)


def run(*arguments):
    return CliRunner().invoke(main, ["explain", *map(str, arguments)])


def test_a_run_is_folded_to_its_start():
    found = FLAGSHIP.explain("GGAAAASSSSSSGS", position=11, why="helix")
    assert "helix since position 2, started by init-helix: 5.16 > 4" in found.text()
    terms = first(found, "window").terms
    assert [(each.position, each.symbol) for each in terms] == list(enumerate("GAAAAS", 2))
    assert sum(each.value for each in terms) == Fraction("5.16")


@pytest.mark.parametrize(
    ("rules", "backward"),
    [
        ("p :- A. p :- p(input), not T.", False),
        ("p :- A or (p@1, not T).", True),
        ("p :- A. p :- p@-3.", False),
        ("p :- A. p :- r@-1. q :- p@-1. r :- q@-1.", False),
        ("p :- q. q :- p. q :- A. q :- p@-1, C.", False),
        ("class p. class o. default o. p :- A. p :- label@-1 = p.", False),
        ("p :- A. p :- any(k in -2..-1: p@k).", False),
    ],
)
def test_a_long_run_is_no_deeper_than_a_short_one_and_names_its_start(rules, backward):
    theory, depths = rulelang.parse(f"input s : dna. {rules}"), []
    for length in (10, 100_000):
        sequence = ("A" + "C" * (length - 1))[:: -1 if backward else 1]
        found = theory.explain(sequence, position=1 if backward else length, why="p")
        assert first(found, "state").details["start"] == (length if backward else 1)
        assert not any(step.cut == "limit" for step in found.walk())
        assert "#" not in found.text()
        depths.append(depth(found.steps[0]))
    assert depths[0] == depths[1]


def test_state_that_no_rule_carries_is_cut_short():
    theory = rulelang.parse("input s : dna. p :- not p@-1.")
    short, long = (theory.explain("A" * n, position=n) for n in (10, 100_000))
    assert depth(short.steps[0]) == depth(long.steps[0])
    assert "[...]" in long.text()


def test_why_not_gives_each_rule_its_first_failing_condition_and_the_margin():
    found = FLAGSHIP.explain("AAAANN", position=1, why="helix")
    assert [step.holds for step in found.steps[0].because] == [False, False]
    assert "helix-breaker(amino-acid@k)) < 2: both sides are 2" in found.text()
    assert "3.87 <= 4, 0.13 too low" in FLAGSHIP.explain("AAA", 1, 1, why="init-helix").text()


@pytest.mark.parametrize(
    ("sequence", "position", "words"),
    [
        ("AFMQW", 1, "sheet: the strongest of the true classes (sheet 1.5, helix 1.42)"),
        ("AMWW", 1, "helix: it ties for the highest strength, and is declared first"),
        ("APEE", 2, "coil: no class is true, and it is the default"),
        ("GG", 2, "coil: the only true class"),
        ("GGG", 3, "coil since position 1, started by `initially`"),
    ],
)
def test_why_this_label(sequence, position, words):
    assert words in FLAGSHIP.explain(sequence, position=position).text()


def test_long_chains_and_shared_reasons_stay_small():
    chain = "".join(
        f"p{n} :- p{n + 1}, p{n + 1}@0. value v{n} = v{n + 1} + 1.\n" for n in range(600)
    )
    theory = rulelang.parse(f"input s : dna.\n{chain}p600 :- A. value v600 = 0.")
    found = theory.explain("A", position=1, why=["p0", "v0"], depth=100)
    assert found.steps[1].value == 600
    assert len(list(found.walk())) < 600
    assert json.loads(found.to_json()) and found.text()


def test_a_long_window_lists_its_ends():
    theory = rulelang.parse("input s : dna. p :- count(k in 0..999: A@k) > 5.")
    found = theory.explain("A" * 2000, position=1)
    assert [each.position for each in first(found, "window").terms][4:6] == [5, 996]
    assert "1000 > 5" in found.text() and "..." in found.text()


def test_an_anchor_is_the_default_position():
    theory = rulelang.parse("input s : dna. anchor 2. class y. class n. y :- C.")
    assert "the label at 2 is y" in theory.explain("ACG").text()
    assert theory.explain("ACG", position=3, why="y").steps[0].holds is False
    with pytest.raises(rulelang.RulelangError, match="anchor, position 2"):
        theory.explain("ACG", position=3)
    with pytest.raises(rulelang.DataError, match="too few for the anchor"):
        theory.explain("A")


def test_a_record_that_blocks_cut_is_whole_again(tmp_path):
    records = {"a": "GS" * 300, "b": "AAAA" + "S" * 900, "c": "VVV"}
    (path := tmp_path / "x.fasta").write_text("".join(f">{n}\n{s}\n" for n, s in records.items()))
    for wanted in ("b", 2, "2", "#2"):
        blocks = read_blocks([str(path)], theory=FLAGSHIP, block_size=128)
        found = explain_blocks(FLAGSHIP, blocks, wanted, 904)
        assert found.text() == FLAGSHIP.explain(records, "b", 904).text()


@pytest.fixture
def fasta(tmp_path):
    names = ["sp|P12345|ONE", "1abc", "twin", "twin", "1"]
    (tmp_path / "x.fasta").write_text("".join(f">{n} more\nAAAAGS\n" for n in names) + ">none\n")
    return tmp_path / "x.fasta"


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("--record 1abd --position 1", "no record `1abd`: did you mean `1abc`?"),
        ("--record p12345 --position 1", "did you mean `sp|P12345|ONE`?"),
        ("--record 9 --position 1", "the data have 6 records: `sp|P12345|ONE`, `1abc`"),
        ("--record #0 --position 1", "there is no record `#0`"),
        ("--record twin --position 1", "named `twin`: give its number, one of `#3`, `#4`"),
        ("--position 1", "say which record"),
        ("--record 1abc", "say which position"),
        ("--record 1abc --position 7", "no position 7: its positions are 1 to 6"),
        ("--record 1abc --position 0", "no position 0: its positions are 1 to 6"),
        ("--record none --position 1", "record `none` is empty"),
        ("--record 1abc --position 1 --why init-helx", "did you mean `init-helix`"),
        ("--record 1abc --position 1 --why helix-break", "`helix-break@0` or `helix-break@1`"),
        ("--record 1abc --position 1 --why H", "did you mean `helix`?"),
    ],
)
def test_a_bad_question_gets_the_nearest_good_ones(fasta, asked, message):
    result = run("chou_fasman", fasta, *asked.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_name_comes_before_a_number(fasta):
    def record(wanted):
        result = run("chou_fasman", fasta, "--record", wanted, "--position", 2, "--json")
        return json.loads(result.stdout)["record"]

    assert [record("1"), record("#1"), record("2")] == ["1", "sp|P12345|ONE", "1abc"]


def test_data_cannot_steer_a_terminal():
    theory = rulelang.parse('input w : symbol. p :- w = "x", count(k in 0..1: w@k = "x") > 0.')
    assert "\x1b" not in theory.explain({"w": ["\x1b[2J", "x"]}, position=1).text()


def test_a_model_names_the_position_that_decides_its_label(tmp_path):
    random = np.random.default_rng(0)
    sequences = ["".join(random.choice(list("ACGT"), 30)) for _ in range(150)]
    truth = rulelang.parse("input s : dna. class y = Y. class n = N. y :- G@2.")
    rows = zip(sequences, truth.predict(sequences).labels, strict=True)
    (path := tmp_path / "x.csv").write_text("sequence,label\n" + "\n".join(map(",".join, rows)))
    model = truth.refine(rulelang.read(path, theory=truth), method="fskbann", epochs=2)
    (step,) = model.explain("ACCATGTCA", position=4).steps
    rules, positions = step.because
    assert step.details["class"] == "y" and sum(step.details["probabilities"].values()) > 0.999
    assert positions.because[0].position == 6 and positions.because[0].details["weight"] > 0
    assert rules.because[0].details["weight"] > 0
    model.save(saved := tmp_path / "m.safetensors")
    result = run(saved, "--sequence", "ACCATGTCA", "--position", 4, "--why", "label,y", "--json")
    assert [each["kind"] for each in json.loads(result.stdout)["steps"]] == ["model", "predicate"]
    assert "as it was written" in result.stderr
