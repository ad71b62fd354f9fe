"""Pages of the spike rule when labels come late, in the fraud world, through the product's engine.

It prints the tables of docs/measurements.md, and fails if a budget is overspent or a delay is
more than 1.25 times that of an oracle.
"""

import sys
from dataclasses import replace

import numpy as np

from benchmarks.fraud_world import (
    ATTACK,
    BREAK,
    CHANGE_DAY,
    HEALTHY,
    HOURS,
    WEEKS,
    Constant,
    Delay,
    World,
    changing,
    day_of,
    time_of,
)
from benchmarks.spike import MOST_RATIO, mean_of, table
from benchmarks.spike_rig import monitoring_with
from monitor.alerts.spike.budget import DEFAULT_CASES
from monitor.engine.engine import Engine
from monitor.stats.spike import RISES

YEAR = 365
GIVEN = {"baseline": 0.2, "false_alarm_every": "365d"}
MISSES_FIRST = {"flagged_delay": WEEKS, "passed_delay": HOURS}


def transitions(world, seed, days, **rule):
    engine, payments = Engine(monitoring_with(**rule)), world.payments(seed, days)
    commands = payments.commands(time_of([*range(100, days, 100), days]), "per" in rule)
    found = (each for command in commands for each in engine.apply(command).transitions)
    return [each for each in found if not each.is_update]


def pages(world, seed, days, **rule):
    return [each for each in transitions(world, seed, days, **rule) if each.state == "firing"]


def began(page):
    return day_of(np.datetime64(page.evidence["began"][:-1], "us").astype(int))


def nightly(day, flagged):
    return np.where(flagged, day, np.ceil(day - 0.1) + 0.1)


def weekly(day, flagged):
    return np.where(flagged, day, np.ceil((day - 0.1) / 7) * 7 + 0.1)


def monthly(day, flagged):
    return np.where(flagged, day, np.ceil((day - 0.1) / 30) * 30 + 0.1)


def stopping(stops_flagged, stops_passed):
    """A feed that stops for a week, and then catches up."""

    def arrival(day, flagged):
        stopped = np.where(flagged, stops_flagged, stops_passed)
        return np.where(stopped & (day >= CHANGE_DAY), np.maximum(day, CHANGE_DAY + 7.3), day)

    return arrival


USUAL = {
    "Traffic doubles": World(traffic=changing(1, 2)),
    "Traffic halves": World(traffic=changing(1, 0.5)),
    "Three weeks of triple fraud, at the same recall": World(frauds=changing(150, 450, end=201)),
    "A holiday: ten days at a fifth of the traffic": World(traffic=changing(1, 0.2, end=190)),
    "Misses come in a nightly file": World(arrival=nightly),
    "The audit rate doubles, and misses come from it alone": World(
        legitimate=600, reported=Constant(0), audit=changing(0.3, 0.6)
    ),
    "20 segments": World(regions=20),
}
UNUSUAL = {
    "Misses are labeled first": World(**MISSES_FIRST),
    "Misses come in a weekly file": World(arrival=weekly),
    "Misses come in a monthly file": World(arrival=monthly),
    "Misses' delays double": World(passed_delay=Delay(changing(20, 40), 0.7, 180)),
    "Catches' delays go from 4 hours to 4 days": World(
        flagged_delay=Delay(changing(1 / 6, 4), 0.8)
    ),
    "All labels stop for a week": World(arrival=stopping(True, True)),
    "Catches' labels stop for a week": World(arrival=stopping(True, False)),
    "Misses' labels stop for a week": World(arrival=stopping(False, True)),
    "Misses' delays halve": World(passed_delay=Delay(changing(20, 10), 0.7)),
}


