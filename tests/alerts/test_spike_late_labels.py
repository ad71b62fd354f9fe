"""Spike rules when labels come late. benchmarks/late_pages.py has the long runs."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from benchmarks.fraud_world import (
    HEALTHY,
    PROMPT,
    START,
    Constant,
    Delay,
    Payments,
    World,
    changing,
    day_of,
    time_of,
)
from benchmarks.late_pages import GIVEN, MISSES_FIRST, began, monthly, nightly, pages, transitions
from benchmarks.spike_rig import Rig, misses, monitoring_with
from monitor.app.replay.run import replay
from monitor.config.loading import config_of
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.stats.label_ages import AUDITABLE, AUDITED, LabelRates
from monitor.store import codec
from monitor.times import DAY, SECOND
from tests.alerts.watched import Watched

BROKEN = World(recall=changing(0.8, 0.5, 60))
QUICKER = {"passed_delay": Delay(Constant(3), 0.5)}
AT_ONCE = {"flagged_delay": PROMPT, "passed_delay": PROMPT}


def story(changes):
    return [change.state for change in changes]


def run(engine, commands):
    return [each for command in commands for each in engine.apply(command).transitions]


@pytest.mark.long
@pytest.mark.parametrize("rule", [{}, GIVEN], ids=["learned", "given"])
@pytest.mark.parametrize("labels", [{}, MISSES_FIRST, {"arrival": nightly}])
def test_from_an_empty_start_only_the_break_pages(labels, rule):
    (page,) = transitions(replace(BROKEN, **labels), 1, 80, **rule)
    assert 60 < day_of(page.time) < 75
    assert began(page) == pytest.approx(60, abs=3)


@pytest.mark.long
@pytest.mark.parametrize("own_rule", [False, True], ids=["default", "configs/fraud.yaml"])
def test_report_finds_the_break_in_two_files(tmp_path, own_rule):
    payments = replace(BROKEN, frauds=Constant(100), regions=2).payments(2, 80)
    predictions, labels = payments.tables(until=time_of(80))
    predictions.write_csv(tmp_path / "predictions.csv")
    labels.write_csv(tmp_path / "labels.csv")
    settings = {"segments": ["region"], "label_wait": "45d", "unlabeled": "negative"}
    if own_rule:
        example = yaml.safe_load((Path(__file__).parents[2] / "configs/fraud.yaml").read_text())
        settings["alerts"] = [rule for rule in example["alerts"] if "spike" in rule]
    report = replay(sorted(map(str, tmp_path.iterdir())), config_of(settings))
    # The break moves the scores too, which the default drift rule sees.
    found = [t for t in report.snapshot.transitions if t.subject.name != "ScoresDrifted"]
    assert story(found) == ["firing"] * (2 if own_rule else 1)
    assert 3 * DAY < report.sensitivities(2)[0].duration < 30 * DAY
    for page in found:
        evidence = json.loads(json.dumps(page.evidence, allow_nan=False))
        counted = (payments.predicted_at >= time_of(began(page))) & (
            payments.labeled_at < page.time
        )
        if own_rule:
            counted &= payments.region == int(page.subject.segment)
        else:
            assert evidence["segments"] == []  # both broke alike
        (missed,) = (counted & ~payments.flagged).nonzero()
        assert began(page) == pytest.approx(60, abs=4)
        assert (evidence["misses"], evidence["cases"]) == (len(missed), counted.sum())
        assert evidence["ids"] == list(map(str, missed[-5:]))


@pytest.mark.long
def test_an_incident_resolves_and_is_no_reference_for_the_next():
    def recall(day):
        return np.where((day >= 40) & (day < 80) | (day >= 120), 0.5, 0.8)

    first, end, second = transitions(World(recall=recall, **QUICKER), 0, 130)
    assert 40 < day_of(first.time) < 45 and 80 < day_of(end.time) < 92
    assert 120 < day_of(second.time) < 125


@pytest.mark.long
def test_an_incident_longer_than_the_periods_kept_stays_one_alert():
    world = World(recall=changing(0.8, 0.6, 30), **QUICKER)
    assert story(transitions(world, 0, 200)) == ["firing"]


@pytest.mark.long
@pytest.mark.parametrize("rule", [{}, GIVEN], ids=["learned", "given"])
def test_shorter_delays_page_once_and_hide_no_later_break(rule):
    world = World(recall=changing(0.8, 0.5, 340), passed_delay=Delay(changing(20, 10), 0.7))
    first, second = (day_of(page.time) for page in pages(world, 0, 360, **rule))
    assert 180 < first < 200 and 340 < second < 350


@pytest.mark.long
def test_a_slow_decline_pages_though_its_labels_are_late():
    (page,) = pages(World(recall=lambda day: 0.8 - (day.clip(100) - 100) / 3000), 0, 480)
    assert 200 < day_of(page.time) < 350


@pytest.mark.long
def test_misses_in_a_monthly_file_page_once_for_a_break_with_the_first_file_that_shows_it():
    world = World(arrival=monthly, recall=changing(0.8, 0.5, 180, 280))
    fired, resolved = (day_of(change.time) for change in transitions(world, 0, 400))
    assert 210 < fired < 218 and 300 < resolved < 340


def test_only_the_broken_segment_pages():
    payments = World(regions=3).payments(0, 80)
    broken = (payments.region == 1) & (payments.predicted_at > time_of(60))
    broken &= np.arange(len(broken)) % 2 == 0
    delays = HEALTHY.passed_delay.draw(np.random.default_rng(0), np.zeros(len(broken)))
    payments.score[broken] = 0.1
    payments.labeled_at[broken] = (payments.predicted_at + delays * DAY)[broken]
    found = run(Engine(monitoring_with(per="region")), payments.commands([time_of(80)], True))
    assert [change.subject.segment for change in found] == ["1"]


@pytest.mark.parametrize("rule", [{}, {"baseline": 0.2}], ids=["learned", "given"])
def test_delays_of_seconds_are_judged_in_seconds(rule):
    second = SECOND / DAY
    random, made = np.random.default_rng(3), np.arange(0, 240, 0.05)
    missed = random.random(len(made)) < np.where(made < 180, 0.2, 0.5)
    delays = np.where(missed, 20, 2) * random.lognormal(0, 0.4, len(made))
    payments = replace(
        HEALTHY.payments(0, 1),
        predicted_at=time_of(made * second),
        labeled_at=time_of((made + delays) * second),
        fraud=np.ones(len(made), bool),
        score=1.0 - missed,
    )
    (page,) = run(Engine(monitoring_with(**rule)), payments.commands([START + 240 * SECOND]))
    assert 180 < (page.time - START) / SECOND <= 210
    assert began(page) / second == pytest.approx(180, abs=5)


def first_day_with_late_labels(made, missed):
    """The pages for positives that are made at these times, in days."""
    delays = np.where(missed, 2, 1) / 24 * np.random.default_rng(0).lognormal(0, 0.4, len(made))
    payments = Payments(
        time_of(made), time_of(made + delays), np.ones(len(made), bool), 1.0 - missed, 0 * missed
    )
    changes = run(Engine(monitoring_with()), payments.commands([START + DAY]))
    return [change for change in changes if change.state == "firing" and not change.is_update]


@pytest.mark.parametrize(("has_cycle", "expected"), [(False, 1), (True, 0)])
def test_on_the_first_day_a_break_pages_and_a_cycle_that_fell_first_does_not(has_cycle, expected):
    made = np.arange(0, 1, 1 / 2000)
    rate = 0.45 + 0.4 * np.cos(2 * np.pi * made) if has_cycle else np.where(made < 0.5, 0.2, 0.8)
    missed = np.random.default_rng(0).random(len(made)) < rate
    assert len(first_day_with_late_labels(made, missed)) == expected


def test_on_the_first_day_an_outage_pages_though_errors_come_in_bursts():
    random, made = np.random.default_rng(1), np.arange(0, 1, 1 / 100_000)
    rate = random.uniform(0.05, 0.3, 144)[(made * 144).astype(int)]
    missed = random.random(len(made)) < np.where(made < 0.7, rate, 1)
    assert 0.7 < day_of(first_day_with_late_labels(made, missed)[-1].time) < 0.85


def test_prompt_labels_page_at_the_same_case_as_events_that_carry_theirs():
    payments = replace(BROKEN, **AT_ONCE).payments(4, 65)
    joined = run(Engine(monitoring_with()), payments.commands([time_of(65)]))
    whole = Rig(monitoring_with()).feed(~payments.flagged, payments.labeled_at).changes
    assert [each.event for each in joined] == [each.event for each in whole] != []


@pytest.mark.long
@pytest.mark.parametrize("labels", [AT_ONCE, QUICKER], ids=["prompt", "late"])
def test_a_doubled_audit_rate_is_no_spike(labels):
    world = World(legitimate=1000, reported=Constant(0), audit=changing(0.3, 0.6, 40), **labels)
    assert pages(world, 0, 60) == []
    assert (
        len(pages(replace(world, audit=Constant(0.3), recall=changing(0.8, 0.6, 40)), 0, 60)) == 1
    )


def test_a_given_baseline_gives_way_once_more_cases_are_audited():
    world = World(legitimate=1000, reported=Constant(0), audit=changing(0.3, 0.6, 30), **QUICKER)
    assert pages(world, 0, 150, baseline=0.06 / 0.86) == []


def test_a_week_without_the_labels_of_catches_is_no_spike():
    def arrival(day, flagged):
        return np.where(flagged & (day > 40), np.maximum(day, 47), day)

    assert pages(World(arrival=arrival, **QUICKER), 0, 55) == []


def test_false_positives_are_compared_at_like_ages():
    world = World(
        legitimate=1000, specificity=changing(0.95, 0.85, 40), audit=Constant(1), **QUICKER
    )
    (page,) = transitions(world, 0, 50, spike="false_positives")
    assert began(page) == pytest.approx(40, abs=1)


@pytest.mark.long
@pytest.mark.parametrize("rule", [{}, {"step": "1d", "per": "region", "baseline": 0.2}])
def test_batching_ticks_and_restarts_change_nothing(rule):
    world = World(recall=changing(0.8, 0.4, 20, 26), regions=3, legitimate=50, **QUICKER)
    payments, by_region = world.payments(5, 45), "per" in rule

    def changes(ends, restarting):
        engine, found = Engine(monitoring_with(**rule)), []
        for command in payments.commands(time_of([*ends, 45]), by_region):
            found += run(engine, [command, Tick(command.now)] if restarting else [command])
            if restarting:
                stored = codec.decode(codec.encode(engine.checkpoint()))
                engine = Engine(codec.convert(stored, Checkpoint))
        return list(map(asdict, found + run(engine, [Tick(int(time_of(45)))])))

    in_one_batch = changes([], False)
    assert {change["state"] for change in in_one_batch} == {"firing", "resolved"}
    ends = np.sort(np.random.default_rng(0).uniform(0, 45, 40))
    assert changes(ends, False) == changes(ends, True) == in_one_batch


@pytest.mark.parametrize("cause", ["set_back", "resume"])
def test_the_break_is_found_after_a_change_of_the_clock(cause):
    commands, engine = (
        BROKEN.payments(1, 80).commands(time_of([40.5, 80])),
        Engine(monitoring_with()),
    )
    run(
        engine,
        [next(commands), Tick(int(time_of(43)))] if cause == "set_back" else [next(commands)],
    )
    (page,) = run(engine, [Tick(int(time_of(40.5)), cause), *commands])
    assert began(page) == pytest.approx(60, abs=3)


@pytest.mark.parametrize(("length", "alarms"), [(5000, 1), (600, 0)], ids=["lasting", "brief"])
def test_a_learned_baseline_follows_only_a_lasting_improvement(length, alarms):
    missed = misses(np.random.default_rng(0), (5000, 0.2), (length, 0.05), (3000, 0.15))
    found = Rig(monitoring_with()).feed(missed).alarms
    assert len(found) == alarms
    assert all(each.evidence["baseline"] == pytest.approx(0.05, abs=0.01) for each in found)


def test_a_time_without_any_miss_is_no_improvement():
    missed = misses(np.random.default_rng(0), (5000, 0.2), (2500, 0), (3000, 0.14))
    assert Rig(monitoring_with()).feed(missed).alarms == []


@pytest.mark.long
@pytest.mark.parametrize(("days", "alarms"), [(120, 1), (15, 0)], ids=["lasting", "brief"])
def test_the_same_holds_with_late_labels(days, alarms):
    def recall(day):
        return np.select([day < 120, day < 120 + days], [0.8, 0.95], 0.85 if alarms else 0.8)

    found = pages(World(recall=recall), 1, 275)
    assert [began(page) for page in found] == [pytest.approx(240, abs=5)] * alarms


def score_and_label(monitor, count, miss_rate):
    """Half are positives. Their labels come five seconds after them."""
    ids = [f"{monitor.seconds} {at}" for at in range(count)]
    is_caught = [at % 2 and at // 2 % 10 >= 10 * miss_rate for at in range(count)]
    monitor.send(
        *({"id": id_, "score": 0.9 if is_caught[at] else 0.1} for at, id_ in enumerate(ids))
    )
    monitor.wait(5)
    monitor.send(*({"id": id_, "label": at % 2} for at, id_ in enumerate(ids)))


@pytest.mark.long
@pytest.mark.parametrize("second", range(1, 16, 2))
def test_a_batch_of_predictions_pages_at_once_wherever_in_a_period_it_falls(second):
    monitor = Watched("alerts: [{name: Misses, spike: false_negatives}]")
    for _ in range(45):
        score_and_label(monitor, 40, 0.1)
        monitor.wait(2)
    monitor.wait(second)
    score_and_label(monitor, 600, 0.5)
    assert monitor.story == ["firing"]


@pytest.mark.parametrize(("passed", "usual_share", "audit"), [(0, 1, 1), (800, 0.05, 2)])
def test_labels_ahead_of_their_predictions_are_no_change_of_the_audit(passed, usual_share, audit):
    recent, earlier = np.zeros((6, 2)), np.zeros((6, 1, 2))
    recent[AUDITABLE], recent[AUDITED] = (passed, 20), (80, 20 * usual_share)
    earlier[AUDITABLE], earlier[AUDITED] = 10_000, 10_000 * usual_share
    rates = LabelRates.of(recent, earlier, np.ones((1, 2)), audits_find_misses=True)
    assert rates.audit == pytest.approx([audit], abs=0.05)
