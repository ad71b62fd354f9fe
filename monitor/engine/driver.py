"""Turns batches, time and settings into commands, and keeps the join in step with them.

`serve`, `report` and the Python interface all change the engine through this. A `watermark` is the
time up to which all sources have been read; no wait ends after it. None means the present.
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.config.rules import DriftRule
from monitor.engine import intake
from monitor.engine.commands import (
    Accept,
    Command,
    Forget,
    ForgetSegment,
    Ingest,
    Tick,
)
from monitor.engine.engine import Effects, Engine
from monitor.engine.model_eviction import next_eviction
from monitor.errors import NotFound, Refused
from monitor.events.batch import ABSENT, ANY_MODEL, Batch, Events
from monitor.join.entries import Entries
from monitor.join.results import feed_of_forgotten
from monitor.join.runs.store import RunStore
from monitor.stats.arrays import Ints
from monitor.text import listed, quoted, suggestion
from monitor.times import NEVER, NO_TIME


def _check_among(kind: str, name: str, names: Collection[str]) -> None:
    if name not in names:
        raise NotFound(f"there is no {kind} {quoted(name)}; {suggestion(name, names)}")


def _first_time(batch: Batch) -> int:
    return min(int(events.time[0]) for events in batch.events)


class _EmptyEngine(NamedTuple):
    """What intake may take an engine for, if it has room for every model and no later time."""

    monitoring: Monitoring
    now: int = NO_TIME
    models: Collection[str] = ()


class Driver:
    """It changes one engine and its join together."""

    def __init__(
        self,
        engine: Engine,
        store: RunStore,
        on_applied: Callable[[Command, Effects], None] = lambda *_: None,
        unused_models: Callable[[], Collection[str]] = list,
    ) -> None:
        self._unused_models = unused_models
        self.engine, self._store, self._on_applied = engine, store, on_applied

    def apply(self, command: Command) -> None:
        self._on_applied(command, self.engine.apply(command))

    def ingest(
        self,
        batch: Batch,
        locate: Callable[[int], tuple[str, int]],
        now: int,
        max_future: int | None,
        watermark: int | None = None,
    ) -> None:
        """A batch that arrives now. `locate` gives the source and line to show for a line of it."""
        self._end_waits(now, watermark)
        intake.reject_future(batch, max(now, self.engine.now), max_future)
        for piece in self._between_evictions(batch, lambda e: np.full(len(e), now), watermark):
            command = intake.arriving(
                piece, "", now, max_future, self.engine, self._store, watermark
            )
            self.apply(intake.located(command, locate))

    def _between_evictions(
        self, batch: Batch, times_of: Callable[[Events], Ints], watermark: int | None
    ) -> Iterator[Batch]:
        """The batch in pieces, cut at each row for which an idle model may have to give way.

        So the same models are evicted as if the rows came one by one. Each piece must be applied
        before the next is taken. Afterwards the batch has the events and rejections of them all.
        """
        rest, piece, pieces, tried = batch.events, batch, [], NO_TIME
        while cut := next_eviction(self.engine, rest, times_of, tried):
            line, time, model = cut
            before = [events.where(events.line < line) for events in rest]
            rest = [*filter(len, (events.where(events.line >= line) for events in rest))]
            piece.events = [*filter(len, before)]
            if piece.events:
                yield piece
                pieces.append(piece := Batch())
            while self._end_waits(time, time if watermark is None else min(time, watermark)):
                pass
            self.make_room({model}, time)
            # If none was idle after all, the next try must be later.
            tried = (
                time if len(self.engine.models) >= self.engine.monitoring.max_models else NO_TIME
            )
        piece.events = rest
        yield piece
        for piece in pieces:
            batch.extend(piece)

    def make_room(self, coming: set[str], now: int) -> None:
        engine = self.engine
        new = coming - engine.models.keys() - {ANY_MODEL}
        if new and (lacking := len(engine.models) + len(new) - engine.limits.max_models) > 0:
            if now > engine.now and engine.idle_models(now):
                self.apply(Tick(now))  # an alert that their silence has caused keeps them
            for name in [idle for idle in engine.idle_models(now) if idle not in coming][:lacking]:
                self.apply(Forget(name, "idle"))

    def forget(self, model: str) -> None:
        _check_among("model", model, [*self.engine.models, *self._unused_models()])
        self._rewrite(lambda entries: entries.without_models([model]))
        self.apply(Forget(model, "request"))

    def forget_segment(self, model: str, field: str, segment: str) -> None:
        self._check_known(model)
        settings, waiting = self.engine.models[model].configured, 0
        _check_among("segment field in use", field, settings.segments)
        _check_among("segment", segment, self.engine.models[model].counts.segments[field].names)

        def without(entries: Entries) -> Entries:
            nonlocal waiting
            # The whole model keeps the counted ones, so a repeat must still find them.
            gone = entries.in_segment(model, settings, field, segment)
            gone &= (entries.counted_class == ABSENT) & (entries.label.time == NO_TIME)
            waiting += int((gone & (entries.counted_at == NO_TIME)).sum())
            return entries.where(~gone)

        self._rewrite(without)
        self.apply(ForgetSegment(model, field, segment, waiting))

    def accept(
        self, rule: str, model: str | None, class_name: str | None, segment: str | None
    ) -> None:
        """Without `model`, it must fire for only one."""
        rules = {known.name: known for known in self.engine.monitoring.alerts}
        _check_among("alert rule", rule, rules)
        if model is not None:
            self._check_known(model)
        if not rules[rule].has_baseline:
            raise Refused(f"{rule} has no baseline; change its limit in the config, and reload")
        firing = [
            name
            for name, candidate in self.engine.models.items()
            if model in (None, name)
            and any(
                e.rule.name == rule and e.firing_for(class_name, segment) for e in candidate.rules
            )
        ]
        if len(firing) != 1:
            problem = f"fires for {listed(firing)}; name one model" if firing else "is not firing"
            raise Refused(f"{rule} {problem}")
        if isinstance(rules[rule], DriftRule) and self.engine.models[firing[0]].settings.reference:
            raise Refused(f"{rule} goes by the stated `reference`; change that, and reload")
        self.apply(Accept(firing[0], rule, class_name, segment))

    def _check_known(self, model: str) -> None:
        _check_among("model", model, self.engine.models)

    def replay(
        self, batch: Batch, watermark: int | None = None, latest: int = NEVER, start: int = NO_TIME
    ) -> None:
        """The next batch of events in the order of their times, which are the clock.

        None is processed before `start` or after `latest`.
        """
        engine = self.engine

        def earliest(model: str) -> int:
            return max(engine.earliest(model), start)

        self._begin_at(max(min(latest, _first_time(batch)), start))
        for piece in self._between_evictions(batch, lambda e: e.time.clip(max=latest), watermark):
            self.apply(intake.replaying(piece, engine, earliest, self._store, watermark, latest))
        while self._forget_excess():
            pass

    def join_ahead(self, batch: Batch, start: int, may_evict: bool) -> Callable[[], None]:
        """As `replay`, for an engine that began empty. It gives the rest of the work.

        Unless names may be evicted, the join then needs nothing of the engine. So it can run while
        the engine counts the batch before.
        """
        if may_evict:
            return partial(self.replay, batch, start=start)
        first, empty = max(_first_time(batch), start), _EmptyEngine(self.engine.monitoring)
        command = intake.replaying(batch, empty, lambda _: start, self._store)

        def count() -> None:
            self._begin_at(first)
            self.apply(command)

        return count

    def _begin_at(self, time: int) -> None:
        if self.engine.now == NO_TIME:
            self.apply(Tick(time))

    def tick(self, tick: Tick, watermark: int | None = None) -> bool:
        """True if more waits may be over than were dealt with."""
        if tick.cause == "set_back":
            self._rewrite(lambda entries: entries.no_later_than(tick.now))
        if tick.cause == "time":
            has_more = self._end_waits(tick.now, watermark) or self._forget_excess()
            self.apply(tick)
            return has_more
        self.apply(tick)
        return True

    def drop_due(self, now: int, watermark: int) -> int:
        """Forget the entries whose waits `tick` would end next, and say only how many."""
        due = self._store.take_due(min(now, watermark), intake.EXPIRIES_AT_A_TIME)
        return sum(len(Entries.restored(rows)) for rows in due)

    def _rewrite(self, change: Callable[[Entries], Entries]) -> None:
        self._store.rewrite(lambda rows: change(Entries.restored(rows)).save())

    def _forget_excess(self) -> bool:
        """Forget some ids if the join is past `max_join_mb`. True if it did."""
        most_bytes = self.engine.limits.max_join_mb * 1_000_000
        excess = self._store.take_excess(most_bytes, intake.EXPIRIES_AT_A_TIME)
        for rows in excess:
            self.apply(Ingest(self.engine.now, feed=feed_of_forgotten(Entries.restored(rows))))
        return bool(excess)

    def _end_waits(self, now: int, watermark: int | None) -> bool:
        command = intake.expiring(now, self.engine, self._store, watermark)
        if command:
            self.apply(command)
        return command is not None
