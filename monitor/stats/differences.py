"""Tests the difference between two models' metrics, in a way that holds however often one looks.

A p-value holds for one look. The evidence is a normal mixture martingale: if the two are equal, the
chance that it ever reaches 1 / alpha is at most alpha. For cases that only one model got right
that is exact; for precision, AUC and unpaired rates it rests on the normal approximation.

Of 500 positives, the champion alone caught 10 and the challenger alone 40:

>>> counts = np.array([[[50.0, 40], [10, 400]]])
>>> found = paired_rate(counts, counts)
>>> found.difference.item(), round(found.p_value.item(), 6), found.verdicts(0.02).item()
(0.06, 2.4e-05, 1)

References:
    McNemar (1947). Psychometrika 12(2), 153-157.
    Agresti and Min (2005). Statistics in Medicine 24(5), 729-740, for its interval.
    Newcombe (1998). Statistics in Medicine 17(8), 873-890, for that of unpaired rates.
    Robbins (1970). Statistical methods related to the law of the iterated logarithm. Annals of
    Mathematical Statistics 41(5), 1397-1409.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc, ndtr, rel_entr

from monitor.stats.arrays import Floats, Ints
from monitor.stats.intervals import Z_95, wilson

ALPHA = 0.02  # for one metric, of cases that only grow in number

# The evidence is keenest at some ten times so many cases.
_OF_DISAGREEMENTS, _OF_CASES, _OF_A_SEGMENT = 20, 100, 20
_FEWEST_CASES = 20  # for the normal approximation


@dataclass(frozen=True)
class Difference:
    """Holds one metric of two models, and the evidence that they differ, for each segment.

    Arrays have NaN where the metric is undefined.
    """

    champion: Floats
    challenger: Floats
    difference: Floats  # challenger minus champion
    bounds: tuple[Floats, Floats]
    z: Floats
    p_value: Floats
    size: Floats  # the cases that `z` rests on
    prior_size: float
    only_right: tuple[Floats, Floats] | None = None  # the champion, and the challenger

    def in_segments(self) -> "Difference":
        """Gives the evidence that suits a segment, which has fewer cases than a model."""
        return replace(self, prior_size=min(self.prior_size, _OF_A_SEGMENT))

    def discounted(self, evenness: float) -> "Difference":
        """Without the evidence that comes of one side's cases having only that share of labels."""
        bias = (1 - evenness) / (1 + evenness) * np.sqrt(self.size)
        return replace(self, z=np.sign(self.z) * np.maximum(np.abs(self.z) - bias, 0))

    def replaced_by(self, other: "Difference") -> "Difference":
        """It keeps its segments, and its counts of the cases that only one side got right."""
        figures = other.champion, other.challenger, other.difference, *other.bounds
        one, two, gain, low, high, z, p_value, size, _ = np.broadcast_arrays(
            *figures, other.z, other.p_value, other.size, self.z
        )
        return Difference(
            one, two, gain, (low, high), z, p_value, size, self.prior_size, self.only_right
        )

    def verdicts(self, alpha: float) -> Ints:
        """1 if the challenger is better, -1 if it is worse, and 0 while undecided."""
        return np.where(self._log_evidence(1.0) >= -np.log(alpha), np.sign(self.z), 0).astype(int)

    def growth_needed(self, alpha: float, segment: int) -> float | None:
        """How many times the present cases would decide it, if the difference stays as it is."""
        factors: Floats = np.geomspace(1.05, 1e6, 300)
        is_enough = self._log_evidence(factors[:, None])[:, segment] >= -np.log(alpha)
        return float(factors[is_enough.argmax()]) if is_enough.any() else None

    def _log_evidence(self, growth: Floats | float) -> Floats:
        size = growth * self.size
        with np.errstate(invalid="ignore"):
            share = size / (size + self.prior_size)
            found = (growth * self.z**2 * share + np.log1p(-share)) / 2
        return np.where((size >= _FEWEST_CASES) | (self.only_right is not None), found, 0)


_NONE = np.array([np.nan])
UNDEFINED = Difference(_NONE, _NONE, _NONE, (_NONE, _NONE), _NONE, _NONE, np.zeros(1), _OF_CASES)


