"""Finds another model whose predictions decide which of a model's cases get a label.

A shadow scores cases of its champion, and reviews follow the champion's flags, or those of both.
The labels then depend on more than the model's own predictions, so they cannot stand for its
unlabeled cases. It is judged on recent history.
"""

from collections.abc import Callable, Mapping

from monitor.config.models import VERSION
from monitor.counts.calendar import Period
from monitor.counts.label_sample import LabelSample
from monitor.figures.estimates.coverage import Coverage
from monitor.figures.estimates.development import Development
from monitor.figures.estimates.reasons import SHADOW_VERSION, chosen_by
from monitor.figures.estimates.recent_labels import RecentLabels
from monitor.figures.reason import Reason
from monitor.stats.arrays import rows_by_value

_FEWEST_LABELS = 100
_MORE_EVEN = 1.05
_OVERSTATED, _SURE_Z = 1.1, 3


def decider_of(
    model: RecentLabels,
    others: Mapping[str, RecentLabels],
    development: Callable[[], Development],
    knows_shadow: bool,
) -> Reason | None:
    """Gives the reason why the model's labels are no sample, if there is such a one."""
    # Of two versions that came together under unlike names, either may be the shadow.
    may_have_shadow = VERSION in model.settings.segments and not knows_shadow
    if may_have_shadow and model.sample.has_repeats and model.coverage(model.since).is_uneven:
        return SHADOW_VERSION
    only_negatives = bool(model.settings.unlabeled or development().has_reported_positives.any())
    names = (name for name in others if _decides(others[name], model, only_negatives))
    return next(map(chosen_by, names), None)


def _decides(other: RecentLabels, model: RecentLabels, only_negatives: bool) -> bool:
    """With `only_negatives`, positives report themselves, so theirs tell nothing of reviews."""
    since = max(other.since, model.since)
    theirs, own = other.coverage(since), model.coverage(since)
    if theirs.is_uneven and _evenness(own) > _MORE_EVEN * _evenness(theirs):
        return True
    return _overstates(model, other, only_negatives)


def _evenness(coverage: Coverage) -> float:
    return min(coverage.labeled_ratios, default=1) / max([*coverage.labeled_ratios, 1e-9])


def _overstates(model: RecentLabels, other: RecentLabels, only_negatives: bool) -> bool:
    """Whether the model's labels stand for too many of the cases that the other gets labels for.

    If a label depends only on the model's score, the other's chance over its own averages 1.
    """
    lowest = max(model.sample.key[0], other.sample.key[0])
    samples = [
        sample.where((sample.key >= lowest) & ~(only_negatives & (sample.label > 0)))
        for sample in (model.sample, other.sample)
    ]
    span = _span_of_all_classes(samples[0])
    periods = [
        [period for period in of.periods.all if period.overlaps(span)] for of in (model, other)
    ]
    if not all(periods):
        return False
    since, until = max(of[0].since for of in periods), min(of[-1].until for of in periods)
    own, theirs = (s.where((s.predicted_at >= since) & (s.predicted_at < until)) for s in samples)
    if min(len(own), len(theirs)) < _FEWEST_LABELS:
        return False
    places, is_shared = theirs.places_of(own.key)
    ratios = other.chances(theirs, periods[1], True)[places] / model.chances(own, periods[0], False)
    if len(ratios := ratios[is_shared]) < _FEWEST_LABELS:
        return False
    return bool(ratios.mean() > max(_OVERSTATED, 1 + _SURE_Z * ratios.std() / len(ratios) ** 0.5))


def _span_of_all_classes(sample: LabelSample) -> Period:
    """Gives the time in which each common class has predictions. Some get their labels later."""
    times = [
        sample.predicted_at[rows]
        for _, rows in rows_by_value(sample.predicted)
        if len(rows) >= _FEWEST_LABELS
    ]
    since = max((int(of_class.min()) for of_class in times), default=0)
    return Period(
        since, max(min((int(of_class.max()) + 1 for of_class in times), default=0), since)
    )
