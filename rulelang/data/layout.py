"""Finds how a text table is laid out."""

from __future__ import annotations

from rulelang.data.options import Options
from rulelang.data.stream import Stream


def kind_of_rows(head: str, lines: list[str], stream: Stream, options: Options) -> str:
    return "table" if "," in lines[0] else "fasta"
