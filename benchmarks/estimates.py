"""How near the engine's estimates come to the truth, in the fraud world and under real delays."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks import real
from benchmarks.fraud_world import (
    ATTACK,
    BREAK,
    CHANGE_DAY,
    PROMPT,
    WEEK,
    Constant,
    Delay,
    World,
    changing,
    time_of,
)
from benchmarks.real_pages import blocked
from monitor.config.loading import config_of
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.figures.scores import ScoreFigures
from monitor.figures.selection import Selection
from monitor.outputs.window import estimate_of
from monitor.times import NEVER

COSTS = {"false_negative": 100, "false_positive": 5}
LATE = {"windows": ["14d", "30d"], "label_wait": "90d", "unlabeled": "negative", "alerts": []}
REAL = LATE | {"windows": ["14d"], "label_wait": "75d"}
YEAR = LATE | {"label_wait": "180d", "unlabeled": "negative_unless_flagged"}
AUDITED = {"windows": ["all"], "costs": COSTS, "alerts": []}
AUDIT = World(
    legitimate=15_000,
    flagged_delay=PROMPT,
    passed_delay=PROMPT,
    reported=Constant(0),
    audit=Constant(0.01),
)


def views(world, seed, days, settings):
    """The model on each of these days."""
    return played(world.payments(seed, int(max(days)) + 1), days, settings)


def played(payments, days, settings):
    engine = Engine(config_of(settings).monitoring)
    for command in payments.commands(time_of(days), by_region="segments" in settings):
        engine.apply(command)
        engine.apply(Tick(command.now))
        yield engine.snapshot().models["default"]


def readings(model, window, metric="recall"):
    """The labeled value, the estimate and its bounds; NaN where there is none."""
    view = model.overall.windows[window]
    found = estimate_of(Selection(model, window))["classes"]["1"]
    bounds = found["intervals"][metric] or [None, None]
    return np.array([view.table.column(metric, 1).values[0], found[metric], *bounds], float)


def judged(rows, truth):
    """The labeled figure's bias; the estimate's bias and spread; coverage; the share given."""
    labeled, value, low, high = np.array(rows).T
    known = ~np.isnan(value)
    error, covers = value[known] - truth, (low[known] <= truth) & (truth <= high[known])
    return np.mean(labeled - truth), error.mean(), error.std(), covers.mean(), known.mean()


def width(rows):
    return np.nanmean(np.diff(np.array(rows)[:, 2:]))


def mean_error(rows, truth):
    return np.nanmean(np.abs(np.array(rows)[:, 1] - truth))


def show(title, rows, truth):
    if np.isnan(np.array(rows)[:, 1]).all():
        print(f"{title:<46} {truth:5.3f} no estimate in {len(rows)} runs", flush=True)
        return
    labeled, bias, _, coverage, known = judged(rows, truth)
    print(
        f"{title:<46} {truth:5.3f} {labeled:+8.3f} {bias:+8.4f} {mean_error(rows, truth):6.4f} "
        f"{coverage:8.1%} {width(rows):6.3f} {known:6.0%} {len(rows):5}",
        flush=True,
    )


def heading():
    print(f"{'':<46} truth  labeled     bias  error coverage  width  given  runs")


def late_labels(runs):
    days, healthy = CHANGE_DAY + np.array([0, 7, 14, 30]), {"14d": [], "30d": []}
    # With the misses and catches of a day after the change; before it they are 30 and 120.
    for name, world, new, first in (
        ("Attack", ATTACK, (90, 120), 0),
        ("Break", BREAK, (75, 75), runs),
    ):
        after = {(14, 14): [], (30, 30): [], (30, 14): [], (30, 7): []}
        for seed in range(first, first + runs):
            before, *later = views(replace(world, legitimate=300), seed, days, LATE)
            for window, rows in healthy.items():
                rows.append(readings(before, window))
            for (window, since), rows in after.items():
                rows.append(readings(later[(7, 14, 30).index(since)], f"{window}d"))
        for (window, since), rows in after.items():
            missed, caught = since * np.array(new) + (window - since) * np.array([30, 120])
            show(
                f"{name}, recall over {window}d, {since}d after it",
                rows,
                caught / (missed + caught),
            )
    for window, rows in healthy.items():
        show(f"Healthy, recall over {window}", rows, 0.8)


def true_cost(threshold):
    """For a day of the audited world."""
    missed = ndtr(ndtri(threshold) - ndtri(0.8))
    flagged = ndtr(ndtri(0.005) - ndtri(threshold))
    return 150 * missed * COSTS["false_negative"] + 15_000 * flagged * COSTS["false_positive"]


def audits(runs):
    auc = ndtr((ndtri(0.8) - ndtri(0.005)) / np.sqrt(2))
    truths = {"recall": 0.8, "specificity": 0.995, "precision": 120 / 195, "roc_auc": auc}
    rows, excess = {name: [] for name in truths}, []
    best = true_cost(np.linspace(1e-4, 1 - 1e-4, 10_000)).min()
    for seed in range(runs):
        (model,) = views(AUDIT, seed, np.array([30]), AUDITED)
        for name in truths:
            rows[name].append(readings(model, "all", name))
        advice = ScoreFigures(Selection(model, "all"), "1").threshold_advice()
        excess.append(true_cost(advice["lowest_cost"]["threshold"]) / best - 1)
    for name, truth in truths.items():
        show(f"1% audit for 30 days, {name}", rows[name], truth)
    median, worse = np.quantile(excess, [0.5, 0.9])
    print(f"Cost of the advised threshold over the best: median {median:+.1%}, 90% {worse:+.1%}")


def _paused(day, flagged):
    return np.where(~flagged & (day >= 173) & (day < 180.5), 180.5, day)


def _nightly(day, flagged):
    return np.where(flagged, day, np.ceil(day - 0.1) + 0.1)


_BOTH_NIGHTLY = World(
    scored=lambda day: np.floor(day) + 0.05, arrival=lambda day, _: np.ceil(day - 0.1) + 0.1
)
BROKEN_ASSUMPTIONS = {
    "Misses in a nightly file, just before it": (World(arrival=_nightly), 180.05),
    "Misses in a nightly file, just after it": (World(arrival=_nightly), 180.15),
    "Scores and labels both come nightly, at noon": (_BOTH_NIGHTLY, 180.5),
    "The misses' feed has stopped for a week": (World(arrival=_paused), 180),
    "  two weeks after it caught up": (World(arrival=_paused), 194),
    "Delays of misses grew by half 30 days ago": (
        World(passed_delay=Delay(changing(20, 30, 150), 0.7)),
        180,
    ),
    "  and 180 days ago": (World(passed_delay=Delay(changing(20, 30, 150), 0.7)), 330),
    "Traffic doubled 15 days ago": (World(traffic=changing(1, 2, 165)), 180),
}


def broken_assumptions(runs):
    for title, (world, day) in BROKEN_ASSUMPTIONS.items():
        world, days = replace(world, legitimate=300), np.array([day])
        rows = [readings(*views(world, seed, days, LATE), "30d") for seed in range(runs)]
        show(title, rows, 0.8)


def real_readings(series, seed, step=1.29):
    """From day 80 on. Steps that are not whole days meet every hour and every weekday."""
    models = played(real.hospital(series, seed=seed), np.arange(80, 450, step), REAL)
    return [readings(model, "14d") for model in models]


def real_delays(seeds):
    for series in real.SERIES if real.DATA.exists() else ():
        rows = [row for seed in range(seeds) for row in real_readings(series, seed)]
        show(f"Real delays, {series}, recall over 14d", rows, 0.8)


REVIEWED = World(legitimate=1500, specificity=Constant(0.9))


def blocked_scores(runs):
    """Every flagged payment is reviewed, until day 120. Then scores over 0.75 are blocked."""
    days, truths = np.array([123, 130, 140, 155]), {"recall": 0.8, "precision": 120 / 270}
    for unlabeled in "negative", "negative_unless_flagged", None:
        world = REVIEWED if unlabeled else replace(REVIEWED, audit=Constant(1))
        settings, rows = LATE | {"unlabeled": unlabeled}, []
        for seed in range(runs):
            models = played(blocked(world.payments(seed, 156), 120), days, settings)
            rows.append([[readings(model, "30d", name) for name in truths] for model in models])
        for at, day in enumerate(days):
            for number, (name, truth) in enumerate(truths.items()):
                title = f"Blocked {day - 120}d, {unlabeled}, {name}"
                show(title, np.array(rows)[:, at, number], truth)


CHARGEBACKS = World(
    frauds=Constant(40),
    legitimate=1960,
    specificity=Constant(0.97),
    passed_delay=Delay(Constant(35), 0.6, longest=120),
)
CHARGEBACK_TRUTHS = {"recall": 0.8, "precision": 32 / (32 + 58.8), "specificity": 0.97}


def chargebacks(seed, days, world=CHARGEBACKS):
    """2% is fraud. A tenth of the flagged payments is reviewed, and the rest is blocked."""
    payments = world.payments(seed, days)
    chance = np.random.default_rng([seed, 1]).random(len(payments.score))
    labeled_at = np.where(payments.flagged & (chance > 0.1), NEVER, payments.labeled_at)
    return replace(payments, labeled_at=labeled_at)


def first_year(runs, world=CHARGEBACKS):
    days, rows = np.array([60, 90, 120, 150, 365]), []
    for seed in range(runs):
        models = played(chargebacks(seed, 366, world), days, YEAR)
        rows.append([[readings(m, "30d", name) for name in CHARGEBACK_TRUTHS] for m in models])
    for number, (name, truth) in enumerate(CHARGEBACK_TRUTHS.items()):
        for at, day in enumerate(days):
            show(f"Chargebacks, day {day}, {name}", np.array(rows)[:, at, number], truth)


def auc_after_a_break(runs, days=(180, 187, 194, 210, 240)):
    """Yields the day, the window, its readings and the truth. Recall falls to 0.5 on day 180."""
    world = replace(CHARGEBACKS, recall=BREAK.recall, legitimate=600, specificity=Constant(0.9))
    lengths, rows = {"30d": 30, "all": max(days)}, []
    for seed in range(runs):
        payments = chargebacks(seed, max(days) + 1, world)
        models = played(payments, np.array(days), YEAR | {"windows": [*lengths]})
        rows.append([[readings(m, window, "roc_auc") for window in lengths] for m in models])
    for at, day in enumerate(days):
        for number, (window, length) in enumerate(lengths.items()):
            made = np.arange(max(day - length, 0), day)
            by_day = ndtr((ndtri(world.recall(made)) + ndtri(0.9)) / np.sqrt(2))
            truth = np.average(by_day, weights=WEEK[made % 7])
            yield day, window, np.array(rows)[:, at, number], truth


def main():
    heading()
    real_delays(seeds=2)
    late_labels(runs=80)
    audits(runs=200)
    broken_assumptions(runs=20)
    blocked_scores(runs=4)
    first_year(runs=20)
    for day, window, rows, truth in auc_after_a_break(runs=60):
        show(f"Chargebacks, AUC of {window}, {day - CHANGE_DAY}d after a break", rows, truth)
