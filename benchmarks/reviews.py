"""Estimates where some cases are all reviewed, and the others get a thin audit.

Each run draws a new audit. The truth is the figure of all the rows.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks import real
from monitor.app.replay.run import replay
from monitor.config.loading import config_of
from monitor.figures.selection import Selection

TAGS = ["toxic", "insult", "threat"]


def measured(rows, is_labeled, **settings):
    """The models of these rows, in which only some have their labels."""
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder) / f"{name}.parquet") for name in ("predictions", "labels")]
        rows.drop("^label.*$").write_parquet(files[0])
        labels = rows.filter(is_labeled).select("id", "timestamp", "^label.*$")
        labels.unique("id", maintain_order=True).write_parquet(files[1])
        config = config_of({"alerts": [], "windows": ["all"]} | settings)
        return replay(files, config).snapshot.models


def numbered(rows):
    return rows.with_row_index("id").with_columns(timestamp=1.7e9 + 20 * pl.col("id"))


def reading(selection, truth, metric, name=None):
    column, at = selection.column(metric, name), selection.segment_id
    return np.array([column.array[at], *(bound[at] for bound in column.bounds)]) - truth


def jobs(random):
    """Four classes of jobs, in ten folds. Those below a confidence of 0.7 are reviewed."""
    rows = pl.read_csv(real.DATA / "yardstick" / "hpc_cv.csv").rename({"obs": "label"})
    classes = ["VF", "F", "M", "L"]
    rows = numbered(
        rows.select("label", "Resample", prediction="pred", confidence=pl.max_horizontal(classes))
    )
    is_labeled = (rows["confidence"].to_numpy() < 0.7) | (random.random(len(rows)) < 0.1)
    (model,) = measured(rows, is_labeled, classes=classes, segments=["Resample"]).values()
    whole, is_right = Selection(model, "all"), rows["label"] == rows["prediction"]
    yield "Jobs, accuracy", reading(whole, is_right.mean(), "accuracy")
    for fold in whole.segments():
        truth = is_right.filter(rows["Resample"] == fold.segment).mean()
        yield "Jobs, accuracy of a fold", reading(fold, truth, "accuracy")


def flights(random):
    """The flagged are reviewed, and so are the passed ones near the threshold."""
    found = real.flights()
    found = found.where(np.arange(len(found.score)) < 60_000)
    rows = numbered(pl.DataFrame({"score": found.score, "label": found.fraud}))
    rows = rows.with_columns(part=pl.col("id") % 30)
    audited, reported = random.random((2, len(rows))) < [[0.03], [0.5]]
    is_checked, truth = (found.score > 0.45) | audited, found.flagged[found.fraud].mean()
    (model,) = measured(rows, is_checked, segments=["part"]).values()
    yield "Flights, recall", reading(whole := Selection(model, "all"), truth, "recall", "1")
    for part in whole.segments():
        yield "Flights, recall of a thirtieth", reading(part, truth, "recall", "1")
    (model,) = measured(rows, is_checked | (found.fraud & reported)).values()
    yield (
        "Flights, half the misses reported",
        reading(Selection(model, "all"), truth, "recall", "1"),
    )


def posts(random, size=40_000):
    """Simulated tags that go together. A post that is flagged for any is reviewed for all."""
    truth = 0.8 * random.normal(size=size) + 0.6 * random.normal(size=(3, size)) > 1.5
    scores = expit(random.normal(size=(3, size)) + 2.6 * truth - 2.2)
    columns = {"score": scores, "label": truth * 1}
    rows = {f"{role}_{tag}": of[at] for role, of in columns.items() for at, tag in enumerate(TAGS)}
    is_labeled = (scores >= 0.5).any(axis=0) | (random.random(size) < 0.05)
    (model,) = measured(numbered(pl.DataFrame(rows)), is_labeled, tags=TAGS).values()
    for tag, has_tag, score in zip(TAGS, truth, scores, strict=True):
        recall = np.mean(score[has_tag] >= 0.5)
        yield "Posts, recall of a tag", reading(Selection(model, "all"), recall, "recall", tag)


def main(runs=50):
    found = {}
    for world in (jobs, flights, posts) if real.DATA.exists() else (posts,):
        for seed in range(runs):
            for title, row in world(np.random.default_rng(seed)):
                found.setdefault(title, []).append(row)
    print(f"{'':<36} given    bias coverage  width")
    for title, rows in found.items():
        error, low, high = np.array([row for row in rows if not np.isnan(row[0])]).reshape(-1, 3).T
        print(f"{title:<36} {len(error) / len(rows):5.0%}", end="")
        if len(error):
            covered = np.mean((low <= 0) & (high >= 0))
            print(f" {error.mean():+7.3f} {covered:8.0%} {np.mean(high - low):6.3f}", end="")
        print()
