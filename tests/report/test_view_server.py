"""Who the server of `rulelang view` answers, and what it touches."""

import json
import socket
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from page_driving import run

THEORY = "input r : protein. class h = H, E. class c = C. const n = 1. h :- A + A@1 > n.\n"
SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    "Sec-WebSocket-Version": "13",
}


def request(server, path, body=None, **headers):
    connection = HTTPConnection("127.0.0.1", urlsplit(server.address).port, timeout=30)
    connection.request("GET" if body is None else "POST", path, body, headers)
    reply = connection.getresponse()
    found = reply.status, b"" if reply.status == 101 else reply.read()
    connection.close()
    return found


def ask(server, version, question):
    path = f"{urlsplit(server.address).path}ask/{version}?q={quote(json.dumps(question))}"
    return json.loads(request(server, path)[1])


def eventually(look):
    deadline = time.monotonic() + 30
    while not (found := look()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found


def test_only_its_own_address_is_answered_and_no_file_is_written(serve, tmp_path, labelled):
    (tmp_path / "t.rules").write_text(THEORY)
    (tmp_path / "secret.txt").write_text("secret")
    (tmp_path / "home").mkdir()
    before = {each: each.stat().st_mtime_ns for each in tmp_path.rglob("*")}
    places = {name: str(tmp_path / "home") for name in ("HOME", "RULELANG_CACHE", "TMPDIR")}
    server = serve("t.rules", labelled, "--engine", "native", **places)
    address = urlsplit(server.address)
    home, records = address.path, "ask/1?q=" + quote('["records"]')
    assert address.hostname == "127.0.0.1" and len(home) > 30
    if (table := Path("/proc/net/tcp")).exists():
        listening = [row.split()[1] for row in table.read_text().splitlines() if " 0A " in row]
        port = f":{address.port:04X}"
        assert [each for each in listening if each.endswith(port)] == ["0100007F" + port]

    for path, body, headers in [
        ("", None, {}),
        (records, None, {}),
        ("consts", "{}", {}),
        ("states", None, SOCKET),
    ]:
        assert request(server, home + path, body, **headers)[0] in (200, 101)
        for wrong in ("/", home[:-2] + "/", home[:-1] + "x/", "/%C3%A9/", "//"):
            assert request(server, wrong + path, body, **headers)[0] == 403
        for host in ("example.org", f"127.0.0.1.example.org:{address.port}"):
            assert request(server, home + path, body, Host=host, **headers)[0] == 403
    assert request(server, home, Host="localhost:9")[0] == 200
    assert request(server, home + "states", Origin="http://example.org", **SOCKET)[0] == 403
    for path in ("secret.txt", "t.rules", "../secret.txt", "%2e%2e/secret.txt", "static/page.css"):
        assert request(server, home + path)[0] == 404
    assert request(server, home + "ask/1?q=" + "[" * 3000)[0] == 400
    assert "error" in ask(server, 2, ["__init__"]) and ask(server, 1, ["records"]) == {}

    for consts in ('{"n": "0. include \\"secret.txt\\""}', '{"m": "1"}', "[1]", '{"n": {}}'):
        assert request(server, home + "consts", consts)[0] == 200
    request(server, home + "consts", '{"n": "0"}')
    assert ask(server, 3, ["records"])["answer"]["mended"] == [1, 1]
    assert ask(server, 3, ["why", 0, 2, "label"])["answer"]
    assert {each: each.stat().st_mtime_ns for each in tmp_path.rglob("*")} == before


def test_it_opens_the_browser_and_follows_includes_and_data(serve, tmp_path, labelled):
    (tmp_path / "t.rules").write_text('include "inner.rules".')
    (inner := tmp_path / "inner.rules").write_text(THEORY)
    (opener := tmp_path / "opener").write_text('#!/bin/sh\necho "$1" > part && mv part opened\n')
    opener.chmod(0o700)
    piped = b"id,sequence,label\npiped,AA,HH\n"
    server = serve("t.rules", labelled, "-", given=piped, opens=True, BROWSER=str(opener))
    assert eventually((tmp_path / "opened").exists)
    assert (tmp_path / "opened").read_text().strip() == server.address
    inner.write_text(THEORY.replace("input r ", "input residue ").replace("> n", "> 0"))
    assert eventually(lambda: ask(server, 2, ["records"]))["answer"]["mended"] == [1, 1, 1]
    labelled.write_text("id,sequence,label\nother,AAA,HHH\n")
    records = eventually(lambda: ask(server, 3, ["records"]))["answer"]
    assert records["name"] == ["other", "piped"] and "mended" not in records


def test_what_cannot_start_says_why(labelled, monkeypatch):
    pytest.importorskip("tornado")
    assert "give DATA" in run("view", "chou_fasman").stderr
    assert "no such file" in run("view", "chou_fasman", "absent.csv").stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("view", "chou_fasman", labelled, "--port", taken.getsockname()[1])
    assert result.exit_code == 2 and "cannot listen on port" in result.stderr
    monkeypatch.delitem(sys.modules, "rulelang.api.view_server")
    monkeypatch.setitem(sys.modules, "tornado.httpserver", None)
    assert "pip install 'rulelang[view]'" in run("view", "chou_fasman", labelled).stderr
