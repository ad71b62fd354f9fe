"""Notices errors that report themselves beside an audit, and so are no sample of the other cases.

Two signs must meet, just beyond a score at which the labels thin out. Errors grow likelier there,
though the scores are surer. And errors alone bring more labels than all cases do at the surest
scores, which an audit would not, however confidently wrong the model is.
"""

from collections.abc import Callable

import numpy as np

from monitor.counts.summaries.bands import BANDS, NO_SCORE
from monitor.figures.estimates.cohort import OTHER_TAGS
from monitor.figures.estimates.development import Development
from monitor.figures.estimates.recent_labels import RecentLabels
from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.imputation import Counts, in_cells
from monitor.stats.intervals import wilson
from monitor.times import NEVER

_LABELS = 20 * 3 ** np.arange(6)[:, None]  # on each side of a score, in the ranges that are tried
_SURE_Z, _LIKELIER, _SPARSER = 3, 2, 1.5


def errors_report_themselves(recent: RecentLabels, development: Callable[[], Development]) -> bool:
    """In a binary model the errors are the positives, and a lower score is a surer one."""
    if not (counts := recent.strata):
        return False
    both, is_binary = Counts.joined(counts), not recent.settings.classes
    predictions = sums_at(both.group, both.rows, len(recent.settings.class_names))
    shares = development().shares(predictions, NEVER).share
    labeled, unlabeled = (of.where((of.band != NO_SCORE) & (of.band < OTHER_TAGS)) for of in counts)
    is_error = labeled.label > 0 if is_binary else labeled.label != labeled.group
    eventual = labeled.rows / np.maximum(in_cells(shares, labeled.group, labeled.label), 1e-6)

    def up_to(of: Counts, rows: Floats | Ints) -> Floats:
        """From the surest score on."""
        by_band = sums_at(of.band, rows, BANDS)
        return np.append(0, (by_band if is_binary else by_band[::-1]).cumsum())

    seen = up_to(labeled, labeled.rows)
    made = seen + up_to(unlabeled, unlabeled.rows)
    all_due, errors = (up_to(labeled, eventual * rows) for rows in (True, is_error))
    (at,) = np.diff(seen).nonzero()
    first = (seen.searchsorted(seen[at] - _LABELS, "right") - 1).clip(0)
    last = seen.searchsorted(seen[at] + _LABELS).clip(max=BANDS)
    # By side, range and score. The surer side comes first.
    labels, cases, due, errors = (
        np.array([of[at] - of[first], of[last] - of[at]]) for of in (seen, made, all_due, errors)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = wilson((errors / due).clip(0, 1) * labels, labels, _SURE_Z)
        is_likelier = low[0] * (1 - high[1]) > _LIKELIER * high[1] * (1 - low[0])
        reported, _ = wilson(errors[0] / due[0] * labels[0], cases[0], _SURE_Z)
        _, audited = wilson(np.minimum(all_due[first], made[first]), made[first], _SURE_Z)
    is_sparser = due[1] * cases[0] > _SPARSER * due[0] * cases[1]
    return bool((is_likelier & is_sparser & (reported > audited)).any())
