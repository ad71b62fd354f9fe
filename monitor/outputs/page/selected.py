"""Resolves the selection in the live page's address. All that the page shows is read from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from monitor.alerts.alert import AlertTransition
from monitor.counts.calendar import Period
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.errors import Refused
from monitor.figures.basis import Basis
from monitor.figures.place import Place
from monitor.figures.segments import RANKED_BY, worsened_segments
from monitor.figures.selection import Selection, opening_window
from monitor.figures.trend import longer_window
from monitor.outputs.page import cases
from monitor.outputs.page.incident import (
    cases_of_alert,
    firing_named,
    predictions_behind,
    ranked_by,
)
from monitor.store.history.query import range_of
from monitor.store.history.recent import recent_bounds, recent_range
from monitor.times import HOUR, MINUTE, NO_TIME

RangeReader = Callable[[Snapshot, str, Period], Snapshot]  # gives that model's range

_BEFORE, _AFTER = 4, 2  # the trend around an incident, in lengths of the incident


def read_recent(snapshot: Snapshot, name: str, asked: Period) -> Snapshot:
    if not (model := snapshot.models.get(name)):
        return replace(snapshot, models={})
    bounds = recent_bounds(model, asked)
    return replace(snapshot, models={name: recent_range(model, bounds)}, range=bounds)


@dataclass(frozen=True)
class Selected:
    """Reading `model`, or anything after it, raises `MonitorError` if the range cannot be read."""

    snapshot: Snapshot
    query: Mapping[str, str]
    read_range: RangeReader = read_recent

    @property
    def name(self) -> str | None:
        models = self.snapshot.models
        return self.query.get("model") or (next(iter(models)) if len(models) == 1 else None)

    @property
    def place(self) -> Place:
        return Place(*map(self.query.get, Place._fields))

    @cached_property
    def alert(self) -> AlertTransition | None:
        return firing_named(self.snapshot, self.query)

    @cached_property
    def alert_cases(self) -> cases.Found | None:
        if not (self.alert and (model := self.snapshot.models.get(self.alert.subject.model))):
            return None
        span = cases_of_alert(self.alert, bool(model.configured.fields.weight))
        return cases.find(model, span) if span else None

    @cached_property
    def asked(self) -> Period | None:
        asked = range_of(self.query, self.snapshot.calendar, self.snapshot.now)
        if not (self.name and asked):
            return None
        if asked.since > self.snapshot.now:
            raise Refused("that range has not begun yet")
        asked = Period(asked.since, min(asked.until, self.snapshot.now + 1))
        if self.alert and self.alert_cases:
            asked = predictions_behind(asked, self.alert, self.alert_cases)
        if self.alert and asked.since == NO_TIME and self.alert.evidence.get("window") != "all":
            return Period(self.alert.time - HOUR, asked.until)
        return asked

    @cached_property
    def shown(self) -> Snapshot:
        """Gives the snapshot of the range, if one is asked for, and else the present one."""
        if self.asked and self.name:
            return self.read_range(self.snapshot, self.name, self.asked)
        return self.snapshot

    @property
    def model(self) -> ModelView | None:
        return self.shown.models.get(self.name or "")

    @cached_property
    def whole(self) -> Selection | None:
        """Selects the model or its version, without a segment."""
        if not (model := self.model):
            return None
        window = "range" if model.range else self.query.get("window") or opening_window(model)
        if window not in model.overall.windows:
            return None
        basis = Basis("labeled") if self.query.get("basis") == "labeled" else None
        return Selection(model, window, follows=basis).of_version(self.place.version)

    @cached_property
    def selection(self) -> Selection | None:
        """Selects the segment, or the whole model if there is no such segment."""
        return self.whole and self._narrowed(self.whole)

    @property
    def class_name(self) -> str | None:
        assert self.whole
        name = self.query.get("class")
        return name if name in self.whole.classes else self.whole.class_choices[0]

    @cached_property
    def longer(self) -> Selection:
        """The trend also shows what came before a window, and what is around an incident."""
        assert self.selection and self.model
        if not (bounds := self.model.range):
            window = longer_window(self.model.settings, self.selection.window)
            return replace(self.selection, window=window)
        if not self.alert:
            return self.selection
        around = self._around(bounds, with_incident=True).of_version(self.place.version)
        return self._narrowed(around) if around else self.selection

    @cached_property
    def worsened(self) -> list[Place] | None:
        """Finds the segments that got worse with the incident, in the rate of its alert."""
        metric, bounds = self.alert and ranked_by(self.alert), self.model and self.model.range
        if not (bounds and self.whole and self.class_name and metric and metric in RANKED_BY):
            return None
        before = self._around(bounds, with_incident=False)
        return worsened_segments(self.whole, before, self.class_name, metric)

    def _around(self, incident: Period, with_incident: bool) -> Selection:
        assert self.name
        length = max(incident.until - incident.since, MINUTE)
        until = max(min(incident.until + _AFTER * length, self.snapshot.now + 1), incident.until)
        asked = Period(
            incident.since - _BEFORE * length, until if with_incident else incident.since
        )
        return Selection(
            self.read_range(self.snapshot, self.name, asked).models[self.name], "range"
        )

    @cached_property
    def wrong_cases(self) -> cases.Found | None:
        """Finds the cases of the open list: by default an alert's own, or else the first kind."""
        kinds, selection = ["alert"] * bool(self.alert_cases) + [*self.wrong_counts], self.selection
        kind = next((kind for kind in (self.query.get("cases"), *kinds) if kind in kinds), None)
        if kind == "alert":
            return self.alert_cases and self.alert_cases.within(self.place)
        if not (selection and self.model and kind):
            return None
        taken_for, now = self.query.get("taken_for"), self.snapshot.now
        span = cases.span_of(self.model, selection, self.class_name, kind, taken_for, now)
        return cases.find(self.model, span)

    @property
    def wrong_counts(self) -> dict[str, int]:
        """Counts the wrong cases by kind. With tags it needs a tag, since each keeps its own."""
        if not self.selection or (self.selection.model.tags and not self.class_name):
            return {}
        return cases.wrong_counts(self.selection, self.class_name)

    def _narrowed(self, whole: Selection) -> Selection:
        _, field, segment = self.place
        named = (s for s in whole.segments() if s.place.field and s.place.segment == segment)
        return next((s for s in named if field in (None, s.place.field)), whole)
