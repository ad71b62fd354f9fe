"""Divides ordered bands into tiers, where some clearly get labels far more often."""

import numpy as np
from scipy.special import rel_entr

from monitor.stats.arrays import Floats, Ints

FAR_MORE = 3  # times as often

_CLEAR_G, _FURTHER_G = 14, 8  # for the first cut, and for those beside it


def tier_numbers(labels: Floats, cases: Floats) -> Ints:
    """Gives each band the number of its tier.

    >>> tier_numbers(np.array([4, 0, 6, 90, 100.0]), np.array([100, 0, 100, 100, 100.0])).tolist()
    [0, 0, 0, 1, 1]
    """
    is_cut, (bands,) = np.zeros(len(cases), bool), cases.nonzero()
    is_cut[bands[_cuts(labels[bands], cases[bands], _CLEAR_G)]] = True
    return is_cut.cumsum()


def _cuts(seen: Floats, made: Floats, least: float) -> list[int]:
    """Gives the first place of each further tier, by binary segmentation."""
    if len(made) < 2:
        return []
    labels, cases = (
        np.array([of.cumsum()[:-1], of.sum() - of.cumsum()[:-1]]) for of in (seen, made)
    )
    shares, mean = labels / cases, seen.sum() / made.sum()
    g = 2 * (cases * (rel_entr(shares, mean) + rel_entr(1 - shares, 1 - mean))).sum(axis=0)
    g *= shares.max(axis=0) > FAR_MORE * shares.min(axis=0)
    if g[at := int(g.argmax())] < least:
        return []
    below = _cuts(seen[: at + 1], made[: at + 1], _FURTHER_G)
    above = _cuts(seen[at + 1 :], made[at + 1 :], _FURTHER_G)
    return [*below, *(at + 1 + cut for cut in (0, *above))]