def false_pages(world, runs, years):
    """Those raised and those allowed, with the default rule and with the baseline given."""
    per, days = {"per": "region"} if world.regions > 1 else {}, years * YEAR
    # The baseline is a rate among labeled cases.
    labeled = 1 - (1 - world.reported(0)) * (1 - world.audit(0))
    given = GIVEN | {"baseline": float(0.2 * labeled / (0.8 + 0.2 * labeled))}
    cases = sum(world.payments(seed, days).fraud.sum() for seed in range(runs))
    for rule, allowed in ({}, int(cases // DEFAULT_CASES)), (given, runs * years):
        yield sum(len(pages(world, seed, days, **rule, **per)) for seed in range(runs)), allowed


def check_budgets(title, worlds):
    """`worlds` holds a name, a world, the runs, and the years in each."""
    rows, held = [], True
    for name, world, runs, years in worlds:
        found = list(false_pages(world, runs, years))
        held &= all(raised <= allowed for raised, allowed in found)
        rows.append([name, f"{runs} x {years}", *(f"{raised} of {most}" for raised, most in found)])
    table(title, ["World", "Runs x years", "Default rule", "Baseline given"], rows)
    return held


def told_everything(world, seed, days, every):
    """The day of the first page of the same test, told the true healthy odds at each age.

    It runs at the end of each day, with one false alarm allowed in `every` days.
    """
    payments, ages = world.payments(seed, days), np.arange(days)[:, None] + np.arange(0.01, 1, 0.02)
    missed, caught = (
        d.labeled_by(ages).mean(axis=1) for d in (world.passed_delay, world.flagged_delay)
    )
    rate = 0.2 * missed / (0.2 * missed + 0.8 * caught)
    made, labeled = day_of(payments.predicted_at).astype(int), day_of(payments.labeled_at)
    for day in range(CHANGE_DAY + 1, days + 1):
        known = labeled < day
        cases = np.bincount(day - 1 - made[known], minlength=day)
        misses = np.bincount(day - 1 - made[known & ~payments.flagged], minlength=day)
        rises = RISES[:, None]
        logs = (misses * np.log(rises) - cases * np.log1p((rises - 1) * rate[:day])).cumsum(axis=1)
        if np.exp(logs).mean(axis=0).sum() >= every:
            return day
    return np.nan


def days_to_page(world, runs, **rule):
    """With the errors of `began`. Runs whose alert is firing when the change comes are left out."""
    days, errors = [], []
    for seed in range(runs):
        found = transitions(world, seed, CHANGE_DAY + 30, **rule)
        later = [each for each in found if day_of(each.time) > CHANGE_DAY]
        if (len(found) - len(later)) % 2 == 0:
            days.append(day_of(later[0].time) - CHANGE_DAY if later else np.nan)
            errors += [abs(began(page) - CHANGE_DAY) for page in later[:1]]
    return np.array(days), errors


def compare_delays(runs=30):
    worlds = {
        "Attack": ATTACK,
        "Break": BREAK,
        "Break, misses first": replace(BREAK, **MISSES_FIRST),
    }
    rows, held = [], True
    for name, world in worlds.items():
        told = np.array([told_everything(world, s, CHANGE_DAY + 30, YEAR) for s in range(runs)])
        (learned, errors), (given, _) = (days_to_page(world, runs, **rule) for rule in ({}, GIVEN))
        told = told - CHANGE_DAY
        held &= name not in ("Attack", "Break") or (
            np.mean([learned.mean(), given.mean()] <= MOST_RATIO * told.mean()) == 1
        )
        rows.append([name, *map(mean_of, (learned, given, told)), f"{np.median(errors):.0f}"])
    header = ["Change", "Default rule", "Baseline given", "Oracle", "Error of `began`"]
    table(f"Mean days to the page, over {runs} runs", header, rows)
    return held


def main():
    usual = [("Healthy", HEALTHY, 10, 5), *((name, each, 5, 1) for name, each in USUAL.items())]
    held = [compare_delays(), check_budgets("False pages, and those allowed", usual)]
    unusual = [(name, each, 5, 1) for name, each in UNUSUAL.items()]
    check_budgets("The same where the test's assumptions fail", unusual)
    if not all(held):
        sys.exit("a delay or a budget is over its limit")
