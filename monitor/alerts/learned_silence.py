"""`silent_for: auto`: labels have stopped for longer than is usual for their feed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monitor.alerts.alert import AlertState
from monitor.alerts.evaluator import (
    ALL_CLASSES,
    Key,
    Point,
    RuleContext,
    RuleState,
)
from monitor.alerts.silence import KINDS, Silence, SilenceEvaluator, Silences, SilenceState
from monitor.config.rules import SilenceRule
from monitor.events.outcomes import ArrivedPredictions, Outcomes
from monitor.stats.arrays import Ints
from monitor.times import DAY, HOUR, NEVER, NO_TIME, WEEK

_MARGIN = 1.5  # so a usual weekend covers a long one, and a nightly file may be half a day late
_MEAN_GAPS = 3  # added to the limit, for the gaps that chance makes among few labels
_LABELS_DUE = 10  # from the predictions since the last label, before a silence counts
_LEAST_LIMIT = HOUR
_SHORTEST_GAP = HOUR // 2
_REMEMBERED = 56 * DAY
_LAST_LABELS, _FAR_THINNER = 12, 2  # by chance, one steady feed in 400 ends so much thinner
_WEEKEND = 64 * HOUR  # from Friday at 17:00 to Monday at 9:00


@dataclass
class FeedGaps:
    """The gaps between the labels of a segment or of a kind of case, and the limit that follows."""

    first_label: int
    last_label: int
    delay: int  # that the first label after a pause is taken to have
    labels: int = 0
    longest: dict[int, int] = field(default_factory=dict)  # by the day on which they ended
    labels_before: dict[int, int] = field(default_factory=dict)  # the first gap of each such day
    limit: int = _LEAST_LIMIT
    silent_since: int = NEVER
    # For each of the last labels, the unlabeled predictions before it; -1 if it has its own time.
    unlabeled_before: list[int] = field(default_factory=list)

    @property
    def history(self) -> int:
        return min(self.last_label - self.first_label, _REMEMBERED)

    @property
    def counts_from(self) -> int:
        """NEVER if labels without times had thinned out, as in the young rows of a joined table."""
        before = self.unlabeled_before
        if len(before) <= _LAST_LABELS or min(before) < 0:
            return self.silent_since
        usual = _LAST_LABELS * max(before[-1] / self.labels, 1)
        return NEVER if before[-1] - before[0] > _FAR_THINNER * usual else self.silent_since

    def add(self, times: Ints, unlabeled_before: Ints) -> None:
        """Takes a run of labels, and sets the limit of the silence that follows them."""
        self.unlabeled_before += unlabeled_before[-_LAST_LABELS - 1 :].tolist()
        del self.unlabeled_before[: -_LAST_LABELS - 1]
        first, now = int(times[0]), int(times[-1])
        if (gap := first - self.last_label) > _SHORTEST_GAP:
            self.longest[first // DAY] = max(gap, self.longest.get(first // DAY, 0))
            self.labels_before.setdefault(first // DAY, self.labels)
        self.last_label, self.labels = now, self.labels + len(times)
        while (oldest := min(self.longest, default=NEVER)) < (now - _REMEMBERED) // DAY:
            del self.longest[oldest], self.labels_before[oldest]
        *_, second, usual = sorted([0, 0, *self.longest.values()])
        if self.history >= 3 * WEEK and 2 * usual < self.history:
            usual = second  # a gap that is part of a schedule has come twice by now
        if self.history < WEEK:  # it may yet prove to be a weekly file, or to pause at weekends
            usual = max(usual, WEEK if self.history < DAY else _WEEKEND)
        self.limit = _LEAST_LIMIT + int(_MARGIN * usual)
        if self.longest:
            labels = self.labels - self.labels_before[oldest]
            self.limit += _MEAN_GAPS * (now - max(oldest * DAY, self.first_label)) // labels

    def rewind_clock(self, now: int) -> None:
        self.first_label, self.last_label = min(self.first_label, now), min(self.last_label, now)
        for day in [day for day in self.longest if day > now // DAY]:
            del self.longest[day], self.labels_before[day]
        if self.silent_since != NEVER:
            self.silent_since = min(self.silent_since, now)


@dataclass
class QuietTime:
    """While predictions go on, a stall waits until they should have brought several labels."""

    at_first_label: int  # the unlabeled predictions so far
    at_last_label: int = 0
    since: int = NO_TIME  # the silence counts from no earlier

    def add(self, gaps: FeedGaps, newest: Ints, total: int) -> None:
        """Takes the times of the newest of so many unlabeled predictions."""
        first = self.at_last_label - (total - len(newest))
        # Usual traffic must bring them within the limit.
        share = min(
            _LABELS_DUE / gaps.labels, gaps.limit / (gaps.last_label - gaps.first_label + 1)
        )
        end = first + round(share * (self.at_last_label - self.at_first_label))
        if gaps.silent_since == NEVER or not len(times := newest[max(first, 0) : max(end, 0)]):
            return
        since = np.append(self.since, times).clip(gaps.silent_since)
        if len(stops := np.flatnonzero(times > since[:-1] + gaps.limit)):
            self.since = int(since[stops[0]])
        else:
            self.since = int(times[-1]) - gaps.limit * (end <= len(newest))


@dataclass
class KindFeed:
    """The predictions and the labels of the passed, or of the flagged, cases."""

    predictions: int = 0
    before_last_label: int = 0  # of those
    gaps: FeedGaps | None = None  # its `delay` is the shortest so far

    def expect_labels(self, newest: Ints) -> None:
        """Finds when the silence begins to count, from the times of the newest predictions."""
        if not (gaps := self.gaps):
            return
        earlier = self.predictions - len(newest)
        if up_to_label := int(newest.searchsorted(gaps.last_label, "right")):
            self.before_last_label = earlier + up_to_label
        at = self.before_last_label + _LABELS_DUE * self.before_last_label // gaps.labels - earlier
        if at >= 0:
            gaps.silent_since = int(newest[at]) + gaps.delay if at < len(newest) else NEVER


class LearnedSilenceState(SilenceState, tag="learned silence"):
    """It adds the usual gaps of each segment that has had a label, and of each kind of case."""

    by_key = ("last_label", "gaps", "quiet")

    gaps: dict[Key, FeedGaps] = {}
    quiet: dict[Key, QuietTime] = {}
    last_prediction: int = NO_TIME
    kinds: list[KindFeed] = []  # by predicted class
    resolved_at: int = NO_TIME
    unlabeled: int = 0  # predictions that came without a label


class LearnedSilenceEvaluator(SilenceEvaluator[LearnedSilenceState]):
    """It learns the limit, and expects no label of a feed that has never had one.

    Late labels thin out once the predictions have ended. Their silence counts from the time
    at which the next one should get its label. A kind of case can also become rare, so its silence
    counts only once its own predictions should have brought several labels.
    """

    state_type = LearnedSilenceState

    def __init__(self, rule: SilenceRule, context: RuleContext, stored: RuleState | None) -> None:
        super().__init__(rule, context, stored)
        if self._has_kinds and not self.state.kinds:
            self.state.kinds = [KindFeed() for _ in KINDS]
        self.look_ahead(None, None)

    @property
    def _has_kinds(self) -> bool:
        return not (self.rule.per or self._context.settings.classes)

    def look_ahead(self, outcomes: Outcomes | None, unlabeled: Outcomes | None) -> None:
        times, predicted, _ = ArrivedPredictions.among(outcomes, unlabeled)
        self._unlabeled = ArrivedPredictions.among(None, unlabeled).processed_at
        self.state.unlabeled += len(self._unlabeled)
        last = self.state.last_prediction
        self._predictions = np.insert(times, times.searchsorted(last), last)
        self.state.last_prediction = int(self._predictions[-1])
        for key, gaps in self.state.gaps.items() if len(times) else ():
            if gaps.silent_since == NEVER:
                gaps.silent_since = int(self._predictions[1]) + gaps.delay
            self.state.quiet[key].add(gaps, self._unlabeled, self.state.unlabeled)
        self._by_kind = [times.compress(predicted == kind) for kind in range(len(self.state.kinds))]
        for feed, newest in zip(self.state.kinds, self._by_kind, strict=True):
            feed.predictions += len(newest)
            feed.expect_labels(newest)

    def rewind_clock(self, now: int) -> None:
        super().rewind_clock(now)
        state = self.state
        state.last_prediction = min(state.last_prediction, now)
        state.resolved_at = min(state.resolved_at, now)
        for gaps in *state.gaps.values(), *filter(None, (feed.gaps for feed in state.kinds)):
            gaps.rewind_clock(now)
        for quiet in state.quiet.values():
            quiet.since = min(quiet.since, now)

    def _note_run(self, key: Key, rows: Ints, outcomes: Outcomes) -> None:
        super()._note_run(key, rows, outcomes)
        columns = outcomes.processed_at, outcomes.prediction_counted_at, outcomes.predicted
        times, came, predicted = (column.take(rows) for column in columns)
        delays = (times - came) * ((came > NO_TIME) & (came < times))
        if not (gaps := self.state.gaps.get(key)):
            gaps = self.state.gaps[key] = FeedGaps(int(times[0]), int(times[0]), int(delays[0]))
        to_come = len(self._unlabeled) - self._unlabeled.searchsorted(times, "right")
        so_far = self.state.unlabeled - to_come
        unlabeled_before = np.where(delays > 0, -1, so_far)
        gaps.add(times, unlabeled_before)
        later = self._predictions[self._predictions.searchsorted(gaps.last_label - gaps.limit) :]
        if len(later) and later[0] <= gaps.last_label:
            gaps.silent_since = gaps.last_label
        else:
            gaps.silent_since = int(later[0]) + gaps.delay if len(later) else NEVER
        quiet = self.state.quiet.setdefault(key, QuietTime(int(so_far[0])))
        quiet.at_last_label, quiet.since = int(so_far[-1]), NO_TIME
        quiet.add(gaps, self._unlabeled, self.state.unlabeled)
        for kind, (feed, newest) in enumerate(zip(self.state.kinds, self._by_kind, strict=True)):
            if len(own := times.take(at := np.flatnonzero(predicted == kind))):
                feed.gaps = feed.gaps or FeedGaps(int(own[0]), int(own[0]), NEVER)
                feed.gaps.add(own, unlabeled_before.take(at))
                feed.gaps.delay = min(feed.gaps.delay, int(delays.take(at).min()))
                feed.before_last_label = feed.predictions - len(newest)
                feed.expect_labels(newest)

    def _resolve(self, key: Key, point: Point, summary: str, evidence: dict[str, Any]) -> None:
        """After a stall, each kind has its whole limit to come back in."""
        super()._resolve(key, point, summary, evidence)
        self.state.resolved_at = point.time

    def _silences(self, segment: int) -> Silences:
        if not (gaps := self.state.gaps.get((ALL_CLASSES, segment))):
            return {None: Silence(NO_TIME, NEVER, _LEAST_LIMIT)}
        since = max(gaps.counts_from, self.state.quiet[ALL_CLASSES, segment].since)
        found: Silences = {None: Silence(gaps.last_label, since, gaps.limit)}
        for kind, feed in zip(KINDS, self.state.kinds, strict=False):
            if (own := feed.gaps) and own.labels < gaps.labels:
                is_steady = own.history > 2 * own.limit  # unlike an audit now and then
                since = max(own.counts_from, self.state.resolved_at) if is_steady else NEVER
                found[kind] = Silence(own.last_label, since, own.limit)
        return found

    @property
    def _shortest_gap(self) -> int:
        return _SHORTEST_GAP

    def _quiet_state(self, key: Key) -> AlertState:
        if not (gaps := self.state.gaps.get(key)):
            return "no_data"
        return "learning" if gaps.history < WEEK else "ok"

    @property
    def _meaning(self) -> list[Any]:
        return ["learned silence"]
