"""What a model's windows are compared with: the periods that are kept, and their incidents."""

from collections.abc import Mapping, Sequence

from monitor.alerts.alert import AlertTransition
from monitor.alerts.evaluator import RuleEvaluator
from monitor.config.monitoring import ModelSettings
from monitor.counts.breakdown import Breakdown
from monitor.counts.by_period import Division, OnePeriod
from monitor.counts.calendar import Calendar, Period
from monitor.counts.recent import RecentDivision
from monitor.engine.snapshot import Kind
from monitor.figures.estimates.reference import RECENT, Periods, References, stated_name


class Past:
    def __init__(self, settings: ModelSettings, calendar: Calendar) -> None:
        self.recent, self.stated = RecentDivision(settings), None
        self.divisions: dict[str, Division] = {RECENT: self.recent}
        if settings.reference:
            self.stated = Period(*(calendar.parse(text, 0) for _, text in settings.reference))
            self.divisions[stated_name(self.stated)] = OnePeriod(self.stated)
        self._firing = 0  # alerts that are about the predictions

    def note(self, transitions: list[AlertTransition], rules: Sequence[RuleEvaluator]) -> None:
        by_name = {each.rule.name: each for each in rules}
        for each in sorted(transitions, key=lambda each: (each.time, each.state)):
            if each.is_update or (began := by_name[each.subject.name].began(each)) is None:
                continue
            self._firing += 1 if each.state == "firing" else -1
            if each.state == "firing":
                self.recent.open_incident(began, each.time)
            elif not self._firing:
                self.recent.close_incident(each.time)

    def settle(self, rules: Sequence[RuleEvaluator], now: int) -> None:
        """After the rules were restored, which may be others than before."""
        self._firing = sum(r.began(each) is not None for r in rules for each in r.causes)
        if not self._firing:
            self.recent.close_incident(now)

    def references(self, breakdowns: Mapping[Kind, Breakdown]) -> References:
        """Of those of one field."""
        by_name = [each.windows.by_period() for each in breakdowns.values()]
        segments = next(iter(breakdowns.values())).segments
        recent, *stated = (
            Periods.of([own[n] for own in by_name], segments) for n in self.divisions
        )
        incidents = list(self.recent.incidents)
        return References(recent, next(iter(stated), None), incidents, self.recent.normal_since)
