"""Counts predictions between the reference's quantiles, and gives their gaps from the reference.

An input is a class's score or a feature. It has a signed gap at each of 19 quantiles, and one more
in a share: that of the class among the predictions, or the missing share of the feature. Arrays
are by input, segment and point, after any leading axes. NaN is unknown.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, ndtri

from monitor.alerts.drift.rows import NewPredictions
from monitor.figures.predictions import Predictions
from monitor.stats.arrays import Bools, Floats, Ints, run_starts
from monitor.stats.drift import QUANTILES, Distributions, chance_distance
from monitor.stats.variation import angle

DISTANCE, FACTOR = 0.08, 1.5  # the default limits, of the scores and of the odds of a class
# A class's share goes by its odds, so that a rare one counts as much as a common one. This puts
# them on the scale of the other gaps, so that one limit serves both.
DISTANCE_PER_LOG_ODDS = DISTANCE / math.log(FACTOR)

# The last axis of counts has the weight up to each quantile, and then these sums.
_QUANTILES = len(QUANTILES)
_WITH_VALUE, _WEIGHT, _IN_SHARE, _SQUARES, _ROWS = range(_QUANTILES, _QUANTILES + 5)
_FEWEST_IN_A_REFERENCE = 100
_CLOSE = 0.04
_WIDEST_BIN = 0.25  # of an hour's predictions, that may be spread like the reference's


class StepCounts(NamedTuple):
    """The counts of the predictions that were made in one step and came in the same or a later."""

    came_by: Ints  # the end of a step; in order
    made: Ints  # the start of one
    counts: Floats

    def up_to(self, time: int) -> "StepCounts":
        end = self.came_by.searchsorted(time, "right")
        return StepCounts(self.came_by[:end], self.made[:end], self.counts[:end])


def rows_of(counts: Floats) -> Floats:
    return counts[..., 0, :, _ROWS]


def shares_of(counts: Floats) -> Floats:
    """At each point. Unlike gaps, they do not depend on the number of predictions."""
    with np.errstate(invalid="ignore", divide="ignore"):
        found = counts[..., : _QUANTILES + 1] / counts[..., _WITH_VALUE, None]
        found[..., -1] = counts[..., _IN_SHARE] / counts[..., _WEIGHT]
    return np.asarray(found)


def _size(counts: Floats) -> Floats:
    """With weights, the effective sample size."""
    return counts[..., _WEIGHT] ** 2 / np.maximum(counts[..., _SQUARES], 1e-300)


@dataclass(frozen=True)
class ReferenceBins:
    """The reference's quantiles, and its own share at each point."""

    class_ids: Sequence[int]
    distributions: Sequence[Distributions]  # by input
    edges: Floats
    shares: Floats  # a class's own is in log odds
    size: Floats  # by segment
    is_known: Bools  # by segment

    @classmethod
    def of(cls, usual: Predictions, class_ids: Sequence[int], features: dict[str, int]) -> Self:
        """Each feature comes with the class under which its histograms are kept."""
        inputs = [(c, None) for c in class_ids] + [(c, name) for name, c in features.items()]
        found = [Distributions(usual.histograms(*key), usual.segments) for key in inputs]
        edges = np.array([distribution.quantiles() for distribution in found])
        rates, rows, size = usual.by_class
        last = [_log_odds(rates[:, class_id], size) for class_id in class_ids]
        last += [usual.missing(name).shares[:, 1] for name in features]
        shares = np.dstack([_shares_up_to(found, edges), np.array(last)])
        is_known = rows >= _FEWEST_IN_A_REFERENCE
        shares[:, ~is_known] = np.nan
        return cls(class_ids, found, edges, shares, size, is_known)

    def knows(self, segments: Ints) -> Bools:
        return np.append(self.is_known, False).take(segments, mode="clip")

    @property
    def no_counts(self) -> StepCounts:
        none = np.zeros(0, np.int64)
        return StepCounts(none, none, np.zeros((0, *self.edges.shape[:2], _ROWS + 1)))

    def count(self, rows: NewPredictions, step: int, longest: int) -> StepCounts:
        """Without those that have no reference, or that are older than the `longest` span."""
        came, ages = rows.arrived // step, longest // step + 1
        age = came - rows.made // step
        if not (is_kept := self.knows(rows.segment) & (age < ages)).all():
            rows, came, age = rows[is_kept], came[is_kept], age[is_kept]
        if age.any():
            keys, group = np.unique(came * ages + age, return_inverse=True)
        else:  # they are in order already
            starts = run_starts(came)
            keys = came[starts] * ages
            group = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(came)))
        came, age = np.divmod(keys, ages)
        return StepCounts((came + 1) * step, (came - age) * step, self._sums(rows, group, len(age)))

    def _sums(self, rows: NewPredictions, group: Ints, groups: int) -> Floats:
        inputs, segments, _ = self.edges.shape
        cell, counts = (
            group * segments + rows.segment,
            np.zeros((groups, inputs, segments, _ROWS + 1)),
        )
        weight = None if (rows.weight == 1).all() else rows.weight

        def sums(weights: Floats | None, bins: Any = 0, width: int = 1) -> Floats:
            found: Any = np.bincount(cell * width + bins, weights, groups * segments * width)
            return np.asarray(found.reshape(groups, segments, width))

        for at, edges in enumerate(self.edges):
            values = np.ascontiguousarray(rows.values[:, at])
            bins = np.isnan(values).view(np.uint8) * np.uint8(_WEIGHT)
            for edge in edges.T:
                bins += values > (edge.take(rows.segment) if segments > 1 else edge)
            counts[:, at, :, :_IN_SHARE] = sums(weight, bins, _IN_SHARE).cumsum(axis=2)
            in_share = counts[:, at, :, _WEIGHT] - counts[:, at, :, _WITH_VALUE]
            if at < len(self.class_ids):
                in_share = sums(weight, rows.predicted == self.class_ids[at], 2)[..., 1]
            counts[:, at, :, _IN_SHARE] = in_share
        counts[..., _ROWS:] = number = sums(None)[:, None]
        counts[..., _SQUARES:_ROWS] = number if weight is None else sums(weight**2)[:, None]
        return counts

    def gaps(self, counts: Floats) -> Floats:
        classes, found = slice(len(self.class_ids)), shares_of(counts)
        found[:, classes, :, -1] = _log_odds(found[:, classes, :, -1], _size(counts[:, classes]))
        found -= self.shares
        return found.astype(np.float32)

    def by_chance(self, counts: Floats, alpha: Any) -> Floats:
        """The gap at a quantile that so many predictions pass with about that chance."""
        with_value = counts[..., _WITH_VALUE] / np.maximum(counts[..., _WEIGHT], 1e-300)
        return chance_distance(_size(counts) * with_value, self.size, alpha)

    def moves(self, counts: Floats, gaps: Floats, alpha: float) -> Floats:
        """By feature and segment: its largest gap that is beyond chance, or else 0."""
        by_chance = np.repeat(self.by_chance(counts, alpha)[..., None], _QUANTILES + 1, axis=-1)
        by_chance[..., -1] = chance_distance(_size(counts), self.size, alpha)
        found: Floats = np.where(np.abs(gaps) > by_chance, np.abs(gaps), 0).max(axis=-1)
        return found[len(self.class_ids) :]

    def fits(self, counts: Floats) -> bool:
        """Whether predictions with these counts are much like the reference."""
        gaps = np.abs(self.gaps(counts[None])[0])
        return not (gaps > _CLOSE + self.by_chance(counts, 0.01)[..., None]).any()

    def rates(self, gaps: Floats) -> Floats:
        """The shares of the classes at which they have these gaps."""
        return np.asarray(
            expit((gaps + self.shares[: len(self.class_ids), :, -1]) / DISTANCE_PER_LOG_ODDS)
        )

    @cached_property
    def rarer_shares(self) -> Floats:
        """By class and segment: its share in the reference, or that of the others if it is less."""
        rates = self.rates(np.zeros(1))
        return np.asarray(np.minimum(rates, 1 - rates))

    def times_chance(self, counts: Floats, gaps: Floats, usual: Floats, alpha: Any) -> Floats:
        """How far the classes' shares are from those of the `usual` gaps, over chance."""
        apart = np.abs(angle(self.rates(gaps)) - angle(self.rates(usual)))
        with np.errstate(divide="ignore"):
            error = np.sqrt(1 / _size(counts) + 1 / self.size) / 2
        return np.asarray(apart / error / -ndtri(alpha / 2))

    def renumbered(self, ids: Ints) -> Self:
        shares = renumbered(self.shares, ids, np.nan, axis=1)
        edges, size = renumbered(self.edges, ids, np.nan, axis=1), renumbered(self.size, ids, 0)
        is_known = renumbered(self.is_known, ids, False)
        return replace(self, edges=edges, shares=shares, size=size, is_known=is_known)


