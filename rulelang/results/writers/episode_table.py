"""Episodes as the columns of a table."""

from __future__ import annotations

import numpy as np

from rulelang.data.batch import Numbers
from rulelang.program.limits import TIME_PLACES
from rulelang.results.episodes import NO_ZONE, EpisodeTable
from rulelang.results.prediction import Decimals
from rulelang.results.writers.fields import Words
from rulelang.results.writers.instants import Instants
from rulelang.results.writers.page_columns import Column, Values


def episode_columns(episodes: EpisodeTable) -> list[Column]:
    """The duration is in seconds or, with no time input, in rows."""
    rows = episodes.rows

    def moments(name: str) -> Values:
        units, zones = np.ascontiguousarray(rows[name]), rows[f"{name}_zone"]
        if not episodes.has_times:
            return units
        return Instants(units, Numbers(zones * (zones != NO_ZONE), zones != NO_ZONE, 0))

    length = rows["end"] - rows["start"]
    return [
        ("record", Words.of(episodes.records, np.ascontiguousarray(rows["record"]))),
        ("name", Words.of(episodes.names, np.ascontiguousarray(rows["name"]))),
        ("start", moments("start")),
        ("end", moments("end")),
        ("duration", Decimals(length, 10**TIME_PLACES) if episodes.has_times else length + 1),
        ("ongoing", rows["ongoing"] > 0),
    ]
