"""Spike rules where flags are reviewed beside an audit, and the reviews reach more scores."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from benchmarks.fraud_world import Constant, World, day_of, time_of
from benchmarks.spike_rig import monitoring_with
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.store import codec
from monitor.times import DAY, NEVER

WIDENED, END = 20, 36


def payments(seed, reviewed_from=0.3, audit=0.05, missed_from=END, scale=1):
    """From `WIDENED` on the reviews and the audit are as given, and scores have that scale."""
    base = World(frauds=Constant(150), legitimate=1350).payments(seed, END)
    random, day = np.random.default_rng(seed), day_of(base.predicted_at)
    lot, is_lost = random.random(len(day)), (random.random(len(day)) < 0.3) & (day > missed_from)
    score = 1 / (1 + np.exp(4.2 - 2 * random.normal(2 * base.fraud)))
    is_later = day > WIDENED
    score *= np.where(is_later, scale, 1)
    is_labeled = score >= np.where(is_later, reviewed_from, 0.5)
    is_labeled |= lot < np.where(is_later, audit, 0.05)
    comes = base.predicted_at + (random.exponential(0.3, len(day)) * DAY).astype(np.int64)
    labeled_at = np.where(is_labeled, comes, NEVER)
    return replace(base, score=score, fraud=base.fraud | is_lost, labeled_at=labeled_at)


def changes(payments, ends=()):
    """It restarts after each batch."""
    engine, found = Engine(monitoring_with()), []
    for command in payments.commands(time_of([*ends, END])):
        for each in command, Tick(command.now):
            found += engine.apply(each).transitions
        engine = Engine(codec.convert(codec.decode(codec.encode(engine.checkpoint())), Checkpoint))
    return found


def pages(payments):
    return [day_of(c.time) for c in changes(payments) if c.state == "firing" and not c.is_update]


@pytest.mark.parametrize(("seed", "reviewed_from"), [(0, 0.4), (1, 0.3), (2, 0.1)])
def test_wider_reviews_are_no_spike(seed, reviewed_from):
    assert pages(payments(seed, reviewed_from)) == []


def test_a_later_break_pages():
    (day,) = pages(payments(0, missed_from=30))
    assert 30 < day < 35


def test_a_break_pages_beside_a_larger_audit():
    (day,) = pages(payments(0, reviewed_from=0.5, audit=0.15, missed_from=WIDENED))
    assert WIDENED < day < WIDENED + 2.1


def test_a_break_pages_if_it_sends_the_reviewers_to_lower_scores():
    (day,) = pages(payments(0, reviewed_from=0.3, scale=0.6))
    assert WIDENED < day < WIDENED + 2.1


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restarts_change_nothing(seed):
    rows = payments(seed, missed_from=30)
    ends = np.sort(
        np.random.default_rng(seed).uniform([[0], [WIDENED]], [[END], [22]], (2, 20)), None
    )
    assert [*map(asdict, changes(rows))] == [*map(asdict, changes(rows, ends))] != []
