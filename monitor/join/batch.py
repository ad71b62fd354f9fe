"""Joins a batch at a time, over entries that are kept elsewhere."""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.events.batch import Events
from monitor.events.columns.blobs import Blobs
from monitor.events.feed import FeedCounts, count_classes
from monitor.events.outcomes import Outcomes
from monitor.join import results
from monitor.join.entries import Entries
from monitor.join.inputs import Arriving, JoinInputs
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
    inputs = _inputs(monitoring, store, arrivals, due)
    joiner = Joiner(inputs, watermark)
    joiner.run(now)
    store.put(results.kept_entries(inputs, joiner, store.may_come_again).save())

    joined, start = Joined([], [], results.feed_of(inputs, joiner)), inputs.stored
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
    for outcomes, lines, first, waited, changes in results.outcomes_by_model(inputs, joiner):
        results.count_first_labels(first, monitoring.settings_of(first.model), joined.feed)
        results.count_changes(changes, monitoring.settings_of(first.model), joined.feed)
        joined.outcomes.append((outcomes, lines))
        if len(waited):
            joined.unlabeled.append(results.no_longer_unlabeled(waited))
    return joined


def _inputs(
    monitoring: Monitoring, store: JoinStore, arrivals: list[tuple[Events, Ints]], due: list[Rows]
) -> JoinInputs:
    """The parts are copied into one table, and freed before the rules run."""
    arriving = [Arriving.of(events, times, monitoring) for events, times in arrivals]
    known = store.take(Blobs.joined([part.entries.ids for part in arriving])) if arrivals else []
    return JoinInputs(monitoring, list(map(Entries.restored, due + known)), arriving)
