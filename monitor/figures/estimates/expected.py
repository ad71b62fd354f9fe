"""Gives the metrics that a window's scores imply, if they mean what they did in labeled history.

Isotonic regression turns a score into a chance, and the chances of the window's predictions are
added up. That is NannyML's confidence-based performance estimation, here on binned scores and on
history as it will stand once all is labeled.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.summaries.bands import NO_SCORE, PARTS_IN_A_SEGMENT, coarsened
from monitor.figures.estimates.cohort import Cohort, FieldCohort, counts_by_band
from monitor.figures.estimates.development import Development
from monitor.figures.estimates.labeling import Labeling
from monitor.figures.estimates.reasons import predictions_named
from monitor.figures.estimates.sampling import Sampling
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.predictions import Predictions, Reference
from monitor.figures.reason import Reason
from monitor.figures.table import MetricTable
from monitor.stats.arrays import Bools, Floats, Ints, rows_by_value, sums_at
from monitor.stats.cells import Cells
from monitor.stats.histogram import Histograms
from monitor.stats.imputation import Counts
from monitor.stats.metrics.counts import ModelCounts, against_rest

_FEWEST_LABELS = 20  # for each predicted class


@dataclass(frozen=True)
class LabeledHistory:
    """Holds the whole model's earlier labels, on which its scores are calibrated."""

    reference: Reference
    table: MetricTable
    counts: Counts  # of the rows that have a score

    @cached_property
    def labels(self) -> Floats:
        """Rows, by label and predicted class."""
        classes, counts = self.table.classes, self.counts
        cells = sums_at(counts.label * classes + counts.group, counts.rows, classes**2)
        return cells.reshape(classes, classes)


def labeled_history(
    candidates: Iterable[Reference],
    settings: ModelSettings,
    development: Callable[[], Development] | None,
    sampling: Sampling,
) -> LabeledHistory | Reason:
    """The first that can be calibrated on; or why none can."""
    reason = Reason("there is no labeled history with scores to calibrate on")
    for reference in candidates:
        labeled, *unlabeled = reference.predictions.tables
        table: MetricTable = labeled
        if not sum(labeled.events):
            continue
        if development and (sum(unlabeled[0].events) or settings.trusted_labelers):
            cohort = Cohort(labeled, *unlabeled)
            labeling = Labeling(settings, development, sampling, cohort, reference.until)
            table = estimate = EstimatedTable(labeling, FieldCohort(None, [""], cohort))
            if unknown := estimate.reason(0):
                text = f"the history to calibrate on has no estimate yet: {unknown.text}"
                reason = unknown._replace(text=text)
                continue
            counts = estimate.by_band()
        else:
            counts = counts_by_band(labeled, settings)
        counts = counts.where(counts.band != NO_SCORE)
        if counts.rows.sum() >= 2 * _FEWEST_LABELS and len(np.unique(counts.label)) > 1:
            return LabeledHistory(reference, table, counts)
    return reason


