"""Interleaved records: in a file, on a pipe, in `Theory.stream`, and across a restart."""

import io
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner
from generated import batches, theories
from hypothesis import given, settings
from hypothesis import strategies as st

import rulelang
from rulelang import DataError, Prediction, RulelangError
from rulelang.api import state_file
from rulelang.cli import main
from rulelang.data import Texts, read_blocks
from rulelang.data.interleaving import rejoined, stable_order

ALARM = """
input x : number.
class alarm = 1.  class calm = 0.  default calm.
value level = mean(k in -2..0: x@k).
value total = since(pad@-1 or x < 0: sum x).
alarm :- level > 6.
alarm :- alarm@-1, x > 2.
"""
PEAK = "input x : number. peak :- x > x@-1, x > x@1."


def answers(result):
    """For each record by name, its labels and what is shown."""
    columns = {"codes": result.codes, **result.shown}
    return {
        name: {key: cells[a:b].tolist() for key, cells in columns.items() if cells is not None}
        for name, (a, b) in zip(result.names, pairwise(result.offsets.tolist()), strict=True)
        if a < b
    }


def log(rows=200, entities=7, seed=0):
    random = np.random.default_rng(seed)
    names, cells = random.integers(entities, size=rows), random.integers(-1, 10, size=rows)
    return [{"unit": f"u{n}", "x": int(x)} for n, x in zip(names, cells, strict=True)]


def as_csv(rows):
    lines = [rows[0], *(map(str, row.values()) for row in rows)]
    return "".join(",".join(cells) + "\n" for cells in lines)


def one_by_one(theory, rows, name):
    """The oracle: each entity alone, with its answers dealt back to its rows."""
    found = {}
    for unit in {row["unit"] for row in rows}:
        own = [row["x"] for row in rows if row["unit"] == unit]
        found[unit] = iter(theory.predict({"x": own}, show=[name])[name].tolist())
    return [next(found[row["unit"]]) for row in rows]


def mixed_pieces(batch, random):
    """The records' rows in a random mix, cut at random."""
    owners = random.permutation(np.repeat(np.arange(len(batch)), batch.lengths))
    index = np.argsort(stable_order(owners))
    rows = batch.regrouped(index, np.arange(batch.positions + 1))
    rows = replace(rows, headers=Texts.of(str(n + 1) for n in owners), named=True)
    cuts = [0, *sorted(random.integers(len(rows) + 1, size=random.integers(12))), len(rows)]
    return [rows.records(a, b) for a, b in pairwise(cuts)]


def check_any_mix(data, seed, engine, path):
    theory = data.draw(theories(directions=(0, 1, 1, 1, 1, -1)))
    batch = rulelang.data.bind(data.draw(batches(theory.program)), theory.program.inputs)
    show = [*theory.program.predicates, *theory.program.values]
    show = show if seed % 2 else []
    random, parts = np.random.default_rng(seed), []
    path.unlink(missing_ok=True)
    live = theory.stream(group="unit", state=path, show=show, engine=engine)
    for piece in mixed_pieces(batch, random):
        parts.append(live.feed(piece))
        if random.random() < (0.3 if engine == "reference" else 0.1):
            live.save()
            live = theory.stream(group="unit", state=path, show=show, engine=engine)
    parts.append(live.end())
    assert (live.taken, live.waiting, live.entities) == (batch.positions, 0, [])
    expected = theory.predict(batch, show=show, engine="reference")
    assert answers(Prediction.concat(parts)) == answers(expected)


@settings(max_examples=40)
@given(st.data(), st.integers(0, 999))
def test_generated_theories_agree_in_any_mix_and_after_restores(tmp_path_factory, data, seed):
    check_any_mix(data, seed, "reference", tmp_path_factory.getbasetemp() / "any.state")


@settings(max_examples=4)
@given(st.data(), st.integers(0, 999))
def test_so_they_do_in_the_native_engine(tmp_path_factory, data, seed):
    check_any_mix(data, seed, "native", tmp_path_factory.getbasetemp() / "any.state")


