import pytest

from tests.alerts.watched import Watched
from tests.support.stepped import FN

BOTH = """
windows: [all]
models: {a: {}, b: {}}
alerts: [{name: Low, metric: recall, window: all, below: 0.5}]
"""


def pairs(model, label):
    halves = [
        {"id": n, "model": model} | half
        for half in ({"score": 0.9}, {"label": label})
        for n in range(3)
    ]
    return [*halves, {"id": "waiting", "model": model, "score": 0.9}]


@pytest.mark.parametrize("without", ["{a: {}, c: {}}", "{a: {}, b: {positive: x}}"])
def test_a_model_that_is_forgotten_while_unused_leaves_nothing_behind(tmp_path, caplog, without):
    monitor = Watched(BOTH, tmp_path)
    monitor.send(*pairs("a", 0), *pairs("b", 0), FN | {"model": "b"})
    monitor.configure(BOTH.replace("{a: {}, b: {}}", without))
    assert "waiting ids of model b" in caplog.text
    assert monitor.story == ["firing", "resolved"]
    monitor.change(lambda driver: driver.forget("b"))
    monitor = monitor.restarted(BOTH, tmp_path, after=1)
    monitor.send(*({"id": id_, "label": 1} for id_ in (0, 1, 2, "waiting")))
    scrape = monitor.scrape()
    for family in (
        "outcomes_total",
        "retracted_outcomes_total",
        "predictions_total",
        "pending_predictions",
    ):
        assert set(scrape.values(f"classifier_{family}", model="b")) == {0}
    assert monitor.counts(model="a") == (4, 0, 0, 0)


def test_a_segment_field_that_was_added_retracts_only_what_it_counted():
    monitor = Watched("windows: [all]")
    monitor.send(*pairs("default", 0))
    monitor.configure("{windows: [all], segments: [region]}")
    monitor.wait(1)
    monitor.send({"id": 0, "label": 1})
    scrape = monitor.scrape()
    assert sum(scrape.values("classifier_retracted_outcomes_total")) == 1
    assert sum(scrape.values("classifier_segment_retracted_outcomes_total")) == 0
