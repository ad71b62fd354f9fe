"""Chooses the segments of a scrape when all of them would pass the limit on series."""

import numpy as np

from monitor.counts.capacity import series_of_a_segment
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.figures.basis import Basis
from monitor.figures.breakdown import BreakdownView
from monitor.figures.segments import worst_first
from monitor.outputs.prometheus.segments import ChosenSegments
from monitor.stats.arrays import Ints


def chosen_segments(
    snapshot: Snapshot, bases: dict[str, dict[str, Basis]], room: int
) -> list[ChosenSegments]:
    """Fills `room` series with the worst segment of each breakdown, then the next of each.

    The rates of different models are not compared, since a usual one for the one may be a
    failure for the other.
    """
    everything = [
        ChosenSegments(model, breakdown, np.arange(len(breakdown.segments)), bases[model.name])
        for model in snapshot.models.values()
        for breakdown in model.by_field.values()
    ]
    costs = [
        series_of_a_segment(model.configured, has_retractions=bool(len(breakdown.retracted.keys)))
        for model, breakdown, *_ in everything
    ]
    sizes = [len(part.ids) for part in everything]
    if not everything or np.dot(costs, sizes) <= room:
        return everything
    owners = np.repeat(np.arange(len(sizes)), sizes)
    ranked, turns = zip(
        *(_ranked(model, breakdown) for model, breakdown, *_ in everything), strict=True
    )
    owners = owners[np.argsort(np.concatenate(turns), kind="stable")]
    kept = np.bincount(owners[np.cumsum(np.take(costs, owners)) <= room], minlength=len(sizes))
    return [
        part._replace(ids=np.sort(ids[:count]))
        for part, ids, count in zip(everything, ranked, kept, strict=True)
    ]


def _ranked(model: ModelView, breakdown: BreakdownView) -> tuple[Ints, Ints]:
    """The segments, worst first, and the turn of each. Those with an alert share the first.

    The longest window ranks them, so that the choice changes little from scrape to scrape.
    """
    settings = model.settings
    longest = max(
        settings.windows,
        key=lambda span: (not (span.duration or span.count), span.duration or 0, span.count or 0),
    )
    counts = breakdown.windows[longest.name].table.model_counts
    if model.has_averages:
        hits, cases = counts.correct.sum(axis=1), counts.total
    else:
        hits, cases = counts.correct[:, 1], counts.labeled[:, 1]
    ids = worst_first(hits, cases)
    alerting = {
        alert.subject.segment
        for alert in model.alerts
        if alert.subject.field == breakdown.field and alert.state in ("pending", "firing")
    }
    is_quiet = np.array([name not in alerting for name in breakdown.segments], bool)
    ids = ids[np.argsort(is_quiet[ids], kind="stable")]
    return ids, np.cumsum(is_quiet[ids])