@pytest.mark.parametrize("engine", ["reference", "native"])
@pytest.mark.parametrize("cell", [999_999_999_999, "0.1234567891", 0.1234567891])
def test_totals_past_64_bits_and_digits_past_six_places_are_carried(tmp_path, engine, cell):
    theory = rulelang.parse("input x : number. value total = since(pad@-1 or x < 0: sum x).")
    rows = [{"unit": "ab"[n % 2], "x": cell if n > 8 else 1} for n in range(60)]
    parts = []
    for start in range(0, 60, 7):
        live = theory.stream(group="unit", state=tmp_path / "s", engine=engine)
        parts += [live.feed(rows[start : start + 3]), live.feed(rows[start + 3 : start + 7])]
        live.save()
    whole = theory.predict(rulelang.read(rows, theory=theory, group="unit"))
    assert answers(Prediction.concat(parts)) == answers(whole)


def test_a_frame_gets_its_answers_in_its_own_order():
    theory, rows = rulelang.parse(ALARM), log()
    result = theory.predict(rulelang.read(rows, theory=theory, group="unit"), show=["total"])
    assert result.names == list(dict.fromkeys(row["unit"] for row in rows))
    assert result["total"].tolist() == one_by_one(theory, rows, "total")
    assert result.codes[result.order].tolist() == [1 - x for x in one_by_one(theory, rows, "alarm")]
    frame = result.to_frame()
    assert frame[["record", "x"]].values.tolist() == [list(row.values()) for row in rows]


def test_the_estimator_takes_labels_and_gives_them_in_the_rows_order():
    pandas, estimator = pytest.importorskip("pandas"), pytest.importorskip("rulelang.estimator")
    theory, rows = rulelang.parse(ALARM), log()
    X, y = pandas.DataFrame(rows), np.array(one_by_one(theory, rows, "alarm"), int)
    fitted = estimator.RuleClassifier(theory, group="unit").fit(X, y)
    assert fitted.predict(X).tolist() == y.tolist() and fitted.score(X, y) == 1


@pytest.mark.parametrize("late", [False, True])
def test_a_long_file_is_held_only_if_a_name_comes_again(tmp_path, late):
    rows = sorted(log(2000), key=lambda row: row["unit"]) + [{"unit": "u0", "x": 1}] * late
    (path := tmp_path / "log.csv").write_text(as_csv(rows))
    theory = rulelang.parse(ALARM)
    blocks = list(read_blocks(path, theory=theory, group="unit", block_size=100))
    assert len(blocks) == 1 if late else max(block.positions for block in blocks) < 50
    result = Prediction.concat(list(theory.predict_blocks(blocks, show=["total"])))
    assert result["total"].tolist() == one_by_one(theory, rows, "total")
    assert result.names == [f"u{n}" for n in range(7)]


def test_two_files_keep_their_order_and_their_own_records(tmp_path):
    theory, logs = rulelang.parse(ALARM), [log(30), log(20, seed=1)]
    for name, rows in zip("ab", logs, strict=True):
        (tmp_path / name).write_text(as_csv(rows))
    data = rulelang.read(tmp_path / "a", tmp_path / "b", theory=theory, group="unit")
    expected = [x for rows in logs for x in one_by_one(theory, rows, "total")]
    assert theory.predict(data, show=["total"])["total"].tolist() == expected


