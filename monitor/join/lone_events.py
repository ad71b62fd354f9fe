"""Counts the labeled events whose id is new, which is what most feeds hold, without the rules.

No rule bears on them, so this gives what `rules` would, in a fraction of the time.
"""

from dataclasses import replace

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.events.batch import EXACT, UNCHECKED, Events
from monitor.events.feed import FeedCounts, count_labeled_events
from monitor.events.outcomes import Outcomes
from monitor.join.entries import Entries, tokens_of
from monitor.join.inputs import Arriving
from monitor.join.runs.encoding import Rows
from monitor.join.stored import WITH_LABEL
from monitor.stats.arrays import Bools, first_equal


def lone_events(arriving: list[Arriving], stored: list[Rows]) -> list[Bools]:
    """For each part that arrives, the labeled events that share their id with no other row."""
    are_events = [part.entries.label.flags & WITH_LABEL > 0 for part in arriving]
    if not any(map(np.any, are_events)):
        return are_events
    ids = [*(part.entries.ids for part in arriving), *(rows["id"] for rows in stored)]
    first = first_equal(np.concatenate([part.hashes() for part in ids]))
    is_lone = first == np.arange(len(first))
    is_lone[first[~is_lone]] = False
    by_part = np.split(is_lone, np.cumsum([*map(len, are_events)]))
    return [is_event & lone for is_event, lone in zip(are_events, by_part, strict=False)]


def count_at_once(
    events: Events, entries: Entries, monitoring: Monitoring, feed: FeedCounts
) -> tuple[Outcomes, Entries]:
    """Their outcomes, and their entries as counted."""
    settings, now = monitoring.settings_of(events.model), entries.prediction.counted_at
    count_labeled_events(feed, events, settings.class_names)
    token = tokens_of(entries.ids.hashes(), now, 0)
    is_unchecked = events.labeler.map(settings.trusts) < bool(settings.trusted_labelers)
    return replace(Outcomes.of_labeled(events, now), token=token), replace(
        entries,
        until=now + settings.label_wait,
        counted_at=now,
        counted_class=events.values[-1].astype(np.int64) if settings.tags else events.label,
        token=token,
        approximate=np.where(is_unchecked, UNCHECKED, EXACT),
    )
