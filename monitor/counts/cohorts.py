"""A model's windows by the time of the prediction: one set with labels, and one without.

They exist only once a prediction has come without its label. Until then they would equal the
model's own windows, so they start as copies of those.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from monitor.config.monitoring import ModelSettings
from monitor.counts.breakdown import HISTORY, Breakdown
from monitor.counts.by_period import Division
from monitor.counts.contents import SegmentedOutcomes
from monitor.counts.delays import LabelDelays
from monitor.counts.schemas import cohort_schema
from monitor.counts.segments import Segments
from monitor.events.outcomes import Outcomes
from monitor.figures.estimates.development import Development
from monitor.figures.estimates.table import Cohort
from monitor.store.records import estimates as records

Breakdowns = dict[str | None, Breakdown]


def labeled_differs(settings: ModelSettings) -> bool:
    """Whether a period's labeled predictions can differ from its outcomes."""
    return bool(settings.fields.weight or settings.unlabeled)


class Cohorts:
    def __init__(
        self,
        settings: ModelSettings,
        segments: dict[str | None, Segments],
        since: int,
        timed: bool,
        divisions: Mapping[str, Division],
    ) -> None:
        self._settings, self._timed = settings, timed
        spans = [span for span in settings.windows if not span.count]
        # The history of outcomes is that of the labeled predictions too, unless they differ.
        of_labeled = {
            n: d for n, d in divisions.items() if n != HISTORY or labeled_differs(settings)
        }
        self.labeled, self.unlabeled = (
            {
                field: Breakdown(
                    settings,
                    field,
                    own,
                    cohort_schema(settings, field, kind),
                    spans,
                    since,
                    of_labeled if kind else divisions,
                )
                for field, own in segments.items()
            }
            for kind in (True, False)
        )
        self._delays = LabelDelays(len(settings.class_names), since)

    @property
    def since(self) -> int:
        """They hold no prediction that was counted before this time."""
        return self.labeled[None].since

    def start_from(self, breakdowns: Breakdowns, now: int) -> None:
        """`now` is when the first prediction came without its label."""
        for field, breakdown in breakdowns.items():
            self.labeled[field].restore(breakdown.save())
        self._delays = LabelDelays(len(self._settings.class_names), now)

    def add_outcomes(
        self, outcomes: Outcomes, by_field: Mapping[str | None, SegmentedOutcomes]
    ) -> None:
        """An assumed negative stays among the unlabeled, where the estimate deals with it."""
        counted = outcomes.labeled & (outcomes.prediction_counted_at >= self.since)
        if counted.any():
            rows = outcomes.where(counted)
            self._delays.add_labels(rows)
            held_since = np.minimum(rows.first_counted_at, rows.prediction_counted_at)
            rows = replace(rows, time=rows.predicted_at, first_counted_at=held_since)
            for field, breakdown in self.labeled.items():
                breakdown.add(breakdown.segmented(rows).sharing_with(by_field[field]))

    def add_unlabeled(self, rows: Outcomes) -> None:
        self._delays.add_predictions(rows, rows.are_new)
        for breakdown in self.unlabeled.values():
            batch = breakdown.segmented(rows)  # all of them take a place among the segments
            if rows.sign.any():
                breakdown.add(batch if rows.sign.all() else batch[np.flatnonzero(rows.sign)])

    def advance(self, now: int) -> None:
        for breakdown in (*self.labeled.values(), *self.unlabeled.values()):
            breakdown.windows.advance(now)

    def set_back(self, now: int) -> None:
        self._delays.set_back(now)
        for breakdown in (*self.labeled.values(), *self.unlabeled.values()):
            breakdown.set_back(now)

    def views(self, fields: Collection[str | None]) -> dict[str | None, dict[str, Cohort]]:
        """By field and window."""
        found = {}
        for field in fields:
            labeled, unlabeled = (
                own[field].view().windows for own in (self.labeled, self.unlabeled)
            )
            found[field] = {
                name: Cohort(labeled[name].table, unlabeled[name].table) for name in labeled
            }
        return found

    def development(self, now: int) -> Callable[[], Development]:
        """As it is now; computed when first read."""
        return cache(partial(Development, self._delays.view(), self._settings, now, self._timed))

    def save(self) -> records.Cohorts:
        labeled, unlabeled = (
            {field or "": breakdown.save() for field, breakdown in each.items()}
            for each in (self.labeled, self.unlabeled)
        )
        return records.Cohorts(labeled, unlabeled, self._delays.save())

    def restore(self, stored: records.Cohorts, fields: Collection[str | None]) -> None:
        for own, saved in (self.labeled, stored.labeled), (self.unlabeled, stored.unlabeled):
            for field, breakdown in own.items():
                if (found := saved.get(field or "")) and field in fields:
                    breakdown.restore(found)
        if stored.delays:
            self._delays.restore(stored.delays)
