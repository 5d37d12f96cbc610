"""Windows in time and numbers as state, for each entity of an interleaved stream."""

import subprocess
from itertools import pairwise

import numpy as np
import pytest
from logs import log
from test_time_agreement import RULES, STREAMED

import rulelang
from rulelang import DataError, Prediction
from rulelang.data.reading import read_blocks

NESTED = """
value twice = max(within 9min: sum(within 4min: x)).
value root = sqrt(abs(x)).
value r2 = root@-1.
"""


def by_row(result):
    """The exact values at each position of each entity."""
    records, positions = result.places()
    keys = zip(map(result.names.__getitem__, records), positions.tolist(), strict=True)
    cells = zip(*(column.tolist() for column in result.shown.values()), strict=True)
    return dict(zip(keys, cells, strict=True))


@pytest.mark.parametrize(
    ("time", "engine", "restores"),
    [("time", "reference", 3), ("time(gap 1h)", "reference", 1), ("time(gap 1h)", "native", 8)],
)
def test_any_cut_and_a_restore_give_what_the_whole_table_does(tmp_path, time, engine, restores):
    theory = rulelang.parse(f"input at : {time}. input x : number. {RULES} {NESTED}")
    show, random = [*STREAMED, "twice", "r2"], np.random.default_rng(0)
    frame = log(1, rows=400, entities=1).assign(id=random.integers(4, size=400))
    options = {"group": "id", "state": tmp_path / "s", "show": show, "engine": engine}
    live, parts = theory.stream(**options), []
    for number, (start, stop) in enumerate(
        pairwise([0, *sorted(random.integers(400, size=12)), 400])
    ):
        parts.append(live.feed(frame[start:stop]))
        if number % restores == restores - 1:
            live.save()
            live = theory.stream(**options)
    whole = theory.predict(rulelang.read(frame, theory=theory, group="id"), show=show)
    assert by_row(Prediction.concat([*parts, live.end()])) == by_row(whole)


def test_time_may_go_back_between_entities_but_not_within_one():
    live = rulelang.parse("input at : time. value n = count(within 1min).").stream(group="id")
    assert live.feed({"id": ["a", "b"], "at": [100, 10]})["n"].tolist() == [1, 1]
    with pytest.raises(DataError, match="record `a`, position 2: `at` is earlier"):
        live.feed({"id": ["b", "a"], "at": [20, 90]})
    assert live.feed({"id": ["b", "a"], "at": [20, 110]})["n"].tolist() == [2, 2]


def test_state_that_overflows_names_its_entity_and_changes_nothing():
    live = rulelang.parse(
        "input x : number(0). value n : number(0) = if missing(n@-1) then x else n@-1 * x."
    ).stream(group="id")
    live.feed({"id": ["a", "b", "b"], "x": [2, 10**8, 10**8]})
    with pytest.raises(DataError, match="record `b`, position 3: `n` passes 18 digits"):
        live.feed({"id": ["a", "b"], "x": [2, 1000]})
    assert live.feed({"id": ["a", "b"], "x": [2, 0]})["n"].tolist() == [4, 0]


def test_a_pipe_that_is_behind_is_read_in_blocks_that_grow_with_the_windows(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("at,id\n" + "".join(f"{n},{n % 50}\n" for n in range(60_000)))

    def largest_block(duration):
        theory = rulelang.parse(f"input at : time. value n = count(within {duration}).")
        options = {"theory": theory, "group": "id", "piecemeal": True, "block_size": 1024}
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as writer:
            sizes = [block.positions for block in read_blocks([writer.stdout], **options)]
        assert sum(sizes) == 60_000
        return max(sizes)

    assert largest_block("1d") > 2 * largest_block("1min")
