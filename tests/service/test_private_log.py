"""The log has no case's id, and no value that could not be used."""

import logging

from monitor.app.cli.logs import _OneLine
from monitor.inputs.fields import validation
from monitor.outputs.privacy import without_personal_data
from monitor.outputs.status import status_of
from tests.alerts.watched import Watched
from tests.support.stepped import FN, TP

SECRET = "ann's secret"


def written(caplog):
    return "\n".join(map(_OneLine().format, caplog.records))


def test_a_rejected_row_is_named_by_its_place_field_and_reason(caplog):
    monitor = Watched(
        "{max_future: 1h, fields: {weight: w}, models: {a: {}, b: {}}, segments: [age], "
        "bands: {age: [18]}}"
    )
    good = TP | {"model": "a", "w": 1}
    bad = [{key: SECRET} for key in ("score", "label", "prediction", "w", "timestamp", "model")]
    bad += [{"score": [{"label": SECRET, "score": 0.5}]}, {"timestamp": "2087-06-05"}]
    rows = [SECRET, {"note": SECRET}, *(good | each for each in bad), good | {"age": SECRET}]
    for row in rows:
        monitor.send(row)
        monitor.wait(61)
    text, snapshot = written(caplog), monitor.durable.snapshot()
    assert text.count("rejected 1 row") == len(rows) - 1
    assert "secret" not in text and "2087" not in text
    assert "(bad_score), such as test line 1: score … is not a finite number" in text
    assert "set `positive`" in text and "has no 'label'" in text and "'age' has values" in text
    assert str(status_of(snapshot)).count("secret") == len(rows) - 2
    assert "secret" not in str(status_of(without_personal_data(snapshot)))


def test_an_alert_is_logged_without_its_ids(caplog):
    caplog.set_level(logging.INFO)
    rule = "{name: Spike, spike: false_negatives, baseline: 0.05}"
    monitor = Watched(f"alerts: [{rule}]")
    monitor.send(*(FN | {"id": f"{SECRET} {n}"} for n in range(60)))
    monitor.wait(60)
    assert SECRET in monitor.notified[0].summary
    assert "FIRING Spike" in written(caplog) and "secret" not in written(caplog)


def test_a_traceback_has_the_place_and_kind_of_an_error_but_not_its_message(caplog, monkeypatch):
    def fail(_):
        try:
            raise KeyError(SECRET)
        except KeyError as error:
            raise ValueError(SECRET) from error

    monkeypatch.setattr(validation, "_add_events", fail)
    assert Watched().send(TP).rejected == 1
    text = written(caplog)
    assert "in fail" in text and text.index("\nKeyError") < text.index("\nValueError")
    assert "secret" not in text
