import os
import shutil
import signal
import subprocess
import sys

import pytest

TABLE = "id,sequence,label\nfirst,GGAAAASSSSSSGSVVVTK,CCHHHHHHCCCCCCEEECC\nsecond,AFMQWGG,HHHHHHH\n"


@pytest.fixture
def labelled(tmp_path):
    (path := tmp_path / "data.csv").write_text(TABLE)
    return path


@pytest.fixture(scope="package")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield launched.new_context()


@pytest.fixture
def visit(browser):
    """Opens an address. The test fails if the page logs anything, or asks for anything else."""
    page, events, homes = browser.new_page(), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda each: events.append(each))
    page.on("request", lambda each: each.url.startswith(tuple(homes)) or events.append(each))

    def show(address, width=1280, ready="body[data-version]"):
        homes.append(address.partition("#")[0])
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(address)
        page.wait_for_selector(ready)
        return page

    yield show
    page.close()
    assert not events


@pytest.fixture
def serve(tmp_path):
    """Runs `rulelang view` in the test's folder. The process has its `address`."""
    pytest.importorskip("tornado")
    started = []

    def start(*arguments, given=b"", opens=False, **variables):
        command = [sys.executable, "-m", "rulelang", "view", *map(str, arguments)]
        server = subprocess.Popen(
            command + ["--no-browser"] * (not opens),
            cwd=tmp_path,
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A shell that runs tests in the background has them ignore Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(server)
        server.stdin.write(given)
        server.stdin.close()
        server.address = server.stdout.readline().decode().strip()
        assert server.address, server.stderr.read()
        return server

    yield start
    for server in started:
        with server:
            server.send_signal(signal.SIGINT)
            assert b"Traceback" not in server.stderr.read() and server.wait() == 0
