"""Estimates the metrics of a window's predictions, as they will stand once all are labeled."""

from functools import cached_property

import numpy as np

from monitor.counts.delays import feed_of
from monitor.counts.summaries.bands import NO_SCORE
from monitor.counts.summaries.scores import histogram_name
from monitor.figures.estimates.checks import checks_of
from monitor.figures.estimates.cohort import (
    FieldCohort,
    counts_by_stratum,
    keyed_counts,
)
from monitor.figures.estimates.coverage import Coverage
from monitor.figures.estimates.labeling import NEARLY_ALL, Labeling
from monitor.figures.estimates.reasons import (
    SHADOW_VERSION,
    predictions_named,
    self_reported,
    unchecked_groups,
    unchecked_scores,
    unchecked_segment,
    unknown_groups,
)
from monitor.figures.estimates.scores import estimated_bins
from monitor.figures.estimates.tiers import Tiers
from monitor.figures.reason import Reason
from monitor.figures.table import MetricTable
from monitor.stats.arrays import Bools, Floats, Ints, sums_at
from monitor.stats.cells import Cells
from monitor.stats.double_sampling import Corrected, correct
from monitor.stats.histogram import Histograms
from monitor.stats.imputation import TIER, Counts, Imputed, Knowledge, impute, in_cells
from monitor.stats.intervals import Z_95
from monitor.stats.late_misses import LateMisses
from monitor.stats.metrics.counts import ModelCounts, against_rest

_PRIOR_LABELS = 0.5  # added to each cell, since one without a label is uncertain too
_FEW_BESIDE_MISSES = _FEW_OVERTURNED = 0.05


