"""Known features as a theory sees them: which are of its kinds, and the labels that they give."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.annotation import (
    FLAWS,
    PSEUDO,
    Annotation,
    KnownFeatures,
    annotations_of,
    has_features,
    with_annotations,
)
from rulelang.data.batch import Batch, Symbols, code_type
from rulelang.data.labels import UNLABELLED
from rulelang.data.read_options import Options
from rulelang.data.sequences import listed
from rulelang.errors import DataError, RulelangError, counted
from rulelang.program import Program


class FeatureKind(NamedTuple):
    name: str
    spellings: tuple[str, ...]
    label: int | None = None
    """The class of its positions, if the theory says."""
    before: int = 0
    after: int = 0
    """How many positions at each side are not of that class."""


def feature_kinds(program: Program) -> list[FeatureKind]:
    """Those of the `feature` statements; with none, each class but the default is one."""
    classes = [FeatureKind(c.name, (c.name, *c.labels), k) for k, c in enumerate(program.classes)]
    if program.anchor:
        return []
    if not program.features:
        return [each for each in classes if each.label != background_class(program)]
    kinds: dict[str, FeatureKind] = {}
    for rule in program.features:
        own = [each.label for each in classes if rule.kind in each.spellings]
        kind = FeatureKind(rule.kind, (rule.kind,), own[0] if own else None)
        if len(rule.classes) == 1:
            kind = kind._replace(label=rule.classes[0], before=rule.before, after=rule.after)
        kind = kinds.get(rule.kind, kind)
        kinds[rule.kind] = kind._replace(spellings=(*kind.spellings, rule.name or rule.kind))
    return list(kinds.values())


def background_class(program: Program) -> int | None:
    """The class of the positions that are in no feature."""
    if program.default is not None or not program.classes:
        return program.default
    rest = [k for k, each in enumerate(program.classes) if each.takes_others]
    taken = {label for rule in program.features for label in rule.classes}
    rest = rest or [k for k in range(len(program.classes)) if k not in taken]
    return rest[0] if len(rest) == 1 else None


def kind_numbers(known: KnownFeatures, kinds: list[FeatureKind]) -> NDArray[np.int64]:
    """Each feature's place among the kinds, or -1. Names that tell nothing are of a sole kind."""
    numbers = {text: k for k, kind in reversed(list(enumerate(kinds))) for text in kind.spellings}
    found = np.array([numbers.get(text, -1) for text in known.kinds.vocabulary], np.int64)
    if not known.is_typed and len(kinds) == 1 and (found < 0).all():
        found[:] = 0
    found = found.take(known.kinds.codes)
    if "CDS" in numbers:  # Most pseudogenes are written with no CDS, yet they look like one.
        are_genes = np.isin(known.kinds.vocabulary, ["gene", "pseudogene"]).take(known.kinds.codes)
        found[are_genes & (known.flaws == PSEUDO) & (found < 0)] = numbers["CDS"]
    return found


def with_feature_labels(batch: Batch, program: Program) -> Batch:
    """The batch of whole records, with the labels that the features on this strand give, if any."""
    kinds, default = feature_kinds(program), background_class(program)
    if batch.labels is not None or all(kind.label is None for kind in kinds):
        return batch
    if default is None:
        raise RulelangError(
            "to learn from features or be scored on them, the theory must say which class lies "
            "between them, as in `default other.`"
        )
    unlabelled = len(program.classes)
    codes = np.full(batch.positions, unlabelled, code_type(unlabelled + 1))
    for record, each in enumerate(annotations_of(batch)):
        if not (known := each.features):
            continue
        row, numbers = codes[slice(*batch.offsets[record : record + 2])], kind_numbers(known, kinds)
        row[:], ours = default, (numbers >= 0) & (known.strands >= 0)
        row[covered(known, ours & (known.flaws > 0), len(row))] = unlabelled
        row[covered(known, ours & (known.flaws == 0), len(row))] = default
        for number, (_, _, label, before, after) in reversed(list(enumerate(kinds))):
            chosen = ours & (numbers == number) & (known.flaws == 0)
            if label is not None:
                row[covered(known, chosen, len(row), before, after)] = label
    labels = (*(each.labels[0] for each in program.classes), UNLABELLED)
    return replace(batch, labels=Symbols(codes, labels))


def covered(
    known: KnownFeatures, chosen: NDArray[np.bool_], length: int, before: int = 0, after: int = 0
) -> NDArray[np.bool_]:
    """The positions of the chosen features, less so many at each side."""
    inside = np.zeros(length, np.bool_)
    for start, end in zip(known.starts[chosen].tolist(), known.ends[chosen].tolist(), strict=True):
        first, stop = start + before, max(end - after, 0)
        inside[first:stop] = inside[max(first - length, 0) : max(stop - length, 0)] = True
    return inside


def with_account(blocks: Iterable[Batch], program: Program, options: Options) -> Iterator[Batch]:
    """The same stream. At its end, notes say which of its known features were not used, and why.

    A data file's own features are no labels for a theory that names none of their kinds.
    """
    kinds, source, seen, notes = feature_kinds(program), "", Counter[str](), options.notes
    unused, used = Counter[str](), 0
    for block in blocks:
        if not (options.labels or program.features) and has_features(block):
            block = with_annotations(block, (_if_of(kinds, each) for each in annotations_of(block)))
        for each in annotations_of(block) if has_features(block) else ():
            if known := each.features:
                source, ours = known.source, kind_numbers(known, kinds)[known.are_first] >= 0
                seen.update(known.kinds[known.are_first][~ours].tolist())
                is_read = (known.strands[known.are_first] >= 0) | program.both_strands
                flaws = known.flaws[known.are_first][ours & is_read]
                unused.update(FLAWS[flaw] for flaw in flaws[flaws > 0].tolist())
                unused["minus"] += int((ours & ~is_read).sum())
                used += int(ours.sum())
        yield block
    names = listed(kind.name for kind in kinds)
    others = listed((kind for kind, _ in seen.most_common()), 6)
    if source and not used:
        has = f"it has {others}" if seen else "it has none at all"
        message = f"{source}: no feature is of a kind that the theory has ({names}); {has}"
        if options.labels:
            raise DataError(message)
        notes(message)
        return
    if minus := unused.pop("minus", 0):
        notes(
            f"{source}: left out {counted(minus, 'feature')} on the minus strand; "
            "a theory with `strands both.` reads them"
        )
    if unused:
        counts = ", ".join(f"{count:,} {flaw}" for flaw, count in sorted(unused.items()))
        notes(f"{source}: features set aside, as neither right nor wrong: {counts}")
    if seen:
        notes(f"{source}: passed over {counted(seen.total(), 'feature')} of other kinds: {others}")


def _if_of(kinds: list[FeatureKind], annotation: Annotation) -> Annotation:
    is_used = annotation.features and (kind_numbers(annotation.features, kinds) >= 0).any()
    return annotation if is_used else replace(annotation, features=None)
