"""Each field's own job, by the command and from Python, beside that field's usual tool."""

import os
import shutil
from functools import partial
from operator import eq
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import inputs
import numpy as np
from measuring import python, row
from measuring import rulelang as command

import rulelang

M, ONE = 10**6, {"threads": 1}
DATA = Path(os.environ["RULELANG_DATA"])
PLACES = DATA / "conll2003/places.txt"
LIST = f'input word : symbol. list places = "{PLACES}". feature place = places.'

PYRODIGAL = """import sys, pyrodigal
text = "".join(open("in.fasta").read().split()[1:])
genes = pyrodigal.GeneFinder(pyrodigal.TrainingInfo.load(open("trained", "rb"))).find_genes(text)
genes.write_gff(open("out.gff3", "w"), "genome")"""

TMHMM = """import pyTMHMM
with open("out.fasta", "w") as out:
    for record in open("in.fasta").read().split(">")[1:]:
        title, _, text = record.partition("\\n")
        print(title, pyTMHMM.predict(text.replace("\\n", ""), compute_posterior=False), file=out)"""

POLARS = """import os
del os.environ["POLARS_MAX_THREADS"]
import polars as pl
temp = pl.col("temp")
warm = temp > temp.rolling_mean_by("at", "1h") + 2.005 * temp.rolling_std_by("at", "1h")
log = pl.read_csv("in.csv", try_parse_dates=True)
log.with_columns(warm=warm.over("pump")).write_csv("out.csv")"""

SPACY = """import sys, spacy
from spacy.matcher import PhraseMatcher
language = spacy.blank("en")
matcher = PhraseMatcher(language.vocab)
matcher.add("place", list(language.pipe(open(sys.argv[1]).read().splitlines())))
with open("out.tsv", "w") as out:
    for line in language.pipe(open("in.txt")):
        for span in spacy.util.filter_spans(matcher(line, as_spans=True)):
            print(span.start_char, span.end_char, span.text, file=out)"""


def pyrodigal_finder():
    import pyrodigal

    finder = pyrodigal.GeneFinder()
    with open("trained", "wb") as file:
        finder.train(inputs.genome(300_000)).dump(file)
    return finder


@row("genes: `eval`", 5 * M, "bases", "Pyrodigal, already trained")
def genes_command(size):
    pyrodigal_finder()
    name = inputs.written("in.fasta", f">genome\n{inputs.wrapped(inputs.genome(size))}")
    return command("eval", "genes", name, "-o", "out.gff3"), python(PYRODIGAL)


@row("genes: `find`", 2 * M, "bases", "the same")
def genes(size):
    text, theory = inputs.genome(size), rulelang.load("genes")
    return partial(theory.find, text, **ONE), partial(pyrodigal_finder().find_genes, text)


@row("50 matrices: `find`", 5 * M, "bases", "lightmotif")
def sites(size):
    import lightmotif
    import matrices
    from Bio import motifs

    with matrices.JASPAR.open() as file:
        wide = [each for each in motifs.parse(file, "jaspar") if len(each) > 8]
    text, theory = inputs.genome(size), matrices.theory_for(wide[:: len(wide) // 50][:50])
    found = [rule.site for rule in theory.program.features]
    scores = (dict(zip("ACGT", (x.matrix.scores.T / 1000).tolist(), strict=True)) for x in found)
    peer = list(map(lightmotif.ScoringMatrix, scores)), [(x.least - 0.5) / 1000 for x in found]
    return (
        partial(theory.find, text, **ONE),
        partial(matrices.lightmotif_sites, *peer, text),
        lambda a, b: len(a) == sum(map(len, b)),
    )


@row("topology: `eval`", M, "bytes", "pyTMHMM")
def topology(size):
    return command("eval", "topology", inputs.fasta(size), "-o", "out.fasta"), python(TMHMM)


@row("topology: `refine --keep-structure`", 50, "proteins", small=10)
def fitting(size):
    lines = inputs.published("tmbed:test").read_text().splitlines(keepends=True)
    records = ["".join(lines[at : at + 3]) for at in range(0, len(lines), 3)]
    name = inputs.written("in.fasta", "".join(records[:: len(records) // size][:size]))
    shutil.copy(Path(__file__).parents[2] / "examples/topology_by_hand.rules", "in.rules")
    return command("refine", "in.rules", name, "--keep-structure", "-o", "out.rules")


def on_fleet(size, *options):
    theory = inputs.written("in.rules", inputs.WARM)
    return command("eval", theory, inputs.fleet(size), "--group", "pump", *options, "-o", "out.csv")


@row("a fleet's windows in time: `eval`", 2 * M, "rows", "a Polars script")
def fleet_command(size):
    return on_fleet(size, "-f", "table"), python(POLARS)


@row("a fleet's windows in time: `predict`", M, "rows", "Polars")
def fleet(size):
    import polars as pl

    log, temp = pl.read_csv(inputs.fleet(size), try_parse_dates=True), pl.col("temp")
    log = log.unique(["pump", "at"], maintain_order=True)  # Polars reads later rows of one time
    warm = temp > temp.rolling_mean_by("at", "1h") + 2.005 * temp.rolling_std_by("at", "1h")
    theory = rulelang.parse(inputs.WARM)
    return (
        lambda: theory.predict(rulelang.read(log, theory=theory, group="pump"), **ONE)["warm"],
        lambda: log.select(warm.over("pump").fill_null(False)).to_series().to_numpy(),
        lambda a, b: np.mean(a == b) > 0.9999,
    )


@row("a fleet's episodes: `eval --state`", M, "rows")
def episodes(size):
    return on_fleet(size, "--episodes", "--where", "warm", "--state", "out.state")


@row("a list in raw text: `eval`", 5 * M, "bytes", "spaCy")
def list_command(size):
    ours = command("eval", inputs.written("in.rules", LIST), inputs.prose(size), "-o", "out.tsv")
    return ours, python(SPACY, PLACES)


@row("a list in tokens: `find`", 5 * M, "bytes", "spaCy")
def phrases(size):
    import spacy
    from spacy.matcher import PhraseMatcher
    from spacy.tokens import Doc

    vocabulary, theory = spacy.blank("en").vocab, rulelang.parse(LIST)
    matcher = PhraseMatcher(vocabulary)
    matcher.add("place", [Doc(vocabulary, x.split()) for x in PLACES.read_text().splitlines()])
    words = [line.split() for line in Path(inputs.prose(size)).read_text().splitlines()]
    docs, batch = [Doc(vocabulary, each) for each in words], rulelang.read(words, theory=theory)
    return partial(theory.find, batch, **ONE), lambda: list(map(matcher, docs))


def names(count):
    import text

    theory = text.names_theory()
    data = rulelang.read(text.DATA / "eng.train", theory=theory)
    return text, theory, data.take(np.random.default_rng(0).integers(len(data), size=count))


@row("names: `refine`", 500, "sentences", "CRFsuite", 20)
def training(size):
    text, theory, data = names(size)
    return partial(theory.refine, data, **ONE), partial(text.Crf().train, data, text.PENALTIES[-1])


@row("names: `model.predict`", 5000, "sentences", "CRFsuite")
def labelling(size):
    (text, theory, few), (*_, data) = names(500), names(size)
    crf, sentences = text.Crf(), text.sentences(data)
    model, tagger = theory.refine(few, **ONE), crf.train(few, text.PENALTIES[-1])
    records = [{"word": words, "pos": tags} for words, tags in sentences]
    return (
        lambda: sum(map(len, model.predict(records, **ONE).labels)),
        lambda: len(crf.label(tagger, sentences)),
        eq,
    )
