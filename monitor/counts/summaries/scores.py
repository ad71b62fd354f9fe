"""Histograms of a score or a feature, for one class against the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.counts.summaries.base import SummaryInput
from monitor.counts.summaries.weighting import Weighting
from monitor.stats.arrays import Ints
from monitor.stats.histogram import Histograms

# Many segments or features share a fixed number of bins, which bounds memory.
_BINS_FOR_ALL_SEGMENTS = 1 << 18
_BINS_FOR_ALL_FEATURES = 1 << 16
_FEWEST_BINS = 64


def histogram_name(class_id: int, feature: str | None = None) -> str:
    return f"scores {class_id}:{feature or ''}"


def input_name(class_id: int, feature: str | None = None) -> str:
    return f"feature {feature}" if feature else f"score {class_id}"


@dataclass(frozen=True)
class ScoreHistogram:
    class_id: int
    feature: str | None
    most_bins: int
    siblings: int  # the histograms that share its bins: of all classes, or of all features
    weighting: Weighting
    labeled: bool = True  # if not, every row is kept among the negatives

    @property
    def name(self) -> str:
        return histogram_name(self.class_id, self.feature)

    @property
    def inputs(self) -> Sequence[str]:
        return [input_name(self.class_id, self.feature), *self.weighting.inputs]

    def summarize(self, rows: SummaryInput, segments: int) -> Histograms:
        scores, positive = rows.values[self.inputs[0]], (rows.label == self.class_id) & self.labeled
        sums = self.weighting.sums_by_side(rows, positive)
        return Histograms.of(scores, positive, rows.sign, rows.segment, self._bins(segments), sums)

    def merge(self, parts: Sequence[Histograms], segments: int) -> Histograms:
        return Histograms.merged(parts, self._bins(segments))

    def renumbered(self, summary: Histograms, ids: Ints, classes: int) -> Histograms:
        return summary.renumbered(ids)

    def size(self, summary: Histograms) -> int:
        return len(summary)

    def _bins(self, segments: int) -> int:
        """For each segment."""
        most = bins_of_a_feature(self.most_bins, self.siblings) if self.feature else self.most_bins
        return bins_of_a_segment(most, segments, self.siblings)


def bins_of_a_feature(most: int, histograms: int) -> int:
    return min(most, max(_BINS_FOR_ALL_FEATURES // histograms, _FEWEST_BINS))


def bins_of_a_segment(most: int, segments: int, classes: int) -> int:
    if segments <= 1:
        return most
    return min(most, max(_BINS_FOR_ALL_SEGMENTS // (segments * classes), _FEWEST_BINS))