def test_a_row_with_no_name_among_interleaved_ones_is_refused():
    text = io.StringIO("unit,x\na,1\nb,2\n,3\na,4\n")
    with pytest.raises(DataError, match=":4: column `unit` is empty"):
        rulelang.read(text, theory=rulelang.parse(ALARM), group="unit")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "alarm.rules").write_text(ALARM)
    (tmp_path / "peak.rules").write_text(PEAK)

    def run(theory, rows, *options, piped=False, code=0):
        (tmp_path / "log.csv").write_text(as_csv(rows))
        source, (reading, writing) = "log.csv", os.pipe()
        if piped:
            os.write(writing, as_csv(rows).encode())
            source = f"/dev/fd/{reading}"
        os.close(writing)
        arguments = ["eval", f"{theory}.rules", source, "--group", "unit", *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        os.close(reading)
        assert result.exit_code == code, result.stderr
        return result.stderr if code else result.stdout

    return run


@pytest.mark.parametrize("format", ["text", "tsv", "jsonl", "table", "fasta", "bed"])
def test_a_pipe_gives_what_a_file_does(run, format):
    rows = [row | {"label": int(row["x"] > 5)} for row in log()]
    assert run("alarm", rows, "-f", format, piped=True) == run("alarm", rows, "-f", format)


def test_rows_are_written_in_the_files_order(run):
    rows = log()
    alarms = one_by_one(rulelang.parse(ALARM), rows, "alarm")
    labelled = [row | {"label": int(on)} for row, on in zip(rows, alarms, strict=True)]
    assert run("alarm", rows, "-f", "table") == as_csv(labelled)
    found = run("alarm", rows, "-f", "table", "--where", "alarm")
    assert found == as_csv([row for row in labelled if row["label"]])
    places = [json.loads(line) for line in run("alarm", rows, "-f", "jsonl").splitlines()]
    units = [row["unit"] for row in rows]
    assert [(each["record"], each["position"]) for each in places] == [
        (unit, units[: at + 1].count(unit)) for at, unit in enumerate(units)
    ]


def test_a_row_that_looks_ahead_waits_only_for_its_own_entity():
    live = rulelang.parse(PEAK).stream(group="unit")
    rows = [{"unit": unit, "x": x} for unit, x in zip("aabbba", [1, 5, 1, 7, 2, 3], strict=True)]
    found = live.feed(rows[:5]).to_frame()
    assert found.values.tolist() == [["a", 1, 1, False], ["b", 1, 1, False], ["b", 2, 7, True]]
    assert (live.waiting, live.feed(rows[5])["peak"].tolist()) == (2, [True])
    assert live.end("b").places()[1].tolist() == [3] and live.entities == ["a"]
    with pytest.raises(RulelangError, match="no entity `b`"):
        live.end("b")
    live.feed(rows[2:4])
    assert live.end("b").places()[1].tolist() == [2]


def test_what_is_kept_does_not_grow_with_the_stream():
    live = rulelang.parse(ALARM + "input w : symbol. odd :- w = A, w@-1 = A.").stream(
        group="unit", show=["odd"]
    )
    for at, row in enumerate(log(400, entities=20)):
        live.feed(row | {"w": f"word{at}"})
        shelves = [each.tails.batch for each in live._fleet._store.shelves]
        assert len(shelves) <= 6 and sum(each.positions for each in shelves) <= 3 * 20 * 2
        assert sum(len(each.columns["w"].vocabulary) for each in shelves) <= 3 * 20 * 2


def test_a_refused_piece_changes_nothing():
    theory, rows = rulelang.parse(ALARM), log(40)
    live = theory.stream(group="unit", show=["total"])
    live.feed(rows[:20])
    for piece, message in [({"unit": "u1", "x": "high"}, "after row 20"), ({"x": 1}, "unit")]:
        with pytest.raises(DataError, match=message):
            live.feed(piece)
    assert live.feed(rows[20:])["total"].tolist() == one_by_one(theory, rows, "total")[20:]


@pytest.mark.parametrize(("theory", "format"), [("alarm", "tsv"), ("peak", "table")])
def test_runs_that_share_a_state_give_what_one_run_does(run, theory, format):
    rows = log()
    whole = run(theory, rows, "-f", format, "--state", "one", piped=True).splitlines()
    parts = [
        run(theory, rows[a:b], "-f", format, "--state", "many", piped=bool(a % 2))
        for a, b in pairwise([0, 1, 50, 121, 200])
    ]
    assert [line for part in parts for line in part.splitlines()[1:]] == whole[1:]
    assert len(whole) == 201 - 7 * (theory == "peak")


def test_a_failed_run_keeps_the_state_with_its_output_file(run, tmp_path):
    options = ["--state", "s", "-o", "out.tsv"]
    run("alarm", log(), *options)
    before = [(tmp_path / name).read_bytes() for name in ("s", "out.tsv")]
    (tmp_path / "first.csv").write_text(as_csv(log()))
    (tmp_path / "bad.csv").write_text("unit,x\nu1,high\n")
    assert "bad.csv:2" in run("alarm", log(), "first.csv", "bad.csv", *options, code=2)
    assert [(tmp_path / name).read_bytes() for name in ("s", "out.tsv")] == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--state", "log.csv"], "not a stream's state"),
        (["--state", "s", "-f", "bed"], "a line for each row"),
        (["--state", "s", "--show", "total"], "no state for `total`"),
        (["--state", "nowhere/s"], "no such file"),
        (["--state", "s", "-o", "s"], "one file"),
    ],
)
def test_a_state_that_cannot_serve_is_refused(run, options, message):
    run("alarm", log(), "--state", "s")
    assert message in run("alarm", log(), *options, code=2)


