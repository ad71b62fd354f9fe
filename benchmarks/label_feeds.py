"""Estimates from label feeds that mix sources, or that begin late.

It prints two tables of docs/measurements.md.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.estimates import CHARGEBACKS, judged, played, readings
from benchmarks.fraud_world import Constant, time_of
from benchmarks.spike import table
from monitor.figures.selection import Selection
from monitor.times import DAY, NEVER

DAYS, UNLESS_FLAGGED = 200, "negative_unless_flagged"
WORLD = replace(CHARGEBACKS, legitimate=200, specificity=Constant(0.75))
TRUTHS = {"recall": 0.8, "precision": 32 / (32 + 50)}

_RUNS = 50


def chargebacks(payments, random):
    """When each fraud would be reported, if it went through."""
    delays = WORLD.passed_delay.draw(random, payments.score) * DAY
    return np.where(payments.fraud, payments.predicted_at + delays.astype(np.int64), NEVER)


def labeled_by_horizon(payments, days, random):
    """As with churn: a positive shows at any time before the horizon, and a negative only then."""
    share = np.where(payments.fraud, random.random(len(payments.fraud)), 1)
    return payments.predicted_at + (share * days * DAY).astype(np.int64)


def in_monthly_files(times):
    """The last one comes three days before the reading."""
    last, month = time_of(DAYS - 3), 30 * DAY
    return np.where(times <= last, last - (last - np.minimum(times, last)) // month * month, NEVER)


def feeds(payments, seed):
    """By name: when each label comes, and the value of `unlabeled`."""
    random, flagged, made = (
        np.random.default_rng([seed, 1]),
        payments.flagged,
        payments.predicted_at,
    )
    reported, (lot, other_lot) = chargebacks(payments, random), random.random((2, len(made)))
    reviewed = np.select([lot < 0.1, lot > 0.8], [payments.labeled_at, reported], NEVER)
    audited = np.where(
        flagged | (lot < 0.1), made + DAY // 8, np.where(other_lot < 0.5, reported, NEVER)
    )
    cleared = made + 2 * DAY + random.exponential(DAY / 6, len(made)).astype(np.int64)
    return {
        "review and chargebacks": (np.where(flagged, reviewed, reported), UNLESS_FLAGGED),
        "audit and chargebacks": (audited, None),
        "fixed horizon": (
            np.select([flagged, payments.fraud], [payments.labeled_at, reported], cleared),
            None,
        ),
        "long horizon": (labeled_by_horizon(payments, 60, random), None),
        "monthly file": (
            np.where(flagged, payments.labeled_at, in_monthly_files(reported)),
            "negative",
        ),
        "late start": (
            np.where(payments.labeled_at < time_of(60), NEVER, payments.labeled_at),
            UNLESS_FLAGGED,
        ),
    }


def model_of(payments, labeled_at, unlabeled=None):
    settings = {"windows": ["30d", "all"], "unlabeled": unlabeled, "alerts": []}
    (model,) = played(replace(payments, labeled_at=labeled_at), [DAYS], settings)
    return model


def with_a_new_region(payments, random):
    """Region 1 gets half of the last 25 days' payments. Misses come as chargebacks."""
    region = (payments.predicted_at > time_of(DAYS - 25)) & (
        random.random(len(payments.score)) < 0.5
    )
    labeled_at = np.where(payments.flagged, payments.labeled_at, chargebacks(payments, random))
    return replace(payments, region=region.astype(int), labeled_at=labeled_at)


def audited_by_region(payments, random, rates=(0.4, 0.04)):
    """Region 1 has a third of the payments but most of the misses, and is audited far less."""
    is_missed, (lot, other_lot) = (
        payments.fraud & ~payments.flagged,
        random.random((2, len(payments.score))),
    )
    region = (lot < np.where(is_missed, 0.7, 0.33)).astype(int)
    is_checked = payments.flagged | (other_lot < np.take(rates, region))
    labeled_at = np.where(is_checked, payments.predicted_at + DAY // 8, NEVER)
    return replace(payments, region=region, labeled_at=labeled_at)


def model_by_region(payments, unlabeled=None):
    settings = {"windows": ["30d", "all"], "unlabeled": unlabeled, "alerts": []}
    (model,) = played(payments, [DAYS], settings | {"segments": ["region"]})
    return model


def recall_of(selection):
    """As `readings` gives it."""
    column, at = selection.table("1").column("recall", 1), selection.segment_id
    return np.array([np.nan, column.values[at], *(column.intervals[at] or [None] * 2)], float)


def by_region():
    found = defaultdict(list)
    for seed in range(_RUNS):
        payments, random = WORLD.payments(seed, DAYS), np.random.default_rng([seed, 2])
        new = model_by_region(with_a_new_region(payments, random), "negative")
        audited = model_by_region(audited_by_region(payments, random))
        for window in "30d", "all":
            found["A new region", window].append(recall_of(Selection(new, window, "region", 1)))
            found["Uneven audits", window].append(recall_of(Selection(audited, window)))
    rows = []
    for names, of_runs in found.items():
        _, bias, _, coverage, given = judged(of_runs, TRUTHS["recall"])
        rows.append([*names, f"{bias:+.3f}", f"{coverage:.0%}", f"{given:.0%}"])
    table("Recall with segments", ["Case", "Window", "Bias", "Coverage", "Given"], rows)


def main():
    by_region()
    found = defaultdict(lambda: defaultdict(list))
    for seed in range(_RUNS):
        payments = WORLD.payments(seed, DAYS)
        for name, feed in feeds(payments, seed).items():
            model = model_of(payments, *feed)
            for window in "30d", "all":
                for metric in TRUTHS:
                    found[name, window][metric].append(readings(model, window, metric))
    rows = []
    for names, by_metric in found.items():
        rows.append([*names])
        for metric, truth in TRUTHS.items():
            _, bias, _, coverage, _ = judged(by_metric[metric], truth)
            rows[-1] += [f"{bias:+.3f}", f"{coverage:.0%}"]
    header = ["Labels", "Window", "Bias of recall", "Coverage", "Bias of precision", "Coverage"]
    table(f"Estimates after {DAYS} days, over {_RUNS} runs", header, rows)
