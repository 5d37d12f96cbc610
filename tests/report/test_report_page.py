"""The file that `report` writes, in headless Chromium where there is one."""

from itertools import count

import numpy as np
import pytest
from page_driving import click, lane, lines_at, lines_of_command, run

import rulelang
from rulelang.report import page as pages
from rulelang.report.page import report

FLAGSHIP = rulelang.load("chou_fasman")
MARKUP = "</script><script>document.title='run'</script><img src=x onerror=alert(1)>"


@pytest.fixture
def opened(visit, tmp_path):
    numbers = count()

    def show(made, place="", **options):
        (path := tmp_path / f"{next(numbers)}.html").write_text(made.html, encoding="utf-8")
        return visit(path.as_uri() + place, **options)

    return show


def assert_shows(shown, explanation):
    """The page has the lines of `explain`, in their order, as far as it has opened them."""
    told = [step.says for step in explanation.walk() if step.says]
    rest = iter(told)
    assert shown[0] == told[0] and len(shown) >= min(len(told), 4)
    assert all(line in rest for line in shown)


def test_a_click_or_a_key_shows_that_explanation_beside_its_source(opened, labelled):
    data = rulelang.read(labelled, theory=FLAGSHIP)
    page = opened(report(FLAGSHIP, data))
    for position in (19, 11):
        click(page, position)
        assert_shows(lines_at(page, 1, position), FLAGSHIP.explain(data, "first", position))
    assert page.inner_text("#source .pointed") == "helix(output) :- helix(input), cont-helix."
    assert page.locator("#proof .line").first.bounding_box()["y"] < 600
    page.eval_on_selector("#answer", "box => box.scrollTop = 50")
    page.keyboard.press("ArrowRight")
    lines_at(page, 1, 12)
    assert page.eval_on_selector("#answer", "box => box.scrollTop") == 0
    for _ in range(4):  # past the classes' bars, to a predicate's
        page.keyboard.press("ArrowDown")
    why = page.input_value("#subject")
    assert why not in ("label", "helix", "sheet", "coil") and lane(page, why).is_visible()
    assert_shows(lines_at(page, 1, 12, why), FLAGSHIP.explain(data, "first", 12, why=why))
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("ArrowDown")
    assert_shows(lines_at(page, 2, 1, why), FLAGSHIP.explain(data, "second", 1, why=why))
    page.click("[data-places='cell:coil:helix']")
    assert "is helix" in lines_at(page, 1, 2)[0] and "coil" in page.inner_text("#question")
    assert page.locator("#left-out").is_hidden()


def test_markup_in_names_comments_and_symbols_stays_text(opened):
    text = f"""% {MARKUP} \U0001f9ec $script
    input w : symbol. class yes = "<b>". class no. feature hit = yes.
    yes :- w = "{MARKUP}"."""
    theory = rulelang.parse(text, name="<img src=x>.rules")
    data = rulelang.data.bind(
        {"id": [MARKUP] * 2, "w": [MARKUP, "<!--"], "label": ["<b>", "no"]},
        theory.program.inputs,
        theory=theory,
        group="id",
    )
    page = opened(report(theory, data, arguments=[MARKUP]), f"#places={MARKUP}&record=1")
    for place in ("#records", "#name", "#source", "#proof", "#sentence"):
        assert MARKUP in page.text_content(place)
    assert "</script>" in page.text_content(".rule") and "<img" in page.text_content("#command")
    assert page.title() == "<img src=x>: rulelang report"
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_every_record_is_listed_and_what_is_left_out_is_marked(opened, monkeypatch):
    monkeypatch.setattr(pages, "DRAWN", 300)
    monkeypatch.setattr(pages, "LABELLED", 600)
    random = np.random.default_rng(0)
    sequences = {f"r{n}": "".join(random.choice(list("AVGSKEP"), 30)) for n in range(500)}
    page = opened(report(FLAGSHIP, sequences, first=["r432"], explained=60), width=380)
    page.fill("#position", "30")
    page.press("#position", "Enter")
    assert_shows(lines_at(page, 433, 30), FLAGSHIP.explain(sequences, "r432", 30))
    assert page.inner_text("#record-432").split() == ["r432", "30", "\u25cf"]
    assert page.inner_text("#headings").split() == ["record", "length", "held"]
    assert "kept for 60 positions in 2 records" in page.inner_text("#left-out")
    page.press("#records", "End")
    assert not lines_at(page, 500, 1) and "left out" in page.inner_text("#proof")
    assert page.inner_text("#record-499").endswith("\u25cb")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_command_for_a_position_that_was_left_out_explains_that_position(visit, tmp_path):
    (theory := tmp_path / "a b.rules").write_text(
        "input at : time. input x : number. class hot = 1. class fine = 0.\n"
        "const limit = 1. hot :- x > limit."
    )
    rows = "".join(f"{5000 - n},{n % 7},{int(n % 7 > 5 or n == 3)}\n" for n in range(5000))
    (data := tmp_path / "log.csv").write_text("at,the x,label\n" + rows)
    options = "--set", "limit=5", "--column", "x=the x", "--explain", 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "DRAWN", 100)
        assert run("report", theory, data, *options, "-o", tmp_path / "r.html").exit_code == 0
    page = visit((tmp_path / "r.html").as_uri() + "#record=1&position=4997&show=4950-5000")
    assert not lines_at(page, 1, 4997) and "wrong" in page.inner_text("#question")
    assert "x > limit: 3 <= 5, 2 too low" in lines_of_command(page)
    page.wait_for_selector("canvas[aria-label=x][aria-description*='left out of this file']")


