"""Rules about time against pandas, DuckDB and Decimal, and the engines against each other."""

import os
from decimal import ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from random import Random

import duckdb
import numpy as np
import pandas as pd
import pytest
from logs import log, shown

import rulelang
from rulelang.errors import DataError
from rulelang.results.prediction import Prediction

ENGINES = ["reference", "native"]
AGGREGATES = ["sum", "mean", "min", "max", "std", "median"]
HEAD = "input at : time. input x : number.\n"
SENSORS = Path(os.environ.get("RULELANG_DATA", "")) / "sensors"


def measures(duration):
    windows = "".join(f"value {f}-x = {f}(within {duration}: x).\n" for f in AGGREGATES)
    return rulelang.parse(
        f"""{HEAD}{windows}
        value rows = count(within {duration}).
        value known = last(x).
        value recent = last(x, {duration}).
        value smooth : number(7) =
            if missing(smooth@-1) then x else if missing(x) then smooth@-1
            else 0.9 * smooth@-1 + 0.1 * x."""
    )


MEASURES = {duration: measures(duration) for duration in ("10min", "24h")}
NAMES = [*(f"{f}-x" for f in AGGREGATES), "rows", "known", "recent", "smooth"]


def by_pandas(frame, duration):
    def one(rows):
        rows = rows.sort_values("at", kind="stable")
        window, x = rows.rolling(duration, on="at", min_periods=0), rows["x"]
        found = {f"{f}-x": getattr(window["x"], f)() for f in AGGREGATES}
        found["rows"] = rows.assign(x=1).rolling(duration, on="at")["x"].sum()
        age = rows["at"] - rows["at"].where(x.notna()).ffill()
        found |= {"known": x.ffill(), "recent": x.ffill().where(age <= pd.Timedelta(duration))}
        return pd.DataFrame(
            found | {"smooth": x.ewm(alpha=0.1, adjust=False, ignore_na=True).mean()}
        )

    return pd.concat(one(rows) for _, rows in frame.groupby("id")).sort_index()


def by_duckdb(frame, duration):
    """A join, since a RANGE frame would also take the later rows of the same time."""
    rows = frame.assign(n=np.arange(len(frame)))
    functions = {"std": "stddev_samp"}
    columns = ", ".join(f'{functions.get(f, f)}(b.x) AS "{f}-x"' for f in AGGREGATES)
    found = duckdb.query_df(
        rows,
        "log",
        f"""SELECT {columns}, count(*) AS "rows",
            arg_max(b.x, (b."at", b.n)) FILTER (b.x IS NOT NULL) AS newest
        FROM log a JOIN log b ON a.id = b.id
            AND b."at" <= a."at" AND (b."at" < a."at" OR b.n <= a.n)
            AND b."at" > a."at" - to_seconds({pd.Timedelta(duration).total_seconds()})
        GROUP BY a.n ORDER BY a.n""",
    ).df()
    return found.fillna({"sum-x": 0})


def check_against_peers(frame, duration, engine):
    theory = MEASURES[duration]
    ours = theory.predict(
        rulelang.read(frame, theory=theory, group="id"), show=NAMES, engine=engine
    )
    theirs = by_duckdb(frame, duration)
    newest = theirs.pop("newest").to_numpy(float)
    np.testing.assert_allclose(ours["known"][newest == newest], newest[newest == newest], 1e-12)
    for name, column in theirs.items():
        np.testing.assert_allclose(ours[name], column.to_numpy(float), 1e-12, 0.51e-9, err_msg=name)
    # Each rounding of `smooth` is carried on, a tenth smaller. pandas' own `std` drifts.
    for name, column in by_pandas(frame, duration).items():
        places = {"smooth": 5e-7, "std-x": 1e-5}.get(name, 1e-9)
        np.testing.assert_allclose(ours[name], column, 1e-11, places, err_msg=name)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("duration", MEASURES)
@pytest.mark.parametrize("seed", range(4))
def test_generated_logs_agree_with_pandas_and_duckdb(seed, duration, engine):
    check_against_peers(log(seed, shuffled=seed % 2), duration, engine)


