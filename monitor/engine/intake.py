"""From a batch of events to an `Ingest` command: the checks that need a clock, and the join."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Protocol

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.engine.commands import Ingest
from monitor.engine.snapshot import RejectedRow
from monitor.events.batch import ABSENT, ANY_MODEL, Batch, Events
from monitor.events.feed import FeedCounts, count_classes, count_labeled_events
from monitor.events.observations import Observations
from monitor.events.outcomes import UNANSWERED, Outcomes
from monitor.events.rejections import Rejections
from monitor.join.batch import JoinStore, join
from monitor.join.runs.encoding import Rows
from monitor.stats.arrays import Ints
from monitor.text import quoted
from monitor.times import MINUTE, NEVER, NO_TIME, iso

EXPIRIES_AT_A_TIME = 50_000

_CLOCKS_DIFFER_BY = 5 * MINUTE  # at most, where both are set right

_Processed = list[tuple[Events, Ints]]  # events, each with the time at which it is processed


class EngineState(Protocol):
    """What intake needs of the engine. A worker, which has none, keeps as much."""

    @property
    def monitoring(self) -> Monitoring: ...

    @property
    def now(self) -> int: ...

    @property
    def models(self) -> Collection[str]: ...


def arriving(
    batch: Batch,
    source: str,
    now: int,
    max_future: int | None,
    engine: EngineState,
    store: JoinStore,
    watermark: int | None = None,
) -> Ingest:
    """The command for a batch that arrives now. What is refused here moves to its rejections."""
    now = max(now, engine.now)
    reject_future(batch, now, max_future)
    dated = [
        replace(e, time=np.where(e.time == NO_TIME, now, e.time)) if NO_TIME in e.time else e
        for e in _by_model(batch)
    ]
    batch.events = _admitted(dated, engine, batch.rejections)
    for events in batch.events:
        _observe_misdated(events, now, engine.monitoring, batch.observations)
    redate_future(batch, now)
    processed = [(events, np.full(len(events), now)) for events in batch.events]
    command = _command(processed, [], now, engine, store, watermark)
    return with_rejections(
        replace(command, observations=batch.observations),
        batch.rejections,
        source,
    )


def replaying(
    batch: Batch,
    engine: EngineState,
    earliest: Callable[[str], int],
    store: JoinStore,
    watermark: int | None = None,
    latest: int = NEVER,
) -> Ingest:
    """The command for the next events of a replay. Their own times are the clock.

    They are processed no earlier than `earliest` gives for their model, and no later than `latest`.
    """
    admitted = _admitted(_by_model(batch), engine, batch.rejections)
    starts = {name: earliest(name) for name in {*engine.models, *(e.model for e in admitted)}}
    starts[ANY_MODEL] = min((at for name, at in starts.items() if name), default=NO_TIME)
    processed = [(e, np.maximum(np.minimum(e.time, latest), starts[e.model])) for e in admitted]
    now = max((int(times[-1]) for _, times in processed), default=engine.now)
    # The replay has read no further than its newest row, even where that is processed later.
    read = min(now, max(int(events.time[-1]) for events in batch.events))
    watermark = read if watermark is None else min(read, watermark)
    due = store.take_due(watermark, None)
    command = _command(processed, due, now, engine, store, watermark, earliest)
    first_seen = {events.model: int(times[0]) for events, times in processed}
    return with_rejections(replace(command, first_seen=first_seen), batch.rejections, "")


def expiring(
    now: int, engine: EngineState, store: JoinStore, watermark: int | None = None
) -> Ingest | None:
    """The command for some of the waits that are over, if any are."""
    now = max(now, engine.now)
    due = store.take_due(now if watermark is None else min(now, watermark), EXPIRIES_AT_A_TIME)
    return _command([], due, now, engine, store, watermark) if due else None


def with_rejections(command: Ingest, rejections: Rejections, source: str) -> Ingest:
    examples = [RejectedRow(command.now, source, *example) for example in rejections.examples]
    return replace(command, rejected=rejections.counts.copy(), rejections=examples)


def located(command: Ingest, locate: Callable[[int], tuple[str, int]]) -> Ingest:
    """The command, with the source and line of each rejected row as `locate` gives them."""
    examples = [
        RejectedRow(row.time, *locate(row.line), row.reason, row.message)
        for row in command.rejections
    ]
    return replace(command, rejections=examples)


def _by_model(batch: Batch) -> list[Events]:
    parts = defaultdict(list)
    for events in batch.events:
        parts[events.model].append(events)
    joined = [(Events.joined(of_model), len(of_model)) for of_model in parts.values()]
    return [e if count == 1 else e[np.argsort(e.line, kind="stable")] for e, count in joined]


def reject_future(batch: Batch, now: int, max_future: int | None) -> None:
    if max_future is None:
        return
    latest = now + max_future

    def kept(events: Events) -> Events:
        ahead = events.time > latest
        if not ahead.any():
            return events
        batch.rejections.add_rows(
            events.line,
            np.flatnonzero(ahead),
            "future_timestamp",
            lambda row: (
                f"timestamp '{iso(int(events.time[row]))}' is further ahead than `max_future`; "
                "check its clock"
            ),
        )
        return events.where(~ahead)

    batch.events = [events for events in map(kept, batch.events) if len(events)]


def redate_future(batch: Batch, now: int) -> int:
    """No event happens after its arrival, so those dated well after get that. Gives how many."""
    redated, batch.events = 0, list(batch.events)
    for at, events in enumerate(batch.events):
        if (ahead := events.time > now + _CLOCKS_DIFFER_BY).any():
            batch.events[at] = replace(events, time=np.where(ahead, now, events.time))
            redated += int(ahead.sum())
    return redated


def _observe_misdated(
    events: Events, now: int, monitoring: Monitoring, observations: Observations
) -> None:
    """Rows count as behind if they are too old for one of their model's time windows."""
    windows = monitoring.settings_of(events.model).windows
    shortest = min((span.duration for span in windows if span.duration), default=NEVER)
    ages = now - events.time
    for direction, rows in ("ahead", ages < -_CLOCKS_DIFFER_BY), ("behind", ages > shortest):
        if count := int(rows.sum()):
            offset = abs(int(np.median(ages[rows])))
            observations.add(events.model, "misdated", direction, str(offset), count)


