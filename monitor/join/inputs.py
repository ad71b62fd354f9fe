"""Puts stored entries and arriving rows in one table, with ids, models and labels as numbers."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from monitor.config.monitoring import Monitoring
from monitor.events.batch import ABSENT, ANY_MODEL, RETRACTION, Events
from monitor.events.classes import ClassParser
from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor
from monitor.join.entries import BLANK, Entries
from monitor.join.layout import Layout
from monitor.join.stored import classes_checksum
from monitor.stats.arrays import (
    Bools,
    Ints,
    first_equal,
    numbered,
    ranges,
    run_starts,
    stable_order,
)


class Arriving(NamedTuple):
    """Holds the predictions and labels of one model that a batch brings, as entries."""

    entries: Entries
    line: Ints  # it orders the rows of one id
    ids: pl.Series

    @classmethod
    def of(cls, events: Events, processed_at: Ints, monitoring: Monitoring) -> Self:
        entries = Entries.of(events, processed_at, monitoring.settings_of(events.model))
        return cls(entries, events.line, events.ids)


class JoinInputs:
    """Numbers the entries of one batch. An entry is an id and a model; those of an id adjoin."""

    def __init__(
        self, monitoring: Monitoring, stored: list[Entries], arriving: list[Arriving]
    ) -> None:
        self._monitoring, self.stored = monitoring, sum(map(len, stored))
        self.rows = rows = Entries.joined([*stored, *(part.entries for part in arriving), BLANK])
        self.processed_at = rows.prediction.counted_at  # of any row that arrives
        self.line = np.concatenate([np.full(self.stored, -1), *(a.line for a in arriving), [-1]])
        self._ids = [part.ids for part in arriving]
        self.models = rows.model[:-1].distinct()
        self.settings = [monitoring.settings_of(name) for name in self.models.names]
        self._hashes = rows.ids[:-1].hashes()
        # In the order of the rows, so that going from entries to rows reads memory in order.
        _, self.id_number = numbered(_first_rows(rows.ids[:-1], self._hashes))

        pairs = self.id_number * len(self.settings) + self.models.codes
        pairs, self.entry = numbered(pairs)
        self.first_row = np.full(len(pairs), len(rows))
        np.minimum.at(self.first_row, self.entry, np.arange(len(self.entry)))
        ids, self.model = np.divmod(pairs, len(self.settings))
        self.first_entry = np.append(run_starts(ids), len(ids))  # by id
        self.timeout = np.array([self._timeout_of(name) for name in self.models.names])[self.model]
        unnamed = np.full(len(self.first_entry), -1)
        if ANY_MODEL in self.models.names:
            (entries,) = (self.model == self.models.names.index(ANY_MODEL)).nonzero()
            unnamed[ids[entries]] = entries
        self.unnamed = unnamed[ids]  # for each entry, that of its id's unnamed label, or -1

    @cached_property
    def round(self) -> Ints:
        """For each row that arrives, how many of its id come before it."""
        ids, lines = self.id_number[self.stored :], self.line[self.stored : -1]
        counts = np.bincount(ids)
        rounds = np.zeros(len(ids), np.min_scalar_type(-counts.max(initial=1)))
        rows = np.flatnonzero((counts > 1).take(ids))
        rows = rows.take(np.argsort(lines.take(rows), kind="stable"))
        counts = counts.compress(counts > 1)
        rounds[rows.take(stable_order(ids.take(rows)))] = ranges(np.zeros_like(counts), counts)
        return rounds

    @cached_property
    def is_foreign(self) -> Bools:
        """By stored row: a prediction of a model that is gone, or that has other classes now."""
        layout, takes = self.rows.prediction.layout[: self.stored], self._monitoring.takes
        models = zip(self.models.names, self.settings, strict=True)
        now = np.array([classes_checksum(s) if takes(name) else -1 for name, s in models])
        then = np.array([Layout.decode(text).classes for text in layout.names])[layout.codes]
        return np.append(then != now[self.models.codes[: self.stored]], False)

    @cached_property
    def label_texts(self) -> Factor:
        return self.rows.label.text.to_factor()

    @cached_property
    def is_retraction(self) -> Bools:
        texts = self.rows.label.text
        found, short = np.zeros(len(texts), bool), np.flatnonzero(texts.lengths == 1)
        found[short] = texts.data[texts.starts[short]] == ord(RETRACTION)
        return found

    def text_of_ids(self, arriving: Ints) -> pl.Series:
        """Of rows that are not stored ones. They came as text, which is slow to make from bytes."""
        return self._arriving_ids[arriving - self.stored]

    def class_of(self, entries: Ints, labels: Ints) -> Ints:
        """As each entry's model reads the label in a row; negative if it cannot."""
        names = self.label_texts.names
        pairs = self.model[entries] * len(names) + self.label_texts.codes[labels]
        pairs, places = numbered(pairs)
        found = [self._parsers[p // len(names)].of_label(names[p % len(names)]) for p in pairs]
        return np.array(found, np.int64)[places]

    def as_predicted(self, entries: Ints, class_id: Ints) -> Ints:
        """The class that a right prediction has. With tags, it says only whether there is any."""
        last = np.array([len(settings.class_names) - 1 for settings in self.settings])
        return np.asarray(np.minimum(class_id, last[self.model[entries]]))

    def is_assumed_negative(self, predictions: Ints) -> Bools:
        predicted = self.rows.prediction.predicted[predictions]
        classes = range(int(predicted.max(initial=ABSENT)) + 1)
        table = np.array([[*map(model.assumes_negative, classes)] for model in self.settings], bool)
        return np.asarray(table[self.models.codes[predictions], predicted])

    def tokens(self, rows: Ints) -> Ints:
        """Each tells an outcome from all others, and comes out the same on any machine."""
        return (self._hashes[rows] >> 2).astype(np.int64) ^ self.processed_at[rows] | 1 << 61

    @cached_property
    def _arriving_ids(self) -> pl.Series:
        return pl.concat(self._ids, rechunk=True)

    @cached_property
    def _parsers(self) -> list[ClassParser]:
        return list(map(ClassParser, self.settings))

    def _timeout_of(self, model: str) -> int:
        monitoring = self._monitoring
        names = monitoring.models if model == ANY_MODEL and monitoring.models else [model]
        return max(monitoring.settings_of(name).label_wait for name in names)


def _first_rows(ids: Blobs, hashes: np.ndarray) -> Ints:
    """For each row, the first that has its id. Hashes are far quicker than text."""
    first = first_equal(hashes)
    repeats = np.flatnonzero(first != np.arange(len(ids)))
    later, earlier = (ids[rows].packed() for rows in (repeats, first.take(repeats)))
    if (later.lengths == earlier.lengths).all() and (later.data == earlier.data).all():
        return first
    ranks = ids.to_text().rank("dense").to_numpy()
    _, firsts, numbers = np.unique(ranks, return_index=True, return_inverse=True)
    return np.asarray(firsts[numbers])
