"""Time without rows costs nothing, under any kind of rule."""

import pytest

from benchmarks.fraud_world import World, time_of
from monitor.config.loading import config_of
from monitor.engine.commands import Tick
from monitor.engine.engine import Engine
from monitor.engine.model import Model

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
