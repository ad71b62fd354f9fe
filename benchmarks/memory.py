"""The peak memory of `serve`: against what `monitor check` plans for, and in each kind of read."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.rig import peak_megabytes, scratch, show
from monitor.config.loading import load_config
from monitor.counts.memory import memory_of
from tests.support.processes import Server, eventually

_DAY, _CAP = 86_400, 1000  # seconds, and megabytes
_READS = """
    /metrics /page/data /page/data?model=m0&window=24h /page/data?model=m0&since=365d
    /page/cases.csv?model=m0 /api/v1/curves?model=m0 /api/v1/curves?model=m0&since=365d
    /api/v1/status /api/v1/status?window=24h /api/v1/status?model=m0
    /api/v1/status?segments=false /api/v1/status?since=365d /api/v1/status?by=day
    /api/v1/status?by=day&segments=false /api/v1/cases /api/v1/cases?format=csv
    /api/v1/report /api/v1/report?format=csv /api/v1/report?model=m0
    /api/v1/audit?model=m0&size=10000
"""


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


def _write_shared_ids(folder, models=50, ids=24_000):
    """Every model scores every id, and is wrong on each, so its lists of cases are full."""
    number, now = np.arange(ids), time.time()
    cases = pl.DataFrame({"timestamp": now - number / 10, "id": number, "label": number % 2})
    cases = cases.with_columns(pl.format("case-{}-0000-4000-8000-000000000000", "id").alias("id"))
    cases.head(ids * 9 // 10).write_parquet(folder / "labels.parquet")
    scores = cases.select(pl.col("timestamp") - 60, "id", score=0.9 - 0.8 * pl.col("label"))
    names = pl.DataFrame({"model": [f"m{model}" for model in range(models)]})
    scores.join(names, how="cross").write_parquet(folder / "events.parquet")


def _kill_past(megabytes, server):
    """As a container's limit would, if a few milliseconds later. The peak shown is exact."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(server.process.pid)
        while process.memory_info().rss <= megabytes * 1e6:
            time.sleep(0.01)
        print(f"killed past {megabytes} MB", flush=True)
        process.kill()


@contextmanager
def _serving(folder, config, cap=None):
    (folder / "monitor.yaml").write_text(config)
    flags = "--config", folder / "monitor.yaml", "--state-dir", folder / "state"
    with closing(Server(folder / "log", folder / "*.parquet", *flags)) as server:
        if cap:
            threading.Thread(target=_kill_past, args=(cap, server), daemon=True).start()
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
    assert answer.status_code in (200, 400, 404)
    used = sum(process.cpu_times()[:2]) - used
    return (
        f"{answer.status_code}, {size / 1e6:.1f} MB, {used:.1f} s of CPU",
        time.perf_counter() - began,
    )


def _read_each(title, write, config="segments: [region]"):
    """Each read alone; a scrape beside a large one; and all at once."""

    def show_peak(work, figures=""):
        show(work, figures, peak_megabytes(server), at_most=_CAP, unit=" MB")
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # resets the peak

    paths = _READS.split()
    with scratch() as folder, ThreadPoolExecutor(len(paths)) as pool:
        write(folder)
        with _serving(folder, config, _CAP) as server:
            show_peak(title, "the backfill")
            for path in paths:
                show_peak(path, "{}, {:.1f} s".format(*_read(server, path)))
            outcome, alone = _read(server, "/metrics")
            show("A later scrape", outcome, alone, at_most=30, unit=" s")
            others = pool.map(lambda path: _read(server, path), paths[1:])
            time.sleep(2)
            show(
                "  beside all other reads", "", _read(server, "/metrics")[1], at_most=30, unit=" s"
            )
            show_peak("All reads at once", f"the slowest {max(wait for _, wait in others):.0f} s")


def reads():
    """The monitor is killed if it ever holds more than 1 GB."""
    for title, days in ("At the limits, in a second", 1 / _DAY), ("At the limits, over a day", 1):
        _read_each(title, lambda f, days=days: _write_traffic(f, 100, 1000, 10_000, days, False))
    _read_each("50 models that share ids", _write_shared_ids, "{}")
    _read_each(
        "A year of 1,000 segments",
        lambda folder: _write_traffic(folder, 1, 1000, 1_000_000, 365, is_late=False),
        "{segments: [region], alerts: []}",
    )
    _read_each(
        "At the limits, with late labels",
        lambda folder: _write_traffic(folder, 100, 1000, 10_000, 1, is_late=True),
    )
