"""The releases of a model, and which of them an incident began with."""

from dataclasses import dataclass, field
from typing import Any

from monitor.counts.calendar import Period
from monitor.times import DAY, NEVER, iso

LONGEST_ROLLOUT = 28 * DAY  # versions that share the traffic for longer simply run side by side


@dataclass
class Release:
    """A version has come to serve, or a model has taken over from another."""

    name: str
    since: int  # its first prediction
    replaced: str | None  # what served before it; None if that had no version
    credit: float = 0.0  # what it may add to a rule's false alarms
    is_change: bool = True  # the model has predictions from before it
    is_model: bool = False
    is_return: bool = False  # it has served before
    total: int = 0  # the model's predictions before it
    sole_since: int = NEVER  # when those that served before it had ended
    took_over: bool = False  # they have ended at some time, even if one is back
    until: int = NEVER  # its last prediction, once it has ended
    successor: str | None = None
    is_rolled_back: bool = False
    spikes: list[str] = field(default_factory=list)  # the metrics for which an alert named it
    shared: tuple[int, int] | None = None  # when an older version scored its cases too

    @property
    def overlap(self) -> Period | None:
        return self.shared and Period(self.shared[0], min(self.shared[1], self.until + 1))

    @property
    def kind(self) -> str:
        return "model" if self.is_model else "version"

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def ending(self) -> str:
        """How it ended, in words."""
        if self.is_rolled_back:
            return f"{self.title} was rolled back" + f" to {self.successor}" * bool(self.successor)
        return f"{self.title} was replaced by {self.successor}"

    def is_settled(self, fired: int, now: int) -> bool:
        """Whether people have had a day to take it back, after an alert and its full roll-out."""
        return now - max(fired, self.sole_since) >= DAY or now - fired >= LONGEST_ROLLOUT

    def evidence(self, timed: bool) -> dict[str, Any]:
        return {
            self.kind: self.name,
            "since": iso(self.since) if timed else None,
            "replaced": self.replaced,
        }

    def is_named_in(self, evidence: dict[str, Any]) -> bool:
        return bool(evidence.get("release", {}).get(self.kind) == self.name)


def release_at(
    releases: list[Release], began: int, now: int, margin: int = 0, lag: int = 0
) -> Release | None:
    """The nearest to an incident's start, which is known to about the time that it has lasted.

    The incident may seem to begin `margin` before its release, or `lag` after it.
    """
    lasted, found = max(now - began, 0), list[tuple[int, Release]]()
    for release in reversed(releases):
        end = min(release.sole_since, release.until, now)
        end = end if end - release.since <= LONGEST_ROLLOUT else release.since
        is_near = release.since - lasted // 2 - margin <= began <= end + max(2 * lasted, lag)
        if release.is_change and is_near and began <= release.until and not release.is_rolled_back:
            found.append((max(release.since - began, began - end, 0), release))
    return min(found, key=lambda entry: entry[0])[1] if found else None


def with_release(summary: str, evidence: dict[str, Any]) -> str:
    """The summary, led by the release that the evidence names."""
    if not (release := evidence.get("release")):
        return summary
    kind = "model" if "model" in release else "version"
    when = f" at {release['since'][:16].replace('T', ' ')} UTC" if release["since"] else ""
    after = f", after {release['replaced']}" if release["replaced"] else ""
    return f"Since {kind} {release[kind]} came{when}{after}: {summary[0].lower()}{summary[1:]}"
