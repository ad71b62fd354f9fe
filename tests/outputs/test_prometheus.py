import json
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.exposition import choose_encoder, generate_latest

from monitor.outputs.prometheus.collector import Exporter
from monitor.outputs.prometheus.segments import SampleBlock, SegmentFamily
from monitor.outputs.prometheus.text import TextWriter
from monitor.outputs.status import status_json, status_of
from tests.support.processes import Scrape
from tests.support.stepped import FN, FP, TN, TP, Stepped

AWKWARD = [
    'a"b',
    "a\\",
    "a\nb",
    "a\\nb",
    "a\rb",
    ',segment="',
    "} 0.0",
    "# EOF",
    "日本\u2028🙂",
    "NaN",
]
FORMATS = [
    "",
    "text/plain;version=1.0.0;escaping=allow-utf-8",
    "application/openmetrics-text",
    "application/openmetrics-text;version=1.0.0;escaping=dots",
]


def as_collector(families):
    return SimpleNamespace(collect=lambda: families)


def scraped(monitor, max_series, exporter=None):
    snapshot, exporter = monitor.durable.snapshot(), exporter or Exporter()
    text = exporter.text(snapshot, max_series, generate_latest, CollectorRegistry())
    return Scrape(b"".join(text).decode())


def segments_in(scrape, model):
    samples = (s for s in scrape.samples if s.name.startswith("classifier_segment_"))
    return {s.labels["segment"] for s in samples if s.labels["model"] == model}


@pytest.fixture(scope="module")
def awkward():
    classes, random = AWKWARD[:3], np.random.default_rng(1)
    models = {AWKWARD[5]: {"classes": classes}, "binary": {"fields": {"weight": "w"}, "beta": 2}}
    monitor = Stepped(json.dumps({"segments": ["g", 'h"'], "windows": ["1h"], "models": models}))
    for model, labels in (AWKWARD[5], classes), ("binary", [0, 1]):
        events = [
            {"id": n, "g": AWKWARD[n % 10], 'h"': n % 2, "w": 1.5**n / 1e3}
            | {"score": n % 3 / 2 if model == "binary" else random.random(3).tolist()}
            for n in range(60)
        ]
        for rows, shift in (60, 0), (10, 1):  # the second time as corrections
            events += [
                {"id": n, "label": labels[(n // 7 + shift) % len(labels)]} for n in range(rows)
            ]
        for part in events[:60], events[60:120], events[120:]:
            assert monitor.send(*(event | {"model": model} for event in part)).rejected == 0
    return monitor.durable.snapshot()


@pytest.mark.parametrize("accept", FORMATS)
def test_the_text_is_the_librarys_byte_for_byte(awkward, accept):
    encode, registry = choose_encoder(accept)[0], CollectorRegistry()
    Gauge("own", "Of the process.", registry=registry)
    families = [*Exporter().families(awkward, 10**6), *registry.collect()]
    assert {"classifier_segment_retracted_outcomes", "classifier_segment_macro_f1"} < {
        family.name for family in families
    }
    text = b"".join(Exporter().text(awkward, 10**6, encode, registry))
    assert text == encode(as_collector(families))


@pytest.mark.parametrize("accept", FORMATS)
def test_every_float_is_written_as_the_library_does(accept):
    random = np.random.default_rng(2)
    edges = [0, -0.0, 5e-324, 1e-5, 1e-4, 999_999, 1e6, 1234567.5, 1e15, 1e16, 1e21, 1.8e300]
    anywhere = random.integers(2**63 - 2**52, size=300).view(float)
    usual = random.random(600) * 10.0 ** random.integers(-7, 18, 600)
    values = np.array([*edges, np.inf, np.nan, *anywhere, *usual, *usual.round()])
    names = [f"{AWKWARD[number % 10]}{number}" for number in range(len(values))]
    labels = [{"field": "g", "window": "1h"}, {"field": "g"}]
    block, encode = (
        SampleBlock(labels, names, np.array([values, -values])),
        choose_encoder(accept)[0],
    )
    text = b"".join(TextWriter(encode).segment_family(SegmentFamily("mcc", iter([block]))))
    family = SegmentFamily("mcc", iter([block])).with_samples()
    assert len(family.samples) == 2 * (len(values) - 1)
    assert text + encode(as_collector([])) == encode(as_collector([family]))


def test_the_status_in_pieces_is_the_status(awkward):
    assert json.loads(b"".join(status_json(awkward, {}))) == status_of(awkward)


def with_ten_segments(config="{segments: [g], windows: [5, 1h]}"):
    """In model `a` the later segments miss more, and in the far better `b` the earlier ones."""
    monitor = Stepped(config)
    for model, caught in ("a", lambda g: 20 - g), ("b", lambda g: 200 + 50 * g):
        events = [
            event | {"g": f"s{g}", "model": model}
            for g in range(10)
            for event in [FN] * 20 + [TP] * caught(g) + [FP, TN, FN]
        ]
        monitor.send(*events)
    return monitor


def test_past_the_limit_come_all_whole_models_and_the_worst_segments_of_each(caplog):
    monitor, exporter = with_ten_segments(), Exporter()
    full = scraped(monitor, 10**6)
    assert full.value("classifier_omitted_segments") == 0
    assert scraped(monitor, len(full.samples)).text == full.text

    limit = len(full.samples) - 14 * (2 * 17 + 4)
    limited, _ = (scraped(monitor, limit, exporter) for _ in range(2))
    assert len(limited.samples) == limit
    assert segments_in(limited, "a") == {"s7", "s8", "s9"}
    assert segments_in(limited, "b") == {"s0", "s1", "s2"}
    assert limited.value("classifier_omitted_segments") == 14
    assert caplog.text.count("leaves out 14 segments") == 1
    lines, all_lines = (set(scrape.text.splitlines()) for scrape in (limited, full))
    assert lines - all_lines == {"classifier_omitted_segments 14.0"}
    whole = {line for line in all_lines if "segment" not in line and "#" not in line}
    assert whole < set(scraped(monitor, 1).text.splitlines())


def test_a_segment_with_an_alert_is_exported_before_worse_ones():
    rule = "{name: High, metric: recall, window: 1h, above: 0.965, per: g}"
    monitor = with_ten_segments(f"{{segments: [g], windows: [1h], alerts: [{rule}]}}")
    limited = scraped(monitor, len(scraped(monitor, 1).samples) + 4 * (17 + 4))
    assert segments_in(limited, "b") == {"s8", "s9", "s0"}
    assert segments_in(limited, "a") == {"s9"}
    assert len(limited.values("classifier_alert_firing")) == 20
