"""Gives access to a model's figures, in the same way whether it has classes or tags."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from monitor.config.models import VERSION, ModelSettings
from monitor.counts.summaries.confusion import CONFUSION
from monitor.events.feed import Feed
from monitor.events.observations import Observed
from monitor.events.outcomes import DISPUTED, UNANSWERED
from monitor.figures.basis import Basis, choose_basis
from monitor.figures.breakdown import BreakdownView
from monitor.figures.estimates.checks import ApproximateLabels
from monitor.figures.place import Place
from monitor.figures.reason import Reason, text_of
from monitor.figures.table import MetricColumn, MetricTable
from monitor.figures.window import WindowView
from monitor.stats.metrics.declarations import RATES
from monitor.stats.metrics.metric import Metric
from monitor.times import rough_duration

MANY_LATE = 0.05  # of the labels, or of the errors

_FEWEST_LATE = 5
_ENOUGH_POSITIVES, _ENOUGH_PREDICTIONS = 100, 1000


class ModelWindows(Protocol):
    """Figures need this much of a model in a snapshot."""

    @property
    def settings(self) -> ModelSettings: ...
    @property
    def configured(self) -> ModelSettings: ...
    @property
    def observed(self) -> Observed: ...
    @property
    def feed(self) -> Feed: ...
    @property
    def wait_needed(self) -> str | None: ...
    @property
    def tags(self) -> Mapping[str, "ModelWindows"]: ...
    @property
    def by_field(self) -> Mapping[str, BreakdownView]: ...
    @property
    def by_version(self) -> Mapping[str, BreakdownView]: ...
    def breakdown(self, field: str | None) -> BreakdownView: ...


@dataclass(frozen=True, eq=False)
class Selection:
    """A selection is one window of a whole model, a version, or a segment of either.

    Where a method takes a class name, None means all classes together.
    """

    model: ModelWindows
    window: str
    field: str | None = None
    segment_id: int = 0
    follows: Basis | None = None  # of what it is compared with, such as its whole model

    @cached_property
    def basis(self) -> Basis:
        views = {tag: self.view(tag) for tag in (None, *self.model.tags)}
        return choose_basis(views, self.segment_id, self.model.settings, self.follows, self.explain)

    @property
    def is_wait_short(self) -> bool:
        """Whether `label_wait` left many labels out. A running monitor knows only late errors."""
        late, errors = (self.model.feed.count("errors", which) for which in ("late", "all"))
        return bool(self.model.wait_needed) or late >= max(_FEWEST_LATE, MANY_LATE * errors)

    def explain(self, reason: Reason | None) -> str | None:
        """Gives its text; or names `label_wait`, if labels that came too late may be the cause."""
        if not (reason and reason.kind and self.is_wait_short):
            return text_of(reason)
        ratios = map(self.model.feed.labeled_ratio, self.settings.class_names)
        if reason.kind == "no_label" and 0 not in ratios:
            return reason.text
        wait, needed = rough_duration(self.settings.label_wait), self.model.wait_needed
        return f"many labels came after `label_wait` ({wait}); make it {needed or 'longer'}"

    @property
    def settings(self) -> ModelSettings:
        return self.model.configured

    @cached_property
    def classes(self) -> dict[str, int]:
        """Maps each reported class or tag to its class id in `view(name)`."""
        return dict.fromkeys(self.model.tags, 1) or self.settings.reported_classes

    def class_id(self, class_name: str | None) -> int | None:
        return self.classes.get(class_name or "")

    @property
    def has_averages(self) -> bool:
        return bool(self.settings.classes or self.model.tags)

    @property
    def class_choices(self) -> list[str | None]:
        """Lists the classes, after None for all together if there are several."""
        return [*[None] * self.has_averages, *self.classes]

    @property
    def segment(self) -> str | None:
        return self.model.breakdown(self.field).segments[self.segment_id] if self.field else None

    @property
    def place(self) -> Place:
        return Place.of(self.field, self.segment)

    @cached_property
    def segment_ids(self) -> dict[str, list[int]]:
        """Gives the ids of the segments within a whole model or a version, by field."""
        if self.field != VERSION:
            return {f: [*range(len(by.segments))] for f, by in self.model.by_field.items()}
        return {
            f: [at for at, n in enumerate(by.segments) if Place.of(f, n).version == self.segment]
            for f, by in self.model.by_version.items()
        }

    @property
    def events(self) -> int:
        return self.view().table.events[self.segment_id]

    @property
    def wants_labels(self) -> bool:
        """Whether an audit would give it figures that it lacks, or check those that it has."""
        view, basis = self.view(), self.basis
        if basis.is_estimated or self.settings.unlabeled == "negative" or self.is_wait_short:
            return False
        if basis.lacks_estimate and view.sampling.decider():
            return False  # the other labels would still follow another model's flags
        has_predictions = (
            view.estimate and view.estimate.column("predictions").array[self.segment_id]
        )
        if not (has_predictions or (self.events and not view.estimate)):
            return False
        unchecked, _ = ApproximateLabels.of(view.table, self.settings)
        return bool(basis.reason or unchecked or not self.events)

    @property
    def disputed(self) -> int | None:
        """The cases that are left out because their labelers are tied. None for a count window."""
        return self._left_out(DISPUTED)

    @property
    def unanswered(self) -> int | None:
        """Likewise, the labeled rows for which the model gave no answer."""
        return self._left_out(UNANSWERED)

    def _left_out(self, why: int) -> int | None:
        if table := self.view().left_out:
            return int(table.model_counts.predicted[self.segment_id, why])
        return 0 if self.view().estimate else None

    def of_segment(self, field: str, segment_id: int) -> "Selection":
        return Selection(self.model, self.window, field, segment_id, self.basis)

    def segments(self) -> list["Selection"]:
        return [self.of_segment(field, at) for field, ids in self.segment_ids.items() for at in ids]

    def of_version(self, name: str | None) -> "Selection | None":
        """Narrows a whole model to a version, if one is named. It is None if there is none such."""
        if name is None:
            return self
        names = by.segments if (by := self.model.by_field.get(VERSION)) else []
        return self.of_segment(VERSION, names.index(name)) if name in names else None

    def view(self, class_name: str | None = None, window: str | None = None) -> WindowView:
        model = self.model.tags.get(class_name or "", self.model)
        return model.breakdown(self.field).windows[window or self.window]

    def table(self, class_name: str | None = None) -> MetricTable:
        """Gives the figures on this selection's basis."""
        return self.basis.table(self.view(class_name))

    def column(self, metric: str, class_name: str | None = None) -> MetricColumn[Any]:
        return self.table(class_name).column(metric, self.class_id(class_name))

    def columns(
        self, metrics: Mapping[str, Metric[Any]], class_name: str | None = None
    ) -> Iterator[MetricColumn[Any]]:
        """Gives rates on this selection's basis. What has no estimate is of the labeled cases."""
        rates, labeled = self.table(class_name), self.view(class_name).table
        for name, metric in metrics.items():
            table = rates if name in RATES else labeled
            for argument in metric.arguments(self.settings):
                yield table.column(name, self.class_id(class_name), argument)

    def value(self, metric: str, class_name: str | None = None) -> float | None:
        return self.column(metric, class_name).values[self.segment_id]


