"""Chooses whether a window's figures are those of its labeled cases, or the estimate.

It is the labeled cases, unless they misrepresent the predictions or are approximate. If there is no
estimate then, the rates are undefined; but labels that are only late still give those of a window,
which goes by the time of the label, unless its kinds of label are of unlike lengths of time.
A model with tags has one basis for all of them. Nothing else makes this choice.
"""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.summaries.confusion import CONFUSION
from monitor.figures.differences import about, coverage_text, difference_of
from monitor.figures.estimates.checks import ApproximateLabels
from monitor.figures.estimates.coverage import Coverage
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.reason import Reason, text_of
from monitor.figures.table import LabeledTable, MetricTable
from monitor.figures.window import WindowView
from monitor.stats.arrays import Floats, sums_at

_FAR_MORE, _NEARLY, _SURE_Z = 1.25, 0.03, 3

_Estimates = Mapping[str | None, EstimatedTable]  # by tag


class Basis(NamedTuple):
    """Says what a selection's figures, curves and threshold advice rest on, and why."""

    name: Literal["labeled", "weighted", "estimated"]
    difference: str | None = None  # a sentence on how the labels alone mislead
    reason: str | None = None  # why there is no estimate
    withheld: str | None = None  # why no threshold advice can be given
    # The labels mislead and there is no whole estimate: a rate is estimated, or else undefined.
    lacks_estimate: bool = False
    only_precision: bool = False  # what is unknown of one tag's misses casts doubt on all tags'
    is_approximate: bool = False  # it has labels that trusted ones correct, or would

    @property
    def is_estimated(self) -> bool:
        return self.name == "estimated"

    @property
    def has_labeled_rates(self) -> bool:
        return not (self.is_estimated or self.lacks_estimate)

    @property
    def mark(self) -> str:
        """The words beside the title of counts or curves; none if they simply have all cases."""
        return self.labeled_mark if self.name == "labeled" else self.name

    @property
    def rates_mark(self) -> str:
        return self.mark if self.has_labeled_rates else "estimated"

    @property
    def labeled_mark(self) -> str:
        """The same for figures that have no estimate, such as a trend or a feature's AUC."""
        is_partial = self.name == "labeled" and (self.reason or self.withheld)
        return "labeled only" if self.is_estimated or is_partial else ""

    def table(self, view: WindowView) -> MetricTable:
        if self.lacks_estimate:
            return (
                view.with_estimated_precision if self.only_precision else view.with_estimated_rates
            )
        return view.estimate if self.is_estimated and view.estimate else view.table


def choose_basis(
    views: Mapping[str | None, WindowView],
    segment: int,
    settings: ModelSettings,
    follows: Basis | None = None,
    explain: Callable[[Reason | None], str | None] = text_of,
) -> Basis:
    """`views` has the model's view under None, and the view of each of its tags.

    With `follows`, its rates are labeled or not as that one's are, so that they can be compared.
    """
    estimates = {t: v.estimate for t, v in views.items() if isinstance(v.estimate, EstimatedTable)}
    may_be_labeled = not follows or follows.has_labeled_rates
    if may_be_labeled and _weights_stand_for_all(views[None], estimates.get(None), settings):
        return Basis("weighted")
    reasons = (about(tag, explain(table.reason(segment))) for tag, table in estimates.items())
    differences = (
        difference_of(views[tag].table, table, segment, settings, tag)
        for tag, table in estimates.items()
        if tag or len(views) == 1
    )
    reason, difference = (next(filter(None, texts), None) for texts in (reasons, differences))
    uneven = _uneven_coverage(views[None], estimates, segment)
    missing = _why_no_estimate(views[None], segment) or reason
    is_corrected = any(table.is_corrected for table in estimates.values())
    is_in_doubt = any(table.is_in_doubt or table.tiers for table in estimates.values())
    is_off = bool(uneven or difference or is_corrected or is_in_doubt)
    is_approximate = is_corrected or _are_unchecked(views[None], settings)
    if follows:
        misleads = not follows.has_labeled_rates
    elif not (span := views[None].span):
        misleads = is_off or any(table.is_late for table in estimates.values())
        misleads |= bool(missing) and _are_partial(views, estimates, settings)
    elif missing:
        misleads = _are_partial(views, estimates, settings) or _are_unchecked(views[None], settings)
        misleads |= any(v.development and v.development().is_lopsided(span) for v in views.values())
    else:
        misleads = is_off
    if misleads and not missing:
        return Basis("estimated", difference, is_approximate=is_approximate)
    reason = missing if misleads else reason
    are_known = bool(estimates) and not any(of.is_unknown[segment, 0] for of in estimates.values())
    lacking = misleads, len(views) > 1 and not are_known, is_approximate
    if settings.fields.weight:
        return Basis("weighted", difference, reason, None, *lacking)
    withheld = uneven and missing and f"{coverage_text(uneven, settings)}, and {missing}"
    return Basis(
        "labeled", difference, reason, withheld or (reason if misleads else None), *lacking
    )


