"""Python objects as Batches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rulelang.data.batch import Batch, Texts
from rulelang.data.options import Notes
from rulelang.data.spelling import Spelling, sequence_input
from rulelang.program import Input


def from_object(data: Any, inputs: Sequence[Input], notes: Notes) -> Batch:
    spelling, texts = Spelling(sequence_input(inputs)), Texts.of(data)
    batch = spelling.spell(Batch(texts.offsets, {}), texts.data)
    spelling.report(notes, "")
    return batch
