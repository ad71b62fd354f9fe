"""How long a scrape takes, and how soon an event shows, while events pour in."""

import itertools
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.rig import fresh_monitor, medians, scratch, show
from benchmarks.traffic import as_lines, known_counts, labeled_events, shown_counts
from tests.support.processes import eventually

_BLOCK = 10_000


@contextmanager
def _at_half_load(segments):
    """A monitor whose file grows at half the rate that it has just been seen to manage.

    Gives the monitor, that rate, and when each block was written. Counts are checked at the end.
    """
    events, written, stop = labeled_events(2_000_000, segments), [], threading.Event()
    blocks = [(as_lines(block), known_counts(block)) for block in events.iter_slices(_BLOCK)]
    expected = known_counts(events)
    with scratch() as folder, fresh_monitor() as monitor:
        events.write_ndjson(folder / "first.jsonl")
        rate = len(events) / monitor.follow(folder / "first.jsonl") / 2

        def write():
            began = time.perf_counter()
            with (monitor.folder / "live.jsonl").open("wb", buffering=0) as file:
                for lines, counts in itertools.cycle(blocks):
                    if stop.wait(began + len(written) * _BLOCK / rate - time.perf_counter()):
                        return
                    written.append(time.perf_counter())
                    file.write(lines)
                    expected[:] += counts

        (writer := threading.Thread(target=write)).start()
        try:
            yield SimpleNamespace(monitor=monitor, rate=rate, written=written, before=len(events))
        finally:
            stop.set()
            writer.join()
        eventually(lambda: (shown_counts(monitor) == expected).all())


def _timed(work):
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def scrape():
    with _at_half_load(segments=1000) as load:
        scrapes = [_timed(lambda: load.monitor.http.get("/metrics").text) for _ in range(5)]
    families = list(text_string_to_metric_families(scrapes[-1][0]))
    ready = SimpleNamespace(collect=lambda: families)
    (writing,) = medians(lambda: _timed(lambda: generate_latest(ready))[1:], runs=5)
    ours, samples = np.median([s for _, s in scrapes]), sum(len(f.samples) for f in families)
    figures = f"{ours:.2f} s against {writing:.2f} s, {samples:,} samples"
    show("Scrape, 1,000 segments, under load", figures, ours / writing, at_most=3)


def latency():
    """For each block, the time from its write to the end of the first scrape that shows it."""
    delays = []
    with _at_half_load(segments=4) as load:
        end = time.perf_counter() + 15
        while time.perf_counter() < end:
            shown = int(shown_counts(load.monitor).sum() - load.before) // _BLOCK
            delays += [time.perf_counter() - at for at in load.written[len(delays) : shown]]
            time.sleep(0.1)
        delays += [time.perf_counter() - at for at in load.written[len(delays) :]]  # at the least
    figures = f"at {load.rate:,.0f}/s; median {np.median(delays):.2f} s"
    show(
        "Event to gauge, 99th percentile", figures, np.percentile(delays, 99), at_most=1, unit=" s"
    )
