"""Real faults, in schedulers and workers that these tests start."""

import gzip
import io
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pytest
from cluster_support import BLOCK, Servers, run, until

import rulelang
from rulelang.api.jobs import Labelling
from rulelang.cluster import spool

pytest.importorskip("distributed")
dask, psutil = pytest.importorskip("dask"), pytest.importorskip("psutil")
resource = pytest.importorskip("resource")
ENDLESS = ["eval", "t.rules", *["p.fa"] * 5000, "-o", "out.fa"]


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", "rulelang", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
        start_new_session=True,
    )


def under_way(folder):
    until(lambda: any(draft.stat().st_size for draft in folder.glob(".rulelang-*")))


def fails(folder, found, message, code=2):
    """`found` is a process, or what `run` gave."""
    if isinstance(found, subprocess.Popen):
        errors = found.communicate(timeout=60)[1]
        found = found.returncode, None, errors
    assert found[0] == code and message in found[2], found[2]
    assert "Traceback" not in found[2] and found[2].count("error:") == 1
    assert not [*folder.glob("out*"), *folder.glob(".rulelang-*")]


def evaluate(where, *more):
    return run("eval", "t.rules", "p.fa", "-o", "out.fa", "--cluster", where, *more)


@pytest.fixture
def own(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("own"), 0)) as servers:
        yield servers


def test_workers_killed_in_mid_run_change_nothing(folder, own, monkeypatch):
    class Killing(io.BytesIO):
        def write(self, data):
            if self.tell() in deaths:
                own.workers[-1].kill()
                own.add_worker()
            return super().write(data)

    # The first dies with ranges in hand, and the second with the rest of an uncut file's output.
    monkeypatch.setattr(spool, "PIECE", 300_000)
    (folder / "p.gz").write_bytes(gzip.compress((folder / "p.fa").read_bytes() * 3, 1))
    first, alone = (run("eval", "t.rules", "p.fa", *more, "-ffasta")[1] for more in ([], ["p.gz"]))
    deaths = {0, len(first) + spool.PIECE}
    own.add_worker()
    with rulelang.Cluster(own.address) as cluster:
        make = partial(Labelling, rulelang.load("t.rules"), "fasta")
        cluster.run(make, ["p.fa", "p.gz"], file := Killing(), block_size=BLOCK)
    assert len(own.workers) == 3 and (file.getvalue() == alone) is True


def test_a_lost_scheduler(folder, own):
    own.add_worker()
    command = [*ENDLESS, "--cluster", own.address]
    silent = start(*command, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="3s")
    under_way(folder)
    own.scheduler.send_signal(signal.SIGSTOP)
    fails(folder, silent, f"lost the scheduler at {own.address}: it has not answered")
    own.scheduler.send_signal(signal.SIGCONT)
    dead = start(*command)
    under_way(folder)
    own.scheduler.kill()
    fails(folder, dead, f"lost the scheduler at {own.address}")


@pytest.mark.parametrize("error", [ConnectionResetError, RuntimeError])
def test_a_call_that_is_the_first_to_meet_a_lost_scheduler(folder, own, error):
    from rulelang.cluster.connection import Connection

    def broken():
        own.scheduler.kill()
        raise error("in Dask's own words")

    with own.client() as client, closing(Connection(client, print, None, lambda: None)) as link:
        with pytest.raises(ZeroDivisionError):
            link.call(lambda: 1 / 0)
        with pytest.raises(rulelang.RulelangError, match=f"lost the scheduler at {own.address}"):
            link.call(broken)


def test_a_client_that_is_closed_already(folder, servers):
    (client := servers.client()).close()
    raises = pytest.raises(rulelang.RulelangError, match="lost the scheduler")
    with rulelang.Cluster(client) as cluster, raises:
        cluster.evaluate(rulelang.load("t.rules"), "p.fa", "out.fa")


def test_workers_that_are_absent_or_run_other_code(folder, own):
    with dask.config.set({"distributed.comm.timeouts.connect": "300ms"}), own.client():
        fails(folder, evaluate(own.address), "has no workers")
    other = folder / "other" / "rulelang"
    shutil.copytree(Path(rulelang.__file__).parent, other)
    (other / "new.py").write_text("# a later version")
    worker = own.add_worker(PYTHONPATH=str(other.parent))
    fails(folder, evaluate(own.address), "runs another version of rulelang")
    worker.kill()
    shutil.rmtree(other / "cluster")
    own.add_worker(PYTHONPATH=str(other.parent))
    fails(folder, evaluate(own.address), "cannot import rulelang")


@pytest.mark.parametrize("peer", ["worker", "scheduler"])
def test_nothing_is_sent_to_another_version_of_python(peer, folder, servers, monkeypatch):
    from distributed import Client

    def versions(client):
        found = usual(client)
        other = found["scheduler"] if peer == "scheduler" else next(iter(found["workers"].values()))
        other["host"]["python"] = "3.9.2.final.0"
        return found

    usual, sent = Client.get_versions, []
    monkeypatch.setattr(Client, "get_versions", versions)
    monkeypatch.setattr(Client, "register_plugin", lambda *given, **_: sent.append(given))
    fails(folder, evaluate(servers.address), "runs Python 3.9, and this is 3.1")
    assert not sent


