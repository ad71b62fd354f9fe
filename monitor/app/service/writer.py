"""The one thread that changes state. Everyone else queues work for it and waits on a future.

A future is done only once its work is committed. If a commit fails, all since the last is undone:
senders are told to try again, and what the sources delivered is taken again when there is room.
"""

import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import msgspec

from monitor.app.service.backfill import Backfill, BackfillCancelled
from monitor.app.service.durable import DurableEngine, IdempotencyKey, JoinView, KeyReused, Receipt
from monitor.app.service.health import duration_histogram
from monitor.config.monitoring import Monitoring
from monitor.config.schema import Config
from monitor.engine.driver import Driver
from monitor.engine.snapshot import Mark, Snapshot
from monitor.errors import MonitorError, Refused
from monitor.inputs.sources.base import Delivery
from monitor.store.database import DamagedStore
from monitor.store.store import OutboxEntry
from monitor.times import NO_TIME

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0

_QUEUED_DELIVERIES = 2
_ROWS_IN_A_COMMIT, _TASKS_IN_A_COMMIT = 500_000, 500
_ROWS_IN_A_BURST, _LULL_AFTER_A_BURST = 10_000, 0.15  # it is stored then, not at the next tick
_LONGEST_WAIT_FOR_A_COMMIT = 0.05  # seconds, when someone is waiting and the queue never empties
_RETRY_BACKFILL_AFTER = 10  # seconds
_LONGEST_WAIT_FOR_A_BACKFILL = 10  # seconds; senders that come later are told to try again


class CannotSave(Exception):
    """The store takes no writes at present."""


class ConfigChanged(Exception):
    """A delivery was decoded under a config that has been replaced."""


@dataclass
class _Task:
    """Holds one piece of work for the writer, and the future that waits for its commit."""

    work: Callable[[], Any]
    # After a failed commit a source's is done again, a read is answered, and the others refused.
    kind: Literal["source", "request", "reload", "read", "idle"]
    rows: int = 0
    can_be_read_again: bool = False  # by a source that starts from its stored position
    has_caught_up: bool = False  # its source has nothing more at present
    answer: Callable[[], Any] | None = None  # called after the commit, in place of the result
    future: Future[Any] = field(default_factory=Future)

    def finish(self, result: Any) -> None:
        try:
            self.future.set_result(self.answer() if self.answer else result)
        except MonitorError as error:
            self.future.set_exception(error)


