"""The periods of recent history, from which each window takes its reference.

Their lengths are powers of two that grow with their age, so some 70 cover a month and still end
close to any window. They are also cut where an incident begins and ends, so it can be left out.
"""

from bisect import bisect_right

from monitor.config.monitoring import ModelSettings
from monitor.counts.by_period import Division
from monitor.counts.calendar import Period
from monitor.store.records import windows as records
from monitor.times import DAY, NEVER, NO_TIME

REFERENCE_LENGTH = 28 * DAY

_MOST_INCIDENTS = 12  # beyond that, the two closest are taken for one
_MOST_AHEAD = 4096  # periods, for timestamps in the future


class RecentDivision(Division):
    def __init__(self, settings: ModelSettings) -> None:
        durations = [span.duration for span in settings.windows if span.duration]
        self._length = REFERENCE_LENGTH + max(durations, default=0)
        self._longest = 1 << (self._length // 40).bit_length()
        shortest = min(durations, default=NEVER) // 4
        self._shortest = min(1 << shortest.bit_length() - 1, self._longest)
        self.incidents: list[Period] = []  # in order; the last may be open
        self.normal_since = NO_TIME  # when a new normal that was accepted began

    def period(self, time: int, now: int) -> Period:
        length = self._longest
        while length > self._shortest and now - (time // length + 1) * length < 2 * length:
            length //= 2
        cuts = [NO_TIME - 1, *(edge for incident in self.incidents for edge in incident), NEVER]
        cuts, since = sorted([*cuts, self.normal_since]), time // length * length
        after = bisect_right(cuts, time)
        return Period(max(since, cuts[after - 1]), min(since + length, cuts[after]))

    def periods(self, times: Period, now: int) -> list[Period]:
        found, time = [], max(times.since, self._kept_from(now))
        while time < min(times.until, now + _MOST_AHEAD * self._shortest):
            found.append(self.period(time, now))
            time = found[-1].until
        return found

    def next_change(self, now: int) -> int:
        return (now // self._shortest + 1) * self._shortest

    def later_form(self, period: Period, now: int) -> Period | None:
        if period.until <= self._kept_from(now):
            return None
        later = self.period(period.since, now)
        return later if later.until >= period.until else period

    def _kept_from(self, now: int) -> int:
        return (now - self._length) // self._longest * self._longest

    def open_incident(self, began: int, now: int) -> None:
        since = self.period(began, now).since
        earlier = [each for each in self.incidents if self._kept_from(now) < each.until < since]
        since = min([since, *(each.since for each in self.incidents if each.until >= since)])
        self.incidents = own = [*earlier, Period(since, NEVER)]
        if len(own) > _MOST_INCIDENTS:
            at = min(range(len(own) - 1), key=lambda at: own[at + 1].since - own[at].until)
            own[at : at + 2] = [Period(own[at].since, own[at + 1].until)]

    def close_incident(self, now: int) -> None:
        if self.incidents and self.incidents[-1].until == NEVER:
            self.incidents[-1] = Period(self.incidents[-1].since, self.next_change(now))

    def accept(self, since: int, now: int) -> None:
        """What has come since then is the new normal, and what came before is none."""
        self.normal_since, self.incidents = self.period(since - 1, now).until, []

    def set_back(self, now: int) -> None:
        self.normal_since = min(self.normal_since, now)
        self.incidents = [each for each in self.incidents if each.since <= now]

    def save(self) -> records.RecentHistory:
        return records.RecentHistory([(*each,) for each in self.incidents], self.normal_since)

    def restore(self, stored: records.RecentHistory) -> None:
        self.incidents = [Period(*each) for each in stored.incidents]
        self.normal_since = stored.normal_since