def test_an_address_where_no_scheduler_listens(folder):
    with socket.socket() as taken, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        taken.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        fails(folder, evaluate(address), f"no scheduler answers at {address}")
        taken.listen()
        fails(folder, evaluate(address), f"cannot connect to the scheduler at {address}")


@pytest.mark.parametrize(
    ("where", "more", "message"),
    [
        ("local", ["-"], "cannot read standard input"),
        ("local", [os.devnull], "give a regular file"),
        ("local", ["none.fa"], "none.fa: no such file"),
        ("local:0", [], "needs a number of workers"),
        ("tcp://127.0.0.1:port", [], "is not a cluster"),
        ("", [], "is not a cluster"),
        ("none.json", [], "none.json: no such file"),
    ],
)
def test_what_cannot_run(folder, where, more, message):
    fails(folder, evaluate(where, *more), message)


def test_watching_cannot_run(folder):
    code, _, errors = evaluate("local", "--watch")
    assert code == 2 and "--watch cannot be run with --cluster" in errors


def rewrite(path):
    status, text = path.stat(), path.read_text()
    path.write_text(text.replace(">p1500 ", ">q1500 "))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns + 1))


@pytest.mark.parametrize(
    ("change", "message"), [(Path.unlink, "cannot read .*p.fa"), (rewrite, "sees another version")]
)
def test_a_worker_that_sees_no_such_file_or_another(folder, servers, change, message):
    def progress(*_):
        if changes:
            changes.pop()(folder / "p.fa")

    changes, theory = [change], rulelang.load("t.rules")
    raises = pytest.raises(rulelang.RulelangError, match=f"the worker tcp://127.0.0.1:.* {message}")
    with rulelang.Cluster(servers.address) as cluster, raises:
        cluster.evaluate(theory, ["p.fa"] * 30, "out.fa", progress=progress)
    assert not [*folder.glob("out*"), *folder.glob(".rulelang-*")]


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files")
@pytest.mark.parametrize("whose", ["client", "workers"])
def test_a_full_disk(folder, servers, monkeypatch, whose):
    monkeypatch.setattr(spool, "PIECE", 100_000)
    limited = [0] if whose == "client" else [each.pid for each in servers.workers]
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        for pid in limited:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (200_000, usual[1]))
        found = evaluate(servers.address)
    finally:
        for pid in limited:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    fails(folder, found, "out.fa: file too large" if limited == [0] else "cannot keep its output")


def test_a_slow_reader_holds_the_workers_back(folder, servers):
    def progress(*_):
        held.append(client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))

    held = []
    with servers.client() as client, rulelang.Cluster(client) as cluster:
        cluster.evaluate(rulelang.load("t.rules"), ["p.fa"] * 30, "out.fa", progress=progress)
    assert len(held) == 30 and max(held) <= 10


def test_ctrl_c_leaves_the_cluster_idle(folder, servers):
    process = start(*ENDLESS, "--cluster", servers.address)
    under_way(folder)
    os.killpg(process.pid, signal.SIGINT)
    fails(folder, process, "error: interrupted", 130)
    with servers.client() as client:
        until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_local_cluster_is_private_and_leaves_nothing(folder, ending):
    (temporary := folder / "tmp").mkdir()
    process = start(*ENDLESS, "--cluster", "local:1", TMPDIR=str(temporary))
    try:
        under_way(folder)
        children = psutil.Process(process.pid).children(recursive=True)
        sockets = [each for child in children for each in child.net_connections()]
        ports = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
        assert len(children) == 2 and [port.ip for port in ports] == ["127.0.0.1"] * 2
        for port in ports:
            assert greeting(port, tls=False) == greeting(port, tls=True) == b""
        os.killpg(process.pid, ending)
        if ending == signal.SIGINT:
            fails(folder, process, "error: interrupted", 130)
            assert not any(child.is_running() for child in children)
    finally:
        process.kill()
        process.communicate()
    until(lambda: not any(map(is_alive, children)))
    assert list(temporary.iterdir()) == [] and not (folder / "out.fa").exists()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def greeting(port, tls):
    """What a port says to a client with no certificate. An open Dask port speaks first."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with (
        socket.create_connection(port, 30 if tls else 0.3) as plain,
        suppress(OSError),
        context.wrap_socket(plain) if tls else plain as connection,
    ):
        return connection.recv(8)
    return b""


def test_an_open_port_would_greet_anyone(servers):
    host, port = servers.address.removeprefix("tcp://").split(":")
    assert until(lambda: greeting((host, int(port)), tls=False))


def test_a_local_worker_that_dies_is_replaced(folder):
    def progress(*_):
        for child in set(psutil.Process().children()) - before if not killed else ():
            if "worker" in child.cmdline():
                killed.append(child.kill())

    before, killed, theory = set(psutil.Process().children()), [], rulelang.load("t.rules")
    with rulelang.Cluster("local:1") as cluster:
        cluster.evaluate(theory, ["p.fa"] * 8, "out.fa", progress=progress)
    assert killed and set(psutil.Process().children()) == before
    assert (folder / "out.fa").read_bytes() == run("eval", "t.rules", "p.fa", "-ffasta")[1] * 8


def test_dask_is_not_imported_without_the_option(folder):
    code = (
        "import sys; from rulelang.cli import main, crossval, score;"
        "main(['eval', 't.rules', '--sequence', 'AAV'], standalone_mode=False);"
        "assert not {'dask', 'distributed', 'rulelang.cluster'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
