"""Tables on several symbols: read, learned, written back and stored."""

import pickle
from itertools import product

import numpy as np
import pytest

import rulelang

CODONS = list(map("".join, product("ACGT", repeat=3)))
GENES = """input base : dna.
class gene = "g".  class spacer = "s".  part first, rest : gene.
record --> (spacer | earn(-3), (first, rest, rest)+)+.
strength first = codon(base).
"""


def values(theory, data, engine="auto"):
    return np.asarray(theory.predict(data, show=["v"], engine=engine).shown["v"]).tolist()


def genomes(count=30):
    """Records whose genes are made of GCA, GAT and CTG, with their labels."""
    random, records = np.random.default_rng(0), {"base": [], "label": []}
    for _ in range(count):
        a, b = ("".join(random.choice(list("ACGT"), random.integers(10, 40))) for _ in range(2))
        gene = "".join(random.choice(["GCA", "GAT", "CTG"], random.integers(8, 20)))
        records["base"] += a + gene + b
        records["label"] += "s" * len(a) + "g" * len(gene) + "s" * len(b)
    return records


def entries(theory, name):
    tables = (each for each in theory.statements if getattr(each, "pairs", None))
    return {p.key.text: p.value.value for t in tables if t.name.text == name for p in t.pairs}


@pytest.mark.parametrize("engine", ["reference", "native"])
@pytest.mark.parametrize("width", [2, 4, 6])
def test_a_full_table_is_a_dict_of_words(width, engine):
    random = np.random.default_rng(width)
    table = {"".join(w): int(random.integers(-999, 999)) for w in product("ACGT", repeat=width)}
    text = ", ".join(f"{word}: {number}" for word, number in table.items())
    theory = rulelang.parse(f"input s : dna. table t = {{{text}, others: 7}}. value v = t@1.")
    records = ["".join(random.choice(list("ACGT" * 9 + "N"), size)) for size in (3000, 1, 70)]
    expected = [table.get(s[at + 1 : at + 1 + width], 7) for s in records for at in range(len(s))]
    assert values(theory, records, engine) == expected


def test_on_words_a_key_is_one_symbol_unless_the_width_is_stated():
    tags = {"tag": ["DT", "NN", "D", "T", "DT"]}
    text = "input tag : symbol. value v = t. table "
    assert values(rulelang.parse(text + "t = {DT: 1, NN: 2}."), tags) == [1, 2, 0, 0, 1]
    assert values(rulelang.parse(text + 't(2) = {"DT NN": 1, DT: 2}.'), tags) == [1, 0, 2, 0, 0]


def test_an_empty_table_is_fitted_under_a_grammar_and_written_back():
    fitted = rulelang.parse(GENES + "table codon(3) = {}.").tune(genomes(), threads=1)
    learned = entries(fitted, "codon")
    assert list(learned) == [*CODONS, "others"]
    assert set(sorted(learned, key=learned.get)[-3:]) == {"GCA", "GAT", "CTG"}
    assert fitted.report.accuracy["rules"] > 0.95


def test_an_empty_table_of_tags_gains_the_pairs_that_recur():
    tags = np.random.default_rng(0).choice(["DT", "NN", "VB"], 600).tolist()
    labels = ["P" if tags[at : at + 2] == ["DT", "NN"] else "O" for at in range(len(tags))]
    text = "input tag : symbol. class p = P. class o = O. table t(2) = {}. p :- t > 0.5."
    data = {"tag": tags, "label": labels}
    tuned = rulelang.parse(text).tune(data, threads=1)
    assert "DT NN" in entries(tuned, "t")
    assert list(tuned.predict(data).labels[0]) == labels


def test_a_definition_keeps_training_from_its_table():
    text = "input s : dna. table t = {AC: 1}. table u = {AC: 2}. p ::- t@1 > 0. q :- u > 0."
    assert [n for n in rulelang.parse(text).program.weights.values() if "(" in n] == ["u(AC)"]


