"""Joins a batch at a time, over entries that are kept elsewhere."""

from collections import Counter
from typing import Protocol

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.events.batch import Events
from monitor.events.columns.blobs import Blobs
from monitor.join.entries import BLANK, Entries
from monitor.join.inputs import Arriving, JoinInputs
from monitor.join.plain import PlainIds
from monitor.join.results import Joined, add_results, kept_entries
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
        joiner = Joiner(JoinInputs(monitoring, stored, arriving), watermark)
        joiner.run(now)
        kept.append(kept_entries(joiner, store.may_come_again))
        add_results(joiner, arriving, joined)
    store.put(Entries.joined([*filter(len, kept)] or [BLANK[:0]]).save())
    return joined