@pytest.mark.skipif(not SENSORS.is_dir(), reason="RULELANG_DATA has no sensors")
@pytest.mark.parametrize("name", ["ambient", "pump", "patients"])
def test_real_logs_agree_with_pandas_and_duckdb(name):
    if name == "ambient":
        frame = pd.read_csv(SENSORS / "ambient_temperature_system_failure.csv").assign(id=0)
        frame = frame.rename(columns={"timestamp": "at", "value": "x"})
    elif name == "pump":
        frame = pd.read_csv(SENSORS / "skab/valve1/0.csv", sep=";").assign(id=0)
        frame = frame.rename(columns={"datetime": "at", "Accelerometer1RMS": "x"})
    else:
        frame = pd.read_parquet(SENSORS / "sepsis.parquet").head(5000).rename(columns=str.lower)
        hours = frame["iculos"].astype(int)
        at, patient = pd.to_datetime(hours, unit="h"), (hours.diff() != 1).cumsum()
        frame = pd.DataFrame({"id": patient, "at": at, "x": frame["temp"].astype(float).round(2)})
    frame = frame[["id", "at", "x"]].assign(at=pd.to_datetime(frame["at"]).dt.as_unit("us"))
    check_against_peers(frame, "10min" if name == "pump" else "24h", "native")


RULES = """
value usual = mean(within 10min: x - x@-1).
value spread = std(within 1h: x).
value middle = median(within 30min: x@1).
value top = max(within 5min: last(x, 2min)).
value ratio = last(x / x@-2).
value since-high = since(x > 40: median x).
value cusum : number(1) =
    max(0, (if missing(cusum@-1) then 0 else cusum@-1) + sum(k in 0..0: x) - 22).
value when = 100 * weekday(at) + hour(at@-1).
value wide = count(k in -90..0: warm@k) + sum(within 2h: count(k in -70..0: x@k > 10)).
value thirds = since(x > 40 by 3: sum spread) + position.
warm :- x > 5 for 2min.
alarm :- x > 35, not any(within 20min: alarm@-1).
calm :- all(within 3min: not alarm).
"""
STREAMED = ["usual", "spread", "middle", "top", "ratio", "since-high", "cusum", "when", "wide"]
STREAMED += ["thirds", "warm", "alarm", "calm"]


@pytest.fixture(scope="module", params=["time", "time(gap 1h)"])
def streamed(request):
    return rulelang.parse(f"input at : {request.param}. input x : number. {RULES}")


@pytest.mark.parametrize("engine", ENGINES)
def test_engines_and_streams_agree_however_the_input_is_cut(streamed, engine):
    for seed in range(3):
        frame, random = log(seed, 200, entities=1), Random(seed)
        expected = shown(streamed.predict(frame, show=STREAMED, engine="reference"))
        assert shown(streamed.predict(frame, show=STREAMED, engine=engine)) == expected
        cuts = sorted({0, 200, *random.sample(range(200), [4, 30, 90][seed])})
        live = streamed.stream(show=STREAMED, engine=engine)
        parts = list(live.follow(frame[a:b] for a, b in pairwise(cuts)))
        assert shown(Prediction.concat(parts)) == expected


def test_a_gap_is_as_the_start_of_a_record():
    frame = log(5, entities=1)
    whole, cut = (
        rulelang.parse(f"input at : {kind}. input x : number. {RULES}")
        for kind in ("time(gap 10min)", "time")
    )
    stretches = frame.assign(id=(frame["at"].diff() > pd.Timedelta("10min")).cumsum())
    expected = cut.predict(
        rulelang.read(stretches, theory=cut, group="id"), show=STREAMED, engine="reference"
    )
    assert len(expected) > 10
    assert shown(whole.predict(frame, show=STREAMED, engine="reference")) == shown(expected)


