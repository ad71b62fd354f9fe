"""Reads all files, then replays their events."""

import sqlite3
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from monitor.app.replay.audit import audits_of_spool
from monitor.app.replay.dates import by_whole_days
from monitor.app.replay.file_fields import with_file_fields
from monitor.app.replay.inputs import InputFiles, OnProgress
from monitor.app.replay.join_store import ReplayStore
from monitor.app.replay.late_labels import find_late_labels, with_needed_waits
from monitor.app.replay.loop import replay_spool
from monitor.app.replay.ranges import grid_for, of_range
from monitor.app.replay.settings import for_replay
from monitor.app.replay.spool import Spool, temporary_space
from monitor.app.replay.unmatched_ids import note_on_unmatched_ids
from monitor.config.schema import Config
from monitor.counts.calendar import Period
from monitor.engine.commands import Ingest, Tick
from monitor.engine.driver import Driver
from monitor.engine.engine import Engine
from monitor.engine.models import EngineOptions
from monitor.engine.snapshot import RejectedRow, Snapshot
from monitor.errors import MonitorError
from monitor.events.dates import are_dates
from monitor.outputs.report import Report
from monitor.store.database import open_scratch
from monitor.store.history.query import Query
from monitor.text import counted, printable
from monitor.times import NEVER, NO_TIME, wall_clock

_MOST_TRANSITIONS = 1_000_000


def replay(
    paths: list[str],
    config: Config,
    progress: OnProgress = lambda *_: None,
    query: Query | None = None,
    with_checksums: bool = False,
    audit_size: int | None = None,
    with_trends: bool = True,
) -> Report:
    config, by_file = with_file_fields(config, paths)
    inputs = InputFiles(config, by_file, query.range.since if query and query.range else NO_TIME)
    with temporary_space(None, sqlite3.OperationalError), ExitStack() as cleanup:
        spool = cleanup.enter_context(closing(Spool(config.monitoring)))
        for delivery in inputs.deliveries(paths, progress, with_checksums):
            spool.add(delivery.batch, delivery.place_of)
        if not spool.rows:
            rejected = describe_rejections(inputs.counts, inputs.examples)
            rejected = rejected or ["the input has no rows"]
            raise MonitorError("\n".join(["no usable row", *rejected, *inputs.hints()]))
        spool.finish(wall_clock())
        monitoring, notes = for_replay(config.monitoring, spool.timed)
        notes += [spool.strays.note] if spool.strays else []
        span = Period(*spool.span)
        grid = query and grid_for(query, monitoring, span, spool.timed)
        options = EngineOptions(spool.timed, _MOST_TRANSITIONS, lambda _: grid, with_trends)
        engine = Engine(monitoring, options)
        db = cleanup.enter_context(closing(open_scratch()))
        spool.allow_moving_rows()
        store = ReplayStore(db, spool)
        driver = Driver(engine, store)
        may_evict = not spool.names.have_room(engine.models)
        prepare = partial(driver.join_ahead, start=spool.start, may_evict=may_evict)
        replay_spool(spool, prepare, lambda done, _: progress("replaying", done))
        examples = [row._replace(time=engine.now) for row in inputs.examples]
        findings = Ingest(engine.now, rejected=inputs.counts, rejections=examples)
        driver.apply(replace(findings, observations=inputs.observations))
        driver.tick(Tick(engine.now, "end"))
        snapshot = engine.snapshot()
        if spool.timed and all(are_dates(t, config.timezone) for t in spool.times()):
            snapshot, on_dates = by_whole_days(snapshot)
            notes += on_dates
        late_labels, late_by_name = find_late_labels(spool, monitoring, snapshot)
        snapshot = with_needed_waits(snapshot, late_labels)
        notes += note_on_unmatched_ids(spool, snapshot)
        within = (query and query.range) or Period(NO_TIME, NEVER)
        audits = audits_of_spool(spool, monitoring, audit_size, within) if audit_size else []
    notes += inputs.unused_names() + inputs.notes(spool.timed)
    if evicted := [mark.text for mark in snapshot.marks if mark.action == "evict"]:
        notes.append(
            "Idle names gave way to new ones, and their earlier rows are in no table of theirs; "
            f"raise the limit to keep them. The last time, {evicted[-1]}."
        )
    if not any(model.state.events for model in engine.models.values()):
        if mistyped := inputs.unused_names():
            raise MonitorError("\n".join(["no prediction met a label", *mistyped, *inputs.hints()]))
        if config.has_default_rules and not spool.timed and _have_no_ids(snapshot):
            problem = "no row has a label, an id to join one by, or a timestamp to see drift by"
            raise MonitorError("\n".join([problem, *inputs.hints()]))
        is_meant = all(map(monitoring.watches_predictions, engine.models))
        if not late_labels and (config.has_default_rules or not is_meant):
            notes.append("; ".join(["No prediction met a label", *inputs.hints()]))
    if query and grid:
        snapshot = of_range(snapshot, query, grid)
    return Report(
        snapshot,
        engine.sensitivities,
        notes,
        late_labels,
        late_by_name,
        [*map(printable, paths)],
        span,
        inputs.files,
        audits,
    )


def _have_no_ids(snapshot: Snapshot) -> bool:
    """Whether there are predictions, and none of them could be given a label."""
    counts = Counter[str]()
    for model in snapshot.models.values():
        counts["without_id"] += model.feed.count("without_id")
        counts["all"] += sum(model.feed.count("predictions", c) for c in model.settings.class_names)
    return 0 < counts["all"] == counts["without_id"]


def describe_rejections(counts: Counter[str], examples: list[RejectedRow]) -> list[str]:
    """A line for each reason: how many, and the first of them."""
    first = {row.reason: row for row in reversed(examples)}
    lines = []
    for reason, count in counts.most_common():
        row = first.get(reason)
        example = f", such as {printable(row.source)} line {row.line}: {row.message}" if row else ""
        lines.append(f"rejected {counted(count, 'row')} ({reason}){example}")
    return lines
