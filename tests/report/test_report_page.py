"""The report, in headless Chromium where there is one, and `eval --plot`."""

import re
import shutil
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

import rulelang
from rulelang.cli import main
from rulelang.explain.mapped_theory import mapped_theory
from rulelang.report import record_data, tracks
from rulelang.report.page import report

FLAGSHIP = rulelang.load("chou_fasman")
TABLE = "id,sequence,label\nfirst,GGAAAASSSSSSGSVVVTK,CCHHHHHHCCCCCCEEECC\nsecond,AFMQWGG,HHHHHHH\n"
MARKUP = "</script><script>document.title='run'</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report. The test fails if the page logs anything, or asks for anything but itself."""
    page, events, path = browser.new_page(), [], tmp_path / "page.html"
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda each: events.append(each))
    page.on("request", lambda each: each.url == path.as_uri() or events.append(each))

    def show(made, width=1280):
        path.write_text(made.html, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-record]")
        return page

    yield show
    page.close()
    assert not events


@pytest.fixture
def labelled(tmp_path):
    (path := tmp_path / "data.csv").write_text(TABLE)
    return path


def click(page, position, y=45):
    canvas = page.locator("#tracks")
    margin, cell = (int(canvas.get_attribute(f"data-{key}")) for key in ("margin", "cell"))
    scrolled = page.eval_on_selector("#strip", "strip => strip.scrollLeft")
    canvas.click(position={"x": margin + (position - 0.5) * cell - scrolled, "y": y})


def choose(page, name, number):
    page.locator("#records button", has_text=name).click()
    page.wait_for_selector(f"body[data-record='{number}']")


def assert_shows(page, explanation):
    """The page has the lines of `explain`, in their order, as far as it has opened them."""
    shown = page.locator("#proof .line > span:last-child").all_text_contents()
    shown = [re.sub(r" \S+:\d+$", "", line) for line in shown]
    told = [re.sub(r" \S+:\d+$", "", step.says) for step in explanation.walk() if step.says]
    rest = iter(told)
    assert shown[0] == told[0] and len(shown) >= min(len(told), 4)
    assert all(line in rest for line in shown)


def test_a_click_shows_that_positions_explanation_beside_its_source(opened, labelled):
    data = rulelang.read(labelled, theory=FLAGSHIP)
    page = opened(report(FLAGSHIP, data))
    for position in (1, 11, 15, 19):
        click(page, position)
        assert_shows(page, FLAGSHIP.explain(data, "first", position))
    click(page, 11)
    assert "helix since position 2" in page.inner_text("#proof")
    assert page.inner_text("#source .pointed") == "helix(output) :- helix(input), cont-helix."
    page.press("#strip", "ArrowRight")
    assert page.inner_text("#question") == "Why, at position 12 (observed: coil)"
    click(page, 3, y=page.locator("#tracks").bounding_box()["height"] - 7)
    assert_shows(page, FLAGSHIP.explain(data, "first", 3, why="coil"))
    choose(page, "second", 2)
    assert_shows(page, FLAGSHIP.explain(data, "second", 1))
    assert page.inner_text(".scores").count(f"{FLAGSHIP.predict(data).score().accuracy:.1%}")
    assert not page.locator("#left-out").count()


def test_markup_in_names_comments_and_symbols_stays_text(opened):
    text = f"""% {MARKUP} \U0001f9ec $script
    input w : symbol. class yes = "<b>". class no.
    yes :- w = "{MARKUP}"."""
    theory = rulelang.parse(text, name="<img src=x>.rules")
    data = rulelang.data.bind(
        {"id": [MARKUP] * 2, "w": [MARKUP, "<!--"], "label": ["<b>", "no"]},
        theory.program.inputs,
        theory=theory,
        group="id",
    )
    page = opened(report(theory, data))
    for place in ("#records", "#name", "#source", "#proof"):
        assert MARKUP in page.text_content(place)
    assert "</script>" in page.text_content(".rule")
    assert page.inner_text("#source .pointed").strip().startswith("yes :-")
    assert page.title() == "<img src=x>: rulelang report"
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_thousands_of_records_are_listed_and_what_is_left_out_is_said(opened):
    random = np.random.default_rng(0)
    sequences = {f"r{n}": "".join(random.choice(list("AVGSKEP"), 30)) for n in range(5000)}
    made = report(FLAGSHIP, sequences, first=["r4321"], explained=60)
    page = opened(made, width=380)
    assert page.inner_text("#name").strip() == "Record r4321"
    page.fill("#position", "30")
    page.press("#position", "Enter")
    click(page, 29)
    assert_shows(page, FLAGSHIP.explain(sequences, "r4321", 29))
    assert "kept for 60 positions in 2 records" in page.inner_text("#left-out")
    assert "4,800 more" in page.inner_text("#records")
    page.fill("#filter", "r4999")
    choose(page, "r4999", 5000)
    assert "--record '#5000' --position 1" in page.inner_text("#proof")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_an_anchor_an_empty_record_numbers_and_no_class(opened):
    theory = rulelang.parse("input s : dna. anchor 2. class y. class n. y :- C.")
    page = opened(report(theory, ["ACG"]))
    click(page, 3)
    assert_shows(page, theory.explain("ACG"))
    assert "empty" in opened(report(FLAGSHIP, {"a": "", "b": "AA"})).inner_text("#proof")
    theory, data = rulelang.parse("input x : number. value v = 1 / x."), {"x": [2, 0, None]}
    page = opened(report(theory, data))
    click(page, 2)
    assert_shows(page, theory.explain(data, position=2))


