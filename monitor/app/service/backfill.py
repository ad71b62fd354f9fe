"""Under the event clock, the backlog that a start finds is replayed as `report` would replay it.

Sources deliver into a spool until each has caught up. The spool is then replayed in the order of
time, and committed with the sources' positions in one transaction.
"""

import itertools
import logging
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from monitor.alerts.alert import AlertTransition, Subject
from monitor.app.replay.loop import replay_spool
from monitor.app.replay.spool import Spool, temporary_space
from monitor.app.service.absent_fields import AbsentFields
from monitor.app.service.clock import Clock
from monitor.app.service.durable import HTTP_SEEN, DurableEngine
from monitor.app.service.quarantine import is_unforeseen, quarantine
from monitor.config.schema import Config, SourceSettings
from monitor.engine import intake
from monitor.engine.commands import Ingest, Tick
from monitor.events.batch import Batch
from monitor.events.rejections import MOST_EXAMPLES
from monitor.inputs.compression import decompressed
from monitor.inputs.failures import UNFORESEEN
from monitor.inputs.hints.unused import time_fields
from monitor.inputs.mapping import mapping_of
from monitor.inputs.preview import preview_of_text
from monitor.inputs.sources.base import Delivery
from monitor.text import counted, quoted
from monitor.times import DAY, HOUR, NO_TIME, iso

log = logging.getLogger(__name__)

_LOG_EVERY = 5  # seconds
_MOST_PREVIEWS, _PREVIEW_BYTES = 4, 1 << 20


class BackfillCancelled(Exception):
    """The monitor is stopping."""


class _BatchFailed(Exception):
    """A batch raised an unforeseen error, and may have left the engine half changed."""


