"""`monitor report` on a large CSV, beside pandas with scikit-learn computing the same numbers."""

import json
import subprocess
import sys
import time

import numpy as np
import polars as pl

from benchmarks.rig import RUNS, medians, scratch, show
from benchmarks.traffic import known_counts, labeled_events
from tests.support.processes import COMMAND

_COUNTS = ("tp", "fp", "fn", "tn")
_PANDAS = """
import json, sys
import pandas as pd
from sklearn import metrics

def figures(rows):
    flagged = rows.score >= 0.5
    tn, fp, fn, tp = metrics.confusion_matrix(rows.label, flagged).ravel().tolist()
    return {"tp": tp, "fp": fp, "fn": fn, "tn": tn,
            "roc_auc": metrics.roc_auc_score(rows.label, rows.score),
            "average_precision": metrics.average_precision_score(rows.label, rows.score)}

def read(path, *columns):
    return pd.read_csv(path, usecols=columns, dtype={"region": "category"})

if len(sys.argv) == 2:
    table = read(sys.argv[1], "score", "label", "region")
else:
    table = read(sys.argv[1], "id", "score", "region").merge(read(sys.argv[2], "id", "label"))
print(json.dumps([figures(table), *(figures(rows) for _, rows in table.groupby("region"))]))
"""
# A child starts with its parent's peak memory, so a small process in between does the measuring.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def _run(*command):
    """Its output as JSON, its seconds, and its peak memory in MB."""
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _MEASURED, *command], capture_output=True, check=True
    )
    return json.loads(done.stdout), time.perf_counter() - began, int(done.stderr) * 1024 / 1e6


def _ours(events, *paths):
    flags = ["--segment", "region", "--window", "all", "--format", "json"]
    report, seconds, peak = _run(*COMMAND, "report", *paths, *flags)
    shown = report["models"]["fraud"]["windows"]["all"]["classes"]["1"]
    assert [shown[name] for name in _COUNTS] == list(known_counts(events))
    return shown, seconds, peak


def _beside_pandas(title, events, *paths, most_time=1, runs=RUNS):
    def measure():
        shown, *ours = _ours(events, *paths)
        (exact, *_), *theirs = _run(sys.executable, "-c", _PANDAS, *paths)
        assert [exact[name] for name in _COUNTS] == list(known_counts(events))
        assert abs(shown["roc_auc"] - exact["roc_auc"]) < 1e-4
        return *ours, *theirs

    seconds, peak, their_seconds, their_peak = medians(measure, runs)
    _show(title, (seconds, peak), (their_seconds, their_peak), limits=(most_time, 1))


def _show(title, ours, theirs, limits):
    times = f"{ours[0]:.1f} s against {theirs[0]:.1f} s"
    show(f"{title}: time", times, ours[0] / theirs[0], at_most=limits[0])
    peaks = f"{ours[1]:.0f} against {theirs[1]:.0f} MB"
    show("  peak memory", peaks, ours[1] / theirs[1], at_most=limits[1])


def main():
    events = labeled_events(10_000_000)
    with scratch() as folder:
        events.write_csv(path := folder / "events.csv")
        _beside_pandas("Report on 10 million rows", events, path)


def two_files(events, labels, folder):
    events.drop("label").write_csv(folder / "predictions.csv")
    labels.write_csv(folder / "labels.csv")
    return events, folder / "predictions.csv", folder / "labels.csv"


def late_labels(events):
    """In the order of their own times, a log-normal delay with a median of 4 hours later."""
    delays = np.random.default_rng(1).lognormal(np.log(4 * 3600), 0.8, len(events)).astype(int)
    times = pl.col("timestamp").str.to_datetime(time_zone="UTC")
    times += pl.duration(seconds=pl.Series(delays))
    labels = events.select("id", "label", times).sort("timestamp")
    return labels.with_columns(pl.col("timestamp").dt.strftime("%Y-%m-%dT%H:%M:%SZ"))


def shuffled_labels(events):
    return events.select("id", "label").sample(fraction=1, shuffle=True, seed=1)


def with_text_ids(events):
    return events.with_columns(id="t" + pl.col("id"))


_SHAPES = {  # of the predictions, and of their labels
    "late labels": (lambda events: events, late_labels),
    "labels without times": (lambda events: events, shuffled_labels),
    "no times": (lambda events: events.drop("timestamp"), shuffled_labels),
}


def _pairs(events, shape, folder):
    predictions_of, labels_of = _SHAPES[shape]
    return two_files(predictions_of(events), labels_of(events), folder)


def joined():
    with_numbers = labeled_events(2_000_000, ids=True)
    with scratch() as folder:
        for shape in _SHAPES:
            for ids, events in ("text", with_text_ids(with_numbers)), ("numeric", with_numbers):
                most, runs = (0.8, 9) if (shape, ids) == ("late labels", "text") else (1, RUNS)
                title = f"2M pairs, {shape}, {ids} ids"
                _beside_pandas(title, *_pairs(events, shape, folder), most_time=most, runs=runs)


def growth():
    few, many = (with_text_ids(labeled_events(rows, ids=True)) for rows in (2_000_000, 20_000_000))
    with scratch() as folder:
        for shape in _SHAPES:
            files = _pairs(few, shape, folder)
            small = medians(lambda files=files: _ours(*files)[1:])
            _, *large = _ours(*_pairs(many, shape, folder))
            _show(f"20M pairs against 2M, {shape}", large, small, limits=(12, 1.5))
