"""Events a second through `monitor serve`, by each way in."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.baselines import decoding_rate, river_rate
from benchmarks.rig import RUNS, fresh_monitor, medians, rates, scratch, show
from benchmarks.traffic import as_lines, known_counts, labeled_events, shown_counts

EVENTS = 5_000_000
PAIRS = 800_000


def _from_a_file(segments, runs, *flags, ids=False):
    events = labeled_events(EVENTS, segments, ids=ids)
    with scratch() as folder:
        events.write_ndjson(path := folder / "events.jsonl")

        def measure():
            with fresh_monitor(*flags) as monitor:
                seconds = monitor.follow(path)
                assert (shown_counts(monitor) == known_counts(events)).all()
            return EVENTS / seconds, river_rate(path), decoding_rate(path)

        return medians(measure, runs)


def file():
    ours, loop, decoding = _from_a_file(segments=4, runs=9)
    show("File, 4 segments", rates(ours, loop), ours / loop, at_least=12)
    show("  against decoding alone", rates(ours, decoding), ours / decoding)


def ids():
    for title, flags, target in (
        ("File, with ids", (), 6),
        ("  with `repeated_ids: separate`", ("--repeated-ids", "separate"), 12),
    ):
        ours, loop, _ = _from_a_file(4, RUNS, *flags, ids=True)
        show(title, rates(ours, loop), ours / loop, at_least=target)


def segments():
    ours, loop, _ = _from_a_file(segments=1000, runs=RUNS)
    show("File, 1,000 segments", rates(ours, loop), ours / loop, at_least=4)


def http():
    events = labeled_events(EVENTS)
    bodies = [as_lines(batch) for batch in events.iter_slices(10_000)]
    with scratch() as folder:
        events.head(200_000).write_ndjson(path := folder / "events.jsonl")

        def measure():
            with fresh_monitor() as monitor, ThreadPoolExecutor(4) as senders:
                began = time.perf_counter()
                list(
                    senders.map(
                        lambda body: monitor.http.post("/api/v1/events", content=body), bodies
                    )
                )
                seconds = time.perf_counter() - began
                assert (shown_counts(monitor) == known_counts(events)).all()
            return EVENTS / seconds, river_rate(path)

        ours, loop = medians(measure)
    show("HTTP, batches of 10,000", rates(ours, loop), ours / loop, at_least=5)


def _wrk(url, *options):
    """Requests that were answered, and how many a second."""
    command = ["wrk", "--threads", "1", "--connections", "64", "--duration", "5s", *options, url]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in output, output
    return int(re.search(r"(\d+) requests in", output)[1]), float(
        re.search(r"/sec: *(\S+)", output)[1]
    )


def singles():
    event = labeled_events(1)

    def measure():
        with fresh_monitor() as monitor:
            script = monitor.folder / "post.lua"
            script.write_text(f"wrk.method = 'POST'\nwrk.body = [[{as_lines(event).decode()}]]")
            _, empty = _wrk(f"{monitor.url}/-/healthy")
            answered, ours = _wrk(f"{monitor.url}/api/v1/events", "--script", script)
            counted = shown_counts(monitor)
            assert (counted == known_counts(event) * counted.sum()).all()
            assert answered <= counted.sum() <= answered + 64  # some were on their way at the end
        return ours, empty

    ours, empty = medians(measure)
    show("One event a request, 64 connections", rates(ours, empty), ours / empty, at_least=0.5)


def waiting_and_joining(waiting, folder):
    """So many predictions wait; then each new prediction is followed by a random one's label.

    Writes `before.jsonl` and `during.jsonl`, and returns the events that get their label.
    """
    events = labeled_events(waiting + PAIRS, ids=True)
    predictions = events.drop("label")
    labeled = events.head(waiting).sample(PAIRS, shuffle=True, seed=1)
    predictions.head(waiting).write_ndjson(folder / "before.jsonl")
    with (folder / "during.jsonl").open("wb") as during:
        for start in range(0, PAIRS, 1000):
            during.write(as_lines(predictions.slice(waiting + start, 1000)))
            during.write(as_lines(labeled.slice(start, 1000).select("id", "model", "label")))
    return labeled


def join_rate(monitor, folder, labeled, waiting):
    """On the files of `waiting_and_joining`, for a monitor that has read `before.jsonl`."""
    seconds = monitor.follow(folder / "during.jsonl")
    assert (shown_counts(monitor) == known_counts(labeled)).all()
    assert monitor.scrape().value("classifier_pending_predictions") == waiting
    return PAIRS / seconds


def fresh_join_rate(folder, labeled, waiting):
    with fresh_monitor() as monitor:
        monitor.follow(folder / "before.jsonl")
        return join_rate(monitor, folder, labeled, waiting)


def join():
    waiting = 1_000_000
    with scratch() as folder:
        labeled = waiting_and_joining(waiting, folder)
        labeled.head(200_000).write_ndjson(events := folder / "events.jsonl")
        ours, loop = medians(
            lambda: (fresh_join_rate(folder, labeled, waiting), river_rate(events))
        )
    show("Pairs joined, 1 million pending", rates(ours, loop), ours / loop, at_least=1.5)
