"""Spike rules where only flagged cases, or only passed ones, get labels."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from benchmarks.fraud_world import PROMPT, Constant, Delay, changing, day_of, time_of
from benchmarks.one_sided_labels import WORLD, blocked, reviewed
from benchmarks.real_pages import pages, transitions
from benchmarks.spike_rig import monitoring_with
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.store import codec
from tests.support.reports import report, report_json

QUICK = replace(WORLD, passed_delay=Delay(Constant(2), 0.5))
MORE_FALSE_FLAGS = replace(QUICK, specificity=changing(0.97, 0.88, 30, 40))
MORE_MISSES = replace(QUICK, recall=changing(0.8, 0.3, 30, 40))
each_side = pytest.mark.parametrize(
    ("world", "labeled", "kind"),
    [(MORE_FALSE_FLAGS, reviewed, "false_positives"), (MORE_MISSES, blocked, "false_negatives")],
    ids=["flags are reviewed", "flags are blocked"],
)


def files_of(payments, folder, days):
    paths = folder / "predictions.parquet", folder / "labels.parquet"
    for table, path in zip(payments.tables(until=time_of(days)), paths, strict=True):
        table.write_parquet(path)
    return paths


@each_side
def test_a_break_pages_with_the_counts_of_the_log_and_resolves(world, labeled, kind):
    payments = labeled(world.payments(0, 55))
    page, end = (t for t in transitions(payments, 55, spike=kind) if not t.is_update)
    assert 30 < day_of(page.time) < 37 and 40 < day_of(end.time) < 50
    began = np.datetime64(page.evidence["began"][:-1], "us").astype(int)
    since = payments.where((payments.predicted_at >= began) & (payments.predicted_at < page.time))
    misses = (since.labeled_at < page.time) & (since.flagged != since.fraud)
    stand_ins = since.flagged == (kind == "false_negatives")
    assert page.evidence["misses"] == misses.sum()
    assert page.evidence["cases"] == misses.sum() + stand_ins.sum()
    assert "get almost no labels" in page.summary and "labeled" not in page.summary


@pytest.mark.parametrize("unlabeled", [None, "negative_unless_flagged"])
def test_more_reviews_are_no_spike(tmp_path, unlabeled):
    payments = replace(QUICK, specificity=Constant(0.9)).payments(0, 45)
    share = changing(0.2, 0.8, 30)(day_of(payments.predicted_at))
    flags = ["--unlabeled", unlabeled] if unlabeled else []
    found = report_json(*files_of(reviewed(payments, share), tmp_path, 45), *flags)["backtest"]
    assert found["incidents"] == [] and "FalsePositiveSpike" in found["watched_by"]


@pytest.mark.long
@each_side
def test_batches_and_restarts_change_nothing(world, labeled, kind):
    payments = labeled(world.payments(1, 50))

    def changes(ends):
        engine, found = Engine(monitoring_with(spike=kind)), []
        for command in payments.commands(time_of([*ends, 50])):
            for each in command, Tick(command.now):
                found += engine.apply(each).transitions
            engine = Engine(
                codec.convert(codec.decode(codec.encode(engine.checkpoint())), Checkpoint)
            )
        return list(map(asdict, found))

    assert changes([]) == changes(np.sort(np.random.default_rng(0).uniform(0, 50, 40))) != []


def test_a_report_finds_the_break_and_says_what_its_rate_is(tmp_path):
    files = files_of(blocked(MORE_MISSES.payments(0, 36)), tmp_path, 36)
    found = report_json(*files)["backtest"]
    assert [i["name"] for i in found["incidents"] if "Spike" in i["name"]] == ["FalseNegativeSpike"]
    assert "all count as caught" in " ".join(report(*files).split())


def test_a_log_of_the_reviewed_flags_alone_is_not_said_to_be_watched(tmp_path):
    payments = reviewed(QUICK.payments(0, 20))
    files = files_of(payments.where(payments.flagged), tmp_path, 20)
    assert "FalsePositiveSpike" not in report_json(*files)["backtest"]["watched_by"]
    assert "nearly every labeled negative is a false positive" in " ".join(report(*files).split())


@pytest.mark.parametrize("audit", [0.3, 1])
def test_a_page_says_when_one_side_gets_more_labels(audit):
    world = replace(MORE_MISSES, passed_delay=PROMPT, reported=Constant(0), audit=Constant(audit))
    (page,) = pages(world.payments(0, 38), 38)
    assert ("Flagged cases get labels more often" in page.summary) == (audit < 1)
