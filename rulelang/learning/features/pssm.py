"""PSI-BLAST's ASCII profiles (`-out_ascii_pssm`, or `-Q` of blastpgp): 20 scores a residue."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rulelang.errors import DataError

COLUMNS = "ARNDCQEGHILKMFPSTWYV"
_ROW = re.compile(r"\s*(\d+)\s+([A-Za-z*])(?=\s)((?:\s*+-?\d++){20})(?!\.)", re.ASCII)
"""Columns may be three wide, so that `-10-11` is two scores."""


def read_pssm(path: Path) -> tuple[NDArray[np.float32], str]:
    """The scores in the order of `COLUMNS`, and the residues that the rows are for."""
    lines = enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1)
    heads = (line.split()[: len(COLUMNS)] for _, line in lines)
    head = next((each for each in heads if sorted(each) == sorted(COLUMNS)), None)
    if head is None:
        raise DataError(
            f"{path} is not an ASCII PSSM: no line names the 20 residues. "
            "`psiblast -out_ascii_pssm` writes one"
        )
    rows, residues = list[str](), []
    for number, line in lines:
        if not (row := _ROW.match(line)):
            if not line.strip():
                continue
            if line.split()[:2] == ["K", "Lambda"]:
                break
            raise DataError(f"{path}, line {number}: this is not a residue and its 20 scores")
        if int(row[1]) != len(rows) + 1:
            raise DataError(f"{path}, line {number}: position {len(rows) + 1} should be here")
        rows.append(row[3].replace("-", " -"))
        residues.append(row[2].upper())
    table = np.loadtxt(rows, np.float32, ndmin=2) if rows else np.zeros((0, 20), np.float32)
    return table[:, [head.index(letter) for letter in COLUMNS]], "".join(residues)
