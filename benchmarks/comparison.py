"""Verdicts of a comparison that is looked at after every batch, through the product's engine."""

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from benchmarks.fraud_world import START
from benchmarks.spike import table
from monitor.config.loading import config_of
from monitor.engine.commands import Ingest, Tick
from monitor.engine.engine import Engine
from monitor.events.batch import Events
from monitor.events.columns.factor import Factor
from monitor.events.outcomes import Outcomes
from monitor.outputs.comparisons import window_of
from monitor.times import MINUTE

METRICS = ("recall", "precision", "specificity", "accuracy", "roc_auc")
PREVALENCE, CORRELATION = 0.2, 0.8


def scores_of(random, size, gain):
    """Labels, and both models' scores. The champion has a recall of 0.75."""
    label = random.random(size) < PREVALENCE
    noise = np.sqrt(CORRELATION) * random.standard_normal(size)
    noise = noise + np.sqrt(1 - CORRELATION) * random.standard_normal((2, size))
    return label, ndtr(ndtri(np.where(label, [[0.75], [0.75 + gain]], 0.1)) + noise)


def looks(seed, gain, batches, is_canary=False, window="all", mean_size=200):
    """What a reader sees after each batch. Batches are of uneven size."""
    compare = [{"champion": "a", "challenger": "b"}]
    settings = {"windows": [window], "compare": compare, "alerts": [], "max_cases": 0}
    engine, random, first = Engine(config_of(settings).monitoring), np.random.default_rng(seed), 0
    engine.apply(Tick(START))
    for now in START + MINUTE * np.arange(1, batches + 1):
        size = int(random.integers(20, 2 * mean_size - 19))
        (label, scores), outcomes = scores_of(random, size, gain), []
        ids, first = pl.Series(np.arange(first, first + size)).cast(pl.String), first + size
        for side, (name, score) in enumerate(zip("ab", scores, strict=True)):
            times, rows = np.full(size, now), np.arange(size)
            events = Events(
                *(name, times, label.astype(np.int16), (score >= 0.5).astype(np.int16), [score]),
                *([], ids, rows, *[Factor.constant("", size)] * 2, np.zeros(size, np.int8)),
            )
            own = rows[(rows % 5 == 0) == side] if is_canary else rows
            outcomes.append(Outcomes.of_labeled(events, times)[own])
        engine.apply(Ingest(int(now), outcomes))
        engine.apply(Tick(int(now)))
        yield window_of(engine.snapshot().comparisons[0].windows[window])


def wrong_runs(runs, batches, **world):
    """The shares of runs that ever had a verdict: on recall, on any metric; or p below 0.05."""
    found = []
    for seed in range(runs):
        seen = list(looks(seed, 0, batches, **world))
        decided = [any(each[name]["verdict"] != "undecided" for each in seen) for name in METRICS]
        is_significant = any((each["recall"]["p_value"] or 1) < 0.05 for each in seen)
        found.append([decided[0], any(decided), is_significant])
    return np.mean(found, axis=0)


def cases_to_decide(runs, **world):
    def first(seed):
        decided = (
            e for e in looks(seed, 0.03, 2000, **world) if e["recall"]["verdict"] == "better"
        )
        return next(decided)["cases"]

    return np.percentile([first(seed) for seed in range(runs)], [50, 90])


def main(runs=200):
    worlds = {
        "Paired": {},
        "Paired, the last 2,000": {"window": "2000"},
        "Canary, 20%": {"is_canary": True},
    }
    rows = [[name, *(f"{x:.1%}" for x in wrong_runs(runs, 100, **w))] for name, w in worlds.items()]
    header = [
        "Equal models",
        "Verdict on recall",
        "On any of five metrics",
        "Ever p < 0.05 on recall",
    ]
    table(f"Runs with a wrong verdict, of {runs} with 100 looks and 20,000 cases", header, rows)
    worlds = {"Paired": {}, "Canary, 20%": {"is_canary": True, "mean_size": 2000}}
    rows = [[name, *(f"{x:,.0f}" for x in cases_to_decide(50, **w))] for name, w in worlds.items()]
    table("Labeled cases to see recall rise by 3 points", ["", "Median", "9 runs in 10"], rows)
