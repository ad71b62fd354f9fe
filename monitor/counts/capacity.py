"""The series that a config can reach."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from monitor.config.models import ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.config.rules import Rule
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


class Capacity(NamedTuple):
    """With every model and segment in use."""

    models: int
    series: int


def capacity_of(monitoring: Monitoring) -> Capacity:
    names = list(monitoring.models)[: monitoring.max_models] or [""]
    copies = 1 if monitoring.models else monitoring.max_models
    series = 0
    for name in names:
        settings = monitoring.settings_of(name)
        segments = len(settings.segments) * _segments_of_a_field(settings)
        series += _series_of_a_model(settings) + segments * series_of_a_segment(settings)
        series += sum(_series_of_a_rule(rule, settings) for rule in monitoring.rules_of(name))
    series *= copies
    for settings in (monitoring.settings_of(p.model or p.champion) for p in monitoring.compare):
        of_a_class = 3 if settings.classes else 5
        metrics = 1 + of_a_class * len(settings.reported_classes)
        series += (len(settings.windows) + 1) * (1 + metrics * _OF_A_DIFFERENCE)
    return Capacity(copies * len(names), series)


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


def _segments_of_a_field(settings: ModelSettings) -> int:
    return settings.max_segments + 1  # and the one that later values share


def _exported(metrics: Mapping[str, Metric[Any]], settings: ModelSettings) -> list[Metric[Any]]:
    return [
        metric
        for metric in metrics.values()
        for _ in metric.arguments(settings)
        if settings.scored_classes or not metric.is_average
    ]
