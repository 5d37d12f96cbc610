"""How a task runs on a worker: the checks before it, and what it keeps between tasks."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from rulelang.cluster.shipping import ClusterError, release
from rulelang.runtime.threads import reuse_memory

_unpacking = threading.Lock()


class Task:
    """`shared` is what all of a run's tasks have in common. It is unpacked once on each worker."""

    def __init__(self, worker: Any, shared: Any) -> None:
        self.shared, self._worker, self._key = shared, worker, worker.get_current_task()
        self.address: str = worker.address
        self.folder: str = worker.local_directory

    def stop_if_cancelled(self) -> None:
        """Dask cannot stop a thread, so a long task asks whether it is still wanted."""
        state = self._worker.state.tasks.get(self._key)
        if state is None or state.state == "cancelled":
            raise CancelledError


def perform(worker: Any, parcel: Any, wanted: str | None, call: bytes) -> Any:
    """Nothing is unpickled until the code is known to be the client's."""
    try:
        if wanted not in (None, release()):
            raise ClusterError(
                f"runs another version of rulelang (its code is {release()}, and this is "
                f"{wanted}); install the same one there, and restart the worker"
            )
        with _unpacking:
            if parcel.shared is None:
                reuse_memory()
                parcel.shared = pickle.loads(parcel.packed)
        function: Callable[..., Any]
        function, arguments = pickle.loads(call)
        return function(Task(worker, parcel.shared), *arguments)
    except ClusterError as error:
        raise ClusterError(f"the worker {worker.address} {error}") from None