def _admitted(found: list[Events], engine: EngineState, rejections: Rejections) -> list[Events]:
    cap, admitted = engine.monitoring.max_models, []
    room = cap - len(engine.models)
    new = [e for e in found if e.model != ANY_MODEL and e.model not in engine.models]
    refused = {events.model for events in sorted(new, key=lambda e: e.line[0])[max(room, 0) :]}
    for events in found:
        if events.model in refused:
            message = f"model {quoted(events.model)} would be one more than `max_models` ({cap})"
            rows = np.arange(len(events))
            rejections.add_rows(events.line, rows, "too_many_models", message)
        else:
            admitted.append(events)
    return admitted


def _command(
    processed: _Processed,
    due: list[Rows],
    now: int,
    engine: EngineState,
    store: JoinStore,
    watermark: int | None = None,
    earliest: Callable[[str], int] | None = None,
) -> Ingest:
    earliest = earliest or (lambda _: engine.now)
    monitoring = engine.monitoring
    feed: FeedCounts = Counter()
    parts: dict[str, list[tuple[Outcomes, Ints]]] = defaultdict(list)
    unlabeled: dict[str, list[Outcomes]] = defaultdict(list)
    unmatched: _Processed = []
    for events, processed_at in processed:
        whole, to_join = events.whole, events.to_join
        if to_join.any():
            unmatched.append((events.where(to_join), processed_at[to_join]))
        if len(rows := np.flatnonzero((events.predicted == ABSENT) & ~to_join)):
            unanswered = Outcomes.of_labeled(events[rows], processed_at[rows])
            unlabeled[events.model].append(unanswered.left_out(UNANSWERED))
        if len(rows := np.flatnonzero((events.label == ABSENT) & ~to_join)):
            unlabeled[events.model].append(Outcomes.of_unlabeled(events[rows], processed_at[rows]))
            parts[events.model] += _without_id(events[rows], processed_at[rows], monitoring, feed)
        if not (is_direct := whole & ~to_join).all():
            events, processed_at = events.where(is_direct), processed_at[is_direct]
        if len(events):
            parts[events.model].append((Outcomes.of_labeled(events, processed_at), events.line))
            count_labeled_events(feed, events, monitoring.settings_of(events.model).class_names)
    if unmatched or due:
        joined = join(monitoring, store, unmatched, due, now, watermark)
        feed.update(joined.feed)
        for outcomes, lines in joined.outcomes:
            parts[outcomes.model].append((outcomes, lines))
        for predictions in joined.unlabeled:
            unlabeled[predictions.model].append(predictions)
    is_mixed = bool(
        unmatched or due or unlabeled
    )  # else each model has one part, which is in order
    return Ingest(
        now,
        [
            _in_order(of_model, earliest) if is_mixed else of_model[0][0]
            for of_model in parts.values()
            if of_model
        ],
        feed,
        unlabeled=[
            _in_order([(part, -part.sign) for part in of_model], earliest)
            for of_model in unlabeled.values()
        ],
    )


def _without_id(
    events: Events, processed_at: Ints, monitoring: Monitoring, feed: FeedCounts
) -> list[tuple[Outcomes, Ints]]:
    """No label can come for these predictions, so `unlabeled` applies to them at once."""
    settings = monitoring.settings_of(events.model)
    count_classes(feed, events.model, "predictions", events.predicted, settings.class_names)
    assumed = np.array([*map(settings.assumes_negative, range(len(settings.class_names)))])
    rows = np.flatnonzero(assumed[events.predicted])
    feed[events.model, "assumed_negative", ""] += len(rows)
    feed[events.model, "without_id", ""] += len(events) - len(rows)
    outcomes = replace(
        Outcomes.of_unlabeled(events[rows], processed_at[rows]), ids=events.ids[rows]
    )
    return [(outcomes, events.line[rows])] if len(rows) else []


def _in_order(parts: list[tuple[Outcomes, Ints]], earliest: Callable[[str], int]) -> Outcomes:
    outcomes = Outcomes.joined([outcomes for outcomes, _ in parts])
    keys = np.concatenate([lines for _, lines in parts]), outcomes.processed_at
    if not all((key[1:] >= key[:-1]).all() for key in keys):
        outcomes = outcomes[np.lexsort(keys)]
    return replace(
        outcomes, processed_at=np.maximum(outcomes.processed_at, earliest(outcomes.model))
    )
