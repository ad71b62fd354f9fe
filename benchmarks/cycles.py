"""Pages of the default spike rules on simulated traffic that follows the clock and the calendar.

It prints two tables of docs/measurements.md.
"""

import numpy as np

from benchmarks.fraud_world import Payments, day_of, time_of
from benchmarks.spike import table
from monitor.config.loading import config_of
from monitor.engine.commands import Ingest
from monitor.engine.engine import Engine
from monitor.events.outcomes import Outcomes

_RUNS, _DAYS, _VOLUMES = 12, 42, (2000, 20_000)


def traffic(shift, seed=0, a_day=5000, days=3):
    """Its scores are the true chances. Their log odds are normal, around `shift` of the day."""
    chance = np.random.default_rng(seed)
    day = np.sort(chance.random(a_day * days) * days)
    score = 1 / (1 + np.exp(-chance.normal(shift(day), 1)))
    times = time_of(day)
    return Payments(times, times, chance.random(len(day)) < score, score, np.zeros(len(day), int))


def incidents(payments, batch=10**6, **config):
    """The rule and the day of each."""
    engine, found = Engine(config_of(config).monitoring), []
    for start in range(0, len(payments.score), batch):
        rows = np.arange(start, min(start + batch, len(payments.score)))
        times = payments.predicted_at[rows]
        outcomes = Outcomes.of_labeled(payments.events(rows, times, False), times)
        command = Ingest(int(times[-1]), [outcomes], first_seen={"default": int(times[0])})
        found += engine.apply(command).transitions
    starts = (change for change in found if change.state == "firing" and not change.is_update)
    return [(change.subject.name, day_of(change.time)) for change in starts]


def cycle(day, peak, size):
    return size * np.cos(2 * np.pi * (day - peak))


def _days_differ(day):
    """Each run begins at another time, which seeds it."""
    return np.random.default_rng(int(day[0] * 100)).normal(0, 0.1, 100)[day.astype(int)]


def _bursts(day):
    return 0.15 * np.random.default_rng(1).standard_t(3, 20_000)[(day * 288).astype(int)]


_WORLDS = {
    "None": lambda day: 0 * day,
    "Daily, ±0.15": lambda day: cycle(day, 0, 0.15),
    "Daily, ±1": lambda day: cycle(day, 0, 1),
    "Weekends, -0.3": lambda day: -0.3 * (day % 7 >= 5),
    "43 minutes a night, -1": lambda day: -1.0 * (day % 1 < 0.03),
    "Each day its own, with a standard deviation of 0.1": _days_differ,
    "Every 5 minutes, 0.15 times Student's t with 3 degrees of freedom": _bursts,
}


def _runs(shift, a_day, days, break_size=0):
    """They begin at different times of the day and of the week. A break comes 12 hours later."""
    for run in range(_RUNS):

        def shifted(day, start=run * 7 / _RUNS):
            return shift(day + start) - break_size * (day > 0.5)

        yield incidents(traffic(shifted, run, a_day, days))


def main():
    rows = []
    for name, shift in _WORLDS.items():
        for a_day in _VOLUMES:
            found = (each for run in _runs(shift, a_day, _DAYS) for each in run)
            days = [day for rule, day in found if "Spike" in rule]
            counts = np.histogram(days, [0, 1, 7, _DAYS])[0] / _RUNS
            rows.append([name, f"{a_day:,}", *(f"{count:.1f}" for count in counts)])
    header = ["Shift of the log odds", "A day", "First day", "Rest of the week", "Weeks 2 to 6"]
    table(f"Mean incidents of both spike rules, over {_RUNS} runs", header, rows)
    rows = []
    for name in [*_WORLDS][:3]:
        rows.append([name])
        for size in 1, 3:
            runs = _runs(_WORLDS[name], _VOLUMES[0], 4, size)
            seen = (any(r == "FalseNegativeSpike" and d > 0.5 for r, d in run) for run in runs)
            rows[-1].append(sum(seen))
    header = ["Shift of the log odds", "A break of -1", "Of -3"]
    table(f"Breaks on the first day that paged, of {_RUNS}", header, rows)
