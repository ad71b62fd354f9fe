"""Joins a batch at a time, over entries that are kept elsewhere."""

from collections import Counter
from dataclasses import replace
from typing import Protocol

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.events.batch import Events
from monitor.events.columns.blobs import Blobs
from monitor.events.outcomes import Outcomes
from monitor.join import results
from monitor.join.entries import BLANK, Entries
from monitor.join.inputs import Arriving, JoinInputs
from monitor.join.plain import PlainIds
from monitor.join.results import Joined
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


def join(
    monitoring: Monitoring,
    store: JoinStore,
    arrivals: list[tuple[Events, Ints]],
    due: list[Rows],
    now: int,
    watermark: int | None = None,
) -> Joined:
    """Joins predictions and labels, each with its times, and expires the entries that are due."""
    joined, kept = Joined([], [], Counter()), list[Entries]()
    arriving = [Arriving.of(events, times, monitoring) for events, times in arrivals]
    taken = store.take(Blobs.joined([a.entries.ids.hashed() for a in arriving])) if arriving else []
    stored = [*map(Entries.restored, due + taken)]
    if arriving:
        plain = PlainIds(monitoring, stored, arriving, store.may_come_again, joined)
        plain.join(now)
        left = iter(np.split(plain.is_left, np.cumsum([*map(len, stored), *map(len, arriving)])))
        stored = [*filter(len, (part.where(next(left)) for part in stored))]
        arriving = [*filter(len, (part.where(next(left)) for part in arriving))]
        kept = plain.kept
        del plain, taken
    if stored or arriving:
        inputs = JoinInputs(monitoring, stored, arriving)
        joiner = Joiner(inputs, watermark)
        joiner.run(now)
        kept.append(results.kept_entries(inputs, joiner, store.may_come_again))
        _add_results(monitoring, inputs, joiner, arriving, joined)
    store.put(Entries.joined([*filter(len, kept)] or [BLANK[:0]]).save())
    return joined


def _add_results(
    monitoring: Monitoring,
    inputs: JoinInputs,
    joiner: Joiner,
    arriving: list[Arriving],
    joined: Joined,
) -> None:
    joined.feed.update(results.feed_of(inputs, joiner))
    start = inputs.stored
    is_new = np.zeros(len(inputs.rows), bool)
    for rows in joiner.new_predictions:
        is_new[rows] = True
    signs = results.signs_of_predictions(inputs, joiner)
    for part in arriving:
        span = slice(start, start := start + len(part))
        if is_new[span].any():
            new = replace(Outcomes.of_unlabeled(part.events, part.processed_at), sign=signs[span])
            joined.add_predictions(new.where(is_new[span]), monitoring.settings_of(new.model))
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
