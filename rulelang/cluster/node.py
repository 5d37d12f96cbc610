"""One process of a local cluster: `python -m rulelang.cluster.node ROLE FOLDER`.

The scheduler prints its address and certificate, and a worker reads them from standard input.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import shutil
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

_LOOPBACK = "127.0.0.1"


def _follow_client(folder: str, greeting: Future[Any]) -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        greeting.set_result(pickle.load(sys.stdin.buffer))
        sys.stdin.buffer.read()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _without_http(server: Any) -> Any:
    class Server(server):  # type: ignore[misc]
        def start_http_server(self, routes: Any, *given: Any, **named: Any) -> None:
            # Dask's code expects the server to exist, so it is made and shut in one step.
            super().start_http_server([], f"{_LOOPBACK}:0")
            self.http_server.stop()

    return Server


async def _serve(role: str, folder: str, greeting: Future[Any]) -> None:
    import dask
    import distributed

    # The profiler would take the interpreter's lock a hundred times a second.
    dask.config.set({"temporary-directory": folder, "distributed.worker.profile.enabled": False})
    place = {"host": _LOOPBACK, "port": 0, "protocol": "tls", "dashboard": False}
    if role == "scheduler":
        security = distributed.Security.temporary()  # type: ignore[no-untyped-call]
        server = await _without_http(distributed.Scheduler)(security=security, **place)
        with open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
            pickle.dump((server.address, pickle.dumps(security)), pipe)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    else:
        address, secret = greeting.result()
        server = await _without_http(distributed.Worker)(
            address, security=pickle.loads(secret), nthreads=1, memory_limit=0, **place
        )
    await server.finished()


def main(role: str, folder: str) -> None:
    greeting = Future[Any]()
    threading.Thread(target=_follow_client, args=[folder, greeting], daemon=True).start()
    try:
        asyncio.run(_serve(role, folder, greeting))
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
