from monitor.times import SECOND
from tests.alerts.watched import Watched
from tests.support.stepped import START, TP

SILENCE = "models: {fraud: {}}\nalerts: [{name: Stalled, silent_for: 30m}]"
HALF_HOUR = 1800


def test_it_fires_when_labels_stop_and_resolves_with_the_next():
    monitor = Watched(SILENCE)
    monitor.wait(1000)
    monitor.send(TP)
    monitor.wait(HALF_HOUR)
    assert monitor.state == "ok"
    monitor.wait(HALF_HOUR)
    monitor.send(TP)
    page, end = monitor.changes
    assert page.time == (START + 1000 + HALF_HOUR) * SECOND
    assert page.summary.startswith("no labels for 30m")
    assert (end.state, end.evidence) == ("resolved", {"silent_seconds": 3600})


def test_predictions_and_assumed_negatives_are_no_labels():
    monitor = Watched("unlabeled: negative\nlabel_wait: 1m\n" + SILENCE)
    for number in range(40):
        monitor.send({"id": number, "score": 0.1})
        monitor.wait(60)
    assert monitor.counts("1h", "fraud")[3] > 30
    assert monitor.story == ["firing"]


def test_one_segment_can_fall_silent():
    monitor = Watched("segments: [region]\nalerts: [{name: S, silent_for: 30m, per: region}]")
    monitor.send(TP | {"region": "eu"})
    for _ in range(4):
        monitor.send(TP | {"region": "us"})
        monitor.wait(600)
    assert monitor.states == {"eu": "firing", "us": "ok"}


def test_restarts_do_not_put_off_the_page_for_a_feed_that_never_began(tmp_path):
    monitor = Watched(SILENCE, tmp_path)
    for _ in range(4):
        monitor.wait(500)
        monitor = monitor.restarted(SILENCE, tmp_path, after=5)
    assert monitor.story == ["firing"]


def test_the_monitors_own_absence_is_not_silence(tmp_path):
    monitor = Watched(SILENCE, tmp_path)
    monitor.send(TP)
    monitor = monitor.restarted(SILENCE, tmp_path, after=7200)
    monitor.wait(HALF_HOUR - 1)
    monitor.send(TP)
    assert monitor.story == []
    monitor = monitor.restarted(SILENCE, tmp_path, after=7200)
    monitor.wait(HALF_HOUR + 1)
    assert monitor.story == ["firing"]


def test_a_silence_goes_on_through_a_restart(tmp_path):
    monitor = Watched(SILENCE, tmp_path)
    monitor.wait(3600)
    monitor = monitor.restarted(SILENCE, tmp_path, after=3600)
    assert (monitor.story, monitor.state) == (["firing"], "firing")
    monitor.send(TP)
    assert monitor.story == ["firing", "resolved"]
