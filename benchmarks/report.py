"""`monitor report` on a large CSV, beside pandas with scikit-learn computing the same numbers."""

import json
import subprocess
import sys
import time

from benchmarks.rig import medians, scratch, show
from benchmarks.traffic import known_counts, labeled_events
from tests.support.processes import COMMAND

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

table = pd.read_csv(sys.argv[1], usecols=["score", "label", "region"], dtype={"region": "category"})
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


def main():
    events = labeled_events(10_000_000)
    with scratch() as folder:
        events.write_csv(path := folder / "events.csv")

        def measure():
            flags = ["--segment", "region", "--window", "all", "--format", "json"]
            report, *ours = _run(*COMMAND, "report", path, *flags)
            (exact, *_), *theirs = _run(sys.executable, "-c", _PANDAS, path)
            shown = report["models"]["fraud"]["windows"]["all"]["classes"]["1"]
            for figures in (shown, exact):
                assert [figures[n] for n in ("tp", "fp", "fn", "tn")] == list(known_counts(events))
            assert abs(shown["roc_auc"] - exact["roc_auc"]) < 1e-4
            return *ours, *theirs

        seconds, peak, their_seconds, their_peak = medians(measure)
    times, peaks = (
        f"{seconds:.1f} s against {their_seconds:.1f} s",
        f"{peak:.0f} against {their_peak:.0f} MB",
    )
    show("Report on 10 million rows: time", times, seconds / their_seconds, at_most=1)
    show("  peak memory", peaks, peak / their_peak, at_most=1)