class Rebinning:
    """Carries counts and gaps over to a new reference.

    Between two old quantiles, values are taken to be spread as those of the new reference are.
    """

    def __init__(self, old: ReferenceBins, new: ReferenceBins) -> None:
        self._ids = np.arange(len(new.size))
        self._old, self._new = old.renumbered(self._ids), new
        edges = self._old.edges
        self._below = (edges[..., None, :] < new.edges[..., None]).sum(axis=-1)
        low, high = self._neighbours(_shares_up_to(new.distributions, edges), 1)
        with np.errstate(invalid="ignore", divide="ignore"):
            self._way = np.nan_to_num((new.shares[..., :-1] - low) / (high - low), nan=1).clip(0, 1)

    def _neighbours(self, values: Floats, total: Any) -> tuple[Floats, Floats]:
        none = np.zeros_like(values[..., :1])
        values = np.concatenate([none, values, none + total], axis=-1)
        below = np.broadcast_to(self._below, (*values.shape[:-1], _QUANTILES))
        return np.take_along_axis(values, below, -1), np.take_along_axis(values, below + 1, -1)

    def counts(self, counts: Floats) -> Floats:
        found: Floats = renumbered(counts, self._ids, 0, axis=-2) * self._new.is_known[:, None]
        low, high = self._neighbours(found[..., :_QUANTILES], found[..., _WITH_VALUE, None])
        found[..., :_QUANTILES] = low + self._way * (high - low)
        return found

    def gaps(self, gaps: Floats) -> Floats:
        """By hour, the lowest and the highest. Where a bin held much, they allow for any spread."""
        shares: Floats = renumbered(gaps, self._ids, np.nan, axis=-2) + self._old.shares
        low, high = self._neighbours(shares[..., :-1], 1)
        is_guess = (self._way < 1) & (high - low > _WIDEST_BIN)
        way = np.where(is_guess, np.arange(2).reshape(2, 1, 1, 1), self._way)
        shares[..., :-1] = low + way * (high - low)
        return (shares - self._new.shares).astype(gaps.dtype)


def renumbered(values: Any, ids: Ints, fill: Any, axis: int = -1) -> Any:
    """With a new id for each segment along that axis, or -1 to drop it."""
    values = np.moveaxis(values, axis, 0)
    (kept,) = (ids[: len(values)] >= 0).nonzero()
    found = np.full((ids.max(initial=-1) + 1, *values.shape[1:]), fill, values.dtype)
    found[ids[kept]] = values[kept]
    return np.ascontiguousarray(np.moveaxis(found, 0, axis))


def _log_odds(share: Floats, size: Floats) -> Floats:
    return np.asarray(logit((share * size + 0.5) / (size + 1)) * DISTANCE_PER_LOG_ODDS)


def _shares_up_to(distributions: Sequence[Distributions], edges: Floats) -> Floats:
    return np.array([d.share_up_to(at) for d, at in zip(distributions, edges, strict=True)])
