"""Seeded events, and the counts that they must give."""

import time

import numpy as np
import polars as pl
from scipy.special import expit

OUTCOMES = ("true_positive", "false_positive", "false_negative", "true_negative")


def labeled_events(rows, segments=4, seed=1, days=1, ids=False):
    """They are dated evenly over the days that end now, so that they fill the time windows."""
    random = np.random.default_rng(seed)
    label = random.random(rows) < 0.2
    ages = np.arange(rows)[::-1] * 86_400_000_000 // rows * days
    times = pl.Series(time.time_ns() // 1000 - ages)
    events = pl.DataFrame(
        {
            "id": random.permutation(rows) + seed * 10**9,
            "timestamp": times.cast(pl.Datetime("us")).dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "model": pl.repeat("fraud", rows, eager=True),
            "score": expit(random.normal(size=rows) + 2.5 * label - 1.25).round(6),
            "label": label.astype(np.int8),
            "region": "r" + pl.Series(random.integers(segments, size=rows)).cast(pl.String),
        }
    )
    return events.cast({"id": pl.String}) if ids else events.drop("id")


def known_counts(events):
    flagged, positive = events["score"] >= 0.5, events["label"] == 1
    cells = (flagged & positive, flagged & ~positive, ~flagged & positive, ~flagged & ~positive)
    return np.array([cell.sum() for cell in cells])


def shown_counts(server):
    scrape = server.scrape()
    return np.array([sum(scrape.values("classifier_outcomes_total", outcome=o)) for o in OUTCOMES])


def as_lines(events):
    return events.write_ndjson().encode()
