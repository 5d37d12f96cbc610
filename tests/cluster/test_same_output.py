"""A cluster gives the bytes, the notes and the errors of one machine."""

import gzip
import re

import numpy as np
import pytest
from cluster_support import BLOCK, THEORY, fasta, run, sequences, structure, table

import rulelang
from rulelang.cluster import spool
from rulelang.results.writers.registry import FORMATS


@pytest.mark.parametrize("format", FORMATS)
def test_every_format(same, format):
    rows = ["--where", "rich"] * (format in ("tsv", "csv", "jsonl"))
    assert same("eval", "t.rules", "p.csv" if format == "table" else "p.fa", "-f", format, *rows)[1]


def test_options_and_the_score_under_the_text(same):
    _, printed, _ = same("eval", "t.rules", "p.csv", "--show", "rich", "--set", "least=1")
    assert b"accuracy" in printed


def test_a_heading_is_written_when_it_changes(same):
    _, printed, _ = same("eval", "t.rules", "p.fa", "p.csv", "p.csv", "p.fa", "--where", "rich")
    assert len(re.findall(rb"(?m)^record ", printed)) == 3


def test_a_table_keeps_the_first_delimiter_and_columns(same, folder):
    text = (folder / "p.csv").read_text()
    (folder / "p.tsv").write_text(text.replace(",", "\t"))
    (folder / "other.csv").write_text(text.replace("id,", "name,", 1))
    assert b"\t" not in same("eval", "t.rules", "p.csv", "p.tsv", "-f", "table")[1]
    assert "other columns" in same("eval", "t.rules", "p.csv", "other.csv", "-ftable", code=2)[2]


def test_unnamed_records_are_numbered_through_all_sources(same, folder, proteins):
    (folder / "u.fa").write_text(fasta(proteins, lambda k: "" if k > 2900 else f"p{k}"))
    (folder / "u.csv").write_text("seq\n" + "\n".join(proteins) + "\n")
    _, printed, _ = same("eval", "t.rules", "u.fa", "u.csv", "-f", "fasta")
    assert b">3200\n" in printed and b">6400\n" in printed


def test_both_strands_of_fastq(same, folder):
    reads = enumerate(sequences(2000, "ACGT"))
    (folder / "r.fq").write_text("".join(f"@r{k}\n{s}\n+\n{'@' * len(s)}\n" for k, s in reads))
    (folder / "d.rules").write_text("input s : dna. site :- G, A@1, T@2.")
    assert same("eval", "d.rules", "r.fq", "--strand", "both", "--where", "site", "-f", "bed")[1]


@pytest.mark.parametrize("other", ["input s", "input residue"])
def test_differences(same, folder, other):
    text = THEORY.replace("input s", other) + "sheet :- W, W@1."
    (folder / "o.rules").write_text(text)
    found = same("eval", "t.rules", "p.csv", "--diff", "o.rules", cut=other == "input s")
    assert b"labels differ" in found[1]


def test_a_grammar_and_the_records_that_it_does_not_fit(same, folder):
    grammar = "record --> coil+, (helix{2..}, coil+)?. coil :- not (W, pad@-1). strength helix = A."
    classes = "input s : protein. class helix = H. class sheet = E. class coil = C."
    (folder / "g.rules").write_text(f"{classes}\n{grammar}")
    shown = ["--show", "probabilities,record-score", "-f", "tsv"]
    _, printed, notes = same("eval", "g.rules", "p.fa", *shown)
    assert b"\t?\t" in printed and notes.count("no path of g fits") == 1
    assert "lists them all" in same("score", "g.rules", "--on", "p.csv", "--errors")[2]


def test_compressed_output(servers, folder, written):
    for name, more in (("a.fa.gz", []), ("b.fa.gz", ["--cluster", servers.file])):
        assert run("eval", "t.rules", "p.fa", "-o", name, *more)[0] == 0
    assert (folder / "a.fa.gz").read_bytes() == (folder / "b.fa.gz").read_bytes()
    assert gzip.decompress((folder / "b.fa.gz").read_bytes()).count(b">") == 3200


def test_notes_add_up(same, folder, proteins):
    odd = [text[:5] + "-" * (k % 7 == 0) + "*" + text[5:] for k, text in enumerate(proteins)]
    (folder / "g.fa").write_text("A title\n" + fasta(odd))
    rows = [f"p{k},{s}\n" + "# c\n\nid,seq\n" * (k % 500 == 9) for k, s in enumerate(odd)]
    (folder / "g.csv").write_text("id,seq\n" + "".join(rows) + "\n\n")
    notes = same("eval", "t.rules", "g.fa", "g.csv", "-f", "bed")[2]
    assert notes.count("kept 3,200 inner stops") == 2 and "7 repeated headers" in notes


