"""A paired comparison under late or partial labels, against that of all cases since the shadow."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from benchmarks import real
from benchmarks.fraud_world import day_of, time_of
from monitor.app.replay.run import replay
from monitor.config.loading import config_of
from monitor.outputs.comparisons import differences_of

DAYS, CAME = 75, 50
METRICS = {
    "recall": lambda label, score: recall_score(label, score >= 0.5),
    "precision": lambda label, score: precision_score(label, score >= 0.5),
    "roc_auc": roc_auc_score,
}


def simulated(random, skill=2, earlier_skill=2, cases=60_000):
    """The shadow has that `skill`. The champion's is 2 from some days before the shadow came."""
    day, label = np.sort(random.uniform(0, DAYS, cases)), random.random(cases) < 0.2
    noise = random.normal(size=cases)
    champion = expit(noise + np.where(day < CAME - 5, earlier_skill, 2) * label - 2)
    shadow = expit(0.8 * noise + 0.6 * random.normal(size=cases) + skill * label - 2)
    return day, label, champion, shadow


def after_a_break(random):
    return simulated(random, earlier_skill=3)


def flights(random):
    """The shadow is the champion with noise."""
    found = real.flights()
    found = found.where(day_of(found.predicted_at) < DAYS)
    shadow = found.score + 0.05 * random.normal(size=len(found.score))
    return day_of(found.predicted_at), found.fraud, found.score, shadow


def late_misses(random, label, flagged):
    """Gives the days until each label."""
    return np.where(label & ~flagged, random.gamma(2, 5, len(label)), 0.1)


def audit(random, label, flagged):
    return np.where(flagged | (random.random(len(label)) < 0.05), 0.1, np.inf)


def replayed(random, day, label, scores, labels, came, alerts=()):
    comes = (day + labels(random, label, scores[0] >= 0.5)).clip(max=DAYS)
    rows = pl.DataFrame({"timestamp": time_of(day) / 1e6}).with_row_index("id")
    tables = {
        "a": rows.with_columns(model=pl.lit("a"), score=scores[0]),
        "b": rows.with_columns(model=pl.lit("b"), score=scores[1]).filter(day > came),
        "labels": rows.with_columns(timestamp=time_of(comes) / 1e6, label=label).filter(
            comes < DAYS
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder) / f"{name}.parquet") for name in tables]
        for table, file in zip(tables.values(), files, strict=True):
            table.write_parquet(file)
        pair = {"champion": "a", "challenger": "b"}
        config = config_of({"alerts": [*alerts], "windows": ["all"], "compare": [pair]})
        return replay(files, config).snapshot


def called_worse(world, labels, seed):
    """Gives the first day on which a rule did so, for each metric. They look about 80 times."""
    random = np.random.default_rng(seed)
    day, label, *scores = world(random)
    rules = [{"name": name, "worse": name} for name in METRICS]
    changes = replayed(random, day, label, scores, labels, CAME, rules).transitions
    return {c.subject.name: day_of(c.time) - CAME for c in changes[::-1] if c.state == "firing"}


def compared(world, labels, seed, came=CAME):
    """Gives the comparison as the JSON has it, and the true differences."""
    random = np.random.default_rng(seed)
    day, label, *scores = world(random)
    (comparison,) = replayed(random, day, label, scores, labels, came).comparisons
    truth = {
        name: np.diff([metric(label[day > came], score[day > came]) for score in scores])[0]
        for name, metric in METRICS.items()
    }
    return differences_of(comparison.windows["all"]), truth


def main(runs=40):
    print(f"{'':<40}" + "".join(f"{name:>12} coverage width" for name in METRICS))
    for world in (simulated, after_a_break, flights)[: 2 + real.DATA.exists()]:
        for labels in late_misses, audit:
            found = [compared(world, labels, seed) for seed in range(runs)]
            print(f"{world.__name__ + ', ' + labels.__name__:<40}", end="")
            for name in METRICS:
                error, low, high = np.array(
                    [
                        [w[name]["difference"], *w[name]["interval"]] - truth[name]
                        for w, truth in found
                    ]
                ).T
                covered = np.mean((low <= 0) & (high >= 0))
                print(f"{error.mean():+12.3f} {covered:8.0%} {np.mean(high - low):5.3f}", end="")
            print(flush=True)
    for labels in late_misses, audit:
        for skill in 2, 1.5:
            found = [called_worse(partial(simulated, skill=skill), labels, n) for n in range(runs)]
            print(f"skill {skill}, {labels.__name__}: called worse in", end="")
            for name in METRICS:
                days = [of[name] for of in found if name in of]
                print(f"  {name} {len(days)}/{runs}, {np.median(days or [np.nan]):.1f}d", end="")
            print(flush=True)
