"""A prediction as a pandas or Polars frame."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from rulelang.errors import RulelangError
from rulelang.results.prediction import Prediction
from rulelang.results.writers.fields import Words
from rulelang.results.writers.page_columns import Column, row_columns
from rulelang.results.writers.paging import Page


def frame(result: Prediction, library: str) -> Any:
    return frame_of(row_columns(Page(result), result.shown, result.order), library)


def frame_of(named: Sequence[Column], library: str) -> Any:
    """Text columns are categorical, and a missing value is the library's own kind of missing."""
    if library not in ("pandas", "polars"):
        raise RulelangError(f'the library must be "pandas" or "polars", not {library!r}')
    try:
        module = import_module(library)
    except ModuleNotFoundError:
        raise RulelangError(f"to_frame needs {library}: pip install {library}") from None
    columns = {}
    for name, values in named:
        if isinstance(values, Words):
            # Two records may share a name, but two categories may not.
            numbers: dict[str, int] = {}
            codes = [numbers.setdefault(text, len(numbers)) for text in values.cells.tolist()]
            index, texts = values.codes, list(numbers)
            if len(texts) < len(codes):
                index = np.array(codes, np.int32).take(index)
            if library == "pandas":
                columns[name] = module.Categorical.from_codes(index, texts, validate=False)
            else:
                columns[name] = module.Series(texts, dtype=module.Enum(texts)).gather(
                    index.astype(np.uint32)
                )
        elif library == "pandas":
            columns[name] = np.asarray(values)
        else:
            columns[name] = module.Series(np.asarray(values), nan_to_null=True)
    return module.DataFrame(columns)
