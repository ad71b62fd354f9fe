"""Keeps the engine and the store in step, on the monitor's clock."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec
import pydantic

from monitor.alerts.alert import AlertTransition
from monitor.app.cluster.merging import ResultMerger
from monitor.app.cluster.results import WorkerResults
from monitor.app.service.absent_fields import AbsentFields
from monitor.app.service.clock import SMALLEST_JUMP, Clock
from monitor.app.service.event_log import EventLog
from monitor.app.service.outbox import Outbox
from monitor.app.service.quarantine import is_unforeseen, quarantine
from monitor.app.service.watermarks import Watermarks
from monitor.config.monitoring import Monitoring
from monitor.config.schema import Config
from monitor.engine.commands import Command, Forget, Ingest, Tick, saved_config
from monitor.engine.driver import Driver
from monitor.engine.engine import Effects, Engine
from monitor.engine.models import EngineOptions
from monitor.engine.snapshot import Mark, Snapshot
from monitor.events.batch import Batch
from monitor.events.rejections import Rejection
from monitor.inputs.sources.base import Delivery
from monitor.join.runs.encoding import Rows
from monitor.store.database import DamagedStore
from monitor.store.history.archive import archive, history_grid
from monitor.store.history.query import Query
from monitor.store.history.reading import HistoryReading
from monitor.store.history.reference import fill_references
from monitor.store.reconfiguring import reconfigure
from monitor.store.store import OutboxEntry, Store
from monitor.text import counted
from monitor.times import DAY, HOUR, SECOND, iso

log = logging.getLogger(__name__)

_WORKERS = "workers"  # how far their results have been counted is stored like a position
HTTP_SEEN = "http"  # likewise, when the first event came by HTTP
_MOST_PERIODS = 500
_SEGMENTS_AT_A_TIME, _BETWEEN_ARCHIVES = 5000, 20 * SECOND
_IMPLAUSIBLY_EARLY = 30 * DAY  # for a start: such a clock has likely not been set yet


class Receipt(NamedTuple):
    """Tells a sender how many of its rows were accepted, and why others were not."""

    accepted: int
    rejected: int
    errors: list[Rejection]
    unmatched: int = 0  # retractions whose id had no such label


class IdempotencyKey(NamedTuple):
    """Holds a sender's name for a delivery, and a digest of what it sent."""

    key: str
    digest: bytes


class KeyReused(Exception):
    """An idempotency key came again with other content."""


class JoinView(NamedTuple):
    """Holds what the join remembers at one time, for any thread to read."""

    rows: Callable[[], Iterator[Rows]]
    monitoring: Monitoring
    models: list[str]
    now: int


