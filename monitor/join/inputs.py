"""Puts stored entries and arriving rows in one table, with ids, models and labels as numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from monitor.config.monitoring import Monitoring
from monitor.events.batch import ABSENT, ANY_MODEL, DATED, RETRACTS, Events
from monitor.events.classes import ClassParser
from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor
from monitor.events.columns.table import Table
from monitor.events.dates import are_midnights
from monitor.join.cases import first_of_cases, output_hashes
from monitor.join.entries import BLANK, Entries, tokens_of
from monitor.join.layout import Layout
from monitor.join.stored import WITH_LABEL, StoredLabels, classes_checksum
from monitor.stats.arrays import (
    Bools,
    Ints,
    first_equal,
    numbered,
    ranges,
    rows_by_value,
    run_starts,
    stable_order,
)
from monitor.text import fold
from monitor.times import DAY, NO_TIME

NO_ROW = -1  # the last row of the inputs is a blank one


@dataclass(frozen=True)
class Arriving(Table):
    """Holds the predictions and labels of one model that a batch brings, as entries."""

    entries: Entries
    events: Events

    @classmethod
    def of(cls, events: Events, processed_at: Ints, monitoring: Monitoring) -> Self:
        return cls(Entries.of(events, processed_at, monitoring.settings_of(events.model)), events)

    def __len__(self) -> int:
        return len(self.events)

    @property
    def processed_at(self) -> Ints:
        return self.entries.prediction.counted_at


def timeout_of(monitoring: Monitoring, model: str) -> int:
    """A label that names no model waits as long as any model's would."""
    names = monitoring.models if model == ANY_MODEL and monitoring.models else [model]
    return max(monitoring.settings_of(name).label_wait for name in names)


def are_foreign(stored: Entries, monitoring: Monitoring) -> Bools:
    """Whether each one's model is gone, or has other classes than when it was stored."""

    def classes_now(model: str) -> int:
        return classes_checksum(monitoring.settings_of(model)) if monitoring.takes(model) else -1

    then = stored.prediction.layout.distinct().map(lambda t: Layout.decode(t).classes, np.int64)
    return np.asarray(then != stored.model.distinct().map(classes_now, np.int64))


