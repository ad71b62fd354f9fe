"""Spike rules where some scores are all reviewed, and a break shows only in the audit."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from benchmarks import audited_pages as worlds
from benchmarks.fraud_world import Constant, World, day_of, time_of
from benchmarks.spike_rig import monitoring_with
from monitor.engine.commands import Accept
from monitor.engine.engine import Engine
from monitor.times import DAY, NEVER
from tests.alerts.test_wider_reviews import END, changes

BROKEN, REPAIRED = 22, 28


def payments(seed, repaired=END, scale=0.002, share=0.5):
    """Scores from 0.2 to 0.8 are reviewed. The break multiplies that share of all by `scale`."""
    base = World(frauds=Constant(200), legitimate=1800).payments(seed, END)
    random, day = np.random.default_rng(seed), day_of(base.predicted_at)
    is_lost = (random.random(len(day)) < share) & (day > BROKEN) & (day < repaired)
    score = np.where(is_lost, scale, 1) / (1 + np.exp(4.2 - 2 * random.normal(2 * base.fraud)))
    is_labeled = ((score > 0.2) & (score < 0.8)) | (random.random(len(day)) < 0.05)
    comes = base.predicted_at + (random.exponential(0.3, len(day)) * DAY).astype(np.int64)
    return replace(base, score=score, labeled_at=np.where(is_labeled, comes, NEVER))


def test_lost_scores_page_once_with_the_audits_errors_and_all():
    rows = payments(0)
    (page,) = (change for change in changes(rows) if not change.is_update)
    assert BROKEN < day_of(page.time) <= BROKEN + 6
    began = np.datetime64(page.evidence["began"][:-1], "us").astype(int)
    known = rows.where((rows.predicted_at >= began) & (rows.labeled_at < page.time) & rows.fraud)
    assert page.evidence["cases"] == len(known.score)
    assert page.evidence["misses"] == (known.score < 0.5).sum()
    # The band of the lowest reviewed scores begins at 0.1875.
    assert page.evidence["audited"]["misses"] == (audited := (known.score < 0.1875).sum())
    assert page.summary.startswith(f"{audited} false negatives among the cases that only the audit")


def test_scores_that_nobody_checks_do_not_make_the_audit_a_review():
    rows = payments(0, scale=0.1)
    rows = replace(rows, labeled_at=np.where(rows.score < 0.003, NEVER, rows.labeled_at))
    assert "audited" in next(iter(changes(rows))).evidence


def test_it_resolves_after_the_repair():
    fired, resolved = (c for c in changes(payments(0, REPAIRED)) if not c.is_update)
    assert (fired.state, resolved.state) == ("firing", "resolved")
    assert REPAIRED < day_of(resolved.time) <= REPAIRED + 6
    assert resolved.evidence["misses"] > fired.evidence["misses"]


def test_days_that_the_audit_has_not_reached_are_no_recovery():
    rows = payments(0)
    is_audited = ((rows.score <= 0.2) | (rows.score >= 0.8)) & (rows.labeled_at < NEVER)
    rows = replace(rows, labeled_at=rows.labeled_at + 6 * DAY * is_audited)
    assert [change.state for change in changes(rows) if not change.is_update] == ["firing"]


def test_a_break_that_the_reviews_show_pages_and_resolves_as_quickly():
    rows = payments(0, REPAIRED, scale=0.5, share=1)
    fired, resolved = (day_of(c.time) for c in changes(rows) if not c.is_update)
    assert BROKEN < fired < BROKEN + 1.1
    assert REPAIRED < resolved < REPAIRED + 1.1


def test_an_accepted_rate_does_not_page_again():
    engine, states = Engine(monitoring_with()), []
    for command in payments(0).commands(time_of(range(1, END))):
        found = engine.apply(command).transitions
        if found:
            found += engine.apply(Accept("default", "Spike", None, None)).transitions
        states += [change.state for change in found]
    assert states == ["firing", "resolved"]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restarts_change_nothing(seed):
    rows, ends = payments(seed, REPAIRED + 2), np.random.default_rng(seed).uniform(0, END, 40)
    assert [*map(asdict, changes(rows))] == [*map(asdict, changes(rows, np.sort(ends)))] != []


@pytest.mark.long
@pytest.mark.parametrize("title", ["Tickets, half of a class lost", "Posts, a new kind"])
def test_classes_and_tags_page(title):
    found, first = worlds.transitions(*worlds.BREAKS[title], 0, worlds.CHANGE + worlds.WATCHED)
    page = next(change for change in found if day_of(change.time) - first > worlds.CHANGE)
    assert "audited" in page.evidence
    assert page.subject.class_name in ("a", "b", "toxic")


@pytest.mark.long
@pytest.mark.parametrize("title", ["The audit triples", "The reviews widen"])
def test_a_change_of_the_labeling_stays_within_the_budget(title):
    """With this seed the oldest weeks of the audit have no false positive, which is no decline."""
    assert len(worlds.pages(*worlds.HEALTHY[title], 6, 120)) <= 120 // 90
