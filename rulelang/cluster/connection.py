"""A connection to a Dask scheduler on which no call waits for ever, and each fault has words."""

from __future__ import annotations

import json
import os
import queue
import socket
import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

import dask
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker, WorkerPlugin

from rulelang.cluster.shipping import ClusterError, dumps
from rulelang.data.read_options import Notes
from rulelang.errors import RulelangError

_Result = TypeVar("_Result")
_TICK, _PING = 0.1, 0.5
_WAIT_FOR_WORKERS = 10
"""In timeouts, since workers may stand in a batch system's queue."""
_PARTING = 2
"""The seconds that tidying up may take."""


def timeout() -> float:
    return float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))


def connect(address: str, **options: Any) -> Any:
    """A client of the scheduler at an address, or in a file from `--scheduler-file`."""
    from distributed.comm.addressing import get_address_host_port, parse_address

    try:
        if os.path.isfile(address) or address.endswith(".json"):
            with open(address, "rb") as file:
                address = json.load(file)["address"]
        scheme, _ = parse_address(address)
        place = get_address_host_port(address) if scheme in ("tcp", "tls") else None
    except (ValueError, KeyError, TypeError):
        raise ClusterError(
            f"`{address}` is not a cluster: give `local`, `local:N`, an address such as "
            "tcp://HOST:8786, or a scheduler file"
        ) from None
    try:
        if place:  # Dask would try a closed port again and again, in silence.
            socket.create_connection(place, timeout()).close()
    except (OSError, OverflowError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ClusterError(f"no scheduler answers at {address}: {cause}") from None
    answer = _in_thread(partial(Client, address, set_as_default=False, **options))
    try:
        # Dask's own timeout does not cover a port that takes the connection and says nothing.
        return answer.get(timeout=timeout() + _PING)()
    except Exception as error:  # Dask passes on the errors of sockets, TLS and its own protocol
        cause = f"no answer in {timeout():g} s" if isinstance(error, queue.Empty) else error
        raise ClusterError(
            f"cannot connect to the scheduler at {address}: {_first_line(cause)}\n"
            "Check that this is a Dask scheduler's port, and for tls:// the certificates."
        ) from None


def _first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _python(versions: Any) -> str:
    """Such as `3.11`, from what Dask says of one process."""
    return ".".join(versions["host"]["python"].split(".")[:2])


def _in_thread(call: Callable[[], _Result]) -> queue.SimpleQueue[Callable[[], _Result]]:
    """Gets a function that gives the call's result. The thread cannot hold up Python's exit."""
    answer = queue.SimpleQueue[Callable[[], _Result]]()

    def work() -> None:
        outcome = Future[_Result]()
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)
        answer.put(outcome.result)

    threading.Thread(target=work, daemon=True).start()
    return answer


def briefly(call: Callable[[], object]) -> None:
    """For tidying up, which a lost scheduler must not hold up."""
    with suppress(queue.Empty):
        _in_thread(call).get(timeout=_PARTING)


