"""The labels at scores that are only audited, where the cases of other scores are all reviewed."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from monitor.alerts.spike.bands import BandCounts
from monitor.alerts.spike.labels import ClassLabels
from monitor.counts.band_labels import KINDS, MADE, MISSED, RIGHT, WRONG
from monitor.counts.delays import GrowingTriangle
from monitor.counts.triangle import KEPT, Triangle
from monitor.stats.arrays import Bools, Floats, sums_at
from monitor.stats.label_ages import AUDITABLE, AUDITED, MISS, AgeTable
from monitor.stats.label_tiers import FAR_MORE, tier_numbers
from monitor.times import DAY, NO_TIME

# A score counts as reviewed if it was so in any of these last spans, since reviews change.
_SPANS = DAY * np.array([1, 4, 16, 64])
_LONGEST_WAIT = 35 * DAY  # for a monthly audit


class Audit(NamedTuple):
    """The counts at the scores that are only audited, by the day of the prediction."""

    is_beside_reviews: bool  # and those find a good part of the errors
    counts: BandCounts
    errors: Triangle  # of all classes

    @classmethod
    def of(cls, bands: GrowingTriangle, labels: ClassLabels, now: int) -> Self:
        rows = Triangle.joined(bands.as_of(now, None, NO_TIME, NO_TIME))
        rows = rows.where(rows.period >= now - KEPT[DAY] * DAY)
        rows = replace(rows, period=rows.period // DAY * DAY)
        found = BandCounts.of(rows, labels)
        by_span = [found.counts[:, :, found.times >= now - span].sum(axis=2) for span in _SPANS]
        is_reviewed = np.any([*map(_are_reviewed, by_span)], axis=0)
        reviewed, audited = (by_span[-1][:, of].sum(axis=1) for of in (is_reviewed, ~is_reviewed))
        kept = found.bands[~is_reviewed]
        return cls(
            bool(audited[RIGHT] and 2 * reviewed[WRONG] > audited[WRONG]),
            BandCounts(found.times, kept, found.counts[:, ~is_reviewed]),
            rows.where((rows.cell % KINDS >= WRONG) & np.isin(rows.segment, kept)),
        )

    def errors_of(self, labels: ClassLabels) -> Triangle:
        kind = MISSED if labels.misses_are_passed else WRONG
        return self.errors.where(self.errors.cell == labels.class_id * KINDS + kind)


def _are_reviewed(counts: Floats) -> Bools:
    """By band. Errors that report themselves make no tier a reviewed one."""
    labels = np.minimum(counts[RIGHT] + counts[WRONG], counts[MADE])
    tier = tier_numbers(labels, counts[MADE])
    made, right, labels = (sums_at(tier, of) for of in (counts[MADE], counts[RIGHT], labels))
    made = made.clip(1)
    audit_rate = (labels / made).min(where=labels > 0, initial=1)
    return np.asarray(right / made > FAR_MORE * audit_rate)[tier]


@dataclass(frozen=True, kw_only=True)
class AuditedLabels(ClassLabels):
    """Its misses are the audit's. They are taken to be as late as all misses of their period."""

    audit: Audit
    skips_unaudited: bool  # the newest periods, whose lack of errors would look like a recovery

    def table(
        self,
        time: int,
        segment: int,
        period: int,
        left_out: list[tuple[int, int]],
        ended: bool = False,
    ) -> AgeTable:
        table = super().table(time, segment, period, left_out, ended)
        newest, size = (time - 1) // period, len(table.is_healthy)
        (times, _, counts), errors = self.audit.counts, self.audit.errors_of(self)
        misses = sums_at(newest - errors.period // period, errors.counts, size).clip(0)
        made, right = (
            sums_at(newest - times // period, counts[kind].sum(axis=0), size)
            for kind in (MADE, RIGHT)
        )
        new = table.new.copy()
        for kind, totals in (MISS, misses), (AUDITABLE, made), (AUDITED, right):
            new[kind] *= (totals / new[kind].sum(axis=1).clip(1))[:, None]
        if self.skips_unaudited:
            has_labels = right > made * right.sum() / max(made.sum(), 1) / 2
            new[:, : has_labels[: _LONGEST_WAIT // period + 1].argmax()] = 0
        # The counts by band may have begun after the triangle, and within their first period.
        is_known = np.arange(size) < made.nonzero()[0].max(initial=0)
        return replace(table, new=new, is_healthy=table.is_healthy & is_known)

    @property
    def audits_find_misses(self) -> bool:
        return True

    @property
    def _kinds(self) -> Floats:
        tp, _, _, tn, _, _, flagged, passed, _ = self._cells
        of_side = [passed, tn] if self.misses_are_passed else [flagged, tp]
        return np.vstack([super()._kinds[:AUDITABLE], *of_side])
