"""`rulelang view` in real browsers, on the public sets.

    python benchmarks/live_page.py speed
    python benchmarks/live_page.py check chromium
    python benchmarks/live_page.py check firefox --pictures FOLDER

Chromium is driven by Playwright. Firefox needs Selenium, and `geckodriver` on the PATH.
"""

import argparse
import json
import os
import random
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import rulelang

ROOT = Path(__file__).parent.parent
RULELANG = [sys.executable, "-m", "rulelang"]
WIDE, NARROW = (1280, 800), (500, 900)


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or sys.exit(f"no {names[0]}")


class Chromium:
    def __init__(self):
        from playwright.sync_api import sync_playwright

        self._playwright, self.logged = sync_playwright().start(), []
        path = program("chromium", "chromium-browser", "google-chrome")
        page = self._playwright.chromium.launch(executable_path=path).new_page()
        for event in ("console", "pageerror"):
            page.on(event, lambda each: self.logged.append(str(each)))
        self.open, self.click, self.press = page.goto, page.mouse.click, page.keyboard.press
        self.value, self.close = page.evaluate, self._playwright.stop
        self.resize = lambda w, h: page.set_viewport_size({"width": w, "height": h})
        self.picture = lambda path: page.screenshot(path=path)


class Firefox:
    def __init__(self):
        from selenium import webdriver

        options, self.logged = webdriver.FirefoxOptions(), []
        options.binary_location, options.enable_bidi = program("firefox-esr", "firefox"), True
        options.add_argument("-headless")
        driver = webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))
        driver.script.add_console_message_handler(lambda each: self.logged.append(str(each)))
        driver.script.add_javascript_error_handler(lambda each: self.logged.append(str(each)))
        self._actions = lambda: webdriver.ActionChains(driver, duration=0)
        self.open, self.close, self.picture = driver.get, driver.quit, driver.save_screenshot
        self.value = lambda text: driver.execute_script(f"return {text}")
        self.resize = lambda width, height: driver.set_window_size(width, height + 85)

    def click(self, x, y):
        actions = self._actions()
        actions.w3c_actions.pointer_action.move_to_location(int(x), int(y)).click()
        actions.perform()

    def press(self, key):
        self._actions().send_keys({"ArrowRight": "\ue014"}.get(key, key)).perform()


def until(browser, condition):
    """Waits in the page, and gives the time at which the condition held, in seconds from 1970."""
    return browser.value(
        f"new Promise(function look(done) {{ {condition} ? done(Date.now() / 1000) "
        ": setTimeout(look, 4, done) })"
    )


def there(selector):
    return f"document.querySelector({json.dumps(selector)})"


def click_on(browser, selector, across=0.5):
    browser.value(f"{there(selector)}.scrollIntoView({{block: 'nearest'}})")
    box = browser.value(f"{there(selector)}.getBoundingClientRect().toJSON()")
    browser.click(box["x"] + across * box["width"], box["y"] + box["height"] / 2)