def on_one_basis(models: Mapping[str, ModelWindows], window: str) -> dict[str, Selection]:
    """Selects a window of each, such as a model's periods, so that their rates can be compared."""
    found = on_common_basis([Selection(model, window) for model in models.values()])
    return dict(zip(models, found, strict=True))


def on_common_basis(selections: list[Selection]) -> list[Selection]:
    """If the labels of one mislead, the rates of all are estimated."""
    common = next((s.basis for s in selections if not s.basis.has_labeled_rates), None)
    return [replace(s, follows=common) for s in selections] if common else selections


def opening_window(*models: ModelWindows) -> str | None:
    """Gives the first window that has enough cases of every model, or else the nearest to that.

    It is None if they have no window in common.
    """
    names = [list(model.breakdown(None).windows) for model in models]
    best, most = None, (-1.0, -1.0)
    for name in (name for name in names[0] if all(name in others for others in names)):
        labels, predictions = np.mean([_fullness(Selection(m, name)) for m in models], axis=0)
        if labels == 1:
            return name
        if (labels, predictions) > most:
            best, most = name, (labels, predictions)
    return best


def _fullness(whole: Selection) -> tuple[float, float]:
    """Says how near it is to enough labels for all its rates, and to enough predictions."""
    view, predictions = whole.view(), 0.0
    if view.predictions:
        predictions = min(view.predictions.current.by_class.rows[0] / _ENOUGH_PREDICTIONS, 1)
    if not whole.events:
        return 0, predictions
    by_class = view.table.summary(CONFUSION.name).matrix(0, view.table.classes).sum(axis=1)
    cases = whole.events / len(whole.classes) if whole.has_averages else by_class[1]
    labels = min((cases + 1 / 2) / _ENOUGH_POSITIVES, 1)
    return labels / (_ENOUGH_POSITIVES if whole.basis.lacks_estimate else 1), predictions
