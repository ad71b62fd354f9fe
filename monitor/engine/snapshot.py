"""Everything the monitor knows at one time. Outputs read this and nothing else."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from monitor.alerts.alert import Alert, AlertTransition
from monitor.config.models import ModelSettings
from monitor.counts.calendar import By, Calendar, Period
from monitor.counts.model import Unarchived
from monitor.engine.cases import CasesView
from monitor.events.feed import Feed
from monitor.events.observations import Observed
from monitor.figures.breakdown import BreakdownView
from monitor.figures.comparisons.view import ComparisonView
from monitor.figures.estimates.views import Estimator
from monitor.figures.versions import VersionsView


class RejectedRow(NamedTuple):
    time: int
    source: str
    line: int
    reason: str
    message: str


class Mark(NamedTuple):
    """Something done to the monitor or a model, which a reader of its history should know."""

    time: int
    action: str  # "accept", "forget", "evict", "release" or "roll_back"
    model: str
    text: str
    version: str | None = None  # that was released or rolled back


@dataclass(frozen=True)
class ModelView:
    name: str
    settings: ModelSettings  # with tags, those of exact matches
    configured: ModelSettings
    overall: BreakdownView
    by_field: dict[str, BreakdownView]
    by_version: dict[str, BreakdownView]  # those fields crossed with the versions
    feed: Feed
    observed: Observed
    last_label: int | None
    last_seen: int  # when it last had an outcome or a prediction
    rules: list[str]  # also those that have nothing to judge yet
    alerts: list[Alert]
    cases: list[CasesView]
    estimator: Estimator
    unarchived: list[Unarchived]
    versions: VersionsView | None = None
    periods: dict[str, "ModelView"] = field(default_factory=dict)  # each has the window `range`
    range: Period | None = None  # of that window, which is then its only one
    wait_needed: str | None = None  # in a replay, if `label_wait` left many labels out

    tags: dict[str, "ModelView"] = field(default_factory=dict)  # each as a binary model

    @property
    def by_class(self) -> list["ModelView"]:
        """The views that hold the figures of its classes."""
        return list(self.tags.values()) or [self]

    @property
    def has_averages(self) -> bool:
        return bool(self.settings.classes or self.tags)

    def breakdown(self, field: str | None) -> BreakdownView:
        return (self.by_version.get(field) or self.by_field[field]) if field else self.overall

    def release(self, window: str, with_overall: bool = False) -> None:
        """Frees what was computed of its segments in that window."""
        for part in self, *self.tags.values():
            for breakdown in [part.overall] * with_overall + [*part.by_field.values()]:
                breakdown.windows[window].release()
            if with_overall:
                part.estimator.release()

    def without_segments(self, but: Collection[str] = ()) -> "ModelView":
        """It keeps those of these fields."""
        tags = {tag: part.without_segments(but) for tag, part in self.tags.items()}
        periods = {name: view.without_segments(but) for name, view in self.periods.items()}
        by_field = {field: view for field, view in self.by_field.items() if field in but}
        return replace(self, by_field=by_field, by_version={}, tags=tags, periods=periods)

    def with_tags(self, tags: dict[str, "ModelView"]) -> "ModelView":
        def averaged(view: BreakdownView) -> BreakdownView:
            of_tags = [tag.breakdown(view.field).windows for tag in tags.values()]
            windows = {
                n: w.with_tags([of_tag[n] for of_tag in of_tags]) for n, w in view.windows.items()
            }
            return replace(view, windows=windows)

        return replace(
            self,
            overall=averaged(self.overall),
            by_field={field: averaged(view) for field, view in self.by_field.items()},
            by_version={field: averaged(view) for field, view in self.by_version.items()},
            tags=tags,
        )

    @property
    def main_window(self) -> str:
        """The one that a report is about."""
        return "range" if self.range else "all"


@dataclass(frozen=True)
class Snapshot:
    now: int
    timed: bool  # False in a replay without timestamps: every time is then a row number
    models: dict[str, ModelView]
    unnamed_labels: Feed  # of labels that named no model and have not found one
    rejected: Counter[str]
    recent_rejections: list[RejectedRow]
    transitions: list[AlertTransition]  # oldest first
    updates: list[AlertTransition]  # the "Worse:" notifications between them
    marks: list[Mark]
    calendar: Calendar
    comparisons: list[ComparisonView]
    by: By | None = None  # of the models' periods
    range: Period | None = None

    def without_segments(self, but: Collection[str] = ()) -> "Snapshot":
        models = {n: m if n in but else m.without_segments() for n, m in self.models.items()}
        return replace(self, models=models)
