"""Confidence intervals.

>>> [round(bound, 4) for bound in wilson(24, 32)]
[0.5789, 0.8675]
"""

import math

Interval = tuple[float, float]

Z_95 = 1.959963984540054


def wilson(hits: float, cases: float, z: float = Z_95) -> Interval:
    middle = (hits + z * z / 2) / (cases + z * z)
    half = z * math.sqrt(hits * (cases - hits) / cases + z * z / 4) / (cases + z * z)
    return (0.0 if hits == 0 else middle - half, 1.0 if hits == cases else middle + half)


def delong(auc: float, variance: float) -> Interval | None:
    """None with fewer than two cases of a class, which give no variance."""
    if math.isnan(variance):
        return None
    half = Z_95 * math.sqrt(variance)
    return max(auc - half, 0.0), min(auc + half, 1.0)
