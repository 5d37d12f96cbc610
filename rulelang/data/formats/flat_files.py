"""GenBank, EMBL and UniProt flat files, and mkdssp's mmCIF, parsed by Biopython."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rulelang.data.annotation import (
    JOINED,
    PARTIAL,
    PLAIN,
    PSEUDO,
    Annotation,
    KnownFeatures,
    WrittenFeature,
    joined_pieces,
)
from rulelang.data.formats.structures import WrittenRecord
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError

FLAT_FORMATS = {"genbank": "genbank", "embl": "embl", "uniprot": "swiss"}
"""With Biopython's name for each."""
_FEATURE_KEY = re.compile(r"(?:FT|  )   (?!\d+ )\S")
_LONGEST_STEP = 4.5
"""In angstroms, from one alpha carbon to the next of an unbroken chain."""


def flat_records(stream: TextInput, format: str, features: bool = True) -> Iterator[WrittenRecord]:
    for line, entry, lines in flat_entries(stream, format):
        if not entry.seq.defined:
            raise DataError(
                f"{stream.name}:{line}: the entry `{entry.id}` does not hold its sequence"
            )
        description = entry.description if entry.description.strip(".") else ""
        known = None
        if features and any(each.type != "source" for each in entry.features):
            record = entry.id, len(entry), is_circular(entry)
            written = [e for each in flat_features(entry, lines, stream.name) for e in each]
            known = KnownFeatures.of(written, stream.name, record)
        annotation = Annotation(known, is_circular(entry)) if known or is_circular(entry) else None
        yield WrittenRecord(f"{entry.id} {description}".strip(), str(entry.seq), None, annotation)


def is_circular(entry: Any) -> bool:
    return bool(entry.annotations.get("topology") == "circular")


def flat_features(entry: Any, lines: list[int], source: str) -> Iterator[list[WrittenFeature]]:
    """The pieces of each feature that lie in the entry itself. `lines` says where each is."""
    from Bio.SeqFeature import ExactPosition, UnknownPosition

    for feature, line in zip(entry.features, lines, strict=True):
        if feature.location is None:
            raise DataError(f"{source}:{line}: cannot read where this {feature.type} lies")
        parts, pieces = feature.location.parts, []
        for part in (part for part in parts if not part.ref):
            ends = [e for e in (part.start, part.end) if not isinstance(e, UnknownPosition)]
            flaw = PLAIN if [type(each) for each in ends] == [ExactPosition] * 2 else PARTIAL
            flaw = JOINED if any(each.ref for each in parts) else flaw
            flaw = PSEUDO if feature.qualifiers.keys() & {"pseudo", "pseudogene"} else flaw
            start, end = (int(ends[0]), int(ends[-1])) if ends else (0, 0)
            flaw = PARTIAL if start == end else flaw  # a site between two positions
            pieces.append(WrittenFeature(feature.type, start, end, part.strand or 0, flaw, line))
        elsewhere = WrittenFeature(feature.type, 0, 0, 0, JOINED, line)
        yield joined_pieces(pieces or [elsewhere], len(entry) if is_circular(entry) else None)


def flat_entries(stream: TextInput, format: str) -> Iterator[tuple[int, Any, list[int]]]:
    """Each entry's line, Biopython's `SeqRecord` of it, and the line of each of its features."""
    from Bio import SeqIO

    seq_io: Any = SeqIO
    lines: list[str] = []
    place, first = "", 0
    for number, line in stream.numbered():
        if not lines and not line.strip():
            continue
        place, first = (place, first) if lines else (f"{stream.name}:{number}", number)
        lines.append(line + "\n")
        if not line.startswith("//"):
            continue
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # most are about what is not read
                warnings.filterwarnings("error", "Expected sequence length")
                entry = seq_io.read(io.StringIO("".join(lines)), FLAT_FORMATS[format])
        except Exception as error:  # its parsers raise errors of many kinds
            raise DataError(f"{place}: cannot read this {format} entry: {error}") from None
        keys = [at for at, text in enumerate(lines, first) if _FEATURE_KEY.match(text)]
        yield (
            first,
            entry,
            keys if len(keys) == len(entry.features) else [first] * len(entry.features),
        )
        lines = []
    if lines:
        raise DataError(f"{place}: the file is cut short: this entry does not end with `//`")


def mmcif_chains(stream: TextInput) -> Iterator[WrittenRecord]:
    """The records that the classic format of DSSP would give."""
    from Bio.Data.PDBData import protein_letters_3to1_extended as letters
    from Bio.PDB.MMCIF2Dict import MMCIF2Dict

    parse: Any = MMCIF2Dict
    try:
        items = parse(io.StringIO(b"".join(stream).decode()))
        if "_dssp_struct_summary.secondary_structure" not in items:
            raise DataError(
                f"{stream.name}: this structure has no `_dssp_struct_summary`; "
                "give what mkdssp 4.4 or later makes of it, or any version's classic format"
            )
        ids = (items.get(f"_atom_site.{whose}_asym_id", ()) for whose in ("label", "auth"))
        authors = dict(zip(*ids, strict=False))
        keys = "label_asym_id label_seq_id label_comp_id secondary_structure x_ca y_ca z_ca"
        columns = [items[f"_dssp_struct_summary.{key}"] for key in keys.split()]
        runs: list[list[tuple[str, str, str]]] = []
        before, there = ("", 0), [0.0] * 3
        for chain, number, residue, label, *point in zip(*columns, strict=True):
            here = list(map(float, point))
            if before != (chain, int(number) - 1) or math.dist(here, there) > _LONGEST_STEP:
                runs.append([])
            runs[-1].append((chain, letters.get(residue, "X"), label.replace(".", "-")))
            before, there = (chain, int(number)), here
    except (ValueError, KeyError) as error:
        raise DataError(f"{stream.name}: cannot read the mmCIF file: {error}") from None
    parts: Counter[str] = Counter()
    for run in runs:
        chains, sequence, labels = zip(*run, strict=True)
        parts[name := f"{items['data_']}:{authors.get(chains[0], chains[0])}"] += 1
        header = name if parts[name] == 1 else f"{name}/{parts[name]}"
        yield WrittenRecord(header, "".join(sequence), "".join(labels))
