"""Estimates and false pages where some labels are wrong at first, and corrected days later."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks import real
from benchmarks.fraud_world import day_of, time_of
from monitor.app.replay.run import replay
from monitor.config.loading import config_of
from monitor.figures.selection import Selection

DAYS, BREAK = 120, 100
WINDOWS = {"7d": 7, "30d": 30}


def simulated(random, cases=120_000):
    day, label = np.sort(random.uniform(0, DAYS, cases)), random.random(cases) < 0.04
    return day, label, expit(random.normal(size=cases) + 2.6 * label - 2.1)


def flights(random):
    """Any 120 days of the year."""
    found = real.flights()
    day = day_of(found.predicted_at) - random.integers(1, 365 - DAYS)
    kept = (day > 0) & (day < DAYS)
    return day[kept], found.fraud[kept], found.score[kept]


# Each gives the days until a case's first label, whether that is wrong, and the days to mend it.
def audit(random, day, label, flagged):
    """Flags are reviewed and a tenth of the rest audited. 3% of those labels are wrong."""
    first = np.where(flagged | (random.random(len(day)) < 0.1), 0.2, np.inf)
    return first, random.random(len(day)) < 0.03, 3


def all_cases(random, day, label, flagged):
    """Every case gets a label within hours, and 1% of those are wrong."""
    return np.full(len(day), 0.2), random.random(len(day)) < 0.01, 3


def disputes(random, day, label, flagged):
    """Flags are reviewed, and misses reported. Half as many passed negatives are, until refuted."""
    is_wrong = ~label & ~flagged
    is_wrong &= random.random(len(day)) < (label & ~flagged).sum() / is_wrong.sum() / 2
    return np.select([flagged, label | is_wrong], [0.2, 5], np.inf), is_wrong, 10


def one_mistake(random, day, label, flagged):
    """As `audit`, but the only wrong labels are a third of those of three days."""
    first = audit(random, day, label, flagged)[0]
    return first, (day > 90) & (day < 93) & (random.random(len(day)) < 1 / 3), 5


def replayed(world, labels, seed, is_broken=False, is_retracted=False):
    """Gives the snapshot, and the recall of each window's predictions once all are labeled."""
    random = np.random.default_rng(seed)
    day, label, score = world(random)
    score = np.where(is_broken & (day > BREAK) & (random.random(len(day)) < 0.6), 0.01, score)
    wait, is_wrong, mended_in = labels(random, day, label, score >= 0.5)
    first = day + wait * random.gamma(2, 0.5, len(day))
    second = np.where(is_wrong, first + random.exponential(mended_in, len(day)), np.inf)

    def table(days, **columns):
        rows = pl.DataFrame({"timestamp": time_of(days.clip(max=DAYS)) / 1e6} | columns)
        return rows.with_row_index("id").filter(days < DAYS)

    tables = (
        table(day, score=score),
        table(first, label=label ^ is_wrong),
        table(second, **{"retract": is_wrong} if is_retracted else {"label": label}),
    )
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder) / f"{number}.parquet") for number in range(len(tables))]
        for rows, file in zip(tables, files, strict=True):
            rows.write_parquet(file)
        settings = {"windows": [*WINDOWS], "alerts": [{"name": "S", "spike": "false_negatives"}]}
        settings |= {"unlabeled": "negative"} if labels is disputes else {}
        snapshot = replay(files, config_of(settings)).snapshot
    return snapshot, {
        w: np.mean(score[label & (day > DAYS - n)] >= 0.5) for w, n in WINDOWS.items()
    }


def pages(snapshot):
    changes = (change for change in snapshot.transitions if not change.is_update)
    return [day_of(c.time) for c in changes if c.state == "firing" and "worse" not in c.evidence]


def recall_of(snapshot, window):
    """With its interval."""
    column = Selection(snapshot.models["default"], window).column("recall", "1")
    return np.array([column.array[0], *(bound[0] for bound in column.bounds)])


def main(runs=20):
    print("| World | Labels | " + "".join(f"Bias, {w} | Coverage | " for w in WINDOWS), end="")
    print("False pages | Breaks paged |")
    for world in (simulated, flights)[: 1 + real.DATA.exists()]:
        for labels in audit, all_cases, disputes, one_mistake:
            found = [replayed(world, labels, seed) for seed in range(runs)]
            print(f"| {world.__name__} | {labels.__name__} | ", end="")
            for window in WINDOWS:
                error, low, high = np.array([recall_of(s, window) - t[window] for s, t in found]).T
                print(
                    f"{np.nanmean(error):+.3f} | {np.mean((low <= 0) & (high >= 0)):.0%} | ", end=""
                )
            broken = (replayed(world, labels, seed, True)[0] for seed in range(runs // 4))
            paged = sum(any(day > BREAK for day in pages(snapshot)) for snapshot in broken)
            print(f"{sum(len(pages(s)) for s, _ in found)} | {paged} of {runs // 4} |", flush=True)
