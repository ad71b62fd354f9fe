"""Works out how the predictions that a whole model made in one window get their labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.audit_share import FEWEST_CHECKS
from monitor.counts.summaries.bands import PARTS_IN_A_SEGMENT
from monitor.figures.estimates.checks import ApproximateLabels
from monitor.figures.estimates.cohort import Cohort, FieldCohort, counts_by_band, counts_by_stratum
from monitor.figures.estimates.development import Development, Shares
from monitor.figures.estimates.sampling import Sampling
from monitor.figures.estimates.score_ranges import (
    falls_at_the_threshold,
    highest_lost_labels,
    lacks_labels,
)
from monitor.figures.estimates.segment_coverage import Reweighting, reweighting
from monitor.figures.estimates.tiers import Tiers
from monitor.figures.place import Place
from monitor.figures.predictions import Reference
from monitor.figures.table import clear_cached_properties
from monitor.stats.arrays import Bools, Floats, sums_at
from monitor.stats.imputation import TIER, Counts, Knowledge
from monitor.times import NEVER

NEARLY_ALL = 0.999

_BEHIND, _FAR_BEHIND = 0.9, 0.25  # one label's share that has come, over another's
_LONG_SHADOW = 0.05  # of a window's time


@dataclass
class Labeling:
    """The estimates of the model, its segments and the points of its trend all rest on this."""

    settings: ModelSettings
    development: Callable[[], Development]
    sampling: Sampling
    cohort: Cohort
    until: int = NEVER  # when the last of the predictions was made
    earlier: Callable[[], Reference | None] = lambda: None  # the predictions before these
    by_field: Sequence[FieldCohort] = ()  # the same by segment, for the whole model's estimate
    shadows: Mapping[str, float] | None = None  # as `Sampling` gives them

    def release(self) -> None:
        clear_cached_properties(self)
        for cohort in self.cohort, *(of_field.cohort for of_field in self.by_field):
            for table in cohort:
                table.release()

    @cached_property
    def strata(self) -> list[Counts]:
        """The labeled and the unlabeled predictions."""
        return [counts_by_stratum(table, self.settings) for table in self.cohort]

    @cached_property
    def _counts(self) -> list[Counts]:
        """The same, by their scores alone."""
        return [counts._replace(band=counts.band % TIER) for counts in self.strata]

    @cached_property
    def _predictions(self) -> Floats:
        counts = Counts.joined(self.strata)
        return sums_at(counts.group, counts.rows, len(self.settings.class_names))

    @cached_property
    def is_corrected(self) -> bool:
        """Whether it has approximate labels, and trusted ones are to say what those are worth."""
        unchecked, checked = ApproximateLabels.of(self.cohort.labeled, self.settings)
        if not unchecked or self.development().is_audited:
            return unchecked > 0
        return min(unchecked, checked) >= FEWEST_CHECKS

    @cached_property
    def knowledge(self) -> Knowledge:
        development = self.development()
        shares = development.shares(self._predictions, self.until)
        # Negatives that get their label only at a horizon are the cases that the positives leave.
        is_rest = development.labels_all & self._lacks_negatives(shares.share)
        labels_all = development.labels_all & ~is_rest
        for predicted in np.flatnonzero(labels_all).tolist():  # it may no longer be so
            labels_all[predicted] = not any(
                lacks_labels(self._counts, predicted, shares.share[:, predicted], end)
                for end in ("lowest", "highest")
            )
        is_slower = shares.share < NEARLY_ALL * shares.share.max(axis=0)
        return Knowledge(
            *shares,
            labels_all,
            development.are_assumed | is_rest,
            development.are_corrections & is_slower & labels_all,
        )

    def _lacks_negatives(self, share: Floats) -> Bools:
        """For each predicted class, whether its negatives are too far behind to go by."""
        if self.settings.classes:
            return np.zeros(len(share), bool)
        labeled = self._counts[0]
        has_negatives = np.isin([0, 1], labeled.group[labeled.label == 0])
        return np.asarray(share[0] < share[1] * np.where(has_negatives, _FAR_BEHIND, _BEHIND))

    @property
    def is_sampled(self) -> Bools:
        """For each predicted class, whether its labels stand for the cases that get none."""
        return ~(self.knowledge.labels_all | self.knowledge.rest_is_negative)

    def shares_of(self, field: str | None, names: Sequence[str], predictions: Floats) -> Shares:
        """For the segments of a field, with their predictions by class."""
        development = self.development()
        if not (versions := [v for name in names if (v := Place.of(field, name).version)]):
            own = field or "", names, predictions
            return development.shares_by_segment(self._predictions, self.until, *own)
        made = dict[str, Floats]()
        for name, of_segment in zip(versions, predictions, strict=True):
            made[name] = made.get(name, 0) + of_segment
        by_version = [development.shares(made[name], self.until, name) for name in versions]
        return Shares(*np.array(by_version).swapaxes(0, 1))

    def have_shadow_cases(self, field: str | None, names: Sequence[str]) -> Bools:
        """By segment: whether it has many of a shadow whose labels followed another version."""
        if not self.shadows or not (self.development().coverage.is_uneven or self.tiers):
            return np.zeros(len(names), bool)
        is_long = sum(self.shadows.values()) > _LONG_SHADOW
        versions = (Place.of(field, name).version for name in names)
        return np.array([name in self.shadows if name else is_long for name in versions], bool)

    @cached_property
    def tiers(self) -> Tiers:
        return self._tiers(8)

    @cached_property
    def tiers_of_segments(self) -> Tiers:
        return self._tiers(PARTS_IN_A_SEGMENT)

    def _tiers(self, parts: int) -> Tiers:
        """Those of recent history, unless the window's own labels show some."""
        if not self.is_sampled.any():
            return Tiers.none(len(self.is_sampled))
        own = Tiers.of(self.strata, self.is_sampled, not self.settings.classes, parts)
        return own or self.sampling.tiers(tuple(self.is_sampled), parts) or own

    @cached_property
    def reweighting(self) -> Reweighting | None:
        is_sampled = self.is_sampled & ~self.development().has_reported_positives
        if not (self.by_field and is_sampled.any()):
            return None
        return reweighting(
            *(self.cohort, self.by_field, self.settings, is_sampled, self.tiers_of_segments),
            lambda of, made: self.shares_of(of.field, of.segments, made).share,
        )

    @cached_property
    def seems_blocked(self) -> bool:
        """Whether the highest scores lack labels for another cause than that they are negative."""
        if not self.settings.assumes_negative(1):
            return False
        development = self.development()
        if development.has_grown(self._predictions)[1] and not development.labels_all[1]:
            return False  # more flags without more labels are false flags
        counts, share = self._counts, self.knowledge.share
        if lacks_labels(counts, 1, share[:, 1], "highest") or falls_at_the_threshold(
            counts, share[1]
        ):
            return True
        if self.knowledge.labels_all[1] or not (earlier := self.earlier()):
            return False
        before = [counts_by_band(table, self.settings) for table in earlier.predictions.tables]
        return len(before) == 2 and highest_lost_labels(counts, before, share[1, 1])