class Backfill:
    """Collects the backlog of the sources, and then replays it."""

    def __init__(self, config: Config, sources: Iterable[object], clock: Clock) -> None:
        self._max_future, self._clock = config.max_future, clock
        self._folder = config.state_dir
        self._monitoring, self._absent_fields = config.monitoring, AbsentFields()
        with temporary_space(self._folder):
            self._spool = Spool(config.monitoring, self._folder, self._stop_if_cancelled)
        self._mapping = mapping_of(config, SourceSettings())
        self._untimed_sources: set[str] = set()
        self._too_old = self._unnotified = self._redated = self._untimed = 0
        self._behind, self._lock = set(sources), threading.Lock()
        self._positions: dict[str, Any] = {}
        self._read_through: dict[object, float] = {}
        self._findings = Ingest(NO_TIME)  # what the spool does not hold
        self._logged_at = time.monotonic()
        self.is_read = threading.Event()
        self.stored: Future[Any] = Future()
        self.progress, self.description = 0.0, "backfilling: reading the sources"
        self.cancelled = threading.Event()

    def add(self, delivery: Delivery, source: object) -> bool:
        """Add a delivery, from any thread. False means that the backlog was already complete."""
        with self._lock, temporary_space(self._folder):
            if self.is_read.is_set():
                return self.cancelled.is_set()
            try:
                self._spool_events(delivery)
            except BaseException as error:
                if isinstance(error, OSError) or not is_unforeseen(error):
                    raise
                self._spool_events(quarantine(delivery, error))
            self._positions |= delivery.positions
            if delivery.read_through is not None:
                self._read_through[source] = delivery.read_through
            if delivery.read_through is not None or delivery.unreachable:
                self._behind.discard(source)
            self._report(0, f"read {counted(self._spool.rows, 'event')} so far")
            if not self._behind:
                self.is_read.set()
            return True

    def _spool_events(self, delivery: Delivery) -> None:
        batch, now = Batch(), self._clock.peek()
        batch.extend(delivery.batch)
        self._absent_fields.check(batch, self._monitoring)
        intake.reject_future(batch, now, self._max_future)
        self._redated += intake.redate_future(batch, now)
        self._spool.add(batch, delivery.place_of)
        for events in batch.events:
            for line in events.line[events.time == NO_TIME][:1].tolist():
                self._untimed_sources.add(delivery.place_of(line)[0])
        rejected = intake.with_rejections(Ingest(now), batch.rejections, "")
        self._findings.rejected.update(rejected.rejected)
        self._findings.rejections.extend(intake.located(rejected, delivery.place_of).rejections)
        del self._findings.rejections[:-MOST_EXAMPLES]
        self._findings.observations.extend(batch.observations)

    def finish(self) -> None:
        """Answers the sources and logs a summary, once the backfill is committed."""
        self.stored.set_result(None)
        if self._spool.rows:
            events = counted(self._spool.rows, "event")
            ended = counted(self._unnotified, "incident")
            log.info("backfilled %s; %s began and ended in them, unnotified", events, ended)
        if self._spool.timed and (newest := self._spool.span[1] - 1) < self._clock.peek() - DAY:
            log.info(
                "the newest of them is from %s, and windows end now; to see their time, choose a "
                "range on the page or run `monitor report`",
                iso(newest),
            )
        if self._untimed:
            log.warning("%s", self._note_on_untimed())
        if self._redated:
            log.warning(
                "%s had a timestamp in the future, and counted as of now; check the clock and the "
                "time zone of their sender",
                counted(self._redated, "backfilled event"),
            )
        if self._spool.strays:
            log.warning("%s", self._spool.strays.note)
        if self._too_old:
            log.warning(
                "the stored state of their model is over an hour newer than %s, so waits and rules "
                "saw those as late; an empty state directory would replay them in their own time",
                counted(self._too_old, "backfilled event"),
            )

    def _note_on_untimed(self) -> str:
        fields = []
        for path in map(Path, sorted(self._untimed_sources)[:_MOST_PREVIEWS]):
            with suppress(*UNFORESEEN):  # it only serves a hint
                if path.is_file():  # a pipe cannot be read again
                    with path.open("rb") as file:
                        start = decompressed(file, file.peek(8)).read(_PREVIEW_BYTES)
                    fields += time_fields(preview_of_text(start, self._mapping))
        untested = "; the default rules did not test them, as their order may mean nothing"
        return (
            f"{counted(self._untimed, 'backfilled event')} had no timestamp, and counted as of now"
            f"{untested * self._monitoring.has_default_rules}. If "
            f"{f'the field {quoted(fields[0])}' if fields else 'a field'} holds their time, name "
            "it with --timestamp (`fields.timestamp`), and start with a new --state-dir"
        )

    def cancel(self) -> None:
        """Stops it. Nothing of it is stored, so the next start reads it again."""
        self.cancelled.set()
        self.is_read.set()

    def close(self) -> None:
        with self._lock:
            self._spool.close()

    def replay(self, durable: DurableEngine) -> None:
        """Starts again without any batch that raises an unforeseen error."""
        failed: dict[int, Delivery] = {}
        self._stop_if_cancelled()
        with temporary_space(self._folder):
            self._spool.finish(self._clock.peek(), is_live=True)
            while True:
                try:
                    return self._replay(durable, failed)
                except _BatchFailed:
                    durable.roll_back()

    def _replay(self, durable: DurableEngine, failed: dict[int, Delivery]) -> None:
        now, firing = durable.now(), durable.engine.firing()
        driver, spool, engine = durable.driver, self._spool, durable.engine
        # Labels that come by HTTP, or have no time, cannot be placed in the downtime.
        is_resumed = engine.has_events and (HTTP_SEEN in durable.positions or self._untimed_sources)
        if is_resumed or not spool.timed:
            durable.resume(after_backfill=spool.timed)
        if self._untimed_sources:
            driver.apply(Tick(now := max(now, engine.now), "untimed"))
        for source, read_through in self._read_through.items():
            durable.watermarks.advance(source, durable.clock.at(read_through))
        stored_until, self._too_old = {name: engine.earliest(name) for name in engine.models}, 0
        numbers, self._untimed = itertools.count(), 0 if spool.timed else spool.rows

        def apply(batch: Batch) -> None:
            self._stop_if_cancelled()
            number = next(numbers)
            for events in batch.events if spool.timed else ():
                self._untimed += int((events.time == now).sum()) if self._untimed_sources else 0
                self._too_old += int(
                    (events.time < stored_until.get(events.model, NO_TIME) - HOUR).sum()
                )
            try:
                if number in failed:
                    rejections = failed[number].batch.rejections
                    driver.apply(
                        intake.with_rejections(Ingest(driver.engine.now), rejections, "backfill")
                    )
                elif spool.timed:
                    driver.replay(batch, durable.watermarks.lowest(now), now, spool.start)
                else:
                    batch.events = [replace(e, time=np.full(len(e), NO_TIME)) for e in batch.events]
                    driver.ingest(batch, lambda line: ("backfill", line), now, None, NO_TIME)
            except BaseException as error:
                if number in failed or not is_unforeseen(error):
                    raise
                failed[number] = quarantine(Delivery("backfill", batch), error)
                raise _BatchFailed from None
            durable.archive()

        def report(done: float, time: int) -> None:
            reached = iso(min(time, now) if spool.timed else now)[:19]
            self._report(done, f"replayed {done:.0%}, up to {reached}Z")

        replay_spool(spool, lambda batch: partial(apply, batch), report, now)
        if self._findings.rejected or spool.rows:
            driver.apply(replace(self._findings, now=driver.engine.now))
        durable.take(Delivery("", Batch(), self._positions))
        while durable.tick():
            self._stop_if_cancelled()
        everything, durable.unannounced = (
            durable.unannounced,
            _to_notify(durable.unannounced, firing),
        )
        self._unnotified = (len(everything) - len(durable.unannounced)) // 2

    def _stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise BackfillCancelled

    def _report(self, progress: float, doing: str) -> None:
        self.progress, self.description = progress, f"backfilling: {doing}"
        if time.monotonic() - self._logged_at >= _LOG_EVERY:
            self._logged_at = time.monotonic()
            log.info("%s", self.description)


def _to_notify(
    transitions: list[AlertTransition], firing_before: dict[Subject, AlertTransition]
) -> list[AlertTransition]:
    """Keeps the ends of incidents that receivers know of, and the starts of open ones."""
    transitions = [change for change in transitions if not change.is_update]
    known, last = set(firing_before), {change.subject: change for change in transitions}
    kept = []
    for change in transitions:
        if change.subject in known or (change.state == "firing" and last[change.subject] is change):
            kept.append(change)
        known.discard(change.subject)
    return kept
