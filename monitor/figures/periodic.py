"""The figures of a periodic report: each period by each group, and the gaps between the groups."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.config.spelling import MISSING
from monitor.counts.calendar import Period
from monitor.counts.segments import OVERFLOW
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.predictions import PredictionShares
from monitor.figures.selection import Selection
from monitor.figures.window import WindowView
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.contrasts import effective_cases
from monitor.stats.gaps import Gap, gap_between
from monitor.stats.intervals import wilson

SHARE_FLAGGED = "predicted_rate"
OF_A_CLASS = ("recall", "precision", "false_positive_rate", SHARE_FLAGGED)
FEWEST_CASES = 30  # a rate that rests on fewer is too uncertain to judge
NO_GROUPS = MISSING, OVERFLOW  # these segments mix people of any group

_NEARLY_ALL = 0.98  # of the labels that will come


class Rates(NamedTuple):
    """Holds one rate of each group, with its 95% interval. NaN is undefined."""

    value: Floats
    low: Floats
    high: Floats
    cases: Floats  # that it is worth; weights and estimates make them fewer than its rows

    @property
    def is_too_small(self) -> Bools:
        return np.asarray((self.cases.round() < FEWEST_CASES) | np.isnan(self.value))


@dataclass(frozen=True)
class Groups:
    """Holds the segments of one field in one period, for one class or for all together."""

    whole: Selection  # all are read on its basis
    field: str | None  # without one, the one group is the whole model
    class_name: str | None
    unknown: Collection[str] = ()  # the rates that the labels cannot give

    @property
    def names(self) -> list[str]:
        return self.whole.model.breakdown(self.field).segments

    @cached_property
    def predictions(self) -> Ints:
        return self._shares.rows.astype(np.int64)

    @property
    def labeled(self) -> list[int]:
        return self._view(None).table.events

    def outcomes(self, group: int) -> list[float]:
        """Gives the labeled tp, fp, fn and tn of a class."""
        class_id = self.whole.classes[self.class_name or ""]
        return self._view(self.class_name).table.outcomes(class_id, group)

    @cached_property
    def rates(self) -> dict[str, Rates]:
        return {metric: self._rates(metric) for metric in _metrics(self.class_name)}

    @cached_property
    def gaps(self) -> dict[str, Gap | None]:
        """Gives each rate's gap among the groups that are large enough, if two of them are."""
        gaps = dict[str, Gap | None]()
        for metric, rates in self.rates.items():
            at = np.flatnonzero(self._is_group & ~rates.is_too_small)
            gap = gap_between(rates.value[at], rates.cases[at]) if len(at) > 1 else None
            if gap:
                highest, lowest, *surest = at[[gap.highest, gap.lowest, *gap.surest]].tolist()
                gap = Gap(gap.value, gap.low, gap.high, highest, lowest, (surest[0], surest[1]))
            gaps[metric] = gap
        return gaps

    def left_out(self, metric: str) -> int:
        """Counts the groups that are too small for a gap in this rate."""
        return int(np.count_nonzero(self._is_group & self.rates[metric].is_too_small))

    @cached_property
    def _is_group(self) -> Bools:
        return np.asarray(~np.isin(self.names, NO_GROUPS) & (self.predictions > 0))

    def _view(self, class_name: str | None) -> WindowView:
        return Selection(self.whole.model, self.whole.window, self.field).view(class_name)

    @property
    def _shares(self) -> PredictionShares:
        predictions = self._view(self.class_name).predictions
        assert predictions  # only a count window lacks them
        return predictions.current.by_class

    def _rates(self, metric: str) -> Rates:
        if metric != SHARE_FLAGGED:
            view = self._view(self.class_name)
            table = view.without_rates if metric in self.unknown else self.whole.basis.table(view)
            column = table.column(metric, self.whole.class_id(self.class_name))
            cases = effective_cases(column.array, *column.bounds)
            return Rates(column.array, *column.bounds, cases)
        shares, _, size = self._shares
        share = shares[:, self.whole.classes[self.class_name or ""]]
        with np.errstate(invalid="ignore", divide="ignore"):
            return Rates(share, *wilson(share * size, size), size)


@dataclass(frozen=True)
class PeriodFigures:
    """Holds one period of a model, or its whole range."""

    name: str | None  # None for the whole range
    period: Period
    whole: Selection
    of_range: Selection
    now: int

    def groups(self, field: str | None, class_name: str | None) -> Groups:
        """What keeps the whole range from an estimate may not show in a period's few labels."""
        is_in_doubt = self.lacks_labels and self.of_range.basis.lacks_estimate
        metrics = [m for m in _metrics(class_name) if is_in_doubt and m != SHARE_FLAGGED]
        unknown = [m for m in metrics if self.of_range.value(m, class_name) is None]
        return Groups(self.whole, field, class_name, unknown)

    @cached_property
    def lacks_labels(self) -> bool:
        return bool(Groups(self.whole, None, None).predictions[0] > self.whole.events)

    @property
    def basis(self) -> str:
        """An estimate of a period that has all its labels is just its labeled figure."""
        is_estimated = self.lacks_labels and not self.whole.basis.has_labeled_rates
        return "estimated" if is_estimated else "labeled"

    @property
    def reason(self) -> str | None:
        """Why it has no estimate, where it needs one."""
        bases = self.whole.basis, self.of_range.basis
        return next((b.reason for b in bases if b.lacks_estimate and self.lacks_labels), None)

    @cached_property
    def awaits_labels(self) -> bool:
        """Whether the delays so far say that labels will still come, or cannot yet say."""
        views = map(self.whole.view, self.whole.model.tags or [None])
        tables = [view.estimate for view in views if isinstance(view.estimate, EstimatedTable)]
        is_open = self.period.until + self.whole.settings.label_wait > self.now
        return (self.lacks_labels and is_open) and any(
            table.share_arrived < _NEARLY_ALL or table.reason(0) for table in tables
        )


def _metrics(class_name: str | None) -> tuple[str, ...]:
    return OF_A_CLASS if class_name else ("accuracy",)
