"""Times as they come in files and frames: the right result, or an error with the line and cause."""

import io
import os
import threading
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import rulelang
from rulelang.cli import main
from rulelang.data import read_blocks
from rulelang.errors import DataError

THEORY = rulelang.parse("input at : time. input x : number. value h = hour(at).")
MOMENT = datetime(2024, 3, 25, 14, 5, 9, tzinfo=UTC).timestamp()


def table(cells):
    return ("at\tx\n" + "".join(f"{cell}\t1\n" for cell in cells)).encode()


def seconds(cells, **options):
    batch = rulelang.read(io.BytesIO(table(cells)), theory=THEORY, **options)
    return (batch.columns["at"].units / 1e6).tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25T14:05:09", "2024-03-25 14:05:09Z", "2024-03-25T15:05:09+01:00"),
        *("2024-03-25 08:35:09-0530", "2024-03-25 14:05:09,000 UTC", "2024/3/25 14:05:09"),
        *("20240325T140509Z", "20240325140509", "25/03/2024 14:05:09", "25.03.24 14.05.09"),
        *("3/25/2024 2:05:09 PM", "3/25/24 2:05:09\u202fpm", "25-Mar-24 14:05:09"),
        *("March 25, 2024 14:05:09", "Mon, 25 Mar 2024 14:05:09 GMT", "Mon Mar 25 14:05:09 2024"),
        *("25/Mar/2024:16:05:09 +0200", " 2024-03-25 14:05:09.0000004 "),
        *(f"{MOMENT * 10**n:.0f}" for n in (0, 3, 6)),
        f"{MOMENT:.0f}000000000",
    ],
)
def test_a_spelling(cell):
    assert seconds([cell]) == [MOMENT]


def test_options_settle_what_the_cells_cannot():
    assert seconds(["03/04/24"], date_order="ymd") == seconds(["2003-04-24"])
    assert seconds(["45376.5869097222"], time_unit="excel") == [MOMENT]
    assert seconds(["1.5"], time_unit="h") == [5400]
    assert seconds(["2024-03-25 15:05:09"], time_zone="Europe/Paris") == [MOMENT]


@pytest.mark.parametrize("block_size", [16, 1 << 20])
def test_a_later_row_tells_day_from_month(block_size):
    days = [f"{day:02}/02/2024" for day in range(1, 15)]
    assert set(np.diff(seconds(days, block_size=block_size))) == {86_400}


@pytest.mark.parametrize("block_size", [16, 1 << 20])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-01-01", "soon"], r":3: column `at`: `soon` is not a time"),
        (["2024-01-01", "", "2024-01-02"], r":3: column `at` has no time"),
        (["5", "NA"], r":3: column `at` has no time"),
        (["2024-01-01", "2023-02-29"], r":3: .* no such date"),
        (["2024-01-01 10:00", "2024-01-01 25:00"], r":3: .* no such date or time"),
        (["01/01/2024", "01/02/2024"], r":3: .*`01/02/2024` .* --date-order dmy or mdy"),
        (["13/02/2024", "02/14/2024"], r":3: .* not in the order dmy"),
        (["10:30:00"], r":2: .* has no date"),
        (["Mar 25 10:30:00"], r":2: .* has no year"),
        (["2024-01-01 10:00 IST"], r":2: .* names its zone"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], r":3: .* has no zone"),
        (["1700000000", "1700000001000"], r":3: .* --time-unit"),
        (["45376.5"], r":2: .* --time-unit excel"),
    ],
)
def test_a_bad_time(cells, message, block_size):
    with pytest.raises(DataError, match=message):
        seconds(cells, block_size=block_size)


def night(step):
    """Paris, as its clocks went back."""
    times = pd.date_range("2023-10-28 20:00", "2023-10-29 05:00", freq=step, tz="UTC")
    return times.tz_convert("Europe/Paris").strftime("%Y-%m-%d %H:%M").tolist()


