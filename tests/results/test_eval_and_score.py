import bz2
import gzip
import json
import lzma
import os
import signal
import subprocess
import sys
import threading
import weakref
from io import StringIO

import pytest
from results_support import run

from rulelang.api import local_data
from rulelang.cli import COMMANDS
from rulelang.cli.terminal import ProgressBar
from rulelang.results.writers import packing
from rulelang.runtime.threads import ahead, fork

RULES = """input s : protein.
class helix = H. class coil = C. default coil.
const least = 1.
pair :- A, A@1.
helix :- count(k in 0..1: A@k) >= least.
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.rules").write_text(RULES)
    (tmp_path / "b.rules").write_text(RULES.replace("least = 1", "least = 2"))
    (tmp_path / "other.rules").write_text(RULES.replace("s :", "residue :").replace("helix", "h"))
    (tmp_path / "data.csv").write_text("id,seq,label\nx,GGAAGG,CCHHCC\ny,AGA,HCC\n")
    (tmp_path / "plain.fa").write_text(">p first\nGAAG\n")
    return tmp_path


@pytest.fixture
def start():
    """Starts the command as a process, and ends it with the test."""
    started = []

    def begin(*arguments, **streams):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
        process = subprocess.Popen([sys.executable, "-m", "rulelang", *arguments], **pipes)
        started.append((process, threading.Timer(60, process.kill)))
        started[-1][1].start()
        return process

    yield begin
    for process, timer in started:
        timer.cancel()
        with process:
            process.kill()


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_every_help_has_an_example(command):
    assert "rulelang " in run(*command, "--help").stdout.partition("Example")[2]


def test_version():
    assert run("--version").stdout.startswith("rulelang 0.")


def test_the_text_view_is_followed_by_the_score():
    text = run("eval", "a.rules", "data.csv").stdout
    assert text.startswith(">x\ns         GGAAGG  1-6\nobserved  CCHHCC\nlabel     CHHHCC\n")
    assert "\n\naccuracy  66.7%  6 of 9 positions\n" in text
    assert "accuracy" not in run("eval", "a.rules", "plain.fa").stdout
    assert "accuracy" not in run("eval", "a.rules", "data.csv", "--format", "tsv").stdout


def test_set_show_and_where():
    assert run("eval", "a.rules", "plain.fa", "-f", "fasta", "--set", "least=2").stdout == (
        ">p first\nCHCC\n"
    )
    assert run("eval", "a.rules", "plain.fa", "-f", "csv", "--where", "pair").stdout == (
        "record,position,s,label\np,2,A,H\n"
    )
    text = run("eval", "a.rules", "-", "-f", "tsv", "--show", "pair,helix", input=">q\nAA\n").stdout
    assert text.splitlines()[:2] == ["record\tposition\ts\tlabel\tpair\thelix", "q\t1\tA\tH\t1\t1"]


def test_the_suffix_picks_the_format_and_compression(folder):
    assert run("eval", "a.rules", "plain.fa", "-o", "out.fa.gz").stdout == ""
    assert gzip.decompress((folder / "out.fa.gz").read_bytes()) == b">p first\nHHHC\n"
    run("eval", "a.rules", "data.csv", "-f", "table", "-o", "out.tsv")
    assert (folder / "out.tsv").read_text().splitlines()[1] == "x\tGGAAGG\tCCHHCC\tCHHHCC"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evl", "did you mean `eval`?"),
        ("eval a.rules", "give DATA"),
        ("eval a.rules none.fa", "none.fa: no such file"),
        ("eval a.rules plain.fa --show pear", "did you mean `pair`?"),
        ("eval a.rules plain.fa --where helx", "did you mean `helix`?"),
        ("eval a.rules plain.fa --where pair -f fasta", "takes no --where"),
        ("eval a.rules plain.fa --set least", "write NAME=NUMBER"),
        ("eval a.rules plain.fa --strand both", "`dna`"),
        ("eval a.rules plain.fa --diff b.rules -f bed", "--diff lists spans"),
        ("eval a.rules plain.fa -o plain.fa", "is an input"),
        ("eval a.rules plain.fa -o a.rules -f tsv", "is an input"),
        ("eval a.rules plain.fa -o out.json", "no format writes a .json file"),
        ("eval a.rules plain.fa -o no/out.fa", "error: no/out.fa: no such file or directory"),
        ("eval a.rules plain.fa -o .", "is a directory"),
        ("eval none.rules plain.fa --watch", "none.rules"),
        ("score a.rules", "after --on"),
        ("score a.rules --on data.csv plain.fa", "plain.fa has no observed labels"),
    ],
)
def test_bad_use_is_a_clear_error(arguments, message):
    result = run(*arguments.split(), code=2)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    "line",
    [
        "eval outer.rules plain.fa -f tsv -o a.rules",
        "eval b.rules plain.fa --diff outer.rules -f tsv -o a.rules",
        "eval a.rules plain.fa --labels labels.fa -o labels.fa",
        "report outer.rules plain.fa -o a.rules",
        "test outer.rules --junit a.rules",
        "test a.rules --on plain.fa --junit plain.fa",
        "refine a.rules plain.fa --labels labels.safetensors -o labels.safetensors",
        "refine a.rules plain.fa --keep-structure --overwrite -o plain.fa",
        "segments counts amino_acids plain.fa --spans-from outer.rules -f tsv -o a.rules",
    ],
)
def test_no_command_replaces_a_file_that_it_reads(folder, line):
    (folder / "outer.rules").write_text('include "a.rules".')
    for name in ("labels.fa", "labels.safetensors"):
        (folder / name).write_text(">p\nCC\n")
    before = (target := folder / line.split()[-1]).read_bytes()
    assert "is an input" in run(*line.split(), code=2).stderr
    assert target.read_bytes() == before


def test_a_theory_error_has_one_prefix(folder):
    (folder / "a.rules").write_text(RULES + "helix :- pear.")
    assert run("eval", "a.rules", "plain.fa", code=2).stderr.count("error:") == 1


def test_a_failed_run_leaves_the_output_as_it_was(folder):
    (folder / "out.txt").write_text("precious")
    (folder / "bad.csv").write_text("id,seq,label\nx,AA,HZ\n")
    before = set(folder.iterdir())
    run("eval", "a.rules", "data.csv", "bad.csv", "-o", "out.txt", code=2)
    assert ((folder / "out.txt").read_text(), set(folder.iterdir())) == ("precious", before)


def test_threads_change_nothing(monkeypatch):
    alone = run("eval", "a.rules", "data.csv", "plain.fa").stdout
    scoring = ["score", "a.rules", "other.rules", "--on", "data.csv", "--threads", "2"]
    score = run(*scoring).stdout
    monkeypatch.setattr(local_data, "_LARGE", 0)
    for threads in "23":
        assert run("eval", "a.rules", "data.csv", "plain.fa", "--threads", threads).stdout == alone
    assert run(*scoring).stdout == score
    assert "no such file" in run("eval", "a.rules", "data.csv", "none.fa", code=2).stderr


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_files_are_the_same_on_any_number_of_threads(folder, monkeypatch, module):
    monkeypatch.setattr(local_data, "_LARGE", 0)
    monkeypatch.setattr(packing, "_PIECE", 10_000)
    suffix = {gzip: "gz", bz2: "bz2", lzma: "xz"}[module]
    text = b"".join(b">%d\nGAAG%s\n" % (n, b"W" * (n % 9)) for n in range(8000))
    (folder / "in").write_bytes(packed := module.compress(text))
    for threads in "13":
        run("eval", "a.rules", "in", "-o", f"{threads}.fa.{suffix}", "--threads", threads)
    written = (folder / f"1.fa.{suffix}").read_bytes()
    assert written == (folder / f"3.fa.{suffix}").read_bytes()
    assert module.decompress(written).decode() == run("eval", "a.rules", "in", "-ffasta").stdout
    (folder / "in").write_bytes(packed[:-20])
    assert "cut short" in run("eval", "a.rules", "in", "--threads", "3", code=2).stderr


@pytest.mark.parametrize("second", ["b.rules", "other.rules"])
def test_several_theories_read_standard_input_once(folder, second):
    data = (folder / "data.csv").read_text()
    found = json.loads(run("score", "a.rules", second, "--on", "-", "--json", input=data).stdout)
    alone = json.loads(run("score", second, "--on", "data.csv", "--json").stdout)
    assert found[1:] == alone
    assert (found[0]["theory"], found[0]["positions"], found[0]["accuracy"]) == (
        "a.rules",
        9,
        2 / 3,
    )
    assert (
        found[0]["classes"]["helix"].items() >= {"precision": 0.5, "recall": 1, "mcc": 0.5}.items()
    )


@pytest.mark.parametrize(
    ("arguments", "positions"),
    [
        ("--json a.rules --on data.csv data.csv data.csv", [27]),
        ("--json --on data.csv chou_fasman", [9]),
        ("a.rules --on data.csv b.rules --json", [9, 9]),
    ],
)
def test_on_takes_many_files(arguments, positions):
    found = json.loads(run("score", *arguments.split()).stdout)
    assert [each["positions"] for each in found] == positions


def test_a_terminal_gets_colour(start, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = os.openpty()
    start("eval", "a.rules", "plain.fa", stdout=terminal).wait()
    assert b"\x1b[35mH\x1b[33mC\x1b[0m" in os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)


def test_a_progress_bar_is_for_long_work_on_a_terminal(monkeypatch):
    def drawn(terminal, patience):
        monkeypatch.setattr(sys, "stderr", stream := StringIO())
        monkeypatch.setattr(stream, "isatty", lambda: terminal)
        monkeypatch.setattr("rulelang.cli.terminal._PATIENCE", patience)
        with ProgressBar("training", 4) as bar:
            bar.remark(2, "[loss]")
        return stream.getvalue()

    monkeypatch.setenv("TERM", "xterm")
    assert "[loss]" in drawn(True, 0)
    assert drawn(True, 1000) == drawn(False, 0) == ""


def test_side_by_side_and_errors():
    lines = run("score", "a.rules", "b.rules", "--on", "data.csv", "--errors").stdout.splitlines()
    rows = [line.split() for line in lines]
    assert rows[:3] == [
        ["a.rules", "b.rules"],
        ["positions", "9", "9"],
        ["accuracy", "66.7%", "77.8%"],
    ]
    assert ["y", "2", "3", "33.3%"] in rows
    assert ["y", "2-3", "2", "coil", "helix"] in rows


def test_diff_says_who_is_right():
    assert run("eval", "a.rules", "data.csv", "--diff", "b.rules", "-f", "csv").stdout.split() == [
        "record,start,end,a,b,observed,right",
        "x,2,2,H,C,C,b",
        "x,4,4,H,C,H,a",
        "y,1,1,H,C,H,a",
        "y,2,3,H,C,C,b",
    ]
    assert run("eval", "a.rules", "data.csv", "--diff", "b.rules").stdout.splitlines()[-4:] == [
        "the labels differ at 5 of 9 positions (55.6%)",
        "a is right        2",
        "b is right        3",
        "neither is right  0",
    ]


def test_diff_matches_classes_by_label_and_reads_a_pipe_once():
    result = run("eval", "a.rules", "-", "--diff", "other.rules", input=">a\nGAAG\n")
    assert result.stdout == "the labels agree at all 4 positions\n"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_quiet_when_the_reader_leaves(folder, start, monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    (folder / "long.fa").write_text(">a\n" + "AGV" * 8000)
    process = start("eval", "a.rules", "long.fa", "-f", "jsonl", "--engine", "reference")
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk(start):
    with open("/dev/full", "w") as full:
        process = start("eval", "a.rules", "plain.fa", stdout=full)
    assert (process.stderr.read(), process.wait()) == (b"error: no space left on device\n", 2)
    message = run("eval", "a.rules", "plain.fa", "-o", "/dev/full", code=2).stderr
    assert message == "error: /dev/full: no space left on device\n"


def test_dev_stdout_keeps_what_was_there(folder, start):
    (folder / "log").write_text("before\n")
    with open("log", "a") as log:
        start("eval", "a.rules", "plain.fa", "-f", "fasta", "-o", "/dev/stdout", stdout=log).wait()
    assert (folder / "log").read_text() == "before\n>p first\nHHHC\n"


def test_labels_come_while_the_pipe_is_open_and_ctrl_c_is_clean(start):
    process = start("eval", "a.rules", "-", "-f", "tsv", "--data-format", "fasta")
    process.stdin.write(b">a\nAGV\n")
    process.stdin.flush()
    assert [process.stdout.readline() for _ in range(3)][1:] == [b"a\t1\tA\tH\n", b"a\t2\tG\tC\n"]
    process.send_signal(signal.SIGINT)
    assert (process.stderr.read(), process.wait()) == (b"error: interrupted\n", 130)


def test_watch_follows_an_include_and_outlives_a_faulty_save(folder, start):
    def read_until(text):
        while text not in (line := process.stdout.readline().decode()):
            assert line
        return line.split()

    (folder / "main.rules").write_text('include "a.rules".')
    process = start("eval", "main.rules", "data.csv", "--watch", stderr=subprocess.STDOUT)
    assert read_until("accuracy")[1] == "66.7%"
    read_until("watching")
    (folder / "a.rules").write_text(RULES + "helix :- pear.")
    read_until("did you mean `pair`?")
    os.replace("b.rules", "a.rules")
    assert read_until("correct") == ["correct", "7", "+1"]
    assert read_until("accuracy") == ["accuracy", "77.8%", "+11.1%"]
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0


def test_a_fork_frees_what_all_have_read():
    class Block:
        pass

    one, two = fork((Block() for _ in range(3)), 2)
    first = weakref.ref(next(one))
    assert next(two) is first()
    assert first() is None
    assert len(list(two)) == len(list(one)) == 2


def test_ahead_passes_on_items_then_the_error():
    items = ahead(10 // number for number in (5, 2, 0))
    assert [next(items), next(items)] == [2, 5]
    with pytest.raises(ZeroDivisionError):
        next(items)


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_that_lands_in_a_finalizer_is_not_lost(name, code):
    script = f"""
