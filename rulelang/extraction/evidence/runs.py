"""A grammar for labels that come in runs: which run may follow which, and for how long.

    helix-run --> (helix-first, helix{1..4: -2.3, 5..: -1.6}, helix-last | earn(-6), helix),
                  (earn(-3), sheet-run | coil-run | earn(-5)).

It allows only what the labels show, except that the base class may always fill a record. Its
numbers are logarithms of shares, which are counted. Long runs grow rarer by a constant factor for
each position; that factor is left out, for the class's own constant to supply.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from math import inf, log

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
    """Its text, or none if the labels are not in runs.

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
        ways, counts = np.unique(
            np.append(seen[seen >= 0], [also] * (also >= 0)), return_counts=True
        )
        texts = []
        for k, share in zip(ways.astype(int), counts / counts.sum(), strict=True):
            items = [f"earn({_log(share)})"] * (_log(share) != "0") + runs[k : k + 1]
            texts.append(", ".join(items) or "[]")
        return " | ".join(texts)

    parts, phrases = [], [f"record --> {choices(classes[opens], base)}."]
    for k, name in enumerate(names):
        own = lengths[whole & (classes == k)]
        if k == base or own.max() == 1:
            body = name + _counts(np.append(own, 1), 0)
        else:
            first, last = fresh(f"{name}-first"), fresh(f"{name}-last")
            parts.append(f"part {first}, {last} : {name}.")
            body = f"{first}, {name}{_counts(own, 2)}, {last}"
            if own.min() == 1:
                body = f"({body} | earn({_log((own == 1).mean() / _going_on(own))}), {name})"
        ways = choices(after[classes == k], len(names) if k == base else -1)
        phrases.append(f"{runs[k]} --> {body},\n ({ways}).")
    return "\n".join([*phrases, *parts])


def _log(share: float) -> str:
    return f"{round(log(share), 1) + 0:g}"


def _edges(lengths: Indices) -> Indices:
    return np.unique(np.quantile(np.minimum(lengths, _LONGEST), _QUANTILES).astype(int))


def _going_on(lengths: Indices) -> float:
    """The chance that a long run takes one more position."""
    last = _edges(lengths)[-1]
    return float(1 - 1 / (max((lengths[lengths >= last] - last).mean(), 1) + 1))


def _counts(lengths: Indices, ends: int) -> str:
    """For runs of these lengths, of which so many positions are taken by the parts at the ends."""
    counts, rate, edges = [], _going_on(lengths), _edges(lengths[lengths >= ends])
    for low, stop in pairwise([*edges.tolist(), inf]):
        share = max(((lengths >= low) & (lengths < stop)).sum(), 0.5) / len(lengths)
        upto = ".." if stop == inf else f"..{stop - 1 - ends}" * (stop > low + 1)
        counts.append(f"{low - ends}{upto}: {_log(share * (1 - rate) / (rate**low - rate**stop))}")
    return f"{{{', '.join(counts)}}}"
