"""Counts a model's cases by stratum, and guesses how often each stratum's prediction is right."""

import numpy as np
from scipy.special import expit, ndtri

from monitor.config.models import ModelSettings
from monitor.counts.summaries.bands import BANDS, NO_SCORE, PARTS_IN_A_SEGMENT, band_of
from monitor.events.batch import ABSENT
from monitor.join.listing import KnownCases
from monitor.stats.allocation import Strata
from monitor.stats.arrays import Bools, Floats, Ints, rows_by_value, sums_at
from monitor.stats.cells import Cells

_RIGHT_WITHOUT_A_SCORE = 0.7
# The log-odds of a positive at the threshold, and their rise with the normal quantile of a score's
# rank, in a good model of a rare event. Such a model's scores are often far above its chances, and
# an audit that believed them would be no better than an even one.
_BY_RANK = -1, 3
_SUREST = 1e-4
_FEWEST_OF_EACH = 5  # right and wrong labels; with fewer, those may be the only kind that comes
_WEIGHT_OF_SCORES = 20  # in labels, for each predicted class


class Census:
    """The estimate allows only for a choice by the predicted class and the score's band."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings, self.has_repeated_ids = settings, False
        self._cells = Cells.sum([])

    def keys_of(self, cases: KnownCases) -> Ints:
        """A choice by one tag would bias the others' estimates, so tags have one stratum."""
        if self.settings.tags:
            return np.zeros(len(cases), np.int64)
        return cases.predicted * BANDS + band_of(cases.score, PARTS_IN_A_SEGMENT)

    def add(self, cases: KnownCases) -> None:
        sums = {
            "labeled": (cases.label != ABSENT) * 1.0,
            "right": (cases.label == cases.predicted) * 1.0,
            "score": np.nan_to_num(cases.score).clip(-100, 100),
        }
        added = Cells.of(self.keys_of(cases), np.ones(len(cases), np.int8), sums)
        self._cells = Cells.sum([self._cells, added])
        self.has_repeated_ids |= bool(cases.needs_time.any())

    @property
    def keys(self) -> Ints:
        return self._cells.keys

    def strata(self, doubts_scores: bool = False) -> Strata:
        settings, cases = self.settings, self._cells.counts.astype(float)
        labeled, right = self._cells.sums["labeled"], self._cells.sums["right"]
        predicted, classes = self.keys // BANDS, len(settings.class_names)
        chance = self._by_scores(predicted, cases, doubts_scores)
        is_sample = np.zeros(len(cases), bool)
        for class_id, rows in rows_by_value(predicted):
            hits, seen = right[rows], labeled[rows]
            is_sample[rows] = min(hits.sum(), (seen - hits).sum()) >= _FEWEST_OF_EACH
            is_sample[rows] &= not settings.assumes_negative(class_id)
            if is_sample[rows].all():
                rises = bool(settings.classes or class_id)
                chance[rows] = _calibrated(chance[rows], cases[rows], hits, seen, rises)
        reported = [1] if settings.tags else list(settings.reported_classes.values())
        chance = chance.clip(_SUREST, 1 - _SUREST)
        return Strata(
            predicted, cases, labeled * is_sample, cases - labeled, chance, classes, reported
        )

    def _by_scores(self, predicted: Ints, cases: Floats, doubts_scores: bool) -> Floats:
        score, has_score = self._cells.sums["score"] / cases, self.keys % BANDS != NO_SCORE
        are_chances: Bools = (score >= 0) & (score <= 1)
        if self.settings.classes:
            return np.where(has_score & are_chances.all(), score, _RIGHT_WITHOUT_A_SCORE)
        if not are_chances.all():
            score = expit(score - self.settings.threshold_of(self.settings.class_names[1]))
        passed, flagged = sums_at(predicted, cases, 2) + 1
        if doubts_scores:
            below = (cases.cumsum() - cases / 2) / cases.sum()
            rank = ndtri(below) - ndtri(passed / (passed + flagged))
            score = np.minimum(score, expit(_BY_RANK[0] + _BY_RANK[1] * rank))
        # Without scores, there are taken to be as many misses as false flags.
        missed = min((1 - _RIGHT_WITHOUT_A_SCORE) * flagged / passed, 1 - _RIGHT_WITHOUT_A_SCORE)
        score = np.where(has_score, score, np.where(predicted, _RIGHT_WITHOUT_A_SCORE, missed))
        return np.where(predicted, score, 1 - score)


def _calibrated(
    guess: Floats, cases: Floats, right: Floats, labeled: Floats, rises: bool
) -> Floats:
    """Gives the chance of being right in each stratum of one predicted class, by rising score."""
    from scipy.optimize import isotonic_regression  # slow to import

    prior = _WEIGHT_OF_SCORES * cases / cases.sum()
    shares = (right + prior * guess) / (labeled + prior)
    return np.asarray(isotonic_regression(shares, weights=labeled + prior, increasing=rises).x)
