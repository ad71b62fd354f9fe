"""What a config has no use for is kept, and comes back with its setting."""

import numpy as np
import pytest

from monitor.config.loading import config_of
from monitor.errors import NotFound
from monitor.outputs.cases import chosen_cases
from monitor.store.preview import losses_in
from tests.alerts.watched import Watched, positives
from tests.support.stepped import FN, TP, counts_of

DAY = 86_400
RIGHT = "{positive: fraud, windows: [30d, 50, all], segments: [region]}"


def traffic(first, count=20):
    for n in range(first, first + count):
        yield {"id": n, "score": 0.9 if n % 4 else 0.2, "region": f"r{n % 2}"}
        if n % 10 < 8:
            yield {"id": n, "label": "fraud"}


def shown(monitor):
    model = monitor.status()["models"]["default"]
    counts = {
        (name, segment): counts_of(figures["classes"]["fraud"])
        for name, window in model["windows"].items()
        for segment, figures in {"": window, **window["segments"]["region"]}.items()
    }
    return counts, model["label_feed"]


@pytest.mark.parametrize(
    "slip",
    [
        RIGHT.replace("positive: fraud,", ""),
        RIGHT.replace("fraud", "fruad"),
        RIGHT.replace("positive: fraud", "classes: [a, b]"),
        RIGHT.replace("region", "regoin"),
        RIGHT.replace("30d, 50", "3d"),
        RIGHT.replace("{", "{max_segments: 1, "),
        "models: {other: {}}",
        "{}",
    ],
)
@pytest.mark.parametrize("by_restart", [False, True])
def test_after_a_slip_all_goes_on_as_without_it(tmp_path, caplog, slip, by_restart):
    monitor, unharmed = Watched(RIGHT, tmp_path), Watched(RIGHT)
    for model in monitor, unharmed:
        model.send(*traffic(0))
    for config in slip, RIGHT:
        if by_restart:
            monitor = monitor.restarted(config, tmp_path)
        else:
            monitor.configure(config)
        monitor.wait(3 * DAY)
    unharmed.wait(6 * DAY)
    assert "sets aside" in caplog.text or "Undo the change" in caplog.text
    for model in monitor, unharmed:
        model.send({"id": 8, "label": "fraud"}, {"id": 1, "label": "legit"}, *traffic(20))
    assert shown(monitor) == shown(unharmed)
    assert shown(monitor.restarted(RIGHT, tmp_path)) == shown(unharmed)


def test_an_unused_window_goes_on_counting_and_an_unused_field_has_a_gap():
    monitor = Watched(RIGHT)
    monitor.send(*traffic(0))
    monitor.configure("{positive: fraud, windows: [1h]}")
    monitor.wait(60)
    monitor.send(*traffic(20))
    monitor.wait(60)
    monitor.configure(RIGHT)
    monitor.wait(60)
    monitor.send({"id": 20, "retract": True}, {"id": 0, "retract": True})
    counts, _ = shown(monitor)
    for window in "30d", "50", "all":
        assert sum(counts[window, ""]) == 30
        assert sum(counts[window, "r0"]) + sum(counts[window, "r1"]) == 15


def test_the_counts_of_both_configs_are_kept():
    monitor = Watched("windows: [all]")
    for positive in "abab":
        monitor.configure(f"{{windows: [all], positive: {positive}}}")
        monitor.send({"label": "a", "score": 0.9})
    assert monitor.counts() == (0, 2, 0, 0)


def test_an_alert_that_was_resolved_as_its_model_went_fires_anew():
    config = "{windows: [all], alerts: [{name: Low, metric: recall, window: all, below: 0.5}]}"
    monitor = Watched(config)
    monitor.send(FN)
    monitor.configure("positive: x")
    monitor.configure(config)
    monitor.send(FN)
    assert [change.state for change in monitor.notified] == ["firing", "resolved", "firing"]


@pytest.mark.parametrize(("slip", "days"), [("positive: fruad", 181), ("positive: fraud", 8)])
def test_old_age_deletes(caplog, slip, days):
    monitor = Watched("{positive: fraud, windows: [all]}")
    monitor.send(*traffic(0))
    monitor.configure(slip)
    monitor.wait(days * DAY)
    monitor.configure("{positive: fraud, windows: [all]}")
    monitor.send({"label": "fraud", "score": 0.9})
    assert monitor.counts() == (1, 0, 0, 0)
    assert {part.kind for part in monitor.store.unused.parts()} <= {"rule"}  # of the last change


