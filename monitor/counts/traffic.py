"""Which of several names get predictions: a model's versions, or models with like names.

A name has ended once the others have made far more predictions, over a far longer time, than its
own gaps explain. It is back once it has a steady share again, so a straggler is no roll-back.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from monitor.counts.delays import GAP_UNIT
from monitor.counts.shadows import SharedLabels
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Ints, run_starts
from monitor.times import DAY, NO_TIME

MOST_NAMES = 1000  # past it, those that have ended give way, and then new ones are not listed

_MOST_SERVING = 8  # among more, no change is a release
_FEWEST_OTHERS, _USUAL_GAPS = 100, 20  # it has ended after so many predictions, and of its gaps
_MARGIN = 1.5  # on the gap that a random moment falls in, which is long if it comes in batches
_BACK_WITH, _BACK_AMONG = 20, 2000  # predictions
_LONGEST_GAP = 7 * DAY // GAP_UNIT


class PredictionTimes(NamedTuple):
    """When each of some predictions came, in order, and when it was made."""

    arrived: Ints
    made: Ints

    @classmethod
    def among(cls, rows: list[tuple[Outcomes, Ints]]) -> "PredictionTimes":
        arrived = np.concatenate([outcomes.processed_at[at] for outcomes, at in rows])
        made = np.concatenate([outcomes.predicted_at[at] for outcomes, at in rows])
        order = np.argsort(arrived, kind="stable") if len(rows) > 1 else slice(None)
        return cls(arrived[order], np.minimum(made, arrived)[order])


@dataclass
class ServingPeriod:
    """A stretch in which a name gets predictions. Times are of arrival."""

    since: int
    total_before: int  # the predictions of all names
    last: int
    predictions: int = 0
    squared_gaps: int = 0


@dataclass
class Usage:
    """The predictions of one name."""

    first_seen: int
    last_seen: int
    predictions: int = 0
    service: ServingPeriod | None = None
    total_at_last: int = 0  # of all names, at the last of its service
    stragglers: list[tuple[int, int]] = field(default_factory=list)  # that total, and when made
    shared_labels: SharedLabels = field(default_factory=SharedLabels)


class Change(NamedTuple):
    """It happens just before the predictions that arrive at `time`."""

    time: int
    kind: Literal["came", "resumed", "ended"]  # it resumes if it was only scaled down, or paused
    name: str
    made: int  # the time of its first prediction, or of its last
    predictions: int = 0  # its own, so far
    total: int = 0
    serving: dict[str, int] = {}  # the predictions of each other name that serves
    total_at_last: int = 0  # of one that has ended: the `total` at its last prediction


@dataclass
class Traffic:
    """It takes a whole batch ahead of the rules, and says when within it something changed."""

    names: dict[str, Usage] = field(default_factory=dict)
    total: int = 0
    last: int = NO_TIME

    def add(self, by_name: Mapping[str, PredictionTimes]) -> list[Change]:
        """Predictions under the name "" count for the total only."""
        arrivals = {name: np.maximum(rows.arrived, self.last) for name, rows in by_name.items()}
        every = np.concatenate(list(arrivals.values()))
        every.sort(kind="stable")
        before = {name: usage.predictions for name, usage in self.names.items()}
        serving = [name for name, usage in self.names.items() if usage.service]
        changes, none = list[Change](), np.empty(0, np.int64)
        for name in dict.fromkeys([*serving, *self._admitted(by_name)]):
            made = by_name[name].made if name in by_name else none
            changes += self._changes(name, PredictionTimes(arrivals.get(name, none), made), every)

        def so_far(name: str, time: int) -> int:
            return before.get(name, 0) + int(arrivals.get(name, none).searchsorted(time))

        found = []
        for change in sorted(changes, key=lambda c: (c.time, c.kind == "ended", c.made, c.name)):
            time, others = change.time, [name for name in serving if name != change.name]
            serving = others + [change.name] * (change.kind != "ended")
            if len(others) < _MOST_SERVING or change.kind == "ended":
                counts = {name: so_far(name, time) for name in others[-_MOST_SERVING:]}
                total = self.total + int(every.searchsorted(time))
                of_name = so_far(change.name, time)
                found.append(change._replace(predictions=of_name, total=total, serving=counts))
        self.total, self.last = self.total + len(every), int(every[-1])
        return found

    def _admitted(self, by_name: Mapping[str, PredictionTimes]) -> list[str]:
        new = [name for name in by_name if name and name not in self.names]
        ended = [n for n, usage in self.names.items() if not usage.service and n not in by_name]
        for name in ended[: max(len(self.names) + len(new) - MOST_NAMES, 0)]:
            del self.names[name]
        new.sort(key=lambda name: (by_name[name].arrived[0], by_name[name].made[0], name))
        for name in new[: MOST_NAMES - len(self.names)]:
            self.names[name] = Usage(first := int(by_name[name].made[0]), first)
        return [name for name in by_name if name in self.names]

    def _changes(self, name: str, rows: PredictionTimes, every: Ints) -> Iterator[Change]:
        usage = self.names[name]
        while usage.service or len(rows.made):
            if usage.service:
                taken, end = self._until_end(usage, usage.service, rows.arrived, every)
                _count(usage, rows.made[:taken])
                if end is None:
                    return
                usage.service = None
                yield Change(end, "ended", name, usage.last_seen, total_at_last=usage.total_at_last)
            elif start := self._start(name, usage, rows, every):
                taken = int(rows.arrived.searchsorted(start.time))
                _count(usage, rows.made[:taken])
                total = self.total + int(every.searchsorted(start.time))
                usage.service, usage.total_at_last = (
                    ServingPeriod(start.time, total, start.time),
                    total,
                )
                yield start
            else:
                _count(usage, rows.made)
                return
            rows = PredictionTimes(rows.arrived[taken:], rows.made[taken:])

    def _start(self, name: str, usage: Usage, rows: PredictionTimes, every: Ints) -> Change | None:
        if not usage.predictions:
            return Change(int(rows.arrived[0]), "came", name, int(rows.made[0]))
        known = np.array(usage.stragglers, np.int64).reshape(-1, 2).T
        totals = np.append(known[0], self.total + every.searchsorted(rows.arrived))
        made, last = np.append(known[1], rows.made), _BACK_WITH - 1
        (firsts,) = (totals[last:] - totals[:-last] <= _BACK_AMONG).nonzero()
        if not len(firsts):
            usage.stragglers = [*zip(totals[-last:].tolist(), made[-last:].tolist(), strict=True)]
            return None
        first, usage.stragglers = int(firsts[0]), []
        time = int(rows.arrived[first + last - len(known[0])])
        was_gone = totals[first] - usage.total_at_last > _BACK_AMONG
        return Change(time, "came" if was_gone else "resumed", name, int(made[first]))

    def _until_end(
        self, usage: Usage, service: ServingPeriod, arrived: Ints, every: Ints
    ) -> tuple[int, int | None]:
        """How many of these predictions come before it ends, and when it does."""
        # The last instant that it had, and then each new one.
        starts = run_starts(arrived) if len(arrived) else arrived
        times, counts = np.append(service.last, arrived[starts]), np.append(starts, len(arrived))
        gaps = np.minimum(np.diff(times // GAP_UNIT), _LONGEST_GAP)
        at, end, totals = len(starts), None, self.total + counts
        if len(every) > len(arrived):
            totals = self.total + every.searchsorted(times, "right")
        if not len(every) or every[0] > service.last:
            totals[0] = usage.total_at_last
        if len(every) > len(arrived):
            later = np.append(totals[1:] - np.diff(counts), self.total + len(every))
            (wide,) = (later - totals >= _FEWEST_OTHERS).nonzero()
            of_name, span = (
                np.maximum(service.predictions + counts[wide], 1),
                times[wide] - service.since,
            )
            squares = service.squared_gaps + np.append(0, np.cumsum(gaps**2))[wide]
            usual = GAP_UNIT**2 * squares.astype(float) / np.maximum(span, 1)
            quiet = np.maximum(_MARGIN * usual, _USUAL_GAPS * span / of_name).astype(np.int64)
            others = _USUAL_GAPS * (totals[wide] - service.total_before) // of_name
            ends = np.maximum(
                totals[wide] - self.total + np.maximum(others, _FEWEST_OTHERS) - 1,
                every.searchsorted(times[wide] + quiet, "right"),
            )
            if len(found := np.flatnonzero(ends < later[wide] - self.total)):
                at, end = int(wide[found[0]]), int(every[ends[found[0]]])
        service.predictions += int(counts[at])
        service.squared_gaps += int((gaps[:at] ** 2).sum())
        service.last, usage.total_at_last = int(times[at]), int(totals[at])
        return int(counts[at]), end

    def rewind_clock(self, now: int) -> None:
        self.last = min(self.last, now)
        for usage in self.names.values():
            usage.first_seen, usage.last_seen = (
                min(usage.first_seen, now),
                min(usage.last_seen, now),
            )
            usage.shared_labels.newest = min(usage.shared_labels.newest, now)
            if service := usage.service:
                service.since, service.last = min(service.since, now), min(service.last, now)


def _count(usage: Usage, made: Ints) -> None:
    usage.predictions += len(made)
    usage.first_seen = int(made.min(initial=usage.first_seen))
    usage.last_seen = int(made.max(initial=usage.last_seen))
