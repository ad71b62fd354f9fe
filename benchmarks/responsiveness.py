"""How long a scrape takes, what readers cost ingest, and how soon an event shows."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import httpx
import numpy as np
import polars as pl
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.rig import fresh_monitor, medians, rates, scratch, show
from benchmarks.traffic import as_lines, known_counts, labeled_events, shown_counts
from tests.support.processes import eventually

_BLOCK = 10_000
_SCRAPES = 9  # some meet a checkpoint, so three would be a lottery


@contextmanager
def _at_half_load(segments):
    """A monitor whose file grows at half the rate that it has just been seen to manage.

    Gives the monitor, that rate, and when each block was written. Counts are checked at the end.
    """
    events, written, stop = labeled_events(2_000_000, segments), [], threading.Event()
    undated = events.drop("timestamp")  # they are written again and again, and take their arrival
    blocks = [(as_lines(block), known_counts(block)) for block in undated.iter_slices(_BLOCK)]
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


def _timed_scrape(monitor):
    """As Prometheus does it: compressed, and read to its end."""
    return _timed(lambda: monitor.http.get("/metrics").raise_for_status().content)


def _against_the_library(work, scrapes, at_most):
    """Once the monitor has gone, so that prometheus-client has the machine to itself."""
    families = list(text_string_to_metric_families(scrapes[-1][0].decode()))
    ready = SimpleNamespace(collect=lambda: families)
    (writing,) = medians(lambda: _timed(lambda: generate_latest(ready))[1:])
    ours, samples = np.median([s for _, s in scrapes]), sum(len(f.samples) for f in families)
    figures = f"{ours:.2f} s against {writing:.2f} s, {samples:,} samples"
    show(f"Scrape, 1,000 segments, {work}", figures, ours / writing, at_most=at_most)


def _scrapes_after_rows(days):
    """On a day of 2 million events. Before each, 10,000 more come, dated over the last `days`."""
    events, scrapes = labeled_events(2_000_000, segments=1000), []
    expected = known_counts(events)
    with scratch() as folder, fresh_monitor() as monitor:
        events.write_ndjson(folder / "first.jsonl")
        monitor.follow(folder / "first.jsonl")
        for run in range(_SCRAPES):
            more = labeled_events(_BLOCK, segments=1000, seed=2 + run, days=days)
            more.write_ndjson(folder / f"{run}.jsonl")
            monitor.follow(folder / f"{run}.jsonl")
            scrapes.append(_timed_scrape(monitor))
            expected += known_counts(more)
        assert (shown_counts(monitor) == expected).all()
    return scrapes


def scrape():
    _against_the_library("after new events", _scrapes_after_rows(days=0), at_most=1)
    _against_the_library("after late rows", _scrapes_after_rows(days=1), at_most=1)
    with _at_half_load(segments=1000) as load:
        scrapes = [_timed_scrape(load.monitor) for _ in range(_SCRAPES)]
    _against_the_library("under load", scrapes, at_most=2)
    show("  the slowest", "", max(seconds for _, seconds in scrapes), unit=" s")


@contextmanager
def _read_without_pause(monitor, paths):
    """A client for each path. Gives the number of answers that each has had."""
    answers, stop = [0] * len(paths), threading.Event()

    def read(number):
        with httpx.Client(base_url=monitor.url, timeout=60, trust_env=False) as http:
            while not stop.is_set():
                with http.stream("GET", paths[number]) as answer:
                    # Not decompressed: the clients' own work would be taken from the same cores.
                    assert sum(map(len, answer.raise_for_status().iter_raw()))
                answers[number] += 1

    with ThreadPoolExecutor(len(paths)) as pool:
        clients = [pool.submit(read, number) for number in range(len(paths))]
        try:
            yield answers
        finally:
            stop.set()
        for client in clients:
            client.result()


def readers(runs=3):
    """Two clients each for the scrape, the status and the page's data, on 1,000 segments."""
    first, events = labeled_events(200_000, 1000), labeled_events(5_000_000, 1000, seed=2)

    def rate(paths):
        with fresh_monitor() as monitor:
            monitor.follow(folder / "first.jsonl")
            with _read_without_pause(monitor, paths) if paths else nullcontext([]) as answers:
                seconds, answered = monitor.follow(folder / "events.jsonl"), sum(answers)
            assert (shown_counts(monitor) == known_counts(first) + known_counts(events)).all()
        return len(events) / seconds, answered

    with scratch() as folder:
        first.write_ndjson(folder / "first.jsonl")
        events.write_ndjson(folder / "events.jsonl")
        paths = ["/metrics", "/api/v1/status", "/page/data"] * 2
        alone, _, read, answers = medians(lambda: (*rate([]), *rate(paths)), runs)
    figures = f"{rates(read, alone)}, {answers:.0f} answers"
    show("Ingest while six clients read", figures, read / alone, at_least=0.5)


def limits(models=100, segments=1000):
    """The default limits, with 10 events in each segment. Posts and probes go on during scrapes."""
    with fresh_monitor() as monitor, ThreadPoolExecutor(1) as pool:
        for model in range(models):
            events = labeled_events(10 * segments, seed=model + 1).with_columns(
                model=pl.lit(f"m{model}"), region=pl.int_range(pl.len()) % segments
            )
            monitor.http.post("/api/v1/events", content=as_lines(events)).raise_for_status()
        posts, probes, scrapes = [], [], []
        event = {"model": "m0", "region": 0, "label": 1, "score": 0.9}
        for _ in range(3):
            scraping = pool.submit(_timed_scrape, monitor)
            while not wait([scraping], timeout=0.1).done:
                posts.append(_timed(lambda: monitor.post([event]).raise_for_status())[1])
                probes.append(_timed(lambda: monitor.http.get("/-/ready").raise_for_status())[1])
            text, seconds = scraping.result()
            scrapes.append(seconds)
        series = text.count(b"\n") - text.count(b"\n#") - 1
        assert text.count(b"\nclassifier_outcomes_total{") == 4 * models
        figures = f"{series:,} series; the first {scrapes[0]:.1f} s"
        show(f"Scrape, {models} models at the limits", figures, np.median(scrapes), unit=" s")
        show("  slowest POST meanwhile", f"median {np.median(posts):.3f} s", max(posts), unit=" s")
        show("  slowest probe meanwhile", "", max(probes), at_most=5, unit=" s")
        show("  peak memory", "", monitor.peak_megabytes(), at_most=2147, unit=" MB")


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
