"""The peak memory of `serve`: against what `monitor check` plans for, and in each kind of read."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.rig import peak_megabytes, scratch, show
from monitor.config.loading import load_config
from monitor.counts.memory import memory_of
from tests.support.processes import Server, eventually

_DAY = 86_400


def _write_traffic(folder, models, segments, each, days, is_late):
    """Of so many predictions a model, up to now. Late labels take a day in the median."""
    random, rows, now = np.random.default_rng(0), models * each, time.time()
    score = random.beta(1, 3, rows)
    events = pl.DataFrame(
        {
            "timestamp": now - np.sort(random.random(rows))[::-1] * days * _DAY,
            "id": np.arange(rows),
            "model": "m" + pl.Series(random.integers(models, size=rows)).cast(pl.String),
            "region": random.integers(segments, size=rows),
            "score": score,
            "label": random.random(rows) < score,
        }
    )
    if is_late:
        delayed = pl.col("timestamp") + pl.Series(random.lognormal(0, 1, rows)) * _DAY
        labels = events.select(delayed, "id", "model", "label")
        labels.filter(pl.col("timestamp") < now).write_parquet(folder / "labels.parquet")
    events.drop(["label"] * is_late).write_parquet(folder / "events.parquet")


@contextmanager
def _serving(folder, config):
    (folder / "monitor.yaml").write_text(config)
    flags = "--config", folder / "monitor.yaml", "--state-dir", folder / "state"
    with closing(Server(folder / "log", folder / "*.parquet", *flags)) as server:
        server.wait_until_listening().http.timeout = 600
        eventually(lambda: server.http.get("/-/ready").is_success or time.sleep(1), 3600)
        yield server


def planned(cases=((1, 1, 10_000), (1, 1000, 1000), (1, 1000, 30_000), (10, 50, 1000))):
    """60 days of predictions and their late labels are replayed, scraped and read."""
    for models, segments, a_day in cases:
        config = f"{{segments: [region], max_segments: {segments}, max_models: {models}}}"
        with scratch() as folder:
            _write_traffic(folder, models, segments, 60 * a_day, 60, is_late=True)
            with _serving(folder, config) as server:
                for path in "/metrics", "/page/data", "/api/v1/status?model=m0", "/metrics":
                    server.http.get(path).raise_for_status()
                peak = peak_megabytes(server)
            plan = memory_of(load_config(folder / "monitor.yaml"), models, a_day) / 1e6
        work = f"{models} models, {segments:,} segments, {a_day:,} a day"
        show(work, f"a peak of {peak:.0f} MB, of {plan:.0f} planned", peak / plan, at_most=1)


def _read(server, path):
    """Gives the answer's status and size with the processor time of the monitor, and the wait."""
    process = psutil.Process(server.process.pid)
    began, used = time.perf_counter(), sum(process.cpu_times()[:2])
    with server.http.stream("GET", path) as answer:
        size = sum(map(len, answer.iter_bytes()))
    assert answer.status_code in (200, 400)
    used = sum(process.cpu_times()[:2]) - used
    return (
        f"{answer.status_code}, {size / 1e6:.1f} MB, {used:.1f} s of CPU",
        time.perf_counter() - began,
    )


def _read_each(server, paths):
    for path in paths:
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # resets the peak
        outcome, seconds = _read(server, path)
        show(path, f"{outcome}, {seconds:.1f} s", peak_megabytes(server), at_most=1000, unit=" MB")


def reads():
    """The default limits, with 10 events a segment at once; then a year of 1,000 segments."""
    ranged = [f"{path}?since=365d" for path in ("/api/v1/status", "/api/v1/curves")]
    ranged += ["/page/data?since=365d&model=m0"]
    by_day = ["/api/v1/status?by=day", "/api/v1/status?by=day&segments=false"]
    with scratch() as folder:
        _write_traffic(folder, 100, 1000, 10_000, 1 / _DAY, is_late=False)
        with _serving(folder, "segments: [region]") as server:
            paths = ["/metrics", "/page/data", "/page/data?model=m0&window=24h", "/api/v1/curves"]
            paths += ["/api/v1/status", "/api/v1/status?model=m0", "/api/v1/cases?format=csv"]
            _read_each(server, [*paths, *ranged, *by_day])
            with ThreadPoolExecutor() as pool:
                alone = _read(server, "/metrics")[1]
                large = pool.submit(_read, server, "/api/v1/cases")
                time.sleep(2)
                beside = _read(server, "/metrics")[1]
                assert large.result()[0].startswith("200")
            show(
                "A scrape beside a large read",
                f"{alone:.1f} s alone",
                beside,
                at_most=30,
                unit=" s",
            )
    with scratch() as folder:
        _write_traffic(folder, 1, 1000, 1_000_000, 365, is_late=False)
        with _serving(folder, "{segments: [region], alerts: []}") as server:
            _read_each(server, [*ranged, *by_day])