def test_a_wrong_label_is_never_rounded_away(opened):
    theory = rulelang.parse("input s : dna. class a = A. class b = B. a :- A.")
    data = {"sequence": ["A" * 3000, "A"], "label": ["B" + "A" * 2999, "A"]}
    page = opened(report(theory, data, explained=0))
    assert page.inner_text("#record-0").split()[1:3] == ["1", "99.9%"]
    assert page.inner_text("#record-1").split()[1:3] == ["0", "100%"]


def test_an_anchor_an_empty_record_no_class_and_no_path(opened):
    theory = rulelang.parse("input s : dna. anchor 2. class y. class n. y :- C.")
    page = opened(report(theory, ["ACG"]))
    click(page, 3)
    assert_shows(lines_at(page, 1, 2), theory.explain("ACG"))
    theory, data = rulelang.parse("input x : number. value v = 1 / x."), {"x": [2, 0, None]}
    click(opened(report(theory, data)), 2, "v")
    assert_shows(lines_at(page, 1, 2, "v"), theory.explain(data, position=2))
    theory = rulelang.parse(
        "input r : protein. class a = A. class b = B. part core : b.\n"
        "record --> a+, turn, a. turn --> core{2}, earn(-1). a :- not W. strength core = L."
    )
    click(opened(report(theory, ["GLLG", "WWWW", ""])), 2, "parts")
    assert "+1  turn 2-3" in lines_at(page, 1, 2) and lane(page, "probabilities").is_visible()
    page.click("#record-1")
    assert "no path starts" in lines_at(page, 2, 1)[1]
    assert "fits 1 record" in page.inner_text("#left-out")
    page.click("#record-2")
    assert not lines_at(page, 3, 1) and "empty" in page.inner_text("#proof")


def test_a_named_record_is_explained_in_full_or_else_that_is_said(monkeypatch):
    monkeypatch.setattr(pages, "EXPLAINED", 5)
    monkeypatch.setattr(pages, "_STEPS", 5)
    monkeypatch.setattr(pages, "NAMED", 40)
    data = {"a": "AGS" * 20, "b": "AGS" * 10}
    assert report(FLAGSHIP, data, first=["b"]).left_out[0].endswith("30 positions in 1 record.")
    notes = report(FLAGSHIP, data, first=["a"]).left_out
    assert "Record a is explained at 40 of its 60 positions." in notes


def test_the_command_never_writes_over_its_input(labelled):
    table = labelled.read_text()
    assert run("report", "chou_fasman", labelled, "-o", labelled).exit_code == 2
    page = labelled.with_suffix(".html")
    result = run("report", "chou_fasman", labelled, "-o", page, "--record", "frist")
    assert "did you mean `first`" in result.stderr and not page.exists()
    assert run("report", "chou_fasman", labelled, "-o", page).exit_code == 0
    assert labelled.read_text() == table and "Confusion matrix" in page.read_text()