def test_unused_ids_stay_within_the_joins_limit(caplog):
    monitor = Watched("{}")
    monitor.send(*({"id": f"{n:0>200}", "score": 0.9} for n in range(6000)), TP)
    monitor.configure("{positive: x, max_join_mb: 1}")
    monitor.wait(8 * DAY)
    assert "deleted unused waiting ids of model default" in caplog.text
    monitor.configure("{}")
    assert (monitor.window("30d")["events"], monitor.feed()["pending_predictions"]) == (1, 0)


@pytest.mark.parametrize(("days", "kept"), [(6, 1), (8, 0)])
def test_a_shorter_history_is_announced_and_holds_after_a_week(tmp_path, caplog, days, kept):
    monitor = Watched("history: 400d", tmp_path)
    monitor.send(TP)
    monitor.wait(30 * DAY)
    monitor.configure("history: 4d")
    assert "deletes all history past `history: 4d`, on 2030-02-11T09:00Z" in caplog.text
    monitor = monitor.restarted("history: 4d", tmp_path, after=DAY)
    for _ in range(days - 1):
        monitor.wait(DAY)
    monitor.wait(3600)
    monitor.configure("history: 400d")
    assert monitor.status(since="90d")["models"]["default"]["windows"]["range"]["events"] == kept


def test_check_says_what_a_config_would_set_aside(tmp_path):
    monitor = Watched(RIGHT, tmp_path)
    monitor.send(*traffic(0))

    def losses(**config):
        now = monitor.durable.engine.now
        return " ".join(losses_in(monitor.store.path, config_of(config).monitoring, now))

    right = {"positive": "fraud", "windows": ["30d", "50", "all"], "segments": ["region"]}
    assert losses(**right) == ""
    assert "waiting ids of model default with the positive class 'fraud'" in losses()
    assert "window 50, all" in losses(positive="fraud") and "by region" in losses(positive="fraud")
    assert "region=r0 of model default to 'r1'" in losses(**right, rename={"region": {"r0": "r1"}})
    monitor.configure(RIGHT.replace("{", "{max_cases: 1, "))
    monitor.wait(DAY)
    assert "`max_cases: 1`, of model default, on 2030-01-12T09:00Z" in losses(**right, max_cases=1)
    assert losses(**right) == ""


@pytest.mark.parametrize(
    ("settings", "event"),
    [
        ("positive: x", {"label": "x", "score": 0.9}),
        ("classes: [x, y]", {"label": "x", "prediction": "x"}),
        ("tags: [x, y]", {"label": ["x"], "prediction": ["x"]}),
    ],
)
def test_the_history_of_a_model_that_is_gone_can_be_read(tmp_path, settings, event):
    monitor = Watched(f"models: {{a: {{}}, b: {{segments: [region], {settings}}}}}", tmp_path)
    monitor.send(event | {"model": "b", "region": "eu"})
    monitor.configure("models: {a: {}}")
    monitor.change(lambda driver: driver.forget("b"))
    window = monitor.status(since="1d", model="b")["models"]["b"]["windows"]["range"]
    assert window["segments"]["region"]["eu"]["classes"]["x"]["tp"] == 1
    with pytest.raises(NotFound):
        monitor.change(lambda driver: driver.forget("b"))


def test_a_model_whose_alert_fires_keeps_its_place():
    monitor = Watched("{max_models: 1, windows: [1h], alerts: [{name: Silent, silent_for: 2h}]}")
    monitor.send(TP | {"model": "fraud"})
    monitor.seconds += DAY
    assert monitor.send(TP | {"model": "junk"}).rejected == 1
    assert monitor.story == ["firing"]


def test_cases_that_went_with_their_segment_are_said_to_be_missing():
    monitor = Watched("{max_segments: 1, windows: [1h], segments: [region]}")
    monitor.send(FN | {"region": "old"})
    monitor.wait(DAY)
    monitor.send(TP | {"region": "new"})
    found = chosen_cases(monitor.durable.snapshot(), {})
    assert (list(found.cases), found.truncated) == ([], True)