def paired_rate(weights: Floats, squares: Floats) -> Difference:
    """Both are by segment, by whether the champion was right, and by whether the challenger was."""
    total, lost, won = weights.sum(axis=(1, 2)), weights[:, 1, 0], weights[:, 0, 1]
    apart = squares[:, 1, 0] + squares[:, 0, 1]
    with np.errstate(invalid="ignore", divide="ignore"):
        scale = np.where(apart > 0, apart / (lost + won), squares.sum(axis=(1, 2)) / total)
        fewer, more = np.minimum(lost, won) / scale, np.maximum(lost, won) / scale
        p_value = np.where(more == 0, 1, np.minimum(2 * betainc(more, fewer + 1, 0.5), 1))
        padded = total + 2 * scale
        centre = (won - lost) / padded
        error = np.sqrt(scale * (lost + won + scale - padded * centre**2)) / padded
        return Difference(
            *(weights[:, 1].sum(axis=1) / total, weights[:, :, 1].sum(axis=1) / total),
            (won - lost) / total,
            _bounds(centre, error),
            np.where(apart > 0, (won - lost) / np.sqrt(apart), 0 / total),
            p_value,
            fewer + more,
            _OF_DISAGREEMENTS,
            (lost, won),
        )


def paired_precision(weights: Floats, squares: Floats) -> Difference:
    """Both are by segment, label, the champion's flag and the challenger's. The delta method."""
    label, *flags = np.indices((2, 2, 2))
    rates, influences = [], []
    with np.errstate(invalid="ignore", divide="ignore"):
        for flag in flags:
            flagged = (weights * flag).sum(axis=(1, 2, 3), keepdims=True)
            rates.append((weights * flag * label).sum(axis=(1, 2, 3), keepdims=True) / flagged)
            influences.append(flag * (label - rates[-1]) / flagged)
        variance = (squares * (influences[1] - influences[0]) ** 2).sum(axis=(1, 2, 3))
        apart, apart_squares = (
            (e * (flags[0] != flags[1])).sum(axis=(1, 2, 3)) for e in (weights, squares)
        )
        size = np.nan_to_num(apart**2 / apart_squares)
    variance[(variance == 0) & (size > 0)] = np.nan  # too few cases, not a sure result
    return normal(rates[0].ravel(), rates[1].ravel(), variance, size, _OF_DISAGREEMENTS)


def unpaired_rate(
    champion: tuple[Floats, Floats], challenger: tuple[Floats, Floats], excess: float = 0
) -> Difference:
    """Each is a rate and its cases. `excess` is a variance beyond sampling, on the arcsine scale.

    The test is by the likelihood ratio, which holds for a few cases at a rate near 0 or 1, where
    the score test finds far too much. The interval is Newcombe's.
    """
    rates, sizes = np.array([champion[0], challenger[0]]), np.array([champion[1], challenger[1]])
    gain, more = rates[1] - rates[0], variance_of_rate(rates.mean(axis=0), excess)
    with np.errstate(invalid="ignore", divide="ignore"):
        pooled = (rates * sizes).sum(axis=0) / sizes.sum(axis=0)
        deviance = 2 * (sizes * (rel_entr(rates, pooled) + rel_entr(1 - rates, 1 - pooled))).sum(0)
        z = np.sign(gain) / np.sqrt(1 / deviance.clip(0) + np.where(more > 0, more / gain**2, 0))
        bounds = difference_bounds(rates, *wilson(rates * sizes, sizes), more)
    return Difference(
        *(rates[0], rates[1], gain, bounds, z), 2 * ndtr(-abs(z)), sizes.min(0), _OF_CASES
    )


def difference_bounds(
    rates: Floats, lows: Floats, highs: Floats, variance: Floats | float = 0
) -> tuple[Floats, Floats]:
    """Gives Newcombe's 95% interval of the second rate minus the first, from their own intervals.

    His example of 48 in 80 and 56 in 70:

    >>> hits, cases = np.array([48, 56]), np.array([80, 70])
    >>> np.round(difference_bounds(hits / cases, *wilson(hits, cases)), 4).tolist()
    [0.0524, 0.3339]
    """
    down, up, more = (rates - lows) ** 2, (highs - rates) ** 2, Z_95**2 * variance
    gain = rates[1] - rates[0]
    low, high = gain - np.sqrt(down[1] + up[0] + more), gain + np.sqrt(up[1] + down[0] + more)
    return low.clip(-1, 1), high.clip(-1, 1)


def variance_of_rate(rate: Floats, on_arcsine_scale: float) -> Floats:
    return 4 * rate * (1 - rate) * on_arcsine_scale


def normal(
    champion: Floats, challenger: Floats, variance: Floats, size: Floats, prior: float = _OF_CASES
) -> Difference:
    difference, error = challenger - champion, np.sqrt(variance)
    with np.errstate(invalid="ignore", divide="ignore"):
        z = np.where(error == 0, np.where(difference == 0, 0, np.nan), difference / error)
    bounds = _bounds(difference, error)
    return Difference(champion, challenger, difference, bounds, z, 2 * ndtr(-abs(z)), size, prior)


def _bounds(centre: Floats, error: Floats) -> tuple[Floats, Floats]:
    return (centre - Z_95 * error).clip(-1, 1), (centre + Z_95 * error).clip(-1, 1)