class EstimatedTable(MetricTable):
    """Gives a cohort's metrics after sharing its unlabeled predictions out among the labels.

    Approximate labels are then corrected by the trusted ones.
    """

    def __init__(self, labeling: Labeling, of_field: FieldCohort) -> None:
        self.labeling, settings = labeling, labeling.settings
        self._settings, (self._field, self._names, self._input) = settings, of_field
        segments = self._input.labeled.segments
        super().__init__(segments, len(settings.class_names), settings.beta, False)

    def release(self) -> None:
        super().release()
        self.labeling.release()
        for table in self._input:
            table.release()

    def reason(self, segment: int) -> Reason | None:
        for reason, holds in self._reasons.items():
            if holds[segment].any():
                predicted = predictions_named(int(holds[segment].argmax()), self._settings)
                return reason.replacing("{predicted}", predicted)
        return None

    @property
    def is_late(self) -> bool:
        """Whether a good part of some cell's labels is still on its way."""
        return self.share_arrived < 0.9

    @property
    def share_arrived(self) -> float:
        """Of the labels that will come, in the slowest cell."""
        return float(self._by_segment.share.min())

    @property
    def has_unsettled_labels(self) -> bool:
        """Whether corrections will take back a good part of a kind of label, beyond chance."""
        cells, classes = self._as_labeled, self.classes
        feed = feed_of(cells.label * classes + cells.group % classes, classes)
        share = in_cells(self._by_segment.overturned, cells.group, cells.label)
        taken, total = (sums_at(feed, cells.total * part) for part in (share, 1))
        return bool((taken > np.maximum(_FEW_OVERTURNED * total, np.sqrt(total.clip(0)))).any())

    @property
    def is_in_doubt(self) -> bool:
        """Whether labels are lacking or wrong, beyond what the labeled intervals allow for."""
        if self.labeling.development().without_times.any() and self.share_arrived < NEARLY_ALL:
            return True
        imputed = self._as_labeled
        are_overdue = imputed.overdue**2 > Z_95**2 * (imputed.total + imputed.variance)
        return bool(are_overdue.any()) or self.has_unsettled_labels

    @property
    def is_corrected(self) -> bool:
        return self.labeling.is_corrected

    @property
    def weights(self) -> tuple[Floats, Floats]:
        """By predicted class: of its labeled and its unlabeled predictions, not of their labels."""
        labeled, unlabeled = (
            sums_at(of.group % self.classes, of.weight, self.classes)
            for of in (self._labeled, self._unlabeled)
        )
        return labeled, unlabeled

    @cached_property
    def awaited(self) -> Floats:
        """The labels that are on their way, by segment, class and outcome."""
        labeled = self._labeled
        share = in_cells(self._by_segment.share, labeled.group, labeled.label).clip(1e-3, 1)
        keys = self._cell_keys(labeled.group, labeled.label)
        return against_rest(keys, labeled.rows * (1 / share - 1), self.segments, self.classes)

    def coverage(self, segment: int, tag: str | None = None) -> Coverage:
        return Coverage(
            self.labeled_ratio[segment].tolist(), self.predictions[segment].tolist(), tag
        )

    @cached_property
    def labeled_ratio(self) -> Floats:
        """By segment and predicted class; NaN without predictions."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self._rows(self._labeled) / self.predictions)

    @cached_property
    def predictions(self) -> Floats:
        """Rows, by segment and predicted class."""
        return self._rows(self._labeled) + self._rows(self._unlabeled)

    @cached_property
    def cells(self) -> Cells:
        imputed = self._imputed
        keys = self._cell_keys(imputed.group, imputed.label)
        return Cells(np.sort(keys), imputed.total[np.argsort(keys)])

    @cached_property
    def model_counts(self) -> ModelCounts:
        labeled, shape = self._labeled, (self.segments, self.classes)
        keys = self._cell_keys(labeled.group, labeled.label)
        rows, seen = (
            against_rest(keys, values, *shape) for values in (self._trusted_rows, labeled.weight)
        )
        totals = against_rest(self.cells.keys, self.cells.counts, *shape)
        scales = self._weight_scales(seen)
        imputed_scales = self._imputed_scales(totals) * scales
        upper = self._by_outcome(self._imputed.upper_variance)
        upper_scales = upper / np.maximum(totals, 1e-9) * scales * [0, 1, 1, 0]
        unknown = self.is_unknown
        hide_misses, are_few = self._effects_of_unknown(totals, scales + imputed_scales)
        known = totals * ~(unknown[:, :, None] & np.array([True, True, False, False]))
        totals[np.stack([unknown, unknown, hide_misses, hide_misses], axis=2)] = np.nan
        reported = list(self._settings.reported_classes.values())
        in_the_end = self._as_labeled
        keys = self._cell_keys(in_the_end.group, in_the_end.label)
        eventual = np.where(np.isnan(totals), np.nan, against_rest(keys, in_the_end.total, *shape))
        misses, expected = (outcomes[:, reported, 2].sum(axis=1) for outcomes in (seen, eventual))
        with np.errstate(invalid="ignore", divide="ignore"):
            # With no miss labeled: the share that would have been.
            by_chance = 1 / (1 + (imputed_scales / scales)[:, reported, 2].mean(axis=1))
            completeness = np.where(expected == 0, by_chance, np.minimum(misses / expected, 1))
        predictions = self.predictions.sum(axis=1)
        return ModelCounts(
            totals,
            scales,
            imputed_scales,
            upper_scales,
            rows=ModelCounts(rows),
            estimate=(predictions, np.where(predictions > 0, completeness, np.nan)),
            late_misses=self._late_misses(),
            without_few_unknown=np.where(are_few[:, None, None], known, totals),
        )

    def _effects_of_unknown(self, totals: Floats, scales: Floats) -> tuple[Bools, Bools]:
        """Where the predictions without an estimate hide a class's misses, and leave the accuracy.

        Of many classes, some rare ones always lack a label. They hide no count of errors whose
        interval has a wider margin than they have predictions.
        """
        unknown = self.is_unknown
        if self.classes == 2:
            return unknown[:, ::-1], np.zeros(self.segments, bool)
        variances = (totals + scales) * scales * ~unknown[:, :, None]
        rows = Counts.joined([self._labeled, self._unlabeled])
        made = sums_at(
            rows.group // self.classes, rows.weight * unknown.ravel()[rows.group], self.segments
        )
        are_few = made**2 <= Z_95**2 * variances[:, :, 1].sum(axis=1)
        return made[:, None] ** 2 > Z_95**2 * variances[:, :, 2], are_few

    def histograms(self, class_id: int, feature: str | None = None) -> Histograms:
        name, cohort, labeled = histogram_name(class_id), self._input, self._labeled
        seen, left = (table.summary(name) for table in cohort)
        rows = np.flatnonzero((labeled.label == class_id) & (labeled.band % TIER != NO_SCORE))
        segment, predicted = np.divmod(labeled.group[rows], self.classes)
        # The surer the model was of another class, the lower it tends to have scored this one.
        rises_with_band = (predicted == class_id) | (self.classes == 2)
        order = np.lexsort(
            (
                predicted,
                np.where(rises_with_band, 1, -1) * labeled.band[rows],
                labeled.own_band[rows],
                segment,
            )
        )
        rows = rows[order]
        estimated = np.maximum(labeled.weight * self._imputed.factor, 1e-9)
        per_trusted = (labeled.rows * self._corrected.squares / estimated**2)[rows]
        bins = estimated_bins(
            seen,
            left,
            cohort.labeled.weighting,
            (segment[order], labeled.weight[rows], self._imputed.factor[rows], per_trusted),
        )
        return bins.where(~np.isnan(self.model_counts.by_class[bins.segment, class_id].sum(axis=1)))

    def by_band(self) -> Counts:
        """The labeled rows, each with the weight of all the predictions that it stands for."""
        labeled, unlabeled, known = self._labeled, self._unlabeled, self.labeling.knowledge
        estimated = labeled._replace(weight=labeled.weight * self._imputed.factor)
        taken = labeled._replace(
            label=0 * labeled.label, rows=0 * labeled.rows, weight=labeled.weight - estimated.weight
        )
        assumed = known.rest_is_negative & ~known.labels_all
        negatives = Counts.joined([unlabeled, taken])
        both = Counts.joined([estimated, negatives.where(assumed[negatives.group % self.classes])])
        return both._replace(band=both.band % TIER)

    @cached_property
    def _labeled(self) -> Counts:
        return self._in_tiers(0)

    @cached_property
    def _unlabeled(self) -> Counts:
        return self._in_tiers(1)

    def _in_tiers(self, kind: int) -> Counts:
        if self.labeling.cohort == self._input:
            return self.tiers.added_to(self.labeling.strata[kind])
        return self.tiers.added_to(counts_by_stratum(self._input[kind], self._settings))

    @cached_property
    def _unchecked(self) -> Counts:
        """The unlabeled predictions that are estimated from labels at other scores."""
        sampled = self._unlabeled.where(
            self.labeling.is_sampled[self._unlabeled.group % self.classes]
        )
        if not len(sampled.rows):
            return sampled
        return sampled.where(self.tiers.are_unchecked(self._labeled, sampled))

    @property
    def tiers(self) -> Tiers:
        return self.labeling.tiers_of_segments if self._field else self.labeling.tiers

    @cached_property
    def _by_segment(self) -> Knowledge:
        if self._field is None:
            return self.labeling.knowledge
        shares = self.labeling.shares_of(self._field, self._names, self.predictions)
        return Knowledge(*shares, *self.labeling.knowledge[4:])

    @cached_property
    def _as_labeled(self) -> Imputed:
        """The labels as they will stand once all have come, approximate or not."""
        known = self._by_segment
        if found := self.labeling.reweighting:
            variance = known.share_variance + found.variances
            known = known._replace(share=known.share / found.factors, share_variance=variance)
        groups = self.segments * self.classes
        imputed = impute(self._labeled, self._unlabeled, known, groups)
        return imputed.doubting(sums_at(self._unchecked.group, self._unchecked.weight, groups))

    @cached_property
    def _corrected(self) -> Corrected:
        if not self.is_corrected:
            return Corrected.unchanged(self._labeled, self._as_labeled)
        table = self._input.labeled
        checks = checks_of(table, keyed_counts(table, self._settings)[0])
        return correct(self._labeled, self._as_labeled, checks, self.classes)

    @property
    def _imputed(self) -> Imputed:
        return self._corrected.imputed

    @property
    def _trusted_rows(self) -> Ints:
        return np.asarray(self._labeled.rows - self._corrected.unchecked, np.int64)

    @cached_property
    def _reasons(self) -> dict[Reason, Bools]:
        known = self._by_segment, self.labeling.development(), self._settings, self.segments
        reasons = unknown_groups(
            self._labeled, self._unlabeled, *known, self.labeling.seems_blocked, self.labeling.until
        )
        is_sampled = self.labeling.is_sampled & (self._rows(self._unlabeled) > 0)
        counts = self._labeled, self._unlabeled, self._unchecked
        matters = is_sampled & self._do_unchecked_matter
        for reason, holds in unchecked_scores(*counts, self.segments, self.classes).items():
            reasons[reason] = holds & matters
        may_be_missed = is_sampled & (bool(self._settings.classes) | (np.arange(self.classes) == 0))
        if may_be_missed.any() and self.labeling.sampling.has_self_reports():
            reasons[self_reported(self._settings)] = may_be_missed
        for segment, classes in (
            self.labeling.reweighting.unchecked.items() if self.labeling.reweighting else ()
        ):
            reasons[unchecked_segment(segment)] = is_sampled & classes
        if (shadowed := self.labeling.have_shadow_cases(self._field, self._names)).any():
            reasons = {SHADOW_VERSION: is_sampled & shadowed[:, None]} | reasons
        if is_sampled.any() and (decider := self.labeling.sampling.decider()):
            reasons.pop(decider, None)  # it holds for all segments, and comes first
            reasons = {decider: is_sampled} | reasons
        if self.is_corrected:
            left = self._corrected.uncorrected
            reasons |= unchecked_groups(self._labeled, left, self._settings, self.segments)
        return reasons

    @property
    def _do_unchecked_matter(self) -> Bools:
        """Flags that are few beside the misses only widen intervals, so an outage has a recall."""
        found = np.ones((self.segments, self.classes), bool)
        if not self._settings.classes and len(self._unchecked.rows):
            cells = self._as_labeled
            misses = sums_at(cells.group, cells.total * cells.label, found.size)[::2]
            found[:, 1] = self._rows(self._unchecked)[:, 1] > _FEW_BESIDE_MISSES * misses
        return found

    @cached_property
    def is_unknown(self) -> Bools:
        """By segment and predicted class."""
        return np.asarray(np.logical_or.reduce(list(self._reasons.values())))

    def _weight_scales(self, seen: Floats) -> Floats:
        found = self._input.labeled.model_counts.scales
        return np.ones_like(seen) if found is None else found

    def _imputed_scales(self, totals: Floats) -> Floats:
        """The variance that imputing adds to each total, divided by that total."""
        imputed, shape = self._imputed, (self.segments, self.classes)
        variance = self._by_outcome(imputed.variance)[:, :, [0, 0, 2, 2]]
        audit, made = imputed.audit_factor.reshape(shape), self.predictions
        left = np.subtract(made, self._rows(self._labeled._replace(rows=self._trusted_rows)))
        left = np.where(self.labeling.knowledge.are_corrections.any(axis=0), made, left)

        def of_others(values: Floats) -> Floats:
            return np.asarray(values.sum(axis=1, keepdims=True) - values)

        audit_of_others = of_others(audit * made) / np.maximum(of_others(made), 1)
        share = np.maximum(self._by_segment.share, 1e-6).reshape(-1, self.classes, self.classes)
        if not self._settings.classes:  # where all get a label, the positives tell the negatives
            share[:, 0] = np.fmax(share[:, 0], share[:, 1] * self.labeling.development().labels_all)
        right, pairs = share.diagonal(axis1=1, axis2=2), self.classes - 1
        by_outcome = [right, (share.sum(1) - right) / pairs, (share.sum(2) - right) / pairs]
        by_outcome.append(of_others(right) / pairs)
        # How many cases a label would stand for in each cell, had it come.
        factor = np.stack([audit, audit, audit_of_others, audit_of_others], axis=2)
        most = 1 + np.stack([left, left, of_others(left), of_others(left)], axis=2)
        factor = np.clip(factor / np.stack(by_outcome, axis=2), 1, most)
        prior = _PRIOR_LABELS * factor
        return np.asarray((variance + prior * (factor - 1)) / (totals + prior))

    def _late_misses(self) -> list[LateMisses]:
        imputed, known = self._imputed, self._by_segment
        share, error = (in_cells(of, imputed.group, imputed.label) for of in known[:2])
        of_delays = np.minimum(imputed.total**2 * error, imputed.variance)
        columns = imputed.total * (1 - share).clip(0), of_delays, imputed.upper_variance
        by_class = (self._by_outcome(column)[:, :, 2].T for column in columns)
        return list(map(LateMisses, *by_class))

    def _by_outcome(self, values: Floats) -> Floats:
        keys = self._cell_keys(self._imputed.group, self._imputed.label)
        return against_rest(keys, values, self.segments, self.classes)

    def _rows(self, counts: Counts) -> Floats:
        return counts.totals(segments=self.segments, classes=self.classes)

    def _cell_keys(self, group: Ints, label: Ints) -> Ints:
        segment, predicted = np.divmod(group, self.classes)
        return np.asarray((segment * self.classes + label) * self.classes + predicted)