class Connection:
    """`release` is the code that workers must run. `tend` is called now and then while waiting."""

    def __init__(
        self, client: Any, notes: Notes, release: str | None, tend: Callable[[], None]
    ) -> None:
        self.client, self.release, self._notes, self._tend = client, release, notes, tend
        self.workers: dict[str, int] = {}
        """The threads of each."""
        if (scheduler := client.scheduler) is None:
            raise ClusterError("lost the scheduler: the connection to it is closed")
        self._address, self._timeout = scheduler.address, timeout()
        # Waiting is counted, not read off a clock, so a command that was suspended goes on.
        self._silent = self._idle = self._answers = 0
        self._checked: set[str] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.is_set():
            with suppress(Exception):  # the silence is what counts
                before, self.workers, self._silent = self.workers, self.client.nthreads(), 0
                self._answers += 1
                for gone in before.keys() - self.workers.keys():
                    # Or a fetch that is under way would knock at its port until the timeout.
                    self.client.loop.add_callback(self.client.rpc.remove, gone)
            self._closed.wait(_PING if self.workers else _TICK / 4)

    def await_workers(self, least: int = 1) -> None:
        while len(self.workers) < least:
            self._closed.wait(_TICK)
            self._check()

    def check_pythons(self) -> None:
        """Some code travels as bytecode, on which another version of Python may crash."""
        if self.release is None or (present := set(self.workers)) <= self._checked:
            return
        with suppress(OSError):  # A worker was lost while it was asked.
            found = self.call(self.client.get_versions)
            peers = {f"the worker {name}": each for name, each in found["workers"].items()}
            peers[f"the scheduler at {self._address}"] = found["scheduler"]
            for name, versions in peers.items():
                if (theirs := _python(versions)) != (ours := _python(found["client"])):
                    raise ClusterError(
                        f"{name} runs Python {theirs}, and this is {ours}; use the same on both"
                    )
            self._checked |= present

    def wait(self, answer: queue.SimpleQueue[_Result], worker: str | None = None) -> _Result:
        """Raises ConnectionError if the worker that is to answer has left."""
        asked = self._answers
        while True:
            try:
                return answer.get(timeout=_TICK)
            except queue.Empty:
                self._check()
            if worker and self._answers > asked + 1 and worker not in self.workers:
                raise ConnectionError(worker)

    def call(self, call: Callable[[], _Result], worker: str | None = None) -> _Result:
        try:
            return self.wait(_in_thread(call), worker)()
        except RulelangError:
            raise
        except KilledWorker:
            raise ClusterError(
                "one task has ended every worker that ran it; they may be short of memory"
            ) from None
        except CancelledError:
            raise self._lost("it dropped the connection or the work") from None
        except Exception:
            # A call may meet a broken socket, in many guises, before the client knows of it.
            self._hear_from_scheduler()
            raise

    def _hear_from_scheduler(self) -> None:
        """Waits for two answers, since the first may have been on its way already."""
        asked = self._answers
        while self._answers <= asked + 1:
            self._closed.wait(_TICK)
            self._check()

    def _check(self) -> None:
        self._tend()
        self._silent += 1
        self._idle = 0 if self.workers else self._idle + 1
        if self.client.status != "running":
            raise self._lost("it closed the connection")
        if self._silent * _TICK > self._timeout + _PING:
            raise self._lost(f"it has not answered for {self._timeout:g} s")
        patience = _WAIT_FOR_WORKERS * self._timeout
        if self._idle == round(self._timeout / 3 / _TICK):
            self._notes(f"waiting up to {patience:g} s for a worker to join {self._address}")
        if self._idle * _TICK > patience:
            raise ClusterError(f"the scheduler at {self._address} has no workers")

    def _lost(self, cause: str) -> ClusterError:
        return ClusterError(f"lost the scheduler at {self._address}: {cause}")

    @contextmanager
    def run(self, shared: object) -> Iterator[Run]:
        """Workers, and those that join later, keep `shared` until the block ends."""
        parcel, name = _parcel(dumps(shared)), f"rulelang-{uuid.uuid4().hex}"
        self.await_workers()
        self.check_pythons()
        run = Run(self, name)
        try:
            # The scheduler keeps it even if one worker is lost before it answers.
            with suppress(OSError):
                self.call(lambda: self.client.register_plugin(parcel, name=name))
            yield run
        finally:
            run.release()
            briefly(lambda: self.client.unregister_worker_plugin(name))


class Run:
    """Tasks that share something. Each is a function of a `Task` and its own arguments."""

    def __init__(self, link: Connection, name: str) -> None:
        self._link, self._name, self._numbers = link, name, count()
        self._entry, self._futures = _entry(), weakref.WeakSet[Any]()

    @property
    def workers(self) -> int:
        return max(len(self._link.workers), 1)

    @property
    def threads(self) -> int:
        return max(sum(self._link.workers.values()), 1)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        link, number = self._link, next(self._numbers)
        link.check_pythons()
        key = f"{function.__name__}-{self._name[-12:]}{number:020x}"
        given = self._name, link.release, dumps((function, arguments))
        future = link.call(
            lambda: link.client.submit(self._entry, *given, key=key, priority=-number)
        )
        self._futures.add(future)
        return future

    def result(self, future: Any) -> Any:
        try:
            return self._link.call(future.result)
        except ImportError as error:
            raise ClusterError(str(error)) from None

    def each(
        self, function: Callable[..., Any], calls: Iterable[tuple[int, tuple[Any, ...]]]
    ) -> Iterator[tuple[int, Any]]:
        """Each numbered call's result, as it comes. A call is taken only when a thread is free."""
        done, coming, begun = queue.SimpleQueue[Any](), iter(calls), dict[Any, int]()
        while True:
            while len(begun) < self.threads and (call := next(coming, None)):
                begun[future := self.submit(function, *call[1])] = call[0]
                future.add_done_callback(done.put)
            if not begun:
                return
            future = self._link.wait(done)
            yield begun.pop(future), self.result(future)

    def ask(self, address: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """What one worker answers at once, however busy it is. None if it is gone."""
        client = self._link.client
        asking = partial(client.run, function, *arguments, workers=[address])
        with suppress(OSError, KeyError):
            return self._link.call(asking, address)[address]
        return None

    def release(self) -> None:
        for future in list(self._futures):
            future.release()


# These two are defined in functions so that they travel by value. The scheduler then needs no
# rulelang, and a worker that lacks it can say so.


def _parcel(packed: bytes) -> Any:
    class Parcel(WorkerPlugin):
        def __init__(self, packed: bytes) -> None:
            self.packed, self.shared = packed, None

    return Parcel(packed)


def _entry() -> Callable[..., Any]:
    def enter(name: str, release: str | None, call: bytes) -> Any:
        from distributed import get_worker

        worker = get_worker()
        try:
            from rulelang.cluster.worker import perform
        except ImportError as error:
            raise ImportError(
                f"the worker {worker.address} cannot import rulelang ({error}); "
                "install the same version there"
            ) from None
        return perform(worker, worker.plugins[name], release, call)

    return enter
