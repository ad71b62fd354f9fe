"""`silent_for` rules: labels have stopped coming."""

from typing import Any

import numpy as np

from monitor.alerts.alert import AlertState
from monitor.alerts.watch import ALL_CLASSES, Arrival, Key, Point, Scope, Watch
from monitor.config.schema import Rule
from monitor.core.state import State
from monitor.stats.arrays import rows_by_value
from monitor.times import MINUTE, NO_TIME, rough_duration


class SilenceWatch(Watch):
    def __init__(self, rule: Rule, scope: Scope) -> None:
        assert rule.silent_for
        super().__init__(rule, scope, by_class=False)
        self._limit = rule.silent_for
        self._heard: dict[int, int] = {}  # by group: its last label, or when the watch began
        self._deaf_until = NO_TIME

    def resume(self, now: int) -> None:
        """Labels may be queued up: the monitor's own absence is not the feed's silence."""
        self._deaf_until = now + min(self._limit, MINUTE)

    def before(self, arrival: Arrival) -> None:
        batch = arrival.by_field[self.rule.per]
        labeled = np.flatnonzero(batch.outcomes.labeled & (batch.outcomes.weight > 0))
        for group, places in rows_by_value(batch.groups[labeled]):
            rows, key = labeled[places], (ALL_CLASSES, group)
            moments = batch.outcomes.moment[rows]
            earlier = np.concatenate([[self._heard.get(group, moments[0])], moments[:-1]])
            ends_silence = (moments - earlier > self._limit) & (moments > self._deaf_until)
            ends_silence[0] |= key in self._firing
            for at in np.flatnonzero(ends_silence).tolist():
                last, point = int(earlier[at]), arrival.point(rows[at])
                if key not in self._firing:
                    due = last + self._limit
                    passed = int(np.searchsorted(batch.outcomes.moment, due, side="right"))
                    events = arrival.events[passed] - batch.outcomes.weight[passed]
                    self._fall_silent(key, Point(due, int(events)))
                gap = rough_duration(point.time - last)
                self._resolve(key, point, f"labels are back after {gap}", {})
            self._heard[group] = int(moments[-1])

    def tick(self, point: Point) -> None:
        for key in self._keys():
            due = self._heard.setdefault(key[1], point.time) + self._limit
            if point.time > max(due, self._deaf_until) and key not in self._firing:
                self._fall_silent(key, Point(max(due, self._deaf_until), point.event))

    def _fall_silent(self, key: Key, point: Point) -> None:
        summary = (
            f"no labels for {rough_duration(self._limit)}: the feed, not the model, needs a look"
        )
        self._fire(key, point, summary, {"silent_seconds": self._limit / 1e6})

    def _quiet_state(self, key: Key) -> AlertState:
        return "ok"

    @property
    def _meaning(self) -> list[Any]:
        return ["silence"]

    def _save(self) -> State:
        return {"heard": list(self._heard.items()), "deaf_until": self._deaf_until}

    def _restore(self, state: State) -> None:
        self._heard, self._deaf_until = dict(state["heard"]), state["deaf_until"]
