"""The disk that a year of history takes, and the time to answer a range of it."""

import time

import numpy as np
import polars as pl

from benchmarks.rig import scratch
from benchmarks.spike import table
from monitor.config.schema import SourceSettings
from monitor.inputs.mapping import mapping_of
from monitor.inputs.reader import Reader
from monitor.inputs.sources.base import Delivery
from monitor.outputs.status import status_json
from tests.support.stepped import Stepped

DAYS, A_DAY, BATCHES = 365, 50_000, 4


def a_year(folder, segments):
    monitor = Stepped("{clock: event, segments: [region], alerts: []}", folder)
    mapping = mapping_of(monitor.durable.config, SourceSettings(format="jsonl"))
    random, rows = np.random.default_rng(0), A_DAY // BATCHES
    for _ in range(DAYS * BATCHES):
        times = monitor.seconds + np.sort(random.random(rows)) * 86400 / BATCHES
        score, region = random.beta(1, 4, rows), random.integers(segments, size=rows)
        events = {"timestamp": times, "score": score, "region": region}
        text = pl.DataFrame(events | {"label": random.random(rows) < score}).write_ndjson()
        monitor.wait(86400 / BATCHES)
        monitor.deliver(Delivery("year", Reader(mapping).feed(text.encode(), final=True)))
    return monitor


def seconds_to_answer(monitor, **query):
    began = time.perf_counter()
    size = sum(map(len, status_json(monitor.durable.history(query)(), {})))
    assert size > 1000
    return time.perf_counter() - began


def main():
    rows = []
    for segments in (10, 1000):
        with scratch() as folder:
            monitor = a_year(folder, segments)
            events = monitor.status(since="366d")["models"]["default"]["windows"]["range"]["events"]
            assert events == DAYS * A_DAY
            seconds = np.median([seconds_to_answer(monitor, since="360d") for _ in range(3)])
            rows.append([segments, f"{monitor.store.history.size / 1e6:,.0f}", f"{seconds:.2f}"])
    table(f"A year of {A_DAY:,} a day", ["Segments", "MB", "Seconds for a year's status"], rows)
