"""Small tasks whose labels can be told only from the features."""

import numpy as np

import rulelang
from rulelang.learning.features.pssm import COLUMNS

THEORY = """
input residue : protein.
class helix = H.
class sheet = E.
class coil = C.
default coil.
helix :- A, A@1.
sheet :- V.
"""


def task(count=24, seed=0, width=4):
    """The CSV text of some records, and their features by name."""
    random = np.random.default_rng(seed)
    lines, arrays = ["id,sequence,labels"], {}
    for k in range(count):
        length = int(random.integers(20, 40))
        classes = random.integers(3, size=length)
        arrays[f"r{seed}-{k}"] = rows = random.normal(0, 0.2, (length, width)).astype(np.float32)
        rows[np.arange(length), classes] += 2
        sequence = "".join(random.choice(list(COLUMNS), length))
        lines.append(f"r{seed}-{k},{sequence},{''.join('HEC'[c] for c in classes)}")
    return "\n".join(lines) + "\n", arrays


def written(folder, name, **options):
    """The task as NAME.csv and NAME.npz, and as a batch and arrays."""
    text, arrays = task(**options)
    (folder / f"{name}.csv").write_text(text)
    np.savez(folder / f"{name}.npz", **dict(reversed(arrays.items())))
    return rulelang.read(folder / f"{name}.csv", theory=rulelang.parse(THEORY)), arrays


def pssm_text(sequence, scores, columns=COLUMNS, cell=4):
    head = "".join(f"{c:>{cell}}" for c in columns) + "".join(f"{c:>4}" for c in columns)
    rows = [
        f"{k:5} {residue}  {''.join(f'{s:{cell}}' for s in row)} {'   5' * 20}  0.45 0.12"
        for k, (residue, row) in enumerate(zip(sequence, scores, strict=True), 1)
    ]
    return "\n".join(
        [
            "",
            "Last position-specific scoring matrix computed, weighted observed percentages",
            f"         {head}",
            *rows,
            "",
            "                      K         Lambda",
            "Standard Ungapped    0.1337     0.3176",
            "",
        ]
    )
