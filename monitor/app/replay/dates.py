"""Merges incidents where timestamps are dates, since a day's rows are in no known order."""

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
