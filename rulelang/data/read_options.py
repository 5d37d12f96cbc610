"""What a caller may say about how to read data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Protocol

from rulelang.program import Input, Program

FORMATS = (
    "fasta",
    "labelled-fasta",
    "fastq",
    "table",
    "parquet",
    "conll",
    "qian-sejnowski",
    "dssp",
    "ss",
)

Notes = Callable[[str], None]
"""Takes each remark about the data that is not an error."""

Progress = Callable[[int, int | None], None]
"""Takes the bytes read so far, and the bytes of all the files if that is known."""


class HasProgram(Protocol):
    """A theory or a model."""

    @property
    def program(self) -> Program: ...

    @property
    def name(self) -> str: ...


def log_note(note: str) -> None:
    import logging

    logging.getLogger("rulelang").warning("note: %s", note)


@dataclass(frozen=True)
class Options:
    inputs: tuple[Input, ...] | None = None
    notes: Notes = log_note
    theory: HasProgram | None = None
    """Its name, classes and anchor tell which column holds the labels, and of what kind."""
    format: str | None = None
    """One of `FORMATS`, where the content would mislead."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """For an input's name, the header of its column, or the column's number from 1."""
    group: str | None = None
    """The column that names each row's record."""
    label: str | None = None
    """The column of observed labels."""
    labels: str | PathLike[str] | None = None
    """A FASTA file of observed labels, joined to the records by name."""
    delimiter: str | None = None
    decimal: str | None = None
    """The decimal mark: `.` or `,`."""
    trust_alphabet: bool = False
    """Whether to take a sequence as protein even though it looks like DNA."""
    keep_rows: bool = False
    """Whether a table's cells are kept as written, in `Batch.rows`."""
    overlap: bool = False
    """Whether a compressed file is unpacked in a thread of its own."""
    block_size: int = 1 << 20
    """About how many bytes of the file make one block."""
