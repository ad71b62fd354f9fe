"""Samples a model's latest labels, so that models which get the same labels sample the same ones.

A label's key is its day, and then a hash of its id, class and minute. The highest keys are kept,
so neither batches nor the order of rows change the sample.
"""

from dataclasses import dataclass, field

import numpy as np

from monitor.config.models import ModelSettings
from monitor.counts.summaries.bands import band_of
from monitor.events.columns.blobs import Blobs
from monitor.events.columns.table import Table
from monitor.events.outcomes import Outcomes
from monitor.events.scores import deciding_scores
from monitor.stats.arrays import Bools, Ints
from monitor.times import DAY, MINUTE

_SIZE = 4096
_HASH_BITS = 40
_NEWEST, _FEWEST_COMPARED, _MOST = 32, 8, 0.75
_FEW = 0.05


def _no_rows() -> Ints:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class LabelSample(Table):
    """Its rows are in the order of their keys."""

    key: Ints = field(default_factory=_no_rows)
    label: Ints = field(default_factory=_no_rows)
    predicted: Ints = field(default_factory=_no_rows)
    band: Ints = field(default_factory=_no_rows)
    predicted_at: Ints = field(default_factory=_no_rows)

    def __len__(self) -> int:
        return len(self.key)

    def with_more(self, outcomes: Outcomes, settings: ModelSettings) -> "LabelSample":
        if not outcomes.ids.count():
            return self
        hashes = Blobs.of_text(outcomes.ids.fill_null("")).hashes()
        hashes = (hashes >> 64 - _HASH_BITS).view(np.int64)
        keys = hashes ^ (outcomes.time % DAY // MINUTE << 16 | outcomes.label)
        keys |= outcomes.time // DAY << _HASH_BITS
        is_taken = outcomes.labeled & (outcomes.sign > 0) & (hashes != 0)  # 0 is that of no id
        if len(self) == _SIZE:
            is_taken &= keys >= self.key[0]
        if not len(rows := np.flatnonzero(is_taken)):
            return self
        rows = rows[_highest(keys[rows])]
        predicted = outcomes.predicted[rows]
        bands = band_of(deciding_scores(outcomes.values, outcomes.predicted, settings, rows))
        columns = keys[rows], outcomes.label[rows], predicted, bands, outcomes.predicted_at[rows]
        both = LabelSample.joined(
            [self, LabelSample(*columns)] if self else [LabelSample(*columns)]
        )
        return both[_highest(both.key)]

    @property
    def has_repeats(self) -> bool:
        """Whether labels often count twice, as they do for two versions that score one case."""
        return int((np.diff(self.key) == 0).sum()) > max(_FEWEST_COMPARED, _FEW * len(self))

    def places_of(self, keys: Ints) -> tuple[Ints, Bools]:
        """Gives the row of each key, and whether it is here at all. It must have rows."""
        rows = self.key.searchsorted(keys).clip(max=len(self) - 1)
        return rows, self.key[rows] == keys

    def has_most_of(self, other: "LabelSample") -> bool:
        """Whether most of the other model's newest labels went to this one too."""
        if not self:
            return False
        keys = other.key[-_NEWEST:]
        keys = keys[keys >= self.key[0]]
        return len(keys) >= _FEWEST_COMPARED and self.places_of(keys)[1].sum() >= _MOST * len(keys)


def _highest(keys: Ints) -> Ints:
    """Gives the places of those that are kept, in the order of the keys and then of arrival."""
    lowest = np.partition(keys, -min(_SIZE, len(keys)))[-min(_SIZE, len(keys))]
    (places,) = (keys >= lowest).nonzero()
    return np.asarray(places[np.argsort(keys[places], kind="stable")][-_SIZE:])