def _weights_stand_for_all(
    view: WindowView, estimate: EstimatedTable | None, settings: ModelSettings
) -> bool:
    """Whether the labels' weights, which an estimate ignores, make up for the unlabeled."""
    if not (estimate and settings.fields.weight) or settings.unlabeled or settings.trusted_labelers:
        return False
    if estimate.is_late and not (view.span and view.span.duration):
        return False  # unlike a sliding window, it has no older cases' labels in place of its own
    (labeled, unlabeled), (weights, squares) = estimate.weights, _weights_of_labels(view.table)
    made = labeled + unlabeled
    is_close = np.abs(weights - made) <= _NEARLY * made + _SURE_Z * np.sqrt(squares)
    return bool(is_close.all() and weights.sum() > _FAR_MORE * labeled.sum())


def _weights_of_labels(table: LabeledTable) -> tuple[Floats, Floats]:
    """By predicted class: their sum, and that of their squares."""
    cells, classes = table.summary(CONFUSION.name), table.classes
    weights, squares = (sums_at(cells.keys % classes, of, classes) for of in table.weights(cells))
    return weights, squares


def _why_no_estimate(view: WindowView, segment: int) -> str | None:
    if not view.estimate:
        return "a count window has no estimate; use a time window or `all`"
    if not view.estimate.column("predictions").array[segment]:
        return "no prediction was made in this window"
    return None


def _uneven_coverage(view: WindowView, estimates: _Estimates, segment: int) -> Coverage | None:
    coverages = [table.coverage(segment, tag) for tag, table in estimates.items()]
    if view.development and not view.estimate:
        coverages = [view.development().coverage]
    return next((coverage for coverage in coverages if coverage.is_uneven), None)


def _are_partial(
    views: Mapping[str | None, WindowView], estimates: _Estimates, settings: ModelSettings
) -> bool:
    """Whether some cases will never get a label, and no weights make up for them."""
    is_partial = any(v.development and v.development().is_partial for v in views.values())
    is_partial |= any(table.labeling.seems_blocked or table.tiers for table in estimates.values())
    is_partial = is_partial or any(map(_is_chosen_unevenly, views.values()))
    return is_partial and not settings.fields.weight


def _is_chosen_unevenly(view: WindowView) -> bool:
    """Whether labels have lately gone by the score, or by another model's predictions."""
    if not view.development:
        return False
    development, sampling = view.development(), view.sampling
    is_sampled = ~(development.labels_all | development.are_assumed)
    if not is_sampled.any() or (tiers := sampling.tiers(tuple(is_sampled), 8)) is None:
        return False
    return bool(tiers or sampling.has_self_reports() or sampling.decider())


def _are_unchecked(view: WindowView, settings: ModelSettings) -> bool:
    """Whether the window has approximate labels of a model that is judged by trusted ones."""
    is_audited = bool(view.development and view.development().is_audited)
    return is_audited and ApproximateLabels.of(view.table, settings).unchecked > 0
