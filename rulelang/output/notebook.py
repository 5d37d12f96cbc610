"""How a prediction shows itself at a prompt and in a notebook."""

from __future__ import annotations

from html import escape

from rulelang.prediction import Prediction


def summary(result: Prediction) -> str:
    return f"<Prediction: {len(result):,} records, {result.batch.positions:,} positions>"


def html(result: Prediction) -> str:
    return f"<pre>{escape(summary(result))}</pre>"
