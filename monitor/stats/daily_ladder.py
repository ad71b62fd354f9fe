"""The chain ladder by the day, for labels that take days and may follow the working week.

Each step from one age to the next is learned from the latest days that reached it, and adjusted
for the weekday on which it is reported. The ladder is also run as of each past day. How far those
forecasts were from the labels that then came says how far to trust today's.

Each day has 10 labels at once and 30 on the next day:

>>> counts = np.tile([10, 30], (28, 1))
>>> counts[-1, 1] = 0  # those of the last whole day are still to come
>>> DailyLadder(counts).shares(np.array([26, 27, 28]), 27).round(2).tolist()
[1.0, 0.25, 0.0]

References:
    Mantel and Haenszel (1959). Statistical aspects of the analysis of data from retrospective
    studies of disease. Journal of the National Cancer Institute 22(4), 719-748.
    R's `baselinenowcast` also takes its intervals from its own past errors.
"""

from functools import lru_cache

import numpy as np

from monitor.stats.arrays import Floats, Ints, sums_at
from monitor.stats.chain_ladder import ENOUGH_LABELS

_WEEK = 7
_RECENT_DAYS = 3 * _WEEK  # a step rests on these, and on more until it has enough labels
_PAST_DAYS = 26 * _WEEK  # from which the weekdays and the past errors are learned
_HALF_LIFE = 4 * _WEEK  # of the weight of a past error
_AGE_GROUPS = np.array([2, 3, 5, 9])  # where each begins; its ages share their weekday factors
_TINY = 1e-9


def daily_ladder(counts: Ints | Floats) -> "DailyLadder":
    """Whole days seldom change, so the ladder is kept for as long as its counts stay the same."""
    return _of_bytes(counts.clip(0).astype(np.float32).tobytes(), len(counts))


@lru_cache(maxsize=256)
def _of_bytes(counts: bytes, days: int) -> "DailyLadder":
    return DailyLadder(np.frombuffer(counts, np.float32).reshape(days, -1).astype(float))


class DailyLadder:
    """It learns from labels by the day of their prediction (rows) and their delay in days.

    Days are numbered by their row, and `counts` has the labels up to the end of the last one.
    """

    def __init__(self, counts: Ints | Floats) -> None:
        days, ages = counts.shape
        self._ages, age = ages, np.arange(ages)
        so_far = counts.cumsum(axis=1, dtype=float)
        # From here on, a row is the day of the report.
        made = np.arange(days)[:, None] - age
        new, total = (
            np.where(made >= 0, table[made.clip(0), age], 0) for table in (counts, so_far)
        )
        past = np.arange(max(days - _PAST_DAYS, min(_RECENT_DAYS, days - 1)), days)
        steps = _recent_steps(new, total)[past]
        factors, self.dispersion = _weekday_factors(new[past], total[past], past % _WEEK)
        steps = steps[:, None, :]
        odds = steps * factors[(np.arange(_WEEK)[:, None] + age) % _WEEK, age]
        kept = (1 - steps) / np.maximum(1 - steps + odds, _TINY)
        # By past day, weekday of the prediction, and age.
        shares = np.ones_like(kept)
        shares[..., :-1] = np.cumprod(kept[..., :0:-1], axis=2)[..., ::-1]
        self._shares = shares[-1].copy()
        # By past day and the age on it: of the labels that have come by now, which had by then.
        made, rows = made[past], np.arange(len(past))[:, None]
        age_now = np.minimum(days - 1 - made, ages - 1)
        then, by_now = (shares[rows, made % _WEEK, at] for at in (age, age_now))
        labels, share = so_far[made.clip(0), -1] * (made >= 0), then / np.maximum(by_now, _TINY)
        due = labels * share
        self._record = np.array([total[past], due, due * (1 - share), labels], np.float32)
        self._record[:, ~new[past].any(axis=1)] = 0  # a feed that has stopped is known to have

    def shares(self, days: Ints, until: int) -> Floats:
        """Of the labels of these days, how much is due by the end of the day `until`."""
        ages = until - days
        return np.where(ages < 0, 0, self._shares[days % _WEEK, ages.clip(0, self._ages - 1)])

    def past_error(self, held: Floats) -> float:
        """The relative variance that past shares had beyond sampling, for labels all still to come.

        `held` is, by age, the part of that day's predictions that is in the window. Each day is
        judged against its own later labels, so a change of their rate is no error of the ladder.
        """
        held = held[: self._ages]
        record = self._record[..., : len(held)] @ held
        is_known = (record[1] >= 1) & (record[3] > record[1] * 1.01)
        if is_known.sum() < _WEEK:
            return 0.0
        seen, due, variance, labels = record[:, is_known]
        to_come = 1 - due / labels
        errors = np.log((seen + 0.5) / (due + 0.5)) / to_come
        sampling = (variance + 0.5) / ((due + 0.5) * to_come) ** 2
        recency = 0.5 ** (np.flatnonzero(is_known[::-1])[::-1] / _HALF_LIFE)
        excess = float(np.median(sampling))
        for _ in range(3):
            weights = recency / (sampling + excess) ** 2
            excess = max(float(np.average(errors**2 - sampling, weights=weights)), 0)
        return excess


def _recent_steps(new: Floats, total: Floats) -> Floats:
    """As of each day and for each age: the share of the labels so far that came at that age."""
    news, totals = (np.vstack([0 * table[0], table.cumsum(axis=0)]) for table in (new, total))
    lengths = np.maximum((totals[-1] - totals < ENOUGH_LABELS).sum(axis=0), _RECENT_DAYS)
    starts = np.maximum(np.arange(1, len(news))[:, None] - lengths, 0)
    new, total = (sums[1:] - np.take_along_axis(sums, starts, 0) for sums in (news, totals))
    steps = new / np.maximum(total, 1)
    return np.asarray(np.where(total > 0, steps, steps[-1]))  # an age not yet reached is as now


def _weekday_factors(new: Floats, total: Floats, weekdays: Ints) -> tuple[Floats, float]:
    """Odds ratios of a step, by weekday and age; and how much more than chance days still differ.

    Each is drawn toward 1, the more so the less the weekdays differ beyond that.
    """
    step = new.sum(axis=0) / np.maximum(total.sum(axis=0), 1)
    group = _AGE_GROUPS.searchsorted(np.arange(len(step)), "right")
    factors, dispersions = np.ones((_WEEK, len(step))), [1.0]
    for number in np.unique(group[1:]):
        ages = np.flatnonzero(group == number)
        ages = ages[ages > 0]
        came = (new[:, ages] * (1 - step[ages])).sum(axis=1)
        due = ((total - new)[:, ages] * step[ages]).sum(axis=1)
        came_on, due_on = (sums_at(weekdays, values, _WEEK) for values in (came, due))
        if len(weekdays) < 2 * _WEEK or due_on.sum() < 1:
            continue
        fitted = due * (came_on / np.maximum(due_on, _TINY))[weekdays]
        noise = max(((came - fitted) ** 2).sum() / max(fitted.sum(), 1), 1)
        spread = ((came_on - due_on) ** 2 - noise * due_on).sum() / (due_on**2).sum()
        prior = noise / max(spread, _TINY)
        factors[:, ages] = ((came_on + prior) / (due_on + prior))[:, None]
        dispersions.append(noise)
    return factors, float(np.mean(dispersions[1:] or dispersions))
