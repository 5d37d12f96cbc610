import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from click.testing import CliRunner

from rulelang.cli import main
from rulelang.data import observed, public, read
from rulelang.errors import DataError

TEXT = b"id,seq\na,MK\nb,VL\n"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A set named `tiny` on a server of our own. Gives the served file, and the requests."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    served = tmp_path / "server" / "tiny.csv"
    served.parent.mkdir()
    served.write_bytes(TEXT)
    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=served.parent))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    file = public.File("tiny/set.csv", hashlib.sha256(TEXT).hexdigest(), "tiny.csv", ("a",))
    monkeypatch.setitem(public.SETS, "tiny", public.DataSet("2 rows", "a test", "free", (file,)))
    monkeypatch.setenv("RULELANG_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("RULELANG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("RULELANG_DATA", raising=False)
    yield served, requests
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_once_with_its_terms(mirror, records, tmp_path):
    notes = []
    for _ in range(2):
        assert records(read("tiny", notes=notes.append)) == [("b", "VL")]
    assert mirror[1] == ["/tiny.csv"]
    assert notes == ["downloading tiny, by a test. Terms: free"]
    (tmp_path / "cache/tiny/set.csv").write_text("damaged")
    assert records(read("tiny")) == [("b", "VL")]


def test_a_wrong_or_failed_download_leaves_nothing(mirror, tmp_path):
    mirror[0].write_bytes(TEXT[:-3])
    with pytest.raises(DataError, match="sha256 differs"):
        read("tiny")
    mirror[0].unlink()
    with pytest.raises(DataError, match=r"cannot download .* 404"):
        read("tiny")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_the_data_folder_comes_first_and_is_checked(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("RULELANG_DATA", str(tmp_path))
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/set.csv").write_bytes(TEXT)
    assert len(read("tiny")) == 1 and not mirror[1]
    (tmp_path / "tiny/set.csv").write_bytes(TEXT + b"c,AA\n")
    with pytest.raises(DataError, match="not the published file"):
        read("tiny")


def test_the_command_lists_and_fetches(mirror):
    def run(*arguments):
        return CliRunner().invoke(main, ["data", *arguments])

    assert run().output.splitlines()[-1].split() == ["tiny", "no", "2", "rows"]
    assert "credit: a test" in run("tiny").output
    assert run().output.splitlines()[-1].split()[1] == "yes"
    mistyped = run("tinny")
    assert mistyped.exit_code == 2 and "did you mean `tiny`" in mistyped.output


@pytest.mark.parametrize(
    ("name", "count", "positions"),
    [
        ("qian-sejnowski", 128, 21_625),
        ("qian-sejnowski:train", 111, 18_105),
        ("qian-sejnowski:test", 17, 3_520),
        ("cullpdb", 5_530, 1_181_348),
        ("cb513", 514, 84_765),
        ("promoters", 106, 106 * 57),
        ("splice", 3_190, 3_190 * 60),
        ("occupancy:train", 1, 8_143),
        ("occupancy:test", 1, 2_665),
        ("conll2000:train", 8_936, 211_727),
        ("conll2000:test", 2_012, 47_377),
        ("proteome", 4_391, 1_354_179),
        ("genome", 1, 2_463_666),
    ],
)
def test_each_set_reads_with_no_options(public_data, name, count, positions):
    assert all((public_data / file.path).is_file() for file in public.SETS[name].files)
    batch = read(name, block_size=50_000)
    assert (len(batch), batch.positions) == (count, positions)


def test_occupancy_finds_its_labels(public_data, theory_of):
    theory = theory_of({"light": "number"}, {"occupied": "1", "empty": "0"}, name="occupancy")
    batch = read(public_data / "occupancy/datatest.txt", theory=theory)
    lit = batch.columns["light"].units > 365_000_000
    assert round(100 * (lit == (observed(batch, theory.program) == 0)).mean(), 2) == 97.86
