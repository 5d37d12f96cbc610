"""How a prediction shows itself at a prompt and in a notebook: its start, in the text view."""

from __future__ import annotations

import re
from html import escape
from io import BytesIO

from rulelang.errors import counted
from rulelang.results.prediction import Prediction
from rulelang.results.writers.paging import Layout
from rulelang.results.writers.text_view import TextWriter

_ROWS, _RECORDS, _LINES, _WIDTH = 600, 20, 30, 120
_PAINTED = re.compile(r"\x1b\[3(\d)m(.+?)(?:\x1b\[0m|(?=\x1b))")
_REPEATED = re.compile(r"(\x1b\[3\dm)[^\x1b]+(?:\1[^\x1b]+)+")
# Okabe and Ito's colours, which colour-blind readers can tell apart, faint enough to read over.
_TINTS = {
    "5": "#CC79A7",
    "3": "#E69F00",
    "6": "#56B4E9",
    "2": "#009E73",
    "4": "#0072B2",
    "1": "#D55E00",
}


def summary(result: Prediction) -> str:
    return "\n".join([_title(result), *_preview(result, colour=False)])


def html(result: Prediction) -> str:
    def tinted(found: re.Match[str]) -> str:
        tint = _TINTS.get(found[1])
        return f'<span style="background:{tint}66">{found[2]}</span>' if tint else found[2]

    text = escape("\n".join(_preview(result, colour=True)))
    text = _REPEATED.sub(lambda run: run[1] + run[0].replace(run[1], ""), text)
    return f"<p><b>{escape(_title(result))}</b></p><pre>{_PAINTED.sub(tinted, text)}</pre>"


def _title(result: Prediction) -> str:
    positions = counted(result.batch.positions, "position")
    return f"Prediction: {counted(len(result), 'record')}, {positions}"


def _preview(result: Prediction, colour: bool) -> list[str]:
    part = result.records(0, min(len(result), _RECORDS))
    part = next(part.pieces(_ROWS), part)
    file = BytesIO()
    TextWriter(file, Layout(result.program, tuple(result.shown), colour=colour)).write(part)
    lines = file.getvalue().decode().strip("\n").split("\n") if file.tell() else []
    whole = len(lines) <= _LINES and (part.rows, len(part)) == (result.rows, len(result))
    lines = [line if "\x1b" in line else line[:_WIDTH] for line in lines[:_LINES]]
    return lines if whole else [*lines, "..."]
