"""`feature` statements against plain loops and `re`, and the formats that write them."""

import io
import json
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

import rulelang
from rulelang.api.jobs import writing
from rulelang.cli import main
from rulelang.data import read_blocks

DNA = "input base : dna.\n"
ORFS = (
    DNA
    + """strands both.
start :- motif("ATG").
stop :- motif("TAR") or motif("TGA").
value gc = count(k in 0..5: {G, C}@k).
feature ORF = start to stop by 3 with after = 2, score = gc.
feature site = prosite("G-x(1,3)-T") with name = "G to T", before = 1.
feature rich = gc > 4 with shortest = 2.
"""
)
READINGS = """input x : number.
value twice = 2 * x.
feature high = x > 5 with score = x / 4, after = 2.
feature trip = x > 8 to x < 2 with score = x.
"""


def bases(length, seed=0):
    return "".join(random.Random(seed).choices("ACGT", k=length))


def reverse(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def on_one_strand(text):
    def gc(at):
        return sum(base in "GC" for base in text[at : at + 6])

    for frame in range(3):
        start = None
        for at in range(frame, len(text) - 2, 3):
            if start is None and text[at : at + 3] == "ATG":
                start = at
            if start is not None and text[at : at + 3] in ("TAA", "TAG", "TGA"):
                yield "ORF", start, at + 3, gc(start)
                start = None
    for found in re.finditer("(?=(G.{1,3}T))", text):
        yield "site", max(found.start() - 1, 0), found.end(1), None
    for found in re.finditer("11+", "".join(str(int(gc(at) > 4)) for at in range(len(text)))):
        yield "rich", *found.span(), None


def expected(text):
    size = len(text)
    plus = [(kind, a + 1, b, "+", score) for kind, a, b, score in on_one_strand(text)]
    return plus + [
        (k, size - b + 1, size - a, "-", s) for k, a, b, s in on_one_strand(reverse(text))
    ]


def run(tmp_path, theory, *arguments, code=0):
    (tmp_path / "t.rules").write_text(theory)
    result = CliRunner().invoke(main, ["eval", str(tmp_path / "t.rules"), *map(str, arguments)])
    assert result.exit_code == code, result.output
    return result.output


def written(theory, path, format, size, **options):
    file = io.BytesIO()
    job = writing(theory, format, **options)(file)
    job.run(lambda each: read_blocks(path, theory=each, block_size=size), "reference")
    return file.getvalue().decode()


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_each_source_agrees_with_a_plain_loop(engine):
    records = [bases(length, length) for length in (300, 0, 1, 7, 200)]
    found = list(rulelang.parse(ORFS).find(records, engine=engine))
    wanted = {(str(k), *each) for k, text in enumerate(records, 1) for each in expected(text)}
    assert len(found) == len(wanted) and {each[:6] for each in found} == wanted
    assert [(e.record, e.start) for e in found] == sorted((e.record, e.start) for e in found)


@pytest.mark.parametrize("length", [150, 151, 152])
def test_a_circle_has_the_same_features_wherever_it_is_cut(length):
    theory, text = rulelang.parse(ORFS), bases(length, 3)
    middle = [each for each in expected(text * 5) if 2 * length < each[1] <= 3 * length]
    wanted = sorted((k, (a - 1) % length, b - a, strand) for k, a, b, strand, _ in middle)
    assert any(kind == "ORF" for kind, *_ in wanted)
    for turn in range(0, length, 13):
        found = theory.find(text[turn:] + text[:turn], topology="circular")
        assert all(1 <= each.start <= length for each in found)
        turned = [(e.kind, (e.start - 1 + turn) % length, e.end - e.start, e.strand) for e in found]
        assert sorted(turned) == wanted


def test_a_run_all_round_a_circle_is_found_once():
    theory = rulelang.parse(DNA + "feature a = A.")
    found = theory.find(["AAAA", "ACAA", ""], topology="circular")
    assert [each[:4] for each in found] == [("1", "a", 1, 4), ("2", "a", 3, 5)]


@pytest.mark.parametrize("format", ["jsonl", "gff3", "bed"])
def test_no_cut_of_the_stream_changes_a_byte(tmp_path, format):
    text = "".join(
        f">r{k}{' circular=true' * (k == 3)}\n{bases(n, k)}\n"
        for k, n in enumerate([150, 0, 90, 80, 70])
    )
    (tmp_path / "a.fa").write_text(text)
    readings = random.Random(1).choices(range(11), k=150)
    (tmp_path / "a.csv").write_text("x\n" + "\n".join(map(str, readings)) + "\n")
    for source, name, shown in ((ORFS, "a.fa", "gc"), (READINGS, "a.csv", "twice")):
        theory = rulelang.parse(source)
        texts = {written(theory, tmp_path / name, format, n, show=[shown]) for n in (7, 64, 9999)}
        assert len(texts) == 1 and texts.pop().count("\n") > 20


def test_a_span_has_the_shown_values_of_its_first_position(tmp_path):
    theory, readings = (
        rulelang.parse("input x : number. value v = x. p :- x > 2."),
        [3, 4, 5, 1] * 9,
    )
    (tmp_path / "a.csv").write_text(
        "x\n" + "\n".join(f"{x + k / 100:g}" for k, x in enumerate(readings))
    )
    for size in (5, 11, 9999):
        lines = written(theory, tmp_path / "a.csv", "bed", size, show=["p", "v"]).splitlines()
        assert lines == [f"1\t{k}\t{k + 3}\tp\t0\t.\t{3 + k / 100:g}" for k in range(0, 36, 4)]


@pytest.mark.parametrize(
    ("rules", "text", "spans"),
    [
        ('feature f = motif("AA").', "AAAC", [(1, 2), (2, 3)]),
        ('p :- motif("AC"), not G@-1. feature f = p.', "GACAC", [(4, 5)]),
        ('p :- motif("A"). p :- motif("ACG"). feature f = p.', "ACGAT", [(1, 3), (4, 4)]),
        ('p :- motif("CG"). feature f = p@1, motif("T")@-1.', "TACGA", [(1, 4)]),
        ('p :- motif("AC"). p :- p@-1, not T. feature f = p.', "ACGGT", [(1, 4)]),
        ('feature f = prosite("A-C(0,2)-[G>]").', "ACGACC", [(1, 3), (4, 6)]),
        ("feature f = A to C.", "AACCAG", [(1, 3)]),
        ("feature f = A to C or pad@1.", "AACCAG", [(1, 3), (5, 6)]),
        ("to :- C. with :- A. feature :- G. feature f = with to to.", "AC", [(1, 2)]),
    ],
)
def test_the_extent_of_a_feature(rules, text, spans):
    assert [(each.start, each.end) for each in rulelang.parse(DNA + rules).find(text)] == spans


@pytest.mark.parametrize("topology", ["linear", "circular"])
def test_of_features_that_overlap_too_far_the_best_stay(topology):
    rules = DNA + 'strands both. feature f = prosite("A-x(2,9)-C") with score = G@1 + 2 * T@2'
    text, kept = "CC" + bases(200) + "AAT", []
    every = rulelang.parse(rules + ".").find(text, topology=topology)
    for each in sorted(every, key=lambda e: (-e.score, e.start - e.end, e.start, e.strand)):
        places = {at % len(text) for at in range(each.start, each.end + 1)}
        if all(len(places & theirs) <= 2 for _, theirs in kept):
            kept.append((each[:6], places))
    found = rulelang.parse(rules + ", overlap = 2.").find(text, topology=topology)
    assert sorted(each[:6] for each in found) == sorted(each for each, _ in kept)
    assert 10 < len(found) < len(every) / 2


def test_a_phrase_scores_what_its_parts_earn():
    theory = rulelang.parse(
        DNA + "class c. class o. part head : c. record --> (o | word)+. word --> head, c."
        "head :- A. strength head = 2. strength c = G / 4. feature word = word."
    )
    found = theory.find("AGACT")
    assert [each[2:6] for each in found] == [(1, 2, "+", 2.25), (3, 4, "+", 2)]
    assert found[-1].end == 4 and len(found[:1]) == 1
    assert found.to_frame()["score"].tolist() == [2.25, 2]


def test_a_model_finds_the_features_of_its_own_labels():
    theory = rulelang.parse(DNA + "class hit = H. class miss = M. hit :- A. feature run = hit.")
    texts = [bases(60, seed) for seed in range(30)]
    labels = [re.sub("[^C]", "M", text).replace("C", "H") for text in texts]
    model = theory.refine({"sequence": texts, "label": labels}, members=1, epochs=30)
    (own,) = model.predict("AACCGTC").labels
    assert own != theory.predict("AACCGTC").labels[0]
    runs = [(found.start() + 1, found.end()) for found in re.finditer("H+", own)]
    assert [(each.start, each.end) for each in model.find("AACCGTC")] == runs


def test_the_formats(tmp_path):
    given = ["--sequence", "AAATAAATG", "--topology", "circular", "--where", "ORF", "--show", "gc"]
    assert run(tmp_path, ORFS, *given, "-f", "bed") == (
        "1\t6\t9\tORF\t1\t+\t1\n1\t0\t6\tORF\t1\t+\t1\n"
    )
    assert run(tmp_path, ORFS, *given, "-f", "gff3").splitlines()[1:] == [
        "##sequence-region 1 1 9",
        "1\trulelang\tregion\t1\t9\t.\t+\t.\tID=1;Is_circular=true",
        "1\trulelang\tORF\t7\t15\t1\t+\t.\tName=ORF;gc=1",
    ]
    assert json.loads(run(tmp_path, ORFS, *given, "-f", "jsonl")) == {
        "record": "1",
        "kind": "ORF",
        "start": 7,
        "end": 15,
        "strand": "+",
    } | {"score": 1, "name": "ORF", "gc": 1}
    rows = run(tmp_path, ORFS, "--sequence", "AC", "--positions", "-f", "tsv", "--show", "gc")
    assert rows.splitlines()[0].split() == ["record", "position", "strand", "base", "gc"]


@pytest.mark.skipif(not shutil.which("gt"), reason="needs GenomeTools")
def test_genometools_accepts_the_gff3(tmp_path):
    (tmp_path / "a.fa").write_text(f">a|b [topology=circular]\n{bases(400)}\n>c;d\n{bases(99)}\n")
    run(tmp_path, ORFS, tmp_path / "a.fa", "--show", "gc,stop", "-o", tmp_path / "a.gff3")
    subprocess.run(["gt", "gff3validator", tmp_path / "a.gff3"], check=True, capture_output=True)


@pytest.mark.skipif(not shutil.which("getorf"), reason="needs EMBOSS")
def test_open_reading_frames_agree_with_getorf(tmp_path):
    (tmp_path / "a.fa").write_text(f">a\nTAATTAATTAA{bases(20_000)}TTAATTAATTAA\n")
    options = ["-find", "3", "-table", "0", "-minsize", "3", "-auto", "-stdout"]
    printed = subprocess.run(
        ["getorf", tmp_path / "a.fa", *options], capture_output=True, text=True
    )
    theirs = np.array(re.findall(r"\[(\d+) - (\d+)\]", printed.stdout), int).tolist()
    found = [
        e for e in rulelang.parse(ORFS).find(rulelang.read(tmp_path / "a.fa")) if e.kind == "ORF"
    ]
    ours = [[e.start, e.end - 3] if e.strand == "+" else [e.end, e.start + 3] for e in found]
    assert len(ours) > 400 and sorted(ours) == sorted(theirs)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("feature f = A with afterr = 2.", "did you mean `after`"),
        ("feature f = A with after = 1, after = 2.", "given twice"),
        ("feature f = A with before = -1.", "from 0 to 100,000"),
        ("feature f = A to C by 0.", "from 1 to 100"),
        ("feature f = A with name = 3.", "text in quotes"),
        ("feature f = missing-one.", "no rule defines"),
        ("feature f = A + C.", "not a condition"),
        ("anchor 3. feature f = A.", "has no features"),
        ("strands two.", "strands both"),
        ("input x : number. strands both.", "one input is `dna`"),
    ],
)
def test_mistakes_are_named(rules, message):
    with pytest.raises(rulelang.TheoryError, match=message):
        rulelang.parse(DNA + rules)