class ExpectedTable(MetricTable):
    """Gives the metrics that a window's scores imply, without reading its labels."""

    def __init__(
        self,
        settings: ModelSettings,
        predictions: Predictions,
        history: Callable[[], LabeledHistory | Reason],
        is_whole_model: bool,
    ) -> None:
        super().__init__(predictions.segments, len(settings.class_names), settings.beta, False)
        self._settings, self._predictions, self._history = settings, predictions, history
        self._parts = 8 if is_whole_model else PARTS_IN_A_SEGMENT
        # For each predicted class, the label whose chance rises with the score that is banded.
        self._target = np.arange(self.classes) if settings.classes else np.ones(2, int)

    @property
    def history(self) -> LabeledHistory | None:
        found = self._history()
        return None if isinstance(found, Reason) else found

    def reason(self, segment: int) -> Reason | None:
        if isinstance(found := self._history(), Reason):
            return found
        if self._lacks_scores[segment].any():
            return Reason("most of these predictions have no score")
        if (unknown := self._is_unknown[segment]).any():
            predicted = predictions_named(int(unknown.argmax()), self._settings)
            return Reason(f"history has fewer than {_FEWEST_LABELS} labels for {predicted}")
        return None

    @cached_property
    def cells(self) -> Cells:
        (hits, rest), classes = self._chances, np.arange(self.classes)
        matrices = rest[:, None, :] * self._other_labels
        matrices[:, self._target, classes] += hits
        return Cells(keys := np.flatnonzero(matrices), matrices.ravel()[keys])

    @cached_property
    def model_counts(self) -> ModelCounts:
        (hits, rest), others, made = self._chances, self._other_labels, self._predictions.by_class
        is_target = np.arange(self.classes)[:, None] == self._target
        tp = hits * is_target.diagonal() + rest * others.diagonal()
        fp, fn = hits + rest - tp, hits @ is_target.T + rest @ others.T - tp
        total = (hits + rest).sum(axis=1, keepdims=True)
        totals = np.stack([tp, fp, fn, total - tp - fp - fn], axis=2).clip(0)
        # Both the window's labels and those of history could have turned out otherwise.
        labels = self.history.labels.ravel() if self.history else np.zeros(self.classes**2)
        known = against_rest(np.arange(len(labels)), labels, 1, self.classes)
        scales = (total / np.maximum(made.size, 1)[:, None])[:, :, None] + totals / (known + 0.5)
        unknown = self._is_unknown
        others_unknown = unknown.sum(axis=1, keepdims=True) > unknown
        totals[np.stack([unknown, unknown, others_unknown, others_unknown], axis=2)] = np.nan
        return ModelCounts(totals, scales, estimate=(made.rows, np.nan * made.rows))

    def histograms(self, class_id: int, feature: str | None = None) -> Histograms:
        if not self.history:
            return Histograms.stacked([])
        usual, bins = (
            self.history.table.histogram(class_id, 0),
            self._predictions.histograms(class_id),
        )
        bins = bins.where(~np.any(self._is_unknown[bins.segment], axis=1))
        mass = bins.negatives + bins.positives
        chance = _chance(bins.middle, usual.middle, usual.positives, usual.negatives)
        counts, sides = self.model_counts, {"positive": mass * chance}
        sides["negative"] = mass - sides["positive"]
        assert counts.scales is not None
        scales = counts.scales[bins.segment, class_id]
        squares = {
            "positive squares": sides["positive"] * scales[:, [0, 2]].max(axis=1),
            "negative squares": sides["negative"] * scales[:, [1, 3]].max(axis=1),
        }
        return replace(bins, positives=sides["positive"], negatives=sides["negative"], sums=squares)

    @cached_property
    def _counts(self) -> Counts:
        return Counts.joined(
            [counts_by_band(table, self._settings) for table in self._predictions.tables]
        )

    def _by_group(self, values: Floats | Ints) -> Floats:
        sums = sums_at(self._counts.group, values, self.segments * self.classes)
        return sums.reshape(self.segments, self.classes)

    @cached_property
    def _chances(self) -> tuple[Floats, Floats]:
        """By segment and predicted class: how many will have its target label, and how many not."""
        counts, chance = self._counts, np.zeros(len(self._counts.rows))
        for predicted, rows in rows_by_value(counts.group % self.classes) if self.history else ():
            assert self.history
            usual = self.history.counts
            known = usual.group == predicted
            bands, places = np.unique(
                coarsened(usual.band[known], self._parts), return_inverse=True
            )
            hits = usual.weight[known] * (usual.label[known] == self._target[predicted])
            hits, others = (
                sums_at(places, weights) for weights in (hits, usual.weight[known] - hits)
            )
            chance[rows] = _chance(counts.band[rows], bands, hits, others)
        return self._by_group(counts.weight * chance), self._by_group(counts.weight * (1 - chance))

    @cached_property
    def _other_labels(self) -> Floats:
        """By label and predicted class: its share of those that lack the target label."""
        is_other = np.arange(self.classes)[:, None] != self._target
        found = 1e-12 * is_other
        if usual := self.history and self.history.counts:
            np.add.at(found, (usual.label, usual.group), usual.weight)
        found = np.maximum(found, 1e-12) * is_other
        return np.asarray(found / found.sum(axis=0))

    @cached_property
    def _lacks_scores(self) -> Bools:
        rows = self._counts.rows * np.where(self._counts.band == NO_SCORE, 1.0, -1.0)
        return self._by_group(rows) > 0

    @cached_property
    def _is_unknown(self) -> Bools:
        if not self.history:
            return np.ones((self.segments, self.classes), bool)
        made = self._by_group(self._counts.rows)
        # A few such predictions change little, and would hide the figures of all other classes.
        matters = made > 0.01 * made.sum(axis=1, keepdims=True) * bool(self._settings.classes)
        is_rare = self.history.labels.sum(axis=0) < _FEWEST_LABELS
        return np.asarray(matters & (is_rare | self._lacks_scores))


def _chance(scores: Floats | Ints, known: Floats | Ints, hits: Floats, others: Floats) -> Floats:
    """Of a hit at each score. It never falls as the `known` scores rise."""
    used = (total := hits + others) > 0
    if not used.any():
        return np.zeros(len(scores))
    from scipy.optimize import isotonic_regression  # slow to import

    fitted = isotonic_regression(hits[used] / total[used], weights=total[used]).x
    return np.asarray(np.interp(scores, known[used], fitted.clip(0, 1)))
