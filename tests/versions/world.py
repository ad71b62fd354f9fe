"""A seeded log of a model whose versions follow a plan."""

import numpy as np
import polars as pl

from monitor.times import DAY
from tests.support.reports import report_json

START = 21_921 * DAY  # Monday 2030-01-07


def day_of(text):
    return (int(np.datetime64(text[:-1], "us").astype(int)) - START) / DAY


def log(plan, recalls, days=40, a_day=600, late=0, seed=0, column="model_version", scale=None):
    """`plan` has each version's share of the traffic from some days on. A quarter is positive.

    With `late`, a miss is reported after about so many days, and a flag is checked in an hour.
    """
    random = np.random.default_rng(seed)
    day = np.sort(random.random(days * a_day) * days)
    version = np.empty(len(day), object)
    for since, shares in plan.items():
        rows = day >= since
        version[rows] = random.choice(list(shares), rows.sum(), p=list(shares.values()))
    label = random.random(len(day)) < 0.25
    recall = np.array([recalls[name] for name in version])
    flagged = random.random(len(day)) < np.where(label, recall, 0.05)
    score = (flagged + random.random(len(day))) / 2
    score = np.where(version == scale, score / 10 + 0.45, score)
    wait = np.where(flagged, 1 / 24, late * random.lognormal(0, 0.6, len(day)))
    rows = pl.DataFrame(
        {
            "id": np.arange(len(day)),
            "timestamp": _times(day),
            column: version.tolist(),
            "score": score,
            "label": label.astype(int),
            "day": day,
        }
    )
    if not late:
        return rows.drop("id")
    labels = rows.select("id", "label", timestamp=_times(day + wait), day=day + wait)
    both = pl.concat([rows.drop("label"), labels.filter(pl.col("day") < days)], how="diagonal")
    return both.sort("day")


def _times(day):
    return pl.Series((START + day * DAY).astype(np.int64)).cast(pl.Datetime("us"))


def replayed(folder, rows, *flags):
    rows.write_parquet(folder / "log.parquet")
    return report_json(folder / "log.parquet", *flags)


def story(status, name="FalseNegativeSpike"):
    """The state, the day and the summary of each change of that alert."""
    changes = (change for change in status["alerts"] if change["name"] == name)
    return [(change["state"], day_of(change["time"]), change["summary"]) for change in changes]
