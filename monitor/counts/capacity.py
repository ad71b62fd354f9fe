"""The series and the memory that a config can reach."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from monitor.config.models import ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.config.rules import Rule
from monitor.counts.summaries.scores import bins_of_a_feature, bins_of_a_segment
from monitor.stats.metrics.declarations import (
    CLASS_ESTIMATES,
    CLASS_METRICS,
    CLASS_RATES,
    FEATURE_METRICS,
    LABELED_CLASS_METRICS,
    LABELED_MODEL_METRICS,
    MODEL_ESTIMATES,
    MODEL_METRICS,
    SCORE_METRICS,
)
from monitor.stats.metrics.metric import Metric

PAIRINGS_OF_FULL_SIZE = 4  # of a comparison. Each tag has one; any more share this room

_OUTCOMES = 4
_FEED_SERIES, _OF_A_DIFFERENCE = 29, 6

# In bytes. The process and a segment were measured on `serve`; the others are sizes of arrays.
_PROCESS, _COMPARISON = 300_000_000, 250_000_000
_SEGMENT_IN_A_WINDOW = 1300  # with ten outcomes, and its metrics computed
_BIN, _BAND, _ROW, _NUMBER = 35, 16, 20, 8
_BANDS = 200  # that a class's scores usually fall in; twice as many for a whole model
_TIME_WINDOW_SUMMARIES = 72  # its buckets, and their sums that are kept for readers
_ALL_TIME_SUMMARIES = 5


class Capacity(NamedTuple):
    """With every model and segment in use."""

    models: int
    series: int
    least_bytes: int  # with a few outcomes in each segment
    most_bytes: int  # with every window full, and labels that come late


def capacity_of(monitoring: Monitoring) -> Capacity:
    names = list(monitoring.models)[: monitoring.max_models] or [""]
    each = 1 if monitoring.models else monitoring.max_models
    series = least = full = 0
    for name in names:
        settings = monitoring.settings_of(name)
        segments = len(settings.segments) * _segments_of_a_field(settings)
        series += _series_of_a_model(settings) + segments * series_of_a_segment(settings)
        series += sum(_series_of_a_rule(rule, settings) for rule in monitoring.rules_of(name))
        least += (1 + segments) * len(settings.windows) * _SEGMENT_IN_A_WINDOW
        full += _bytes_when_full(settings, None)
        full += sum(_bytes_when_full(settings, field) for field in settings.segments)
    least, series = _PROCESS + each * least, each * series
    compared = 0
    for settings in (monitoring.settings_of(p.model or p.champion) for p in monitoring.compare):
        of_a_class = 3 if settings.classes else 5
        metrics = 1 + of_a_class * len(settings.reported_classes)
        series += (len(settings.windows) + 1) * (1 + metrics * _OF_A_DIFFERENCE)
        compared += _COMPARISON * min(1 + len(settings.tags or ()), PAIRINGS_OF_FULL_SIZE)
    return Capacity(each * len(names), series, least, least + each * full + compared)


def series_of_a_segment(settings: ModelSettings, has_retractions: bool = True) -> int:
    """If every metric is defined."""
    classes = len(settings.reported_classes)
    of_class = _OUTCOMES + len(_exported(CLASS_METRICS, settings))
    in_a_window = classes * of_class + len(_exported(MODEL_METRICS, settings))
    return _OUTCOMES * classes * (1 + has_retractions) + len(settings.windows) * in_a_window


def _series_of_a_model(settings: ModelSettings) -> int:
    def with_intervals(metrics: Mapping[str, Metric[Any]]) -> int:
        return sum(3 if metric.interval else 1 for metric in _exported(metrics, settings))

    classes, names = len(settings.reported_classes), len(settings.class_names)
    of_class = _OUTCOMES + with_intervals(LABELED_CLASS_METRICS) + len(settings.features)
    labeled = classes * of_class + with_intervals(LABELED_MODEL_METRICS) + names**2
    labeled += classes * with_intervals(CLASS_RATES) + with_intervals(MODEL_METRICS) + 1
    estimated = classes * with_intervals(CLASS_ESTIMATES) + with_intervals(MODEL_ESTIMATES)
    of_predictions = with_intervals(SCORE_METRICS) + len(FEATURE_METRICS) * len(settings.features)
    estimated = 2 * estimated - 1 + classes * of_predictions  # the expected has no completeness
    windows = sum(labeled + (0 if span.count else estimated) for span in settings.windows)
    return windows + 2 * _OUTCOMES * classes + 3 * names + len(settings.segments) + _FEED_SERIES


def _series_of_a_rule(rule: Rule, settings: ModelSettings) -> int:
    """While it fires for every subject."""
    by_class = not rule.class_ and rule.is_by_class
    subjects = len(settings.reported_classes) if by_class else 1
    subjects *= _segments_of_a_field(settings) if rule.per else 1
    return subjects * (3 + len({"summary", *rule.annotations}))


def _bytes_when_full(settings: ModelSettings, field: str | None) -> int:
    classes = len(settings.reported_classes)
    segments = _segments_of_a_field(settings) if field else 1
    features = classes * len(settings.features)
    bins = classes * segments * bins_of_a_segment(settings.auc_bins, segments, classes)
    most = bins_of_a_feature(settings.auc_bins, features or 1)
    bins += features * segments * bins_of_a_segment(most, segments, features or 1)
    bands = classes * segments * _BANDS * (1 if field else 2)
    sums = 6 * bool(settings.fields.weight) + 2 * len(
        settings.costs.fields if settings.costs else []
    )
    summary = bins * (_BIN + sums * _NUMBER) + bands * (_BAND + sums // 2 * _NUMBER)
    row = _ROW + _NUMBER * (classes + len(settings.numbers))
    total = 2 * summary * _TIME_WINDOW_SUMMARIES  # recent history, with and without a label
    for span in settings.windows:
        if span.count:
            total += segments * span.count * row + summary
        else:  # by the label's time; and by the prediction's, with and without a label
            total += (
                3 * summary * (_TIME_WINDOW_SUMMARIES if span.duration else _ALL_TIME_SUMMARIES)
            )
    return total


def _segments_of_a_field(settings: ModelSettings) -> int:
    return settings.max_segments + 1  # and the one that later values share


def _exported(metrics: Mapping[str, Metric[Any]], settings: ModelSettings) -> list[Metric[Any]]:
    return [
        metric
        for metric in metrics.values()
        for _ in metric.arguments(settings)
        if settings.scored_classes or not metric.is_average
    ]
