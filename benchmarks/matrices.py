"""100 JASPAR matrices on the whole E. coli genome, beside MOODS and lightmotif, on one core.

    python benchmarks/matrices.py

Needs RULELANG_DATA, and `pip install MOODS-python lightmotif`. The answers are compared first. The
matrices are drawn at random from those that can reach the p-value. A scan's time runs from the
genome as a string until all the sites of one strand are in memory, at each peer's quickest setting.
"""

import gzip
import os
import random
from functools import partial
from math import log
from pathlib import Path

import lightmotif
import MOODS.scan
import MOODS.tools
import numpy as np
from Bio import SeqIO, motifs
from timing import best

import rulelang

DATA = Path(os.environ["RULELANG_DATA"])
JASPAR = DATA / "motifs/JASPAR2024.pwm"
GENOME = DATA / "genomes/GCF_000005845.2_ASM584v2_genomic.gbff.gz"
P, PSEUDOCOUNT, FLAT = 1e-4, 0.1, [0.25] * 4


def theory_for(chosen):
    ids = ", ".join(f'"{each.matrix_id}"' for each in chosen)
    text = f'input base : dna. matrix m = "{JASPAR}" with id = {{{ids}}}.'
    return rulelang.parse(f"{text} feature site = pvalue(m) < {P}.")


def moods(matrices, thresholds, window=7):
    scanner = MOODS.scan.Scanner(window)
    scanner.set_motifs(matrices, FLAT, thresholds)
    return scanner


def moods_sites(matrices, thresholds, genome):
    found = moods(matrices, thresholds).scan(genome)
    return {(k, hit.pos): hit.score for k, hits in enumerate(found) for hit in hits}


def lightmotif_sites(matrices, thresholds, genome, block=256):
    striped = lightmotif.stripe(genome)
    pairs = zip(matrices, thresholds, strict=True)
    return [list(lightmotif.scan(m, striped, threshold=t, block_size=block)) for m, t in pairs]


def compare(theory, chosen, genome, scores, thresholds):
    """With the same scores all must be the same. MOODS's own differ in their rounding."""
    sites = [rule.site for rule in theory.program.features]
    numbers = {site.matrix.name: k for k, site in enumerate(sites)}
    found = theory.find(genome, both_strands=True)
    ours = {(numbers[f.name], f.start - 1, f.strand): f for f in found}
    theirs = {}
    for strand, turned in (("+", scores), ("-", list(map(MOODS.tools.reverse_complement, scores)))):
        hits = moods_sites(turned, thresholds, genome)
        theirs |= {(*place, strand): score for place, score in hits.items()}
    assert ours.keys() == theirs.keys()
    assert max(abs(ours[key].score - theirs[key]) for key in ours) < 1e-9
    print(f"{len(ours):,} sites on both strands: MOODS gives the same places and scores")

    def least_passing(k, p):
        return MOODS.tools.threshold_from_p_with_precision(scores[k], FLAT, p, 1000)

    assert all(round(1000 * least_passing(k, P)) == site.least for k, site in enumerate(sites))
    print(f"the same threshold for p < {P}, for all {len(sites)} matrices")
    sample = random.Random(0).sample(sorted(ours), 1000)
    for key in sample:
        p, score = ours[key].shown["p-value"], ours[key].score
        assert least_passing(key[0], p * (1 + 1e-9)) <= score + 1e-9
        is_best = round(1000 * score) == sites[key[0]].matrix.highest
        assert is_best or least_passing(key[0], p * (1 - 1e-9)) > score
    print(f"the same p-value, to 9 figures, for {len(sample):,} sites drawn at random")

    counts = [[each.counts[base] for base in "ACGT"] for each in chosen]
    own = [MOODS.tools.log_odds(each, FLAT, PSEUDOCOUNT) for each in counts]
    hits = moods_sites(own, [MOODS.tools.threshold_from_p(m, FLAT, P) for m in own], genome)
    theirs = {(*place, "+"): score / log(2) for place, score in hits.items()}
    plus = {key: each.score for key, each in ours.items() if key[2] == "+"}
    shared, scored = plus.keys() & theirs.keys(), plus | theirs
    gap = max(abs(plus[key] - theirs[key]) for key in shared)
    edge = max(abs(scored[key] - thresholds[key[0]]) for key in scored.keys() - shared)
    print(
        f"from the counts, MOODS finds {len(theirs):,} on one strand and rulelang {len(plus):,}: "
        f"{len(shared):,} are shared, with scores within {gap:.3f} bits, "
        f"and the rest are within {edge:.3f} bits of the threshold"
    )


def main():
    with gzip.open(GENOME, "rt") as file:
        genome = str(SeqIO.read(file, "genbank").seq)
    with JASPAR.open() as file:
        every = list(motifs.parse(file, "jaspar"))
    sites = [rule.site for rule in theory_for(every).program.features]
    possible = [k for k, site in enumerate(sites) if site.least <= site.matrix.highest]
    chosen = [every[k] for k in sorted(random.Random(0).sample(possible, 100))]
    theory = theory_for(chosen)
    sites = [rule.site for rule in theory.program.features]
    scores = [(site.matrix.scores.T / 1000).tolist() for site in sites]
    thresholds = [(site.least - 0.5) / 1000 for site in sites]
    compare(theory, chosen, genome, scores, thresholds)

    light = [lightmotif.ScoringMatrix(dict(zip("ACGT", each, strict=True))) for each in scores]
    count = len(theory.find(genome))
    assert sum(map(len, lightmotif_sites(light, thresholds, genome))) == count
    scanners = [moods(scores, thresholds, window) for window in (6, 7, 8, 9)]
    works = {
        "rulelang": [partial(theory.find, genome, threads=1)],
        "MOODS": [partial(each.scan, genome) for each in scanners],
        "lightmotif": [
            partial(lightmotif_sites, light, thresholds, genome, block) for block in (64, 256, 1024)
        ],
    }
    rounds = [[min(best(work, 1) for work in own) for own in works.values()] for _ in range(3)]
    times = np.min(rounds, axis=0)
    print(f"\n{len(genome):,} bases, {count:,} sites")
    for name, seconds in zip(works, times, strict=True):
        print(f"{name:<11}{1000 * seconds:6.0f} ms {seconds / times[0]:5.1f}x")
    ours = best(partial(theory_for, chosen), 3)
    theirs = best(lambda: [MOODS.tools.threshold_from_p(each, FLAT, P) for each in scores], 1)
    print(f"thresholds beforehand: rulelang {1000 * ours:.0f} ms, MOODS {1000 * theirs:.0f} ms")


if __name__ == "__main__":
    main()