def test_a_stream_keeps_only_the_rows_that_its_windows_cover():
    from rulelang.engines.stream import Stream

    theory = rulelang.parse(f"{HEAD} value m = mean(within 10s: x).")
    stream = Stream(theory.program, theory.engines.run, ["m"])
    batch = rulelang.read({"at": range(500), "x": range(500)}, theory=theory)
    stream.feed(batch.cut(400)[0])
    assert stream._settled.positions == 10


def test_more_places_than_six_are_kept():
    frame = log(7, 60, entities=1).assign(x=np.random.default_rng(7).normal(0, 1, 60))
    found = [MEASURES["10min"].predict(frame, show=NAMES, engine=each) for each in ENGINES]
    assert shown(found[0]) == shown(found[1])
    assert found[0].shown["known"].tolist() == [Fraction(repr(x)) for x in frame["x"].tolist()]


FUNCTIONS = rulelang.parse(
    """input a : number(4). input b : number(2).
    value root = sqrt(a / b).  value ln = log(a).  value power = if b < 40 then exp(b) else 0.
    value rest = mod(a, b).    value near : number(1) = a / b.     value half : number(3) = a.
    value exact : number(0) = sqrt(a).  value large : number(2) = a * a / (a + 0.5)."""
)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("digits", [2, 5, 9, 16])
def test_functions_are_rounded_half_to_even(engine, digits):
    random, wide = Random(digits), Context(prec=90, rounding=ROUND_HALF_EVEN)
    a = [Decimal(random.randint(-(10**digits) // 9, 10**digits)).scaleb(-4) for _ in range(150)]
    a += [Decimal("2.25"), Decimal("6.25"), Decimal(0), Decimal("0.0005"), Decimal("-0.0015")]
    b = [Decimal(random.choice([0, 200, random.randint(-999, 4500)])).scaleb(-2) for _ in a]

    def to(places, number):
        return Fraction(number.quantize(Decimal(1).scaleb(-places), context=wide))

    pairs = list(zip(a, b, strict=True))
    expected = {
        "root": [
            to(9, wide.sqrt(wide.divide(x, y))) if y and x * y >= 0 else None for x, y in pairs
        ],
        "ln": [to(9, wide.ln(x)) if x > 0 else None for x in a],
        "power": [to(9, wide.exp(y)) if y < 40 else 0 for y in b],
        "rest": [Fraction(x) % Fraction(y) if y else None for x, y in pairs],
        "near": [to(1, wide.divide(x, y)) if y else None for x, y in pairs],
        "half": [to(3, x) for x in a],
        "exact": [to(0, wide.sqrt(x)) if x >= 0 else None for x in a],
        "large": [to(2, wide.divide(wide.multiply(x, x), x + Decimal("0.5"))) for x in a],
    }
    data = {"a": list(map(str, a)), "b": list(map(str, b))}
    assert shown(FUNCTIONS.predict(data, show=list(expected), engine=engine)) == expected


@pytest.mark.parametrize("engine", ENGINES)
def test_std_and_median_of_positions_and_of_stretches(engine):
    theory = rulelang.parse(
        """input x : number(2). high :- x > 25.
        value s = std(k in -3..2: x@k).  value m = median(k in -3..2: x@k).
        value run-s = run(not high: std x).  value run-m = run(not high: median x).
        value until-m = until(high: median x).
        value left : number(0) = if high or missing(left@1) then 0 else left@1 + 1."""
    )
    x = log(3, 120)["x"]
    found = theory.predict({"x": x}, show=theory.program.outputs, engine=engine)
    runs = x.where(~(x > 25)).groupby((x > 25).cumsum())
    padded = pd.concat([x, pd.Series([np.nan] * 2)], ignore_index=True).rolling(6, 1)
    expected = {"s": padded.std()[2:], "m": padded.median()[2:]}
    expected |= {f"run-{f[0]}": runs.transform(f).where(~(x > 25)) for f in ("std", "median")}
    highs = np.flatnonzero(x > 25)
    nexts = [next((h for h in highs if h >= at), None) for at in range(len(x))]
    ahead = [x[at:h].dropna() if h is not None else x[:0] for at, h in enumerate(nexts)]
    expected["until-m"] = [each.median() for each in ahead]
    expected["left"] = [(len(x) - 1 if h is None else h) - at for at, h in enumerate(nexts)]
    for name, column in expected.items():
        np.testing.assert_allclose(found[name], column, 0, 1e-8, err_msg=name)


@pytest.mark.parametrize("engine", ENGINES)
def test_state_that_overflows_is_an_error_with_its_place(engine):
    theory = rulelang.parse(
        "input x : number. value n : number(0) = if missing(n@-1) then x else n@-1 * 10."
    )
    assert theory.predict({"x": [1] * 18}, engine=engine).shown["n"].tolist()[-1] == 10**17
    message = r"record `2`, position 19: `n` passes 18 digits"
    with pytest.raises(DataError, match=message):
        theory.predict({"x": [[0] * 5, [-1] * 30]}, engine=engine)
    live = theory.stream(engine=engine)
    live.feed({"x": [1] * 16})
    with pytest.raises(DataError, match="position 19"):
        live.feed({"x": [1] * 16})
    with pytest.raises(DataError, match=r"position 2: `exp\(x\)` passes 18 digits"):
        rulelang.parse("input x : number. value e = exp(x).").predict({"x": [1, 50]}, engine=engine)


def test_a_long_record_is_summed_alike_as_its_window_moves():
    check_against_peers(log(0, 3000, entities=1), "10min", "native")


def test_threads_share_the_records():
    theory = rulelang.parse(f"{HEAD} value m = max(within 1h: x) + log(abs(x)).")
    batch = rulelang.read(log(1, 210_000, entities=7), theory=theory, group="id")
    one, two = (theory.predict(batch, engine="native", threads=n)["m"] for n in (1, 2))
    np.testing.assert_array_equal(one, two)


def generated_rules(random):
    """A few values and rules that read each other, their own past, and the clock."""
    numbers, truths = ["x", "x@-1", "x@1", "(at - at@-1)", "2.5"], ["x > 20", "missing(x)"]

    def number(depth):
        if not depth:
            return random.choice(numbers)
        a, b, p = number(depth - 1), random.choice(numbers), random.choice(truths)
        span, function = random.choice(["1s", "90s", "1h"]), random.choice(AGGREGATES)
        return random.choice(
            [
                *[f"{function}(within {span}: {b} * 2 - {random.choice(numbers)})"] * 3,
                *(f"last({a})", f"last({a}, {span})", f"(if {p} then {a} else {b})"),
                *(f"mod({b}, 7.5)", f"sqrt({a})", f"log({a})", f"({a} - {b})", f"({a} / {b})"),
            ]
        )

    lines = []
    for name in ("a", "b", "c"):
        own = f"(if missing({name}@-1) then 0 else {name}@-1 / 2)"
        lines.append(f"value {name} : number({random.randrange(5)}) = {own} + {number(2)}.")
        lines.append(f"value {name}2 = {number(2)}.")
        held = random.choice([" for 61s", f", not any(within 5min: {name}3@-1)"])
        lines.append(f"{name}3 :- {number(1)} > {random.choice(numbers)}{held}.")
        numbers, truths = [*numbers, name, f"{name}@-2"], [*truths, f"{name}3"]
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RULELANG_EXAMPLES", 50)) // 12))
def test_generated_theories(seed):
    random, frame = Random(seed), log(seed, 60, entities=1)
    kind = random.choice(["time", "time(gap 1h)"])
    theory = rulelang.parse(f"input at : {kind}. input x : number. {generated_rules(random)}")
    frame.loc[45:, "x"] += 1e-8 * (seed % 2)
    frame["x"] = frame["x"].round(8)
    names = [f"{name}{suffix}" for name in "abc" for suffix in ("", "2", "3")]
    expected = shown(theory.predict(frame, show=names, engine="reference"))
    live = theory.stream(show=names, engine="native" if seed % 4 < 2 else "reference")
    parts = live.follow(frame[a:b] for a, b in pairwise([0, 1, 20, 23, 50, 52, 60]))
    assert shown(Prediction.concat(list(parts))) == expected
