"""Time without rows costs nothing, under any kind of rule."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fraud_world import Constant, World, day_of, time_of
from monitor.alerts.threshold.periodic import PeriodicEvaluator
from monitor.config.loading import config_of
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.engine.model import Model
from monitor.times import NEVER

RULES = [
    {"metric": "estimated_recall", "window": "1h", "below": 0.1},
    {"metric": "estimated_recall", "window": "all", "below": 0.1},
    {"metric": "score_drift", "window": "1h", "above": 0.9},
    {"metric": "roc_auc", "window": "1h", "below": 0.1},
    {"drift": "scores"},
    {"spike": "false_negatives"},
    {"silent_for": "1h"},
    {"silent_for": "auto"},
]


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_sixty_years_take_few_steps(monkeypatch, rule):
    config = config_of({"windows": ["1h", "all"], "alerts": [{"name": "Rule"} | rule]})
    engine = Engine(config.monitoring)
    engine.apply(next(World().payments(0, 1).commands([time_of(0.05)])))
    steps, move_to = [], Model._move_to

    def counted(model, *arguments):
        steps.append(1)
        assert len(steps) < 400
        move_to(model, *arguments)

    monkeypatch.setattr(Model, "_move_to", counted)
    engine.apply(Tick(int(time_of(60 * 365))))
    assert steps and engine.now == time_of(60 * 365)


@pytest.mark.long
def test_an_estimate_that_stays_undefined_is_seldom_sought_and_still_found(monkeypatch):
    rule = {"name": "Rule", "metric": "recall", "window": "1h", "below": 0.9, "min_events": 1}
    engine = Engine(config_of({"windows": ["1h"], "alerts": [rule]}).monitoring)
    times, evaluate = [], PeriodicEvaluator._evaluate

    def counted(evaluator, point, *arguments, **options):
        times.append(day_of(point.time))
        evaluate(evaluator, point, *arguments, **options)

    monkeypatch.setattr(PeriodicEvaluator, "_evaluate", counted)
    payments = World(frauds=Constant(600), legitimate=3000).payments(0, 4)
    is_labeled = payments.flagged | (payments.predicted_at > time_of(3))
    payments = replace(payments, labeled_at=np.where(is_labeled, payments.predicted_at + 1, NEVER))
    (fired, *_) = engine.apply(next(payments.commands([time_of(3.2)]))).transitions
    assert sum(2 < time < 3 for time in times) < 15 and 3 < day_of(fired.time) < 3.15
