"""The figures of each version over its whole life, and its verdict against the one before."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.config.models import VERSION
from monitor.counts.triangle import PREDICTED, Triangle
from monitor.figures.selection import ModelWindows, Selection
from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.contrasts import effective_cases
from monitor.stats.variation import angle, daily_excess
from monitor.times import DAY

_Z = 2.8  # one verdict in a hundred by chance, over two metrics
_SMALLEST_GAP, _FEWEST_CASES = 0.005, 10
_ALIKE_DAYS = 3  # a spell of days goes the same way, and so counts as one


class Version(NamedTuple):
    """What is known of one version beside its counts."""

    name: str
    first_seen: int
    last_seen: int
    predictions: int
    is_serving: bool
    before: str | None  # the version that it is judged against
    is_rolled_back: bool
    spikes: list[str]  # the metrics for which an alert named it


class Verdict(NamedTuple):
    """The metrics in which a version is clearly better, and clearly worse."""

    better: list[str]
    worse: list[str]

    @property
    def word(self) -> str:
        words = [["undecided", "worse"], ["better", "mixed"]]
        return words[bool(self.better)][bool(self.worse)]


@dataclass(frozen=True)
class VersionsView:
    """A model's versions at one time, the oldest first."""

    versions: list[Version]
    all_time: ModelWindows  # it has the one window `all`
    delays: tuple[Triangle, ...]  # by version

    def selections(self) -> dict[str, Selection]:
        """On one basis. A young version has had less time for its labels than the whole model."""
        names, whole = self.all_time.by_field[VERSION].segments, Selection(self.all_time, "all")
        found = {n: Selection(self.all_time, "all", VERSION, at) for at, n in enumerate(names)}
        bases = (selection.basis for selection in (whole, *found.values()))
        if common := next((basis for basis in bases if not basis.has_labeled_rates), None):
            return {
                n: Selection(self.all_time, "all", VERSION, s.segment_id, common)
                for n, s in found.items()
            }
        return found

    def judged(self) -> Iterator[tuple[Version, Selection | None, Verdict | None]]:
        """One that has left its segment has no figures."""
        selections, days = self.selections(), _DailyCounts.of(self.delays, self.all_time)
        for version in self.versions:
            new, old = selections.get(version.name), selections.get(version.before or "")
            yield version, new, _verdict(version, new, old, days) if new and old else None


class _DailyCounts(NamedTuple):
    """The labeled cases of each version on each day, for as long as days can be told apart."""

    segment: Ints
    day: Ints
    cells: Floats  # true positives, false positives, false negatives, right and wrong

    @classmethod
    def of(cls, delays: tuple[Triangle, ...], model: ModelWindows) -> "_DailyCounts":
        rows, classes = (
            Triangle.joined(delays or [Triangle.empty()]),
            len(model.settings.class_names),
        )
        rows = rows.where((rows.age != PREDICTED) & (rows.cell < classes**2))
        keys, at = np.unique(
            rows.segment.astype(np.int64) << 32 | (rows.period // DAY + (1 << 30)),
            return_inverse=True,
        )
        label, predicted = np.divmod(rows.cell, classes)
        kinds = (
            rows.cell == 3,
            rows.cell == 1,
            rows.cell == 2,
            label == predicted,
            label != predicted,
        )
        cells = np.array([sums_at(at, rows.counts * kind, len(keys)) for kind in kinds])
        return cls(keys >> 32, keys & 0xFFFFFFFF, cells.clip(0))

    def variance(self, metric: str, segments: list[int]) -> float:
        """What the model's ordinary ups and downs add to a difference between these versions."""
        right, wrong = self.cells[[*{"recall": (0, 2), "precision": (0, 1)}.get(metric, (3, 4))]]
        days = [np.count_nonzero(self.segment == segment) for segment in segments]
        excess = daily_excess(right, wrong, self.segment)
        return excess * sum(1 / max(count / _ALIKE_DAYS, 1) for count in days)


def _verdict(version: Version, new: Selection, old: Selection, days: _DailyCounts) -> Verdict:
    verdict, at = Verdict([], list(version.spikes)), [old.segment_id, new.segment_id]
    class_name = None if new.has_averages else next(iter(new.classes))
    for metric in ["accuracy"] if new.has_averages else ["recall", "precision"]:
        columns = [(side.column(metric, class_name), side.segment_id) for side in (old, new)]
        rates, low, high = np.array([[c.array[i], *(b[i] for b in c.bounds)] for c, i in columns]).T
        cases = effective_cases(rates, low, high)
        if metric in verdict.worse or cases.min() < _FEWEST_CASES or np.ptp(rates) < _SMALLEST_GAP:
            continue
        gain = np.diff(angle(rates)).item()
        if gain**2 > _Z**2 * ((1 / (4 * cases)).sum() + days.variance(metric, at)):
            (verdict.better if gain > 0 else verdict.worse).append(metric)
    return verdict