@pytest.mark.parametrize("block_size", [64, 1 << 20])
@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("step", ["10min", "1h"])
def test_an_hour_that_comes_twice(step, way, block_size):
    cells = night(step)[::way]
    with pytest.raises(DataError, match=r":\d+: .* starts an hour again.* --time-zone"):
        seconds(cells, block_size=block_size)
    found = seconds(cells, time_zone="Europe/Paris", block_size=block_size)
    assert set(np.diff(found)) == {way * pd.Timedelta(step).total_seconds()}
    assert len(seconds(cells, time_zone="UTC")) == len(cells)


def test_local_times_that_the_order_does_not_settle():
    with pytest.raises(DataError, match=r":3: .* came twice in Europe/Paris"):
        seconds([f"2023-10-29 0{hour}:30" for hour in (0, 2, 4)], time_zone="Europe/Paris")
    with pytest.raises(DataError, match=r":2: .* there was no 2023-03-26 02:30"):
        seconds(["2023-03-26 02:30"], time_zone="Europe/Paris")
    with pytest.raises(DataError, match="there is no zone `Paris`"):
        seconds(["2023-03-26"], time_zone="Paris")


def test_frames_and_parquet(tmp_path):
    local = pd.to_datetime(["2024-03-25 15:05:09"]).tz_localize("Europe/Paris")
    frame = pd.DataFrame({"at": local.as_unit("ns"), "x": [1.0]})
    frame.to_parquet(path := tmp_path / "log.parquet")
    for data in (frame, pl.from_pandas(frame), rulelang.read(path, theory=THEORY)):
        found = THEORY.predict(data)
        assert found.batch.columns["at"].units.tolist() == [MOMENT * 1e6]
        assert found["h"].tolist() == [15]
    for cells in ([date(2024, 3, 25)], [datetime(2024, 3, 25)], np.array(["2024-03-25"], "M8[D]")):
        for library in ("pandas", "polars"):
            found = THEORY.predict({"at": cells, "x": [1]}).to_frame(library)
            assert list(found["at"]) == [datetime(2024, 3, 25)]
    with pytest.raises(DataError, match="row 2: column `at` has no time"):
        THEORY.predict(pd.DataFrame({"at": pd.to_datetime(["2024-01-01", None]), "x": [1, 2]}))


def test_a_file_is_evaluated_in_time_order_and_written_in_its_own(tmp_path):
    (rules := tmp_path / "rise.rules").write_text(
        "input at : time. input x : number. value rise = x - x@-1."
    )
    rows = ["2024-01-01T02:00:00.250+01:00,9", "2024-01-01T00:30:00Z,4", "2024-01-01T00:00:00Z,1"]
    (data := tmp_path / "log.csv").write_text("\n".join(["at,x", *rows, ""]))
    output = CliRunner().invoke(main, ["eval", str(rules), str(data), "--format", "csv"]).output
    assert output.splitlines()[1:] == [f"1,1,{rows[0]},5", f"1,2,{rows[1]},3", f"1,3,{rows[2]},"]
    theory = rulelang.load(rules)
    blocks = read_blocks(data, theory=theory, block_size=16)
    assert [each.shown["rise"].tolist() for each in theory.predict_blocks(blocks)] == [[5, 3, None]]


def test_time_that_goes_back_is_an_error_where_rows_cannot_wait():
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, open(writing, "wb", 0) as sink:
        threading.Thread(target=lambda: (sink.write(table([5, 6, 4])), sink.close())).start()
        with pytest.raises(DataError, match=r":4: column `at`: `4` is earlier"):
            rulelang.read(pipe, theory=THEORY)
    live = THEORY.stream()
    live.feed({"at": 5, "x": 1})
    with pytest.raises(DataError, match=r"position 2: `at` is earlier"):
        live.feed({"at": 4, "x": 1})
    assert live.feed({"at": 5, "x": 1}).rows == 1


def test_a_word_of_a_header_does_not_make_spaces_the_delimiter(tmp_path):
    (tmp_path / "t.csv").write_text("when;Mean X Rate;p;q\n2024-03-01 08:00;1;2;3\n")
    with pytest.raises(DataError, match="the columns are `when`, `Mean X Rate`, `p`"):
        rulelang.read(tmp_path / "t.csv", theory=THEORY)
