"""Whatever takes time to check counts toward the limit of a theory's size."""

import pytest

import rulelang
from rulelang.errors import TheoryError
from rulelang.program import limits

PROTEIN, LOG = "input r : protein.\n", "input x : number.\ninput at : time.\n"
FILES = {
    "m.jaspar": ">M\n" + "".join(f"{base} [{' 3' * 50} ]\n" for base in "ACGT"),
    "l.txt": "word\n" * 30_000,
    "t.csv": "".join(f"w{n},1.5\n" for n in range(200)),
}
LARGE = {
    "tokens": PROTEIN + "p :- A.\n" * 200,
    "a heavy body": PROTEIN + "p :- any(k in 0..299: A@k or C@k or D@k).",
    "numbers": LOG + "value v = max(k in 0..599: x@k).",
    "quotients": LOG + "value m = mean(k in 0..59: x@k).\nvalue v = sum(k in 0..9: m@k).",
    "steps": LOG + "".join(f"value v{n} = std(within 1h: x).\n" for n in range(20)),
    "p-values": 'input b : dna.\nmatrix m = "m.jaspar".\np :- pvalue(m) < 0.001.',
    "a list": 'input w : symbol.\nlist l = "l.txt".\np :- l.',
    "a table": 'input w : symbol.\ntable t = "t.csv".\np :- t > 1.',
}


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        for name, content in {**FILES, "theory.rules": text}.items():
            (tmp_path / name).write_text(content)
        return rulelang.load(tmp_path / "theory.rules")

    return loaded


@pytest.mark.parametrize("kind", LARGE)
def test_it_counts(kind, load, monkeypatch):
    load(LARGE[kind])
    monkeypatch.setattr(limits, "TERMS", 1000)
    with pytest.raises(TheoryError, match="over 1,000 terms"):
        load(LARGE[kind])


def test_a_long_text_is_refused_where_it_passes_the_limit(load, monkeypatch):
    monkeypatch.setattr(limits, "TOKENS", 100)
    load(PROTEIN + "% a comment, of many words\n" * 100 + "p :- A.")
    with pytest.raises(TheoryError, match=r"(?s)passes 100 words.*theory.rules:21:1"):
        load(LARGE["tokens"])


def test_a_stored_theory_is_not_held_to_the_limit_of_its_text(load, monkeypatch):
    theory = load(LARGE["tokens"])
    monkeypatch.setattr(limits, "TOKENS", 100)
    assert rulelang.Theory.from_sources(theory.sources).rules == 200
