"""Predictions made by hand, and ways to cut them."""

from io import BytesIO
from itertools import pairwise

import numpy as np
from click.testing import CliRunner

import rulelang
from rulelang.cli import main
from rulelang.data.batch import Batch, Symbols, offsets_of
from rulelang.results.prediction import Prediction
from rulelang.results.writers.paging import Layout
from rulelang.results.writers.registry import write

THREE = rulelang.parse(
    "input s : protein. class helix = H. class sheet = E. class coil = C. default coil."
    "helix :- A. sheet :- V."
)


def labelled(observed, predicted, theory=THREE):
    """A prediction with these observed and predicted labels for each record."""
    labels = [each.labels[0] for each in theory.program.classes]
    batch = Batch(
        offsets_of(map(len, observed)),
        {},
        labels=Symbols.of(label for record in observed for label in record),
    )
    codes = np.array([labels.index(label) for record in predicted for label in record], np.uint8)
    return Prediction(theory.program, batch, codes)


def cut(result, places):
    """The prediction as a stream that is cut at these rows."""
    edges = sorted({0, *(place for place in places if place < result.rows)})
    if not result.rows:
        return [result]
    return [result.between(start, stop) for start, stop in pairwise([*edges, result.rows])]


def written(results, format, **layout):
    results = [results] if isinstance(results, Prediction) else list(results)
    file = BytesIO()
    layout.setdefault("shown", tuple(results[0].shown))
    write(results, format, file, Layout(results[0].program, **layout))
    return file.getvalue().decode()


def run(*arguments, input=None, code=0):
    """Run a command. Its result has `stdout` and `stderr`."""
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result
