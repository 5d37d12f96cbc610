"""PSI-BLAST's ASCII profiles (`-out_ascii_pssm`, or `-Q` of blastpgp): 20 scores a residue."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rulelang.errors import DataError

COLUMNS = "ARNDCQEGHILKMFPSTWYV"
_ROW = re.compile(r"\s*(\d+)\s+([A-Za-z*])\s(.*)")
_SCORE = re.compile(r"-?[\d.]+")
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
    rows, residues = list[list[int]](), []
    for number, line in lines:
        if not line.strip():
            continue
        if line.split()[:2] == ["K", "Lambda"]:
            break
        row = _ROW.fullmatch(line)
        cells = _SCORE.findall(row[3]) if row else []
        scores = cells[: len(COLUMNS)]
        if not row or len(scores) < len(COLUMNS) or "." in "".join(scores):
            raise DataError(f"{path}, line {number}: this is not a residue and its 20 scores")
        if int(row[1]) != len(rows) + 1:
            raise DataError(f"{path}, line {number}: position {len(rows) + 1} should be here")
        rows.append(list(map(int, scores)))
        residues.append(row[2].upper())
    table = np.array(rows, np.float32).reshape(-1, len(COLUMNS))
    return table[:, [head.index(letter) for letter in COLUMNS]], "".join(residues)
