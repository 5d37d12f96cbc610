"""A grammar for labels that come in runs: which run may follow which, and for how long.

    helix-run --> (helix-first, helix{1: -0.4, 2..4: 0.3, 5..: 0}, helix-last | earn(-6), helix),
                  (earn(0.2), coil-run | earn(-3), sheet-run | []).

It allows only what the labels show, except that the base class may always fill a record. Its
numbers are fitted as those of any grammar are.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from rulelang.extraction.targets import Indices, Targets
from rulelang.program import Program

_CLASSES, _LEAST_RUNS, _MEAN_LENGTH = 8, 50, 3
_QUANTILES = (0, 0.1, 0.25, 0.45, 0.7)
_LONGEST = 40
"""Runs of more positions than this all earn alike."""


def proposed_grammar(
    program: Program, targets: Targets, base: int, fresh: Callable[[str], str]
) -> str:
    """Its text, with every number 0; or none if the labels are not in runs.

    `fresh` gives an unused name that is like the one asked for.
    """
    names, labels = [each.name for each in program.classes], targets.classes
    if len(names) > _CLASSES or targets.anchor:
        return ""
    starts = np.flatnonzero((np.diff(labels, prepend=-2) != 0) | (targets.places == 0))
    classes, lengths = labels[starts], np.diff(starts, append=len(labels))
    # The end of a record counts as one more class. An unlabelled stretch is -1.
    opens = targets.places[starts] == 0
    before = np.where(opens, len(names), np.roll(classes, 1))
    after = np.where(np.roll(opens, -1), len(names), np.roll(classes, -1))
    whole = (classes >= 0) & (before >= 0) & (after >= 0)
    if whole.sum() < _LEAST_RUNS or lengths[whole].mean() < _MEAN_LENGTH:
        return ""
    if len(set(classes[whole].tolist())) < len(names):
        return ""
    runs = [fresh(f"{name}-run") for name in names]

    def choices(seen: Indices, also: int) -> str:
        ways = [k for k in np.unique(np.append(seen, also)).tolist() if k >= 0]
        texts = [runs[k] if k < len(runs) else "[]" for k in ways]
        return " | ".join("earn(0), " * (len(ways) > 1 and x != "[]") + x for x in texts)

    parts, phrases = [], [f"record --> {choices(classes[opens], base)}."]
    for k, name in enumerate(names):
        own = lengths[whole & (classes == k)]
        if k == base or own.max() == 1:
            body = name + _counts(np.append(own, 1))
        else:
            first, last = fresh(f"{name}-first"), fresh(f"{name}-last")
            parts.append(f"part {first}, {last} : {name}.")
            body = f"{first}, {name}{_counts(own[own > 1] - 2)}, {last}"
            body = f"({body} | earn(0), {name})" if own.min() == 1 else body
        ways = choices(after[classes == k], len(names) if k == base else -1)
        phrases.append(f"{runs[k]} --> {body},\n ({ways}).")
    return "\n".join([*phrases, *parts])


def _counts(lengths: Indices) -> str:
    edges = np.unique(np.quantile(np.minimum(lengths, _LONGEST), _QUANTILES).astype(int))
    counts = [f"{a}: 0" if b == a + 1 else f"{a}..{b - 1}: 0" for a, b in pairwise(edges)]
    return f"{{{', '.join([*counts, f'{edges[-1]}..: 0'])}}}"