SAVED = {
    "windows": (lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(), True),
    "utf-8": (lambda text: text.replace("p", "\u00e9\u20ac").encode(), True),
    "returns": (lambda text: text.replace("\n", "\r").encode(), False),
    "utf-16": (lambda text: text.encode("utf-16"), False),
    "gzip": (lambda text: gzip.compress(text.encode(), 1), False),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_a_file_is_saved(same, folder, way):
    save, cut = SAVED[way]
    for name in ("p.fa", "p.csv"):
        (folder / name).write_bytes(save((folder / name).read_text()))
    same("eval", "t.rules", "p.fa", "p.csv", "-f", "fasta", cut=cut)


@pytest.mark.parametrize("every", [1, 3])
def test_line_feeds_inside_quotes(same, folder, proteins, written, every):
    def name(k):
        return f'"p{k}\nx,{"A" * 90},{"H" * 90}\ny"' if k % every == 0 else f"p{k}"

    (folder / "q.csv").write_text(table(proteins[:2500], name))
    same("eval", "t.rules", "q.csv", "-f", "table", cut=False)
    assert any(part.joined or not part.range for part in written)


def test_a_stray_quote_of_a_tsv_is_text_in_any_range(same, folder, proteins):
    names = {1500: '"stray', 2900: '"quoted"'}
    text = table(proteins, lambda k: names.get(k, f"p{k}"))
    (folder / "q.tsv").write_text(text.replace(",", "\t"))
    written = same("eval", "t.rules", "q.tsv", "-f", "fasta", cut=False)[1]
    assert b'>"stray\n' in written and b">quoted\n" in written


def test_a_row_that_could_be_totals_is_doubted_only_at_the_end(same, folder, proteins):
    rows = [f"sum,{k},{'1' * 100}\n" for k in range(4000)]
    (folder / "s.csv").write_text("id,n,seq\n" + "".join(rows))
    (folder / "b.rules").write_text('input seq : {"0", "1"}. one :- "1".')
    with (folder / "s.csv").open("a") as file:
        file.write("last,0,1\n")
    assert same("eval", "b.rules", "s.csv", "-f", "fasta", cut=False)[1].count(b">") == 4001


def test_sources_that_cannot_be_cut(same, folder, proteins, written, monkeypatch):
    monkeypatch.setattr(spool, "PIECE", 100_000)
    (folder / "long.fa").write_text(fasta(["".join(proteins)]))
    (folder / "bare.txt").write_text("\n".join(proteins))
    rows = (f"r{k // 50},{letter}\n" for k, letter in enumerate("".join(proteins[:600])))
    (folder / "rows.csv").write_text("id,s\n" + "".join(rows))
    files = ["long.fa", "bare.txt", "rows.csv", "--sequence", "AAAV"]
    same("eval", "t.rules", *files, "-f", "fasta", "--show", "rich", cut=False)
    assert [part.range for part in written] == [None] * 4


FAULTS = {
    "p.fa": (lambda text: text.replace(">p3000 about it\n", ">\nA?"), "record `3001`, position 2"),
    "p.csv": (lambda text: text.replace("p1700,", "p1700,x,"), "p.csv:1702: this row has 4"),
    "quote.csv": (lambda text: text.replace("p1400,", '"p1400,'), "quote.csv:1402: column `id`"),
    "bare.fa": (lambda text: "ACDEFGHIKLMNPQRSTVWYAA\n" * 14000 + text, "follows text"),
    "dna.fa": (lambda _: fasta(sequences(3200, "ACGT")), "looks like DNA"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_an_error_names_the_same_place(same, folder, name):
    spoil, message = FAULTS[name]
    (folder / name).write_text(spoil((folder / f"p.{name.split('.')[1]}").read_text()))
    assert message in same("eval", "t.rules", name, "-f", "bed", code=2, cut=False)[2]


def test_only_the_start_of_a_file_is_asked_whether_it_is_dna(same, folder, proteins):
    (folder / "m.fa").write_text(fasta(proteins[:200] + sequences(3000, "ACGT")))
    same("eval", "t.rules", "m.fa", "-f", "bed")


def test_scores_and_their_worst_mistakes(same, folder):
    (folder / "o.rules").write_text(THEORY.replace("input s", "input residue"))
    assert b'"sov"' in same("score", "t.rules", "o.rules", "--on", "p.csv", "--json", "--errors")[1]
    assert "no observed labels" in same("score", "t.rules", "--on", "p.fa", code=2, cut=False)[2]


def test_labels_from_another_file(same, folder, proteins):
    (folder / "l.fa").write_text(fasta(map(structure, proteins[:3000])))
    notes = same("score", "t.rules", "--on", "p.fa", "--labels", "l.fa", cut=False)[2]
    assert "l.fa: no labels for 200 records" in notes


def refined(name, **options):
    theory = rulelang.load("t.rules")
    data = rulelang.read("p.csv", theory=theory).records(0, 20)
    theory.refine(data, epochs=1, members=1, hidden=16, threads=1, **options).save(name)


def test_numbers_whose_further_digits_come_late(same, folder):
    rows = "".join(f"r{k // 9},{0.0499996 if k == 9000 else 0.05}\n" for k in range(20_000))
    (folder / "n.csv").write_text("id,p\n" + rows)
    (folder / "n.rules").write_text("input p : number. value third = p / 3. low :- p < 0.05.")
    _, printed, _ = same(
        "eval", "n.rules", "n.csv", "--group", "id", "--show", "third,low", "-ftsv", cut=False
    )
    assert printed.count(b"0.016667\t1\n") == 1 and printed.count(b"0.016667\t0\n") == 19_999


def test_a_model_and_a_theory_after_it(same, folder):
    refined("m.safetensors")
    (folder / "then.rules").write_text(
        "input p-helix : number. class helix = H. class coil = C. default coil."
        "helix :- p-helix > 0.3."
    )
    same("eval", "m.safetensors", "p.fa", "-f", "tsv")
    same("eval", "m.safetensors", "p.csv", "--then", "then.rules", "-f", "fasta")


def test_a_model_with_features(same, folder, proteins):
    random = np.random.default_rng(0)
    np.savez("f.npz", **{f"p{k}": random.random((len(s), 2)) for k, s in enumerate(proteins[:20])})
    refined("m.safetensors", features="f.npz")
    (folder / "few.fa").write_text(fasta(proteins[:20]))
    assert same("eval", "m.safetensors", "few.fa", "--features", "f.npz", "-ftsv", cut=False)[1]
    found = same("eval", "m.safetensors", "p.fa", "--features", "f.npz", code=2, cut=False)
    assert "`p20` has no features in f.npz" in found[2]


@pytest.mark.parametrize("more", [[], ["--sizes", "4,9"], ["--hidden", "0"]])
def test_cross_validation(same, folder, proteins, more):
    (folder / "few.csv").write_text(table(proteins[:20]) + "\nlast,AAV,HHE\n")
    options = ["--folds", 2, "--epochs", 1, "--members", 1, "--hidden", 4, "--json", *more]
    found = same("crossval", "t.rules", "few.csv", *options, code=2 * ("0" in more), cut=False)
    assert "skipped 1 empty row" in found[2]


def test_from_python(servers, folder):
    theory = rulelang.load("t.rules")
    data = rulelang.read("p.csv", theory=theory)
    with servers.client() as client:
        with rulelang.Cluster(client) as cluster:
            cluster.evaluate(theory, folder / "p.fa", "out.bed", where="rich", block_size=BLOCK)
            score = cluster.score(theory, "p.csv", block_size=BLOCK)
            folds = cluster.crossval(theory, data.records(0, 30), methods=["rules"])
        assert client.status == "running"
        assert not any(
            client.run(
                lambda dask_worker: [p for p in dask_worker.plugins if "rulelang" in p]
            ).values()
        )
    assert (folder / "out.bed").read_bytes() == run(
        "eval", "t.rules", "p.fa", "--where", "rich", "-fbed"
    )[1]
    assert score.to_dict() == theory.predict(data).score().to_dict()
    assert str(folds) == str(rulelang.crossval(theory, data.records(0, 30), methods=["rules"]))


def test_a_worker_compiles_a_theory_once(same, servers):
    def watch():
        from rulelang.engines import native

        made, usual = [], native.NativeEngine.__init__

        def counted(self, *given, **named):
            made.append(1)
            usual(self, *given, **named)

        native.NativeEngine.__init__, native.made = counted, made

    with servers.client() as client:
        client.run(watch)
        same("eval", "t.rules", *["p.fa"] * 3, "-f", "bed", "--engine", "native")
        made = client.run(lambda: len(__import__("rulelang.engines.native", fromlist="x").made))
    assert max(made.values()) == 1
