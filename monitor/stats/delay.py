"""How long a spike test takes to see a rise, found by running it on seeded random cases."""

import numpy as np

from monitor.stats.baseline import Baseline
from monitor.stats.spike import Blocks, SpikeTest

_RUNS = 200
_MISSES_IN_A_BLOCK = 0.2  # rare misses are drawn in blocks, so that any rate costs the same
_HEALTHY_MISSES = 40  # before the rise, which does not find the test at rest
_MISSES_IN_A_ROUND = 100
_MOST_ROUNDS = 50


def mean_delay(
    tested: float, healthy: float, raised: float, credit: float, step: float = 0
) -> float | None:
    """Mean cases from the rise to the alarm; None if it may well not come.

    `credit` is for each case, and `step` the mean number of cases that are judged together.
    """
    random = np.random.default_rng(0)
    size = max(step, _MISSES_IN_A_BLOCK // raised, 1)

    def draw(misses: float, rate: float, rise_at: float) -> Blocks:
        """Enough blocks for so many misses. The rate rises after `rise_at` of the cases."""
        ends = np.round(np.arange(misses // (rate * size) + 3) * size)
        cases, before = np.diff(ends), np.diff(np.minimum(ends, rise_at))
        missed = random.binomial(before.astype(int), healthy)
        missed += random.binomial((cases - before).astype(int), raised)
        counts = np.array([cases, missed], np.float64)
        return Blocks(counts, counts[0] * credit, ends[1:].astype(np.int64))

    total, runs = 0.0, 0
    for _ in range(_RUNS):
        test = SpikeTest(Baseline(tested))
        test.read(draw(_HEALTHY_MISSES, healthy, np.inf))
        if test.firing:
            continue
        rise_at = int(random.uniform(0, size))
        total, runs = total - rise_at, runs + 1
        for _ in range(_MOST_ROUNDS):
            blocks = draw(_MISSES_IN_A_ROUND, raised, rise_at)
            total, rise_at = total + int(blocks.moments[test.read(blocks) - 1]), 0
            if test.firing:
                break
        else:
            return None
    return total / runs if runs else None