def test_explain_shows_the_word():
    theory = rulelang.parse("input s : dna. class p = P. class q. p :- t@1 > 0. t(ATG) = 2.")
    assert "t@1 = 2: s is ATG at 2-4" in str(theory.explain("CATG", position=1))


def from_csv(folder, csv, statement='table t = "t.csv".', name="t.csv"):
    (folder / name).write_text(csv)
    (folder / "t.rules").write_text(f"input s : dna. value v = t. {statement}")
    return rulelang.load(folder / "t.rules")


@pytest.mark.parametrize(
    "csv", ["AC,1.5\nCG,-2\n", 'pair,score\r\n"AC", 1.5\r\n\r\nCG,-2e0', "\ufeffAC,+1.50\nCG,-2.\n"]
)
def test_a_table_from_a_csv(tmp_path, csv):
    assert values(from_csv(tmp_path, csv), "ACGT") == [1.5, -2, 0, 0]


def test_a_column_of_a_tsv_with_more_entries_in_the_rules(tmp_path):
    statement = 'table t = "t.tsv" with column = "b". t(others) = 9.'
    theory = from_csv(tmp_path, "base\ta\tb\nA\t1\t2\nC\t3\t4\n", statement, "t.tsv")
    assert values(theory, "ACG") == [2, 4, 9]


@pytest.mark.parametrize(
    ("csv", "place", "cause"),
    [
        ("AC,1\nCG,x\n", "t.csv:2:4", "`x` is not a number"),
        ("AC,NA\nCG,1\n", "t.csv:1:4", "`NA` is not a number"),
        ("AC,1\nCG,\n", "t.csv:2:4", "a number is missing"),
        ("AC,1\nCG,1,5\n", "t.csv:2:1", "has 3 cells"),
        ("AC,1\nCZ,1\n", "t.csv:2:1", "`Z` is not in the alphabet"),
        ("AC,1\nAC,2\n", "t.csv:2:1", "given twice"),
        ('AC,1\n"CG,2\n', "t.csv:2:1", "not CSV"),
        ("AC;1\n", "t.csv:1:1", "a column of keys and one of numbers"),
        ("", "t.csv:1:1", "a column of keys and one of numbers"),
        ("key,score\n", "t.csv:1:1", "no entries"),
        ("key,a,b\nAC,1,2\n", "t.rules:1:39", 'with column = "a"'),
    ],
)
def test_a_bad_csv_is_named_with_its_line(tmp_path, csv, place, cause):
    with pytest.raises(rulelang.TheoryError) as caught:
        from_csv(tmp_path, csv)
    (error,) = caught.value.diagnostics
    assert str(error.span).endswith(place) and cause in str(error)


def test_a_table_from_a_file_is_fitted_and_kept_without_the_file(tmp_path):
    csv, rules = tmp_path / "codons.csv", tmp_path / "genes.rules"
    csv.write_text(written := "".join(f"{codon},0\n" for codon in CODONS))
    rules.write_text(GENES + 'table codon = "codons.csv".  % from counts\n')
    theory, data = rulelang.load(rules), genomes()
    fitted = theory.tune(data, threads=1)
    assert "codons.csv" not in fitted.text and "% from counts" in fitted.text
    assert entries(fitted, "codon")["GCA"] > 1 and csv.read_text() == written

    model = theory.refine(data, epochs=1, members=1, hidden=4, threads=1)
    model.save(tmp_path / "genes.safetensors")
    kept = pickle.dumps(theory)
    csv.unlink()
    again = rulelang.load(tmp_path / "genes.safetensors")
    assert again.predict(data).labels == model.predict(data).labels
    assert list(entries(again.theory, "codon")) == list(entries(pickle.loads(kept), "codon"))
    theory.save(tmp_path / "alone.rules")
    assert list(entries(rulelang.load(tmp_path / "alone.rules"), "codon")) == CODONS
