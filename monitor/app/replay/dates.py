"""Deals with timestamps that are dates, since a day's rows are then in no known order."""

from dataclasses import replace

import polars as pl

from monitor.alerts.alert import Subject
from monitor.app.replay.frames import IS_PREDICTION
from monitor.app.replay.spool import Spool
from monitor.engine.snapshot import Snapshot
from monitor.inputs.fields.timestamps import are_dates
from monitor.times import DAY, NO_TIME

_NOTE = (
    "The timestamps are dates, so the order within a day is unknown. An alert that came back on "
    "the same or the next day counts as one incident. With `step: 1d`, a spike rule ignores "
    "that order."
)
_ON_LABELS = (
    "The labels have only dates, which mean midnight, and some ids have more than two rows. A "
    "label that is dated on the day of its prediction goes to that id's earlier prediction, if it "
    "has one. Give the labels a time of day, or make the date a part of the id (--id)."
)


def note_on_dated_labels(spool: Spool, zone: str) -> list[str]:
    """Where an id has several predictions, such a label goes to the wrong one."""
    if spool.repeated_ids.is_empty:
        return []

    def are_all_dates(side: pl.Expr) -> bool:
        blocks = spool.times(side & (pl.col("time") != NO_TIME))
        found = [are_dates(times, zone) for times in blocks if len(times)]
        return bool(found) and all(found)

    return [_ON_LABELS] * (are_all_dates(~IS_PREDICTION) and not are_all_dates(IS_PREDICTION))


def by_whole_days(snapshot: Snapshot) -> tuple[Snapshot, list[str]]:
    """Merge the incidents of neighbouring days, and give a note if there were any."""
    dropped, resolved = set[int](), dict[Subject, int]()
    for at, transition in enumerate(transitions := snapshot.transitions):
        if transition.state == "resolved":
            resolved[transition.subject] = at
        elif end := resolved.get(transition.subject):
            is_soon = transition.time // DAY <= transitions[end].time // DAY + 1
            dropped |= {end, at} if is_soon else set()
    kept = [transition for at, transition in enumerate(transitions) if at not in dropped]
    return replace(snapshot, transitions=kept), [_NOTE] * bool(dropped)
