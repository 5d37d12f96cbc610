"""The output formats, by name and by suffix."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from pathlib import PurePath
from typing import IO, TYPE_CHECKING

from rulelang.errors import RulelangError

if TYPE_CHECKING:
    from rulelang.results.prediction import Prediction
    from rulelang.results.writers.paging import Layout, Writer

FORMATS = {
    "text": ("text_view:TextWriter", ".txt"),
    "fasta": ("fasta_jalview:FastaWriter", ".fasta .fa .faa .fna .fas"),
    "tsv": ("rows:TsvWriter", ".tsv .tab"),
    "csv": ("rows:CsvWriter", ".csv"),
    "jsonl": ("rows:JsonLinesWriter", ".jsonl .ndjson"),
    "table": ("user_table:TableWriter", ""),
    "bed": ("bed_gff:BedWriter", ".bed"),
    "gff3": ("bed_gff:Gff3Writer", ".gff3 .gff"),
    "ss2": ("psipred:Ss2Writer", ".ss2"),
    "horiz": ("psipred:HorizWriter", ".horiz"),
    "jalview": ("fasta_jalview:JalviewWriter", ".jva .annotations"),
}
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_FOREIGN = ".json .parquet .xlsx .xls .html .svg .png .pdf .npy .rules .safetensors"
_FOREIGN += " .bgz .zip .gtf .vcf .bam .sam .bw .wig .bedgraph .onnx .xml .docx"
"""Suffixes that promise what no format gives, so that text would be a silent surprise."""


def format_of(path: str) -> str | None:
    """The format that a file's name asks for. A compression suffix is passed over."""
    suffix = _suffix(path)
    return next(
        (each for each, (_, suffixes) in FORMATS.items() if suffix in suffixes.split()), None
    )


def delimiter_of(path: str | None) -> str | None:
    """What a file's name asks the table format to part its cells with."""
    return {"csv": ",", "tsv": "\t"}.get(format_of(path or "") or "")


def default_format(path: str | None) -> str:
    if path and _suffix(path) in _FOREIGN.split():
        raise RulelangError(
            f"no format writes a {_suffix(path)} file: give another suffix, or --format "
            f"({', '.join(FORMATS)})"
        )
    return format_of(path or "") or "text"


def _suffix(path: str) -> str:
    name = PurePath(path.lower())
    return PurePath(name.stem).suffix if name.suffix in COMPRESSED else name.suffix


def writer(format: str, file: IO[bytes], layout: Layout) -> Writer:
    module, _, name = FORMATS[format][0].partition(":")
    made: Writer = getattr(import_module(f"rulelang.results.writers.{module}"), name)(file, layout)
    return made


def write(results: Iterable[Prediction], format: str, file: IO[bytes], layout: Layout) -> None:
    """Write a stream. Each prediction is flushed, so that a live reader has it at once."""
    each = writer(format, file, layout)
    for result in results:
        each.write(result)
        file.flush()