def send_days(monitor, days, random, drop, delay):
    """Positives score `drop` lower than usual, and are labeled after `delay` steps of 6 hours."""
    for _ in range(4 * days):
        first = int(monitor.seconds) // (DAY // 4) * 200
        scores = (random.beta(5, 2, 200) - drop).clip(0, 1).tolist()
        monitor.send(
            *({"id": first + n, "score": s, "region": f"r{n % 2}"} for n, s in enumerate(scores)),
            *({"id": first - 200 * delay + n, "label": 1} for n in range(200)),
        )
        monitor.wait(DAY // 4)


@pytest.mark.long
@pytest.mark.parametrize("delay", [0, 1])
@pytest.mark.parametrize(
    "rule", ["spike: false_negatives", "spike: false_negatives, per: region", "drift: scores"]
)
def test_a_rule_that_returns_knows_its_baseline_and_sees_a_break(tmp_path, caplog, rule, delay):
    right = f"{{segments: [region], alerts: [{{name: Watch, {rule}}}]}}"
    monitor, random = Watched(right, tmp_path), np.random.default_rng(0)
    send_days(monitor, 10, random, 0, delay)
    monitor = monitor.restarted("{segments: [region], alerts: []}", tmp_path)
    assert "sets aside the baselines of Watch" in caplog.text
    send_days(monitor, 2, random, 0, delay)
    monitor = monitor.restarted(right, tmp_path)
    assert (monitor.story, "back in use: the baselines of Watch" in caplog.text) == ([], True)
    send_days(monitor, 2, random, 0.3, delay)
    assert set(monitor.states.values()) == {"firing"}


WATCH = "{segments: [region], alerts: [{name: Watch, spike: false_negatives, per: region}]}"
UNWATCHED = "{segments: [region], alerts: []}"


@pytest.mark.parametrize(
    "slip", [UNWATCHED, WATCH.replace(", per: region", ""), WATCH.replace("negatives", "positives")]
)
def test_a_slip_in_a_rule_during_an_incident_costs_no_segment_its_baseline(slip):
    monitor = Watched(WATCH)
    monitor.send(*positives(3000, 0.1, region="a"), *positives(3000, 0.1, region="b"))
    monitor.send(*positives(300, 0.4, region="b"))
    for config in slip, WATCH:
        monitor.configure(config)
    assert monitor.story == ["firing", "resolved"]
    monitor.send(*positives(300, 0.4, region="a"), *positives(300, 0.4, region="b"))
    assert monitor.states == {"a": "firing", "b": "firing"}


@pytest.mark.parametrize("rule", ["spike: false_negatives", "drift: scores"])
def test_baselines_return_to_their_own_segments_and_not_to_a_forgotten_one(rule):
    right = WATCH.replace("spike: false_negatives", rule)
    monitor = Watched(right)
    for _ in range(3):
        monitor.send(*positives(1000, 0.02, region="gone"), *positives(1000, 0.4, region="poor"))
        monitor.wait(DAY)
    monitor.configure(UNWATCHED)
    monitor.change(lambda driver: driver.forget_segment("default", "region", "gone"))
    monitor.send(*positives(10, 0.4, region="gone"))
    monitor.configure(right)
    monitor.send(*positives(1000, 0.4, region="poor"), *positives(1000, 0.4, region="gone"))
    monitor.wait(3600)
    assert monitor.story == []
    monitor.send(*positives(1000, 1, region="poor"))
    monitor.wait(3600)
    assert monitor.states["poor"] == "firing"


def test_the_history_has_two_segments_again_once_a_rename_is_removed(tmp_path):
    right = "{segments: [region], windows: [all]}"
    monitor = Watched(right, tmp_path)
    monitor.send(TP | {"region": "eu"}, FN | {"region": "us"})
    monitor.configure(right.replace("{", "{rename: {region: {eu: us}}, "))
    monitor.configure(right)
    segments = monitor.status(since="1d")["models"]["default"]["windows"]["range"]["segments"]
    counts = {name: counts_of(each["classes"]["1"]) for name, each in segments["region"].items()}
    assert counts == {"eu": (1, 0, 0, 0), "us": (0, 0, 1, 0)}
