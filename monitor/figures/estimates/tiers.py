"""Divides scores into tiers, where a whole model's labels clearly reach some far more often.

A review of the doubtful cases beside a thin audit gives two. The labels of one tier never stand for
the cases of another, however few a segment or a day has of its own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.counts.summaries.bands import BANDS, coarsened
from monitor.figures.estimates.cohort import OTHER_TAGS
from monitor.stats.arrays import Bools, Floats, Ints, sums_at
from monitor.stats.imputation import TIER, Counts
from monitor.stats.label_tiers import tier_numbers

_MANY_LABELS = 30


@dataclass(frozen=True)
class Tiers:
    """Gives the tier of each predicted class and band."""

    number: Ints

    def __bool__(self) -> bool:
        """Whether any class has more than one."""
        return bool(self.number[:, -1].any())

    @classmethod
    def none(cls, classes: int) -> Self:
        return cls(np.broadcast_to(0, (classes, BANDS)))

    @classmethod
    def of(cls, counts: list[Counts], is_sampled: Bools, is_binary: bool, parts: int) -> Self:
        """`counts` are the labeled and the unlabeled. Bands have so many `parts` in a doubling."""

        def by_band(of: Counts) -> Floats:
            rows = of.rows * (is_sampled[of.group] & (of.band < OTHER_TAGS))
            # Classes are reviewed below one confidence, and each alone may have too few labels.
            places = of.group * is_binary * BANDS + coarsened(of.band % TIER, parts)
            return sums_at(places, rows, (1 + is_binary) * BANDS).reshape(-1, BANDS)

        seen, left = map(by_band, counts)
        return cls(np.array([*map(tier_numbers, seen, seen + left)]) * is_sampled[:, None])

    def added_to(self, counts: Counts) -> Counts:
        if not self:
            return counts
        number = self.number[counts.group % len(self.number), counts.band % TIER]
        return counts._replace(band=counts.band + TIER * number * (counts.band < OTHER_TAGS))

    def are_unchecked(self, labeled: Counts, unlabeled: Counts) -> Bools:
        """Which unlabeled rows have no label like them: none in their tier, if there are tiers.

        Otherwise they lie beyond the lowest or the highest of many labels.
        """
        group = unlabeled.group
        size = int(np.append(labeled.group, group).max(initial=0)) + 1
        lowest, highest = np.full(size, np.inf), np.full(size, -np.inf)
        by_score = labeled.where(labeled.band < OTHER_TAGS)
        np.minimum.at(lowest, by_score.group, by_score.band)
        np.maximum.at(highest, by_score.group, by_score.band)
        band = unlabeled.band % TIER
        is_beyond = (band < lowest[group]) | (band > highest[group])
        is_beyond &= sums_at(by_score.group, by_score.rows, size)[group] >= _MANY_LABELS
        own, checked = (of.group * (BANDS + 1) + of.band // TIER for of in (unlabeled, labeled))
        has_tiers = self.number[group % len(self.number), -1] > 0
        return np.where(has_tiers, ~np.isin(own, checked), is_beyond)