class Writer:
    """Does queued tasks in order, commits them in groups, and then answers each."""

    def __init__(self, durable: DurableEngine, send: Callable[[list[OutboxEntry]], None]) -> None:
        self._durable, self._send = durable, send
        self._queue: queue.SimpleQueue[_Task | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(_QUEUED_DELIVERIES)
        self._uncommitted: list[tuple[_Task, Any]] = []
        self._to_redo: list[_Task] = []
        self._commit_by = self._next_tick = 0.0
        self._draining = False
        self.problem: str | None = None  # why nothing can be saved
        self.finished: Future[None] = Future()
        self.is_live = threading.Event()  # set once any backfill is stored
        self.backfill: Backfill | None = None
        self._before_backfill: tuple[float, Snapshot] | None = None
        self._failed_at = 0
        self._unsaved_start: Callable[[], None] | None = None
        self.commit_duration = duration_histogram("commit", "Time to store what was counted.")

    @property
    def queue_depth(self) -> int:
        return self._queue.qsize()

    @property
    def config(self) -> Config:
        return self._durable.config

    @property
    def not_ready(self) -> str | None:
        """Why events are not being taken, if they are not."""
        backfill = self.backfill
        return self.problem or (backfill.description if backfill else None)

    def start_up(self, work: Callable[[], None]) -> None:
        """Call this before `run`. On a full disk, the stored config holds until there is room."""
        self._unsaved_start = work
        try:
            self._save_start()
        except sqlite3.OperationalError as error:
            self._undo(error)
            self._durable.resume()

    def _save_start(self) -> None:
        if self._unsaved_start:
            self._unsaved_start()
            self._commit()
            self._unsaved_start = None
            self._durable.store.share_with_readers()

    def begin_with(self, backfill: Backfill) -> None:
        """Call this before `run`. Until the backfill is stored, readers see the present state."""
        self.backfill = backfill
        snapshot = self._durable.engine.snapshot()
        now = self._durable.clock.peek() if snapshot.now == NO_TIME else snapshot.now
        self._before_backfill = time.monotonic(), replace(snapshot, now=now)

    def deliver(self, delivery: Delivery, source: object = None) -> Future[Receipt]:
        """Queue a source's delivery. This blocks while the writer is behind, or cannot save."""
        if (backfill := self.backfill) and source and backfill.add(delivery, source):
            return backfill.stored
        while not self._room.acquire(timeout=0.25) and not self._draining:
            pass
        rows = delivery.batch.accepted
        take = partial(self._durable.take, delivery, None, source)
        has_caught_up = delivery.read_through is not None
        return self._put(_Task(take, "source", rows, source is not None, has_caught_up))

    def submit(
        self, delivery: Delivery, under: Monitoring, request: IdempotencyKey | None
    ) -> Future[Receipt]:
        """Queue the delivery of a sender that can be told to try again. This never blocks."""

        def take() -> Receipt:
            if under is not self.config.monitoring:
                raise ConfigChanged
            return self._durable.take(delivery, request)

        before = self._before_backfill
        if before and time.monotonic() - before[0] > _LONGEST_WAIT_FOR_A_BACKFILL:
            raise CannotSave(self.not_ready)
        return self._put(_Task(take, "request", delivery.batch.accepted))

    def flush(self) -> Future[None]:
        """Commits all that came before it."""
        return self._put(_Task(lambda: None, "request"))

    def configure(self, config: Config) -> Future[None]:
        def configure() -> None:
            self._durable.tick()
            self._durable.configure(config)

        return self._put(_Task(configure, "reload"))

    def change(self, request: Callable[[Driver], None]) -> Future[list[Mark]]:
        return self._put_if_live(_Task(partial(self._durable.change, request), "reload"))

    def end_grace(self) -> Future[list[str]]:
        return self._put_if_live(_Task(self._durable.end_grace, "reload"))

    def join_view(self) -> Future[JoinView]:
        return self._put_if_live(_Task(self._durable.join_view, "read"))

    def history(self, query: Mapping[str, str]) -> Future[Callable[..., Snapshot]]:
        """Queue a read of a range, or by periods. The result is a `HistoryReading`."""
        read = partial(self._durable.history, query)
        return self._put_if_live(
            _Task(lambda: self.problem or self._durable.tick(), "read", answer=read)
        )

    def restart_sources(self, sources: Sequence[object]) -> Future[dict[str, Any]]:
        """Replaces the sources that have a backlog, and gives the positions to start from."""

        def restart() -> dict[str, Any]:
            for task in (task for task in self._to_redo if task.can_be_read_again):
                task.future.set_exception(CannotSave(self.problem))
            self._to_redo = [task for task in self._to_redo if not task.can_be_read_again]
            self._durable.watermarks.expect(sources)
            return dict(self._durable.positions)

        return self._put(_Task(restart, "read"))

    def snapshot(self) -> Future[Snapshot]:
        """Takes a snapshot of committed state only, so that no counter falls after a crash."""
        task = _Task(self._snapshot, "read")
        if before := self._before_backfill:
            task.future.set_result(before[1])
            return task.future
        return self._put(task)

    def drain(self) -> None:
        """Let blocked sources through, so that they can stop."""
        self._draining = True
        if backfill := self.backfill:
            backfill.cancel()

    def stop(self) -> None:
        self._queue.put(None)

    def run(self) -> None:
        try:
            if self._run_backfill():
                while self._step():
                    pass
            self.finished.set_result(None)
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            self._give_up(DamagedStore(self._durable.store.path, error))
        except BaseException as error:
            self._give_up(error)

    def _run_backfill(self) -> bool:
        """False if it was cancelled: then nothing more may be stored, least of all a later time."""
        if backfill := self.backfill:
            backfill.is_read.wait()
            with closing(backfill):
                try:
                    while not self._store_backfill(backfill):
                        backfill.cancelled.wait(_RETRY_BACKFILL_AFTER)
                except BackfillCancelled:
                    backfill.stored.set_exception(CannotSave("the monitor is stopping"))
                    self._refuse_all("the monitor is stopping")
                    return False
        self.backfill = self._before_backfill = None
        self.is_live.set()
        return True

    def _store_backfill(self, backfill: Backfill) -> bool:
        try:
            backfill.replay(self._durable)
            self._commit()
        except sqlite3.OperationalError as error:
            self._undo(error)
            return False
        self.problem = None
        backfill.finish()
        return True

    def _put_if_live(self, task: _Task) -> Future[Any]:
        if self._before_backfill:
            raise CannotSave(self.not_ready)
        return self._put(task)

    def _put(self, task: _Task) -> Future[Any]:
        task.future.set_running_or_notify_cancel()  # from here on nobody can cancel it
        self._queue.put(task)
        return task.future

    def _step(self) -> bool:
        timeout = max(self._next_tick - time.monotonic(), 0)
        if self._uncommitted_rows() > _ROWS_IN_A_BURST:
            timeout = min(timeout, _LULL_AFTER_A_BURST)
        try:
            task = self._queue.get(timeout=timeout)
        except queue.Empty:
            task, self._next_tick = _Task(lambda: None, "idle"), 0
        try:
            if task and task.kind != "idle":
                self._do(task)
            if task is None or time.monotonic() >= self._next_tick:
                self._tick(is_behind=task is not None and not self._queue.empty())
            elif self._is_commit_due():
                self._commit()
        except sqlite3.OperationalError as error:
            self._undo(error)
        return task is not None

    def _do(self, task: _Task) -> None:
        if self.problem and task.kind == "source":
            self._to_redo.append(task)  # its place in the queue stays taken, so its source waits
            return
        if self.problem:
            self._answer_without_saving(task)
            return
        if task.kind == "source":
            self._room.release()
        elif not self._commit_by:
            self._commit_by = time.monotonic() + _LONGEST_WAIT_FOR_A_COMMIT
        self._uncommitted.append((task, None))
        try:
            self._uncommitted[-1] = task, task.work()
        except (KeyReused, ConfigChanged, Refused) as error:
            self._uncommitted.pop()
            task.future.set_exception(error)

    def _snapshot(self) -> Snapshot:
        if not self.problem:
            return self._durable.snapshot()
        self._send(self._durable.tick_without_store())
        return self._durable.engine.snapshot()

    def _is_commit_due(self) -> bool:
        if self._commit_by and (self._queue.empty() or time.monotonic() > self._commit_by):
            return True
        if not self._uncommitted:
            return False
        last, _ = self._uncommitted[-1]
        is_full = len(self._uncommitted) >= _TASKS_IN_A_COMMIT
        is_lull = last.has_caught_up and self._queue.empty()
        most_rows = _ROWS_IN_A_BURST if is_lull else _ROWS_IN_A_COMMIT
        return last.kind in ("read", "reload") or is_full or self._uncommitted_rows() > most_rows

    def _uncommitted_rows(self) -> int:
        return sum(task.rows for task, _ in self._uncommitted)

    def _tick(self, is_behind: bool) -> None:
        self._next_tick = time.monotonic() + TICK_SECONDS
        if self.problem:
            self._try_again()
            return
        if self._durable.tick():
            self._next_tick = time.monotonic() + 0.02
        if is_behind and not (self._durable.unannounced or self._is_commit_due()):
            return  # after a join a commit writes many pages, and would write them again next time
        self._commit()
        self._durable.store.tidy(self._durable.engine.now)

    def _commit(self) -> None:
        began = time.monotonic()
        entries = self._durable.commit()
        if any(task.rows for task, _ in self._uncommitted):
            self.commit_duration.observe(time.monotonic() - began)
        done, self._uncommitted, self._commit_by = self._uncommitted, [], 0.0
        for task, result in done:
            task.finish(result)
        self._send(entries)

    def _undo(self, error: sqlite3.OperationalError) -> None:
        where = self._durable.store.path or "the temporary folder"
        if not self.problem:
            self._failed_at = self._durable.clock.now()
            log.error("cannot save to %s: %s. No events are taken until it can.", where, error)
        self.problem = f"cannot save state: {error}"
        self._durable.roll_back()
        undone, self._uncommitted, self._commit_by = self._uncommitted, [], 0.0
        self._to_redo[:0] = [task for task, _ in undone if task.kind == "source"]
        for task, _ in undone:
            if task.kind != "source":
                self._answer_without_saving(task)

    def _answer_without_saving(self, task: _Task) -> None:
        if task.kind == "read":
            task.finish(task.work())
        else:
            task.future.set_exception(CannotSave(self.problem))

    def _try_again(self) -> None:
        """A checkpoint proves that there is room. If it fails, the engine is as it was."""
        durable = self._durable
        self._send(durable.tick_without_store())
        durable.store.journal.request_checkpoint()
        try:
            self._commit()
        except sqlite3.OperationalError:
            return
        self._save_start()
        durable.watermarks.note_outage(self._failed_at, durable.clock.now())
        while self._to_redo:
            task = self._to_redo.pop(0)
            self._uncommitted.append((task, None))
            self._uncommitted[-1] = task, task.work()
        self._commit()
        self.problem, self._room = None, threading.Semaphore(_QUEUED_DELIVERIES)
        log.info("state is being saved again")

    def _give_up(self, error: BaseException) -> None:
        self.finished.set_exception(error)
        self._refuse_all("the monitor is stopping after an error")

    def _refuse_all(self, problem: str) -> None:
        """Answer everyone who waits, until told to stop."""
        self.problem, self._draining = problem, True
        self.is_live.set()
        for task, _ in self._uncommitted:
            task.future.set_exception(CannotSave(problem))
        while (waiting := self._queue.get()) is not None:
            waiting.future.set_exception(CannotSave(problem))
