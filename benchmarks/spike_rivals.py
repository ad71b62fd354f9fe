"""What a spike rule is compared with. Each gives the numbers of the cases that raise an alarm."""

import numpy as np
from river.drift import ADWIN

WINDOW = 1000


def told_cusum(baseline, raised, healthy, budget):
    """A CUSUM that knows the new rate, with its limit set on `healthy` to spend the budget."""

    def statistic(missed):
        steps = np.log([(1 - raised) / (1 - baseline), raised / baseline])
        walk = np.cumsum(steps[missed.astype(np.int8)])
        return walk - np.minimum(np.minimum.accumulate(walk), 0)

    values = statistic(healthy)
    peaks = np.maximum.reduceat(values, np.flatnonzero(values == 0))  # one for each excursion
    limit = np.sort(peaks)[-len(healthy) // budget - 1] + 1e-6
    return lambda missed: np.flatnonzero(statistic(missed) > limit) + 1


def window_threshold(healthy, budget):
    """The lowest limit on the misses among the last 1,000 cases that keeps the budget.

    Crossings less than a window apart count as one alarm, which is kind to it.
    """

    def counts(missed):
        sums = np.cumsum(missed, dtype=np.int32)
        return sums[WINDOW:] - sums[:-WINDOW]

    def alarms(counted, limit):
        over = np.flatnonzero(counted > limit) + WINDOW + 1
        return over[np.diff(over, prepend=-WINDOW) > WINDOW]

    usual = counts(healthy)
    limits = range(round(usual.mean()), WINDOW)
    limit = next(each for each in limits if len(alarms(usual, each)) <= len(healthy) / budget)
    return lambda missed: alarms(counts(missed), limit)


def adwin(missed):
    """With river's defaults: it has no setting for a budget."""
    detector, alarms = ADWIN(), []
    for number, miss in enumerate(missed.tolist(), 1):
        detector.update(miss)
        if detector.drift_detected:
            alarms.append(number)
    return alarms
