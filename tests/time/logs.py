"""Generated logs, with gaps, ties, empty cells and rows out of order."""

import numpy as np
import pandas as pd

START = np.datetime64("2024-05-06T00:00:00", "us")


def log(seed, rows=300, entities=3, shuffled=False):
    """A frame in which each entity's rows stand together."""
    random = np.random.default_rng(seed)
    steps = random.choice([0, 1, 30, 60, 60, 60, 61, 600, 7200], rows) * 1_000_000
    x = np.where(random.random(rows) < 0.15, np.nan, random.normal(20, 15, rows).round(2))
    ids = np.sort(random.integers(0, entities, rows))
    frame = pd.DataFrame({"id": ids, "at": START + steps.cumsum(), "x": x})
    if shuffled:
        frame = frame.sample(frac=1, random_state=seed).sort_values("id", kind="stable")
    return frame.reset_index(drop=True)


def shown(prediction):
    return {name: column.tolist() for name, column in prediction.shown.items()}
