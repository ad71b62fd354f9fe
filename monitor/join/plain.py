"""Joins the ids on which no rule bears, which are nearly all in most feeds.

An id is plain if all that is known of it is one labeled event, one prediction, or one prediction
and then its label. This gives what `rules` would for them, in a third of the time.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from monitor.config.models import ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.events.batch import ABSENT, ANY_MODEL, EXACT, RETRACTS, UNCHECKED, Events
from monitor.events.classes import ClassParser
from monitor.events.columns.blobs import Blobs
from monitor.events.feed import count_classes, count_labeled_events
from monitor.events.outcomes import Outcomes
from monitor.join.entries import BLANK, Entries, tokens_of
from monitor.join.inputs import NO_ROW, Arriving, are_foreign, timeout_of
from monitor.join.results import Joined, count_first_labels, no_longer_unlabeled
from monitor.join.stored import WITH_LABEL
from monitor.stats.arrays import Bools, Ints, first_equal, rows_by_value
from monitor.times import NO_TIME


class PlainIds:
    """Joins the plain ids of one batch. Its rows are the stored entries, then the arriving ones."""

    def __init__(
        self,
        monitoring: Monitoring,
        stored: list[Entries],
        arriving: list[Arriving],
        may_come_again: Callable[[Blobs, Ints], Bools],
        joined: Joined,
    ) -> None:
        self._monitoring, self._may_come_again, self._joined = monitoring, may_come_again, joined
        self._parts, self._arriving = [*stored, *(part.entries for part in arriving)], arriving
        self._starts = np.cumsum([0, *map(len, self._parts)])[len(stored) :].tolist()
        self._partner = _partners(np.concatenate([part.ids.hashes() for part in self._parts]))
        self.is_left = np.ones(len(self._partner), bool)  # to the rules
        self._is_labeled_at_once = ~self.is_left
        self.kept: list[Entries] = []

    def join(self, now: int) -> None:
        """Joins the plain ids, except those whose label timeout ends before `now`."""
        for part, start in zip(self._arriving, self._starts, strict=False):
            self._take_labels(part, start, now)
        for part, start in zip(self._arriving, self._starts, strict=False):
            span = slice(start, start + len(part.events))
            is_alone = self._partner[span] == np.arange(span.start, span.stop)
            is_event = is_alone & (part.entries.label.flags & WITH_LABEL > 0)
            if is_event.any():
                self._count_events(part.where(is_event))
            until = part.processed_at + timeout_of(self._monitoring, part.events.model)
            is_unlabeled = _are_unlabeled(part.entries)
            waits = is_alone & is_unlabeled & (until >= now)
            if waits.any():
                self.kept.append(replace(part.entries, until=until).where(waits))
            if (is_new := waits | (is_unlabeled & ~self.is_left[span])).any():
                signs = (~self._is_labeled_at_once[span]).view(np.int8)
                self._joined.add_predictions(part, is_new, signs, self._monitoring)
                self._joined.feed[part.events.model, "pending", "prediction"] += int(is_new.sum())
            self.is_left[span] &= ~(is_event | waits)

    def _count_events(self, part: Arriving) -> None:
        events, now = part.events, part.processed_at
        settings = self._monitoring.settings_of(events.model)
        count_labeled_events(self._joined.feed, events, settings.class_names)
        token = tokens_of(part.entries.ids.hashes(), now, 0)
        outcomes = replace(Outcomes.of_labeled(events, now), token=token)
        self._joined.outcomes.append((outcomes, events.line))
        is_unchecked = events.labeler.map(settings.trusts) < bool(settings.trusted_labelers)
        counted = replace(
            part.entries,
            until=now + settings.label_wait,
            counted_at=now,
            counted_class=events.values[-1].astype(np.int64) if settings.tags else events.label,
            token=token,
            approximate=np.where(is_unchecked, UNCHECKED, EXACT),
        )
        self.kept.append(counted.where(self._may_come_again(counted.ids, np.arange(len(now)))))

    def _take_labels(self, part: Arriving, start: int, now: int) -> None:
        events, monitoring = part.events, self._monitoring
        partner = self._partner[start : start + len(events)]
        is_label = (events.predicted == ABSENT) & (events.label != ABSENT) & (partner != NO_ROW)
        if not (is_label := is_label & (events.flags & RETRACTS == 0)).any():
            return
        is_label &= self._waiting_until.take(partner) >= now
        is_label &= self._lines.take(partner) < events.line
        labels, models = np.flatnonzero(is_label), self._rows.model.distinct()
        for code, places in rows_by_value(models.codes.take(partner.take(labels))):
            settings = monitoring.settings_of(model := models.names[code])
            if events.model in (ANY_MODEL, model) and not (
                settings.tags or settings.trusted_labelers or settings.label_numbers
            ):
                class_id = events.label_text.map(ClassParser(settings).of_label)
                rows = labels.take(places)
                is_plain = class_id.take(rows) >= 0
                is_plain &= part.processed_at.take(rows) + settings.label_wait >= now
                rows = rows.compress(is_plain)
                rows = rows.compress(self._are_same_ids(rows + start, partner.take(rows)))
                if len(rows):
                    labeled = replace(events, model=model, label=class_id)
                    labeled = labeled if len(rows) == len(events) else labeled[rows]
                    self._count_pairs(labeled, rows + start, events.model == ANY_MODEL, settings)

    def _count_pairs(
        self, labels: Events, rows: Ints, are_unnamed: bool, settings: ModelSettings
    ) -> None:
        """Counts these `rows` with their predictions, whose model has read them as `labels`."""
        joined, cases, all_rows = self._joined, self._partner.take(rows), self._rows
        prediction, now = all_rows.prediction[cases], all_rows.prediction.counted_at.take(rows)
        values, segments = prediction.columns(settings)
        predicted = prediction.predicted.astype(np.int16)
        events = replace(labels, predicted=predicted, values=values, segments=segments)
        outcomes = replace(
            Outcomes.of_labeled(events, now),
            token=tokens_of(all_rows.ids.hashes().take(rows), now, prediction.number),
            predicted_at=prediction.time,
            prediction_counted_at=prediction.counted_at,
        )
        joined.outcomes.append((outcomes, labels.line))
        count_first_labels(outcomes, settings, joined.feed)
        count_classes(
            joined.feed, labels.model, "votes", labels.labeler.codes, labels.labeler.names
        )
        joined.feed[labels.model, "pending", "prediction"] -= len(rows)
        self.is_left[rows] = self.is_left[cases] = False
        is_at_once = (prediction.counted_at == now) & (cases >= self._starts[0])
        self._is_labeled_at_once[cases.compress(is_at_once)] = True
        if not is_at_once.all():
            joined.unlabeled.append(no_longer_unlabeled(outcomes.where(~is_at_once)))
        if len(kept := np.flatnonzero(self._may_come_again(all_rows.ids, rows))):
            label, now = all_rows[rows.take(kept)], now.take(kept)
            self.kept.append(
                replace(
                    all_rows[cases.take(kept)],
                    until=now + settings.label_wait,
                    counted_at=now,
                    counted_class=labels.label.take(kept),
                    token=outcomes.token.take(kept),
                    label=label.label,
                )
            )
            if are_unnamed:  # they stay for any model whose prediction is yet to come
                until, blank = now + timeout_of(self._monitoring, ANY_MODEL), BLANK[0 * kept]
                self.kept.append(
                    replace(label, until=until, counted_at=now, prediction=blank.prediction)
                )

    def _are_same_ids(self, rows: Ints, others: Ints) -> Bools:
        """Checks ids whose hashes are equal. If any two differ, all are left to the rules."""
        return np.full(len(rows), self._rows.ids[rows].equals(self._rows.ids[others]))

    @cached_property
    def _rows(self) -> Entries:
        return Entries.joined(self._parts)

    @cached_property
    def _lines(self) -> Ints:
        return np.concatenate(
            [np.full(self._starts[0], -1), *(a.events.line for a in self._arriving)]
        )

    @cached_property
    def _waiting_until(self) -> Ints:
        """By row: when a prediction that has had no label times out. Otherwise NO_TIME."""
        rows, stored, monitoring = self._rows, self._starts[0], self._monitoring
        deadlines = (
            a.processed_at + timeout_of(monitoring, a.events.model) for a in self._arriving
        )
        waits = _are_unlabeled(rows) & (rows.counted_at == NO_TIME) & (rows.token == 0)
        waits[:stored] &= ~are_foreign(rows[:stored], monitoring)
        return np.where(waits, np.concatenate([rows.until[:stored], *deadlines]), NO_TIME)


def _are_unlabeled(entries: Entries) -> Bools:
    is_prediction = (entries.prediction.predicted != ABSENT) & (entries.label.flags & RETRACTS == 0)
    return np.asarray(is_prediction & (entries.label.time == NO_TIME))


def _partners(hashes: np.ndarray) -> Ints:
    """For each row, the one other that has its hash; itself if none has, and NO_ROW if several."""
    partner = first_equal(hashes)
    later = np.flatnonzero(partner != np.arange(len(hashes)))
    first = partner.take(later)
    partner[first] = later
    if len(shared := first.compress(partner.take(first) != later)):
        partner[later[np.isin(first, shared)]] = partner[shared] = NO_ROW
    return partner
