"""`rulelang view` in headless Chromium, against the real server.

`benchmarks/live_page.py` does the like in Firefox too, on the public sets.
"""

import shutil
import signal
from pathlib import Path

import pytest
from page_driving import click, lane, lines_at, lines_of_command, point, run

import rulelang

EXAMPLES = Path(__file__).parents[2] / "examples"
RUNS = """input residue : protein.
class helix = H.  class coil = C.  class sheet = E.
const least = 4.
helix :- count(k in -2..2: A@k) >= least.
"""


@pytest.fixture(autouse=True)
def _in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_as_command(page, *place):
    assert lines_at(page, *place) == lines_of_command(page) != []


def test_saves_sliders_errors_and_a_stop(serve, visit, labelled):
    (theory := Path("runs.rules")).write_text(RUNS + "oops")
    server = serve(theory, labelled.name)
    page = visit(server.address, ready="#source p.error")
    theory.write_text(RUNS)
    page.wait_for_selector("body[data-version='1']")
    click(page, 3)
    assert "is coil" in lines_at(page, 1, 3)[0] and page.inner_text("#counts") == "14 wrong"

    page.get_by_label("least", exact=True).press("ArrowLeft")
    page.wait_for_selector("body[data-version='2']")
    assert page.inner_text("#counts").split("\n") == ["12 wrong", "2 mended", "0 broken"]
    assert "53.8%+7.7%" in page.inner_text("#figures") and theory.read_text() == RUNS
    assert "is helix" in lines_at(page, 1, 3)[0] and "least=3" in page.inner_text("#command")
    assert_as_command(page, 1, 3)

    theory.write_text(RUNS + "sheet :- V or T.\n")
    page.wait_for_selector("body[data-version='3']")
    assert page.inner_text("#counts").split("\n") == ["10 wrong", "3 mended", "1 broken"]
    assert page.get_by_label("least, as a number").input_value() == "3"
    page.click("#counts .broken")
    assert_as_command(page, 1, 18)

    theory.write_text(RUNS + "sheet :- V, <img src=x>.\n")
    page.wait_for_selector("#source p.error")
    assert page.inner_text("#source div.error") == "sheet :- V, <img src=x>."
    assert "last good page" in page.inner_text("#problem") and not page.locator("img").count()
    click(page, 15)
    assert "is sheet" in lines_at(page, 1, 15)[0]

    theory.write_text(RUNS.replace("4", "1"))
    page.wait_for_selector("body[data-version='4'] .fires")
    assert page.get_by_label("least, as a number").input_value() == "1"
    assert page.locator("#problem").is_hidden()
    page.click(".fires")
    page.keyboard.press("n")
    assert_as_command(page, 2, 1, "helix")
    page.wait_for_url("**#record=2&position=1&why=helix&places=rule:helix:1*")
    page.reload()
    assert lines_at(page, 2, 1, "helix") and "2 of 2" in page.inner_text("#tour")
    page.keyboard.press("p")
    shown = lines_at(page, 1, 1, "helix")

    page.wait_for_selector("#strip[data-drawn='labels curves']")
    page.wait_for_selector(".fires")
    server.send_signal(signal.SIGINT)
    page.wait_for_selector("#problem:has-text('The server has stopped')")
    assert lines_at(page, 1, 1, "helix") == shown and "accuracy" in page.inner_text("#figures")
    click(page, 9)
    assert not lines_at(page, 1, 9) and "server stopped" in page.inner_text("#proof")


def test_a_log_has_times_values_and_false_alarms(serve, visit):
    Path("hot.rules").write_text(
        "input at : time. input temp : number. class hot = 1. class fine = 0.\n"
        "hot :- temp > 80 for 1min."
    )
    hot = {700, 701, 702, 1200, 1201}
    rows = [
        f"2026-03-02 {n // 60:02}:{n % 60:02},{85.25 if n in hot else 60},{int(700 <= n < 710)}"
        for n in reversed(range(1440))
    ]
    log = "\n".join(["at,temp,label", *rows]).encode()
    Path("log.csv").write_bytes(log)
    page = visit(serve("hot.rules", "log.csv").address)
    assert lane(page, "temp").bounding_box()["height"] >= 96 and lane(page, "at").is_visible()
    click(page, 704)  # The alarm is two pixels wide.
    assert_as_command_in_time(page, 703)
    page.click("[data-places='false:alarm:hot']")
    assert_as_command_in_time(page, 1202)
    lane(page, "temp").hover(position=point(page, 1202))
    assert "2026-03-02 20:01:00" in (tip := page.inner_text("#tip")) and "85.25" in tip


def assert_as_command_in_time(page, position):
    shown, (note, *printed) = lines_at(page, 1, position), lines_of_command(page)
    assert shown == printed and f"this one is {position} in that order" in note


def test_text_is_whole_and_can_be_searched(serve, visit):
    text = (EXAMPLES / "sentences.conll").read_text()
    Path("text.conll").write_text(text + "\nan DT B-NP\nunconstitutionality NN B-VP\n")
    page = visit(serve("chunking", "text.conll").address, width=390)
    page.fill("#filter", "Unconstitutionality")
    page.press("#filter", "Enter")
    page.wait_for_selector(".word.wrong.visited:has-text('unconstitutionality')")
    assert page.locator("#records [role=option]").count() == 1
    assert page.locator(".word:not(.key) i").all_text_contents() == ["NP", "NP", "VP", ""]
    assert_as_command(page, page.inner_text("#name").split()[1], 2)
    page.wait_for_selector(".confusion")
    page.eval_on_selector(".confusion .linked", "box => box.scrollLeft = 1000")
    assert page.locator(".confusion tbody th").first.bounding_box()["x"] > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_genome_has_its_features_on_both_strands(serve, visit):
    shutil.copy(EXAMPLES / "thr_operon.fasta", "thr.fa")
    Path("thr.bed").write_text("thr\t336\t2799\tCDS\t0\t+\nthr\t3000\t3900\tCDS\t0\t-\n")
    page = visit(serve("genes", "thr.fa", "--labels", "thr.bed").address)
    page.click("[data-places='false:feature:CDS']")
    assert_as_command(page, 1, 2801)
    page.keyboard.press("0")
    click(page, 3500, "CDS observed", y=25)
    page.wait_for_selector("#command:has-text('--position 3900 --strand minus')")
    assert "observed coding" in page.inner_text("#question")
    assert page.locator("#proof .says").all_text_contents() == lines_of_command(page)


def test_a_model_is_held_against_its_rules(serve, visit, labelled):
    theory = rulelang.parse(RUNS)
    data = rulelang.read(labelled, theory=theory)
    (model := theory.refine(data, epochs=3, members=1, threads=1)).save("m.safetensors")
    page = visit(serve("m.safetensors", labelled).address)
    click(page, 5)
    assert_as_command(page, 1, 5)
    before = f"{theory.predict(data).score().accuracy:.1%}\naccuracy before training"
    assert before in page.inner_text("#figures") and page.locator("#sliders").is_hidden()
    assert len(page.get_attribute("#curve polyline", "points").split()) == 3
    assert page.locator(".heat span").count() == len(model.rule_weights())
    verdict = lines_at(page, 1, 5)[0]
    assert run("report", "m.safetensors", labelled, "-o", "m.html").exit_code == 0
    visit(Path("m.html").absolute().as_uri() + "#record=1&position=5")
    assert lines_at(page, 1, 5)[:2] == [verdict, theory.explain(data, 1, 5).steps[0].says]
    assert before in page.inner_text("#figures")
