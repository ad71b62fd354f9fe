"""Alerts of the default rules on the flights, as their traffic and their labels change.

It prints a table of docs/measurements.md.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import real
from benchmarks.fraud_world import day_of, time_of
from benchmarks.real_pages import DELAYS
from benchmarks.spike import table
from monitor.config.loading import config_of
from monitor.engine.engine import Engine
from monitor.times import NEVER

_DAYS, _YOUNG = 180, 9
_RULES = "FalseNegativeSpike", "FalsePositiveSpike", "ScoresDrifted", "LabelsStalled"


def _chosen(payments, share):
    return np.random.default_rng(1).random(len(payments.score)) < share


def only(payments, is_kept):
    """`is_kept` takes the day of each prediction."""
    return payments.where(is_kept(day_of(payments.predicted_at)))


def in_batches(payments, days):
    """Each is scored at the end of its period, with all others of that period."""
    times = time_of(np.ceil(day_of(payments.predicted_at) / days) * days + 0.25)
    return replace(payments, predicted_at=times, labeled_at=times)


def after_a_pilot(payments):
    return only(payments, lambda day: (day >= 80) | _chosen(payments, 0.01))


def with_an_audit(payments):
    is_labeled = payments.flagged | _chosen(payments, 0.05)
    return replace(payments, labeled_at=np.where(is_labeled, payments.labeled_at, NEVER))


def _same(payments):
    return payments


# What is done to the predictions, and then to their labels.
_WORLDS = {
    "No change": (_same, _same),
    "A pause of 20 days": (partial(only, is_kept=lambda day: (day < 80) | (day >= 100)), _same),
    "Weekdays only": (partial(only, is_kept=lambda day: day % 7 < 5), _same),
    "The same eight hours of UTC only": (
        partial(only, is_kept=lambda day: (day % 1 > 0.55) & (day % 1 < 0.9)),
        _same,
    ),
    "A pilot on 1%, then all": (after_a_pilot, _same),
    "Scored nightly": (partial(in_batches, days=1), _same),
    "Scored weekly": (partial(in_batches, days=7), _same),
    "5% of passed cases labeled": (_same, with_an_audit),
    "90% of flags lost for 20 days": (
        partial(real.with_flags_lost, share=0.9, start=80, end=100),
        _same,
    ),
}


def _alerts(payments):
    engine = Engine(config_of({}).monitoring)
    found = (c for each in real.commands(payments, _DAYS) for c in engine.apply(each).transitions)
    return Counter(
        change.subject.name
        for change in found
        if change.state == "firing" and not change.is_update and day_of(change.time) > _YOUNG
    )


def main():
    rows = []
    for name, (scored, labeled) in _WORLDS.items():
        runs = [_alerts(labeled(late(scored(real.flights())))) for late in DELAYS.values()]
        counts = ([run[rule] for run in runs] for rule in _RULES)
        rows.append([name, *(f"{np.mean(each):.1f} ({max(each)})" for each in counts)])
    title = f"Alerts from day {_YOUNG} to {_DAYS}: the mean and the most, by kind of delay"
    table(title, ["Traffic", *_RULES], rows)
