"""Sends a model server's events to a monitor, in the background."""

import http.client
import logging
import math
import os
import random
import signal
import threading
import time
import urllib.error
import urllib.request
import uuid
import weakref
from collections import deque
from datetime import UTC, datetime
from multiprocessing import current_process, util
from typing import Any, Self
from urllib.parse import urlsplit

import msgspec

from monitor.errors import MonitorError
from monitor.text import without_values

log = logging.getLogger(__name__)

_BATCH_BYTES = 500_000  # nginx takes 1 MB by default
_BATCH_SECONDS = 0.5  # that an event waits for others
_REQUEST_SECONDS = 30
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10  # seconds between tries
_LOG_EVERY = 60  # seconds
_FINAL = 400, 413, 422  # any other status may pass, as when a proxy or a token is put right


class _Receipt(msgspec.Struct):
    """The monitor's answer to a batch."""

    accepted: int
    rejected: int
    errors: list[dict[str, Any]]


class Client:
    """Queues events, and posts them in batches from a thread of its own. Any thread may use it.

    `sent`, `rejected` and `dropped` count this process's events: those that the monitor counted,
    those that it found invalid, and those that it never took.
    """

    def __init__(self, url: str, token: str | None = None, *, max_queue_mb: float = 32) -> None:
        url = url.strip()
        self._url = f"{'' if '://' in url else 'http://'}{url.rstrip('/')}/api/v1/events"
        if not _is_address(self._url):
            raise MonitorError("write the monitor's address as http://HOST:PORT")
        if token and not (token := token.strip()).isprintable():
            raise MonitorError("the token holds a line break or another control character")
        self._authorization = token and f"Bearer {token}".encode().decode("latin-1")
        self._most_bytes, self._is_closed = max_queue_mb * 1e6, False
        self._start_empty()
        _CLIENTS.add(self)

    def _start_empty(self) -> None:
        """Resets the queue, also in a forked process: the parent sends its own events."""
        self.sent = self.rejected = self.dropped = 0
        self._changed, self._queue = threading.Condition(), deque[bytes]()
        self._bytes = 0  # of the queue, and of the batch that is on its way
        self._queued = self._done = self._wanted = 0  # events so far
        self._flushes = 0
        self._thread: threading.Thread | None = None
        self._at_exit: util.Finalize[None] | None = None
        self._logged_at = -math.inf

    def record(self, **fields: Any) -> None:
        """Queues a prediction, a label or both. It never waits for the network, nor raises for it.

        Without a `timestamp` the event gets the present time, so a delay does not move it.
        """
        try:
            line = _encode({"timestamp": datetime.now(UTC)} | fields) + b"\n"
        except Exception as error:  # a value's own conversion may raise any
            self._drop(1, f"an event is no JSON: {error}")
            return
        with self._changed:
            is_full = self._bytes + len(line) > self._most_bytes
            if not (is_full or self._is_closed):
                self._queue.append(line)
                self._bytes, self._queued = self._bytes + len(line), self._queued + 1
                if not self._thread:
                    self._start_thread()
                elif len(self._queue) == 1 or 0 <= self._bytes - _BATCH_BYTES < len(line):
                    self._changed.notify_all()
                return
        self._drop(1, "the client is closed" if self._is_closed else "the queue has no room")

    def flush(self, timeout: float | None = 10) -> bool:
        """Waits for the events recorded so far. False if some are still queued after `timeout`."""
        with self._changed:
            self._wanted = wanted = self._queued
            self._flushes += 1
            self._changed.notify_all()
            return self._changed.wait_for(lambda: self._done >= wanted, timeout)

    def close(self, timeout: float | None = 5) -> None:
        """Flushes, and drops what is left. It is called when the process exits."""
        self.flush(timeout)
        with self._changed:
            left, self._is_closed = self._queued - self._done, True
            self._done, self._logged_at = self._queued, -math.inf
            self._queue.clear()
            self._changed.notify_all()
        if self._at_exit:
            self._at_exit.cancel()
        if left:
            self._drop(left, "the monitor did not take them before the client closed")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start_thread(self) -> None:
        self._thread = threading.Thread(target=self._run, name="monitor-client", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # no more threads, or the interpreter is ending
            self._thread = None
        else:  # unlike `atexit`, this also runs in a child of `multiprocessing`
            self._at_exit = util.Finalize(None, self.close, exitpriority=0)
            _close_when_a_pool_ends()

    def _run(self) -> None:
        while batch := self._next_batch():
            receipt = self._deliver(b"".join(batch))
            with self._changed:
                if self._is_closed:  # it has counted them as dropped
                    return
                self.sent += receipt.accepted
                self.rejected += receipt.rejected
                self.dropped += max(len(batch) - receipt.accepted - receipt.rejected, 0)
                self._bytes -= sum(map(len, batch))
                self._done += len(batch)
                self._changed.notify_all()

    def _next_batch(self) -> list[bytes]:
        """Waits for the next batch to send. Gives an empty one once the client is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._is_closed)
            self._changed.wait_for(
                lambda: self._wanted > self._done or self._bytes >= _BATCH_BYTES or self._is_closed,
                _BATCH_SECONDS,
            )
            batch, size = list[bytes](), 0
            while self._queue and (not batch or size + len(self._queue[0]) <= _BATCH_BYTES):
                batch.append(line := self._queue.popleft())
                size += len(line)
            return batch

    def _deliver(self, body: bytes) -> _Receipt:
        """Tries until the monitor answers. The key makes it count the batch once."""
        headers = {"Content-Type": "application/x-ndjson", "Idempotency-Key": uuid.uuid4().hex}
        request, pause = urllib.request.Request(self._url, body, headers), _FIRST_PAUSE
        if self._authorization:
            request.add_unredirected_header("Authorization", self._authorization)
        while not self._is_closed:
            try:
                return self._post(request)
            except (OSError, http.client.HTTPException, ValueError) as error:
                self._warn(f"cannot send events to the monitor, retrying: {error}")
            with self._changed:  # a flush ends the pause
                wanted = self._flushes
                self._changed.wait_for(
                    lambda: self._flushes > wanted or self._is_closed,  # noqa: B023
                    pause * _JITTER.uniform(0.5, 1),
                )
                pause = _FIRST_PAUSE if self._flushes > wanted else min(2 * pause, _LONGEST_PAUSE)
        return _Receipt(0, 0, [])

    def _post(self, request: urllib.request.Request) -> _Receipt:
        try:
            answer = urllib.request.urlopen(request, timeout=_REQUEST_SECONDS)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            status, content = answer.status, answer.read(_BATCH_BYTES)
        try:
            receipt = msgspec.json.decode(content, type=_Receipt)
        except msgspec.DecodeError:
            problem = f"it answered {status}: {content[:200]!r}"
            if status not in _FINAL:
                raise OSError(problem) from None
            self._warn(f"dropped a batch for the monitor, since {problem}")
            return _Receipt(0, 0, [])
        for row in receipt.errors[:1]:
            problem = without_values(row["reason"], row["message"])
            self._warn(f"the monitor rejected {receipt.rejected} events, as in: {problem}")
        return receipt

    def _drop(self, events: int, why: str) -> None:
        with self._changed:
            self.dropped += events
        self._warn(f"dropped {self.dropped} events for the monitor so far; {why}")

    def _warn(self, message: str) -> None:
        if time.monotonic() - self._logged_at >= _LOG_EVERY:
            self._logged_at = time.monotonic()
            log.warning("%s", message)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0 and not parts.username
    except ValueError:
        return False
    return has_host and parts.scheme in ("http", "https") and url.split() == [url]


def _plain(value: Any) -> Any:
    """Takes the values of NumPy, pandas and PyTorch without importing them."""
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, str):
        return str(value)
    if getattr(getattr(value, "dtype", None), "kind", None) == "M":  # its `tolist` may give numbers
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


def _close_when_a_pool_ends() -> None:
    """`with multiprocessing.Pool()` ends its workers by SIGTERM, which its user does not expect."""

    def close_and_end(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        for client in list(_CLIENTS):
            client.close()
        signal.raise_signal(number)

    is_worker = current_process().daemon and threading.current_thread() is threading.main_thread()
    if is_worker and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, close_and_end)


def _after_fork() -> None:
    for client in _CLIENTS:
        client._start_empty()


_encode = msgspec.json.Encoder(enc_hook=_plain).encode
_JITTER = random.SystemRandom()  # so that it leaves the program's seeded numbers alone
_CLIENTS: "weakref.WeakSet[Client]" = weakref.WeakSet()
if hasattr(os, "register_at_fork"):  # Windows has none
    os.register_at_fork(after_in_child=_after_fork)
