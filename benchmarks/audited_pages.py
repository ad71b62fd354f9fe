"""Pages of the default spike rules, where some scores are all reviewed and the rest are audited."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from benchmarks import real
from benchmarks.fraud_world import Constant, changing, day_of, time_of
from monitor.app.replay.run import replay
from monitor.config.loading import config_of

CHANGE, WATCHED = 40, 14  # days
RULES = [{"name": kind, "spike": kind} for kind in ("false_negatives", "false_positives")]
CLASSES, TAGS = [*"abcdef"], ["toxic", "insult", "threat"]


class Setting(NamedTuple):
    """What varies is a function of the day."""

    audit: Callable = Constant(0.05)
    reviewed_from: Callable = Constant(0.2)  # up to a score of 0.8
    positives: Callable = Constant(1)
    lost: Callable = Constant(0)  # the share of the scores that a fault sends to nearly 0
    new_kind: Callable = Constant(0)  # the share of the negatives' scores that positives get too
    audit_comes: Callable = lambda day: day + 0.3
    review_takes: float = 0.3  # days
    per_day: int = 1500


def _days(random, setting, days):
    return np.sort(random.uniform(0, days, setting.per_day * days))


def payments(random, setting, days):
    day = _days(random, setting, days)
    fraud, lost, new = random.random((3, len(day))) < [
        *(0.1 * setting.positives(day), setting.lost(day), setting.new_kind(day))
    ]
    score = expit(2 * random.normal(2 * fraud) - 4.2) * np.where(lost, 0.002, 1)
    is_reviewed = (score > setting.reviewed_from(day)) & (score < 0.8)
    return day, {"score": score, "label": (fraud | new) * 1}, is_reviewed, {}


def flights(random, setting, days):
    """Its passed scores are reviewed from twice `reviewed_from`, since few are low."""
    found, first = real.flights(), random.integers(365 - days)
    found = found.where(np.isin(day_of(found.predicted_at) // 1 - first, range(days)))
    day = day_of(found.predicted_at)
    score = found.score * np.where(random.random(len(day)) < setting.lost(day - day[0]), 0.002, 1)
    is_reviewed = score > 2 * setting.reviewed_from(day - day[0])
    return day, {"score": score, "label": found.fraud * 1}, is_reviewed, {}


def tickets(random, setting, days):
    """A fault sends the tickets of one class to another, with a high confidence."""
    day = _days(random, setting, days)
    label = random.choice(len(CLASSES), len(day), p=[0.4, 0.2, 0.15, 0.1, 0.1, 0.05])
    logits = 2.3 * random.normal(2.3 * np.eye(len(CLASSES))[label])
    logits[:, 0] += 15 * (label == 1) * (random.random(len(day)) < setting.lost(day))
    confidence, names = softmax(logits, axis=1).max(axis=1), np.array(CLASSES)
    rows = {"prediction": names[logits.argmax(axis=1)], "confidence": confidence}
    is_reviewed = confidence < 0.9 - setting.reviewed_from(day)
    return day, rows | {"label": names[label]}, is_reviewed, {"classes": CLASSES}


def posts(random, setting, days):
    """A post that is flagged for any tag is reviewed. A new kind of post is flagged for none."""
    day = _days(random, setting, days)
    truth = 0.9 * random.normal(size=len(day)) + 0.44 * random.normal(size=(3, len(day))) > 1.5
    scores = expit(random.normal(2.6 * truth) - 2.2)
    truth[0] |= random.random(len(day)) < setting.new_kind(day) / 4
    columns = {"score": scores, "label": truth * 1}
    rows = {f"{role}_{tag}": of[at] for role, of in columns.items() for at, tag in enumerate(TAGS)}
    return day, rows, (scores >= 0.5).any(axis=0), {"tags": TAGS}


def transitions(world, setting, seed, days):
    """Gives those of the spike rules, and the first day."""
    random = np.random.default_rng(seed)
    day, columns, is_reviewed, settings = world(random, setting, days)
    is_audited = random.random(len(day)) < setting.audit(day - day[0])
    waits = random.exponential(setting.review_takes, len(day))
    comes = np.where(is_reviewed, day + waits, setting.audit_comes(day))
    rows = pl.DataFrame(columns | {"timestamp": time_of(day) / 1e6}).with_row_index("id")
    labels = rows.select("id", "^label.*$", timestamp=time_of(comes) / 1e6)
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder) / f"{name}.parquet") for name in ("predictions", "labels")]
        rows.drop("^label.*$").write_parquet(files[0])
        labels.filter((is_reviewed | is_audited) & (comes < day[-1])).write_parquet(files[1])
        config = config_of({"alerts": RULES, "windows": ["all"]} | settings)
        return replay(files, config).snapshot.transitions, day[0]


def pages(world, setting, seed, days):
    """Gives the day of each."""
    found, first = transitions(world, setting, seed, days)
    return [day_of(t.time) - first for t in found if t.state == "firing" and not t.is_update]


def after_the_change(before, after):
    return changing(before, after, CHANGE)


HALF_LOST = Setting(lost=after_the_change(0, 0.5))
NEW_KIND = Setting(new_kind=after_the_change(0, 0.1))
WEEKLY = {"audit_comes": lambda day: day // 7 * 7 + 7}
BREAKS = {
    "Payments, half of the scores lost": (payments, HALF_LOST),
    "The same, with a weekly audit": (payments, HALF_LOST._replace(**WEEKLY)),
    "The same, with an audit of 1%": (payments, HALF_LOST._replace(audit=Constant(0.01))),
    "Payments, a new kind of fraud": (payments, NEW_KIND),
    "Tickets, half of a class lost": (tickets, HALF_LOST),
    "Posts, a new kind": (posts, NEW_KIND),
    "Flights, half of the scores lost": (flights, HALF_LOST),
}
HEALTHY = {
    "Payments": (payments, Setting()),
    "The audit triples": (payments, Setting(audit=after_the_change(0.05, 0.15))),
    "It pauses for three weeks": (payments, Setting(audit=changing(0.05, 0, CHANGE, CHANGE + 21))),
    "It comes weekly": (payments, Setting(**WEEKLY)),
    "It is ten times as quick as the reviews": (payments, Setting(review_takes=3)),
    "The reviews widen": (payments, Setting(reviewed_from=after_the_change(0.2, 0.05))),
    "They narrow": (payments, Setting(reviewed_from=after_the_change(0.2, 0.35))),
    "Fraud triples": (payments, Setting(positives=after_the_change(1, 3))),
    "Tickets": (tickets, Setting()),
    "Posts": (posts, Setting()),
    "Flights": (flights, Setting()),
}


def main(runs=10, days=120):
    def available(worlds):
        return (
            (title, *world)
            for title, world in worlds.items()
            if world[0] is not flights or real.DATA.exists()
        )

    print(f"{'A break':<40} paged  median days")
    for title, *world in available(BREAKS):
        found = (pages(*world, seed, CHANGE + WATCHED) for seed in range(runs))
        waits = [min(later) - CHANGE for at in found if (later := [d for d in at if d > CHANGE])]
        print(f"{title:<40} {len(waits):2}/{runs}  {np.median(waits or [np.nan]):.1f}", flush=True)
    print(f"{'No break':<40} false pages, of {2 * runs * days / 90:.0f} allowed")
    for title, *world in available(HEALTHY):
        count = sum(len(pages(*world, seed, days)) for seed in range(runs))
        print(f"{title:<40} {count:2}", flush=True)