class DurableEngine:
    """Applies commands, and commits or undoes them. One thread at a time may use it."""

    driver: Driver
    positions: dict[str, Any]  # as committed; changed in place, so other threads get a copy
    unannounced: list[AlertTransition]  # this and the next two: since the last commit
    _moved: dict[str, Any]
    _uncommitted: list[tuple[Delivery, IdempotencyKey | None, object]]

    def __init__(
        self,
        config: Config,
        store: Store,
        clock: Clock,
        receivers_of: Callable[[Config], list[str]] = lambda _: [],
    ) -> None:
        """Loads the stored state, whose settings hold until `configure` is called."""
        self.config = self._committed_config = config
        self.store, self.clock, self._receivers_of = store, clock, receivers_of
        self.watermarks, self._event_log = Watermarks(), EventLog()
        self._absent_fields, self._unmatched_retractions = AbsentFields(), 0
        self._archived_at, self._marks = clock.peek(), list[Mark]()
        self._configured_at, self._to_archive = clock.peek(), list[str]()
        with self._damage_explained():
            self.outbox = Outbox(store.outbox())
        self._load()
        if self.engine.now - clock.now() > _IMPLAUSIBLY_EARLY:
            clock.continue_from(self.engine.now)

    @property
    def engine(self) -> Engine:
        return self.driver.engine

    def configure(self, config: Config, ends_grace: bool = False) -> list[str]:
        """Switches to a config, and gives the lines that it will log. A commit must come next."""
        self.config, before = config, self.engine.now
        if is_changed := saved_config(config.monitoring) != saved_config(self.engine.monitoring):
            self.archive(is_due=True)
        self._configured_at = self.clock.peek()
        forgotten, notes = reconfigure(
            self.driver, self.store, config.monitoring, self._configured_at, ends_grace
        )
        self._event_log.notes += notes
        if is_changed and self.store.path and fill_references(self.engine, self.store.history):
            self.store.journal.request_checkpoint()
        if (_WORKERS in self.positions or _WORKERS in self._moved) and self.engine.now != before:
            with self._merger() as merger:
                merger.note_reload(before, forgotten)
        return notes

    def end_grace(self) -> list[str]:
        """Deletes what only replaced configs would keep. It must be committed next."""
        self.tick()
        notes = self.configure(self.config, ends_grace=True)
        self.archive(is_due=True)
        return notes

    def change(self, request: Callable[[Driver], None]) -> list[Mark]:
        """Accept or forget something. It must be committed next."""
        self.tick()
        self.archive(is_due=True)
        known, self._marks = set(self.engine.models), []
        before = self.engine.now
        request(self.driver)
        if _WORKERS in self.positions:
            with self._merger() as merger:
                merger.note_reload(before, list(known - set(self.engine.known_models)))
        return self._marks

    def archive(self, is_due: bool = False) -> None:
        """Move history to disk: every hour, or sooner if a backlog brings many periods."""
        now, engine = self.clock.peek(), self.engine
        if not (self.store.path and engine.monitoring.history):
            return
        if is_due or any(
            m.counts.outcomes[None].unarchived_buckets > _MOST_PERIODS
            for m in engine.models.values()
        ):
            self._to_archive, skipped = [], []
        elif abs(now - self._archived_at) >= (_BETWEEN_ARCHIVES if self._to_archive else HOUR):
            due = self._to_archive or list(engine.models)
            self._to_archive = self._left_for_later(due)
            skipped = [*self._to_archive, *engine.models.keys() - due]
        else:
            return
        archive(engine, self.store.history, now, but=skipped)
        self.store.journal.request_checkpoint()
        self._archived_at = now

    def _left_for_later(self, names: list[str]) -> list[str]:
        """Gives the models to archive next time, since all at once would hold up a scrape."""
        names, segments = [name for name in names if name in self.engine.models], 0
        while names and segments < _SEGMENTS_AT_A_TIME:
            parts = self.engine.models[names.pop(0)].parts
            segments += sum(len(s.names) for part in parts for s in part.counts.segments.values())
        return names

    def history(self, given: Mapping[str, str | None]) -> Callable[..., Snapshot]:
        """Call this just after a commit. The slow part is left to the function that it returns."""
        snapshot, store = self.engine.snapshot(), self.store
        if (query := Query.of(given, snapshot.calendar, snapshot.now)) is None:
            return lambda *_: snapshot
        monitoring = self.engine.limits
        return HistoryReading(store.path, monitoring, snapshot, query, store.history.damaged)

    def join_view(self) -> JoinView:
        engine = self.engine
        return JoinView(self.store.runs.frozen(), engine.monitoring, [*engine.models], engine.now)

    def resume(self, after_backfill: bool = False) -> None:
        """Go on after a time in which no label could reach the monitor."""
        now = self.now()
        if now - self.engine.now >= SECOND:
            self.watermarks.note_outage(self.engine.now, now)
            self.driver.tick(Tick(now, "will_resume" if after_backfill else "resume"))

    def now(self) -> int:
        """Reads the clock, and brings the engine in line with a jump that has lasted."""
        now = self.clock.now()
        jumped = self.clock.take_confirmed_jump()
        if now < self.engine.now - SMALLEST_JUMP:
            log.warning(
                "the clock went back from %s to %s; what is dated later gets this date",
                iso(self.engine.now),
                iso(now),
            )
            self.driver.tick(Tick(now, "set_back"))
        elif jumped:
            self.resume()
        return max(now, self.engine.now)

    def take(
        self, delivery: Delivery, request: IdempotencyKey | None = None, source: object = None
    ) -> Receipt:
        """If counting it raises an unforeseen error, its rows are rejected instead."""
        if request and (known := self.store.reply_to(request.key)):
            digest, (accepted, rejected, errors, *unmatched) = known
            if digest != request.digest:
                raise KeyReused
            return Receipt(accepted, rejected, [Rejection(*error) for error in errors], *unmatched)
        try:
            return self._take(delivery, request, source)
        except BaseException as error:
            if not is_unforeseen(error):
                raise
            self._rebuild()
            if not self._try_to_end_waits():  # which come first, and may have been the cause
                return self.take(delivery, request, source)
            return self._take(quarantine(delivery, error), request, source)

    def _rebuild(self) -> None:
        """An error may have left the engine half changed, so all since the commit is done again."""
        taken = self._uncommitted
        self.roll_back()
        for delivery, request, source in taken:
            self._take(delivery, request, source)

    def _try_to_end_waits(self) -> bool:
        """False if that raised an unforeseen error. The ids that were due are then quarantined."""
        now = self.now()
        try:
            self._has_more_waits = self.driver.tick(Tick(now), self.watermarks.lowest(now))
        except BaseException as error:
            if not is_unforeseen(error):
                raise
            self._rebuild()
            if not (due := self.driver.drop_due(now, self.watermarks.lowest(now))):
                raise
            log.error("quarantined %s whose wait ended", counted(due, "id"), exc_info=error)
            self.driver.apply(Ingest(now, rejected=Counter(internal_error=due)))
            return False
        return True

    def _take(self, delivery: Delivery, request: IdempotencyKey | None, source: object) -> Receipt:
        batch, now = Batch(), self.now()
        batch.extend(delivery.batch)  # a copy: after a failed commit the delivery is taken again
        self._unmatched_retractions = 0
        if batch.events or batch.rejections.total:
            self._absent_fields.check(batch, self.config.monitoring)
            max_future = self.config.max_future
            if max_future is not None:  # the sender may share the system clock, and that be right
                max_future += max(self.clock.jump, 0)
            self.driver.ingest(
                batch, delivery.place_of, now, max_future, self.watermarks.lowest(now)
            )
        if isinstance(delivery, WorkerResults):
            self.driver.make_room({m for result in delivery.results for m in result.rows}, now)
            with self._merger() as merger:
                self.driver.apply(merger.merge(delivery.results, now, self.engine))
        self._moved |= delivery.positions
        if delivery.source == "HTTP" and HTTP_SEEN not in self.positions:
            self._moved[HTTP_SEEN] = now
        if delivery.read_through is not None:
            self.watermarks.advance(source, self.clock.at(delivery.read_through))
        rejections, unmatched = batch.rejections, self._unmatched_retractions
        receipt = Receipt(batch.accepted, rejections.total, rejections.examples, unmatched)
        if request:
            self.store.keep_reply(request.key, (request.digest, receipt), now)
        self._uncommitted.append((delivery, request, source))
        return receipt

    def tick(self) -> bool:
        """Let time pass. True if more waits may be over than were dealt with."""
        has_more = not self._try_to_end_waits() or self._has_more_waits
        self.archive()
        if abs(self.clock.peek() - self._configured_at) >= HOUR:
            self.configure(self.config)  # so that what it has left unused expires
        return has_more

    def tick_without_store(self) -> list[OutboxEntry]:
        """While nothing can be stored, windows age and rules are evaluated, but no wait ends."""
        self.driver.apply(Tick(self.clock.now()))
        transitions, self.unannounced = self.unannounced, []
        if transitions:
            self.store.unsaved_time.set(self.engine.now)
        self._event_log.committed(transitions, self.engine)
        entries = self.outbox.entries_for(transitions, self._receivers_of(self.config))
        self.outbox.keep_unstored(entries)
        return entries

    def snapshot(self) -> Snapshot:
        self.tick()
        return self.engine.snapshot()

    def commit(self) -> list[OutboxEntry]:
        """Store all that was taken; return the notifications that may now be sent."""
        entries = self.outbox.entries_for(self.unannounced, self._receivers_of(self.config))
        rows, deleted = self.outbox.to_store(entries)
        self.store.commit(self.engine.checkpoint, self._moved, rows, deleted)
        self.outbox.stored(deleted)
        self.watermarks.commit()
        for key, position in self._moved.items():
            if position is None:
                self.positions.pop(key, None)
            else:
                self.positions[key] = position
        self._event_log.committed(self.unannounced, self.engine)
        self._moved, self._uncommitted, self.unannounced = {}, [], []
        self._committed_config, in_use = self.config, self.config.monitoring.models_in_use
        in_use.intersection_update(self.engine.models)
        in_use.update(self.engine.models)
        return entries

    def roll_back(self) -> None:
        self.store.roll_back()
        self.config = self._committed_config
        self.watermarks.roll_back()
        self._event_log.roll_back()
        self._load()

    def _load(self) -> None:
        """A commit with a transition is a checkpoint, so any that the journal yields is new."""
        self._moved, self._uncommitted, self.unannounced = {}, [], []
        with self._damage_explained():
            self.positions = self.store.positions()
            checkpoint, journal = self.store.journal.load()
            options = EngineOptions(history=history_grid) if self.store.path else EngineOptions()
            engine = Engine(checkpoint or self.config.monitoring, options)
            for command in journal:
                self.unannounced += engine.apply(command).transitions
            if unsaved := self.store.unsaved_time.value:
                self.unannounced += engine.apply(Tick(unsaved)).transitions
        if self.unannounced:
            self.store.journal.request_checkpoint()
        self.is_new = checkpoint is None
        self.driver = Driver(engine, self.store.runs, self._on_applied, self.store.unused.models)

    @contextmanager
    def _damage_explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, msgspec.DecodeError, pydantic.ValidationError) as error:
            raise DamagedStore(self.store.path, error) from None

    @contextmanager
    def _merger(self) -> Iterator[ResultMerger]:
        """Gives the merger of the workers' results, and has the next commit store its position."""
        yield (
            merger := ResultMerger(self._moved.get(_WORKERS) or self.positions.get(_WORKERS, {}))
        )
        self._moved[_WORKERS] = merger.position

    def _on_applied(self, command: Command, effects: Effects) -> None:
        self.store.journal.append(command)
        if effects.transitions:
            self.unannounced += effects.transitions
            self.store.journal.request_checkpoint()  # so that a restart never decides otherwise
        if isinstance(command, Forget) and command.cause == "request":
            self.store.unused.forget(command.model)
        self._marks = effects.marks
        if isinstance(command, Ingest):
            self._unmatched_retractions += sum(
                n
                for (_, counter, _), n in command.feed.items()
                if counter == "unmatched_retractions"
            )
        self._event_log.applied(command, effects)