@contextmanager
def viewing(browser, *arguments):
    command = [*RULELANG, "view", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            browser.open(server.stdout.readline().decode().strip())
            yield server
        finally:
            server.send_signal(signal.SIGINT)


def said(step):
    """The lines of a tree that `explain --json` gave."""
    return [step["says"]] * bool(step["says"]) + [
        s for e in step.get("because", ()) for s in said(e)
    ]


def explained(browser, act):
    """Does something that asks for another explanation, and holds that to the page's command."""
    before = browser.value(f"{there('#proof')}.dataset.of")
    act()
    until(browser, f"{there('#proof')}.dataset.of !== {json.dumps(before)}")
    shown = browser.value("[...document.querySelectorAll('.says')].map(each => each.textContent)")
    command = shlex.split(browser.value(f"{there('#command')}.textContent"))
    printed = subprocess.run([*RULELANG, *command[1:], "--json"], capture_output=True, check=True)
    assert shown == [s for step in json.loads(printed.stdout)["steps"] for s in said(step)], command
    return len(shown)


def check(browser, folder, pictures):
    theory, model = folder / "rules.rules", folder / "model.safetensors"
    theory.write_text(text := (ROOT / "theories/chou_fasman.rules").read_text())
    flagship = rulelang.load("chou_fasman")
    few = rulelang.read("qian-sejnowski:test", theory=flagship)
    flagship.refine(few, members=1, epochs=3, threads=1).save(model)
    cases = {
        "proteins": ([theory, "cb513"], ".confusion a"),
        "log": (["occupancy", "occupancy:test"], ".confusion tr:last-child a"),
        "text": (["chunking", "conll2000:test"], ".missed a"),
        "genome": (["genes", "ecoli"], ".missed a"),
        "model": ([model, "cb513"], "#counts .mended"),
    }
    for name, (arguments, figure) in cases.items():
        browser.resize(*WIDE)
        with viewing(browser, *arguments):
            until(browser, there(".rule a"))
            target = ".word:nth-child(9)" if name == "text" else "[aria-label=predicted]"
            lines = explained(browser, lambda at=target: click_on(browser, at, 0.6))
            lines += explained(browser, lambda at=figure: click_on(browser, at))
            if name == "proteins":
                theory.write_text(text.replace(") > 4,", ") > 5,", 1))
                until(browser, there("[data-version='2'] #counts .mended"))
                lines += explained(browser, lambda: browser.press("n"))
            for size in (WIDE, NARROW):
                browser.resize(*size)
                time.sleep(0.5)
                assert browser.value("document.documentElement.scrollWidth <= innerWidth")
                if pictures:
                    browser.picture(str(pictures / f"{name}-{size[0]}.png"))
        until(browser, f"!{there('#problem')}.hidden")
        assert not browser.logged, browser.logged
        print(f"{name}: {lines} lines equal the command's, and the console is empty", flush=True)
    browser.value("console.error('heard')")
    time.sleep(0.5)
    browser.value("0")
    assert browser.logged, "the console is not being listened to"


def cpu_of(process):
    """In seconds so far, on Linux."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def show(title, times, cpu):
    times = sorted(1000 * each for each in times)
    print(
        f"{title}: median {statistics.median(times):,.0f} ms, slowest of {len(times)} "
        f"{times[-1]:,.0f} ms; the server's CPU {1000 * cpu / len(times):,.0f} ms each",
        flush=True,
    )


def clicks(browser, server, title, selectors):
    """From the click's event to the explanation's being in the page."""
    times, began = [], cpu_of(server)
    for selector, across in selectors:
        browser.value(
            "void (window.taken = new Promise(done => addEventListener('click', click => "
            "new MutationObserver(() => done(performance.now() - click.timeStamp))"
            f".observe({there('#proof')}, {{attributeFilter: ['data-of']}}), "
            "{once: true, capture: true})))"
        )
        click_on(browser, selector, across)
        times.append(browser.value("window.taken") / 1000)
        until(browser, there("#strip[data-drawn='labels curves']"))
    show(title, times, cpu_of(server) - began)


def speed(browser, folder):
    browser.resize(*WIDE)
    theory, rng = folder / "rules.rules", random.Random(0)
    theory.write_text(text := (ROOT / "theories/chou_fasman.rules").read_text())
    with viewing(browser, theory, "cb513") as server:
        until(browser, there(".rule a"))
        places = [("[aria-label=predicted]", rng.uniform(0.15, 0.95)) for _ in range(40)]
        clicks(browser, server, "CB513, a click on a position", places)
        records = [(f"#record-{number}", 0.3) for number in range(1, 15)]
        clicks(browser, server, "CB513, a click on another record", records)
        times, cpu = [], 0
        for version in range(2, 9):
            began, spent = time.time(), cpu_of(server)
            theory.write_text(text.replace(") > 4,", f") > {4 + version / 13:.3f},", 1))
            times.append(until(browser, there(f"[data-version='{version}']")) - began)
            until(browser, there(".fires"))
            cpu += cpu_of(server) - spent
        show("CB513, a save", times, cpu)
    opened, answered, cpu, whole = [], [], 0, 0
    for _ in range(3):
        began = time.time()
        with viewing(browser, "genes", "ecoli") as server:
            opened.append(until(browser, there("#strip[data-drawn^=labels]")) - began)
            cpu += cpu_of(server)
            answered.append(until(browser, there("#proof[data-of]")) - began)
            whole += cpu_of(server)
    show("E. coli, from the command to its genes and score", opened, cpu)
    show("E. coli, to the first explanation", answered, whole)
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["speed", "check"])
    parser.add_argument("browser", nargs="?", choices=["chromium", "firefox"], default="chromium")
    parser.add_argument("--pictures", type=Path)
    given = parser.parse_args()
    driven = Firefox() if given.browser == "firefox" else Chromium()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            if given.job == "speed":
                speed(driven, Path(scratch))
            else:
                check(driven, Path(scratch), given.pictures)
    finally:
        driven.close()
