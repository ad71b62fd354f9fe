"""`python -m benchmarks [NAME...]`. Without names, all but the long ones."""

import os
import platform
import sys

from benchmarks import (
    auc,
    audited_pages,
    changing_traffic,
    comparison,
    corrections,
    crashes,
    cycles,
    drift,
    estimates,
    footprint,
    history,
    kafka,
    label_feeds,
    labelers,
    late_pages,
    many_files,
    memory,
    one_sided_labels,
    overturned,
    real_pages,
    releases,
    report,
    responsiveness,
    reviews,
    shadows,
    spike,
    throughput,
)

USUAL = {
    "file": throughput.file,
    "ids": throughput.ids,
    "segments": throughput.segments,
    "http": throughput.http,
    "singles": throughput.singles,
    "join": throughput.join,
    "scrape": responsiveness.scrape,
    "readers": responsiveness.readers,
    "limits": responsiveness.limits,
    "latency": responsiveness.latency,
    "growth": footprint.growth,
    "growth_with_ids": footprint.growth_with_ids,
    "idle": footprint.idle,
    "corrections": corrections.main,
    "report": report.main,
    "report_pairs": report.joined,
    "report_growth": report.growth,
    "auc": auc.main,
    "kafka": kafka.main,
}
ALL = USUAL | {
    "spike": spike.main,
    "estimates": estimates.main,
    "labelers": labelers.main,
    "reviews": reviews.main,
    "audited_pages": audited_pages.main,
    "late_pages": late_pages.main,
    "real_pages": real_pages.main,
    "young_pages": real_pages.young,
    "one_sided_labels": one_sided_labels.main,
    "changing_traffic": changing_traffic.main,
    "cycles": cycles.main,
    "label_feeds": label_feeds.main,
    "releases": releases.main,
    "comparison": comparison.main,
    "shadows": shadows.main,
    "overturned": overturned.main,
    "drift": drift.main,
    "history": history.main,
    "planned_memory": memory.planned,
    "reads": memory.reads,
    "pending": footprint.pending,
    "many_files": many_files.main,
    "crashes": crashes.main,
}

if unknown := set(sys.argv[1:]) - set(ALL):
    sys.exit(f"no benchmark is called {', '.join(unknown)}; choose from {', '.join(ALL)}")
print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores")
for name in sys.argv[1:] or USUAL:
    ALL[name]()
