"""Reads a recent range from the buckets in memory, which are finer than the history's hours."""

from dataclasses import replace

from monitor.counts.calendar import Period
from monitor.counts.model import Kind, Unarchived
from monitor.engine.snapshot import ModelView
from monitor.store.history.query import Stored
from monitor.store.history.ranges import range_view

_STEPS = 40


def recent_bounds(model: ModelView, asked: Period) -> Period:
    """Rounds outward until it cuts no bucket. It leaves out what memory no longer has."""
    recent = model.estimator.references[None].recent
    since = max(asked.since, recent.grid.kept(recent.now).since)
    found, before = Period(since, max(asked.until, since)), None
    periods = {p for part in (model, *model.tags.values()) for p in _periods(part)}
    while found != before:
        before, held = found, [found, *filter(found.overlaps, periods)]
        found = Period(min(p.since for p in held), max(p.until for p in held))
    return found


def recent_range(model: ModelView, bounds: Period) -> ModelView:
    step = max((bounds.until - bounds.since) // _STEPS, 1)

    def step_around(bucket: Period) -> Period:
        """The newest buckets are far too short to be points of the trend."""
        start = bucket.since - (bucket.since - bounds.since) % step
        return Period(start, start + step) if bucket.until - bucket.since < step else bucket

    tags = {tag: replace(part, unarchived=_buckets(part)) for tag, part in model.tags.items()}
    in_memory = replace(model, unarchived=_buckets(model), tags=tags)
    return range_view(in_memory, bounds, Stored(bounds, {bounds: {}}, {}, step_around))


def _periods(model: ModelView) -> list[Period]:
    return [period for series in _buckets(model) for period, _ in series.buckets]


def _buckets(model: ModelView) -> list[Unarchived]:
    """Gives the buckets in memory. They go by the time of the prediction, as the history does."""
    kinds: tuple[Kind, ...] = "outcomes", "unlabeled"
    return [
        Unarchived(kind, field, references.recent.segments, held.buckets)
        for field, references in model.estimator.references.items()
        for kind, held in zip(kinds, references.recent.kinds, strict=False)
    ]
