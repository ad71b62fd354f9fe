from dataclasses import replace

import numpy as np
import pytest
import yaml

from benchmarks import real
from benchmarks.drift import (
    RULES,
    UNSTEADY,
    Traffic,
    hours_to_see_stuck_scores,
    transitions,
    warnings,
    with_rare_flags,
    with_stuck_score,
)
from benchmarks.fraud_world import Constant, Payments, World, changing, day_of, time_of
from monitor.alerts.drift.evaluator import DriftEvaluator
from monitor.config.loading import config_of
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.engine import Engine
from monitor.errors import MonitorError
from monitor.store import codec
from monitor.times import NEVER
from tests.alerts.watched import Watched
from tests.support.reports import files_of, report, report_json
from tests.support.worlds import rows

needs_data = pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")

HOUR = 3600
CONFIG = """
clock: event
windows: [1h]
segments: [region]
features: [amount, hour, age]
alerts: [{name: Drift, drift: scores}]
"""


def play(monitor, chance, quarters, stuck_in=()):
    """Predictions with no id and no label. `hour` is always unlike the reference."""
    sent = []
    for _ in range(quarters):
        monitor.wait(HOUR / 4)
        (amount, age), region = chance.normal(size=(2, 150)), chance.choice(["eu", "us"], 150)
        amount[np.isin(region, stuck_in)] = 3
        time = np.full(150, monitor.seconds)
        columns = {"amount": amount, "age": age, "hour": time // HOUR % 24, "timestamp": time}
        sent += (events := rows(score=(amount + age) / 10 + 0.4, region=region, **columns))
        monitor.send(*events)
    return sent


def test_it_is_quiet_through_cycles_and_warns_of_a_stuck_input_within_two_hours():
    payments = Traffic(50_000, stuck=0, stuck_from=15.5, stuck_at=-2).payments(0, 16, labeled=False)
    for days in warnings(payments, 16, RULES[:2]).values():
        assert len(days) == 1 and 0 < 24 * (days[0] - 15.5) < 2


@pytest.mark.long
def test_it_names_the_input_and_the_segment_keeps_them_and_agrees_with_report(tmp_path):
    monitor, chance = Watched(CONFIG, tmp_path / "state"), np.random.default_rng(0)
    sent = play(monitor, chance, 110)
    assert (monitor.state, monitor.feed()["pending_predictions"]) == ("learning", 0)
    monitor = monitor.restarted(CONFIG, tmp_path / "state")
    sent += play(monitor, chance, 12, stuck_in=["eu"])
    assert monitor.state == "firing"
    monitor = monitor.restarted(CONFIG, tmp_path / "state")
    sent += play(monitor, chance, 8)
    assert monitor.story == ["firing", "resolved"]
    for change in monitor.changes:
        assert [each["feature"] for each in change.evidence["features"]] == ["amount"]
        assert [each["segment"] for each in change.evidence["segments"]] == ["eu"]
    files = files_of(tmp_path, sent, yaml.safe_load(CONFIG))
    assert [(a["time"], a["summary"]) for a in report_json(*files)["alerts"]] == [
        (each["time"], each["summary"]) for each in monitor.status()["alerts"]
    ]
    assert "Before the labels" in report(*files)


def test_accepted_drift_is_the_new_reference():
    monitor, chance = Watched(CONFIG), np.random.default_rng(0)
    play(monitor, chance, 12)
    play(monitor, chance, 16, stuck_in=["eu", "us"])
    assert "amount (stuck at 3)" in monitor.status()["models"]["default"]["rules"][0]["summary"]
    monitor.change(lambda driver: driver.accept("Drift", None, None, None))
    play(monitor, chance, 8, stuck_in=["eu", "us"])
    assert monitor.story == ["firing", "resolved"]
    play(monitor, chance, 6)
    assert monitor.state == "firing"


def test_each_segment_is_judged_by_itself_also_after_one_is_forgotten():
    monitor = Watched(CONFIG.replace("drift: scores", "drift: predicted_rate, per: region"))
    play(monitor, chance := np.random.default_rng(0), 12)
    first, second = monitor.window("1h")["segments"]["region"]
    monitor.change(lambda driver: driver.forget_segment("default", "region", first))
    play(monitor, chance, 6, stuck_in=[second])
    assert [change.subject.segment for change in monitor.changes] == [second]


def shifted(shift, days, a_day=24_000):
    """Evenly spread scores under the threshold, whose distance from their usual is `shift(day)`."""
    number = np.arange(days * a_day)
    day, none = number / a_day, np.zeros(len(number), int)
    score = (number * 0.618034 % 1 + shift(day)) / 5
    return Payments(time_of(day), none + NEVER, none > 0, score, none)


def story(payments, days, **rule):
    changes = transitions(payments.commands(time_of([days])), [RULES[0] | rule])
    return [("worse" if c.is_update else c.state, round(day_of(c.time), 1)) for c in changes]


def test_it_resolves_only_below_half_of_the_limit():
    def shift(day):
        return np.select([day < 9, day < 9.2, day < 9.4, day < 9.6], [0, 0.1, 0.06, 0.03], 0)

    assert story(shifted(shift, 10), 10) == [("firing", 9.0), ("resolved", 9.4)]
    assert story(shifted(shift, 10), 10, above=0.11) == []
    assert story(shifted(shift, 10), 10, min_events=1100) == []


def test_an_open_warning_does_not_hide_a_worse_one():
    payments = shifted(lambda day: np.select([day < 9, day < 10], [0, 0.55], 1), 11)
    assert story(payments, 11) == [("firing", 9.0), ("worse", 10.0)]


def test_a_lasting_change_keeps_firing_and_the_cycle_is_still_known_after_it():
    payments = with_stuck_score(Traffic(5000).payments(0, 40, labeled=False), 0.001, 10, 35)
    changes = [change for change in story(payments, 40) if change[0] != "worse"]
    assert [(state, int(day)) for state, day in changes] == [("firing", 10), ("resolved", 35)]


def test_what_comes_back_each_day_is_learned_and_a_single_outage_is_not():
    nightly = shifted(lambda day: 0.5 * ((day > 9) & (day % 1 < 0.1)), 16, a_day=6000)
    assert warnings(nightly, 16, RULES[:1])["scores"] == pytest.approx([9, 10], abs=0.05)
    starts = [9, 12, 16]
    outages = shifted(lambda day: 0.5 * (np.isin(day // 1, starts) & (day % 1 < 0.1)), 17, 6000)
    assert warnings(outages, 17, RULES[:1])["scores"] == pytest.approx(starts, abs=0.05)


@pytest.mark.long
def test_days_that_differ_much_stay_within_the_budget():
    payments = replace(UNSTEADY, a_day=5000).payments(1, 150, labeled=False)
    rules = [RULES[0], {"name": "fixed", "drift": "scores", "above": 0.08}]
    found = warnings(payments, 150, rules)
    assert len(found["scores"]) <= 150 / 30 < len(found["fixed"])


@pytest.mark.long
@pytest.mark.parametrize("score", [0.001, 0.9])
def test_fifty_predictions_a_day_are_watched(score):
    payments = Traffic(50).payments(0, 100, labeled=False)
    assert warnings(payments, 100, RULES[:2]) == {"scores": [], "predicted_rate": []}
    assert hours_to_see_stuck_scores(payments, score, np.arange(15, 90, 17.3), 4).max() <= 48


@needs_data
@pytest.mark.long
def test_a_year_of_flights_stays_within_the_budget():
    rules = [*RULES[:2], {"name": "by airport", "drift": "scores", "per": "region"}]
    assert max(map(len, warnings(real.flights(), 367, rules).values())) <= 12


@needs_data
@pytest.mark.long
@pytest.mark.parametrize("score", [0.01, 0.3, 0.99])
def test_a_stuck_score_on_the_flights_is_seen_within_hours(score):
    starts = np.array([30, 50, 70, 90, 110]) + np.array([6, 11, 15, 19, 23]) / 24
    assert hours_to_see_stuck_scores(real.flights(), score, starts, 1).max() <= 4


@needs_data
@pytest.mark.long
def test_a_score_that_is_stuck_low_is_one_incident_though_dawn_looks_alike():
    found = warnings(with_stuck_score(real.flights(), 0.01, 161, 169), 175, RULES[:1])["scores"]
    assert [int(day) for day in found if day > 160] == [161]


@pytest.mark.parametrize(
    ("a_day", "factor", "days"), [(300, 0, 5), (1000, 0, 2), (1000, 3, 4), (5000, 0.25, 2)]
)
def test_a_change_in_rare_flags_is_seen_though_the_scores_hardly_move(a_day, factor, days):
    payments = with_rare_flags(Traffic(a_day).payments(0, 36, labeled=False), factor, 30)
    first, *_ = warnings(payments, 36, RULES[:1])["scores"]
    assert 30 < first < 30 + days


def test_a_brief_flood_of_rare_flags_resolves_within_hours():
    payments = with_rare_flags(Traffic(5000).payments(0, 26, labeled=False), 30, 20.48, 20.55)
    fired, *_, resolved = transitions(payments.commands(time_of([26])), RULES[:1])
    assert (fired.state, resolved.state) == ("firing", "resolved")
    assert 20.48 < day_of(fired.time) < day_of(resolved.time) < 20.7


@pytest.mark.parametrize("seed", [3, 5, 9, 15])
def test_a_lasting_rise_of_rare_flags_is_one_warning_that_ends_with_it(seed):
    world = World(frauds=Constant(30), legitimate=600, specificity=changing(0.97, 0.88, 30, 40))
    found = transitions(world.payments(seed, 50).commands(time_of([50])), RULES[:1])
    fired, resolved = (day_of(change.time) for change in found if not change.is_update)
    assert 30 < fired < 31 and 40 < resolved < 41.5


def test_a_warning_says_what_is_usual():
    payments = with_stuck_score(Traffic(20_000).payments(0, 10, labeled=False), 0.9, 9.5)
    warning = transitions(payments.commands(time_of([10])), RULES[:1])[0]
    day = day_of(payments.predicted_at)
    at_noon = payments.flagged[(day < 9) & (abs(day % 1 - 0.5) < 0.04)].mean()
    low, high = warning.evidence["usual"]["predicted_rate"]
    assert at_noon / 3 < low < at_noon < high < 3 * at_noon
    assert "Usual at this time of day" in warning.summary


@pytest.mark.long
@pytest.mark.parametrize("rule", [{}, {"per": "region"}])
def test_batches_and_restarts_change_nothing(rule):
    payments, chance = Traffic(900).payments(0, 24), np.random.default_rng(0)
    payments = with_rare_flags(payments, 4, 14, 17)
    payments = replace(payments, region=chance.integers(2, size=len(payments.score)))
    payments = with_stuck_score(with_stuck_score(payments, 0.001, 9.3, 11), 0.9, 20.5, 20.8)
    config = {"windows": ["1h"], "segments": ["region"], "alerts": [RULES[0] | rule]}

    def changes(ends, restarts=False):
        engine, found = Engine(config_of(config).monitoring), []
        for at, command in enumerate(payments.commands(time_of([*sorted(ends), 24]), True)):
            found += engine.apply(command).transitions
            if restarts and at % 8 == 0:
                stored = codec.encode(engine.checkpoint())
                engine = Engine(codec.convert(codec.decode(stored), Checkpoint))
        return [(c.time, c.subject.segment, c.state, c.summary) for c in found]

    assert len(in_one_batch := changes([])) >= 4
    ends = [*chance.uniform(0, 24, 100), *np.arange(20.4, 20.7, 1 / 200)]
    assert changes(ends, restarts=True) == in_one_batch


def test_empty_time_costs_nothing(tmp_path, monkeypatch):
    calls, evaluate = [], DriftEvaluator._evaluate
    monkeypatch.setattr(DriftEvaluator, "_evaluate", lambda *a: calls.append(1) or evaluate(*a))
    times = 1_900_000_000 + 10 * np.arange(3000)
    score = np.where(np.arange(3000) < 2500, np.random.default_rng(0).random(3000), 0.1)
    sent = rows(score=np.append(0.5, score), timestamp=np.append(1, times))
    config = {"windows": ["1h"], "alerts": RULES[:1]}
    assert [a["state"] for a in report_json(*files_of(tmp_path, sent, config))["alerts"]] == [
        "firing"
    ]
    assert 0 < len(calls) < 100


@pytest.mark.parametrize("kind", ["classes", "tags"])
def test_a_class_that_breaks_is_told_of_while_another_fires(kind):
    monitor = Watched(f"{{clock: event, {kind}: [a, b, c], alerts: [{{name: D, drift: scores}}]}}")
    chance = np.random.default_rng(0)
    for quarter in range(36):
        monitor.wait(HOUR / 4)
        scores = chance.random((100, 3)) / 4 + [0, 0, 0.6]
        scores[:, 0] += 0.1 * (quarter >= 16)
        scores[:, 1] *= quarter < 28
        events = [{"score": dict(zip("abc", row, strict=True))} for row in scores.tolist()]
        monitor.send(*(event | {"timestamp": monitor.seconds} for event in events))
    first, second = monitor.notified
    assert first.subject.class_name == "a"
    assert second.subject.class_name == "b" or "Class b: Worse" in second.summary


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("{windows: [100], alerts: [{name: A, drift: scores}]}", "needs a time window"),
        ("{alerts: [{name: A, drift: predicted_rate, above: 0.2}]}", "factor above 1"),
        ("{alerts: [{name: A, metric: feature_drift, window: 1h, above: 0.2}]}", "`features`"),
        ("{reference: {since: 2030-02, until: 2030-01}}", "must come after"),
        ("{alerts: [{name: A, drift: scores, false_alarm_every: 5000}]}", "false_alarm_every"),
        ("{reference: {since: 7d, until: 2030-01}}", "is no time"),
    ],
)
def test_mistakes_are_named(config, message):
    with pytest.raises(MonitorError, match=message):
        Watched(config)
