"""A second test by period, of the errors that only an audit finds, against the same catches.

Where some scores are all reviewed, most labeled errors are from there, and hide a break elsewhere.
"""

from dataclasses import replace

import numpy as np

from monitor.alerts.evaluator import RuleContext
from monitor.alerts.spike import evidence as words
from monitor.alerts.spike.audit import Audit, AuditedLabels
from monitor.alerts.spike.by_period import PeriodSeries
from monitor.alerts.spike.comparing import Review, Verdict, compare, verdict_of
from monitor.alerts.spike.evidence import Evidence
from monitor.alerts.spike.incident_log import IncidentLog
from monitor.alerts.spike.mode import Mode
from monitor.alerts.spike.state import ONLY_AUDITED, SpikeState
from monitor.config.rules import SpikeRule
from monitor.counts.triangle import LAGS
from monitor.times import DAY, WEEK

SHARE_OF_THE_BUDGET = 0.5


class AuditedErrors:
    """It reviews a class each midnight, for as long as its labels show reviews and an audit."""

    def __init__(self, rule: SpikeRule, context: RuleContext, state: SpikeState) -> None:
        is_assumed = context.settings.assumes_negative(rule.spike == "false_positives")
        self._applies = not (rule.per or rule.baseline or is_assumed)
        self._context, self._state = context, state
        self.last_read: tuple[int, Audit] | None = None  # all classes share it

    def schedule(self, mode: Mode, time: int) -> None:
        is_firing = any(test == ONLY_AUDITED for _, test in self._state.firing)
        if is_firing or (self._applies and self._context.counts.has_unlabeled):
            mode.audit_due = min(mode.audit_due, (time // DAY + 1) * DAY)

    def review(self, review: Review) -> tuple[Evidence, bool] | None:
        """Gives the evidence of an incident that starts, lasts or ends, and if it is worse."""
        state, delays, time = self._state, self._context.counts.delays, review.now
        # A predecessor's scores are on another scale, so its labels are no reference.
        labels = replace(review.labels, triangle=delays.triangles[None], is_late=True, last_read={})
        key, mode = (labels.class_id, ONLY_AUDITED), state.modes[labels.class_id]
        if not self.last_read or self.last_read[0] != time:
            self.last_read = time, Audit.of(delays.by_band, labels, time)
        audit, review = self.last_read[1], review._replace(labels=labels)
        if key not in state.firing and (state.only_trusted or not audit.is_beside_reviews):
            return None
        if time < mode.last_look[0] + 2 * WEEK:  # else labels have stopped, and the next one looks
            mode.audit_due = time + DAY
        series = state.series_by_period(key)
        if not (verdict := self._judge(series, review, audit)):
            return None
        evidence = _evidence(review, verdict)
        if series.incident and key in state.firing:
            evidence["incident"] = {name: evidence[name] for name in ("misses", "cases")}
        return evidence, verdict.is_worse

    def _judge(self, series: PeriodSeries, review: Review, audit: Audit) -> Verdict | None:
        """It leaves out the incidents of the test of all labels, and the times of shadows."""
        labels = review.labels
        errors = int(audit.errors_of(labels).counts.sum())
        has_news, series.seen.misses = errors != series.seen.misses, errors
        if not series.incident:
            found = self._state.logs.get((labels.class_id, 0), IncidentLog()).incidents
            spans = [(incident.began, incident.resolved) for incident in found]
            spans += [(*span,) for release in self._context.releases if (span := release.overlap)]
            if not has_news or any(end >= review.now for _, end in spans):
                return None
            series.left_out += [span for span in spans if span not in series.left_out]
        labels = AuditedLabels(**vars(labels), audit=audit, skips_unaudited=bool(series.incident))
        return series.review(review._replace(labels=labels))


def _evidence(review: Review, audited: Verdict) -> Evidence:
    """Its figures are of all labels of the same predictions, as a link lists them."""
    series, start = PeriodSeries(), np.array([min(audited.span // DAY, LAGS) - 1])
    table, counts = series.table(review), audited.incident
    comparison = compare(review, table, start, series.reference(review, table, start))
    whole = verdict_of(review, comparison, 0, counts.began or 0)
    own = {"misses": counts.misses, "expected": audited.baseline * counts.cases}
    return words.figures(whole.incident, whole.baseline, timed=True) | {"audited": own}
