"""What a spike's page says: how many misses, since when, where, and which."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from monitor.alerts.alert import LATEST_IDS
from monitor.alerts.evaluator import IncomingOutcomes, RuleContext
from monitor.alerts.releases import with_release
from monitor.alerts.spike.label_shares import Side
from monitor.alerts.spike.present import SegmentCounts, is_clearly_worse
from monitor.counts.calendar import Period
from monitor.counts.model import RECENT
from monitor.stats.cells import Cells
from monitor.stats.contrasts import against_the_rest
from monitor.stats.improvement import CaseCounts
from monitor.stats.intervals import wilson
from monitor.text import counted
from monitor.times import DAY, HOUR, SECOND, iso, rough_duration

Evidence = dict[str, Any]

SUPERSEDED = "The order in which labels arrive explains it: predictions of equal age show no rise."
RETRACTED = "The labels that showed it were retracted."

_SHOWN_SEGMENTS = 3
_Z_BEYOND_DOUBT = 3
_CHANCE = 0.1  # on both sides, so that one page in twenty names a segment by chance
_LEAST_EXCESS = 0.25  # of the worst segment's; less is mostly chance
_NOT_ITS_OWN = ", and this is not the model's own rate."
_NOUNS = {  # a miss, a case, and a case where predictions stand in
    "false_negatives": ("false negative", "labeled positive", "flagged or missed case"),
    "false_positives": ("false positive", "labeled negative", "passed or wrongly flagged case"),
}


class Wording(NamedTuple):
    """What the rates of a rule are rates of."""

    kind: str
    has_stand_in: bool = False
    better_labeled: Side | None = None

    @property
    def caveat(self) -> str:
        """A sentence, where a reader could take them for the model's own."""
        if self.has_stand_in and self.kind == "false_negatives":
            return f"Flagged cases get almost no labels, so all count as caught{_NOT_ITS_OWN}"
        if self.has_stand_in:
            return f"Passed cases get almost no labels, so all count as negative{_NOT_ITS_OWN}"
        if not self.better_labeled:
            return ""
        other = "passed" if self.better_labeled == "flagged" else "flagged"
        return (
            f"{self.better_labeled.capitalize()} cases get labels more often than {other} ones, "
            "so the model's own rate can be far from that of the labeled cases."
        )


def figures(incident: CaseCounts, rate: float, timed: bool) -> Evidence:
    return {
        "misses": incident.misses,
        "cases": incident.cases,
        "expected": rate * incident.cases,
        "baseline": rate,
        "rate": incident.misses / incident.cases if incident.cases else rate,
        "rate_interval": list(wilson(incident.misses, incident.cases))
        if incident.cases
        else [0, 1],
        "began": iso(incident.began) if timed and incident.began is not None else None,
    }


def time_of(began: str) -> int:
    return int(np.datetime64(began[:-1], "us").astype(int))


def compared(now: Evidence, before: Evidence) -> tuple[bool, Evidence]:
    """Whether it is clearly worse than receivers were told, and the evidence with what they know.

    The healthy rate rises as late labels come, so each rate is set against its baseline.
    """
    told, baseline = before.get("notified", (before["rate"], before["baseline"]))
    told = min(told * now["baseline"] / baseline, 1) if baseline else told
    told = min(told, wilson(now["misses"], now["cases"], _Z_BEYOND_DOUBT)[1] if now["cases"] else 1)
    is_worse = is_clearly_worse(now["misses"], now["cases"], told)
    return is_worse, now | {"notified": [now["rate"] if is_worse else told, now["baseline"]]}


def counts_by_segment(
    context: RuleContext,
    fields: list[str],
    kind: tuple[int, bool],
    made: Period,
    incoming: IncomingOutcomes | None,
) -> SegmentCounts:
    """The cases that were predicted from about when a period begins, and labeled before it ends.

    `kind` is a class, and whether its positives are the cases. `incoming` are not yet counted.
    """
    (class_id, of_positives), classes = kind, len(context.settings.class_names)
    since, found = context.counts.recent.cell(*made).since, defaultdict[int, int](int)
    for index, name in enumerate(fields):
        buckets = next(iter(context.counts.by_prediction(name).values())).buckets(RECENT)
        parts = [part.counts for at, parts in buckets if at.since >= since for part in parts]
        if incoming:
            rows, keys = incoming.outcomes, incoming.by_field[name].rows.keys
            is_in = (rows.predicted_at >= since) & (rows.processed_at < made.until) & rows.labeled
            parts.append(Cells.of(keys[is_in], rows.sign[is_in]))
        for segment, label, predicted, count in Cells.sum(parts).entries(classes):
            if (label == class_id) == of_positives and count > 0:
                missed = (predicted != class_id) == of_positives
                found[(segment * len(fields) + index) * 2 + missed] += count
    return found


