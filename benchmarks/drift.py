"""Warnings of the drift rule on traffic with daily and weekly cycles, through the product's engine.

A logistic model has four inputs. Night and weekend traffic is thinner, and has other values in two
of them. Each day also differs a little from all others, which a plain test takes for drift.
The real flights follow, if their data is there.
"""

import json
import os
import subprocess
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit
from scipy.stats import ks_2samp

from benchmarks import real
from benchmarks.fraud_world import HOURS, WEEK, WEEKS, Payments, day_of, time_of
from benchmarks.rig import scratch
from benchmarks.spike import mean_of, table
from benchmarks.traffic import labeled_events
from monitor.config.loading import config_of
from monitor.engine.engine import Engine
from monitor.times import NEVER
from tests.support.processes import COMMAND

WEIGHTS = np.array([1.2, 1.0, 0.8, 0.6])
STUCK = [
    ("The strongest, low", 0, -2),
    ("The weakest, low", 3, -2),
    ("The strongest, at its mean", 0, 0),
    ("The weakest, at its mean", 3, 0),
]
RULES = [
    {"name": "scores", "drift": "scores"},
    {"name": "predicted_rate", "drift": "predicted_rate"},
    {"name": "labeled", "spike": "false_negatives"},
]


@dataclass(frozen=True)
class Traffic:
    a_day: int = 50_000
    stuck: int | None = None  # which input
    stuck_from: float = np.inf
    stuck_at: float = 0  # standard deviations from its mean
    daily: float = 0.05  # the standard deviation of a whole day's shift in one input

    def rows(self, seed, days):
        """Each one's day, inputs as the model saw them, score and truth."""
        random, hours = np.random.default_rng(seed), np.arange(days * 24)
        volume = WEEK[hours // 24 % 7] * (1 - 0.6 * np.cos(2 * np.pi * (hours - 3) / 24))
        counts = random.poisson(volume * self.a_day / 24)
        day = np.sort((np.repeat(hours, counts) + random.random(counts.sum())) / 24)
        inputs = random.standard_normal((4, len(day)))
        inputs[0] += 0.4 * np.cos(2 * np.pi * (day - 3 / 24))
        inputs[1] += 0.4 * (day % 7 >= 5)
        inputs[1] += self.daily * random.standard_normal(days)[day.astype(int)]
        is_positive = random.random(len(day)) < expit(2 * WEIGHTS @ inputs - 8)
        if self.stuck is not None:
            inputs[self.stuck, day >= self.stuck_from] = self.stuck_at
        return day, inputs, expit(2 * WEIGHTS @ inputs - 6.5), is_positive

    def payments(self, seed, days, labeled=True):
        (day, _, score, is_positive), random = self.rows(seed, days), np.random.default_rng(seed)
        delay = np.where(score >= 0.5, HOURS.draw(random, day), WEEKS.draw(random, day))
        comes = np.where(labeled & is_positive, time_of(day + delay), NEVER)
        return Payments(time_of(day), comes, is_positive, score, np.zeros(len(day), int))


UNSTEADY = Traffic(10_000, daily=0.5)


def transitions(commands, rules):
    config = {"windows": ["1h"], "alerts": rules, "max_cases": 0}
    config["segments"] = ["region"] * any("per" in rule for rule in rules)
    engine = Engine(config_of(config).monitoring)
    return [change for command in commands for change in engine.apply(command).transitions]


def warnings(payments, days, rules):
    """By rule, the days on which it fired."""
    by_region = any("per" in rule for rule in rules)
    a_batch = max(days * 20_000 // len(payments.score), 1)  # days
    commands = payments.commands(time_of([*range(a_batch, days, a_batch), days]), by_region)
    if (payments.labeled_at == payments.predicted_at).all():
        commands = real.commands(payments, days, by_region)
    found = {rule["name"]: [] for rule in rules}
    for change in transitions(commands, rules):
        if change.state == "firing" and not change.is_update:
            found[change.subject.name].append(day_of(change.time))
    return found


def with_stuck_score(payments, score, start, end=np.inf):
    day = day_of(payments.predicted_at)
    return replace(payments, score=np.where((day >= start) & (day < end), score, payments.score))


def with_rare_flags(payments, factor=1.0, start=np.inf, end=np.inf):
    """It flags 2%, and for a time so many times that. The other scores hardly move."""
    score, random = payments.score, np.random.default_rng(0)
    score = expit(logit(score) - logit(np.quantile(score, 0.98)))
    day, flagged = day_of(payments.predicted_at), score >= 0.5
    turns = flagged if factor < 1 else ~flagged
    chance = 1 - factor if factor < 1 else (factor - 1) * flagged.mean() / turns.mean()
    is_turned = turns & (day >= start) & (day < end) & (random.random(len(day)) < chance)
    others = random.choice(score[~turns], len(day))
    return replace(payments, score=np.where(is_turned, others, score))


def hours_to_see_stuck_scores(payments, score, starts, length):
    """From the first prediction of each incident; NaN if it is not seen."""
    for start in starts:
        payments = with_stuck_score(payments, score, start, start + length)
    found = warnings(payments, int(starts[-1] + length) + 2, RULES[:1])["scores"]
    firsts = day_of(payments.predicted_at[payments.predicted_at.searchsorted(time_of(starts))])
    first_warnings = np.append(found, np.inf)[np.searchsorted(found, firsts)]
    return np.where(first_warnings < firsts + length, 24 * (first_warnings - firsts), np.nan)


def plain_test(payments, days):
    """Days with an hour that the two-sample test tells from the first week, at p below 0.001."""
    hour = (day_of(payments.predicted_at) * 24).astype(int)
    hours = np.split(payments.score, np.searchsorted(hour, np.arange(1, days * 24)))
    first_week = np.concatenate(hours[:168])[::20]
    differ = (len(h) > 1 and ks_2samp(h, first_week, method="asymp").pvalue < 0.001 for h in hours)
    return int(np.fromiter(differ, bool).reshape(days, 24).any(axis=1).sum())


def false_warnings():
    rows = []
    worlds = [(50, 365), (2_000, 365), (50_000, 365), (500_000, 42)]
    for traffic, days in [(Traffic(n), days) for n, days in worlds] + [(UNSTEADY, 365)]:
        payments = traffic.payments(0, days, labeled=False)
        found = warnings(payments, days, RULES[:2]).values()
        name = f"{traffic.a_day:,}" + ", unsteady" * (traffic is UNSTEADY)
        rows.append([name, days, *map(len, found), plain_test(payments, days)])
    header = [
        "Predictions a day",
        "Days",
        "`scores`",
        "`predicted_rate`",
        "Days a plain test warns",
    ]
    table("False warnings, from an empty start", header, rows)


def time_to_warn(runs=7):
    """A drift rule has two days, and the spike rule four weeks."""
    rows = []
    for name, stuck, value in STUCK:
        hours = []
        for seed in range(runs):
            start = 15 + seed % 7 + (3 * seed + 0.3) / 24
            payments = Traffic(50_000, stuck, start, value).payments(seed, int(start) + 30)
            found = warnings(payments, int(start) + 3, RULES[:2])
            found |= warnings(payments, int(start) + 30, RULES[2:])
            first = (min([day for day in own if day > start] or [np.nan]) for own in found.values())
            hours.append([24 * (day - start) for day in first])
        scores, rate, labeled = np.array(hours).T
        rows.append(
            [name, mean_of(scores), f"{np.nanmax(scores):.1f}", mean_of(rate), mean_of(labeled)]
        )
    header = ["Stuck input", "`scores`", "At most", "`predicted_rate`", "Spike rule"]
    table(f"Mean hours to the warning, over {runs} runs", header, rows)


def stuck_scores():
    """On the flights, a stuck score begins once at each hour of the day, 15 days apart."""
    worlds = [("50 a day", Traffic(50).payments(0, 367, labeled=False), 5, [0.001, 0.02, 0.9])]
    if real.DATA.exists():
        worlds += [("Flights", real.flights(), 1, [0.01, 0.2, 0.4, 0.55, 0.99])]
    rows, starts = [], 12 + np.arange(24) * (15 + 1 / 24)
    for name, payments, length, scores in worlds:
        for score in scores:
            hours = hours_to_see_stuck_scores(payments, score, starts, length)
            rows.append([name, score, mean_of(hours), f"{np.nanmax(hours):.1f}"])
    table("Hours to see a stuck score", ["World", "Stuck at", "Mean", "At most"], rows)


def rare_flags(runs=5, factors=(0, 0.25, 0.5, 3)):
    """A change has about 18 days to be seen."""
    rows = []
    for a_day in 300, 1_000, 5_000, 30_000:
        healthy = with_rare_flags(Traffic(a_day).payments(0, 365, labeled=False))
        rows.append([f"{a_day:,}", len(warnings(healthy, 365, RULES[:1])["scores"])])
        for factor in factors:
            days = []
            for seed in range(runs):
                payments, start = Traffic(a_day).payments(seed, 50, labeled=False), 30 + 1.3 * seed
                found = warnings(with_rare_flags(payments, factor, start), 50, RULES[:1])["scores"]
                days += [day - start for day in found if day > start][:1]
            rows[-1].append(f"{np.median(days):.1f} ({len(days)})" if days else "(0)")
    header = ["Predictions a day", "False warnings in a year", *(f"Flags x {f}" for f in factors)]
    table(f"2% flagged: median days to the warning (runs that warned, of {runs})", header, rows)


def flights():
    rules = [*RULES[:2], {"name": "scores, by airport", "drift": "scores", "per": "region"}]
    found = warnings(real.flights(), 367, rules)
    rows = [[name, len(days), " ".join(f"{d:.0f}" for d in days)] for name, days in found.items()]
    table("Warnings in a year of flights", ["Rule", "Warnings", "On days"], rows)


def cost(turns=3):
    """The least CPU time of each, taken in turn."""
    rows = []
    with scratch() as folder:
        events = labeled_events(2_000_000, days=30)
        events.write_parquet(simulated := folder / "events.parquet")
        inputs = {"2 million rows over 30 days": simulated}
        if real.DATA.exists():
            inputs["Flights"] = real.DATA / "flights" / "flights.parquet"
        for name, path in inputs.items():
            seconds = [[_report(path, folder, r) for r in ([], RULES[:1])] for _ in range(turns)]
            rows.append([name, *(f"{least:.2f}" for least in np.min(seconds, axis=0))])
    table("CPU seconds of `monitor report`", ["Input", "Spike rule", "With a drift rule"], rows)


def _report(path, folder, rules):
    (config := folder / "monitor.yaml").write_text(json.dumps({"alerts": [RULES[2], *rules]}))
    before = os.times()
    subprocess.run([*COMMAND, "report", path, "--config", config], capture_output=True, check=True)
    after = os.times()
    return after.children_user + after.children_system - sum(before[2:4])


def main():
    false_warnings()
    time_to_warn()
    stuck_scores()
    rare_flags()
    cost()
    if real.DATA.exists():
        flights()
