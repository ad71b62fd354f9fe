"""Joins a batch at a time, over entries that are kept elsewhere."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.events.batch import Events
from monitor.events.columns.blobs import Blobs
from monitor.events.feed import FeedCounts, count_classes
from monitor.events.outcomes import Outcomes
from monitor.join import results
from monitor.join.entries import BLANK, Entries
from monitor.join.inputs import Arriving, JoinInputs
from monitor.join.lone_events import count_at_once, lone_events
from monitor.join.rules import Joiner
from monitor.join.runs.encoding import Rows
from monitor.stats.arrays import Bools, Ints


class JoinStore(Protocol):
    """Keeps the entries. A take removes them until they are put back, and may bring others."""

    def take(self, ids: Blobs) -> list[Rows]: ...

    def take_due(self, now: int, limit: int | None) -> list[Rows]:
        """The entries whose deadline is before now: all, or about `limit`."""

    def put(self, rows: Rows) -> None: ...

    def may_come_again(self, ids: Blobs, counted: Ints) -> Bools:
        """For these rows of `ids`, whose entries were counted. The others are not put back."""


class Joined(NamedTuple):
    """Holds what the join of one batch gives to the engine."""

    outcomes: list[tuple[Outcomes, Ints]]  # each with the lines that order those of one time
    unlabeled: list[Outcomes]  # as in `Ingest`
    feed: FeedCounts


def join(
    monitoring: Monitoring,
    store: JoinStore,
    arrivals: list[tuple[Events, Ints]],
    due: list[Rows],
    now: int,
    watermark: int | None = None,
) -> Joined:
    """Joins predictions and labels, each with its times, and expires the entries that are due."""
    joined, kept, arrivals = Joined([], [], Counter()), list[Entries](), list(arrivals)
    arriving = [Arriving.of(events, times, monitoring) for events, times in arrivals]
    stored = due + (store.take(Blobs.joined([a.entries.ids for a in arriving])) if arriving else [])
    for at, is_lone in enumerate(lone_events(arriving, stored)):
        if is_lone.any():
            (events, times), entries = arrivals[at], arriving[at].entries.where(is_lone)
            outcomes, entries = count_at_once(
                events.where(is_lone), entries, monitoring, joined.feed
            )
            joined.outcomes.append((outcomes, events.line[is_lone]))
            kept.append(entries.where(store.may_come_again(entries.ids, np.arange(len(entries)))))
            rest = slice(0) if is_lone.all() else np.flatnonzero(~is_lone)
            arrivals[at], arriving[at] = (events[rest], times[rest]), arriving[at][rest]
    if stored or any(len(events) for events, _ in arrivals):
        inputs = JoinInputs(monitoring, list(map(Entries.restored, stored)), arriving)
        del arriving, stored  # they have been copied into one table
        joiner = Joiner(inputs, watermark)
        joiner.run(now)
        kept.append(results.kept_entries(inputs, joiner, store.may_come_again))
        _add_results(monitoring, inputs, joiner, arrivals, joined)
    store.put(Entries.joined(kept or [BLANK[:0]]).save())
    return joined


def _add_results(
    monitoring: Monitoring,
    inputs: JoinInputs,
    joiner: Joiner,
    arrivals: list[tuple[Events, Ints]],
    joined: Joined,
) -> None:
    joined.feed.update(results.feed_of(inputs, joiner))
    start = inputs.stored
    is_new = np.zeros(len(inputs.rows), bool)
    for rows in joiner.new_predictions:
        is_new[rows] = True
    signs = results.signs_of_predictions(inputs, joiner)
    for events, times in arrivals:
        span = slice(start, start := start + len(events))
        if is_new[span].any():
            new = replace(Outcomes.of_unlabeled(events, times), sign=signs[span]).where(
                is_new[span]
            )
            names = monitoring.settings_of(events.model).class_names
            count_classes(joined.feed, events.model, "predictions", new.predicted, names)
            joined.unlabeled.append(new)
    for found in results.outcomes_by_model(inputs, joiner):
        settings = monitoring.settings_of(found.first.model)
        results.count_first_labels(found.first, settings, joined.feed)
        results.count_changes(found.changes, settings, joined.feed)
        if len(found.outcomes):
            joined.outcomes.append((found.outcomes, found.lines))
        if len(found.waited):
            joined.unlabeled.append(results.no_longer_unlabeled(found.waited))
        if len(found.disputed):
            joined.unlabeled.append(found.disputed)
