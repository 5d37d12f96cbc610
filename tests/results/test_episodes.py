"""Episodes and the scores of events, against a plain walk over each entity's rows."""

import json
import statistics
from datetime import datetime, timedelta, timezone
from itertools import groupby, pairwise

import numpy as np
import pytest
from click.testing import CliRunner

import rulelang
from rulelang import RulelangError
from rulelang.cli import main
from rulelang.results.scoring import Scorer
from rulelang.results.scoring.measures import measure_for

RULES = """
input at : time(gap 1h).
input x  : number.
class high = H.  class low = L.  class calm = C.  default calm.
high :- x > 6.
low  :- x < 2.
"""
START, GAP = datetime(2026, 3, 1), timedelta(hours=1)
NAMES = {"H": "high", "L": "low", "C": "calm"}


def log(seed, rows=300, entities=4):
    """In order of time, with ties and gaps, and readings and labels that come in runs."""
    random, now, last, found = np.random.default_rng(seed), START, {}, []
    for _ in range(rows):
        now += timedelta(minutes=int(random.choice([0, 1, 5, 70], p=[0.1, 0.5, 0.37, 0.03])))
        unit = f"u{random.integers(entities)}"
        x, label = last.get(unit, (4, "C"))
        x = int(random.integers(10)) if random.random() < 0.4 else x
        label = str(random.choice([*"HLCC?"])) if random.random() < 0.25 else label
        last[unit] = x, label
        found.append({"at": now.isoformat(), "unit": unit, "x": x, "label": label})
    return found


def said(row):
    return "high" if row["x"] > 6 else "low" if row["x"] < 2 else "calm"


def stretches(rows):
    """Each entity's rows in order of time, cut at gaps, and whether each piece is its last."""
    for unit in {row["unit"] for row in rows}:
        own = [r | {"at": datetime.fromisoformat(r["at"])} for r in rows if r["unit"] == unit]
        own.sort(key=lambda row: row["at"])
        cuts = [n for n in range(1, len(own)) if own[n]["at"] - own[n - 1]["at"] > GAP]
        yield from ((own[a:b], b == len(own)) for a, b in pairwise([0, *cuts, len(own)]))


def runs(rows, key):
    return [(name, list(run)) for name, run in groupby(rows, key)]


def episodes_of(rows):
    return sorted(
        (
            run[0]["unit"],
            name,
            a := run[0]["at"],
            b := run[-1]["at"],
            b - a,
            ends and run[-1] is own[-1],
        )
        for own, ends in stretches(rows)
        for name, run in runs(own, said)
        if name != "calm"
    )


def read(theory, rows):
    return rulelang.read(rows, theory=theory, group="unit")


@pytest.mark.parametrize("seed", range(4))
def test_the_episodes_of_shuffled_rows(seed):
    theory, rows = rulelang.parse(RULES), log(seed)
    rows = [rows[at] for at in np.random.default_rng(seed).permutation(len(rows))]
    assert sorted(theory.predict(read(theory, rows)).episodes()) == episodes_of(rows)


@pytest.mark.parametrize("more", ["", "calm :- x@2 > 100."])
@pytest.mark.parametrize("seed", range(3))
def test_a_stream_gives_them_however_it_is_cut_and_restored(tmp_path, seed, more):
    theory, rows, found = rulelang.parse(RULES + more), log(seed), []
    cuts = sorted(np.random.default_rng(seed).integers(len(rows), size=25).tolist())
    for start, stop in pairwise([0, *cuts, len(rows)]):
        live = theory.stream(group="unit", state=tmp_path / "s", episodes=True)
        live.feed(rows[start:stop])
        found += [each for each in live.episodes() if not each.ongoing]
        live.save()
    live.end()
    assert sorted(found + live.episodes()) == episodes_of(rows)
    assert live.episodes() == []


def test_a_stream_tells_of_an_episode_while_it_goes_on():
    live = rulelang.parse(RULES).stream(episodes=["high"])
    live.feed({"at": ["2026-03-01T10:00+02:00", "2026-03-01T10:05+02:00"], "x": [9, 9]})
    start = datetime(2026, 3, 1, 10, tzinfo=timezone(timedelta(hours=2)))
    (episode,) = live.episodes()
    assert episode == ("1", "high", start, start + (d := timedelta(minutes=5)), d, True)
    assert episode.start.utcoffset() == timedelta(hours=2)


