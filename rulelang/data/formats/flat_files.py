"""GenBank, EMBL and UniProt flat files, and mkdssp's mmCIF, parsed by Biopython."""

from __future__ import annotations

import io
import math
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rulelang.data.formats.structures import WrittenRecord
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError

_BIOPYTHON_NAMES = {"genbank": "genbank", "embl": "embl", "uniprot": "swiss"}
_LONGEST_STEP = 4.5
"""In angstroms, from one alpha carbon to the next of an unbroken chain."""


def flat_records(stream: TextInput, format: str) -> Iterator[WrittenRecord]:
    for place, entry in flat_entries(stream, format):
        if not entry.seq.defined:
            raise DataError(f"{place}: the entry `{entry.id}` does not hold its sequence")
        description = entry.description if entry.description.strip(".") else ""
        yield WrittenRecord(f"{entry.id} {description}".strip(), str(entry.seq))


def flat_entries(stream: TextInput, format: str) -> Iterator[tuple[str, Any]]:
    """The place of each entry, and Biopython's `SeqRecord` of it, with its features."""
    from Bio import SeqIO

    seq_io: Any = SeqIO
    lines: list[str] = []
    place = ""
    for number, line in stream.numbered():
        if not lines and not line.strip():
            continue
        place = place if lines else f"{stream.name}:{number}"
        lines.append(line + "\n")
        if not line.startswith("//"):
            continue
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # most are about annotation that is not read
                warnings.filterwarnings("error", "Expected sequence length")
                entry = seq_io.read(io.StringIO("".join(lines)), _BIOPYTHON_NAMES[format])
        except Exception as error:  # its parsers raise errors of many kinds
            raise DataError(f"{place}: cannot read this {format} entry: {error}") from None
        yield place, entry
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
