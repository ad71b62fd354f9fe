"""Makes calls that may never return in such a way that the caller can give up on them."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from monitor.errors import MonitorError

T = TypeVar("T")

_LOOK_EVERY = 0.1  # seconds, at whether to stop


class Stopped(Exception):
    """The source was told to stop."""


class TimedOut(MonitorError):
    """The database did not answer in time."""


class Worker:
    """Runs calls on a daemon thread, since an executor's would hold up the process's exit."""

    def __init__(self, timeout: float, stop: threading.Event) -> None:
        self._timeout, self._stop = timeout, stop
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._calls = queue.SimpleQueue()
        threading.Thread(target=self._run, name="sql", daemon=True).start()

    def call(self, work: Callable[[], T]) -> T:
        result: Future[T] = Future()
        self._calls.put((work, result))
        deadline = time.monotonic() + self._timeout
        while not self._stop.is_set():
            if wait([result], _LOOK_EVERY).done:
                return result.result()
            if time.monotonic() > deadline:
                fix = "if the query is only slow, index its cursor or raise `timeout`"
                raise TimedOut(f"no answer in {self._timeout:g}s; {fix}")
        raise Stopped

    def end_with(self, work: Callable[[], Any]) -> None:
        """Runs `work` after any call that was given up, and ends the thread. It does not wait."""
        self._calls.put((work, Future()))
        self._calls.put(None)

    def _run(self) -> None:
        for work, result in iter(self._calls.get, None):
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)
