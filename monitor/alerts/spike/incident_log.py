"""The incidents of a spike rule, as the rule of the opposite error reads them."""

from dataclasses import dataclass, field, replace
from typing import Self

from monitor.times import DAY, NEVER

_MOST_INCIDENTS = 8


@dataclass(frozen=True)
class LoggedIncident:
    """`began` is the time of its first predictions."""

    began: int
    fired: int
    resolved: int = NEVER


@dataclass
class IncidentLog:
    """The latest incidents of one class in one segment, since the last that was accepted."""

    incidents: list[LoggedIncident] = field(default_factory=list)

    def open(self, began: int, now: int) -> None:
        self.incidents = [*self.incidents[1 - _MOST_INCIDENTS :], LoggedIncident(began, now)]

    def closed(self, now: int) -> Self:
        return replace(
            self, incidents=[replace(i, resolved=min(i.resolved, now)) for i in self.incidents]
        )

    def rewind_clock(self, now: int) -> None:
        self.incidents = [incident for incident in self.incidents if incident.fired <= now]

    def known_at(self, time: int) -> list[tuple[int, int]]:
        """When each began and ended."""
        midnight = time // DAY * DAY
        return [
            (incident.began, incident.resolved if incident.resolved < midnight else NEVER)
            for incident in self.incidents
            if incident.fired < midnight
        ]
