"""Confusion counts by band of score, from which audits that depend on the score are corrected.

Bands are fixed, so that they cost little and need no range: each is a part of a doubling of the
score's distance from 0 or, from 0.5 up, from 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from monitor.counts.summaries.base import SummaryInput
from monitor.counts.summaries.confusion import ConfusionCounts
from monitor.counts.summaries.scores import input_name
from monitor.stats.arrays import Floats, Ints
from monitor.stats.cells import Cells

BANDS = 1025
NO_SCORE = 0
PARTS_IN_A_SEGMENT = 4
CONFIDENCE_INPUT = "confidence"

_LEVELS = 256  # 32 doublings in 8 parts, from 2**-16 up
_LOWEST_LEVEL = (127 - 16) * 8
_INFINITY = 255 * 8  # NaN lies above it


@dataclass(frozen=True)
class ScoreBands(ConfusionCounts):
    """A binary model's key is `cell * BANDS + band`.

    With more classes that band is of the predicted class's score or the confidence, on which audits
    depend. The key then ends in the band of the labeled class's score, which tells how misses rank.
    """

    class_ids: tuple[int, ...] = (1,)
    parts: int = 8  # of a doubling: 8, 4, 2 or 1
    name = "bands"

    @property
    def inputs(self) -> Sequence[str]:
        confidence = [CONFIDENCE_INPUT] * (len(self.class_ids) > 2)
        return [*map(input_name, self.class_ids), *confidence, *super().inputs]

    def keys_in_a_segment(self, classes: int) -> int:
        return classes**2 * (BANDS if len(self.class_ids) == 1 else BANDS**2)

    def summarize(self, rows: SummaryInput, segments: int) -> Cells:
        return Cells.of(self._keys(rows), rows.sign, self.weighting.sums(rows))

    def _keys(self, rows: SummaryInput) -> Ints:
        columns = [rows.values[input_name(class_id)] for class_id in self.class_ids]
        if len(columns) == 1:
            keys = rows.keys * BANDS
            keys += band_of(columns[0], self.parts)
        else:
            predicted, labeled = np.array(columns)[
                [rows.predicted, rows.label], np.arange(len(rows.keys))
            ]
            if len(columns) > 2:
                predicted = np.where(np.isnan(predicted), rows.values[CONFIDENCE_INPUT], predicted)
            keys = (rows.keys * BANDS + band_of(predicted, self.parts)) * BANDS + band_of(
                labeled, 1
            )
        return keys


def split_keys(keys: Ints, is_binary: bool) -> tuple[Ints, Ints, Ints]:
    """The cell, the band, and the band of the labeled class's score."""
    rest, last = np.divmod(keys, BANDS)
    return (rest, last, last) if is_binary else (*np.divmod(rest, BANDS), last)


def band_of(scores: Floats, parts: int = 8) -> Ints:
    """In the order of the scores.

    >>> band_of(np.array([np.nan, -3, 0, 0.01, 0.3, 0.31, 0.5, 0.99, 1, 700])).tolist()
    [0, 116, 257, 331, 370, 370, 648, 694, 769, 971]
    """
    upper, distance = scores >= 0.5, np.empty(len(scores), np.float32)
    with np.errstate(over="ignore"):
        np.subtract(scores, upper, out=distance, dtype=float, casting="same_kind")
    bits = distance.view(np.uint32)
    bits >>= 20
    bits += bits + upper
    return _bands_by_bits(parts).take(bits)


@cache
def _bands_by_bits(parts: int) -> Ints:
    """By the first 12 bits of the distance as a float, and one for whether it is that from 1."""
    first, upper = np.divmod(np.arange(1 << 13), 2)
    is_negative, size = np.divmod(first, 1 << 11)
    level = np.clip(size - _LOWEST_LEVEL, 0, _LEVELS - 1) & -(8 // parts)
    bands = (level ^ -is_negative) + _LEVELS + 1 + upper * 2 * _LEVELS
    return np.where(size > _INFINITY, NO_SCORE, bands).astype(np.int32)


def coarsened(bands: Ints, parts: int) -> Ints:
    """Bands of 8 parts as `band_of` gives them with fewer.

    >>> scores = np.array([np.nan, -3.3, 0.01, 0.33, 0.93])
    >>> (coarsened(band_of(scores), 4) == band_of(scores, 4)).all().item()
    True
    """
    is_mirrored, spare = (bands - 1) // _LEVELS % 2 == 0, 8 // parts - 1
    rounded = np.where(is_mirrored, (bands - 1) | spare, (bands - 1) & ~spare) + 1
    return np.where(bands == NO_SCORE, bands, rounded)
