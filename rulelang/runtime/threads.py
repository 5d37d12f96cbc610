"""Threads: how many to use, stages of a stream that run side by side, and keeping BLAS to one."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np

_Item = TypeVar("_Item")


class Branch(Generic[_Item]):
    """One reader's view of a stream. Unlike `itertools.tee`, it frees what all have read."""

    def __init__(self, source: Iterator[_Item], queues: list[deque[_Item]]) -> None:
        self._source, self._queues = source, queues
        self.unread: deque[_Item] = deque()
        queues.append(self.unread)

    def __iter__(self) -> Iterator[_Item]:
        return self

    def __next__(self) -> _Item:
        if not self.unread:
            item = next(self._source)
            for queue in self._queues:
                queue.append(item)
        return self.unread.popleft()


def fork(items: Iterable[_Item], count: int) -> list[Branch[_Item]]:
    source, queues = iter(items), list[deque[_Item]]()
    return [Branch(source, queues) for _ in range(count)]


def thread_count(threads: int | None = None) -> int:
    """By default, one for each core that this process may use."""
    if threads is None and hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return threads or os.cpu_count() or 1


def reuse_memory() -> None:
    """Have the allocator keep freed blocks for the next ones, in place of asking the system anew.

    glibc keeps free memory up to twice the largest block that it has seen freed (`man mallopt`).
    The block is never touched, so it costs nothing.
    """
    np.empty(16 << 20, np.uint8)


def ahead(items: Iterable[_Item]) -> Generator[_Item, None, None]:
    """The same items, each made in another thread while the one before is in use.

    Closing this waits for the item in hand, so it is not for a source that may block for ever.
    """
    from concurrent.futures import ThreadPoolExecutor

    source = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: next(source, None))
        while (item := coming.result()) is not None:
            coming = thread.submit(lambda: next(source, None))
            yield item


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _OneBlasThread(AbstractContextManager[None]):
    """A product split among threads may round differently, and these are too small to gain."""

    _lock, _users, _limit = threading.Lock(), 0, None

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._limit = _libraries().limit(limits=1, user_api="blas")

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0 and self._limit is not None:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()
