"""False alarms and delay of the spike rule, on seeded streams through the product's engine.

It prints the tables of docs/measurements.md, and fails if a budget
is overspent or a delay is more than 1.25 times that of a CUSUM told the new rate.
"""

import sys
from functools import partial

import numpy as np

from benchmarks.spike_rig import Rig, misses, monitoring_with
from benchmarks.spike_rivals import adwin, told_cusum, window_threshold
from monitor.times import DAY, SECOND

BASELINE, BUDGET = 0.1, 50_000
CASES = 200 * BUDGET
HEALTHY = 2000  # cases before a rise
RISES = {0.15: 6000, 0.2: 1500, 0.3: 600, 0.5: 300}  # and cases enough for any method to see each
TOLD_DELAYS = {0.2: 137, 0.3: 48, 0.5: 17}
MOST_RATIO = 1.25

given = partial(monitoring_with, baseline=BASELINE, false_alarm_every=BUDGET)


def table(title, header, rows):
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def alarms_of(monitoring):
    return lambda missed: [alarm.event for alarm in Rig(monitoring).feed(missed).alarms]


def delays(alarms_in, raised, runs, healthy=HEALTHY, length=None):
    """Cases from the rise to the alarm, or NaN. Runs with an earlier alarm are left out."""
    random, found = np.random.default_rng(1), []
    for _ in range(runs):
        alarms = alarms_in(misses(random, (healthy, BASELINE), (length or RISES[raised], raised)))
        found.append(alarms[0] - healthy if len(alarms) else np.nan)
    return np.array([delay for delay in found if not delay <= 0])


def mean_of(found):
    seen = found[~np.isnan(found)]
    if not len(seen):
        return "unseen"
    unseen = f" ({1 - len(seen) / len(found):.1%} unseen)" if len(seen) < len(found) else ""
    return f"{seen.mean():,.1f} ± {seen.std() / len(seen) ** 0.5:.1f}{unseen}"


def compare_delays():
    healthy = misses(np.random.default_rng(2), (CASES, BASELINE))
    window, rule = window_threshold(healthy, BUDGET), alarms_of(given())
    own = {rate: delays(rule, rate, 2000) for rate in RISES}
    told = {rate: told_cusum(BASELINE, rate, healthy, BUDGET) for rate in RISES}
    methods = {
        "CUSUM told the new rate": [delays(told[rate], rate, 2000) for rate in RISES],
        "**Spike rule**": own.values(),
        "Threshold on the last 1,000": [delays(window, rate, 2000) for rate in RISES],
        "river's ADWIN": [delays(adwin, rate, 300) for rate in RISES],
        "Told CUSUM, no healthy start": [delays(told[rate], rate, 1000, 0) for rate in RISES],
        "Spike rule, no healthy start": [delays(rule, rate, 1000, 0) for rate in RISES],
    }
    rows = [[name, *map(mean_of, found)] for name, found in methods.items()]
    table("Mean positives to the alarm", ["Miss rate becomes", *map("{:.0%}".format, RISES)], rows)
    print(f"\nADWIN's false alarms in 2,000,000 positives: {len(adwin(healthy[:2_000_000]))}")
    return all(own[rate].mean() <= MOST_RATIO * told for rate, told in TOLD_DELAYS.items())


def healthy_streams(random):
    """For each scenario: its name, the false alarms raised, and those that the budget allows."""

    def count(monitoring, rate=BASELINE, cases=CASES, **columns):
        return len(Rig(monitoring).feed(misses(random, (cases, rate)), **columns).alarms)

    def regions(weights):
        return random.choice(len(weights), CASES, p=weights / weights.sum()).astype(np.int8)

    allowed, learned = CASES // BUDGET, partial(given, baseline=None)
    even, uneven = regions(np.ones(20)), regions(0.7 ** np.arange(20))
    yield "10% baseline", count(given()), allowed
    yield "2% baseline", count(given(baseline=0.02), 0.02), allowed
    yield "20 segments", count(given(per="region"), regions=even), allowed
    yield "20 segments, 30% to 0.03% in size", count(given(per="region"), regions=uneven), allowed
    yield "Learned baseline", count(learned()), allowed
    for rate in (0.02, 0.4):
        starts = sum(count(learned(), rate, CASES // 1000) for _ in range(1000))
        yield f"Learned at {rate:.0%}, 1,000 fresh starts", starts, allowed
    yield "Learned, 20 uneven segments", count(learned(per="region"), regions=uneven), allowed

    days, monthly = 5000, partial(given, false_alarm_every="25d")
    times = np.sort(random.integers(0, days * DAY, CASES))
    nightly = times // DAY * DAY
    yield "`25d`, 2,000 a day at random times", count(monthly(), times=times), days // 25
    yield "`25d`, one shuffled batch a day", count(monthly(), times=nightly), days // 25
    missed = misses(random, (CASES, BASELINE))
    in_batches = missed[np.lexsort((missed, nightly))]
    stepped = Rig(monthly(step="1d")).feed(in_batches, times)
    yield "`25d`, `step: 1d`, each day's misses last", len(stepped.alarms), days // 25


def check_budgets():
    rows = list(healthy_streams(np.random.default_rng(3)))
    table(f"False alarms in {CASES:,} healthy positives", ["Stream", "Raised", "Allowed"], rows)
    return all(raised <= allowed for _, raised, allowed in rows)


def show_learning():
    rule = alarms_of(given(baseline=None))
    rows = [
        [
            f"{healthy:,}",
            *(mean_of(delays(rule, rate, 300, healthy, 10_000)) for rate in (0.2, 0.5)),
        ]
        for healthy in (100, 500, 1000, 10_000)
    ]
    table("Mean positives to the alarm, baseline learned", ["Learned from", "20%", "50%"], rows)


def show_incidents(length=5000, runs=300):
    random, rows, monitoring = np.random.default_rng(4), [], given()
    for rate in RISES:
        pages, onsets, returns = [], [], []
        for _ in range(runs):
            missed = misses(random, (HEALTHY, BASELINE), (length, rate), (5000, BASELINE))
            rig, end = Rig(monitoring).feed(missed), HEALTHY + length
            alarms = [alarm for alarm in rig.alarms if alarm.event <= end]
            if alarms and alarms[0].event <= HEALTHY:
                continue
            pages.append(len(alarms))
            began = (np.datetime64(alarm.evidence["began"][:-1], "us") for alarm in alarms[:1])
            onsets += [abs(each.astype(int) // SECOND - HEALTHY - 1) for each in began]
            ends = [c.event - end for c in rig.changes if c.state == "resolved" and c.event > end]
            returns += ends[:1]
        figures = np.mean(pages), np.median(onsets), np.mean(returns)
        rows.append([f"{rate:.0%}", *"{:.2f} {:.0f} {:.0f}".format(*figures).split()])
    header = ["Miss rate", "Pages", "Median error of `began`", "Mean positives to resolve"]
    table(f"An incident of {length:,} positives", header, rows)


def main():
    held = [compare_delays(), check_budgets()]
    show_learning()
    show_incidents()
    if not all(held):
        sys.exit("a delay or a budget is over its limit")