class JoinInputs:
    """Numbers the groups and the entries of one batch.

    A group is an id and a model; those of an id adjoin. The entry with a group's number holds the
    labels that have no prediction. The cases come after all those; the ones of a group adjoin.
    """

    def __init__(
        self, monitoring: Monitoring, stored: list[Entries], arriving: list[Arriving]
    ) -> None:
        self.monitoring, self.stored = monitoring, sum(map(len, stored))
        self.rows = rows = Entries.joined([*stored, *(part.entries for part in arriving), BLANK])
        self.processed_at = rows.prediction.counted_at  # of any row that arrives
        lines = (part.events.line for part in arriving)  # they order the rows of one id
        self.line = np.concatenate([np.full(self.stored, -1), *lines, [-1]])
        self._ids = [part.events.ids for part in arriving]
        self.models = rows.model[:-1].distinct()
        self.settings = [monitoring.settings_of(name) for name in self.models.names]
        self._hashes = rows.ids[:-1].hashes()
        # In the order of the rows, so that going from entries to rows reads memory in order.
        _, self.id_number = numbered(_first_rows(rows.ids[:-1], self._hashes))
        pairs, self.group = numbered(self.id_number * len(self.settings) + self.models.codes)
        ids, model = np.divmod(pairs, len(self.settings))
        self.first_group = np.append(run_starts(ids), len(ids))  # by id
        unnamed = np.full(len(self.first_group), NO_ROW)
        if ANY_MODEL in self.models.names:
            (groups,) = (model == self.models.names.index(ANY_MODEL)).nonzero()
            unnamed[ids[groups]] = groups
        self.unnamed = unnamed[ids]  # for each group, that of its id's unnamed labels, or NO_ROW
        self.is_retraction = rows.label.flags & RETRACTS > 0
        self.is_prediction = (rows.prediction.predicted != ABSENT) & ~self.is_retraction

        cases = self._number_cases(len(pairs))
        first_row = np.full(len(pairs), len(rows) - 1)
        labels = np.flatnonzero(~self.is_prediction[:-1])[::-1]
        first_row[self.group[labels]] = labels  # the last write stays
        self.first_row = np.append(first_row, cases)  # this and the next three: by entry
        self.group_of = np.append(np.arange(len(pairs)), self.group[cases])
        self.model = model[self.group_of]
        self.timeout = np.array([timeout_of(monitoring, n) for n in self.models.names])[self.model]
        sizes = np.bincount(self.group[cases], minlength=len(pairs))
        self.first_case = np.append(0, np.cumsum(sizes)) + len(pairs)  # by group

        self._with_several = np.flatnonzero(rows.all_labels.lengths[: self.stored])
        # A row's own label has its number. Those of the entries that have several follow.
        self.labels, self._sizes = rows.label, self._with_several[:0]
        if len(self._with_several):
            several, self._sizes = StoredLabels.unpacked(rows.all_labels[self._with_several])
            self.labels = StoredLabels.joined([rows.label, several, BLANK.label])

    def _number_cases(self, groups: int) -> Ints:
        """Sets the entry of each row, and gives the first row of each case."""
        rows, group = np.flatnonzero(self.is_prediction), self.group
        self.entry, self.number = group.copy(), self.rows.prediction.number
        self.first_alike = first = np.arange(len(self.rows))  # the first with its id and scores
        shared = rows[(np.bincount(group[rows], minlength=groups) > 1)[group[rows]]]
        if len(shared):
            order = self.number[shared], self.line[shared], group[shared]
            shared, first, is_stored = shared[np.lexsort(order)], first.copy(), first < self.stored
            highest = np.full(groups, -1)
            np.maximum.at(highest, group[shared], np.where(is_stored, self.number, -1)[shared])
            new, self.number = shared[~is_stored[shared]], self.number.copy()
            sizes = np.diff(run_starts(group[new]), append=len(new))
            self.number[new] = highest[group[new]] + 1 + ranges(0 * sizes, sizes)
            known = shared[~self.is_foreign[shared]]
            for model, places in rows_by_value(self.models.codes[known]):
                some = known[places]
                found = first_of_cases(
                    self.rows.prediction[some], group[some], is_stored[some], self.settings[model]
                )
                first[some], self.first_alike[some] = (some[places] for places in found)
        cases = rows[first[rows] == rows]
        by_number = cases[stable_order(self.number[cases])]
        cases = by_number[stable_order(group[by_number])]
        self.entry[cases] = np.arange(groups, groups + len(cases))
        self.entry[shared] = self.entry[first[shared]]
        return np.asarray(cases)

    def may_be_for(self, labels: Ints, predictions: Ints) -> Bools:
        """Whether each label has only a date, and its prediction was made later on that day."""
        time, made = self.labels.time[labels], self.rows.prediction.time[predictions]
        found: Bools = self.labels.flags[labels] & (DATED | WITH_LABEL) == DATED
        found &= (time < made) & (made - DAY < time)
        found[found] = are_midnights(time[found], self.monitoring.timezone)
        return found

    def stored_labels(self) -> tuple[Ints, Ints]:
        """By entry: where its labels begin in `labels`, and how many they are."""
        first = self.first_row
        starts, sizes = first.copy(), (first < self.stored) * (self.labels.time[first] != NO_TIME)
        sizes, entries = sizes.astype(np.int64), self.entry[self._with_several]
        starts[entries] = len(self.rows) + np.cumsum(self._sizes) - self._sizes
        sizes[entries] = self._sizes
        return starts, sizes

    @cached_property
    def has_linked_cases(self) -> Bools:
        """By id: whether its cases bear on each other. Not if it has only had labeled events."""
        flags, found = self.rows.label.flags, np.zeros(len(self.first_group), bool)
        found[self.id_number[flags[:-1] & WITH_LABEL == 0]] = True
        found[self.id_number[self._with_several]] = True
        return found

    @cached_property
    def round(self) -> Ints:
        """For each row that arrives, how many of its id come before it; or only of its case."""
        ids, lines = self.id_number[self.stored :], self.line[self.stored : -1]
        keys = np.where(
            self.has_linked_cases[ids], ids, len(self.first_group) + self.entry[self.stored :]
        )
        counts = np.bincount(keys)
        rounds = np.zeros(len(keys), np.min_scalar_type(-counts.max(initial=1)))
        rows = np.flatnonzero((counts > 1).take(keys))
        rows = rows.take(np.argsort(lines.take(rows), kind="stable"))
        counts = counts.compress(counts > 1)
        rounds[rows.take(stable_order(keys.take(rows)))] = ranges(np.zeros_like(counts), counts)
        return rounds

    @cached_property
    def is_foreign(self) -> Bools:
        """By row: a stored prediction of a model that is gone, or that has other classes now."""
        found = np.zeros(len(self.rows), bool)
        found[: self.stored] = are_foreign(self.rows[: self.stored], self.monitoring)
        return np.asarray(found & self.is_prediction)

    @cached_property
    def versions(self) -> Ints:
        """By row: a number for the version that made its prediction."""
        return self.rows.prediction.versions()

    @cached_property
    def label_texts(self) -> Factor:
        return self.labels.text.to_factor()

    @cached_property
    def labelers(self) -> Factor:
        return self.labels.labeler.distinct()

    @cached_property
    def voters(self) -> Factor:
        """The labelers, each once however their name is spelled."""
        return Factor(self.labelers.codes, [*map(fold, self.labelers.names)]).distinct()

    def text_of_ids(self, arriving: Ints) -> pl.Series:
        """Gives the ids of arriving rows as they came, since text is slow to make from bytes."""
        return self._arriving_ids[arriving - self.stored]

    def class_of(self, entries: Ints, labels: Ints) -> Ints:
        """The class that each entry's model reads in a label's row; negative if it reads none."""
        names = self.label_texts.names
        pairs = self.model[entries] * len(names) + self.label_texts.codes[labels]
        pairs, places = numbered(pairs)
        found = [self._parsers[p // len(names)].of_label(names[p % len(names)]) for p in pairs]
        return np.array(found, np.int64)[places]

    def are_same_class(self, entries: Ints, labels: Ints, others: Ints) -> Bools:
        class_id, texts = self.class_of(entries, labels), self.label_texts.codes
        is_same: Bools = (class_id >= 0) & (class_id == self.class_of(entries, others))
        return np.asarray(is_same | (texts[labels] == texts[others]))

    def are_same_output(self, predictions: Ints, others: Ints) -> Bools:
        """Whether these rows, of the same models, have the same class and scores."""
        is_same = np.zeros(len(predictions), bool)
        for model, places in rows_by_value(self.models.codes[predictions]):
            scores = len(self.settings[model].reported_classes)
            one, other = (self.rows.prediction[rows[places]] for rows in (predictions, others))
            is_same[places] = output_hashes(one, scores)[0] == output_hashes(other, scores)[0]
        return is_same

    def are_left_open(self, rows: Ints) -> Bools:
        """Whether each row's model lacks `repeated_ids`."""
        by_model = np.array([not settings.repeated_ids for settings in self.settings])
        return np.asarray(by_model[self.models.codes[rows]])

    def has_trusted(self, entries: Ints) -> Bools:
        """Whether each entry's model has trusted labelers."""
        by_model = np.array([bool(settings.trusted_labelers) for settings in self.settings])
        return np.asarray(by_model[self.model[entries]])

    def trusts(self, entries: Ints, labels: Ints) -> Bools:
        return np.asarray(self._trusted[self.model[entries], self.labelers.codes[labels]])

    def as_predicted(self, entries: Ints, class_id: Ints) -> Ints:
        """The class that a right prediction has. With tags, it says only whether there is any."""
        last = np.array([len(settings.class_names) - 1 for settings in self.settings])
        return np.asarray(np.minimum(class_id, last[self.model[entries]]))

    def is_assumed_negative(self, predictions: Ints) -> Bools:
        predicted = self.rows.prediction.predicted[predictions]
        classes = range(int(predicted.max(initial=ABSENT)) + 1)
        table = np.array([[*map(model.assumes_negative, classes)] for model in self.settings], bool)
        return np.asarray(table[self.models.codes[predictions], predicted])

    def tokens(self, predictions: Ints, causes: Ints) -> Ints:
        columns = self._hashes[causes], self.processed_at[causes], self.number[predictions]
        return tokens_of(*columns)

    @cached_property
    def _trusted(self) -> Bools:
        return np.array([[*map(s.trusts, self.labelers.names)] for s in self.settings])

    @cached_property
    def _arriving_ids(self) -> pl.Series:
        return pl.concat(self._ids, rechunk=True)

    @cached_property
    def _parsers(self) -> list[ClassParser]:
        return list(map(ClassParser, self.settings))


def _first_rows(ids: Blobs, hashes: np.ndarray) -> Ints:
    """For each row, the first that has its id. Hashes are far quicker than text."""
    first = first_equal(hashes)
    repeats = np.flatnonzero(first != np.arange(len(ids)))
    if ids[repeats].equals(ids[first.take(repeats)]):
        return first
    ranks = ids.to_text().rank("dense").to_numpy()
    _, firsts, numbers = np.unique(ranks, return_index=True, return_inverse=True)
    return np.asarray(firsts[numbers])
