from functools import partial

import numpy as np
import pytest

from monitor.config.loading import config_of, load_config
from monitor.counts.capacity import capacity_of
from monitor.counts.memory import memory_of
from tests.support.processes import run
from tests.support.stepped import Stepped


@pytest.mark.parametrize(
    "settings",
    ["beta: 2, features: [x]", "classes: [0, 1, 2], windows: [1h, 100, all]"],
)
def test_a_scrape_comes_close_to_the_series_and_never_passes_them(settings):
    rule = "{name: Low, metric: recall, window: 1h, below: 1, per: g}"
    monitor = Stepped(
        f"{{{settings}, models: {{m: {{}}}}, segments: [g], max_segments: 3, alerts: [{rule}]}}"
    )
    classes, random = 3 if "classes" in settings else 2, np.random.default_rng(1)
    scores = random.random((400, 3) if classes == 3 else 400).tolist()
    monitor.send(*({"id": n, "g": n % 5, "x": n, "score": s} for n, s in enumerate(scores)))
    for labels in 400, 20:  # the second time as corrections
        monitor.send(*({"id": n, "label": int(random.integers(classes))} for n in range(labels)))
    monitor.wait(1)
    own = [s for s in monitor.scrape().samples if "model" in s.labels]
    assert 0.95 < len(own) / capacity_of(monitor.durable.config).series <= 1


def test_check_prints_the_series_and_the_memory(tmp_path):
    (config := tmp_path / "monitor.yaml").write_text("{segments: [region], windows: [1h, 24h]}")
    printed = run("check", config).stdout
    capacity = capacity_of(config_of({"segments": ["region"], "windows": ["1h", "24h"]}))
    assert f"{capacity.series:,}" in printed
    assert "100 models" in printed
    assert "`max_series`" in printed
    assert f"{memory_of(load_config(config), 1, 1000) / 1e6:.0f} MB" in printed


def test_the_memory_allows_for_segments_by_version():
    def memory(**settings):
        return memory_of(config_of(settings), 1, 30_000)

    with_versions = memory(segments=["region"], fields={"version": "build"})
    without = partial(memory, fields={"version": "none"})
    assert with_versions == without(segments=["region", "device"]) > without(segments=["region"])
    assert memory(segments=["region"]) == with_versions
