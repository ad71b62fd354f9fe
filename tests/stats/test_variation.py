"""How often daily rates are taken to vary by more than chance."""

import numpy as np
import pytest

from monitor.stats.label_ages import AgeTable
from monitor.stats.variation import Variation, angle, rate_at


@pytest.mark.long
@pytest.mark.parametrize(("spread", "least", "most"), [(0, 0, 0.008), (0.1, 0.8, 1)])
def test_a_month_seems_clustered_only_if_its_days_differ(spread, least, most):
    random, found = np.random.default_rng(0), []
    for _ in range(1000):
        cases, counts = random.poisson(100, 30), np.zeros((2, 130, 1))
        misses = random.binomial(cases, rate_at(angle(0.24) + spread * random.normal(size=30)))
        counts[:, :30, 0] = cases - misses, misses
        past = AgeTable(counts, np.ones(130, bool)).past_rises(skipped=7)
        found.append(Variation.learned(past, 100 / 50_000, 0.04**2).is_clustered)
    assert least <= np.mean(found) <= most
