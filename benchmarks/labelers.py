"""How near the estimate comes with a cheap judge and an audit, and what choosing an audit gains."""

import json
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr, ndtri
from sklearn.metrics import roc_auc_score

from benchmarks import real
from benchmarks.rig import scratch
from monitor import Monitor
from monitor.counts.calendar import Period
from monitor.figures.audit.sample import audits_of
from monitor.join.entries import Entries
from monitor.times import DAY, NEVER, NO_TIME
from tests.support.reports import report_json

PLAIN = {"windows": ["all"], "alerts": []}
SPIKE = {"name": "Spike", "spike": "false_negatives"}
JUDGED = PLAIN | {"trusted_labelers": ["audit"]}


class Cases(NamedTuple):
    """A model's answers and the truth."""

    score: np.ndarray
    flagged: np.ndarray
    truth: np.ndarray

    def predictions(self):
        ids = np.arange(len(self.score))
        return pl.DataFrame({"id": ids, "score": self.score, "prediction": self.flagged * 1})

    def figures(self):
        caught = (self.flagged & self.truth).sum()
        return {
            "recall": caught / self.truth.sum(),
            "precision": caught / self.flagged.sum(),
            "roc_auc": roc_auc_score(self.truth, self.score),
        }


class World(NamedTuple):
    """Each class's margins are normal, with the variance 1."""

    positives: float = 0.2
    separation: float = 1.85
    recall: float = 0.7
    is_calibrated: bool = False

    def cases(self, random, size):
        truth, apart = random.random(size) < self.positives, self.separation
        margin = random.normal(size=size) + apart * (truth - 1) + ndtri(self.recall)
        log_odds = apart * (margin - ndtri(self.recall) + apart / 2) + logit(self.positives)
        return Cases(expit(log_odds if self.is_calibrated else margin), margin >= 0, truth)

    def figures(self):
        caught = self.recall * self.positives
        false_flags = (1 - self.positives) * ndtr(ndtri(self.recall) - self.separation)
        precision, auc = caught / (caught + false_flags), ndtr(self.separation / 2**0.5)
        return {"recall": self.recall, "precision": precision, "roc_auc": auc}


class Flights:
    """Samples are drawn with replacement, so the whole year's figures are the truth."""

    @cached_property
    def _year(self):
        rows = pl.read_parquet(real.DATA / "flights" / "flights.parquet")
        return Cases(rows["score"].to_numpy(), *rows["prediction", "label"].to_numpy().T > 0)

    def cases(self, random, size):
        rows = random.integers(len(self._year.truth), size=size)
        return Cases(*(column[rows] for column in self._year))

    def figures(self):
        return self._year.figures()


def judge(random, cases, copies=0.35, errs=0.0):
    """It copies the model on some cases, and on the others errs at random."""
    own = cases.truth ^ (random.random(len(cases.truth)) < errs)
    return np.where(random.random(len(own)) < copies, cases.flagged, own)


def judged_rows(cases, judged, is_audited):
    """Each case with the judge's label, and then the audit's labels."""
    events = cases.predictions().with_columns(label=judged * 1, labeler=pl.lit("judge"))
    checks = events.select("id", label=cases.truth * 1, labeler=pl.lit("audit"))
    return events, checks.filter(is_audited)


def window_of(settings, *frames):
    monitor = Monitor(**settings)
    for frame in frames:
        monitor.record_many(frame)
    return monitor.status()["models"]["default"]["windows"]["all"]


def reading(window, metric):
    found = window["classes"]["1"]
    return np.array([found[metric], *(found["intervals"][metric] or [None, None])], float)


def show(title, readings, truth):
    value, low, high = np.array(readings).T
    known = ~np.isnan(value)
    errors, covers = (value - truth)[known], ((low <= truth) & (truth <= high))[known]
    print(
        f"| {title} | {errors.mean():+.3f} | {np.abs(errors).mean():.3f} "
        f"| {np.nanmean(high - low):.3f} | {covers.mean():.0%} | {known.mean():.0%} |",
        flush=True,
    )


def corrected(title, runs, world, size, share=0.05, **errors):
    found = {"judge alone": [], "audit alone": [], "both": []}
    for seed in range(runs):
        cases = world.cases(random := np.random.default_rng(seed), size)
        is_audited = random.random(len(cases.truth)) < share
        events, checks = judged_rows(cases, judge(random, cases, **errors), is_audited)
        plain = PLAIN | {"repeated_ids": "separate"}
        alone = cases.predictions().join(checks, "id")
        found["both"].append(window_of(JUDGED, events, checks))
        found["judge alone"].append(window_of(plain, events))
        found["audit alone"].append(window_of(plain, alone))
    for metric, truth in world.figures().items():
        for name, windows in found.items():
            show(f"{title} | {metric}, {name}", [reading(w, metric) for w in windows], truth)


