"""Pages of the default spike rule on real traffic, through the product's engine.

It prints the tables of docs/measurements.md, and fails if a budget is overspent.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import real
from benchmarks.fraud_world import PROMPT, Constant, World, day_of, time_of
from benchmarks.spike import table
from benchmarks.spike_rig import monitoring_with
from monitor.engine.engine import Engine
from monitor.times import DAY, HOUR, NEVER

BREAK_DAYS = 45, 100, 150.5, 200, 260.75, 320
YOUNG_STARTS = 10 + np.arange(48) * (6 + 17 / 24)  # each hour of the day twice


def transitions(payments, days, **rule):
    engine = Engine(monitoring_with(**rule))
    commands = real.commands(payments, days, "per" in rule)
    return [change for command in commands for change in engine.apply(command).transitions]


def pages(payments, days, **rule):
    found = transitions(payments, days, **rule)
    return [change for change in found if change.state == "firing" and not change.is_update]


def first_page(payments, start, days, **rule):
    """Days from `start` until receivers hear of something new; infinite if they do not."""
    found = transitions(payments, int(start) + days, **rule)
    times = [day_of(change.time) - start for change in found if change.state == "firing"]
    return min((time for time in times if time > 0), default=np.inf)


def sampled(payments, a_day):
    share = a_day * np.ptp(day_of(payments.predicted_at)) / len(payments.score)
    return payments.where(np.random.default_rng(0).random(len(payments.score)) < share)


def backlog_cleared(payments, start, days):
    """All misses that wait on that day are labeled within so many days."""
    waits = (payments.predicted_at < time_of(start)) & (payments.labeled_at > time_of(start))
    cleared = time_of(start + np.random.default_rng(0).random(len(waits)) * days)
    is_cleared = waits & ~payments.flagged & (payments.labeled_at < NEVER)
    sooner = np.minimum(payments.labeled_at, cleared)
    return replace(payments, labeled_at=np.where(is_cleared, sooner, payments.labeled_at))


def blocked(payments, start):
    """From that day on, scores over 0.75 never get a label."""
    is_blocked = (payments.predicted_at >= time_of(start)) & (payments.score > 0.75)
    return replace(payments, labeled_at=np.where(is_blocked, NEVER, payments.labeled_at))


def hours_late(payments):
    """Labeled after two to six hours, the later the higher the score, and a random hour more."""
    hours = 2 + 4 * payments.score + np.random.default_rng(0).exponential(1, len(payments.score))
    return replace(payments, labeled_at=payments.predicted_at + (hours * HOUR).astype(int))


def a_day_late(payments):
    """As where the truth is known after a fixed time."""
    return replace(payments, labeled_at=payments.predicted_at + DAY)


DELAYS = {
    "Prompt": lambda payments: payments,
    "Hours later": hours_late,
    "A day later": a_day_late,
    **{f"The delays of {s}": partial(real.with_real_delays, series=s) for s in real.SERIES},
}


def false_pages():
    flights, healthy = real.flights(), World().payments(0, 365)
    checked = World(legitimate=1000, flagged_delay=PROMPT, passed_delay=PROMPT, audit=Constant(1))
    return [
        ("Flights", flights, 367, {}, 4),
        ("Flights, by airport", flights, 367, {"per": "region"}, 4),
        ("Flights, false positives", flights, 367, {"spike": "false_positives"}, 4),
        ("Flights, 50 a day", sampled(flights, 50), 367, {}, 4),
        ("Flights, labeled hours later", hours_late(flights), 367, {}, 4),
        ("Flights, labeled a day later", a_day_late(flights), 367, {}, 4),
        ("The same, false positives", a_day_late(flights), 367, {"spike": "false_positives"}, 4),
        *(
            (f"Flights, delays of {s}", real.with_real_delays(flights, s), 367, {}, 4)
            for s in real.SERIES
        ),
        *((f"Real delays, {s}", real.hospital(s, negatives=0), 451, {}, 3) for s in real.SERIES),
        ("A backlog is cleared in a day", backlog_cleared(healthy, 180, 1), 365, {}, 1),
        ("A backlog is cleared in two weeks", backlog_cleared(healthy, 180, 14), 365, {}, 1),
        ("Scores over 0.75 start to be blocked", blocked(checked.payments(0, 120), 60), 120, {}, 0),
    ]


def first_weeks(payments, start):
    """As if the model had begun at that time, on day 0, and ran for four weeks."""
    made, earlier_by = day_of(payments.predicted_at), int(start) * DAY
    payments = payments.where((made >= start) & (made < start + 28))
    labeled_at = np.where(payments.labeled_at < NEVER, payments.labeled_at - earlier_by, NEVER)
    return replace(payments, predicted_at=payments.predicted_at - earlier_by, labeled_at=labeled_at)


def young():
    flights, starts, rows = real.flights(), YOUNG_STARTS, []
    for name, delayed in DELAYS.items():
        rows.append([name])
        for kind in "false_negatives", "false_positives":
            runs = (pages(first_weeks(delayed(flights), day), 29, spike=kind) for day in starts)
            rows[-1].append(f"{np.mean([*map(len, runs)]):.2f}")
        for age in 0.5, 3, 14:
            broken = (delayed(real.with_flags_lost(flights, 0.9, day + age)) for day in starts)
            runs = zip(map(first_weeks, broken, starts), starts % 1 + age, strict=True)
            days = np.array([first_page(payments, start, 8) for payments, start in runs])
            rows[-1].append(f"{np.median(days):.1f} ({np.isinf(days).sum()} unseen)")
    header = ["Labels", "False pages of misses", "Of false flags"]
    header += ["Break after 12 hours", "3 days", "14 days"]
    table(f"A model's first four weeks, over {len(starts)} runs", header, rows)


def breaks():
    flights = real.flights()

    def lost(share, late=lambda payments: payments, of=flights):
        return lambda day: late(real.with_flags_lost(of, share, day))

    return [
        ("Flights, 90% of flags lost", lost(0.9)),
        ("Flights, half lost", lost(0.5)),
        ("Flights, 50 a day, all lost", lost(1, of=sampled(flights, 50))),
        ("Flights labeled hours later, 90% lost", lost(0.9, hours_late)),
        ("Flights labeled a day later, 90% lost", lost(0.9, a_day_late)),
        (
            "Flights with the delays of 80+, 90% lost",
            lost(0.9, lambda p: real.with_real_delays(p, "80+")),
        ),
        *(
            (
                f"Real delays, {s}, misses from 20% to 50%",
                lambda d, s=s: real.hospital(s, d, negatives=0),
            )
            for s in real.SERIES
        ),
    ]


def main():
    rows = [
        [name, days, len(pages(p, days, **rule)), most]
        for name, p, days, rule, most in false_pages()
    ]
    table("False pages of an unchanged model", ["World", "Days", "Pages", "Allowed"], rows)
    found = [(name, [first_page(broken(d), d, 8) for d in BREAK_DAYS]) for name, broken in breaks()]
    delays = [[name, f"{np.median(days):.1f}", f"{max(days):.1f}"] for name, days in found]
    table(
        f"Days to the page, over {len(BREAK_DAYS)} breaks", ["Break", "Median", "Slowest"], delays
    )
    if any(raised > most for *_, raised, most in rows):
        sys.exit("a budget is overspent")
