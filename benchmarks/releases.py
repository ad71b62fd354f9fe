"""What a release does to the default spike rule, in simulation and on real flights.

It prints the tables of docs/measurements.md, and fails if healthy releases page too often.
"""

import sys
from dataclasses import replace

import numpy as np

from benchmarks import real
from benchmarks.fraud_world import World, changing, day_of
from benchmarks.spike import table
from benchmarks.spike_rig import monitoring_with
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.outputs.versions import versions_of

RELEASES, WEEK, SEEDS = 50, 7, 9
RELEASE_DAY = 120
MOST_PAGES = 4  # in a year

_SPLIT = 1000  # a seed that no world uses, or a version would go with a delay


def promptly(payments):
    return replace(payments, labeled_at=payments.predicted_at)


def with_versions(payments, version_of):
    """The only segment column of a model without `segments` is its version."""
    day = day_of(payments.predicted_at)
    return replace(payments, region=version_of(day, np.random.default_rng(_SPLIT).random(len(day))))


def run(payments, days, has_versions=True):
    engine, pages = Engine(monitoring_with()), []
    for command in real.commands(payments, days, has_versions):
        changes = engine.apply(command).transitions
        pages += [day_of(c.time) for c in changes if c.state == "firing" and not c.is_update]
    return engine, pages


def days_to_page(payments, days, has_versions):
    pages = run(payments, RELEASE_DAY + days, has_versions)[1]
    return min((day - RELEASE_DAY for day in pages if day > RELEASE_DAY), default=np.inf)


def doubled(seed, is_late, share, days):
    """Version 1 has this share of the traffic from the release on, and misses twice as many."""
    worlds = World(), World(recall=changing(0.8, 0.6, RELEASE_DAY))
    old, new = (world.payments(seed, RELEASE_DAY + days) for world in worlds)
    old = with_versions(old, lambda day, lot: ((day >= RELEASE_DAY) & (lot < share)).astype(int))
    score, labeled_at = (
        np.where(old.region, getattr(new, c), getattr(old, c)) for c in ("score", "labeled_at")
    )
    payments = replace(old, score=score, labeled_at=labeled_at)
    return payments if is_late else promptly(payments)


def times_to_page():
    for labels, is_late, share, days in [
        ("Prompt", False, 1, 5),
        ("Misses after 20 days", True, 1, 25),
        ("Prompt", False, 0.1, 40),
        ("Misses after 20 days", True, 0.1, 60),
    ]:
        worlds = [doubled(seed, is_late, share, days) for seed in range(SEEDS)]
        medians = (
            np.median([days_to_page(w, days, known) for w in worlds]) for known in (True, False)
        )
        yield [
            labels,
            f"{share:.0%}",
            *(f"{d:.2f}" if d < np.inf else f"over {days}" for d in medians),
        ]


def weekly(day, lot):
    return np.clip((day - 10) // WEEK + 1, 0, RELEASES).astype(int)


def gradually(day, lot):
    """Each takes a tenth of the traffic for two days, and half for two more."""
    share = np.select([(day - 10) % WEEK < 2, (day - 10) % WEEK < 4], [0.1, 0.5], 1)
    return weekly(np.where(lot < share, day, day - WEEK), lot)


def healthy():
    flights, simulated = real.flights(), World().payments(0, 365)
    for name, payments in [
        ("Simulated, prompt", promptly(simulated)),
        ("Simulated, misses after 20 days", simulated),
        ("Flights", flights),
        ("Flights, real delays", real.with_real_delays(flights, "80+")),
    ]:
        row, verdicts = [name, len(run(payments, 365, has_versions=False)[1])], []
        for plan in weekly, gradually:
            engine, pages = run(with_versions(payments, plan), 365)
            engine.apply(Tick(engine.now))
            verdicts += [v["verdict"] for v in versions_of(engine.snapshot().models["default"])[1:]]
            row.append(len(pages))
        yield [*row, f"{sum(v != 'undecided' for v in verdicts)} of {len(verdicts)}"]


def main():
    headers = ["Labels", "Share of the traffic", "As a release", "With no release"]
    table(f"Days to the page once misses double, median of {SEEDS}", headers, [*times_to_page()])
    headers = ["World", "No release", "Released at once", "Rolled out", "False verdicts"]
    table(f"False pages in a year of {RELEASES} healthy releases", headers, rows := [*healthy()])
    if any(max(row[2:4]) > MOST_PAGES for row in rows):
        sys.exit("a budget is overspent")
