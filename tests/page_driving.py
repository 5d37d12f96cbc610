"""Using the page of `view` and `report` as a person does."""

import json
import shlex

from click.testing import CliRunner

from rulelang.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def lane(page, title):
    return page.get_by_label(title, exact=True).and_(page.locator("canvas"))


def point(page, position, y=8):
    page.wait_for_selector("#strip[data-drawn^=labels]")
    view = page.eval_on_selector("#strip", "strip => ({...strip.dataset})")
    x = float(view["left"]) + (position - 0.5 - float(view["first"])) * float(view["scale"])
    return {"x": x, "y": y}


def click(page, position, title="predicted", y=8):
    lane(page, title).click(position=point(page, position, y))


def lines_at(page, record, position, subject="label"):
    """The explanation's lines, once they are of that place."""
    page.wait_for_selector(f"#proof[data-of='{record} {position} {subject}']")
    return page.locator("#proof .says").all_text_contents()


def lines_of(steps):
    return [
        line
        for step in steps
        for line in [step["says"]] * bool(step["says"]) + lines_of(step.get("because", ()))
    ]


def lines_of_command(page):
    """What the command under the explanation prints."""
    program, *arguments = shlex.split(page.text_content("#command"))
    result = run(*arguments, "--json")
    assert (program, result.exit_code) == ("rulelang", 0), result.stderr
    return lines_of(json.loads(result.stdout)["steps"])
