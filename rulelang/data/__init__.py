"""Files and Python objects, read into Batches."""

from rulelang.data.batch import SEQUENCE, Batch, Numbers, Rows, Symbols, Texts
from rulelang.data.binding import bind
from rulelang.data.labels import observed
from rulelang.data.reading import Literal, read, read_blocks

__all__ = [
    "SEQUENCE",
    "Batch",
    "Literal",
    "Numbers",
    "Rows",
    "Symbols",
    "Texts",
    "bind",
    "observed",
    "read",
    "read_blocks",
]
