"""Every metric, declared once. Gauges, JSON, alert rules and the tests all read this table.

Nothing here imports river or SciPy, so that checking a config stays quick.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import mul
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from monitor.stats.intervals import Interval, delong, wilson

if TYPE_CHECKING:
    from monitor.stats.confusion import Confusion, OneAgainstRest
    from monitor.stats.ranking import Ranking


class ClassSample(NamedTuple):
    """What a window knows about one class against the rest."""

    rates: OneAgainstRest
    ranking: Ranking | None = None
    beta: float | None = None


@dataclass(frozen=True)
class ModelSample:
    """What a window knows about all classes together."""

    confusion: Confusion

    @cached_property
    def classes(self) -> list[ClassSample]:
        labels = range(self.confusion.classes)
        return [ClassSample(self.confusion.against_rest(label)) for label in labels]


Sample = TypeVar("Sample", ClassSample, ModelSample)
Weights = tuple[int, int, int, int]  # of tp, fp, fn and tn


class Share(NamedTuple):
    """A metric that is one sum of counts over another, so it can be followed event by event."""

    hits: Weights
    whole: Weights


@dataclass(frozen=True)
class Metric(Generic[Sample]):
    name: str
    help: str
    formula: Callable[[Sample], float | None]
    cases: Callable[[Sample], int]  # its own denominator, which `min_events` counts
    spread: Callable[[Sample], Interval | None] | None = None
    share: Share | None = None
    lowest: float = 0.0
    is_average: bool = False  # over classes: exported for multi-class models only
    needs_scores: bool = False

    def value(self, sample: Sample) -> float | None:
        return self.formula(sample) if self.cases(sample) else None

    def interval(self, sample: Sample) -> Interval | None:
        return self.spread(sample) if self.spread and self.cases(sample) else None


def _sum_of(weights: Weights) -> Callable[[ClassSample], int]:
    return lambda sample: sum(map(mul, weights, sample.rates.counts))


def _rate(
    name: str, help: str, formula: Callable[[OneAgainstRest], float], hits: Weights, whole: Weights
) -> Metric[ClassSample]:
    count_hits, count_cases = _sum_of(hits), _sum_of(whole)
    return Metric(
        name,
        help,
        lambda sample: formula(sample.rates),
        count_cases,
        lambda sample: wilson(count_hits(sample), count_cases(sample)),
        Share(hits, whole),
    )


def _from_scores(
    name: str,
    help: str,
    formula: Callable[[Ranking], float],
    cases: Callable[[Ranking], int],
    spread: Callable[[ClassSample], Interval | None] | None = None,
) -> Metric[ClassSample]:
    return Metric(
        name,
        help,
        lambda sample: formula(sample.ranking) if sample.ranking else None,
        lambda sample: cases(sample.ranking) if sample.ranking else 0,
        spread,
        needs_scores=True,
    )


def _rarer_class(ranking: Ranking) -> int:
    return min(ranking.positives, ranking.negatives)


def _auc_interval(sample: ClassSample) -> Interval | None:
    return delong(sample.ranking.auc, sample.ranking.variance) if sample.ranking else None


def _f1_interval(sample: ClassSample) -> Interval:
    """F1 is 2J / (1 + J) of the plain share J = tp / (tp + fp + fn), so it takes J's interval."""
    low, high = wilson(sample.rates.counts[0], _involved(sample))
    return 2 * low / (1 + low), 2 * high / (1 + high)


_TP, _FP, _FN, _TN = (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)
_FLAGGED, _POSITIVES, _NEGATIVES = (1, 1, 0, 0), (1, 0, 1, 0), (0, 1, 0, 1)
_involved = _sum_of((1, 1, 1, 0))

# fmt: off
CLASS_METRICS: dict[str, Metric[ClassSample]] = {metric.name: metric for metric in (
    _rate("precision", "Share of predicted positives that are positive.",
          lambda rates: rates.precision(), _TP, _FLAGGED),
    _rate("recall", "Share of actual positives that were caught.",
          lambda rates: rates.recall(), _TP, _POSITIVES),
    _rate("specificity", "Share of actual negatives that were let through.",
          lambda rates: rates.specificity(), _TN, _NEGATIVES),
    _rate("false_negative_rate", "Share of actual positives that were missed.",
          lambda rates: rates.error_rate(positive=True), _FN, _POSITIVES),
    _rate("false_positive_rate", "Share of actual negatives that were flagged.",
          lambda rates: rates.error_rate(positive=False), _FP, _NEGATIVES),
    Metric("f1", "Harmonic mean of precision and recall.",
           lambda sample: sample.rates.fbeta(1), _involved, _f1_interval,
           Share((2, 0, 0, 0), (2, 1, 1, 0))),
    Metric("fbeta", "F score in which recall weighs beta times as much as precision.",
           lambda sample: sample.rates.fbeta(sample.beta) if sample.beta else None, _involved),
    _from_scores("roc_auc", "Chance that a positive scores above a negative.",
                 lambda ranking: ranking.auc, _rarer_class, _auc_interval),
    _from_scores("roc_auc_error_bound", "Most that binning can have moved the ROC AUC.",
                 lambda ranking: ranking.error_bound, _rarer_class),
    _from_scores("average_precision", "Area under the precision-recall curve.",
                 lambda ranking: ranking.average_precision, lambda ranking: ranking.positives),
)}
# fmt: on


def _events(sample: ModelSample) -> int:
    return sample.confusion.events


def _accuracy(sample: ModelSample) -> float:
    return sample.confusion.accuracy()


def _mean(name: str, weighted: bool) -> Callable[[ModelSample], float | None]:
    """The mean over the classes in which the metric is defined."""

    def formula(sample: ModelSample) -> float | None:
        total, weights = 0.0, 0
        for label, of_class in enumerate(sample.classes):
            value = CLASS_METRICS[name].value(of_class)
            if value is not None:
                weight = sample.confusion.actual(label) if weighted else 1
                total, weights = total + weight * value, weights + weight
        return total / weights if weights else None

    return formula


def _averages(name: str) -> list[Metric[ModelSample]]:
    kinds = {
        "macro": ("mean over classes", _mean(name, weighted=False)),
        "weighted": ("mean over classes, weighted by their size", _mean(name, weighted=True)),
        "micro": ("of all classes pooled, which equals accuracy", _accuracy),
    }
    return [
        Metric(f"{kind}_{name}", f"{name.capitalize()}, {how}.", formula, _events, is_average=True)
        for kind, (how, formula) in kinds.items()
    ]


# fmt: off
MODEL_METRICS: dict[str, Metric[ModelSample]] = {metric.name: metric for metric in (
    Metric("accuracy", "Share of predictions that were right.", _accuracy, _events,
           lambda sample: wilson(sample.confusion.correct, sample.confusion.events)),
    Metric("balanced_accuracy", "Mean recall of the classes that occurred.",
           _mean("recall", weighted=False), _events),
    Metric("mcc", "Matthews correlation between predictions and labels.",
           lambda sample: sample.confusion.mcc(), _events, lowest=-1),
    Metric("kappa", "Cohen's kappa: agreement with the labels beyond chance.",
           lambda sample: sample.confusion.kappa(), _events, lowest=-1),
    *_averages("precision"), *_averages("recall"), *_averages("f1"),
)}
# fmt: on

METRICS: dict[str, Metric[ClassSample] | Metric[ModelSample]] = {**CLASS_METRICS, **MODEL_METRICS}
