"""The `genes` theory beside Pyrodigal, and open reading frames beside EMBOSS `getorf`.

    python benchmarks/genes.py accuracy refitted other speed fitting orfs valid

It needs `pip install pyrodigal`; `orfs` needs EMBOSS, and `valid` GenomeTools.
"""

import gzip
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pyrodigal
from Bio import SeqIO
from timing import children_time

import rulelang
from rulelang.data.public import fetch

((GENBANK, _),) = fetch("ecoli", print)
((OTHER, _),) = fetch("genome", print)
with gzip.open(GENBANK, "rt") as opened:
    GENOME = SeqIO.read(opened, "genbank")
FIRST, SECOND = GENOME[: len(GENOME) // 2], GENOME[len(GENOME) // 2 :]
GENES = rulelang.load("genes")
ORFS = """input base : dna.
strands both.
stop :- motif("TAR") or motif("TGA").
feature ORF = motif("ATG") to stop by 3 with after = 2.
"""


def trained(text):
    finder = pyrodigal.GeneFinder()
    finder.train(text)
    return finder


def ours(theory, text):
    return {(each.start, each.end, each.strand) for each in theory.find(text)}


def theirs(finder, text):
    return {(each.begin, each.end, "+-"[each.strand < 0]) for each in finder.find_genes(text)}


def compared(title, found, known):
    """Every prediction counts, even one in a pseudogene."""
    stops = [{(a if s == "-" else b, s) for a, b, s in each} for each in (found, known)]
    by_stop, by_both = (200 * len(a & b) / (len(a) + len(b)) for a, b in (stops, (found, known)))
    print(f"{title}: {len(found):,} of {len(known):,}; F1 {by_stop:.2f} and {by_both:.2f}")


def annotated(half):
    real = (f.location for f in half.features if f.type == "CDS" and "pseudo" not in f.qualifiers)
    return {(int(each.start) + 1, int(each.end), "+-"[each.strand < 0]) for each in real}


def accuracy(_):
    """F1 by stop codon and by both ends. The bundled numbers are fitted to the first half."""
    text, known = str(SECOND.seq), annotated(SECOND)
    compared("rulelang", ours(GENES, text), known)
    compared("Pyrodigal", theirs(trained(str(FIRST.seq)), text), known)


def refitted(folder):
    """The same, after fitting to the first half once more, as a user would."""
    FIRST.annotations["molecule_type"] = "DNA"
    SeqIO.write(FIRST, folder / "first.gb", "genbank")
    theory = GENES.tune(rulelang.read(folder / "first.gb", theory=GENES))
    compared("refitted", ours(theory, str(SECOND.seq)), annotated(SECOND))


def other(folder):
    """Agreement with Pyrodigal on a genome of another phylum, which has no annotation here."""
    with gzip.open(OTHER, "rt") as file:
        text = str(SeqIO.read(file, "fasta").seq)
    first, second = text[: len(text) // 2], text[len(text) // 2 :]
    finder = trained(first)
    (folder / "first.fa").write_text(f">first\n{first}\n")
    rows = (f"first\t{a - 1}\t{b}\tCDS\t0\t{s}\n" for a, b, s in sorted(theirs(finder, first)))
    (folder / "first.bed").write_text("".join(rows))
    records = rulelang.read(folder / "first.fa", labels=folder / "first.bed", theory=GENES)
    compared("as bundled", ours(GENES, second), known := theirs(finder, second))
    compared("refitted to Pyrodigal's first half", ours(GENES.tune(records), second), known)


def speed(_):
    """From the genome as a string to its genes, in turns, by the least CPU time."""
    text, finder = str(GENOME.seq), trained(str(FIRST.seq))
    works = {
        "rulelang": lambda: GENES.find(text, threads=1),
        "Pyrodigal": lambda: finder.find_genes(text),
    }
    least = dict.fromkeys(works, float("inf"))
    for name, work in [*works.items()] * 7:
        began = time.process_time()
        work()
        least[name] = min(least[name], time.process_time() - began)
    for name, seconds in least.items():
        print(f"{name}: {len(text) / seconds / 1e6:.1f} million bases a second")
    print(f"ratio {least['Pyrodigal'] / least['rulelang']:.2f}")


def command(*arguments):
    subprocess.run([sys.executable, "-m", "rulelang", *map(str, arguments)], check=True)


def fitting(folder):
    began = children_time()
    command("refine", "genes", "ecoli", "--keep-structure", "-o", folder / "mine.rules")
    print(f"the whole command: {children_time() - began:.0f} s of CPU")


def orfs(folder):
    """`getorf` leaves out the stop codon, and also lists frames that run off the end."""
    SeqIO.write(GENOME, folder / "genome.fa", "fasta")
    options = ["-find", "3", "-table", "0", "-minsize", "3", "-auto", "-stdout"]
    printed = subprocess.check_output(["getorf", folder / "genome.fa", *options], text=True)
    listed = {(int(a), int(b)) for a, b in re.findall(r"\[(\d+) - (\d+)\]", printed)}
    closed = {(a, b) for a, b in listed if (b + 3 <= len(GENOME) if a < b else b > 3)}
    found = ours(rulelang.parse(ORFS), str(GENOME.seq))
    found = {(a, b - 3) if strand == "+" else (b, a + 3) for a, b, strand in found}
    print(f"{len(found):,} frames; {len(found ^ closed)} differ; {len(listed - closed)} unclosed")


def valid(folder):
    command("eval", "genes", "ecoli", "-o", folder / "genes.gff3")
    subprocess.run(["gt", "gff3validator", "-typecheck", "so", folder / "genes.gff3"], check=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["accuracy", "speed"]:
        with TemporaryDirectory() as place:
            globals()[name](Path(place))
