"""What is computed here as arrays equals what river and SciPy compute."""

import numpy as np
import pytest
from scipy.stats import hypergeom

from monitor.stats.contrasts import against_the_rest
from monitor.stats.metrics.declarations import CLASS_METRICS, MODEL_METRICS
from tests.support.stepped import Stepped


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_segment_has_the_rates_that_river_gives_a_model_of_its_cases(classes, weighted):
    chance, sizes = np.random.default_rng(0), [1, 1, 2, 3, 5, 200]
    settings = (
        f"classes: {list(range(classes))}, " * (classes > 2) + "fields: {weight: w}, " * weighted
    )
    monitor = Stepped(f"{{{settings}beta: 2, windows: [all], segments: [g], alerts: []}}")
    for number, size in enumerate(sizes):
        events = [
            {"label": label, "prediction": predicted, "w": chance.random()}
            for label, predicted in chance.integers(classes, size=(size, 2)).tolist()
        ]
        monitor.send(*(event | {"g": number} for event in events))
        monitor.send(*(event | {"model": f"alone {number}"} for event in events))
    models = monitor.status()["models"]

    def rates(figures):
        of_classes = [
            of_class[name]
            for of_class in figures["classes"].values()
            for name, metric in CLASS_METRICS.items()
            if metric.river
        ]
        return of_classes + [figures[name] for name, m in MODEL_METRICS.items() if m.river]

    segments = models["default"]["windows"]["all"]["segments"]["g"]
    assert len(segments) == len(sizes) and None in rates(segments["0"])
    for name, segment in segments.items():
        assert rates(segment) == pytest.approx(rates(models[f"alone {name}"]["windows"]["all"]))


@pytest.mark.parametrize("rate", [0.001, 0.3, 0.99])
@pytest.mark.parametrize("most_cases", [30, 3000, 10**7])
def test_fishers_p_values_are_scipys(most_cases, rate):
    chance = np.random.default_rng(0)
    cases = chance.integers(1, most_cases, 60)
    hits = chance.binomial(cases, rate)
    hits[0] = cases[0] // 2 + 1
    found = against_the_rest(hits.astype(float), cases.astype(float), tests=1)
    null, tested = hypergeom(cases.sum(), hits.sum(), cases), found < 1
    expected = 2 * np.minimum(null.cdf(hits), null.sf(hits - 1))
    assert tested.any() and (expected[~tested] > 0.05).all()
    assert found[tested] == pytest.approx(expected[tested], rel=1e-4, abs=1e-300)
