"""Notices errors that report themselves beside an audit, and so are no sample of the other cases.

Two signs must meet, just beyond a score at which the labels thin out. Errors grow likelier there,
though the scores are surer. And more cases get a label there than at the surest scores, which an
even audit would not give, however confidently wrong the model is.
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
_SURE_Z, _LIKELIER, _SPARSER = 2.5, 2, 1.5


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
    due, errors = (up_to(labeled, eventual * rows) for rows in (True, is_error))

    def share(of: Floats, among: Floats, rows: Floats, *ends: Ints) -> tuple[Floats, Floats]:
        """Its bounds between those two places, where it rests on so many `rows`."""
        hits, cases, size = (sums[ends[1]] - sums[ends[0]] for sums in (of, among, rows))
        with np.errstate(divide="ignore", invalid="ignore"):
            return wilson((hits / cases).clip(0, 1) * size, size, _SURE_Z)

    (at,) = np.diff(seen).nonzero()
    first, middle = (
        (seen.searchsorted(seen[at] - labels, "right") - 1).clip(0)
        for labels in (_LABELS, _LABELS // 2)
    )
    last = seen.searchsorted(seen[at] + _LABELS).clip(max=BANDS)
    surer, other = share(errors, due, seen, first, at)[0], share(errors, due, seen, at, last)[1]
    is_likelier = surer * (1 - other) > _LIKELIER * other * (1 - surer)
    # The half next to that score is left out, since a review may reach into its bands.
    low, high = share(due, made, made, first, middle)
    surest = np.minimum(seen.searchsorted(_LABELS), first)
    is_between = low > share(due, made, made, 0 * first, surest)[1]
    is_between &= _SPARSER * high < share(due, made, made, at, last)[0]
    return bool((is_likelier & is_between).any())