def test_a_model_has_its_curve_and_its_changes(opened, labelled):
    data = rulelang.read(labelled, theory=FLAGSHIP)
    model = FLAGSHIP.refine(data, epochs=3, members=1, threads=1)
    page = opened(report(model, data))
    click(page, 5)
    label = model.program.classes[model.predict(data).codes[4]].name
    assert page.inner_text("#proof").startswith(f"the model's label at 5 is {label}")
    assert len(page.get_attribute("#curve polyline", "points").split()) == 3
    assert page.locator(".heat span").count() == len(model.rule_weights())


def test_a_long_record_is_shown_in_part(monkeypatch):
    monkeypatch.setattr(record_data, "LONGEST", 50)
    made = report(FLAGSHIP, "AGS" * 100, explained=5)
    assert "Sequences and labels are shown for 50 positions in 1 record." in made.left_out


def test_curves_are_the_numbers_that_rules_compare():
    text = "input x : number. const c = 2. p :- x / 4 > 1, c >= x / 4, any(k in 0..1: x@k > 0)."
    theory = rulelang.parse(text)
    (curve,) = tracks.curves_of(mapped := mapped_theory(theory), [])
    assert (curve.title, curve.limits) == ("x / 4", [(">", 1), ("<=", 2)])
    batch = rulelang.data.bind({"x": [6, None]}, theory.program.inputs)
    drawn = tracks.tracks_of(mapped, batch, [curve], ["p"], "auto")
    np.testing.assert_equal(drawn, ([[1.5, np.nan]], [[True, False]]))


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
SIGHTS = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def closest(colours, sight):
    rgb = np.array([list(bytes.fromhex(each[1:])) for each in colours]) / 255
    seen = np.clip(rgb**2.2 @ np.transpose(SIGHTS[sight]), 0, 1) ** (1 / 2.2)
    return min(np.linalg.norm(a - b) for a, b in combinations(seen, 2))


@pytest.mark.parametrize("sight", SIGHTS)
def test_the_first_classes_stay_apart_for_colour_blind_readers(sight):
    assert closest(tracks.class_colours(mapped_theory(FLAGSHIP)), sight) > 0.4
    assert closest(["#C86400", "#649600"], "deuteranopia") < 0.4, "orange and green must fail"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_the_command_never_writes_over_its_input(labelled):
    assert run("report", "chou_fasman", labelled, "-o", labelled).exit_code == 2
    page = labelled.with_suffix(".html")
    result = run("report", "chou_fasman", labelled, "-o", page, "--record", "frist")
    assert "did you mean `first`" in result.stderr and not page.exists()
    assert run("report", "chou_fasman", labelled, "-o", page).exit_code == 0
    assert labelled.read_text() == TABLE and "Confusion matrix" in page.read_text()


def test_a_plot(labelled):
    pytest.importorskip("matplotlib")
    labelled.write_text(TABLE.replace("first", "<a>$x^$"))
    svg, png = labelled.with_suffix(".svg"), labelled.with_suffix(".png")
    assert run("eval", "chou_fasman", labelled, "--record", 1, "--plot", svg).exit_code == 0
    texts = [each.text for each in ElementTree.parse(svg).iter() if each.tag.endswith("text")]
    assert {"Record <a>$x^$, by chou_fasman", "observed", "predicted", "sheet"} <= set(texts)
    assert "sum(k in 0..5: helix-former(amino-acid@k)) > 4" in texts
    assert "GGAAAASSSSSSGSVVVTK" in "".join(texts)
    long = ["--sequence", "AAAASGVVVK" * 1000, "--show", "helix,strength(sheet)"]
    assert run("eval", "chou_fasman", *long, "--range", "5-9000", "--plot", png).exit_code == 0
    assert png.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--plot x.gif --record 1", "must end in .svg, .png or .pdf"),
        ("--plot x.svg", "say which record"),
        ("--plot x.svg --record 1 --range 5-99", "its positions are 1 to 19"),
        ("--plot x.svg --record 1 --range 9-5", "give the lower position first"),
        ("--plot x.svg --record 1 --range 9", "write FROM-TO"),
        ("--plot x.svg --record 1 -o y.tsv", "--plot only draws"),
        ("--record 1", "go with --plot"),
    ],
)
def test_a_bad_plot_leaves_no_file(labelled, monkeypatch, options, message):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(labelled.parent)
    result = run("eval", "chou_fasman", labelled, *options.split())
    assert result.exit_code == 2 and message in result.stderr
    assert list(labelled.parent.iterdir()) == [labelled]


def test_the_anchor_and_the_source_stay_in_view_when_the_page_narrows(opened):
    page = opened(report(rulelang.load("splice"), ["ACGTTGCA" * 8] * 2, explained=1))
    assert "Explanations are kept for 1 record." in page.inner_text("#left-out")
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_selector("#tracks[data-margin='84']")
    assert page.eval_on_selector("#strip", "strip => strip.scrollLeft") > 0
    assert page.eval_on_selector("#source", "box => box.scrollWidth <= box.clientWidth")


def test_a_grammar_s_path_and_a_record_that_none_fits(opened):
    theory = rulelang.parse(
        "input r : protein. class a = A. class b = B. part core : b.\n"
        "record --> a+, turn, a. turn --> core{2}, earn(-1). a :- not W. strength core = L."
    )
    page = opened(report(theory, ["GLLG", "WWWW", ""]))
    click(page, 2)
    assert "+1 turn 2-3" in " ".join(page.inner_text("#proof").split())
    choose(page, "2", 2)
    assert "no path starts" in page.inner_text("#proof")
    assert "fits 1 record" in page.inner_text("#left-out")