def test_a_state_is_tied_to_its_theorys_meaning(tmp_path):
    path = tmp_path / "s"
    live = rulelang.parse(ALARM).stream(state=path)
    live.feed([9, 9])
    live.save()
    same = rulelang.parse(f'% Pumps.\n{ALARM}  property "p": alarm => not calm.')
    assert same.stream(state=path).feed(3).labels == ["1"]
    with pytest.raises(RulelangError, match=r"another theory.*`alarm :- level > 7.`"):
        rulelang.parse(ALARM.replace("6", "7")).stream(state=path)


def test_a_state_is_tied_to_the_files_that_its_theory_reads(tmp_path):
    def stream(counts):
        rows = (f"{base} [ {count} 1 ]\n" for base, count in zip("ACGT", counts, strict=True))
        (tmp_path / "m.jaspar").write_text(">m\n" + "".join(rows))
        return rulelang.load(tmp_path / "t.rules").stream(state=tmp_path / "s")

    (tmp_path / "t.rules").write_text('input b : dna. matrix m = "m.jaspar". p :- m > 0.')
    live = stream([9, 1, 1, 1])
    live.feed("ACG")
    live.save()
    assert stream([9, 1, 1, 1]).taken == 3
    with pytest.raises(RulelangError, match=r"another theory.*`matrix m"):
        stream([1, 9, 1, 1])


@pytest.mark.parametrize("key", ["offsets", "waiting", "column x", "names.offsets", "value alarm"])
def test_a_state_whose_arrays_do_not_fit_is_refused(tmp_path, key):
    theory, path = rulelang.parse(ALARM), tmp_path / "s"
    live = theory.stream(group="unit")
    live.feed(log())
    live.save(path)
    with path.open("rb") as file, state_file.STATE.reading(file, "s") as (_, header, tensors):
        changed = {**tensors, key: tensors[key][1:]}
    path.write_bytes(state_file.STATE.dumps(header, changed))
    with pytest.raises(RulelangError, match="damaged"):
        theory.stream(group="unit", state=path)


def test_a_stopped_process_loses_no_alarm(run):
    command = [sys.executable, "-m", "rulelang", "eval", "alarm.rules", "-", "--group", "unit"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--state", "s", "-f", "csv"], **pipes) as process:
        process.stdin.write("unit,x\na,9\nb,1\n")
        process.stdin.flush()
        assert [process.stdout.readline() for _ in range(3)][1:] == ["a,1,9,1\n", "b,1,1,0\n"]
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == 128 + signal.SIGTERM
    rows = [{"unit": "b", "x": 3}, {"unit": "a", "x": 3}]
    assert run("alarm", rows, "--state", "s", "-f", "csv").split()[1:] == ["b,2,3,0", "a,2,3,1"]


def test_pieces_are_joined_by_name_past_16_bits():
    numbers = np.random.default_rng(0).integers(200_000, size=5000)
    assert stable_order(numbers).tolist() == np.argsort(numbers, kind="stable").tolist()
    pieces = rulelang.read([("AC"), ("D"), ("EF")])
    joined, index = rejoined(pieces, np.array([1, -1, 0]))
    assert (index.tolist(), joined.offsets.tolist()) == ([3, 4, 0, 1], [0, 2, 4])
