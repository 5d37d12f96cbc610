"""Known theories, records that they label, and models of spoiled copies of them."""

from dataclasses import replace

import numpy as np

import rulelang
from rulelang.data.batch import Symbols

SITES = """\
% Sites in DNA.
input base : dna.
class site = S.
class background = B.
default background.

table stacking = {A: 0.4, C: 1.0, G: 1.5, T: 0.1}.  % how well each stacks

stiff :- sum(k in -2..2: stacking(base@k)) > 4.5.
box   :- T@-1, A@0, not C@1.  % the box

site :- stiff, not A@3.
site :- box, {A, G}@-3.
site :- box@-2, G@0.
"""

BOILER = """\
input heat : number.
input mode : symbol.
class alarm = 1.
class calm = 0.
default calm.

const limit = 22.

alarm :- heat > limit, mode = "run".
alarm :- label@-1 = alarm, heat > 19, mode != "idle".
"""

ANCHORED = """\
input base : dna.
anchor 6.
class start = "+".
class other = "-".
default other.

start :- 3 of (A@-3, T@-2, G@-1, C@0).
"""


def letters(count, length=60, seed=0, alphabet="ACGT"):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list(alphabet), length)) for _ in range(count)]


def readings(count, length=60, seed=0):
    random = np.random.default_rng(seed)
    return [
        {
            "heat": np.round(20 + 4 * np.sin(np.cumsum(random.normal(0, 0.5, length))), 1),
            "mode": random.choice(["idle", "run", "hold"], length),
        }
        for _ in range(count)
    ]


def labelled_by(theory, records):
    found = theory.predict(records)
    labels = Symbols(found.codes, tuple(each.labels[0] for each in theory.program.classes))
    return replace(found.batch, **{"record_labels" if theory.program.anchor else "labels": labels})


def spoiled(text, old, new):
    assert old in text
    return rulelang.parse(text.replace(old, new, 1))


def quick_model(theory, data, epochs=2):
    return theory.refine(data, members=1, epochs=epochs, threads=1)