def replayed(folder, settings, *frames):
    """The report on these rows, whose column `day` dates them."""
    time = pl.datetime(2025, 1, 1) + pl.duration(microseconds=(pl.col("day") * DAY).cast(int))
    paths = [folder / f"{number}.parquet" for number in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        frame.with_columns(timestamp=time).write_parquet(path)
    (config := folder / "monitor.yaml").write_text(json.dumps(JUDGED | settings))
    return report_json(*paths, "--config", config)


def with_late_labels(folder, seed, size=30_000, days=60):
    """The judge calls a case missed 3 days late on average. A tenth is checked a day later."""
    cases = World().cases(random := np.random.default_rng(seed), size)
    labels, made = judge(random, cases), np.linspace(0, days, size)
    judged_at = made + random.exponential(np.where(labels & ~cases.flagged, 3, 0.05))
    events, checks = judged_rows(cases, labels, is_audited := random.random(size) < 0.1)
    frames = (
        cases.predictions().with_columns(day=made),
        events.drop("score", "prediction").with_columns(day=judged_at),
        checks.with_columns(day=judged_at[is_audited] + 1),
    )
    found = replayed(folder, {"windows": ["14d"]}, *(f.filter(f["day"] <= days) for f in frames))
    return found["models"]["default"]["windows"]["14d"]


def pages(folder, seed, change, rules, share=0.05, audit_days=0, size=40_000, days=28):
    """Each incident's rule, and its days after the `change` of the model or of the judge."""
    cases = World().cases(random := np.random.default_rng(seed), size)
    is_after, made = np.arange(size) >= size // 2, np.linspace(0, days, size)
    if change == "model":  # it loses half of its flags
        cases = cases._replace(flagged=cases.flagged & ~(is_after & (random.random(size) < 0.5)))
    labels = judge(random, cases) | (is_after & (change == "judge") & (random.random(size) < 0.2))
    events, checks = judged_rows(cases, labels, is_audited := random.random(size) < share)
    frames = events.with_columns(day=made), checks.with_columns(day=made[is_audited] + audit_days)
    found = replayed(folder, {"windows": ["7d"], "alerts": rules}, *frames)["backtest"]["incidents"]
    changed = np.datetime64("2025-01-01") + np.timedelta64(days // 2, "D")
    starts = ((each["name"], np.datetime64(each["start"]["time"][:-1])) for each in found)
    return [(name, (start - changed) / np.timedelta64(1, "D")) for name, start in starts]


def paging(folder, runs):
    print("| Change | Audit | Runs that paged before it | After it | Median days to the page |")
    for change, (share, late) in product(("judge", "model"), ((0, 0), (0.05, 0), (0.05, 2))):
        found = [pages(folder, seed, change, [SPIKE], share, late) for seed in range(runs)]
        before = sum(any(day < 0 for _, day in each) for each in found)
        after = [min(days) for each in found if (days := [day for _, day in each if day >= 0])]
        median = f"{np.median(after):.1f}" if after else ""
        audit = f"{share:.0%}, {late} days late"
        print(f"| {change} | {audit} | {before} | {len(after)} of {runs} | {median} |", flush=True)


class AuditedMonitor(Monitor):
    def audit(self, size):
        view, always = self._durable.join_view(), Period(NO_TIME, NEVER)
        return audits_of(lambda: map(Entries.restored, view.rows()), view.monitoring, size, always)[
            0
        ]


def chosen(title, runs, world, size, labels):
    found, predicted = {"chosen": [], "even": []}, []
    for seed in range(runs):
        cases = world.cases(random := np.random.default_rng(seed), size)
        (monitor := AuditedMonitor(**PLAIN)).record_many(cases.predictions())
        audit = monitor.audit(labels)
        predicted.append((audit.widths["1"], audit.doubted_widths["1"]))
        ids = audit.cases["id"].cast(int).to_numpy()
        monitor.record_many(id=ids, label=cases.truth[ids] * 1)
        found["chosen"].append(monitor.status()["models"]["default"]["windows"]["all"])
        ids = random.choice(size, labels, replace=False)
        even = cases.predictions().with_columns(label=cases.truth * 1)[ids]
        found["even"].append(window_of(PLAIN, even))
    for metric in "recall", "precision":
        widths = np.mean([[each[metric] for each in both] for both in predicted], axis=0)
        foreseen = " (foreseen: {:.3f}, or {:.3f})".format(*widths)
        for name, windows in found.items():
            text = f"{title} | {metric}, {name}{foreseen * (name == 'chosen')}"
            show(text, [reading(window, metric) for window in windows], world.figures()[metric])


def judged_and_chosen(seed, size=60_000):
    """The errors of each figure and its bounds. The judge misses 10%, and flags 1% of the rest."""
    random = np.random.default_rng(seed)
    truth = random.random(size) < 0.02
    score = expit(1.3 * random.normal(size=size) + 3.6 * truth - 3)
    cases = Cases(score, score >= 0.5, truth)
    judged = truth ^ (random.random(size) < np.where(truth, 0.1, 0.01))
    (monitor := AuditedMonitor(**JUDGED)).record_many(judged_rows(cases, judged, truth)[0])
    ids = monitor.audit(3000).cases["id"].cast(int).to_numpy()
    monitor.record_many(id=ids, label=truth[ids] * 1, labeler=["audit"] * len(ids))
    window = monitor.status()["models"]["default"]["windows"]["all"]
    return [reading(window, metric) - value for metric, value in cases.figures().items()]


RARE = {
    "AUC 0.96, calibrated and cut at 0.5": World(0.02, 2.5, 0.38, is_calibrated=True),
    "AUC 0.99, not calibrated": World(0.02, 3.2),
    "AUC 0.90, not calibrated": World(0.02),
}


def main(runs=100):
    print("| Cases | Figure | Bias | Mean error | Width | Covered | Defined |")
    corrected("5% of 40,000", runs, World(), 40_000)
    corrected("5% of 2,000", runs, World(), 2000, errs=0.03)
    corrected("Flights, 5% of 20,000", runs, Flights(), 20_000, errs=0.05)
    for title, world in RARE.items():
        chosen(title, runs, world, 100_000, 3000)
    chosen("Flights, 300 of 20,000", runs, Flights(), 20_000, 300)
    errors = np.array([judged_and_chosen(seed) for seed in range(runs)])
    for at, metric in enumerate(World().figures()):
        show(f"A judge and a chosen audit | {metric}", errors[:, at], 0)
    with scratch() as folder:
        windows = [with_late_labels(folder, seed) for seed in range(runs // 2)]
        show("Late labels | recall, both", [reading(w, "recall") for w in windows], World().recall)
        paging(folder, runs // 5)
