"""What a user would write instead, and the speed of decoding alone."""

import json
import time
from collections import defaultdict

import polars as pl
from river import metrics, utils

WINDOW = 10_000


class RiverLoop:
    def __init__(self):
        self.windows = defaultdict(
            lambda: (
                utils.Rolling(metrics.ConfusionMatrix, window_size=WINDOW),
                metrics.RollingROCAUC(window_size=WINDOW),
            )
        )

    def take(self, lines):
        for line in lines:
            event = json.loads(line)
            label, score = bool(event["label"]), event["score"]
            for segment in (None, event["region"]):
                matrix, auc = self.windows[segment]
                matrix.update(label, score >= 0.5)
                auc.update(label, score)


def river_rate(path, rows=200_000):
    """Events a second on the start of a file."""
    with path.open() as file:
        began = time.perf_counter()
        RiverLoop().take(line for line, _ in zip(file, range(rows), strict=False))
    return rows / (time.perf_counter() - began)


def decoding_rate(path):
    """Events a second for polars to turn 8 MB blocks into columns, and nothing more."""
    rows, schema = 0, pl.scan_ndjson(path).collect_schema()
    with path.open("rb") as file:
        began = time.perf_counter()
        while block := file.read(8 << 20) + file.readline():
            rows += len(pl.read_ndjson(block, schema=schema))
    return rows / (time.perf_counter() - began)
