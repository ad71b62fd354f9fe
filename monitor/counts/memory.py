"""Estimates the peak memory of `serve` once its windows are full, with labels that come late."""

from collections.abc import Iterator, Sequence

from monitor.config.models import NO_FIELD, ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.counts.capacity import PAIRINGS_OF_FULL_SIZE
from monitor.counts.contents import worth_summarizing
from monitor.counts.grids import Grid, grid_of
from monitor.counts.recent import AbnormalPeriods, RecentGrid
from monitor.counts.summaries.scores import bins_of_a_feature, bins_of_a_segment
from monitor.times import DAY

# In bytes. These were measured on `serve`; the process includes the buffers of a batch and a read.
_PROCESS, _MODEL, _SEGMENT, _COMPARISON = 500_000_000, 20_000_000, 3000, 250_000_000
_BIN, _BAND, _ROW, _NUMBER, _CASE = 35, 16, 20, 8, 100  # sizes in arrays
_BUCKET = 2000
_WITH_COPIES = 1.5  # the sums that readers keep, merges, and what the allocator holds back
_BANDS = 200  # that a class's scores usually fall in; twice as many for a whole model
_AGE = 400 * DAY  # of the monitor


def memory_of(monitoring: Monitoring, models: int, a_day: int) -> int:
    """For the largest so many of its models, if each makes `a_day` predictions in all segments."""
    sizes = [_of_a_model(monitoring.settings_of(name), a_day) for name in monitoring.models or [""]]
    total = sum(sorted(sizes)[-models:]) if monitoring.models else models * sizes[0]
    for pair in monitoring.compare:
        tags = monitoring.settings_of(pair.model or pair.champion).tags or ()
        total += _COMPARISON * min(1 + len(tags), PAIRINGS_OF_FULL_SIZE)
    return _PROCESS + round(total)


def _of_a_model(settings: ModelSettings, a_day: int) -> float:
    windows = [grid_of(span) for span in settings.windows if not span.count]
    by_prediction = [*_widths([*windows, RecentGrid.of(settings, AbnormalPeriods())])]
    # Outcomes by the label's time; predictions with a label and without one by their own.
    buckets = [a_day * width / DAY for width in (*_widths(windows), *by_prediction * 2)]
    rows, classes = a_day * _AGE / DAY, len(settings.reported_classes)
    row = _ROW + _NUMBER * (classes + len(settings.numbers))
    total = _MODEL + min(2 * settings.max_cases, rows) * _CASE
    may_have_versions = settings.fields.version != NO_FIELD  # only its events will tell
    fields = len(settings.segments) + len(settings.crossed_fields) * may_have_versions
    for segments in 1, *[settings.max_segments + 1] * fields:
        counted = sum(min(segments * (span.count or 0), rows) for span in settings.windows)
        summaries = sum(_of_a_bucket(settings, segments, size) for size in buckets)
        total += segments * _SEGMENT + _WITH_COPIES * (counted * row + summaries)
    return total


def _widths(grids: Sequence[Grid]) -> Iterator[int]:
    """Of the buckets that these grids cut together."""
    time = now = _AGE
    while time >= 0 and (keeping := [grid for grid in grids if grid.kept(now).since <= time]):
        since = max(0, *(grid.cell(time, now).since for grid in keeping))
        yield time + 1 - since
        time = since - 1


def _of_a_bucket(settings: ModelSettings, segments: int, rows: float) -> float:
    """A summary grows with its rows until all its bins are in use."""
    classes = len(settings.reported_classes)
    if rows < worth_summarizing(segments):
        return rows * _NUMBER * (1 + classes + len(settings.numbers)) + min(rows, 1) * _BUCKET
    features = classes * len(settings.features)
    of_scores = bins_of_a_segment(settings.auc_bins, segments, classes)
    of_a_feature = bins_of_a_feature(settings.auc_bins, features or 1)
    of_a_feature = bins_of_a_segment(of_a_feature, segments, features or 1)
    bins = classes * min(rows, segments * of_scores) + features * min(rows, segments * of_a_feature)
    bands = min(rows, classes * segments * _BANDS * (1 + (segments == 1)))
    costs = settings.costs.fields if settings.costs else []
    sums = 6 * bool(settings.fields.weight) + 2 * len(costs)
    return bins * (_BIN + sums * _NUMBER) + bands * (_BAND + sums // 2 * _NUMBER)
