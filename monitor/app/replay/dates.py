"""Incidents of an input whose timestamps are dates, so that a day's rows are in no known order."""

from dataclasses import replace

from monitor.alerts.alert import Subject
from monitor.engine.snapshot import Snapshot
from monitor.times import DAY

_NOTE = (
    "The timestamps are dates, so the order within a day is unknown. An alert that came back on "
    "the same or the next day counts as one incident. With `step: 1d`, a spike rule ignores "
    "that order."
)


def by_whole_days(snapshot: Snapshot) -> tuple[Snapshot, list[str]]:
    """With a note, if that changes anything."""
    dropped, resolved = set[int](), dict[Subject, int]()
    for at, each in enumerate(transitions := snapshot.transitions):
        if each.state == "resolved":
            resolved[each.subject] = at
        elif (end := resolved.get(each.subject)) and each.time // DAY <= transitions[
            end
        ].time // DAY + 1:
            dropped |= {end, at}
    kept = [each for at, each in enumerate(transitions) if at not in dropped]
    return replace(snapshot, transitions=kept), [_NOTE] * bool(dropped)