import signal, time
from rulelang.cli import data, main
class Litter:
    def __del__(self):
        signal.raise_signal(signal.{name})
def work(**_):
    Litter()
    for _ in range(2000):
        time.sleep(0.01)
data.data.callback = work
main(["data"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == code and "Traceback" not in done.stderr


def test_a_table_that_was_written_scores_as_the_one_that_was_read(folder):
    (folder / "d.rules").write_text(RULES.replace("coil = C", 'coil = "-"'))
    (folder / "d.csv").write_text("id,seq,coil\nx,--GGAAGG,----HH--\ny,GGA,---\n")
    run("eval", "d.rules", "d.csv", "-f", "table", "-o", "out.csv")
    before, after = (run("score", "d.rules", "--on", n, "--json") for n in ("d.csv", "out.csv"))
    assert json.loads(before.stdout)[0]["accuracy"] == json.loads(after.stdout)[0]["accuracy"] < 1
    assert "'---" in (folder / "out.csv").read_text()


def test_a_table_keeps_its_decimal_mark_and_its_sentences(folder):
    (folder / "n.rules").write_text("input x : number. value half = x / 2.")
    (folder / "n.csv").write_text("t;x\n1;-3,5\n")
    assert run("eval", "n.rules", "n.csv", "-f", "table").stdout == "t;x;half\n1;-3,5;-1,75\n"
    (folder / "w.rules").write_text("input word : symbol. big :- word = A.")
    (folder / "w.conll").write_text("A O\nb O\n\nc O\n")
    run("eval", "w.rules", "w.conll", "-f", "table", "-o", "w.csv")
    assert (folder / "w.csv").read_text() == "A,O,1\nb,O,0\n\nc,O,0\n\n"


def test_check_takes_several_files_after_on():
    assert run("check", "a.rules", "--on", "data.csv", "plain.fa").stdout == (
        run("check", "a.rules", "--on", "data.csv", "--on", "plain.fa").stdout
    )


def test_watch_waits_for_an_include_that_is_lacking(folder, start):
    (folder / "main.rules").write_text('include "later.rules".')
    process = start("eval", "main.rules", "data.csv", "--watch", stderr=subprocess.STDOUT)
    lines = iter(process.stdout.readline, b"")
    assert any(b"watching" in line for line in lines)
    os.replace("a.rules", "later.rules")
    assert any(b"accuracy" in line for line in lines)


def test_sigterm_while_records_are_drawn_ends_quietly():
    script = """
import signal
from rulelang.cli import main
from rulelang.verify.generate.planting import Planter
Planter._filled = lambda *_: signal.raise_signal(signal.SIGTERM)
main(["test", "chou_fasman"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (143, "")
