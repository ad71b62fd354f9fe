"""One model: its breakdowns, and the rules that watch them."""

from itertools import pairwise

import numpy as np

from monitor.alerts.alert import Change
from monitor.alerts.silence import SilenceWatch
from monitor.alerts.spike import SpikeWatch
from monitor.alerts.threshold import ThresholdWatch
from monitor.alerts.watch import Arrival, Point, Scope, Watch
from monitor.config.monitoring import Monitoring, Rule
from monitor.core.breakdown import Breakdown
from monitor.core.feed import Feed
from monitor.core.outcomes import Outcomes
from monitor.core.state import State
from monitor.engine.snapshot import ModelView


class Model:
    def __init__(
        self, name: str, monitoring: Monitoring, since: int, changes: list[Change], timed: bool
    ) -> None:
        self.name, self.settings = name, monitoring.settings_of(name)
        self.events = 0
        self._last_label: int | None = None
        rules = monitoring.rules_of(name)
        self._breakdowns = {
            field: Breakdown(self.settings, field, _watched_windows(rules, field), since)
            for field in (None, *self.settings.segments)
        }
        scope = Scope(name, self.settings, self._breakdowns, changes, timed)
        self.watches = [_watch_for(rule, scope) for rule in rules]

    def add(self, outcomes: Outcomes) -> None:
        events = self.events + np.cumsum(outcomes.weight, dtype=np.int64)
        cuts = {0, len(outcomes)}.union(*(w.cuts(outcomes, events).tolist() for w in self.watches))
        for start, end in pairwise(sorted(cuts)):
            part = outcomes if len(cuts) == 2 else outcomes[start:end]
            grouped = {field: each.group(part) for field, each in self._breakdowns.items()}
            arrival = Arrival(grouped, events[start:end])
            for watch in self.watches:
                watch.before(arrival)
            for field, breakdown in self._breakdowns.items():
                breakdown.add(grouped[field])
            for watch in self.watches if part.weight[-1] > 0 else ():
                watch.after(arrival.point(-1))
        self.events = int(events[-1])
        if outcomes.labeled.any():
            newest = int(outcomes.time[outcomes.labeled].max())
            self._last_label = newest if self._last_label is None else max(newest, self._last_label)

    def advance(self, now: int) -> None:
        for breakdown in self._breakdowns.values():
            breakdown.windows.advance(now)

    def tick(self, now: int) -> None:
        self.advance(now)
        for watch in self.watches:
            watch.tick(Point(now, self.events))

    def view(self, feed: Feed) -> ModelView:
        by_field = {field: each.view() for field, each in self._breakdowns.items() if field}
        alerts = [alert for watch in self.watches for alert in watch.alerts()]
        overall = self._breakdowns[None].view()
        return ModelView(
            self.name, self.settings, overall, by_field, feed, self._last_label, alerts
        )

    def save(self) -> State:
        return {
            "classes": list(self.settings.reported_classes),
            "events": self.events,
            "last_label": self._last_label,
            "breakdowns": {field or "": each.save() for field, each in self._breakdowns.items()},
            "rules": {watch.rule.name: watch.save() for watch in self.watches},
        }

    def restore(self, state: State) -> list[str]:
        """Take over what still means the same; return what starts empty, in words."""
        if state["classes"] != list(self.settings.reported_classes):
            return [f"all windows of model {self.name}, whose classes changed"]
        self.events, self._last_label = state["events"], state["last_label"]
        empty, restored = [], set()
        for field, breakdown in self._breakdowns.items():
            stored = state["breakdowns"].get(field or "")
            if breakdown.can_restore(stored):
                restored.add(field)
                names = breakdown.restore(stored)
                empty += [f"window {name} of model {self.name}" for name in names if not field]
            else:
                empty.append(f"all windows by {field} of model {self.name}")
        for watch in self.watches:
            if watch.rule.name in state["rules"] and watch.rule.per in restored:
                watch.restore(state["rules"][watch.rule.name])
        return empty


def _watched_windows(rules: list[Rule], field: str | None) -> set[str]:
    return {rule.window.definition for rule in rules if rule.window and rule.per == field}


def _watch_for(rule: Rule, scope: Scope) -> Watch:
    if rule.spike:
        return SpikeWatch(rule, scope)
    return SilenceWatch(rule, scope) if rule.silent_for else ThresholdWatch(rule, scope)