def test_without_time_an_episode_is_in_positions():
    result = rulelang.parse("input x : number. up :- x > 0.").predict([0, 1, 1, 0, 1])
    assert result.episodes() == [("1", "up", 2, 3, 2, False), ("1", "up", 5, 5, 1, True)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.rules").write_text(RULES)

    def run(command, rows, *options, code=0):
        lines = [rows[0], *(map(str, row.values()) for row in rows)]
        (tmp_path / "log.csv").write_text("".join(",".join(each) + "\n" for each in lines))
        data = ["--on"] * (command == "score") + ["log.csv", "--group", "unit"]
        result = CliRunner().invoke(main, [command, "t.rules", *data, *options])
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    return run


def listed(text):
    return [
        (
            *(each[key] for key in ("record", "name")),
            *(datetime.fromisoformat(each[key]) for key in ("start", "end")),
            timedelta(seconds=each["duration"]),
            each["ongoing"],
        )
        for each in map(json.loads, text.splitlines())
    ]


def test_the_command_lists_them_and_a_restart_loses_none(run):
    rows, options = log(0), ["--episodes", "-f", "jsonl"]
    whole = listed(run("eval", rows, *options))
    assert sorted(whole) == episodes_of(rows)
    parts = [
        run("eval", rows[a:b], *options, "--state", "s") for a, b in pairwise([0, 7, 150, 300])
    ]
    assert listed("".join(parts)) == [each for each in whole if not each[-1]]


def test_a_state_takes_files_that_are_newest_first_but_not_one_that_goes_back(run):
    rows = list({(row["unit"], row["at"]): row for row in log(1)}.values())
    options = ["--episodes", "-f", "jsonl", "--state", "s"]
    parts = [run("eval", part[::-1], *options) for part in (rows[:100], rows[100:])]
    assert sorted(listed("".join(parts))) == [e for e in episodes_of(rows) if not e[-1]]
    assert "is earlier than the time before it" in run("eval", rows[:9], *options, code=2)


def test_a_state_without_episodes_cannot_give_their_starts(run):
    run("eval", log(0)[:50], "--state", "s")
    error = run("eval", log(0)[50:], "--state", "s", "--episodes", code=2)
    assert "saved without the episodes of `high`" in error


def event_counts(rows, name):
    delays, events, false, watched = [], 0, 0, timedelta()
    for own, _ in stretches(rows):
        watched += sum(
            (b["at"] - a["at"] for a, b in pairwise(own) if b["label"] != "?"), timedelta()
        )
        for observed, event in runs(own, lambda row: NAMES.get(row["label"])):
            if observed == name:
                events += 1
                hits = [row["at"] - event[0]["at"] for row in event if said(row) == name]
                delays += [each.total_seconds() for each in hits[:1]]
        for given, episode in runs(own, lambda row: row["label"] != "?" and said(row)):
            false += given == name and all(NAMES[row["label"]] != name for row in episode)
    rate = pytest.approx(false / (watched / timedelta(days=1)))
    return [events, len(delays), false, rate, statistics.median(delays)]


@pytest.mark.parametrize("seed", range(3))
def test_events_found_false_episodes_a_day_and_the_delay(run, seed):
    rows = log(seed)
    (score,) = json.loads(run("score", rows, "--json"))
    assert list(score["events"]) == ["high", "low"]
    for name, counts in score["events"].items():
        assert list(counts.values())[:5] == event_counts(rows, name)


@pytest.mark.parametrize("size", [1, 7, 100])
def test_the_score_is_the_same_in_pieces_and_is_what_training_maximises(size):
    theory = rulelang.parse(RULES.replace("(gap 1h)", ""))
    result, scorer = theory.predict(read(theory, log(5))), Scorer(theory.program)
    for piece in result.pieces(size):
        scorer.add(piece)
    assert scorer.result().events == result.score().events
    observed = rulelang.data.observed(result.batch, theory.program)
    figure = measure_for(theory.program, "events").of_labels(result.codes, observed, result.offsets)
    assert figure == result.score().figure("events") > 0


def test_the_event_score_is_won_by_no_constant_and_falls_with_delay_and_false_episodes():
    theory = rulelang.parse(
        "input x : number. class on = 1. class off = 0. default off. on :- x > 0."
    )
    observed = np.array([1] * 45 + [0] * 5 + [1] * 50)

    def figure(*rows):
        codes = np.where(np.isin(np.arange(100), rows), 0, 1).astype(np.uint8)
        return measure_for(theory.program, "events").of_labels(codes, observed, [0, 100])

    assert (figure(), figure(*range(45, 50))) == (0, 1) and figure(*range(100)) < 0.1
    assert figure(47, 48, 49) == pytest.approx(0.75)
    assert figure(*range(45, 52)) > figure(*range(45, 50), 10, 11) > figure(*range(45, 50), 10, 20)


def test_training_for_events_beats_a_rule_that_cries_wolf():
    random = np.random.default_rng(0)
    label = (np.arange(3000) % 100 >= 85).astype(int)
    rows = {"x": (label * 2 + random.normal(0, 0.5, 3000)).round(2), "label": label}
    theory = rulelang.parse(
        "input x : number. class on = 1. class off = 0. default off. on :- x > 0.5."
    )
    train, test = (
        {name: cells[part] for name, cells in rows.items()} for part in np.s_[:2000, 2000:]
    )
    model = theory.refine(train, maximise="events", members=1, epochs=8, threads=1)
    before, after = (each.predict(test).score().events["on"] for each in (theory, model))
    assert after.found == 10 and after.false_episodes < before.false_episodes / 10
    assert "event score" in model.summary()


def test_a_sequence_has_no_events():
    with pytest.raises(RulelangError, match="only in a log"):
        measure_for(rulelang.load("chou_fasman").program, "events")
