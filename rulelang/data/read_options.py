"""What a caller may say about how to read data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Protocol

from rulelang.program import Input, Program

FORMATS = (
    "fasta",
    "labelled-fasta",
    "lines",
    "fastq",
    "genbank",
    "embl",
    "uniprot",
    "gff3",
    "table",
    "excel",
    "parquet",
    "conll",
    "text",
    "text-lines",
    "qian-sejnowski",
    "dssp",
    "mmcif",
    "ss",
)

CHOICES = {
    "format": FORMATS,
    "decimal": (".", ","),
    "empty_rows": ("skip", "missing", "break"),
    "totals": ("skip", "keep"),
    "dots": ("gap", "stop"),
    "date_order": ("dmy", "mdy", "ymd"),
    "time_unit": ("s", "ms", "us", "ns", "min", "h", "d", "excel"),
}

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
    """A file of labels (FASTA) or features (GFF3, BED, GenBank), joined to the records by name."""
    annotated: bool = True
    """Whether the features that a data file holds are read."""
    seeks_labels: bool = True
    """Whether a table that names no labels is read ahead, for a column that holds only labels."""
    delimiter: str | None = None
    decimal: str | None = None
    """The decimal mark: `.` or `,`."""
    encoding: str | None = None
    """That of a text file which is not Unicode, by Python's name for it."""
    sheet: str | None = None
    """A workbook's sheet: its name, or its number from 1."""
    header_row: int | str | None = None
    """The header's line, from 1. `"2-4"` passes over lines 3 and 4 too, and 0 is no header."""
    missing: str | Sequence[str | float] = ()
    """What a table has in place of a value that is missing, besides the usual words."""
    empty_rows: str | None = None
    """Whether to `skip` an empty row, read it as a `missing` position, or `break` records at it."""
    totals: str | None = None
    """Whether to `skip` or `keep` rows that start with a word such as `Total` or `Mean`."""
    dots: str | None = None
    """Whether a `.` in a sequence is a `gap` or a `stop`."""
    date_order: str | None = None
    """Which way round a date such as 01/02/24 is: `dmy`, `mdy` or `ymd`."""
    time_zone: str | None = None
    """The zone of times that are written with none, such as `Europe/Paris`."""
    time_unit: str | None = None
    """What a time that is a plain number counts."""
    trust_alphabet: bool = False
    """Whether to take a sequence as protein even though it looks like DNA."""
    keep_rows: bool = False
    """Whether a table's cells are kept as written, in `Batch.rows`."""
    piecemeal: bool = False
    """Whether a pipe's interleaved records may be handed on as they come: see `Batch.earlier`."""
    are_together: Callable[[], bool] | None = None
    """Reads a file again, to tell whether the rows of each record of `group` stand together."""
    names_only: bool = False
    """Whether this is that second reading."""
    overlap: bool = False
    """Whether a compressed file is unpacked in a thread of its own."""
    block_size: int = 1 << 20
    """About how many bytes of the file make one block."""

    @property
    def declared_labels(self) -> set[str]:
        """The labels that the theory lists, in upper case."""
        if self.theory is None:
            return set()
        program = self.theory.program
        labels = (label for each in program.classes for label in each.labels)
        return {label.upper() for label in (*labels, *program.unlabelled)}

    @property
    def missing_codes(self) -> list[str]:
        given = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        return [str(code).strip() for code in given]
