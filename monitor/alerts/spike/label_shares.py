"""Whether flagged and passed cases get labels at unlike rates, which bends the rates of a rule."""

from dataclasses import replace
from typing import Literal

import numpy as np

from monitor.alerts.spike.labels import ClassLabels
from monitor.alerts.spike.usual import period_for
from monitor.counts.triangle import LAGS
from monitor.times import DAY

Side = Literal["flagged", "passed"]

_PERIODS = 28  # that are compared
_HAVE_COME = 0.9  # of a side's labels, by the age from which periods are compared
_CLEAR_RATIO, _CLEAR_Z = 1.25, 4


def better_labeled(labels: ClassLabels, time: int, since: int) -> Side | None:
    """The side that clearly gets more of its labels. One whose labels are only slower is not worse.

    `since` is when the model began.
    """
    if labels.passed_are_negative or not labels.has_unlabeled:
        return None
    period = min(period_for(time - since, LAGS), DAY)
    made, labeled = np.split(replace(labels, is_late=True).by_side(time, period), 2)
    by_lag = labeled.sum(axis=1).cumsum(axis=1)
    waited = int((by_lag >= _HAVE_COME * by_lag[:, -1:]).argmax(axis=1).max())
    ages = np.flatnonzero(made.any(axis=(0, 2)))
    ages = ages[ages >= waited][:_PERIODS]
    made, labeled = made[:, ages].sum(axis=(1, 2)), labeled[:, ages].sum(axis=(1, 2))
    if not (made > 0).all():
        return None
    shares, common = (labeled / made).clip(0, 1), np.clip(labeled.sum() / made.sum(), 0, 1)
    error = np.sqrt(common * (1 - common) * (1 / made).sum())
    if shares.max() <= max(_CLEAR_RATIO * shares.min(), shares.min() + _CLEAR_Z * error):
        return None
    return "flagged" if shares[0] > shares[1] else "passed"
