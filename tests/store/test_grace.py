"""For a week, a lower limit or a setting that is left out deletes nothing."""

import json
import random

import pytest
from sklearn.metrics import brier_score_loss

from monitor.outputs.cases import chosen_cases
from tests.alerts.watched import Watched
from tests.support.stepped import FN, TP

DAY = 86_400
RIGHT = {
    "windows": ["30d", "900"],
    "segments": ["region"],
    "features": ["age"],
    "fields": {"weight": "w"},
    "costs": {"false_negative": "amount", "false_positive": 1},
    "alerts": [],
}
SLIPS = [
    {"features": [], "fields": {}, "costs": None},
    {"features": ["aeg"], "fields": {"weight": "amount"}, "windows": ["1h"]},
    {"max_cases": 0, "auc_bins": 16, "label_wait": "1s", "history": "1d", "max_models": 1},
]


def config(**changes):
    return json.dumps({k: v for k, v in (RIGHT | changes).items() if v is not None})


def traffic(first, count):
    for n in range(first, first + count):
        draw = random.Random(n)
        numbers = {"age": draw.randrange(80), "w": draw.randrange(1, 5), "amount": n % 7}
        yield {"id": n, "score": draw.randrange(100) / 100, "region": f"r{n % 2}"} | numbers
        if n % 5:
            yield {"id": n, "label": draw.randrange(2)}


def shown(monitor):
    model = monitor.status()["models"]["default"]
    history = monitor.status(since="60d")["models"]["default"]["windows"]
    return (
        model["windows"],
        model["label_feed"],
        history,
        [*chosen_cases(monitor.durable.snapshot(), {}).cases],
    )


def numbers_in(value, path=""):
    if not isinstance(value, dict | list | tuple):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {p: v for key, item in items for p, v in numbers_in(item, f"{path}/{key}").items()}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_that_is_undone_within_a_week_loses_nothing(tmp_path, caplog, slip):
    monitor, unharmed = Watched(config(), tmp_path / "a"), Watched(config(), tmp_path / "b")
    for each in monitor, unharmed:
        for first, count in (0, 700), (700, 20):  # the first are summarized, the others not yet
            each.send(*traffic(first, count))
            each.wait(2 * DAY)
    monitor.configure(config(**slip))
    assert "on 2030-01-16T09:00Z. Undo the change to keep them" in caplog.text
    monitor.wait(3 * DAY)
    monitor = monitor.restarted(config(**slip), tmp_path / "a")
    monitor.wait(3 * DAY)
    monitor.configure(config())
    monitor.wait(2 * DAY)
    unharmed.wait(8 * DAY)
    for each in monitor, unharmed:
        each.send({"id": 5, "label": 1}, {"id": 705, "label": 0}, *traffic(800, 20))
    found, expected = numbers_in(shown(monitor)), numbers_in(shown(unharmed))
    assert found.keys() == expected.keys()
    assert not [key for key in found if found[key] != pytest.approx(expected[key])]


def test_what_is_kept_is_not_shown_and_lacks_the_events_that_came_meanwhile():
    monitor, plain = Watched(config()), Watched(config(**SLIPS[0]))
    for each in monitor, plain:
        each.send(*traffic(0, 50))
    before = monitor.figures("30d")["features"]
    monitor.configure(config(**SLIPS[0], max_cases=2))
    for each in monitor, plain:
        each.wait(60)
        each.send(*traffic(50, 50))
    for key in "tp", "fn", "recall", "roc_auc", "features":
        assert monitor.figures("30d")[key] == plain.figures("30d")[key]
    assert len([*chosen_cases(monitor.durable.snapshot(), {}).cases]) == 4
    monitor.configure(config())
    assert monitor.figures("30d")["features"][0]["roc_auc"] == before[0]["roc_auc"]


def test_a_loss_keeps_the_weights_that_it_was_summed_with():
    monitor = Watched("{fields: {weight: w}, windows: [all]}")
    monitor.send(FN | {"w": 9})
    monitor.configure("windows: [all]")
    monitor.wait(8 * DAY)
    monitor.send(TP)
    expected = brier_score_loss([1, 1], [0.2, 0.9], sample_weight=[9, 1])
    assert monitor.figures()["brier"] == pytest.approx(expected)


@pytest.mark.parametrize("end", ["never", "a week", "on request"])
def test_the_limits_on_disk_hold_after_a_week_or_on_request(tmp_path, caplog, end):
    monitor = Watched("{}", tmp_path)
    monitor.send(FN, FN, *({"id": f"{n:0>200}", "score": 0.9} for n in range(6000)))
    monitor.configure("{max_join_mb: 2, max_cases: 1}")
    monitor.wait(DAY)
    monitor.configure("{max_join_mb: 1, max_cases: 1}")  # the week of the first change goes on
    monitor.wait(7 * DAY + 3600 if end == "a week" else 5 * DAY)
    if end == "on request":
        assert "now deleting the oldest ids past `max_join_mb: 1`" in monitor.durable.end_grace()
    monitor.wait(1)
    monitor.configure("{}")
    cases = [*chosen_cases(monitor.durable.snapshot(), {}).cases]
    is_kept = end == "never"
    assert (len(cases), monitor.feed()["pending_predictions"] == 6000) == (1 + is_kept, is_kept)
    assert ("now deleting the cases past `max_cases: 1`" in caplog.text) != is_kept


def test_no_name_gives_way_sooner_for_a_shorter_window_or_a_lower_max_models():
    monitor = Watched("{windows: [30d], segments: [region], max_segments: 1, alerts: []}")
    monitor.send(*(TP | {"model": name, "region": "eu"} for name in "ab"))
    monitor.wait(DAY)
    monitor.configure(
        "{windows: [5m], segments: [region], max_segments: 1, max_models: 1, alerts: []}"
    )
    assert monitor.send(TP | {"model": "c"}, TP | {"model": "a", "region": "us"}).rejected == 1
    assert [*monitor.status()["models"]] == ["a", "b"]
    assert monitor.durable.engine.models["a"].counts.segments["region"].names[0] == "eu"


def test_history_that_was_switched_off_gets_its_week_too(tmp_path):
    monitor = Watched("{}", tmp_path)
    monitor.send(TP)
    monitor.configure("history: 0")
    monitor.wait(30 * DAY)
    monitor.configure("history: 4d")
    monitor.wait(6 * DAY)
    monitor.configure("{}")
    assert monitor.status(since="90d")["models"]["default"]["windows"]["range"]["events"] == 1