def worst_segments(
    by_segment: SegmentCounts, context: RuleContext, fields: list[str], rate: float
) -> list[Evidence]:
    """By misses beyond the expected, of those that are worse than the rest beyond chance."""
    found, tests = [], len({code // 2 for code in by_segment})
    for index, name in enumerate(fields):
        names = context.counts.segments[name].names
        counts = np.zeros((len(names), 2), int)
        for code, count in by_segment.items():
            if code // 2 % len(fields) == index:
                counts[code // 2 // len(fields), code % 2] = count
        misses, cases = counts[:, 1], counts.sum(axis=1)
        is_worse = misses > cases * max(rate, misses.sum() / max(cases.sum(), 1))
        for at in np.flatnonzero(is_worse & (against_the_rest(misses, cases, tests) < _CHANCE)):
            where: Evidence = {"field": name, "segment": names[at]}
            where |= {"misses": int(misses[at]), "cases": int(cases[at])}
            found.append((misses[at] - rate * cases[at], where))
    found.sort(key=lambda entry: -entry[0])
    least = max(found[0][0], 0) * _LEAST_EXCESS if found else 0
    return [where for excess, where in found[:_SHOWN_SEGMENTS] if excess > least]


def firing_summary(wording: Wording, evidence: Evidence, is_late: bool) -> str:
    low, high = map(percent, evidence["rate_interval"])
    against = f"a baseline of {percent(evidence['baseline'])}"
    if "beside" in evidence:
        against = f"{percent(evidence['baseline'])} for the other versions in the same periods"
    text = (
        f"{_seen(wording, evidence)}, where {evidence['expected']:,.1f} were expected: "
        f"{percent(evidence['rate'])} (95% interval {low} to {high}) "
        f"against {against}."
    )
    if audited := evidence.get("audited"):
        text = (
            f"{counted(audited['misses'], _NOUNS[wording.kind][0])} among the cases that only the "
            f"audit checks, where {audited['expected']:,.1f} were expected. "
            f"With the reviewed cases, which hide this: {_seen(wording, evidence)}."
        )
    if usual := evidence.get("usual"):
        low, high = (f"{rate:.0%}" if rate >= 0.095 else percent(rate) for rate in usual["range"])
        text += f" It is usually {low} to {high} in {_length(usual['seconds'] * SECOND)}."
    if (whole := evidence.get("incident")) and whole["cases"] > evidence["cases"]:
        text = f"Now {text} In all, {_seen(wording, whole)}."
    if wording.caveat:
        text += f" {wording.caveat}"
    if is_late:
        text += " More labels will come, so the baseline is that of predictions of equal age."
    if evidence["began"] and "release" not in evidence:
        text += f" Probably began {evidence['began'][:19].replace('T', ' ')} UTC."
    if segments := evidence["segments"]:
        where = (
            f"{s['field']}={s['segment']} ({s['misses']:,} of its {s['cases']:,} wrong)"
            for s in segments
        )
        text += f" Worst in {', '.join(where)}."
    if evidence["ids"]:
        text += f"{LATEST_IDS}{', '.join(evidence['ids'])}."
    return with_release(text, evidence)


def resolved_summary(wording: Wording, evidence: Evidence, by_period: bool) -> str:
    if by_period:
        return f"The latest predictions are back at the baseline, after {_seen(wording, evidence)}."
    baseline = percent(evidence["baseline"])
    return f"Back at the baseline of {baseline}, after {_seen(wording, evidence)}."


def _length(span: int) -> str:
    return {DAY: "a day", HOUR: "an hour"}.get(span) or rough_duration(span)


def _seen(wording: Wording, evidence: Evidence) -> str:
    miss, *cases = _NOUNS[wording.kind]
    case = cases[wording.has_stand_in]
    return f"{counted(evidence['misses'], miss)} in {counted(evidence['cases'], case)}"


def percent(rate: float) -> str:
    """A rate that is small is not shown as none."""
    return f"{rate:.1%}" if rate >= 0.01 else f"{round(rate, 6) * 100:.2g}%"
