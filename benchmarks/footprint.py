"""Memory, disk and processor time as the job grows, and when there is none."""

import os
import shutil
import time
from contextlib import closing

import psutil

from benchmarks.rig import Monitor, fresh_monitor, medians, rates, scratch, show
from benchmarks.throughput import fresh_join_rate, join_rate, waiting_and_joining
from benchmarks.traffic import known_counts, labeled_events, shown_counts
from tests.support.stepped import Stepped


def growth():
    events = labeled_events(5_000_000)
    with scratch() as folder:
        events.write_ndjson(small := folder / "small.jsonl")
        with (large := folder / "large.jsonl").open("wb") as file:
            file.writelines([small.read_bytes()] * 10)

        def cost(path, copies):
            with fresh_monitor() as monitor:
                seconds = monitor.follow(path)
                assert (shown_counts(monitor) == copies * known_counts(events)).all()
                return seconds, monitor.peak_megabytes()

        time_5, peak_5, time_50, peak_50 = medians(lambda: cost(small, 1) + cost(large, 10))
    times, peaks = (
        f"{time_50:.1f} s against {time_5:.1f} s",
        f"{peak_50:.0f} against {peak_5:.0f} MB",
    )
    show("50 million events against 5: time", times, time_50 / time_5, at_most=11)
    show("  peak memory", peaks, peak_50 / peak_5, at_most=1.2)
    show("  peak memory", "", peak_50, at_most=400, unit=" MB")


def growth_with_ids():
    with scratch() as folder, fresh_monitor() as monitor:
        counts, peaks = 0, []
        for part in range(1, 5):
            events = labeled_events(5_000_000, seed=part, ids=True)
            events.write_ndjson(path := folder / f"{part}.jsonl")
            monitor.follow(path)
            counts += known_counts(events)
            peaks.append(monitor.peak_megabytes())
        assert (shown_counts(monitor) == counts).all()
    text = f"{peaks[-1]:.0f} against {peaks[0]:.0f} MB"
    show("20 million ids against 5: peak memory", text, peaks[-1] / peaks[0], at_most=1.2)


def idle():
    with scratch() as folder, fresh_monitor() as monitor:
        labeled_events(1_000_000).write_ndjson(folder / "events.jsonl")
        monitor.follow(folder / "events.jsonl")
        process = psutil.Process(monitor.process.pid)
        time.sleep(2)
        show("Idle, share of a core", "over 20 s", process.cpu_percent(20), at_most=1, unit="%")


def _copy_or_link(source, target):
    """A run's file never changes, and writing copies out would load the disk."""
    (os.link if source.endswith(".run") else shutil.copy)(source, target)


def pending():
    waiting, fewer = 20_000_000, 1_000_000

    def bytes_stored(folder):
        return sum(path.stat().st_size for path in (folder / "state").rglob("*"))

    with scratch() as source, scratch() as few, scratch() as folder:
        labeled = waiting_and_joining(waiting, source)
        with closing(Monitor(folder)) as monitor:
            taken = f"taken in {monitor.follow(source / 'before.jsonl'):.0f} s"
            peak, full = monitor.peak_megabytes(), bytes_stored(folder)
        show("20 million pending: peak memory", taken, peak, at_most=500, unit=" MB")
        show(
            "  on disk, for each id", f"{full / 1e6:.0f} MB", full / waiting, at_most=90, unit=" B"
        )
        few_labeled, peaks, copy = waiting_and_joining(fewer, few), [], folder / "copy"

        def measure():
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(folder / "state", copy / "state", copy_function=_copy_or_link)
            began = time.perf_counter()
            with closing(Monitor(copy)) as monitor:
                ready = time.perf_counter() - began
                assert monitor.scrape().value("classifier_pending_predictions") == waiting
                rate = join_rate(monitor, source, labeled, waiting)
                peaks.append(monitor.peak_megabytes())
            return ready, rate, fresh_join_rate(few, few_labeled, fewer)

        ready, rate, with_fewer = medians(measure, runs=5)
        show("  ready after kill -9", "", ready, at_most=10, unit=" s")
        show("  pairs joined", rates(rate, with_fewer), rate / with_fewer, at_least=0.5)
        show("  peak memory as labels come", "the highest", max(peaks), at_most=500, unit=" MB")
        later = Stepped("segments: [region]", copy / "state", time.time() + 361 * 86_400)
        assert later.feed("fraud")["expired_predictions"] == waiting
        for _ in range(60):  # what the monitor does once a second
            later.store.tidy(later.durable.engine.now)
        show("  on disk once all have expired", "", bytes_stored(copy) / 1e6, unit=" MB")
